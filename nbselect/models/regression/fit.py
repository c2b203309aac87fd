"""What a regression needs from the method that fits it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.formula.response import Response
from nbselect.linalg.holdouts import Holdouts
from nbselect.models.regression.parts import HeldRows
from nbselect.models.results.refits import HeldOut
from nbselect.solvers.solution import Stop


class Limit(Protocol):
    """A maximum that is only approached, as some coefficients run to infinity."""

    @property
    def columns(self) -> Ints:
        """The coefficients that have no finite estimate."""

    @property
    def notes(self) -> list[str]: ...

    def directions(self) -> Floats:
        """As columns: the directions of the first parameters that nothing holds."""

    def take_limit(self, result: HeldOut, member: int, held: HeldRows) -> None: ...


@dataclass(frozen=True, eq=False)
class TrainingFits:
    """The fits to a batch of training sets, on the rows that each leaves out."""

    y: Response
    eta: Floats
    nuisance: Floats
    loglik: Floats
    """On the training rows; NaN unless it was asked for."""
    failed: Bools
    delicate: Bools
    """Members that are too ill-conditioned for the batch, and must be fitted by themselves."""
    separations: Mapping[int, Limit] = field(default_factory=dict)
    unpredictable: Bools | bool = False
    """Held-out rows that need a coefficient which their training set has lost."""
    aliased: Ints | int = 0


class ResampledFits(NamedTuple):
    theta: Floats
    nuisance: Floats
    loglik: Floats
    separations: Mapping[int, Limit]


class RegressionFit(Protocol):
    """The estimates from all rows, and the way from them to those of other row weights."""

    theta: Floats
    """The coordinates in the regression's basis."""
    nuisance: Floats
    """The dispersion, or the coordinates of the shapes."""
    stop: Stop

    @property
    def separation(self) -> Limit | None: ...

    @property
    def is_exact(self) -> bool:
        """Whether the method itself can tell that only rounding error is left."""

    def covariance_root(self) -> Floats:
        """Of the coordinates, then of any shapes."""

    def without(self, holdouts: Holdouts, *, loglik: bool) -> TrainingFits: ...

    def resampled(self, counts: Floats, grams: Floats) -> ResampledFits:
        """`grams` holds Z' diag(counts) Z for the basis Z. None of them is near singular."""
