"""Counts whose zeros have a model of their own: zero inflation, and the hurdle.

Each adds a last shape z, the logit of a probability p. Below, g is the base's log-likelihood of
a row, h is that of a zero, and subscripts are derivatives by the base's parameters. Both rely on
the `value` of the base's derivatives being exact at a zero.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect.families.derived import Derived
from nbselect.families.domains import trials_of
from nbselect.families.family import Derivatives, Family, Parameter, SpecialCase, total, unstack
from nbselect.families.links import LINKS
from nbselect.formula.response import Response

# At this logit, a million rows move the log-likelihood by under 1e-7.
_NO_ZEROS = -30.0
# A zero whose log-odds of being an extra one pass this is certainly one.
_SURE = 200.0

Third = list[Floats] | None
OfBase = Callable[[Response], tuple[Derivatives, Third]]


class _ZeroModel(Derived):
    argument: ClassVar[str]
    """The argument of `glm` that asks for it, which also names its shape."""
    _limit_note: ClassVar[str]

    assumes_no_overdispersion = False
    without_overdispersion = None
    takes_zero_model = False
    mean_uses_shapes = True

    def __init__(self, base: Family) -> None:
        super().__init__(base)
        self.name = self._named(base.name)
        zeros = Parameter(
            self.argument,
            LINKS["logit"],
            lower=_NO_ZEROS,
            lower_note=self._limit_note,
            responsive=(-3.0, 3.0),
        )
        self.nuisance_parameters = (*base.shapes, zeros)
        self.special_cases = {self._named(name): how for name, how in base.special_cases.items()}
        self.simpler = [base]

    @property
    def description(self) -> str:
        return f"{self.base.description}, with {self.argument.replace('_', ' ')}"

    def _named(self, base: str) -> str:
        return f"{base} with {self.argument}"

    def named(self, nuisance: Floats) -> dict[str, float]:
        return self.base.named(nuisance[:-1]) | {self.argument: float(special.expit(nuisance[-1]))}

    def dispersed_shapes(self, y: Response) -> Floats:
        return np.append(self.base.dispersed_shapes(y), 0.0)

    def rough_shapes(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        return self.shapes_from(self.base, self.base.rough_shapes(y, eta, weights), y, eta, weights)

    def shapes_from(
        self, simpler: Family, nuisance: Floats, y: Response, eta: Floats, weights: Floats
    ) -> Floats:
        share = self._best_share(y, eta, nuisance, weights * y.weight)
        return np.column_stack([nuisance, np.clip(special.logit(share), _NO_ZEROS, -_NO_ZEROS)])

    @abstractmethod
    def _best_share(self, y: Response, eta: Floats, shapes: Floats, weights: Floats) -> Floats:
        """The constant p that suits the base's parameters best."""

    def by_predictor(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        def of_base(at: Response) -> tuple[Derivatives, Third]:
            return self.base.by_predictor(at, eta, nuisance[:, :-1]), None

        return self._weighted(of_base, y, nuisance, by_logit=False)[0]

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        def of_base(at: Response) -> tuple[Derivatives, Third]:
            return self.base.derivatives(at, eta, nuisance[:, :-1]), None

        return self._weighted(of_base, y, nuisance, by_logit=True)[0]

    def laplace_derivatives(
        self, y: Response, eta: Floats, nuisance: Floats
    ) -> tuple[Derivatives, list[Floats]]:
        def of_base(at: Response) -> tuple[Derivatives, Third]:
            return self.base.laplace_derivatives(at, eta, nuisance[:, :-1])

        return self._weighted(of_base, y, nuisance, by_logit=True)

    def _weighted(
        self, of_base: OfBase, y: Response, nuisance: Floats, *, by_logit: bool
    ) -> tuple[Derivatives, list[Floats]]:
        found, third = self._combined(of_base, _unweighted(y), _logit(nuisance), by_logit)
        if y.weights is not None:
            third = [part * y.weights for part in third]
        return found.times(y.weights), third

    @abstractmethod
    def _combined(
        self, of_base: OfBase, y: Response, logit: Floats, by_logit: bool
    ) -> tuple[Derivatives, list[Floats]]:
        """From the base's derivatives, and its third ones if it gives any."""


class ZeroInflated(_ZeroModel):
    """An extra zero with probability p, and otherwise a draw from the base (Lambert, 1992)."""

    argument = "zero_inflation"
    _limit_note = "No zero inflation is left; k still counts its parameters."
    is_mixture = True

    def __init__(self, base: Family) -> None:
        super().__init__(base)
        without = {base.name: SpecialCase(), **base.special_cases}
        self.special_cases = dict(self.special_cases) | {
            name: SpecialCase(boundaries=how.boundaries + 1) for name, how in without.items()
        }

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        logit = _logit(nuisance)
        own = self.base.logpdf(_unweighted(y), eta, nuisance[:, :-1])
        either = np.maximum(own, logit) + np.log1p(np.exp(-np.abs(own - logit)))
        return np.asarray((np.where(y.values == 0, either, own) - _softplus(logit)) * y.weight)

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        logit = _logit(nuisance)
        either = np.logaddexp(logit, self.base.logcdf(y, eta, nuisance[:, :-1]))
        return np.where(y.values < 0, -np.inf, either - _softplus(logit))

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        above = self.base.logsf(y, eta, nuisance[:, :-1]) - _softplus(_logit(nuisance))
        return np.where(y.values < 0, 0, above)

    def mean(self, eta: Floats, nuisance: Floats) -> Floats:
        return np.asarray(special.expit(-_logit(nuisance)) * self.base.mean(eta, nuisance[:, :-1]))

    def _best_share(self, y: Response, eta: Floats, shapes: Floats, weights: Floats) -> Floats:
        """The log-likelihood is concave in p. Its slope is zero where sum 1 / (p + f / (1 - f)),
        over the zeros of base probability f, equals the other rows' count over 1 - p."""
        if not len(zeros := np.flatnonzero(y.values == 0)):
            return np.zeros(len(eta))
        own = self.base.logpdf(_unweighted(y).take(zeros), eta[:, zeros], shapes)
        odds = 1 / np.expm1(np.maximum(-own, 1e-300))
        others = weights @ (y.values > 0)
        low, high = np.full((2, len(eta)), [[_NO_ZEROS], [-_NO_ZEROS]])
        for _ in range(10):
            middle = (low + high) / 2
            share = special.expit(middle)
            rises = total(1 / (share[:, None] + odds), weights[:, zeros]) * (1 - share) > others
            low, high = np.where(rises, middle, low), np.where(rises, high, middle)
        return np.where(low > _NO_ZEROS, special.expit(low), 0)

    def _combined(
        self, of_base: OfBase, y: Response, logit: Floats, by_logit: bool
    ) -> tuple[Derivatives, list[Floats]]:
        """With w the chance that the row is the base's, and v = w (1 - w):
        l_a = w g_a, l_ab = w g_ab + v g_a g_b, l_z = 1 - w - p and l_az = -v g_a."""
        (value, first, second), third = of_base(y)
        zero = (y.values == 0).astype(float)
        value = np.maximum(value, logit + np.where(zero, -_SURE, -np.inf))
        odds = logit - value
        odds *= zero
        np.exp(odds, out=odds)
        odds *= zero
        total_odds = 1 + odds
        value += np.log(total_odds)
        value -= _softplus(logit)
        own = 1 / total_odds
        extra = odds * own
        doubt = extra * own
        pulls = [doubt * slope for slope in first]
        found = Derivatives(
            value,
            [own * slope for slope in first],
            [
                [own * bend + pull * slope for bend, slope in zip(row, first, strict=False)]
                for row, pull in zip(second, pulls, strict=True)
            ],
        )
        if by_logit:
            share = special.expit(logit)
            found.first.append(extra - share)
            found.second.append([*map(np.negative, pulls), doubt - share * (1 - share)])
        if third is None:
            return found, []
        by_odds = doubt * second[0][0] + (extra - own) * pulls[0] * first[0]
        twice = 2 * pulls[0]
        parts = zip(third, first, second, strict=True)
        return found, [*(own * t + by_odds * g + twice * row[0] for t, g, row in parts), -by_odds]


class Hurdle(_ZeroModel):
    """A zero with probability p, and otherwise a draw from the base given that it is above zero
    (Mullahy, 1986). `trials` are those of rows that come without any."""

    argument = "hurdle"
    _limit_note = "There are no zeros, so this is the truncated model; k still counts the hurdle."

    def __init__(self, base: Family, trials: float | None = None) -> None:
        super().__init__(base)
        self._trials = trials

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        logit = _logit(nuisance)
        own = self.base.logpdf(_unweighted(y), eta, nuisance[:, :-1])
        own = own - np.log(self._above_zero(y, eta, nuisance))
        return np.asarray((np.where(y.values == 0, logit, own) - _softplus(logit)) * y.weight)

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        logit = _logit(nuisance)
        either = np.logaddexp(logit, np.log(-np.expm1(self._truncated_logsf(y, eta, nuisance))))
        return np.where(y.values < 0, -np.inf, either - _softplus(logit))

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        above = self._truncated_logsf(y, eta, nuisance) - _softplus(_logit(nuisance))
        return np.where(y.values < 0, 0, above)

    def mean(self, eta: Floats, nuisance: Floats) -> Floats:
        trials = None if self._trials is None else np.array([self._trials])
        return self.mean_of(Response("", np.zeros(1), True, trials), eta, nuisance)

    def mean_of(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        mean = self.base.mean(eta, nuisance[:, :-1])
        # As the base's mean vanishes, every count above zero is a one.
        least = 1 / trials_of(y)
        truncated = np.where(mean < 1e-200, least, mean / self._above_zero(y, eta, nuisance))
        return np.asarray(special.expit(-_logit(nuisance)) * truncated)

    def _above_zero(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return np.asarray(-np.expm1(self.base.by_predictor(_zeros(y), eta, nuisance[:, :-1]).value))

    def _truncated_logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        above, at_zero = (self.base.logsf(at, eta, nuisance[:, :-1]) for at in (y, _zeros(y)))
        return np.where(y.values > 0, np.minimum(above - at_zero, 0), 0 * eta)

    def _best_share(self, y: Response, eta: Floats, shapes: Floats, weights: Floats) -> Floats:
        return np.asarray(weights @ (y.values == 0) / weights.sum(axis=-1))

    def _combined(
        self, of_base: OfBase, y: Response, logit: Floats, by_logit: bool
    ) -> tuple[Derivatives, list[Floats]]:
        """Above zero, with r = e^h / (1 - e^h):
        l_a = g_a + r h_a and l_ab = g_ab + r h_ab + r (1 + r) h_a h_b, and l_az = 0."""
        own, third = of_base(y)
        at_zero, third_at_zero = of_base(_zeros(y))
        zero = y.values == 0
        above = -np.expm1(np.minimum(at_zero.value, -1e-200))
        odds = np.exp(at_zero.value) / above
        pulls = [odds * slope for slope in at_zero.first]
        wider = [pull + slope for pull, slope in zip(pulls, at_zero.first, strict=True)]

        def counted(values: Floats) -> Floats:
            """A zero says nothing of the base, whatever its mean there."""
            np.copyto(values, 0.0, where=zero)
            return values

        found = Derivatives(
            counted(own.value - np.log(above)) + (logit * zero - _softplus(logit)),
            [counted(slope + pull) for slope, pull in zip(own.first, pulls, strict=True)],
            [
                [counted(g + odds * h + pull * w) for g, h, w in zip(*rows, wider, strict=False)]
                for *rows, pull in zip(own.second, at_zero.second, pulls, strict=True)
            ],
        )
        nothing = np.zeros_like(found.value)
        if by_logit:
            share = special.expit(logit)
            found.first.append(nothing + (zero - share))
            found.second.append([*[nothing] * len(pulls), nothing - share * (1 - share)])
        if third is None or third_at_zero is None:
            return found, []
        by_zero = odds * at_zero.second[0][0] + pulls[0] * (wider[0] + pulls[0])
        twice = 2 * wider[0]
        parts = zip(third, third_at_zero, wider, at_zero.second, strict=True)
        twists = [counted(g + odds * (h + twice * row[0]) + by_zero * w) for g, h, w, row in parts]
        return found, [*twists, nothing]


def _logit(nuisance: Floats) -> Floats:
    return unstack(nuisance[:, -1:])[0]


def _softplus(logit: Floats) -> Floats:
    """-log(1 - p)."""
    return np.asarray(np.maximum(logit, 0) + np.log1p(np.exp(-np.abs(logit))))


def _unweighted(y: Response) -> Response:
    return y if y.weights is None else replace(y, weights=None)


def _zeros(y: Response) -> Response:
    return replace(y, values=np.zeros(y.values.shape[-1]), weights=None)
