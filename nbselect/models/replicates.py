"""Fit one least-squares model to many simulated responses at once."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from nbselect.arrays import Floats
from nbselect.errors import NbselectError
from nbselect.formula.table import Table
from nbselect.models.basis import Basis
from nbselect.models.holdouts import Holdouts
from nbselect.models.linear import LinearModel, held_out_errors
from nbselect.models.model import Model
from nbselect.models.newton import ascent
from nbselect.models.nonlinear import NonlinearModel

_BATCH_CELLS = 1 << 17


class Replicates(ABC):
    """Arrays have a row for each simulated data set. A fit that failed is NaN."""

    fitted: Floats
    leverage: Floats
    closed_form = False

    @abstractmethod
    def predict(self, table: Table) -> Floats: ...

    @abstractmethod
    def held_out_errors(self, draws: slice, holdouts: Holdouts) -> Floats:
        """Shaped (training sets, held-out rows, draws), with zero on the padding."""


def replicate(model: Model, responses: Floats) -> Replicates:
    if model.response.weights is None and isinstance(model, LinearModel):
        return _Linear(model, responses)
    if model.response.weights is None and isinstance(model, NonlinearModel) and not model.failure:
        return _Nonlinear(model, responses)
    raise NbselectError(
        model.failure or "the simulation takes lm and nls candidates, without weights."
    )


class _Linear(Replicates):
    closed_form = True

    def __init__(self, model: LinearModel, responses: Floats) -> None:
        self._model, self._responses = model, responses
        self._theta = model.basis.project(responses - model.design.offset)
        self.fitted = model.basis.expand(self._theta) + model.design.offset
        self.leverage = (model.basis.matrix() ** 2).sum(axis=1)

    def predict(self, table: Table) -> Floats:
        design, _ = self._model.design.replay(table)
        return np.asarray(
            self._theta @ self._model.basis.coordinates(design.matrix()).T + design.offset
        )

    def held_out_errors(self, draws: slice, holdouts: Holdouts) -> Floats:
        basis, residuals = self._model.basis, (self._responses[draws] - self.fitted[draws]).T
        missed, weak = held_out_errors(
            basis, holdouts, residuals[holdouts.rows] * holdouts.valid[..., None]
        )
        matrix = self._model.design.matrix()
        for member in map(int, np.flatnonzero(weak)):
            training, held = holdouts.training(member), holdouts.rows[member]
            own = Basis.of(matrix[training])
            errors = (
                residuals[held]
                - own.coordinates(matrix[held]) @ own.project(residuals[training].T).T
            )
            missed[member] = np.where(own.determines(matrix[held])[:, None], errors, np.nan)
            missed[member, ~holdouts.valid[member]] = 0
        return missed


class _Nonlinear(Replicates):
    def __init__(self, model: NonlinearModel, responses: Floats) -> None:
        self._model, self._responses = model, responses
        self._theta = self._solve(
            np.tile(model.theta, (len(responses), 1)), responses, np.ones(responses.shape)
        )
        self.fitted, jacobian = model.curve.linearised(self._theta)
        information = jacobian @ jacobian.mT
        inverse = np.stack(
            [ascent(information, unit + 0 * jacobian[..., 0]) for unit in np.eye(model.curve.size)],
            axis=1,
        )
        self.leverage = (inverse @ jacobian * jacobian).sum(axis=1)

    def _solve(self, starts: Floats, responses: Floats, weights: Floats) -> Floats:
        theta, size = starts.copy(), max(_BATCH_CELLS // responses.shape[1], 1)
        for first in range(0, len(starts), size):
            part = slice(first, first + size)
            found, converged = replace(self._model.problem, y=responses[part]).solve(
                starts[part], weights[part]
            )
            theta[part] = np.where(converged[:, None], found, np.nan)
        return theta

    def predict(self, table: Table) -> Floats:
        return self._model.curve.on_new_data(table)[0].values(self._theta)

    def held_out_errors(self, draws: slice, holdouts: Holdouts) -> Floats:
        responses, errors = self._responses[draws], []
        for rows, weights in zip(
            holdouts.rows, holdouts.weights(np.arange(len(holdouts))), strict=True
        ):
            theta = self._solve(
                self._theta[draws], responses, np.broadcast_to(weights, responses.shape)
            )
            errors.append((responses - self._model.curve.values(theta))[:, rows].T)
        return np.where(holdouts.valid[..., None], errors, 0)
