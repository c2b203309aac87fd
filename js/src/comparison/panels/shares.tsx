import { Bar } from "../../chart/Strip";
import { count, fixed, type Num } from "../../format";
import { Note, Sheet } from "../../ui/Sheet";

export type Named<Key extends string> = { name: string } & Record<Key, Num>;

/** Rows, and what must be said of them or of those left out. */
export interface Listed<Row> {
  rows: Row[];
  notes: string[];
}

export type ShareList = Listed<Named<"share"> & { models?: number }>;

interface Props extends Record<"name" | "of" | "label" | "tip", string> {
  list: ShareList;
  /** Of how many models each row's `models` is a part. */
  among?: number;
}

export function Shares({ name, of, label, tip, list, among }: Props) {
  return (
    <>
      <Sheet
        name={name}
        rows={list.rows}
        columns={[
          { label: of, cell: (row) => row.name },
          among !== undefined && {
            label: "Models",
            tip: "How many use it. A variable that is in more models gathers more weight for that alone.",
            cell: (row) => `${count(row.models ?? 0)} of ${count(among)}`,
          },
          { label, tip, cell: (row) => fixed(row.share, 3) },
          {
            label: <span class="nbs-hidden">Bar</span>,
            kind: "plot",
            cell: (row) => <Bar share={row.share} />,
          },
        ]}
      />
      <Note>{list.notes.join(" ")}</Note>
    </>
  );
}
