import { expect, test } from "vitest";
import { compact, figures, fixed, percent, pValue, shortened } from "../src/format";

test("fixed decimals use a true minus and never a negative zero", () => {
  expect([fixed(-166.374, 2), fixed(-0.001, 2), fixed(null, 2)]).toEqual(["−166.37", "0.00", "–"]);
});

test("figures follow the size of the number", () => {
  const values = [1234.56, 0.0123456, 1.5e-7, 2.5e12, 0];
  expect(values.map((value) => figures(value))).toEqual([
    "1235",
    "0.01235",
    "1.50e−7",
    "2.50e12",
    "0",
  ]);
});

test("small probabilities are never shown as zero", () => {
  expect([0.5241, 0.00046, 3e-19, 0].map(pValue)).toEqual([
    "0.524",
    "0.0005",
    "<0.0001",
    "<0.0001",
  ]);
  expect([0, 0.001, 0.5].map(percent)).toEqual(["0%", "<1%", "50%"]);
});

test("large and small ticks are short", () => {
  const values = [250_000, -1.5e6, 2e-5, 1e-10, 2.5e12];
  expect(values.map((value) => compact(value, 3))).toEqual([
    "250k",
    "−1.5M",
    "2e−5",
    "1e−10",
    "2.5e12",
  ]);
});

test("a shortened name keeps both ends", () => {
  expect(shortened("y ~ x1 + x2 + x3", 11)).toBe("y ~ x… + x3");
});
