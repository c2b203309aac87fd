"""Families for counts. A weight multiplies its row's log-likelihood."""

from functools import partial
from types import MappingProxyType
from typing import Self

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect.families.domains import COUNTS
from nbselect.families.family import (
    Derivatives,
    Parameter,
    SpecialCase,
    total,
    unstack,
    with_shapes,
)
from nbselect.families.glm import PowerLinked
from nbselect.families.links import POSITIVE, Link
from nbselect.families.special import LOG_ROOT_TWO_PI, log_ratio, stirling_error
from nbselect.formula.response import Response

# From here on, rounding in y log(y) shows in a log-likelihood's eighth decimal.
_LARGE_COUNT = 1e6
# Second differences by a shape magnify that rounding.
_LARGE_FOR_SHAPE = 1e3


class Poisson(PowerLinked):
    name = "poisson"
    title = "Poisson"
    domain = COUNTS
    links = concave_links = ("log", "identity", "sqrt")
    assumes_no_overdispersion = True

    def __init__(self, link: str) -> None:
        super().__init__(link)
        self.can_separate = link == "log"
        self.can_hit_boundary = not self.can_separate

    def _by_log_mean(
        self, y: Floats, mean: Floats, log_mean: Floats, nuisance: Floats
    ) -> list[Floats]:
        # Measured from a perfect fit, so that the sum stays small when counts are large.
        gap = log_mean - np.log(y + (y == 0))
        error = y - mean
        if y.max(initial=0) > _LARGE_COUNT:
            gap = np.where((np.abs(gap) < 0.5) & (y > 0), np.log1p(-error / y), gap)
        return [y * gap + error, error, -mean]

    def _variance(self, mean: Floats, nuisance: Floats) -> Floats:
        return mean

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self._kernel(y, eta, nuisance) + _saturated(y)

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        below = special.gammaincc(y.values + 1, self.mean(eta, nuisance))
        return np.log(np.where(y.values < 0, 0, below))

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        above = special.gammainc(y.values + 1, self.mean(eta, nuisance))
        return np.log(np.where(y.values < 0, 1, above))


