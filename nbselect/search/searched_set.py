"""Sets of submodels that a search produces. Models are made only when asked for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.progress import Task, complete
from nbselect.formula.syntax import parse_formula
from nbselect.formula.terms import expand
from nbselect.inference.candidates.candidate_set import CandidateSet, Estimates, UnknownCandidate
from nbselect.inference.candidates.identity import Identities, term_key
from nbselect.inference.candidates.scale import common_scale
from nbselect.inference.criteria import Criterion
from nbselect.inference.testing.nesting import Hierarchy
from nbselect.linalg.holdouts import unseen
from nbselect.models.mixed.submodels import submodels_of
from nbselect.models.model import Model
from nbselect.models.results.refits import HeldOut
from nbselect.models.results.resamples import Draw, Resamples
from nbselect.models.submodel_fits import Replay, SubmodelFits
from nbselect.models.submodels import Submodels
from nbselect.search.lattice import Lattice, Naming

LEADING = 20
_MODELS_KEPT = 200


@dataclass(frozen=True, eq=False)
class Universe:
    """What a search may choose from."""

    submodels: Submodels
    lattice: Lattice
    naming: Naming
    c_hat: float | None
    n_jobs: int | None
    declared: Ints | None
    """The declared groups of all the comparison's rows."""
    notes: Sequence[str] = ()

    @property
    def groups(self) -> Ints | None:
        """The declared groups of the rows that it is fitted to."""
        groups = self.declared
        rows = self.submodels.rows
        return groups if groups is None or rows is None else pd.factorize(groups[rows])[0]

    def models(self, members: Bools) -> list[Model]:
        groups = self.groups
        return [model.clustered(groups) for model in self.submodels.models(members)]


Searcher = Callable[[Universe], Task["SearchedSet"]]


