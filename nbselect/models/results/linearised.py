"""The distributions of new rows, to first order in the parameters: the delta method, written once.

Any function of a row's predictor and nuisance gets its error from here, row by row or summed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Protocol

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.differences import derivative
from nbselect.families.family import LOCATION, Family, stack
from nbselect.families.integrated import Integrated
from nbselect.families.links import POSITIVE, REALS, Interval
from nbselect.formula.response import Response
from nbselect.models.results.covariance import Covariance
from nbselect.models.results.prediction import scatter

STEP = 1e-5

Quantity = Callable[[Floats, Floats], Floats]
"""Of `eta` and `nuisance`, as a family takes them. Its last axes are (fits, rows)."""


class Argument(NamedTuple):
    """The predictor, or one nuisance parameter."""

    value: Floats
    """Shaped (fits, rows), or with one column if it is the same in every row."""
    gradient: Floats
    """Shaped (rows, its parameters), or with one row likewise."""
    parameters: slice | Ints
    """Its rows of the covariance's root."""
    step: Floats | float = STEP
    """For central differences."""
    bounds: Interval = REALS

    def moved(self, value: Floats, change: Floats) -> Floats:
        """One that is positive is moved on the log scale."""
        if self.bounds == POSITIVE:
            return np.where(value > 0, value * np.exp(change / value), value)
        return np.asarray(np.clip(value + change, *self.bounds))

    @classmethod
    def nuisance(
        cls, family: Family, index: int, value: Floats, gradient: Floats, first: int
    ) -> "Argument":
        """`first` is its first row in the covariance's root."""
        own, parameters = family.nuisance_parameters[index], slice(first, first + gradient.shape[1])
        if family.has_dispersion:
            return cls(value, gradient, parameters, STEP * value, POSITIVE)
        return cls(value, gradient, parameters, STEP, (own.lower, own.upper))

    @classmethod
    def location(
        cls, family: Family, eta: Floats, gradient: Floats, parameters: slice | Ints, unit: float
    ) -> "Argument":
        """`unit` is the size of a residual, in which an unbounded mean is measured."""
        power = family.link_function.power
        if power == 1 and family.mean_range == REALS:
            return cls(eta, gradient, parameters, STEP * unit)
        if not power:
            return cls(eta, gradient, parameters)
        bounds = REALS if family.is_normal else POSITIVE
        return cls(eta, gradient, parameters, STEP * (np.abs(eta) + 1e-300), bounds)

    def take(self, rows: Ints) -> "Argument":
        value, step = (
            part[:, rows] if isinstance(part, np.ndarray) and part.shape[1] > 1 else part
            for part in (self.value, self.step)
        )
        gradient = self.gradient[rows] if len(self.gradient) > 1 else self.gradient
        return Argument(np.asarray(value), gradient, self.parameters, step, self.bounds)


class Errors(NamedTuple):
    se: Floats
    df: Floats
    """Of the t distribution. It broadcasts against `se`."""


