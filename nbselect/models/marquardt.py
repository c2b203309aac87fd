"""Levenberg-Marquardt on thousands of small problems at once, of which many may have no minimum."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from nbselect.arrays import Bools, Floats, Ints
from nbselect.models.least_squares import Problem

_STEPS = 80
_FIRST_DAMPING = 1e-5
# Gains, in mean squares: that of the next Gauss-Newton step at a minimum, or where rounding or
# the steps end the search; and that of a round of steps on the way to a limit.
_CONVERGED, _CLOSE, _CREEPING = 1e-13, 1e-6, 1e-3
_ROUND = 10
_COLLINEAR = 1e-14


@dataclass(frozen=True, eq=False)
class Descent:
    """A member has converged, or has settled near a limit of the curve, or is NaN."""

    theta: Floats
    rss: Floats
    converged: Bools

    @classmethod
    def joined(cls, parts: Iterable["Descent"]) -> "Descent":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def or_lower(self, other: "Descent") -> "Descent":
        lower = np.isnan(self.rss) | (other.rss < self.rss * (1 - 1e-9))
        return Descent(
            np.where(lower[:, None], other.theta, self.theta),
            np.where(lower, other.rss, self.rss),
            np.where(lower, other.converged, self.converged),
        )


def linear_parameters(problem: Problem, theta: Floats) -> Bools:
    """Unbounded parameters in which, taken together, the curve is linear."""
    here, there = problem.near(theta)
    linear = np.zeros(len(theta), dtype=bool)
    for index in np.flatnonzero(np.isinf(problem.lower) & np.isinf(problem.upper)):
        linear[index] = True
        before, after = problem.curve.linearised(np.array([here, np.where(linear, there, here)]))[1]
        change = np.abs(after - before)[linear].max(axis=1)
        linear[index] = (change <= 1e-7 * np.abs(before)[linear].max(axis=1)).all()
    return linear


def descend(problem: Problem, starts: Floats, weights: Floats, linear: Bools, rank: int) -> Descent:
    """`problem` has a response for each member, and `rank` parameters that can be told apart.

    The `linear` parameters are solved for after every step, which is variable projection. It
    straightens the valleys along which a * exp(-b * x) + c, say, would creep towards a line.
    """

    def evaluated(theta: Floats, members: Ints) -> tuple[Floats, Floats, Floats, Floats]:
        y, own = problem.y[members], weights[members]
        if linear.any():
            _, gradient, information = _linearised(problem, theta, y, own)
            scale, matrix = _scaled(information, ~linear)
            theta = theta + scale * _damped(matrix, gradient * scale, _COLLINEAR)
        return theta, *_linearised(problem, theta, y, own)

    state = evaluated(starts.copy(), np.arange(len(starts)))
    theta, rss, gradient, information = state
    # Rounding error, below which an exact fit has nothing to gain.
    floor = 1e-20 * (weights * problem.y**2).sum(axis=1)
    rows = weights.sum(axis=1)
    damping, gain = np.full(len(theta), _FIRST_DAMPING), np.full(len(theta), np.inf)
    settled, earlier = np.zeros(len(theta), dtype=bool), rss.copy()
    members = np.flatnonzero(np.isfinite(rss))
    for step in range(1, _STEPS + 1):
        here = theta[members]
        held = np.where(gradient[members] < 0, here <= problem.lower, here >= problem.upper)
        scale, matrix = _scaled(information[members], held)
        slope = gradient[members] * scale
        unit = (rss[members] + floor[members]) / rows[members]
        gain[members] = (_damped(matrix, slope, _COLLINEAR) * slope).sum(axis=1) / unit
        going = gain[members] > _CONVERGED
        if step % _ROUND == 0:
            progress = (earlier[members] - rss[members]) / unit
            settled[members] = (progress < _CREEPING) & ((progress > 0) | (damping[members] > 1e6))
            going &= ~settled[members] | ((gain[members] < _CREEPING) & (progress > 0))
            earlier = rss.copy()
        members = members[going]
        if not len(members):
            break
        ridge = _COLLINEAR + damping[members, None, None] * ~linear
        move = scale[going] * _damped(matrix[going], slope[going], ridge)
        trial = evaluated(np.clip(here[going] + move, problem.lower, problem.upper), members)
        better = trial[1] < rss[members]
        for values, new in zip(state, trial, strict=True):
            values[members[better]] = new[better]
        damping[members] = np.maximum(damping[members] * np.where(better, 0.2, 10), _COLLINEAR)
    # On a plateau there is nothing to gain either, but a parameter has lost its effect.
    sizes = np.linalg.eigvalsh(_scaled(information, np.zeros_like(linear))[1])
    converged = (gain < _CLOSE) & ((sizes > 100 * _COLLINEAR).sum(axis=1) >= rank)
    known = (gain < _CLOSE) | settled
    return Descent(np.where(known[:, None], theta, np.nan), np.where(known, rss, np.nan), converged)


def _linearised(
    problem: Problem, theta: Floats, y: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """The residual sum of squares, J'We and J'WJ; the first is NaN unless all are finite."""
    values, jacobian = problem.curve.linearised(theta)
    errors = np.where(weights > 0, y - values, 0)
    weighted = jacobian * weights[:, None, :]
    information = weighted @ jacobian.mT
    rss = np.einsum("bi,bi,bi->b", weights, errors, errors)
    broken = ~np.isfinite(rss + np.einsum("bii->b", information))
    rss[broken], information[broken] = np.nan, 0
    return rss, np.einsum("bpi,bi->bp", weighted, errors), information


def _scaled(information: Floats, held: Bools) -> tuple[Floats, Floats]:
    """To a unit diagonal, with zero for parameters that are held or have no effect."""
    diagonal = np.einsum("bii->bi", information)
    scale = np.where(held | (diagonal < 1e-280), 0, diagonal**-0.5)
    return scale, information * scale[:, :, None] * scale[:, None, :]


def _damped(matrix: Floats, slope: Floats, damping: Floats | float) -> Floats:
    damped = matrix + damping * np.eye(slope.shape[1])
    return np.asarray(np.linalg.solve(damped, slope[..., None])[..., 0])
