"""A mixed fit's random effects, variances and smooths, as tables."""

import numpy as np
import pandas as pd

from nbselect.formula.design import INTERCEPT
from nbselect.models.model import Model, Multilevel

STATISTICS = ("deviance", "sigma", "r2", "adj_r2")


def statistics(model: Model, loglik: float) -> dict[str, float]:
    """`loglik` is on the comparison's scale; the others are on the model's own."""
    sizes = {"n": len(model.response.values), "k": model.k, "loglik": loglik}
    return sizes | dict.fromkeys(STATISTICS, np.nan) | ({} if model.failure else model.statistics())


def random_effects(model: Multilevel) -> dict[str, pd.DataFrame]:
    return {
        name: pd.DataFrame(own.modes, own.levels, own.names, copy=True)
        for name, own in model.group_effects().items()
    }


def variance_components(model: Multilevel, sigma: float | None) -> pd.DataFrame:
    rows: dict[tuple[str, str], dict[str, float]] = {}
    for group, own in model.variance_components().items():
        for at, name in enumerate(own.names):
            earlier = np.flatnonzero(own.estimated[at, :at])
            rows[group, name] = {"sd": own.sd[at], "variance": own.sd[at] ** 2} | {
                f"cor({_bare(own.names[other])})": own.correlation[at, other] for other in earlier
            }
    if sigma is not None:
        rows["Residual", ""] = {"sd": sigma, "variance": sigma**2}
    index = pd.MultiIndex.from_tuples(list(rows), names=["group", "effect"])
    return pd.DataFrame(list(rows.values()), index)


def _bare(name: str) -> str:
    return "Intercept" if name == INTERCEPT else name
