"""The immutable result of `bias_variance`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from nbselect.simulation.along import Along

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    n: int
    sigma: float
    draws: int
    _table: pd.DataFrame
    _selection: pd.DataFrame
    _notes: list[str]
    along: Along

    @property
    def table(self) -> pd.DataFrame:
        """By candidate, averaged over the design and the draws.

        bias2, variance, mse: of the fitted curve; mse is their sum.
        noise, prediction_error: sigma squared, and that plus mse.
        training_error, r2, new_r2: on the fitted data, and R-squared on new data.
        cv_2, cv_5, cv_10, cv_loo: cross-validation, each with its own `_bias` and `_sd`.
        kl: -2 times the expected log-likelihood of new data, which AIC and AICc estimate.
        deviance, AIC, AICc, BIC: -2 logLik, and the criteria.
        picked_AIC, picked_AICc, picked_BIC, picked_CV: how often each picks the candidate.
        coverage: how often its 95% interval for the mean covers the truth.
        """
        return self._table.copy()

    @property
    def selection(self) -> pd.DataFrame:
        """By method of selection: the `mse` and interval `coverage` of the model that it picks."""
        return self._selection.copy()

    @property
    def notes(self) -> list[str]:
        return list(self._notes)

    def plot(self, kind: str = "decomposition", **options: Any) -> "Figure":
        """A matplotlib figure: "decomposition", "curves" (`models=`), "estimates" or "criteria"."""
        from nbselect.display.lab.figures import draw

        return draw(self, kind, **options)

    def __repr__(self) -> str:
        from nbselect.display.lab.summary import sheet

        return sheet(self).text()

    def _repr_html_(self) -> str:
        from nbselect.display.lab.summary import sheet

        return sheet(self).html()
