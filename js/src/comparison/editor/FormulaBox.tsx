import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { completions } from "./formula";

const SHOWN = 8;

/** A text box that completes the names of columns. */
export function FormulaBox(props: {
  id: string;
  value: string;
  columns: string[];
  hint: string;
  invalid?: boolean;
  onChange(value: string): void;
}) {
  const { id, value } = props;
  const box = useRef<HTMLInputElement>(null);
  // Zero while there is nothing to complete.
  const [caret, setCaret] = useState(0);
  const [active, setActive] = useState(0);
  const landing = useRef(0);
  const [word, found] = completions(value.slice(0, caret), props.columns);
  const options = found.length === 1 && found[0] === word ? [] : found.slice(0, SHOWN);
  useLayoutEffect(() => {
    if (landing.current) box.current?.setSelectionRange(landing.current, landing.current);
    landing.current = 0;
  });

  const accept = (name: string) => {
    const start = value.slice(0, caret - word.length) + name;
    landing.current = start.length;
    props.onChange(start + value.slice(caret));
    setCaret(0);
  };
  const press = (event: KeyboardEvent) => {
    const { key } = event;
    const choice = options[active];
    if (!choice || event.shiftKey) return;
    const step = Number(key === "ArrowDown") - Number(key === "ArrowUp");
    if (step) setActive((active + step + options.length) % options.length);
    else if ((key === "Tab" || key === "Enter") && choice !== word) accept(choice);
    else {
      setCaret(0);
      if (key !== "Escape") return;
    }
    event.preventDefault();
  };

  return (
    <>
      <input
        ref={box}
        id={id}
        type="text"
        role="combobox"
        autocomplete="off"
        spellcheck={false}
        value={value}
        placeholder={props.hint}
        aria-invalid={props.invalid}
        aria-expanded={options.length > 0}
        aria-controls={`${id}-list`}
        aria-activedescendant={options.length ? `${id}-${active}` : undefined}
        onInput={({ currentTarget }) => {
          props.onChange(currentTarget.value);
          setCaret(currentTarget.selectionStart ?? 0);
          setActive(0);
        }}
        onKeyDown={press}
        onBlur={() => setCaret(0)}
      />
      <div
        id={`${id}-list`}
        role="listbox"
        aria-label="Columns"
        hidden={!options.length}
        style={{ left: `min(${caret - word.length}ch, 60%)` }}
      >
        {options.map((name, at) => (
          <div
            key={name}
            id={`${id}-${at}`}
            role="option"
            tabIndex={-1}
            aria-selected={at === active}
            onMouseDown={(event) => {
              event.preventDefault();
              accept(name);
            }}
          >
            {name}
          </div>
        ))}
      </div>
    </>
  );
}
