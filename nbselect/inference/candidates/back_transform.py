"""The error of a mean that is back-transformed from a normal model, as exp(mu + sigma^2 / 2) is.

It has the errors of both mu and sigma, which are independent.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect._utils.differences import derivative
from nbselect.families.links import LINKS, power_link
from nbselect.formula.transform import Form
from nbselect.models.results.confidence import Confidence, t_quantile
from nbselect.models.results.prediction import Prediction

_STEP = 1e-4


def back_transformed(own: Prediction, form: Form, tail: float) -> tuple[Floats, Confidence]:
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
    confidence = _recovered(own, core, tail).rescaled(form.inner_scale, form.inner_shift)
    return np.abs(np.hypot.reduce(parts)), confidence


def _recovered(own: Prediction, core: Form, tail: float) -> Confidence:
    """Zou and Donner's (2008) MOVER: add in squares how far each parameter's limits move it.

    Sigma's error is skew, so each side gets the spread that is right at this `tail`.
    """
    assert own.confidence is not None
    assert own.sd is not None
    links = {"log": LINKS["log"], "qlogis": LINKS["logit"]}
    link = links.get(core.core) or power_link(core.power)
    centre = link.predictor(core.mean(own.mean, own.sd))
    df = own.confidence.df
    locations = [own.confidence.quantile(p)[0] for p in (tail, 1 - tail)]
    if core.core == "power":
        # An even power turns at zero, where the mean is lower than at either limit.
        locations.append(np.clip(core.shift, *locations))
    moved = [[core.mean(location, own.sd) for location in locations]]
    if error := own.variance_error:
        ratios = error.correction * error.df / special.chdtri(error.df, [tail, 1 - tail])
        moved.append([core.mean(own.mean, own.sd * np.sqrt(ratio)) for ratio in ratios])
    gaps = [link.predictor(np.array(means)) - centre for means in moved]
    below, above = (
        np.hypot.reduce([(side * gap).max(axis=0, initial=0) for gap in gaps])
        / t_quantile(df, 1 - tail)
        for side in (-1, 1)
    )
    return Confidence(link, centre[None], below, above, df)
