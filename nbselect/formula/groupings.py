"""The groups of a random effect: each row's level, in the fitted rows and in new ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect.data.table import Table
from nbselect.data.text_checks import check_near_misses
from nbselect.data.values import Factor, as_factor, as_numbers, level_label
from nbselect.formula.scope import Scope
from nbselect.formula.syntax import Call, Name, Node, names_in

UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Grouping:
    name: str
    codes: Ints
    """`UNKNOWN` for a new row of none of the fitted groups."""
    levels: "pd.Index[Any]"

    def take(self, rows: Ints) -> "Grouping":
        return replace(self, codes=self.codes[rows])

    def is_same(self, other: "Grouping") -> bool:
        """Whether they part the rows alike, whatever their labels."""
        return self is other or (
            len(self.levels) == len(other.levels) and lies_within(self.codes, other.codes)
        )


@dataclass(frozen=True, eq=False)
class RandomEffects:
    """One term, such as (x | g)."""

    text: str
    grouping: Grouping
    names: list[str]
    values: Floats
    """Shaped (rows, effects)."""
    correlated: bool = True
    alike: bool = False
    """Whether independent effects share one variance."""
    predictors: tuple[int, ...] = (0,)
    """The places of the family's predictors that it enters. Its columns take them in turn, and the
    effects of one turn are always correlated."""

    def take(self, rows: Ints) -> "RandomEffects":
        return replace(self, grouping=self.grouping.take(rows), values=self.values[rows])


class GroupCoding:
    """A grouping column is a factor, whatever it holds."""

    def __init__(self, nodes: Sequence[Node], scope: Scope) -> None:
        self._nodes = nodes
        self._scope = scope
        self._parts = [_Part(node, scope) for node in nodes]
        name = ":".join(node.name if isinstance(node, Name) else node.text for node in nodes)
        first, *others = self._parts
        codes, levels = first.codes, first.levels
        self._cells: list[Ints] = []
        for part in others:
            count = len(part.levels)
            cells, codes = np.unique(codes * count + part.codes, return_inverse=True)
            self._cells.append(cells)
            sides = levels[cells // count], part.levels[cells % count]
            levels = pd.Index(
                [":".join(map(level_label, pair)) for pair in zip(*sides, strict=True)]
            )
        self.grouping = Grouping(name, codes, levels.rename(name))

    def on(self, table: Table) -> Grouping:
        """A row whose group is new, missing, or not given at all belongs to no fitted group."""
        codes, *others = (part.codes_in(table) for part in self._parts)
        for own, part, cells in zip(others, self._parts[1:], self._cells, strict=True):
            found = pd.Index(cells).get_indexer(pd.Index(codes * len(part.levels) + own))
            codes = np.where((codes == UNKNOWN) | (own == UNKNOWN), UNKNOWN, found)
        return replace(self.grouping, codes=codes)


class _Part:
    def __init__(self, node: Node, scope: Scope) -> None:
        self._node = node
        self._scope = scope
        value = self._value(scope)
        if isinstance(value, Factor):
            value = value.without_unused()
            self.codes = value.codes
            self.levels: pd.Index[Any] = pd.Index(value.levels)
        else:
            self.codes, numbers = pd.factorize(value, sort=True)
            if isinstance(node, Name) and node.name in scope.rows.dates:
                numbers = scope.rows.typed(node.name, numbers)
            elif numbers.dtype == float and (numbers == numbers.astype(np.int64)).all():
                numbers = numbers.astype(np.int64)
            self.levels = pd.Index(numbers)
        self._fitted = value

    def _value(self, scope: Scope) -> Any:
        node = self._node
        if isinstance(node, Name):
            return scope.rows.checked_spelling(node.name)
        value = scope.variable(node)
        return value if isinstance(value, Factor) else as_numbers(value, node.text)

    @cached_property
    def _labels(self) -> "pd.Index[str]":
        if isinstance(self._fitted, Factor):
            return self.levels
        return pd.Index([level_label(each) for each in np.unique(self._fitted).tolist()])

    def codes_in(self, table: Table) -> Ints:
        codes = np.full(len(table), UNKNOWN)
        names = [name for name in names_in(self._node) if name in self._scope.rows.columns]
        if not all(name in table.names for name in names):
            check_near_misses("The new data has the column", table.names, names)
            return codes
        if np.any([table.missing(name) for name in names], axis=0).all():
            return codes
        as_labels = Call(f"factor({self._node.text})", "factor", (self._node,))
        scope, complete = self._scope.on_new_data(table, [as_labels])
        value = self._value(scope)
        if isinstance(value, Factor) or isinstance(self._fitted, Factor):
            value = as_factor(value).without_unused()
            found = self._labels.get_indexer(pd.Index(value.levels))
            if len(new := np.array(value.levels)[found == UNKNOWN]):
                opening = f"In the new data, {self._node.text} has the level"
                check_near_misses(opening, new.tolist(), self._labels)
            codes[complete] = found[value.codes]
        else:
            codes[complete] = self._numbers.get_indexer(pd.Index(value))
        return codes

    @cached_property
    def _numbers(self) -> "pd.Index[Any]":
        numbers: pd.Index[Any] = pd.Index(np.unique(self._fitted))
        return numbers


def lies_within(inner: Ints, outer: Ints) -> bool:
    """Whether each group of `inner` is part of one group of `outer`."""
    owner = np.zeros(int(inner.max()) + 1, dtype=outer.dtype)
    owner[inner] = outer
    return bool((owner[inner] == outer).all())


def require_groups(term: RandomEffects) -> None:
    grouping = term.grouping
    if len(grouping.levels) < 2:
        raise NbselectError(
            f"{grouping.name} has only one level, {grouping.levels[0]!r}, in the rows used, so "
            f"{term.text} has no variance to estimate. Remove it from the formula."
        )
