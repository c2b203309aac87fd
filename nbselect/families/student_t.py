"""Measurements with heavier tails than the normal's (Lange, Little and Taylor, 1989)."""

from types import MappingProxyType
from typing import Self

import numpy as np
from numpy.polynomial import polynomial
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect.families.continuous import Normal
from nbselect.families.domains import REAL_NUMBERS
from nbselect.families.family import Derivatives, Family, Parameter, SpecialCase, total, unstack
from nbselect.families.links import LINKS, POSITIVE, Link
from nbselect.families.rising import horner, log1p_over
from nbselect.families.special import LOG_ROOT_TWO_PI, trigamma_excess
from nbselect.formula.response import Response

# If p of n rows can be fitted exactly and df < p / (n - p), a scale that shrinks onto them makes
# the likelihood infinite. So df is kept above this over n, for ten coefficients in a training set.
_FEWEST_DF_TIMES_ROWS = 20
_FEWEST_DF_RANGE = (0.25, 1.0)
# Below this 1 / df, derivatives by it would cancel in their plain form.
_LIGHT = 0.01
# The log of the density's constant, less the normal's, in powers of 1 / df.
_CONSTANT = np.array([0, -1 / 4, 0, 1 / 24, 0, -1 / 20, 0, 17 / 112, 0, -31 / 36])
_CONSTANT_SLOPES = [polynomial.polyder(_CONSTANT, order) for order in range(3)]


def _reciprocal_slope(tail: Floats) -> Floats:
    return np.asarray(-1 / tail**2)


_RECIPROCAL = Link(np.reciprocal, np.reciprocal, _reciprocal_slope, POSITIVE, POSITIVE, -1)


