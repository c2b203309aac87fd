import { expect, test } from "vitest";
import { completions, interactions, joined, split } from "../src/comparison/editor/formula";

test("a formula splits only at its own plus signs", () => {
  const terms = ["`a + b`", "I(x + 1)", 'C(g, "(+")', "(1 + x | g)", "`😀`"];
  expect(split(joined("log(y + 1)", terms))).toEqual(["log(y + 1)", terms]);
  expect(split("y ~ 1")).toEqual(["y", []]);
  expect(split("y ~ x + ")).toEqual(["y", ["x"]]);
  expect(joined("y", [])).toBe("y ~ 1");
});

test("only main effects are crossed", () => {
  const terms = ["0", "a", "I(b^2)", "a:c", "s(d)", "offset(e)", "(1 | g)"];
  expect(interactions(terms)).toEqual(["a:I(b^2)"]);
});

test("the name at the caret is completed", () => {
  const columns = ["Mass2", "Mass", "`leaf area`", "größe"];
  expect(completions("y ~ log(ma", columns)).toEqual(["ma", ["Mass2", "Mass"]]);
  expect(completions("y ~ Mass", columns)[1]).toEqual(["Mass", "Mass2"]);
  expect(completions("`a b` ~ `leaf a", columns)).toEqual(["`leaf a", ["`leaf area`"]]);
  expect(completions("y ~ grö", columns)[1]).toEqual(["größe"]);
  expect(completions("y ~ ", columns)[1]).toEqual([]);
});
