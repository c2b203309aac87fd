"""The columns that statsmodels results were fitted to, told apart by their values.

Two results may both call a column `x1`, and one column may be `x1` here and `x2` there.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect.data.kinds import LABELS, TIMES, conformed, converted
from nbselect.data.table import Table
from nbselect.data.values import Factor, level_label


@dataclass(frozen=True, eq=False)
class Source:
    """Where a result's column is in the comparison's table."""

    name: str
    is_contested: bool
    """Whether the result's own name for it means other values to another candidate."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """A result's columns, and their row for each row of the table, or -1."""

    frame: pd.DataFrame
    rows: Ints
    from_arrays: bool


class PlainColumn(NamedTuple):
    """The constant, a numeric variable, or the indicator of one of a variable's levels."""

    variable: str = ""
    level: object = None

    @property
    def name(self) -> str:
        if self.level is None:
            return self.variable or "const"
        return f"{self.variable}[{level_label(self.level)}]"

    def on(self, frame: pd.DataFrame) -> Floats:
        if not self.variable:
            return np.ones(len(frame))
        column = frame[self.variable]
        return np.asarray(column if self.level is None else column == self.level, dtype=float)


def place_in(table: Table, results: Sequence[Inputs]) -> list[dict[str, Source]]:
    """Find each result's columns in the table, adding those that it lacks."""
    common = np.flatnonzero(np.all([result.rows >= 0 for result in results], axis=0))
    added: list[tuple[str, pd.Series[float]]] = []
    places: list[dict[str, str | int]] = []
    for result in results:
        places.append({})
        # Rows that the result lacks are dropped for that reason, whatever they hold.
        rows = np.where(result.rows < 0, result.rows.max(), result.rows)
        for name, column in result.frame.items():
            values = column.iloc[rows]
            place = _place(str(name), values, result.from_arrays, table, added, common)
            if place is None:
                place = len(added)
                added.append((str(name), values))
            places[-1][str(name)] = place
    meanings: dict[str, set[str | int]] = defaultdict(set, {name: {name} for name in table.names})
    for own in places:
        for name, place in own.items():
            meanings[name].add(place)
    names: dict[str | int, str] = {name: name for name in table.names}
    for place, (name, values) in enumerate(added):
        numbered = (f"{name} ({count})" for count in range(1, len(meanings) + len(added) + 1))
        unused = (text for text in numbered if text not in table.names)
        names[place] = next(unused) if len(meanings[name]) > 1 else name
        table.add(names[place], values)
    return [
        {name: Source(names[place], len(meanings[name]) > 1) for name, place in own.items()}
        for own in places
    ]


def _place(
    name: str,
    values: "pd.Series[float]",
    by_any_name: bool,
    table: Table,
    added: list[tuple[str, "pd.Series[float]"]],
    rows: Ints,
) -> str | int | None:
    options: list[tuple[str, str | int]] = [
        (n, n) for n in table.names if table.names.count(n) == 1
    ]
    options += [(other, place) for place, (other, _) in enumerate(added)]
    for other, place in sorted(options, key=lambda option: option[0] != name):
        if other == name or by_any_name:
            column = table.series(place) if isinstance(place, str) else added[place][1]
            is_comparable = other == name or column.dtype.kind in "biuf"
            if is_comparable and all(
                _same(values, column, part, other == name) for part in (rows[:8], rows)
            ):
                return place
    return None


def _same(
    one: "pd.Series[float]", other: "pd.Series[float]", rows: Ints, named_alike: bool
) -> bool:
    one, other = one.iloc[rows], other.iloc[rows]
    known = one.notna().to_numpy() & other.notna().to_numpy()
    return np.array_equal(one[known], other[known]) and (named_alike or bool(known.all()))


def new_rows(
    table: Table, fitted: pd.DataFrame, sources: dict[str, Source]
) -> tuple[pd.DataFrame, Bools]:
    """The complete rows of new data, with the names and types of the fitted columns."""
    names = {own: _name_in(table, own, source) for own, source in sources.items()}
    complete = table.complete(list(names.values()))
    rows = np.flatnonzero(complete)
    columns = {own: _like(fitted[own].dropna(), table, name, rows) for own, name in names.items()}
    return pd.DataFrame(columns, range(len(rows))), complete


def _name_in(table: Table, own: str, source: Source) -> str:
    if source.name in table.names or own not in table.names:
        return source.name
    if source.is_contested and not table.for_one_model:
        raise NbselectError(
            f"Its column {own!r} holds other values than that of another candidate. "
            f"In the new data, call this one {source.name!r}."
        )
    return own


def _like(fitted: "pd.Series[float]", table: Table, name: str, rows: Ints) -> object:
    fitted = fitted.drop_duplicates() if fitted.dtype.kind == "O" else fitted
    (new, kind) = table.read(name, rows)
    (known, fitted_kind) = converted(name, fitted)
    value = conformed(name, new, kind, known, fitted_kind, as_labels=False)
    if fitted_kind in TIMES:
        series = table.series(name).iloc[rows]
        return series.astype(fitted.dtype).array if fitted.dtype.kind in "mM" else series.array
    if fitted_kind in LABELS and isinstance(value, Factor):
        return fitted.array[value.with_levels(list(map(level_label, fitted)), name).codes]
    is_whole = fitted.dtype.kind in "iu" and (value % 1 == 0).all()
    return value.astype(np.int64) if is_whole and value.dtype == float else value
