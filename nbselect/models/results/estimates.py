"""A fit's coefficients and residuals."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.formula.design import Design
from nbselect.linalg.basis import Basis
from nbselect.models.results.covariance import Covariance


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
    satterthwaite: Callable[[Floats], Floats] | None = None
    """The degrees of freedom of each row of some contrasts, if they take the place of `df`."""
    own_se: Floats | None = None
    """The standard errors, if there are too many for `root` to hold the covariances of all."""

    @property
    def se(self) -> Floats:
        if self.own_se is not None:
            return self.own_se
        return np.asarray(np.hypot.reduce(self.root, axis=-1, initial=0.0))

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
