"""The maximum of a marginal likelihood, and the way from it to those of other row weights."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect.families.jointly import integrated
from nbselect.formula.design import Design
from nbselect.formula.response import Response
from nbselect.linalg.holdouts import Holdouts
from nbselect.linalg.random_effects.crossproducts import Pattern
from nbselect.models.mixed import errors
from nbselect.models.mixed.covariances import Covariance, predictors_of, ties_of
from nbselect.models.mixed.marginal import (
    GeneralizedMarginal,
    LinearMarginal,
    Marginal,
    Maximum,
    Submodel,
)
from nbselect.models.regression.divergence import find_divergences
from nbselect.models.regression.fit import Limit, RegressionFit, ResampledFits, TrainingFits
from nbselect.models.regression.least_squares import LeastSquares
from nbselect.models.regression.maximum_likelihood import MaximumLikelihood
from nbselect.models.regression.parts import Parts
from nbselect.solvers.likelihood import Likelihood
from nbselect.solvers.mixed.laplace import GeneralizedRows
from nbselect.solvers.mixed.linear import LinearRows
from nbselect.solvers.mixed.problem import Conditional
from nbselect.solvers.mixed.search import inside
from nbselect.solvers.newton import direction
from nbselect.solvers.solution import Solution, Stop

# Past this, the cross-products have no digits left for the residuals.
_EXACT = 1e-13


def marginal_of(
    parts: Parts, design: Design, y: Response, pooled: RegressionFit, covariances: list[Covariance]
) -> Marginal:
    """`design` has the effects of all predictors, and `pooled` is the fit without them."""
    basis, family = parts.basis, parts.family
    predictors = predictors_of(design, covariances)
    if isinstance(pooled, LeastSquares):
        matrix, layout = basis.expand(np.eye(basis.rank)).T, predictors.layout
        rows = LinearRows(Pattern(layout), matrix, y.values - design.offset, y.weights)
        return LinearMarginal(rows, predictors, ties_of(layout, covariances))
    assert isinstance(pooled, MaximumLikelihood)
    likelihood, start = pooled.likelihood(), pooled.parameters
    if family.has_dispersion:
        free = family.with_free_dispersion()
        likelihood = Likelihood.over(free, y, likelihood.location)
        start = np.append(start, family.freed(pooled.nuisance))
    return GeneralizedMarginal(GeneralizedRows(predictors, likelihood, start), start)


class MixedFit:
    def __init__(
        self,
        parts: Parts,
        y: Response,
        pooled: RegressionFit,
        marginal: Marginal,
        starts: Floats | None = None,
    ) -> None:
        self._parts = parts
        self._y = y
        self.pooled = pooled
        self.marginal = marginal
        self.family = integrated(parts.family, marginal.predictors.grouped)
        """That of a row whose outcome it has not seen."""
        self.maximum = self._no_lower_than_pooled(marginal.maximum(starts))
        self.conditional = fit = self.maximum.fit
        self.stop = self.maximum.stop
        self.loglik = float(fit.loglik[0])
        self.theta = fit.coefficients[0, : marginal.rank]
        self.nuisance = self.nuisance_of(fit)[0]
        self.variances = marginal.theta(self.maximum.parameters)
        self.separation: Limit | None = None
        if self.stop is Stop.CONVERGED:
            self.separation = self._separations(fit, np.ones((1, len(y.values)))).get(0)
        self.is_exact = pooled.is_exact or (
            isinstance(pooled, LeastSquares) and not self.nuisance[0] > _EXACT * pooled.nuisance[0]
        )

    def again(self, marginal: Marginal | None = None, starts: Floats | None = None) -> "MixedFit":
        return MixedFit(self._parts, self._y, self.pooled, marginal or self.marginal, starts)

    def height_with(self, nodes: int) -> float:
        """The maximum under quadrature, as one Newton step from here foresees it."""
        assert isinstance(self.marginal, GeneralizedMarginal)
        problem = self.marginal.with_nodes(nodes).problem(self.marginal.everyone, self.conditional)
        at = self.conditional.parameters
        value, score, information = problem.evaluate(at, np.zeros(1, dtype=np.intp))
        return float(value[0] + direction(at, score, information, problem.options)[1][0] / 2)

    def _no_lower_than_pooled(self, found: Maximum) -> Maximum:
        marginal = self.marginal
        if self.pooled.stop is not Stop.CONVERGED or marginal.reml:
            return found
        pooled = marginal.pooled_loglik
        if found.fit.loglik[0] > pooled + 1e-9 or not np.isfinite(pooled):
            return found
        if found.stop is not Stop.CONVERGED and not found.fit.loglik[0] > pooled - 1e-4:
            return found
        return replace(found, fit=marginal.without_effects(), stop=Stop.CONVERGED)

    def nuisance_of(self, fit: Conditional) -> Floats:
        """The dispersion, or the coordinates of the shapes, of each member."""
        own = fit.coefficients[:, self.marginal.rank :]
        family = self._parts.family
        return own if family.is_linear else family.unfreed(own)

    def _separations(self, fit: Conditional, counts: Floats) -> Mapping[int, Limit]:
        """A random effect is held by its prior, so only the coefficients can diverge."""
        pooled = self.pooled
        if not isinstance(pooled, MaximumLikelihood) or self._parts.family.has_dispersion:
            return {}
        if pooled.finds_divergences or not self.marginal.predictors.is_location:
            # Without the effects, the likelihood may bend the wrong way at these values.
            assert fit.whole_information is not None
            sizes, vectors = np.linalg.eigh(np.nan_to_num(fit.whole_information))
            information = vectors * np.abs(sizes)[:, None] @ vectors.mT
            at = pooled.likelihood(), fit.coefficients, counts
            return find_divergences(*at, self._parts, information)
        solution = Solution.at(fit.coefficients, Stop.CONVERGED)
        return pooled.separations(pooled.likelihood(), solution, counts)

    @property
    def limit_notes(self) -> list[str]:
        if not isinstance(self.marginal, GeneralizedMarginal):
            return []
        return self.marginal.likelihood.limit_notes(self.maximum.parameters)

    @cached_property
    def _information(self) -> tuple[Floats, Floats]:
        return self.marginal.information(self.maximum)

    @cached_property
    def errors(self) -> errors.Errors:
        estimate = errors.linear if isinstance(self.pooled, LeastSquares) else errors.generalized
        return estimate(self.marginal, self.conditional, self._information[0])

    def covariance_root(self) -> Floats:
        """Of the coordinates, the shapes, the variance parameters and the smooths' effects."""
        return self.errors.root

    @property
    def _peaks(self) -> list[Floats]:
        """Where related fits begin. A diverging fit would leak the held-out outcomes."""
        peaks = [self.maximum.parameters, *self.maximum.rivals]
        if not self.separation:
            return peaks
        # Inflation that has vanished may be where they are highest too.
        may_vanish = self._parts.family.is_mixture and not self.marginal.predictors.is_location
        return [*map(self.marginal.afresh, peaks), *peaks[:may_vanish]]

    @cached_property
    def _correction(self) -> Floats | None:
        """What the solver's information lacks at the maximum, if related fits begin just there."""
        marginal = self.marginal
        start = inside(self.conditional.parameters, marginal.units, marginal.layout.diagonal)
        if self.separation or not np.array_equal(start, self.conditional.parameters):
            return None
        return np.asarray(np.subtract(*self._information))

    def related(
        self, counts: Floats, copies: Floats | None = None, subspaces: Floats | None = None
    ) -> Conditional:
        """One batch of fits to other weights of the rows."""
        marginal = self.marginal
        correction = self._correction
        starts = [np.tile(start, (len(counts), 1)) for start in self._peaks]
        submodel = None
        if subspaces is not None:
            submodel = Submodel(subspaces, np.ones((len(counts), len(self.variances)), dtype=bool))
            correction = None
        problem = marginal.problem(counts, self.conditional, copies, submodel)
        return marginal.related(problem, starts, correction=correction)

    def submodels(
        self, submodel: Submodel, counts: Floats | None = None
    ) -> Iterator[tuple[Ints, Conditional]]:
        """Their fits, a batch at a time, to all the rows or under one row of `counts`."""
        marginal = self.marginal
        counts = marginal.everyone if counts is None else counts
        for members in marginal.batches(np.arange(len(submodel.movable))):
            some = Submodel(submodel.subspaces[members], submodel.movable[members])
            problem = marginal.problem(counts, self.conditional, submodel=some)
            starts = [marginal.confined(start, some, self.conditional) for start in self._peaks]
            yield members, marginal.related(problem, starts, some.movable)

    def without(self, holdouts: Holdouts, *, loglik: bool) -> TrainingFits:
        """The nuisance of the result is that of an `Integrated` family."""
        parts = self._parts
        weak = parts.basis.without(holdouts).weak | parts.shapes.weak(holdouts)
        eta = np.full(holdouts.rows.shape, np.nan)
        count = parts.family.nuisance_count + self.family.spreads
        nuisance = np.zeros((len(eta), count, holdouts.rows.shape[1]))
        logliks = np.full(len(holdouts), np.nan)
        separations: dict[int, Limit] = {}
        for members in self.marginal.batches(np.flatnonzero(~weak)):
            counts = holdouts.weights(members).astype(float)
            fit = self.related(counts)
            eta[members], nuisance[members] = self.predictive(fit, holdouts.rows[members])
            logliks[members] = fit.loglik
            separations |= {int(members[at]): s for at, s in self._separations(fit, counts).items()}
        # The others have no scores, but must not make the rest's integrals any finer.
        if (lost := np.isnan(logliks)).any():
            eta[lost], nuisance[lost] = self.predictive(self.conditional, holdouts.rows[lost])
        y = self._y.take(holdouts.rows)
        return TrainingFits(y, eta, nuisance, logliks, lost & ~weak, weak, separations)

    def predictive(self, fit: Conditional, rows: Ints) -> tuple[Floats, Floats]:
        """The `eta` and `Integrated` nuisance of some rows for each member."""
        eta, shapes = self.at(fit, fit.effects)
        if shapes.ndim == 3:
            shapes = np.take_along_axis(shapes, rows[:, None], axis=2)
        covariances = np.take_along_axis(self.covariances_of(fit), rows[None, None], axis=3)
        return np.take_along_axis(eta, rows, 1), self.family.nuisance(shapes, covariances)

    def at(self, fit: Conditional, effects: Floats) -> tuple[Floats, Floats]:
        """The `eta` and `nuisance` of the fitted rows, under some effects."""
        parts = self._parts
        fixed = parts.basis.expand(fit.coefficients[:, : self.marginal.rank]) + parts.design.offset
        shapes = parts.shapes.fitted.values(self.nuisance_of(fit))
        return self.marginal.predictors.at(fixed, shapes, effects)

    def covariances_of(self, fit: Conditional) -> Floats:
        """Of each fitted row's predictors through its groups, given the rows that have weight."""
        forms = fit.elimination.group_variances() * fit.scale[:, None]
        return self.marginal.predictors.grouped_covariances(forms)

    def resampled(
        self, counts: Floats, grams: Floats, copies: Floats | None = None
    ) -> ResampledFits:
        """The variance parameters and the smooths' effects follow the nuisance of the result."""
        parts = list(self._resampled(counts, copies))
        separations = {int(members[at]): s for members, _, own in parts for at, s in own.items()}
        values = np.vstack([values for _, values, _ in parts])
        rank = self.marginal.rank
        return ResampledFits(
            values[:, 1 : rank + 1], values[:, rank + 1 :], values[:, 0], separations
        )

    def _resampled(
        self, counts: Floats, copies: Floats | None
    ) -> Iterator[tuple[Ints, Floats, Mapping[int, Limit]]]:
        for members in self.marginal.batches(np.arange(len(counts))):
            fit = self.related(counts[members], None if copies is None else copies[:, members])
            values = np.column_stack([fit.loglik, self.estimates_of(fit)])
            yield members, values, self._separations(fit, counts[members])

    def estimates_of(self, fit: Conditional) -> Floats:
        """In the order of `covariance_root`, with the nuisance on the family's own scale."""
        marginal = self.marginal
        smooths = fit.effects[marginal.layout.grouped :].T
        own = fit.coefficients[:, : marginal.rank], self.nuisance_of(fit)
        return np.hstack([*own, marginal.theta(fit.parameters), smooths])
