"""How each column of an exported table is headed, rounded and explained."""

import math
from typing import NamedTuple

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.selection_table import Column
from nbselect.display import wording
from nbselect.display.export.sheet import number

_BY_SIZE = -1
_AS_CV = -2


class _Style(NamedTuple):
    heading: str
    decimals: int
    meaning: str = ""


_STYLES = {
    "n": _Style("n", 0),
    "k": _Style("k", 0, "estimated parameters"),
    "edf": _Style("Smooth edf", 1, "effective degrees of freedom of the smooths"),
    "loglik": _Style("logLik", 2, "maximised log-likelihood"),
    "delta": _Style("Δ{criterion}", 2, "difference from the lowest {criterion}"),
    "weight": _Style("Weight", 3, "{criterion} weight"),
    "cum_weight": _Style("Cum. weight", 3),
    "cv": _Style("CV", _AS_CV, "cross-validated {loss} ({scheme})"),
    "cv_delta": _Style("ΔCV", _AS_CV, "difference from the lowest cross-validated {loss}"),
    "cv_delta_se": _Style("SE", _AS_CV, "paired standard error of that difference"),
    "deviance": _Style("Deviance", _BY_SIZE),
    "sigma": _Style("σ", _BY_SIZE, "residual standard deviation"),
    "r2": _Style("R²", 3),
    "adj_r2": _Style("Adj. R²", 3),
    "r2_marginal": _Style("Marginal R²", 3, "variance explained by the fixed effects"),
    "r2_conditional": _Style("Conditional R²", 3, "variance explained with the random effects"),
    "icc": _Style("ICC", 3, "intraclass correlation"),
}


def _style(column: Column) -> _Style:
    """Those that are not listed are criteria."""
    return _STYLES.get(column.name, _Style(column.name, 2))


def formatted(evaluation: Evaluation, columns: list[Column]) -> list[tuple[str, list[str]]]:
    """Each column's heading and cells."""
    cv_decimals = wording.cv_decimals(evaluation.scores().values())

    def of(column: Column) -> tuple[str, list[str]]:
        values = column.values.tolist()
        if column.source == "term":
            return column.name, ["+" if held else "" for held in values]
        if column.held is not None:
            places = _decimals(column.values)
            cells = zip(values, column.held, strict=True)
            return column.name, [number(value, places) or "NA" * int(held) for value, held in cells]
        heading, decimals, _ = _style(column)
        places = cv_decimals if decimals == _AS_CV else decimals
        places = _decimals(column.values) if decimals == _BY_SIZE else places
        heading = heading.format(criterion=evaluation.settings.criterion)
        return heading, [number(value, places) for value in values]

    return list(map(of, columns))


def _decimals(values: Floats) -> int | None:
    """Three figures of a typical value. None means exponents."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    size = float(np.median(sizes)) if len(sizes) else 1
    return max(2 - math.floor(math.log10(size)), 0) if 1e-4 <= size < 1e7 else None


def key_to(evaluation: Evaluation, columns: list[Column]) -> str:
    styles = [_style(column) for column in columns if column.source == "table"]
    criterion, folds = evaluation.ranking.criterion, evaluation.folds
    key = "; ".join(f"{style.heading}, {style.meaning}" for style in styles if style.meaning)
    key = key.format(
        criterion=criterion.name,
        loss=wording.loss_label(evaluation),
        scheme=wording.scheme(folds) if folds else "not run",
    )
    sources = {column.source for column in columns}
    names = {column.name for column in columns if column.source == "table"}
    by_deviance = any(
        model.design and not (model.traits.least_squares or model.is_mixed)
        for model in evaluation.candidate_set.representatives.values()
        if model.traits.likelihood
    )
    gaps = any(column.held is not None and not column.held.all() for column in columns)
    sentences = [
        f"{key}." if key else None,
        "R² is the share of deviance explained." if "r2" in names and by_deviance else None,
        "A plus marks a term that the model holds." if "term" in sources else None,
        "A blank is a coefficient that the model lacks." if gaps else None,
        wording.question(evaluation) if names & {"cv", "cv_delta"} else None,
    ]
    if (found := evaluation.overdispersion) and criterion.is_quasi:
        sentences.append(f"{criterion.name} is scaled by c-hat = {found.c_hat:.2f}.")
    elif found and found.notable and not evaluation.dispersion_is_modelled:
        sentences.append(f"{criterion.name} ignores overdispersion (c-hat = {found.c_hat:.2f}).")
    return " ".join(filter(None, sentences))
