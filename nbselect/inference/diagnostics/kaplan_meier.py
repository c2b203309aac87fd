"""The product-limit estimate of a survival function (Kaplan and Meier, 1958)."""

from dataclasses import dataclass

import numpy as np

from nbselect._utils.arrays import Bools, Floats


@dataclass(frozen=True, eq=False)
class KaplanMeier:
    times: Floats
    """The distinct ones, in order."""
    survival: Floats
    """1, and then the estimate after each of `times`."""

    def __call__(self, at: Floats) -> Floats:
        return self.survival[np.searchsorted(self.times, at, side="right")]


def kaplan_meier(times: Floats, events: Bools) -> KaplanMeier:
    """S(t) = product over t_i <= t of (1 - events_i / at_risk_i)."""
    distinct, which = np.unique(times, return_inverse=True)
    at_risk = np.cumsum(np.bincount(which)[::-1])[::-1]
    hazard = np.bincount(which, events) / at_risk
    return KaplanMeier(distinct, np.append(1, np.cumprod(1 - hazard)))
