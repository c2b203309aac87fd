"""One design of a statsmodels result: its own, or that of its inflation or precision."""

import re
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats, Ints
from nbselect.formula.design import Design
from nbselect.formula.rows import Rows
from nbselect.models.adapters.result_columns import Inputs, PlainColumn, Source
from nbselect.models.adapters.result_design import CONSTANT_NAMES, ResultCoding


class ResultPart:
    """`right` is the right side of its formula, if it has one. `frame` then gives the data behind
    that and its rows there, and `spec` says how its columns are made."""

    def __init__(
        self,
        exog: Floats,
        names: list[str],
        right: str | None = None,
        frame: tuple[pd.DataFrame, Ints] | None = None,
        spec: Any = None,
        prefix: str = "",
    ) -> None:
        self._exog = exog
        self._names = names
        self._right = right
        self._frame = frame
        self._spec = spec
        self._prefix = prefix
        self.sources: dict[str, Source] = {}

    @classmethod
    def beside(
        cls, exog: Any, names: list[str], prefix: str, frame: tuple[pd.DataFrame, Ints] | None
    ) -> "ResultPart":
        """A second design. A `prefix` keeps its arrays apart from the first's of the same name."""
        matrix = np.asarray(exog, dtype=float)
        if frame and (columns := _traced(matrix, frame[0].iloc[frame[1]])):
            right = " + ".join(f"`{column.variable}`" for column in columns if column.variable)
            return cls(matrix, [column.name for column in columns], right, frame, columns)
        ones = (matrix == 1).all(axis=0)
        names = ["const" if one else prefix + name for name, one in zip(names, ones, strict=True)]
        return cls(matrix, names, prefix=prefix)

    @cached_property
    def _inputs(self) -> tuple[pd.DataFrame, Ints]:
        """A copy of the columns that its predictions depend on, and its rows there."""
        if self._frame and self._right is not None:
            frame, rows = self._frame
            mentioned = _mentioned(self._right)
            return frame[[n for n in mentioned if list(frame.columns).count(n) == 1]].copy(), rows
        columns = pd.DataFrame(self._exog, columns=self._names, copy=True)
        known = self._right is None and columns.columns.is_unique
        names = [name for name in self._names if known and name not in CONSTANT_NAMES]
        return columns[names], np.arange(len(columns))

    def inputs(self, own: Ints) -> Inputs:
        """`own` holds the result's row for each row of the table, or -1."""
        frame, rows = self._inputs
        return Inputs(frame, np.where(own < 0, -1, rows[own]), self._right is None)

    def design(
        self, own: Ints, rows: Rows, offset: Floats | None = None, *, add_intercept: bool = False
    ) -> Design:
        frame, used = self._inputs
        exog = self._exog
        offset = np.zeros(len(exog)) if offset is None else offset
        formula = None
        if self._frame:
            from nbselect.models.adapters.result_formula import formula_of  # It loads patsy.

            formula = formula_of(self._spec, rows.frozen, frame, used, exog, self._names)
        has_offset = bool(offset.any())
        coding = ResultCoding(
            self._names, exog[0].copy(), frame, self.sources, formula, has_offset, add_intercept
        )
        design = coding.design(exog[own], offset[own])
        if formula and formula.learns:
            return replace(design, relearn=partial(coding.relearned, own, design.offset))
        if self._prefix:
            # An array is called after the column of the data that it turned out to be.
            names = [design.renamed.get(name, name) for name in design.names]
            return replace(design, names=names, terms=names)
        return design


def _traced(matrix: Floats, frame: pd.DataFrame) -> list[PlainColumn] | None:
    """statsmodels keeps no formula for a second design, but a simple one can be recognised."""
    frame = frame.loc[:, ~frame.columns.duplicated(keep=False)]
    found = []
    for values in matrix.T:
        options = [PlainColumn()]
        for variable, column in frame.items():
            level = None if column.dtype.kind in "iuf" else column.iloc[int(values.argmax())]
            if isinstance(variable, str) and column.dtype.kind in "iufbO" and column.notna().all():
                options.append(PlainColumn(variable, level))
        matches = [option for option in options if np.array_equal(option.on(frame), values)]
        if not matches:
            return None
        found.append(matches[0])
    return found


def _mentioned(right: str) -> list[str]:
    """The variables in a formula's Python, and the names that it quotes."""
    pattern = r"""Q\(\s*(["'])(.+?)\1|`(.+?)`|"[^"]*"|'[^']*'|(?<![\w.])(\w++)(?!\(|\s*=[^=])"""
    return list(dict.fromkeys("".join(found[1:]) for found in re.findall(pattern, right)))
