"""Ordinal and multinomial regressions, which predict a probability for each class."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.batching import batches
from nbselect._utils.errors import NbselectError
from nbselect._utils.limits import MAX_COLUMNS, check_limit
from nbselect.data.table import Table
from nbselect.families.classes import Classes
from nbselect.families.family import Family
from nbselect.families.integrated import IntegratedClasses
from nbselect.formula.design import Design
from nbselect.formula.response import Response
from nbselect.linalg.holdouts import Holdouts
from nbselect.models.categorical.probabilities import ClassRows, class_prediction
from nbselect.models.categorical.thresholds import OrdinalParts
from nbselect.models.influence import Influence
from nbselect.models.regression import Regression
from nbselect.models.results.covariance import hinging
from nbselect.models.results.estimates import Diagnostics
from nbselect.models.results.linearised import as_arguments
from nbselect.models.results.prediction import Prediction, scatter
from nbselect.models.results.refits import HeldOut, Refits, Wanted, brier_scores
from nbselect.models.shapes import Sides, refitted_predictor


class ClassRegression(Regression):
    """A class that some rows lack gets no probability from them, and costs them no parameters."""

    family: Classes

    def __init__(self, design: Design, response: Response, family: Family, *more: Any) -> None:
        assert isinstance(family, Classes)
        self._check(design, family)
        super().__init__(design, response, family, *more)
        self.traits = replace(self.traits, mean=family.has_mean)
        self._counts = np.bincount(response.codes, minlength=len(family.classes))
        self.k -= int(self._parameters_lost(self._counts))

    def _check(self, design: Design, family: Classes) -> None:
        """Refuse a design that has no meaning for it."""

    @property
    def _parameters_a_class(self) -> int:
        return 1

    def _absent(self, counts: Floats | Ints) -> Bools:
        """Of two classes, the lack of one is separation, as for a binomial model."""
        return np.asarray((counts == 0) & (len(self.family.classes) > 2))

    def _parameters_lost(self, counts: Floats | Ints) -> Ints:
        return np.asarray(self._absent(counts).sum(axis=-1) * self._parameters_a_class)

    def scored(self, y: Response, eta: Floats, nuisance: Floats, densities: bool) -> HeldOut:
        family = self.predictive_family
        assert isinstance(family, Classes | IntegratedClasses)
        log_density = family.logpdf(y, eta, nuisance) if densities else None
        probabilities = family.probabilities(eta, nuisance)
        mean = class_prediction(self.family, probabilities).mean
        return HeldOut(mean, log_density, brier=brier_scores(probabilities, y.codes))

    def _held_out_together(self, holdouts: Holdouts, wanted: Wanted) -> tuple[HeldOut, Bools]:
        result, delicate = super()._held_out_together(holdouts, wanted)
        codes = self.response.codes[holdouts.rows]
        members = np.arange(len(holdouts))[:, None]
        cells = (members * len(self._counts) + codes)[holdouts.valid]
        held = np.bincount(cells, minlength=members.size * len(self._counts))
        left = self._counts - held.reshape(len(members), -1)
        absent = self._absent(left)
        result.unpredictable |= absent[members, codes]
        result.separated &= ~absent.any(axis=1)
        result.aliased += self._parameters_lost(left)
        return result, delicate

    def score(self, design: Design, y: Response, sides: Sides = ()) -> HeldOut:
        single = super().score(design, y, sides)
        absent = self._absent(self._counts)
        single.unpredictable |= absent[y.codes]
        single.separated &= ~absent.any()
        return single

    def refit(self, counts: Floats) -> Refits:
        return self._without_absent(super().refit(counts), counts)

    def _without_absent(self, refits: Refits, counts: Floats) -> Refits:
        drawn = np.array(
            [counts[:, self.response.codes == c].sum(axis=1) for c in range(len(self._counts))]
        )
        whole = self.k + self._parameters_lost(self._counts)
        refits.k[:] = np.minimum(refits.k, whole - self._parameters_lost(drawn.T))
        return refits

    def fitted(self) -> Prediction:
        return ClassRows(self.family, self.eta[None], self.row_nuisance).prediction()

    def predict(self, table: Table) -> Prediction:
        rows = self.linearised(table)
        assert isinstance(rows.family, Classes | IntegratedClasses)
        at = as_arguments([rows.scattered(value) for value in rows.of_outcomes])
        return ClassRows(rows.family, *at).with_errors(rows.spread)

    def predict_refits(self, table: Table, coefficients: Floats, nuisance: Floats) -> Prediction:
        own, others = np.hsplit(self._by_design(coefficients), [len(self.design.names)])
        eta = refitted_predictor(*self.design.replay(table), own)
        nuisance = self.shapes.of_refits(table, others, nuisance)
        return class_prediction(self.family, self.family.probabilities(eta, nuisance))

    def _by_design(self, coefficients: Floats) -> Floats:
        """Coefficients as users see them, as those of each design's columns."""
        return coefficients

    def hinges_on_one(self, units: Ints, table: Table | None = None) -> Bools | bool:
        if table is None:
            return super().hinges_on_one(units)
        lone = self._lone_directions(units)[0][: self.basis.rank]
        _, gradient, complete = self._linearised(table)
        return np.asarray(scatter(hinging(gradient, lone[:, lone.any(axis=0)]), complete) == 1)


