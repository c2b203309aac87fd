import { useState } from "preact/hooks";
import type { Num } from "../format";
import type { Picking } from "./Chart";

/** The rows that are drawn: their labels in the data, and some of their values as text. */
export interface Rows {
  labels: string[];
  columns: { name: string; values: string[] }[];
}

/** One picked row, shared by several charts and read out to screen readers. */
export function usePickedRow({ labels, columns }: Rows, prefix = "row ") {
  const [picked, pick] = useState<number | null>(null);
  const at = picked !== null && picked < labels.length ? picked : null;
  const name = (index: number) => `${prefix}${labels[index]}`;
  const values: Picking["values"] = (index) =>
    columns.map((column) => [column.name, column.values[index] ?? ""]);
  return {
    picking: (x: readonly Num[], y: readonly Num[]): Picking => ({ x, y, at, pick, name, values }),
    announcement: (
      <span class="nbs-hidden" aria-live="polite">
        {at !== null && [name(at), ...values(at).map((pair) => pair.join(" "))].join(", ")}
      </span>
    ),
  };
}
