"""What an expression can evaluate to, beside numbers and booleans."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError

EXACT_IN_FLOAT = 2**53


@dataclass(frozen=True, eq=False)
class Factor:
    """Labels, with the reference level first."""

    codes: Ints
    levels: tuple[str, ...]
    ordered: bool = False

    @property
    def labels(self) -> Any:
        return np.array(self.levels, dtype=object)[self.codes]

    def without_unused(self) -> "Factor":
        used = np.bincount(self.codes, minlength=len(self.levels)) > 0
        if used.all():
            return self
        levels = tuple(level for level, keep in zip(self.levels, used, strict=True) if keep)
        return Factor((np.cumsum(used) - 1)[self.codes], levels, self.ordered)

    def following(self, levels: tuple[str, ...], name: str) -> "Factor":
        """The same labels, with `levels` first. Others have no place in an order."""
        if self.levels == levels:
            return self
        known = set(levels)
        others = [] if self.ordered else [level for level in self.levels if level not in known]
        return self.with_levels([*levels, *others], name)

    def take(self, rows: Ints) -> "Factor":
        return Factor(self.codes[rows], self.levels, self.ordered)

    def with_levels(self, levels: Sequence[str], name: str) -> "Factor":
        """The same labels, coded against `levels`, which must hold them all."""
        present = self.without_unused()
        position = {level: index for index, level in enumerate(levels)}
        for level in present.levels:
            if level not in position:
                raise NbselectError(
                    f"{name} has the level {level!r}, which is not among {list(levels)[:12]}."
                )
        recode = np.array([position[level] for level in present.levels], dtype=np.intp)
        return Factor(recode[present.codes], tuple(levels), self.ordered)


@dataclass(frozen=True, eq=False)
class Columns:
    """Several numeric columns from one expression, such as a spline basis."""

    matrix: Floats
    suffixes: tuple[str, ...]

    @cached_property
    def each(self) -> list[Floats]:
        """The same objects every time, so that designs can tell at a glance what they share."""
        return list(self.matrix.T)

    @classmethod
    def numbered(cls, matrix: Floats) -> "Columns":
        return cls(matrix, tuple(str(index + 1) for index in range(matrix.shape[1])))


def level_label(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float | np.floating):
        return str(int(value)) if float(value).is_integer() else f"{value:.15g}"
    return str(value)


def as_factor(values: Any) -> Factor:
    """Levels sort as in R: numbers by value, text alphabetically whatever its case."""
    if isinstance(values, Factor):
        return values
    if not np.ndim(values) or isinstance(values, tuple):
        raise NbselectError("A factor is made from one column of the data.")
    codes, distinct = pd.factorize(values)
    if distinct.dtype.kind in "iuf":
        order = np.argsort(distinct).tolist()
        return labelled(np.argsort(order)[codes], distinct[order].tolist())
    keys = [(v.casefold(), v.swapcase()) if isinstance(v, str) else v for v in distinct]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return labelled(np.argsort(order)[codes], [distinct[index] for index in order])


def labelled(codes: Any, values: Sequence[object], *, ordered: bool = False) -> Factor:
    """Values that print alike, such as 0.3 and 0.1 + 0.2, become one level."""
    merged, levels = pd.factorize(np.array([level_label(value) for value in values], dtype=object))
    return Factor(merged[codes], tuple(levels), ordered)


def as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def as_numbers(value: Any, name: str) -> Floats:
    if isinstance(value, Factor):
        raise NbselectError(
            f"{name} must be numeric, but it holds text such as {value.labels[0]!r}."
        )
    if isinstance(value, Columns) and value.matrix.shape[1] == 1:
        return value.matrix[:, 0]
    if isinstance(value, Columns | tuple | str):
        raise NbselectError(f"{name} must be a number or one numeric column of the data.")
    return np.asarray(value, dtype=float)
