"""Held-out predictions of several models on shared folds, a few repeats at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import tee
from typing import Any

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.parallel import spread, worker_count
from nbselect._utils.progress import Task
from nbselect.inference.candidates.scale import Conversion
from nbselect.linalg.holdouts import Holdouts, unseen
from nbselect.models.model import Cost, Model
from nbselect.models.results.refits import HeldOut, Wanted
from nbselect.resampling.folds import Block, Folds, blocks

# Sizes of one step of work: small enough to interrupt, large enough to amortise Python.
_CLOSED_FORM_ROWS = 1 << 15
_ITERATED_CELLS = 1 << 21
_FEWEST_ITERATED = 10
_WIDE = 250
_REFITS = 2
_CHUNK_CELLS = 1 << 18
_KEPT_CELLS = 1 << 22

Entry = tuple[Model, Conversion]


@dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive repeats. Arrays are shaped (models, repeats, ...)."""

    mean: Floats
    log_density: Floats | None
    brier: Floats | None
    failed: Ints
    """How many training sets."""
    separated: Ints
    aliased: Ints
    """Training sets that leave a parameter open, although they hold every level."""
    blind: Bools
    """Whether most rows have a level that the model's training set lacks."""
    lacking: Bools
    """The rows that have such a level."""
    tested: Bools
    """Shaped (repeats, rows)."""
    scored: Bools
    """Tested, and with every level that some model needs in its training set."""

    def __len__(self) -> int:
        return len(self.scored)

    def part(self, repeats: slice) -> "Chunk":
        by_model: dict[str, Any] = {
            name: array[:, repeats] for name, array in vars(self).items() if array is not None
        }
        by_model.update(tested=self.tested[repeats], scored=self.scored[repeats])
        return replace(self, **by_model)


@dataclass(frozen=True, eq=False)
class _Inheritance:
    """Predictions that were made for an earlier set of models."""

    chunks: dict[int, Chunk]
    folds: Folds
    slots: Mapping[int, int]
    """Each model's place among the earlier ones."""

    def fill(self, chunk: Chunk, repeats: range, folds: Folds) -> bool:
        """Whether it had all of these repeats, on the same partitions, and copied them in."""
        known = {
            start + at: (kept, at) for start, kept in self.chunks.items() for at in range(len(kept))
        }
        if not (known.keys() >= {*repeats} and folds.equals(self.folds, repeats)):
            return False
        new, old = list(self.slots), list(self.slots.values())
        for place, (kept, at) in enumerate(map(known.__getitem__, repeats)):
            chunk.tested[place] = kept.tested[at]
            for name, target in vars(chunk).items():
                if target is not None and name not in ("tested", "scored"):
                    target[new, place] = getattr(kept, name)[old, at]
        return True


