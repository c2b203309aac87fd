"""A regression: a family over a design, and the fit of one of two methods."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from nbselect._utils.arrays import Bools, Floats
from nbselect._utils.batching import batches
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import listing
from nbselect.data.table import Table
from nbselect.families.family import Family
from nbselect.formula.design import Design
from nbselect.formula.response import Response
from nbselect.linalg.basis import Basis
from nbselect.linalg.grams import is_weak, weighted_grams
from nbselect.linalg.holdouts import Holdouts
from nbselect.models.model import Cost, Model
from nbselect.models.parametric import ParametricModel
from nbselect.models.regression.fit import RegressionFit
from nbselect.models.regression.least_squares import LeastSquares
from nbselect.models.regression.maximum_likelihood import MaximumLikelihood
from nbselect.models.results.estimates import Coefficients
from nbselect.models.results.prediction import Prediction, scatter
from nbselect.models.results.refits import HeldOut, Refits, Wanted
from nbselect.models.structure import Span, Structure
from nbselect.solvers.solution import Stop

_WHY_NOT_CONVERGED = {
    Stop.UNDEFINED: " No start was found at which every mean is possible.",
    Stop.EXHAUSTED: " The likelihood was still rising when the steps ran out.",
}


class Regression(ParametricModel):
    """A given `basis` must be orthonormal under `basis_weights`."""

    design: Design

    def __init__(
        self, design: Design, response: Response, family: Family, basis: Basis | None = None
    ) -> None:
        super().__init__(response, family)
        self.design = design
        self.basis = basis or Basis.of(design.matrix(), self.basis_weights(response, family))
        self.k = self.basis.rank + family.nuisance_count
        if family.is_linear:
            self.description = "Linear model"
            self._cost = Cost.CLOSED_FORM
            self._adopt(LeastSquares(design, response, self.basis))
        else:
            self.description = family.description
            self._adopt(MaximumLikelihood(design, response, family, self.basis))

    @staticmethod
    def basis_weights(response: Response, family: Family) -> Floats | None:
        return response.weights if family.is_linear else None

    def _adopt(self, fit: RegressionFit) -> None:
        self.fit = fit
        self.theta = fit.theta
        self.nuisance = fit.nuisance
        self.eta = self.basis.expand(fit.theta) + self.design.offset
        reason = "The fit did not converge." + _WHY_NOT_CONVERGED.get(fit.stop, "")
        self._conclude(fit.stop is Stop.CONVERGED, reason)
        aliased = [self.design.names[column] for column in self.basis.dropped]
        self.notes = [f"Aliased and not counted in k: {listing(aliased)}."] if aliased else []
        runaway = ""
        if isinstance(fit, MaximumLikelihood) and not self.failure:
            if fit.separation:
                self.notes.append(fit.separation.note)
            if fit.at_limit:
                self.notes.append(self.family.limit_note)
            runaway = "shape" if fit.shape_is_infinite else ""
        span = Span(self.basis, self.design.offset, fit.theta)
        self.structure = Structure.of(self.family, self.response, span, runaway=runaway)

    def _fits_exactly(self) -> bool:
        return self.fit.is_exact or super()._fits_exactly()

    @property
    def warm_start(self) -> Floats | None:
        """Where related fits should start; None if this one diverges."""
        return self.fit.warm_start if isinstance(self.fit, MaximumLikelihood) else self.theta

    def improved_by(self, smaller: Model, *, nested: bool) -> Self:
        one_peak = self.family.is_linear or not self.family.may_stop_short
        if one_peak or not (nested and isinstance(smaller, Regression)):
            return self
        lender = smaller if smaller.family.name == self.family.name else self
        theta = self.basis.project(smaller.eta - self.design.offset)
        start = np.append(theta, lender.nuisance[: len(self.family.shapes)])
        again = self._copy()
        again._adopt(MaximumLikelihood(self.design, self.response, self.family, self.basis, start))
        return again if again.loglik >= self.loglik else self

    def at_unit_dispersion(self) -> Model | None:
        if simpler := self.family.without_overdispersion:
            return Regression(self.design, self.response, simpler, self.basis)
        return super().at_unit_dispersion()

    def held_out(self, holdouts: Holdouts, wanted: Wanted) -> HeldOut:
        relearn = self.design.relearn if holdouts.relearn else None
        if relearn:
            result = HeldOut.blank(holdouts, normal=self.traits.least_squares)
            delicate = np.ones(len(holdouts), dtype=bool)
        else:
            result, delicate = self._held_out_together(holdouts, wanted)
        for member in map(int, np.flatnonzero(delicate)):
            training = holdouts.training(member)
            rows = holdouts.rows[member]
            try:
                design = relearn(training) if relearn else self.design
            except NbselectError:
                result.failed[member] = True
                continue
            alone = Regression(design.take(training), self.response.take(training), self.family)
            single = alone.score(design.take(rows), self.response.take(rows[None]))
            single.aliased[:] = self.basis.rank - alone.basis.rank
            result.put(member, single)
        return result

    def _held_out_together(self, holdouts: Holdouts, wanted: Wanted) -> tuple[HeldOut, Bools]:
        """The scores of the batched fits, and the members that are too delicate for them."""
        fits = self.fit.without(holdouts, loglik=wanted.training_loglik)
        result = self.scored(fits.y, fits.eta, fits.nuisance, wanted.densities)
        result.failed = fits.failed
        result.loglik = fits.loglik
        for member, separation in fits.separations.items():
            separation.take_limit(result, member, self.design.take(holdouts.rows[member]))
        return result, fits.delicate

    def score(self, design: Design, y: Response) -> HeldOut:
        """This fit's predictions of other rows, as a batch of one."""
        matrix = design.matrix()
        eta = self.basis.coordinates(matrix) @ self.theta + design.offset
        single = self.scored(y, eta[None], self.nuisance[None], densities=True)
        single.unpredictable[0] = ~self.basis.determines(matrix)
        single.failed[0] = self.fit.stop is not Stop.CONVERGED
        single.loglik[0] = self.loglik
        if self.fit.separation and not self.failure:
            self.fit.separation.take_limit(single, 0, design)
        return single

    def refit(self, counts: Floats) -> Refits:
        shape = len(counts), len(self.design.names)
        refits = Refits(
            loglik=np.full(len(counts), np.nan),
            k=np.full(len(counts), self.k),
            coefficients=np.zeros(shape),
            nuisance=np.zeros((len(counts), len(self.nuisance))),
            diverged=np.zeros(shape, dtype=bool),
        )
        matrix = self.basis.matrix()
        for members in batches(np.arange(len(counts)), self.n + self.basis.rank**2):
            grams = weighted_grams(matrix, counts[members])
            weak = is_weak(grams)
            if len(sound := members[~weak]):
                fits = self.fit.resampled(counts[sound], grams[~weak])
                refits.loglik[sound] = fits.loglik
                refits.coefficients[sound] = self.basis.coefficients(fits.theta)
                refits.nuisance[sound] = fits.nuisance
                for at, separation in fits.separations.items():
                    refits.diverged[sound[at], separation.columns] = True
            for member in members[weak]:
                self._refit_alone(refits, member, counts[member])
        return refits

    def _refit_alone(self, refits: Refits, member: int, counts: Floats) -> None:
        """For a resample that may have lost a direction of the design."""
        rows = np.repeat(np.arange(self.n), counts.astype(np.intp))
        alone = Regression(self.design.take(rows), self.response.take(rows), self.family)
        refits.loglik[member] = alone.loglik
        refits.k[member] = alone.k
        refits.coefficients[member] = alone._estimates
        refits.nuisance[member] = alone.nuisance
        if alone.fit.separation and not alone.failure:
            refits.diverged[member, alone.fit.separation.columns] = True
        if alone.basis.rank < self.basis.rank:
            lost = self.basis.determined_coefficients() & ~alone.basis.determined_coefficients()
            refits.coefficients[member, lost] = np.nan
            refits.diverged[member, lost] = False

    def predict_refits(self, table: Table, coefficients: Floats, nuisance: Floats) -> Prediction:
        design, complete = self.design.replay(table)
        matrix = design.matrix()
        eta = np.nan_to_num(coefficients) @ matrix.T + design.offset
        eta[np.isnan(coefficients) @ (matrix != 0).T] = np.nan
        return replace(
            self.mean_function.at(scatter(eta, complete), nuisance), sd=self._new_sd(nuisance)
        )

    def _linearised(self, table: Table) -> tuple[Floats, Floats, Bools]:
        design, complete = self.design.replay(table)
        matrix = design.matrix()
        gradient = self.basis.coordinates(matrix)
        eta = np.where(self.basis.determines(matrix), gradient @ self.theta + design.offset, np.nan)
        return eta, gradient, complete

    def coefficients(self) -> Coefficients:
        coefficients = Coefficients.in_basis(self.design, self.basis, self.theta, self.covariance)
        if self.fit.separation:
            coefficients.root[self.fit.separation.columns] = np.nan
        return coefficients

    @property
    def _estimates(self) -> Floats:
        return self.basis.coefficients(self.theta)

    @cached_property
    def _root(self) -> Floats:
        return self.fit.covariance_root()

    def _diverging_directions(self) -> Floats:
        separation = self.fit.separation
        return separation.directions() if separation else super()._diverging_directions()
