"""A curve with normal errors, as a model."""

from dataclasses import replace
from typing import Self

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.batching import batches
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import listing
from nbselect.data.table import Table
from nbselect.families.continuous import Normal
from nbselect.formula.curve import Curve
from nbselect.formula.response import Response
from nbselect.linalg.holdouts import Holdouts
from nbselect.linalg.undetermined import undetermined_rows
from nbselect.models.model import Cost, Model
from nbselect.models.nonlinear.fit import CurveFit
from nbselect.models.nonlinear.identifiability import Identifiability
from nbselect.models.nonlinear.plausibility import doubts
from nbselect.models.nonlinear.refitting import Refitter
from nbselect.models.nonlinear.space import CurveSpace
from nbselect.models.parametric import ParametricModel
from nbselect.models.results.estimates import Coefficients
from nbselect.models.results.prediction import Prediction, scatter
from nbselect.models.results.refits import HeldOut, Refits, Wanted
from nbselect.models.structure import Structure, same
from nbselect.solvers.curves.least_squares import Problem
from nbselect.solvers.curves.self_start import self_start

# In powers of ten: an estimate like that of m in m * exp(-r * year).
_EXTREME = 50


class NonlinearModel(ParametricModel):
    description = "Nonlinear least squares"

    def __init__(
        self, curve: Curve, response: Response, start: Floats | None, lower: Floats, upper: Floats
    ) -> None:
        """Without a `start`, the curve finds its own."""
        super().__init__(response, Normal("identity"))
        self.curve = curve
        self.problem = Problem(curve, response.values, lower, upper)
        self.k = curve.size + 1
        self.start = np.full(curve.size, np.nan) if start is None else start
        curve.yield_conventions(start, lower, upper)
        if start is None:
            self._start_itself()
        elif np.isfinite(curve.values(start[None])).all():
            curve.try_batching(start)
            self._adopt(CurveFit(self.problem, response, start, start[None]), landmarks=(start,))
        else:
            self.failure = "The formula is infinite or undefined at the start. Try other values."

    def _start_itself(self) -> None:
        found = self_start(self.problem, np.broadcast_to(self.response.weight, self.n))
        if found is None:
            self.failure = (
                "The formula is infinite or undefined wherever it was tried. Check it on every "
                "row, or give starting values."
            )
            return
        self.start = found.typical
        fit = CurveFit(self.problem, self.response, self.start, found.valleys, descended=True)
        self._adopt(fit, landmarks=(self.start,))

    def _adopt(self, fit: CurveFit, landmarks: tuple[Floats, ...]) -> None:
        self.fit = fit
        self.landscape = fit.landscape
        self.theta = fit.theta
        self.eta = fit.means
        self.basis = fit.basis
        self.nuisance = np.array([fit.variance])
        self._identifiability = identifiability = Identifiability(fit)
        self._space = CurveSpace(fit, identifiability.possible, landmarks)
        self.k = identifiability.possible + 1
        self.notes = []
        labels = self._names()[1]
        remedy = "Try another start, or bounds."
        if (extreme := np.abs(np.log10(np.abs(fit.theta) + (fit.theta == 0))) > _EXTREME).any():
            remedy = (
                f"{labels[extreme.argmax()]} ran to {fit.theta[extreme][0]:.0e}: centre or "
                "rescale the predictor, or try another start."
            )
        if (stuck := identifiability.stuck()).any():
            names = listing(np.array(labels)[stuck])
            self._conclude(False, f"The fit stopped where {names} had no effect. {remedy}")
            return
        self._conclude(fit.converged, f"The fit did not converge. {remedy}")
        lost = bool(identifiability.runaway.any()) and not self.failure
        self.notes = identifiability.notes(labels, lost=lost)
        if not self.failure:
            self.notes += doubts(fit, identifiability.possible)
        if fit.at_bound.any():
            self.notes.append(f"At a bound: {listing(np.array(labels)[fit.at_bound])}.")
        self.structure = Structure.of(
            self.family, self.response, self._space, runaway="parameters" if lost else ""
        )

    def undetermined(self, theta: Floats, weights: Floats, variance: Floats) -> Bools:
        """For each of some other fits of the curve, the parameters that have run away."""
        return self._identifiability.undetermined(theta, weights, variance)

    def closest_to(self, means: Floats) -> Floats:
        """The parameters whose curve comes closest to some means."""
        return np.asarray(self._space.locate(means[None])[0])

    def improved_by(self, smaller: Model, *, nested: bool) -> Self:
        return self._restarted_from(smaller) if nested else self._with_landmark_of(smaller)

    def _with_landmark_of(self, rival: Model) -> Self:
        alike = rival.traits.least_squares and same(rival.response.values, self.response.values)
        if not (alike and self.structure):
            return self
        space = self._space.with_landmark_at(rival.fitted().mean)
        if space is None:
            return self
        wiser = self._copy()
        wiser._space = space
        wiser.structure = replace(self.structure, predictors=space)
        return wiser

    def _restarted_from(self, nested: Model) -> Self:
        guess = self._space.locate(nested.fitted().mean[None])
        fit = CurveFit(self.problem, self.response, self.start, guess)
        if not (fit.converged and fit.variance < self.fit.variance):
            return self
        again = self._copy()
        again._adopt(fit, self._space.landmarks)
        return again

    @property
    def cells(self) -> dict[str, Ints]:
        return self.curve.cells

    @property
    def terms(self) -> list[str]:
        return self.curve.columns

    def cost(self, *, relearn: bool = False) -> Cost:
        return Cost.SEPARATE if relearn and self.curve.learns else Cost.BATCHED

    def held_out(self, holdouts: Holdouts, wanted: Wanted) -> HeldOut:
        if holdouts.relearn and self.curve.learns:
            return self._held_out_relearned(holdouts)
        refitter = Refitter(self.fit, self._identifiability)
        starts, weak = refitter.starts_for(holdouts)
        eta = np.empty(holdouts.rows.shape)
        variance = np.empty((len(holdouts), 1))
        loglik = np.empty(len(holdouts))
        for members in batches(np.arange(len(holdouts)), self.n * self.curve.size):
            refits = refitter.trained(holdouts.weights(members), starts[members])
            eta[members] = np.take_along_axis(refits.means, holdouts.rows[members], axis=1)
            variance[members] = refits.variance
            loglik[members] = refits.loglik
        result = self.scored(self.response.take(holdouts.rows), eta, variance, wanted.densities)
        result.loglik = loglik
        result.failed = np.isnan(loglik)
        for member, basis, undetermined in undetermined_rows(self.fit.jacobian, holdouts, weak):
            result.unpredictable[member] = undetermined
            result.aliased[member] = self.basis.rank - basis.rank
        return result

    def _held_out_relearned(self, holdouts: Holdouts) -> HeldOut:
        """Summaries such as median(x) make the curve of each training set a different one."""
        result = HeldOut.blank(holdouts, normal=True)
        for member in range(len(holdouts)):
            if model := self._relearned(holdouts.training(member)):
                alone = Holdouts(self.n, holdouts.rows[[member]], holdouts.valid[[member]])
                result.put(member, model.held_out(alone, Wanted()))
            else:
                result.failed[member] = True
        return result

    def _relearned(self, training: Ints) -> "NonlinearModel | None":
        try:
            curve = self.curve.relearned(training)
        except NbselectError:
            return None
        if curve.size != self.curve.size:
            return None
        bounds = self.problem.lower, self.problem.upper
        model = NonlinearModel(curve, self.response, self.start, *bounds)
        return None if model.failure else model

    def refit(self, counts: Floats) -> Refits:
        refitter = Refitter(self.fit, self._identifiability)
        parts = []
        for members in batches(np.arange(len(counts)), self.n * self.curve.size):
            found, lost = refitter.resampled(
                counts[members], np.tile(self.theta, (len(members), 1))
            )
            unseen = refitter.unseen(counts[members])
            theta = np.where(unseen, np.nan, found.theta)
            k = self.k - unseen.sum(axis=1)
            parts.append(Refits(found.loglik, k, theta, found.variance, lost & ~unseen))
        return Refits.joined(parts)

    def predict(self, table: Table) -> Prediction:
        prediction = super().predict(table)
        complete = self.curve.on_new_data(table)[1] if np.isnan(prediction.mean).any() else False
        return replace(prediction, impossible=complete & np.isnan(prediction.mean))

    def predict_refits(self, table: Table, coefficients: Floats, nuisance: Floats) -> Prediction:
        curve, complete = self.curve.on_new_data(table)
        return Prediction(scatter(curve.values(coefficients), complete), sd=self.new_sd(nuisance))

    def _linearised(self, table: Table) -> tuple[Floats, Floats, Bools]:
        curve, complete = self.curve.on_new_data(table)
        values, jacobian = curve.linearised(self.theta[None])
        return values[0], self.basis.coordinates(jacobian[0].T), complete

    @property
    def _residual_df(self) -> float:
        return self.n - (self.k - 1)

    def coefficients(self) -> Coefficients:
        covariance = self.covariance
        root = covariance.of(self.basis.coefficients(np.eye(self.basis.rank)).T)
        root[self._identifiability.confounded()] = np.nan
        names, labels = self._names()
        return Coefficients(
            names,
            self.theta.copy(),
            root,
            float(covariance.df),
            labels=labels,
            clustered=covariance.clustered,
        )

    @property
    def _estimates(self) -> Floats:
        return self.theta

    def _names(self) -> tuple[list[str], list[str]]:
        """R numbers the levels (beta1, beta2); the labels spell them out (beta[ship])."""
        pairs: list[tuple[str, str]] = []
        for name, parameter in self.curve.parameters.items():
            levels = enumerate(parameter.factor.levels, 1) if parameter.factor else ()
            pairs += [(f"{name}{i}", f"{name}[{level}]") for i, level in levels] or [(name, name)]
        names, labels = map(list, zip(*pairs, strict=True))
        return names if len(set(names)) == len(names) else labels, labels
