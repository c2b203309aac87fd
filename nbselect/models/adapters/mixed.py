"""statsmodels' linear mixed models, refitted by maximum likelihood."""

from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect.data.table import Table
from nbselect.families.links import LINKS
from nbselect.formula.design import Design
from nbselect.formula.response import Response
from nbselect.formula.syntax import Call
from nbselect.linalg.basis import Basis, arbitrary
from nbselect.models.adapters.refitted import Outcome, RefittedLikelihood
from nbselect.models.adapters.variances import VarianceFit, Variances, factor_of
from nbselect.models.model import Traits
from nbselect.models.results.covariance import Covariance
from nbselect.models.results.estimates import Coefficients, Diagnostics
from nbselect.models.results.prediction import Prediction, VarianceError, scatter
from nbselect.models.structure import Span, Structure


class MixedModel(RefittedLikelihood):
    """Predictions come from the fixed effects, as for a group not seen before."""

    description = "Linear mixed model"
    traits = Traits(density=False)
    _normal = True

    def __init__(self, original: Any, rows: Ints, design: Design, response: Response) -> None:
        super().__init__(design, response)
        self._codes = pd.factorize(np.asarray(original.groups)[rows])[0]
        self.groupings = {"Group": self._codes}
        self._names = [
            *(original.data.exog_re_names or [])[: original.k_re],
            *original.exog_vc.names,
        ]
        given = np.zeros((self.n, 0))
        if original.k_re:
            given = np.asarray(original.exog_re, dtype=float)[rows]
        components = [block[rows] for block in _components(original)]
        self._lay_out(given, components)
        self._use(design)
        self.k = self.basis.rank + int(self._places.max()) + 2
        fit = self._fit(np.arange(self.n), self._matrix, [])
        if fit is None:
            self.failure = "The fit did not converge."
            return
        self._best = fit
        self.loglik = fit.loglik
        self.eta = self._matrix @ fit.theta
        if not fit.entries.any():
            self.notes.append("The random effects have no variance left; k still counts them.")
        # One vector stands for each variance component, equal when the components are.
        prints = (block @ arbitrary(block.shape[1]) for block in components)
        effects = (self._codes.astype(float), *given.T, *prints)
        span = Span(self.basis, design.offset, fit.theta)
        self.structure = Structure("normal", "identity", response, span, random_effects=effects)

    def _lay_out(self, given: Floats, components: list[Floats]) -> None:
        """Orthogonal unit-sized effects make a slope on calendar years as easy as a centred one."""
        self._correlated = Basis.of(given / np.sqrt(self.n))
        self._sizes = [np.sqrt((block**2).sum(axis=1).mean()) or 1.0 for block in components]
        scaled = (block / size for block, size in zip(components, self._sizes, strict=True))
        self._effects = np.hstack([self._correlated.coordinates(given), *scaled])
        lower = np.tril_indices(rank := self._correlated.rank)
        self._places = np.full((self._effects.shape[1],) * 2, -1)
        self._places[lower] = np.arange(len(lower[0]))
        own = np.repeat(np.arange(len(components)), [block.shape[1] for block in components])
        np.fill_diagonal(self._places[rank:, rank:], len(lower[0]) + own)

    def _use(self, design: Design) -> None:
        self.design = design
        self.basis = Basis.of(design.matrix())
        self._matrix = self.basis.matrix()

    def relearned(self, design: Design) -> Self:
        other = copy(self)
        other._use(design)
        return other

    def _fit(self, rows: Ints, matrix: Floats, known: list[Floats]) -> VarianceFit | None:
        """Every start is off zero, where each variance has a stationary point."""
        count = self._places.max() + 1
        unit = np.isin(np.arange(count), np.diagonal(self._places))
        starts = [entries + 0.05 * unit for entries in known] + [0.2 * unit, 3.0 * unit]
        if count > 1:
            starts += list(arbitrary(2 if known else 6, count))
        y = self.response.values[rows]
        effects = self._effects[rows]
        return Variances(y, matrix, effects, self._codes[rows], self._places).best(starts)

    def _sd(self, fit: VarianceFit, effects: Floats) -> Floats:
        """Of a row whose group is unknown."""
        spread = effects @ factor_of(fit.entries, self._places)
        return np.asarray(fit.sigma * np.sqrt(1 + (spread**2).sum(axis=-1)))

    def _fit_and_predict(self, training: Ints, held: Ints) -> Outcome | None:
        basis = Basis.of(self._matrix[training])
        if not (fit := self._fit(training, basis.matrix(), [self._best.entries])):
            return None
        mean = basis.coordinates(self._matrix[held]) @ fit.theta
        return Outcome(mean, np.nan, fit.loglik, self._sd(fit, self._effects[held]))

    def fitted(self) -> Prediction:
        return Prediction(self.eta, sd=self._sd(self._best, self._effects))

    def predict(self, table: Table) -> Prediction:
        design, complete = self.design.replay(table)
        gradient = self.basis.coordinates(design.matrix())
        se = np.linalg.norm(self.covariance.of(gradient), axis=1)
        mean, se, sd = (
            scatter(each, complete)
            for each in (gradient @ self._best.theta, se, self._new_sd(gradient))
        )
        own = Prediction.symmetric(LINKS["identity"], mean, se, self.covariance.df)
        return replace(own, sd=sd, variance_error=self._variance_error())

    def _variance_error(self) -> VarianceError:
        """Satterthwaite's, for the mean squares between and within groups of equal size."""
        count = self._codes.max() + 1
        residual = self._best.sigma**2 / np.mean(self._sd(self._best, self._effects) ** 2)
        within = residual * (1 - count / self.n)
        spread = (1 - within) ** 2 / max(count - 1, 1) + within**2 / max(self.n - count, 1)
        return VarianceError(float(1 / spread))

    def _new_sd(self, gradient: Floats) -> Floats:
        """New rows come without the random effects' columns, but the fixed ones may imply them."""
        rank = self._correlated.rank
        fit = self._best
        correlated = self._effects[:, :rank].T
        others = self._effects * (np.arange(len(self._places)) >= rank)
        rest = self._sd(fit, others)
        if np.ptp(rest) <= 1e-9 * rest[0] and self.basis.holds(correlated, 1e-8):
            effects = np.tile(others[0], (len(gradient), 1))
            effects[:, :rank] = gradient @ self.basis.project(correlated).T
            return self._sd(fit, effects)
        sd = self._sd(fit, self._effects)
        transformed = self.response.source and isinstance(self.response.source[0], Call)
        if transformed and np.ptp(sd) > 1e-9 * sd[0]:
            raise NbselectError(
                f"undoing {self.response.text} needs each new row's variance, which depends on a "
                "random slope that is not a fixed effect. Add that variable to the formula."
            )
        return np.full(len(gradient), np.sqrt(np.mean(sd**2)))

    def diagnostics(self) -> Diagnostics:
        residuals = self.response.values - self.fitted().mean
        standardized = residuals / self._sd(self._best, self._effects)
        return Diagnostics(residuals, standardized, "Marginal residual")

    def _model_based_covariance(self) -> Covariance:
        """As in lme4, the variances are taken as known."""
        factor = np.linalg.cholesky(self._best.information)
        return Covariance(self._best.sigma * np.linalg.inv(factor).T)

    def _shift(self, rows: Ints) -> Floats:
        basis = Basis.of(self._matrix[rows])
        fit = self._fit(rows, basis.matrix(), [self._best.entries])
        return (basis.coefficients(fit.theta) if fit else np.nan) - self._best.theta

    def coefficients(self) -> Coefficients:
        return Coefficients.in_basis(self.design, self.basis, self._best.theta, self.covariance)

    def parameters(self) -> dict[str, float]:
        fit = self._best
        rank = self._correlated.rank
        factor = factor_of(fit.entries, self._places[:rank, :rank])
        correlated = np.linalg.norm(self._correlated.coefficients(factor.T), axis=0)
        components = np.abs(fit.entries[rank * (rank + 1) // 2 :]) / self._sizes
        deviations = zip(self._names, fit.sigma * np.append(correlated, components), strict=False)
        return {"sigma": fit.sigma} | {f"sd({name})": float(sd) for name, sd in deviations}


def _components(original: Any) -> list[Floats]:
    """Each variance component's columns for all rows, padded to the width of its widest group."""
    components = []
    for blocks in original.exog_vc.mats:
        columns = np.zeros((len(original.endog), max(block.shape[1] for block in blocks)))
        for label, block in zip(original.group_labels, blocks, strict=True):
            dense = block.toarray() if hasattr(block, "toarray") else block
            columns[original.row_indices[label], : block.shape[1]] = dense
        components.append(columns)
    return components
