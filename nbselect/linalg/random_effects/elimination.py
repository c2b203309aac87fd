"""Eliminate the effects from Z'WZ: the leading grouping, then the others, then the smooths.

With A = Z'WZ, this gives log det H, and C = Lambda H^-1 Lambda', the effects' covariance given the
data. Each stage passes its Schur complement to the next (Bates, Alday and Kokandakar, 2025), and
the derivatives of log det H run back through the stages. Nothing divides by a variance.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect.linalg.random_effects.crossproducts import (
    Crossproducts,
    by_level,
    in_blocks,
    interleaved,
    matmul,
)
from nbselect.linalg.random_effects.layout import Slot, by_rows
from nbselect.linalg.random_effects.small import inverse, product, swept_inverse, transposed

_ROW_CELLS = 1 << 22

Stage = TypeVar("Stage", "_Dense", "_Groups")


class Solved(NamedTuple):
    """For R = Z'Wy. Each is shaped (effects, columns, members)."""

    effects: Floats
    """b = CR."""
    spherical: Floats
    """u, such that b = Lambda u."""
    left_over: Floats
    """a = R - Ab = Z'V^-1 y, such that u = Lambda' a."""

    def combined(self, coefficients: Floats) -> "Solved":
        """For combinations of the columns."""
        return Solved(*(matmul(each, coefficients) for each in self))

    def columns(self, chosen: slice) -> "Solved":
        return Solved(*(each[:, chosen] for each in self))

    def above(self, later: "Solved") -> "Solved":
        return Solved(*map(np.concatenate, zip(self, later, strict=True)))


class Elimination:
    def __init__(self, crossproducts: Crossproducts, theta: Floats) -> None:
        self.crossproducts = crossproducts
        self.layout = layout = crossproducts.pattern.layout
        self.factors = layout.factors(theta)
        self.logdet = np.zeros(len(theta))
        count = len(layout.groupings)
        self.groups = _Groups(crossproducts, self.factors[:count]) if count else None
        self._smooths = None
        if self.groups:
            self.logdet += self.groups.logdet
        if (moments := crossproducts.smooths) is not None:
            reduced = moments[layout.grouped :]
            if self.groups:
                self.smooths_by_groups = self.groups.solve(moments[: layout.grouped])
                self._shared = moments[: layout.grouped].swapaxes(0, 1)
                reduced = reduced - matmul(self._shared, self.smooths_by_groups.effects)
            matrices = np.moveaxis(reduced, -1, 0)[:, None]
            self._smooths = _Dense(matrices, layout.slots[count:], self.factors[count:])
            self.logdet += self._smooths.logdet

    def solve(self, moments: Floats, pull: Floats | None = None) -> Solved:
        """u = H^-1 (Lambda' R + pull)."""
        if not self._smooths:
            assert self.groups
            return self.groups.solve(moments, pull)
        if not self.groups:
            return self._smooths.solve(moments, pull)
        end = self.layout.grouped
        first = self.groups.solve(moments[:end], _part(pull, slice(end)))
        passed = moments[end:] - matmul(self._shared, first.effects)
        own = self._smooths.solve(passed, _part(pull, slice(end, None)))
        shift = self.smooths_by_groups.combined(own.effects)
        return Solved(*map(np.subtract, first, shift)).above(own)

    def per_copy(self, vectors: Floats) -> Floats:
        """In place."""
        if (copies := self.crossproducts.copies) is not None:
            self.layout.slots[0].of(vectors)[:] /= copies[:, None]
        return vectors

    @property
    def smooth_covariance(self) -> Floats:
        """The smooths' block of C, shaped (members, size, size)."""
        return self._smooths.covariance[:, 0] if self._smooths else np.zeros((1, 0, 0))

    @property
    def later_spreads(self) -> list[Floats]:
        """The variances of u in each dense stage, given the later ones. The prior's are one."""
        stages = filter(None, [self.groups and self.groups.others, self._smooths])
        return [np.einsum("...ii->...i", stage.inverse_precision) for stage in stages]

    def with_later_slopes(self, slopes: Sequence[Floats]) -> "Elimination":
        """Only for the derivatives of log det H, plus a function of the `later_spreads`."""
        twin = copy(self)
        if self.groups and self.groups.others:
            twin.groups = _uncached(self.groups)
            twin.groups.others = self.groups.others.with_slopes(slopes[0])
        if self._smooths:
            twin._smooths = self._smooths.with_slopes(slopes[-1])
        return twin

    def logdet_gradient(self, shares: Floats | None = None) -> list[Floats]:
        """By each slot's block of Lambda. A leading level's own term is tr(H^-1 shares dH)."""
        gradients = self.groups.logdet_gradient(shares) if self.groups else []
        if self._smooths and self.groups:
            _, spherical, left_over = self.smooths_by_groups
            spread = matmul(left_over, np.moveaxis(self.smooth_covariance, 0, -1))
            gradients = [
                own - 2 * slot.outer_sum(spread, spherical)
                for own, slot in zip(gradients, self.layout.groupings, strict=True)
            ]
        return gradients + (self._smooths.logdet_gradient() if self._smooths else [])

    def logdet_by_weights(self, shares: Floats | None = None) -> Floats:
        """Its derivative by each row's weight, shaped (members, rows): z'Cz, but for copies."""
        slopes = self.groups.row_forms(self.groups.weighed(shares)) if self.groups else 0
        if self._smooths:
            rows = self.layout.smooths[None]
            if self.groups:
                effects = self.smooths_by_groups.effects
                taken = self.layout.design @ effects.reshape(len(effects), -1)
                rows = rows - np.moveaxis(taken.reshape(-1, *effects.shape[1:]), -1, 0)
            slopes = slopes + np.einsum("mij,mij->mi", rows @ self.smooth_covariance, rows)
        return np.asarray(slopes)

    def group_variances(self) -> Floats:
        """Of each row's random effects, with the smooths held at their estimates."""
        if not self.groups:
            return np.zeros((len(self.logdet), self.layout.n))
        return self.groups.row_forms(self.groups.covariance)


