"""Many levels, leave-one-out on many rows, and the error of a large search."""

from importlib.util import find_spec

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LinearRegression, PoissonRegressor
from threadpoolctl import threadpool_limits

from benchmarks.timing import Race, Unavailable, timed
from benchmarks.workloads import formula, loop_cv, regression, scikit_cv
from nbselect import all_subsets, compare, glm


def selection():
    data = regression(500, 16)

    def ours():
        return compare(all_subsets(formula("y", 16)), data).selection_error()["cv"]

    yield Race("`selection_error` over 2^16 linear subsets, n=500", ours, ours, {}, 0)


def _at_best(function):
    """These peers are much slower when their thread pools fight."""

    def run():
        with threadpool_limits(1):
            alone = timed(function)
        return min(alone, timed(function), key=lambda found: found[0])

    return run


def _glum(x, y, folds):
    if not find_spec("glum"):
        raise Unavailable("not installed")
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(
        family="poisson", alpha=0, drop_first=True, gradient_tol=1e-7
    )

    def errors(train, test):
        return (y[test] - model.fit(x.iloc[train], y[train]).predict(x.iloc[test])) ** 2

    return loop_cv(errors, folds)


def _levels(n, count, left, family, repeats, model, target):
    """Each level has rows in every training set, so that the peers predict all of them."""
    rng = np.random.default_rng(2)
    codes = rng.permutation(np.arange(n) % count)
    rank = pd.Series(codes).groupby(codes).cumcount().to_numpy()
    folds = (rank + rng.integers(5, size=(repeats, count))[:, codes]) % 5
    data = regression(n, 1).assign(site=pd.Categorical(codes))
    x, y = sparse.hstack([data[["x0"]], sparse.eye(count, format="csr")[codes][:, 1:]]), data[left]

    def ours():
        candidate = glm(f"{left} ~ x0 + site", family)
        return compare([candidate], data, folds=folds, loss="mse").table["cv"]

    peers = {"sparse scikit-learn": _at_best(lambda: scikit_cv(model, x.tocsr(), y, folds))}
    if family == "poisson":
        peers["glum"] = _at_best(lambda: _glum(data[["x0", "site"]], y.to_numpy(), folds))
    title = f"{family.capitalize()}, a factor of {count} levels, n={n:,}, K=5, R={repeats}"
    return Race(title, ours, ours, peers, target, 1e-5)


def many_levels():
    poisson = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-8)
    yield _levels(20_000, 400, "clumped", "poisson", 5, poisson, 3)
    yield _levels(1_500, 500, "y", "gaussian", 25, LinearRegression(tol=1e-9), 5)
