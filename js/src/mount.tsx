// The only file that knows anywidget: traits become props, and messages become calls.
import type { AnyModel } from "@anywidget/types";
import { type ComponentType, render } from "preact";
import { useEffect, useLayoutEffect, useMemo, useReducer, useState } from "preact/hooks";
import { Tips } from "./ui/Tips";

const PATIENCE_MS = 2500;
// One slice of work can be a slow fit in another library.
const WORK_PATIENCE_MS = 60_000;

export interface Kernel<State> {
  set(changes: Partial<State>): void;
  send(message: object): void;
}

export interface WidgetProps<State> {
  state: State;
  kernel: Kernel<State>;
  /** True once the kernel has left a message unanswered for a while. */
  silent: boolean;
}

function attempt(action: () => void) {
  try {
    action();
  } catch {
    // A model restored from a saved notebook has no channel; the unanswered ping reports it.
  }
}

function useConnection<State>(model: AnyModel): [Kernel<State>, boolean] {
  const [silent, setSilent] = useState(false);
  const connection = useMemo(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const hear = () => {
      clearTimeout(timer);
      timer = undefined;
      setSilent(false);
    };
    const ping = (patience = PATIENCE_MS) => {
      timer ??= setTimeout(() => setSilent(true), patience);
      attempt(() => model.send({ type: "ping" }));
    };
    const kernel: Kernel<State> = {
      set(changes) {
        for (const [name, value] of Object.entries(changes)) model.set(name, value);
        attempt(() => model.save_changes());
        ping();
      },
      send(message) {
        attempt(() => model.send(message));
        ping(WORK_PATIENCE_MS);
      },
    };
    return { kernel, hear, ping };
  }, [model]);
  // Before any request for work, so that a missing kernel is noticed soon.
  useLayoutEffect(() => {
    model.on("msg:custom", connection.hear);
    connection.ping();
    return () => {
      model.off("msg:custom", connection.hear);
      connection.hear();
    };
  }, [model, connection]);
  return [connection.kernel, silent];
}

function useTraits<State>(model: AnyModel, names: (keyof State & string)[]): State {
  const [, redraw] = useReducer((count: number) => count + 1, 0);
  useEffect(() => {
    const changed = () => redraw(undefined);
    for (const name of names) model.on(`change:${name}`, changed);
    // Something may have changed between the first draw and now.
    changed();
    return () => {
      for (const name of names) model.off(`change:${name}`, changed);
    };
  }, [model, names]);
  return Object.fromEntries(names.map((name) => [name, model.get(name)])) as State;
}

/** Keys typed here must not reach the notebook, where "b" would insert a cell. */
function keepKeys(event: KeyboardEvent) {
  const runsCell = event.shiftKey && event.key === "Enter";
  if (!(event.ctrlKey || event.metaKey || runsCell)) event.stopPropagation();
}

export function widget<State>(
  App: ComponentType<WidgetProps<State>>,
  names: (keyof State & string)[],
) {
  function Root({ model }: { model: AnyModel }) {
    const state = useTraits<State>(model, names);
    const [kernel, silent] = useConnection<State>(model);
    return (
      <Tips>
        <App state={state} kernel={kernel} silent={silent} />
      </Tips>
    );
  }
  return {
    render({ model, el }: { model: AnyModel; el: HTMLElement }) {
      const root = el.appendChild(document.createElement("div"));
      root.className = "nbs tex2jax_ignore mathjax_ignore";
      root.addEventListener("keydown", keepKeys);
      render(<Root model={model} />, root);
      return () => {
        render(null, root);
        root.remove();
      };
    },
  };
}
