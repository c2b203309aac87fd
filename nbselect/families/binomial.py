"""The binomial family. Probabilities are kept as logs, which stay exact under separation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect.families.family import Derivatives, Family
from nbselect.families.special import LOG_ROOT_TWO_PI
from nbselect.formula.response import Response


class _Logs(NamedTuple):
    success: Floats
    failure: Floats
    slope: Floats
    """The log of the probability's derivative."""
    bend: Floats | float
    """The derivative of `slope`."""


def _logit(eta: Floats) -> _Logs:
    success = special.log_expit(eta)
    failure = special.log_expit(-eta)
    return _Logs(success, failure, success + failure, -np.tanh(eta / 2))


def _probit(eta: Floats) -> _Logs:
    rare = special.log_ndtr(-np.abs(eta))
    common = np.log1p(-np.exp(rare))
    sides = np.where(eta < 0, rare, common), np.where(eta < 0, common, rare)
    return _Logs(*sides, -0.5 * eta * eta - LOG_ROOT_TWO_PI, -eta)


def _cloglog(eta: Floats) -> _Logs:
    rate = np.exp(np.minimum(eta, 300))
    return _Logs(np.where(eta < -40, eta, np.log(-np.expm1(-rate))), -rate, eta - rate, 1 - rate)


def _cauchit(eta: Floats) -> _Logs:
    success, failure = (np.log(np.arctan2(1, side) / np.pi) for side in (-eta, eta))
    return _Logs(success, failure, -np.log(np.pi * (1 + eta * eta)), -2 * eta / (1 + eta * eta))


def _log(eta: Floats) -> _Logs:
    return _Logs(eta, np.log(-np.expm1(eta)), eta, 1.0)


def _identity(eta: Floats) -> _Logs:
    return _Logs(np.log(eta), np.log1p(-eta), np.zeros_like(eta), 0.0)


class _Link(NamedTuple):
    logs: Callable[[Floats], _Logs]
    probability: Callable[[Floats], Floats]
    predictor: Callable[[Floats], Floats]


_LINKS = {
    "logit": _Link(_logit, special.expit, special.logit),
    "probit": _Link(_probit, special.ndtr, special.ndtri),
    "cloglog": _Link(_cloglog, lambda x: -np.expm1(-np.exp(x)), lambda p: np.log(-np.log1p(-p))),
    "cauchit": _Link(
        _cauchit, lambda x: np.arctan2(1, -x) / np.pi, lambda p: np.tan(np.pi * (p - 0.5))
    ),
    "log": _Link(_log, np.exp, np.log),
    "identity": _Link(_identity, lambda x: x, lambda p: p),
}


class Binomial(Family):
    name = "binomial"
    links = tuple(_LINKS)
    mean_range = (0.0, 1.0)

    def __init__(self, link: str) -> None:
        self.link = link
        self.can_hit_boundary = link in ("log", "identity")
        self.is_concave = link != "cauchit"

    @property
    def description(self) -> str:
        return f"Binomial, {self.link} link"

    def mean(self, eta: Floats, nuisance: Floats) -> Floats:
        return _LINKS[self.link].probability(eta)

    def rough_predictor(self, y: Response) -> Floats:
        trials = _trials(y)
        return _LINKS[self.link].predictor((y.values * trials + 0.5) / (trials + 1))

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        share = y.values
        if self.link == "logit":
            odds = np.exp(-np.abs(eta))
            likelier = 1 / (1 + odds)
            unlikelier, above = odds * likelier, ~np.signbit(eta)
            value = eta * (share - above) - np.log1p(odds)
            first = (share - above) + np.copysign(unlikelier, eta)
            second = -likelier * unlikelier
        else:
            logs = _LINKS[self.link].logs(eta)
            up, down = np.exp(logs.slope - logs.success), np.exp(logs.slope - logs.failure)
            value = share * logs.success + (1 - share) * logs.failure
            first = share * up - (1 - share) * down
            second = share * up * (logs.bend - up) - (1 - share) * down * (logs.bend + down)
        if y.trials is not None or y.weights is not None:
            size = _trials(y) * y.weight
            value, first, second = value * size, first * size, second * size
        return Derivatives(value, [first], [[second]])

    def scores(self, y: Response, eta: Floats, nuisance: Floats) -> list[Floats]:
        if self.link != "logit":
            return super().scores(y, eta, nuisance)
        # In place, since this is the inner loop of large logistic comparisons.
        np.exp(eta, out=eta)
        eta += 1
        np.reciprocal(eta, out=eta)
        eta += y.values - 1
        return [eta if y.trials is None and y.weights is None else eta * (_trials(y) * y.weight)]

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        value = self.derivatives(y, eta, nuisance).value
        if y.trials is None:
            return value
        successes = np.round(y.values * y.trials)
        ways = -np.log1p(y.trials) - special.betaln(successes + 1, y.trials - successes + 1)
        return np.asarray(value + ways * y.weight)

    def cdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        trials = _trials(y)
        successes = np.round(y.values * trials)
        inside = special.betaincc(successes + 1, trials - successes, self.mean(eta, nuisance))
        return np.where(successes < 0, 0, np.where(successes >= trials, 1, inside))

    def pearson(self, y: Response, eta: Floats, nuisance: Floats) -> tuple[Floats, Floats]:
        logs = _LINKS[self.link].logs(eta)
        size, half_logit = _trials(y) * y.weight, (logs.success - logs.failure) / 2
        # (y - p) / sqrt(p q), in a form that is 0 rather than 0/0 for a perfectly fitted row.
        under = np.where(y.values > 0, y.values * np.exp(-half_logit), 0)
        over = np.where(y.values < 1, (1 - y.values) * np.exp(half_logit), 0)
        information = size * np.exp(2 * logs.slope - logs.success - logs.failure)
        return (under - over) * np.sqrt(size), information


def _trials(y: Response) -> Floats | float:
    return 1.0 if y.trials is None else y.trials