class Predictions:
    """Keeps what it has predicted, when that is small, so a new loss or R refits nothing."""

    def __init__(self, entries: Sequence[Entry], folds: Folds, n: int, n_jobs: int | None) -> None:
        self.entries = entries
        self._folds = folds
        self._n = n
        self._n_jobs = n_jobs
        self._kept: dict[int, Chunk] = {}
        self._inheritance: _Inheritance | None = None

    def inherit(self, earlier: "Predictions", slots: Mapping[int, int]) -> bool:
        """Whether `earlier` kept any. `slots` gives the place there of each model that it has."""
        if earlier._kept:
            self._inheritance = _Inheritance(dict(earlier._kept), earlier._folds, slots)
        return bool(earlier._kept)

    def of(self, slots: Sequence[int]) -> "Predictions":
        """For some of the models."""
        return Predictions([self.entries[at] for at in slots], self._folds, self._n, self._n_jobs)

    def chunk(self, first: int, repeats: int, densities: bool) -> Task[Chunk]:
        """At least one repeat, from `first` and before `repeats`."""
        for start, kept in list(self._kept.items()):
            if start <= first < start + len(kept):
                return kept.part(slice(first - start, repeats - start))
        small = len(self.entries) * self._n * repeats <= _KEPT_CELLS
        count = min(self._repeats_at_once() * worker_count(self._n_jobs), repeats - first)
        chunk = yield from self._compute(range(first, first + count), Wanted(densities or small))
        if small:
            self._kept[first] = chunk
        if first + count == repeats:
            self._inheritance = None
        return chunk

    def _repeats_at_once(self) -> int:
        costs = {model.cost(relearn=self._folds.relearn) for model, _ in self.entries}
        if Cost.SEPARATE in costs:
            return 1
        fits = 1 if costs == {Cost.CLOSED_FORM} else self._folds.count
        return max(
            min(_CHUNK_CELLS // (self._n * fits), _KEPT_CELLS // (self._n * len(self.entries))), 1
        )

    def _compute(self, repeats: range, wanted: Wanted) -> Task[Chunk]:
        shape = (len(self.entries), len(repeats), self._n)
        chunk = Chunk(
            np.zeros(shape),
            np.zeros(shape) if wanted.densities else None,
            np.full(shape, np.nan) if len(self.entries[0][0].response.classes) > 2 else None,
            failed=np.zeros(shape[:2], dtype=np.intp),
            separated=np.zeros(shape[:2], dtype=np.intp),
            aliased=np.zeros(shape[:2], dtype=np.intp),
            blind=np.zeros(shape[:2], dtype=bool),
            lacking=np.zeros(shape, dtype=bool),
            tested=np.zeros(shape[1:], dtype=bool),
            scored=np.zeros(shape[1:], dtype=bool),
        )
        earlier = self._inheritance
        copied = earlier.slots if earlier and earlier.fill(chunk, repeats, self._folds) else {}
        due = [index for index in range(len(self.entries)) if index not in copied]
        entries = [self.entries[index] for index in due]
        done = 0
        total = len(due) * len(repeats) * self._folds.count
        placed: tuple[Block, Ints] | None = None
        for which, block, held in predictions(
            entries, self._folds, repeats, self._n, wanted, self._n_jobs
        ):
            index = due[which]
            if placed is None or placed[0] is not block:
                placed = (
                    block,
                    (block.repeat[:, None] * self._n + block.holdouts.rows)[block.tested],
                )
                chunk.tested.reshape(-1)[placed[1]] = True
            at = placed[1]
            whole = placed[1].size == block.tested.size
            for name in ("mean", "log_density", "brier"):
                target, values = getattr(chunk, name), getattr(held, name)
                if target is not None and values is not None:
                    target[index].reshape(-1)[at] = (
                        values.reshape(-1) if whole else values[block.tested]
                    )
            events: list[tuple[Ints, Any]] = [
                (chunk.failed, held.failed),
                (chunk.separated, held.separated),
            ]
            if held.unpredictable.any():
                excused = lacking_a_level(self.entries[index][0], block.holdouts, held)
                chunk.lacking[index].reshape(-1)[at] = excused[block.tested]
                events.append(
                    (chunk.aliased, (held.unpredictable & ~excused & block.tested).any(axis=1))
                )
            for counts, flags in events:
                counts[index] += np.bincount(block.repeat[flags], minlength=len(repeats))
            done += len(block.holdouts)
            yield done / total * len(repeats)
        chunk.scored[:], chunk.blind[:] = _scored_rows(chunk.tested, chunk.lacking)
        return chunk


def lacking_a_level(model: Model, holdouts: Holdouts, held: HeldOut) -> Bools:
    """The only excuse for not predicting a row: its training set lacks a level that it needs."""
    lacking = held.unpredictable.copy()
    for member in map(int, np.flatnonzero(lacking.any(axis=1))):
        lacking[member] &= unseen(
            model.cells.values(), holdouts.training(member), holdouts.rows[member]
        )
    return lacking


def _scored_rows(tested: Bools, lacking: Bools) -> tuple[Bools, Bools]:
    """The rows that all models can be scored on, and the models that are blind.

    `lacking` has a first axis for the models. One that can predict under half of the rows, as a
    saturated one, goes without a score rather than take those rows from the others.
    """
    if not lacking.any():
        return tested, np.zeros(lacking.shape[:-1], dtype=bool)
    blind = 2 * lacking.sum(axis=-1) > tested.sum(axis=-1)
    blind &= ~blind.all(axis=0)
    return tested & ~(lacking & ~blind[..., None]).any(axis=0), blind


def predictions(
    entries: Sequence[Entry],
    folds: Folds,
    repeats: range,
    n: int,
    wanted: Wanted,
    n_jobs: int | None,
) -> Iterator[tuple[int, Block, HeldOut]]:
    """Every model's predictions for every block, on the common scale."""
    partitions = [folds.partition(repeat) for repeat in repeats]
    by_size: dict[tuple[int, int], list[int]] = {}
    for index, (model, _) in enumerate(entries):
        by_size.setdefault(_block_size(model, n, folds), []).append(index)
    for (members, rows), indices in by_size.items():
        # Sending a closed-form fit to a worker takes longer than doing it.
        workers = (
            None
            if entries[indices[0]][0].cost(relearn=folds.relearn) is Cost.CLOSED_FORM
            else n_jobs
        )
        members = min(members, -(-len(repeats) * folds.count // worker_count(workers)))
        to_send, to_label = tee(
            (b, i) for b in blocks(partitions, n, members, rows, folds.relearn) for i in indices
        )
        jobs = ((entries[index], block, wanted) for block, index in to_send)
        for (block, index), held in zip(to_label, spread(_predict, jobs, workers), strict=True):
            yield index, block, held


def _block_size(model: Model, n: int, folds: Folds) -> tuple[int, int]:
    """The most members, and the most held-out rows."""
    members = _REFITS
    rows = _ITERATED_CELLS
    if (
        cost := model.cost_without(-(-n // folds.count), relearn=folds.relearn)
    ) is Cost.CLOSED_FORM:
        members = _CLOSED_FORM_ROWS // 8
        rows = _CLOSED_FORM_ROWS
    elif cost is Cost.BATCHED:
        members = max(_ITERATED_CELLS // n, _FEWEST_ITERATED)
    # Each held-out row of a wide design is wide too.
    return members, rows // 16 if model.k > _WIDE else rows


def _predict(entry: Entry, block: Block, wanted: Wanted) -> HeldOut:
    model, conversion = entry
    held = model.held_out(block.holdouts, wanted)
    conversion.held_out(held, block.holdouts)
    return held
