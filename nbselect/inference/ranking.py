"""Criterion values, weights, and the doubts that go with each model."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import counted, quoted
from nbselect.inference.candidates.candidate_set import CandidateSet
from nbselect.inference.criteria import Criterion, akaike_weights, differences
from nbselect.models.model import Model
from nbselect.models.random_structure import variances_at_zero
from nbselect.models.structure import same

# Past this difference a model has little support, so there is nothing to warn about.
_PLAUSIBLE = 7.0
_TIE = 1e-6


class Ranking:
    def __init__(
        self,
        candidate_set: CandidateSet,
        criterion: Criterion,
        n: int,
        active: Bools,
        members: Bools | None = None,
    ) -> None:
        self.candidate_set = candidate_set
        self.criterion = criterion
        self.n = n
        self.active = active
        self.members = members
        """The models that a subset kept, whether or not they are switched on."""
        self.values = criterion(candidate_set.loglik, candidate_set.k, n)
        self.mixture = self._mixture()
        self.competing = np.where(active & (self.mixture is None), self.values, np.nan)
        """The values that are ranked; NaN for the other models."""
        self.delta = differences(self.competing)
        self.weight = akaike_weights(self.competing)
        self._tests: pd.DataFrame | None = None
        self.best = None if np.isnan(self.competing).all() else int(np.nanargmin(self.competing))

    def _mixture(self) -> str | None:
        kinds: dict[str, list[str]] = {}
        for name, model in self.candidate_set.representing(np.flatnonzero(self.active)).items():
            if model.traits.likelihood and not model.failure:
                kinds.setdefault(model.response.measure, []).append(name)
        if len(kinds) < 2:
            return None
        first, *others = (f"{kind} ({quoted(kinds[kind])})" for kind in sorted(kinds, reverse=True))
        return (
            f"{first[0].upper()}{first[1:]} cannot be compared with {' or '.join(others)}, so "
            "there are no weights and the ranking is by cross-validation."
        )

    def require_weights(self, purpose: str) -> int:
        """The best model's index."""
        if self.best is None:
            reason = self.mixture or f"No candidate has a value of {self.criterion.name}."
            raise NbselectError(f"{purpose} needs model weights. {reason}")
        return self.best

    @cached_property
    def ranked(self) -> Ints:
        """The models that have a weight, best first."""
        indices = np.flatnonzero(~np.isnan(self.competing))
        return indices[
            np.argsort(self.competing[indices], kind="stable" if len(indices) < 10_000 else None)
        ]

    @cached_property
    def cum_weight(self) -> Floats:
        running = np.full(len(self.candidate_set), np.nan)
        running[self.ranked] = np.minimum(np.cumsum(self.weight[self.ranked]), 1)
        return running

    @cached_property
    def importance(self) -> list[float]:
        """The summed weight of the models that hold each of the set's terms."""
        weights = np.nan_to_num(self.weight)
        return [min(float(weights @ column), 1.0) for column in self.candidate_set.membership.T]

    def confidence_set(self, level: float) -> Ints:
        self.require_weights("A confidence set")
        short = np.count_nonzero(self.cum_weight < level - 1e-12) if level < 1 else len(self.ranked)
        return self.ranked[: short + 1]

    @cached_property
    def detailed(self) -> dict[int, Model]:
        indices = self.candidate_set.detailed(np.where(self.active, self.values, np.nan))
        if self.members is not None and self.candidate_set.is_search:
            indices = indices[self.members[indices]]
        return dict(zip(indices.tolist(), self.candidate_set.models(indices), strict=True))

    @cached_property
    def names(self) -> dict[int, str]:
        return dict(
            zip(self.detailed, self.candidate_set.names(np.array(list(self.detailed))), strict=True)
        )

    @property
    def search_note(self) -> str | None:
        if not self.candidate_set.is_search:
            return None
        count = len(self.detailed)
        scope = f"cover the {count} leading models only, and " if self.active.sum() > count else ""
        return (
            f"Tests and cross-validation {scope}carry selection bias from the search that found "
            "the models. selection_error() cross-validates the search itself."
        )

    def tests(self, c_hat: float | None) -> pd.DataFrame:
        if self._tests is None:
            indices = np.array([i for i in self.detailed if self.active[i]], dtype=np.intp)
            self._tests = self.candidate_set.tests(indices, c_hat)
        return self._tests

    @cached_property
    def remarks(self) -> dict[int, list[str]]:
        twins = self._twins()
        return {
            index: self._remarks_on(index, model, twins) for index, model in self.detailed.items()
        }

    def _remarks_on(self, index: int, model: Model, twins: Mapping[int, int]) -> list[str]:
        origin = self.candidate_set.origin_notes.get(self.names[index], ())
        if model.failure:
            return [f"Failed: {model.failure}", *origin]
        remarks = [*model.notes, *origin]
        if not model.traits.likelihood:
            remarks.append("Cross-validation only: it has no likelihood.")
        elif np.isnan(self.values[index]):
            remarks.append(self.undefined_note)
        if index in twins:
            remarks.append(
                f"Duplicate: the same model as {self.names[twins[index]]!r}, "
                "so that model's weight counts twice."
            )
        elif self.best in self.detailed and 0 < self.delta[index] < _PLAUSIBLE:
            best = self.detailed[self.best]
            # Near the best, yet gaining less than even AIC charges for the extra parameters.
            idle = (
                self.candidate_set.loglik[index] - self.candidate_set.loglik[self.best]
                < (model.k - best.k) * self.criterion.c_hat
            )
            if idle and self.candidate_set.hierarchy.nesting(best, model):
                added = counted(int(model.k - best.k), "uninformative parameter")
                remarks.append(f"Close only because it is {self.names[self.best]!r} plus {added}.")
        return remarks

    @property
    def undefined_note(self) -> str:
        return f"{self.criterion.name} is undefined: there are too few rows for its parameters."

    def _twins(self) -> dict[int, int]:
        """Each duplicate, and the first model that it repeats."""
        indices = np.array(
            [
                i
                for i in self.detailed
                if self.active[i] and np.isfinite(self.candidate_set.loglik[i])
            ],
            dtype=np.intp,
        )
        loglik = self.candidate_set.loglik[indices]
        k = self.candidate_set.k[indices]
        tied = np.tril((np.abs(loglik[:, None] - loglik) < _TIE) & (k[:, None] == k), -1)
        twins: dict[int, int] = {}
        for later, earlier in indices[np.argwhere(tied)].tolist():
            if later not in twins and self._are_one_model(later, earlier):
                twins[later] = earlier
        return twins

    def _are_one_model(self, one: int, other: int) -> bool:
        """Different random effects give the same fit where their variances are zero."""
        a, b = (
            own.random_effects if (own := self.detailed[i].structure) else () for i in (one, other)
        )
        if variances_at_zero(a, b) != 0 or variances_at_zero(b, a) != 0:
            return False

        def means(index: int) -> Floats:
            fitted = self.detailed[index].fitted()
            if fitted.classes and len(fitted.classes.names) > 2:
                return np.asarray(fitted.classes.values[np.argsort(fitted.classes.names)])
            return self.candidate_set.scale.conversion(self.names[index]).prediction(fitted).mean

        return same(means(one), means(other), tolerance=1e-5)
