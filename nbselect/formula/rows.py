"""The columns that a comparison uses, on the rows that it uses."""

from collections.abc import Iterable
from copy import copy
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import named_rows
from nbselect.data.kinds import Kind, restored
from nbselect.data.table import Table
from nbselect.data.text_checks import check_spellings, check_text
from nbselect.data.values import Columns, Factor
from nbselect.formula.functions.bases import State
from nbselect.formula.functions.frozen import Freezer

# Candidates on the same rows share their copies of the user's functions and of what those use.
_FREEZERS: "WeakKeyDictionary[Rows, Freezer]" = WeakKeyDictionary()


class Rows:
    """A snapshot of some columns on some rows: later edits to the data do not reach it."""

    def __init__(self, table: Table, names: Iterable[str], positions: Ints) -> None:
        self.positions = positions
        self.labels = table.index[positions]
        self.groups: Ints | None = None
        """Codes of the declared groups, which no inner split of an estimator may part."""
        read = {name: table.read(name, positions) for name in names}
        self.columns = {name: value for name, (value, _) in read.items()}
        self.kinds = {name: kind for name, (_, kind) in read.items()}
        self.dates = {name for name in read if self.kinds[name] in (Kind.DATES, Kind.ZONED_DATES)}
        self._unchecked = {name for name in read if self.kinds[name] == Kind.TEXT}
        # Candidates that use nothing but columns share their evaluated terms.
        self.evaluated: dict[str, Any] = {}
        self.states: dict[str, State] = {}

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Ints) -> "Rows":
        """Some of the rows, with nothing evaluated or learned."""
        part = copy(self)
        part.positions = self.positions[rows]
        part.labels = self.labels[rows]
        part.groups = None if self.groups is None else self.groups[rows]
        part.columns = {name: take_rows(column, rows) for name, column in self.columns.items()}
        part.evaluated = {}
        part.states = {}
        part._unchecked = set()
        return part

    def plain(self, name: str, rows: Ints) -> Any:
        """Some of a column's values, as a table of new data would hold them."""
        column = self.columns[name]
        return (
            pd.Categorical.from_codes(column.codes[rows], pd.Index(column.levels), column.ordered)
            if isinstance(column, Factor)
            else self.typed(name, column[rows])
        )

    def typed(self, name: str, values: Floats) -> Any:
        """Numbers on a column's scale, as dates or durations if it held those."""
        return restored(values, self.kinds[name])

    def frozen(self, value: Any) -> Any:
        """A copy of a function or object of the user's that no later change reaches."""
        return _FREEZERS.setdefault(self, Freezer())(value)

    def checked(self, name: str) -> Any:
        """A column, refused if it is text that looks like numbers, dates or misspellings."""
        if name in self._unchecked:
            check_text(name, self.columns[name])
            self._unchecked.discard(name)
        return self.columns[name]

    def checked_spelling(self, name: str) -> Any:
        """For identifiers, which may well be numbers or dates."""
        if name in self._unchecked:
            check_spellings(name, self.columns[name].levels)
        return self.columns[name]

    def identifiers(self, name: str) -> Ints:
        """Exact codes for a column of groups or strata, in order of first appearance."""
        column = self.checked_spelling(name)
        return np.asarray(pd.factorize(column.codes if isinstance(column, Factor) else column)[0])

    def trust_text(self) -> None:
        self._unchecked.clear()

    def require(self, holds: Bools, values: Floats, problem: str, fix: str) -> None:
        """Refuse, naming the rows where `holds` is false and the first value there."""
        if not holds.all():
            rows = named_rows(self.labels[~holds])
            raise NbselectError(f"{problem} in {rows} (such as {values[~holds][0]:g}). {fix}")


def take_rows(value: Any, rows: Ints) -> Any:
    """Some rows of an expression's value. A constant is the same on any rows."""
    if isinstance(value, Columns):
        return Columns(value.matrix[rows], value.suffixes)
    if isinstance(value, Factor):
        return value.take(rows)
    return value[rows] if isinstance(value, np.ndarray) and value.ndim else value
