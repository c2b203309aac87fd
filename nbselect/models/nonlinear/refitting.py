"""A curve's fits to training sets and resamples, which start from its fit to all rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nbselect._utils.arrays import Bools, Floats
from nbselect.families.family import total
from nbselect.linalg.holdouts import Holdouts
from nbselect.models.nonlinear.fit import CurveFit
from nbselect.models.nonlinear.identifiability import Identifiability
from nbselect.models.regression.least_squares import held_out_errors, normal_loglik
from nbselect.solvers.chord import worthwhile
from nbselect.solvers.solution import Solution

# In log-likelihood: the data cannot choose between two limits that are this close.
_AS_GOOD = 2.0


class CurveRefits(NamedTuple):
    theta: Floats
    means: Floats
    """Of all rows."""
    variance: Floats
    """Shaped (members, 1)."""
    loglik: Floats
    """NaN without convergence."""


@dataclass(frozen=True, eq=False)
class Refitter:
    fit: CurveFit
    identifiability: Identifiability

    def resampled(self, counts: Floats, starts: Floats) -> tuple[CurveRefits, Bools]:
        """Also which parameters ran away."""
        fit = self.fit
        weights = counts * fit.weights
        refits = self._measured(counts, fit.landscape.refit(weights, starts))
        lost = np.zeros(refits.theta.shape, dtype=bool)
        suspect = (np.abs(refits.theta - fit.theta) > 0.5 * np.abs(fit.theta)).any(axis=1)
        suspect |= fit.landscape.rugged or self.identifiability.runaway.any()
        if suspect.any():
            lost[suspect] = self.identifiability.undetermined(
                refits.theta[suspect], weights[suspect], refits.variance[suspect]
            )
        return refits, lost

    def trained(self, counts: Floats, starts: Floats) -> CurveRefits:
        """What a training set does not determine must not be left as all rows had set it."""
        landscape = self.fit.landscape
        refits, lost = self.resampled(counts, starts)
        ran_away = np.asarray(lost.any(axis=1))
        again = np.flatnonzero(
            ran_away | self.identifiability.jumps.any() | np.isnan(refits.loglik)
        )
        if len(again) and len(landscape.guesses.free):
            fresh = self._measured(
                counts[again], landscape.afresh(counts[again] * self.fit.weights)
            )
            slack = np.where(ran_away[again], _AS_GOOD, 1e-6)
            taken = fresh.loglik > np.nan_to_num(refits.loglik[again], nan=-np.inf) - slack
            refits = refits._replace(means=refits.means.copy())
            for kept, new in zip(refits, fresh, strict=True):
                kept[again[taken]] = new[taken]
        return refits

    def starts_for(self, holdouts: Holdouts) -> tuple[Floats, Bools]:
        """With many rows, the fits of the linearised model, which have a closed form.

        Also the training sets in which that model is nearly singular.
        """
        fit = self.fit
        residuals = (fit.problem.y - fit.means) * np.sqrt(fit.weights)
        held = residuals[holdouts.rows] * holdouts.valid
        missed, weak = held_out_errors(fit.basis, holdouts, held[..., None])
        starts = np.tile(fit.theta, (len(holdouts), 1))
        if worthwhile(fit.curve.n, fit.curve.size) and self.identifiability.is_full:
            # The coordinates move by -Z'd, for held-out rows Z with errors of prediction d.
            shifts = -fit.basis.coefficients(fit.basis.block(holdouts).rmatvec(missed[..., 0]))
            modest = ~weak & (np.abs(shifts) <= 0.2 * np.abs(fit.theta)).all(axis=1)
            starts[modest] += shifts[modest]
        return np.clip(starts, fit.problem.lower, fit.problem.upper), weak

    def unseen(self, counts: Floats) -> Bools:
        """For each resample, the parameters that act on none of its rows, as of an absent level."""
        fit = self.fit
        acts = fit.jacobian != 0
        unseen = (counts @ acts == 0) & acts.any(axis=0)
        if fit.landscape.rugged:  # In another valley, a parameter may act on other rows.
            parameters = fit.curve.parameters.values()
            unseen &= np.repeat([bool(p.factor) for p in parameters], [p.size for p in parameters])
        return np.asarray(unseen)

    def _measured(self, counts: Floats, solution: Solution) -> CurveRefits:
        fit = self.fit
        means = fit.curve.values(solution.parameters)
        size = counts.sum(axis=1)
        rss = total((fit.problem.y - means) ** 2, counts * fit.weights)
        loglik = normal_loglik(rss, size, counts @ np.log(fit.weights))
        loglik[~solution.converged] = np.nan
        return CurveRefits(solution.parameters, means, (rss / size)[:, None], loglik)
