"""The random effects of a statsmodels MixedLM, as those of a native design.

Its groups and slopes come as arrays. Where they equal columns of the data, new rows are read from
those; a row for which they cannot be read belongs to no fitted group.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect.data.table import Table
from nbselect.data.values import as_numbers
from nbselect.formula.design import INTERCEPT, Design
from nbselect.formula.groupings import UNKNOWN, GroupCoding, Grouping, RandomEffects
from nbselect.formula.rows import Rows
from nbselect.formula.scope import Scope
from nbselect.formula.syntax import name_node
from nbselect.linalg.basis import Basis


@dataclass(frozen=True, eq=False)
class _Slope:
    """How to find one effect's column for new rows."""

    typical: float
    column: str | None
    of_fixed: Floats | None
    """Its coefficients in the fixed effects' columns, if those span it."""

    def on(self, table: Table, rows: Ints, matrix: Floats) -> Floats:
        if self.of_fixed is not None:
            return np.asarray(matrix @ self.of_fixed)
        if self.column not in table.names:
            return np.full(len(rows), np.nan)
        return as_numbers(table.read(self.column, rows)[0], self.column)


@dataclass(frozen=True, eq=False)
class _Term:
    fitted: RandomEffects
    coding: GroupCoding | None
    slopes: list[_Slope]

    def on(self, table: Table, rows: Ints, matrix: Floats) -> RandomEffects:
        values = np.column_stack([slope.on(table, rows, matrix) for slope in self.slopes])
        codes = self.coding.on(table).codes[rows] if self.coding else UNKNOWN
        codes = np.where(np.isnan(values).any(axis=1), UNKNOWN, codes)
        values = np.where(np.isnan(values), [slope.typical for slope in self.slopes], values)
        return replace(
            self.fitted, grouping=replace(self.fitted.grouping, codes=codes), values=values
        )


def group_column(model: Any, own: Ints, table: Table, positions: Ints) -> str | None:
    """The column of the table that holds the result's groups."""
    return _column_like(np.asarray(model.groups)[own], table, positions)


def with_effects(design: Design, model: Any, own: Ints, table: Table, positions: Ints) -> Design:
    """`own` and `positions` are the rows used, in the result and in the table."""
    codes, levels = pd.factorize(np.asarray(model.groups)[own], sort=True)
    column = group_column(model, own, table, positions)
    groups = Grouping(column or "Group", codes, pd.Index(levels, name=column or "Group"))
    named = [column] if column else []
    found: list[tuple[RandomEffects, list[list[str]]]] = []
    if model.k_re:
        values = np.array(model.exog_re, dtype=float)[own]
        given = zip(model.data.exog_re_names or range(model.k_re), values.T, strict=False)
        names = [INTERCEPT if (value == 1).all() else str(name) for name, value in given]
        found.append((RandomEffects(f"(... | {groups.name})", groups, names, values), [named]))
    parts = zip(model.exog_vc.names, model.exog_vc.colnames, model.exog_vc.mats, strict=True)
    for name, labels, blocks in parts:
        mentioned = [each for each in table.names if each in str(labels[0][0])]
        options = [named, *([each] for each in mentioned), *([*named, each] for each in mentioned)]
        found.append((_component(str(name), _stacked(model, blocks)[own], groups), options))
    basis = Basis.of(design.matrix())
    terms = [_located(term, options, basis, table, positions) for term, options in found]
    return _extended(design, terms)


def _stacked(model: Any, blocks: list[Any]) -> Floats:
    """A variance component's columns for all rows, padded to the width of its widest group."""
    columns = np.zeros((len(model.endog), max(block.shape[1] for block in blocks)))
    for label, block in zip(model.group_labels, blocks, strict=True):
        dense = block.toarray() if hasattr(block, "toarray") else block
        columns[model.row_indices[label], : block.shape[1]] = dense
    return columns


def _component(name: str, columns: Floats, groups: Grouping) -> RandomEffects:
    """Where each row has one of its columns, they are the levels of a finer grouping."""
    if (np.count_nonzero(columns, axis=1) > 1).any():
        names = [f"{name}{at + 1}" for at in range(columns.shape[1])]
        return RandomEffects(name, groups, names, columns, correlated=False, alike=True)
    which = np.abs(columns).argmax(axis=1)
    values = columns[np.arange(len(columns)), which][:, None]
    if columns.shape[1] > 1:
        codes, cells = pd.factorize(groups.codes * columns.shape[1] + which, sort=True)
        groups = Grouping(name, codes, pd.RangeIndex(len(cells), name=name))
    return RandomEffects(name, groups, [INTERCEPT if (values == 1).all() else name], values)


def _located(
    term: RandomEffects, options: list[list[str]], basis: Basis, table: Table, positions: Ints
) -> _Term:
    """`options` are the sets of columns that may make its groups."""
    slopes = [
        _Slope(
            float(np.sqrt(np.mean(values**2))),
            _column_like(values, table, positions),
            basis.coefficients(basis.project(values)) if basis.holds(values, 1e-10) else None,
        )
        for values in term.values.T
    ]
    for names in filter(None, options):
        with suppress(NbselectError):
            scope = Scope(Rows(table, names, positions), {})
            coding = GroupCoding([name_node(name) for name in names], scope)
            if coding.grouping.is_same(term.grouping):
                return _Term(replace(term, grouping=coding.grouping), coding, slopes)
    return _Term(term, None, slopes)


def _column_like(values: Any, table: Table, positions: Ints) -> str | None:
    for name in table.names:
        if table.names.count(name) == 1 and not table.series(name).iloc[positions].hasnans:
            column = table.series(name)
            if all(
                np.array_equal(column.iloc[positions[part]].to_numpy(), values[part])
                for part in (slice(8), slice(None))
            ):
                return name
    return None


def _extended(design: Design, terms: list[_Term]) -> Design:
    return replace(
        design,
        random=tuple(term.fitted for term in terms),
        replay=partial(_replay, design.replay, terms),
        relearn=design.relearn and partial(_relearn, design.relearn, terms),
    )


def _replay(
    fixed: Callable[[Table], tuple[Design, Bools]], terms: list[_Term], table: Table
) -> tuple[Design, Bools]:
    design, complete = fixed(table)
    rows, matrix = np.flatnonzero(complete), design.matrix()
    return replace(design, random=tuple(term.on(table, rows, matrix) for term in terms)), complete


def _relearn(fixed: Callable[[Ints], Design], terms: list[_Term], training: Ints) -> Design:
    return _extended(fixed(training), terms)
