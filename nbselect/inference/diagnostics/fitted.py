"""The distribution that a fit gives each of its own rows."""

from dataclasses import dataclass, replace

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect.families.domains import trials_of
from nbselect.families.family import Family, by_row
from nbselect.formula.response import Response
from nbselect.models.model import Model
from nbselect.models.residuals import quantile_residuals


@dataclass(frozen=True, eq=False)
class FittedRows:
    response: Response
    family: Family
    eta: Floats
    nuisance: Floats
    """Shaped (count, rows), or (count, 1) if the rows share them."""

    @classmethod
    def of(cls, model: Model) -> "FittedRows | None":
        """None if the model gives no distribution."""
        own = model.fitted().distribution if model.traits.likelihood else None
        if own is None:
            return None
        return cls(model.response, own.family, own.eta, by_row(own.nuisance[None])[0])

    def take(self, rows: Ints) -> "FittedRows":
        nuisance = self.nuisance if self.nuisance.shape[-1] == 1 else self.nuisance[:, rows]
        return FittedRows(self.response.take(rows), self.family, self.eta[rows], nuisance)

    def typical(self, most: int) -> "FittedRows":
        """Rows whose mean distribution is that of them all: one from each stratum of `eta`."""
        y = self.response
        varying = (self.eta, *self.nuisance, trials_of(y), y.weight)
        most = most if any(np.ptp(values) for values in varying) else 1
        if len(self.eta) <= most:
            return self
        middles = ((np.arange(most) + 0.5) * len(self.eta) / most).astype(np.intp)
        return self.take(np.argsort(self.eta, kind="stable")[middles])

    def own_cdf(self, y: Response) -> Floats:
        """Of each row, at its own value in `y`."""
        return np.asarray(self.family.cdf(y, self.eta[None], self.nuisance[None])[0])

    def residuals(self) -> Floats:
        return quantile_residuals(self.response, self.own_cdf)

    def cdf(self, values: Floats) -> Floats:
        """Shaped (values, rows). Where rows have trials, `values` count successes."""
        y = self.response
        grid = np.broadcast_to(values[:, None], (len(values), len(self.eta)))
        if y.trials is not None:
            grid = np.minimum(grid, y.trials) / y.trials
        return self.family.cdf(replace(y, values=grid), self.eta[None], self.nuisance[None])
