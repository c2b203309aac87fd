"""What the solvers need from a distribution."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.formula.response import Response

_SHAPE_STEP = 1e-4


class Derivatives(NamedTuple):
    """Of each row's log-likelihood, by the linear predictor and then by each shape."""

    value: Floats
    """Up to terms that no searched parameter changes."""
    first: list[Floats]
    second: list[list[Floats]]
    """The lower triangle, row by row."""


class Shape(NamedTuple):
    lower: float = -np.inf
    upper: float = np.inf


class Family(ABC):
    """`eta` is the linear predictor, shaped (members, rows).

    `nuisance` is shaped (members, count). It holds either the shapes, which are searched
    along with the coefficients, or one dispersion, which is found after them.
    """

    name: str
    link: str
    shapes: tuple[Shape, ...] = ()
    has_dispersion = False
    simpler: Sequence["Family"] = ()
    """Special cases, fitted first to give a starting point."""
    mean_range = (0.0, np.inf)
    can_hit_boundary = False
    """Whether the link can reach an impossible mean while the likelihood still rises."""
    is_concave = True
    """Whether the log-likelihood is concave in the linear predictor, at any fixed shapes."""
    limit_note = ""
    ladder: tuple[float, ...] = ()
    """Sizes through which the last shape is led, if it can run away to either side."""

    @property
    def nuisance_count(self) -> int:
        return len(self.shapes) + self.has_dispersion

    @property
    def has_one_peak(self) -> bool:
        """Whether a fit can do without scattered starts."""
        return self.is_concave

    @property
    @abstractmethod
    def description(self) -> str: ...

    @abstractmethod
    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives: ...

    @abstractmethod
    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats: ...

    @abstractmethod
    def mean(self, eta: Floats, nuisance: Floats) -> Floats: ...

    @abstractmethod
    def cdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        """P(Y <= y)."""

    @abstractmethod
    def rough_predictor(self, y: Response) -> Floats:
        """The linear predictor that would put the mean near each observation."""

    def scores(self, y: Response, eta: Floats, nuisance: Floats) -> list[Floats]:
        """The first derivatives alone, where that is quicker. It may overwrite `eta`."""
        return self.derivatives(y, eta, nuisance).first

    def rough_shapes(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        return np.zeros((len(eta), len(self.shapes)))

    def shapes_from(
        self, simpler: "Family", nuisance: Floats, y: Response, eta: Floats, weights: Floats
    ) -> Floats:
        """Starting shapes, given the fit of one of the `simpler` families."""
        return self.rough_shapes(y, eta, weights)

    def with_shape_held(self) -> "Family":
        """For a family with a ladder: the same, but a search leaves its last shape alone."""
        raise NotImplementedError

    def dispersion(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        """Its maximum-likelihood value for each member."""
        raise NotImplementedError

    def sd(self, y: Response, nuisance: Floats) -> Floats | None:
        """The standard deviation of each row, if the family is normal."""
        return None

    def pearson(self, y: Response, eta: Floats, nuisance: Floats) -> tuple[Floats, Floats] | None:
        """Pearson residuals and Fisher weights at unit dispersion, if this is a GLM."""
        return None

    def named(self, nuisance: Floats) -> dict[str, float]:
        """One member's `nuisance`, as users know it."""
        return {}


def with_shape(derivatives: Callable[[Floats], Derivatives], shape: Floats) -> Derivatives:
    """Add a shape by central differences: incomplete gamma functions have no closed form."""
    here, up, down = (derivatives(shape + step) for step in (0, _SHAPE_STEP, -_SHAPE_STEP))
    crossed = [(a - b) / (2 * _SHAPE_STEP) for a, b in zip(up.first, down.first, strict=True)]
    bend = (up.value - 2 * here.value + down.value) / _SHAPE_STEP**2
    slope = (up.value - down.value) / (2 * _SHAPE_STEP)
    return Derivatives(here.value, [*here.first, slope], [*here.second, [*crossed, bend]])


def total(values: Floats, weights: Floats) -> Floats:
    """Each member's weighted sum. A row of weight zero may hold any value, even NaN."""
    sums = np.einsum("...i,...i->...", values, weights)
    if np.isfinite(sums).all():
        return np.asarray(sums)
    return np.asarray(np.where(weights > 0, values * weights, 0).sum(axis=-1))
