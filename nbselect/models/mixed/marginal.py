"""The marginal likelihood of one design, and its maximum under any weights of the rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.families.family import Family
from nbselect.linalg.random_effects import pairs
from nbselect.linalg.random_effects.crossproducts import Pattern
from nbselect.models.regression.least_squares import normal_loglik
from nbselect.solvers.likelihood import Likelihood, projected, restricted
from nbselect.solvers.mixed import variances
from nbselect.solvers.mixed.flatness import spike
from nbselect.solvers.mixed.laplace import GeneralizedProblem, GeneralizedRows
from nbselect.solvers.mixed.linear import LinearProblem, LinearRows
from nbselect.solvers.mixed.predictors import RandomPredictors
from nbselect.solvers.mixed.problem import Conditional, Problem
from nbselect.solvers.mixed.search import (
    AmongCliffs,
    Secant,
    climb,
    inside,
    near_zero,
    observed_information,
)
from nbselect.solvers.newton import ascent
from nbselect.solvers.solution import Stop

_BATCH_CELLS = 1 << 17
# A variance that rests on this many levels has one peak; in a larger problem, a search is dear.
_MANY_LEVELS = 200
_SCATTERED_CELLS = 1 << 16
_IDLE = 1e-4  # The information of all the rows on a predictor's level.
_SAME_PEAK = 1e-3
_RIVAL_PEAK = 6.0
# A peak that rests on a flattened mode must be higher than a sound one by its spike and this.
_DOUBT = 2.0


class Submodel(NamedTuple):
    """For each member of a batch."""

    subspaces: Floats
    """A projection of the location's coefficients."""
    movable: Bools
    """The variance parameters that it has."""


@dataclass(frozen=True, eq=False)
class Maximum:
    """That of all the rows, as a batch of one."""

    fit: Conditional
    stop: Stop
    rivals: Floats
    """The parameters of lower peaks, which may be the highest for other weights."""

    @property
    def parameters(self) -> Floats:
        return np.asarray(self.fit.parameters[0])


