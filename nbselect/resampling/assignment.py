"""Assign rows to near-equal folds, so that no training set lacks a level, cell or class."""

import heapq
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Ints

_PARTNERS_TRIED = 64
_SWEEPS = 30


class FoldAssigner:
    """A unit is a row, or a group of rows that stay together."""

    def __init__(
        self, n: int, cells: Iterable[Ints], groups: Ints | None, strata: Ints | None
    ) -> None:
        self.unit_of_row = np.arange(n) if groups is None else groups
        self.units = n if groups is None else int(groups.max()) + 1
        self._sizes = None if groups is None else np.bincount(groups)
        self._strata = strata
        if strata is not None and groups is not None:
            self._strata = strata[np.unique(groups, return_index=True)[1]]
        self._cells = list(cells)
        self._constraints: dict[int, _Constraints | None] = {}

    def assign_folds(self, folds: int, rng: np.random.Generator) -> Ints:
        """Each row's fold."""
        order = rng.permutation(self.units)
        if self._sizes is not None and np.ptp(self._sizes):
            labels = self._balanced(order, folds, rng)
        else:
            if self._strata is not None:
                order = order[np.argsort(self._strata[order], kind="stable")]
            labels = np.empty(self.units, dtype=np.intp)
            labels[order] = np.arange(self.units) % folds
        if folds not in self._constraints:
            self._constraints[folds] = self._constraints_for(folds)
        if constraints := self._constraints[folds]:
            constraints.satisfy(labels, rng)
        return labels if self._sizes is None else labels[self.unit_of_row]

    def _balanced(self, order: Ints, folds: int, rng: np.random.Generator) -> Ints:
        """Roughly largest first, each group to the fold with the fewest rows so far."""
        assert self._sizes is not None
        keys = [-self._sizes[order] * rng.uniform(0.3, 1, self.units)]
        order = order[np.lexsort(keys if self._strata is None else [*keys, self._strata[order]])]
        labels = np.empty(self.units, dtype=np.intp)
        loads = [(0, fold) for fold in range(folds)]
        for unit, size in zip(order.tolist(), self._sizes[order].tolist(), strict=True):
            load, labels[unit] = loads[0]
            heapq.heapreplace(loads, (load + size, loads[0][1]))
        return labels

    def _constraints_for(self, folds: int) -> "_Constraints | None":
        """Only cells of several units, and few enough to land in one fold, need watching."""
        watched: set[tuple[int, ...]] = set()
        for codes in self._cells:
            units = np.arange(self.units)
            if self._sizes is not None:
                codes, units = np.divmod(
                    pd.unique(codes * self.units + self.unit_of_row), self.units
                )
            codes = pd.factorize(codes)[0]
            sizes = np.bincount(codes)
            # Sixty units in one fold has a chance below 2^-59.
            rare = ((sizes > 1) & (sizes <= 60))[codes]
            members = units[rare][np.lexsort((units[rare], codes[rare]))]
            ends = np.cumsum(sizes[(sizes > 1) & (sizes <= 60)])
            watched |= {tuple(cell.tolist()) for cell in np.split(members, ends)[:-1]}
        if not watched or folds == self.units:
            return None
        return _Constraints(sorted(watched), self.units, self._strata, self._sizes)


class _Constraints:
    def __init__(
        self, cells: list[tuple[int, ...]], units: int, strata: Ints | None, sizes: Ints | None
    ) -> None:
        self._cells = cells
        self._units = units
        self._strata = strata
        self._sizes = sizes
        self._members = np.concatenate(cells)
        self._starts = np.cumsum([0, *map(len, cells[:-1])])

    @cached_property
    def _cells_of(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for index, cell in enumerate(self._cells):
            for unit in cell:
                found.setdefault(unit, []).append(index)
        return found

    def _broken(self, labels: Ints) -> Ints:
        folds = labels[self._members]
        return np.flatnonzero(
            np.minimum.reduceat(folds, self._starts) == np.maximum.reduceat(folds, self._starts)
        )

    def satisfy(self, labels: Ints, rng: np.random.Generator) -> None:
        """Swap units until no cell lies in one fold. Swaps keep the folds' sizes."""
        for _ in range(_SWEEPS):
            broken = self._broken(labels)
            if not len(broken):
                return
            for index in broken:
                if self._in_one_fold(index, labels):
                    self._repair(self._cells[index], broken, labels, rng)

    def _in_one_fold(self, index: int, labels: Ints) -> bool:
        cell = self._cells[index]
        return all(labels[unit] == labels[cell[0]] for unit in cell)

    def _repair(
        self, cell: tuple[int, ...], broken: Ints, labels: Ints, rng: np.random.Generator
    ) -> None:
        unit = cell[rng.integers(len(cell))]
        # When every unit is watched, only another broken cell can spare a partner.
        in_need = [self._cells[index][0] for index in rng.permutation(broken)[:_PARTNERS_TRIED]]
        partners = np.append(rng.integers(self._units, size=_PARTNERS_TRIED), in_need)
        partners = partners[labels[partners] != labels[unit]]
        for trait in (self._sizes, self._strata):
            if trait is not None:
                partners = partners[
                    np.argsort(np.abs(trait[partners] - trait[unit]), kind="stable")
                ]
        harmless = None
        for partner in partners.tolist():
            touched = {*self._cells_of[unit], *self._cells_of.get(partner, ())}
            before = sum(self._in_one_fold(index, labels) for index in touched)
            labels[[unit, partner]] = labels[[partner, unit]]
            after = sum(self._in_one_fold(index, labels) for index in touched)
            if after < before:
                return
            labels[[unit, partner]] = labels[[partner, unit]]
            if after == before and harmless is None:
                harmless = partner
        if harmless is not None:
            labels[[unit, harmless]] = labels[[harmless, unit]]
