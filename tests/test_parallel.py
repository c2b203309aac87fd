"""Workers change where the work runs, and nothing else."""

import joblib
import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from sklearn.ensemble import RandomForestRegressor

from nbselect import all_subsets, compare, estimator, glm, nls
from tests.examples import noise, simulated


def halved(x):
    return x / 2


LISTED = {
    "gamma": glm("positive ~ x + g", "gamma"),
    "curve": nls("positive ~ a * exp(halved(b * x))", {"a": 1, "b": 1}),
}
GROUPED = {
    "mixed": glm("sparse ~ s(x) + (1 | site)", "negative_binomial"),
    "inflated": glm("sparse ~ x", "poisson", zero_inflation="~ z"),
    "absorbed": glm("sparse ~ x + factor(site)", "poisson"),
    "ordinal": glm("sparse ~ x", "ordinal"),
}
WORK = {
    "other kinds": lambda jobs: (
        compare(GROUPED, simulated(240), R=2, groups=False, loss="mse", n_jobs=jobs).cv_repeats
    ),
    "refitted candidates": lambda jobs: (
        compare(
            [estimator(RandomForestRegressor(3), "y ~ x")], simulated(), R=3, n_jobs=jobs
        ).cv_repeats
    ),
    "repeats": lambda jobs: compare(LISTED, simulated(), n_jobs=jobs).table,
    "GLM search": lambda jobs: (
        compare(all_subsets(glm("y > 0 ~ .", "binomial")), noise(600, 10), R=0, n_jobs=jobs).table
    ),
    "bootstrap": lambda jobs: (
        compare(LISTED, simulated(), R=0, n_jobs=jobs).bootstrap(600).predict(simulated(5))
    ),
    "selection error": lambda jobs: compare(
        all_subsets("y ~ x + z"), simulated(), R=1, n_jobs=jobs
    ).selection_error(),
}


@pytest.fixture(scope="module")
def cluster():
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as local,
        Client(local),
    ):
        yield


@pytest.mark.parametrize("work", WORK.values(), ids=WORK)
def test_a_dask_cluster_gives_the_same_results(work, cluster):
    with joblib.parallel_config(backend="dask"), get_task_stream() as tasks:
        spread = work(2)
    assert tasks.data
    pd.testing.assert_frame_equal(spread, work(None), rtol=1e-12, atol=0)


def test_local_processes_give_the_same_results():
    pd.testing.assert_frame_equal(WORK["repeats"](2), WORK["repeats"](None), rtol=1e-12, atol=0)
