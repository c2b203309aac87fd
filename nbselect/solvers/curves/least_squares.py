"""Minimise a curve's weighted squared error: in batches when near, by SciPy when far."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.formula.curve import Curve
from nbselect.linalg.basis import arbitrary
from nbselect.solvers.newton import Evaluation, NewtonOptions, maximise
from nbselect.solvers.solution import Solution, Stop

_TIGHT = 1e-15
_HUGE = 1e6


@dataclass(frozen=True, eq=False)
class Problem:
    curve: Curve
    y: Floats
    """One response for all members, or one each."""
    lower: Floats
    upper: Floats

    def solve(self, starts: Floats, weights: Floats) -> Solution:
        """Gauss-Newton for all, then a trust region for any member that is slow."""
        solution = self.gauss_newton(starts, weights)
        for member in np.flatnonzero(~solution.converged):
            alone = self if self.y.ndim == 1 else replace(self, y=self.y[member])
            found = alone._trust_region(solution.parameters[member], weights[member], 1.0)
            solution.put(slice(member, member + 1), found)
        return solution

    def search_widely(self, start: Floats, weights: Floats) -> Solution:
        """One fit from a user's guess: plain steps, then trust regions in two kinds of units."""

        def error(found: Solution) -> float:
            return self.error(found.parameters[0], weights)

        def on_plateau(found: Solution) -> bool:
            return bool(self.without_effect(found.parameters[0], start).any())

        briefly = replace(self.options, evaluations=12, foreseen=0.0)
        quick = self.gauss_newton(start[None], weights[None], briefly)
        if quick.converged[0] and not on_plateau(quick):
            return quick
        attempts = []
        for scaling in (1.0, "jac"):
            found = self._trust_region(start, weights, scaling)
            polished = self.gauss_newton(found.parameters, weights[None])
            if error(polished) <= error(found) * (1 + 1e-9):
                found.parameters = polished.parameters
            if polished.converged[0]:
                found.stop = polished.stop
                if not on_plateau(found):
                    return found
            attempts.append(found)
        return min(attempts, key=lambda found: (not found.converged[0], error(found)))

    def admits(self, theta: Floats) -> Bools:
        """Whether each member is in the curve's conventional form, and its means have digits left.

        On the way to a limit, c + (d - c) * p cancels, and a search would fit the rounding errors.
        """
        admitted = self.curve.is_conventional(theta)
        size, spread = self._extent
        if (huge := np.abs(theta).max(axis=1) > _HUGE * spread).any():
            admitted[huge] &= self.curve.rounding(theta[huge]) <= 1e-7 * spread + 1e-13 * size
        return admitted

    @cached_property
    def _extent(self) -> tuple[float, float]:
        size = float(np.abs(self.y).max())
        return size, float(self.y.std()) or size or np.inf

    def without_effect(self, theta: Floats, start: Floats) -> Bools:
        """Parameters on a plateau: even a change of their own size leaves the means alone."""
        effect = np.linalg.norm(self.curve.linearised(theta[None])[1][0], axis=1)
        size = np.maximum(np.abs(theta), np.where(start == 0, 1, np.abs(start)))
        return np.asarray(effect * size <= 1e-10 * np.linalg.norm(self.y))

    def nearby(self, theta: Floats, count: int = 2) -> Floats:
        """Points in general position around `theta`, inside the bounds."""
        shift = (
            0.05
            * np.where(np.abs(theta) > 1e-12, np.abs(theta), 0.1)
            * arbitrary(count, len(theta))
        )
        outside = (theta + shift < self.lower) | (theta + shift > self.upper)
        return np.asarray(np.clip(theta + np.where(outside, -shift, shift), self.lower, self.upper))

    @property
    def unbounded(self) -> Bools:
        return np.isinf(self.lower) & np.isinf(self.upper)

    @property
    def options(self) -> NewtonOptions:
        options = NewtonOptions(
            relative_to=self.curve.n, tolerance=1e-12, foreseen=1e-14 * self.curve.n, evaluations=60
        )
        bounded = np.isfinite(self.lower).any() or np.isfinite(self.upper).any()
        return replace(options, lower=self.lower, upper=self.upper) if bounded else options

    def error(self, theta: Floats, weights: Floats) -> float:
        return float(weights @ (self.y - self.curve.values(theta[None])[0]) ** 2)

    def gauss_newton(
        self, starts: Floats, weights: Floats, options: NewtonOptions | None = None
    ) -> Solution:
        """Maximise -e'We / 2, whose score is J'We, with J'WJ for its information."""
        # Rounding error, below which an exact fit has nothing to gain.
        floor = 1e-20 * (weights * self.y**2).sum(axis=1)

        def objective(theta: Floats, members: Ints) -> Evaluation:
            values, jacobian = self.curve.linearised(theta)
            weight = weights if len(members) == len(weights) else weights[members]
            errors = (self.y if self.y.ndim == 1 else self.y[members]) - values
            if not np.isfinite(errors.sum()):
                errors[weight == 0] = 0
            weighted = jacobian * weight[:, None, :]
            value = -0.5 * (np.einsum("bi,bi,bi->b", weight, errors, errors) + floor[members])
            value[~self.admits(theta)] = -np.inf
            return Evaluation(value, (weighted @ errors[..., None])[..., 0], weighted @ jacobian.mT)

        return maximise(objective, starts, options or self.options)

    def _trust_region(self, start: Floats, weights: Floats, scaling: Any) -> Solution:
        from scipy.optimize import least_squares

        rows = np.flatnonzero(weights)
        roots = np.sqrt(weights[rows] / weights[rows].mean())

        def errors(theta: Floats) -> Floats:
            if not self.admits(theta[None])[0]:
                return np.full(len(rows), np.nan)
            return np.asarray((self.curve.values(theta[None])[0] - self.y)[rows] * roots)

        def jacobian(theta: Floats) -> Floats:
            return np.asarray(self.curve.linearised(theta[None])[1][0].T[rows] * roots[:, None])

        try:
            result = least_squares(
                errors,
                start,
                jacobian,
                bounds=(self.lower, self.upper),
                x_scale=scaling,
                ftol=1e-12,
                xtol=_TIGHT,
                gtol=None,
                max_nfev=3000,
            )
        except (ValueError, np.linalg.LinAlgError):
            return Solution.at(start[None], Stop.UNDEFINED)
        # The method stays strictly inside the bounds, and only reports which it has reached.
        theta = np.select(
            [result.active_mask < 0, result.active_mask > 0], [self.lower, self.upper], result.x
        )
        return Solution.at(theta[None], Stop.CONVERGED if result.status > 0 else Stop.EXHAUSTED)
