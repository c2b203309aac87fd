"""Generalized linear and lifetime fits: any family over a linear predictor.

A training set is downdated from the full fit where that is safe and pays. Whatever that leaves
unsettled goes to the careful solver, which starts from the full fit too.
"""

from functools import cached_property

import numpy as np

from nbselect._utils.arrays import Bools, Floats
from nbselect._utils.batching import batches
from nbselect.families.family import Family
from nbselect.formula.design import Design
from nbselect.formula.response import Response
from nbselect.linalg.basis import Basis
from nbselect.linalg.blocks import Block, Dense, Predictor
from nbselect.linalg.holdouts import Holdouts
from nbselect.models.regression.fit import ResampledFits, TrainingFits
from nbselect.models.regression.separation import Separation, find_separations
from nbselect.solvers.chord import worthwhile
from nbselect.solvers.downdating import downdate
from nbselect.solvers.likelihood import Likelihood, restricted
from nbselect.solvers.newton import Evaluation
from nbselect.solvers.peaks import solve_globally, solve_related
from nbselect.solvers.solution import Solution, Stop

_KEPT_CELLS = 1 << 19
_SHAPE_COST = 50  # In coefficients.


class MaximumLikelihood:
    is_exact = False

    def __init__(
        self, design: Design, y: Response, family: Family, basis: Basis, start: Floats | None = None
    ) -> None:
        self._design = design
        self._y = y
        self._family = family
        self._basis = basis
        self._everyone = np.ones((1, len(y.values)), dtype=bool)
        self._kept: Likelihood | None = None
        likelihood = self.likelihood()
        found, self._other_peaks = solve_globally(likelihood, self._everyone, start)
        self.stop = Stop(found.stop[0])
        self.parameters = found.parameters[0]
        self.theta = self.parameters[: basis.rank]
        self.nuisance = likelihood.nuisance(found.parameters, self._everyone)[0]
        self.separation: Separation | None = None
        if self.stop is Stop.CONVERGED:
            self.separation = self._separations(likelihood, found, self._everyone).get(0)
        shapes = zip(family.shapes, self.nuisance, strict=False)
        self.at_limit = any(value in (shape.lower, shape.upper) for shape, value in shapes)
        self.shape_is_infinite = self.at_limit and bool(family.ladder)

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
        held = Likelihood.over(
            self._family,
            self._y.take(holdouts.rows),
            Predictor((self._basis.block(holdouts),), self._design.offset[holdouts.rows]),
        )
        weak = self._basis.without(holdouts).weak
        solution = self._downdated(holdouts, held)
        separations = self._finish_carefully(holdouts, solution, ~weak & ~solution.converged)
        failed = ~weak & ~solution.converged
        nuisance, logliks = self._measured(holdouts, solution.parameters, ~weak, loglik=loglik)
        logliks[failed] = np.nan
        eta = held.eta(solution.parameters)
        return TrainingFits(held.y, eta, nuisance, logliks, failed, weak, separations)

    def resampled(self, counts: Floats, grams: Floats) -> ResampledFits:
        likelihood = self.likelihood()
        solution = solve_related(likelihood, counts, self.warm_start, self._other_peaks)
        nuisance = likelihood.nuisance(solution.parameters, counts)
        loglik = likelihood.loglik(solution.parameters, nuisance, counts)
        return ResampledFits(
            solution.parameters[:, : self._basis.rank],
            nuisance,
            np.where(solution.converged, loglik, np.nan),
            self._separations(likelihood, solution, counts > 0),
        )

    def _downdated(self, holdouts: Holdouts, held: Likelihood) -> Solution:
        """Members that the shortcut does not settle are left at the full fit."""
        solution = Solution.at(np.tile(self.parameters, (len(holdouts), 1)), Stop.ABANDONED)
        if self._can_downdate(holdouts):
            whole = self._over(self._basis.block())
            found = downdate(whole, self.parameters, self.at_mle, held, holdouts.valid)
            solution.put(found.converged, found.take(found.converged))
        return solution

    def _can_downdate(self, holdouts: Holdouts) -> bool:
        """Only from a lone, finite and interior maximum, and with rows enough to pay."""
        if self.separation or self.at_limit or self._family.can_hit_boundary:
            return False
        rank = self._basis.rank
        # Shapes make a score nearly as dear as a Hessian, so the steps must be very few.
        cost = rank + (_SHAPE_COST if self._family.shapes and holdouts.rows.shape[1] > 1 else 0)
        fits_in_memory = len(holdouts) * rank**2 <= 16 * _KEPT_CELLS
        return not len(self._other_peaks) and worthwhile(holdouts.n, cost) and fits_in_memory

    def _finish_carefully(
        self, holdouts: Holdouts, solution: Solution, unsettled: Bools
    ) -> dict[int, Separation]:
        """Solve the unsettled members into `solution`, and say which of them separate."""
        separations: dict[int, Separation] = {}
        if not unsettled.any():
            return separations
        likelihood = self.likelihood()
        for members in batches(np.flatnonzero(unsettled), likelihood.n + likelihood.rank**2):
            weights = holdouts.weights(members)
            found = solve_related(likelihood, weights, self.warm_start, self._other_peaks)
            solution.put(members, found)
            for at, separation in self._separations(likelihood, found, weights).items():
                separations[int(members[at])] = separation
        return separations

    def _measured(
        self, holdouts: Holdouts, parameters: Floats, sound: Bools, *, loglik: bool
    ) -> tuple[Floats, Floats]:
        """Each training set's nuisance parameters and, if it is asked for, its log-likelihood."""
        logliks = np.full(len(holdouts), np.nan)
        if self._family.has_dispersion:
            nuisance = np.tile(self.nuisance, (len(holdouts), 1))
        else:
            nuisance = parameters[:, self._basis.rank :]
        if loglik or self._family.has_dispersion:  # Either takes a pass over the training rows.
            likelihood = self.likelihood()
            for members in batches(np.flatnonzero(sound), likelihood.n + likelihood.rank**2):
                weights = holdouts.weights(members)
                fits = parameters[members]
                nuisance[members] = likelihood.nuisance(fits, weights)
                if loglik:
                    logliks[members] = likelihood.loglik(fits, nuisance[members], weights)
        return nuisance, logliks

    def _over(self, block: Block) -> Likelihood:
        location = Predictor.of_basis(block, self._design.offset)
        return Likelihood.over(self._family, self._y, location)

    def _separations(
        self, likelihood: Likelihood, solution: Solution, rows: Bools
    ) -> dict[int, Separation]:
        return find_separations(likelihood, solution.parameters, rows, self._design, self._basis)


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
        for at, shape in enumerate(family.shapes, likelihood.rank):
            free[np.isin(parameters[:, at], (shape.lower, shape.upper)), at, at] = 0
    sizes, vectors = np.linalg.eigh(np.nan_to_num(restricted(information, free)))
    floor = 1e-15 * sizes.max(axis=1, keepdims=True, initial=0)
    lengths = scale[:, None] / np.sqrt(np.maximum(sizes, floor))
    return np.asarray(free @ vectors * lengths[:, None, :])
