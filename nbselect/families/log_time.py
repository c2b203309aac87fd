"""The standard distributions of the error in log T = eta + scale * error."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect.families.links import LINKS
from nbselect.families.special import LOG_ROOT_TWO_PI, log_gamma_tail, stirling_error

# A function of the error z, and its first two derivatives.
Curve = tuple[Floats, Floats, Floats]
Side = Floats | int


class Hazards(NamedTuple):
    """The log hazard and the cumulative hazard, each with its first two derivatives."""

    log: tuple[Floats, Floats | float, Floats | float]
    cumulative: Curve


class ErrorDistribution(ABC):
    """`shape` broadcasts against `z`, and is ignored unless the distribution `has_shape`."""

    has_shape = False

    @abstractmethod
    def log_density(self, z: Floats, shape: Floats) -> Curve: ...

    @abstractmethod
    def log_survival(self, z: Floats, shape: Floats) -> Floats: ...

    def log_cdf(self, z: Floats, shape: Floats) -> Floats:
        return self.log_tail(z, shape, -1)

    def log_tail(self, z: Floats, shape: Floats, side: Side) -> Floats:
        """The upper tail where `side` is 1, and the lower where it is -1."""
        return self.log_survival(side * z, shape)  # For a symmetric distribution.

    def tail(self, z: Floats, shape: Floats, side: Side, density: Curve | None = None) -> Curve:
        """`log_tail` and its derivatives. `density` is `log_density` at `z`, if it is at hand."""
        value, slope, second = density or self.log_density(z, shape)
        tail = self.log_tail(z, shape, side)
        slope = side * slope
        # (log S)' = -h and (log S)'' = -h (slope + h). Far out these cancel, and h tends to -slope.
        hazard = np.where(tail < -1e7, -slope, np.exp(value - tail))
        bend = np.where(tail < -1e4, second, -hazard * (slope + hazard))
        return tail, -side * hazard, np.where(hazard > 0, bend, 0)

    @abstractmethod
    def log_mean(self, scale: Floats, shape: Floats) -> Floats:
        """log E[exp(scale * error)], which may be infinite."""

    def quantile(self, p: Floats) -> Floats | None:
        """If it has a closed form."""
        return None

    def hazards(self, z: Floats) -> Hazards | None:
        """If they have a closed form that is no dearer than the density."""
        return None


class ExtremeValue(ErrorDistribution):
    def log_density(self, z: Floats, shape: Floats) -> Curve:
        hazard = np.exp(z)
        return z - hazard, 1 - hazard, -hazard

    def log_survival(self, z: Floats, shape: Floats) -> Floats:
        return -np.exp(z)

    def log_tail(self, z: Floats, shape: Floats, side: Side) -> Floats:
        if np.all(side > 0):
            return -np.exp(z)
        return np.where(side > 0, -np.exp(z), LINKS["cloglog"].log_probabilities(z).success)

    def log_mean(self, scale: Floats, shape: Floats) -> Floats:
        return np.asarray(special.gammaln(1 + scale))

    def quantile(self, p: Floats) -> Floats:
        return LINKS["cloglog"].predictor(p)

    def hazards(self, z: Floats) -> Hazards:
        hazard = np.exp(z)
        return Hazards((z, 1.0, 0.0), (hazard, hazard, hazard))


class StandardNormal(ErrorDistribution):
    def log_density(self, z: Floats, shape: Floats) -> Curve:
        return -0.5 * z * z - LOG_ROOT_TWO_PI, -z, np.full(z.shape, -1.0)

    def log_survival(self, z: Floats, shape: Floats) -> Floats:
        return np.asarray(special.log_ndtr(-z))

    def log_mean(self, scale: Floats, shape: Floats) -> Floats:
        return np.asarray(scale**2 / 2)

    def quantile(self, p: Floats) -> Floats:
        return np.asarray(special.ndtri(p))


class Logistic(ErrorDistribution):
    def log_density(self, z: Floats, shape: Floats) -> Curve:
        value = z + 2 * special.log_expit(-z)
        return value, -np.tanh(z / 2), -2 * np.exp(value)

    def log_survival(self, z: Floats, shape: Floats) -> Floats:
        return np.asarray(special.log_expit(-z))

    def log_mean(self, scale: Floats, shape: Floats) -> Floats:
        return np.where(scale < 1, -np.log(np.sinc(np.minimum(scale, 1))), np.inf)

    def quantile(self, p: Floats) -> Floats:
        return np.asarray(special.logit(p))


class LogGamma(ErrorDistribution):
    """Prentice's (1974) error w, whose Q is 0 for the normal and 1 for the extreme value.

    exp(Q w) / Q^2 has a gamma distribution of shape 1 / Q^2. `q_and_stretch` gives, from a
    family's shape, Q and the factor from its error z to w.
    """

    has_shape = True

    def __init__(self, q_and_stretch: Callable[[Floats], tuple[Floats, Floats]]) -> None:
        self._q_and_stretch = q_and_stretch

    def log_density(self, z: Floats, shape: Floats) -> Curve:
        q, stretch = self._q_and_stretch(shape)
        grown, half_square = _growth(q, z * stretch)
        constant = np.log(stretch) - LOG_ROOT_TWO_PI - stirling_error(q**-2)
        return constant - half_square, grown * (-stretch / q), (grown + 1) * -(stretch**2)

    def log_survival(self, z: Floats, shape: Floats) -> Floats:
        return self.log_tail(z, shape, 1)

    def log_tail(self, z: Floats, shape: Floats, side: Side) -> Floats:
        """The lower tail at w is the upper one at -w, under -Q."""
        q, stretch = self._q_and_stretch(shape)
        q = side * q
        w = z * (side * stretch)
        near_normal = np.abs(q) < 0.01
        gamma_shape = np.where(near_normal, 1, q**-2)
        tail = log_gamma_tail(gamma_shape, np.log(gamma_shape) + q * w, q > 0)
        if near_normal.any():
            tail = np.where(near_normal & np.isfinite(w), _temme(q, w), tail)
        if (lost := np.isneginf(tail) & np.isfinite(z)).any():
            # So far out that the tail underflows, the hazard is the slope of the log density.
            value, slope, _ = self.log_density(z, shape)
            tail[lost] = value[lost] - np.log((-side * slope)[lost])
        return tail

    def log_mean(self, scale: Floats, shape: Floats) -> Floats:
        q, stretch = self._q_and_stretch(shape)
        product = scale / stretch * q
        k = q**-2
        # log Gamma(k + sigma/q) - log Gamma(k) - (sigma/q) log k, without cancellation.
        logged = np.log1p(product)
        series = product**2 * (1 / 2 - product * (1 / 6 - product / 12))
        main = np.where(np.abs(product) < 1e-4, series, (1 + product) * logged - product) * k
        excess = main - logged / 2 + stirling_error(k * (1 + product)) - stirling_error(k)
        return np.where(product > -1, excess, np.inf)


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