class _Dense:
    """Effects whose matrices, shaped (members, blocks, size, size), are simply inverted."""

    def __init__(self, matrices: Floats, slots: Sequence[Slot], factors: Sequence[Floats]) -> None:
        self._matrices = matrices
        self._factors = factors
        blocks, origin = matrices.shape[1], slots[0].vector.start
        self._runs: list[list[slice]] = []
        """For each slot, the rows of each of its effects."""
        for slot in slots:
            length = (slot.vector.stop - slot.vector.start) // (blocks * slot.width)
            firsts = (slot.vector.start - origin) // blocks + length * np.arange(slot.width)
            self._runs.append([slice(first, first + length) for first in firsts.tolist()])
        precision = self._scaled(self._scaled(matrices, back=True).mT, back=True).mT
        np.einsum("...ii->...i", precision)[:] += 1
        self.inverse_precision, logdet = inverse(precision)
        self.logdet = logdet.sum(axis=1)

    def with_slopes(self, slopes: Floats) -> "_Dense":
        """A function of diag(H^-1) with the slopes D changes by -tr(H^-1 D H^-1 dH)."""
        twin, own = _uncached(self), self.inverse_precision
        twin.inverse_precision = own - own * slopes[..., None, :] @ own
        return twin

    @cached_property
    def _half(self) -> Floats:
        """H^-1 Lambda'."""
        return self._scaled(self.inverse_precision.mT).mT

    @cached_property
    def covariance(self) -> Floats:
        return self._scaled(self._half)

    def _scaled(self, matrices: Floats, *, back: bool = False) -> Floats:
        """Lambda M, or going `back`, Lambda' M."""
        out = np.empty_like(matrices, shape=(self._factors[0].shape[2], *matrices.shape[1:]))
        for runs, factor in zip(self._runs, self._factors, strict=True):
            entries = (transposed(factor) if back else factor)[..., None, None, None]
            for i, run in enumerate(runs):
                np.multiply(entries[i, i], matrices[:, :, run], out=out[:, :, run])
                for j in range(i + 1, len(runs)) if back else range(i):
                    out[:, :, run] += entries[i, j] * matrices[:, :, runs[j]]
        return out

    def solve(self, moments: Floats, pull: Floats | None) -> Solved:
        blocks = self._matrices.shape[1]
        given = in_blocks(moments, blocks)
        right = self._scaled(given, back=True)
        spherical = self.inverse_precision @ (
            right if pull is None else right + in_blocks(pull, blocks)
        )
        effects = self._scaled(spherical)
        return Solved(*map(interleaved, (effects, spherical, given - self._matrices @ effects)))

    def logdet_gradient(self) -> list[Floats]:
        """2 A Lambda H^-1, summed over the levels' diagonal blocks."""

        def entry(down: slice, across: slice) -> Floats:
            pair = self._matrices[:, :, down], self._half[:, :, across]
            return np.asarray(2 * np.einsum("mblj,mblj->m", *pair))

        return [np.array([[entry(i, j) for j in runs] for i in runs]) for runs in self._runs]


