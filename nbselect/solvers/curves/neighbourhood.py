"""What a curve's squared error is like close to one fit: the signs of a better one elsewhere."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect.solvers.curves.least_squares import Problem

# In standard deviations of one row: less than this is no change in the means.
NO_EFFECT = 1e-3


class Shape(NamedTuple):
    """Of the curve, over some standard errors of its parameters."""

    kinked: bool
    """Whether some row's slope jumps."""
    bend: float
    """The means' second difference over their first; infinite if a direction is not determined."""


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    problem: Problem
    weights: Floats
    theta: Floats
    variance: float

    @cached_property
    def _linearised(self) -> tuple[Floats, Floats]:
        """The errors, and the Jacobian shaped (parameters, rows)."""
        values, jacobian = self.problem.curve.linearised(self.theta[None])
        return self.problem.y - values[0], jacobian[0]

    def covariance_root(self) -> Floats:
        """A root of variance * (J'WJ)^-1, in the directions that the data determine."""
        jacobian = self._linearised[1]
        gram = np.nan_to_num((jacobian * self.weights) @ jacobian.T, posinf=0, neginf=0)
        norms = np.sqrt(np.diagonal(gram)) + (np.diagonal(gram) == 0)
        sizes, vectors = np.linalg.eigh(gram / norms / norms[:, None])
        known = sizes > 1e-13
        lengths = np.sqrt(self.variance / sizes[known])
        return np.asarray(vectors[:, known] * lengths / norms[:, None])

    def shape(self, nonlinear: Ints, closer: int) -> Shape:
        """A kink is confirmed at `closer` points, since a steep, smooth stretch passes for one."""
        root = self.covariance_root()
        if root.shape[1] < len(self.theta):
            return Shape(not root[nonlinear].any(axis=1).all(), np.inf)
        # The way in which the nonlinear parameters move furthest for their cost in likelihood.
        way = (root[nonlinear] / np.linalg.norm(root[nonlinear], axis=1, keepdims=True)).T
        way = way @ np.where(way.T @ way[:, 0] < 0, -1, 1)
        step = 5 * root @ way / np.linalg.norm(way)
        values, kinked = self._along(step, 9, nonlinear)
        curved = values[0] + values[-1] - 2 * values[4]
        straight = values[-1] - values[0]
        bend = np.sqrt((curved @ curved) / (straight @ straight))
        kinked = kinked and self._along(step, closer, nonlinear)[1]
        return Shape(kinked, float(bend) if np.isfinite(bend) else 1.0)

    def lacks_fit(self, columns: list[Floats]) -> bool:
        """Whether neighbours along some predictor have like residuals, or opposite ones.

        For independent errors the lag-one correlation has a standard error of 1 / sqrt(n).
        """
        errors = self._linearised[0] * np.sqrt(self.weights)
        ordered = (errors[np.argsort(x)] for x in columns)
        return any(abs(e[1:] @ e[:-1]) * np.sqrt(len(e)) > 3 * (e @ e) for e in ordered)

    def is_stalled(self) -> bool:
        """Whether the error still falls steeply, in a valley too narrow or too far out to follow.

        A slope is no such sign at a bound, on a kink, at the edge of the formula's domain, or
        on the way to a limit.
        """
        problem = self.problem
        theta = self.theta
        errors, jacobian = self._linearised
        roots = np.sqrt(self.weights / self.variance)
        size = np.abs(theta) * ((theta > problem.lower) & (theta < problem.upper))
        scaled = np.nan_to_num(jacobian * size[:, None] * roots, posinf=0, neginf=0)
        directions, effects, changes = np.linalg.svd(scaled, full_matrices=False)
        pulls = changes @ (errors * roots) * (effects > NO_EFFECT)
        if not pulls @ pulls > 1:
            return False
        step = directions @ (pulls / np.maximum(effects, NO_EFFECT))
        overflows = []
        with np.errstate(over="call", call=lambda *_: overflows.append(True)):
            moved, slopes = problem.curve.linearised(
                theta + 1e-5 * size * step[None] / np.abs(step).max()
            )
        if not np.isfinite(moved).all():
            return bool(overflows)
        turned = np.abs(slopes[0] - jacobian).max(axis=1) > 0.1 * np.abs(jacobian).max(axis=1)
        return bool(overflows) or not turned.any()

    def _along(self, step: Floats, count: int, nonlinear: Ints) -> tuple[Floats, bool]:
        """The means from `theta - step` to `theta + step`, and whether some slope jumps."""
        path = self.theta + np.linspace(-1, 1, count)[:, None] * step
        path = np.clip(path, self.problem.lower, self.problem.upper)
        values, jacobian = self.problem.curve.linearised(path)
        slopes = jacobian[:, nonlinear]
        jumps = np.abs(np.diff(slopes, 3, axis=0)).max(axis=(0, 2))
        return values, bool((jumps > 0.4 * np.abs(slopes).max(axis=(0, 2))).any())
