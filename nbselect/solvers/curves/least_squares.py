"""Minimise a curve's weighted squared error: in batches when near, by SciPy when far."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.formula.curve import Curve
from nbselect.linalg.basis import arbitrary
from nbselect.solvers.newton import NewtonOptions, maximise

_TIGHT = 1e-15


@dataclass(frozen=True, eq=False)
class Problem:
    curve: Curve
    y: Floats
    """One response for all members, or one each."""
    lower: Floats
    upper: Floats

    def solve(self, starts: Floats, weights: Floats) -> tuple[Floats, Bools]:
        """Gauss-Newton for all, then a trust region for any member that is slow."""
        theta, converged = self._gauss_newton(starts, weights, self.options)
        for member in np.flatnonzero(~converged):
            alone = self if self.y.ndim == 1 else replace(self, y=self.y[member])
            theta[member], converged[member] = alone._trust_region(
                theta[member], weights[member], 1.0
            )
        return theta, converged

    def approach(self, starts: Floats, weights: Floats) -> Floats:
        """As close as a short search gets, for targets that may be met exactly."""
        return self._gauss_newton(starts, weights, replace(self.options, tolerance=1e-6))[0]

    def search_widely(self, start: Floats, weights: Floats) -> tuple[Floats, bool]:
        """From a user's guess: plain steps, then trust regions in two kinds of units."""
        quick, settled = self._gauss_newton(
            start[None], weights[None], replace(self.options, evaluations=12, foreseen=0.0)
        )
        if settled[0] and not self.without_effect(quick[0], start).any():
            return quick[0], True
        found: list[tuple[bool, float, Floats, bool]] = []
        for scaling in (1.0, "jac"):
            theta, converged = self._trust_region(start, weights, scaling)
            polished, settled = self._gauss_newton(theta[None], weights[None], self.options)
            theta = (
                polished[0]
                if self.error(polished[0], weights) <= self.error(theta, weights) * (1 + 1e-9)
                else theta
            )
            if settled[0] and not self.without_effect(theta, start).any():
                return theta, True
            converged |= bool(settled[0])
            found.append((not converged, self.error(theta, weights), theta, converged))
        return min(found, key=lambda attempt: attempt[:2])[2:]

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
    def options(self) -> NewtonOptions:
        options = NewtonOptions(
            relative_to=self.curve.n, tolerance=1e-12, foreseen=1e-14 * self.curve.n, evaluations=60
        )
        bounded = np.isfinite(self.lower).any() or np.isfinite(self.upper).any()
        return replace(options, lower=self.lower, upper=self.upper) if bounded else options

    def error(self, theta: Floats, weights: Floats) -> float:
        return float(weights @ (self.y - self.curve.values(theta[None])[0]) ** 2)

    def _gauss_newton(
        self, starts: Floats, weights: Floats, options: NewtonOptions
    ) -> tuple[Floats, Bools]:
        # Rounding error, below which an exact fit has nothing to gain.
        floor = 1e-20 * (weights * self.y**2).sum(axis=1)

        def objective(theta: Floats, members: Ints) -> tuple[Floats, Floats, Floats]:
            values, jacobian = self.curve.linearised(theta)
            weight = weights if len(members) == len(weights) else weights[members]
            errors = (self.y if self.y.ndim == 1 else self.y[members]) - values
            if not np.isfinite(errors.sum()):
                errors[weight == 0] = 0
            weighted = jacobian * weight[:, None, :]
            value = -0.5 * (np.einsum("bi,bi,bi->b", weight, errors, errors) + floor[members])
            return value, (weighted @ errors[..., None])[..., 0], weighted @ jacobian.mT

        return maximise(objective, starts, options)

    def _trust_region(self, start: Floats, weights: Floats, scaling: Any) -> tuple[Floats, bool]:
        from scipy.optimize import least_squares

        rows = np.flatnonzero(weights)
        roots = np.sqrt(weights[rows] / weights[rows].mean())

        def errors(theta: Floats) -> Floats:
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
            return start, False
        # The method stays strictly inside the bounds, and only reports which it has reached.
        theta = np.select(
            [result.active_mask < 0, result.active_mask > 0], [self.lower, self.upper], result.x
        )
        return theta, result.status > 0
