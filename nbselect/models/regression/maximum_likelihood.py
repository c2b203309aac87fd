"""Generalized linear and lifetime fits: any family over a linear predictor.

A training set is downdated from the full fit where that is safe and pays. Whatever that leaves
unsettled goes to the careful solver, which starts from the full fit too.
"""

from functools import cached_property

import numpy as np

from nbselect._utils.arrays import Bools, Floats
from nbselect._utils.batching import batches
from nbselect.formula.response import Response
from nbselect.linalg.blocks import Block, Dense, Predictor
from nbselect.linalg.holdouts import Holdouts
from nbselect.linalg.repeats import Repeats
from nbselect.models.regression.divergence import Divergence, find_divergences
from nbselect.models.regression.few_left_out import FewLeftOut, Settled
from nbselect.models.regression.fit import Limit, ResampledFits, TrainingFits
from nbselect.models.regression.parts import Parts
from nbselect.models.regression.separation import Separation, find_separations
from nbselect.solvers.chord import worthwhile
from nbselect.solvers.downdating import downdate
from nbselect.solvers.expansion import pays
from nbselect.solvers.likelihood import Likelihood, restricted
from nbselect.solvers.newton import Evaluation
from nbselect.solvers.peaks import solve_globally, solve_related
from nbselect.solvers.solution import Solution, Stop
from nbselect.solvers.strategy import solve

_KEPT_CELLS = 1 << 19
_SHAPE_COST = 50  # In coefficients.


