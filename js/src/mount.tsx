// Puts an app into anywidget: traits become props, and calls become messages.
import type { AnyModel } from "@anywidget/types";
import { type ComponentType, render } from "preact";
import { useLayoutEffect, useMemo, useReducer } from "preact/hooks";
import { Connection, type Kernel } from "./connection";
import { Cover, keepSaved, lendSaved } from "./saved";
import { Tips } from "./ui/Tips";

export interface WidgetProps<State> {
  /** The kernel's, with any changes that are still on their way to it. */
  state: State;
  kernel: Kernel<State>;
  /** The kernel is gone, and will never answer. */
  silent: boolean;
  /** The kernel is slow to answer, as while a cell runs. */
  waiting: boolean;
}

interface Place {
  model: AnyModel;
  el: HTMLElement;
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
  function Root({ model, el }: Place) {
    const [, dispatch] = useReducer((count: number) => count + 1, 0);
    const redraw = () => dispatch(undefined);
    const connection = useMemo(() => new Connection<State>(model, el, redraw), [model, el]);
    useLayoutEffect(() => {
      const events = [...names, "_saved"].map((name) => `change:${name}`);
      for (const event of events) model.on(event, redraw);
      connection.open();
      return () => {
        for (const event of events) model.off(event, redraw);
        connection.close();
      };
    }, [model, connection]);
    const traits = Object.fromEntries(names.map((name) => [name, model.get(name)])) as State;
    const { gone, waiting, pending } = connection;
    return (
      <Tips>
        <App
          state={{ ...traits, ...pending }}
          kernel={connection}
          silent={gone}
          waiting={waiting && !gone}
        />
        <Cover saved={model.get("_saved")} />
      </Tips>
    );
  }
  return {
    initialize: ({ model }: { model: AnyModel }) => keepSaved(model),
    render({ model, el }: Place) {
      const root = el.appendChild(document.createElement("div"));
      root.className = "nbs tex2jax_ignore mathjax_ignore";
      root.addEventListener("keydown", keepKeys);
      render(<Root model={model} el={el} />, root);
      const takeBack = lendSaved(model, root);
      return () => {
        takeBack();
        render(null, root);
        root.remove();
      };
    },
  };
}
