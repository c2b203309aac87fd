"""glmmTMB's values for mixed models and further families, and single figures from R."""

import numpy as np
import pytest
from scipy import stats

import nbselect
from nbselect import compare
from tests.reference import data, load, needs_reference

pytestmark = needs_reference

CASES = load("mixed.json") | load("families.json")
# In the third fold the reference stops at a lower peak, as the last test here shows.
if "tails" in CASES:
    CASES["tails"]["candidates"]["t"] |= {"cv_log": [5.01181], "cv_mse": [1340.485]}
PROBES = {
    name: probe
    for topic in ("mixed", "families")
    for name, probe in load("probes.json").get(topic, {}).items()
}


def candidate(spec):
    spec = dict(spec)
    return getattr(nbselect, spec.pop("kind"))(**spec)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_fits_folds_and_tests(case):
    candidates = {name: candidate(own["spec"]) for name, own in case["candidates"].items()}
    result = compare(candidates, data(case["data"]), folds=case["folds"], quadrature=1, loss="log")
    repeats = {"log": result.cv_repeats, "mse": result.replace(loss="mse").cv_repeats}
    for name, expected in case["candidates"].items():
        for column in ("k", "loglik", "AICc", "BIC"):
            assert result.table.loc[name, column] == pytest.approx(expected[column], abs=2e-3)
        estimates = result[name].coefficients["estimate"][list(expected["estimate"])]
        assert estimates.to_dict() == pytest.approx(expected["estimate"], rel=2e-3, abs=1e-4)
        for loss, found in repeats.items():
            assert list(found[name]) == pytest.approx(expected[f"cv_{loss}"], rel=2e-3)
    tests = result.tests.set_index(["reduced", "full"])
    for test in case["tests"]:
        row = tests.loc[test["reduced"], test["full"]]
        assert (row["df"], row["boundary"]) == (test["df"], test["boundary"])
        assert row["statistic"] == pytest.approx(test["statistic"], abs=2e-3)
        assert row["p_value"] == pytest.approx(test["p_value"], rel=5e-3, abs=0)


@pytest.mark.parametrize("probe", PROBES.values(), ids=PROBES)
def test_probes(probe):
    candidates = {name: candidate(spec) for name, spec in probe["candidates"].items()}
    r = compare(candidates, data(probe["data"]), R=0, **dict(probe["options"]))
    found = eval(probe["read"], {"r": r, "np": np})
    np.testing.assert_allclose(np.ravel(found).astype(float), probe["want"], rtol=probe["rtol"])


def test_a_fold_of_the_t_has_a_higher_peak_than_the_references():
    case = CASES["tails"]
    training = data(case["data"])[np.array(case["folds"][0]) != 2]
    fit = compare({"t": candidate(case["candidates"]["t"]["spec"])}, training, R=0)["t"]
    scale, df = fit.parameters
    assert stats.t.logpdf(training["Reaction"], df, fit.fitted, scale).sum() > -632.265 + 0.5
