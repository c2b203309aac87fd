"""The protocol between the kinds of model and the layers above, which see nothing else of them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from types import MappingProxyType
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect.data.table import Table
from nbselect.formula.design import Design
from nbselect.formula.groupings import lies_within
from nbselect.formula.level_columns import LevelColumns
from nbselect.formula.parts import is_intercept
from nbselect.formula.response import Response
from nbselect.linalg.basis import Basis
from nbselect.linalg.holdouts import Holdouts
from nbselect.models.results.covariance import Covariance
from nbselect.models.results.effects import GroupEffects, SmoothCurve, VarianceComponent
from nbselect.models.results.estimates import Coefficients, Diagnostics
from nbselect.models.results.linearised import Linearised
from nbselect.models.results.prediction import Prediction
from nbselect.models.results.refits import HeldOut, Refits, Wanted, brier_scores
from nbselect.models.results.resamples import Resamples
from nbselect.models.structure import Structure


class Cost(Enum):
    """Of fitting one more training set."""

    CLOSED_FORM = auto()
    """It depends only on the rows that are left out."""
    BATCHED = auto()
    SEPARATE = auto()
    """Each is a fit from scratch, or a call into another library."""


@dataclass(frozen=True)
class Traits:
    """What decides which criteria, losses, tests and plots suit a model."""

    likelihood: bool = True
    density: bool = True
    """Whether a held-out row has a predictive density of its own."""
    mean: bool = True
    least_squares: bool = False
    unit_dispersion: bool = False
    """Whether the mean fixes the variance, so that the data can be overdispersed."""
    lifetime: bool = False


class Model(ABC):
    """A candidate fitted to the common rows. It never changes once it is made."""

    description: str
    response: Response
    notes: list[str]
    traits = Traits()
    k: float = np.nan
    loglik: float = np.nan
    failure: str | None = None
    design: Design | None = None
    """If its predictor is a sum of terms."""
    structure: Structure | None = None
    """Its model space, from which nesting follows."""
    groupings: Mapping[str, Ints] = MappingProxyType({})
    """Each row's level in the grouping of each random effect, by the grouping's name."""

    @property
    def is_wide(self) -> bool:
        """Whether it has too many coefficients for a matrix of their covariances."""
        columns = self.design and self.design.columns
        return isinstance(columns, LevelColumns) and not columns.can_be_dense

    @property
    def designs(self) -> dict[str, Design]:
        """Of all its parts, by name, in the order of its coefficients and with their names."""
        return {"": self.design} if self.design else {}

    @property
    def terms(self) -> list[str]:
        owners = [term for design in self.designs.values() for term in design.terms]
        return [term for term in dict.fromkeys(owners) if not is_intercept(term)]

    @property
    def is_mixed(self) -> bool:
        """Whether any part has random effects or smooths."""
        return any(design.is_mixed for design in self.designs.values())

    @property
    def cells(self) -> dict[str, Ints]:
        """Levels, interaction cells and classes that every training set should hold."""
        cells = (cell for design in self.designs.values() for cell in design.cells.items())
        return dict(cells) | self.response.cells

    def cost(self, *, relearn: bool = False) -> Cost:
        """`relearn` says that bases are to be built from each training set."""
        return Cost.SEPARATE

    def cost_without(self, held: int, *, relearn: bool = False) -> Cost:
        """Where each training set lacks about `held` rows."""
        return self.cost(relearn=relearn)

    @abstractmethod
    def held_out(self, holdouts: Holdouts, wanted: Wanted) -> HeldOut:
        """Fit each training set and predict the rows that it leaves out."""

    @abstractmethod
    def fitted(self) -> Prediction: ...

    @abstractmethod
    def predict(self, table: Table) -> Prediction: ...

    def linearised(self, table: Table, *, new_groups: bool = False) -> Linearised:
        """`new_groups` takes every row as of groups that the fit has not seen."""
        raise NbselectError(f"this kind of model ({self.description}) predicts no distribution.")

    @abstractmethod
    def diagnostics(self) -> Diagnostics: ...

    @abstractmethod
    def coefficients(self) -> Coefficients: ...

    def parameters(self) -> dict[str, float]:
        """Estimated scales and shapes."""
        return {}

    def parameter_estimates(self) -> Coefficients:
        """Its `parameters`, with a root whose first columns are those of its coefficients'."""
        return Coefficients([], np.zeros(0), np.zeros((0, 1)))

    def statistics(self) -> dict[str, float]:
        """Those that it has of the deviance, sigma and the shares of variance explained."""
        return {}

    def refit_to(self, resamples: Resamples) -> Refits:
        return refittable(self).refit(resamples.counts)

    def training_log_loss(self) -> float:
        return -self.loglik / len(self.response.values)

    def training_brier(self) -> float:
        """For a response of more than two classes."""
        classes = self.fitted().classes
        return (
            float(brier_scores(classes.values, self.response.codes).mean()) if classes else np.nan
        )

    def clustered(self, groups: Ints | None) -> Self:
        """The same fit, with errors that allow for `groups`; with None, model-based ones."""
        return self

    def improved_by(self, smaller: "Model", *, nested: bool) -> Self:
        """A smaller model fits better, so this one may have stopped short: try again from there."""
        return self

    def _copy(self) -> Self:
        """To change before anyone else sees it."""
        twin = copy(self)
        for name in list(vars(twin)):
            if isinstance(getattr(type(twin), name, None), cached_property):
                del vars(twin)[name]
        return twin

    def with_loglik(self, loglik: float, failure: str | None = None) -> Self:
        twin = copy(self)
        twin.loglik = loglik
        twin.failure = failure
        return twin


