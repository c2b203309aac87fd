"""Fit one least-squares model to many simulated responses at once."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from nbselect._utils.arrays import Bools, Floats
from nbselect._utils.errors import NbselectError
from nbselect.data.table import Table
from nbselect.linalg.holdouts import Holdouts
from nbselect.linalg.undetermined import undetermined_rows
from nbselect.models.model import Model
from nbselect.models.nonlinear import NonlinearModel
from nbselect.models.regression import Regression
from nbselect.models.regression.least_squares import held_out_errors
from nbselect.solvers.curves.descent import descend

_ROUNDS = 8
_STEPS = 12
# In mean squares, what a round of steps may still gain on the way to a limit.
_SETTLED = 1e-3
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
    is_linear = isinstance(model, Regression) and model.family.is_linear
    if model.response.weights is not None or not (is_linear or isinstance(model, NonlinearModel)):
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
    assert isinstance(model, Regression)
    return _Linear(model, responses)


class _Linear(Replicates):
    closed_form = True

    def __init__(self, model: Regression, responses: Floats) -> None:
        self._model = model
        self._responses = responses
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
        basis = self._model.basis
        residuals = (self._responses[draws] - self.fitted[draws]).T
        missed, weak = held_out_errors(
            basis, holdouts, residuals[holdouts.rows] * holdouts.valid[..., None]
        )
        matrix = self._model.design.matrix()
        for member, own, undetermined in undetermined_rows(matrix, holdouts, weak):
            training = holdouts.training(member)
            held = holdouts.rows[member]
            errors = (
                residuals[held]
                - own.coordinates(matrix[held]) @ own.project(residuals[training].T).T
            )
            missed[member] = np.where(undetermined[:, None], np.nan, errors)
            missed[member, ~holdouts.valid[member]] = 0
        return missed


class _Nonlinear(Replicates):
    def __init__(self, model: NonlinearModel, responses: Floats) -> None:
        self._curve = model.curve
        self._problem = model.problem
        self._responses = responses
        unbounded = np.isinf(model.problem.lower) & np.isinf(model.problem.upper)
        self._linear = model.landscape.guesses.linear & unbounded
        self._start = model.start if model.failure else model.theta
        # The user's start is tried too, since a search that begins near a limit may stay there.
        starts = [self._start, model.start]
        if len(model.landscape.guesses.free):
            starts.append(self._screened(model.landscape.general_points()))
        everything = np.ones(responses.shape)
        theta = np.full((len(responses), model.curve.size), np.nan)
        rss = np.full(len(responses), np.inf)
        for start in starts:
            other, reached = self._solve(np.broadcast_to(start, theta.shape), responses, everything)
            better = reached < rss * (1 - 1e-9)
            theta[better] = other[better]
            rss[better] = reached[better]
        self._theta = theta
        values, jacobian = model.curve.linearised(theta)
        found = np.isfinite(rss)
        self.fitted = np.where(found[:, None], values, np.nan)
        self.leverage = (_orthonormal(jacobian) ** 2).sum(axis=1)
        lost = model.undetermined(theta, everything, rss[:, None] / model.n)
        self.runaway = found & lost.any(axis=1)

    def _screened(self, guesses: Floats) -> Floats:
        """For each draw, the guess that fits best once the linear parameters are solved for."""
        values, jacobian = self._curve.linearised(guesses)
        errors = []
        for means, basis in zip(values, _orthonormal(jacobian[:, self._linear]), strict=True):
            residuals = self._responses - means
            residuals -= residuals @ basis.T @ basis
            errors.append(np.einsum("bi,bi->b", residuals, residuals))
        return np.asarray(guesses[np.nan_to_num(errors, nan=np.inf).argmin(axis=0)])

    def _solve(self, starts: Floats, responses: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Parameters and squared errors, which are NaN and infinite where a search fails.

        On the way to a limit the parameters never settle, but the error does.
        """
        theta = starts.copy()
        rss = np.full(len(starts), np.inf)
        members = np.arange(len(starts))
        for _ in range(_ROUNDS):
            problem = replace(self._problem, y=responses[members])
            solution = descend(
                problem, theta[members], weights[members], _STEPS, linear=self._linear
            )
            theta[members] = solution.parameters
            reached = solution.rss
            settled = rss[members] - reached < _SETTLED * reached / self._curve.n
            rss[members] = reached
            members = members[~(solution.converged | settled) & np.isfinite(reached)]
        rss[members] = np.inf
        return np.where(np.isfinite(rss)[:, None], theta, np.nan), rss

    def predict(self, table: Table) -> Floats:
        return self._curve.on_new_data(table)[0].values(self._theta)

    def held_out_errors(self, draws: slice, holdouts: Holdouts) -> Floats:
        # There is no way back from a limit.
        starts = np.where(self.runaway[draws, None], self._start, self._theta[draws])
        responses = np.tile(self._responses[draws], (len(holdouts), 1))
        weights = holdouts.weights(np.arange(len(holdouts))).repeat(len(starts), axis=0)
        theta, _ = self._solve(
            np.tile(starts, (len(holdouts), 1)), responses, weights.astype(float)
        )
        errors = (responses - self._curve.values(theta)).reshape(len(holdouts), len(starts), -1)
        held = np.take_along_axis(errors.mT, holdouts.rows[..., None], axis=1)
        return np.where(holdouts.valid[..., None], held, 0)


def _orthonormal(rows: Floats) -> Floats:
    """For each matrix, rows that span the same; those beyond its rank are zero."""
    units = np.nan_to_num(rows / np.linalg.norm(rows, axis=2, keepdims=True), posinf=0, neginf=0)
    _, sizes, directions = np.linalg.svd(units, full_matrices=False)
    return np.asarray(directions * (sizes > _COLLINEAR)[..., None])
