"""Families for measurements: any number, a positive one, or a fraction."""

from types import MappingProxyType

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect.families.domains import POSITIVE_NUMBERS, REAL_NUMBERS
from nbselect.families.family import Parameter, SpecialCase, unstack
from nbselect.families.glm import PowerLinked
from nbselect.families.links import LINKS, power_link
from nbselect.families.special import (
    LOG_ROOT_TWO_PI,
    log_gamma_tail,
    log_minus_digamma,
    stirling_error,
)
from nbselect.formula.response import Response


class Normal(PowerLinked):
    name = "normal"
    title = "Gaussian"
    domain = REAL_NUMBERS
    links = ("identity", "log", "inverse", "sqrt")
    concave_links = ("identity",)
    nuisance_parameters = (Parameter("sigma", power_link(2.0)),)
    has_dispersion = True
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
    has_dispersion = True
    special_cases = MappingProxyType({"exponential": SpecialCase()})

    def _by_log_mean(
        self, y: Floats, mean: Floats, log_mean: Floats, nuisance: Floats
    ) -> list[Floats]:
        gap = np.log(y) - log_mean
        excess = np.expm1(gap)
        return [gap - excess, excess, -1 - excess]

    def scores(self, y: Response, eta: Floats, nuisance: Floats) -> list[Floats]:
        if self.link != "log":
            return super().scores(y, eta, nuisance)
        return [(y.values * np.exp(-eta) - 1) * y.weight]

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
    has_dispersion = True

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
