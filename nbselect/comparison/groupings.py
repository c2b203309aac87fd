"""The groups that rows fall into: which to hold out, and what question that answers."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import suggestion
from nbselect.formula.groupings import lies_within
from nbselect.formula.rows import Rows
from nbselect.models.model import Model
from nbselect.resampling.folds import Folds
from nbselect.resampling.supplied import leaking

# Leaving one out must leave the two groups that a variance needs.
_FEWEST_FOR_LOO = 3
# Random folds of rows, too, hold out the odd small group whole.
_NEARLY_ALL = 0.9


@dataclass(frozen=True, eq=False)
class Groups:
    name: str
    codes: Ints
    """In order of first appearance, so that equal groupings give equal folds."""

    @cached_property
    def levels(self) -> int:
        return int(self.codes.max()) + 1

    @classmethod
    def named(cls, name: str, rows: Rows) -> "Groups":
        """A column, or the combinations of several, as in "batch:cask"."""
        columns = [name] if name in rows.columns else name.split(":")
        if lacking := [column for column in columns if column not in rows.columns]:
            hint = suggestion(lacking[0], rows.columns) or (
                f" If the data has it, compare again with groups={name!r}."
                if len(columns) == 1
                else " Combine only columns that some candidate uses."
            )
            raise NbselectError(
                f"groups names {lacking[0]!r}, which this comparison did not read.{hint}"
            )
        codes = np.zeros(len(rows), dtype=np.intp)
        for column in columns:
            codes = pd.factorize(codes * len(rows) + rows.identifiers(column))[0]
        return cls(name, codes)


def groupings_of(models: Iterable[Model]) -> list[Groups]:
    """Of their random effects, coarsest first. One with a level for each row groups nothing."""
    named = {name: codes for model in models for name, codes in model.groupings.items()}
    groupings = (Groups(name, pd.factorize(codes)[0]) for name, codes in named.items())
    return sorted(distinct(g for g in groupings if g.levels < len(g.codes)), key=lambda g: g.levels)


def distinct(groupings: Iterable[Groups]) -> list[Groups]:
    """The first name for each way to group the rows."""
    kept: list[Groups] = []
    for grouping in groupings:
        if not any(np.array_equal(grouping.codes, other.codes) for other in kept):
            kept.append(grouping)
    return kept


def outermost(groupings: list[Groups]) -> Groups | None:
    """The first, if the others are nested in it."""
    nested = groupings and all(lies_within(g.codes, groupings[0].codes) for g in groupings[1:])
    return groupings[0] if nested else None


def fills(grouping: Groups, folds: int | str) -> bool:
    return grouping.levels >= (folds if isinstance(folds, int) else _FEWEST_FOR_LOO)


@dataclass(frozen=True, eq=False)
class Question:
    """Whether a training set holds other rows of a held-out row's group, in each grouping."""

    new: list[Groups]
    known: list[Groups]
    mixed: list[tuple[Groups, float]]
    """With the share of held-out rows whose group is known."""

    @classmethod
    def holding_out(cls, held: Groups | None, groupings: list[Groups]) -> "Question":
        if held is None:
            return cls([], groupings, [])
        return cls([held], [g for g in groupings if not lies_within(g.codes, held.codes)], [])

    @classmethod
    def of_supplied(cls, folds: Folds, groupings: list[Groups]) -> "Question":
        shares = [(grouping, _share_known(folds, grouping)) for grouping in groupings]
        return cls(
            [grouping for grouping, share in shares if share == 0],
            [grouping for grouping, share in shares if share >= _NEARLY_ALL],
            [(grouping, share) for grouping, share in shares if 0 < share < _NEARLY_ALL],
        )


def _share_known(folds: Folds, grouping: Groups) -> float:
    known = tested = 0
    for partition in map(folds.partition, range(folds.repeats)):
        known += int(leaking(partition, grouping.codes).sum())
        tested += len(partition.rows) if partition.tested is None else int(partition.tested.sum())
    return known / tested
