"""The block B of Z'WZ between the leading grouping and the others.

Its entries are shaped (entries, width, members): one for each leading level and each other effect
that share a row, in the order of the levels.
"""

from functools import cached_property
from typing import Any

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.limits import MAX_DESIGN_CELLS, check_limit
from nbselect.linalg.random_effects.layout import summing

# A dense product does about this many multiplications in the time of one scattered sum.
_DENSE_SPEED = 60


class Coupling:
    """The other effects form `blocks` matrices of a `size`; effect j lies in block j % blocks."""

    def __init__(self, levels: Ints, columns: Ints, count: int, blocks: int, size: int) -> None:
        self.levels = levels
        self.columns = columns
        self._blocks = blocks
        self._size = size
        self._counts = np.bincount(levels, minlength=count)
        pairs = int(self._counts @ self._counts)
        self._is_dense = blocks == 1 and len(self._counts) * size**2 < _DENSE_SPEED * pairs
        self.cells = len(self._counts) * size if self._is_dense else pairs
        check_limit(
            self.cells, MAX_DESIGN_CELLS // 2, "crossings of groups", "Drop a grouping or a slope."
        )
        self._to_levels = summing(levels, len(self._counts))
        self._to_columns = summing(columns, blocks * size)

    def by_level(self, values: Floats) -> Floats:
        """Sums over each leading level's entries, with the levels as the last axis but one."""
        return np.moveaxis(_applied(self._to_levels, values), 0, -2)

    def matvec(self, entries: Floats, vectors: Floats) -> Floats:
        """Bv, shaped (width, levels, columns, members)."""
        spread = entries[:, :, None] * vectors[self.columns][:, None]
        return _applied(self._to_levels, spread).swapaxes(0, 1)

    def rmatvec(self, entries: Floats, vectors: Floats) -> Floats:
        """B'v, the reverse of `matvec`."""
        gathered = np.einsum("eam,aecm->ecm", entries, vectors[:, self.levels])
        return _applied(self._to_columns, gathered)

    def gram(self, left: Floats, right: Floats) -> Floats:
        """L'R, shaped (members, blocks, size, size)."""
        if self._is_dense:
            return np.asarray(self._filled(left).mT @ self._filled(right))[:, None]
        members = max(left.shape[2], right.shape[2])
        products = np.empty((self.cells, members))
        for entries, pairs in self._classes:
            out = products[pairs].reshape(*entries.shape, -1, members)
            np.einsum("giam,gjam->gijm", left[entries], right[entries], out=out)
        sums = np.ascontiguousarray((self._scatter @ products).T)
        return sums.reshape(members, self._blocks, self._size, self._size)

    def through(self, entries: Floats, matrices: Floats) -> Floats:
        """BM where B has entries, for M shaped as a `gram`."""
        if self._is_dense:
            whole = self._filled(entries) @ matrices[:, 0]
            whole = whole.reshape(len(whole), len(self._counts), -1, self._size)
            return np.asarray(whole[:, self.levels, :, self.columns].swapaxes(1, 2))
        flat = np.ascontiguousarray(matrices.reshape(len(matrices), -1).T)
        out = np.empty((*entries.shape[:2], len(matrices)))
        for own, pairs in self._classes:
            picked = flat.take(self._places[pairs], axis=0).reshape(*own.shape, -1, len(matrices))
            out[own] = np.einsum("gijm,gjam->giam", picked, entries[own])
        return out

    def sparse(self, entries: Floats) -> Any:
        """One member's matrix, with each block's columns together."""
        from scipy.sparse import csr_array

        count, width = len(self._counts), entries.shape[1]
        across, block = np.divmod(self.columns, self._blocks)
        rows = (self.levels[:, None] + count * np.arange(width)).ravel()
        places = rows, (block * self._size + across).repeat(width)
        return csr_array(
            (entries.ravel(), places), shape=(count * width, self._blocks * self._size)
        )

    def _filled(self, entries: Floats) -> Floats:
        """Shaped (members, levels * width, size)."""
        _, width, members = entries.shape
        whole = np.zeros((members, len(self._counts), width, self._size))
        whole[:, self.levels, :, self.columns] = entries.swapaxes(1, 2)
        return whole.reshape(members, -1, self._size)

    @cached_property
    def _classes(self) -> list[tuple[Ints, slice]]:
        """For the levels of each number of entries: those entries, and where their pairs lie."""
        starts = np.cumsum(self._counts) - self._counts
        classes = []
        first = 0
        for count in np.unique(self._counts[self._counts > 0]).tolist():
            entries = starts[self._counts == count, None] + np.arange(count)
            classes.append((entries, slice(first, first := first + entries.size * count)))
        return classes

    @cached_property
    def _places(self) -> Ints:
        """Of each pair of one level's entries, among the cells of the blocks."""
        across, block = np.divmod(self.columns, self._blocks)
        down = (block * self._size + across) * self._size
        places = np.empty(self.cells, dtype=np.intp)
        for entries, pairs in self._classes:
            out = places[pairs].reshape(*entries.shape, -1)
            np.add(down[entries][:, :, None], across[entries][:, None], out=out)
        return places

    @cached_property
    def _scatter(self) -> Any:
        return summing(self._places, self._blocks * self._size**2)


def _applied(matrix: Any, values: Floats) -> Floats:
    return np.asarray(matrix @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])
