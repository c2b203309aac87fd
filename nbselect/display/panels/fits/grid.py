"""New rows along one predictor, with the others held at typical values."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect.data.table import Table
from nbselect.display.panels import points
from nbselect.display.panels.columns import Columns
from nbselect.display.panels.fits.choices import Choices, LogAxis
from nbselect.display.panels.fits.exposure import Exposure
from nbselect.display.panels.fits.facets import Facet

_GRID = 80
_MOST_VALUES = 300

Held = dict[str, list[int]]
"""For each predictor that is held, the row whose value each facet takes."""


@dataclass(frozen=True, eq=False)
class Grid:
    """New rows at which to predict, for all the facets in turn."""

    table: Table
    positions: Floats
    facet: Ints
    exposure: Floats | None
    is_even: bool


def held_rows(columns: Columns, facets: list[Facet], x: str, by: str | None) -> Held:
    """A grouping is left out, so that curves are of all groups, unless it splits the plots."""
    everyone = np.arange(len(columns.rows))
    held = {
        name: [columns.typical_row(name, everyone)] * len(facets)
        for name in columns.predictors
        if name not in (x, by, *columns.groups)
    }
    if by in columns.groups:
        # A group's plot takes whatever is a trait of the group.
        codes = columns.factor(by).codes
        traits = (name for name in columns.predictors if columns.is_constant_within(name, codes))
        held |= {name: [int(facet.rows[0]) for facet in facets] for name in traits if name != x}
    return held | ({by: [columns.typical_row(by, facet.rows) for facet in facets]} if by else {})


def grid_along(
    columns: Columns,
    x: str,
    exposure: Exposure | None,
    choices: Choices,
    facets: list[Facet],
    held: Held,
    size: int = _GRID,
    *,
    between: bool,
) -> Grid:
    """Over each facet's own range: evenly, or else at values that it holds."""
    positions, scale = columns.axis(x)
    rows = columns.rows
    if between:
        spaced = LogAxis.of(positions, scale).grid if choices.log_x else _evenly
        parts = [spaced(positions[facet.rows], size) for facet in facets]
        places = np.concatenate(parts)
        values = rows.typed(x, places)
    else:
        parts = [facet.rows[_spread_over(positions[facet.rows])] for facet in facets]
        sources = np.concatenate(parts)
        places = positions[sources]
        values = rows.plain(x, sources)
    which = np.repeat(np.arange(len(facets)), [len(part) for part in parts])
    frame = {name: rows.plain(name, np.array(at)[which]) for name, at in held.items()}
    table = Table(choices.held(pd.DataFrame(frame | {x: values})))
    per = None
    # A model that cannot read new rows says so when it is asked for its curve.
    with suppress(NbselectError):
        per = exposure.assign(table) if exposure else None
    return Grid(table, places, which, per, between)


def _evenly(positions: Floats, size: int) -> Floats:
    return np.unique(np.linspace(positions.min(), positions.max(), size))


def _spread_over(positions: Floats) -> Ints:
    """One row for each distinct position, in order; of very many, an even choice."""
    firsts = np.unique(positions, return_index=True)[1]
    return points.evenly(firsts, _MOST_VALUES)
