"""Tests of type II: each term after all the others that do not contain it."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from nbselect._utils.errors import NbselectError
from nbselect._utils.progress import Task
from nbselect.inference.candidates.identity import term_key
from nbselect.inference.testing.inflation import inflation
from nbselect.inference.testing.likelihood_ratio import ratio_tests
from nbselect.inference.testing.wald import joint_df, wald
from nbselect.models.model import Model
from nbselect.models.reporting.dropped_terms import without_terms
from nbselect.models.results.estimates import Coefficients


class TermTest(NamedTuple):
    df: float
    statistic: float
    p_value: float
    df_residual: float
    test: str


def term_tests(model: Model, own: Coefficients, factor: float) -> Task[pd.DataFrame]:
    """`own` are its coefficients, whose errors `factor` has widened."""
    if not (model.design and model.traits.likelihood):
        what = "is not a sum of terms" if model.traits.likelihood else "has no likelihood"
        raise NbselectError(f"it has no tests of terms, since it {what}.")
    terms = model.terms
    wider = {t: frozenset(o for o in terms if term_key(t) < term_key(o)) for t in terms}
    plain = model.clustered(None).coefficients() if own.clustered else own
    smooths = {smooth.term for design in model.designs.values() for smooth in design.smooths}
    by_wald = own.clustered or model.is_mixed
    refitted = [t for t in terms if not own.clustered and (t in smooths or not by_wald)]
    tests = {}
    if refitted:
        pairs = [(wider[term] | {term}, wider[term]) for term in refitted]
        sets = list(dict.fromkeys(each for pair in pairs for each in pair))
        deviance, k = yield from without_terms(model, sets)
        for term, pair in zip(refitted, pairs, strict=True):
            small, large = map(sets.index, pair)
            gain = np.maximum(deviance[small] - deviance[large], 0) / factor**2
            exact = own.df if model.traits.least_squares else np.inf
            tests[term] = _by_ratio(gain, k[large] - k[small], exact, boundary=term in smooths)
    for term in terms:
        if term in smooths:
            tests.setdefault(term, TermTest(np.nan, np.nan, np.nan, np.nan, "none for groups"))
        elif term not in tests:
            tests[term] = _by_wald(own, plain, term, wider[term])
    index = pd.Index(terms, name="term", dtype=str)
    frame = pd.DataFrame([tests[term] for term in terms], index, list(TermTest._fields))
    frame.insert(4, "gvif", pd.Series(inflation(plain, plain.terms), dtype=float))
    return frame


def _by_ratio(deviance: float, df: float, df_residual: float, *, boundary: bool) -> TermTest:
    if not df:
        return TermTest(0, np.nan, np.nan, np.nan, "aliased")
    if np.isfinite(df_residual):
        f = deviance / df
        return TermTest(df, f, float(special.fdtrc(df, df_residual, f)), df_residual, "F")
    # Without a smooth, its variance is on a boundary.
    p_value = ratio_tests(np.array(deviance / 2), np.array(df), np.zeros(()), 1, boundary).p_value
    return TermTest(df, deviance, float(p_value), np.inf, "likelihood ratio")


def _by_wald(own: Coefficients, plain: Coefficients, term: str, wider: frozenset[str]) -> TermTest:
    """Of the term's coefficients, less their regression on those of the `wider` terms."""
    estimated = ~np.isnan(own.estimate)
    mine = estimated & np.array([owner == term for owner in own.terms])
    theirs = estimated & np.array([owner in wider for owner in own.terms])
    df, used = int(mine.sum()), mine | theirs
    if not df:
        return TermTest(0, np.nan, np.nan, np.nan, "aliased")
    if np.isnan(own.root[used]).any():
        return TermTest(df, np.nan, np.nan, np.nan, "no standard error")
    contrasts = np.zeros((df, len(mine)))
    contrasts[:, mine] = np.eye(df)
    contrasts[:, theirs] = -np.linalg.lstsq(plain.root[theirs].T, plain.root[mine].T)[0].T
    gaps, root = contrasts[:, used] @ own.estimate[used], contrasts[:, used] @ own.root[used]
    df_residual = joint_df(own, contrasts, root, df)
    found = wald(gaps, root, df, df_residual, clustered=own.clustered)
    if own.clustered:
        return TermTest(df, found.statistic, found.p_value, found.df_residual, "cluster-robust F")
    chi_square = found.statistic * (df if np.isfinite(df_residual) else 1)
    return TermTest(df, chi_square, found.p_value, df_residual, "Wald chi-square")
