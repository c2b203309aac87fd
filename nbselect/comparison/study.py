"""What all settings of one comparison share: the rows, the fits, and how folds are made."""

from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Ints
from nbselect._utils.errors import NbselectError, whole_number
from nbselect._utils.limits import MAX_FOLD_FITS, check_limit
from nbselect._utils.phrases import counted
from nbselect._utils.progress import finish
from nbselect.comparison.settings import Settings
from nbselect.data.values import Factor
from nbselect.inference.candidates.candidate_set import CandidateSet
from nbselect.inference.candidates.listed_set import ListedSet
from nbselect.inference.candidates.sample import common_sample
from nbselect.inference.criteria import Criterion
from nbselect.inference.overdispersion import (
    Overdispersion,
    estimate_overdispersion,
    quasi_criterion,
)
from nbselect.models.candidates.candidate import FormulaCandidate
from nbselect.models.candidates.naming import named_candidates, table_for
from nbselect.models.model import Cost, clusters_of, lies_within
from nbselect.resampling.assignment import FoldAssigner
from nbselect.resampling.folds import Folds, generated_folds
from nbselect.resampling.supplied import supplied_folds
from nbselect.search.search import Search

_MOST_NUMERIC_STRATA = 20
_QUARTILES = (0.25, 0.5, 0.75)


class Study:
    def __init__(
        self,
        candidates: Any,
        data: Any,
        settings: Settings,
        folds: Any,
        groups: Any,
        strata: Any,
        frequency: Any,
        c_hat: Any,
        n_jobs: Any,
    ) -> None:
        self._c_hat = _checked_c_hat(c_hat)
        self.n_jobs = (
            None if n_jobs is None else whole_number("n_jobs", n_jobs, least=-1024) or None
        )
        named = named_candidates(candidates.model if isinstance(candidates, Search) else candidates)
        self.candidates = candidates if isinstance(candidates, Search) else named
        columns = {"groups": groups, "strata": strata, "frequency": frequency}
        self.options = columns | {"c_hat": self._c_hat}
        self.given = {"data": data, "folds": folds}
        # An environment depends on the caller's frame, so it cannot be read later.
        self.environments = {
            name: c.environment for name, c in named.items() if isinstance(c, FormulaCandidate)
        }
        table = table_for(named, data)
        self.sample = common_sample(
            named, table, **{name: _column_name(name, value) for name, value in columns.items()}
        )
        self.n = len(self.sample.rows)
        if folds is None and settings.R and isinstance(settings.K, int) and self.n > settings.K:
            check_fold_fits(settings.K * settings.R)
        self.candidate_set: CandidateSet
        if isinstance(candidates, Search):
            self.candidate_set = finish(
                candidates.generate(table, self.sample, self._c_hat, self.n_jobs), "Searching"
            )
        else:
            self.candidate_set = ListedSet(named, table, self.sample)
        declared = self.sample.rows.groups
        self.groups = self._model_groups() if declared is None else declared
        self.strata = None if strata is None else self._strata(strata)
        self.supplied = None
        if folds is not None:
            self.supplied = supplied_folds(
                folds, self.sample, self.candidate_set.scale.response.values, self.groups
            )

    def _strata(self, column: str) -> Ints:
        rows = self.sample.rows
        codes = rows.identifiers(column)
        values = rows.columns[column]
        if isinstance(values, Factor) or codes.max() < _MOST_NUMERIC_STRATA:
            return codes
        return np.asarray(pd.factorize(np.searchsorted(np.quantile(values, _QUARTILES), values))[0])

    def _model_groups(self) -> Ints | None:
        """The coarsest of the models' own groupings, if the others lie within it."""
        groupings = [
            codes
            for m in self.candidate_set.representatives.values()
            for codes in m.groupings.values()
        ]
        if not groupings:
            return None
        coarsest = min(groupings, key=lambda codes: codes.max())
        for codes in groupings:
            if not lies_within(codes, coarsest):
                raise NbselectError(
                    "The mixed models have crossed groups. "
                    "Name the column to hold out by with groups=."
                )
        return coarsest

    @cached_property
    def overdispersion(self) -> Overdispersion | None:
        return estimate_overdispersion(self.candidate_set.representatives, self._c_hat)

    @property
    def cluster_note(self) -> str | None:
        models = self.candidate_set.representatives.values()
        if self.groups is None or all(clusters_of(model) is None for model in models):
            return None
        return (
            f"Standard errors, intervals and tests are cluster-robust, from the "
            f"{counted(int(self.groups.max()) + 1, 'group')} of {self.options['groups']}. "
            "The criteria still assume independent rows."
        )

    @property
    def c_hat(self) -> float | None:
        return self.overdispersion.c_hat if self.overdispersion else None

    def criterion(self, name: str) -> Criterion:
        if name.startswith("Q"):
            return quasi_criterion(name, self.candidate_set.representatives, self.overdispersion)
        return Criterion(name)

    @cached_property
    def _assigner(self) -> FoldAssigner:
        cells: dict[tuple[str, int], Ints] = {}
        for model in self.candidate_set.representatives.values():
            cells |= {(name, hash(codes.tobytes())): codes for name, codes in model.cells.items()}
        return FoldAssigner(self.n, cells.values(), self.groups, self.strata)

    def settled(self, settings: Settings) -> Settings:
        """With supplied folds, K and R describe those."""
        if self.supplied is None:
            return settings
        folds = self.supplied
        return replace(settings, K=max(folds.count, 2), R=settings.R and folds.repeats)

    def folds(self, settings: Settings) -> Folds:
        folds = self.supplied or generated_folds(
            self._assigner, settings.K, settings.R, settings.seed
        )
        closed_form = all(
            model.cost() is Cost.CLOSED_FORM
            for model in self.candidate_set.representatives.values()
        )
        if not (closed_form and folds.repeats == 1):
            check_fold_fits(folds.count * folds.repeats)
        return folds


def check_fold_fits(count: int) -> None:
    check_limit(count, MAX_FOLD_FITS, "training sets (K × R)", "Lower K or R.")


def _column_name(argument: str, value: object) -> str | None:
    if value is not None and not isinstance(value, str):
        raise NbselectError(
            f"{argument} must name a column of the data, not be a {type(value).__name__}."
        )
    return value


def _checked_c_hat(value: Any) -> float | None:
    if value is not None and not (isinstance(value, Real) and 1 <= float(value) < np.inf):
        raise NbselectError(f"c_hat must be a number of at least 1, not {value!r}.")
    return None if value is None else float(value)
