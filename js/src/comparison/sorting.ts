// nbselect/display/ordering.py sorts long tables and exports by the same rules.
import type { Overview, Row, Sorting } from "./state";

type Sortable = Pick<Overview, "rows" | "terms" | "by_rank" | "top_weight">;

const LARGEST_FIRST = /^(loglik|weight|term:)/;

/** None depends on which models are switched on, so unticking moves no row. */
function sortValue(row: Row, key: string, table: Sortable): string | number | null {
  if (key === "name" && !table.by_rank)
    return row.name.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(20, "0"));
  if (["name", "delta", "weight", "cum_weight"].includes(key)) {
    if (table.top_weight === null || row.value === null) return null;
    return key === "weight" ? -row.value : row.value;
  }
  if (key.startsWith("cv")) return row.infinite ? Number.MAX_VALUE : row.cv;
  if (key.startsWith("term:"))
    return Number(row.terms?.[table.terms?.findIndex(({ name }) => name === key.slice(5)) ?? 0]);
  return row[key as "k"];
}

/** Rows without a value stay last in either direction, and ties keep the kernel's order. */
export function sorted(table: Sortable, { sort, descending }: Sorting): Row[] {
  if (sort === null) return table.rows;
  return [...table.rows].sort((one, other) => {
    const [a, b] = [sortValue(one, sort, table), sortValue(other, sort, table)];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    const order = Number(a > b) - Number(a < b);
    return descending ? -order : order;
  });
}

export function nextSorting(now: Sorting, key: string): Sorting {
  return { sort: key, descending: now.sort === key ? !now.descending : LARGEST_FIRST.test(key) };
}
