import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import nbselect
from nbselect import all_subsets, compare, glm, nls
from tests.reference import data, load, needs_reference

pytestmark = needs_reference

CASES, NIST, MULTIMODEL = load("cases.json"), load("nist.json"), load("multimodel.json")


def compared(case, loss):
    candidates = {}
    for name, expected in case["candidates"].items():
        spec = dict(expected["spec"])
        candidates[name] = getattr(nbselect, spec.pop("kind"))(**spec)
    return compare(candidates, data(case["data"]), folds=case["folds"], loss=loss)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_criteria_and_coefficients(case):
    result = compared(case, "log")
    assert result.n == case["n"]
    for name, expected in case["candidates"].items():
        for column in ("k", "loglik", "AIC", "AICc", "BIC"):
            assert result.table.loc[name, column] == pytest.approx(expected[column], abs=1e-5)
        for column in {"estimate", "se"} & set(expected):
            found = result[name].coefficients[column]
            # R writes a lone coefficient without its name.
            found = found.to_dict() if isinstance(expected[column], dict) else list(found)
            assert found == pytest.approx(expected[column], rel=1e-5)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_cross_validation(case):
    first = next(iter(case["candidates"].values()))
    for loss in ("log", "mse") if "cv_mse" in first else ("log",):
        repeats = compared(case, loss).cv_repeats
        for name, expected in case["candidates"].items():
            assert list(repeats[name]) == pytest.approx(expected[f"cv_{loss}"], rel=1e-5)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_nested_pairs(case):
    tests = compared(case, "log").tests.set_index(["reduced", "full"])
    assert set(tests.index) == {(test["reduced"], test["full"]) for test in case["tests"]}
    for test in case["tests"]:
        row = tests.loc[test["reduced"], test["full"]]
        assert row["df"] == test["df"]
        assert row["statistic"] == pytest.approx(test["statistic"], abs=2e-5)
        assert row["p_value"] == pytest.approx(test["p_value"], rel=1e-4, abs=0)


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("problem", NIST.values(), ids=NIST)
def test_nist_nonlinear(problem, start):
    result = compare({"m": nls(problem["formula"], problem["starts"][start])}, problem["data"], R=0)
    table = result["m"].coefficients
    assert table["estimate"].to_dict() == pytest.approx(problem["estimate"], rel=1e-6, abs=0)
    assert result.table.loc["m", "k"] == len(table) + 1
    if problem["rss"] > 1e-20:
        assert table["se"].to_dict() == pytest.approx(problem["se"], rel=1e-4, abs=0)


@pytest.mark.parametrize("problem", NIST.values(), ids=NIST)
def test_nist_from_names_alone(problem):
    result = compare(
        {"m": nls(problem["formula"], list(problem["estimate"]))}, problem["data"], R=0
    )
    assert (result["m"].residuals ** 2).sum() == pytest.approx(problem["rss"], rel=1e-6, abs=1e-22)


@pytest.mark.parametrize(
    "terms", ["poly(x, 10, raw = TRUE)", " + ".join(f"I(x^{d})" for d in range(1, 11))]
)
def test_nist_filip(terms):
    result = compare({"m": f"y ~ {terms}"}, data("filip.csv"))
    assert result.table.loc["m", "k"] == 12
    assert (result["m"].residuals ** 2).sum() == pytest.approx(
        0.795851382172941e-3, rel=1e-7, abs=0
    )


def test_cement():
    expected, cement = MULTIMODEL["cement"], data("cement.csv")
    result = compare(all_subsets(expected["formula"]), cement)
    assert list(result.table["AICc"]) == pytest.approx(expected["AICc"], rel=1e-9)
    assert list(result.table["weight"]) == pytest.approx(expected["weight"], rel=1e-8)
    assert result.importance.to_dict() == pytest.approx(expected["importance"], rel=1e-9)
    for conditional, key in ((False, "full_average"), (True, "conditional_average")):
        averaged = result.averaged_coefficients(conditional)
        for column in ("estimate", "se"):
            assert averaged[column].to_dict() == pytest.approx(expected[key][column], rel=1e-8)
    assert list(result.predict(cement)["mean"]) == pytest.approx(expected["predictions"], rel=1e-9)


def test_quine():
    expected = MULTIMODEL["quine"]
    candidates = {
        "full": glm(expected["formula"], "poisson"),
        "small": glm("Days ~ Eth", "poisson"),
    }
    result = compare(candidates, data("quine.csv"), criterion="QAICc")
    assert result.c_hat == pytest.approx(expected["c_hat"], rel=1e-5)
    assert result.table.loc["full", "QAICc"] == pytest.approx(expected["QAICc"], rel=1e-5)


def test_sleepstudy():
    sleep = data("sleepstudy.csv")
    fits = {
        name: smf.mixedlm(name.split(" + (")[0], sleep, groups="Subject").fit()
        for name in MULTIMODEL["sleepstudy_ml"]
    }
    table = compare(fits, R=1).table
    for name, expected in MULTIMODEL["sleepstudy_ml"].items():
        assert table.loc[name, ["k", "loglik"]].to_dict() == pytest.approx(expected, abs=1e-5)


@pytest.mark.filterwarnings("ignore")
def test_biochemists():
    expected = MULTIMODEL["biochemists_zip"]
    fit = sm.ZeroInflatedPoisson.from_formula("art ~ fem + ment", data("biochemists.csv")).fit(
        disp=0
    )
    row = compare({"zip": fit}, R=1).table.loc["zip"]
    assert row["k"] == expected["k"]
    assert row["loglik"] == pytest.approx(expected["loglik"], abs=1e-5)
    assert np.isfinite(row["cv"])
