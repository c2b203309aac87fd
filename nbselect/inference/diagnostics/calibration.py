"""How often an outcome occurred, among rows that were given about the same probability of it."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats

_FEWEST_BINS = 3
_TRIALS_A_BIN = 15
_Z = float(special.ndtri(0.975))


@dataclass(frozen=True, eq=False)
class Calibration:
    """By bin."""

    predicted: Floats
    observed: Floats
    lower: Floats
    upper: Floats
    trials: Floats


def calibration(
    probability: Floats, share: Floats, trials: Floats | float = 1.0, most_bins: int = 10
) -> Calibration:
    """In bins of about equally many trials, with Wilson's 95% limits. Ties share a bin."""
    trials = np.broadcast_to(trials, share.shape)
    # Rows of one cell of a design differ by rounding error.
    values, which = np.unique(probability.round(9), return_inverse=True)
    count = int(np.clip(trials.sum() // _TRIALS_A_BIN, _FEWEST_BINS, most_bins))
    if len(values) > count:
        sizes = np.bincount(which, trials)
        bins = (count * (np.cumsum(sizes) - sizes / 2) / sizes.sum()).astype(np.intp)
        which = np.unique(bins, return_inverse=True)[1][which]
    n = np.bincount(which, trials)
    predicted, observed = (np.bincount(which, trials * p) / n for p in (probability, share))
    centre = (n * observed + _Z**2 / 2) / (n + _Z**2)
    reach = _Z * np.sqrt(n * observed * np.maximum(1 - observed, 0) + _Z**2 / 4) / (n + _Z**2)
    return Calibration(predicted, observed, centre - reach, centre + reach, n)
