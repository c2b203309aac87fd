"""Searches equal fitting each submodel separately."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from nbselect import NbselectError, aft, all_subsets, compare, glm, lm, stepwise
from nbselect.models.submodels import Submodels
from tests.examples import cement, noise, quine

SEARCHES = {
    "factors": (lm, "y ~ x * g + z + poly(w, 2)", 20),
    "weights and offset": (lambda f: lm(f, "w"), "y ~ x + g + offset(z)", 4),
    "three-way": (lm, "y ~ x * z * g", 19),
    "aliased": (lm, "y ~ x + I(2 * x) + z + I(x + z)", 16),
    "no intercept": (lm, "y ~ 0 + g + factor(yes) + x", 8),
    "no intercept, numeric": (lm, "y ~ 0 + x + z", 4),
    "missing margin": (lm, "y ~ g:x + factor(yes):x", 4),
    "logistic": (lambda f: glm(f, "binomial"), "yes ~ x * g + z", 10),
    "aliased Poisson": (
        lambda f: glm(f, "poisson"),
        "count ~ x + I(2 * x) + g + offset(log(w))",
        8,
    ),
    "gamma": (lambda f: glm(f, "gamma", weights="w"), "positive ~ x + g + z", 8),
    "negative binomial": (lambda f: glm(f, "negative_binomial"), "clumped ~ x + g + z", 8),
    "Weibull": (lambda f: aft(f, "weibull"), "Surv(time, event) ~ x + g + z", 8),
    "generalized gamma": (lambda f: aft(f, "gengamma"), "Surv(time, event) ~ x + z", 4),
}


@pytest.mark.parametrize(("kind", "formula", "count"), SEARCHES.values(), ids=SEARCHES)
def test_all_subsets_equals_separate_fits(kind, formula, count, data):
    search = compare(all_subsets(kind(formula)), data, R=1)
    assert len(search.table) == count
    separate = compare({name: kind(name) for name in search.table.index}, data, R=1)
    numbers = ["k", "loglik", "AICc", "weight", "cv"]
    pd.testing.assert_frame_equal(
        search.table[numbers], separate.table.loc[search.table.index, numbers], rtol=1e-6
    )
    pd.testing.assert_frame_equal(
        search.predict(data.head()), separate.predict(data.head()), rtol=1e-5
    )
    assert search.importance.to_dict() == pytest.approx(separate.importance.to_dict())
    for conditional in (False, True):
        one, other = (
            result.averaged_coefficients(conditional).sort_index() for result in (search, separate)
        )
        pd.testing.assert_frame_equal(one, other, rtol=1e-5, atol=1e-8)
    assert len(search.tests) == len(separate.tests)


def test_keep_and_max_terms(data):
    names = set(
        compare(all_subsets("y ~ x * g + z + w", keep=["z"], max_terms=2), data, R=0).table.index
    )
    assert names == {"y ~ z", "y ~ x + z", "y ~ g + z", "y ~ z + w"}
    kept = compare(all_subsets("y ~ x * g + z", keep="g:x"), data, R=0)
    assert set(kept.table.index) == {"y ~ x + g + x:g", "y ~ x + g + z + x:g"}


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_more_terms_than_rows(family):
    data = noise(14, 16).assign(y=lambda d: d["y"] if family == "gaussian" else d["y"] > 0)
    table = compare(all_subsets(glm("y ~ .", family), max_terms=2), data, R=0).table
    assert len(table) == 1 + 16 + 120
    for name in table.index[::17]:
        assert table.loc[name, "loglik"] == pytest.approx(
            compare([glm(name, family)], data, R=0)[name].loglik, abs=1e-7
        )


def test_an_ill_conditioned_search_keeps_its_digits(data):
    data["x"] += 300
    table = compare(all_subsets("y ~ x + I(x^2) + I(x^3)"), data, R=0).table
    assert table["loglik"].max() == pytest.approx(
        compare({"m": "y ~ poly(x, 3)"}, data, R=0)["m"].loglik, abs=1e-6
    )


def test_only_the_leading_models_are_fitted_and_only_when_needed(monkeypatch):
    built, models = [], Submodels.models
    monkeypatch.setattr(
        Submodels,
        "models",
        lambda self, members: built.append(len(members)) or models(self, members),
    )
    result = compare(all_subsets("y ~ ."), noise(60, 12))
    assert len(result.importance) == 12
    assert sum(built) == 0
    assert result.table["cv"].notna().tolist() == [True] * 20 + [False] * 4076
    assert sum(built) == 20
    assert "selection bias" in result.notes[0]
    assert result["y~x3+x1"].loglik == pytest.approx(result.table.loc["y ~ x1 + x3", "loglik"])
    assert result.replace(criterion="BIC").table["cv"][:20].notna().all()


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (all_subsets("y ~ ."), "1,073,741,824 submodels.*max_terms or keep.*stepwise"),
        (all_subsets(glm("y > 0 ~ .", "binomial"), max_terms=6), "768,212 submodels"),
        (all_subsets("y ~ (x0 + x1 + x2 + x3 + x4 + x5 + x6 + x7)^2"), "286,192,513 submodels"),
        (all_subsets("y ~ x0 * x1 * x2 * x3 * x4 * x5"), "more than"),
        (all_subsets("y ~ x1", keep=["x2"]), "not a term"),
        (all_subsets("y ~ x1 * x2", keep=["x1:x2"], max_terms=2), "already needs 3"),
        ([all_subsets("y ~ x1")], "by itself"),
    ],
)
def test_refusals(search, message):
    with pytest.raises(NbselectError, match=message):
        compare(search, noise(50, 30))


@pytest.mark.parametrize(
    ("direction", "by", "moves"),
    [
        # As R's step(), add1() and drop1() find them.
        ("backward", "AIC", ["drop x3"]),
        ("both", "AIC", ["drop x3"]),
        ("forward", "AIC", ["add x4", "add x1", "add x2"]),
        ("backward", "p", ["drop x3", "drop x4"]),
        ("forward", "p", ["add x4", "add x1"]),
    ],
)
def test_stepwise_on_cement(direction, by, moves):
    result = compare(stepwise("y ~ .", direction, by), cement())
    path = result.path
    assert list(path["move"] + " " + path["term"])[1:] == moves
    assert set(result.table.index) == set(path["model"])
    for step, pair in enumerate(pairwise(path["model"]), 1):
        small, large = (smf.ols(name, cement()).fit() for name in sorted(pair, key=len))
        assert path.loc[step, ["statistic", "p_value", "df"]].tolist() == pytest.approx(
            large.compare_f_test(small)
        )


@pytest.mark.parametrize("by", ["BIC", "QAIC"])
def test_stepwise_ends_where_no_neighbour_is_better(by):
    model = glm("Days ~ (Eth + Sex + Age)^2", "poisson")
    everything = compare(all_subsets(model), quine(), R=0, criterion=by).table[by]
    path = compare(stepwise(model, "both", by), quine(), R=0).path
    assert path[by].tolist() == pytest.approx(everything[path["model"]].tolist())
    last = set(path["model"].iloc[-1].removeprefix("Days ~ ").split(" + "))
    neighbours = [
        name
        for name in everything.index
        if len(last ^ set(name.removeprefix("Days ~ ").split(" + "))) == 1
    ]
    assert (everything[neighbours] > path[by].iloc[-1]).all()


def test_both_directions_can_take_a_term_back():
    def adds_back(seed):
        data = noise(20, 8, seed)
        data.iloc[:, :8] += 1.5 * np.random.default_rng(seed + 99).normal(size=(20, 1))
        return "add" in set(compare(stepwise("y ~ .", "both", "AIC"), data, R=0).path["move"])

    assert any(map(adds_back, range(60)))
