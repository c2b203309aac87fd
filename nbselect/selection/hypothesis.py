"""Wald tests of linear hypotheses about one model's coefficients."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import special

from nbselect.arrays import Floats
from nbselect.errors import NbselectError
from nbselect.formula.design import INTERCEPT
from nbselect.formula.syntax import Call, Literal, Name, Node, parse
from nbselect.models.model import Coefficients
from nbselect.phrases import listing, suggestion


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
    solution, _, df, _ = np.linalg.lstsq(root / se[:, None], gaps / se, rcond=1e-12)
    if not np.allclose(root @ solution / se, gaps / se, 1e-5, 1e-6 * np.abs(gaps / se).max()):
        raise NbselectError(f"The parts of the hypothesis {hypothesis!r} contradict each other.")
    wald = float(solution @ solution)
    if np.isfinite(coefficients.df):
        statistic, p_value = wald / df, special.fdtrc(df, coefficients.df, wald / df)
    else:
        statistic, p_value = wald, special.chdtrc(df, wald)
    result = {"statistic": statistic, "df": df, "df_residual": coefficients.df, "p_value": p_value}
    single = {"difference": gaps[0], "se": se[0]} if len(se) == 1 else {}
    return pd.Series(
        result | single, dtype=float, name="F" if np.isfinite(coefficients.df) else "chi-square"
    )


def _restrictions(coefficients: Coefficients, hypothesis: object) -> Floats:
    """Rows r with r @ (coefficients, 1) = 0."""
    names = coefficients.names
    if hypothesis is None:
        slopes = [name != INTERCEPT for name in names] & ~np.isnan(coefficients.estimate)
        return np.eye(len(names) + 1)[:-1][slopes]
    parts = [hypothesis] if isinstance(hypothesis, str) else hypothesis
    if not isinstance(parts, list | tuple) or not all(isinstance(part, str) for part in parts):
        raise NbselectError(f'A hypothesis is text such as "x1 = 0, x2 = 1.5", not {hypothesis!r}.')
    # A term's name stands for each of its coefficients.
    places = {
        term: [i for i, own in enumerate(coefficients.terms) if own == term]
        for term in coefficients.terms
    }
    places |= {
        name: [i] for spelling in (coefficients.labels, names) for i, name in enumerate(spelling)
    }
    known = sorted(places, key=len, reverse=True)
    spellings = ("".join(r"\s*" if c == " " else re.escape(c) for c in name) for name in known)
    pattern = re.compile(
        "|".join(rf"(?<![\w.])({spelling})(?![\w.])" for spelling in spellings) or "(?!)"
    )
    rows: list[Floats] = [np.zeros((0, len(names) + 1))]
    for part in parts:
        masked = pattern.sub(lambda match: f" `#{(match.lastindex or 1) - 1}` ", part)
        for equation in re.split("[,;]", masked):
            sides = re.split("==?", equation if "=" in equation else f"{equation} = 0")
            forms = [_linear(parse(side), part, known, places, len(names)) for side in sides]
            try:
                rows += [one - other for one, other in pairwise(forms)]
            except ValueError:
                raise NbselectError(
                    f"The sides of {part!r} have different numbers of coefficients."
                ) from None
    return np.vstack(rows)


def _linear(
    node: Node, text: str, known: list[str], places: dict[str, list[int]], size: int
) -> Floats:
    if isinstance(node, Literal) and isinstance(node.value, float):
        return node.value * np.eye(1, size + 1, size)
    if isinstance(node, Name):
        if not re.fullmatch(r"#\d+", node.name):
            hint = suggestion(node.name, known) or f" There are {listing(sorted(known), most=12)}."
            raise NbselectError(f"{node.name!r} in {text!r} is not a coefficient.{hint}")
        return np.eye(size + 1)[places[known[int(node.name[1:])]]]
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
