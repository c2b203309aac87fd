import { useLayoutEffect, useRef } from "preact/hooks";
import { shortened } from "../../format";
import type { PanelProps, State } from "../state";
import { Editor } from "./Editor";

const LONGEST = 40;

/** The two links under the table, and the editor that they open. */
export function Editing(props: Pick<PanelProps<never>, "show" | "edit"> & { state: State }) {
  const { _view: view, _draft: draft, _problem: problem } = props.state;
  const { editing = null, selected } = view;
  const root = useRef<HTMLDivElement>(null);
  // Only a click here moves the focus: another view of the widget may have opened the editor.
  const asked = useRef(false);
  useLayoutEffect(() => {
    if (!asked.current || (editing !== null && draft?.name !== editing)) return;
    asked.current = false;
    root.current?.querySelector<HTMLElement>(editing === null ? "button" : "input")?.focus();
  }, [editing, draft?.name]);
  const open = (name: string | null) => {
    asked.current = true;
    props.show({ editing: name });
  };
  const link = (name: string, label: string) => (
    <button
      type="button"
      aria-expanded={editing === name}
      onClick={() => open(editing === name ? null : name)}
    >
      {label}
    </button>
  );
  return (
    <div ref={root} class="nbs-editing">
      {link("", "Add a model")}
      {selected && link(selected, `Edit ${shortened(selected, LONGEST)}`)}
      {editing !== null && draft && (
        <Editor
          start={draft}
          problem={problem?.setting === "model" ? problem : null}
          edit={(request) => {
            asked.current = true;
            props.edit(request);
          }}
          close={() => open(null)}
        />
      )}
    </div>
  );
}
