"""Accelerated failure time families: log T = eta + scale * error."""

from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType
from typing import Self

import numpy as np

from nbselect._utils.arrays import Bools, Floats
from nbselect._utils.errors import NbselectError
from nbselect.families.domains import TIMES
from nbselect.families.family import (
    Derivatives,
    Family,
    Parameter,
    SpecialCase,
    total,
    unstack,
    with_shapes,
)
from nbselect.families.links import LINKS, POSITIVE, Link
from nbselect.families.log_time import (
    Curve,
    ErrorDistribution,
    ExtremeValue,
    LogGamma,
    Logistic,
    Side,
    StandardNormal,
)
from nbselect.formula.response import Response

# Each row's log-likelihood as a function of its error, given the error's shape.
Term = Callable[[Floats, Floats], Curve]
# Under heavy censoring or late entry, the likelihood can rise for ever as the times spread out.
_WIDEST = np.log(1e4)
_SCALE = Parameter("sigma", LINKS["log"], upper=_WIDEST)
_ZERO = np.zeros((1, 1))


class Lifetime(Family):
    """The nuisance parameters are the log of the scale, then the error's shape, if each is free."""

    domain = TIMES
    links = concave_links = ("log",)
    nuisance_parameters: tuple[Parameter, ...] = (_SCALE,)
    is_lifetime = True
    error: ErrorDistribution
    has_scale = True
    limit_note = (
        "The spread of log time runs to infinity, so the likelihood is a limit, and the "
        "coefficients mean nothing."
    )
    _holds_shape = False

    @classmethod
    def for_response(cls, link: str, y: Response) -> Self:
        once = y.upper is not None and np.ptp(y.values) == 0 and np.all(y.lower != y.upper)
        if once and cls.nuisance_parameters:
            raise NbselectError(
                f"Every row of {y.text} was inspected at one time, which cannot show the shape of "
                'a distribution. Use "exponential", or a binomial glm of which rows had failed.'
            )
        return cls(link)

    def _log_scale_and_shape(self, nuisance: Floats) -> tuple[Floats, Floats]:
        free = unstack(nuisance)
        return free[0] if self.has_scale else _ZERO, free[-1] if self.error.has_shape else _ZERO

    def _errors(self, y: Response, eta: Floats, nuisance: Floats) -> tuple[Floats, Floats]:
        """Each row's error, and its shape."""
        log_scale, shape = self._log_scale_and_shape(nuisance)
        return (np.log(y.values) - eta) * np.exp(-log_scale), shape

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        jacobian = self._log_scale_and_shape(nuisance)[0] + np.log(y.values)
        return np.asarray(self.error.log_density(*self._errors(y, eta, nuisance))[0] - jacobian)

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self.error.log_cdf(*self._errors(y, eta, nuisance))

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self.error.log_survival(*self._errors(y, eta, nuisance))

    def mean(self, eta: Floats, nuisance: Floats) -> Floats:
        log_scale, shape = self._log_scale_and_shape(nuisance)
        return np.asarray(np.exp(eta + self.error.log_mean(np.exp(log_scale), shape)))

    def quantile(self, y: Response, eta: Floats, nuisance: Floats, p: Floats | float) -> Floats:
        if (z := self.error.quantile(np.asarray(p))) is None:
            return super().quantile(y, eta, nuisance, p)
        return np.asarray(np.exp(eta + np.exp(self._log_scale_and_shape(nuisance)[0]) * z))

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        return self.chain_rule(self.error.log_density, 1.0, y, eta, nuisance)

    def tail_derivatives(
        self, y: Response, eta: Floats, nuisance: Floats, side: Side
    ) -> Derivatives:
        """Of `logsf` where `side` is 1, and of `logcdf` where it is -1, with every constant."""
        return self.chain_rule(partial(self.error.tail, side=side), 0.0, y, eta, nuisance)

    def chain_rule(
        self, term: Term, is_density: Bools | float, y: Response, eta: Floats, nuisance: Floats
    ) -> Derivatives:
        """From derivatives by the error z = (log T - eta) / scale to those by the parameters.

        Rows whose term `is_density` also get the Jacobian, 1 / scale.
        """
        log_scale, shape = self._log_scale_and_shape(nuisance)
        rate = np.exp(-log_scale)
        z = np.log(y.values) - eta
        if self.has_scale:
            z = z * rate

        def located(shape: Floats) -> Derivatives:
            value, first, second = term(z, shape)
            if not self.has_scale:
                return Derivatives(value, [-first], [[second]])
            crossed = first + z * second
            return Derivatives(
                value - is_density * log_scale,
                [-rate * first, -z * first - is_density],
                [[rate * rate * second], [rate * crossed, z * crossed]],
            )

        if self._holds_shape:
            return _with_held_shape(located(shape))
        # Incomplete gamma functions have no closed derivative by their shape.
        return with_shapes(located, [shape]) if self.error.has_shape else located(shape)

    def pearson(self, y: Response, eta: Floats, nuisance: Floats) -> None:
        """Under censoring, the expected information is unknown."""

    def rough_shapes(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        squares = (np.log(y.values) - eta) ** 2
        # Wide enough that no outlier starts far up an exponential wall.
        variance = np.maximum(
            total(squares, weights) / weights.sum(axis=1), squares.max(axis=1) / 25
        )
        return np.asarray(0.5 * np.log(variance)[:, None][:, : len(self.shapes)])


def _with_held_shape(derivatives: Derivatives) -> Derivatives:
    """No slope and a unit curvature, so that Newton's method leaves the shape where it is."""
    value, first, second = derivatives
    flat = np.zeros_like(value)
    return Derivatives(value, [*first, flat], [*second, [*[flat] * len(first), flat - 1]])


def _unit_sigma(named: Mapping[str, float]) -> list[float]:
    return [np.log(named["sigma"])]


def _unit_shape(named: Mapping[str, float]) -> list[float]:
    return [np.log(named["shape"])]


def _unit_q(named: Mapping[str, float]) -> list[float]:
    return [named["Q"] - 1]


def _unit_sigma_and_q(named: Mapping[str, float]) -> list[float]:
    return _unit_sigma(named) + _unit_q(named)


def _q_at_sigma(named: Mapping[str, float]) -> list[float]:
    return [named["Q"] - named["sigma"]]


def _zero_q(named: Mapping[str, float]) -> list[float]:
    return [named["Q"]]


class Exponential(Lifetime):
    name = name_on_log_scale = "exponential"
    title = "Exponential"
    error = ExtremeValue()
    nuisance_parameters = ()
    has_scale = False


class Weibull(Lifetime):
    name = name_on_log_scale = "weibull"
    title = "Weibull"
    error = ExtremeValue()
    special_cases = MappingProxyType({"exponential": SpecialCase(_unit_sigma)})

    def named(self, nuisance: Floats) -> dict[str, float]:
        return {**super().named(nuisance), "shape": float(np.exp(-nuisance[0]))}


class LogNormal(Lifetime):
    name = "lognormal"
    name_on_log_scale = "normal"
    title = "Lognormal"
    error = StandardNormal()


class LogLogistic(Lifetime):
    name = name_on_log_scale = "loglogistic"
    title = "Log-logistic"
    error = Logistic()


def _log_q(shape: Floats) -> Floats:
    return np.asarray(-0.5 * np.log(shape))


def _gamma_shape(log_q: Floats) -> Floats:
    return np.asarray(np.exp(-2 * log_q))


def _gamma_shape_slope(log_q: Floats) -> Floats:
    return -2 * _gamma_shape(log_q)


_LOG_Q = Link(_log_q, _gamma_shape, _gamma_shape_slope, means=POSITIVE, direction=-1)


class GammaLifetime(Lifetime):
    """exp(eta) is the mean, as in a gamma GLM with a log link. The shape is searched as log Q."""

    name = name_on_log_scale = "gamma"
    title = "Gamma"
    error = LogGamma(lambda log_q: (np.exp(log_q), np.exp(-log_q)))
    nuisance_parameters = (Parameter("shape", _LOG_Q, upper=_WIDEST),)
    has_scale = False
    special_cases = MappingProxyType({"exponential": SpecialCase(_unit_shape)})


class GeneralizedGamma(Lifetime):
    """The scale is sigma * sqrt(1 + Q^2), which stays finite as Q runs away."""

    name = name_on_log_scale = "gengamma"
    title = "Generalized gamma"
    error = LogGamma(lambda shape: (np.where(shape == 0, 1e-50, np.sinh(shape)), np.cosh(shape)))
    nuisance_parameters = (
        Parameter("scale", LINKS["log"]),
        # At |Q| = 11,000 the likelihood is within about 2e-7 a row of its limit.
        Parameter("Q", Link(np.arcsinh, np.sinh, np.cosh), lower=-10.0, upper=10.0),
    )
    special_cases = MappingProxyType(
        {
            "exponential": SpecialCase(_unit_sigma_and_q),
            "weibull": SpecialCase(_unit_q),
            "gamma": SpecialCase(_q_at_sigma),
            "normal": SpecialCase(_zero_q),
        }
    )
    simpler = (Weibull(), LogNormal(), GammaLifetime())
    ladder = (2.5, 2.8, 3.3, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0)
    limit_note = "The shape Q runs to infinity, so the limiting likelihood is used; k counts Q."

    def with_shape_held(self) -> Family:
        held = GeneralizedGamma()
        held._holds_shape = True
        return held

    def shapes_from(
        self, simpler: Family, nuisance: Floats, y: Response, eta: Floats, weights: Floats
    ) -> Floats:
        q = {
            "weibull": np.ones_like(nuisance),
            "lognormal": 0 * nuisance,
            "gamma": np.exp(nuisance),
        }
        shape = np.arcsinh(q[simpler.name])
        return np.hstack([nuisance + np.log(np.cosh(shape)), shape])

    def named(self, nuisance: Floats) -> dict[str, float]:
        scale, q = super().named(nuisance).values()
        return {"sigma": scale / float(np.hypot(1, q)), "Q": q}
