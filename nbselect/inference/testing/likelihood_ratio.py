"""Likelihood-ratio and F tests of nested models."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from nbselect._utils.arrays import Bools, Floats
from nbselect.inference.testing.nesting import ROUNDING, Hierarchy
from nbselect.models.model import Model
from nbselect.models.structure import Nesting, Structure


class RatioTests(NamedTuple):
    statistic: Floats
    p_value: Floats
    F: Floats
    F_p_value: Floats


def ratio_tests(
    gain: Floats, df: Floats, full_k: Floats, n: int, boundary: Bools | bool = False
) -> RatioTests:
    """From the gain in log-likelihood. The F test holds for least squares alone."""
    statistic = np.maximum(2 * gain, 0)
    # On a boundary the null is an equal mixture of chi-squares with df - 1 and df.
    plain = special.chdtrc(df, statistic)
    fewer = np.where(
        df > 1, special.chdtrc(np.maximum(df - 1, 1), statistic), statistic <= ROUNDING
    )
    # For least squares the statistic is n log(RSS0 / RSS1), and k counts sigma.
    residual_df = n - full_k + 1
    f = np.where(boundary, np.nan, np.expm1(statistic / n) * residual_df / df)
    p_value = np.where(boundary, (plain + fewer) / 2, plain)
    return RatioTests(statistic, p_value, f, special.fdtrc(df, residual_df, f))


def nested_tests(
    hierarchy: Hierarchy,
    models: Mapping[str, Model],
    logliks: Mapping[str, float],
    c_hat: float | None,
) -> pd.DataFrame:
    """`logliks` are on the common scale, which a pair of different kinds needs."""
    by_size = sorted((name for name in models if models[name].structure), key=lambda n: models[n].k)
    found = hierarchy.pairs([models[name] for name in by_size])
    pairs = [(by_size[a], by_size[b], nesting) for a, b, nesting in found]
    traits = [(models[a].traits, models[b].traits) for a, b, _ in pairs]
    gain = np.array([logliks[b] - logliks[a] for a, b, _ in pairs])
    full_k = np.array([models[b].k for _, b, _ in pairs])
    df = np.array([models[b].k - models[a].k for a, b, _ in pairs], dtype=int)
    boundary = np.array([nesting.boundary for _, _, nesting in pairs], dtype=bool)
    notes = [_why_untested(nesting, b, models[b].structure) for _, b, nesting in pairs]
    tested = np.where(np.array(notes, dtype=str) == "", gain, np.nan)
    n = len(next(iter(models.values())).response.values) if models else 0
    plain = ratio_tests(tested, df, full_k, n, boundary)
    has_f = [a.least_squares and b.least_squares for a, b in traits]
    tests = {
        "reduced": [a for a, _, _ in pairs],
        "full": [b for _, b, _ in pairs],
        "df": df,
        "statistic": np.maximum(2 * gain, 0),
        "p_value": plain.p_value,
        "F": np.where(has_f, plain.F, np.nan),
        "F_p_value": np.where(has_f, plain.F_p_value, np.nan),
        "boundary": boundary,
    }
    if c_hat is not None:
        scaled = ratio_tests(tested / c_hat, df, full_k, n, boundary).p_value
        applies = [a.unit_dispersion and b.unit_dispersion for a, b in traits]
        tests["p_value_scaled"] = np.where(applies, scaled, np.nan)
    return pd.DataFrame(tests).assign(note=pd.Series(notes, dtype=str))


def _why_untested(nesting: Nesting, name: str, full: Structure | None) -> str:
    """Separation is no reason: the likelihood ratio keeps its distribution, unlike Wald's test."""
    if full and full.runaway:
        cause = f"the {full.runaway} of {name!r} ran to a limit"
    elif not nesting.identified:
        cause = f"some parameters of {name!r} have no effect in the smaller model"
    elif nesting.boundaries > 1:
        cause = f"the smaller model puts {nesting.boundaries} parameters of {name!r} on a boundary"
    else:
        return ""
    return f"No p-value: {cause}, so the statistic is not chi-square. Use simulated_test()."