class StudentT(Family):
    """y = mean + sigma t / sqrt(weight). The shapes are log(sigma) and 1 / df, which is zero at
    the normal limit. With df <= 1, the mean stands for the centre."""

    name = "student_t"
    title = "Student t"
    domain = REAL_NUMBERS
    links = ("identity", "log", "inverse", "sqrt")
    takes_weights = takes_dispersion = True
    can_separate = False
    gives_up_rows = True
    special_cases = MappingProxyType({"normal": SpecialCase(boundaries=1)})
    limit_note = (
        "The tails are no heavier than normal, so the likelihood is the normal one; k counts df."
    )

    def __init__(self, link: str, fewest_df: float = 1.0, least_sigma: float = 0.0) -> None:
        super().__init__(link)
        note = (
            f"df ran to {fewest_df:.2g}, the fewest allowed for this many rows: the fit gathers on "
            "a few rows or on tied values, so its likelihood is doubtful."
        )
        self.nuisance_parameters = (
            Parameter("sigma", LINKS["log"]),
            Parameter("df", _RECIPROCAL, lower=0.0, upper=1 / fewest_df, upper_note=note),
        )
        self._normal = Normal(link)
        self.simpler = [self._normal]
        self._least_sigma = least_sigma

    @classmethod
    def for_response(cls, link: str, y: Response) -> Self:
        fewest_df = float(np.clip(_FEWEST_DF_TIMES_ROWS / len(y.values), *_FEWEST_DF_RANGE))
        return cls(link, fewest_df, 1e-13 * np.median(np.abs(y.values * np.sqrt(y.weight))))

    def _standardized(self, y: Response, eta: Floats, nuisance: Floats) -> tuple[Floats, Floats]:
        """z, and one over its scale. A scale as small as the rounding of y gives no likelihood."""
        sigma = np.exp(unstack(nuisance)[0])
        precision = np.sqrt(y.weight) / np.where(sigma > self._least_sigma, sigma, np.nan)
        return (y.values - self.mean(eta, nuisance)) * precision, precision

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        z, precision = self._standardized(y, eta, nuisance)
        tail = unstack(nuisance)[1]
        square = z * z
        kernel = square * log1p_over(square * tail, 0)[0] * (-0.5 * (1 + tail))
        return np.asarray(kernel + (_constant(tail)[0] + np.log(precision) - LOG_ROOT_TWO_PI))

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return _log_below(self._standardized(y, eta, nuisance)[0], nuisance)

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return _log_below(-self._standardized(y, eta, nuisance)[0], nuisance)

    def quantile(self, y: Response, eta: Floats, nuisance: Floats, p: Floats | float) -> Floats:
        scale = np.exp(unstack(nuisance)[0]) / np.sqrt(y.weight)
        return np.asarray(self.mean(eta, nuisance) + scale * special.stdtrit(_df(nuisance), p))

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        z, precision = self._standardized(y, eta, nuisance)
        tail = unstack(nuisance)[1]
        square = z * z
        ratio, slope, bend = log1p_over(t := square * tail, 2, precise=tail < _LIGHT)
        constant = _constant(tail)
        shrink = 1 / (1 + t)
        weight = (1 + tail) * shrink  # That of reweighted least squares.
        pull = weight * z
        half, more = -0.5 * square, (1 + tail) * square
        by_tail = shrink * shrink * z * (1 - square)  # Of the pull.
        twice = weight * (1 - 2 * shrink) * precision**2
        first = [pull * precision, pull * z - 1, half * (ratio + more * slope) + constant[1]]
        crossed = -2 * pull * shrink
        second = [
            [twice],
            [crossed * precision, crossed * z],
            [
                by_tail * precision,
                by_tail * z,
                half * square * (2 * slope + more * bend) + constant[2],
            ],
        ]
        value = -0.5 * more * ratio + (constant[0] + np.log(precision))
        return self._linked(Derivatives(value, first, second), eta)

    def scores(self, y: Response, eta: Floats, nuisance: Floats) -> list[Floats]:
        z, precision = self._standardized(y, eta, nuisance)
        tail = unstack(nuisance)[1]
        square = z * z
        ratio, slope = log1p_over(t := square * tail, 1, precise=tail < _LIGHT)
        pull = (1 + tail) * z / (1 + t)
        by_tail = _constant(tail)[1] - 0.5 * square * (ratio + (1 + tail) * square * slope)
        return [pull * precision * self.link_function.slope(eta), pull * z - 1, by_tail]

    def by_predictor(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        z, precision = self._standardized(y, eta, nuisance)
        tail = unstack(nuisance)[1]
        shrink = 1 / (1 + z * z * tail)
        weight = (1 + tail) * precision * shrink
        value = self.logpdf(y, eta, nuisance) + LOG_ROOT_TWO_PI
        twice = weight * (1 - 2 * shrink) * precision
        return self._linked(Derivatives(value, [weight * z], [[twice]]), eta)

    def laplace_derivatives(
        self, y: Response, eta: Floats, nuisance: Floats
    ) -> tuple[Derivatives, list[Floats]]:
        if self.link != "identity":
            return super().laplace_derivatives(y, eta, nuisance)
        z, precision = self._standardized(y, eta, nuisance)
        tail = unstack(nuisance)[1]
        found = self.derivatives(y, eta, nuisance)
        twice = found.second[0][0]
        shrink = 1 / (1 + z * z * tail)
        by_t = (1 + tail) * precision**2 * shrink * shrink * (4 * shrink - 1) * z  # Times z.
        by_z = 2 * tail * by_t
        return found, [-by_z * precision, -by_z * z - 2 * twice, twice / (1 + tail) + by_t * z]

    def _linked(self, by_mean: Derivatives, eta: Floats) -> Derivatives:
        if self.link == "identity":
            return by_mean
        value, first, second = by_mean
        slope = self.link_function.slope(eta)
        power = self.link_function.power
        bend = slope * (1 / power - 1) / eta if power else slope
        twice = second[0][0] * slope**2 + first[0] * bend
        crossed = ([row[0] * slope, *row[1:]] for row in second[1:])
        return Derivatives(value, [first[0] * slope, *first[1:]], [[twice], *crossed])

    def pearson(self, y: Response, eta: Floats, nuisance: Floats) -> tuple[Floats, Floats]:
        z, precision = self._standardized(y, eta, nuisance)
        tail = unstack(nuisance)[1]
        efficiency = (1 + tail) / (1 + 3 * tail)
        pull = (1 + tail) * z / (1 + z * z * tail)
        return pull / np.sqrt(efficiency), efficiency * (
            precision * self.link_function.slope(eta)
        ) ** 2

    def rough_predictor(self, y: Response) -> Floats:
        return y.values if self.link == "identity" else self._normal.rough_predictor(y)

    def rough_shapes(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        """From the variance and the excess kurtosis, which is 6 / (df - 4)."""
        squares = (y.values - self.link_function.mean(eta)) ** 2 * y.weight
        count = weights.sum(axis=1)
        variance = total(squares, weights) / count
        excess = np.fmax(total((squares / variance[:, None]) ** 2, weights) / count - 3, 0)
        tail = excess / (6 + 4 * excess)
        return np.column_stack([0.5 * np.log(variance * (1 - 2 * tail)), tail])

    def dispersed_shapes(self, y: Response) -> Floats:
        """Cauchy's tails, at a scale well within the spread of the bulk of the response."""
        deviations = np.abs(y.values - np.median(y.values)) * np.sqrt(y.weight)
        return np.array([np.log((np.median(deviations) or deviations.mean()) / 4), 1.0])


def _df(nuisance: Floats) -> Floats:
    return 1 / np.maximum(unstack(nuisance)[1], 1e-15)


def _log_below(z: Floats, nuisance: Floats) -> Floats:
    return np.asarray(np.log(special.stdtr(_df(nuisance), z)))


def _constant(tail: Floats) -> list[Floats]:
    """log(Gamma(x + 1/2) / (Gamma(x) sqrt(x))) at x = df / 2, and two derivatives by 1 / df."""
    light = tail < 0.05
    x = 0.5 / np.where(light, 1.0, tail)
    above = x + 0.5
    value = special.gammaln(above) - special.gammaln(x) - 0.5 * np.log(x)
    slope = special.digamma(above) - special.digamma(x) - 0.5 / x
    bend = (1 + trigamma_excess(above)) / above - (1 + trigamma_excess(x)) / x + 0.5 / x**2
    exact = value, -2 * x**2 * slope, 4 * x**3 * (x * bend + 2 * slope)
    return [
        np.where(light, horner(tail, series), part)
        for series, part in zip(_CONSTANT_SLOPES, exact, strict=True)
    ]
