"""What a fit says of its random effects and smooths."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats


@dataclass(frozen=True, eq=False)
class GroupEffects:
    """One grouping's effects given the data. Arrays are shaped (levels, effects)."""

    levels: "pd.Index[Any]"
    names: list[str]
    modes: Floats
    sd: Floats


@dataclass(frozen=True, eq=False)
class VarianceComponent:
    """The distribution of one grouping's effects."""

    names: list[str]
    covariance: Floats
    estimated: Floats
    """Which of the covariances are parameters, and not zero by assumption."""

    @property
    def sd(self) -> Floats:
        return np.asarray(np.sqrt(np.diagonal(self.covariance)))

    @property
    def correlation(self) -> Floats:
        """NaN where it is not estimated, or a variance is zero."""
        with np.errstate(invalid="ignore"):
            ratio = np.clip(self.covariance / np.outer(self.sd, self.sd), -1, 1)
        return np.where(self.estimated, ratio, np.nan)


@dataclass(frozen=True, eq=False)
class SmoothCurve:
    """A smooth's part of the linear predictor, over the range of its rows."""

    name: str
    term: str
    variable: str
    x: Floats
    value: Floats
    se: Floats
    """Bayesian, so that it allows for the bias of smoothing (Nychka, 1988)."""
    edf: float
    seen: Floats
    """The values of the variable in its rows."""
