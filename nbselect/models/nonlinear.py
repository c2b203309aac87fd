"""Nonlinear least squares."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nbselect.arrays import Bools, Floats, Ints
from nbselect.formula.curve import Curve
from nbselect.formula.response import Response
from nbselect.formula.table import Table
from nbselect.models.basis import Basis
from nbselect.models.chord import worthwhile
from nbselect.models.families.family import total
from nbselect.models.families.glm import Normal
from nbselect.models.holdouts import Holdouts
from nbselect.models.least_squares import Problem
from nbselect.models.linear import held_out_errors, normal_loglik
from nbselect.models.model import Coefficients, HeldOut, Model, Prediction, Refits, Wanted, scatter
from nbselect.models.parametric import ParametricModel
from nbselect.models.structure import PROBES, Nesting, Structure, same
from nbselect.phrases import listing
from nbselect.randomness import stream

_REPRODUCED = 1e-9
_SCATTERED, _SCATTERED_CELLS = 40, 1 << 17
# The least share of its information that a direction keeps and still counts as identified.
_IDENTIFIED = 1e-5
# Central differences leave about 1e-10 of noise in a Jacobian.
_COLLINEAR = 1e-8


class NonlinearModel(ParametricModel):
    description = "Nonlinear least squares"

    def __init__(
        self, curve: Curve, response: Response, start: Floats, lower: Floats, upper: Floats
    ) -> None:
        super().__init__(response, Normal("identity"))
        self.curve, self._start = curve, start
        self._landmarks = [start]
        self.problem = Problem(curve, response.values, lower, upper)
        self._weights = np.broadcast_to(response.weight, self.n)
        self.k = curve.size + 1
        if np.isfinite(curve.values(start[None])).all():
            curve.try_batching(start)
            self._adopt(*self.problem.search_widely(start, self._weights))
        else:
            self.failure = "The formula is infinite or undefined at the start. Try other values."

    def _adopt(self, theta: Floats, converged: bool) -> None:
        self.theta = theta
        values, jacobian = self.curve.linearised(theta[None])
        self.eta, self._jacobian = values[0], jacobian[0].T
        self.basis = Basis.of(self._jacobian, self.response.weights)
        self.extra = np.array([np.mean(self._weights * (self.response.values - self.eta) ** 2)])
        self._at_bound = (theta <= self.problem.lower) | (theta >= self.problem.upper)
        names, rank = np.array(self._names()[1]), _rank(self._jacobian)
        possible = rank if rank == self.curve.size else max(rank, self._rank_in_general())
        self.k, self.notes = possible + 1, []
        stuck = self.problem.without_effect(theta, self._start) & ~self._at_bound.any()
        if converged and rank < possible and stuck.any():
            reason = (
                f"The fit stopped where {listing(names[stuck])} had no effect. Try another start."
            )
            self._conclude(False, reason)
            return
        self._conclude(converged, "The fit did not converge. Try another start, or bounds.")
        self._identified = rank == self.curve.size
        if possible < self.curve.size:
            self.notes.append(
                f"Only {possible} of the {self.curve.size} parameters can be told apart, and k "
                "counts only those."
            )
        elif not self._identified:
            self.notes.append(
                "The parameters are not identified at the fit, and may have no finite estimate."
            )
        if self._at_bound.any():
            self.notes.append(f"At a bound: {listing(names[self._at_bound])}.")
        self.structure = Structure("normal", "identity", self.response, _Means(self))

    def _rank_in_general(self) -> int:
        """At the fit and the start the mean may be flat, so two neutral points are tried too."""
        neutral = (np.full(self.curve.size, value) for value in (1.0, 1e-3))
        points = np.vstack([self.problem.near(at) for at in (self._start, self.theta, *neutral)])
        return max(_rank(jacobian.T) for jacobian in self.curve.linearised(points)[1])

    def look_for(self, rival: Model) -> None:
        """From a lower peak a local search cannot reach the rival's means, so scatter starts."""
        count = min(_SCATTERED, _SCATTERED_CELLS // (self.n * self.curve.size))
        if count and rival.least_squares and same(rival.response.values, self.response.values):
            target, problem = rival.fitted().mean, self.problem
            factors = 8 ** stream("starts").uniform(-1, 1, (count, self.curve.size))
            starts = np.clip(self._start * factors, problem.lower, problem.upper)
            theta = replace(problem, y=target).approach(starts, np.ones((count, self.n)))
            misses = np.linalg.norm(self.curve.values(theta) - target, axis=1)
            self._landmarks += list(theta[misses <= _REPRODUCED * np.linalg.norm(target)][:1])

    def restart_from(self, nested: Model) -> None:
        start = _Means(self).locate(nested.fitted().mean[None])[0]
        theta, converged = self.problem.search_widely(start, self._weights)
        errors = self.response.values - self.curve.values(theta[None])[0]
        if converged and np.mean(self._weights * errors**2) < self.extra[0]:
            self._adopt(theta, converged)

    @property
    def cells(self) -> dict[str, Ints]:
        return self.curve.cells

    @property
    def terms(self) -> list[str]:
        return self.curve.columns

    def _solve(self, counts: Floats, starts: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Parameters, means, variances and log-likelihoods (NaN without convergence)."""
        weights = counts * self._weights
        theta, converged = self.problem.solve(starts, weights)
        means = self.curve.values(theta)
        rss, size = total((self.response.values - means) ** 2, weights), counts.sum(axis=1)
        loglik = normal_loglik(rss, size, counts @ np.log(self._weights))
        return theta, means, (rss / size)[:, None], np.where(converged, loglik, np.nan)

    def held_out(self, holdouts: Holdouts, wanted: Wanted) -> HeldOut:
        eta, extra = np.empty(holdouts.rows.shape), np.empty((len(holdouts), 1))
        loglik, (starts, weak) = np.empty(len(holdouts)), self._first_steps(holdouts)
        for members in self._blocks(np.arange(len(holdouts)), self.n * self.curve.size):
            _, means, extra[members], loglik[members] = self._solve(
                holdouts.weights(members), starts[members]
            )
            eta[members] = np.take_along_axis(means, holdouts.rows[members], axis=1)
        result = self.scored(self.response.take(holdouts.rows), eta, extra, wanted.densities)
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
        theta, _, extra, loglik = map(np.concatenate, parts)
        # A level that was not drawn leaves its parameter unknown.
        unseen = (counts @ (self._jacobian != 0) == 0) & self._jacobian.any(axis=0)
        diverged = np.zeros(theta.shape, dtype=bool)
        theta[unseen] = np.nan
        return Refits(loglik, self.k - unseen.sum(axis=1), theta, extra, diverged)

    def predict_refits(self, table: Table, coefficients: Floats, extra: Floats) -> Prediction:
        curve, complete = self.curve.on_new_data(table)
        return Prediction(scatter(curve.values(coefficients), complete), sd=self._new_sd(extra))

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
        means = model.curve.values(model.problem.near(model.theta, PROBES))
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
        reach = 1e-6 * (np.abs(model.theta) + np.abs(model._start))
        bounded = (theta - model.problem.lower <= reach) | (model.problem.upper - theta <= reach)
        on_boundary = bounded.all(axis=0).sum()
        return Nesting(bool(on_boundary)) if on_boundary < 2 else None

    @staticmethod
    def _slack(targets: Floats) -> Floats:
        return np.asarray(_REPRODUCED * np.linalg.norm(targets, axis=1))


def _unit_columns(matrix: Floats) -> Floats:
    norms = np.hypot.reduce(matrix, axis=0)
    return np.asarray(matrix / np.where(norms > 0, norms, 1))


def _rank(jacobian: Floats, tolerance: float = _COLLINEAR) -> int:
    return int((np.linalg.svd(_unit_columns(jacobian), compute_uv=False) > tolerance).sum())
