"""Linear least squares. A training set is the full fit less its held-out rows, in closed form.

Z is the basis, which is orthonormal under the response's weights, and e the weighted residuals.
"""

import numpy as np

from nbselect._utils.arrays import Bools, Floats
from nbselect.formula.design import Design
from nbselect.formula.response import Response
from nbselect.linalg.basis import Basis
from nbselect.linalg.grams import WEAK
from nbselect.linalg.holdouts import Holdouts
from nbselect.linalg.tolerances import exact_fit_tolerance
from nbselect.models.regression.fit import ResampledFits, TrainingFits
from nbselect.solvers.solution import Stop


class LeastSquares:
    stop = Stop.CONVERGED
    separation = None

    def __init__(self, design: Design, y: Response, basis: Basis) -> None:
        self._y = y
        self._basis = basis
        self._n = len(y.values)
        target = y.values - design.offset
        self.theta = basis.project(target)
        errors = target - basis.expand(self.theta)
        if np.abs(errors).max() < 1e-4 * np.abs(target).max():
            # Beside so large a response, the first projection's rounding would show in the errors.
            correction = basis.project(errors)
            self.theta = self.theta + correction
            errors = errors - basis.expand(correction)
        self._errors = errors if y.weights is None else errors * np.sqrt(y.weights)
        self._rss = self._errors @ self._errors
        self.nuisance = np.array([self._rss / self._n])

    @property
    def is_exact(self) -> bool:
        limit = exact_fit_tolerance(weighted_norm(self._y), self._basis.terms(self.theta))
        return bool(np.sqrt(self._rss) <= limit < np.inf)

    def covariance_root(self) -> Floats:
        rank = self._basis.rank
        return np.asarray(np.sqrt(self._rss / (self._n - rank)) * np.eye(rank))

    def without(self, holdouts: Holdouts, *, loglik: bool) -> TrainingFits:
        errors = self._held_errors(holdouts)
        missed, weak = held_out_errors(self._basis, holdouts, errors)
        return self._fits(holdouts, errors, missed, weak, loglik)

    def _held_errors(self, holdouts: Holdouts) -> Floats:
        return np.asarray(self._errors[holdouts.rows] * holdouts.valid)[..., None]

    def _fits(
        self, holdouts: Holdouts, errors: Floats, missed: Floats, weak: Bools, loglik: bool
    ) -> TrainingFits:
        y = self._y.take(holdouts.rows)
        # The training rows' sum of squares is the whole one less e' (I - ZZ')^-1 e.
        rss = self._rss - (errors.mT @ missed)[:, 0, 0]
        size = self._n - holdouts.valid.sum(axis=1)
        unweighted = missed[..., 0] if y.weights is None else missed[..., 0] / np.sqrt(y.weights)
        logliks = np.full(len(holdouts), np.nan)
        if loglik:
            held = 0 if y.weights is None else (np.log(y.weights) * holdouts.valid).sum(axis=1)
            logliks = normal_loglik(rss, size, np.sum(np.log(self._y.weight)) - held)
        return TrainingFits(
            y,
            eta=y.values - unweighted,
            nuisance=(rss / size)[:, None],
            loglik=logliks,
            failed=np.zeros(len(holdouts), dtype=bool),
            delicate=weak | (rss < WEAK * self._rss),
        )

    def resampled(self, counts: Floats, grams: Floats) -> ResampledFits:
        """With C = diag(counts), the coordinates move by (Z'CZ)^-1 Z'Ce."""
        pull = self._basis.block().rmatvec(counts * self._errors)
        shift = np.linalg.solve(grams, pull[..., None])[..., 0]
        before = counts @ self._errors**2
        rss = before - (pull * shift).sum(axis=1)
        rss[rss < 1e-11 * before] = np.nan
        size = counts.sum(axis=1)
        weights = self._y.weights
        loglik = normal_loglik(rss, size, 0 if weights is None else counts @ np.log(weights))
        return ResampledFits(self.theta + shift, (rss / size)[:, None], loglik, {})


def held_out_errors(basis: Basis, holdouts: Holdouts, residuals: Floats) -> tuple[Floats, Bools]:
    """Errors of prediction from the full fit's residuals e on the held-out rows Z.

    They are (I - ZZ')^-1 e, which by Woodbury's identity is e + Z (I - Z'Z)^-1 Z'e. Both are
    shaped (members, width, responses). Also gives the members for which this fails.
    """
    downdate = basis.without(holdouts)
    if downdate.over_rows and residuals.shape[1] == 1:
        return residuals / downdate.system, downdate.weak
    if downdate.over_rows:
        return np.linalg.solve(downdate.system, residuals), downdate.weak
    rows = basis.space.held(holdouts)[..., : basis.depth]
    rotation = basis.rotation[: basis.depth]
    shift = np.linalg.solve(downdate.system, rotation.T @ (rows.mT @ residuals))
    return residuals + rows @ (rotation @ shift), downdate.weak


def normal_loglik(rss: Floats, n: Floats | int, log_weights: Floats | float) -> Floats:
    """At the maximum-likelihood variance, rss / n."""
    return np.asarray(0.5 * (log_weights - n * (np.log(2 * np.pi * rss / n) + 1)))


def weighted_norm(y: Response) -> float:
    return float(np.sqrt((y.weight * y.values) @ y.values))
