"""Link functions, between a mean and its predictor."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect.formula.functions.elementary import normal_density

Interval = tuple[float, float]
REALS, POSITIVE, UNIT = (-np.inf, np.inf), (0.0, np.inf), (0.0, 1.0)


@dataclass(frozen=True)
class Link:
    predictor: Callable[[Floats], Floats]
    mean: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]
    """The mean's derivative, as a function of the predictor."""
    means: Interval = REALS
    predictors: Interval = REALS
    """Where the link is one to one."""
    direction: int = 1
    """-1 if the mean falls as the predictor rises."""


@cache
def power_link(power: float) -> Link:
    """predictor = mean^power, for positive means."""
    return Link(
        lambda mean: mean**power,
        lambda eta: eta ** (1 / power),
        lambda eta: eta ** (1 / power - 1) / power,
        POSITIVE,
        POSITIVE,
        1 if power > 0 else -1,
    )


LINKS = {
    "identity": Link(lambda mean: mean, lambda eta: eta, np.ones_like),
    "log": Link(np.log, np.exp, np.exp, POSITIVE),
    "sqrt": power_link(0.5),
    "inverse": power_link(-1.0),
    "1/mu^2": power_link(-2.0),
    "logit": Link(special.logit, special.expit, lambda eta: 0.25 / np.cosh(eta / 2) ** 2, UNIT),
    "probit": Link(special.ndtri, special.ndtr, normal_density, UNIT),
    "cloglog": Link(
        lambda p: np.log(-np.log1p(-p)),
        lambda eta: -np.expm1(-np.exp(eta)),
        lambda eta: np.exp(eta - np.exp(eta)),
        UNIT,
    ),
    "cauchit": Link(
        lambda p: np.tan(np.pi * (p - 0.5)),
        lambda eta: np.arctan2(1, -eta) / np.pi,
        lambda eta: 1 / (np.pi * (1 + eta * eta)),
        UNIT,
    ),
}
