"""Which rows each training set leaves out. Folds know nothing of models."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from nbselect._utils.arrays import Bools, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.randomness import stream
from nbselect.linalg.holdouts import Holdouts
from nbselect.resampling.assignment import FoldAssigner


@dataclass(frozen=True, eq=False)
class Partition:
    """One repeat: the rows that each training set leaves out, end to end."""

    rows: Ints
    sizes: Ints
    tested: Bools | None = None
    """Which of `rows` are scored, if a splitter leaves out rows that it does not test."""

    @classmethod
    def of_labels(cls, labels: Ints) -> "Partition":
        sizes = np.bincount(labels)
        # Sorting small integers is a radix sort.
        return cls(np.argsort(labels.astype(np.min_scalar_type(len(sizes))), kind="stable"), sizes)


@dataclass(frozen=True, eq=False)
class Folds:
    key: Hashable
    """Equal keys give equal partitions."""
    count: int
    repeats: int
    description: str
    partition: Callable[[int], Partition]
    relearn: bool
    """Whether a training set can lie elsewhere than the data, and so needs knots of its own."""

    def equals(self, other: "Folds", repeats: range) -> bool:
        """In these repeats. Other models' rare levels can move rows, whatever the key."""
        pairs = ((vars(self.partition(r)), vars(other.partition(r))) for r in repeats)
        return self.relearn == other.relearn and all(
            np.array_equal(one[part], two[part]) for one, two in pairs for part in one
        )

    def labels(self, repeats: range, n: int) -> Ints:
        """The training set that tests each row, shaped (repeats, rows); 0 if none does."""
        labels = np.zeros((len(repeats), n), dtype=np.intp)
        for own, partition in zip(labels, map(self.partition, repeats), strict=True):
            members = np.repeat(np.arange(len(partition.sizes)), partition.sizes)
            tested = slice(None) if partition.tested is None else partition.tested
            own[partition.rows[tested]] = members[tested]
        return labels


@dataclass(frozen=True, eq=False)
class Block:
    holdouts: Holdouts
    repeat: Ints
    """Of each member, counted from the first of the partitions."""
    tested: Bools


def generated_folds(assigner: FoldAssigner, folds: int | str, repeats: int, seed: int) -> Folds:
    grouped = assigner.units < len(assigner.unit_of_row)
    unit = "group" if grouped else "row"
    if folds in ("loo", assigner.units) and assigner.units > 1:
        description = "leave-one-out" if unit == "row" else "leave-one-group-out"
        return Folds("loo", assigner.units, 1, description, partial(_one_each, assigner), grouped)
    if isinstance(folds, str) or folds > assigner.units:
        raise NbselectError(
            f"K must be at least 2 and at most the number of {unit}s, {assigner.units:,}, "
            f"not {folds}."
        )

    description = f"{folds}-fold{'' if unit == 'row' else ' by group'}"
    partition = partial(_assigned, assigner, folds, seed)
    return Folds((folds, seed), folds, repeats, description, partition, grouped)


def _one_each(assigner: FoldAssigner, repeat: int) -> Partition:
    return Partition.of_labels(assigner.unit_of_row)


def _assigned(assigner: FoldAssigner, folds: int, seed: int, repeat: int) -> Partition:
    return Partition.of_labels(assigner.assign_folds(folds, stream("folds", seed, repeat)))


def blocks(
    partitions: Sequence[Partition],
    n: int,
    most_members: int,
    most_rows: int,
    relearn: bool = False,
) -> Iterator[Block]:
    """Training sets in batches, with the held-out rows padded to one width."""
    rows = np.concatenate([partition.rows for partition in partitions])
    sizes = np.concatenate([partition.sizes for partition in partitions])
    tested = None
    if partitions[0].tested is not None:
        tested = np.concatenate([np.asarray(partition.tested) for partition in partitions])
    repeat = np.repeat(np.arange(len(partitions)), [len(p.sizes) for p in partitions])
    starts = np.cumsum(sizes) - sizes
    step = max(min(most_members, most_rows // int(sizes.max())), 1)
    for first in range(0, len(sizes), step):
        members = slice(first, first + step)
        across = np.arange(sizes[members].max())
        valid = across < sizes[members, None]
        at = starts[members, None] + across * valid
        yield Block(
            Holdouts(n, rows[at], valid, relearn),
            repeat[members],
            valid if tested is None else valid & tested[at],
        )
