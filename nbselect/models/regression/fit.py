"""What a regression needs from the method that fits it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from nbselect._utils.arrays import Bools, Floats
from nbselect.formula.response import Response
from nbselect.linalg.holdouts import Holdouts
from nbselect.models.regression.separation import Separation
from nbselect.solvers.solution import Stop


@dataclass(frozen=True, eq=False)
class TrainingFits:
    """The fits to a batch of training sets. `y` and `eta` are of the rows that each leaves out."""

    y: Response
    eta: Floats
    nuisance: Floats
    loglik: Floats
    """On the training rows; NaN unless it was asked for."""
    failed: Bools
    delicate: Bools
    """Members that are too ill-conditioned for the batch, and must be fitted by themselves."""
    separations: Mapping[int, Separation] = field(default_factory=dict)


class ResampledFits(NamedTuple):
    theta: Floats
    nuisance: Floats
    loglik: Floats
    separations: Mapping[int, Separation]


class RegressionFit(Protocol):
    """The estimates from all rows, and the way from them to those of other row weights."""

    theta: Floats
    """The coordinates in the regression's basis."""
    nuisance: Floats
    stop: Stop

    @property
    def separation(self) -> Separation | None: ...

    @property
    def is_exact(self) -> bool:
        """Whether the method itself can tell that only rounding error is left."""

    def covariance_root(self) -> Floats:
        """Of the coordinates, then of any shapes."""

    def without(self, holdouts: Holdouts, *, loglik: bool) -> TrainingFits: ...

    def resampled(self, counts: Floats, grams: Floats) -> ResampledFits:
        """`grams` holds Z' diag(counts) Z for the basis Z. None of them is near singular."""