class KnownGroups(Protocol):
    """The effects of the groups that a fit has seen, whose errors rows of one group share."""

    def loadings(self, slopes: Sequence[Floats]) -> Floats:
        """Z'a, for each row a of the `slopes` by each argument."""

    def variance(self, loadings: Floats) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Linearised:
    """Of the `complete` rows of some table, under one fit or a batch."""

    family: Family
    """That of an outcome which is seen in full."""
    arguments: Sequence[Argument]
    covariance: Covariance
    complete: Bools
    typical: Response
    """One row with the average precision, since new rows come without weights."""
    known_variance: Floats | None = None
    """Of the predictors through known groups, shaped (places, places, 1, rows). The last arguments
    of an `Integrated` family are their spreads through the other groups."""
    groups: KnownGroups | None = None
    satterthwaite: Callable[[Floats, Floats], Floats] | None = None
    """The degrees of freedom, from a gradient by the predictor's parameters and a variance."""
    variance_correction: Floats | float = 1.0
    """What takes the bias out of a dispersion: n over the residual degrees of freedom."""

    @property
    def unbiased_values(self) -> list[Floats]:
        """The arguments about which intervals are formed."""
        if not self.family.has_dispersion:
            return self.values
        eta, dispersion = self.values
        return [eta, dispersion * self.variance_correction]

    @property
    def less_biased(self) -> tuple[Floats, Floats]:
        return as_arguments(self.unbiased_values)

    @property
    def eta(self) -> Floats:
        return self.arguments[0].value

    @property
    def values(self) -> list[Floats]:
        return [argument.value for argument in self.arguments]

    @property
    def of_outcomes(self) -> list[Floats]:
        """The arguments, with the known groups' effects integrated over too."""
        values = self.values
        if self.known_variance is None or not isinstance(self.family, Integrated):
            return values
        first = len(values) - self.family.spreads
        return [*values[:first], *self.family.widened(values[first:], self.known_variance)]

    def _known_pulls(self, slopes: Sequence[Floats]) -> dict[int, Floats]:
        """By argument, its covariance with a quantity through the known groups."""
        if self.known_variance is None:
            return {}
        places = self.family.places if isinstance(self.family, Integrated) else LOCATION
        return {
            place: np.asarray(sum(slopes[other] * v for other, v in zip(places, row, strict=True)))
            for place, row in zip(places, self.known_variance, strict=True)
        }

    def repeated(self, times: int) -> "Linearised":
        """Each row so many times in a run."""
        if times == 1:
            return self
        rows = np.repeat(np.arange(self.eta.shape[1]), times)
        eta, *others = (argument.take(rows) for argument in self.arguments)
        eta = eta._replace(value=self.eta[:, rows])
        known = None if self.known_variance is None else self.known_variance[..., rows]
        complete = np.repeat(self.complete, times)
        return replace(
            self, arguments=[eta, *others], complete=complete, known_variance=known, groups=None
        )

    def scattered(self, values: Floats) -> Floats:
        """Values of the complete rows, among NaN for the others."""
        return scatter(np.broadcast_to(values, self.eta.shape), self.complete)

    def at(self, function: Quantity, values: Sequence[Floats] | None = None) -> Floats:
        return function(*as_arguments(values or self.values))

    def sd(self, nuisance: Floats) -> Floats | None:
        return self.family.sd(self.typical, nuisance)

    def slopes(self, function: Quantity) -> list[Floats]:
        """By each argument."""
        values = self.values

        def moved(index: int, value: Floats) -> Floats:
            return self.at(function, [*values[:index], value, *values[index + 1 :]])

        slopes = [
            derivative(partial(moved, index), own.value, own.step)
            for index, own in enumerate(self.arguments)
        ]
        # A variance of zero cannot be moved, and has no error.
        return [slopes[0], *(np.where(np.isfinite(slope), slope, 0) for slope in slopes[1:])]

    # Row by row.

    def spread(self, function: Quantity) -> tuple[Floats, Floats, Floats]:
        """A quantity's value, error and degrees of freedom in all rows, NaN in incomplete ones."""
        se, df = self.errors(self.slopes(function))
        return self.scattered(self.at(function)), self.scattered(se), self.scattered_df(df)

    def scattered_df(self, df: Floats) -> Floats:
        if df.shape[1] == 1 or (df == df[:, :1]).all():
            return df[:, :1]
        return np.nan_to_num(self.scattered(df), nan=np.inf, posinf=np.inf)

    def variance_df(self) -> Floats:
        """For a normal family: those of the chi-square that is as precise as a row's variance."""

        def log_sd(eta: Floats, nuisance: Floats) -> Floats:
            sd = self.sd(nuisance)
            assert sd is not None
            return np.log(sd)

        return np.asarray(np.clip(0.5 / self.errors(self.slopes(log_sd)).se ** 2, 1, 1e12))

    def errors(self, slopes: Sequence[Floats]) -> Errors:
        covariance = self.covariance
        few = len(self.arguments) <= 3 and self.known_variance is None and covariance.lone is None
        if few or covariance.root.ndim == 3:
            variance = sum(map(np.multiply, slopes, self._pulls(slopes)))
            df = np.broadcast_to(covariance.df, len(self.eta))[:, None]
            return Errors(np.sqrt(np.maximum(variance, 0)), df)
        gradient = self._gradient(slopes)
        known = sum((slopes[at] * pull)[0] for at, pull in self._known_pulls(slopes).items())
        se, df = self._errors_of(gradient, known)
        return Errors(se[None], df[None])

    def steepest(self, slopes: Sequence[Floats]) -> list[Floats]:
        """How far each argument moves when the quantity rises by its standard error."""
        pulls = self._pulls(slopes)
        for at, pull in self._known_pulls(slopes).items():
            pulls[at] = pulls[at] + pull
        se = np.sqrt(np.maximum(sum(map(np.multiply, slopes, pulls)), 1e-300))
        return [pull / se for pull in pulls]

    def _gradient(self, slopes: Sequence[Floats]) -> Floats:
        gradient = np.zeros((self.eta.shape[1], len(self.covariance.root)))
        for slope, own in zip(slopes, self.arguments, strict=True):
            gradient[:, own.parameters] += slope.T * own.gradient
        return np.asarray(gradient)

    def _pulls(self, slopes: Sequence[Floats]) -> list[Floats]:
        """Each argument's covariance with the quantity."""
        return [np.asarray(sum(map(np.multiply, slopes, own))) for own in self._between]

    @cached_property
    def _between(self) -> list[list[Floats]]:
        """The covariance of each pair of arguments."""
        sides = [(own.gradient, own.parameters) for own in self.arguments]
        lower = [
            [self.covariance.between(*own, *other) for other in sides[: at + 1]]
            for at, own in enumerate(sides)
        ]
        places = range(len(sides))
        return [[lower[max(at, other)][min(at, other)] for other in places] for at in places]

    def _errors_of(self, gradient: Floats, known: Floats | float) -> Errors:
        root = self.covariance.of(gradient)
        variance = np.einsum("ij,ij->i", root, root) + known
        df = np.full(1, self.covariance.df)
        if self.satterthwaite:
            df = self.satterthwaite(gradient[:, self.arguments[0].parameters], variance)
        return Errors(np.sqrt(variance), np.where(np.isnan(df), np.inf, df))

    # Summed over the rows.

    def total(self, function: Quantity, weights: Floats) -> Floats:
        """A weighted sum, as a row of its value and its gradient. Such rows can be combined."""
        value = self.at(function, self.of_outcomes) @ weights
        slopes = [slope * weights for slope in self.slopes(function)]
        gradient = np.zeros((*value.shape, self.covariance.root.shape[-2]))
        for slope, own in zip(slopes, self.arguments, strict=True):
            summed = slope.sum(axis=-1, keepdims=True) if len(own.gradient) == 1 else slope
            gradient[..., own.parameters] += summed @ own.gradient
        by_groups = [self.groups.loadings(slopes)] if self.groups else []
        return np.concatenate([value[..., None], gradient, *by_groups], axis=-1)

    def errors_of_totals(self, totals: Floats) -> Errors:
        """From totals shaped (quantities, fits, entries), errors shaped (fits, quantities)."""
        root = self.covariance.root
        gradient, loadings = np.split(totals[..., 1:], [root.shape[-2]], axis=-1)
        if root.ndim == 3:
            df = np.broadcast_to(self.covariance.df, len(root))[:, None]
            return Errors(np.linalg.norm(gradient.swapaxes(0, 1) @ root, axis=-1), df)
        known = self.groups.variance(loadings[:, 0]) if self.groups else 0.0
        se, df = self._errors_of(gradient[:, 0], known)
        return Errors(se[None], df[None])


def as_arguments(values: Sequence[Floats]) -> tuple[Floats, Floats]:
    """The `eta` and `nuisance` that a family takes."""
    eta, *others = values
    return eta, stack(others) if others else np.zeros((len(eta), 0))


def typical_row(y: Response) -> Response:
    weights = None if y.weights is None or y.discrete else 1 / np.mean(1 / y.weights, keepdims=True)
    return Response(y.text, np.zeros(1), y.discrete, weights=weights)
