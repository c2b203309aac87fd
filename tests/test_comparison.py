import gc
import pickle
import subprocess
import sys
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pytest

from nbselect import NbselectError, aft, compare, glm
from nbselect._utils import limits
from tests.examples import CRAB_MODELS, LUNG_MODELS, lung, noise


def test_crabs_match_r(crabs):
    result = compare(CRAB_MODELS, crabs)
    columns = "k loglik AIC AICc BIC delta weight cum_weight cv cv_delta cv_delta_se note"
    assert list(result.table) == columns.split()
    expected = {
        "sqrt": 339.540473,
        "power": 341.713979,
        "linear": 343.964451,
        "proportional": 353.979781,
    }
    assert result.table["AICc"].to_dict() == pytest.approx(expected, abs=1e-6)
    assert list(result.table.index) == list(expected)
    assert result.table["cum_weight"].tolist() == pytest.approx([0.691, 0.924, 0.999, 1], abs=1e-3)
    assert result.cv_repeats.shape == (25, 4)
    assert result.cv_repeats.mean().to_dict() == pytest.approx(result.table["cv"].to_dict())


def test_lung_matches_flexsurv():
    logliks = compare(LUNG_MODELS, lung(), R=0).table["loglik"]
    expected = [-1156.099037, -1147.054431, -1147.421241, -1147.052233, -1158.750143, -1152.897225]
    assert logliks[list(LUNG_MODELS)].tolist() == pytest.approx(expected, abs=1e-6)


def test_a_list_is_named_by_formula_and_by_family_where_needed(data):
    candidates = [
        "positive ~ x",
        aft("Surv(positive) ~ x", "weibull"),
        aft("Surv(positive) ~ x", "gamma"),
        "positive ~ x",
    ]
    names = {
        "positive ~ x",
        "positive ~ x (2)",
        "Surv(positive) ~ x (weibull)",
        "Surv(positive) ~ x (gamma)",
    }
    assert set(compare(candidates, data, R=0)) == names


def test_a_result_cannot_be_changed_through_what_it_returns(crabs):
    result = compare(CRAB_MODELS, crabs)

    def outputs():
        return result.table, result.tests, result.cv_repeats, result["power"].coefficients

    before = [frame.copy(deep=True) for frame in outputs()]
    for frame in outputs():
        frame.iloc[0, 3] = -1.0
    result.replace(K=3, criterion="BIC")
    for one, other in zip(before, outputs(), strict=True):
        pd.testing.assert_frame_equal(one, other)


def test_excluding_keeps_the_rows_and_the_folds(data):
    data.loc[:9, "z"] = np.nan
    result = compare(["y ~ x + g", "y ~ x", "y ~ z"], data)
    fewer = result.replace(excluded=["y ~ x + g", "y ~ z"])
    assert (fewer.n, fewer.table["weight"].tolist(), fewer.table["cv_delta"].tolist()) == (
        70,
        [1],
        [0],
    )
    assert fewer.table.loc["y ~ x", "cv"] == result.table.loc["y ~ x", "cv"]
    with pytest.raises(NbselectError, match="At least one"):
        result.replace(excluded=list(result))


def test_a_result_survives_pickling(crabs):
    result = compare(CRAB_MODELS, crabs)
    pd.testing.assert_frame_equal(
        pickle.loads(pickle.dumps(result)).replace(K=3).table, result.replace(K=3).table
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"K": 1}, "K must"),
        ({"K": 81}, "at most the number of rows, 80"),
        ({"K": 2.5}, "whole number"),
        ({"K": True}, "whole number"),
        ({"R": -1}, "R must"),
        ({"seed": None}, "seed must"),
        ({"criterion": "AICC2"}, "Did you mean 'AICc'"),
        ({"loss": "rmse"}, "loss must"),
        ({"c_hat": 0.5}, "c_hat must"),
        ({"n_jobs": "all"}, "n_jobs must"),
    ],
)
def test_bad_arguments(options, message, data):
    with pytest.raises(NbselectError, match=message):
        compare(["y ~ x"], data, **options)


def test_bad_candidates(data):
    for make, message in [
        (lambda: compare([], data), "empty"),
        (lambda: compare({"m": 3}, data), "'m'.*not a candidate"),
        (lambda: glm("y ~ x", "poison"), "Did you mean 'poisson'"),
        (lambda: glm("y ~ x", "quasipoisson"), "QAICc"),
        (lambda: glm("y ~ x", "poisson", "logit"), "link of the poisson"),
        (lambda: compare(["y ~ x"], data)["y ~ z"], "no candidate"),
    ]:
        with pytest.raises(NbselectError, match=message):
            make()


@pytest.mark.parametrize(
    ("candidates", "options"),
    [
        (["y ~ x0"] * (limits.MAX_CANDIDATES + 1), {}),
        (["y ~ id"], {}),
        (["y ~ poly(x0, 1e6)"], {}),
        (["y ~ " + " * ".join(f"x{i}" for i in range(30))], {}),
        (["y ~ x0"], {"K": 1000, "R": 1000}),
    ],
)
def test_input_past_a_limit_is_refused_before_allocating(candidates, options):
    data = noise(5000, 30).assign(id=[f"id{i}" for i in range(5000)])
    tracemalloc.start()
    with pytest.raises(NbselectError, match="limit is"):
        compare(candidates, data, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6


def test_scripts_import_no_heavy_library():
    script = (
        "import sys, nbselect; repr(nbselect.compare(['y ~ x'], {'y': [1, 3, 2, 5, 4, 7], 'x': "
        "range(6)}));"
        "print(*{'statsmodels', 'matplotlib', 'anywidget', 'ipywidgets', 'sklearn', "
        "'joblib'} & set(sys.modules))"
    )
    assert (
        subprocess.run(
            [sys.executable, "-c", script], capture_output=True, text=True, check=True
        ).stdout.strip()
        == ""
    )


def test_a_result_is_freed_without_the_collector():
    gc.disable()
    try:
        result = compare(["y ~ x0", "y ~ x1"], noise(50, 2), R=1)
        rows = weakref.ref(result._evaluation.study.sample.rows)
        del result
        assert rows() is None
    finally:
        gc.enable()
