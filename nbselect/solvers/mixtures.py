"""Starts for a mixture, whose zeros can be the doing of its last shape or of everything else."""

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.randomness import stream
from nbselect.solvers.likelihood import Likelihood, projected, restricted
from nbselect.solvers.newton import ascent

_NO_INFLATION = -25.0


def mixture_starts(likelihood: Likelihood, weights: Floats, fits: Floats, tilts: int) -> Floats:
    """Shaped (members, count, parameters). `tilts` of them put the extra zeros to one side."""
    zeros, span = likelihood.shape_predictors[-1], likelihood.spans[-1]
    is_zero = likelihood.y.values == 0

    def moved(start: Floats, logits: Floats | float) -> Floats:
        by_row = np.broadcast_to(logits, (1, likelihood.n))
        changed = start.copy()
        if zeros.is_constant:
            changed[:, span] = by_row.mean()
        else:
            changed[:, span] = zeros.least_squares(zeros.without_offset(by_row))
        return changed

    above_zero = _above_zero(likelihood, weights * ~is_zero)
    starts = [moved(above_zero, np.where(is_zero, 2.0, -2.0)), moved(fits, _NO_INFLATION)]
    if zeros.is_constant:
        return np.stack(starts, axis=1)
    starts.append(moved(fits, 0.0))
    for index, tilt in enumerate(_tilts(likelihood, tilts // 2)):
        for side in (tilt, -tilt):
            starts.append(moved(above_zero if index % 2 else fits, 2 * side - 3))
    return np.stack(starts, axis=1)


def _above_zero(likelihood: Likelihood, weights: Floats) -> Floats:
    """Least squares on the linked counts above zero, and the shapes that suit those."""
    family, location = likelihood.family, likelihood.location
    weights = weights + 1e-3  # A level may have no such count.
    linked = location.without_offset(family.rough_predictor(likelihood.y))
    free = likelihood.location_projections(len(weights))
    moments = projected(free, location.rmatvec(weights * linked))
    theta = projected(free, ascent(restricted(location.gram(weights), free), moments))
    shapes = family.rough_shapes(likelihood.y, likelihood.eta(theta), weights)
    return likelihood.with_shapes(theta, shapes)


def _tilts(likelihood: Likelihood, count: int) -> Floats:
    """Predictors of unit spread: along each coordinate, and then in random directions."""
    zeros = likelihood.shape_predictors[-1]
    mixed = stream("peaks").normal(size=(count if zeros.size > 2 else 0, zeros.size))
    tilts = zeros.matvec(np.vstack([np.eye(zeros.size), mixed]))
    tilts = tilts - tilts.mean(axis=1, keepdims=True)
    spread = tilts.std(axis=1, keepdims=True)
    sloping = spread[:, 0] > 1e-8 / np.sqrt(likelihood.n)
    return np.asarray(tilts[sloping] / spread[sloping])[:count]
