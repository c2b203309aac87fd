"""The fitted candidates of a comparison, however they were produced."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nbselect.arrays import Bools, Floats, Ints
from nbselect.errors import NbselectError, blaming
from nbselect.formula.table import Table
from nbselect.limits import MAX_TOTAL_CELLS, check_limit
from nbselect.models.candidate import Blueprint, Candidate
from nbselect.models.model import Model
from nbselect.models.sharing import shared_bases
from nbselect.phrases import quoted, suggestion
from nbselect.selection.criteria import Criterion
from nbselect.selection.nesting import Hierarchy
from nbselect.selection.sample import Sample
from nbselect.selection.scale import Scale, common_scale


@dataclass(frozen=True, eq=False)
class Estimates:
    """Of some quantities under some models, shaped (models, quantities)."""

    indices: Ints
    value: Floats
    se: Floats
    df: Floats
    names: Sequence[str] = ()
    terms: Sequence[str] = ()
    present: Bools | None = None


class Pool(ABC):
    k: Floats
    loglik: Floats
    """On the common scale."""
    scale: Scale
    hierarchy: Hierarchy
    representatives: Mapping[str, Model]
    """Models that between them show every response, family and cell in the pool."""
    terms: list[str]
    membership: Bools
    """Shaped (models, terms)."""
    notes: Sequence[str] = ()
    path: pd.DataFrame | None = None
    generated = False
    resamples_at_once = 250

    def __len__(self) -> int:
        return len(self.k)

    @abstractmethod
    def names(self, indices: Ints) -> Any:
        """As an array of strings."""

    @abstractmethod
    def index(self, name: object) -> int: ...

    @abstractmethod
    def models(self, indices: Ints) -> list[Model]: ...

    @abstractmethod
    def winners(self, counts: Floats, criterion: Criterion, active: Bools) -> list[str | None]:
        """The name that the whole selection picks in each resample."""

    def named(self, name: str) -> Model:
        return self.models(np.array([self.index(name)]))[0]

    def detailed(self, values: Floats) -> Ints:
        """The models that get tests, notes and cross-validation."""
        return np.arange(len(self))

    def chosen(self, values: Floats) -> int | None:
        return None if np.isnan(values).all() else int(np.nanargmin(values))

    def tests(self, indices: Ints, c_hat: float | None) -> pd.DataFrame:
        names = self.names(indices)
        return self.hierarchy.tests(
            dict(zip(names, self.models(indices), strict=True)),
            dict(zip(names, self.loglik[indices], strict=True)),
            c_hat,
        )

    def predictions(self, indices: Ints, table: Table) -> Iterator[Estimates]:
        for at, name, model in self._one_by_one(indices):
            with blaming(name):
                prediction = self.scale.conversion(name).prediction(model.predict(table))
            assert prediction.se is not None
            df = np.array([model.coefficients().df])
            yield Estimates(at, prediction.mean[None], prediction.se[None], df)

    def coefficients(self, indices: Ints) -> Iterator[Estimates]:
        for at, _, model in self._one_by_one(indices):
            own = model.coefficients()
            se, present = np.linalg.norm(own.root, axis=1), ~np.isnan(own.estimate)
            yield Estimates(
                at,
                own.estimate[None],
                se[None],
                np.array([own.df]),
                own.names,
                own.terms,
                present[None],
            )

    def _one_by_one(self, indices: Ints) -> Iterator[tuple[Ints, str, Model]]:
        for at in indices[:, None]:
            yield at, self.names(at)[0], self.models(at)[0]


class ListedPool(Pool):
    def __init__(self, candidates: Mapping[str, Candidate], table: Table, sample: Sample) -> None:
        self.representatives = models = _fit_all(candidates, table, sample)
        self._names, self._models = list(models), list(models.values())
        self._position = {name: index for index, name in enumerate(models)}
        self.scale = common_scale(models)
        jacobians = {name: self.scale.conversion(name).log_jacobian for name in models}
        self.hierarchy = Hierarchy()
        self.hierarchy.mend(models, jacobians)
        self.k = np.array([model.k for model in self._models], dtype=float)
        self.loglik = np.array([model.loglik + jacobians[name] for name, model in models.items()])

    def names(self, indices: Ints) -> Any:
        return np.array([self._names[index] for index in indices], dtype=object)

    def index(self, name: object) -> int:
        if not isinstance(name, str) or name not in self._position:
            hint = suggestion(str(name), self._names) or f" There are {quoted(self._names)}."
            raise UnknownCandidate(f"There is no candidate {name!r}.{hint}")
        return self._position[name]

    def models(self, indices: Ints) -> list[Model]:
        return [self._models[index] for index in indices]

    @cached_property
    def terms(self) -> list[str]:  # type: ignore[override]
        spellings = {term_key(term): term for model in self._models[::-1] for term in model.terms}
        return list(
            dict.fromkeys(spellings[term_key(t)] for model in self._models for t in model.terms)
        )

    @cached_property
    def membership(self) -> Bools:  # type: ignore[override]
        keys = [term_key(term) for term in self.terms]
        held = [set(map(term_key, model.terms)) for model in self._models]
        return np.array([[key in own for key in keys] for own in held], dtype=bool)

    def winners(self, counts: Floats, criterion: Criterion, active: Bools) -> list[str | None]:
        values = np.full((len(counts), len(self)), np.nan)
        for index in np.flatnonzero(active & np.isfinite(self.loglik)):
            name = self._names[index]
            with blaming(name):
                refits = self._models[index].refit(counts)
            transform = self.scale.conversion(name).transform
            loglik = refits.loglik + (counts @ transform.log_jacobian if transform else 0)
            values[:, index] = criterion(
                np.where(np.isinf(loglik), np.nan, loglik), refits.k, counts.sum(axis=1)
            )
        return [None if (best := self.chosen(row)) is None else self._names[best] for row in values]


class UnknownCandidate(NbselectError, KeyError):
    __str__ = ValueError.__str__


def term_key(term: str) -> frozenset[str]:
    """`a:b` and `b:a` are one term."""
    return frozenset(term.split(":"))


def _fit_all(candidates: Mapping[str, Candidate], table: Table, sample: Sample) -> dict[str, Model]:
    blueprints: dict[str, Blueprint] = {}
    cells = 0
    for name, candidate in candidates.items():
        with blaming(name):
            blueprint = blueprints[name] = candidate.prepare(table, sample.rows)
        cells += len(sample.rows) * (len(blueprint.design.names) if blueprint.design else 1)
        check_limit(
            cells, MAX_TOTAL_CELLS, "design cells in all candidates", "Compare fewer at once."
        )
    designs = {name: (b.design, b.weights) for name, b in blueprints.items() if b.design}
    bases = dict(zip(designs, shared_bases(list(designs.values())), strict=True))
    models = {}
    for name, blueprint in blueprints.items():
        with blaming(name):
            models[name] = blueprint.fit(bases.get(name))
    return models
