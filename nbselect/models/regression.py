"""Models whose predictor is a design matrix times coefficients."""

from abc import abstractmethod
from dataclasses import replace
from typing import Self

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import listing
from nbselect.data.table import Table
from nbselect.families.family import Family
from nbselect.formula.design import Design
from nbselect.formula.response import Response
from nbselect.linalg.basis import Basis
from nbselect.linalg.grams import is_weak, weighted_grams
from nbselect.linalg.holdouts import Holdouts
from nbselect.models.parametric import ParametricModel
from nbselect.models.results.estimates import Coefficients
from nbselect.models.results.prediction import Prediction, scatter
from nbselect.models.results.refits import HeldOut, Refits, Wanted
from nbselect.models.structure import Span, Structure


class Regression(ParametricModel):
    design: Design
    theta: Floats
    """The fit's coordinates in `basis`."""
    converged: bool

    def __init__(
        self, design: Design, response: Response, family: Family, basis: Basis | None = None
    ) -> None:
        super().__init__(response, family)
        self.design = design
        self.basis = basis or Basis.of(design.matrix(), self.basis_weights(response))
        self.k = self.basis.rank + family.nuisance_count
        self.description = family.description
        self._fit()

    @staticmethod
    def basis_weights(response: Response) -> Floats | None:
        """The weights under which the solver wants its basis to be orthonormal."""
        return None

    @property
    def warm_start(self) -> Floats | None:
        """Where related fits should start, if the fit is a sound place."""
        return self.theta

    @abstractmethod
    def _fit(self) -> None: ...

    @abstractmethod
    def _held_out_together(self, holdouts: Holdouts, wanted: Wanted) -> tuple[HeldOut, Bools]:
        """The batched fits, and the members that are too ill-conditioned for them."""

    @abstractmethod
    def _refit_together(self, counts: Floats, grams: Floats) -> tuple[Floats, Floats, Floats]:
        """Coordinates, extra parameters and log-likelihoods."""

    def _adopt(self, theta: Floats, nuisance: Floats, converged: bool) -> None:
        self.theta, self.nuisance, self.converged = theta, nuisance, converged
        self.eta = self.basis.expand(theta) + self.design.offset
        self._conclude(converged)
        aliased = [self.design.names[column] for column in self.basis.dropped]
        self.notes = [f"Aliased and not counted in k: {listing(aliased)}."] if aliased else []
        span = Span(self.basis, self.design.offset, theta)
        self.structure = Structure.of(self.family, self.response, span)

    def on_rows(self, rows: Ints) -> Self:
        return type(self)(self.design.take(rows), self.response.take(rows), self.family)

    def held_out(self, holdouts: Holdouts, wanted: Wanted) -> HeldOut:
        relearn = self.design.relearn if holdouts.relearn else None
        if relearn:
            result = HeldOut.blank(holdouts, normal=self.traits.least_squares)
            delicate = np.ones(len(holdouts), dtype=bool)
        else:
            result, delicate = self._held_out_together(holdouts, wanted)
        for member in map(int, np.flatnonzero(delicate)):
            training, rows = holdouts.training(member), holdouts.rows[member]
            try:
                design = relearn(training) if relearn else self.design
            except NbselectError:
                result.failed[member] = True
                continue
            alone = type(self)(design.take(training), self.response.take(training), self.family)
            single = alone.score(design.take(rows), self.response.take(rows[None]))
            single.aliased[:] = self.basis.rank - alone.basis.rank
            result.put(member, single)
        return result

    def score(self, design: Design, y: Response) -> HeldOut:
        """This fit's predictions of other rows, as a batch of one."""
        matrix = design.matrix()
        eta = self.basis.coordinates(matrix) @ self.theta + design.offset
        single = self.scored(y, eta[None], self.nuisance[None], densities=True)
        single.unpredictable[0] = ~self.basis.determines(matrix)
        single.failed[0], single.loglik[0] = not self.converged, self.loglik
        return single

    def refit(self, counts: Floats) -> Refits:
        loglik, k = np.full(len(counts), np.nan), np.full(len(counts), self.k)
        coefficients = np.zeros((len(counts), len(self.design.names)))
        nuisance = np.zeros((len(counts), len(self.nuisance)))
        diverged, matrix = np.zeros(coefficients.shape, dtype=bool), self.basis.matrix()
        for members in self._blocks(np.arange(len(counts)), self.n + self.basis.rank**2):
            grams = weighted_grams(matrix, counts[members])
            weak = is_weak(grams)
            if (sound := members[~weak]).size:
                theta, nuisance[sound], loglik[sound] = self._refit_together(
                    counts[sound], grams[~weak]
                )
                coefficients[sound] = self.basis.coefficients(theta)
                diverged[sound] = self._diverged(theta, nuisance[sound], counts[sound] > 0)
            for member in members[weak]:
                alone = self.on_rows(np.repeat(np.arange(self.n), counts[member].astype(np.intp)))
                loglik[member], k[member], nuisance[member] = alone.loglik, alone.k, alone.nuisance
                coefficients[member] = alone.basis.coefficients(alone.theta)
                diverged[member, alone._diverging()] = True
                if alone.basis.rank < self.basis.rank:
                    lost = (
                        self.basis.determined_coefficients()
                        & ~alone.basis.determined_coefficients()
                    )
                    coefficients[member, lost] = np.nan
        return Refits(loglik, k, coefficients, nuisance, diverged & ~np.isnan(coefficients))

    def _diverging(self) -> Ints:
        """The columns whose coefficients have no finite estimate."""
        return np.zeros(0, dtype=np.intp)

    def _diverged(self, theta: Floats, nuisance: Floats, rows: Bools) -> Bools | bool:
        """The same as a mask, for each of some fits to some of the rows."""
        return False

    def predict_refits(self, table: Table, coefficients: Floats, nuisance: Floats) -> Prediction:
        design, complete = self.design.replay(table)
        matrix = design.matrix()
        eta = np.nan_to_num(coefficients) @ matrix.T + design.offset
        eta[np.isnan(coefficients) @ (matrix != 0).T] = np.nan
        return replace(self._means(scatter(eta, complete), nuisance), sd=self._new_sd(nuisance))

    def _linearised(self, table: Table) -> tuple[Floats, Floats, Bools]:
        design, complete = self.design.replay(table)
        matrix = design.matrix()
        gradient = self.basis.coordinates(matrix)
        eta = np.where(self.basis.determines(matrix), gradient @ self.theta + design.offset, np.nan)
        return eta, gradient, complete

    def coefficients(self) -> Coefficients:
        return Coefficients.in_basis(self.design, self.basis, self.theta, self.covariance)

    @property
    def _estimates(self) -> Floats:
        return self.basis.coefficients(self.theta)
