"""Starts that ignore outlying rows, for a likelihood whose tails are heavy enough to give them up.

A cluster of outliers can pull least squares onto itself, and a search from there then finds no
heavy tails. So lines are drawn through a few rows at random, and ranked by their median residual
(Rousseeuw, 1984).
"""

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.randomness import stream
from nbselect.solvers.likelihood import Likelihood
from nbselect.solvers.scattering import random_lines

_CELLS = 1 << 16
_FEWEST = 16
_MOST = 192
# Of the log of a row's weight. A few rows then hold nearly all, yet no design is singular.
_SPREAD = 6.0


def resistant_starts(likelihood: Likelihood, weights: Floats, kept: int) -> Floats:
    """The best few for each member, shaped (members, kept, parameters)."""
    family, y = likelihood.family, likelihood.y
    count = int(np.clip(_CELLS // weights.size, max(_FEWEST, kept), _MOST))
    owners = np.repeat(np.arange(len(weights)), count)
    lines = np.empty((len(owners), likelihood.rank))
    scales = np.empty(len(owners))
    random = stream("peaks")
    size = max(4 * _CELLS // (likelihood.n + likelihood.rank**2), 1)
    for first in range(0, len(owners), size):
        part = slice(first, first + size)
        rows = weights[owners[part]]
        ones = np.ones(len(rows))
        lines[part] = random_lines(likelihood.of(owners[part]), rows, ones, _SPREAD * ones, random)
        means = family.link_function.mean(likelihood.eta(lines[part]))
        sizes = np.sort(np.where(rows > 0, np.abs(y.values - means) * np.sqrt(y.weight), np.nan))
        # The median of the rows that a line does not pass through.
        middle = (np.count_nonzero(rows, axis=1) + likelihood.rank - 1) // 2
        scales[part] = sizes[np.arange(len(rows)), middle.clip(0, likelihood.n - 1)]
    best = scales.reshape(-1, count).argsort()[:, :kept] + count * np.arange(len(weights))[:, None]
    shapes = np.tile(family.dispersed_shapes(y), (best.size, 1))
    # Ties can make a median zero.
    shapes[:, 0] = np.fmax(np.log(scales[best.ravel()]), shapes[:, 0] - 12)
    return likelihood.with_shapes(lines[best.ravel()], shapes).reshape(*best.shape, -1)
