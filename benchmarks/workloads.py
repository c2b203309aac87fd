"""Data for the benchmarks, and the loops that a user of another library would write."""

import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_score

from tests import reference


def regression(n, p, seed=0):
    """Correlated predictors x0, x1, ..., with one response of each kind."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    eta = x @ (rng.choice([-1, 1], p) * 0.7 / np.arange(1, p + 1))
    mean, end = np.exp(1 + eta / 2), rng.exponential(8, n)
    positive = mean * rng.gamma(3, 1 / 3, n)
    return pd.DataFrame(x, columns=names(p)).assign(
        y=eta + rng.normal(size=n),
        yes=(rng.logistic(size=n) < eta).astype(int),
        positive=positive,
        clumped=rng.poisson(positive),
        time=np.minimum(positive, end),
        event=(positive <= end).astype(int),
    )


def names(p):
    return [f"x{index}" for index in range(p)]


def formula(left, p):
    return f"{left} ~ {' + '.join(names(p))}"


def worked_example(name):
    """The published data where the reference folder is present; else a simulation of its shape."""
    if reference.FOLDER.is_dir():
        return name.capitalize(), reference.data(f"{name}.csv")
    rng = np.random.default_rng(0)
    dose, voltage = np.repeat(np.linspace(49, 77, 8), 2), np.resize(np.arange(26, 40, 2), 76)
    stand_ins = {
        "beetles": {
            "concentration": dose,
            "exposed": 30,
            "dead": rng.binomial(30, 1 / (1 + np.exp(9 - 0.15 * dose))),
        },
        "fluid": {"Voltage": voltage, "Time": np.exp(21 - 0.55 * voltage) * rng.weibull(0.8, 76)},
    }
    return f"Simulated {name}", pd.DataFrame(stand_ins[name])


def splits(folds):
    return [
        (np.flatnonzero(row != k), np.flatnonzero(row == k))
        for row in folds
        for k in np.unique(row)
    ]


def scikit_cv(model, x, y, folds, scoring="neg_mean_squared_error"):
    parts = splits(folds)
    return -np.average(
        cross_val_score(model, x, y, cv=parts, scoring=scoring), weights=[len(t) for _, t in parts]
    )


def loop_cv(losses, folds):
    """`losses(train, test)` gives one loss for each test row."""
    return np.concatenate([losses(train, test) for train, test in splits(folds)]).mean()


def grouped(n, groups, seed=0):
    """Groups g with their own intercepts and slopes, crossed with 50 groups h."""
    rng = np.random.default_rng(seed)
    g, h, (x, z) = rng.integers(0, groups, n), rng.integers(0, 50, n), rng.normal(size=(2, n))
    own = rng.normal(size=(3, groups))[:, g] * [[0.7], [0.3], [0.2]]
    eta = own[0] + (0.4 + own[1]) * x + (own[2] - 0.2) * z + 0.4 * rng.normal(size=50)[h]
    return pd.DataFrame({"g": g, "h": h, "x": x, "z": z}).assign(
        y=eta + rng.normal(size=n),
        yes=(rng.logistic(size=n) < eta).astype(int),
        count=rng.poisson(np.exp(eta)),
    )
