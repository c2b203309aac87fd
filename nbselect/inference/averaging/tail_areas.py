"""Model-averaged limits: where the weighted mean of the models' tail areas reaches the level.

Turek and Fletcher (2012). A model moves a limit by no more than its weight allows.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy import special

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.formula.functions.elementary import normal_density
from nbselect.inference.averaging.moments import FORGIVEN
from nbselect.models.results.normal_scores import Calibrated


class Tails(Protocol):
    """Some models' distributions of a quantity a row, such as a `Confidence`."""

    def quantile(self, p: float) -> Floats:
        """Shaped (models, rows)."""

    def tail_area(self, means: Floats) -> tuple[Floats, Floats]:
        """The distribution function at one value a row, and its density."""

    def of_models(self, models: Bools) -> "Tails": ...

    def of_rows(self, rows: Ints) -> "Tails": ...


Weighted = tuple[Floats, Tails]

_NEWTON_STEPS = 12
_BISECTIONS = 64
# In standard errors. The Newton step that follows leaves about its square.
_CLOSE = 1e-4


def averaged_limit(models: Sequence[Weighted], p: float, se: Floats | float = np.inf) -> Floats:
    """For each row, the least value at which the mean tail area is `p`.

    A model with no distribution for a row counts for nothing there, if it has next to no
    weight. The averaged `se`, where it is known, shortens the search.
    """
    weights = np.concatenate([own for own, _ in models])
    limits = np.vstack([confidence.quantile(p) for _, confidence in models])
    low, high = np.fmin.reduce(limits), np.fmax.reduce(limits)
    if np.isnan(limits.sum()):
        high = np.where(weights @ np.isnan(limits) > FORGIVEN * weights.sum(), np.nan, high)
    result = high.copy()
    rows = np.flatnonzero(low < high)
    if len(rows) < len(result):
        low, high, limits = low[rows], high[rows], limits[:, rows]
        se = se[rows] if isinstance(se, np.ndarray) else se
    first = models[0][1]
    if isinstance(first, Calibrated) and first.lattice is not None:
        scale = np.broadcast_to(first.lattice, len(result))[rows]
        result[rows] = _least_count(models, p, rows, low * scale, high * scale, scale) / scale
        return np.asarray(result)
    guess = _start(weights, limits, np.nan_to_num(special.ndtri(p) / se))
    for step in range(_NEWTON_STEPS + _BISECTIONS):
        if not len(rows):
            break
        wild = ~((guess > low) & (guess < high)) | (step >= _NEWTON_STEPS)
        if wild.any():
            guess[wild] = _halfway(low[wild], high[wild])
        area, density = _mean_area(models, guess, rows if len(rows) < len(result) else None)
        exhausted = guess == low
        short = area < p
        low, high = np.where(short, guess, low), np.where(short, high, guess)
        # On the probit scale the tail area is nearly a straight line.
        z = special.ndtri(area)
        miss = special.ndtri(p) - z
        guess = guess + miss * normal_density(z) / density
        close = (np.abs(miss) < _CLOSE) & (guess >= low) & (guess <= high)
        result[rows] = np.where(close, guess, high)
        if len(going := np.flatnonzero(~(close | exhausted))) < len(rows):
            rows, guess, low, high = (each[going] for each in (rows, guess, low, high))
    return np.asarray(result)


def _least_count(
    models: Sequence[Weighted], p: float, rows: Ints, low: Floats, high: Floats, scale: Floats
) -> Floats:
    """By bisection over the whole numbers from `low` to `high`."""
    short, enough = np.round(low) - 1, np.round(np.minimum(high, 2.0**52))
    while len(going := np.flatnonzero(enough - short > 1)):
        middle = np.ceil((short[going] + enough[going]) / 2)
        reached = _mean_area(models, middle / scale[going], rows[going])[0] >= p
        enough[going[reached]], short[going[~reached]] = middle[reached], middle[~reached]
    return enough


def _start(weights: Floats, limits: Floats, bend: Floats | float) -> Floats:
    """The weighted mean of the models' own limits, unless a light model drags it far away.

    To second order, their spread moves a limit out by z var / (2 se); `bend` is z / se.
    """
    leader = limits[weights.argmax()]
    mean = weights @ limits
    spread = weights @ np.square(limits - mean) * bend
    mean += spread / (1 + np.sqrt(1 + np.abs(spread * bend) / 4))
    return np.where(np.abs(mean - leader) <= 10 * np.abs(leader), mean, leader)


def _mean_area(
    models: Sequence[Weighted], means: Floats, rows: Ints | None
) -> tuple[Floats, Floats]:
    area, density = np.zeros((2, len(means)))
    for weights, confidence in models:
        parts = (confidence if rows is None else confidence.of_rows(rows)).tail_area(means)
        for total, part in zip((area, density), parts, strict=True):
            summed = weights @ part
            total += summed if np.isfinite(summed.sum()) else weights @ np.nan_to_num(part)
    return area, density


def _halfway(low: Floats, high: Floats) -> Floats:
    """In the order of floats, so that 64 bisections resolve any range, infinity included."""
    one, other = (np.abs(end).view(np.int64) * np.sign(end).astype(np.int64) for end in (low, high))
    middle = (one >> 1) + (other >> 1) + (one & other & 1)
    return np.asarray(np.abs(middle).view(np.float64) * np.sign(middle))
