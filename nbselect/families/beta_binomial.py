"""Successes out of some trials, whose chance varies from row to row as a beta variable."""

from dataclasses import replace
from types import MappingProxyType
from typing import Self

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import NbselectError
from nbselect.families.binomial import Binomial
from nbselect.families.counts import NegativeBinomial
from nbselect.families.domains import Proportions, trials_of
from nbselect.families.family import Derivatives, Family, SpecialCase, total, unstack
from nbselect.families.links import UNIT
from nbselect.families.rising import log_product, log_rising
from nbselect.families.special import LOG_ROOT_TWO_PI, log_ratio, stirling_error
from nbselect.formula.response import Response
from nbselect.formula.rows import Rows

# From here on, the terms of the product form cancel to the ninth decimal.
_MANY_TRIALS = 1e5
# A tail is a sum of probabilities. Past this many, its middle is an integral.
_SUMMED = 256
_CELLS = 1 << 16


class _GroupedProportions(Proportions):
    def checked(self, response: Response, rows: Rows, family: str) -> Response:
        response = super().checked(response, rows, family)
        if response.trials is None:
            raise NbselectError(
                f"Every row of {response.text} is all successes or all failures, which cannot show "
                f"how much the chance varies. The {family} family needs cbind(successes, failures) "
                'with some of both in a row; for yes-or-no outcomes use "binomial".'
            )
        return response


