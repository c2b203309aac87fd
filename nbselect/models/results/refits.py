"""Fits to a batch of training sets or resamples."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.linalg.holdouts import Holdouts


@dataclass(frozen=True)
class Wanted:
    """What to compute for held-out rows beside their means."""

    densities: bool = True
    training_loglik: bool = False


@dataclass(eq=False)
class HeldOut:
    """Predictions shaped like `Holdouts.rows`, and one flag or figure for each training set."""

    mean: Floats
    log_density: Floats | None = None
    sd: Floats | None = None
    """Given when predictions are normal, so that a transform can be undone."""
    brier: Floats | None = None
    """Each row's `brier_scores`, if the response has more than two classes."""
    unpredictable: Bools = field(init=False)
    """Rows whose prediction hinges on a parameter that the training set leaves open."""
    failed: Bools = field(init=False)
    separated: Bools = field(init=False)
    loglik: Floats = field(init=False)
    aliased: Ints = field(init=False)
    """How many parameters the training set loses."""

    def __post_init__(self) -> None:
        members = len(self.mean)
        self.unpredictable = np.zeros(self.mean.shape, dtype=bool)
        self.failed = np.zeros(members, dtype=bool)
        self.separated = np.zeros(members, dtype=bool)
        self.loglik = np.full(members, np.nan)
        self.aliased = np.zeros(members, dtype=np.intp)

    @classmethod
    def blank(cls, holdouts: Holdouts, *, normal: bool = False) -> "HeldOut":
        """To be filled one training set at a time."""
        mean, log_density, sd, brier = np.full((4, *holdouts.rows.shape), np.nan)
        return cls(mean, log_density, sd if normal else None, brier)

    def put(self, member: int, single: "HeldOut") -> None:
        for name, array in vars(self).items():
            if array is not None and (found := getattr(single, name)) is not None:
                array[member] = found[0]


def brier_scores(probabilities: Floats, codes: Ints) -> Floats:
    """The squared errors of a row's probabilities, summed over the classes on the first axis."""
    return np.asarray(sum((own - (codes == code)) ** 2 for code, own in enumerate(probabilities)))


@dataclass(frozen=True, eq=False)
class Refits:
    """Fits to a batch of resamples."""

    loglik: Floats
    """NaN where the fit failed."""
    k: Floats
    coefficients: Floats
    nuisance: Floats
    diverged: Bools
    """Shaped like `coefficients`: those with no finite estimate."""

    @classmethod
    def joined(cls, parts: Sequence["Refits"]) -> "Refits":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
