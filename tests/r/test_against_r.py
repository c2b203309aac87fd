"""Every kind of model against R's answers, which expected.R wrote to expected.json."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx  # noqa: PT013

import nbselect
from nbselect import all_subsets, compare, glm, stepwise
from tests.examples import public

R = json.loads(Path(__file__).with_name("expected.json").read_text())
CANDIDATES = [(case, name) for case, own in R["comparisons"].items() for name in own["candidates"]]


@cache
def compared(case):
    data = public(*R["comparisons"][case]["data"])
    candidates = {}
    for name, expected in R["comparisons"][case]["candidates"].items():
        arguments = dict(expected["spec"])
        candidates[name] = getattr(nbselect, arguments.pop("kind"))(**arguments)
    rows = np.arange(len(data))
    return compare(candidates, data, folds=[rows % 4, rows // 3 % 4], loss="log")


@pytest.mark.parametrize(("case", "name"), CANDIDATES)
def test_criteria(case, name):
    expected = R["comparisons"][case]["candidates"][name]["row"]
    assert compared(case).table.loc[name, list(expected)].to_dict() == approx(expected, abs=1e-6)


@pytest.mark.parametrize(("case", "name"), CANDIDATES)
def test_coefficients(case, name):
    expected = R["comparisons"][case]["candidates"][name]
    found = compared(case)[name].coefficients.loc[list(expected["estimate"])]
    assert found["estimate"].to_dict() == approx(expected["estimate"], rel=1e-5)
    assert found["se"].to_dict() == approx(expected["se"], rel=1e-5)


@pytest.mark.parametrize(("case", "name"), CANDIDATES)
def test_cross_validation(case, name):
    candidates = R["comparisons"][case]["candidates"]
    for loss, expected in candidates[name]["cv"].items():
        without = [other for other in candidates if loss not in candidates[other]["cv"]]
        repeats = compared(case).replace(loss=loss, excluded=without).cv_repeats
        assert list(repeats[name]) == approx(expected, rel=1e-5)


@pytest.mark.parametrize("case", R["comparisons"])
def test_likelihood_ratio_tests(case):
    found = compared(case).tests.set_index(["reduced", "full"])
    expected = {(test["reduced"], test["full"]): test for test in R["comparisons"][case]["tests"]}
    assert set(found.index) == set(expected)
    for pair, test in expected.items():
        for column in ("df", "statistic", "p_value"):
            assert found.loc[pair, column] == approx(test[column], rel=1e-5, abs=0)


@pytest.mark.parametrize("term", R["bases"]["terms"])
def test_bases_within_and_beyond_the_data(term):
    expected = R["bases"]["terms"][term]
    fit = compare({"m": f"mpg ~ {term}"}, public("datasets", "mtcars"), R=0)["m"]
    assert list(fit.predict(R["bases"]["new"])) == approx(expected["mean"], rel=1e-8)
    estimates = np.array(expected["estimate"], dtype=float)
    assert list(fit.coefficients["estimate"]) == approx(estimates, rel=1e-8, nan_ok=True)


def test_all_subsets_and_their_average():
    expected = R["subsets"]
    cement = public("MASS", "cement")
    result = compare(all_subsets("y ~ x1 + x2 + x3 + x4"), cement, R=0)
    for column in ("AICc", "weight"):
        assert list(result.table[column]) == approx(expected[column], rel=1e-8, abs=0)
    assert result.importance.to_dict() == approx(expected["importance"], rel=1e-8)
    for kind in ("full", "conditional"):
        averaged = result.averaged_coefficients(conditional=kind == "conditional")
        for column, values in expected[kind].items():
            assert averaged[column].to_dict() == approx(values, rel=1e-8)
    predicted = result.predict(cement[:3], level=0.9)
    for column, values in expected["predicted"].items():
        assert list(predicted[column]) == approx(values, rel=1e-8)


@pytest.mark.parametrize("by", ["AIC", "BIC"])
@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
def test_stepwise_takes_the_same_steps(direction, by):
    search = stepwise(R["stepwise"]["formula"], direction, by=by)
    path = compare(search, public("datasets", "mtcars"), R=0).path[1:]
    steps = path["move"].map({"add": "+", "drop": "-"}) + path["term"]
    assert list(steps) == R["stepwise"][by][direction]


def test_overdispersion():
    expected = R["overdispersed"]
    candidates = [glm(formula, "poisson") for formula in expected["QAICc"]]
    result = compare(candidates, public("MASS", "quine"), criterion="QAICc", R=0)
    assert result.c_hat == approx(expected["c_hat"], rel=1e-8)
    assert result.table["QAICc"].to_dict() == approx(expected["QAICc"], rel=1e-8)


@pytest.mark.parametrize(("name", "random"), [("intercepts", "1"), ("slopes", "Days")])
def test_mixed_models(name, random):
    expected = R["mixed"][name]
    sleep = public("lme4", "sleepstudy")
    result = smf.mixedlm("Reaction ~ Days", sleep, groups="Subject", re_formula=random).fit()
    fit = compare({"m": result}, R=0)["m"]
    assert {"k": fit.k, "loglik": fit.loglik} == approx(expected["row"], abs=1e-5)
    assert list(fit.coefficients["estimate"]) == approx(expected["estimate"], rel=1e-6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "model"),
    [("poisson", sm.ZeroInflatedPoisson), ("negative_binomial", sm.ZeroInflatedNegativeBinomialP)],
)
def test_zero_inflated_models(name, model):
    expected = R["zero_inflated"][name]
    data = public("pscl", "bioChemists")
    inflation = sm.add_constant(data[["ment"]])
    result = model.from_formula("art ~ kid5 + ment", data, exog_infl=inflation).fit(disp=0)
    fit = compare({"m": result}, R=0)["m"]
    assert {"k": fit.k, "loglik": fit.loglik} == approx(expected["row"], abs=1e-5)
    assert list(fit.fitted[:3]) == approx(expected["fitted"], rel=1e-5)


@pytest.mark.parametrize("family", R["jackknife"])
def test_cluster_jackknife(family):
    candidate = glm("weight ~ Time + factor(Diet)", family)
    fit = compare({"m": candidate}, public("datasets", "ChickWeight"), groups="Chick", R=0)["m"]
    assert fit.coefficients["se"].to_dict() == approx(R["jackknife"][family], rel=1e-6)