class MaximumLikelihood:
    is_exact = False

    def __init__(self, parts: Parts, y: Response, start: Floats | None = None) -> None:
        self._parts = parts
        self._design = parts.design
        self._y = y
        self._family = family = parts.family
        self._basis = parts.basis
        self._everyone = np.ones((1, len(y.values)), dtype=bool)
        self._kept: Likelihood | None = None
        self._repeats: Repeats | None = None
        self.separation: Limit | None = None
        self._maximise(start)
        self.theta = self.parameters[: parts.basis.rank]
        self.at_limit = bool(self.limit_notes)
        self.shape_is_infinite = self.at_limit and bool(family.ladder)

    def _maximise(self, start: Floats | None) -> None:
        self._repeats = _repeats(self._parts, self._y)
        likelihood = self.likelihood()
        found, self._other_peaks = solve_globally(likelihood, self._everyone, start)
        self.stop = Stop(found.stop[0])
        self.parameters: Floats = found.parameters[0]
        self.nuisance: Floats = likelihood.nuisance(found.parameters, self._everyone)[0]
        if self.stop is Stop.CONVERGED:
            self.separation = self.separations(likelihood, found, self._everyone).get(0)
        if self.separation and self._family.is_mixture:
            # Related fits cannot start there, but may still be highest there.
            self._other_peaks = np.vstack([self.parameters, self._other_peaks])
        self.limit_notes: list[str] = likelihood.limit_notes(self.parameters)

    def likelihood(self) -> Likelihood:
        """Over the basis as a matrix of its own, which is quickest for repeated use."""
        likelihood = self._kept or self._over(Dense(self._basis.matrix()))
        # At a million rows, a matrix for every candidate would fill the memory.
        if likelihood.n * likelihood.rank <= _KEPT_CELLS:
            self._kept = likelihood
        return likelihood

    @cached_property
    def at_mle(self) -> Evaluation:
        return self.likelihood().evaluate(self.parameters[None], self._everyone)

    @property
    def warm_start(self) -> Floats | None:
        """A diverging fit is no place to start: it would leak the held-out outcomes."""
        return None if self.separation or self.shape_is_infinite else self.parameters

    def covariance_root(self) -> Floats:
        roots = covariance_root(self.likelihood(), self.parameters[None], self.nuisance[None])
        return np.asarray(roots[0])

    def without(self, holdouts: Holdouts, *, loglik: bool) -> TrainingFits:
        block = self._basis.block(holdouts)
        held = Likelihood.over(
            self._family,
            self._y.take(holdouts.rows),
            Predictor((block,), self._design.offset[holdouts.rows]),
            self._parts.shapes.predictors(block, holdouts.rows),
        )
        weak = self._basis.without(holdouts).weak | self._parts.shapes.weak(holdouts)
        solution, nuisance, logliks = self._expanded(holdouts, held)
        expanded = solution.converged
        self._downdate(holdouts, held, solution)
        separations = self._finish_carefully(holdouts, solution, ~weak & ~solution.converged)
        if self.separation:
            separations |= dict.fromkeys(np.flatnonzero(expanded).tolist(), self.separation)
        failed = ~weak & ~solution.converged
        fits, rest = solution.parameters, ~weak & ~expanded
        if not self._family.has_dispersion:
            nuisance = fits[:, self._basis.rank :]
        if loglik or self._family.has_dispersion:  # Either takes a pass over the training rows.
            likelihood = self.likelihood()
            for members in batches(np.flatnonzero(rest), likelihood.n + likelihood.rank**2):
                weights = holdouts.weights(members)
                nuisance[members] = likelihood.nuisance(fits[members], weights)
                if loglik:
                    logliks[members] = likelihood.loglik(fits[members], nuisance[members], weights)
        logliks[failed] = np.nan
        eta = held.eta(solution.parameters)
        if held.shapes_vary:
            nuisance = held.shapes(solution.parameters)
        return TrainingFits(held.y, eta, nuisance, logliks, failed, weak, separations)

    def resampled(self, counts: Floats, grams: Floats) -> ResampledFits:
        likelihood = self.likelihood()
        solution, separations = self._related(likelihood, counts)
        nuisance = likelihood.nuisance(solution.parameters, counts)
        loglik = likelihood.loglik(solution.parameters, nuisance, counts)
        return ResampledFits(
            solution.parameters[:, : self._basis.rank],
            nuisance,
            np.where(solution.converged, loglik, np.nan),
            separations,
        )

    def _related(
        self, likelihood: Likelihood, weights: Floats
    ) -> tuple[Solution, dict[int, Limit]]:
        """Training sets or resamples, and which of them diverge."""
        solution = solve_related(likelihood, weights, self.warm_start, self._other_peaks)
        separations = self.separations(likelihood, solution, weights)
        width = len(self._design.names)
        adrift = [
            member
            for member, limit in separations.items()
            if isinstance(limit, Divergence) and (limit.columns < width).any()
        ]
        if adrift and self.warm_start is not None and self._family.mean_uses_shapes:
            # Where only zeros are left, nothing moves the location from the full fit's.
            members = np.array(adrift)
            fresh = solve(likelihood, weights[members])
            fits = fresh.parameters, solution.parameters[members]
            after, before = (likelihood.value(each, weights[members]) for each in fits)
            level = fresh.converged & (after > before - 1e-6)
            solution.put(members[level], fresh.take(level))
            again = self.separations(likelihood, solution.take(members), weights[members])
            separations |= {adrift[at]: limit for at, limit in again.items()}
        return solution, separations

    def expands(self, held: int) -> bool:
        """Whether training sets that lack so many rows need no pass over the others."""
        lone = not len(self._other_peaks) and not isinstance(self.separation, Divergence)
        size = len(self.theta) + len(self.nuisance)
        worth = lone and self.stop is Stop.CONVERGED and pays(len(self._y.values), held, size)
        return worth and not self.shape_is_infinite and self._few_left_out.expansion.is_usable

    @cached_property
    def _few_left_out(self) -> FewLeftOut:
        assert isinstance(self.separation, Separation | None)
        return FewLeftOut(self.likelihood(), self.parameters, self.nuisance, self.separation)

    def _expanded(self, holdouts: Holdouts, held: Likelihood) -> Settled:
        """Members that it does not settle are left at the full fit."""
        members = len(holdouts)
        solution = Solution.at(np.tile(self.parameters, (members, 1)), Stop.ABANDONED)
        all_of = Settled(solution, np.tile(self.nuisance, (members, 1)), np.full(members, np.nan))
        if self.expands(holdouts.rows.shape[1]):
            found = self._few_left_out.without(held, holdouts.valid)
            done = found.solution.converged
            solution.put(done, found.solution.take(done))
            all_of.nuisance[done], all_of.loglik[done] = found.nuisance[done], found.loglik[done]
        return all_of

    def _downdate(self, holdouts: Holdouts, held: Likelihood, solution: Solution) -> None:
        """Settle in `solution` whichever of its other members this shortcut can."""
        members = np.flatnonzero(~solution.converged)
        if len(members) and self._can_downdate(holdouts):
            whole = self._over(self._basis.block())
            held = held if len(members) == len(holdouts) else held.take(members)
            found = downdate(whole, self.parameters, self.at_mle, held, holdouts.valid[members])
            solution.put(members[found.converged], found.take(found.converged))

    def _can_downdate(self, holdouts: Holdouts) -> bool:
        """Only from a lone, finite and interior maximum, and with rows enough to pay."""
        if self.separation or self.at_limit or self._family.can_hit_boundary:
            return False
        rank = self._basis.rank
        # Shapes make a score nearly as dear as a Hessian, so the steps must be very few.
        cost = rank + (_SHAPE_COST if self._family.shapes and holdouts.rows.shape[1] > 1 else 0)
        rows = len(self._repeats.distinct) if self._repeats else holdouts.n
        fits_in_memory = len(holdouts) * rank**2 <= 16 * _KEPT_CELLS
        return not len(self._other_peaks) and worthwhile(rows, cost) and fits_in_memory

    def _finish_carefully(
        self, holdouts: Holdouts, solution: Solution, unsettled: Bools
    ) -> dict[int, Limit]:
        """Solve the unsettled members into `solution`, and say which of them separate."""
        separations: dict[int, Limit] = {}
        if not unsettled.any():
            return separations
        likelihood = self.likelihood()
        for members in batches(np.flatnonzero(unsettled), likelihood.n + likelihood.rank**2):
            weights = holdouts.weights(members)
            found, diverging = self._related(likelihood, weights)
            solution.put(members, found)
            for at, separation in diverging.items():
                separations[int(members[at])] = separation
        return separations

    def _over(self, block: Block) -> Likelihood:
        location = Predictor.of_basis(block, self._design.offset)
        shapes = self._parts.shapes.predictors(block)
        likelihood = Likelihood.over(self._family, self._y, location, shapes)
        likelihood.repeats = self._repeats
        return likelihood

    @property
    def finds_divergences(self) -> bool:
        """Whether a limit shows in the information, and not in rows that are certain."""
        return self._parts.shapes.have_designs or self._family.has_classes

    def separations(
        self, likelihood: Likelihood, solution: Solution, weights: Floats
    ) -> dict[int, Limit]:
        fits = solution.parameters
        if self.finds_divergences:
            return dict(find_divergences(likelihood, fits, weights, self._parts))
        return dict(find_separations(likelihood, fits, weights > 0, self._design, self._basis))


