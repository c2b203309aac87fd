import pickle

import numpy as np
import pytest

from nbselect import NbselectError, compare

TRAINING = np.arange(10, 60)


def design_of(candidate, data):
    return compare({"m": candidate}, data, R=0)["m"].model.design


@pytest.mark.parametrize(
    "right",
    [
        "ns(x, 4)",
        "bs(x, 5) + g",
        "I(x > median(x))",
        "scale(x):z",
        "0 + poly(x, 2)",
        "z + offset(x / max(x))",
    ],
)
def test_a_relearned_design_predicts_as_a_fit_to_the_training_rows(right, data):
    design = pickle.loads(pickle.dumps(design_of(f"y ~ {right}", data))).relearn(TRAINING)
    matrix, y = design.matrix(), data["y"].to_numpy() - design.offset
    predicted = matrix @ np.linalg.lstsq(matrix[TRAINING], y[TRAINING])[0] + design.offset
    refit = compare({"m": f"y ~ {right}"}, data.iloc[TRAINING], R=0)["m"]
    np.testing.assert_allclose(predicted, refit.predict(data), rtol=1e-8)


@pytest.mark.parametrize(
    "right", ["x * g", "poly(x, 3) * g + scale(z)", "cut(x, c(0, 2, 4))", "poly(x, 2, raw=TRUE):z"]
)
def test_nothing_is_relearned_if_the_span_cannot_change(right, data):
    assert design_of(f"y ~ {right}", data).relearn is None


@pytest.mark.parametrize("breaks", ["2", "quantile(x, c(0, 0.5, 1)), include.lowest=TRUE"])
def test_relearned_end_bins_are_open(breaks, data):
    data = data.assign(x=np.arange(80.0))
    design = design_of(f"y ~ cut(x, {breaks})", data)
    np.testing.assert_array_equal(design.relearn(TRAINING).columns[1], data["x"] > 34.5)
    within = design.take(np.arange(20, 80)).relearn(np.arange(10))
    np.testing.assert_array_equal(within.columns[1], data["x"][20:] > 24.5)


def test_training_rows_that_cannot_support_a_basis_are_refused(data):
    with pytest.raises(NbselectError, match="distinct values"):
        design_of("y ~ 0 + poly(x, 3)", data).relearn(np.arange(3))
