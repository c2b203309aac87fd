"""What all settings of one comparison share: the rows, the fits, and how folds are made."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Ints
from nbselect._utils.errors import NbselectError, whole_number
from nbselect._utils.limits import MAX_FOLD_FITS, check_limit
from nbselect._utils.phrases import counted
from nbselect._utils.progress import finish
from nbselect.comparison.advice import Advice, advice_on
from nbselect.comparison.edits import Edit, History
from nbselect.comparison.groupings import (
    Groups,
    Question,
    distinct,
    fills,
    groupings_of,
    outermost,
)
from nbselect.comparison.settings import Settings
from nbselect.data.table import Table
from nbselect.data.values import Factor
from nbselect.formula.environment import Environment
from nbselect.formula.functions.builtin import CONSTANTS
from nbselect.formula.groupings import lies_within
from nbselect.formula.scope import Scope
from nbselect.formula.syntax import names_in
from nbselect.inference.candidates.candidate_set import CandidateSet
from nbselect.inference.candidates.listed_set import Fitted, ListedSet
from nbselect.inference.candidates.sample import common_sample
from nbselect.inference.criteria import Criterion
from nbselect.inference.overdispersion import (
    Overdispersion,
    estimate_overdispersion,
    quasi_criterion,
)
from nbselect.models.adapters.statsmodels_results import ResultCandidate, with_inputs_of
from nbselect.models.candidates.candidate import Candidate, FormulaCandidate
from nbselect.models.candidates.naming import named_candidates, table_for
from nbselect.models.model import Cost, clusters_of
from nbselect.resampling.assignment import FoldAssigner
from nbselect.resampling.folds import Folds, generated_folds
from nbselect.resampling.supplied import check_groups_whole, supplied_folds
from nbselect.search.search import Search

_MOST_NUMERIC_STRATA = 20
_QUARTILES = (0.25, 0.5, 0.75)
_MOST_NODES = 100


class Study:
    def __init__(
        self,
        candidates: Any,
        data: Any,
        settings: Settings,
        folds: Any,
        strata: Any,
        frequency: Any,
        c_hat: Any,
        quadrature: Any,
        n_jobs: Any,
    ) -> None:
        self._c_hat = _checked_c_hat(c_hat)
        self.n_jobs = (
            None if n_jobs is None else whole_number("n_jobs", n_jobs, least=-1024) or None
        )
        named = named_candidates(candidates.model if isinstance(candidates, Search) else candidates)
        self.candidates = candidates if isinstance(candidates, Search) else named
        self.quadrature = _checked_quadrature(quadrature)
        columns = {"strata": strata, "frequency": frequency}
        columns = {name: _column_name(name, value) for name, value in columns.items()}
        nodes = None if self.quadrature == "auto" else self.quadrature
        self.options = columns | {"c_hat": self._c_hat, "quadrature": nodes}
        """Arguments of `compare` that never change; None where they were left alone."""
        self.given = {"data": data, "folds": folds}
        self.history = History()
        table = table_for(named, data)
        self._behind_results = table.source if data is None else None
        self.table = table.snapshot()
        """All the data as it was, for candidates that are added later."""
        folds = list(folds) if isinstance(folds, Iterator) else folds
        self._folds = folds if hasattr(folds, "split") else copy(folds)
        self._read(named, table, settings)
        if folds is None and settings.R and isinstance(settings.K, int) and self.n > settings.K:
            check_fold_fits(settings.K * settings.R)
        self.candidate_set: CandidateSet
        if isinstance(candidates, Search):
            self.candidate_set = finish(
                candidates.generate(table, self.sample, self._c_hat, self.n_jobs, self.quadrature),
                "Searching",
            )
        else:
            self.candidate_set = ListedSet(named, table, self.sample, self.quadrature)
        self.environments: dict[str, Environment] = {}
        self._scopes: dict[str, Scope] = {}
        self._remember(named)
        self._arrange(settings, None)

    def _read(self, named: dict[str, Candidate], table: Table, settings: Settings) -> None:
        groups = settings.groups or None
        combined = groups is not None and groups not in table.names and ":" in groups
        columns = {name: self.options[name] for name in ("strata", "frequency")}
        self.columns: dict[str, Any] = columns | {"groups": None if combined else groups}
        """Those that were read besides the candidates' own."""
        self.sample = common_sample(named, table, **self.columns)
        self.declared = None if groups is None else Groups.named(groups, self.sample.rows)
        self.sample.rows.groups = self.declared.codes if self.declared else None
        self.groups_are_fixed = self._why_groups_are_fixed(named, table)
        """The reason, if no other groups can be declared."""
        self.n = len(self.sample.rows)

    def _remember(self, named: Mapping[str, Candidate]) -> None:
        """An environment depends on the caller's frame, so it cannot be read later."""
        for name, candidate in named.items():
            if isinstance(candidate, FormulaCandidate):
                self.environments[name] = environment = candidate.environment
                self._scopes[name] = Scope(self.sample.rows, environment)

    def as_compared(self, name: str) -> Environment:
        """A candidate's environment, with its functions as they were when it was first fitted."""
        return self._scopes[name].environment

    def _arrange(self, settings: Settings, supplied: Folds | None) -> None:
        """What follows from the fits: the groupings, and how folds are made."""
        self.random_groupings = groupings_of(self.candidate_set.representatives.values())
        strata = self.columns["strata"]
        self.strata = None if strata is None else self._strata(strata)
        self.supplied = supplied
        if self._folds is not None and supplied is None:
            y = self.candidate_set.scale.response.values
            handed = None if settings.groups is False else self.declared or self._outermost
            codes = handed.codes if handed else None
            self.supplied = supplied_folds(self._folds, self.sample, y, codes)
        # These are shared with the studies that declare other groups.
        self._first_groups = settings.groups or None
        self._variants: dict[str | None, Study] = {}
        """Empty until other groups are declared, since a cycle would keep the data in memory."""
        self._assigners: dict[str | None, FoldAssigner] = {}
        self._questions: dict[object, Question] = {}
        self._advice: dict[str, list[Advice]] = {}

    def edited(self, edit: Edit, settings: Settings) -> "Study":
        """As if `compare` had been given the edited candidates. On the same rows, fits are kept."""
        if not (isinstance(self.candidates, dict) and isinstance(self.candidate_set, ListedSet)):
            raise NbselectError(
                "A search makes its own models, so none can be added, renamed or removed. Change "
                "its formula, or list its leading models beside the new one in compare()."
            )
        if edit.old is not None:
            self.candidate_set.index(edit.old)
        before = {
            name: c.pinned(self.as_compared(name)) if isinstance(c, FormulaCandidate) else c
            for name, c in self.candidates.items()
        }
        named = edit.applied(before)
        was = {new: old for old in before for new in edit.followed([old])}
        new = {name: candidate for name, candidate in named.items() if name not in was}
        twin = copy(self)
        for cached in ("_outermost", "overdispersion"):
            vars(twin).pop(cached, None)
        twin.candidates = edit.applied(self.candidates)
        twin.history = self.history.after(edit, before)
        table = twin._table_for(new)
        self._refuse_later_columns(new)
        # Groups that were declared at first stay on offer.
        settings = replace(
            settings, groups=settings.groups or self._first_groups or settings.groups
        )
        twin._read(named, table, settings)
        same = np.array_equal(twin.sample.rows.positions, self.sample.rows.positions)
        fitted = self.candidate_set.fitted
        known: dict[str, Fitted] = {name: fitted[old] for name, old in was.items() if same}
        twin.candidate_set = ListedSet(named, table, twin.sample, self.quadrature, known)
        formulas = {name: old for name, old in was.items() if old in self.environments}
        twin.environments = {name: self.environments[old] for name, old in formulas.items()}
        twin._scopes = {name: self._scopes[old] for name, old in formulas.items()}
        twin._remember(new)
        twin._arrange(settings, self.supplied if same else None)
        return twin

    def _refuse_later_columns(self, new: Mapping[str, Candidate]) -> None:
        for name, candidate in new.items():
            if isinstance(candidate, FormulaCandidate) and self.given["data"] is not None:
                absent = {*names_in(candidate.left, candidate.right)} - {*self.table.names}
                absent -= {*getattr(candidate, "start", ()), *CONSTANTS}
                if later := absent and sorted(absent.intersection(Table(self.given["data"]).names)):
                    raise NbselectError(
                        f"Candidate {name!r}: The column {later[0]!r} was made after the data was "
                        "compared, and all models read the data as it was. Compare again."
                    )

    def _table_for(self, new: Mapping[str, Candidate]) -> Table:
        results = {name: c for name, c in new.items() if isinstance(c, ResultCandidate)}
        if self.given["data"] is None and len(results) < len(new):
            if not self.reads_columns:
                raise NbselectError(
                    "These results were fitted to arrays, so a formula has no columns to read. "
                    "Compare again with the data."
                )
            self.given = self.given | {"data": self._behind_results}
        self.table = with_inputs_of(results, self.table.snapshot())
        return self.table.snapshot()

    @property
    def reads_columns(self) -> bool:
        """Whether there is a table behind it, and not only the arrays of fitted results."""
        return len(self.table.added) < len(self.table.names)

    @property
    def tried(self) -> int:
        """How many models have been in the comparison."""
        return len(self.candidate_set) + len(self.history.discarded)

    def _strata(self, column: str) -> Ints:
        rows = self.sample.rows
        codes = rows.identifiers(column)
        values = rows.columns[column]
        if isinstance(values, Factor) or codes.max() < _MOST_NUMERIC_STRATA:
            return codes
        return np.asarray(pd.factorize(np.searchsorted(np.quantile(values, _QUARTILES), values))[0])

    def _why_groups_are_fixed(self, named: dict[str, Candidate], table: Table) -> str | None:
        """Other groups must leave the rows, the terms and any supplied folds as they are."""
        column = self.columns["groups"]
        formulas = (c for c in named.values() if isinstance(c, FormulaCandidate))
        if hasattr(self.given["folds"], "split"):
            return "the splitter was handed them"
        if any("." in names_in(candidate.right) for candidate in formulas):
            return "'.' stands for every column but theirs"
        used = (column in candidate.columns(table) for candidate in named.values())
        if column and table.missing(column).any() and not any(used):
            return f"rows were dropped for want of {column}"
        return None

    def declaring(self, groups: str | Literal[False] | None) -> "Study":
        """As if `compare` had been given these `groups`, with the same rows and fits."""
        name = groups or None
        if name != (self.declared and self.declared.name) and self.groups_are_fixed:
            raise NbselectError(
                f"groups cannot change here, since {self.groups_are_fixed}. "
                f"Compare again with groups={groups!r}."
            )
        if not self._variants:
            if name == self._first_groups:
                return self
            self._variants[self._first_groups] = self
        if name not in self._variants:
            twin = copy(self)
            twin.declared = None if name is None else Groups.named(name, self.sample.rows)
            codes = twin.declared.codes if twin.declared else None
            if self.supplied:
                check_groups_whole(self.supplied, self.sample, codes)
            twin.candidate_set = self.candidate_set.declaring(codes)
            self._variants[name] = twin
        return self._variants[name]

    @cached_property
    def _outermost(self) -> Groups | None:
        return outermost(self.random_groupings)

    @property
    def declarable(self) -> list[Groups]:
        """Groups that are or were declared, and the random effects' columns; coarsest first."""
        if self.groups_are_fixed:
            return []
        columns = self.sample.rows.columns.keys()
        random = [
            grouping
            for grouping in self.random_groupings
            if grouping.name in columns or columns >= set(grouping.name.split(":"))
        ]
        declared = [study.declared for study in (self, *self._variants.values()) if study.declared]
        return sorted(distinct([*declared, *random]), key=lambda grouping: grouping.levels)

    def held_out(self, settings: Settings) -> Groups | None:
        """The groups that folds keep whole; None for single rows."""
        if self.declared:
            return self.declared
        if self.supplied:
            return next(iter(self.question(settings).new), None)
        return None if settings.groups is False else self.held_out_unasked(settings.K)

    def held_out_unasked(self, folds: int | str) -> Groups | None:
        return self._outermost if self._outermost and fills(self._outermost, folds) else None

    def question(self, settings: Settings) -> Question:
        """What cross-validation under these settings asks of the models."""
        key = settings.groups, None if self.supplied else settings.K
        if key not in self._questions:
            if self.supplied:
                asked = Question.of_supplied(self.supplied, self._relevant)
            else:
                asked = Question.holding_out(self.held_out(settings), self._relevant)
            self._questions[key] = asked
        return self._questions[key]

    @property
    def _relevant(self) -> list[Groups]:
        """Not those that an earlier setting declared: a fresh comparison would not know of them."""
        return distinct([*filter(None, [self.declared]), *self.random_groupings])

    @property
    def resampled(self) -> list[Groups]:
        """What the bootstrap draws, whatever cross-validation holds out: the outermost groups."""
        known = distinct([*filter(None, [self.declared]), *self.random_groupings])
        return [
            one
            for one in known
            if not any(other is not one and lies_within(one.codes, other.codes) for other in known)
        ]

    @cached_property
    def overdispersion(self) -> Overdispersion | None:
        return estimate_overdispersion(self.candidate_set.representatives, self._c_hat)

    @property
    def cluster_note(self) -> str | None:
        models = self.candidate_set.representatives.values()
        if self.declared is None or all(clusters_of(model) is None for model in models):
            return None
        return (
            f"Standard errors, intervals and tests are cluster-robust, from the "
            f"{counted(self.declared.levels, 'group')} of {self.declared.name}. "
            "The criteria still assume independent rows."
        )

    def candidate(self, name: str) -> Candidate:
        """What a model was made from: in a search, the largest model."""
        candidates = self.candidates
        return candidates[name] if isinstance(candidates, dict) else candidates.model

    def advice(self, name: str) -> list[Advice]:
        """What one model's residuals show."""
        model = self.candidate_set.named(name)
        # Its tests take the rows as independent, given the model.
        if self._relevant and not model.groupings:
            return []
        if name not in self._advice:
            self._advice[name] = advice_on(model, self.sample)
        return self._advice[name]

    def in_words(self, advice: Advice, name: str, subject: str) -> str:
        formula = name if self.candidate_set.is_search else None
        return advice.sentence(subject, self.candidate(name), formula)

    @property
    def c_hat(self) -> float | None:
        return self.overdispersion.c_hat if self.overdispersion else None

    def criterion(self, name: str) -> Criterion:
        if name.startswith("Q"):
            return quasi_criterion(name, self.candidate_set.representatives, self.overdispersion)
        return Criterion(name)

    def _generated(self, settings: Settings) -> Folds:
        held = self.held_out(settings)
        name, groups = (held.name, held.codes) if held else (None, None)
        if name not in self._assigners:
            cells = {
                (cell, hash(codes.tobytes())): codes
                for model in self.candidate_set.representatives.values()
                for cell, codes in model.cells.items()
            }
            self._assigners[name] = FoldAssigner(self.n, cells.values(), groups, self.strata)
        folds = generated_folds(self._assigners[name], settings.K, settings.R, settings.seed)
        return replace(folds, key=(name, folds.key))

    def settled(self, settings: Settings) -> Settings:
        """With supplied folds, K and R describe those."""
        if self.supplied is None:
            return settings
        folds = self.supplied
        return replace(settings, K=max(folds.count, 2), R=settings.R and folds.repeats)

    def folds(self, settings: Settings) -> Folds:
        folds = self.supplied or self._generated(settings)
        closed_form = all(
            model.cost_without(-(-self.n // folds.count)) is Cost.CLOSED_FORM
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


def _checked_quadrature(value: Any) -> int | str:
    if isinstance(value, str) and value.lower() == "auto":
        return "auto"
    return whole_number("quadrature", value, least=1, most=_MOST_NODES, otherwise=' or "auto"')


def _checked_c_hat(value: Any) -> float | None:
    if value is not None and not (isinstance(value, Real) and 1 <= float(value) < np.inf):
        raise NbselectError(f"c_hat must be a number of at least 1, not {value!r}.")
    return None if value is None else float(value)
