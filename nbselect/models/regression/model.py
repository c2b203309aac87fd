"""A regression: a family over a design, and the fit of one of two methods."""

from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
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
from nbselect.models.regression.fit import RegressionFit, ResampledFits
from nbselect.models.regression.least_squares import LeastSquares
from nbselect.models.regression.maximum_likelihood import MaximumLikelihood
from nbselect.models.regression.parts import HeldRows, Parts
from nbselect.models.results.estimates import Coefficients
from nbselect.models.results.prediction import Prediction
from nbselect.models.results.refits import HeldOut, Refits, Wanted
from nbselect.models.shapes import Shapes, Sides, refitted_predictor, relearned_sides, take_sides
from nbselect.models.structure import Span, Structure, shape_spans
from nbselect.solvers.solution import Stop

_WHY_NOT_CONVERGED = {
    Stop.UNDEFINED: " No start was found at which every mean is possible.",
    Stop.EXHAUSTED: " The likelihood was still rising when the steps ran out.",
    Stop.UNBOUNDED: " The likelihood is infinite: the dispersion formula singles out rows that "
    "are fitted exactly. Simplify it, or merge its small levels.",
}


class Regression(ParametricModel):
    """A given `basis` must be orthonormal under `basis_weights`. `sides` are the shapes' designs.

    Its coefficients are the location's, then those of each shape that has a design.
    """

    design: Design
    _kind_of_parts = Parts

    def __init__(
        self,
        design: Design,
        response: Response,
        family: Family,
        basis: Basis | None = None,
        sides: Sides = (),
    ) -> None:
        super().__init__(response, family)
        self.design = design
        self.basis = basis or Basis.of(design.matrix(), self.basis_weights(response, family))
        self.shapes = Shapes(family, sides, (design, self.basis))
        self.parts = self._kind_of_parts(family, design, self.basis, self.shapes)
        self.k = self.basis.rank + self.shapes.size
        modelled = ", with a dispersion formula" * ("dispersion" in self.shapes.designs)
        self.description = "Linear model" if family.is_linear else family.description + modelled
        self._cost = Cost.CLOSED_FORM if family.is_linear else Cost.BATCHED
        self._adopt(self._first_fit())

    def _first_fit(self) -> RegressionFit:
        if self.family.is_linear:
            return LeastSquares(self.design, self.response, self.basis)
        return MaximumLikelihood(self.parts, self.response)

    def _fit_from(self, start: Floats) -> RegressionFit:
        return MaximumLikelihood(self.parts, self.response, start)

    def _like(self, design: Design, sides: Sides, rows: Ints) -> Self:
        """The same kind of model, fitted to some rows of these designs."""
        response = self.response.take(rows)
        return type(self)(design.take(rows), response, self.family, None, take_sides(sides, rows))

    @property
    def designs(self) -> dict[str, Design]:
        return self.parts.designs

    @staticmethod
    def basis_weights(response: Response, family: Family) -> Floats | None:
        return response.weights if family.is_linear else None

    def _adopt(self, fit: RegressionFit) -> None:
        self.fit = fit
        self.theta = fit.theta
        self.nuisance = fit.nuisance
        self.eta = self._predictor()
        reason = "The fit did not converge." + _WHY_NOT_CONVERGED.get(fit.stop, "")
        self._conclude(fit.stop is Stop.CONVERGED, reason)
        aliased = list(compress(self.parts.names, self.parts.aliased))
        self.notes = [f"Aliased and not counted in k: {listing(aliased)}."] if aliased else []
        runaway = ""
        if isinstance(fit, MaximumLikelihood) and not self.failure:
            limits = [*(fit.separation.notes if fit.separation else ()), *fit.limit_notes]
            self.notes += dict.fromkeys(limits)
            runaway = "shape" if fit.shape_is_infinite else ""
        self.structure = Structure.of(
            self.family,
            self.response,
            Span(self.basis, self.design.offset, fit.theta),
            shapes=shape_spans(self.family, self.shapes),
            runaway=runaway,
        )

    def _predictor(self) -> Floats:
        return self.basis.expand(self.theta) + self.design.offset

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
        theta = self.basis.project(smaller.fixed_eta - self.design.offset)
        shapes = self.shapes.started_from(lender.shapes, lender.nuisance)
        again = self._copy()
        start = np.append(theta, shapes if self.family.shapes else [])
        again._adopt(self._fit_from(start))
        return again if again.loglik >= self.loglik else self

    def at_unit_dispersion(self) -> Model | None:
        if simpler := self.family.without_overdispersion:
            return type(self)(self.design, self.response, simpler, self.basis)
        return super().at_unit_dispersion()

    def cost_without(self, held: int, *, relearn: bool = False) -> Cost:
        cost, fit = self.cost(relearn=relearn), self.fit
        expands = cost is Cost.BATCHED and isinstance(fit, MaximumLikelihood) and fit.expands(held)
        return Cost.CLOSED_FORM if expands else cost

    def held_out(self, holdouts: Holdouts, wanted: Wanted) -> HeldOut:
        relearn = holdouts.relearn and self._learns
        if relearn:
            result = HeldOut.blank(holdouts, normal=self.family.is_normal)
            delicate = np.ones(len(holdouts), dtype=bool)
        else:
            result, delicate = self._held_out_together(holdouts, wanted)
        for member in map(int, np.flatnonzero(delicate)):
            training = holdouts.training(member)
            rows = holdouts.rows[member]
            design, sides = self.design, self.shapes.sides
            try:
                if relearn:
                    design = design.relearn(training) if design.relearn else design
                    sides = relearned_sides(sides, training)
            except NbselectError:
                result.failed[member] = True
                continue
            alone = self._like(design, sides, training)
            y = self.response.take(rows[None])
            single = alone.score(design.take(rows), y, take_sides(sides, rows))
            single.aliased[:] = self.k - alone.k
            result.put(member, single)
        return result

    def _held_out_together(self, holdouts: Holdouts, wanted: Wanted) -> tuple[HeldOut, Bools]:
        """The scores of the batched fits, and the members that are too delicate for them."""
        fits = self.fit.without(holdouts, loglik=wanted.training_loglik)
        result = self.scored(fits.y, fits.eta, fits.nuisance, wanted.densities)
        result.failed = fits.failed
        result.loglik = fits.loglik
        result.unpredictable |= fits.unpredictable
        result.aliased += fits.aliased
        for member, separation in fits.separations.items():
            rows = holdouts.rows[member]
            sides = take_sides(self.shapes.sides, rows)
            held = HeldRows(self.design.take(rows), sides, self.response.take(rows))
            separation.take_limit(result, member, held)
        return result, fits.delicate

    def score(self, design: Design, y: Response, sides: Sides = ()) -> HeldOut:
        """This fit's predictions of other rows, as a batch of one."""
        held = HeldRows(design, sides, y)
        single = self.scored(y, *self._at(held), densities=True)
        single.unpredictable[0] = ~self.parts.determine(held)
        single.failed[0] = self.fit.stop is not Stop.CONVERGED
        single.loglik[0] = self.loglik
        if self.fit.separation and not self.failure:
            self.fit.separation.take_limit(single, 0, held)
        return single

    def _at(self, held: HeldRows) -> tuple[Floats, Floats]:
        return self.parts.at(held, np.append(self.theta, self.nuisance)[None])

    def refit(self, counts: Floats) -> Refits:
        """The `nuisance` of the result holds the constant shapes."""
        refits = self._blank_refits(len(counts))
        for members in batches(np.arange(len(counts)), self.n + self.basis.rank**2):
            grams, weak = self._grams(counts[members])
            if len(sound := members[~weak]):
                self._enter(refits, sound, self.fit.resampled(counts[sound], grams[~weak]))
            for member in members[weak]:
                rows = np.repeat(np.arange(self.n), counts[member].astype(np.intp))
                self._enter_alone(refits, member, self._like(self.design, self.shapes.sides, rows))
        return refits

    def _blank_refits(self, count: int, extras: int = 0) -> Refits:
        shape = count, len(self.parts.names)
        return Refits(
            loglik=np.full(count, np.nan),
            k=np.full(count, self.k),
            coefficients=np.zeros(shape),
            nuisance=np.zeros((count, self.family.nuisance_count + extras)),
            diverged=np.zeros(shape, dtype=bool),
        )

    def _grams(self, counts: Floats) -> tuple[Floats, Bools]:
        """Of the basis in each resample, and which may have lost a direction of some design."""
        grams = weighted_grams(self.basis.matrix(), counts)
        weak = is_weak(grams)
        for basis in self.shapes.own_bases:
            weak |= is_weak(weighted_grams(basis.matrix(), counts))
        return grams, weak

    def _enter(self, refits: Refits, members: Ints, fits: ResampledFits) -> None:
        nuisance, extras = np.hsplit(fits.nuisance, [self.shapes.size])
        refits.loglik[members] = fits.loglik
        refits.coefficients[members] = self.parts.coefficients(fits.theta, nuisance)
        refits.nuisance[members] = np.hstack([self.shapes.constants(nuisance), extras])
        for at, separation in fits.separations.items():
            refits.diverged[members[at], separation.columns] = True

    def _enter_alone(self, refits: Refits, member: int, alone: "Regression") -> None:
        refits.loglik[member] = alone.loglik
        refits.k[member] = alone.k
        refits.coefficients[member] = alone._estimates
        refits.nuisance[member, : self.family.nuisance_count] = alone.shapes.constants(
            alone.nuisance
        )
        if alone.fit.separation and not alone.failure:
            refits.diverged[member, alone.fit.separation.columns] = True
        if alone.k < self.k:
            lost = self.parts.determined & ~alone.parts.determined
            refits.coefficients[member, lost] = np.nan
            refits.diverged[member, lost] = False

    def predict_refits(self, table: Table, coefficients: Floats, nuisance: Floats) -> Prediction:
        own, others = np.hsplit(coefficients, [len(self.design.names)])
        eta = refitted_predictor(*self.design.replay(table), own)
        nuisance = self.shapes.of_refits(table, others, nuisance)
        return replace(self.mean_function.at(eta, nuisance), sd=self.new_sd(nuisance))

    def _linearised(self, table: Table) -> tuple[Floats, Floats, Bools]:
        design, complete = self.design.replay(table)
        matrix = design.matrix()
        gradient = self.basis.coordinates(matrix)
        eta = np.where(self.basis.determines(matrix), gradient @ self.theta + design.offset, np.nan)
        return eta, gradient, complete

    def coefficients(self) -> Coefficients:
        parts, covariance = self.parts, self.covariance
        estimate = self._estimates
        root = covariance.of(parts.to_coefficients[:, : len(covariance.root)])
        estimate[parts.aliased] = root[parts.aliased] = np.nan
        if self.fit.separation:
            root[self.fit.separation.columns] = np.nan
        df, clustered = float(covariance.df), covariance.clustered
        return Coefficients(parts.names, estimate, root, df, parts.terms, clustered=clustered)

    @property
    def _estimates(self) -> Floats:
        return self.parts.coefficients(self.theta, self.nuisance)

    @property
    def _to_coefficients(self) -> Floats:
        return self.parts.to_coefficients

    def _diverging_columns(self) -> Ints:
        separation = self.fit.separation
        return separation.columns if separation else super()._diverging_columns()

    @cached_property
    def _root(self) -> Floats:
        return self.fit.covariance_root()

    def _diverging_directions(self) -> Floats:
        separation = self.fit.separation
        return separation.directions() if separation else super()._diverging_directions()