class NegativeBinomial(PowerLinked):
    """Variance = mean + alpha * mean^2, with alpha = 1 / theta = expm1(shape) / largest count.

    The shape is zero at the Poisson limit, so the search can reach that limit exactly.
    """

    name = "negative_binomial"
    title = "Negative binomial"
    domain = COUNTS
    links = Poisson.links
    concave_links = ("log",)
    shapes_make_peaks = True
    special_cases = MappingProxyType({"poisson": SpecialCase(boundaries=1)})
    limit_note = "No overdispersion is left, so the likelihood is the Poisson one; k counts theta."

    def __init__(self, link: str, largest_count: float = 1.0) -> None:
        super().__init__(link)
        self._largest = max(largest_count, 1.0)
        self.nuisance_parameters = (Parameter("theta", _theta_link(self._largest), lower=0.0),)
        self.without_overdispersion = poisson = Poisson(link)
        self.simpler = [poisson]
        self.can_separate = poisson.can_separate
        self.can_hit_boundary = poisson.can_hit_boundary

    @classmethod
    def for_response(cls, link: str, y: Response) -> Self:
        return cls(link, y.values.max())

    def _alpha(self, nuisance: Floats) -> Floats:
        (shape,) = unstack(nuisance)
        return np.where(shape == 0, 1e-100, np.expm1(shape) / self._largest)

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        by_predictor = super().derivatives
        return with_shapes(lambda shape: by_predictor(y, eta, shape[:, None]), unstack(nuisance))

    def _by_log_mean(
        self, y: Floats, mean: Floats, log_mean: Floats, nuisance: Floats
    ) -> list[Floats]:
        alpha = self._alpha(nuisance)
        inflation = 1 + alpha * mean
        at_y = 1 + alpha * y
        error = y - mean
        # y log(p / p_y) + theta log(q / q_y), with q = 1 - p = 1 / inflation and p_y at mean y.
        of_successes = log_ratio(at_y, inflation, alpha * error)
        of_failures = log_mean - np.log(y + (y == 0)) + of_successes
        if y.max(initial=0) > _LARGE_FOR_SHAPE:
            close = (np.abs(of_failures) < 0.5) & (y > 0)
            of_failures = np.where(close, np.log1p(-error / (y * inflation)), of_failures)
        value = y * of_failures + of_successes / alpha + self._of_counts(y, alpha)
        return [value, error / inflation, -(mean / inflation) * (at_y / inflation)]

    @staticmethod
    def _of_counts(y: Floats, alpha: Floats) -> Floats:
        """The terms that hold no mean. Under one alpha, a table by count is usually shorter."""
        tabulate = (
            alpha.shape[-1] == y.ndim == 1
            and y.max(initial=0) < len(y) / 2
            and (y == (whole := y.astype(np.intp))).all()
        )
        counts = np.arange(y.max() + 1) if tabulate else y
        terms = stirling_error(counts + 1 / alpha) - 0.5 * np.log1p(alpha * counts)
        terms -= stirling_error(1 / alpha)
        return np.asarray(terms[:, whole] if tabulate else terms)

    def _variance(self, mean: Floats, nuisance: Floats) -> Floats:
        return np.asarray(mean * (1 + self._alpha(nuisance) * mean))

    def rough_shapes(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        mean = self.link_function.mean(eta)
        weights = weights * y.weight
        alpha = total((y.values - mean) ** 2 - y.values, weights) / total(mean * mean, weights)
        return np.asarray(np.log1p(np.clip(alpha, 0, 10) * self._largest)[:, None])

    def dispersed_shapes(self, y: Response) -> Floats:
        return np.log1p([y.values.max()])  # A theta of 1.

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self._kernel(y, eta, nuisance) + _saturated(y)

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self._log_tail(y, eta, nuisance, upper=False)

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self._log_tail(y, eta, nuisance, upper=True)

    def _log_tail(self, y: Response, eta: Floats, nuisance: Floats, upper: bool) -> Floats:
        """P(Y > y) = I_p(y + 1, theta) = 1 - I_q(theta, y + 1)."""
        alpha = np.maximum(self._alpha(nuisance), 1e-10 / self._largest)
        odds = alpha * self.mean(eta, nuisance)
        of_p = special.betainc if upper else special.betaincc
        of_q = special.betaincc if upper else special.betainc
        # Each form takes the one of p and q that is small, and so has all its digits.
        tail = np.where(
            odds < 1,
            of_p(y.values + 1, 1 / alpha, odds / (1 + odds)),
            of_q(1 / alpha, y.values + 1, 1 / (1 + odds)),
        )
        return np.log(np.where(y.values < 0, upper, tail))


def _saturated(y: Response) -> Floats:
    """The Poisson log-likelihood of each count, at a mean equal to it."""
    counts = np.maximum(y.values, 1)
    value = -(0.5 * np.log(counts) + LOG_ROOT_TWO_PI + stirling_error(counts))
    return np.asarray((y.values > 0) * value * y.weight)


def _theta_link(largest: float) -> Link:
    """Of named functions, so that a family can be pickled."""
    predictor, mean, slope = (partial(part, largest) for part in (_shape, _theta, _theta_slope))
    return Link(predictor, mean, slope, POSITIVE, POSITIVE, direction=-1)


def _shape(largest: float, theta: Floats) -> Floats:
    return np.log1p(largest / theta)


def _theta(largest: float, shape: Floats) -> Floats:
    return np.asarray(largest / np.expm1(np.abs(shape)))


def _theta_slope(largest: float, shape: Floats) -> Floats:
    return np.asarray(-largest / (2 * np.sinh(shape / 2)) ** 2)
