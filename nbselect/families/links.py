"""Link functions, between a parameter and its predictor."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect.families.special import LOG_ROOT_TWO_PI
from nbselect.formula.functions.elementary import normal_density

Interval = tuple[float, float]
REALS = (-np.inf, np.inf)
POSITIVE = (0.0, np.inf)
UNIT = (0.0, 1.0)


class LogProbabilities(NamedTuple):
    """A mean p that is a probability, as logs, which stay exact under separation."""

    success: Floats
    """log p."""
    failure: Floats
    """log(1 - p)."""
    slope: Floats
    """log p', the derivative by the predictor."""
    bend: Floats | float
    """p'' / p', the derivative of `slope`."""


@dataclass(frozen=True)
class Link:
    """A parameter's link is pickled with its model, and so is made of named functions."""

    predictor: Callable[[Floats], Floats]
    mean: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    """The mean's derivative, as a function of the predictor."""
    means: Interval = REALS
    predictors: Interval = REALS
    """Where the link is one to one."""
    direction: int = 1
    """-1 if the mean falls as the predictor rises."""
    power: float | None = None
    """If predictor = mean^power; 0 stands for the logarithm."""
    logs: Callable[[Floats], LogProbabilities] | None = None
    """If the link serves probabilities."""
    heavy_tailed: bool = False
    """Whether the mean nears its limits so slowly that a steep fit can give up some rows."""

    @property
    def is_even(self) -> bool:
        """Whether a negative predictor gives the same mean as its opposite."""
        return bool(self.power and (1 / self.power) % 2 == 0)

    def log_probabilities(self, eta: Floats) -> LogProbabilities:
        assert self.logs is not None
        return self.logs(eta)


@cache
def power_link(power: float) -> Link:
    """predictor = mean^power, for positive means."""
    return Link(
        partial(_raised, power),
        partial(_raised, 1 / power),
        partial(_power_slope, power),
        means=POSITIVE,
        predictors=POSITIVE,
        direction=1 if power > 0 else -1,
        power=power,
    )


def _raised(power: float, values: Floats) -> Floats:
    return values**power


def _power_slope(power: float, eta: Floats) -> Floats:
    return eta ** (1 / power - 1) / power


def _unchanged(values: Floats) -> Floats:
    return values


def _identity_logs(eta: Floats) -> LogProbabilities:
    return LogProbabilities(np.log(eta), np.log1p(-eta), np.zeros_like(eta), 0.0)


def _log_logs(eta: Floats) -> LogProbabilities:
    return LogProbabilities(eta, np.log(-np.expm1(eta)), eta, 1.0)


def _logistic_density(eta: Floats) -> Floats:
    return np.asarray(0.25 / np.cosh(eta / 2) ** 2)


def _logit_logs(eta: Floats) -> LogProbabilities:
    # Several times as fast as SciPy's log_expit.
    common = -np.log1p(np.exp(-np.abs(eta)))
    success, failure = common + np.minimum(eta, 0), common - np.maximum(eta, 0)
    return LogProbabilities(success, failure, success + failure, -np.tanh(eta / 2))


def _probit_logs(eta: Floats) -> LogProbabilities:
    rare = special.log_ndtr(-np.abs(eta))
    common = np.log1p(-np.exp(rare))
    success = np.where(eta < 0, rare, common)
    failure = np.where(eta < 0, common, rare)
    return LogProbabilities(success, failure, -0.5 * eta * eta - LOG_ROOT_TWO_PI, -eta)


def _cloglog_logs(eta: Floats) -> LogProbabilities:
    rate = np.exp(np.minimum(eta, 300))
    success = np.where(eta < -40, eta, np.log(-np.expm1(-rate)))
    return LogProbabilities(success, -rate, eta - rate, 1 - rate)


def _cauchit_logs(eta: Floats) -> LogProbabilities:
    success, failure = (np.log(np.arctan2(1, side) / np.pi) for side in (-eta, eta))
    spread = 1 + eta * eta
    return LogProbabilities(success, failure, -np.log(np.pi * spread), -2 * eta / spread)


LINKS = {
    "identity": Link(_unchanged, _unchanged, np.ones_like, power=1.0, logs=_identity_logs),
    "log": Link(np.log, np.exp, np.exp, means=POSITIVE, power=0.0, logs=_log_logs),
    "sqrt": power_link(0.5),
    "inverse": power_link(-1.0),
    "1/mu^2": power_link(-2.0),
    "logit": Link(
        special.logit,
        special.expit,
        _logistic_density,
        means=UNIT,
        logs=_logit_logs,
    ),
    "probit": Link(special.ndtri, special.ndtr, normal_density, means=UNIT, logs=_probit_logs),
    "cloglog": Link(
        lambda p: np.log(-np.log1p(-p)),
        lambda eta: -np.expm1(-np.exp(eta)),
        lambda eta: np.exp(eta - np.exp(eta)),
        means=UNIT,
        logs=_cloglog_logs,
    ),
    "cauchit": Link(
        lambda p: np.tan(np.pi * (p - 0.5)),
        lambda eta: np.arctan2(1, -eta) / np.pi,
        lambda eta: 1 / (np.pi * (1 + eta * eta)),
        means=UNIT,
        logs=_cauchit_logs,
        heavy_tailed=True,
    ),
}
