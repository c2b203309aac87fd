// The page's side of the static table that the notebook keeps (nbselect/display/widget/saved.py).
import type { AnyModel } from "@anywidget/types";

export interface Saved {
  key: string;
  data: Record<string, string> | null;
}

interface Mark {
  /** Null for an output that the page has emptied, and may fill again. */
  key: string | null;
  by_page?: boolean;
}

interface Outputs {
  length: number;
  get(at: number): { data: Record<string, string>; metadata: { nbselect?: Mark } };
  set(at: number, output: object): void;
  add(output: object): void;
}

interface Cells extends Iterable<{ outputs?: Outputs }> {
  get(at: number): { outputs?: Outputs } | undefined;
}

interface NotebookManager {
  context?: { model?: { cells?: Cells } };
}

const cellsOf = (model: AnyModel) =>
  (model.widget_manager as NotebookManager | undefined)?.context?.model?.cells;

const marksOf = (outputs: Outputs) =>
  Array.from({ length: outputs.length }, (_, at) => outputs.get(at).metadata.nbselect);

const display = (data: Saved["data"], nbselect: Mark) => ({
  output_type: "display_data",
  data,
  metadata: { nbselect },
});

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
    if (!saved?.data) return;
    for (const { outputs } of cellsOf(model) ?? []) {
      if (!outputs) continue;
      for (const [at, mark] of marksOf(outputs).entries()) {
        if (
          mark?.key === saved.key &&
          outputs.get(at).data["text/html"] !== saved.data["text/html"]
        )
          outputs.set(at, display(saved.data, mark));
      }
    }
  };
  model.on("change:_saved", write);
  write();
}

/**
 * The kernel cannot add to a cell from inside an Output widget, as under `interact`. So a view
 * gives its cell the table if the cell has none. Returns the function that takes it back.
 */
export function lendSaved(model: AnyModel, view: HTMLElement) {
  let cell: HTMLElement | null = null;
  let answered = false;
  const outputsOfCell = () =>
    cell?.isConnected
      ? cellsOf(model)?.get(Number(cell.dataset.windowedListIndex))?.outputs
      : undefined;

  const emptyUnused = (outputs: Outputs) => {
    for (const [at, mark] of marksOf(outputs).entries()) {
      if (mark?.by_page && mark.key && !cell?.querySelector(`.nbs-live-${CSS.escape(mark.key)}`))
        outputs.set(at, display({ "text/plain": "" }, { key: null, by_page: true }));
    }
  };

  const lend = () => {
    cell = view.closest(".jp-Cell") ?? cell;
    const saved: Saved | null = model.get("_saved");
    const outputs = outputsOfCell();
    if (!(answered && saved?.data && outputs && cell?.contains(view))) return;
    if (marksOf(outputs).some((mark) => mark?.key === saved.key)) return;
    emptyUnused(outputs);
    const table = display(saved.data, { key: saved.key, by_page: true });
    const vacant = marksOf(outputs).findIndex((mark) => mark?.key === null);
    if (vacant < 0) outputs.add(table);
    else outputs.set(vacant, table);
  };

  // A table of the kernel's own is in the cell by the time it answers this view.
  const hear = () => {
    answered = true;
    lend();
  };
  model.on("change:_answered", hear);
  // A view is drawn before it is put in the page; it gets a size when it is.
  const placed = new ResizeObserver(() => requestAnimationFrame(lend));
  placed.observe(view);

  return () => {
    model.off("change:_answered", hear);
    placed.disconnect();
    // By then a closed notebook has left the page, and is not touched.
    setTimeout(() => {
      const outputs = outputsOfCell();
      if (outputs) emptyUnused(outputs);
    });
  };
}
