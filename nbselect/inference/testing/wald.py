"""Wald tests of linear hypotheses about one model's coefficients."""

import re
from collections.abc import Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from nbselect._utils.arrays import Bools, Floats
from nbselect._utils.errors import NbselectError
from nbselect._utils.limits import MAX_COLUMNS, check_limit
from nbselect._utils.phrases import listing, suggestion
from nbselect.formula.coefficient_names import MARK, masked
from nbselect.formula.parts import is_intercept
from nbselect.formula.syntax import Call, Literal, Name, Node, parse
from nbselect.inference.candidates.identity import term_key
from nbselect.models.results.estimates import Coefficients


def wald_test(
    coefficients: Coefficients, hypothesis: str | Sequence[str] | None
) -> "pd.Series[float]":
    restrictions = _restrictions(coefficients, hypothesis)
    used = restrictions[:, :-1].any(axis=0)
    unknown = np.array(coefficients.names)[used & np.isnan(coefficients.root).any(axis=1)]
    if len(unknown):
        raise NbselectError(f"{listing(unknown)} has no standard error, so it cannot be tested.")
    matrix = restrictions[:, :-1][:, used]
    gaps = matrix @ coefficients.estimate[used] + restrictions[:, -1]
    root = matrix @ coefficients.root[used]
    se = np.linalg.norm(root, axis=1)
    if not (len(se) and (se > 0).all()):
        raise NbselectError(f"The hypothesis {hypothesis!r} says nothing about the coefficients.")
    point, _, stated, _ = np.linalg.lstsq(matrix, -restrictions[:, -1], rcond=1e-12)
    if not np.allclose(
        matrix @ point, -restrictions[:, -1], 1e-7, 1e-9 * np.abs(restrictions[:, -1]).max()
    ):
        raise NbselectError(f"The parts of the hypothesis {hypothesis!r} contradict each other.")
    df = joint_df(coefficients, restrictions[:, :-1], root, int(stated))
    test = wald(gaps, root, int(stated), df, clustered=coefficients.clustered)
    if coefficients.clustered and np.isnan(test.p_value):
        raise NbselectError(
            f"{coefficients.df + 1:g} groups are too few to test {stated} coefficients at once."
        )
    single = {"difference": gaps[0], "se": se[0]} if len(se) == 1 else {}
    name = "F" if np.isfinite(df) else "chi-square"
    return pd.Series(test._asdict() | single, dtype=float, name=name)


def joint_df(coefficients: Coefficients, contrasts: Floats, root: Floats, rank: int) -> float:
    """The residual df of a test of some contrasts, whose covariance has this `root`."""
    if not coefficients.satterthwaite:
        return coefficients.df
    # Fai and Cornelius (1996): match the mean of the sum of independent squared t statistics.
    se = np.linalg.norm(root, axis=1)
    directions = np.linalg.svd(root / se[:, None], full_matrices=False).U[:, :rank].T / se
    each = coefficients.satterthwaite(directions @ contrasts)
    return float(2 + rank / (1 / (each - 2)).sum() if each.min() > 2 else each.min())


class Wald(NamedTuple):
    statistic: float
    df: float
    df_residual: float
    p_value: float


def wald(gaps: Floats, root: Floats, df: int, df_residual: float, *, clustered: bool) -> Wald:
    """That `gaps`, of rank `df` and covariance root @ root.T, are zero."""
    se = np.linalg.norm(root, axis=1)
    solution, _, rank, _ = np.linalg.lstsq(root / se[:, None], gaps / se, rcond=1e-12)
    chi_square = float(solution @ solution)
    if np.isinf(df_residual):
        return Wald(chi_square, df, df_residual, float(special.chdtrc(df, chi_square)))
    if clustered:
        if rank < df or df > df_residual:
            return Wald(np.nan, df, np.nan, np.nan)
        # Hotelling's T^2: the groups estimate the whole covariance, not one variance.
        chi_square *= (df_residual - df + 1) / df_residual
        df_residual -= df - 1
    return Wald(
        chi_square / df, df, df_residual, float(special.fdtrc(df, df_residual, chi_square / df))
    )


