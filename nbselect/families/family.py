"""The protocol of a response's distribution, with defaults that keep a new family small."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import MappingProxyType
from typing import NamedTuple, Self

import numpy as np

from nbselect._utils.arrays import Bools, Floats
from nbselect._utils.differences import Stencil, derivative
from nbselect.families.domains import Domain
from nbselect.families.links import LINKS, REALS, Interval, Link
from nbselect.formula.response import Response
from nbselect.linalg.blocks import Predictor

_STEP = 1e-4
LOCATION: tuple[int, ...] = (0,)
"""Some predictors by their places, where the location is first and the shapes follow."""


class Derivatives(NamedTuple):
    """Of each row's log-likelihood, by the linear predictor and then by each shape."""

    value: Floats
    """Up to terms that no searched parameter changes."""
    first: list[Floats]
    second: list[list[Floats]]
    """The lower triangle, row by row."""

    def bend(self, one: int, other: int) -> Floats:
        return self.second[max(one, other)][min(one, other)]

    def times(self, weights: Floats | None) -> "Derivatives":
        if weights is None:
            return self
        first, *second = ([part * weights for part in row] for row in (self.first, *self.second))
        return Derivatives(self.value * weights, first, second)


class Parameter(NamedTuple):
    """Solvers see `link.predictor` of it, and keep that between `lower` and `upper`."""

    name: str
    link: Link
    lower: float = -np.inf
    upper: float = np.inf
    longest_step: float = 1.5
    lower_note: str = ""
    upper_note: str = ""
    """What to tell the user when it ends on that bound, in place of the family's `limit_note`."""
    responsive: Interval = REALS
    """Beyond this the likelihood is too flat for the slopes of a formula to start there."""
    shares_design: bool = False
    """Whether its predictor has the columns of the location's, with coefficients of its own."""


@dataclass(frozen=True)
class SpecialCase:
    """How a family becomes a simpler one."""

    restriction: Callable[[Mapping[str, float]], list[float]] | None = None
    """Functions of the `named` parameters that are then zero, if a Wald test of them holds."""
    boundaries: int = 0
    """How many parameters are then on a boundary."""
    by_cell: bool = False
    """Whether it is one only where the larger model fits each cell of the smaller one freely."""


