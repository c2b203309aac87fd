"""The sampling error of an absorbed fit, without a matrix as wide as its levels.

A level's coordinates are an error of their own, less `falls` times that of the other parameters.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.families.family import Derivatives
from nbselect.linalg.levels.basis import LevelBasis, LevelRows
from nbselect.linalg.levels.indicators import Absorbed, Indicators, by_level
from nbselect.solvers.absorbing import absorbed
from nbselect.solvers.likelihood import Likelihood


@dataclass(frozen=True, eq=False)
class LevelErrors:
    own: Floats
    """Each level's covariance matrix, given the other parameters."""
    falls: Floats
    root: Floats
    """Of the covariance of the rest's coordinates, then of any shapes."""

    @classmethod
    def weighted(cls, rows: LevelRows, weights: Floats, scale: float = 1.0) -> "LevelErrors":
        """Those of weighted least squares."""
        levels, rest = rows
        weighted = rest * weights[:, None]
        parts = levels.grams(weights[None]), levels.crossed(weighted)[None], rest.T @ weighted
        return cls._of(Absorbed.of(*parts), np.ones(rest.shape[1], dtype=bool), scale)

    @classmethod
    def observed(
        cls, rest: Likelihood, rows: LevelRows, derivatives: Derivatives, others: Floats
    ) -> "LevelErrors":
        """From the observed information. A shape that is on a bound has no error."""
        reduced = absorbed(rest, rows.rest, rows.levels, derivatives, np.ones((1, rest.n)))[2]
        free = np.ones(rest.size, dtype=bool)
        for shape, at in rest.constants():
            free[at] = others[at] not in (shape.lower, shape.upper)
        return cls._of(reduced, free, 1.0)

    @classmethod
    def _of(cls, reduced: Absorbed, free: Floats, scale: float) -> "LevelErrors":
        information = np.nan_to_num(reduced.information[0][np.ix_(free, free)])
        units = np.sqrt(np.abs(np.diagonal(information))) + 1e-150
        sizes, vectors = np.linalg.eigh(information / np.outer(units, units))
        root = np.zeros((len(free), free.sum()))
        root[free] = scale * vectors / np.sqrt(np.maximum(np.abs(sizes), 1e-15)) / units[:, None]
        return cls(scale**2 * reduced.inverses[0], reduced.falls[0], root)

    def gradient(self, rows: LevelRows) -> Floats:
        """Of the rows' predictor by the other parameters, which the levels follow."""
        gradient = -rows.levels.times(self.falls)
        gradient[:, : rows.rest.shape[1]] += rows.rest
        return gradient

    def own_variance(self, levels: Indicators) -> Floats:
        return np.asarray(np.abs(np.einsum("ri,ri->r", levels.times(self.own), levels.values)))

    def variance(self, rows: LevelRows) -> Floats:
        shared = self.gradient(rows) @ self.root
        return np.asarray(np.einsum("ri,ri->r", shared, shared) + self.own_variance(rows.levels))

    def shared_root(self, basis: LevelBasis) -> Floats:
        """The part of a root of all the parameters' covariance that the levels share."""
        return np.vstack([-(self.falls @ self.root)[basis.live], self.root])

    def whole_root(self, basis: LevelBasis) -> Floats:
        basis.columns.require_dense()
        shared = self.shared_root(basis)
        places = np.cumsum(basis.live).reshape(basis.live.shape) - 1
        level, down, across = np.nonzero(basis.live[:, :, None] & basis.live[:, None])
        live = basis.live[:, :, None] & basis.live[:, None]
        sizes, vectors = np.linalg.eigh(self.own * live)
        roots = vectors * np.sqrt(np.abs(sizes))[:, None] @ vectors.mT
        own = np.zeros((len(shared), basis.absorbed))
        own[places[level, down], places[level, across]] = roots[level, down, across]
        return np.hstack([own, shared])


@dataclass(frozen=True, eq=False)
class KnownLevels:
    """Their own errors, which the rows of one level share."""

    levels: Indicators
    errors: LevelErrors

    def loadings(self, slopes: Sequence[Floats]) -> Floats:
        own = slopes[0]
        flat = self.levels.rmatvec(own.reshape(-1, own.shape[-1]))
        return flat.reshape(*own.shape[:-1], -1)

    def variance(self, loadings: Floats) -> Floats:
        own = loadings.reshape(len(loadings), self.levels.levels, -1, 1)
        variance = (by_level(self.errors.own, own) * own).sum(axis=(1, 2, 3))
        # Under declared groups their errors are unknown, but may cancel.
        return np.where(loadings.any(axis=1), variance, 0)
