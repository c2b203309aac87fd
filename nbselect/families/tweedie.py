"""Amounts that are often exactly zero: a Poisson number of gamma amounts (Jorgensen, 1997)."""

from collections.abc import Callable
from dataclasses import replace
from types import MappingProxyType
from typing import Self

import numpy as np
from scipy import special

from nbselect._utils.arrays import Bools, Floats
from nbselect._utils.errors import NbselectError
from nbselect.families.domains import Domain
from nbselect.families.family import Derivatives, Parameter, SpecialCase, total, unstack
from nbselect.families.glm import PowerLinked
from nbselect.families.links import LINKS, POSITIVE, Link
from nbselect.families.special import LOG_ROOT_TWO_PI, stirling_error
from nbselect.families.tweedie_series import log_series
from nbselect.formula.response import Response
from nbselect.formula.rows import Rows

# Towards a power of 1 the density gathers in spikes at the multiples of phi, without limit.
_LEAST_POWER = 1.01
# With so many amounts in a sum, it is gamma to nine digits.
_COUNTLESS = 1e10
_CELLS = 1 << 16


class _ZeroOrPositive(Domain):
    def checked(self, response: Response, rows: Rows, family: str) -> Response:
        values = response.values
        fix = f"The {family} family needs values of zero or more."
        rows.require(values >= 0, values, f"The response {response.text} is negative", fix)
        if not values.any():
            raise NbselectError(
                f"Every row of {response.text} is zero, so nothing can be estimated."
            )
        return replace(response, mass_at_zero=not values.all())

    def least(self, reached: Callable[[Response], Bools], y: Response) -> Floats:
        return np.where(reached(replace(y, values=0 * y.values)), 0, super().least(reached, y))


def _two_less(values: Floats) -> Floats:
    return 2 - values


def _minus_one(values: Floats) -> Floats:
    return np.full_like(values, -1.0)