class Family(ABC):
    """A distribution for each row, for a batch of fits (its members) at once.

    `eta` is the linear predictor, shaped (members, rows). `nuisance` holds the predictors of the
    `nuisance_parameters`, shaped (members, count), or (members, count, rows) if they vary.
    """

    name: str
    title: str
    domain: Domain
    links: tuple[str, ...]
    """The names of those that it allows. The default comes first."""
    link: str
    nuisance_parameters: tuple[Parameter, ...] = ()
    has_dispersion: bool = False
    """Whether they are one dispersion, found after the coefficients. If not they are shapes,
    searched along with the coefficients."""
    takes_weights: bool = False
    """Whether its methods allow for the response's weights."""
    takes_dispersion: bool = False
    """Whether its first nuisance parameter is a dispersion, whose log can have a formula."""
    takes_zero_model: bool = False
    """Whether it is of counts, whose zeros can be inflated or have a hurdle."""

    # What kind of model it makes.
    is_glm: bool = False
    """Whether standard errors come from the coefficients' expected information, as in R's glm.
    If not they come from the observed information, shapes included."""
    is_normal: bool = False
    is_lifetime: bool = False
    has_classes: bool = False
    """Whether the response is one of several classes, each of which gets a probability."""
    mean_uses_shapes: bool = False
    location_name: str = ""
    """What its coefficients are marked with, if some shapes share its design."""
    assumes_no_overdispersion: bool = False
    """Whether the dispersion is fixed at one, so that c-hat applies."""
    without_overdispersion: "Family | None" = None
    """The family that it adds overdispersion to."""
    name_on_log_scale: str | None = None
    """If a log link only shifts log(y): the name by which nesting knows that distribution."""
    special_cases: Mapping[str, SpecialCase] = MappingProxyType({})

    # What its likelihood is like, for the solvers.
    concave_links: tuple[str, ...] = ()
    """Under which the log-likelihood is concave in the linear predictor, at any fixed shapes."""
    shapes_make_peaks: bool = False
    """Whether the shapes can give even a concave family a second maximum."""
    rarely_has_peaks: bool = False
    """Whether, though not concave, it is searched as lightly as a family that is."""
    gives_up_rows: bool = False
    """Whether a far row loses its pull on the fit. The first shape is then the log of a scale."""
    is_mixture: bool = False
    """Whether the last shape and the others can explain the same zeros, each making a peak."""
    can_hit_boundary: bool = False
    """Whether the link can reach an impossible mean while the likelihood still rises."""
    can_separate: bool = True
    """Whether the predictor can run to infinity as it fits some outcomes with certainty."""
    simpler: Sequence["Family"] = ()
    """Special cases, fitted first to give a starting point."""
    ladder: tuple[float, ...] = ()
    """Sizes through which the last shape is led, if it can run away to either side."""
    limit_note: str = ""
    """What to tell the user when a shape ends on a bound."""

    def __init__(self, link: str | None = None) -> None:
        self.link = link or self.links[0]

    @classmethod
    def for_response(cls, link: str, y: Response) -> Self:
        return cls(link)

    @property
    def description(self) -> str:
        return f"{self.title} lifetimes" if self.is_lifetime else f"{self.title}, {self.link} link"

    @property
    def link_function(self) -> Link:
        return LINKS[self.link]

    @property
    def mean_range(self) -> Interval:
        return self.domain.bounds

    @property
    def shapes(self) -> tuple[Parameter, ...]:
        return () if self.has_dispersion else self.nuisance_parameters

    @property
    def nuisance_count(self) -> int:
        return len(self.nuisance_parameters)

    @property
    def is_linear(self) -> bool:
        return self.is_normal and self.link == "identity"

    @property
    def is_concave(self) -> bool:
        return self.link in self.concave_links

    @property
    def has_one_peak(self) -> bool:
        """Whether a fit can do without scattered starts."""
        return self.is_concave and not self.shapes_make_peaks

    @property
    def may_stop_short(self) -> bool:
        """False if the solver is sure to reach the maximum."""
        return not (self.assumes_no_overdispersion and self.is_concave)

    def named(self, nuisance: Floats) -> dict[str, float]:
        """One member's constant `nuisance`, as users know it."""
        pairs = zip(self.nuisance_parameters, nuisance, strict=True)
        with np.errstate(divide="ignore"):
            return {parameter.name: float(parameter.link.mean(at)) for parameter, at in pairs}

    # The distribution.

    @abstractmethod
    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats: ...

    @abstractmethod
    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        """log P(Y <= y)."""

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        """log P(Y > y)."""
        return np.log(-np.expm1(np.minimum(self.logcdf(y, eta, nuisance), 0)))

    def cdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.exp(self.logcdf(y, eta, nuisance))

    def mean(self, eta: Floats, nuisance: Floats) -> Floats:
        return self.link_function.mean(eta)

    def mean_of(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        """The mean of rows whose trials are known."""
        return self.mean(eta, nuisance)

    def sd(self, y: Response, nuisance: Floats) -> Floats | None:
        """The standard deviation of each row, if the family is normal."""
        return None

    def quantile(self, y: Response, eta: Floats, nuisance: Floats, p: Floats | float) -> Floats:
        """The least value with P(Y <= value) >= p. Only the trials and weights of `y` are read."""

        def reached(trial: Response) -> Bools:
            return np.asarray(self.logcdf(trial, eta, nuisance) >= np.log(p))

        blank = np.zeros(np.broadcast_shapes(eta.shape, np.shape(p)))
        with np.errstate(all="ignore"):
            found = self.domain.least(reached, replace(y, values=blank))
            undefined = np.isnan(self.logcdf(replace(y, values=found), eta, nuisance) + p)
        return np.where(undefined, np.nan, found)

    def sample(
        self, y: Response, eta: Floats, nuisance: Floats, random: np.random.Generator
    ) -> Floats:
        """One draw for each element of `eta`."""
        return self.quantile(y, eta, nuisance, random.random(eta.shape))

    # Fitting.

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        """By central differences of `logpdf`, unless the family knows better."""

        def by_predictor(*shapes: Floats) -> Derivatives:
            at = stack(shapes) if shapes else nuisance
            around = Stencil(lambda value: self.logpdf(y, value, at), eta, _STEP)
            return Derivatives(around.centre, [around.slope()], [[around.second()]])

        return with_shapes(by_predictor, unstack(nuisance)[: len(self.shapes)])

    def by_predictor(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        """By the linear predictor alone, with the shapes held; the value is as in `derivatives`."""
        value, first, second = self.derivatives(y, eta, nuisance)
        return Derivatives(value, first[:1], second[:1])

    def laplace_derivatives(
        self, y: Response, eta: Floats, nuisance: Floats
    ) -> tuple[Derivatives, list[Floats]]:
        """`derivatives`, and those of `second[0][0]` by the predictor and then by each shape."""
        at = [eta, *unstack(nuisance)[: len(self.shapes)]]

        def bend(index: int, value: Floats) -> Floats:
            predictor, *shapes = (value if i == index else part for i, part in enumerate(at))
            found = self.by_predictor(y, predictor, stack(shapes) if shapes else nuisance)
            return found.second[0][0]

        # A power of the mean may be of any size, and must keep its sign.
        relative = self.link_function.power and self.mean_range != REALS
        steps = [_STEP * np.abs(eta) if relative else _STEP, *[_STEP] * len(self.shapes)]
        third = [derivative(partial(bend, i), at[i], step) for i, step in enumerate(steps)]
        return self.derivatives(y, eta, nuisance), third

    def trace_slopes(
        self,
        y: Response,
        eta: Floats,
        nuisance: Floats,
        third: list[Floats],
        places: tuple[int, ...],
        matrices: Floats,
    ) -> list[Floats]:
        """Of sum(V_ab l_ab) by each predictor, for a and b among the `places`.

        `matrices` holds each row's V on its first two axes. `third` is of `laplace_derivatives`.
        """
        slopes = [matrices[0, 0] * each if places[0] == 0 else 0 * eta for each in third]
        for place, row in zip(places, matrices, strict=True):
            if place == 0:
                continue
            above, below = (
                self.derivatives(y, *moved(eta, nuisance, (place,), [step]))
                for step in (_STEP, -_STEP)
            )
            for other, entry in zip(places, row, strict=True):
                # A pair with the location stands for its mirror image too.
                share = entry / (2 * _STEP if other else _STEP)
                for by, slope in enumerate(slopes):
                    slope += share * (above.bend(other, by) - below.bend(other, by))
        return slopes

    def scores(self, y: Response, eta: Floats, nuisance: Floats) -> list[Floats]:
        """The first derivatives alone, where that is quicker. It may overwrite `eta`."""
        return self.derivatives(y, eta, nuisance).first

    def information(
        self, y: Response, eta: Floats, nuisance: Floats, weights: Floats, location: Predictor
    ) -> Floats | None:
        """That of all its parameters, if it has a quicker way to it than `derivatives` gives."""
        return None

    def pearson(self, y: Response, eta: Floats, nuisance: Floats) -> tuple[Floats, Floats] | None:
        """Each row's score over the root of its information, and that information.

        For a GLM these are the Pearson residuals and Fisher weights at unit dispersion. A family
        that does not know its expected information gives the size of the observed.
        """
        _, first, second = self.by_predictor(y, eta, nuisance)
        information = np.maximum(np.abs(second[0][0]), 1e-300)
        return first[0] / np.sqrt(information), information

    def deviance(self, y: Response, eta: Floats, nuisance: Floats) -> float:
        """Of one GLM: twice what a perfect fit would gain, at unit dispersion."""
        low, high = self.mean_range
        perfect = self.link_function.predictor(np.clip(y.values, low + 1e-100, high * (1 - 1e-16)))
        values = (self.by_predictor(y, at, nuisance).value for at in (perfect[None], eta))
        return float(2 * np.subtract(*values).sum())

    def dispersion(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        """Its maximum-likelihood value for each member, if it `has_dispersion`."""
        raise NotImplementedError

    def log_normaliser(self, log_precision: Floats) -> list[Floats]:
        """If it `has_dispersion`: the term of a row's log density that holds only the precision
        (weight / dispersion), and its two derivatives by the log of that."""
        return [log_precision / 2, np.array(0.5), np.array(0.0)]

    def with_free_dispersion(self) -> "Family":
        """The same distribution, with any dispersion as a shape that is searched for."""
        return self

    def freed(self, nuisance: Floats) -> Floats:
        """Its nuisance as `with_free_dispersion` takes it."""
        power = self.has_dispersion and self.nuisance_parameters[0].link.power
        return np.log(nuisance) / power if power else nuisance

    def unfreed(self, shapes: Floats) -> Floats:
        """The reverse of `freed`."""
        power = self.has_dispersion and self.nuisance_parameters[0].link.power
        return np.exp(shapes * power) if power else shapes

    def rough_predictor(self, y: Response) -> Floats:
        """The linear predictor that would put the mean near each observation."""
        return self.link_function.predictor(y.values)

    def rough_shapes(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        return np.zeros((len(eta), len(self.shapes)))

    def dispersed_shapes(self, y: Response) -> Floats:
        """Shapes so wide that a search from them can give up an outlying row."""
        return np.zeros(len(self.shapes))

    def shapes_from(
        self, simpler: "Family", nuisance: Floats, y: Response, eta: Floats, weights: Floats
    ) -> Floats:
        """Starting shapes, given the fit of one of the `simpler` families."""
        return self.rough_shapes(y, eta, weights)

    def with_shape_held(self) -> "Family":
        """For a family with a ladder: the same, but a search leaves its last shape alone."""
        raise NotImplementedError


def by_row(nuisance: Floats) -> Floats:
    """Shaped (members, count, rows), with one row for all if the parameters are constant."""
    return nuisance if nuisance.ndim == 3 else nuisance[..., None]


def unstack(nuisance: Floats) -> list[Floats]:
    """One array for each parameter, which broadcasts against (members, rows).

    One that is the same in every row has one column, so that its special functions stay cheap.
    """
    parameters = by_row(nuisance).swapaxes(0, 1)
    if parameters.shape[-1] <= 1:
        return list(parameters)
    return [values[:, :1] if _is_constant(values) else values for values in parameters]


def _is_constant(values: Floats) -> bool:
    return all((part == part[:, :1]).all() for part in (values[:1], values))


def stack(parameters: Sequence[Floats]) -> Floats:
    """The reverse of `unstack`."""
    return np.stack(np.broadcast_arrays(*parameters), axis=1)


def moved(
    eta: Floats, nuisance: Floats, places: Sequence[int], moves: Sequence[Floats | float]
) -> tuple[Floats, Floats]:
    """A family's arguments, with something added to the predictors at some places."""
    predictors = [eta, *by_row(nuisance).swapaxes(0, 1)]
    for place, move in zip(places, moves, strict=True):
        predictors[place] = predictors[place] + move
    shapes = stack(predictors[1:]) if any(places) else nuisance
    if len(predictors[0]) < len(shapes):
        predictors[0] = predictors[0].repeat(len(shapes), axis=0)
    return predictors[0], shapes


def with_shapes(derivatives: Callable[..., Derivatives], shapes: Sequence[Floats]) -> Derivatives:
    """Extend `derivatives(*shapes)` to the shapes themselves, by central differences."""
    if not shapes:
        return derivatives()

    def by_the_others(last: Floats) -> Derivatives:
        return with_shapes(lambda *others: derivatives(*others, last), shapes[:-1])

    around = Stencil(by_the_others, shapes[-1], _STEP)
    value, first, second = around.centre
    crossed = [around.slope(partial(_first, index)) for index in range(len(first))]
    slope = around.slope(lambda at: at.value)
    bend = around.second(lambda at: at.value)
    return Derivatives(value, [*first, slope], [*second, [*crossed, bend]])


def _first(index: int, derivatives: Derivatives) -> Floats:
    return derivatives.first[index]


def total(values: Floats, weights: Floats) -> Floats:
    """Each member's weighted sum. A row of weight zero may hold any value, even NaN."""
    sums = np.einsum("...i,...i->...", values, weights)
    if np.isfinite(sums).all():
        return np.asarray(sums)
    return np.asarray(np.where(weights > 0, values * weights, 0).sum(axis=-1))
