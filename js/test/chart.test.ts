import { expect, test } from "vitest";
import { nearest } from "../src/chart/Chart";
import { path } from "../src/chart/marks";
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
    "1970-01-01",
  ]);
});

test("a line breaks at a missing value", () => {
  expect(path({ scales, x: [0, 0.1, 0.2, 0.3], y: [0, 1, null, 1] })).toBe(
    "M0.0,100.0L10.0,0.0M30.0,0.0",
  );
});

test("hovering picks the nearest point within reach", () => {
  const points = { x: [0.1, 0.2, null], y: [0.5, 0.5, 0.5] };
  expect([nearest(points, scales, 17, 52), nearest(points, scales, 90, 10)]).toEqual([1, null]);
});
