"""Linear least squares. A training set is the full fit less its held-out rows, in closed form."""

import numpy as np

from nbselect._utils.arrays import Bools, Floats
from nbselect.formula.response import Response
from nbselect.linalg.basis import Basis
from nbselect.linalg.grams import WEAK
from nbselect.linalg.holdouts import Holdouts
from nbselect.models.model import Cost
from nbselect.models.parametric import EXACT_FIT
from nbselect.models.regression import Regression
from nbselect.models.results.refits import HeldOut, Wanted


class LinearModel(Regression):
    _cost = Cost.CLOSED_FORM

    @staticmethod
    def basis_weights(response: Response) -> Floats | None:
        return response.weights

    def _fit(self) -> None:
        self.description = "Linear model"
        target = self.response.values - self.design.offset
        theta = self.basis.project(target)
        errors = target - self.basis.expand(theta)
        if np.abs(errors).max() < 1e-4 * np.abs(target).max():
            # Beside so large a response, the first projection's rounding would show in the errors.
            correction = self.basis.project(errors)
            theta, errors = theta + correction, errors - self.basis.expand(correction)
        self._errors = (
            errors if self.response.weights is None else errors * np.sqrt(self.response.weights)
        )
        self._rss = float(self._errors @ self._errors)
        self._adopt(theta, np.array([self._rss / self.n]), converged=True)

    def _fits_exactly(self) -> bool:
        """Large terms that cancel leave rounding error of their own size, not the response's."""
        terms = np.abs(self.basis.coefficients(self.theta)) @ self.basis.norms
        return bool(np.sqrt(self._rss) <= 0.1 * EXACT_FIT * terms) or super()._fits_exactly()

    def _held_out_together(self, holdouts: Holdouts, wanted: Wanted) -> tuple[HeldOut, Bools]:
        y = self.response.take(holdouts.rows)
        errors = (self._errors[holdouts.rows] * holdouts.valid)[..., None]
        missed, weak = held_out_errors(self.basis, holdouts, errors)
        rss = self._rss - (errors.mT @ missed)[:, 0, 0]
        size = self.n - holdouts.valid.sum(axis=1)
        eta = y.values - (
            missed[..., 0] if y.weights is None else missed[..., 0] / np.sqrt(y.weights)
        )
        result = self.scored(y, eta, (rss / size)[:, None], wanted.densities)
        if wanted.training_loglik:
            held = 0 if y.weights is None else (np.log(y.weights) * holdouts.valid).sum(axis=1)
            log_weights = np.sum(np.log(self.response.weight)) - held
            result.loglik = normal_loglik(rss, size, log_weights)
        return result, weak | (rss < WEAK * self._rss)

    def _refit_together(self, counts: Floats, grams: Floats) -> tuple[Floats, Floats, Floats]:
        pull = (counts * self._errors) @ self.basis.space.q @ self.basis.rotation
        shift = np.linalg.solve(grams, pull[..., None])[..., 0]
        before = counts @ self._errors**2
        rss, size = before - (pull * shift).sum(axis=1), counts.sum(axis=1)
        rss[rss < 1e-11 * before] = np.nan
        weights = self.response.weights
        loglik = normal_loglik(rss, size, 0 if weights is None else counts @ np.log(weights))
        return self.theta + shift, (rss / size)[:, None], loglik


def held_out_errors(basis: Basis, holdouts: Holdouts, residuals: Floats) -> tuple[Floats, Bools]:
    """Errors of prediction from the full fit's residuals on the held-out rows.

    Both are shaped (members, width, responses). Also gives the members for which this fails.
    """
    downdate = basis.without(holdouts)
    if downdate.over_rows and residuals.shape[1] == 1:
        return residuals / downdate.system, downdate.weak
    if downdate.over_rows:
        return np.linalg.solve(downdate.system, residuals), downdate.weak
    rows, rotation = basis.space.held(holdouts)[..., : basis.depth], basis.rotation[: basis.depth]
    shift = np.linalg.solve(downdate.system, rotation.T @ (rows.mT @ residuals))
    return residuals + rows @ (rotation @ shift), downdate.weak


def normal_loglik(rss: Floats, n: Floats | int, log_weights: Floats | float) -> Floats:
    return np.asarray(0.5 * (log_weights - n * (np.log(2 * np.pi * rss / n) + 1)))
