"""GLM families whose link is the logarithm or a power of the mean."""

from abc import abstractmethod

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect.families.family import Derivatives, Family, Shape, total, with_shape
from nbselect.families.special import (
    LOG_ROOT_TWO_PI,
    log_minus_digamma,
    log_ratio,
    stirling_error,
)
from nbselect.formula.response import Response

POWERS = {"identity": 1.0, "log": 0.0, "sqrt": 0.5, "inverse": -1.0, "1/mu^2": -2.0}
# From here on, rounding in y log(y) shows in a log-likelihood's eighth decimal.
_LARGE_COUNT = 1e6
# Second differences by a shape magnify that rounding.
_LARGE_FOR_SHAPE = 1e3


class PowerLinked(Family):
    title: str
    links: tuple[str, ...]
    """The default comes first."""
    concave_links: tuple[str, ...]

    def __init__(self, link: str) -> None:
        self.link, self._power = link, POWERS[link]
        self.is_concave = link in self.concave_links

    @property
    def description(self) -> str:
        return f"{self.title}, {self.link} link"

    @abstractmethod
    def _by_log_mean(
        self, y: Floats, mean: Floats, log_mean: Floats, nuisance: Floats
    ) -> list[Floats]:
        """The log-likelihood and its two derivatives by the log of the mean."""

    @abstractmethod
    def _variance(self, mean: Floats, nuisance: Floats) -> Floats: ...

    def mean(self, eta: Floats, nuisance: Floats) -> Floats:
        return np.asarray(np.exp(eta) if self._power == 0 else eta ** (1 / self._power))

    def linear_predictor(self, mean: Floats) -> Floats:
        return np.asarray(np.log(mean) if self._power == 0 else mean**self._power)

    def rough_predictor(self, y: Response) -> Floats:
        floor = 0.1 if y.discrete else 0.01 * np.abs(y.values).mean()
        return self.linear_predictor(np.where(y.values > 0, y.values, floor))

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        value, first, second = self._by_log_mean(y.values, *self._means(eta, nuisance), nuisance)
        if self._power != 0:
            rate = 1 / (self._power * eta)
            first, second = first * rate, (second * rate - first / eta) * rate
        if y.weights is not None:
            value, first, second = value * y.weights, first * y.weights, second * y.weights
        return Derivatives(value, [first], [[second]])

    def pearson(self, y: Response, eta: Floats, nuisance: Floats) -> tuple[Floats, Floats]:
        mean = self.mean(eta, nuisance)
        precision = y.weight / self._variance(mean, nuisance)
        slope = 1.0 if self._power == 1 else mean ** (1 - self._power) / (self._power or 1)
        return (y.values - mean) * np.sqrt(precision), slope**2 * precision

    def _means(self, eta: Floats, nuisance: Floats) -> tuple[Floats, Floats]:
        """The mean and its log, which is NaN where the predictor gives no valid mean."""
        return self.mean(eta, nuisance), eta if self._power == 0 else np.log(eta) / self._power


