"""The protocol between model kinds and selection, which sees nothing else of them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect.data.table import Table
from nbselect.families.links import Link
from nbselect.formula.design import INTERCEPT, Design
from nbselect.formula.response import Response
from nbselect.linalg.basis import Basis
from nbselect.linalg.holdouts import Holdouts
from nbselect.models.confidence import Confidence
from nbselect.models.covariance import Covariance
from nbselect.models.structure import Structure

NO_FINITE_MEAN = "has an infinite or impossible mean"


@dataclass(frozen=True)
class Wanted:
    """What to compute for held-out rows beside their means."""

    densities: bool = True
    training_loglik: bool = False


@dataclass(eq=False)
class HeldOut:
    """Predictions shaped like `Holdouts.rows`, and one flag or figure for each training set."""

    mean: Floats
    log_density: Floats | None = None
    sd: Floats | None = None
    """Given when predictions are normal, so that a transform can be undone."""
    unpredictable: Bools = field(init=False)
    """Rows whose prediction hinges on a parameter that the training set leaves open."""
    failed: Bools = field(init=False)
    separated: Bools = field(init=False)
    loglik: Floats = field(init=False)
    aliased: Ints = field(init=False)
    """How many parameters the training set loses."""

    def __post_init__(self) -> None:
        members = len(self.mean)
        self.unpredictable = np.zeros(self.mean.shape, dtype=bool)
        self.failed, self.separated = np.zeros((2, members), dtype=bool)
        self.loglik = np.full(members, np.nan)
        self.aliased = np.zeros(members, dtype=np.intp)

    @classmethod
    def blank(cls, holdouts: Holdouts, *, normal: bool = False) -> "HeldOut":
        """To be filled one training set at a time."""
        mean, log_density, sd = np.full((3, *holdouts.rows.shape), np.nan)
        return cls(mean, log_density, sd if normal else None)

    def put(self, member: int, single: "HeldOut") -> None:
        for name, array in vars(self).items():
            if array is not None:
                array[member] = getattr(single, name)[0]


@dataclass(frozen=True, eq=False)
class Refits:
    """Fits to a batch of resamples."""

    loglik: Floats
    """NaN where the fit failed."""
    k: Floats
    coefficients: Floats
    nuisance: Floats
    diverged: Bools
    """Shaped like `coefficients`: those with no finite estimate."""

    @classmethod
    def joined(cls, parts: Sequence["Refits"]) -> "Refits":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


class VarianceError(NamedTuple):
    """The maximum-likelihood variance, times `correction`, is the true one times chi2 / df."""

    df: float
    correction: float = 1.0


@dataclass(frozen=True, eq=False)
class Prediction:
    """On the scale of the model's own left side. Rows that cannot be predicted are NaN."""

    mean: Floats
    se: Floats | None = None
    sd: Floats | float | None = None
    confidence: Confidence | None = None
    impossible: Bools | bool = False
    """Rows whose mean lies beyond what the family allows. It is given as the nearest that does."""
    variance_error: VarianceError | None = None

    @classmethod
    def symmetric(cls, link: Link, mean: Floats, se: Floats, df: Floats | float) -> "Prediction":
        """With intervals that are symmetric on the scale of `link`."""
        centre = link.predictor(mean)
        confidence = Confidence.symmetric(link, centre, se / np.abs(link.slope(centre)), df)
        return cls(mean, se, confidence=confidence)

    @property
    def possible_mean(self) -> Floats:
        return np.where(self.impossible, np.nan, self.mean)


@dataclass(frozen=True, eq=False)
class Coefficients:
    names: list[str]
    estimate: Floats
    """NaN for an aliased column."""
    root: Floats
    """root @ root.T is the covariance. A row is NaN where there is no standard error."""
    df: float = np.inf
    """Of the t distribution."""
    terms: list[str] = field(default_factory=list)
    """The term of each, if the model is made of terms."""
    labels: list[str] = field(default_factory=list)
    """More telling names for display, where R's are cryptic."""
    clustered: bool = False
    """Whether `root` is from leaving out each of df + 1 groups."""

    @classmethod
    def in_basis(
        cls, design: Design, basis: Basis, theta: Floats, covariance: Covariance
    ) -> "Coefficients":
        estimate = basis.coefficients(theta)
        root = covariance.of(basis.coefficients(np.eye(basis.rank)).T)
        estimate[basis.dropped] = root[basis.dropped] = np.nan
        df = float(covariance.df)
        return cls(design.names, estimate, root, df, design.terms, clustered=covariance.clustered)


@dataclass(frozen=True, eq=False)
class Diagnostics:
    residuals: Floats
    standardized: Floats
    """Standard normal if the model holds."""
    kind: str = "Residual"
    leverage: Floats | None = None
    influence: Floats | None = None
    """Cook's distance."""
    predictor: Floats | None = None
    """Log time, for lifetime models, whose means can be infinite."""


