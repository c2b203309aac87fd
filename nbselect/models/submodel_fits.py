"""A batch of fitted submodels, which answers about new rows as one model would."""

from dataclasses import dataclass, field, replace

import numpy as np

from nbselect._utils.arrays import Bools, Floats
from nbselect.data.table import Table
from nbselect.models.dispersion_error import dispersion_df, extended
from nbselect.models.results.covariance import Covariance
from nbselect.models.results.estimates import Coefficients
from nbselect.models.results.linearised import Linearised
from nbselect.models.results.prediction import Prediction, Predictive, VarianceError, scatter
from nbselect.models.shapes import ShapeRows
from nbselect.models.submodels import Batch, Submodels

_Replayed = tuple[Floats, Floats, Bools, ShapeRows]


@dataclass(eq=False)
class Replay:
    """New rows in the full model's basis. The last table is kept, for the next batch."""

    submodels: Submodels
    _last: tuple[Table, _Replayed] | None = field(default=None, init=False)

    def __call__(self, table: Table) -> _Replayed:
        """The gradient and offset of the complete rows, which those are, and all rows' shapes."""
        if self._last is None or self._last[0] is not table:
            full = self.submodels.full
            design, complete = self.submodels.design.replay(table)
            shapes = full.shapes.of_table(table)
            offset = np.where(shapes.take(complete).known, design.offset, np.nan)
            self._last = table, (full.basis.coordinates(design.matrix()), offset, complete, shapes)
        return self._last[1]


class SubmodelFits:
    """Whatever it gives has a first axis for the fits."""

    def __init__(self, replay: Replay, batch: Batch, members: Bools) -> None:
        submodels = replay.submodels
        self._replay = replay
        self._full = submodels.full
        self._theta = batch.parameters[:, : self._full.basis.rank]
        self._nuisance = batch.nuisance
        self._members = members
        self._ranks = batch.rank
        self._covariance = Covariance(
            submodels.covariance_root(batch), submodels.residual_df(batch)
        )

    def predict(self, table: Table) -> Prediction:
        full, nuisance = self._full, self._nuisance
        gradient, offset, complete, shapes = self._replay(table)
        eta = self._theta @ gradient.T + offset
        found = full.mean_function.with_errors(
            eta, gradient, nuisance, self._covariance, complete, self._ranks, shapes
        )
        values = shapes.values(nuisance)
        error = None
        if full.family.has_dispersion:
            df = (full.n - self._ranks)[:, None].astype(float)
            error = VarianceError(df, full.n / df)
        elif full.family.is_normal:
            own = shapes.gradients[0], slice(full.basis.rank, None)
            error = VarianceError(0.5 / self._covariance.between(*own, *own))
        distribution = Predictive(full.family, scatter(eta, complete), values)
        return replace(
            found, sd=full.new_sd(values), variance_error=error, distribution=distribution
        )

    def linearised(self, table: Table, *, new_groups: bool = False) -> Linearised:
        full, covariance = self._full, self._covariance
        gradient, offset, complete, shapes = self._replay(table)
        if full.family.has_dispersion:
            dispersion = self._nuisance[:, 0]
            df = dispersion_df(full.family, full.response, dispersion, self._ranks)
            covariance = extended(covariance, dispersion * np.sqrt(2 / df))
        elif full.family.is_glm and full.family.shapes:
            # The error of the log of a shape hardly differs between submodels.
            se = full.whole_covariance.root[-1, -1]
            covariance = extended(covariance, np.full(len(self._ranks), se))
        eta = self._theta @ gradient.T + offset
        return full.linearised_at(
            eta, gradient, self._nuisance, shapes.take(complete), covariance, complete, self._ranks
        )

    def coefficients(self) -> Coefficients:
        """Zero for the columns that a submodel lacks."""
        parts, root = self._full.parts, self._covariance.root
        estimate = parts.coefficients(self._theta, self._nuisance)
        root = parts.to_coefficients[:, : root.shape[1]] @ root
        absent = np.nonzero(~self._replay.submodels.columns(self._members))
        estimate[absent] = root[absent] = 0
        return Coefficients(parts.names, estimate, root, terms=parts.terms)

    @property
    def df(self) -> Floats:
        return np.asarray(self._covariance.df)
