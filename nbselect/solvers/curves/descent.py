"""Damped Gauss-Newton for a batch of curves, from far away and along kinks.

A step that fails adds damping in the directions in which the Jacobian changed on the way. At a
breakpoint that is the direction across the kink, so the search goes on along it, where step
halving and a trust region both jam.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.solvers.curves.least_squares import Problem
from nbselect.solvers.newton import direction
from nbselect.solvers.solution import Solution, Stop

_BATCH_CELLS = 1 << 19
# After this many steps, a search is given up if many times its last gain would not catch up.
_PATIENCE = 4
_OPTIMISM = 20


@dataclass(eq=False)
class Descent(Solution):
    rss: Floats
    """Each member's weighted squared error."""


class _Linearised(NamedTuple):
    """With the errors e and the Jacobian J scaled by the roots of the weights."""

    rss: Floats
    """e'e; infinite where the curve is undefined."""
    score: Floats
    """J'e."""
    gram: Floats
    """J'J."""
    jacobian: Floats
    """J', shaped (members, parameters, rows)."""


def descend(
    problem: Problem,
    starts: Floats,
    weights: Floats,
    steps: int = 80,
    rivals: int = 1,
    margin: float = 1.0,
    linear: Bools | None = None,
    tolerance: float = 1e-13,
) -> Descent:
    """Steps of (J'J + D)^-1 J'e, where each member learns its own damping D.

    Each run of `rivals` members competes: one that cannot come within the factor `margin`
    of the run's least error is given up. The `linear` parameters, which must be unbounded, are
    solved for after every step. This variable projection straightens the valley along which
    a * exp(-b * x) + c, say, would creep towards a line. A search ends when its next step would
    gain less than the share `tolerance` of its error.
    """
    found = Descent(starts.copy(), np.zeros(len(starts), dtype=np.intp), np.empty(len(starts)))
    y = np.broadcast_to(problem.y, weights.shape)
    size = rivals * max(_BATCH_CELLS // (rivals * problem.curve.n * problem.curve.size), 1)
    for first in range(0, len(starts), size):
        part = slice(first, first + size)
        batch = _Batch(problem, y[part], weights[part], linear)
        found.put(part, batch.descend(starts[part].copy(), steps, rivals, margin, tolerance))
    return found


class _Batch:
    def __init__(self, problem: Problem, y: Floats, weights: Floats, linear: Bools | None) -> None:
        self._problem = problem
        self._y = y
        self._roots = np.sqrt(weights)
        self._linear = linear if linear is not None and linear.any() else None
        self._rounding = 1e-30 * (weights * y * y).sum(axis=1)

    def descend(
        self, theta: Floats, steps: int, rivals: int, margin: float, tolerance: float
    ) -> Descent:
        problem = self._problem
        options = problem.options
        identity = np.eye(theta.shape[1])
        damped = 1.0 if self._linear is None else np.outer(~self._linear, ~self._linear)
        starts = theta.copy()
        here = self._at(theta, np.arange(len(theta)))
        rss = here.rss
        theta[np.isinf(rss)] = starts[np.isinf(rss)]
        stop = np.where(np.isfinite(rss), Stop.EXHAUSTED, Stop.UNDEFINED)
        members = np.flatnonzero(np.isfinite(rss))
        damping = 1e-4 * here.gram * identity
        progress = np.zeros(len(theta))
        for turn in range(steps):
            metric = here.gram[members] + damped * damping[members]
            metric += (1e-13 * metric + (metric <= 1e-300)) * identity
            step, gain = direction(theta[members], here.score[members], metric, options)
            done = gain <= tolerance * rss[members] + self._rounding[members]
            going = ~done & np.isfinite(gain)
            if turn >= _PATIENCE and rivals > 1:
                hope = rss[members] - _OPTIMISM * np.maximum(gain, progress[members])
                going &= hope <= margin * rss.reshape(-1, rivals).min(axis=1)[members // rivals]
            if not going.all():
                stop[members[~going]] = Stop.ABANDONED
                stop[members[done]] = Stop.CONVERGED
                members, step, metric = (array[going] for array in (members, step, metric))
            if not len(members):
                break
            trial = np.clip(theta[members] + step, problem.lower, problem.upper)
            there = self._at(trial, members)
            better = there.rss < rss[members]
            if (worse := ~better).any():
                stayed = members[worse]
                change = there.jacobian[worse] - here.jacobian[stayed]
                change[~(there.rss[worse] < 4 * rss[stayed])] = 0  # Too far off to tell anything.
                more = _more_damping(metric[worse], step[worse], change @ change.mT)
                damping[stayed] = np.nan_to_num(damping[stayed] + more, posinf=1e300, neginf=0)
            moved = members[better]
            progress[moved] = rss[moved] - there.rss[better]
            theta[moved] = trial[better]
            for kept, new in zip(here, there, strict=True):
                kept[moved] = new[better]
            damping[moved] *= 0.2
        return Descent(theta, stop, rss)

    def _at(self, theta: Floats, members: Ints) -> _Linearised:
        """First moves the linear parameters, in place, to their best values."""
        if self._linear is not None:
            errors, columns = self._weighted(theta, members, self._linear)
            theta[:, self._linear] += _solved(columns @ columns.mT, columns @ errors[..., None])
        errors, jacobian = self._weighted(theta, members, slice(None))
        rss = np.einsum("bi,bi->b", errors, errors)
        gram = jacobian @ jacobian.mT
        usable = np.isfinite(rss + gram.sum(axis=(1, 2)))
        rss[~(usable & self._problem.admits(theta))] = np.inf
        return _Linearised(rss, (jacobian @ errors[..., None])[..., 0], gram, jacobian)

    def _weighted(
        self, theta: Floats, members: Ints, columns: Bools | slice
    ) -> tuple[Floats, Floats]:
        """The errors, and some columns of the Jacobian."""
        values, jacobian = self._problem.curve.linearised(theta)
        roots = self._roots[members]
        errors = (self._y[members] - values) * roots
        if not np.isfinite(errors.sum()):
            errors[roots == 0] = 0
        jacobian = jacobian[:, columns]
        jacobian *= roots[:, None]
        return errors, jacobian


def _solved(gram: Floats, moments: Floats) -> Floats:
    gram = np.where(np.isfinite(gram).all(axis=(1, 2), keepdims=True), gram, 0)
    ridge = (1e-13 * gram + (gram <= 1e-300)) * np.eye(gram.shape[1])
    return np.asarray(np.linalg.solve(gram + ridge, moments)[..., 0])


def _more_damping(metric: Floats, step: Floats, change: Floats) -> Floats:
    """Enough to shorten the step several times: shaped like `change`, or else Marquardt's."""

    def along(matrix: Floats) -> Floats:
        return np.asarray(step[:, None] @ matrix @ step[..., None])

    telling = along(change) > 1e-12 * along(metric)
    shape = np.where(telling, change, metric * np.eye(step.shape[1]))
    return np.asarray(3 * shape * (along(metric) / along(shape)))
