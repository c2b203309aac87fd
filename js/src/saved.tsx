// The page's side of the static table that the notebook keeps (nbselect/display/saved.py).
import type { AnyModel } from "@anywidget/types";

export interface Saved {
  key: string;
  data: Record<string, string> | null;
}

interface Outputs {
  length: number;
  get(at: number): { data: Record<string, string>; metadata: { nbselect?: { key: string } } };
  set(at: number, output: object): void;
}

interface NotebookManager {
  context?: { model?: { cells?: Iterable<{ outputs?: Outputs }> } };
}

/** Hides the static table for just as long as the widget is drawn beside it. */
export function Cover({ saved }: { saved: Saved | null }) {
  if (!saved) return null;
  const table = `.nbs-saved-${saved.key}`;
  const near = `:is(.jp-Cell,.jp-OutputArea):has(.nbs-live-${saved.key})`;
  return (
    <style class={`nbs-live-${saved.key}`}>
      {`${near} .jp-OutputArea-child:has(${table}):not(:has(.nbs)),${table}:not(.jp-OutputArea *){display:none}`}
    </style>
  );
}

/** After a reload JupyterLab ignores the kernel's updates of a display, so they are made here. */
export function keepSaved(model: AnyModel) {
  const write = () => {
    const saved: Saved | null = model.get("_saved");
    const cells = (model.widget_manager as NotebookManager | undefined)?.context?.model?.cells;
    if (!saved?.data || !cells) return;
    for (const { outputs } of cells) {
      for (let at = 0; outputs && at < outputs.length; at++) {
        const output = outputs.get(at);
        const { metadata } = output;
        if (
          metadata.nbselect?.key === saved.key &&
          output.data["text/html"] !== saved.data["text/html"]
        )
          outputs.set(at, { output_type: "display_data", data: saved.data, metadata });
      }
    }
  };
  model.on("change:_saved", write);
  write();
}
