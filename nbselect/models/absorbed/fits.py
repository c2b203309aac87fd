"""Least squares and maximum likelihood over a `LevelBasis`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.batching import batches
from nbselect.families.family import Family, total
from nbselect.formula.level_columns import LevelColumns
from nbselect.linalg.basis import arbitrary
from nbselect.linalg.blocks import Dense, Predictor
from nbselect.linalg.holdouts import Holdouts
from nbselect.linalg.levels.basis import LevelBasis
from nbselect.linalg.levels.downdating import LevelDowndate, without
from nbselect.models.regression.fit import Limit, TrainingFits
from nbselect.models.regression.least_squares import LeastSquares
from nbselect.models.regression.maximum_likelihood import MaximumLikelihood
from nbselect.models.regression.parts import HeldRows, Parts
from nbselect.models.regression.separation import Separation, certain_rows
from nbselect.solvers import absorbing
from nbselect.solvers.likelihood import Likelihood
from nbselect.solvers.solution import Solution, Stop


def can_absorb(family: Family) -> bool:
    """Whether its likelihood has one finite or diverging peak in each level."""
    awkward = family.can_hit_boundary or family.has_classes or family.mean_uses_shapes
    awkward = awkward or family.gives_up_rows or bool(family.ladder)
    return (family.is_concave or family.rarely_has_peaks) and not awkward


class AbsorbedLeastSquares(LeastSquares):
    _basis: LevelBasis

    def without(self, holdouts: Holdouts, *, loglik: bool) -> TrainingFits:
        errors = self._held_errors(holdouts)
        kept = without(self._basis, holdouts, errors[..., 0])
        return _with_absent(self._fits(holdouts, errors, kept.missed, kept.weak, loglik), kept)


def _with_absent(fits: TrainingFits, kept: LevelDowndate) -> TrainingFits:
    return replace(fits, unpredictable=kept.absent, aliased=kept.lost)


@dataclass(frozen=True, eq=False)
class LevelSeparation(Separation):
    basis: LevelBasis
    uncertain: LevelBasis

    @cached_property
    def columns(self) -> Ints:
        """Those of an arbitrary direction that the uncertain rows do not hold."""
        basis, uncertain = self.basis, self.uncertain
        probe = basis.coefficients(arbitrary(1, basis.rank))
        free = probe - uncertain.coefficients(uncertain.project(uncertain.columns.matvec(probe)))
        free = basis.coefficients(basis.project(basis.columns.matvec(free)))[0]
        return np.flatnonzero(np.abs(free) * basis.norms > 1e-6)

    def _determines(self, held: HeldRows) -> Bools:
        assert isinstance(held.design.columns, LevelColumns)
        return self.uncertain.rows(held.design.columns)[1]


class AbsorbedLikelihood(MaximumLikelihood):
    """What it inherits, such as profiles, works on the basis's dense copy."""

    _basis: LevelBasis

    def _maximise(self, start: Floats | None) -> None:
        basis, everyone = self._basis, self._everyone
        self._other_peaks = np.zeros((0, basis.rank + len(self._family.shapes)))
        self._cold = self._cold_start(self._family)
        found = self._solve(self._family, everyone, self._cold if start is None else start)
        self.stop = Stop(found.stop[0])
        self.parameters = found.parameters[0]
        eta = self._eta(found.parameters)
        self.nuisance = self._nuisance(found.parameters, eta, everyone)[0]
        if self.stop is Stop.CONVERGED:
            self.separation = self._separations(found.parameters, eta, everyone, [0]).get(0)
        self.limit_notes = self.rest().limit_notes(self.parameters[basis.absorbed :])

    def rest(self, family: Family | None = None) -> Likelihood:
        """Without the levels."""
        location = Predictor.of_basis(Dense(self._basis.rest_matrix), self._design.offset)
        return Likelihood.over(family or self._family, self._y, location)

    def _eta(self, parameters: Floats) -> Floats:
        return np.asarray(
            self._basis.expand(parameters[:, : self._basis.rank]) + self._design.offset
        )

    def _nuisance(self, parameters: Floats, eta: Floats, weights: Floats) -> Floats:
        if self._family.has_dispersion:
            return self._family.dispersion(self._y, eta, weights)[:, None]
        return parameters[:, self._basis.rank :]

    def _cold_start(self, family: Family) -> Floats:
        """From a constant mean, which any link can reach, by way of the first special case."""
        y, everyone = self._y, self._everyone
        level = family.rough_predictor(replace(y, values=np.full(len(y.values), y.values.mean())))
        theta = self._basis.project(np.full(everyone.shape, (level - self._design.offset).mean()))
        if not family.simpler:
            return np.append(theta, family.rough_shapes(y, self._eta(theta), everyone))
        simpler = family.simpler[0]
        fit = self._solve(simpler, everyone, self._cold_start(simpler)).parameters
        shapes = family.shapes_from(simpler, fit[:, theta.size :], y, self._eta(fit), everyone)
        return np.append(theta, shapes)

    def _solve(self, family: Family, weights: Floats, start: Floats) -> Solution:
        basis = self._basis
        own, others = basis.split(np.tile(start, (len(weights), 1)))
        found, own = absorbing.solve(
            self.rest(family), basis.rest_matrix, basis.levels, weights, others, own
        )
        return Solution(basis.joined(own, found.parameters), found.stop)

    def expands(self, held: int) -> bool:
        return False

    def without(self, holdouts: Holdouts, *, loglik: bool) -> TrainingFits:
        kept = without(self._basis, holdouts)
        eta = self._eta(self.parameters[None])[0][holdouts.rows]
        nuisance = np.tile(self.nuisance, (len(holdouts), 1))
        logliks, failed = np.full(len(holdouts), np.nan), np.zeros(len(holdouts), dtype=bool)
        separations: dict[int, Limit] = {}
        start = self._cold if self.warm_start is None else self.parameters
        for members in batches(np.flatnonzero(~kept.weak), 8 * holdouts.n):
            weights = holdouts.weights(members)
            found = self._solve(self._family, weights, start)
            whole = self._eta(found.parameters)
            eta[members] = np.take_along_axis(whole, holdouts.rows[members], axis=1)
            nuisance[members] = self._nuisance(found.parameters, whole, weights)
            failed[members] = ~found.converged
            if loglik:
                densities = self._family.logpdf(self._y, whole, nuisance[members])
                logliks[members] = np.where(found.converged, total(densities, weights), np.nan)
            diverging = self._separations(found.parameters, whole, weights, kept.lost[members])
            separations |= {int(members[at]): limit for at, limit in diverging.items()}
        y = self._y.take(holdouts.rows)
        # One that fails here is tried again, from scratch, by itself.
        delicate = kept.weak | failed
        fits = TrainingFits(y, eta, nuisance, logliks, np.zeros_like(failed), delicate, separations)
        return _with_absent(fits, kept)

    def _separations(
        self, parameters: Floats, eta: Floats, rows: Bools, lost: Ints | list[int]
    ) -> dict[int, Limit]:
        basis, found = self._basis, {}
        certain = certain_rows(self._family, self._y, eta, parameters[:, basis.rank :]) & rows
        for member in np.flatnonzero(certain.any(axis=1)).tolist():
            uncertain = LevelBasis(
                basis.columns.take(np.flatnonzero(rows[member] & ~certain[member]))
            )
            if uncertain.rank < basis.rank - lost[member]:
                found[member] = LevelSeparation(self._design, basis, uncertain)
        return dict(found)


class AbsorbedParts(Parts):
    basis: LevelBasis

    def at(self, rows: HeldRows, parameters: Floats) -> tuple[Floats, Floats]:
        assert isinstance(rows.design.columns, LevelColumns)
        theta, shapes = np.hsplit(parameters, [self.basis.rank])
        eta = rows.design.columns.matvec(self.basis.coefficients(theta))
        return eta + rows.design.offset, shapes

    def determine(self, rows: HeldRows) -> Bools:
        assert isinstance(rows.design.columns, LevelColumns)
        return self.basis.rows(rows.design.columns)[1]
