"""A regression whose largest factor is absorbed. Its results are those of the dense design."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.data.table import Table
from nbselect.families.family import Family
from nbselect.formula.design import Design
from nbselect.formula.level_columns import LevelColumns
from nbselect.formula.response import Response
from nbselect.linalg.basis import Basis
from nbselect.linalg.levels.basis import LevelBasis, LevelRows
from nbselect.models.absorbed.errors import KnownLevels, LevelErrors
from nbselect.models.absorbed.fits import (
    AbsorbedLeastSquares,
    AbsorbedLikelihood,
    AbsorbedParts,
    can_absorb,
)
from nbselect.models.influence import Influence
from nbselect.models.model import Cost
from nbselect.models.regression import Regression
from nbselect.models.regression.fit import RegressionFit
from nbselect.models.results.covariance import Covariance
from nbselect.models.results.estimates import Coefficients
from nbselect.models.results.linearised import Linearised
from nbselect.models.results.prediction import Prediction
from nbselect.models.shapes import Sides

# Up to this many columns, resamples are quicker as one dense batch than one by one.
_BATCHED_RESAMPLES = 100
# A fit to more rows than this takes long enough to be a step of work by itself.
_HEAVY_ROWS = 200_000


def absorbs(design: Design, family: Family, sides: Sides) -> bool:
    plain = not (design.is_mixed or any(sides))
    return isinstance(design.columns, LevelColumns) and plain and can_absorb(family)


class AbsorbedRegression(Regression):
    """Where a dense design is possible, what is rarely asked for is inherited and uses it."""

    basis: LevelBasis
    _kind_of_parts = AbsorbedParts

    def __init__(
        self,
        design: Design,
        response: Response,
        family: Family,
        basis: Basis | None = None,
        sides: Sides = (),
    ) -> None:
        assert isinstance(design.columns, LevelColumns)
        own = LevelBasis(design.columns, self.basis_weights(response, family))
        super().__init__(design, response, family, own)
        if self.n > _HEAVY_ROWS and not family.is_linear:
            self._cost = Cost.SEPARATE

    def _first_fit(self) -> RegressionFit:
        if self.family.is_linear:
            return AbsorbedLeastSquares(self.design, self.response, self.basis)
        return AbsorbedLikelihood(self.parts, self.response)

    def _fit_from(self, start: Floats) -> RegressionFit:
        return AbsorbedLikelihood(self.parts, self.response, start)

    def _grams(self, counts: Floats) -> tuple[Floats, Bools]:
        if self.basis.rank <= _BATCHED_RESAMPLES and not self.is_wide:
            return super()._grams(counts)
        return np.zeros(0), np.ones(len(counts), dtype=bool)

    def hinges_on_one(self, units: Ints, table: Table | None = None) -> Bools | bool:
        self.basis.columns.require_dense()
        return super().hinges_on_one(units, table)

    # Errors.

    @property
    def _fitted_rows(self) -> LevelRows:
        return self.basis.rows(self.basis.columns)[0]

    @cached_property
    def _errors(self) -> LevelErrors:
        if self.family.is_glm:
            assert self._pearson
            return LevelErrors.weighted(self._fitted_rows, self._pearson[1], self._scale)
        assert isinstance(self.fit, AbsorbedLikelihood)
        derivatives = self.family.derivatives(self.response, self.eta[None], self.row_nuisance)
        others = self.fit.parameters[self.basis.absorbed :]
        return LevelErrors.observed(self.fit.rest(), self._fitted_rows, derivatives, others)

    @cached_property
    def _root(self) -> Floats:
        return self._errors.whole_root(self.basis)

    def _leverage(self, rows: Influence) -> Floats:
        own = self._fitted_rows
        variance = LevelErrors.weighted(own, rows.weights).variance(own)
        return np.asarray(np.clip(rows.weights * variance, 0, 1))

    @property
    def _shared(self) -> Covariance:
        """Of the rest's coordinates and any shapes, with the levels following them.

        Under groups it is by one Newton step for each, which is the jackknife of a linear model
        whose levels lie within the groups.
        """
        errors, groups = self._errors, self.clusters
        if groups is None:
            return Covariance(errors.root, self._residual_df)
        influence, rank = self._influence(), self.basis.rest.rank
        within = LevelErrors.weighted(self._fitted_rows, influence.weights)
        basis = Basis.of(within.gradient(self._fitted_rows))
        to_rest = np.eye(len(errors.root))
        to_rest[:rank, :rank] = basis.to_coefficients
        root = np.linalg.solve(to_rest, errors.root / self._scale)
        shifts = replace(influence, basis=basis).deletion_steps(groups, root) @ to_rest.T
        return Covariance.of_jackknife(shifts, np.zeros((rank, 0)))

    def coefficients(self) -> Coefficients:
        """A design that is too wide gives its levels' standard errors, but no covariances."""
        if not self.is_wide:
            return super().coefficients()
        basis, covariance = self.basis, self._shared
        shared = replace(self._errors, root=covariance.root).shared_root(basis)
        estimate, root = self._estimates, basis.coefficients(shared[: basis.rank].T).T
        se = np.sqrt((root * root).sum(axis=1) + basis.level_variances(self._errors.own))
        estimate[basis.dropped] = se[basis.dropped] = se[self._diverging_columns()] = np.nan
        of_levels = np.delete(np.arange(len(se)), basis.columns.other_places)
        if covariance.clustered:
            se[of_levels] = np.nan
        root[of_levels] = root[np.isnan(se)] = np.nan
        names, terms, df = self.design.names, self.design.terms, float(covariance.df)
        return Coefficients(
            names, estimate, root, df, terms, clustered=covariance.clustered, own_se=se
        )

    @property
    def nuisance_root(self) -> Floats:
        if not self.is_wide:
            return super().nuisance_root
        rank = self.basis.rest.rank
        return self._with_nuisance(self._shared, rank).root[rank:]

    # Predictions.

    def _new_rows(self, table: Table) -> tuple[Floats, LevelRows, Floats, Bools]:
        """The predictor, the rows, their levels' own variances, and which rows these are."""
        design, complete = self.design.replay(table)
        assert isinstance(design.columns, LevelColumns)
        rows, determined = self.basis.rows(design.columns)
        eta = self.basis.matvec(rows, self.theta[None])[0] + design.offset
        known = self._errors.own_variance(rows.levels) * (1 if self.clusters is None else np.nan)
        return np.where(determined, eta, np.nan), rows, known, complete

    def predict(self, table: Table) -> Prediction:
        """Row by row, a level's own error is one more parameter of unit variance."""
        if not (self.is_wide or (self.family.is_glm and self.clusters is None)):
            return super().predict(table)
        eta, rows, known, complete = self._new_rows(table)
        gradient, covariance = self._errors.gradient(rows), self._shared
        rank = self.basis.rest.rank
        root = np.insert(np.pad(covariance.root, [(0, 0), (1, 0)]), 0, 0, axis=0)
        root[0, 0] = 1
        # What follows the shapes is taken as one more parameter too.
        root = np.vstack([root, root[1 + rank :]])
        gradient = np.column_stack([np.sqrt(known), gradient])
        return self._predicted(
            eta, gradient, complete, replace(covariance, root=root, lone=None), table
        )

    def linearised(self, table: Table, *, new_groups: bool = False) -> Linearised:
        if not self.is_wide:
            return super().linearised(table)
        eta, rows, known, complete = self._new_rows(table)
        gradient, rank = self._errors.gradient(rows), self.basis.rest.rank
        covariance = replace(self._with_nuisance(self._shared, rank), lone=None)
        root = np.vstack([covariance.root[: gradient.shape[1]], covariance.root[rank:]])
        shapes = self.shapes.of_table(table).take(complete)
        found = self.linearised_at(
            eta[None],
            gradient,
            self.nuisance[None],
            shapes,
            replace(covariance, root=root),
            complete,
            self.basis.rank,
        )
        errors = (
            self._errors
            if self.clusters is None
            else replace(self._errors, own=self._errors.own * np.nan)
        )
        groups = KnownLevels(rows.levels, errors)
        return replace(found, known_variance=np.reshape(known, (1, 1, 1, -1)), groups=groups)
