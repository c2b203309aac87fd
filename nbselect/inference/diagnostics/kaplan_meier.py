"""The product-limit estimate of a survival function (Kaplan and Meier, 1958)."""

from dataclasses import dataclass

import numpy as np

from nbselect._utils.arrays import Bools, Floats

_ENOUGH_AT_RISK = 10


@dataclass(frozen=True, eq=False)
class SurvivalSteps:
    times: Floats
    """The distinct ones, in order."""
    survival: Floats
    """1, and then the estimate after each of `times`."""

    def __call__(self, at: Floats) -> Floats:
        return self.survival[np.searchsorted(self.times, at, side="right")]


def kaplan_meier(times: Floats, events: Bools, entry: Floats | None = None) -> SurvivalSteps:
    """S(t) = product over t_i <= t of (1 - events_i / at_risk_i).

    A row is at risk after its `entry`, up to its time.
    """
    distinct, which = np.unique(times, return_inverse=True)
    at_risk = np.cumsum(np.bincount(which)[::-1])[::-1]
    if entry is not None:
        at_risk -= len(entry) - np.searchsorted(np.sort(entry), distinct)
    hazard = np.bincount(which, events) / at_risk
    return SurvivalSteps(distinct, np.append(1, np.cumprod(1 - hazard)))


def first_well_observed(times: Floats, entry: Floats) -> float:
    """The first time after which enough rows are at risk to start an estimate.

    One early death among two would halve the whole curve, so it is made conditional on this time.
    """
    entries = np.sort(entry)
    at_risk = np.searchsorted(entries, entries, "right")
    at_risk -= np.searchsorted(np.sort(times), entries, "right")
    return float(entries[np.argmax(at_risk >= min(_ENOUGH_AT_RISK, at_risk.max() / 2))])
