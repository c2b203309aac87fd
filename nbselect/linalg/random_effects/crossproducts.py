"""Z'WZ for each member's row weights W, block by block. Z itself is never dense."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect.linalg.grams import weighted_grams
from nbselect.linalg.random_effects.coupling import Coupling
from nbselect.linalg.random_effects.layout import Layout, by_rows, summing

_KEPT_CELLS = 1 << 22


class Pattern:
    """The cells of Z'WZ that can be other than zero, each a linear function of the weights."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.coupling: Coupling | None = None
        self.width = self.levels = 0
        self.with_smooths = Moments(layout, layout.smooths)
        if not layout.grouped:
            return
        columns, values = layout.entries(layout.effects)
        self.width = width = layout.slots[0].width
        self.levels = layout.leading // width
        own, level = values[:, :width], columns[:, :1]
        cells = [np.arange(width**2) * self.levels + level]
        products = [_pairs(own, own)]
        self._splits = [width**2 * self.levels]
        if others := layout.grouped - layout.leading:
            column, value = columns[:, width:] - layout.leading, values[:, width:]
            keys, entry = np.unique((level * others + column).ravel(), return_inverse=True)
            size = layout.block_size
            self.coupling = Coupling(
                keys // others, keys % others, self.levels, layout.blocks, size
            )
            cells.append(self._splits[0] + _pairs(entry.reshape(column.shape) * width, width))
            self._splits.append(self._splits[0] + len(keys) * width)
            across, block = np.divmod(column, layout.blocks)
            down = self._splits[1] + (block * size + across) * size
            cells.append((down[:, :, None] + across[:, None]).reshape(layout.n, -1))
            self._splits.append(self._splits[1] + layout.blocks * size**2)
            products += [_pairs(value, own), _pairs(value, value)]
        self._by_row = by_rows(_joined(cells), _joined(products), self._splits[-1])
        self._by_cell = self._by_row.T

    @cached_property
    def indicators(self) -> Any:
        """Sums rows into the leading levels."""
        return summing(self.layout.effects[0].codes, self.levels)

    def cells(self, columns: int) -> int:
        """About how many numbers one member needs, beside the rows, to solve for some columns."""
        layout = self.layout
        columns += layout.smooths.shape[1]
        cells = layout.size * (columns + self.width) + layout.blocks * layout.block_size**2
        if self.coupling:
            cells += self.coupling.cells + len(self.coupling.levels) * self.width * columns
        return int(cells)

    def crossproducts(self, weights: Floats, copies: Floats | None = None) -> "Crossproducts":
        layout = self.layout
        parts: dict[str, Floats] = {}
        members = len(weights)
        if layout.grouped:
            leading, *others = np.split(self._by_cell @ weights.T, self._splits[:-1])
            parts["leading"] = leading.reshape(self.width, self.width, -1, members)
            if others:
                parts["coupling"] = others[0].reshape(-1, self.width, members)
                size = layout.block_size
                parts["others"] = others[1].reshape(-1, size, size, members)
        if layout.size > layout.grouped:
            parts["smooths"] = self.with_smooths(weights)
        return Crossproducts(self, copies=copies, **parts)

    def row_forms(self, cells: list[Floats]) -> Floats:
        """z'Mz for each row z, from M's cells: the reverse of `crossproducts`."""
        flat = [each.reshape(-1, each.shape[-1]) for each in cells]
        return np.asarray(self._by_row @ (np.vstack(flat) if len(flat) > 1 else flat[0])).T


class Moments:
    """Z'WX for some dense columns X, shaped (effects, columns, members)."""

    def __init__(self, layout: Layout, matrix: Floats) -> None:
        self._layout = layout
        self._matrix = matrix

    def __call__(self, weights: Floats) -> Floats:
        layout, matrix = self._layout, self._matrix
        moments = np.empty((layout.size, matrix.shape[1], len(weights)))
        grouped = moments[: layout.grouped]
        if layout.grouped and len(weights) == 1:
            grouped[..., 0] = layout.design_transposed @ (weights.T * matrix)
        elif 0 < layout.row_width * matrix.size <= _KEPT_CELLS:
            grouped[:] = (self._by_cell @ weights.T).reshape(grouped.shape)
        elif layout.grouped:
            for at, column in enumerate(matrix.T):
                grouped[:, at] = layout.design_transposed @ (weights * column).T
        if width := layout.smooths.shape[1]:
            both = matrix if matrix is layout.smooths else self._beside_smooths
            grams = weighted_grams(both, weights)[:, :width, both.shape[1] - matrix.shape[1] :]
            moments[layout.grouped :] = np.moveaxis(grams, 0, -1)
        return moments

    @cached_property
    def _beside_smooths(self) -> Floats:
        return np.hstack([self._layout.smooths, self._matrix])

    @cached_property
    def _by_cell(self) -> Any:
        columns, values = self._layout.entries(self._layout.effects)
        width = self._matrix.shape[1]
        cells = _pairs(columns * width, width)
        return by_rows(cells, _pairs(values, self._matrix), self._layout.grouped * width).T


