import { useLayoutEffect, useState } from "preact/hooks";
import { Choice, Field, type Problem, Refusal } from "../../ui/fields";
import { Note } from "../../ui/Sheet";
import type { Boxes, Draft } from "../state";
import { FormulaBox } from "./FormulaBox";
import { interactions, joined, split } from "./formula";

const HINTS: Record<string, string> = {
  formula: "response ~ terms",
  name: "optional",
  parameters: "as in a, b",
  weights: "a column",
};

interface Props {
  start: Draft;
  problem: Problem | null;
  edit(request: object): void;
  close(): void;
}

export function Editor({ start, edit, close, ...props }: Props) {
  const [changes, setChanges] = useState<Partial<Boxes>>({});
  const [dismissed, dismiss] = useState(props.problem?.count);
  const problem = props.problem?.count === dismissed ? null : props.problem;
  const change = (more: Partial<Boxes>) => {
    dismiss(props.problem?.count);
    setChanges({ ...changes, ...more });
  };
  useLayoutEffect(() => {
    dismiss(props.problem?.count);
    setChanges({});
  }, [JSON.stringify([start.name, start.draft])]);

  const boxes = { ...start.draft, ...changes } as Boxes;
  const row = start.name;
  const family = start.families.find(({ value }) => value === boxes.family);
  const links = family?.links ?? [];
  const [response, terms] = split(boxes.formula);
  const write = (left: string, right: string[]) => change({ formula: joined(left, right) });
  const send = (action: string) => edit({ ...boxes, action, row });
  const onlyNamed = row && Object.keys(changes).join() === "name";

  const box = (key: string) => (
    <Field key={key} label={key[0]?.toUpperCase() + key.slice(1).replace("_", " ")}>
      {(id) => (
        <FormulaBox
          id={id}
          value={boxes[key] ?? ""}
          columns={key === "name" || key === "parameters" ? [] : start.columns}
          hint={key === "name" && row ? "a new name" : (HINTS[key] ?? "as in ~ 1")}
          invalid={key === "formula" && !!problem?.around}
          onChange={(text) => change({ [key]: text })}
        />
      )}
    </Field>
  );
  const menu = (label: string, options: string[], choose: (option: string) => void) =>
    options.length > 0 && (
      <select
        aria-label={label}
        value=""
        onChange={({ currentTarget }) => choose(currentTarget.value)}
      >
        <option value="">{label}</option>
        {options.map((option) => (
          <option key={option} value={option}>
            {option}
          </option>
        ))}
      </select>
    );
  const adding = (label: string, options: string[]) =>
    menu(
      label,
      options.filter((term) => !terms.includes(term)),
      (term) => write(response, [...terms, term]),
    );
  const button = (label: string, act = () => send(label.toLowerCase()), disabled = false) => (
    <button type="button" disabled={disabled} onClick={act}>
      {label}
    </button>
  );

  return (
    <form
      class="nbs-editor"
      aria-label={row ? `Edit ${row}` : "New model"}
      onSubmit={(event) => {
        event.preventDefault();
        send(onlyNamed ? "rename" : "add");
      }}
      onKeyDown={(event) => event.key === "Escape" && !event.defaultPrevented && close()}
    >
      {row && (
        <Note>
          Starting from <strong>{row}</strong>.{" "}
          {start.note ?? "Add a variant beside it, replace it, or give it a new name."}
        </Note>
      )}
      {box("formula")}
      {problem?.around && (
        <p class="nbs-fault" aria-hidden="true">
          {problem.around[0]}
          <mark>{problem.around[1] || " "}</mark>
          {problem.around[2]}
        </p>
      )}
      <Refusal problem={problem} />
      {boxes.family !== "nls" && (
        <div class="nbs-excluded">
          {terms.map((term, at) => (
            <button
              key={at}
              type="button"
              aria-label={`Drop ${term}`}
              onClick={() => write(response, terms.toSpliced(at, 1))}
            >
              {term === "0" ? "no intercept" : term} ×
            </button>
          ))}
          {adding("Add a term", [...start.terms, ...interactions(terms)])}
          {adding("Add a random effect", start.groups)}
          {menu("Transform the response", start.responses, (left) => write(left, terms))}
        </div>
      )}
      <div class="nbs-controls">
        <Choice
          label="Family"
          value={boxes.family}
          options={start.families.map(({ value, label }) => [value, label])}
          onChange={(value) => change({ family: value, link: "" })}
        />
        {links.length > 1 && (
          <Choice
            label="Link"
            value={boxes.link}
            options={links.map((link, at) => [at ? link : "", link])}
            onChange={(link) => change({ link })}
          />
        )}
        {family?.boxes.map(box)}
      </div>
      <div class="nbs-controls">
        {box("name")}
        <button type="submit">{onlyNamed ? "Rename" : "Add"}</button>
        {row && !onlyNamed && button("Replace")}
        {row && button("Remove")}
        {button("Close", close)}
      </div>
    </form>
  );
}