def _repeats(parts: Parts, y: Response) -> Repeats | None:
    """Counts and classes often repeat a row, and shapes make each row dear."""
    if not (y.discrete and parts.family.shapes):
        return None
    columns = [y.values, *(part for part in (y.trials, y.weights) if part is not None)]
    for design in filter(None, [parts.design, *parts.shapes.sides]):
        columns += [design.offset, *design.columns]
    return Repeats.among(columns)


def covariance_root(likelihood: Likelihood, parameters: Floats, nuisance: Floats) -> Floats:
    """A root of each member's inverse information.

    GLMs use the expected information and Pearson's dispersion, as R does. Other families use the
    observed information, and cover their shapes too, except for any that is on a bound.
    """
    family = likelihood.family
    members = len(parameters)
    scale = np.ones(members)
    if family.is_glm:
        pearson = family.pearson(likelihood.y, likelihood.eta(parameters), nuisance)
        assert pearson is not None
        residuals, fisher = pearson
        free = likelihood.location_projections(members)
        information = likelihood.location.gram(fisher)
        if family.has_dispersion:
            residual_df = likelihood.n - np.trace(free, axis1=1, axis2=2)
            scale = np.sqrt((residuals**2).sum(axis=1) / residual_df)
    else:
        everyone = np.ones((members, likelihood.n), dtype=bool)
        free = likelihood.projections(members)
        information = likelihood.evaluate(parameters, everyone).information
        for shape, at in likelihood.constants():
            free[np.isin(parameters[:, at], (shape.lower, shape.upper)), at, at] = 0
    # The location's information may be in the response's units, unlike that of the shapes.
    rank = likelihood.rank
    units = np.ones((members, information.shape[1]))
    if 0 < rank < units.shape[1] and not likelihood.y.discrete:
        typical = np.abs(np.diagonal(information, axis1=1, axis2=2)[:, :rank]).mean(axis=1)
        units[:, :rank] = np.where(typical > 0, typical, 1)[:, None] ** -0.5
        information = information * units[:, :, None] * units[:, None, :]
    sizes, vectors = np.linalg.eigh(np.nan_to_num(restricted(information, free)))
    floor = 1e-15 * sizes.max(axis=1, keepdims=True, initial=0)
    # Along a limit, rounding gives either sign.
    lengths = scale[:, None] / np.sqrt(np.maximum(np.abs(sizes), floor))
    return np.asarray(units[:, :, None] * (free @ vectors) * lengths[:, None, :])
