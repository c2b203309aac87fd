"""Counts whose variance is a constant multiple of the mean: the quasi-Poisson's likelihood."""

from types import MappingProxyType
from typing import Self

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect.families.counts import NegativeBinomial, Poisson
from nbselect.families.domains import COUNTS
from nbselect.families.family import Derivatives, Parameter, SpecialCase, total, unstack
from nbselect.families.glm import PowerLinked
from nbselect.families.links import POSITIVE, Link
from nbselect.families.rising import log1p_over, log_product, log_rising
from nbselect.formula.response import Response

# From here on, the terms of the product form cancel to the ninth decimal.
_LARGE_COUNT = 1e5
_LOG_ONE_PLUS = Link(np.log1p, np.expm1, np.exp, POSITIVE, POSITIVE)


class NegativeBinomial1(PowerLinked):
    """Variance = mean (1 + phi). The shape log(1 + phi) is zero at the Poisson limit.

    P(y) = mean (mean + phi) ... (mean + (y - 1) phi) (1 + phi)^(-y - mean / phi) / y!
    """

    name = "negative_binomial_1"
    title = "Negative binomial with linear variance"
    domain = COUNTS
    links = Poisson.links
    nuisance_parameters = (Parameter("phi", _LOG_ONE_PLUS, lower=0.0),)
    is_glm = False  # The mean and phi are not orthogonal.
    rarely_has_peaks = True
    takes_dispersion = takes_zero_model = True
    special_cases = MappingProxyType({"poisson": SpecialCase(boundaries=1)})
    limit_note = "No overdispersion is left, so the likelihood is the Poisson one; k counts phi."

    def __init__(self, link: str, largest_count: float = 1.0) -> None:
        super().__init__(link)
        self._quadratic = NegativeBinomial(link, largest_count)
        self.without_overdispersion = poisson = Poisson(link)
        self.simpler = [poisson]
        self.can_separate = poisson.can_separate
        self.can_hit_boundary = poisson.can_hit_boundary

    @classmethod
    def for_response(cls, link: str, y: Response) -> Self:
        return cls(link, y.values.max())

    def _as_quadratic(self, eta: Floats, nuisance: Floats) -> Floats:
        """Each row is the usual negative binomial, with theta = mean / phi."""
        phi = np.maximum(np.expm1(unstack(nuisance)[0]), 1e-100)
        (theta,) = self._quadratic.nuisance_parameters
        return theta.link.predictor(np.maximum(self.mean(eta, nuisance), 1e-100) / phi)[:, None]

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        if y.values.max(initial=0) > _LARGE_COUNT:
            return self._quadratic.logpdf(y, eta, self._as_quadratic(eta, nuisance))
        (shape,) = unstack(nuisance)
        phi = np.expm1(shape)
        mean, log_mean = self._means(eta)
        value = log_product(y.values, phi / np.maximum(mean, 1e-35), 0)[0]
        value += y.values * (log_mean - shape) - mean * log1p_over(phi, 0)[0]
        return np.asarray((value - special.gammaln(y.values + 1)) * y.weight)

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self._quadratic.logcdf(y, eta, self._as_quadratic(eta, nuisance))

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self._quadratic.logsf(y, eta, self._as_quadratic(eta, nuisance))

    def _variance(self, mean: Floats, nuisance: Floats) -> Floats:
        return np.asarray(mean * np.exp(unstack(nuisance)[0]))

    def _by_log_mean(
        self, y: Floats, mean: Floats, log_mean: Floats, nuisance: Floats
    ) -> list[Floats]:
        value, first, second = self._on_log_scale(y, mean, log_mean, nuisance)[0]
        return [value, first[0], second[0][0]]

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        return self._linked(self._on_log_scale(y.values, *self._means(eta), nuisance)[0], y, eta)

    def laplace_derivatives(
        self, y: Response, eta: Floats, nuisance: Floats
    ) -> tuple[Derivatives, list[Floats]]:
        if self.link != "log":
            return super().laplace_derivatives(y, eta, nuisance)
        found, third = self._on_log_scale(y.values, *self._means(eta), nuisance, third=True)
        return found.times(y.weights), [part * y.weight for part in third]

    def _on_log_scale(
        self, y: Floats, mean: Floats, log_mean: Floats, nuisance: Floats, *, third: bool = False
    ) -> tuple[Derivatives, list[Floats]]:
        """By the log mean and the shape. The value is less the Poisson one at a mean of y."""
        (shape,) = unstack(nuisance)
        phi = np.expm1(shape)
        rate = 1 + phi  # Both derivatives of phi by the shape.
        product = log_rising(y, log_mean, phi, third=third)
        ratio, slope, bend = log1p_over(phi, 2)
        damped = mean * ratio
        sloped = mean * (slope * rate)
        if y.max(initial=0) > _LARGE_COUNT:
            eta = self.link_function.predictor(mean)
            at = self._as_quadratic(eta, nuisance)
            value = self._quadratic.by_predictor(Response("", y), eta, at).value
        else:
            value = y * (log_mean - np.log(y + (y == 0)) + (1 - shape)) - damped + product.value
        by_shape = product.h * rate - sloped
        twice = by_shape + (product.hh - mean * bend) * rate**2
        second = [[product.ll - damped], [product.lh * rate - sloped, twice]]
        found = Derivatives(value, [y + product.l - damped, by_shape - y], second)
        if product.lll is None or product.llh is None:
            return found, []
        return found, [product.lll - damped, product.llh * rate - sloped]

    def rough_shapes(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        mean = self.link_function.mean(eta)
        weights = weights * y.weight
        ratio = total((y.values - mean) ** 2, weights) / total(mean, weights)
        return np.asarray(np.log(np.fmax(ratio, 1))[:, None])

    def dispersed_shapes(self, y: Response) -> Floats:
        return np.log1p([y.values.var() / max(y.values.mean(), 1e-300)])
