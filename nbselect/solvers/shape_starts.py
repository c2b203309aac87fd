"""Starts for the other peaks that shapes can make. All are shaped (members, count, parameters)."""

from functools import partial

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.randomness import stream
from nbselect.linalg.blocks import Predictor
from nbselect.solvers.likelihood import Likelihood, projected, restricted
from nbselect.solvers.newton import ascent

_NO_INFLATION = -25.0


def mixture_starts(likelihood: Likelihood, weights: Floats, fits: Floats, tilts: int) -> Floats:
    """Its zeros can be the doing of its last shape, or of everything else.

    `tilts` of the starts put the extra zeros to one side.
    """
    is_zero = likelihood.y.values == 0
    moved = partial(_moved, likelihood, len(likelihood.shape_predictors) - 1)
    above_zero = _above_zero(likelihood, weights * ~is_zero)
    starts = [moved(above_zero, np.where(is_zero, 2.0, -2.0)), moved(fits, _NO_INFLATION)]
    if not (zeros := likelihood.shape_predictors[-1]).is_constant:
        starts.append(moved(fits, 0.0))
        for index, tilt in enumerate(_tilts(zeros, tilts // 2)):
            starts += [
                moved(above_zero if index % 2 else fits, side * tilt - 3) for side in (2, -2)
            ]
    return np.stack(starts, axis=1)


def dispersion_starts(likelihood: Likelihood, fits: Floats, tilts: int) -> Floats:
    """With the first shape high on one side, and low on the other."""
    dispersion = likelihood.shape_predictors[0]
    level = np.median(dispersion(fits[:, likelihood.spans[1]]), axis=1, keepdims=True)
    level = np.clip(level, *likelihood.family.shapes[0].responsive)
    steep = 4 if likelihood.y.discrete else 1
    slopes = [side * tilt for tilt in _tilts(dispersion, tilts // 2) for side in (steep, -steep)]
    return np.stack([_moved(likelihood, 0, fits, level + each) for each in [0, *slopes]], axis=1)


def _moved(likelihood: Likelihood, shape: int, start: Floats, values: Floats | float) -> Floats:
    """With one shape as near as it can come to some values."""
    predictor, span = likelihood.shape_predictors[shape], likelihood.spans[1 + shape]
    by_row = values + np.zeros((1, likelihood.n))
    moved = start.copy()
    if predictor.is_constant:
        moved[:, span] = by_row.mean()
    else:
        moved[:, span] = predictor.least_squares(predictor.without_offset(by_row))
    return moved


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


def _tilts(predictor: Predictor, count: int) -> Floats:
    """Predictors of unit spread: along each coordinate, and then in random directions."""
    mixed = stream("peaks").normal(size=(count if predictor.size > 2 else 0, predictor.size))
    tilts = predictor.matvec(np.vstack([np.eye(predictor.size)[: count + 1], mixed]))
    tilts = tilts - tilts.mean(axis=1, keepdims=True)
    spread = tilts.std(axis=1, keepdims=True)
    sloping = spread[:, 0] > 1e-8 / np.sqrt(tilts.shape[1])
    return np.asarray(tilts[sloping] / spread[sloping])[:count]
