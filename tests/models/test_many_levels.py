"""An absorbed factor gives the results of its dense columns, and goes past their limit."""

import numpy as np
import pandas as pd
import pytest

from nbselect import ModelComparison, NbselectError, aft, all_subsets, compare, glm, lm
from nbselect.formula import design, level_columns
from nbselect.models.absorbed.model import AbsorbedRegression
from tests.examples import simulated

RNG = np.random.default_rng(3)
DATA = simulated(900).assign(f=[f"s{code:02}" for code in RNG.integers(60, size=900)])
# Levels of one, two and three rows, and one without any count.
DATA.loc[:5, "f"] = ["t1", "t2", "t2", "t3", "t3", "t3"]
DATA["zeros"] = DATA["clumped"] * (DATA["f"] != "s07")
DATA["first"] = DATA["count"] * (DATA["f"] != "s00")
DATA["size"] = DATA["f"].str[1:].astype(int) ** 0.5
DATA["region"] = np.where(DATA["f"] < "s30", "north", "south")
KINDS = {
    "linear": lm("y ~ x + f + g"),
    "weighted": lm("y ~ f + x + offset(z)", "w"),
    "no intercept": lm("y ~ 0 + f"),
    "slopes": lm("y ~ f * x + z"),
    "slopes alone": lm("y ~ f:x"),
    "cells": lm("y ~ g * f"),
    "aliased": lm("y ~ size + x + region + f"),
    "aliased after": lm("y ~ f + size + x"),
    "poisson": glm("count ~ x + f + offset(log(w))", "poisson"),
    "poisson slopes": glm("count ~ x * f", "poisson"),
    "an empty level": glm("zeros ~ x + f", "poisson"),
    "an empty reference": glm("first ~ x + f", "poisson"),
    "negative binomial": glm("zeros ~ x + f", "negative_binomial"),
    "logistic": glm("yes ~ x + f", "binomial"),
    "probit": glm("cbind(successes, trials - successes) ~ f + x", "binomial", "probit"),
    "gamma": glm("positive ~ x + f", "gamma", weights="w"),
    "beta": glm("fraction ~ x + f", "beta"),
    "weibull": aft("Surv(time, event) ~ x + f", "weibull"),
}
NEW = DATA.iloc[[0, 3, 50, 51, 52]].assign(x=[2, 2, 1, np.nan, 3])


def both(monkeypatch, work):
    absorbed = work()
    monkeypatch.setattr(design, "_MANY_LEVELS", 10**9)
    return absorbed, work()


def assert_alike(found, expected, rtol=1e-5):
    found, expected = (np.asarray(each, dtype=float) for each in (found, expected))
    np.testing.assert_allclose(found, expected, rtol=rtol, atol=1e-6)


@pytest.mark.parametrize("candidate", KINDS.values(), ids=KINDS)
def test_it_equals_the_dense_fit(candidate, monkeypatch):
    one, two = both(monkeypatch, lambda: compare({"m": candidate}, DATA, R=2, loss="log"))
    fit, plain = one["m"], two["m"]
    assert isinstance(fit.model, AbsorbedRegression)
    assert not isinstance(plain.model, AbsorbedRegression)
    assert one.notes == two.notes
    assert_alike(one.table[["k", "loglik", "cv"]], two.table[["k", "loglik", "cv"]], 1e-6)
    assert list(fit.coefficients.index) == list(plain.coefficients.index)
    assert list(fit.coefficients["se"].isna()) == list(plain.coefficients["se"].isna())
    finite = plain.coefficients["se"].notna()
    assert_alike(fit.coefficients[finite], plain.coefficients[finite], 1e-4)
    assert_alike(fit.fitted.clip(upper=1e4), plain.fitted.clip(upper=1e4))
    if "Separation" not in "".join(two.notes):
        assert_alike(fit.diagnostics.iloc[6:], plain.diagnostics.iloc[6:], 1e-4)
        assert_alike(one.predict(NEW), two.predict(NEW), 1e-4)


@pytest.mark.parametrize("name", ["linear", "slopes", "an empty level", "gamma"])
def test_other_folds_equal_the_dense_ones(name, monkeypatch):
    def work():
        small = compare({"m": KINDS[name]}, DATA.head(400), K="loo", loss="mse")
        labelled = compare({"m": KINDS[name]}, DATA, folds=[np.arange(900) % 3], loss="mse")
        return np.hstack(
            [small.table["cv"], labelled.table["cv"], labelled.selection_error()["cv"]]
        )

    assert_alike(*both(monkeypatch, work))


