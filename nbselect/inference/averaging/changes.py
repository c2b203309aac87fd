"""The change in one column of the data that defines its effect."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats, Ints
from nbselect.data.table import Table
from nbselect.data.values import Factor, as_factor
from nbselect.formula.groupings import lies_within
from nbselect.inference.averaging.totals import Blocks
from nbselect.inference.averaging.variables import variables_in, variables_of
from nbselect.inference.candidates.sample import Sample
from nbselect.models.model import Model

# In standard deviations. An estimator may be made of steps, which only a wide secant sees.
_STEP = 1e-4
_WIDE_STEP = 0.5
_ROUNDS = re.compile(r"\b(?:floor|ceiling|ceil|round|trunc|sign)\(|%/?%|//")
_MOST_LEVELS = 200
_KEPT_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class Change:
    """Of one variable: a small step in every row, or the move from one level to each other."""

    variable: str
    names: list[str]
    """Of its effects."""
    levels: Ints | None = None
    """A row that holds each level, the reference first."""
    span: float = 1.0
    """What a difference between levels is divided by."""
    note: str = ""
    """Why it has no effect to report, if so."""


@dataclass(eq=False)
class FittedRows:
    """The rows of the data, as new data in which one column can be changed."""

    sample: Sample
    offset: Floats | None = None
    """For a model whose own came as an array, and not from a column."""
    _kept: dict[object, list[tuple[Table, Floats]]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        rows = self.sample.rows
        self._distinct = np.arange(len(rows))[self.sample.distinct]
        self._shares = np.diff(self._distinct, append=len(rows)) / len(rows)
        self._names = [name for name in self.sample.predictors if name in rows.columns]

    def with_offset(self, offset: Floats) -> "FittedRows":
        return FittedRows(self.sample, offset)

    def changes(self, models: Iterable[Model]) -> list[Change]:
        models = list(models)
        columns = self.sample.rows.columns
        names = dict.fromkeys(name for model in models for name in variables_of(model, columns))
        return [self._change(name, models) for name in names]

    def _change(self, name: str, models: list[Model]) -> Change:
        columns = self.sample.rows.columns
        column = columns[name]
        if isinstance(column, Factor) or column.dtype == bool:
            return _between_levels(name, name, as_factor(column))
        cells = {
            text: codes
            for model in models
            for text, codes in model.cells.items()
            if variables_in([text], columns) == [name] and not text.startswith("s(")
        }
        low, high = column.argmin(), column.argmax()
        two_values = bool(((column == column[low]) | (column == column[high])).all())
        coded = [text for text in cells if text != name or not two_values]
        if coded and not (two_values and all("factor" not in text for text in coded)):
            distinct = pd.factorize(column)[0]
            for text in coded:
                if lies_within(cells[text], distinct):
                    return _between_levels(name, text, as_factor(column), cells[text])
        if column[low] == column[high]:
            return Change(name, [name], note="It has only one value.")
        if two_values:
            return Change(name, [name], np.array([low, high]), float(column[high] - column[low]))
        terms = [t for model in models for t in model.terms if name in variables_in([t], columns)]
        if steps := [*coded, *filter(_ROUNDS.search, terms)]:
            note = f"No slope: {steps[0]} changes in steps. Compare two values with contrast()."
            return Change(name, [name], note=note)
        return Change(name, [name])

    def as_they_are(self) -> Blocks:
        return self._blocks(None, {}, self._shares)

    def at_level(self, name: str, row: int) -> Blocks:
        def blocks(size: int) -> Iterable[tuple[Table, Floats]]:
            level = self.sample.rows.plain(name, np.full(len(self._distinct), row))
            return self._blocks((name, row), {name: level}, self._shares)(size)

        return blocks

    def stepped(self, name: str, *, wide: bool) -> list[Blocks]:
        """Rows above and below, whose weights make a difference of the two the mean slope.

        No step leaves the range of the data, beyond which a term may be undefined.
        """
        rows = self.sample.rows
        values = np.asarray(rows.columns[name], dtype=float)[self._distinct]
        low, high, spread = values.min(), values.max(), values.std()
        step = _WIDE_STEP * spread if wide else _STEP * spread
        if not wide and low >= 0:  # A logarithm bends on the scale of its argument.
            step = np.where(values > 0, np.clip(_STEP * values, 1e-6 * step, step), step)
        ends = np.minimum(values + step, high), np.maximum(values - step, low)
        weights = self._shares / np.subtract(*ends)
        return [
            self._blocks((name, side, wide), {name: rows.typed(name, end)}, weights)
            for side, end in zip(("above", "below"), ends, strict=True)
        ]

    def each_level(self, name: str, levels: Ints) -> Table:
        """The first row, at each level in turn."""
        return self._first_row(len(levels), {name: levels})

    def _first_row(self, count: int, others: Mapping[str, Ints]) -> Table:
        """So many times, but for some columns, whose values come from other rows."""
        rows, first = self.sample.rows, np.zeros(count, np.intp)
        return Table({name: rows.plain(name, others.get(name, first)) for name in self._names})

    def one_apart(self, names: list[str]) -> tuple[Table, Floats]:
        """The first row, and then with each variable in turn at its farthest; and the changes."""
        columns, places = self.sample.rows.columns, np.arange(-1, len(names))
        far = {name: np.abs(columns[name] - columns[name][0]).argmax() for name in names}
        chosen = {name: np.where(places == at, far[name], 0) for at, name in enumerate(names)}
        spans = np.array([columns[name][far[name]] - columns[name][0] for name in names], float)
        return self._first_row(len(places), chosen), spans

    def _blocks(self, key: object, changed: Mapping[str, Any], weights: Floats) -> Blocks:
        def made(size: int) -> Iterator[tuple[Table, Floats]]:
            for first in range(0, len(weights), size):
                part = slice(first, first + size)
                at = self._distinct[part]
                columns = {
                    name: changed[name][part] if name in changed else rows.plain(name, at)
                    for name in self._names
                }
                table = Table(pd.DataFrame(columns, rows.labels[at], copy=False))
                table.offset = None if self.offset is None else self.offset[at]
                yield table, weights[part]

        def blocks(size: int) -> Iterable[tuple[Table, Floats]]:
            """Small tables are kept for the next model."""
            size = min(size, len(weights))
            if (key, size) in self._kept:
                return self._kept[key, size]
            if (len(self._kept) + 1) * len(weights) * len(self._names) > _KEPT_CELLS:
                return made(size)
            return self._kept.setdefault((key, size), list(made(size)))

        rows = self.sample.rows
        return blocks


def _between_levels(name: str, text: str, factor: Factor, codes: Ints | None = None) -> Change:
    """`codes` give the order of the levels, where a formula has set it."""
    firsts = np.unique(factor.codes if codes is None else codes, return_index=True)[1]
    if len(firsts) > _MOST_LEVELS:
        note = f"It has {len(firsts):,} levels. Compare any two with contrast()."
        return Change(name, [text], note=note)
    labels = [factor.levels[code] for code in factor.codes[firsts]]
    return Change(name, [f"{text}{label}" for label in labels[1:]], firsts)