class _Groups:
    """Leading matrices are shaped (width, width, levels, members)."""

    def __init__(self, crossproducts: Crossproducts, factors: Sequence[Floats]) -> None:
        assert crossproducts.leading is not None
        self._pattern = pattern = crossproducts.pattern
        self._own = crossproducts.leading
        self._copies = copies = crossproducts.copies
        self._factor = factor = factors[0][:, :, None]
        precision = product(transposed(factor), product(self._own, factor))
        # A level that stands for m groups has m times the data, and m times the prior.
        np.einsum("ii...->i...", precision)[:] += 1 if copies is None else copies
        self.inverse_precision, logdet = swept_inverse(precision)
        if copies is not None:
            logdet = copies * (logdet - pattern.width * np.log(copies))
        self.logdets = logdet
        """Of each leading level; NaN unless it is positive definite."""
        self.logdet = logdet.sum(axis=0)
        self._half = product(factor, self.inverse_precision)
        self.covariance = product(self._half, transposed(factor))
        """Of each leading level's effects, given all the others."""
        self.others: _Dense | None = None
        if pattern.coupling:
            assert crossproducts.coupling is not None
            assert crossproducts.others is not None
            self._coupling = pattern.coupling
            self._entries = crossproducts.coupling
            self.shifts = self._by_entry(self.covariance, self._entries)
            """How the leading effects fall as the others rise."""
            reduced = self._coupling.gram(self._entries, self.shifts)
            np.subtract(np.moveaxis(crossproducts.others, -1, 0), reduced, out=reduced)
            self.others = _Dense(reduced, pattern.layout.groupings[1:], factors[1:])
            self.logdet += self.others.logdet

    def _by_entry(self, matrices: Floats, entries: Floats) -> Floats:
        own = matrices[:, :, self._coupling.levels]
        return np.asarray(np.einsum("ijem,ejm->eim", own, entries))

    def solve(self, moments: Floats, pull: Floats | None = None) -> Solved:
        layout = self._pattern.layout
        first, rest = layout.slots[0], slice(layout.leading, None)
        own = first.of(moments)
        pulled = 0 if pull is None else by_level(self.inverse_precision, first.of(pull))

        def spherical_of(own: Floats) -> Floats:
            spherical = by_level(transposed(self._half), own)
            return spherical if pull is None else spherical + pulled

        if self.others:
            alone = by_level(self._factor, spherical_of(own))
            passed = moments[rest] - self._coupling.rmatvec(self._entries, alone)
            theirs = self.others.solve(passed, _part(pull, rest))
            own = own - self._coupling.matvec(self._entries, theirs.effects)
        spherical = spherical_of(own)
        effects = by_level(self._factor, spherical)
        parts = effects, spherical, own - by_level(self._own, effects)
        mine = Solved(*(each.reshape(layout.leading, *each.shape[2:]) for each in parts))
        return mine.above(theirs) if self.others else mine

    @cached_property
    def _through(self) -> Floats:
        """B C, with the others' block of C."""
        assert self.others
        return self._coupling.through(self._entries, self.others.covariance)

    @cached_property
    def _borrowed(self) -> Floats:
        """Each leading level's block of B C B'."""
        return self._coupling.by_level(self._through[:, :, None] * self._entries[:, None])

    @property
    def spreads(self) -> Floats:
        """Each leading level's covariance of u, given all the others: at most I, if W >= 0."""
        return self.inverse_precision * (1 if self._copies is None else self._copies)

    def _weighed_half(self, shares: Floats | None) -> Floats:
        half = self._half if shares is None else product(self._half, shares)
        return half if self._copies is None else half * self._copies

    def weighed(self, shares: Floats | None) -> Floats:
        if shares is None and self._copies is None:
            return self.covariance
        return product(self._weighed_half(shares), transposed(self._factor))

    def logdet_gradient(self, shares: Floats | None) -> list[Floats]:
        gradient = product(self._own, self._weighed_half(shares))
        if self.others:
            lost = product(self._borrowed, self._half)
            gradient += product(self._own, product(self.covariance, lost)) - lost
        return [2 * gradient.sum(axis=2), *(self.others.logdet_gradient() if self.others else [])]

    def with_others_error(self, own: Floats) -> Floats:
        """The leading levels' diagonal blocks of C, from their `covariance`."""
        if not self.others:
            return own
        return own + product(self.covariance, product(self._borrowed, self.covariance))

    def level_variances(self) -> Floats:
        """The diagonal of C, shaped (effects, members)."""
        own = np.einsum("ii...->i...", self.with_others_error(self.covariance))
        parts = [own.reshape(-1, own.shape[-1])]
        if self.others:
            diagonals = np.einsum("...ii->...i", self.others.covariance)
            parts.append(interleaved(diagonals[..., None])[:, 0])
        return np.vstack(parts)

    def variances(self, columns: Ints, values: Floats) -> Floats:
        """z'Cz for any rows of Z, given as `Layout.entries` gives them, under one member."""
        from scipy.sparse import bsr_array

        layout, width = self._pattern.layout, self._pattern.width
        levels, own = columns[:, 0], values[:, :width]
        variances = np.einsum("ri,ijr,rj->r", own, self.covariance[:, :, levels, 0], own)
        if not self.others:
            return np.asarray(variances)
        blocks, size = layout.blocks, layout.block_size
        covariance = self.others.covariance[0]
        across, block = np.divmod(columns[:, width:] - layout.leading, blocks)
        rows = by_rows(block * size + across, values[:, width:], blocks * size)
        leading = by_rows(columns[:, :width], own, layout.leading)
        rows -= leading @ self._coupling.sparse(self.shifts[..., 0])
        matrix = covariance[0]
        if blocks > 1:
            matrix = bsr_array((covariance, np.arange(blocks), np.arange(blocks + 1))).tocsr()
        step = max(_ROW_CELLS // size, 1)
        for first in range(0, len(own), step):
            part = rows[first : first + step]
            variances[first : first + step] += part.multiply(part @ matrix).sum(axis=1)
        return np.asarray(variances)

    def row_forms(self, own: Floats) -> Floats:
        cells = [self.with_others_error(own)]
        if self.others:
            cells.append(-2 * self._by_entry(self.covariance, self._through))
            cells.append(np.moveaxis(self.others.covariance, 0, -1))
        return self._pattern.row_forms(cells)


def _uncached(stage: Stage) -> Stage:
    twin = copy(stage)
    for name, member in vars(type(stage)).items():
        if isinstance(member, cached_property):
            vars(twin).pop(name, None)
    return twin


def _part(vectors: Floats | None, rows: slice) -> Floats | None:
    return None if vectors is None else vectors[rows]
