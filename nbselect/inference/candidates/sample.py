"""Name the candidates, and find the rows that all of them can use."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Ints
from nbselect._utils.errors import NbselectError, blaming
from nbselect._utils.limits import MAX_CANDIDATES, check_limit
from nbselect._utils.phrases import counted, listing
from nbselect.data.table import Table
from nbselect.formula.scope import Rows
from nbselect.inference.candidates.frequencies import declared_frequencies, frequencies
from nbselect.models.adapters.statsmodels_results import ResultCandidate, is_statsmodels, table_of
from nbselect.models.candidates.candidate import Candidate
from nbselect.models.candidates.specifications import lm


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


def as_candidate(value: object) -> Candidate:
    if isinstance(value, Candidate):
        return value
    if isinstance(value, str):
        return lm(value)
    if is_statsmodels(value):
        return ResultCandidate(value)
    advice = (
        "Give a formula, lm(), glm(), nls(), aft(), estimator() or a fitted statsmodels result."
    )
    if hasattr(value, "get_params"):
        advice = "Wrap it with its formula: estimator(model, 'y ~ x')."
    elif hasattr(value, "generate"):
        advice = "Pass a generated set by itself, not inside a list or dict."
    raise NbselectError(f"A {type(value).__name__} is not a candidate. {advice}")


def named_candidates(candidates: Any) -> dict[str, Candidate]:
    if isinstance(candidates, str | Candidate) or is_statsmodels(candidates):
        candidates = [candidates]
    if not isinstance(candidates, Mapping | list | tuple) or not candidates:
        seen = (
            "empty"
            if isinstance(candidates, Mapping | list | tuple)
            else f"a {type(candidates).__name__}"
        )
        raise NbselectError(f"candidates must be a dict or list of models, but it is {seen}.")
    check_limit(len(candidates), MAX_CANDIDATES, "candidates", "For a search, use all_subsets().")
    by_name = isinstance(candidates, Mapping)
    entries = candidates.items() if isinstance(candidates, Mapping) else enumerate(candidates, 1)
    converted: list[Candidate] = []
    for key, value in entries:
        with blaming(value if isinstance(value, str) and not by_name else str(key)):
            converted.append(as_candidate(value))
    if by_name:
        names = [str(key) for key in candidates]
    else:
        variants = Counter(formula for formula, _ in {(c.formula, c.variant) for c in converted})
        names = [
            c.formula + (f" ({c.variant})" if variants[c.formula] > 1 else "") for c in converted
        ]
    named: dict[str, Candidate] = {}
    for name, candidate in zip(names, converted, strict=True):
        numbered = (f"{name} ({copy})" for copy in range(2, len(names) + 2))
        named[next(n for n in numbered if n not in named) if name in named else name] = candidate
    return named


def table_for(candidates: Mapping[str, Candidate], data: object) -> Table:
    results = {name: c for name, c in candidates.items() if isinstance(c, ResultCandidate)}
    if data is None and len(results) < len(candidates):
        raise NbselectError(
            "data is needed, unless every candidate is a fitted statsmodels result."
        )
    return table_of(results, data)


def common_sample(
    candidates: Mapping[str, Candidate],
    table: Table,
    groups: str | None = None,
    strata: str | None = None,
    frequency: str | None = None,
) -> Sample:
    table.reserved = {name for name in (groups, frequency) if name is not None}
    needed: dict[str, None] = {}
    for name, candidate in candidates.items():
        with blaming(name):
            needed |= dict.fromkeys(candidate.columns(table))
    needed |= dict.fromkeys(name for name in (groups, strata, frequency) if name is not None)
    gaps = {column: table.missing(column) for column in needed}
    gaps = {column: missing for column, missing in gaps.items() if missing.any()}
    dropped = _any(list(gaps.values()), len(table))
    columns = listing((f"{name} ({missing.sum():,})" for name, missing in gaps.items()), most=8)
    causes = (
        [f"{counted(int(dropped.sum()), 'row')} with missing values in {columns}"] if gaps else []
    )
    kept = np.flatnonzero(~dropped)
    exclusions: dict[str, list[Bools]] = {}
    for name, candidate in candidates.items() if len(kept) else ():
        with blaming(name):
            for reason, mask in candidate.exclusions(table, kept).items():
                exclusions.setdefault(reason, []).append(mask)
    declared = None if frequency is None else declared_frequencies(table, frequency, kept)
    if declared is not None:
        exclusions[f"zero frequency in {frequency}"] = [declared == 0]
    excluded = {reason: _any(masks, len(kept)) for reason, masks in exclusions.items()}
    causes += [f"{counted(int(r.sum()), 'row')} ({why})" for why, r in excluded.items() if r.any()]
    usable = ~_any(list(excluded.values()), len(kept))
    kept, declared = kept[usable], None if declared is None else declared[usable]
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


def _any(masks: list[Bools], length: int) -> Bools:
    return np.asarray(np.any(masks, axis=0)) if masks else np.zeros(length, dtype=bool)
