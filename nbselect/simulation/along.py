"""The truth and the fits as curves that can be drawn."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import listing
from nbselect.data.table import Table
from nbselect.simulation.design import cell_codes
from nbselect.simulation.draws import known_draws
from nbselect.simulation.replicates import Replicates
from nbselect.simulation.truth import Truth

_GRID = 61
_MOST_ROWS = 200
_CURVES_KEPT = 20


@dataclass(frozen=True, eq=False)
class Along:
    """Fits along the first continuous predictor; `curves` holds a few single fits."""

    name: str
    held: str
    """The values of the other predictors, to which the points of `sample` are moved too."""
    response: str
    x: Floats
    truth: Floats
    mean: dict[str, Floats]
    variance: dict[str, Floats]
    curves: dict[str, Floats]
    sample: tuple[Floats, Floats]


@dataclass(frozen=True, eq=False)
class _Path:
    name: str
    held: str
    x: Floats
    truth: Floats
    fits: dict[str, Floats]
    sample: tuple[Floats, Floats]


def along(
    truth: Truth,
    design: pd.DataFrame,
    continuous: list[str],
    fits: dict[str, Replicates],
    response: str,
    noise: Floats,
) -> Along:
    """`noise` is that of one draw."""
    path = None
    alone = list(design.select_dtypes("number").columns) if design.shape[1] == 1 else []
    # A candidate may have no value between the design's rows, or the truth none off them.
    for name in continuous[:1] or alone:
        with suppress(NbselectError):
            path = _slice(truth, design, name, continuous, fits, noise)
    path = path or _by_rows(truth(design), fits, noise)
    curves = {model: known_draws(own) for model, own in path.fits.items()}
    return Along(
        path.name,
        path.held,
        response,
        path.x,
        path.truth,
        {model: own.mean(axis=0) for model, own in curves.items()},
        {model: own.var(axis=0) for model, own in curves.items()},
        {model: own[:_CURVES_KEPT].copy() for model, own in curves.items()},
        path.sample,
    )


def _slice(
    truth: Truth,
    design: pd.DataFrame,
    name: str,
    continuous: list[str],
    fits: dict[str, Replicates],
    noise: Floats,
) -> _Path:
    """Other predictors are held at their median, or in the commonest cell."""
    others = [other for other in design.columns if other != name]
    discrete = [other for other in others if other not in continuous]
    cell = int(np.bincount(codes := cell_codes(design, discrete)).argmax())
    row = design.iloc[[int((codes == cell).argmax())]]
    row = row.assign(**{other: design[other].median() for other in others if other in continuous})

    def at(values: Floats) -> pd.DataFrame:
        return row.iloc[np.zeros(len(values), int)].reset_index(drop=True).assign(**{name: values})

    x = design[name].to_numpy(dtype=float)
    grid = np.linspace(x.min(), x.max(), _GRID) if name in continuous else np.unique(x)
    curves = {model: fit.predict(Table(at(grid))) for model, fit in fits.items()}
    held = listing(f"{other} = {_shown(row[other].iloc[0])}" for other in others)
    return _Path(str(name), held, grid, truth(at(grid)), curves, (x, truth(at(x)) + noise))


def _by_rows(means: Floats, fits: dict[str, Replicates], noise: Floats) -> _Path:
    order = np.argsort(means, kind="stable")
    x = np.arange(1.0, len(means) + 1)
    shown = slice(None, None, len(means) // _MOST_ROWS + 1)
    curves = {model: fit.fitted[:, order[shown]] for model, fit in fits.items()}
    sample = (x, (means + noise)[order])
    return _Path(
        "rows, in order of their true mean", "", x[shown], means[order[shown]], curves, sample
    )


def _shown(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
