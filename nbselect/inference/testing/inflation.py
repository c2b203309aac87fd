"""Variance inflation, from the correlation of the estimates, so that it holds for any family."""

from collections.abc import Sequence

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.formula.parts import is_intercept, part_and_term
from nbselect.models.results.estimates import Coefficients


def inflation(coefficients: Coefficients, owners: Sequence[str]) -> dict[str, float]:
    """Fox and Monette's (1992) generalized factor of each set of columns that share an owner.

    With R the correlation of one predictor's slopes, it is det R_own det (R^-1)_own. A term that
    is in several predictors, as of several classes, gets that of the first.
    """
    if coefficients.own_se is not None:
        return {}
    se = coefficients.se
    names, terms = coefficients.names, coefficients.terms
    intercepts = np.array([is_intercept(term) for term in terms], dtype=bool)
    parts = np.array([part_and_term(name)[0] for name in names])
    runs = intercepts.cumsum()
    factors: dict[str, float] = {}
    # Within each predictor that has an intercept: those of the parts, and of each class.
    for at in np.flatnonzero(intercepts):
        known = ~intercepts & (se > 0) & np.isfinite(se)
        if (slopes := known & (parts == parts[at]) & (runs == runs[at])).any():
            root = coefficients.root[slopes] / se[slopes, None]
            vectors, sizes, _ = np.linalg.svd(root, full_matrices=False)
            held = np.array(owners)[slopes]
            for owner in dict.fromkeys(held.tolist()):
                own = held == owner
                logged = _log_volume(root[own]) + _log_volume(vectors[own] / sizes)
                factors.setdefault(owner, float(np.exp(logged)))
    return factors


def _log_volume(root: Floats) -> float:
    return float(np.linalg.slogdet(root @ root.T)[1])
