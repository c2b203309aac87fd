"""Families for measurements: any number, a positive one, or a fraction."""

from types import MappingProxyType

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect.families.domains import FRACTIONS, POSITIVE_NUMBERS, REAL_NUMBERS
from nbselect.families.family import Derivatives, Family, Parameter, SpecialCase, total, unstack
from nbselect.families.glm import PowerLinked
from nbselect.families.links import LINKS, power_link
from nbselect.families.special import (
    LOG_ROOT_TWO_PI,
    log_gamma_tail,
    log_minus_digamma,
    log_ratio,
    stirling_error,
    trigamma_excess,
)
from nbselect.formula.response import Response


class Normal(PowerLinked):
    name = "normal"
    title = "Gaussian"
    domain = REAL_NUMBERS
    links = ("identity", "log", "inverse", "sqrt")
    concave_links = ("identity",)
    nuisance_parameters = (Parameter("sigma", power_link(2.0)),)
    has_dispersion = takes_dispersion = True
    is_normal = True

    def _means(self, eta: Floats) -> tuple[Floats, Floats]:
        # The mean may be negative, and its log is never read.
        return self.link_function.mean(eta), eta

    def _by_log_mean(
        self, y: Floats, mean: Floats, log_mean: Floats, nuisance: Floats
    ) -> list[Floats]:
        error = y - mean
        return [-0.5 * error * error, error * mean, (error - mean) * mean]

    def _variance(self, mean: Floats, nuisance: Floats) -> Floats:
        return np.ones_like(mean)

    def by_predictor(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        if self.link != "identity":
            return super().by_predictor(y, eta, nuisance)
        error = y.values - eta  # A mean of zero has no log.
        found = Derivatives(-0.5 * error * error, [error], [[np.full_like(error, -1.0)]])
        return found.times(y.weights)

    def sd(self, y: Response, nuisance: Floats) -> Floats:
        return np.sqrt(unstack(nuisance)[0] / y.weight)

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        sd = self.sd(y, nuisance)
        z = (y.values - self.mean(eta, nuisance)) / sd
        return np.asarray(-0.5 * z * z - (np.log(sd) + LOG_ROOT_TWO_PI))

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return np.asarray(special.log_ndtr(self._standardized(y, eta, nuisance)))

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return np.asarray(special.log_ndtr(-self._standardized(y, eta, nuisance)))

    def quantile(self, y: Response, eta: Floats, nuisance: Floats, p: Floats | float) -> Floats:
        return np.asarray(self.mean(eta, nuisance) + self.sd(y, nuisance) * special.ndtri(p))

    def _standardized(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return np.asarray((y.values - self.mean(eta, nuisance)) / self.sd(y, nuisance))


class Gamma(PowerLinked):
    name = name_on_log_scale = "gamma"
    title = "Gamma"
    domain = POSITIVE_NUMBERS
    links = ("inverse", "identity", "log", "sqrt")
    concave_links = ("inverse", "log")
    nuisance_parameters = (Parameter("shape", LINKS["inverse"]),)
    has_dispersion = takes_dispersion = True
    special_cases = MappingProxyType({"exponential": SpecialCase()})

    def _by_log_mean(
        self, y: Floats, mean: Floats, log_mean: Floats, nuisance: Floats
    ) -> list[Floats]:
        gap = np.log(y) - log_mean
        excess = np.expm1(gap)
        return [gap - excess, excess, -1 - excess]

    def laplace_derivatives(
        self, y: Response, eta: Floats, nuisance: Floats
    ) -> tuple[Derivatives, list[Floats]]:
        if self.link != "log":
            return super().laplace_derivatives(y, eta, nuisance)
        found = self.by_predictor(y, eta, nuisance)
        return found, [-found.second[0][0]]

    def log_normaliser(self, log_precision: Floats) -> list[Floats]:
        shape = np.exp(log_precision)
        slope = shape * log_minus_digamma(shape)
        value = log_precision / 2 - stirling_error(shape)
        return [value, slope, slope - shape * trigamma_excess(shape)]

    def scores(self, y: Response, eta: Floats, nuisance: Floats) -> list[Floats]:
        if self.link != "log":
            return super().scores(y, eta, nuisance)
        score = np.exp(-eta)
        score *= y.values
        score -= 1
        return [score if y.weights is None else score * y.weights]

    def _kernel(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        gap = np.log(y.values) - (eta if self.link == "log" else self._means(eta)[1])
        gap -= np.expm1(gap)
        return np.asarray(gap if y.weights is None else gap * y.weights)

    def _variance(self, mean: Floats, nuisance: Floats) -> Floats:
        return mean * mean

    def dispersion(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        mean_deviance = super().dispersion(y, eta, weights)[:, None]
        shares = weights / weights.sum(axis=-1, keepdims=True)
        dispersion = mean_deviance
        # A fixed point of the likelihood equation that gains at least a digit a turn.
        for _ in range(40):
            expected = 2 * y.weight * log_minus_digamma(y.weight / dispersion)
            if y.weights is not None:
                expected = (expected * shares).sum(axis=-1, keepdims=True)
            dispersion = dispersion * (ratio := mean_deviance / expected)
            if not (np.abs(ratio - 1) > 1e-11).any():
                break
        return np.asarray(dispersion[:, 0])

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        (dispersion,) = unstack(nuisance)
        shape = y.weight / dispersion
        constant = 0.5 * np.log(shape) - LOG_ROOT_TWO_PI - stirling_error(shape)
        return np.asarray(self._kernel(y, eta, nuisance) / dispersion + constant - np.log(y.values))

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self._log_tail(y, eta, nuisance, upper=False)

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self._log_tail(y, eta, nuisance, upper=True)

    def quantile(self, y: Response, eta: Floats, nuisance: Floats, p: Floats | float) -> Floats:
        shape = y.weight / unstack(nuisance)[0]
        return np.asarray(self.mean(eta, nuisance) * special.gammaincinv(shape, p) / shape)

    def _log_tail(self, y: Response, eta: Floats, nuisance: Floats, upper: bool) -> Floats:
        shape = y.weight / unstack(nuisance)[0]
        return log_gamma_tail(shape, np.log(shape * y.values / self.mean(eta, nuisance)), upper)


class InverseGaussian(PowerLinked):
    name = "inverse_gaussian"
    title = "Inverse Gaussian"
    domain = POSITIVE_NUMBERS
    links = ("1/mu^2", "inverse", "identity", "log", "sqrt")
    concave_links = ("1/mu^2", "inverse")
    nuisance_parameters = (Parameter("dispersion", LINKS["identity"]),)
    has_dispersion = takes_dispersion = True

    def _by_log_mean(
        self, y: Floats, mean: Floats, log_mean: Floats, nuisance: Floats
    ) -> list[Floats]:
        inverse = np.exp(-log_mean)
        excess = y * inverse - 1
        return [-0.5 * excess * excess / y, excess * inverse, -(2 * excess + 1) * inverse]

    def _variance(self, mean: Floats, nuisance: Floats) -> Floats:
        return mean**3

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        (dispersion,) = unstack(nuisance)
        constant = -0.5 * np.log(dispersion / y.weight) - 1.5 * np.log(y.values) - LOG_ROOT_TWO_PI
        return np.asarray(self._kernel(y, eta, nuisance) / dispersion + constant)

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        z, reflected = self._terms(y, eta, nuisance)
        return np.asarray(np.log(special.ndtr(z) + reflected))

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        z, reflected = self._terms(y, eta, nuisance)
        return np.asarray(np.log(np.maximum(special.ndtr(-z) - reflected, 0)))

    def _terms(self, y: Response, eta: Floats, nuisance: Floats) -> tuple[Floats, Floats]:
        """P(Y <= y) = Phi(z) + reflected."""
        shape = y.weight / unstack(nuisance)[0]
        root = np.sqrt(shape / y.values)
        ratio = y.values / self.mean(eta, nuisance)
        z = root * (ratio - 1)
        # exp(2 shape / mean) Phi(-root (ratio + 1)), without the two exponents that cancel.
        return z, 0.5 * np.exp(-0.5 * z * z) * special.erfcx(root * (ratio + 1) / np.sqrt(2))


class Beta(Family):
    """Beta(a, b) with a = mean * phi and b = (1 - mean) * phi (Ferrari and Cribari-Neto, 2004)."""

    name = "beta"
    title = "Beta"
    domain = FRACTIONS
    links = ("logit", "probit", "cloglog", "cauchit")
    nuisance_parameters = (Parameter("phi", LINKS["log"]),)
    takes_dispersion = True

    def __init__(self, link: str | None = None) -> None:
        super().__init__(link)
        self.rarely_has_peaks = not self.link_function.heavy_tailed

    def _a_and_b(self, eta: Floats, nuisance: Floats) -> tuple[Floats, Floats]:
        logs = self.link_function.log_probabilities(eta)
        (log_phi,) = unstack(nuisance)
        return np.exp(logs.success + log_phi), np.exp(logs.failure + log_phi)

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        a, b = self._a_and_b(eta, nuisance)
        return _log_beta_density(y.values, a, b, np.exp(unstack(nuisance)[0]))[0]

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return np.asarray(np.log(special.betainc(*self._a_and_b(eta, nuisance), y.values)))

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return np.asarray(np.log(special.betaincc(*self._a_and_b(eta, nuisance), y.values)))

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        logs = self.link_function.log_probabilities(eta)
        phi = np.exp(unstack(nuisance)[0])
        a, b = np.exp(logs.success) * phi, np.exp(logs.failure) * phi
        rate = phi * np.exp(logs.slope)  # da / d eta = -db / d eta
        value, gap_a, gap_b = _log_beta_density(y.values, a, b, phi)
        by_a = gap_a + log_minus_digamma(a) - log_minus_digamma(phi)
        by_b = gap_b + log_minus_digamma(b) - log_minus_digamma(phi)
        by_eta = rate * (by_a - by_b)
        by_log_phi = a * by_a + b * by_b
        # x trigamma(x) = 1 + excess(x). The ones cancel, as a + b = phi.
        of_a, of_b, of_phi = map(trigamma_excess, (a, b, phi))
        second = [
            [by_eta * logs.bend - rate * rate * ((1 + of_a) / a + (1 + of_b) / b)],
            [by_eta + rate * (of_b - of_a), by_log_phi + phi * of_phi - a * of_a - b * of_b],
        ]
        return Derivatives(value, [by_eta, by_log_phi], second)

    def pearson(self, y: Response, eta: Floats, nuisance: Floats) -> tuple[Floats, Floats]:
        _, (score, _), second = self.derivatives(y, eta, nuisance)
        # The score has mean zero, and is all that is random in the second derivative.
        information = score * self.link_function.log_probabilities(eta).bend - second[0][0]
        return score / np.sqrt(information), information

    def rough_shapes(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        """From variance = mean (1 - mean) / (1 + phi)."""
        mean = self.link_function.mean(eta)
        phi = total(mean * (1 - mean), weights) / total((y.values - mean) ** 2, weights) - 1
        return np.log(np.clip(phi, 0.5, 1e12))[:, None]


def _log_beta_density(
    y: Floats, a: Floats, b: Floats, phi: Floats
) -> tuple[Floats, Floats, Floats]:
    """Also log(y / mean) and log((1 - y) / (1 - mean)).

    In Stirling's form, since log-gamma functions would cancel at a high precision.
    """
    mean, rest = a / phi, b / phi
    error = np.where(y < 0.5, y - mean, rest - (1 - y))
    gap_a = log_ratio(y, mean, error)
    gap_b = log_ratio(1 - y, rest, -error)
    constant = 0.5 * np.log(a * rest) + stirling_error(phi) - stirling_error(a) - stirling_error(b)
    return a * gap_a + b * gap_b + constant - (np.log(y * (1 - y)) + LOG_ROOT_TWO_PI), gap_a, gap_b
