"""Where each effect stands in the vector b, and each variance parameter in Lambda.

The grouping with most effects leads, since its block of H is block diagonal. The other groupings
follow, in independent blocks if they are nested. Smooths come last.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.limits import MAX_CROSSED_EFFECTS, MAX_DESIGN_CELLS, check_limit
from nbselect.linalg.random_effects.small import product, transposed

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Effects:
    """All the random effects of one grouping."""

    codes: Ints
    """Each row's level; -1 for one that the fit has not seen."""
    count: int
    """Of levels; some may have no rows."""
    values: Floats
    """Shaped (rows, effects)."""
    free: tuple[Ints, Ints]
    """The entries of its lower-triangular block of Lambda that are estimated."""


@dataclass(frozen=True, eq=False)
class Slot:
    """A grouping's part of b, shaped (width, length); or a smooth's, which has a width of one."""

    vector: slice
    width: int
    parameters: slice
    free: tuple[Ints, Ints]
    places: Ints
    """Of each level, along the length. Other places are padding, which no row reaches."""

    def of(self, vectors: Floats) -> Floats:
        own = vectors[self.vector]
        return own.reshape(self.width, len(own) // self.width, *own.shape[1:])

    def outer_sum(self, left: Floats, right: Floats) -> Floats:
        """The sum of l r' over its levels and the vectors' columns."""
        return np.asarray(np.einsum("ilcm,jlcm->ijm", self.of(left), self.of(right)))


class Layout:
    def __init__(self, effects: Sequence[Effects], smooths: Sequence[Floats]) -> None:
        self.effects = effects
        self.n = len(effects[0].codes if effects else smooths[0])
        self.row_width = sum(each.values.shape[1] for each in effects)
        check_limit(
            3 * self.n * self.row_width**2,
            MAX_DESIGN_CELLS,
            "cross-products of random effects",
            "Use fewer random slopes.",
        )
        self.blocks, packed = _packed(effects)
        self.slots: list[Slot] = []
        for each, (places, length) in zip(effects, packed, strict=True):
            self._add(each.values.shape[1], length, each.free, places)
        self.grouped = self.size
        """How much of b belongs to groupings."""
        self.groupings = list(self.slots)
        self.leading = self.slots[0].vector.stop if effects else 0
        self.block_size = (self.grouped - self.leading) // self.blocks
        check_limit(
            int(self.block_size * np.sqrt(self.blocks)),
            MAX_CROSSED_EFFECTS,
            "crossed random effects outside the largest grouping",
            "Drop a grouping, or merge its levels.",
        )
        origin = np.zeros(1, dtype=np.intp)
        for smooth in smooths:
            self._add(1, smooth.shape[1], (origin, origin), np.arange(smooth.shape[1]))
        self.smooths = np.hstack([np.zeros((self.n, 0)), *smooths])
        self.parameters = self.slots[-1].parameters.stop

    @property
    def size(self) -> int:
        return int(self.slots[-1].vector.stop) if self.slots else 0

    def _add(self, width: int, length: int, free: tuple[Ints, Ints], places: Ints) -> None:
        first = self.slots[-1].parameters.stop if self.slots else 0
        vector = slice(self.size, self.size + width * length)
        self.slots.append(Slot(vector, width, slice(first, first + len(free[0])), free, places))

    def of_first(self, count: int) -> "Layout":
        """The same effects on the first rows alone."""
        if count == self.n:
            return self
        first = copy(self)
        for name in ("design", "design_transposed"):
            vars(first).pop(name, None)
        first.n, first.smooths = count, self.smooths[:count]
        first.effects = [
            replace(own, codes=own.codes[:count], values=own.values[:count]) for own in self.effects
        ]
        return first

    @cached_property
    def diagonal(self) -> Any:
        """Which parameters lie on the diagonal of Lambda."""
        return np.concatenate([slot.free[0] == slot.free[1] for slot in self.slots])

    def entries(self, effects: Sequence[Effects]) -> tuple[Ints, Floats]:
        """The columns and values of some rows of Z, each shaped (rows, row_width)."""
        columns, values = [], []
        for own, slot in zip(effects, self.groupings, strict=True):
            firsts = np.linspace(slot.vector.start, slot.vector.stop, slot.width + 1)[:-1]
            columns.append(slot.places[own.codes][:, None] + firsts.round().astype(np.intp))
            values.append(own.values * (own.codes >= 0)[:, None])
        return np.hstack(columns), np.hstack(values)

    @cached_property
    def design(self) -> "csr_array":
        """The groupings' part of Z."""
        return by_rows(*self.entries(self.effects), self.grouped)

    @cached_property
    def design_transposed(self) -> Any:
        return self.design.T

    def matvec(self, vectors: Floats) -> Floats:
        """Zb, from (size, members) to (members, rows)."""
        eta = (self.design @ vectors[: self.grouped]).T if self.grouped else 0
        if self.size > self.grouped:
            eta = eta + vectors[self.grouped :].T @ self.smooths.T
        return np.ascontiguousarray(eta)

    def rmatvec(self, values: Floats) -> Floats:
        """Z'v, from (members, rows) to (size, members)."""
        parts = [self.design_transposed @ values.T] if self.grouped else []
        if self.size > self.grouped:
            parts.append((values @ self.smooths).T)
        return np.asarray(parts[0] if len(parts) == 1 else np.vstack(parts))

    def factors(self, theta: Floats) -> list[Floats]:
        """Each slot's block of Lambda, (width, width, members), from (members, parameters)."""
        factors = []
        for slot in self.slots:
            factors.append(np.zeros((slot.width, slot.width, len(theta)), dtype=theta.dtype))
            factors[-1][slot.free] = theta[:, slot.parameters].T
        return factors

    def free_entries(self, matrices: Sequence[Floats]) -> Floats:
        """The reverse of `factors`."""
        pairs = zip(self.slots, matrices, strict=True)
        return np.vstack([matrix[slot.free] for slot, matrix in pairs]).T

    def scaled(self, factors: Sequence[Floats], vectors: Floats, *, back: bool = False) -> Floats:
        """Lambda v, or going `back`, Lambda' v, for v shaped (size, columns, members)."""
        out = np.empty((*vectors.shape[:2], max(vectors.shape[2], factors[0].shape[2])))
        for slot, factor in zip(self.slots, factors, strict=True):
            own = slot.of(vectors).reshape(slot.width, -1, vectors.shape[2])
            slot.of(out)[:] = product(transposed(factor) if back else factor, own).reshape(
                slot.of(out).shape
            )
        return out

    def outer_sums(self, left: Floats, right: Floats) -> list[Floats]:
        return [slot.outer_sum(left, right) for slot in self.slots]


def by_rows(columns: Ints, values: Floats, width: int) -> "csr_array":
    """The sparse matrix whose rows each have the same number of entries."""
    from scipy.sparse import csr_array

    rows, each = columns.shape
    starts = np.arange(rows + 1) * each
    return csr_array((values.ravel(), columns.ravel(), starts), shape=(rows, width))


def summing(codes: Ints, count: int) -> Any:
    """The sparse matrix that sums values by their codes."""
    return by_rows(codes[:, None], np.ones(len(codes)), count).T


def _packed(effects: Sequence[Effects]) -> tuple[int, list[tuple[Ints, int]]]:
    """The number of blocks, and for each grouping its levels' places and its padded length.

    After the first grouping, place p lies in block p % blocks.
    """
    counts = [each.count for each in effects]
    plain = [(np.arange(count), count) for count in counts]
    if len(effects) < 2:
        return 1, plain
    components = _components([each.codes for each in effects], counts)[1:]
    sizes = sum(
        np.bincount(own, minlength=sum(counts)) * each.values.shape[1]
        for own, each in zip(components, effects[1:], strict=True)
    )
    # Small components share a block, so that padding cannot outgrow the largest.
    block_of = np.unique(np.maximum(np.cumsum(sizes) - 1, 0) // np.max(sizes), return_inverse=True)[
        1
    ]
    blocks = int(block_of.max()) + 1
    packed = plain[:1]
    for own in components:
        block = block_of[own]
        filled = np.bincount(block)
        rank = np.argsort(np.argsort(block, kind="stable")) - (np.cumsum(filled) - filled)[block]
        packed.append((rank * blocks + block, int(filled.max()) * blocks))
    return (blocks, packed) if blocks > 2 else (1, plain)


def _components(codes: Sequence[Ints], counts: Sequence[int]) -> list[Ints]:
    """For each grouping's levels: which set of levels that rows connect they belong to."""
    from scipy.sparse.csgraph import connected_components

    firsts = np.cumsum([0, *counts])
    nodes = np.column_stack([own + first for own, first in zip(codes, firsts, strict=False)])
    incidence = by_rows(nodes, np.ones(nodes.shape, dtype=np.float32), int(firsts[-1]))
    leading = by_rows(nodes[:, :1], np.ones(len(nodes), dtype=np.float32), int(firsts[-1]))
    labels = connected_components(leading.T @ incidence, directed=False)[1]
    return np.split(labels.astype(np.intp), firsts[1:-1])
