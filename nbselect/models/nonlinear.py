"""Nonlinear least squares."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.phrases import listing
from nbselect._utils.randomness import stream
from nbselect.data.table import Table
from nbselect.families.continuous import Normal
from nbselect.families.family import total
from nbselect.formula.curve import Curve
from nbselect.formula.response import Response
from nbselect.linalg.basis import Basis
from nbselect.linalg.holdouts import Holdouts
from nbselect.models.linear import held_out_errors, normal_loglik
from nbselect.models.model import Model
from nbselect.models.parametric import ParametricModel
from nbselect.models.results.estimates import Coefficients
from nbselect.models.results.prediction import Prediction, scatter
from nbselect.models.results.refits import HeldOut, Refits, Wanted
from nbselect.models.structure import PROBES, Nesting, Structure, same
from nbselect.solvers.chord import worthwhile
from nbselect.solvers.curves.landscape import NO_EFFECT, Landscape
from nbselect.solvers.curves.least_squares import Problem

_REPRODUCED = 1e-9
_SCATTERED, _SCATTERED_CELLS = 40, 1 << 17
# The least share of its information that a direction keeps and still counts as identified.
_IDENTIFIED = 1e-5
# Central differences leave about 1e-10 of noise in a Jacobian.
_COLLINEAR = 1e-8
# In log-likelihood: the data cannot choose between two limits that are this close.
_AS_GOOD = 2.0


class NonlinearModel(ParametricModel):
    description = "Nonlinear least squares"

    def __init__(
        self, curve: Curve, response: Response, start: Floats, lower: Floats, upper: Floats
    ) -> None:
        super().__init__(response, Normal("identity"))
        self.curve, self.start = curve, start
        self._landmarks = [start]
        self.problem = Problem(curve, response.values, lower, upper)
        self._weights = np.broadcast_to(response.weight, self.n)
        self.k = curve.size + 1
        if np.isfinite(curve.values(start[None])).all():
            curve.try_batching(start)
            self._adopt(*self._best_from(start))
        else:
            self.failure = "The formula is infinite or undefined at the start. Try other values."

    def _predictors(self) -> list[Floats]:
        assert self.response.source
        columns = map(self.response.source[1].rows.columns.get, self.curve.columns)
        return [x.astype(float) for x in columns if isinstance(x, np.ndarray)]

    def _best_from(self, start: Floats) -> tuple[Landscape, Floats, bool]:
        landscape = Landscape(self.problem, self._weights, self.start, self._predictors())
        return landscape, *landscape.best_from(*self.problem.search_widely(start, self._weights))

    def _adopt(self, landscape: Landscape, theta: Floats, converged: bool) -> None:
        self.landscape, self.theta = landscape, theta
        values, jacobian = self.curve.linearised(theta[None])
        self.eta, self._jacobian = values[0], jacobian[0].T
        self.basis = Basis.of(self._jacobian, self.response.weights)
        self.nuisance = np.array([np.mean(self._weights * (self.response.values - self.eta) ** 2)])
        self._at_bound = (theta <= self.problem.lower) | (theta >= self.problem.upper)
        names, rank = np.array(self._names()[1]), _rank(self._jacobian)
        possible, self._jumps = rank, np.zeros(self.curve.size, dtype=bool)
        if rank < self.curve.size:
            possible, self._jumps = self._rank_in_general()
        self.k, self.notes = possible + 1, []
        stuck = self.problem.without_effect(theta, self.start) & ~self._jumps
        flat = np.ptp(self.eta) <= 1e-10 * np.ptp(self.response.values)
        if stuck.any() and not self._at_bound.any() and (flat or not converged):
            reason = (
                f"The fit stopped where {listing(names[stuck])} had no effect. Try another start."
            )
            self._conclude(False, reason)
            return
        self._conclude(converged, "The fit did not converge. Try another start, or bounds.")
        self._identified = rank == self.curve.size
        self._runaway = self.undetermined(theta[None], self._weights[None], self.nuisance[None])[0]
        lost = self._runaway.any() and not self.failure
        if possible < self.curve.size:
            self.notes.append(
                f"Only {possible} of the {self.curve.size} parameters can be told apart, and k "
                "counts only those."
            )
        elif lost or rank + self._jumps.sum() < possible:
            self.notes.append(
                "The parameters are not identified at the fit, and may have no finite estimate."
            )
        if self._jumps.any():
            self.notes.append(
                f"The curve jumps with {listing(names[self._jumps])}: values near the estimate "
                "fit equally well, and there is no standard error."
            )
        if self._at_bound.any():
            self.notes.append(f"At a bound: {listing(names[self._at_bound])}.")
        self.structure = Structure(
            "normal", "identity", self.response, _Means(self), runaway="parameters" if lost else ""
        )

    def _rank_in_general(self) -> tuple[int, Bools]:
        """The mean may be flat at the fit and the start, so other points are tried too.

        Also which parameters, like the place of a step, act without ever having a slope.
        """
        neutral = (np.full(self.curve.size, value) for value in (1.0, 1e-3))
        nearby = [self.problem.nearby(at) for at in (self.start, self.theta, *neutral)]
        scattered = self.landscape.general_points()
        rank, sloping = _rank(self._jacobian), self._jacobian.any(axis=0)
        for point in np.vstack([*nearby, scattered]):
            values, jacobian = self.curve.linearised(point[None])
            # Far out, rounding alone can tell parameters apart.
            if np.abs(values).max() < 1e6 * np.abs(self.response.values).max():
                rank = max(rank, _rank(jacobian[0].T, 100 * _COLLINEAR))
                sloping |= jacobian[0].any(axis=1)
            if rank == self.curve.size:
                break
        jumps = ~sloping
        for index in np.flatnonzero(jumps):
            moved = np.where(np.arange(self.curve.size) == index, scattered, self.theta)
            jumps[index] = (np.abs(self.curve.values(moved) - self.eta) > 0).any()
        return min(rank + int(jumps.sum()), self.curve.size), jumps

    def undetermined(self, theta: Floats, weights: Floats, variance: Floats) -> Bools:
        """For each fit, the parameters that have run to where the data no longer hold them.

        A change of their own size, made up for by the others, then leaves the likelihood alone.
        """
        size = np.maximum(np.abs(theta), np.abs(self.start))
        jacobian = self.curve.linearised(theta)[1] * np.sqrt(weights / variance)[:, None]
        # A linear parameter is never lost for being small.
        norms = np.linalg.norm(jacobian, axis=2)
        size = np.where(self.landscape.guesses.linear, np.maximum(np.abs(theta), 1 / norms), size)
        # Nor may one parameter's effect drown the others' in rounding.
        size = np.minimum(np.where(size > 0, size, 1), 1e10 / norms)
        scaled = np.nan_to_num(jacobian * size[..., None], posinf=0, neginf=0)
        directions, effects, _ = np.linalg.svd(np.asarray(np.linalg.qr(scaled.mT, mode="r")).mT)
        loose = np.ones(theta.shape, dtype=bool)
        loose[:, : effects.shape[1]] = effects < NO_EFFECT
        expected = self.curve.size - (self.k - 1) + self._jumps.sum()
        lost = (np.abs(directions) * loose[:, None] > 0.01).any(axis=2) & ~self._jumps
        held = (theta <= self.problem.lower) | (theta >= self.problem.upper)
        return np.asarray(lost & ((loose.sum(axis=1) > expected) & ~held.any(axis=1))[:, None])

    def improved_by(self, smaller: Model, *, nested: bool) -> Self:
        return self._restarted_from(smaller) if nested else self._with_landmark_of(smaller)

    def _with_landmark_of(self, rival: Model) -> Self:
        """From a lower peak a local search cannot reach the rival's means, so scatter starts."""
        count = min(_SCATTERED, _SCATTERED_CELLS // (self.n * self.curve.size))
        alike = rival.traits.least_squares and same(rival.response.values, self.response.values)
        if not (count and alike and self.structure):
            return self
        target, problem = rival.fitted().mean, self.problem
        factors = 8 ** stream("starts").uniform(-1, 1, (count, self.curve.size))
        starts = np.clip(self.start * factors, problem.lower, problem.upper)
        theta = replace(problem, y=target).approach(starts, np.ones((count, self.n)))
        misses = np.linalg.norm(self.curve.values(theta) - target, axis=1)
        reached = theta[misses <= _REPRODUCED * np.linalg.norm(target)]
        if not len(reached):
            return self
        wiser = self._copy()
        wiser._landmarks = [*self._landmarks, reached[0]]
        wiser.structure = replace(self.structure, predictors=_Means(wiser))
        return wiser

    def _restarted_from(self, nested: Model) -> Self:
        start = _Means(self).locate(nested.fitted().mean[None])[0]
        landscape, theta, converged = self._best_from(start)
        errors = self.response.values - self.curve.values(theta[None])[0]
        if not (converged and np.mean(self._weights * errors**2) < self.nuisance[0]):
            return self
        again = self._copy()
        again._adopt(landscape, theta, converged)
        return again

    @property
    def cells(self) -> dict[str, Ints]:
        return self.curve.cells

    @property
    def terms(self) -> list[str]:
        return self.curve.columns

    def _measured(
        self, counts: Floats, theta: Floats, converged: Bools
    ) -> tuple[Floats, Floats, Floats]:
        """Means, variances and log-likelihoods (NaN without convergence)."""
        means, size = self.curve.values(theta), counts.sum(axis=1)
        rss = total((self.response.values - means) ** 2, counts * self._weights)
        loglik = normal_loglik(rss, size, counts @ np.log(self._weights))
        return means, (rss / size)[:, None], np.where(converged, loglik, np.nan)

    def _solve(
        self, counts: Floats, starts: Floats
    ) -> tuple[Floats, Floats, Floats, Floats, Bools]:
        """Parameters, what `_measured` gives, and which parameters ran away."""
        weights = counts * self._weights
        theta, converged = self.landscape.refit(weights, starts)
        means, variance, loglik = self._measured(counts, theta, converged)
        lost = np.zeros(theta.shape, dtype=bool)
        suspect = (np.abs(theta - self.theta) > 0.5 * np.abs(self.theta)).any(axis=1)
        if (suspect := suspect | self.landscape.rugged | self._runaway.any()).any():
            lost[suspect] = self.undetermined(theta[suspect], weights[suspect], variance[suspect])
        return theta, means, variance, loglik, lost

    def _train(self, counts: Floats, starts: Floats) -> tuple[Floats, Floats, Floats]:
        """What a training set does not determine must not be left as all rows had set it."""
        _, means, variance, loglik, lost = self._solve(counts, starts)
        again = np.flatnonzero(lost.any(axis=1) | self._jumps.any() | np.isnan(loglik))
        if len(again) and len(self.landscape.guesses.free):
            fits = self.landscape.afresh(counts[again] * self._weights)
            fresh = self._measured(counts[again], *fits)
            slack = np.where(lost[again].any(axis=1), _AS_GOOD, 1e-6)
            taken = fresh[2] > np.nan_to_num(loglik[again], nan=-np.inf) - slack
            means = means.copy()
            for kept, new in zip((means, variance, loglik), fresh, strict=True):
                kept[again[taken]] = new[taken]
        return means, variance, loglik

    def held_out(self, holdouts: Holdouts, wanted: Wanted) -> HeldOut:
        eta, nuisance = np.empty(holdouts.rows.shape), np.empty((len(holdouts), 1))
        loglik, (starts, weak) = np.empty(len(holdouts)), self._first_steps(holdouts)
        for members in self._blocks(np.arange(len(holdouts)), self.n * self.curve.size):
            means, nuisance[members], loglik[members] = self._train(
                holdouts.weights(members), starts[members]
            )
            eta[members] = np.take_along_axis(means, holdouts.rows[members], axis=1)
        result = self.scored(self.response.take(holdouts.rows), eta, nuisance, wanted.densities)
        result.loglik, result.failed = loglik, np.isnan(loglik)
        for member in map(int, np.flatnonzero(weak)):
            training = Basis.of(self._jacobian[holdouts.training(member)])
            result.unpredictable[member] = ~training.determines(
                self._jacobian[holdouts.rows[member]]
            )
            result.aliased[member] = self.basis.rank - training.rank
        return result

    def _first_steps(self, holdouts: Holdouts) -> tuple[Floats, Bools]:
        """With many rows, start from the fit of the linearised model, which has a closed form."""
        errors = ((self.response.values - self.eta) * np.sqrt(self._weights))[
            holdouts.rows
        ] * holdouts.valid
        missed, weak = held_out_errors(self.basis, holdouts, errors[..., None])
        starts = np.tile(self.theta, (len(holdouts), 1))
        if worthwhile(self.n, self.curve.size) and self._identified:
            shifts = -self.basis.coefficients(
                (missed.mT @ self.basis.space.held(holdouts))[:, 0] @ self.basis.rotation
            )
            modest = ~weak & (np.abs(shifts) <= 0.2 * np.abs(self.theta)).all(axis=1)
            starts[modest] += shifts[modest]
        return np.clip(starts, self.problem.lower, self.problem.upper), weak

    def refit(self, counts: Floats) -> Refits:
        blocks = self._blocks(np.arange(len(counts)), self.n * self.curve.size)
        parts = zip(
            *(self._solve(counts[some], np.tile(self.theta, (len(some), 1))) for some in blocks),
            strict=True,
        )
        theta, _, nuisance, loglik, lost = map(np.concatenate, parts)
        # A level that was not drawn leaves its parameter unknown.
        unseen = (counts @ (self._jacobian != 0) == 0) & self._jacobian.any(axis=0)
        unseen &= np.repeat(
            [bool(p.factor) for p in self.curve.parameters.values()],
            [p.size for p in self.curve.parameters.values()],
        ) | (not self.landscape.rugged)
        theta = np.where(unseen, np.nan, theta)
        return Refits(loglik, self.k - unseen.sum(axis=1), theta, nuisance, lost & ~unseen)

    def predict_refits(self, table: Table, coefficients: Floats, nuisance: Floats) -> Prediction:
        curve, complete = self.curve.on_new_data(table)
        return Prediction(scatter(curve.values(coefficients), complete), sd=self._new_sd(nuisance))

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
        if not self._identified:
            scaled = _unit_columns(self._jacobian)
            _, sizes, directions = np.linalg.svd(scaled, full_matrices=False)
            root[(np.abs(directions[sizes <= _COLLINEAR]) > 1e-4).any(axis=0)] = np.nan
        names, labels = self._names()
        df, clustered = float(covariance.df), covariance.clustered
        return Coefficients(names, self.theta.copy(), root, df, labels=labels, clustered=clustered)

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


@dataclass(frozen=True, eq=False)
class _Means:
    """The mean vectors that a nonlinear model can produce."""

    model: NonlinearModel

    def probes(self) -> Floats:
        return self._probes

    @cached_property
    def _probes(self) -> Floats:
        model = self.model
        means = model.curve.values(model.problem.nearby(model.theta, PROBES))
        usable = np.isfinite(means).all(axis=1)
        return means[usable] if usable.any() else model.eta[None]

    def locate(self, targets: Floats) -> Floats:
        """The parameters that come closest to each target; the first start to reach it wins."""
        model = self.model
        starts = np.array([model.theta, *model._landmarks])
        problem = replace(model.problem, y=np.repeat(targets, len(starts), axis=0))
        theta = problem.approach(np.tile(starts, (len(targets), 1)), np.ones(problem.y.shape))
        misses = np.linalg.norm(model.curve.values(theta) - problem.y, axis=1).reshape(
            len(targets), -1
        )
        best = np.maximum(np.nan_to_num(misses, nan=np.inf), self._slack(targets)[:, None]).argmin(
            axis=1
        )
        return np.asarray(theta[len(starts) * np.arange(len(targets)) + best])

    def reproduces(self, probes: Floats) -> Nesting | None:
        if not np.isfinite(probes).all():
            return None
        model, theta = self.model, self.locate(probes)
        values, jacobian = model.curve.linearised(theta)
        if not (np.linalg.norm(values - probes, axis=1) <= self._slack(probes)).all():
            return None
        weighted = jacobian * np.sqrt(model._weights)
        relative = model.basis.to_coefficients.T @ weighted[:, model.basis.kept]
        sizes = np.linalg.svd(relative, compute_uv=False)
        if not (sizes[:, -1] > _IDENTIFIED * sizes[:, 0]).all():
            return None
        # A fit that has itself run off to a limit is no yardstick, so the rank is checked too.
        if min(_rank(each.T, 10 * _COLLINEAR) for each in jacobian) < model.k - 1:
            return None
        reach = 1e-6 * (np.abs(model.theta) + np.abs(model.start))
        bounded = (theta - model.problem.lower <= reach) | (model.problem.upper - theta <= reach)
        return Nesting(int(bounded.all(axis=0).sum()))

    @staticmethod
    def _slack(targets: Floats) -> Floats:
        return np.asarray(_REPRODUCED * np.linalg.norm(targets, axis=1))


def _unit_columns(matrix: Floats) -> Floats:
    norms = np.hypot.reduce(matrix, axis=0)
    return np.asarray(matrix / np.where(norms > 0, norms, 1))


def _rank(jacobian: Floats, tolerance: float = _COLLINEAR) -> int:
    return int((np.linalg.svd(_unit_columns(jacobian), compute_uv=False) > tolerance).sum())
