import { figures, fixed, type Num, pValue } from "../../format";
import { Note, Section, Sheet } from "../../ui/Sheet";
import type { PanelProps } from "../state";

interface Row {
  name: string;
  values: Num[];
}

interface Content {
  name: string;
  description: string;
  facts: [label: string, text: string][];
  tables: { title: string; headings: string[]; rows: Row[] }[];
  notes: string[];
}

const FORMATS: Record<string, (value: Num) => string> = {
  p: pValue,
  Statistic: (value) => fixed(value, 2),
  df: (value) => fixed(value, Number.isInteger(value) ? 0 : 1),
  edf: (value) => fixed(value, 1),
};

export function Summary({ content }: PanelProps<Content>) {
  return (
    <>
      <div class="nbs-lead">
        <p>
          <strong>{content.name}</strong> <span class="nbs-context">{content.description}</span>
        </p>
      </div>
      <dl class="nbs-facts">
        {content.facts.flatMap(([label, text]) => [
          <dt key={label}>{label}</dt>,
          <dd key={`${label}:`}>{text}</dd>,
        ])}
      </dl>
      <div class="nbs-columns">
        {content.tables.map(({ title, headings, rows }) => (
          <Section key={title} title={title}>
            <Sheet
              name={title}
              rows={rows}
              columns={[
                { label: "Name", cell: (row) => row.name },
                ...headings.map((label, at) => ({
                  label,
                  cell: (row: Row) => (FORMATS[label] ?? figures)(row.values[at] ?? null),
                })),
              ]}
            />
          </Section>
        ))}
      </div>
      <Note>{content.notes.join(" ")}</Note>
    </>
  );
}
