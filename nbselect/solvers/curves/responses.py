"""A curve's best fit to each of many responses, when each may have it in another valley.

A breakpoint that is fitted to noise can land anywhere, so a search from one start would fall far
short of the search that the data got. One screen of guesses serves all the responses.
"""

from dataclasses import replace

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.batching import batches
from nbselect._utils.randomness import stream
from nbselect.solvers.curves.descent import descend
from nbselect.solvers.curves.guesses import Guesses
from nbselect.solvers.curves.landscape import promising

_GUESSES = 384  # For each nonlinear parameter.
_SCREEN_CELLS = 1 << 22


def least_errors(guesses: Guesses, responses: Floats, weights: Floats, given: Floats) -> Floats:
    """Each response's least weighted squared error, from the `given` starts and from the screen."""
    problem, free = guesses.problem, guesses.free
    starts = np.broadcast_to(given, (len(responses), *given.shape))
    if len(free):
        affordable = _SCREEN_CELLS // responses.shape[1] // (1 if problem.curve.is_batched else 128)
        count = min(_GUESSES * len(free), max(affordable, 48))
        scattered = guesses.scattered(count, stream("starts"), blind=True)
        points = np.vstack([scattered, guesses.breakpoints(given[0])])
        cells = responses.shape[1] * (guesses.linear.sum() + 1)
        parts = [_screened(guesses, some, responses, weights) for some in _runs(points, cells)]
        theta, rss = (np.hstack(each) for each in zip(*parts, strict=True))
        chosen = promising(points[:, free], rss, min(2 + 3 * len(free), 12))
        starts = np.hstack([starts, np.take_along_axis(theta, chosen[..., None], axis=1)])
    rivals = starts.shape[1]
    each = replace(problem, y=np.repeat(responses, rivals, axis=0))
    rows = np.broadcast_to(weights, each.y.shape)
    linear = guesses.linear & problem.unbounded
    flat = starts.reshape(-1, given.shape[1])
    found = descend(each, flat, rows, rivals=rivals, linear=linear, tolerance=1e-7)
    return np.asarray(found.rss.reshape(-1, rivals).min(axis=1))


def _runs(points: Floats, cells_each: int) -> list[Floats]:
    return [points[some] for some in batches(np.arange(len(points)), int(cells_each))]


def _screened(
    guesses: Guesses, points: Floats, responses: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """For each response and point, the best linear parameters and the error."""
    problem, linear = guesses.problem, guesses.linear
    columns, rest = guesses.linear_parts(points)
    centre = responses.mean(axis=0)  # Taken out of both, to keep digits.
    targets, rest = responses - centre, rest - centre
    usable = np.isfinite(columns).all(axis=(1, 2)) & np.isfinite(rest).all(axis=1)
    columns, rest = np.where(usable[:, None, None], columns, 0), np.where(usable[:, None], rest, 0)
    weighted = columns * weights
    gram = np.nan_to_num(weighted @ columns.mT)
    moments = weighted @ targets.T - weighted @ rest[..., None]
    total = targets**2 @ weights - 2 * (rest * weights) @ targets.T + (rest**2 @ weights)[:, None]
    ridge = (1e-11 * gram + (gram <= 1e-290)) * np.eye(gram.shape[-1])
    best = np.linalg.solve(gram + ridge, moments)
    best = np.clip(best, problem.lower[linear, None], problem.upper[linear, None])
    rss = (total - (best * (2 * moments - gram @ best)).sum(axis=1)).T
    theta = np.repeat(points[None], len(responses), axis=0)
    theta[..., linear] = best.transpose(2, 0, 1)
    admitted = problem.admits(theta.reshape(-1, len(linear))).reshape(rss.shape)
    return theta, np.where(usable & admitted & np.isfinite(rss), np.abs(rss), np.inf)