class Dispersed(PowerLinked):
    """A row's dispersion is the common one over its weight. The searched value is -deviance / 2."""

    has_dispersion = True

    def dispersion(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        deviance = -2 * total(self._half_deviance(y, eta), weights)
        return np.asarray(deviance / weights.sum(axis=-1))

    def _half_deviance(self, y: Response, eta: Floats) -> Floats:
        return self._by_log_mean(y.values, *self._means(eta, eta), eta)[0] * y.weight

    def named(self, nuisance: Floats) -> dict[str, float]:
        return {"dispersion": float(nuisance[0])}


class Normal(Dispersed):
    name, title = "normal", "Gaussian"
    links = ("identity", "log", "inverse", "sqrt")
    concave_links = ("identity",)
    mean_range = (-np.inf, np.inf)

    def _means(self, eta: Floats, nuisance: Floats) -> tuple[Floats, Floats]:
        return self.mean(eta, nuisance), eta

    def mean(self, eta: Floats, nuisance: Floats) -> Floats:
        return eta if self._power == 1 else super().mean(eta, nuisance)

    def _by_log_mean(
        self, y: Floats, mean: Floats, log_mean: Floats, nuisance: Floats
    ) -> list[Floats]:
        error = y - mean
        return [-0.5 * error * error, error * mean, (error - mean) * mean]

    def _variance(self, mean: Floats, nuisance: Floats) -> Floats:
        return np.ones_like(mean)

    def sd(self, y: Response, nuisance: Floats) -> Floats:
        return np.sqrt(nuisance / y.weight)

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        sd = self.sd(y, nuisance)
        z = (y.values - self.mean(eta, nuisance)) / sd
        return np.asarray(-0.5 * z * z - (np.log(sd) + LOG_ROOT_TWO_PI))

    def cdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return np.asarray(
            special.ndtr((y.values - self.mean(eta, nuisance)) / self.sd(y, nuisance))
        )

    def named(self, nuisance: Floats) -> dict[str, float]:
        return {"sigma": float(np.sqrt(nuisance[0]))}


class Gamma(Dispersed):
    name, title = "gamma", "Gamma"
    links = ("inverse", "identity", "log", "sqrt")
    concave_links = ("inverse", "log")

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
        shape = y.weight / nuisance
        constant = 0.5 * np.log(shape) - LOG_ROOT_TWO_PI - stirling_error(shape)
        return np.asarray(self._half_deviance(y, eta) / nuisance + constant - np.log(y.values))

    def cdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        shape = y.weight / nuisance
        return np.asarray(special.gammainc(shape, shape * y.values / self.mean(eta, nuisance)))

    def named(self, nuisance: Floats) -> dict[str, float]:
        return {"shape": float(1 / nuisance[0])}


class InverseGaussian(Dispersed):
    name, title = "inverse_gaussian", "Inverse Gaussian"
    links = ("1/mu^2", "inverse", "identity", "log", "sqrt")
    concave_links = ("1/mu^2", "inverse")

    def _by_log_mean(
        self, y: Floats, mean: Floats, log_mean: Floats, nuisance: Floats
    ) -> list[Floats]:
        inverse = np.exp(-log_mean)
        excess = y * inverse - 1
        return [-0.5 * excess * excess / y, excess * inverse, -(2 * excess + 1) * inverse]

    def _variance(self, mean: Floats, nuisance: Floats) -> Floats:
        return mean**3

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        constant = -0.5 * np.log(nuisance / y.weight) - 1.5 * np.log(y.values) - LOG_ROOT_TWO_PI
        return np.asarray(self._half_deviance(y, eta) / nuisance + constant)

    def cdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        mean, shape = self.mean(eta, nuisance), y.weight / nuisance
        root, ratio = np.sqrt(shape / y.values), y.values / mean
        z = root * (ratio - 1)
        # exp(2 shape / mean) Phi(-root (ratio + 1)), without the two exponents that cancel.
        reflected = 0.5 * np.exp(-0.5 * z * z) * special.erfcx(root * (ratio + 1) / np.sqrt(2))
        return np.asarray(special.ndtr(z) + reflected)


class Poisson(PowerLinked):
    name, title = "poisson", "Poisson"
    links = ("log", "identity", "sqrt")
    concave_links: tuple[str, ...] = links

    def __init__(self, link: str) -> None:
        super().__init__(link)
        self.can_hit_boundary = link != "log"

    def _by_log_mean(
        self, y: Floats, mean: Floats, log_mean: Floats, nuisance: Floats
    ) -> list[Floats]:
        # Measured from a perfect fit, so that the sum stays small when counts are large.
        gap, error = log_mean - np.log(y + (y == 0)), y - mean
        if y.max(initial=0) > _LARGE_COUNT:
            gap = np.where((np.abs(gap) < 0.5) & (y > 0), np.log1p(-error / y), gap)
        return [y * gap + error, error, -mean]

    def _variance(self, mean: Floats, nuisance: Floats) -> Floats:
        return mean

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        counts = np.maximum(y.values, 1)
        perfect = (y.values > 0) * -(
            0.5 * np.log(counts) + LOG_ROOT_TWO_PI + stirling_error(counts)
        )
        return np.asarray((self._kernel(y.values, eta, nuisance) + perfect) * y.weight)

    def _kernel(self, y: Floats, eta: Floats, nuisance: Floats) -> Floats:
        return self._by_log_mean(y, *self._means(eta, nuisance), nuisance)[0]

    def cdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return np.where(y.values < 0, 0, special.gammaincc(y.values + 1, self.mean(eta, nuisance)))


class NegativeBinomial(Poisson):
    """Variance = mean + alpha * mean^2, with alpha = expm1(shape) / largest count.

    The shape is zero at the Poisson limit, so the search can reach that limit exactly.
    """

    name, title = "negative_binomial", "Negative binomial"
    concave_links = ("log",)
    shapes = (Shape(lower=0.0),)
    limit_note = "No overdispersion is left, so the likelihood is the Poisson one; k counts theta."

    def __init__(self, link: str, largest_count: float) -> None:
        super().__init__(link)
        self._largest = max(largest_count, 1.0)
        self.simpler = [Poisson(link)]

    @property
    def has_one_peak(self) -> bool:
        return False

    def _alpha(self, nuisance: Floats) -> Floats:
        return np.where(nuisance == 0, 1e-100, np.expm1(nuisance) / self._largest)

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        return with_shape(lambda shape: Poisson.derivatives(self, y, eta, shape), nuisance)

    def _by_log_mean(
        self, y: Floats, mean: Floats, log_mean: Floats, nuisance: Floats
    ) -> list[Floats]:
        alpha = self._alpha(nuisance)
        inflation, at_y = 1 + alpha * mean, 1 + alpha * y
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
        """The terms that hold no mean. Counts repeat, so a table of them is usually shorter."""
        tabulate = (
            y.ndim == 1 and y.max() < len(y) / 2 and (y == (whole := y.astype(np.intp))).all()
        )
        counts = np.arange(y.max() + 1) if tabulate else y
        terms = stirling_error(counts + 1 / alpha) - 0.5 * np.log1p(alpha * counts)
        terms -= stirling_error(1 / alpha)
        return np.asarray(terms[:, whole] if tabulate else terms)

    def _variance(self, mean: Floats, nuisance: Floats) -> Floats:
        return np.asarray(mean * (1 + self._alpha(nuisance) * mean))

    def rough_shapes(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        mean, weights = self.mean(eta, eta), weights * y.weight
        alpha = total((y.values - mean) ** 2 - y.values, weights) / total(mean * mean, weights)
        return np.asarray(np.log1p(np.clip(alpha, 0, 10) * self._largest)[:, None])

    def cdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        alpha = np.maximum(self._alpha(nuisance), 1e-10 / self._largest)
        odds = alpha * self.mean(eta, nuisance)
        # Each form takes the one of p and 1 - p that is small, and so has all its digits.
        below = np.where(
            odds < 1,
            special.betaincc(y.values + 1, 1 / alpha, odds / (1 + odds)),
            special.betainc(1 / alpha, y.values + 1, 1 / (1 + odds)),
        )
        return np.where(y.values < 0, 0, below)

    def named(self, nuisance: Floats) -> dict[str, float]:
        return {"theta": float(1 / self._alpha(nuisance)[0]) if nuisance[0] else np.inf}
