"""The reference points of a normal Q-Q plot."""

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats

_ENVELOPE_POINTS = 60


def normal_scores(values: Floats) -> Floats:
    """The normal quantile of each value's rank; NaN for a value that is not finite."""
    finite = np.isfinite(values)
    n = int(finite.sum())
    scores = np.full(len(values), np.nan)
    ordered = np.argsort(np.where(finite, values, np.nan))[:n]
    scores[ordered] = _quantile(np.arange(1, n + 1), n)
    return scores


def normal_envelope(n: int) -> tuple[Floats, Floats, Floats]:
    """Evenly spaced normal scores of n values, with their lower and upper pointwise 95% limits."""
    shift = _shift(n)
    scores = np.linspace(-1, 1, _ENVELOPE_POINTS) * _quantile(np.array(n), n)
    ranks = np.clip(special.ndtr(scores) * (n + 1 - 2 * shift) + shift, 1, n)
    # The rth of n ordered uniform values is Beta(r, n + 1 - r).
    low, high = (special.ndtri(special.betaincinv(ranks, n + 1 - ranks, p)) for p in (0.025, 0.975))
    return _quantile(ranks, n), low, high


def _shift(n: int) -> float:
    """As in R's ppoints."""
    return 3 / 8 if n <= 10 else 1 / 2


def _quantile(ranks: Floats, n: int) -> Floats:
    shift = _shift(n)
    return np.asarray(special.ndtri((ranks - shift) / (n + 1 - 2 * shift)))
