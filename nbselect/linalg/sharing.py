"""Let designs that overlap share one factorisation."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.formula.design import Design
from nbselect.linalg.basis import Basis, Space

_MOST_SHARED_COLUMNS = 64


def shared_bases(designs: Sequence[tuple[Design, Floats | None]]) -> list[Basis]:
    """A basis for each design and its weights."""
    groups: list[_SharedColumns] = []
    placed: dict[int, tuple[_SharedColumns, list[int]]] = {}
    for position in sorted(range(len(designs)), key=lambda i: -len(designs[i][0].names)):
        design, weights = designs[position]
        shared = next((shared for shared in groups if shared.suits(design, weights)), None)
        if shared is None:
            groups.append(shared := _SharedColumns(len(design.offset), weights))
        placed[position] = shared, shared.add(design)
    return [Basis(shared.space, columns) for _, (shared, columns) in sorted(placed.items())]


class _SharedColumns:
    def __init__(self, n: int, weights: Floats | None) -> None:
        self._n = n
        self._weights = weights
        self._columns: list[Floats] = []
        self._position: dict[str, int] = {}

    def suits(self, design: Design, weights: Floats | None) -> bool:
        """A wide pool would slow the models in it, unless they are nearly as wide."""
        width = len(self._columns) + sum(name not in self._position for name in design.names)
        return weights is self._weights and width <= max(
            _MOST_SHARED_COLUMNS, 1.3 * len(design.names)
        )

    def add(self, design: Design) -> list[int]:
        positions = []
        for name, column in zip(design.names, design.columns, strict=True):
            known = self._columns[self._position[name]] if name in self._position else None
            if known is None or not (known is column or np.array_equal(known, column)):
                self._position[name] = len(self._columns)
                self._columns.append(column)
            positions.append(self._position[name])
        return positions

    @cached_property
    def space(self) -> Space:
        return Space(np.array(self._columns, dtype=float).reshape(-1, self._n).T, self._weights)
