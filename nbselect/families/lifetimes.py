"""Accelerated failure time families: log T = eta + scale * error, with right censoring."""

from abc import abstractmethod

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect.families.family import Derivatives, Family, Shape, total, with_shape
from nbselect.families.special import LOG_ROOT_TWO_PI, log_gamma_tail, stirling_error
from nbselect.formula.response import Response

# The log density of the error, and its first two derivatives.
Curve = tuple[Floats, Floats, Floats]


class Lifetime(Family):
    link = "log"
    title: str
    shapes: tuple[Shape, ...] = (Shape(),)
    """The first is the log of the scale."""

    @property
    def description(self) -> str:
        return f"{self.title} lifetimes"

    @abstractmethod
    def _density(self, z: Floats, shape: Floats) -> Curve: ...

    @abstractmethod
    def _log_survival(self, z: Floats, shape: Floats) -> Floats: ...

    def _log_scale(self, nuisance: Floats) -> Floats:
        return nuisance[:, :1]

    def _rows(self, y: Response, z: Floats, shape: Floats) -> Curve:
        """Each row's contribution: the density if observed, the survival if censored."""
        value, first, second = self._density(z, shape)
        if y.events is not None:
            censored = (..., ~y.events) if y.events.ndim == 1 else ~y.events
            at = (
                np.broadcast_to(shape, z.shape)[censored]
                if y.events.ndim > 1 and shape.size
                else shape
            )
            survival = self._log_survival(z[censored], at)
            slope = first[censored]
            # So far out that the tail underflows, the hazard is the slope of the log density.
            survival = np.where(np.isneginf(survival), value[censored] - np.log(-slope), survival)
            hazard = np.where(survival < -1e7, -slope, np.exp(value[censored] - survival))
            bend = np.where(survival < -1e4, second[censored], -hazard * (slope + hazard))
            value[censored], first[censored] = survival, -hazard
            second[censored] = np.where(hazard > 0, bend, 0)
        return value, first, second

    def _located(self, y: Response, eta: Floats, log_scale: Floats, shape: Floats) -> Derivatives:
        """By the linear predictor and the log of the scale."""
        rate = np.exp(-log_scale)
        z = (np.log(y.values) - eta) * rate
        value, first, second = self._rows(y, z, shape)
        observed = 1.0 if y.events is None else y.events
        crossed = first + z * second
        return Derivatives(
            value - observed * log_scale,
            [-rate * first, -z * first - observed],
            [[rate * rate * second], [rate * crossed, z * crossed]],
        )

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        return self._located(y, eta, nuisance[:, :1], nuisance[:, 1:])

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        log_time, log_scale = np.log(y.values), self._log_scale(nuisance)
        value = self._rows(y, (log_time - eta) * np.exp(-log_scale), nuisance[:, -1:])[0]
        return np.asarray(value - (log_scale + log_time) * (1 if y.events is None else y.events))

    def cdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        z = (np.log(y.values) - eta) * np.exp(-self._log_scale(nuisance))
        return -np.expm1(self._log_survival(z, nuisance[:, -1:]))

    def rough_predictor(self, y: Response) -> Floats:
        return np.log(y.values)

    def rough_shapes(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        squares = (np.log(y.values) - eta) ** 2
        # Wide enough that no outlier starts far up an exponential wall.
        variance = np.maximum(
            total(squares, weights) / weights.sum(axis=1), squares.max(axis=1) / 25
        )
        return np.asarray(0.5 * np.log(variance)[:, None][:, : len(self.shapes)])

    def named(self, nuisance: Floats) -> dict[str, float]:
        return {"sigma": float(np.exp(nuisance[0]))}


class Weibull(Lifetime):
    name, title = "weibull", "Weibull"

    def _density(self, z: Floats, shape: Floats) -> Curve:
        hazard = np.exp(z)
        return z - hazard, 1 - hazard, -hazard

    def _log_survival(self, z: Floats, shape: Floats) -> Floats:
        return -np.exp(z)

    def _rows(self, y: Response, z: Floats, shape: Floats) -> Curve:
        hazard, observed = np.exp(z), 1.0 if y.events is None else y.events
        return observed * z - hazard, observed - hazard, -hazard

    def mean(self, eta: Floats, nuisance: Floats) -> Floats:
        return np.asarray(np.exp(eta + special.gammaln(1 + np.exp(self._log_scale(nuisance)))))

    def named(self, nuisance: Floats) -> dict[str, float]:
        return {**super().named(nuisance), "shape": float(np.exp(-nuisance[0]))}


class Exponential(Weibull):
    name, title = "exponential", "Exponential"
    shapes = ()

    def _log_scale(self, nuisance: Floats) -> Floats:
        return np.zeros((len(nuisance), 1))

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        value, first, second = self._rows(y, np.log(y.values) - eta, nuisance)
        return Derivatives(value, [-first], [[second]])

    def named(self, nuisance: Floats) -> dict[str, float]:
        return {}


class LogNormal(Lifetime):
    name, title = "lognormal", "Lognormal"

    def _density(self, z: Floats, shape: Floats) -> Curve:
        return -0.5 * z * z - LOG_ROOT_TWO_PI, -z, np.full(z.shape, -1.0)

    def _log_survival(self, z: Floats, shape: Floats) -> Floats:
        return np.asarray(special.log_ndtr(-z))

    def mean(self, eta: Floats, nuisance: Floats) -> Floats:
        return np.asarray(np.exp(eta + np.exp(2 * nuisance) / 2))


class LogLogistic(Lifetime):
    name, title = "loglogistic", "Log-logistic"

    def _density(self, z: Floats, shape: Floats) -> Curve:
        value = z + 2 * special.log_expit(-z)
        return value, -np.tanh(z / 2), -2 * np.exp(value)

    def _log_survival(self, z: Floats, shape: Floats) -> Floats:
        return np.asarray(special.log_expit(-z))

    def mean(self, eta: Floats, nuisance: Floats) -> Floats:
        return np.where(nuisance < 0, np.exp(eta) / np.sinc(np.exp(nuisance)), np.inf)


class _Prentice(Lifetime):
    """Errors with Prentice's shape Q, which is 0 for the normal and 1 for the Weibull."""

    @abstractmethod
    def _q_and_stretch(self, shape: Floats) -> tuple[Floats, Floats]:
        """Q, and the factor from this family's error to Prentice's."""

    def _density(self, z: Floats, shape: Floats) -> Curve:
        q, stretch = self._q_and_stretch(shape)
        grown, half_square = _growth(q, z * stretch)
        constant = np.log(stretch) - LOG_ROOT_TWO_PI - stirling_error(q**-2)
        return constant - half_square, grown * (-stretch / q), (grown + 1) * -(stretch**2)

    def _log_survival(self, z: Floats, shape: Floats) -> Floats:
        q, stretch = self._q_and_stretch(shape)
        w = z * stretch
        near_normal = np.abs(q) < 0.01
        gamma_shape = np.where(near_normal, 1, q**-2)
        survival = log_gamma_tail(gamma_shape, np.log(gamma_shape) + q * w, q > 0)
        return np.where(near_normal, _temme(q, w), survival) if near_normal.any() else survival

    def mean(self, eta: Floats, nuisance: Floats) -> Floats:
        q, stretch = self._q_and_stretch(nuisance[:, -1:])
        sigma = np.exp(self._log_scale(nuisance)) / stretch
        product, shape = sigma * q, q**-2
        # log Gamma(shape + sigma/q) - log Gamma(shape) - (sigma/q) log shape, without cancellation.
        logged = np.log1p(product)
        series = product**2 * (1 / 2 - product * (1 / 6 - product / 12))
        main = np.where(np.abs(product) < 1e-4, series, (1 + product) * logged - product) * shape
        excess = main - logged / 2 + stirling_error(shape * (1 + product)) - stirling_error(shape)
        return np.where(product > -1, np.exp(eta + excess), np.inf)


class GammaLifetime(_Prentice):
    """exp(eta) is the mean, as in a gamma GLM with a log link. The shape is log Q."""

    name, title = "gamma", "Gamma"

    def _log_scale(self, nuisance: Floats) -> Floats:
        return np.zeros((len(nuisance), 1))

    def _q_and_stretch(self, shape: Floats) -> tuple[Floats, Floats]:
        return np.exp(shape), np.exp(-shape)

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        z = np.log(y.values) - eta

        def at(shape: Floats) -> Derivatives:
            value, first, second = self._rows(y, z, shape)
            return Derivatives(value, [-first], [[second]])

        return with_shape(at, nuisance)

    def named(self, nuisance: Floats) -> dict[str, float]:
        return {"shape": float(np.exp(-2 * nuisance[0]))}


class GeneralizedGamma(_Prentice):
    """Searched as asinh(Q) and sigma * sqrt(1 + Q^2), which stays finite as Q runs away."""

    name, title = "gengamma", "Generalized gamma"
    # At |Q| = 11,000 the likelihood is within about 2e-7 a row of its limit.
    shapes = (Shape(), Shape(-10.0, 10.0))
    ladder = (2.5, 2.8, 3.3, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0)
    simpler = (Weibull(), LogNormal(), GammaLifetime())
    limit_note = "The shape Q runs to infinity, so the limiting likelihood is used; k counts Q."

    def _q_and_stretch(self, shape: Floats) -> tuple[Floats, Floats]:
        return np.where(shape == 0, 1e-50, np.sinh(shape)), np.cosh(shape)

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        return with_shape(
            lambda shape: self._located(y, eta, nuisance[:, :1], shape), nuisance[:, 1:]
        )

    def with_shape_held(self) -> Family:
        return _GeneralizedGammaAtQ()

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
        return {
            "sigma": float(np.exp(nuisance[0]) / np.cosh(nuisance[1])),
            "Q": float(np.sinh(nuisance[1])),
        }


class _GeneralizedGammaAtQ(GeneralizedGamma):
    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        value, first, second = self._located(y, eta, nuisance[:, :1], nuisance[:, 1:])
        flat = np.zeros_like(value)
        return Derivatives(value, [*first, flat], [*second, [flat, flat, flat - 1]])


def _growth(q: Floats, w: Floats) -> tuple[Floats, Floats]:
    """expm1(qw), and (expm1(qw) - qw) / q^2, which tends to w^2 / 2."""
    x = q * w
    grown = np.expm1(x)
    half_square = (grown - x) / (q * q)
    if (np.abs(q) < 0.05).any():
        series = 1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720 + x / 5040))))
        half_square = np.where(np.abs(x) < 0.02, w * w * series, half_square)
    return grown, half_square


def _temme(q: Floats, w: Floats) -> Floats:
    """Log survival by Temme's expansion of the incomplete gamma function, for Q near zero."""
    grown, half_square = _growth(q, w)
    root = np.sign(w) * np.sqrt(2 * half_square)
    x = q * root
    series = -1 / 3 + x * (1 / 12 - x * (2 / 135 - x * (1 / 864 + x / 2835)))
    leading = np.where(np.abs(x) < 0.02, series, 1 / grown - 1 / x)
    normal = special.log_ndtr(-root)
    hazard = np.exp(-half_square - LOG_ROOT_TWO_PI - normal)
    return np.asarray(normal + np.log1p(hazard * q * (leading - q * q * (1 / 540 + x / 288))))


LIFETIMES: dict[str, type[Lifetime]] = {
    family.name: family
    for family in (Exponential, Weibull, GammaLifetime, GeneralizedGamma, LogNormal, LogLogistic)
}
