"""The fitted candidates of a comparison, however they were produced."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect.inference.candidates.scale import Scale
from nbselect.inference.criteria import Criterion
from nbselect.inference.testing.clustered import with_clustered_tests
from nbselect.inference.testing.likelihood_ratio import nested_tests
from nbselect.inference.testing.nesting import Hierarchy
from nbselect.models.model import Model
from nbselect.models.results.estimates import Coefficients
from nbselect.models.results.resamples import Resamples
from nbselect.models.submodel_fits import SubmodelFits


@dataclass(frozen=True, eq=False)
class Estimates:
    """Of some coefficients under some models, shaped (models, coefficients)."""

    indices: Ints
    value: Floats
    se: Floats
    df: Floats
    """Of the t distributions; one column if it is the same for all coefficients."""
    names: Sequence[str]
    terms: Sequence[str]
    present: Bools

    def of_models(self, models: Bools) -> "Estimates":
        value, se, df = self.value[models], self.se[models], self.df[models]
        present = self.present[models]
        return Estimates(self.indices[models], value, se, df, self.names, self.terms, present)


class CandidateSet(ABC):
    k: Floats
    loglik: Floats
    """On the common scale."""
    scale: Scale
    hierarchy: Hierarchy
    representatives: Mapping[str, Model]
    """Models that between them show every response, family and cell in the set."""
    terms: list[str]
    membership: Bools
    """Shaped (models, terms)."""
    notes: Sequence[str] = ()
    origin_notes: Mapping[str, Sequence[str]] = MappingProxyType({})
    """By name: how a fit differs from the object that the user handed over."""
    path: pd.DataFrame | None = None
    is_search = False
    clustered: bool
    """Whether groups were declared."""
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
    def winners(
        self, resamples: Resamples, criterion: Criterion, active: Bools
    ) -> list[str | None]:
        """The name that the whole selection picks in each resample."""

    @abstractmethod
    def declaring(self, groups: Ints | None) -> "CandidateSet":
        """The set as it would be had these groups been declared, or none."""

    def named(self, name: str) -> Model:
        return self.models(np.array([self.index(name)]))[0]

    @abstractmethod
    def terms_of(self, name: str) -> list[str]:
        """Those of `terms` that a model holds."""

    def spelled(self, name: str, own: Coefficients) -> Coefficients:
        """A model's coefficients, under names that mean the same throughout the set."""
        return own

    @abstractmethod
    def entangled(self, indices: Ints) -> set[str]:
        """Coefficients that some of these models lack in name only."""

    def representing(self, indices: Ints) -> Mapping[str, Model]:
        """Models that between them show every response and family among these."""
        return dict(zip(self.names(indices), self.models(indices), strict=True))

    def detailed(self, values: Floats) -> Ints:
        """The models that get tests, notes and cross-validation."""
        return np.arange(len(self))

    def chosen(self, values: Floats) -> int | None:
        return None if np.isnan(values).all() else int(np.nanargmin(values))

    def tests(self, indices: Ints, c_hat: float | None) -> pd.DataFrame:
        models = dict(zip(self.names(indices), self.models(indices), strict=True))
        logliks = dict(zip(models, self.loglik[indices], strict=True))
        tests = nested_tests(self.hierarchy, models, logliks, c_hat)
        return with_clustered_tests(tests, models) if self.clustered else tests

    def batches(self, indices: Ints) -> Iterator[tuple[Ints, Model | SubmodelFits, Model]]:
        """One model or a batch of them at a time, with a model that is of the same kind."""
        for at, _, model in self._one_by_one(indices):
            yield at, model, model

    def coefficients(self, indices: Ints) -> Iterator[Estimates]:
        for at, name, model in self._one_by_one(indices):
            own = self.spelled(name, model.coefficients())
            se = own.se
            present = ~np.isnan(own.estimate)
            # Where the model itself gives no error, the estimate is wherever the solver stopped.
            plain = model.clustered(None).coefficients() if own.clustered else own
            estimate = np.where(np.isnan(plain.se), np.nan, own.estimate)
            yield Estimates(
                at,
                estimate[None],
                se[None],
                np.atleast_2d(own.satterthwaite(np.eye(len(se))) if own.satterthwaite else own.df),
                own.names,
                own.terms,
                present[None],
            )

    def _one_by_one(self, indices: Ints) -> Iterator[tuple[Ints, str, Model]]:
        for at in indices[:, None]:
            yield at, self.names(at)[0], self.models(at)[0]


class UnknownCandidate(NbselectError, KeyError):
    __str__ = ValueError.__str__
