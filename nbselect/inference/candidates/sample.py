"""The rows that all candidates can use."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Ints
from nbselect._utils.errors import NbselectError, blaming
from nbselect._utils.phrases import counted, listing
from nbselect.data.table import Table
from nbselect.formula.rows import Rows
from nbselect.inference.candidates.frequencies import declared_frequencies, frequencies
from nbselect.models.candidates.candidate import Candidate


@dataclass(frozen=True, eq=False)
class Sample:
    rows: Rows
    """Each repeated as often as it occurs."""
    offered: "pd.Index[Any]"
    """The labels of all the data's rows."""
    predictors: list[str]
    notes: list[str]
    distinct: Ints | slice
    """One of `rows` for each row of the data that is used."""


def common_sample(
    candidates: Mapping[str, Candidate],
    table: Table,
    groups: str | None = None,
    strata: str | None = None,
    frequency: str | None = None,
) -> Sample:
    table.reserved = {name for name in (groups, frequency) if name is not None}
    needed: dict[str, None] = {}
    complete = {groups, strata, frequency}
    for name, candidate in candidates.items():
        with blaming(name):
            columns = candidate.columns(table)
            complete |= {*columns} - {*candidate.open_ended(table)}
        needed |= dict.fromkeys(columns)
    needed |= dict.fromkeys(name for name in (groups, strata, frequency) if name is not None)
    table.open_ended = needed.keys() - complete
    kept, causes = _complete_rows(table, [name for name in needed if name in complete])
    excluded = _exclusions(candidates, table, kept) if len(kept) else {}
    declared = None if frequency is None else declared_frequencies(table, frequency, kept)
    if declared is not None:
        excluded[f"zero frequency in {frequency}"] = declared == 0
    causes += [f"{counted(int(r.sum()), 'row')} ({why})" for why, r in excluded.items() if r.any()]
    usable = ~_any(list(excluded.values()), len(kept))
    kept = kept[usable]
    declared = None if declared is None else declared[usable]
    counts = frequencies(candidates, table, kept, declared) if len(kept) else None
    positions = kept if counts is None else np.repeat(kept, counts)
    if len(positions) < 2:
        after = f" after dropping {listing(causes)}" if causes else ""
        raise NbselectError(
            f"The data has {counted(len(kept), 'usable row')}{after}; at least 2 are needed."
        )
    notes = [f"Dropped for all candidates: {'; '.join(causes)}."] if causes else []
    notes += dict.fromkeys(note for c in candidates.values() for note in c.notes(table))
    predictors = dict.fromkeys(name for c in candidates.values() for name in c.predictors(table))
    rows = Rows(table, needed, positions)
    rows.groups = None if groups is None else rows.identifiers(groups)
    if counts is None:
        return Sample(rows, table.index, list(predictors), notes, slice(None))
    notes.append(f"With their frequencies, {counted(len(kept), 'row')} count as {len(rows):,}.")
    return Sample(rows, table.index, list(predictors), notes, np.cumsum(counts) - counts)


def _complete_rows(table: Table, columns: Iterable[str]) -> tuple[Ints, list[str]]:
    """Their positions, and words for the other rows if there are any."""
    gaps = {name: table.missing(name) for name in columns if table.missing(name).any()}
    dropped = _any(list(gaps.values()), len(table))
    where = listing((f"{name} ({missing.sum():,})" for name, missing in gaps.items()), most=8)
    cause = f"{counted(int(dropped.sum()), 'row')} with missing values in {where}"
    return np.flatnonzero(~dropped), [cause] if gaps else []


def _exclusions(candidates: Mapping[str, Candidate], table: Table, kept: Ints) -> dict[str, Bools]:
    excluded: dict[str, Bools] = {}
    for name, candidate in candidates.items():
        with blaming(name):
            for reason, rows in candidate.exclusions(table, kept).items():
                excluded[reason] = excluded.get(reason, False) | rows
    return excluded


def _any(masks: list[Bools], length: int) -> Bools:
    return np.asarray(np.any(masks, axis=0)) if masks else np.zeros(length, dtype=bool)