class SearchedSet(CandidateSet):
    is_search = True
    resamples_at_once = 5

    def __init__(
        self, search: Searcher, universe: Universe, membership: Bools, loglik: Floats, k: Floats
    ) -> None:
        self._search = search
        self._universe = universe
        self._submodels = universe.submodels
        self.membership = membership
        self.loglik = loglik
        self.k = k
        self.terms = universe.submodels.labels
        self.hierarchy = Hierarchy()
        self.clustered = universe.declared is not None
        self._built: dict[int, Model] = {}

    def declaring(self, groups: Ints | None) -> "SearchedSet":
        universe = replace(self._universe, declared=groups)
        if self.path is not None:
            # Its steps are tested, and may be chosen, by tests that allow for the groups.
            return complete(self._search(universe))
        twin = copy(self)
        twin._universe = universe
        twin.clustered = groups is not None
        twin._built = {}
        vars(twin).pop("representatives", None)
        return twin

    @cached_property
    def representatives(self) -> dict[str, Model]:  # type: ignore[override]
        """The full model, or the largest in the set if the full one cannot be fitted."""
        full = self._submodels.full
        too_large = full.k >= self._submodels.n and not full.response.discrete
        if (full.failure or too_large) and not np.isnan(self.loglik).all():
            largest = np.lexsort((self.loglik, np.where(np.isnan(self.loglik), -1, self.k)))[-1:]
            return {self.names(largest)[0]: self.models(largest)[0]}
        return {self._universe.naming.names(np.ones((1, len(self.terms)), dtype=bool))[0]: full}

    @cached_property
    def scale(self) -> Any:  # type: ignore[override]
        return common_scale(self.representatives)

    @property
    def notes(self) -> Sequence[str]:  # type: ignore[override]
        return self._universe.notes

    def names(self, indices: Ints) -> Any:
        return self._universe.naming.names(self.membership.T.take(indices, axis=1).T)

    def _member_named(self, name: object) -> Bools | None:
        with suppress(NbselectError):
            left, right = parse_formula(name)
            asked = {term_key(":".join(term)) for term in expand(right, [], lambda _: None).terms}
            member = np.array([term_key(term) in asked for term in self.terms], dtype=bool)
            if member.sum() == len(asked) and left.text == self._universe.naming.left:
                return member
        return None

    def index(self, name: object) -> int:
        member = self._member_named(name)
        matches = np.full(len(self), member is not None)
        for column, wanted in zip(
            self.membership.T, () if member is None else member, strict=False
        ):
            matches &= column == wanted
        if not matches.any():
            example = self.names(np.array([len(self) - 1]))[0]
            raise UnknownCandidate(
                f"There is no candidate {name!r}. Names are formulas, such as {example!r}."
            )
        return int(matches.argmax())

    def named(self, name: str) -> Model:
        """Also for a submodel that only a resample's search has reached."""
        return self._submodels.models(np.array([self._member_named(name)]))[0]

    def terms_of(self, name: str) -> list[str]:
        member = self._member_named(name)
        assert member is not None
        return list(compress(self.terms, member))

    def representing(self, indices: Ints) -> Mapping[str, Model]:
        return self.representatives

    def entangled(self, indices: Ints) -> set[str]:
        """Only where columns are aliased or recoded; the leading models show which."""
        if self._submodels.keep_columns:
            return set()
        leading = indices[np.argsort(self.k[indices] - self.loglik[indices])[:_MODELS_KEPT]]
        models = dict(zip(self.names(leading), self.models(leading), strict=True))
        return Identities(models).entangled(models)

    def models(self, indices: Ints) -> list[Model]:
        built = self._built if len(self._built) < _MODELS_KEPT else {}
        missing = [index for index in indices.tolist() if index not in built]
        self._built = built = built | dict(
            zip(missing, self._universe.models(self.membership[missing]), strict=True)
        )
        return [built[index] for index in indices.tolist()]

    def detailed(self, values: Floats) -> Ints:
        if len(self) <= LEADING:
            return np.arange(len(self))
        return np.sort(np.argpartition(values, LEADING)[:LEADING])

    def on_rows(self, draw: Draw, *, relearn: bool = False) -> "SearchedSet":
        """The same search, made again on other rows."""
        submodels, rows = self._submodels, draw.rows
        if relearn and submodels.whole_design.relearn:
            scope = submodels.scope.relearned(rows, submodels.terms.nodes)
            submodels = submodels_of(submodels.terms, scope, submodels.whole_distribution)
        if relearn:
            distribution = submodels.whole_distribution.relearned(rows)
            submodels = replace(submodels, whole_distribution=distribution)
        universe = replace(self._universe, submodels=submodels.on_rows(draw), n_jobs=None)
        return complete(self._search(universe))

    def competing(self, criterion: Criterion, switched_off: Bools) -> Floats:
        """Criterion values, with NaN for the submodels that are rows of `switched_off`."""
        values = criterion(self.loglik, self.k, self._submodels.n)
        if len(switched_off):
            values[np.isin(_packed(self.membership), _packed(switched_off))] = np.nan
        return values

    def winners(
        self, resamples: Resamples, criterion: Criterion, active: Bools
    ) -> list[str | None]:
        names: list[str | None] = []
        for member in range(len(resamples)):
            candidate_set = self.on_rows(resamples.draw(member))
            best = candidate_set.chosen(
                candidate_set.competing(criterion, self.membership[~active])
            )
            names.append(None if best is None else candidate_set.names(np.array([best]))[0])
        return names

    def held_out(
        self, indices: Ints, rows: Ints, densities: bool
    ) -> Iterator[tuple[Ints, HeldOut]]:
        """Predictions of some of the original rows, a batch of models at a time."""
        submodels = self._submodels
        assert submodels.rows is not None
        y = submodels.whole_distribution.response.take(rows[None])
        sides = submodels.whole_distribution.take(rows).sides
        if not submodels.score_together:
            for at in indices[:, None]:
                whole = submodels.whole_design_of(self.membership[at[0]])
                held = submodels.models(self.membership[at])[0].score(whole.take(rows), y, sides)
                distribution = submodels.whole_distribution
                parts = [whole, distribution.response, *distribution.sides]
                cells = (codes for part in parts if part for codes in part.cells.values())
                held.unpredictable &= unseen(cells, submodels.rows, rows)
                yield at, held
            return
        for positions, held in submodels.scored(self.membership[indices], rows, densities):
            yield indices[positions], held

    @property
    def _batched(self) -> bool:
        """Whether standard errors can be had in batches; a jackknife is a batch by itself."""
        return self._submodels.predict_together and not self.clustered

    def batches(self, indices: Ints) -> Iterator[tuple[Ints, Model | SubmodelFits, Model]]:
        submodels = self._submodels
        # A few models are asked one by one, so that new rows need no column that they all lack.
        if not self._batched or (
            len(indices) <= _MODELS_KEPT and not self.membership[indices].any(axis=0).all()
        ):
            yield from super().batches(indices)
            return
        replay = Replay(submodels)
        for batch in submodels.batches(self.membership[indices]):
            at = indices[batch.positions]
            yield at, SubmodelFits(replay, batch, self.membership[at]), submodels.full

    def coefficients(self, indices: Ints) -> Iterator[Estimates]:
        submodels = self._submodels
        if not self._batched or submodels.full.warm_start is None:
            yield from super().coefficients(indices)
            return
        parts = submodels.full.parts
        others = len(parts.names) - len(submodels.design.names)
        for batch in submodels.batches(self.membership[indices]):
            at = indices[batch.positions]
            value = parts.coefficients(batch.parameters[:, : parts.basis.rank], batch.nuisance)
            root = submodels.covariance_root(batch)
            se = np.linalg.norm(parts.to_coefficients[:, : root.shape[1]] @ root, axis=2)
            present = submodels.columns(self.membership[at])
            present = np.pad(present, [(0, 0), (0, others)], constant_values=True)
            df = submodels.residual_df(batch)[:, None]
            yield Estimates(at, value, se, df, parts.names, parts.terms, present)


def _packed(members: Bools) -> Any:
    """Each submodel as one string of bytes."""
    bits = np.ascontiguousarray(np.packbits(members, axis=1))
    return bits.view(f"S{bits.shape[1]}").ravel()
