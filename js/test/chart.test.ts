import { expect, test } from "vitest";
import { nearest } from "../src/chart/Chart";
import { dateTicks } from "../src/chart/dates";
import { abbreviated, briefly, wrapped } from "../src/chart/labels";
import { outline, path } from "../src/chart/marks";
import { axisTicks, byLevel, linear, numberTicks, span } from "../src/chart/scale";

const scales = { x: linear([0, 1], 0, 100), y: linear([0, 1], 100, 0) };

test("a range ignores gaps and is never empty", () => {
  expect(span([0, null, 10])).toEqual([-0.5, 10.5]);
  expect([span([0, 0]), span([20])]).toEqual([
    [-1, 1],
    [19, 21],
  ]);
});

test("tick labels differ even for large, close values", () => {
  const labels = numberTicks([1_000_000, 1_000_040], 4).map(([, label]) => label);
  expect(new Set(labels).size).toBe(labels.length);
});

test("crowded levels are thinned, and days become dates", () => {
  const levels = Array.from({ length: 50 }, (_, at) => `site ${at}`);
  expect(axisTicks(byLevel("site", levels), 300, 70).length).toBeLessThan(8);
  expect(axisTicks({ label: "day", domain: [0, 10], dates: true }, 300, 70)[0]).toEqual([
    0,
    "1 Jan 1970",
  ]);
});

const days = (moment: string) => Date.parse(`${moment}Z`) / 86_400_000;

test.each([
  ["1871-03-09T00:00", "1970-02-01T00:00", ["1880", "1900", "1920", "1940", "1960"]],
  ["2019-11-20T00:00", "2023-02-01T00:00", ["2020", "2021", "2022", "2023"]],
  ["2020-08-20T00:00", "2021-08-11T00:00", ["Oct 2020", "Jan 2021", "Apr", "Jul"]],
  ["2020-02-10T00:00", "2020-03-10T00:00", ["15 Feb 2020", "22 Feb", "1 Mar", "8 Mar"]],
  ["2020-02-27T12:00", "2020-03-01T12:00", ["28 Feb 2020", "29 Feb", "1 Mar"]],
  ["2020-05-01T14:10", "2020-05-02T09:00", ["18:00 1 May", "00:00 2 May", "06:00"]],
])("ticks from %s to %s fall on the calendar", (from, to, labels) => {
  expect(dateTicks([days(from), days(to)], 5).map(([, label]) => label)).toEqual(labels);
});

test("any stretch of time gets some ticks, and not too many", () => {
  for (let length = 1e-4; length < 2e5; length *= 1.13) {
    for (const wanted of [3, 8]) {
      const { length: ticks } = dateTicks([18_321.3, 18_321.3 + length], wanted);
      expect(ticks, `${length} days`).toBeGreaterThan(0);
      expect(ticks, `${length} days`).toBeLessThanOrEqual(wanted + 2);
    }
  }
});

test("shortened labels stay different", () => {
  const plots = ["treatment A, north field", "treatment B, north field"];
  expect(abbreviated(plots, 7)).toEqual(["…A…", "…B…"]);
  expect(abbreviated(["low", "high"], 7)).toEqual(["low", "high"]);
  expect(new Set(abbreviated([...plots, "control"], 7)).size).toBe(3);
});

test("only a left side that all share is dropped", () => {
  expect(briefly(["y ~ a", "y ~ b"])("y ~ a")).toBe("a");
  expect(briefly(["y ~ a", "log(y) ~ a"])("y ~ a")).toBe("y ~ a");
});

test("wrapping loses nothing", () => {
  expect(wrapped("y ~ alpha + abcdefghijkl", 9)).toEqual(["y ~ alpha", "+", "abcdefghi", "jkl"]);
});

test("a band breaks where a limit is missing", () => {
  const x = [0, 0.1, 0.2, 0.3];
  expect(outline({ scales, x, lower: [0, 0, null, 0], upper: [1, 1, 1, 1] })).toBe(
    "M0.0,100.0L10.0,100.0L10.0,0.0L0.0,0.0ZM30.0,100.0L30.0,0.0Z",
  );
});

test("a line breaks at a missing value", () => {
  expect(path({ scales, x: [0, 0.1, 0.2, 0.3], y: [0, 1, null, 1] })).toBe(
    "M0.0,100.0L10.0,0.0M30.0,0.0m-4 0h8",
  );
});

test("hovering picks the nearest point within reach", () => {
  const points = { x: [0.1, 0.2, null], y: [0.5, 0.5, 0.5] };
  expect([nearest(points, scales, 17, 52), nearest(points, scales, 90, 10)]).toEqual([1, null]);
});
