"""Folds that the user supplies: as labels, as a list of splits, or through a splitter."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.limits import MAX_FOLD_FITS, check_limit
from nbselect._utils.phrases import named_rows
from nbselect.inference.candidates.sample import Sample
from nbselect.resampling.folds import Folds, Partition

Split = tuple[Ints, Ints]
"""The training rows and the test rows."""


def supplied_folds(folds: Any, sample: Sample, y: Floats, groups: Ints | None) -> Folds:
    if isinstance(folds, Iterator):
        folds = list(folds)
    if hasattr(folds, "split") and not isinstance(folds, str):
        partitions = _from_splits(_splits_of(folds, sample, y, groups), len(y))
    elif isinstance(folds, list | tuple) and folds and all(map(_is_split, folds)):
        partitions = _from_splits(_on_used_rows(folds, sample), len(y))
    else:
        partitions = _from_labels(_aligned(folds, sample.offered), sample)
    count = max(len(partition.sizes) for partition in partitions)
    supplied = Folds(
        "supplied", count, len(partitions), "supplied folds", partitions.__getitem__, relearn=True
    )
    check_groups_whole(supplied, sample, sample.rows.groups)
    return supplied


def _is_split(item: object) -> bool:
    return isinstance(item, list | tuple) and len(item) == 2 and np.ndim(item[0]) == 1


def _aligned(folds: Any, index: "pd.Index[Any]") -> Any:
    """Labels that carry an index follow it, as they would in pandas."""
    if isinstance(folds, list | tuple) and any(isinstance(row, pd.Series) for row in folds):
        return [_aligned(row, index) for row in folds]
    if isinstance(folds, pd.DataFrame):
        across = folds.shape[1] >= len(index) and folds.shape[1] >= folds.shape[0]
        repeats = folds.T if across else folds
        return [_aligned(labels, index) for _, labels in repeats.items()]
    if not isinstance(folds, pd.Series) or folds.index.equals(index):
        return folds
    if folds.index.is_unique and index.isin(folds.index).all():
        return folds.reindex(index)
    if folds.index.equals(pd.RangeIndex(len(index))):
        return folds
    if folds.index.is_unique and folds.index.isin(index).all():
        return folds.reindex(index)
    raise NbselectError(
        "The index of folds does not match that of the data. Give them the same, or pass "
        "folds.to_numpy() to match the rows by position."
    )


def _from_labels(folds: Any, sample: Sample) -> list[Partition]:
    try:
        labels = np.atleast_2d(np.asarray(folds))
    except ValueError:
        raise NbselectError("folds must give the same number of labels for every repeat.") from None
    if labels.ndim != 2 or labels.shape[1] != len(sample.offered) or not len(labels):
        raise NbselectError(
            "folds must be a splitter, a list of (training, test) rows, or labels shaped "
            f"(repeats, {len(sample.offered)}) with one for each row of the data; its shape is "
            f"{np.shape(folds)}."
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


def _splits_of(splitter: Any, sample: Sample, y: Floats, groups: Ints | None) -> Iterator[Split]:
    try:
        # PredefinedSplit was made for the user's rows, and pays no heed to those that it is given.
        if len(getattr(splitter, "test_fold", ())) == len(sample.offered):
            yield from _on_used_rows(splitter.split(), sample)
        else:
            for training, test in splitter.split(np.zeros((len(y), 1)), y, groups):
                yield _positions(training, len(y)), _positions(test, len(y))
    except (TypeError, ValueError) as error:
        raise NbselectError(f"The splitter {type(splitter).__name__} failed: {error}") from error


def _on_used_rows(splits: Iterable[Any], sample: Sample) -> Iterator[Split]:
    """From positions in the user's data, of which some rows are dropped and some repeated."""
    offered = len(sample.offered)
    used = np.arange(len(sample.rows))
    for split in splits:
        training, test = (
            np.repeat(
                used, np.bincount(_positions(rows, offered), None, offered)[sample.rows.positions]
            )
            for rows in split
        )
        yield training, test


def _positions(rows: Any, n: int) -> Ints:
    rows = np.asarray(rows)
    if rows.dtype == bool and rows.shape == (n,):
        return np.flatnonzero(rows)
    if rows.size and not (rows.dtype.kind in "iu" and rows.min() >= 0 and rows.max() < n):
        raise NbselectError(
            f"A split must give rows by their position, from 0 to {n - 1:,}, not as {rows!r:.60}."
        )
    return np.asarray(rows, dtype=np.intp)


def _from_splits(splits: Iterable[Split], n: int) -> list[Partition]:
    """Splits make one repeat until a row would be tested twice.

    Repeats count equally, so if they test different rows, each split is a repeat of its own.
    """
    repeats: list[list[tuple[Ints, Bools]]] = []
    tested = np.ones(n, dtype=bool)
    times = np.zeros(n, dtype=np.intp)
    for count, (training, test) in enumerate(splits, 1):
        check_limit(count, max(MAX_FOLD_FITS, n), "splits", "Ask the splitter for fewer.")
        if not len(test):
            continue
        left_out = np.flatnonzero(np.bincount(training, minlength=n) == 0)
        is_test = np.isin(left_out, test)
        if len(left_out) + len(training) != n or is_test.sum() != len(test) or not len(training):
            raise NbselectError(
                "A split must give training rows once each, and none that it tests."
            )
        if tested[test].any():
            repeats.append([])
            tested[:] = False
        tested[test] = True
        times[test] += 1
        repeats[-1].append((left_out, is_test))
    if not repeats:
        raise NbselectError("folds gave no split with a row to test.")
    if (times[times > 0] < len(repeats)).any():
        repeats = [[split] for repeat in repeats for split in repeat]
    return [
        Partition(
            np.concatenate([rows for rows, _ in repeat]),
            np.array([len(rows) for rows, _ in repeat]),
            np.concatenate([is_test for _, is_test in repeat]),
        )
        for repeat in repeats
    ]


def leaking(partition: Partition, groups: Ints) -> Bools:
    """Which of its `rows` are tested while others of their group are trained on."""
    split = np.repeat(np.arange(len(partition.sizes)), partition.sizes)
    pairs = pd.factorize(split * len(groups) + groups[partition.rows])[0]
    leaks = np.bincount(pairs)[pairs] < np.bincount(groups)[groups[partition.rows]]
    return np.asarray(leaks if partition.tested is None else leaks & partition.tested)


def check_groups_whole(folds: Folds, sample: Sample, groups: Ints | None) -> None:
    for partition in map(folds.partition, range(folds.repeats)):
        if groups is not None and (leaks := leaking(partition, groups)).any():
            first = named_rows(sample.rows.labels[partition.rows[leaks][:1]])
            raise NbselectError(
                f"The supplied folds split the groups: {first} is tested while others of its "
                "group are trained on. Use a splitter that keeps groups whole, such as "
                "GroupKFold, or leave folds out."
            )
