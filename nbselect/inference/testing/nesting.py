"""Find the nested pairs among models."""

from collections.abc import Mapping, Sequence

import numpy as np

from nbselect.linalg.basis import Basis, Space
from nbselect.models.model import Cost, Model
from nbselect.models.structure import Nesting, Span, Structure

ROUNDING = 1e-7
# A search towards a limit, such as no zero inflation, ends within this of it.
_NEAR_LIMIT = 1e-3


class Hierarchy:
    """Answers about nonlinear models are kept, since each takes a search."""

    def __init__(self) -> None:
        self._data_sets: list[Structure] = []
        self._data_set_of: dict[Structure, int] = {}
        self._known: dict[tuple[Structure, Structure], Nesting | None] = {}

    def nesting(self, reduced: Model, full: Model) -> Nesting | None:
        small, large = reduced.structure, full.structure
        if not (small and large and reduced.k < full.k) or reduced.failure or full.failure:
            return None
        if self._data_set(small) != self._data_set(large):
            return None
        if isinstance(large.predictors, Span):
            return large.contains(small)
        if (small, large) not in self._known:
            self._known[small, large] = large.contains(small)
        return self._known[small, large]

    def pairs(self, models: Sequence[Model]) -> list[tuple[int, int, Nesting]]:
        """The places of the nested ones, reduced and full, among models in the order of their k."""
        possible = np.triu(np.ones((len(models), len(models)), dtype=bool), 1)
        by_space: dict[Space, dict[int, Basis]] = {}
        for at, model in enumerate(models):
            if (own := model.structure) and (basis := own.deciding_basis):
                by_space.setdefault(basis.space, {})[at] = basis
        for bases in by_space.values():
            places, probes = np.array(list(bases)), np.array([b.probe for b in bases.values()])
            for at, basis in bases.items():
                possible[places, at] &= basis.may_contain(probes)
        found = (
            (a, b, self.nesting(models[a], models[b])) for a, b in np.argwhere(possible).tolist()
        )
        return [(a, b, nesting) for a, b, nesting in found if nesting]

    def _data_set(self, structure: Structure) -> int:
        if structure not in self._data_set_of:
            matches = (i for i, known in enumerate(self._data_sets) if known.same_data(structure))
            self._data_set_of[structure] = next(matches, len(self._data_sets))
            if self._data_set_of[structure] == len(self._data_sets):
                self._data_sets.append(structure)
        return self._data_set_of[structure]


def restarted(
    models: Mapping[str, Model], log_jacobians: Mapping[str, float], hierarchy: Hierarchy
) -> dict[str, Model]:
    """A model below one nested in it has stopped short. It starts again from there, or fails."""
    fits = dict(models)
    # A closed form cannot stop short.
    doubtful = [n for n, m in fits.items() if m.structure and m.cost() is not Cost.CLOSED_FORM]
    for name in sorted(doubtful, key=lambda name: fits[name].k):
        for other, smaller in list(fits.items()):
            floor = smaller.loglik + log_jacobians[other] - log_jacobians[name]
            if floor > fits[name].loglik and smaller.k < fits[name].k:
                fits[name] = _above(fits[name], smaller, other, floor, hierarchy)
    return fits


def _above(full: Model, smaller: Model, name: str, floor: float, hierarchy: Hierarchy) -> Model:
    """`floor` is the smaller model's log-likelihood, on the scale of the full one's."""
    below = floor > full.loglik + ROUNDING
    if below and not hierarchy.nesting(smaller, full):
        full = full.improved_by(smaller, nested=False)
    if not hierarchy.nesting(smaller, full):
        return full
    if below:
        full = full.improved_by(smaller, nested=True)
    if floor > full.loglik + _NEAR_LIMIT:
        return full.with_loglik(np.nan, f"The fit stopped below {name!r}, which is nested in it.")
    return full.with_loglik(floor) if floor > full.loglik else full
