import { useRef, useState } from "preact/hooks";
import { Choice } from "../../ui/fields";
import { Note, Scroller } from "../../ui/Sheet";
import type { PanelProps } from "../state";

const FORMS: [string, string][] = [
  ["markdown", "Markdown"],
  ["latex", "LaTeX"],
  ["csv", "CSV"],
  ["html", "HTML"],
  ["methods", "Methods paragraph"],
  ["python", "Python"],
];

export function Export({
  content,
  show,
  silent,
  stale,
}: PanelProps<{ form: string; text: string; note: string | null }>) {
  const [outcome, setOutcome] = useState({ text: "", message: "" });
  const code = useRef<HTMLPreElement | null>(null);
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(content.text);
      setOutcome({ text: content.text, message: "Copied." });
    } catch {
      // Browsers withhold the clipboard from pages served over plain HTTP.
      if (code.current) getSelection()?.selectAllChildren(code.current);
      setOutcome({ text: content.text, message: "Selected: copy it with the keyboard." });
    }
  };
  return (
    <>
      <div class="nbs-controls">
        <Choice
          label="Format"
          value={content.form}
          options={FORMS}
          disabled={silent}
          onChange={(form) => show({ form })}
        />
        {/* Not disabled, which would drop the focus. */}
        <button type="button" aria-disabled={stale} onClick={stale ? undefined : copy}>
          Copy
        </button>
        <span class="nbs-outcome" role="status">
          {stale ? "Waiting for the new table…" : outcome.text === content.text && outcome.message}
        </span>
      </div>
      <Note>{content.note}</Note>
      <div class="nbs-code">
        <Scroller>
          <pre ref={code} style={content.form === "methods" ? { whiteSpace: "pre-wrap" } : {}}>
            {content.text}
          </pre>
        </Scroller>
      </div>
    </>
  );
}
