"""The error of a mean that is back-transformed from a normal model, as exp(mu + sigma^2 / 2) is.

It has the errors of both mu and sigma, which are independent.
"""

from dataclasses import replace

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.differences import derivative
from nbselect.families.links import LINKS, power_link
from nbselect.formula.transform import Form
from nbselect.models.results.confidence import Confidence, recovered_spreads
from nbselect.models.results.prediction import Prediction

_STEP = 1e-4


def back_transformed(own: Prediction, form: Form) -> tuple[Floats, Confidence]:
    """The standard error by the delta method, and the confidence distribution."""
    assert own.se is not None
    assert own.sd is not None
    mean, se, sd = own.mean, own.se, own.sd
    parts = [derivative(lambda shift: form.mean(mean + shift * se, sd), 0.0, _STEP)]
    if own.variance_error:
        # The relative variance of a standard deviation is 1 / (2 df).
        slope = derivative(lambda factor: form.mean(mean, sd * factor), 1.0, _STEP)
        parts.append(slope / np.sqrt(2 * own.variance_error.df))
    core = replace(form, inner_scale=1.0, inner_shift=0.0)
    confidence = _recovered(own, core).rescaled(form.inner_scale, form.inner_shift)
    return np.abs(np.hypot.reduce(parts)), confidence


def _recovered(own: Prediction, core: Form) -> Confidence:
    assert own.confidence is not None
    assert own.sd is not None
    of_location, sd = own.confidence, own.sd
    links = {"log": LINKS["log"], "qlogis": LINKS["logit"]}
    link = links.get(core.core) or power_link(core.power)
    mean = np.atleast_2d(own.mean)
    centre = link.predictor(core.mean(mean, sd))

    def spreads(tail: float) -> tuple[Floats, Floats]:
        locations = [of_location.quantile(p) for p in (tail, 1 - tail)]
        if core.core == "power":
            # An even power turns at zero, where the mean is lower than at either limit.
            locations.append(np.clip(core.shift, *locations))
        moved = [[core.mean(location, sd) for location in locations]]
        if error := own.variance_error:
            moved.append([core.mean(mean, sd * ratio) for ratio in error.sd_ratios(tail)])
        gaps = [link.predictor(np.array(means)) - centre for means in moved]
        return recovered_spreads(gaps, of_location.df, tail)

    unknown = np.full(centre.shape, np.nan)
    return Confidence(link, centre, unknown, unknown, of_location.df, skew=spreads)
