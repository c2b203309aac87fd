"""Seeded invariants, and mangled input."""

import random

import numpy as np
import pandas as pd
import pytest

from nbselect import NbselectError, aft, all_subsets, compare, glm, lm, nls, stepwise
from tests.examples import fold_labels, simulated

NUMBERS = ["k", "loglik", "AICc", "weight", "cv", "cv_delta", "cv_delta_se"]
TABLES = {
    "continuous": {
        "line": "positive ~ x + g",
        "curved": "positive ~ poly(x, 2) * g",
        "weighted": lm("positive ~ x", "w"),
        "logged": lm("log(positive) ~ x + g", "w"),
        "gamma": glm("positive ~ x + g", "gamma", "log", "w"),
        "weibull": aft("Surv(positive) ~ x + g", "weibull"),
        "power": nls("positive ~ a[g] * (x / mean(x))^b", {"a": 3, "b": 1}, weights="w"),
    },
    "counts": {
        f"{family} {right}": glm(f"clumped ~ {right}", family)
        for family in ("poisson", "negative_binomial")
        for right in ("x", "x * g")
    },
    "censored": {
        dist: aft("Surv(time, event) ~ x + g", dist) for dist in ("gamma", "gengamma", "lognormal")
    },
}
seeds = pytest.mark.parametrize("seed", range(3))
tables = pytest.mark.parametrize("candidates", TABLES.values(), ids=TABLES)


def assert_alike(one, other):
    pd.testing.assert_frame_equal(one.table[NUMBERS], other.table[NUMBERS], rtol=1e-6, atol=1e-7)
    assert {*map(tuple, one.tests[["reduced", "full"]].to_numpy())} == {
        *map(tuple, other.tests[["reduced", "full"]].to_numpy())
    }


@seeds
@tables
def test_row_order(candidates, seed):
    data, folds, order = (
        simulated(90, seed),
        fold_labels(90, seed=seed),
        np.random.default_rng(seed).permutation(90),
    )
    assert_alike(
        compare(candidates, data, folds=folds),
        compare(candidates, data.iloc[order], folds=folds[:, order]),
    )


@seeds
@tables
def test_candidate_order(candidates, seed):
    data, shuffled = (
        simulated(90, seed),
        random.Random(seed).sample(list(candidates.items()), len(candidates)),
    )
    assert_alike(compare(candidates, data, R=2), compare(dict(shuffled), data, R=2))


@seeds
@tables
@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.assign(x=d["x"] * 1e12),
        lambda d: d.assign(x=d["x"] * 1e-12),
        lambda d: d.assign(w=d["w"] * 1e9),
        lambda d: d.astype({"g": pd.CategoricalDtype(["c", "a", "b"])}),
    ],
    ids=["large units", "small units", "weights", "reference level"],
)
def test_units_weights_and_reference_level(change, candidates, seed):
    data = simulated(90, seed)
    assert_alike(compare(candidates, data, R=2), compare(candidates, change(data), R=2))


@seeds
@pytest.mark.parametrize(
    "twins",
    [
        ["y ~ x", glm("y ~ x", "gaussian"), nls("y ~ a + b * x", {"a": 0, "b": 0})],
        [glm("positive ~ x", "gamma", "log"), aft("Surv(positive) ~ x", "gamma")],
        ["log(positive) ~ x", aft("Surv(positive) ~ x", "lognormal")],
        [
            glm("positive ~ x", "gaussian", "log"),
            nls("positive ~ a * exp(b * x)", {"a": 1, "b": 0}),
        ],
    ],
)
@pytest.mark.parametrize("loss", ["log", "mse"])
def test_equivalent_models_of_different_kinds_tie(twins, loss, seed):
    table = compare(dict(enumerate(twins)), simulated(60, seed), loss=loss, R=3).table
    np.testing.assert_allclose(
        table[["k", "AICc", "cv"]], table[["k", "AICc", "cv"]].iloc[[0] * len(twins)], rtol=1e-7
    )
    assert table["note"].str.contains("Duplicate").sum() == len(twins) - 1


