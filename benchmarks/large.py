"""Many levels, leave-one-out on many rows, and the error of a large search."""

from importlib.util import find_spec

import numpy as np
from scipy import sparse
from sklearn.linear_model import LinearRegression, PoissonRegressor
from threadpoolctl import threadpool_limits

from benchmarks.timing import Race, Unavailable, in_python
from benchmarks.workloads import formula, loop_cv, regression, scikit_cv
from nbselect import all_subsets, compare, glm
from tests.examples import fold_labels


def selection():
    data = regression(500, 16)

    def ours():
        return compare(all_subsets(formula("y", 16)), data).selection_error()["cv"]

    yield Race("`selection_error` over 2^16 linear subsets, n=500", ours, ours, {}, 0)