class Model(ABC):
    """A candidate fitted to the common rows."""

    description: str
    response: Response
    notes: list[str]
    basis: Basis
    eta: Floats
    """The fitted predictor, which moves within `basis`. An estimator has neither."""
    origin_notes: tuple[str, ...] = ()
    """How it differs from the object that the user handed over."""
    k: float = np.nan
    loglik: float = np.nan
    failure: str | None = None
    least_squares = False
    has_likelihood = True
    has_density = True
    """Whether a held-out row has a predictive density of its own."""
    has_mean = True
    is_normal = False
    is_lifetime = False
    batched = True
    """False if each training set is a separate call into another library."""
    closed_form = False
    """Whether the cost of a training set depends only on the rows that it leaves out."""
    groups: Ints | None = None
    """Rows that must be held out together."""
    clusters: Ints | None = None
    """Declared groups that it has no random effect for, and is made robust to."""
    mean_range = (-np.inf, np.inf)
    structure: Structure | None = None
    assumes_no_overdispersion = False
    may_stop_short = True
    """False if the likelihood has one peak, which the solver is sure to reach."""

    @property
    def cells(self) -> dict[str, Ints]:
        """Levels, interaction cells and classes that every training set should hold."""
        return self.response.cells

    @property
    def terms(self) -> list[str]:
        return []

    @property
    def learns_bases(self) -> bool:
        """Whether its columns depend on the rows as a whole, as a spline's do through its knots."""
        return False

    def allows_for(self, groups: Ints) -> bool:
        """Whether its own random effects cover the likeness of rows within `groups`."""
        return self.groups is not None and lies_within(groups, self.groups)

    def clustered(self, groups: Ints | None) -> Self:
        """The same fit, with errors that allow for `groups`; with None, model-based ones."""
        if groups is not None and self.allows_for(groups):
            groups = None
        if groups is self.clusters:
            return self
        twin = copy(self)
        twin.clusters = groups
        vars(twin).pop("covariance", None)
        return twin

    @abstractmethod
    def held_out(self, holdouts: Holdouts, wanted: Wanted) -> HeldOut:
        """Fit each training set and predict the rows that it leaves out."""

    @abstractmethod
    def fitted(self) -> Prediction: ...

    @abstractmethod
    def predict(self, table: Table) -> Prediction: ...

    @abstractmethod
    def diagnostics(self) -> Diagnostics: ...

    @abstractmethod
    def coefficients(self) -> Coefficients: ...

    @cached_property
    def covariance(self) -> Covariance:
        raise NotImplementedError

    def parameters(self) -> dict[str, float]:
        """Estimated scales and shapes."""
        return {}

    def training_log_loss(self) -> float:
        return -self.loglik / len(self.response.values)

    def pearson_chi_square(self) -> float:
        raise NotImplementedError

    def look_for(self, rival: "Model") -> None:  # noqa: B027
        """A smaller model fits better: search harder for whether it is a special case."""

    def restart_from(self, nested: "Model") -> None:  # noqa: B027
        """Search again from a nested model's fit, if the likelihood can have several peaks."""

    def refit(self, counts: Floats) -> Refits:
        """Fit to resamples, each a row of how often every observation is drawn."""
        raise NbselectError(f"this kind of model ({self.description}) cannot be bootstrapped.")

    def predict_refits(self, table: Table, coefficients: Floats, nuisance: Floats) -> Prediction:
        """One row of means for each of some `Refits`."""
        raise NotImplementedError

    def hinges_on_one(self, units: Ints, table: Table | None = None) -> Bools | bool:
        """Which coefficients, or means of new rows, depend on what only one unit determines.

        Resampling cannot show their error: that unit is fitted exactly, or it is absent.
        """
        return False

    def survival(self, table: Table, times: Floats) -> Floats:
        """P(T > time), shaped (times, rows), for lifetime models."""
        raise NotImplementedError


class TermsModel(Model):
    """A model whose predictors are the terms of a design."""

    design: Design

    @property
    def cells(self) -> dict[str, Ints]:
        return self.design.cells | self.response.cells

    @property
    def learns_bases(self) -> bool:
        return self.design.relearn is not None

    @property
    def terms(self) -> list[str]:
        return [term for term in dict.fromkeys(self.design.terms) if term != INTERCEPT]


def lies_within(inner: Ints, outer: Ints) -> bool:
    """Whether each group of `inner` is part of one group of `outer`."""
    return len(np.unique(inner * len(inner) + outer)) == len(np.unique(inner))


def scatter(values: Floats, rows: Bools) -> Floats:
    """Place values for some rows among NaN for the others."""
    if rows.all():
        return values
    full = np.full((*values.shape[:-1], len(rows)), np.nan)
    full[..., rows] = values
    return full