@dataclass(frozen=True, eq=False)
class Crossproducts:
    """An axis of one member serves any number of them."""

    pattern: Pattern
    leading: Floats | None = None
    """Shaped (width, width, levels, members)."""
    coupling: Floats | None = None
    others: Floats | None = None
    """Shaped (blocks, size, size, members)."""
    smooths: Floats | None = None
    """Z'WS, with S'WS as its last rows."""
    copies: Floats | None = None
    """How many groups each leading level stands for in a resample, shaped (levels, members)."""

    def take(self, members: Ints) -> "Crossproducts":
        arrays = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        taken: dict[str, Any] = {
            name: of_members(array, members) for name, array in arrays.items() if array is not None
        }
        return replace(self, **taken)

    def matvec(self, vectors: Floats) -> Floats:
        """Z'WZ v, for v shaped (effects, columns, members)."""
        layout, coupling = self.pattern.layout, self.pattern.coupling
        out = np.zeros(vectors.shape)
        if self.leading is not None:
            first = layout.slots[0]
            first.of(out)[:] = by_level(self.leading, first.of(vectors))
            if coupling and self.coupling is not None and self.others is not None:
                rest = slice(layout.leading, layout.grouped)
                first.of(out)[:] += coupling.matvec(self.coupling, vectors[rest])
                out[rest] = coupling.rmatvec(self.coupling, first.of(vectors))
                stacked = in_blocks(vectors[rest], layout.blocks)
                out[rest] += interleaved(np.moveaxis(self.others, -1, 0) @ stacked)
        if self.smooths is not None:
            end = layout.grouped
            out += matmul(self.smooths, vectors[end:])
            out[end:] += matmul(self.smooths[:end].swapaxes(0, 1), vectors[:end])
        return out


def of_members(array: Floats, members: Ints) -> Floats:
    count = array.shape[-1]
    is_all = count == len(members) and (members == np.arange(count)).all()
    return array if count == 1 or is_all else array.take(members, axis=-1)


def by_level(matrices: Floats, vectors: Floats) -> Floats:
    """Each level's matrix times its vectors, which are shaped (width, levels, columns, members)."""
    if len(matrices) == 1:
        return np.asarray(matrices[0, 0, :, None] * vectors)
    return np.asarray(np.einsum("ijlm,jlcm->ilcm", matrices, vectors))


def in_blocks(vectors: Floats, blocks: int) -> Floats:
    """Vectors whose blocks interleave, shaped (members, blocks, size, columns)."""
    stacked = vectors.reshape(-1, blocks, *vectors.shape[1:])
    return np.ascontiguousarray(stacked.transpose(3, 1, 0, 2))


def interleaved(stacked: Floats) -> Floats:
    """The reverse of `in_blocks`."""
    members, blocks, size, columns = stacked.shape
    return stacked.transpose(2, 1, 3, 0).reshape(size * blocks, columns, members)


def matmul(left: Floats, right: Floats) -> Floats:
    """Of matrices with the members last."""
    left, right = (np.ascontiguousarray(each.transpose(2, 0, 1)) for each in (left, right))
    return np.asarray(left @ right).transpose(1, 2, 0)


def _pairs(left: Floats, right: Floats | int) -> Floats:
    """Each row's outer product; or with a number, each of its cells and those that follow it."""
    if isinstance(right, int):
        return np.asarray(left.repeat(right, axis=1) + np.tile(np.arange(right), left.shape[1]))
    return np.asarray(np.einsum("ri,rj->rij", left, right)).reshape(len(left), -1)


def _joined(parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else np.hstack(parts)
