"""The immutable result of `bias_variance`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from nbselect.simulation.along import Along

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """The result of `bias_variance`. It never changes.

    Attributes
    ----------
    n : int
        The rows of the design.
    sigma : float
        The standard deviation of the noise.
    draws : int
        The number of data sets.

    Examples
    --------
    >>> import numpy as np
    >>> from nbselect import bias_variance
    >>> candidates = {"line": "y ~ x", "cubic": "y ~ poly(x, 3)"}
    >>> simulation = bias_variance(np.sin, candidates, np.linspace(0, 6, 40), sigma=0.3)
    >>> simulation.table["mse"].idxmin()
    'cubic'
    """

    n: int
    sigma: float
    draws: int
    _table: pd.DataFrame
    _selection: pd.DataFrame
    _notes: list[str]
    along: Along

    def __dir__(self) -> list[str]:
        """`along` is for the display, and no part of the public interface."""
        return [name for name in super().__dir__() if name != "along"]

    @property
    def table(self) -> pd.DataFrame:
        """By candidate, averaged over the design and the draws.

        Returns
        -------
        pandas.DataFrame
            - bias2, variance, mse: of the fitted curve; mse is their sum.
            - noise, prediction_error: sigma squared, and that plus mse.
            - training_error, r2, new_r2: on the fitted data, and R-squared on new data.
            - cv_2, cv_5, cv_10, cv_loo: cross-validation, each with its own `_bias` and `_sd`.
            - kl: -2 times the expected log-likelihood of new data, which AIC and AICc estimate.
            - deviance, AIC, AICc, BIC: -2 logLik, and the criteria.
            - picked_AIC, picked_AICc, picked_BIC, picked_CV: how often each picks the candidate.
            - coverage: how often its 95% interval for the mean covers the truth.
        """
        return self._table.copy()

    @property
    def selection(self) -> pd.DataFrame:
        """By method of selection: the `mse` and interval `coverage` of the model that it picks."""
        return self._selection.copy()

    @property
    def notes(self) -> list[str]:
        """The draws that went wrong, and what the figures make of them."""
        return list(self._notes)

    def plot(self, kind: str = "decomposition", **options: Any) -> "Figure":
        """Draw a figure.

        Parameters
        ----------
        kind : {"decomposition", "curves", "estimates", "criteria"}, default "decomposition"
            What to draw.
        **options
            For "curves", `models`: the names of those to draw.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import numpy as np
        >>> from nbselect import bias_variance
        >>> candidates = {"line": "y ~ x", "cubic": "y ~ poly(x, 3)"}
        >>> simulation = bias_variance(np.sin, candidates, np.linspace(0, 6, 40), sigma=0.3)
        >>> figure = simulation.plot("curves", models=["cubic"])
        """
        from nbselect.display.lab.figures import draw

        return draw(self, kind, **options)

    def __repr__(self) -> str:
        from nbselect.display.lab.summary import sheet

        return sheet(self).text()

    def _repr_html_(self) -> str:
        from nbselect.display.lab.summary import sheet

        return sheet(self).html()
