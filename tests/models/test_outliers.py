"""The t family's highest peak, where a cluster of outliers has pulled least squares onto itself."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from nbselect import all_subsets, compare, glm
from tests.examples import fold_labels


def contaminated(n):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, n))
    y = x + rng.normal(0, 0.3, n)
    x[: n // 10], y[: n // 10] = rng.normal([[5], [-3]], 0.5, (2, n // 10))
    return pd.DataFrame({"x": x, "z": z, "y": y})


@pytest.mark.parametrize("n", [60, 400, 6000])
def test_the_fit_gives_up_the_cluster(n):
    data = contaminated(n)
    fit = compare({"m": glm("y ~ x", "student_t")}, data, R=0)["m"]
    assert fit.loglik > stats.t.logpdf(data["y"], 1, data["x"], 0.25).sum()
    assert fit.coefficients.loc["x", "estimate"] == pytest.approx(1, abs=0.15)


def test_so_do_its_folds_and_submodels():
    data, folds = contaminated(100), fold_labels(100, K=4, R=1)
    result = compare(all_subsets(glm("y ~ x + z", "student_t")), data, folds=folds)
    model, total = {"m": glm("y ~ x", "student_t")}, 0
    assert result.table.loc["y ~ x", "loglik"] == pytest.approx(compare(model, data)["m"].loglik)
    for held in folds == np.c_[:4]:
        fit = compare(model, data[~held], R=0)["m"]
        sigma, df = fit.parameters
        total -= stats.t.logpdf(data["y"][held], df, fit.predict(data[held]), sigma).sum()
    assert result.table.loc["y ~ x", "cv"] == pytest.approx(total / 100, rel=1e-6)
