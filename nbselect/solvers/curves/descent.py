"""Damped Gauss-Newton for a batch of curves, from far away and along kinks.

A step that fails adds damping in the directions in which the Jacobian changed on the way. At a
breakpoint that is the direction across the kink, so the search goes on along it, where step
halving and a trust region both jam.
"""

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.solvers.curves.least_squares import Problem
from nbselect.solvers.newton import direction

_BATCH_CELLS = 1 << 19
_TOLERANCE = 1e-13
# After this many steps, a search is given up if many times its last gain would not catch up.
_PATIENCE, _OPTIMISM = 4, 20


def descend(
    problem: Problem,
    starts: Floats,
    weights: Floats,
    steps: int = 80,
    rivals: int = 1,
    margin: float = 1.0,
    linear: Bools | None = None,
) -> tuple[Floats, Floats, Bools]:
    """The parameters reached, their squared errors, and which members converged.

    Each run of `rivals` members competes: one that cannot come within the factor `margin`
    of the run's least error is given up. The `linear` parameters, which must be unbounded, are
    solved for after every step. This variable projection straightens the valley along which
    a * exp(-b * x) + c, say, would creep towards a line.
    """
    theta, rss = starts.copy(), np.full(len(starts), np.inf)
    converged = np.zeros(len(starts), dtype=bool)
    y = np.broadcast_to(problem.y, weights.shape)
    size = rivals * max(_BATCH_CELLS // (rivals * problem.curve.n * problem.curve.size), 1)
    for first in range(0, len(starts), size):
        part = slice(first, first + size)
        rss[part], converged[part] = _descend(
            problem, theta[part], y[part], weights[part], steps, rivals, margin, linear
        )
    return theta, rss, converged


def _descend(
    problem: Problem,
    theta: Floats,
    y: Floats,
    weights: Floats,
    steps: int,
    rivals: int,
    margin: float,
    linear: Bools | None,
) -> tuple[Floats, Bools]:
    """Moves `theta` in place."""
    roots, identity, options = np.sqrt(weights), np.eye(theta.shape[1]), problem.options
    floor = 1e-30 * (weights * y * y).sum(axis=1)

    def measure(at: Floats, members: Ints) -> tuple[Floats, Floats, Floats, Floats]:
        values, jacobian = problem.curve.linearised(at)
        errors = np.where(roots[members] > 0, (y[members] - values) * roots[members], 0)
        jacobian *= roots[members, None]
        squares, gram = np.einsum("bi,bi->b", errors, errors), jacobian @ jacobian.mT
        squares[~np.isfinite(squares + gram.sum(axis=(1, 2)))] = np.inf
        return squares, (jacobian @ errors[..., None])[..., 0], gram, jacobian

    def evaluate(at: Floats, members: Ints) -> tuple[Floats, Floats, Floats, Floats]:
        if linear is not None:
            _, gradient, gram, _ = measure(at, members)
            at[:, linear] += _solved(gram[:, linear][:, :, linear], gradient[:, linear])
        return measure(at, members)

    damped = 1.0 if linear is None else np.outer(~linear, ~linear)
    rss, gradient, gram, jacobian = evaluate(theta, np.arange(len(theta)))
    damping, converged = 1e-4 * gram * identity, np.zeros(len(theta), dtype=bool)
    members, progress = np.flatnonzero(np.isfinite(rss)), np.zeros(len(theta))
    for turn in range(steps):
        metric = gram[members] + damped * damping[members]
        metric += (1e-13 * metric + (metric <= 1e-300)) * identity
        step, gain = direction(theta[members], gradient[members], metric, options)
        converged[members] = gain <= _TOLERANCE * rss[members] + floor[members]
        going = ~converged[members] & np.isfinite(gain)
        if turn >= _PATIENCE and rivals > 1:
            hope = rss[members] - _OPTIMISM * np.maximum(gain, progress[members])
            going &= hope <= margin * rss.reshape(-1, rivals).min(axis=1)[members // rivals]
        members, step, metric = members[going], step[going], metric[going]
        if not len(members):
            break
        trial = np.clip(theta[members] + step, problem.lower, problem.upper)
        reached = evaluate(trial, members)
        better = reached[0] < rss[members]
        if (worse := ~better).any():
            stayed = members[worse]
            change = reached[3][worse] - jacobian[stayed]
            change[~(reached[0][worse] < 4 * rss[stayed])] = 0  # Too far off to tell anything.
            damping[stayed] += _more_damping(metric[worse], step[worse], change @ change.mT)
            damping[stayed] = np.nan_to_num(damping[stayed], posinf=1e300, neginf=0)
        moved = members[better]
        progress[moved], theta[moved] = rss[moved] - reached[0][better], trial[better]
        for kept, new in zip((rss, gradient, gram, jacobian), reached, strict=True):
            kept[moved] = new[better]
        damping[moved] *= 0.2
    return rss, converged


def _solved(gram: Floats, gradient: Floats) -> Floats:
    gram = np.where(np.isfinite(gram).all(axis=(1, 2), keepdims=True), gram, 0)
    ridge = (1e-13 * gram + (gram <= 1e-300)) * np.eye(gram.shape[1])
    return np.asarray(np.linalg.solve(gram + ridge, gradient[..., None])[..., 0])


def _more_damping(metric: Floats, step: Floats, change: Floats) -> Floats:
    """Enough to shorten the step several times: shaped like `change`, or else Marquardt's."""

    def along(matrix: Floats) -> Floats:
        return np.asarray(step[:, None] @ matrix @ step[..., None])

    telling = along(change) > 1e-12 * along(metric)
    shape = np.where(telling, change, metric * np.eye(step.shape[1]))
    return np.asarray(3 * shape * (along(metric) / along(shape)))
