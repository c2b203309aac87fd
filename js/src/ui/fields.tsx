import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

export interface Problem {
  setting: string | null;
  message: string;
  count: number;
  /** A formula, cut before and after the fault. */
  around?: string[] | null;
}

export function useUniqueId(): string {
  // Preact's own ids repeat from one widget to the next.
  return useState(() => `nbs-${Math.random().toString(36).slice(2)}`)[0];
}

export function Field(props: { label: string; children(id: string): ComponentChildren }) {
  const id = useUniqueId();
  return (
    <div class="nbs-field">
      <label for={id}>{props.label}</label>
      <div>{props.children(id)}</div>
    </div>
  );
}

export function Choice(props: {
  label: string;
  value: string;
  options: (string | [value: string, label: string])[];
  disabled?: boolean;
  onChange(value: string): void;
}) {
  const pairs = props.options.map((option) =>
    typeof option === "string" ? [option, option] : option,
  );
  return (
    <Field label={props.label}>
      {(id) => (
        <select
          id={id}
          value={props.value}
          disabled={props.disabled}
          onChange={(event) => props.onChange(event.currentTarget.value)}
        >
          {pairs.map(([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

/** Sends its value, for the kernel to judge, on Enter, on leaving or on a step: 4 may become 40. */
export function NumberBox(props: {
  id: string;
  value: number | string;
  min: number;
  max?: number;
  disabled: boolean;
  invalid: boolean;
  onCommit(value: number | string): void;
}) {
  const [draft, setDraft] = useState<string | null>(null);
  const commit = (text: string) => {
    setDraft(null);
    props.onCommit(text === "" ? text : Number(text));
  };
  const differs = (text: string) => text !== String(props.value);
  return (
    <input
      id={props.id}
      type="number"
      min={props.min}
      max={props.max}
      value={draft ?? props.value}
      disabled={props.disabled}
      aria-invalid={props.invalid}
      data-draft={draft !== null}
      title={draft === null ? undefined : "Press Enter to apply"}
      onInput={(event) => setDraft(event.currentTarget.value)}
      onChange={({ currentTarget: { value } }) => differs(value) && commit(value)}
      onBlur={() => setDraft(null)}
      onKeyDown={(event) => {
        if (event.key !== "Enter") return;
        // Or the browser would follow with a change event.
        if (!(event.shiftKey || event.ctrlKey || event.metaKey)) event.preventDefault();
        commit(event.currentTarget.value);
      }}
    />
  );
}

export function Refusal({ problem }: { problem: Problem | null }) {
  return (
    problem && (
      <p class="nbs-problem" role="alert" key={problem.count}>
        {problem.message}
      </p>
    )
  );
}

export function Silence({ children }: { children: ComponentChildren }) {
  return (
    <p class="nbs-notice" role="status">
      No kernel is answering: the one that made this has stopped. {children} For the controls, run
      the cell again.
    </p>
  );
}

/** Text and names take turns, starting with text. */
export function Headline({ parts }: { parts: string[] }) {
  return (
    <p class="nbs-headline" aria-live="polite">
      {parts.map((part, at) => (at % 2 ? <strong key={at}>{part}</strong> : part))}
    </p>
  );
}
