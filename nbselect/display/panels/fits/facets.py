"""Split the rows into one plot for each level of a factor, or each third of a number."""

from dataclasses import dataclass

import numpy as np

from nbselect._utils.arrays import Ints
from nbselect.display.panels.columns import Columns

_MOST_FACETS = 12


@dataclass(frozen=True, eq=False)
class Facet:
    title: str
    rows: Ints


def split(columns: Columns, by: str | None) -> tuple[list[Facet], list[str]]:
    """The facets, and a note if some rows are in none."""
    if by is None:
        return [Facet("", np.arange(len(columns.rows)))], []
    if not columns.has_levels(by):
        return _thirds(columns, by), []
    factor = columns.factor(by)
    largest = np.sort(np.argsort(-np.bincount(factor.codes), kind="stable")[:_MOST_FACETS])
    facets = [
        Facet(f"{by}: {factor.levels[code]}", np.flatnonzero(factor.codes == code))
        for code in largest
    ]
    if len(facets) == len(factor.levels):
        return facets, []
    return facets, [f"The {len(facets)} largest of {len(factor.levels):,} levels are shown."]


def _thirds(columns: Columns, by: str) -> list[Facet]:
    values = columns.rows.columns[by]
    thirds = np.searchsorted(np.quantile(values, [1 / 3, 2 / 3]), values)
    facets = []
    for third in np.unique(thirds):
        rows = np.flatnonzero(thirds == third)
        ends = columns.spelled(by, rows[[values[rows].argmin(), values[rows].argmax()]])
        facets.append(Facet(f"{by}: {' to '.join(dict.fromkeys(ends))}", rows))
    return facets