PIECES = [
    *[
        "x",
        "z",
        "g",
        "w",
        "y",
        "count",
        "yes",
        "time",
        "0",
        "1",
        "2",
        "-1",
        "1e400",
        ".",
        "`x`",
        "'a'",
        "TRUE",
    ],
    *[
        "+",
        "-",
        "*",
        ":",
        "/",
        "^",
        "%in%",
        "|",
        ">",
        "==",
        ",",
        "(",
        ")",
        "[",
        "]",
        "~",
        "=",
        "!",
        "$",
        "\\",
        "é",
    ],
    *[
        "log(",
        "I(",
        "poly(",
        "ns(",
        "bs(",
        "factor(",
        "offset(",
        "cbind(",
        "Surv(",
        "scale(",
        "ifelse(",
        "cut(",
        "c(",
        "mean(",
        "relevel(",
        "exp(",
        "pmax(",
        "interaction(",
    ],
]
FORMULAS = [
    "y ~ x + g",
    "count ~ poly(x, 2) * g + offset(z)",
    "yes ~ ns(x, 2) + I(z > 0)",
    "Surv(time, event) ~ x:g",
    "log(positive) ~ factor(yes)/x",
    "cbind(successes, trials) ~ x",
    "positive ~ a[g] * x^b",
    "positive ~ cut(x, 3) + bs(z, 4)",
]
MANGLES = [
    lambda s: s.where(np.arange(len(s)) % 3 > 0),
    lambda s: s.astype(str),
    lambda s: s.astype("category"),
    lambda s: s.astype(object).where(np.arange(len(s)) > 0, "n/a"),
    lambda s: s.astype(object).where(np.arange(len(s)) > 0, np.inf),
    lambda s: pd.Series(s.iloc[0], s.index),
    lambda s: pd.Series(np.nan, s.index),
    lambda s: pd.Series(np.arange(len(s)) * 1e200, s.index),
    lambda s: pd.Series(np.arange(1, len(s) + 1) * 1e-200, s.index),
    lambda s: pd.Series(np.arange(len(s)) % 2 == 0, s.index),
    lambda s: pd.Series(np.arange(len(s)) * 1j, s.index),
    lambda s: pd.Series(0, s.index),
    lambda s: pd.Series(pd.date_range("2020", periods=len(s)), s.index),
    lambda s: pd.Series(pd.period_range("2020", periods=len(s), freq="M"), s.index),
    lambda s: pd.Series([{"a": 1}] * len(s), s.index),
    lambda s: pd.Series([f"id{i}" for i in range(len(s))], s.index),
]


def mangled_case(rng):
    data = simulated(rng.choice([2, 3, 6, 12, 30, 30]), rng.randrange(99))
    for column in rng.sample(list(data), rng.choice([0, 1, 3])):
        data[column] = rng.choice(MANGLES)(data[column])
    formula = rng.choice(FORMULAS)
    for _ in range(rng.choice([0, 0, 1, 2])):
        at = rng.randrange(len(formula) + 1)
        formula = (
            formula[:at]
            + rng.choice(["", rng.choice(PIECES), f" + {rng.choice(PIECES)}{rng.choice(PIECES)})"])
            + formula[at + rng.randrange(3) :]
        )
    return formula, data


def candidate_for(formula, rng):
    if "a[" in formula or "^b" in formula:
        return nls(formula, {"a": rng.choice([0, 1, 1e9]), "b": 1})
    if "Surv" in formula:
        return aft(formula, rng.choice(["weibull", "gamma", "gengamma", "loglogistic"]))
    family = (
        "binomial"
        if formula.startswith(("yes", "cbind"))
        else rng.choice(["gaussian", "gaussian", "poisson", "gamma", "negative_binomial"])
    )
    return glm(
        formula,
        family,
        rng.choice([None, None, "log", "identity"]),
        rng.choice([None, None, None, "w"]),
    )


def exercise(seed):
    """True if the case gave a result. Any exception but NbselectError fails the test."""
    rng = random.Random(seed)
    formula, data = mangled_case(rng)
    try:
        candidate = candidate_for(formula, rng)
        arrange = rng.choice(
            [lambda c: [c], lambda c: [c, formula.partition("~")[0] + "~ 1"], all_subsets, stepwise]
        )
        result = compare(arrange(candidate), data, K=rng.choice([2, "loo"]), R=1)
    except NbselectError:
        return False
    fit = result[result.table.index[0]]
    for use in (
        lambda: (result.tests, result.notes, result.cv_repeats, result.to_html()),
        lambda: (fit.coefficients, fit.diagnostics, fit.predict(data), fit.test()),
        lambda: (result.predict(data), result.importance, result.averaged_coefficients()),
        lambda: result.bootstrap(3).predict(data),
        result.selection_error,
    ):
        try:
            use()
        except NbselectError:
            continue
    return True


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("block", range(6))
def test_mangled_input_gives_a_result_or_a_refusal(block):
    results = sum(exercise(seed) for seed in range(100 * block, 100 * block + 100))
    assert 10 < results < 90
