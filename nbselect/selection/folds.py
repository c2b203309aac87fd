"""Which rows each training set leaves out. Folds know nothing of models."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nbselect.arrays import Bools, Floats, Ints
from nbselect.errors import NbselectError
from nbselect.limits import MAX_FOLD_FITS, check_limit
from nbselect.models.holdouts import Holdouts
from nbselect.phrases import named_rows
from nbselect.randomness import stream
from nbselect.selection.dealing import Dealer
from nbselect.selection.sample import Sample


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


@dataclass(frozen=True, eq=False)
class Block:
    holdouts: Holdouts
    repeat: Ints
    """Of each member, counted from the first of the partitions."""
    tested: Bools


def generated_folds(dealer: Dealer, folds: int | str, repeats: int, seed: int) -> Folds:
    unit = "row" if dealer.units == len(dealer.unit_of_row) else "group"
    if folds in ("loo", dealer.units) and dealer.units > 1:
        description = "leave-one-out" if unit == "row" else "leave-one-group-out"
        return Folds("loo", dealer.units, 1, description, partial(_one_each, dealer))
    if isinstance(folds, str) or folds > dealer.units:
        raise NbselectError(
            f"K must be at least 2 and at most the number of {unit}s, {dealer.units:,}, "
            f"not {folds}."
        )

    description = f"{folds}-fold{'' if unit == 'row' else ' by group'}"
    return Folds((folds, seed), folds, repeats, description, partial(_dealt, dealer, folds, seed))


def _one_each(dealer: Dealer, repeat: int) -> Partition:
    return Partition.of_labels(dealer.unit_of_row)


def _dealt(dealer: Dealer, folds: int, seed: int, repeat: int) -> Partition:
    return Partition.of_labels(dealer.deal(folds, stream("folds", seed, repeat)))


def supplied_folds(folds: Any, sample: Sample, y: Floats, groups: Ints | None) -> Folds:
    if hasattr(folds, "split") and not isinstance(folds, str):
        partitions = _from_splitter(folds, y, groups)
    else:
        partitions = _from_labels(folds, sample)
    count = max(len(partition.sizes) for partition in partitions)
    return Folds("supplied", count, len(partitions), "supplied folds", partitions.__getitem__)


def _from_labels(folds: Any, sample: Sample) -> list[Partition]:
    try:
        labels = np.atleast_2d(np.asarray(folds))
    except ValueError:
        raise NbselectError("folds must give the same number of labels for every repeat.") from None
    if labels.ndim != 2 or labels.shape[1] != sample.offered or not len(labels):
        raise NbselectError(
            f"folds must be a splitter, or labels shaped (repeats, {sample.offered}) with one for "
            f"each row of the data; its shape is {np.shape(folds)}."
        )
    partitions = []
    for repeat, row in enumerate(labels[:, sample.rows.positions]):
        codes = pd.factorize(row)[0]
        if (codes < 0).any():
            raise NbselectError(
                f"folds has no label for {named_rows(sample.rows.labels[codes < 0])}."
            )
        if codes.max() == 0:
            raise NbselectError(
                f"Repeat {repeat} of folds has one fold, which leaves nothing to fit to."
            )
        partitions.append(Partition.of_labels(codes))
    return partitions


def _from_splitter(splitter: Any, y: Floats, groups: Ints | None) -> list[Partition]:
    """A new repeat starts whenever a row would be tested a second time."""
    n = len(y)
    repeats: list[list[tuple[Ints, Bools]]] = []
    tested = np.ones(n, dtype=bool)
    for count, (training, test) in enumerate(_splits(splitter, y, groups), 1):
        check_limit(count, max(MAX_FOLD_FITS, n), "splits", "Ask the splitter for fewer.")
        left_out = np.flatnonzero(np.bincount(training, minlength=n) == 0)
        is_test = np.isin(left_out, test)
        if len(left_out) + len(training) != n or is_test.sum() != len(test) or not len(training):
            raise NbselectError(
                "The splitter must give training rows once each, and none that it tests."
            )
        if tested[test].any():
            repeats.append([])
            tested[:] = False
        tested[test] = True
        repeats[-1].append((left_out, is_test))
    if not repeats:
        raise NbselectError("The splitter gave no splits.")
    return [
        Partition(
            np.concatenate([rows for rows, _ in splits]),
            np.array([len(rows) for rows, _ in splits]),
            np.concatenate([is_test for _, is_test in splits]),
        )
        for splits in repeats
    ]


def _splits(splitter: Any, y: Floats, groups: Ints | None) -> Iterator[tuple[Ints, Ints]]:
    try:
        for training, test in splitter.split(np.zeros((len(y), 1)), y, groups):
            if len(test):
                yield np.asarray(training, dtype=np.intp), np.asarray(test, dtype=np.intp)
    except (TypeError, ValueError) as error:
        raise NbselectError(f"The splitter {type(splitter).__name__} failed: {error}") from error


def blocks(
    partitions: Sequence[Partition], n: int, most_members: int, most_rows: int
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
            Holdouts(n, rows[at], valid),
            repeat[members],
            valid if tested is None else valid & tested[at],
        )
