"""Fit one least-squares model to many simulated responses at once."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import reduce

import numpy as np

from nbselect.arrays import Bools, Floats
from nbselect.errors import NbselectError
from nbselect.formula.table import Table
from nbselect.models.basis import Basis
from nbselect.models.holdouts import Holdouts
from nbselect.models.linear import LinearModel, held_out_errors
from nbselect.models.marquardt import Descent, descend, linear_parameters
from nbselect.models.model import Model
from nbselect.models.nonlinear import NonlinearModel

_BATCH_CELLS = 1 << 17
_COLLINEAR = 1e-10


class Replicates(ABC):
    """Arrays have a row for each simulated data set. A fit that failed is NaN."""

    fitted: Floats
    leverage: Floats
    runaway: Bools
    """Where a parameter has no finite estimate. The fit is then the curve's limit."""
    closed_form = False

    @abstractmethod
    def predict(self, table: Table) -> Floats: ...

    @abstractmethod
    def held_out_errors(self, draws: slice, holdouts: Holdouts) -> Floats:
        """Shaped (training sets, held-out rows, draws), with zero on the padding."""


def check_replicable(model: Model) -> None:
    if model.response.weights is not None or not isinstance(model, LinearModel | NonlinearModel):
        raise NbselectError("the simulation takes lm and nls candidates, without weights.")
    # That one fit failed says little of the others, unless none can begin.
    if (
        isinstance(model, NonlinearModel)
        and not np.isfinite(model.curve.values(model.start[None])).all()
    ):
        raise NbselectError(str(model.failure))


def replicate(model: Model, responses: Floats) -> Replicates:
    if isinstance(model, NonlinearModel):
        return _Nonlinear(model, responses)
    assert isinstance(model, LinearModel)
    return _Linear(model, responses)


class _Linear(Replicates):
    closed_form = True

    def __init__(self, model: LinearModel, responses: Floats) -> None:
        self._model, self._responses = model, responses
        self._theta = model.basis.project(responses - model.design.offset)
        self.fitted = model.basis.expand(self._theta) + model.design.offset
        self.runaway = np.zeros(len(responses), dtype=bool)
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
        self._curve, self._problem, self._responses = model.curve, model.problem, responses
        self._rank = int(model.k) - 1
        starts = [model.start] if model.failure else [model.theta, model.start]
        self.start = starts[0]
        self._linear = linear_parameters(model.problem, model.start)
        everything = np.ones(responses.shape)
        attempts = (
            self._solve(np.tile(s, (len(responses), 1)), responses, everything) for s in starts
        )
        found = reduce(Descent.or_lower, attempts)
        self._theta, self.runaway = found.theta, ~found.converged & ~np.isnan(found.rss)
        self.fitted, jacobian = model.curve.linearised(self._theta)
        self.fitted = np.where(np.isnan(found.rss)[:, None], np.nan, self.fitted)
        norms = np.linalg.norm(jacobian, axis=2, keepdims=True)
        _, sizes, directions = np.linalg.svd(
            np.nan_to_num(jacobian / norms, posinf=0, neginf=0), full_matrices=False
        )
        self.leverage = (directions**2 * (sizes > _COLLINEAR)[..., None]).sum(axis=1)

    def _solve(self, starts: Floats, responses: Floats, weights: Floats) -> Descent:
        size = max(_BATCH_CELLS // responses.shape[1], 1)
        batches = []
        for first in range(0, len(starts), size):
            part = slice(first, first + size)
            problem = replace(self._problem, y=responses[part])
            batches.append(descend(problem, starts[part], weights[part], self._linear, self._rank))
        return Descent.joined(batches)

    def predict(self, table: Table) -> Floats:
        return self._curve.on_new_data(table)[0].values(self._theta)

    def held_out_errors(self, draws: slice, holdouts: Holdouts) -> Floats:
        # There is no way back from a limit.
        starts = np.where(self.runaway[draws, None], self.start, self._theta[draws])
        responses = np.tile(self._responses[draws], (len(holdouts), 1))
        weights = holdouts.weights(np.arange(len(holdouts))).repeat(len(starts), axis=0)
        found = self._solve(np.tile(starts, (len(holdouts), 1)), responses, weights.astype(float))
        errors = (responses - self._curve.values(found.theta)).reshape(
            len(holdouts), len(starts), -1
        )
        held = np.take_along_axis(errors.mT, holdouts.rows[..., None], axis=1)
        return np.where(holdouts.valid[..., None], held, 0)
