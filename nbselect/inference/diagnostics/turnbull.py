"""The nonparametric estimate of a survival function from intervals (Turnbull, 1976).

Mass lies only in the innermost intervals: those from a lower end to the next end, if that is an
upper one. Turnbull's own iteration is slow, so it alternates with steps of the iterative convex
minorant (Wellner and Zhan, 1997). Each takes time in proportion to the rows.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from nbselect._utils.arrays import Floats, Ints
from nbselect.inference.diagnostics.kaplan_meier import SurvivalSteps

_ITERATIONS = 500
_SETTLED = 1e-6
_HALVINGS = 12


class _Intervals(NamedTuple):
    """`shares` of the rows hold the innermost intervals from `first` to before `after`."""

    first: Ints
    after: Ints
    shares: Floats

    def probabilities(self, cdf: Floats) -> Floats:
        return cdf[self.after] - cdf[self.first]

    def loglik(self, cdf: Floats) -> float:
        with np.errstate(divide="ignore"):
            return float(self.shares @ np.log(self.probabilities(cdf)))

    def at_ends(self, values: Floats, size: int) -> tuple[Floats, Floats]:
        """The sums of the rows' values at each point of the CDF, as lower and as upper end."""
        return np.bincount(self.first, values, size), np.bincount(self.after, values, size)


def turnbull(lower: Floats, upper: Floats) -> SurvivalSteps:
    """From lifetimes in (lower, upper], or equal to both.

    Where within an innermost interval the curve falls is unknown. As in R's `survfit`, it falls
    at the middle.
    """
    ends, places = np.unique([lower, upper], return_inverse=True)
    # Place 2i is the end i itself, and 2i + 1 is what lies between it and the next.
    starts, stops = 2 * places.reshape(2, -1)
    starts += lower < upper
    opens, closes = (np.flatnonzero(np.bincount(each)) for each in (starts, stops))
    inner_stops = np.unique(closes[np.searchsorted(closes, opens)])
    inner_starts = opens[np.searchsorted(opens, inner_stops, "right") - 1]
    size = len(inner_stops) + 1
    passed = np.append(0, np.cumsum(np.bincount(inner_stops, minlength=2 * len(ends))))
    pairs, counts = np.unique(passed[starts] * size + passed[stops + 1], return_counts=True)
    cdf = _maximum_likelihood(_Intervals(*np.divmod(pairs, size), counts / len(lower)), size)
    middles = (ends[inner_starts // 2] + ends[inner_stops // 2]) / 2
    finite = middles < np.inf
    return SurvivalSteps(middles[finite], 1 - cdf[np.append(True, finite)])


def _maximum_likelihood(rows: _Intervals, size: int) -> Floats:
    """The CDF before the first innermost interval, and after each."""
    cdf = np.linspace(0, 1, size)
    for _ in range(_ITERATIONS if size > 2 else 0):
        before = cdf
        cdf = _convex_minorant_step(rows, _self_consistent_step(rows, cdf))
        if np.abs(cdf - before).max() < _SETTLED:
            break
    return cdf


def _self_consistent_step(rows: _Intervals, cdf: Floats) -> Floats:
    """Each row spreads its share over its interval, in proportion to the present masses."""
    entering, leaving = rows.at_ends(rows.shares / rows.probabilities(cdf), len(cdf))
    total = np.cumsum(np.diff(cdf) * np.maximum(np.cumsum(entering - leaving)[:-1], 0))
    return np.append(0, total / total[-1])


def _convex_minorant_step(rows: _Intervals, cdf: Floats) -> Floats:
    """Newton's step with the Hessian's diagonal, projected onto the rising functions."""
    probabilities = rows.probabilities(cdf)
    down, up = rows.at_ends(rows.shares / probabilities, len(cdf))
    curvature = np.add(*rows.at_ends(rows.shares / probabilities**2, len(cdf)))[1:-1]
    target = isotonic_regression(cdf[1:-1] + (up - down)[1:-1] / curvature, weights=curvature).x
    trial = np.concatenate([[0], np.clip(target, 0, 1), [1]])
    least = rows.loglik(cdf)
    for _ in range(_HALVINGS):
        if rows.loglik(trial) >= least:
            return trial
        trial = (trial + cdf) / 2
    return cdf