class LikelihoodModel(Model):
    """One whose estimates have a covariance: any but an estimator."""

    basis: Basis
    eta: Floats
    """The fitted predictor."""
    clusters: Ints | None = None
    """Declared groups that it has no random effect for, and is made robust to."""

    @property
    def fixed_eta(self) -> Floats:
        """The part of `eta` that moves within `basis`."""
        return self.eta

    @cached_property
    def covariance(self) -> Covariance:
        if self.clusters is None:
            return self._model_based_covariance()
        return self._jackknife(self.clusters)

    @abstractmethod
    def _model_based_covariance(self) -> Covariance: ...

    @abstractmethod
    def _jackknife(self, groups: Ints) -> Covariance: ...

    def clustered(self, groups: Ints | None) -> Self:
        if groups is not None and any(lies_within(groups, own) for own in self.groupings.values()):
            groups = None
        if groups is self.clusters:
            return self
        twin = copy(self)
        twin.clusters = groups
        vars(twin).pop("covariance", None)
        return twin

    def shape_restrictions(self, special: Structure) -> tuple[Floats, Floats] | None:
        """How far its shapes lie from a special case's, and their gradient; None if unknown."""
        return None


@runtime_checkable
class Refittable(Protocol):
    """What the bootstrap needs."""

    def refit(self, counts: Floats) -> Refits:
        """Fit to resamples, each a row of how often every observation is drawn."""

    def predict_refits(self, table: Table, coefficients: Floats, nuisance: Floats) -> Prediction:
        """One row of means for each of some `Refits`."""

    def parameters_of(self, nuisance: Floats) -> dict[str, Floats]:
        """The constant scales and shapes of some `Refits`, as users know them."""

    def hinges_on_one(self, units: Ints, table: Table | None = None) -> Bools | bool:
        """Which coefficients, or means of new rows, depend on what only one unit determines.

        Resampling cannot show their error: that unit is fitted exactly, or it is absent.
        """


@runtime_checkable
class Dispersion(Protocol):
    """What c-hat needs."""

    def at_unit_dispersion(self) -> Model | None:
        """The same mean in the family whose variance it fixes, if that can show overdispersion."""

    def pearson_chi_square(self) -> float: ...


@runtime_checkable
class Multilevel(Protocol):
    """A model with random effects or smooths."""

    @property
    def edf(self) -> dict[str, float]:
        """Each smooth's effective degrees of freedom."""

    def group_effects(self) -> dict[str, GroupEffects]: ...

    def variance_components(self) -> dict[str, VarianceComponent]: ...

    def smooths(self) -> list[SmoothCurve]: ...

    def by_reml(self) -> Model: ...


@runtime_checkable
class Wrapped(Protocol):
    """A model that is another library's object."""

    @property
    def estimator(self) -> Any: ...

    @property
    def tuned(self) -> dict[str, Any]:
        """The settings that its inner search chose."""


@runtime_checkable
class Approximated(Protocol):
    """A model whose marginal likelihood may be by Laplace's method or by quadrature."""

    @property
    def is_approximate(self) -> bool: ...

    @property
    def has_one_scalar_effect(self) -> bool: ...

    def gain_with(self, nodes: int) -> float:
        """About how far the maximum would rise under quadrature."""

    def with_nodes(self, nodes: int) -> Model: ...


def clusters_of(model: Model) -> Ints | None:
    return model.clusters if isinstance(model, LikelihoodModel) else None


def refittable(model: Model) -> Refittable:
    if not isinstance(model, Refittable):
        raise NbselectError(f"this kind of model ({model.description}) cannot be bootstrapped.")
    return model