class Tweedie(PowerLinked):
    """Variance = phi mean^p / weight. The shapes are log(phi) and d = 2 - p, zero for a gamma.

    log f = -deviance / (2 phi) + A - log(y), where A, which holds no mean, is absent at y = 0.
    """

    name = "tweedie"
    title = "Tweedie"
    domain = _ZeroOrPositive(POSITIVE)
    links = ("log", "identity", "sqrt", "inverse")
    concave_links = ("log",)
    nuisance_parameters = (
        Parameter("phi", LINKS["log"]),
        Parameter(
            "power",
            Link(_two_less, _two_less, _minus_one, (1.0, 2.0), (0.0, 1.0), direction=-1),
            lower=0.0,
            upper=2 - _LEAST_POWER,
            upper_note=f"The power ran to {_LEAST_POWER}, the least allowed. The density is then "
            "spikes at the multiples of phi, as counts or rounded values give, so its "
            "likelihood is doubtful.",
        ),
    )
    is_glm = False
    takes_dispersion = True
    special_cases = MappingProxyType(
        dict.fromkeys(("gamma", "exponential"), SpecialCase(boundaries=1))
    )
    limit_note = "The power ran to 2, so the likelihood is the gamma one; k counts the power."

    def __init__(self, link: str, has_zeros: bool = True) -> None:
        super().__init__(link)
        self.can_separate = link == "log"
        # Nesting knows the log-linked gamma on the log scale, which zeros cannot reach.
        self.name_on_log_scale = None if has_zeros else self.name

    @classmethod
    def for_response(cls, link: str, y: Response) -> Self:
        return cls(link, y.mass_at_zero)

    def _variance(self, mean: Floats, nuisance: Floats) -> Floats:
        log_phi, d = unstack(nuisance)
        return np.asarray(np.exp(log_phi) * mean ** (2 - d))

    def _by_log_mean(
        self, y: Floats, mean: Floats, log_mean: Floats, nuisance: Floats
    ) -> list[Floats]:
        return _Deviance(y, log_mean, nuisance).by_log_mean

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        kernel = self._kernel(y, eta, nuisance) - np.log(y.values + (y.values == 0))
        return np.asarray(kernel + _series(y, nuisance, derivatives=False)[0])

    def by_predictor(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        value, first, second = super().by_predictor(y, eta, nuisance)
        return Derivatives(value + _series(y, nuisance, derivatives=False)[0], first, second)

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        deviance = _Deviance(y.values, self._means(eta)[1], nuisance)
        return self._completed(deviance, y, eta, nuisance)

    def laplace_derivatives(
        self, y: Response, eta: Floats, nuisance: Floats
    ) -> tuple[Derivatives, list[Floats]]:
        if self.link != "log":
            return super().laplace_derivatives(y, eta, nuisance)
        deviance = _Deviance(y.values, eta, nuisance)
        third = [part * y.weight for part in deviance.third()]
        return self._completed(deviance, y, eta, nuisance), third

    def _completed(
        self, deviance: "_Deviance", y: Response, eta: Floats, nuisance: Floats
    ) -> Derivatives:
        value, first, second = self._linked(deviance.derivatives(), y, eta)
        series, by_phi, by_d, twice_phi, crossed, twice_d = _series(y, nuisance, derivatives=True)
        return Derivatives(
            value + series,
            [first[0], first[1] + by_phi, first[2] + by_d],
            [
                second[0],
                [second[1][0], second[1][1] + twice_phi],
                [second[2][0], second[2][1] + crossed, second[2][2] + twice_d],
            ],
        )

    def _compound(
        self, y: Response, eta: Floats, nuisance: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The mean number of amounts, and the shape and scale of each."""
        log_phi, d = unstack(nuisance)
        mean = self.mean(eta, nuisance)
        in_all = mean**d * y.weight / (np.exp(log_phi) * (1 - d))
        shape = np.maximum(d / (1 - d), in_all / (2 * _COUNTLESS))
        return in_all / shape, shape, mean / in_all

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return _log_tail(y.values, *self._compound(y, eta, nuisance), upper=False)

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return _log_tail(y.values, *self._compound(y, eta, nuisance), upper=True)

    def sample(
        self, y: Response, eta: Floats, nuisance: Floats, random: np.random.Generator
    ) -> Floats:
        rate, shape, scale = self._compound(y, eta, nuisance)
        return np.asarray(random.gamma(random.poisson(rate) * shape) * scale)

    def rough_shapes(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        """A middling power, far from the spikes near 1, and the mean deviance there."""
        shapes = np.tile([0.0, 0.4 if y.mass_at_zero else 0.2], (len(eta), 1))
        deviance = -2 * total(self._kernel(y, eta, shapes), weights)
        shapes[:, 0] = np.log(deviance / weights.sum(axis=1))
        return shapes

    def dispersed_shapes(self, y: Response) -> Floats:
        level = self.link_function.predictor(np.full((1, len(y.values)), y.values.mean()))
        return np.asarray(self.rough_shapes(y, level, np.ones(level.shape))[0])


class _Deviance:
    """-deviance / (2 phi) = s (E(d - 1, g) - E(d, g)), with s = y^d / phi, g = log(mean / y) and
    E(a, g) = (exp(a g) - 1) / a. At y = 0 it is -mean^d / (d phi)."""

    def __init__(self, y: Floats, log_mean: Floats, nuisance: Floats) -> None:
        log_phi, self._d = unstack(nuisance)
        self._d = d = np.where(self._d == 0, 1e-100, self._d)
        self._log_mean = log_mean
        self._positive = positive = y > 0
        self._log_y = np.log(y + ~positive)
        self._gap = gap = log_mean - self._log_y
        self._size = size = np.exp(d * self._log_y - log_phi)
        rise, fall = np.expm1(d * gap), np.expm1((d - 1) * gap * positive)
        self._e_rise, self._e_fall = rise / d, fall / (d - 1)
        # mean^d / phi, and that times y / mean.
        self._expected = expected = np.exp(d * log_mean - log_phi)
        self._observed = observed = size * (fall + positive)
        self._value = np.where(positive, size * (self._e_fall - self._e_rise), -expected / d)
        self.by_log_mean = [self._value, observed - expected, (d - 1) * observed - d * expected]

    def derivatives(self) -> Derivatives:
        """By the log mean, log(phi) and d."""
        d, gap, size, log_y = self._d, self._gap, self._size, self._log_y
        value, score, bend = self.by_log_mean
        # s E and its derivatives by a, from a E^(k) + k E^(k-1) = g^k exp(a g).
        rise = (gap * self._expected - size * self._e_rise) / d
        rise_again = (gap * gap * self._expected - 2 * rise) / d
        if (near := np.abs(d) < 1e-4).any():
            t = d * gap
            rise = np.where(near, size * gap**2 * (1 / 2 + t * (1 / 3 + t / 8)), rise)
            rise_again = np.where(near, size * gap**3 * (1 / 3 + t * (1 / 4 + t / 10)), rise_again)
        fall = (gap * self._observed - size * self._e_fall) / (d - 1)
        fall_again = (gap * gap * self._observed - 2 * fall) / (d - 1)
        slope = fall - rise
        by_d = log_y * value + slope
        twice = log_y * (by_d + slope) + fall_again - rise_again
        if not self._positive.all():
            rate = self._log_mean - 1 / d
            by_d = np.where(self._positive, by_d, value * rate)
            twice = np.where(self._positive, twice, value * (rate * rate + 1 / d**2))
        second = [[bend], [-score, value], [score * self._log_mean, -by_d, twice]]
        return Derivatives(value, [score, -value, by_d], second)

    def third(self) -> list[Floats]:
        _, score, bend = self.by_log_mean
        by_log_mean = (self._d - 1) ** 2 * self._observed - self._d**2 * self._expected
        return [by_log_mean, -bend, score + bend * self._log_mean]


def _series(y: Response, nuisance: Floats, *, derivatives: bool) -> Floats:
    """A, and if asked its derivatives by f = log(phi) and d: f, d, ff, fd, dd."""
    log_phi, d = unstack(nuisance)
    if y.weights is not None:
        log_phi = log_phi - np.log(y.weights)
    if y.values.ndim == log_phi.shape[1] == d.shape[1] == 1:
        distinct, places = np.unique(y.values, return_inverse=True)
        found = np.zeros((6 if derivatives else 1, len(d), len(distinct)))
        first = np.searchsorted(distinct, 0, side="right")
        found[..., first:] = _by_shapes(np.log(distinct[first:]), log_phi, d, derivatives)
        return found.take(places, axis=2)
    values, log_phi, each_d = np.broadcast_arrays(y.values, log_phi, d)
    positive = values > 0
    log_y = np.log(values + ~positive)
    if (each_d == each_d[:, :1]).all():
        wanted = np.where(positive, log_y, np.nan)
        return np.where(positive, _by_shapes(wanted, log_phi, each_d[:, :1], derivatives), 0)
    # Each cell has a power of its own, and so is a member.
    log_y, log_phi, d = (part.reshape(-1, 1) for part in (log_y, log_phi, each_d))
    found = _by_shapes(log_y, log_phi, d, derivatives)
    return np.where(positive, found.reshape(-1, *values.shape), 0)


def _by_shapes(log_y: Floats, log_phi: Floats, d: Floats, derivatives: bool) -> Floats:
    """The chain rule, for kappa = y^d / (phi (1 - d)) and alpha = d / (1 - d)."""
    rate = 1 / (1 - d)
    found = log_series(d * log_y - log_phi + np.log(rate), d * rate, derivatives=derivatives)
    if not derivatives:
        return found
    value, k, a, kk, ka, aa = found
    k_by_d, a_by_d = log_y + rate, rate * rate
    crossed = kk * k_by_d + ka * a_by_d
    twice = crossed * k_by_d + (ka * k_by_d + aa * a_by_d + k + 2 * rate * a) * a_by_d
    return np.array([value, -k, k * k_by_d + a * a_by_d, kk, -crossed, twice])


def _log_tail(y: Floats, rate: Floats, shape: Floats, scale: Floats, upper: bool) -> Floats:
    """A Poisson mixture of gamma tails. Of many terms, every few stand for those between."""
    x, rate, shape = np.broadcast_arrays(y / scale, rate, shape)
    tail = np.where(x < 0, upper, -np.expm1(-rate) if upper else np.exp(-rate))
    tail[np.isnan(x)] = np.nan
    inside = (x > 0) & np.isfinite(rate)
    parts = [part[inside, None] for part in (x, rate, shape)]
    sums = np.empty(len(parts[0]))
    for first in range(0, len(sums), size := _CELLS // 64):
        x, rate, shape = (part[first : first + size] for part in parts)
        low = np.maximum(np.floor(rate - 9 * np.sqrt(rate)), 1)
        stride = np.where(low > 1, np.floor(np.sqrt(rate / (1 + shape)) / 1.5).clip(1), 1)
        count = ((rate + 9 * np.sqrt(rate) + 12 - low) / stride).max()
        j = low + stride * np.arange(count + 1)
        deviance = j * np.log1p((j - rate) / rate) - (j - rate)
        masses = np.exp(-deviance - stirling_error(j) - 0.5 * np.log(j) - LOG_ROOT_TWO_PI) * stride
        tails = (special.gammaincc if upper else special.gammainc)(j * shape, x)
        sums[first : first + size] = (masses * tails).sum(axis=1)
    tail[inside] = sums if upper else tail[inside] + sums
    return np.log(np.minimum(tail, 1))