@pytest.mark.parametrize("name", ["weighted", "poisson"])
def test_reports_equal_the_dense_ones(name, monkeypatch):
    data = DATA.iloc[6:]

    def work():
        result = compare({"m": KINDS[name]}, data, R=0)
        fit, clustered = result["m"], compare({"m": KINDS[name]}, data, R=0, groups="site")
        parts = [fit.confint(), fit.anova(), fit.vcov, fit.effects(), fit.test("f")]
        parts += [clustered["m"].coefficients, clustered.predict(NEW[2:])]
        parts += [result.bootstrap(5).predict(NEW[2:])]
        numbers = [pd.DataFrame(part).select_dtypes("number") for part in parts]
        return np.concatenate([np.ravel(part) for part in numbers])

    assert_alike(*both(monkeypatch, work), 1e-4)


def test_nesting_and_searches_equal_the_dense_ones(monkeypatch):
    def work():
        listed = compare(["y ~ region", "y ~ x", "y ~ x + f", "y ~ x * f"], DATA, R=0).tests
        search = compare(all_subsets("y ~ x * f + z * f"), DATA, R=0).table
        return listed, search

    (tests, table), (plain_tests, plain_table) = both(monkeypatch, work)
    pd.testing.assert_frame_equal(tests, plain_tests, rtol=1e-6)
    pd.testing.assert_frame_equal(table, plain_table, rtol=1e-6)


@pytest.mark.parametrize("name", ["weighted", "slopes", "negative binomial", "beta", "weibull"])
def test_a_design_that_is_too_wide_keeps_its_errors(name, monkeypatch):
    data, new = DATA.iloc[6:].query("f != 's07'"), NEW[2:]

    def work():
        result = compare({"m": KINDS[name]}, data, R=0)
        parts = [result["m"].coefficients[["estimate", "se"]], result.predict(new)]
        parts += [
            result.quantile(0.9, new).select_dtypes("number"),
            result.contrast(data[:9], data[9:30]),
        ]
        return np.concatenate([np.ravel(part) for part in parts]).astype(float)

    expected = work()
    monkeypatch.setattr(level_columns, "MAX_COLUMNS", 20)
    assert_alike(work(), expected, 1e-4)


def test_clustered_slopes_of_a_wide_panel_are_the_jackknifes(monkeypatch):
    data = DATA.iloc[6:]

    def work():
        result = compare({"m": "y ~ x + z + f", "less": "y ~ x + f"}, data, R=0, groups="f")
        return np.append(result["m"].coefficients["se"][["x", "z"]], result.tests["F_clustered"])

    expected = work()
    monkeypatch.setattr(level_columns, "MAX_COLUMNS", 20)
    assert_alike(work(), expected)


def wide(levels=3000):
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.arange(4 * levels) % levels)
    x = rng.normal(size=len(codes))
    y = x + rng.normal(size=levels)[codes] + rng.normal(size=len(codes))
    return pd.DataFrame({"id": [f"p{code:04}" for code in codes], "x": x, "y": y})


def test_thousands_of_levels_equal_the_within_estimator():
    data = wide()
    result = compare({"m": "y ~ x + id", "pooled": "y ~ x"}, data, R=1)
    within = data[["x", "y"]] - data.groupby("id")[["x", "y"]].transform("mean")
    slope = (within["x"] @ within["y"]) / (within["x"] @ within["x"])
    levels = (data["y"] - slope * data["x"]).groupby(data["id"]).mean()
    found = result["m"].coefficients["estimate"]
    assert found["x"] == pytest.approx(slope)
    assert found["(Intercept)"] == pytest.approx(levels["p0000"])
    assert found["idp2999"] == pytest.approx(levels["p2999"] - levels["p0000"])
    assert result.tests["df"].tolist() == [2999]
    assert np.isfinite(result.table["cv"]).all()
    assert len(ModelComparison({"m": "y ~ x + id"}, data, R=1).table) == 1


def test_what_needs_every_column_is_refused_by_name():
    data = wide()
    for work in (
        lambda: compare([glm("y ~ x + id", "student_t")], data),
        lambda: compare({"m": "y ~ x + id"}, data, R=0)["m"].vcov,
    ):
        with pytest.raises(NbselectError, match="each level of id"):
            work()