def _restrictions(coefficients: Coefficients, hypothesis: object) -> Floats:
    """Rows r with r @ (coefficients, 1) = 0."""
    names = coefficients.names
    if hypothesis is None:
        slopes = [not is_intercept(term) for term in coefficients.terms or names] & ~np.isnan(
            coefficients.estimate
        )
        return _picking(np.flatnonzero(slopes).tolist(), len(names))
    parts = [hypothesis] if isinstance(hypothesis, str) else hypothesis
    if not isinstance(parts, list | tuple) or not all(isinstance(part, str) for part in parts):
        raise NbselectError(f'A hypothesis is text such as "x1 = 0, x2 = 1.5", not {hypothesis!r}.')
    # A term's name stands for each of its coefficients.
    places = {
        term: [i for i, own in enumerate(coefficients.terms) if own == term]
        for term in dict.fromkeys(coefficients.terms)
    }
    places |= {
        name: [i] for spelling in (coefficients.labels, names) for i, name in enumerate(spelling)
    }
    known = list(places)
    rows: list[Floats] = [np.zeros((0, len(names) + 1))]
    as_terms: list[str] = []
    for part in parts:
        if MARK in part:
            raise NbselectError(f"{part!r} is not a hypothesis about the coefficients.")
        for equation in re.split("[,;]", masked(part, known)):
            mentioned = (known[int(at)] for at in re.findall(rf"{MARK}(\d+)", equation))
            # "x = 0" is about the coefficient x, where a bare "x" is about the term.
            as_terms += [name for name in mentioned if "=" not in equation or name not in names]
            sides = re.split("==?", equation if "=" in equation else f"{equation} = 0")
            forms = [
                _linear(_parsed(side, part), part, known, places, len(names)) for side in sides
            ]
            try:
                rows += [one - other for one, other in pairwise(forms)]
            except ValueError:
                raise NbselectError(
                    f"The sides of {part!r} have different numbers of coefficients."
                ) from None
    restrictions = np.vstack(rows)
    _check_marginal(coefficients, as_terms, np.asarray(restrictions[:, :-1].any(axis=0)))
    return restrictions


def _picking(places: list[int], size: int) -> Floats:
    way_out = "Compare the models with and without them, and read `tests`."
    check_limit(len(places), MAX_COLUMNS, "coefficients in one test", way_out)
    rows = np.zeros((len(places), size + 1))
    rows[np.arange(len(places)), places] = 1
    return rows


def _check_marginal(coefficients: Coefficients, terms: list[str], tested: Bools) -> None:
    """Under an interaction, a term's own coefficients are its effect at a reference level alone."""
    untested = dict.fromkeys(
        compress(coefficients.terms, ~tested & ~np.isnan(coefficients.estimate))
    )
    for term in filter(coefficients.terms.__contains__, terms):
        if wider := [other for other in untested if term_key(term) < term_key(other)]:
            own = compress(coefficients.names, [owner == term for owner in coefficients.terms])
            raise NbselectError(
                f"{term} is part of {listing(wider)}, so its own coefficients are its effect only "
                "where the other variables are zero or at their reference level. For any effect "
                f"of {term}, call test({', '.join([term, *wider])!r}); for that one alone, "
                f"test({', '.join(f'{name} = 0' for name in own)!r})."
            )


def _parsed(side: str, text: str) -> Node:
    try:
        return parse(side)
    except NbselectError:
        raise NbselectError(
            f'Cannot read the hypothesis {text!r}. Write it as in "2 * x1 - x2 = 1.5".'
        ) from None


def _linear(
    node: Node, text: str, known: list[str], places: dict[str, list[int]], size: int
) -> Floats:
    if isinstance(node, Literal) and isinstance(node.value, float):
        return node.value * np.eye(1, size + 1, size)
    if isinstance(node, Name):
        if not node.name.startswith(MARK):
            hint = suggestion(node.name, known) or f" There are {listing(sorted(known), most=12)}."
            raise NbselectError(f"{node.name!r} in {text!r} is not a coefficient.{hint}")
        return _picking(places[known[int(node.name[1:])]], size)
    if isinstance(node, Call) and node.function in ("(", "+", "-", "*", "/"):
        *first, last = (_linear(part, text, known, places, size) for part in node.arguments)
        if node.function in ("(", "+", "-"):
            return np.asarray(sum(first) + (-last if node.function == "-" else last))
        if not last[:, :-1].any():
            return np.asarray(first[0] * (last[0, -1] if node.function == "*" else 1 / last[0, -1]))
        if node.function == "*" and not first[0][:, :-1].any():
            return np.asarray(first[0][0, -1] * last)
    raise NbselectError(
        f'{text!r} is not linear in the coefficients. Write it as in "2 * x1 - x2 = 1.5".'
    )
