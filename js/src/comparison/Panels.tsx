import type { ComponentType } from "preact";
import { Note } from "../ui/Sheet";
import { Tabs } from "../ui/Tabs";
import { Across } from "./panels/Across";
import { Curves } from "./panels/Curves";
import { Effects } from "./panels/Effects";
import { Export } from "./panels/Export";
import { Model } from "./panels/Model";
import { Pair } from "./panels/Pair";
import { Summary } from "./panels/Summary";
import { Tests } from "./panels/Tests";
import { Validation } from "./panels/Validation";
import { agree, type PanelProps, type State, type View } from "./state";

// Each with the parts of the view that it depends on.
const PANELS: Record<string, [string, ComponentType<PanelProps<never>>, (keyof View)[]]> = {
  summary: ["Summary", Summary, ["selected"]],
  model: ["Diagnostics", Model, ["selected", "against"]],
  curves: ["Fits", Curves, ["x", "by", "kind", "outcome"]],
  effects: ["Effects", Effects, []],
  pair: ["Two models", Pair, ["selected", "other"]],
  validation: ["Cross-validation", Validation, []],
  tests: ["Tests", Tests, []],
  across: ["Averaging", Across, []],
  export: ["Export", Export, ["form", "sort", "descending"]],
};

interface Props extends Pick<PanelProps<never>, "show" | "run" | "edit" | "silent"> {
  state: State;
  stale: boolean;
}

export function Panels({ state, stale, silent, show, run, edit }: Props) {
  const { _view: view, _panel: panel, _status: status } = state;
  const tab = view.tab ?? null;
  const open = (key: string) => {
    const selected =
      view.selected ??
      (key === "model" || key === "summary" ? state._overview.rows[0]?.name : null);
    show({ tab: key === tab ? null : key, selected: selected ?? null });
  };
  const body = () => {
    const [, Panel, reads = []] = PANELS[tab ?? ""] ?? [];
    const current = status.panel_ready && agree(view, status.view, ["tab", ...reads]);
    if (silent && !current) return <Note>This view needs a running kernel.</Note>;
    if (!Panel || panel.tab !== tab || !panel.content)
      return <p class="nbs-note nbs-waiting">Working…</p>;
    // An error takes the panel's controls with it, so this must undo whatever they chose.
    const reset = (event: Event) => {
      const root = (event.currentTarget as Element).closest(".nbs");
      root?.querySelector<HTMLElement>('[role="tab"][aria-selected="true"]')?.focus();
      show(Object.fromEntries(reads.map((key) => [key, undefined])));
    };
    return (
      <div data-stale={stale || !current} aria-busy={stale || !current}>
        {panel.content.error ? (
          <>
            <Note>{panel.content.error}</Note>
            {reads.some((key) => view[key] != null) && (
              <button type="button" onClick={reset}>
                Reset this view
              </button>
            )}
          </>
        ) : (
          <Panel
            content={panel.content as never}
            show={show}
            run={run}
            edit={edit}
            silent={silent}
            stale={stale || !current}
            working={!!status.working}
          />
        )}
      </div>
    );
  };
  return (
    <Tabs
      tabs={Object.entries(PANELS).map(([key, [label]]) => [key, label])}
      open={tab}
      onOpen={open}
    >
      {tab !== null && body()}
    </Tabs>
  );
}
