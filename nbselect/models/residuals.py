"""Dunn and Smyth's (1996) quantile residuals, which are standard normal if the model holds."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect._utils.randomness import stream
from nbselect.formula.response import Response


def quantile_residuals(y: Response, cdf: Callable[[Response], Floats]) -> Floats:
    """A count or a censored time spans a range of the CDF, within which a fixed draw places it."""
    low = high = cdf(y)
    if y.class_values:
        low = cdf(replace(y, values=np.nextafter(y.values, -np.inf)))
    elif y.mass_at_zero:
        low = np.where(y.values == 0, 0, high)
    elif y.discrete:
        low = cdf(replace(y, values=y.values - (1 if y.trials is None else 1 / y.trials)))
    elif y.events is not None:
        lower, upper = y.interval
        if y.lower is not None:
            # An open end is no value at which a distribution can be read.
            low = np.where(lower > 0, cdf(replace(y, values=np.where(lower > 0, lower, upper))), 0)
            high = cdf(replace(y, values=np.where(y.ended, upper, lower)))
        high = np.where(y.ended, high, 1)
    uniform = low + (high - low) * stream("residuals").random(len(low))
    return np.asarray(special.ndtri(np.clip(uniform, 1e-16, 1 - 1e-16)))
