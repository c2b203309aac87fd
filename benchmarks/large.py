"""Many levels, leave-one-out on many rows, and the error of a large search."""

from benchmarks.timing import Race
from benchmarks.workloads import formula, regression
from nbselect import all_subsets, compare


def selection():
    data = regression(500, 16)

    def ours():
        return compare(all_subsets(formula("y", 16)), data).selection_error()["cv"]

    yield Race("`selection_error` over 2^16 linear subsets, n=500", ours, ours, {}, 0)
