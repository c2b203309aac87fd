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
)
from nbselect.families.glm import PowerLinked
from nbselect.families.links import POSITIVE, Link
from nbselect.families.special import (
    LOG_ROOT_TWO_PI,
    log_ratio,
    log_remainders,
    stirling_error,
    stirling_slopes,
)
from nbselect.formula.response import Response

# From here on, rounding in y log(y) shows in a log-likelihood's eighth decimal.
_LARGE_COUNT = 1e6
# The negative binomial's terms round sooner.
_LARGE_FOR_SHAPE = 1e3


class Poisson(PowerLinked):
    name = "poisson"
    title = "Poisson"
    domain = COUNTS
    links = concave_links = ("log", "identity", "sqrt")
    assumes_no_overdispersion = True
    takes_zero_model = True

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

    def laplace_derivatives(
        self, y: Response, eta: Floats, nuisance: Floats
    ) -> tuple[Derivatives, list[Floats]]:
        if self.link != "log":
            return super().laplace_derivatives(y, eta, nuisance)
        found = self.by_predictor(y, eta, nuisance)
        return found, [found.second[0][0]]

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

    def quantile(self, y: Response, eta: Floats, nuisance: Floats, p: Floats | float) -> Floats:
        """By steps of one from the Cornish-Fisher expansion, which is nearly always right."""
        mean, p = np.broadcast_arrays(self.mean(eta, nuisance), p)
        z = np.clip(special.ndtri(p), -40, 40)
        counts = np.maximum(np.floor(mean + z * np.sqrt(mean) + (z * z + 2) / 6), 0)
        flat, mean, p = counts.reshape(-1), mean.ravel(), p.ravel()
        for step in (1, -1):
            going = np.flatnonzero((flat + step >= 0) & (flat < 2.0**52))
            while len(going):
                reached = special.pdtr(flat[going] + min(step, 0), mean[going]) >= p[going]
                going = going[reached != (step > 0)]
                flat[going] += step
                going = going[flat[going] > 0]
        return np.asarray(flat.reshape(counts.shape))

    def sample(
        self, y: Response, eta: Floats, nuisance: Floats, random: np.random.Generator
    ) -> Floats:
        return np.asarray(random.poisson(np.maximum(self.mean(eta, nuisance), 0)), dtype=float)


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
    takes_dispersion = takes_zero_model = True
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

    def _by_log_mean(
        self, y: Floats, mean: Floats, log_mean: Floats, nuisance: Floats
    ) -> list[Floats]:
        return _Mixture(y, mean, log_mean, self._alpha(nuisance)).by_log_mean

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        mixture = _Mixture(y.values, *self._means(eta), self._alpha(nuisance))
        return self._linked(mixture.derivatives(mixture.alpha + 1 / self._largest), y, eta)

    def laplace_derivatives(
        self, y: Response, eta: Floats, nuisance: Floats
    ) -> tuple[Derivatives, list[Floats]]:
        if self.link != "log":
            return super().laplace_derivatives(y, eta, nuisance)
        mixture = _Mixture(y.values, *self._means(eta), self._alpha(nuisance))
        rate = mixture.alpha + 1 / self._largest
        third = mixture.third(rate)
        if y.weights is not None:
            third = [part * y.weights for part in third]
        return mixture.derivatives(rate).times(y.weights), third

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
        count, theta, odds = np.broadcast_arrays(y.values + 1, 1 / alpha, odds)
        # Each form takes the one of p and q that is small, and so has all its digits.
        by_p = odds < 1
        a, b = np.where(by_p, count, theta), np.where(by_p, theta, count)
        x = np.where(by_p, odds, 1) / (1 + odds)
        tail = special.betainc(a, b, x)
        other = by_p != upper
        tail = np.where(other, 1 - tail, tail)
        # The complement's own function is ten times as slow, so it takes only the far tail.
        far = other & (tail < 1e-3)
        tail[far] = special.betaincc(a[far], b[far], x[far])
        return np.log(np.where(y.values < 0, upper, tail))


class _Mixture:
    """The negative binomial's log-likelihood, less the Poisson one at a mean of y.

    It is y log(p / p_y) + theta log(q / q_y) + c(y, alpha), with q = 1 - p = 1 / (1 + alpha mean)
    and p_y at mean y. No term of it, or of its derivatives, cancels at alpha = 0.
    """

    def __init__(self, y: Floats, mean: Floats, log_mean: Floats, alpha: Floats) -> None:
        self._y = y
        self.alpha = alpha
        odds = alpha * mean
        self._q = q = 1 / (1 + odds)
        self._damped = mean * q
        error = y - mean
        self._score = score = error * q
        self._u = alpha * score  # q / q_y - 1
        # Under one alpha, a table by count is usually shorter than the rows.
        tabulate = (
            alpha.shape[-1] == y.ndim == 1
            and y.max(initial=0) < len(y) / 2
            and (y == (whole := y.astype(np.intp))).all()
        )
        self._counts = np.arange(y.max() + 1) if tabulate else y
        self._places = whole if tabulate else None
        self._log_at_y = np.log1p(alpha * self._counts)
        of_failures = log_mean - np.log(y + (y == 0))
        if y.max(initial=0) > _LARGE_FOR_SHAPE:
            at_y = 1 + alpha * y
            self._log = log_ratio(at_y, 1 + odds, alpha * error)
            of_failures += self._log
            close = (np.abs(of_failures) < 0.5) & (y > 0)
            of_failures = np.where(close, np.log1p(-score / y), of_failures)
            self._bend = -self._damped * (at_y * q)
        else:
            self._log = self._by_row(self._log_at_y) - np.log1p(odds)
            of_failures += self._log
            self._bend = self._damped * (-1 - self._u)
        theta = 1 / alpha
        constant = stirling_error(self._counts + theta) - stirling_error(theta) - self._log_at_y / 2
        self._value = y * of_failures + self._log * theta + self._by_row(constant)

    @property
    def by_log_mean(self) -> list[Floats]:
        return [self._value, self._score, self._bend]

    def derivatives(self, rate: Floats) -> Derivatives:
        """By the log mean and a shape, by which alpha's first two derivatives are both `rate`."""
        counts, score = self._counts, self._score
        q_y = 1 / (1 + self.alpha * counts)
        damped = counts * q_y
        slope, bend = stirling_slopes(counts + 1 / self.alpha)
        slope_at_zero, bend_at_zero = stirling_slopes(1 / self.alpha)
        of_counts = slope * q_y**2 - slope_at_zero - damped / 2
        again = (bend * q_y**2 - 2 * damped * slope) * q_y**2 - bend_at_zero + damped**2 / 2
        second, third = log_remainders(self._u, self._log)
        scaled = score * rate
        square = scaled * score
        by_shape = square * second + self._by_row(of_counts * rate)
        twice = square * (scaled * third - self._by_row(damped * rate))
        twice += by_shape + self._by_row(again * rate**2)
        crossed = -scaled * self._damped
        return Derivatives(self._value, [score, by_shape], [[self._bend], [crossed, twice]])

    def third(self, rate: Floats) -> list[Floats]:
        """The derivatives of the second by the log mean: by that again, and by the shape."""
        by_alpha = self._damped * (self._y * self._q + 2 * self._bend)
        return [self._bend * (2 * self._q - 1), by_alpha * -rate]

    def _by_row(self, by_count: Floats) -> Floats:
        if self._places is None:
            return by_count
        if self._q.flags.f_contiguous:  # Arithmetic is quickest between arrays of one order.
            return by_count.T.take(self._places, axis=0).T
        return by_count.take(self._places, axis=-1)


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