class Marginal(ABC):
    """`start` holds the parameters without random effects, that come before the variances."""

    reml = False
    ties: Floats | None = None
    """A projection that makes some variance parameters equal."""
    has_cliffs = False
    """Whether a group can have two modes, so that the approximation jumps as one vanishes."""

    def __init__(
        self, pattern: Pattern, predictors: RandomPredictors, start: Floats, rank: int
    ) -> None:
        self.predictors = predictors
        self.pattern = pattern
        self.layout = pattern.layout
        self.start = start
        self.rank = rank
        self.everyone = np.ones((1, predictors.n))

    @abstractmethod
    def problem(
        self,
        counts: Floats,
        near: Conditional | None = None,
        copies: Floats | None = None,
        submodel: Submodel | None = None,
    ) -> Problem:
        """`near` is a fit whose effects are a good place to start."""

    @property
    @abstractmethod
    def cells(self) -> int:
        """About how many numbers an evaluation holds for each member."""

    @abstractmethod
    def _rough(self) -> tuple[Floats, Floats]:
        """For each variance parameter: a level's standard error, and a guess at the deviation."""

    @property
    @abstractmethod
    def pooled_loglik(self) -> float:
        """At `start`, with every variance zero."""

    def without_effects(self) -> Conditional:
        at = np.append(self.start, np.zeros(self.layout.parameters))
        return self.problem(self.everyone).conditional(at[None])

    def afresh(self, parameters: Floats) -> Floats:
        """With coefficients that know nothing of the outcomes."""
        return parameters

    @property
    def variance_count(self) -> int:
        return self.layout.parameters if self.ties is None else round(float(np.trace(self.ties)))

    def _tied(self, theta: Floats) -> Floats:
        return theta if self.ties is None else theta @ self.ties

    @cached_property
    def _guesses(self) -> tuple[Floats, Floats]:
        units, deviations = self._rough()
        known = np.isfinite(units + deviations)
        return self._tied(np.where(known, units, 1.0)), np.where(known, deviations, 1.0)

    @property
    def units(self) -> Floats:
        return self._guesses[0]

    def theta(self, parameters: Floats) -> Floats:
        return parameters[..., len(self.start) :]

    @property
    def batch_size(self) -> int:
        return int(max(_BATCH_CELLS // max(self.cells, self.layout.n // 8), 1))

    def batches(self, members: Ints) -> list[Ints]:
        return np.array_split(members, -(-len(members) // self.batch_size)) if len(members) else []

    def maximum(self, starts: Floats | None = None) -> Maximum:
        """From the given parameters, or else from scattered variances."""
        layout = self.layout
        starts = (
            self._scattered() if starts is None else inside(starts, self.units, layout.diagonal)
        )
        problem = self.problem(self.everyone).of(np.zeros(len(starts), dtype=np.intp))
        found = climb(problem, starts, self.units, layout.diagonal)
        self._snap(found.parameters)
        fit = self._at_ends(problem, found.parameters)
        ends = fit.parameters
        spikes = spike(fit.elimination) if self.has_cliffs else np.zeros(len(ends))
        found.stop[spikes > 0] = Stop.CONVERGED  # At a cliff's edge, no search can do better.
        heights = np.where(found.converged & np.isfinite(fit.loglik), fit.loglik, -np.inf)
        heights -= spikes + _DOUBT * (spikes > 0)
        best = int(heights.argmax())
        stop = Stop(found.stop[best] or (0 if np.isfinite(heights[best]) else Stop.UNDEFINED))
        is_passed = np.nanmax(fit.loglik, initial=-np.inf) > heights[best] + 1e-3
        if is_passed and stop is Stop.CONVERGED and not self.has_cliffs:
            stop = Stop.STALLED
        order = np.argsort(-heights, kind="stable")
        lower = (-np.diff(heights[order]) > _SAME_PEAK) & (
            heights[order[1:]] > heights[best] - _RIVAL_PEAK
        )
        lower &= spikes[order[1:]] == 0
        if len(starts) > 1:
            fit = problem.of(np.array([best])).conditional(ends[[best]])
        return Maximum(fit, stop, ends[order[1:][lower]])

    def _scattered(self) -> Floats:
        layout = self.layout
        units, deviations = self._guesses
        theta = self._tied(variances.scattered(layout, deviations, units))
        is_plain = not layout.smooths.size and layout.diagonal.all()
        is_plain &= all(each.count >= _MANY_LEVELS for each in layout.effects)
        if is_plain or self.cells > _SCATTERED_CELLS:
            theta = theta[:1]
        return np.hstack([np.tile(self.start, (len(theta), 1)), theta])

    def _at_ends(self, problem: Problem, ends: Floats) -> Conditional:
        return problem.conditional(ends)

    def _snap(self, parameters: Floats) -> None:
        """A search only nears a variance of zero."""
        theta = self.theta(parameters)
        theta[near_zero(theta, self.units / 30, np.ones(len(self.units), dtype=bool))] = 0

    def information(self, maximum: Maximum) -> tuple[Floats, Floats]:
        """The observed information of the parameters, and the solver's approximation."""
        problem = self.problem(self.everyone, maximum.fit)
        observed, approximate = observed_information(problem, maximum.parameters, self.cells)
        if self.has_cliffs and spike(maximum.fit.elimination)[0] > 0:
            observed = approximate  # The cost's own curvature says nothing of the data.
        if self.ties is not None:
            observed = restricted(observed[None], self.ties[None])[0]
        return observed, approximate

    def related(
        self,
        problem: Problem,
        starts: list[Floats],
        movable: Bools | bool = True,
        correction: Floats | None = None,
    ) -> Conditional:
        """The best of the searches from each of `starts`, with a NaN likelihood if none ends."""
        diagonal = self.layout.diagonal & movable
        secant = AmongCliffs if self.has_cliffs else Secant
        found: list[Conditional] = []
        for start in starts:
            start = inside(start, self.units, diagonal)
            own = problem.of(np.arange(len(start)))
            solution = climb(own, start, self.units, diagonal, correction, secant)
            fit = self._at_ends(own, solution.parameters)
            # A search that can only creep along a cliff is as high as it will get.
            fit.loglik[~(solution.converged | self.has_cliffs)] = np.nan
            found.append(fit)
            correction = None
        if len(found) == 1:
            return found[0]
        heights = np.nan_to_num([fit.loglik for fit in found], nan=-np.inf)
        ends = np.array([fit.parameters for fit in found])
        fit = own.conditional(ends[heights.argmax(axis=0), np.arange(heights.shape[1])])
        # The modes of a peak on a cliff's edge may not be found again from those of another.
        if (lost := np.isnan(fit.loglik) & np.isfinite(heights[-1])).any():
            fit = own.conditional(np.where(lost[:, None], ends[-1], fit.parameters))
        fit.loglik[np.isinf(heights.max(axis=0))] = np.nan
        return fit

    def confined(self, start: Floats, submodel: Submodel, full: Conditional) -> Floats:
        """A start for each submodel."""
        starts = np.tile(start, (len(submodel.movable), 1))
        self.theta(starts)[:] *= submodel.movable
        return starts


class LinearMarginal(Marginal):
    def __init__(
        self,
        rows: LinearRows,
        predictors: RandomPredictors,
        ties: Floats | None = None,
        reml: bool = False,
    ) -> None:
        super().__init__(rows.pattern, predictors, np.zeros(0), len(rows.least_squares))
        self.rows = rows
        self.ties = ties
        self.reml = reml

    @cached_property
    def _whole(self) -> LinearProblem:
        return self.rows.problem(self.everyone)

    def problem(
        self,
        counts: Floats,
        near: Conditional | None = None,
        copies: Floats | None = None,
        submodel: Submodel | None = None,
    ) -> Problem:
        problem = self._whole if counts is self.everyone else self.rows.problem(counts, copies)
        free = None if self.ties is None else self.ties[None]
        if submodel and not submodel.movable.all():
            free = submodel.movable[:, None] * np.eye(self.layout.parameters)
        subspaces = submodel.subspaces if submodel else None
        return replace(problem, reml=self.reml, subspaces=subspaces, free=free)

    @property
    def pooled_loglik(self) -> float:
        whole = self._whole
        return float(normal_loglik(whole.grams[-1, -1], *whole.totals)[0])

    @property
    def cells(self) -> int:
        return self.pattern.cells(self.rank + self.layout.parameters) + self.rank**2

    def _rough(self) -> tuple[Floats, Floats]:
        rows = self.rows
        scores = rows.residuals * rows.precision
        moments = variances.Moments.of(self.layout, scores, rows.precision)
        rss = scores @ rows.residuals
        most = moments.explained.argmax()
        within = (rss - moments.explained[most]) / max(self.layout.n - moments.levels[most], 1)
        return moments.units, moments.deviations(float(max(within, 1e-8 * rss / self.layout.n)))


class GeneralizedMarginal(Marginal):
    def __init__(self, rows: GeneralizedRows, start: Floats, nodes: int = 1) -> None:
        super().__init__(rows.pattern, rows.predictors, start, rows.likelihood.rank)
        self.rows = rows
        self.nodes = nodes
        self.has_cliffs = rows.has_cliffs

    def with_nodes(self, nodes: int) -> "GeneralizedMarginal":
        return GeneralizedMarginal(self.rows, self.start, nodes)

    @property
    def pooled_loglik(self) -> float:
        return self.rows.at_start

    def afresh(self, parameters: Floats) -> Floats:
        fresh = parameters.copy()
        level = np.full(self.everyone.shape, self._rough_predictor.mean())
        fresh[: self.rank] = self.likelihood.location.least_squares(level)[0]
        return fresh if self.predictors.is_location else self._responsive(fresh)

    def _at_ends(self, problem: Problem, ends: Floats) -> Conditional:
        """Nothing holds the variances of a predictor that is at its limit in every row.

        They may have drifted far enough to bring new rows back from it, and so are made zero.
        """
        fit = problem.conditional(ends)
        likelihood, predictors = self.likelihood, self.predictors
        if predictors.is_location:
            return fit
        weights = np.abs(np.diagonal(fit.information, axis1=1, axis2=2)) * predictors.n
        idle = np.zeros(ends.shape, dtype=bool)
        for place in predictors.places:
            if (place or likelihood.family.has_classes) and (
                own := weights[:, likelihood.spans[place]]
            ).size:
                at_limit = own.max(axis=1, keepdims=True) < _IDLE
                self.theta(idle)[:] |= at_limit & (predictors.parameter_owners == place)
        return problem.conditional(np.where(idle, 0, ends)) if ends[idle].any() else fit

    def _responsive(self, parameters: Floats) -> Floats:
        """With the shapes back from any limit, at which their effects would do nothing."""
        likelihood, found = self.likelihood, parameters.copy()
        for place in filter(None, self.predictors.places):
            shape, span = likelihood.family.shapes[place - 1], likelihood.spans[place]
            predictor = likelihood.shape_predictors[place - 1]
            values = predictor(parameters[None, span])
            values = 0 * values if shape.shares_design else np.clip(values, *shape.responsive)
            found[span] = predictor.least_squares(predictor.without_offset(values))[0]
        return found

    @property
    def _rough_predictor(self) -> Floats:
        likelihood = self.likelihood
        return likelihood.location.without_offset(likelihood.family.rough_predictor(likelihood.y))

    def _scattered(self) -> Floats:
        """The pooled fit of a likelihood that is not concave may lie far from the mixed one."""
        starts = super()._scattered()
        if self.has_cliffs and not np.allclose(near := self._responsive(self.start), self.start):
            starts = np.vstack([starts[0], starts])
            starts[1:, : len(near)] = near
        if self.likelihood.family.is_concave or len(starts) == 1:
            return starts
        plain = starts[:2].copy()
        rough = np.atleast_2d(self._rough_predictor)
        plain[:, : self.rank] = self.likelihood.location.least_squares(rough)
        return np.vstack([starts, plain])

    @property
    def likelihood(self) -> Likelihood:
        return self.rows.likelihood

    def problem(
        self,
        counts: Floats,
        near: Conditional | None = None,
        copies: Floats | None = None,
        submodel: Submodel | None = None,
    ) -> Problem:
        free = None
        if submodel:
            members, size = len(submodel.movable), len(self.start)
            counts = np.broadcast_to(counts, (members, self.predictors.n))
            moving = np.hstack([np.ones((members, size)), submodel.movable])
            free = moving[:, None] * np.eye(moving.shape[1])
            free[:, : self.rank, : self.rank] = submodel.subspaces
        spherical = None if near is None else near.spherical
        return GeneralizedProblem(self.rows, counts, self.nodes, copies, free, spherical)

    @property
    def cells(self) -> int:
        size = len(self.start) + self.layout.parameters
        by_row = self.layout.n * (1 + self.layout.smooths.shape[1] // 4)
        return int(self.pattern.cells(size) + by_row + size**2)

    def _rough(self) -> tuple[Floats, Floats]:
        likelihood = self.likelihood
        family: Family = likelihood.family
        predictors = self.predictors
        eta = likelihood.eta(self.start[None])
        differentiate = family.by_predictor if predictors.is_location else family.derivatives
        found = differentiate(likelihood.y, eta, likelihood.shapes(self.start[None]))
        scores = pairs.side_by_side([found.first[place] for place in predictors.places])
        bends = pairs.side_by_side([found.bend(place, place) for place in predictors.places])
        moments = variances.Moments.of(predictors.singles, scores[0], np.abs(bends[0]))
        units, deviations = moments.units, moments.deviations()
        # As for a lognormal, whose own deviation grows exponentially.
        on_log_scale = np.minimum(units, 2), np.sqrt(np.log1p(np.minimum(deviations, 50) ** 2))
        if not family.link_function.power:
            return on_log_scale
        if np.isfinite(family.mean_range).any():
            deviations = np.minimum(deviations, 0.2 * np.abs(eta).mean())
        units, deviations = np.where(predictors.parameter_owners, on_log_scale, (units, deviations))
        return units, deviations

    def confined(self, start: Floats, submodel: Submodel, full: Conditional) -> Floats:
        """(PHP)^+ PHb: the best of each subspace P, were the likelihood quadratic."""
        starts = super().confined(start, submodel, full)
        information = full.information[0, : self.rank, : self.rank]
        information = information + 1e-6 * np.trace(information) * np.eye(self.rank) / self.rank
        pull = projected(submodel.subspaces, starts[:, : self.rank] @ information)
        starts[:, : self.rank] = ascent(restricted(information[None], submodel.subspaces), pull)
        return starts
