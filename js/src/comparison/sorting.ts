import type { Row, Sorting } from "./state";

const collator = new Intl.Collator("en", { numeric: true });
const LARGEST_FIRST = /^(loglik|weight|term:)/;

function sortValue(row: Row, key: string, terms: string[]): string | number | null {
  if (key.startsWith("term:")) return Number(row.terms?.[terms.indexOf(key.slice(5))]);
  if (key.startsWith("cv") && row.infinite) return Number.MAX_VALUE;
  return row[key as "name" | "k"];
}

/** Rows without a value stay last in either direction, and ties keep the kernel's order. */
export function sorted(rows: Row[], { sort, descending }: Sorting, terms: string[] = []): Row[] {
  if (sort === null) return rows;
  return [...rows].sort((one, other) => {
    const [a, b] = [sortValue(one, sort, terms), sortValue(other, sort, terms)];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    const order = typeof a === "string" ? collator.compare(a, String(b)) : a - Number(b);
    return descending ? -order : order;
  });
}

export function nextSorting(now: Sorting, key: string): Sorting {
  return { sort: key, descending: now.sort === key ? !now.descending : LARGEST_FIRST.test(key) };
}
