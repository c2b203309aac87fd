"""Two faults that another candidate can mend: too many zeros, and a spread that changes.

They are looked for unasked, so each must be both large and very unlikely to be chance.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from nbselect._utils.arrays import Floats, Ints

# Fitting draws the expected zeros towards the observed, so this level is far from reached.
_ZEROS_LEVEL = 0.01
_ZEROS_RATIO = 1.1
_FEWEST_EXTRA_ZEROS = 3
_SPREAD_LEVEL = 0.005
_SPREAD_RATIO = 1.4
_FEWEST_ROWS = 20
_ROWS_A_LEVEL = 5
_MOST_LEVELS = 20


@dataclass(frozen=True)
class ExcessZeros:
    observed: int
    expected: float


@dataclass(frozen=True)
class ChangingSpread:
    variable: str
    ratio: float
    """Of the largest standard deviation to the least, among levels or the outer thirds."""
    p_value: float


def excess_zeros(values: Floats, chance_of_zero: Floats) -> ExcessZeros | None:
    """`chance_of_zero` may be that of typical rows only."""
    observed = int(np.count_nonzero(values == 0))
    expected = len(values) * float(chance_of_zero.mean())
    if not observed >= max(_ZEROS_RATIO * expected, expected + _FEWEST_EXTRA_ZEROS):
        return None
    # The upper tail of the binomial with the mean and variance of the number of zeros.
    chance = max(float(chance_of_zero @ chance_of_zero / (chance_of_zero.sum() or 1)), 1e-12)
    size = expected / chance
    tail = special.betainc(observed, size - observed + 1, chance) if size + 1 > observed else 0
    return ExcessZeros(observed, expected) if tail < _ZEROS_LEVEL else None


def changing_spread(
    residuals: Floats, numbers: Mapping[str, Floats], factors: Mapping[str, Ints]
) -> ChangingSpread | None:
    """The variable with the strongest evidence, if it survives Bonferroni's correction.

    The test is Fligner and Killeen's, on the ranks of the absolute residuals, so that neither
    long tails nor an outlier pass for a change of spread (Conover, Johnson and Johnson, 1981).
    """
    known = np.isfinite(residuals)
    residuals = residuals[known]
    if len(residuals) < _FEWEST_ROWS:
        return None
    scores = _scores(residuals - np.median(residuals))
    tests = {name: _along(residuals, scores, x[known]) for name, x in numbers.items()}
    tests |= {name: _among(residuals, codes[known]) for name, codes in factors.items()}
    made = [ChangingSpread(name, *test) for name, test in tests.items() if test]
    clear = [s for s in made if s.p_value * len(made) < _SPREAD_LEVEL and s.ratio >= _SPREAD_RATIO]
    return min(clear, key=lambda spread: spread.p_value, default=None)


def _ranks(values: Floats) -> Floats:
    return np.asarray(pd.Series(values).rank())


def _scores(deviations: Floats) -> Floats:
    """With mean 0 and variance 1."""
    scores = special.ndtri(0.5 + _ranks(np.abs(deviations)) / (2 * len(deviations) + 2))
    return np.asarray((scores - scores.mean()) / (scores.std(ddof=1) or 1))


def _along(residuals: Floats, scores: Floats, x: Floats) -> tuple[float, float] | None:
    if np.ptp(x) <= 1e-9 * np.abs(x).max():
        return None
    ranks = _ranks(x) - (len(x) + 1) / 2
    low, high = np.quantile(x, [1 / 3, 2 / 3])
    ends = (x <= low, x >= high) if low < high else (ranks < 0, ranks > 0)
    spreads = np.array([residuals[end].std() for end in ends])
    statistic = (ranks @ scores) ** 2 / (ranks @ ranks)
    return float(spreads.max() / spreads.min()), float(special.chdtrc(1, statistic))


def _among(residuals: Floats, codes: Ints) -> tuple[float, float] | None:
    enough = np.bincount(codes)[codes] >= _ROWS_A_LEVEL
    codes = pd.factorize(codes[enough])[0]
    sizes = np.bincount(codes)
    if not 2 <= len(sizes) <= _MOST_LEVELS:
        return None
    by_level = pd.Series(residuals[enough]).groupby(codes)
    scores = _scores(residuals[enough] - by_level.median().to_numpy()[codes])
    statistic = (np.bincount(codes, scores) ** 2 / sizes).sum()
    spreads = by_level.std().to_numpy()
    return float(spreads.max() / spreads.min()), float(special.chdtrc(len(sizes) - 1, statistic))
