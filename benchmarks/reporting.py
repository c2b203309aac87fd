"""The calls that take a comparison to a paper, on many rows and on many models."""

import io
import time
import tracemalloc

from benchmarks.timing import duration
from benchmarks.workloads import formula, regression
from nbselect import all_subsets, compare, glm


def _drawn(kind, **options):
    return lambda result: result.plot(kind, **options).savefig(io.BytesIO(), format="png")


_CALLS = {
    "subset(delta=4)": lambda result: result.subset(delta=4).importance,
    "averaged_coefficients": lambda result: result.averaged_coefficients(standardize=True),
    "selection_table": lambda result: result.selection_table(top=10),
    "cv_predictions": lambda result: result.cv_predictions,
    "to_latex": lambda result: result.to_latex(top=10),
    "methods": lambda result: result.methods(averaging=True),
    **{
        f'plot("{kind}")': _drawn(kind) for kind in ("coefficients", "importance", "effects", "fit")
    },
}
_OF_OUTCOMES = {f'plot("{kind}")': _drawn(kind) for kind in ("roc", "calibration")}


def _measured(title, result, calls):
    """The time of a first call, and the most memory that a second one adds."""
    _ = result.table
    result.plot("weights").savefig(io.BytesIO(), format="png")  # Loads matplotlib.
    for name, call in calls.items():
        start = time.perf_counter()
        call(result)
        seconds = time.perf_counter() - start
        tracemalloc.start()
        call(result)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield f"{title}: `{name}`", f"{duration(seconds)}; {peak / 1e6:,.0f} MB", ""


def many_rows():
    candidates = [glm(formula("yes", p), "binomial") for p in (3, 4, 5)]
    result = compare(candidates, regression(1_000_000, 5), R=1)
    yield from _measured("3 logistic models, 1,000,000 rows", result, _CALLS | _OF_OUTCOMES)


def many_models():
    """Memory must not grow with the rows times the models, which would take 33 GB."""
    for n in (1000, 1_000_000):
        result = compare(all_subsets(formula("y", 12)), regression(n, 12), R=1)
        yield from _measured(f"4,096 linear subsets, {n:,} rows", result, _CALLS)
    search = all_subsets(glm(formula("yes", 12), "binomial"))
    result = compare(search, regression(1000, 12), R=1)
    yield from _measured("4,096 logistic subsets, 1,000 rows", result, _CALLS | _OF_OUTCOMES)
