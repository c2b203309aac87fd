"""Searches, with R=0, from the call to `.table` and `.importance`."""

import numpy as np
import statsmodels.api as sm

from benchmarks.timing import Race, in_python, in_r
from benchmarks.workloads import formula, names, regression
from nbselect import all_subsets, compare, glm, stepwise
from nbselect.resampling.resamples import Resampler


def _searched(model, data):
    def run():
        result = compare(all_subsets(model), data, R=0)
        return [result.table["AICc"].iloc[0], *result.importance]

    return run


def subsets():
    data = regression(500, 12)[["y", *names(12)]]
    ours, dredge = _searched("y ~ .", data), in_r("dredge_linear", data)
    yield Race("All subsets, 12 linear terms, n=500", ours, ours, {"MuMIn": dredge}, 100)

    wide = regression(500, 20)[["y", *names(20)]]
    yield Race(
        "All 2^20 linear subsets, against 2^12",
        _searched("y ~ .", wide),
        ours,
        {"MuMIn": dredge},
        1,
    )
    million = _searched("y ~ .", wide)
    yield Race(
        "All 2^20 linear subsets, against the best few alone",
        million,
        lambda: million()[0],
        {"leaps": in_r("best_subset", wide)},
        0,
    )

    binary = regression(1000, 10)[["yes", *names(10)]]
    ours = _searched(glm("yes ~ .", "binomial"), binary)
    yield Race(
        "All subsets, 10 logistic terms, n=1,000",
        ours,
        ours,
        {"MuMIn": in_r("dredge_logistic", binary)},
        10,
    )


def steps():
    for n, p, left, family in (
        (100, 10, "y", "gaussian"),
        (10_000, 40, "y", "gaussian"),
        (2000, 25, "yes", "binomial"),
    ):
        data = regression(n, p)[[left, *names(p)]]

        def ours(data=data, left=left, family=family):
            return (
                compare(stepwise(glm(f"{left} ~ .", family), "both", "AIC"), data, R=0)
                .path["AIC"]
                .iloc[-1]
            )

        yield Race(
            f"Stepwise, {p} {family} terms, n={n:,}",
            ours,
            ours,
            {"R `step`": in_r(f"step_{family}", data)},
        )


def bootstrap():
    for n, B in ((50, 1000), (5000, 200)):
        data, sizes = regression(n, 8), (2, 4, 6, 8)
        result = compare([formula("y", p) for p in sizes], data, R=0, criterion="AIC")
        x, y = sm.add_constant(data[names(8)].to_numpy()), data["y"].to_numpy()
        resampler, size = Resampler((np.arange(n),), 0), min(250, (1 << 20) // n)
        counts = np.vstack(
            [resampler.resamples(first, min(size, B - first)).counts for first in range(0, B, size)]
        )

        def peer(x=x, y=y, counts=counts, sizes=sizes):
            draws = (np.repeat(np.arange(len(y)), row.astype(int)) for row in counts)
            wins = [
                np.argmin([sm.OLS(y[rows], x[rows, : p + 1]).fit().aic for p in sizes])
                for rows in draws
            ]
            return np.sort(np.bincount(wins, minlength=4) / len(wins))[::-1]

        def ours(result=result, B=B):
            return result.bootstrap(B).models

        yield Race(
            f"Bootstrap, 4 linear models, n={n:,}, B={B:,}",
            ours,
            ours,
            {"statsmodels": in_python(peer)},
        )