class BetaBinomial(Family):
    """The chance is Beta(p phi, q phi), with q = 1 - p. With h = 1 / phi, s successes of n have

    P(s) = C(n, s) [p (p + h) ...][q (q + h) ...] / [1 (1 + h) ...], of s, n - s and n factors.

    The shape is log(1 + h * most trials), which is zero at the binomial limit.
    A weight multiplies its row's log-likelihood.
    """

    name = "beta_binomial"
    title = "Beta-binomial"
    domain = _GroupedProportions(UNIT)
    links = ("logit", "probit", "cloglog", "cauchit")
    takes_weights = takes_dispersion = takes_zero_model = True
    special_cases = MappingProxyType({"binomial": SpecialCase(boundaries=1)})
    limit_note = "No overdispersion is left, so the likelihood is the binomial one; k counts phi."

    def __init__(self, link: str, most_trials: float = 1.0) -> None:
        super().__init__(link)
        self._most = most_trials
        self.rarely_has_peaks = not self.link_function.heavy_tailed
        # phi stands to the trials as the negative binomial's theta does to the counts.
        (theta,) = NegativeBinomial("log", most_trials).nuisance_parameters
        self.nuisance_parameters = (theta._replace(name="phi"),)
        self.without_overdispersion = self._binomial = Binomial(link)
        self.simpler = [self._binomial]

    @classmethod
    def for_response(cls, link: str, y: Response) -> Self:
        return cls(link, float(np.max(trials_of(y))))

    def _step(self, nuisance: Floats) -> Floats:
        return np.expm1(unstack(nuisance)[0]) / self._most

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        logs = self.link_function.log_probabilities(eta)
        chances = logs.success, logs.failure, self._step(nuisance)
        return np.asarray(_log_probability(*_outcomes(y), *chances) * y.weight)

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        logs = self.link_function.log_probabilities(eta)
        return _log_at_most(*_outcomes(y), logs.success, logs.failure, self._step(nuisance))

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        logs = self.link_function.log_probabilities(eta)
        successes, failures = _outcomes(y)
        chances = logs.failure, logs.success, self._step(nuisance)
        return _log_at_most(failures - 1, successes + 1, *chances)

    def sample(
        self, y: Response, eta: Floats, nuisance: Floats, random: np.random.Generator
    ) -> Floats:
        phi = 1 / np.maximum(self._step(nuisance), 1e-20)
        logs = self.link_function.log_probabilities(eta)
        a, b = (np.maximum(np.exp(log) * phi, 1e-300) for log in (logs.success, logs.failure))
        trials = trials_of(y)
        return np.asarray(random.binomial(np.asarray(trials, np.int64), random.beta(a, b)) / trials)

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        return self._derivatives(y, eta, nuisance, third=False)[0]

    def laplace_derivatives(
        self, y: Response, eta: Floats, nuisance: Floats
    ) -> tuple[Derivatives, list[Floats]]:
        if self.link != "logit":
            return super().laplace_derivatives(y, eta, nuisance)
        return self._derivatives(y, eta, nuisance, third=True)

    def _derivatives(
        self, y: Response, eta: Floats, nuisance: Floats, *, third: bool
    ) -> tuple[Derivatives, list[Floats]]:
        successes, failures = _outcomes(y)
        logs = self.link_function.log_probabilities(eta)
        step = self._step(nuisance)
        rate = step + 1 / self._most  # Both derivatives of the step by the shape.
        value, by_h, by_hh = (-part for part in log_product(successes + failures, step, 2))
        by_eta = twice = crossed = thrice = twice_crossed = np.zeros(())
        for counts, log, sign in ((successes, logs.success, 1), (failures, logs.failure, -1)):
            # The first two derivatives of the log of this outcome's chance.
            slope = sign * np.exp(logs.slope - log)
            bend = slope * (logs.bend - slope)
            product = log_rising(counts, log, step, third=third)
            by_log = counts + product.l
            value = value + product.value + counts * log
            by_eta = by_eta + by_log * slope
            twice = twice + product.ll * slope**2 + by_log * bend
            by_h = by_h + product.h
            by_hh = by_hh + product.hh
            crossed = crossed + product.lh * slope
            if product.lll is not None and product.llh is not None:
                # Under the logit link, the third is bend * logs.bend.
                thrice = thrice + product.lll * slope**3
                thrice = thrice + bend * (3 * product.ll * slope + by_log * logs.bend)
                twice_crossed = twice_crossed + product.llh * slope**2 + product.lh * bend
        if self._most > _MANY_TRIALS:
            value = self.logpdf(replace(y, weights=None), eta, nuisance)
        by_shape = by_h * rate
        second = [[twice], [crossed * rate, by_hh * rate**2 + by_shape]]
        found = Derivatives(value, [by_eta, by_shape], second).times(y.weights)
        return found, [thrice * y.weight, twice_crossed * (rate * y.weight)] if third else []

    def pearson(self, y: Response, eta: Floats, nuisance: Floats) -> tuple[Floats, Floats]:
        residuals, information = self._binomial.pearson(y, eta, nuisance)
        step = self._step(nuisance)
        inflation = (1 + trials_of(y) * step) / (1 + step)
        return residuals / np.sqrt(inflation), information / inflation

    def rough_predictor(self, y: Response) -> Floats:
        return self._binomial.rough_predictor(y)

    def rough_shapes(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        """A squared Pearson residual has the mean 1 + (n - 1) rho, with rho = h / (1 + h)."""
        squares = self._binomial.pearson(y, eta, np.zeros((len(eta), 0)))[0] ** 2
        others = np.broadcast_to((trials_of(y) - 1) * y.weight, eta.shape)
        rho = np.clip(
            np.nan_to_num(total(squares - y.weight, weights) / total(others, weights)), 0, 0.8
        )
        return np.asarray(np.log1p(self._most * rho / (1 - rho))[:, None])

    def dispersed_shapes(self, y: Response) -> Floats:
        return np.log1p([self._most / 2])  # A phi of 2.


def _outcomes(y: Response) -> tuple[Floats, Floats]:
    successes = np.round(y.values * trials_of(y))
    return successes, trials_of(y) - successes


def _log_probability(s: Floats, f: Floats, log_p: Floats, log_q: Floats, step: Floats) -> Floats:
    """Of s successes and f failures, in Stirling's form, whose terms stay small at any size.

    At the chance t that is expected given them, it is the binomial probability times the prior
    density over the posterior one.
    """
    n = s + f
    h = np.where(step == 0, 1e-100, np.abs(step))
    p, q = np.exp(np.maximum(log_p, -400)), np.exp(np.maximum(log_q, -400))
    spread = 1 + n * h
    miss = (s * q - f * p) / spread  # s - n t
    value = stirling_error(1 / h) - stirling_error(1 / h + n) + stirling_error(n) + LOG_ROOT_TWO_PI
    value = value + 0.5 * np.log(n * spread)
    for counts, chance, gap in ((s, p, miss), (f, q, -miss)):
        expected = (chance + counts * h) / spread
        some = np.maximum(counts, 1)
        value = value - counts * log_ratio(some, n * expected, gap)
        value = value + chance / h * log_ratio(expected, chance, gap * h)
        value = value + stirling_error(chance / h + counts) - stirling_error(chance / h)
        value = value - 0.5 * np.log1p(counts * h / chance)
        value = value - (counts > 0) * (0.5 * np.log(some) + LOG_ROOT_TWO_PI + stirling_error(some))
    return np.asarray(value)


def _log_at_most(s: Floats, f: Floats, log_p: Floats, log_q: Floats, step: Floats) -> Floats:
    """log P(at most s successes in s + f trials)."""
    s, f, *chances = np.broadcast_arrays(s, f, log_p, log_q, step)
    tail = np.where(np.isnan(sum(chances)), np.nan, f <= 0)
    inside = (s >= 0) & (f > 0) & ~np.isnan(tail)
    # In order of size, so that a few rows of many trials do not set the cost of all.
    order = np.argsort(s[inside])
    parts = [part[inside][order, None] for part in (s, f, *chances)]
    sums = np.empty(len(order))
    for first in range(0, len(order), size := _CELLS // _SUMMED):
        s, f, *chances = (part[first : first + size] for part in parts)
        counts, weights = _nodes(s, s + f, np.exp(chances[0]), chances[2])
        masses = np.exp(_log_probability(counts, s + f - counts, *chances))
        sums[order[first : first + size]] = (masses * weights).sum(axis=1)
    tail[inside] = np.minimum(sums, 1)
    return np.log(tail)


def _nodes(last: Floats, n: Floats, p: Floats, step: Floats) -> tuple[Floats, Floats]:
    """Counts and weights that sum a row's probabilities from 0 to `last`.

    Of a long sum only the two ends are added up. The middle is smooth, and is integrated over
    panels that narrow towards both ends and towards the mean.
    """
    if last.max() < _SUMMED:
        counts = np.arange(last.max() + 1)
        return np.minimum(counts, last), counts <= last
    ends = np.arange(end := _SUMMED // 2)
    long = last >= _SUMMED
    counts = np.hstack([ends + 0 * last, np.where(long, last - ends, end + ends)])
    weights = (counts <= last).astype(float)
    # The midpoint rule's first correction, f' / 24 at each end of the integral.
    beyond = np.hstack([end + 0 * last, last - end])
    weights[:, [end - 1, -1]] -= long / 24
    low, high = end - 0.5, np.maximum(last - end, end - 1) + 0.5
    doubling = 2.0 ** np.arange(np.log2(n.max()) + 1)
    sd = np.sqrt(n * p * (1 - p) * (1 + n * step) / (1 + step))
    around = n * p + sd * np.array([-12, -8, -5, -2.5, 0, 2.5, 5, 8, 12])
    edges = np.hstack([low + 0 * last, high, 8 * doubling + 0 * last, high - 8 * doubling, around])
    edges = np.sort(np.clip(edges, low, high))
    nodes, shares = np.polynomial.legendre.leggauss(10)
    halves = np.diff(edges)[..., None] / 2
    middle = (edges[:, :-1, None] + halves * (1 + nodes)).reshape(len(last), -1)
    return (
        np.clip(np.hstack([counts, beyond, middle]), 0, last),
        np.hstack([weights, long / 24 + 0 * beyond, (halves * shares).reshape(len(last), -1)]),
    )