class OrdinalRegression(ClassRegression):
    parts: OrdinalParts
    _kind_of_parts = OrdinalParts

    def _by_design(self, coefficients: Floats) -> Floats:
        return self.parts.thresholds.own(coefficients)

    def _refitted_shifts(self, counts: Floats) -> Floats:
        refits = self.refit(counts)
        kept = ~self.parts.aliased
        moved = (refits.coefficients - self._estimates)[:, kept]
        shifts = np.linalg.solve(self.parts.to_coefficients[kept], moved.T).T
        shifts[np.isnan(refits.loglik) | refits.diverged.any(axis=1)] = np.nan
        return shifts

    def diagnostics(self) -> Diagnostics:
        own = super().diagnostics()
        return own if self.family.has_mean else replace(own, predictor=self.eta)


class MultinomialRegression(ClassRegression):
    def _check(self, design: Design, family: Classes) -> None:
        if design.offset.any():
            raise NbselectError(
                "A multinomial model takes no offset: one that is added to every class cancels."
            )
        size = len(design.names) * (len(family.classes) - 1)
        check_limit(size, MAX_COLUMNS, "coefficients", "Merge some classes, or drop some terms.")

    @property
    def _parameters_a_class(self) -> int:
        return self.basis.rank

    def _influence(self) -> Influence:
        """From first derivatives alone: the second ones hold a row for each pair of classes."""
        pearson = self._pearson
        assert pearson is not None
        scores = self.family.scores(self.response, self.eta[None], self.row_nuisance)[1:]
        columns = self.basis.matrix().T
        return Influence(self.basis, *pearson, [own[0] * x for own in scores for x in columns])

    def _logit_covariances(self) -> Iterator[tuple[Ints, Floats]]:
        """Some rows at a time, with the covariance of each one's estimated logits."""
        count, rank = len(self.family.classes) - 1, self.basis.rank
        matrix = self.basis.matrix()
        roots = self._root.reshape(count, rank, len(self._root))
        for rows in batches(np.arange(self.n), count * count * (rank + 4)):
            own = (matrix[rows] @ roots).swapaxes(0, 1)
            yield rows, own @ own.mT

    def diagnostics(self) -> Diagnostics:
        """A row has the information W on its logits, whose estimates have the covariance H.

        Its leverage is the mean eigenvalue of W H. Leaving it out moves its logits by about
        H (I - W H)^-1 r, for the residuals r of its classes.
        """
        count = len(self.family.classes) - 1
        chances = self.family.probabilities(self.eta[None], self.row_nuisance)[1:, 0].T
        weights = np.broadcast_to(self.response.weight, self.n)[:, None]
        errors = ((self.response.codes[:, None] == np.arange(1, count + 1)) - chances) * weights
        leverage, influence = np.empty((2, self.n))
        for rows, spread in self._logit_covariances():
            p = chances[rows, :, None]
            hat = (weights[rows, None] * p * (np.eye(count) - p.mT)) @ spread
            leverage[rows] = np.trace(hat, axis1=1, axis2=2) / count
            step = np.linalg.solve((1 + 1e-12) * np.eye(count) - hat, errors[rows, :, None])
            influence[rows] = (step.mT @ spread @ step)[:, 0, 0]
        influence /= max(count * leverage.sum(), 1)
        influence[leverage > 1 - 1e-6] = np.nan
        return replace(super().diagnostics(), leverage=leverage.clip(0, 1), influence=influence)
