import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

export interface Problem {
  setting: string | null;
  message: string;
  count: number;
}

const TYPING_MS = 450;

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

/** Any value is sent on Enter or on leaving, for the kernel to judge; one in range, after a pause. */
export function NumberBox(props: {
  id: string;
  value: number;
  min: number;
  max?: number;
  disabled: boolean;
  invalid: boolean;
  onCommit(value: number | string): void;
}) {
  const [draft, setDraft] = useState<string | null>(null);
  const timer = useRef<ReturnType<typeof setTimeout> | undefined>(undefined);
  useEffect(() => () => clearTimeout(timer.current), []);
  const commit = (text: string) => {
    clearTimeout(timer.current);
    setDraft(null);
    props.onCommit(text === "" ? text : Number(text));
  };
  const typed = (input: HTMLInputElement) => {
    const text = input.value;
    clearTimeout(timer.current);
    setDraft(text);
    if (text && input.validity.valid) timer.current = setTimeout(() => commit(text), TYPING_MS);
  };
  return (
    <input
      id={props.id}
      type="number"
      min={props.min}
      max={props.max}
      value={draft ?? props.value}
      disabled={props.disabled}
      aria-invalid={props.invalid}
      onInput={(event) => typed(event.currentTarget)}
      onChange={(event) => commit(event.currentTarget.value)}
      onKeyDown={(event) => event.key === "Enter" && commit(event.currentTarget.value)}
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
      No kernel is answering: it is busy or not running. {children}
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
