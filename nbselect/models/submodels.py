"""Submodels of one regression, fitted in batches as subspaces of its basis.

A submodel is a row of booleans, one for each term.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.parallel import spread
from nbselect._utils.progress import Task
from nbselect.formula.design import INTERCEPT, Coding, Design
from nbselect.formula.scope import Scope
from nbselect.formula.terms import Terms
from nbselect.linalg.basis import Basis
from nbselect.linalg.sharing import shared_bases
from nbselect.linalg.sweep import Branching, coefficients, sweep
from nbselect.linalg.tolerances import ALIASED, exact_fit_tolerance
from nbselect.models.absorbed.model import absorbs
from nbselect.models.candidates.specifications import Distribution
from nbselect.models.regression import Regression
from nbselect.models.regression.least_squares import normal_loglik, weighted_norm
from nbselect.models.regression.maximum_likelihood import MaximumLikelihood, covariance_root
from nbselect.models.results.refits import HeldOut
from nbselect.models.results.resamples import Draw
from nbselect.solvers.likelihood import Likelihood, restricted
from nbselect.solvers.newton import ascent
from nbselect.solvers.peaks import solve_globally

_BATCH_CELLS = 1 << 19
_ALONE_AT_ONCE = 32
# Cross-products lose the square of this in digits.
_WELL_CONDITIONED = 1e4


@dataclass(frozen=True, eq=False)
class Batch:
    positions: slice
    """Among the submodels that were asked for."""
    parameters: Floats
    nuisance: Floats
    loglik: Floats
    rank: Ints
    subspaces: Floats


@dataclass(frozen=True, eq=False)
class Submodels:
    terms: Terms
    scope: Scope
    whole_design: Design
    whole_distribution: Distribution
    share_columns: bool
    """False if dropping a term recodes another, so that each submodel needs its own design."""
    draw: Draw | None = None
    """The rows to fit to, if not all."""
    whole: "Submodels | None" = None
    """With a `draw`, the submodels of all the rows."""

    @property
    def rows(self) -> Ints | None:
        return self.draw.rows if self.draw else None

    def on_rows(self, draw: Draw) -> "Submodels":
        return replace(self, draw=draw, whole=self)

    @cached_property
    def design(self) -> Design:
        return self.draw.of(self.whole_design) if self.draw else self.whole_design

    @cached_property
    def distribution(self) -> Distribution:
        return self.whole_distribution.drawn(self.draw) if self.draw else self.whole_distribution

    @cached_property
    def labels(self) -> list[str]:
        return [":".join(term) for term in self.terms.terms]

    @cached_property
    def full(self) -> Regression:
        return self.distribution.fit(self.design, self._basis if self.share_columns else None)

    @property
    def _basis(self) -> Basis:
        weights = Regression.basis_weights(self.distribution.response, self.distribution.family)
        return Basis.of(self.design.matrix(), weights)

    @property
    def n(self) -> int:
        return len(self.design.offset)

    @property
    def are_least_squares(self) -> bool:
        return self.distribution.is_linear

    @property
    def keep_columns(self) -> bool:
        """Whether a coefficient is of the same column in every submodel."""
        if not self.share_columns or self.distribution.family.has_classes:
            return False
        return not self.full.parts.aliased.any()

    @property
    def predict_together(self) -> bool:
        return self.keep_columns

    @property
    def score_together(self) -> bool:
        return self.keep_columns

    def scored(
        self, members: Bools, rows: Ints, densities: bool
    ) -> Iterator[tuple[Ints | slice, HeldOut]]:
        """Their predictions of some of the original rows, a batch at a time."""
        design, held = self.whole_design.take(rows), self.whole_distribution.take(rows)
        full = self.full
        coordinates = full.basis.coordinates(design.matrix())
        for positions, theta, nuisance in self._estimates(members, len(rows)):
            eta = theta @ coordinates.T
            eta += design.offset
            nuisance = full.shapes.on(held.sides, design).values(nuisance)
            yield positions, full.scored(held.response, eta, nuisance, densities)

    def _estimates(self, members: Bools, cells_each: int) -> Iterator[tuple[slice, Floats, Floats]]:
        """Coordinates and nuisance. Without errors to find, least squares needs no subspaces."""
        full = self.full
        triangle = full.basis.triangle()
        if not (self.are_least_squares and full.basis.condition < _WELL_CONDITIONED):
            for batch in self.batches(members, cells_each):
                yield batch.positions, batch.parameters[:, : full.basis.rank], batch.nuisance
            return
        both = np.column_stack([triangle, full.theta])
        size = max(4 * _BATCH_CELLS // (cells_each + 4 * len(both)), 1)
        for first in range(0, len(members), size):
            positions = slice(first, first + size)
            theta = coefficients(both.T @ both, self.columns(members[positions])) @ triangle.T
            lost = np.square(theta - full.theta).sum(axis=1, keepdims=True)
            yield positions, theta, full.nuisance[0] + lost / self.n

    def columns(self, members: Bools) -> Bools:
        """Which columns of the full design each submodel has."""
        owners = [
            -1 if term == INTERCEPT else self.labels.index(term) for term in self.design.terms
        ]
        return np.column_stack([members, np.ones(len(members), dtype=bool)])[:, owners]

    def whole_design_of(self, member: Bools) -> Design:
        kept = (term for term, has in zip(self.terms.terms, member, strict=True) if has)
        return Coding(self.terms.only(kept), self.scope).design()

    def models(self, members: Bools) -> list[Regression]:
        designs = [self.whole_design_of(member) for member in members]
        designs = list(map(self.draw.of, designs)) if self.draw else designs
        weights = Regression.basis_weights(self.distribution.response, self.distribution.family)
        family, sides = self.distribution.family, self.distribution.sides
        dense = [design for design in designs if not absorbs(design, family, sides)]
        shared = dict(
            zip(dense, shared_bases([(design, weights) for design in dense]), strict=True)
        )
        bases = map(shared.get, designs)
        return list(map(self._fitted, members, designs, bases))

    def _fitted(self, member: Bools, design: Design, basis: Basis | None) -> Regression:
        return self.distribution.fit(design, basis)

    def logliks(self, members: Bools, n_jobs: int | None = None) -> Task[tuple[Floats, Floats]]:
        """Log-likelihoods and k."""
        size = self._batch_size() if self.share_columns else _ALONE_AT_ONCE
        parts = np.split(members, range(size, len(members), size))
        workers = n_jobs if len(parts) > 1 else None
        found = []
        for part in spread(self._logliks, ((part,) for part in parts), workers):
            found.append(part)
            yield len(found) / len(parts)
        loglik, k = np.hstack(found)
        return loglik, k

    def _together(self, members: Bools) -> Floats:
        """NaN for those that need a fit of their own."""
        loglik, k = found = np.full((2, len(members)), np.nan)
        for batch in self.batches(members) if self.share_columns else ():
            loglik[batch.positions] = batch.loglik
            k[batch.positions] = batch.rank + self.full.shapes.size
        return found

    def _logliks(self, members: Bools) -> Floats:
        loglik, k = found = self._together(members)
        # A fit of its own is more careful, and is also how any failure gets its reason.
        for index in np.flatnonzero(np.isnan(loglik) & ~(k > self.n)):
            model = self.models(members[[index]])[0]
            loglik[index] = model.loglik
            k[index] = model.k
        return found

    def _batch_size(self, cells_each: int = 0) -> int:
        own = 4 * len(self.design.names) ** 2 + (
            1 if self.distribution.family.is_linear else 2 * self.n
        )
        return max(_BATCH_CELLS // (cells_each + own), 1)

    def swept(
        self, steps: Sequence[Branching], counts: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Linear log-likelihoods and k, shaped (resamples, submodels)."""
        y = self.distribution.response
        counts = np.ones((1, self.n)) if counts is None else counts
        matrix = np.column_stack([self.design.matrix(), y.values - self.design.offset])
        factors = np.asarray(np.linalg.qr(matrix * np.sqrt(counts * y.weight)[..., None], mode="r"))
        factors = np.pad(factors, [(0, 0), (0, matrix.shape[1] - factors.shape[1]), (0, 0)])
        widths = [self.design.terms.count(label) for label in self.labels]
        tolerances = self.full.basis.aliasing_tolerances()
        rss, rank = sweep(factors, self.terms.intercept, widths, steps, tolerances)
        norms = np.sqrt(counts @ (y.weight * y.values**2))
        exact = rank >= np.count_nonzero(counts, axis=1)
        for resample in np.flatnonzero(_may_be_exact(rss.min(axis=0), norms)):
            factor = factors[resample]
            limit = _exact_rss(factor[:, :-1], factor[:, -1], norms[resample])
            exact[:, resample] |= rss[:, resample] <= limit
        log_weights = 0 if y.weights is None else counts @ np.log(y.weights)
        loglik = np.where(exact, np.nan, normal_loglik(rss, counts.sum(axis=1), log_weights))
        return loglik.T, rank.T + 1.0

    def batches(self, members: Bools, cells_each: int = 0) -> Iterator[Batch]:
        """`cells_each` is the memory that the caller will use for each submodel."""
        fit = self._least_squares if self.distribution.family.is_linear else self._maximised
        size = self._batch_size(cells_each)
        for first in range(0, len(members), size):
            positions = slice(first, min(first + size, len(members)))
            subspaces, rank = self.full.basis.subspaces(self.columns(members[positions]))
            parameters, nuisance, loglik = fit(subspaces)
            if not self.distribution.response.discrete:
                loglik[rank >= self.n] = np.nan  # A density that fits exactly is infinite.
            yield Batch(positions, parameters, nuisance, loglik, rank, subspaces)

    def residual_df(self, batch: Batch) -> Floats:
        return np.where(self.distribution.family.has_dispersion, self.n - batch.rank, np.inf)

    def covariance_root(self, batch: Batch) -> Floats:
        if self.distribution.family.is_linear:
            return np.asarray(
                batch.subspaces
                * np.sqrt(batch.nuisance[:, 0] * self.n / (self.n - batch.rank))[:, None, None]
            )
        likelihood = replace(self._likelihood, subspaces=batch.subspaces)
        return covariance_root(likelihood, batch.parameters, batch.nuisance)

    def _least_squares(self, subspaces: Floats) -> tuple[Floats, Floats, Floats]:
        """In an orthonormal basis a submodel's fit is the projection of the full one."""
        y = self.distribution.response
        full = self.full
        theta = subspaces @ full.theta
        rss = full.nuisance[0] * self.n + ((theta - full.theta) ** 2).sum(axis=1)
        loglik = normal_loglik(rss, self.n, np.sum(np.log(y.weight)))
        if _may_be_exact(rss.min(), norm := weighted_norm(y)):
            loglik[rss <= _exact_rss(full.basis.triangle(), full.theta, norm)] = np.nan
        return theta, rss[:, None] / self.n, loglik

    @cached_property
    def _likelihood(self) -> Likelihood:
        assert isinstance(self.full.fit, MaximumLikelihood)
        return self.full.fit.likelihood()

    def _maximised(self, subspaces: Floats) -> tuple[Floats, Floats, Floats]:
        likelihood = replace(self._likelihood, subspaces=subspaces)
        everyone = np.ones((len(subspaces), self.n), dtype=bool)
        start = self._starts(likelihood.projections(len(subspaces)))
        solution = solve_globally(likelihood, everyone, start).highest
        nuisance = likelihood.nuisance(solution.parameters, everyone)
        loglik = likelihood.loglik(solution.parameters, nuisance, everyone)
        loglik[~(solution.converged & np.isfinite(loglik))] = np.nan
        return solution.parameters, nuisance, loglik

    def _starts(self, free: Floats) -> Floats | None:
        """(PHP)^+ PHb: the best of each subspace P, were the likelihood quadratic about its mle."""
        full = self.full
        assert isinstance(full.fit, MaximumLikelihood)
        if full.warm_start is None or full.failure or full.family.simpler:
            return None
        information = full.fit.at_mle.information
        return ascent(restricted(information, free), free @ (information[0] @ full.fit.parameters))


def _may_be_exact(rss: Floats, norm: Floats | float) -> Bools:
    """Terms that cancel by more than this would be aliased."""
    return np.asarray(rss <= exact_fit_tolerance(norm, norm / ALIASED) ** 2)


def _exact_rss(columns: Floats, target: Floats, norm: float) -> float:
    """The sum of squares at or below which a fit to `target` by some `columns` is exact.

    Every exact fit has the coefficients of the fit by all columns, and so its tolerance. Of aliased
    columns, those most like the target are dropped: that leaves the ones that cancel the most.
    """
    likeness = np.abs(target @ columns) / np.hypot.reduce(columns, axis=0, initial=1e-300)
    basis = Basis.of(columns[:, np.argsort(likeness)])
    return float(exact_fit_tolerance(norm, basis.terms(basis.project(target))) ** 2)
