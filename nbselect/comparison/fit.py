"""One candidate's fit, as users see it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import NbselectError, blaming, quiet
from nbselect._utils.phrases import named_rows
from nbselect.data.table import Table
from nbselect.formula.design import INTERCEPT
from nbselect.inference.candidates.sample import Sample
from nbselect.inference.candidates.scale import Conversion
from nbselect.inference.testing.wald import wald_test
from nbselect.models.model import Model
from nbselect.models.results.estimates import Coefficients, Diagnostics
from nbselect.models.results.prediction import Prediction


class Fit:
    def __init__(
        self,
        name: str,
        model: Model,
        conversion: Conversion,
        sample: Sample,
        se_factor: float,
    ) -> None:
        self.name, self.description, self.failure = name, model.description, model.failure
        self.log_jacobian = conversion.log_jacobian
        self.k, self.loglik = model.k, model.loglik + conversion.log_jacobian
        self._any_model, self._conversion = model, conversion
        self._labels, self._distinct = sample.rows.labels[sample.distinct], sample.distinct
        self._se_factor = se_factor

    def __repr__(self) -> str:
        heading = f"{self.name}: {self.description}"
        body = self.failure or self.coefficients.to_string(float_format="{:.4g}".format)
        return f"{heading}\n{body}"

    @property
    def model(self) -> Model:
        """The engine's own object; not part of the public interface."""
        if self.failure:
            raise NbselectError(f"Candidate {self.name!r} has no fit. {self.failure}")
        return self._any_model

    @cached_property
    @quiet
    def _coefficients(self) -> Coefficients:
        own = self.model.coefficients()
        return replace(own, root=own.root * self._se_factor)

    @cached_property
    @quiet
    def _diagnostics(self) -> Diagnostics:
        return self.model.diagnostics()

    @property
    @quiet
    def coefficients(self) -> pd.DataFrame:
        """`estimate, se, statistic, p_value` as in R's `summary`, and `vif`."""
        own = self._coefficients
        se = np.hypot.reduce(own.root, axis=1, initial=0.0)
        statistic = own.estimate / se
        columns = {"estimate": own.estimate, "se": se, "statistic": statistic}
        p_value = 2 * special.stdtr(own.df, -np.abs(statistic))
        vif = _inflation(self.model.clustered(None).coefficients() if own.clustered else own)
        return pd.DataFrame(columns | {"p_value": p_value, "vif": vif}, own.names, copy=True)

    @property
    def labels(self) -> list[str]:
        """The coefficients' names for display: `beta[ship]` where R has `beta2`."""
        return list(self._coefficients.labels or self._coefficients.names)

    @property
    @quiet
    def parameters(self) -> "pd.Series[float]":
        """Maximum-likelihood scales and shapes, such as sigma or theta."""
        return pd.Series(self.model.parameters(), dtype=float)

    @property
    @quiet
    def fitted(self) -> "pd.Series[float]":
        """The predicted mean of each row used, on the comparison's response scale."""
        return self._by_row(self.means, "fitted")

    @property
    @quiet
    def means(self) -> Floats:
        """`fitted`, with a row repeated as often as it occurs; not part of the public interface."""
        return self._conversion.prediction(self.model.fitted()).mean

    @property
    def residuals(self) -> "pd.Series[float]":
        """Observed less fitted, on its own scale; quantile residuals for GLMs and lifetimes."""
        return self._by_row(self._diagnostics.residuals, "residual")

    @property
    def diagnostics(self) -> pd.DataFrame:
        """By row: `fitted, residual, standardized, leverage` and Cook's `influence`."""
        own = self._diagnostics
        columns = {
            "residual": own.residuals,
            "standardized": own.standardized,
            "leverage": own.leverage,
            "influence": own.influence,
        }
        by_row = {name: v if v is None else v[self._distinct] for name, v in columns.items()}
        fitted = self.fitted.to_numpy()
        return pd.DataFrame({"fitted": fitted, **by_row}, self._labels).astype(float)

    @quiet
    def predict(self, new: object) -> "pd.Series[float]":
        """The predicted mean of new rows; NaN where a predictor is missing."""
        table = Table(new, "new")
        table.for_one_model = True
        prediction = self.prediction(table)
        if np.any(prediction.impossible):
            raise NbselectError(
                f"Candidate {self.name!r} has an impossible mean at "
                f"{named_rows(table.index[np.asarray(prediction.impossible)])} of the new data: "
                f"its link ({self.description}) does not reach so far. Leave out those rows, or "
                "use a link that keeps the mean in range."
            )
        return pd.Series(prediction.mean, table.index, name="mean")

    @quiet
    def prediction(self, table: Table) -> Prediction:
        """`predict` without its refusal; not part of the public interface."""
        model = self.model.clustered(None)
        with blaming(self.name):
            return self._conversion.prediction(model.predict(table))

    @quiet
    def test(self, hypothesis: str | Sequence[str] | None = None) -> "pd.Series[float]":
        """A Wald test such as "x2 = 1.5" or "x1 = x2, x3 = 0"; by default, of all slopes.

        The `statistic` is F where the dispersion is estimated, and otherwise chi-square.
        """
        coefficients = self._coefficients
        with blaming(self.name):
            return wald_test(coefficients, hypothesis)

    def _by_row(self, values: Floats, name: str) -> "pd.Series[float]":
        return pd.Series(values[self._distinct], self._labels, name=name, copy=True)


def _inflation(coefficients: Coefficients) -> Floats:
    """From the correlation of the estimates, so that it also holds for weights and GLMs."""
    se = np.hypot.reduce(coefficients.root, axis=1, initial=0.0)
    factors = np.full(len(se), np.nan)
    slopes = (
        np.array([name != INTERCEPT for name in coefficients.names], dtype=bool)
        & (se > 0)
        & np.isfinite(se)
    )
    if INTERCEPT in coefficients.terms and slopes.any():
        vectors, sizes, _ = np.linalg.svd(
            coefficients.root[slopes] / se[slopes, None], full_matrices=False
        )
        factors[slopes] = ((vectors / sizes) ** 2).sum(axis=1)
    return factors
