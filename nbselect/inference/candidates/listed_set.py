"""Candidates that the user lists, each fitted by itself."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from nbselect._utils.arrays import Bools, Ints
from nbselect._utils.errors import blaming
from nbselect._utils.limits import MAX_TOTAL_CELLS, check_limit
from nbselect._utils.phrases import quoted, suggestion
from nbselect._utils.progress import Task, finish
from nbselect.data.table import Table
from nbselect.inference.candidates.candidate_set import CandidateSet, UnknownCandidate
from nbselect.inference.candidates.identity import Identities
from nbselect.inference.candidates.quadrature import approximated, chosen_nodes
from nbselect.inference.candidates.sample import Sample
from nbselect.inference.candidates.scale import common_scale
from nbselect.inference.criteria import Criterion
from nbselect.inference.testing.nesting import Hierarchy, restarted
from nbselect.linalg.sharing import shared_bases
from nbselect.models.candidates.candidate import Blueprint, Candidate
from nbselect.models.model import Approximated, Model
from nbselect.models.results.estimates import Coefficients
from nbselect.models.results.resamples import Resamples


@dataclass(frozen=True, eq=False)
class Fitted:
    """A candidate's fit, before its rivals have had any say in it."""

    model: Model
    columns: int
    notes: tuple[str, ...]
    by_nodes: dict[int, Model] = field(default_factory=dict)


class ListedSet(CandidateSet):
    def __init__(
        self,
        candidates: Mapping[str, Candidate],
        table: Table,
        sample: Sample,
        quadrature: int | str = 1,
        known: Mapping[str, Fitted] = MappingProxyType({}),
    ) -> None:
        """`known` are candidates that have already been fitted to these very rows."""
        blueprints = _prepared(candidates, table, sample, known)
        fresh = finish(_fitted(blueprints), "Fitting")
        self.fitted = {
            name: known.get(name)
            or Fitted(fresh[name], _columns(blueprints[name]), blueprints[name].notes)
            for name in candidates
        }
        self.origin_notes = {name: own.notes for name, own in self.fitted.items()}
        models = {name: own.model for name, own in self.fitted.items()}
        nodes, self.notes = chosen_nodes(models, quadrature)
        if nodes > 1:
            models |= finish(_with_nodes(self.fitted, approximated(models), nodes), "Integrating")
        self._position = {name: index for index, name in enumerate(models)}
        self.scale = common_scale(models)
        jacobians = {name: self.scale.conversion(name).log_jacobian for name in models}
        self.hierarchy = Hierarchy()
        models = restarted(models, jacobians, self.hierarchy)
        self.unclustered = models
        self._names = list(models)
        self._models = list(models.values())
        self._declare(sample.rows.groups)
        self.k = np.array([model.k for model in self._models], dtype=float)
        self.loglik = np.array([model.loglik + jacobians[name] for name, model in models.items()])

    def _declare(self, groups: Ints | None) -> None:
        self.clustered = groups is not None
        self._models = [model.clustered(groups) for model in self._models]
        self.representatives = dict(zip(self._names, self._models, strict=True))

    def declaring(self, groups: Ints | None) -> "ListedSet":
        twin = copy(self)
        twin._declare(groups)
        return twin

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
    def _identities(self) -> Identities:
        return Identities(self.representatives)

    @cached_property
    def terms(self) -> list[str]:  # type: ignore[override]
        return list(dict.fromkeys(term for name in self._names for term in self.terms_of(name)))

    @cached_property
    def membership(self) -> Bools:  # type: ignore[override]
        held = [set(self.terms_of(name)) for name in self._names]
        return np.array([[term in own for term in self.terms] for own in held], dtype=bool)

    def terms_of(self, name: str) -> list[str]:
        return list(self._identities.terms[name].values())

    def spelled(self, name: str, own: Coefficients) -> Coefficients:
        if not own.terms:
            return own
        common = self._identities.terms[name]
        terms = [common.get(term, term) for term in own.terms]
        return replace(own, names=self._identities.column_names(name), terms=terms)

    def entangled(self, indices: Ints) -> set[str]:
        return self._identities.entangled(self.names(indices))

    def winners(
        self, resamples: Resamples, criterion: Criterion, active: Bools
    ) -> list[str | None]:
        counts = resamples.counts
        values = np.full((len(counts), len(self)), np.nan)
        for index in np.flatnonzero(active & np.isfinite(self.loglik)):
            name = self._names[index]
            with blaming(name):
                refits = self._models[index].refit_to(resamples)
            transform = self.scale.conversion(name).transform
            loglik = refits.loglik + (counts @ transform.log_jacobian if transform else 0)
            values[:, index] = criterion(
                np.where(np.isinf(loglik), np.nan, loglik), refits.k, counts.sum(axis=1)
            )
        return [None if (best := self.chosen(row)) is None else self._names[best] for row in values]


def _prepared(
    candidates: Mapping[str, Candidate], table: Table, sample: Sample, known: Mapping[str, Fitted]
) -> dict[str, Blueprint]:
    blueprints: dict[str, Blueprint] = {}
    cells = 0
    for name, candidate in candidates.items():
        if name not in known:
            with blaming(name):
                blueprints[name] = candidate.prepare(table, sample.rows)
        columns = known[name].columns if name in known else _columns(blueprints[name])
        cells += len(sample.rows) * columns
        check_limit(
            cells, MAX_TOTAL_CELLS, "design cells in all candidates", "Compare fewer at once."
        )
    return blueprints


def _fitted(blueprints: Mapping[str, Blueprint]) -> Task[dict[str, Model]]:
    designs = {name: (b.design, b.weights) for name, b in blueprints.items() if b.design}
    bases = dict(zip(designs, shared_bases(list(designs.values())), strict=True))
    models = {}
    for name, blueprint in blueprints.items():
        with blaming(name):
            models[name] = blueprint.fit(bases.get(name))
        yield len(models) / len(blueprints)
    return models


def _columns(blueprint: Blueprint) -> int:
    return len(blueprint.design.names) if blueprint.design else 1


def _with_nodes(
    fitted: Mapping[str, Fitted], mixed: Mapping[str, Approximated], nodes: int
) -> Task[dict[str, Model]]:
    for done, (name, model) in enumerate(mixed.items(), 1):
        if nodes not in fitted[name].by_nodes:
            fitted[name].by_nodes[nodes] = model.with_nodes(nodes)
        yield done / len(mixed)
    return {name: fitted[name].by_nodes[nodes] for name in mixed}
