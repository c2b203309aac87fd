"""The shares of variance that a mixed model explains, on the scale of its link.

By Nakagawa, Johnson and Schielzeth (2017), with Johnson's (2014) mean over rows for slopes.
"""

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.families.family import Family
from nbselect.families.links import UNIT
from nbselect.formula.response import Response

# Of the latent variable whose distribution function is the inverse link.
_LATENT = {"logit": np.pi**2 / 3, "probit": 1.0, "cloglog": np.pi**2 / 6}


def shares(fixed: float, random: float, residual: float) -> dict[str, float]:
    whole = fixed + random + residual
    return {
        "r2_marginal": fixed / whole,
        "r2_conditional": (fixed + random) / whole,
        "icc": random / (random + residual),
    }


def observation_variance(family: Family, y: Response, eta: Floats, nuisance: Floats) -> float:
    """Of one row about its linear predictor."""
    if (y.discrete and family.mean_range == UNIT and not family.link_function.power) or len(
        y.classes
    ) > 2:
        return _LATENT.get(family.link, np.nan)
    if family.is_lifetime:
        # Log time is the predictor plus an error, whose variance its quantiles give.
        p = (np.arange(400) + 0.5)[None] / 400
        shapes = nuisance if nuisance.ndim == 2 else nuisance.mean(axis=2)
        return float(np.log(family.quantile(Response("", p[0]), 0 * p, shapes, p)).var())
    link = family.link_function
    typical = np.full((1, len(eta)), link.predictor(link.mean(eta).mean()))
    pearson = family.with_free_dispersion().pearson(y, typical, family.freed(nuisance))
    assert pearson is not None
    variance = float(1 / np.mean(pearson[1]))
    return float(np.log1p(variance)) if family.link == "log" else variance
