"""The beta family against R's betareg, and at its limits."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from nbselect import NbselectError, compare, glm
from tests import reference
from tests.examples import public

# yield ~ gravity + pressure + temp: the log-likelihood, the log loss over four interleaved folds
# and phi; the coefficients; and their errors, from optimHess of dbeta at betareg's fit.
BETAREG = {
    "logit": (
        (67.291923452, -1.9705227209, 146.94328622),
        (-6.1133864624, 0.016896422256, 0.15020732035, 0.0098765764864),
        (0.39791384, 0.0085489314, 0.019287544, 0.00062786483),
    ),
    "probit": (
        (69.009180126, -2.0403454521, 164.59437469),
        (-3.5642600653, 0.010708644323, 0.086175321384, 0.0056181094241),
        (0.21428170, 0.0046355982, 0.010262401, 0.00032933292),
    ),
    "cloglog": (
        (65.225726257, -1.8687720426, 128.56994114),
        (-5.5382069468, 0.012240161833, 0.13005637263, 0.008613068584),
        (0.35773916, 0.0078546616, 0.018176114, 0.00058311520),
    ),
    "cauchit": (
        (55.402887084, -1.5116417777, 67.331755765),
        (-7.1710011357, 0.0094442852877, 0.18112135251, 0.013044750432),
        (0.80855875, 0.015988388, 0.039196249, 0.0014715872),
    ),
}


@pytest.mark.parametrize("link", BETAREG)
def test_gasoline_yields_match_betareg(link):
    summary, estimates, errors = BETAREG[link]
    model = glm("yield ~ gravity + pressure + temp", "beta", link)
    folds = np.arange(32)[None] % 4
    result = compare({"m": model}, public("betareg", "GasolineYield"), folds=folds, loss="log")
    fit = result["m"]
    found = fit.loglik, result.table.loc["m", "cv"], fit.model.parameters()["phi"]
    assert found == pytest.approx(summary, rel=1e-7)
    np.testing.assert_allclose(fit.coefficients["estimate"], estimates, rtol=1e-6)
    np.testing.assert_allclose(fit.coefficients["se"], errors, rtol=1e-4)


@reference.needs_reference
@pytest.mark.parametrize("loss", ["log", "mse"])
def test_food_shares_match_the_reference(loss):
    case = reference.load("families.json")["food"]
    formula = case["candidates"]["beta"]["spec"]["formula"]
    models = {"beta": glm(formula, "beta"), "normal": formula}
    result = compare(models, reference.data(case["data"]), folds=np.array(case["folds"]), loss=loss)
    for name in models:
        expected, row = case["candidates"][name], result.table.loc[name]
        assert row["AICc"] == pytest.approx(expected["AICc"], abs=1e-6)
        assert row["cv"] == pytest.approx(expected[f"cv_{loss}"][0], rel=1e-5)
        estimates = result[name].coefficients["estimate"].to_dict()
        assert estimates == pytest.approx(expected["estimate"], rel=1e-5)


@pytest.mark.parametrize("value", [0, 1, 1.5])
def test_a_response_outside_the_open_interval_names_its_rows(value, data):
    data.loc[[3, 7], "fraction"] = value
    with pytest.raises(NbselectError, match="not strictly between 0 and 1 in rows 3 and 7"):
        compare([glm("fraction ~ x", "beta")], data)


def test_weights_are_refused():
    with pytest.raises(NbselectError, match=r"takes no weights.*frequency="):
        glm("fraction ~ x", "beta", weights="w")


@pytest.mark.parametrize(("phi", "centre"), [(0.4, -1), (1e4, -9), (1e7, 10), (1e9, 0)])
def test_any_precision_is_found(phi, centre):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 400)
    mean = special.expit(centre + 0.5 * x)
    y = np.clip(rng.beta(mean * phi, (1 - mean) * phi), 1e-300, 1 - 1e-16)
    result = compare({"m": glm("y ~ x", "beta")}, pd.DataFrame({"x": x, "y": y}), R=1)
    gain = result["m"].loglik - stats.beta.logpdf(y, mean * phi, (1 - mean) * phi).sum()
    assert 0 < 2 * gain < stats.chi2.isf(1e-4, 3)
    assert np.isfinite(result.table.loc["m", "cv"])


def test_an_exact_fit_has_no_likelihood(data):
    data["fraction"] = special.expit(data["x"] - 2)
    table = compare([glm(f"fraction ~ {right}", "beta") for right in "1x"], data, R=0).table
    assert np.isnan(table.loc["fraction ~ x", "loglik"])
    assert "exactly" in table.loc["fraction ~ x", "note"]
