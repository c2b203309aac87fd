import { expect, test } from "vitest";
import { cvDomain } from "../src/comparison/columns";
import { footnotes, letters } from "../src/comparison/Footnotes";
import { nextSorting, sorted } from "../src/comparison/sorting";
import type { Row } from "../src/comparison/state";

const row = (name: string, rest: Partial<Row>) =>
  ({ name, on: true, note: "", cv: null, cv_delta_se: 0, ...rest }) as Row;
const ROWS = [
  row("m10", { cv: 2, terms: "01" }),
  row("failed", { terms: "00", note: "Failed" }),
  row("m2", { cv: 1, terms: "11" }),
  row("wild", { infinite: true, terms: "10", note: "Failed" }),
];
const TERMS = ["a", "b"].map((name) => ({ name, importance: 1 }));
const names = (sort: string, descending: boolean, rows = ROWS, by_rank = false) =>
  sorted({ rows, terms: TERMS, by_rank, top_weight: 1 }, { sort, descending }).map(
    ({ name }) => name,
  );

test("missing values stay last, and an infinite score is the largest", () => {
  expect(names("cv", false)).toEqual(["m2", "m10", "wild", "failed"]);
  expect(names("cv", true)).toEqual(["wild", "m10", "m2", "failed"]);
});

test("names sort by their numbers, and terms by presence", () => {
  expect(names("name", false)).toEqual(["failed", "m2", "m10", "wild"]);
  expect(names("term:a", true)).toEqual(["m2", "wild", "m10", "failed"]);
});

test("an unticked row keeps its place, and ranks sort as ranks", () => {
  const rows = [
    row("c", { value: 1, weight: 0.9 }),
    row("a", { value: 2, weight: null, on: false }),
    row("b", { value: 3, weight: 0.1 }),
  ];
  expect(names("weight", true, rows)).toEqual(["c", "a", "b"]);
  expect(names("delta", true, rows)).toEqual(["b", "a", "c"]);
  expect(names("name", false, rows, true)).toEqual(["c", "a", "b"]);
});

test("a column starts with its best values and then reverses", () => {
  const first = nextSorting({ sort: null, descending: false }, "weight");
  expect([
    first.descending,
    nextSorting(first, "weight").descending,
    nextSorting(first, "k").descending,
  ]).toEqual([true, false, false]);
});

test("one wild score does not stretch the shared axis", () => {
  const [low, high] = cvDomain([1, 1.1, 1.2, 1e6].map((cv) => row("m", { cv })));
  expect([low < 1, high > 1.2, high < 2]).toEqual([true, true, true]);
});

test("equal notes share a footnote", () => {
  expect(footnotes(ROWS)).toEqual(["Failed"]);
  expect([1, 26, 27].map(letters)).toEqual(["a", "z", "aa"]);
});
