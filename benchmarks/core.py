"""The worked examples, and large linear and logistic comparisons."""

import numpy as np
from scipy.optimize import curve_fit
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

from benchmarks.timing import Race, in_python, in_r, new_cv
from benchmarks.workloads import formula, loop_cv, names, regression, scikit_cv, worked_example
from nbselect import ModelComparison, aft, compare, glm
from tests import examples
from tests.examples import CRAB_MODELS, fold_labels


def _cv(candidates, data, folds, **options):
    return lambda: compare(candidates, data, folds=folds, **options).cv_repeats.mean()


def crabs():
    data, folds = examples.crabs(), fold_labels(34, 5, 25)
    mass, y, ship = (
        data["Mass"].to_numpy(),
        data["Oxygen"].to_numpy(),
        (data["Noise"] == "ship").to_numpy(),
    )
    levels = np.column_stack([~ship, ship])

    def power(rows, ambient, noisy, exponent):
        rows = rows.astype(int)
        return np.where(ship[rows], noisy, ambient) * mass[rows] ** exponent

    def peer():
        def errors(train, test):
            return (
                y[test] - power(test, *curve_fit(power, train, y[train], [18, 26, 0.5])[0])
            ) ** 2

        designs = [
            levels * np.sqrt(mass)[:, None],
            levels * mass[:, None],
            np.hstack([levels, levels * mass[:, None]]),
        ]
        return [
            loop_cv(errors, folds),
            *(scikit_cv(LinearRegression(fit_intercept=False), x, y, folds) for x in designs),
        ]

    answer, peers = _cv(CRAB_MODELS, data, folds), {"scikit-learn + `curve_fit`": in_python(peer)}
    title = "Crabs, 4 models, K=5, R=25"
    yield Race(
        f"{title}, new CV", new_cv(ModelComparison(CRAB_MODELS, data)), answer, peers, 30, 1e-5
    )
    yield Race(f"{title}, whole", lambda: compare(CRAB_MODELS, data).table, answer, peers, 10, 1e-5)


def beetles():
    (name, data), folds = worked_example("beetles"), fold_labels(16, 5, 25)
    models = [
        glm(f"cbind(dead, exposed - dead) ~ poly(concentration, {d})", "binomial")
        for d in range(1, 5)
    ]
    peers = {"cvTools": in_r("beetles", data, folds)}
    yield Race(
        f"{name}, 4 binomial GLMs, K=5, R=25, new CV",
        new_cv(ModelComparison(models, data)),
        _cv(models, data, folds, loss="mse"),
        peers,
        30,
        1e-5,
    )


def fluid():
    (name, data), folds = worked_example("fluid"), fold_labels(76, 5, 25)
    models = [
        aft("Surv(Time) ~ Voltage", dist)
        for dist in ("gengamma", "gamma", "weibull", "exponential")
    ]
    # flexsurv stops short of the maximum.
    peers = {"flexsurv": in_r("fluid", data, folds)}
    yield Race(
        f"{name}, 4 lifetime models, K=5, R=25, new CV",
        new_cv(ModelComparison(models, data)),
        _cv(models, data, folds),
        peers,
        20,
        1e-3,
    )


def linear():
    data, folds, sizes = regression(100_000, 20), fold_labels(100_000, 10, 10), range(2, 21, 2)
    models = [formula("y", p) for p in sizes]

    def peer(model):
        return in_python(
            lambda: [
                scikit_cv(model, data[names(p)].to_numpy(), data["y"].to_numpy(), folds)
                for p in sizes
            ]
        )

    peers = {"scikit-learn": peer(LinearRegression()), "its `Ridge(0)`": peer(Ridge(0))}
    title = "10 linear models of 2 to 20 predictors, n=100,000, K=10, R=10, whole"
    yield Race(
        title, lambda: compare(models, data, K=10, R=10).table, _cv(models, data, folds), peers, 25
    )


def logistic():
    data, folds, sizes = regression(20_000, 16), fold_labels(20_000, 10, 5), range(2, 17, 2)
    models = [glm(formula("yes", p), "binomial") for p in sizes]

    def peer(solver):
        model = LogisticRegression(C=np.inf, solver=solver)
        return in_python(
            lambda: [
                scikit_cv(
                    model, data[names(p)].to_numpy(), data["yes"].to_numpy(), folds, "neg_log_loss"
                )
                for p in sizes
            ]
        )

    peers = {f"scikit-learn {solver}": peer(solver) for solver in ("lbfgs", "newton-cholesky")}
    title = "8 logistic models of 2 to 16 predictors, n=20,000, K=10, R=5, whole"
    yield Race(
        title,
        lambda: compare(models, data, K=10, R=5).table,
        _cv(models, data, folds),
        peers,
        8,
        1e-5,
    )
