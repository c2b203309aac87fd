"""The linear predictor of any rows under a mixed fit.

It is normal: conditioned on those of a row's groups that the fit has seen, and with the prior's
variance for the others.
"""

from functools import cached_property

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.formula.design import Design
from nbselect.linalg.basis import Basis
from nbselect.linalg.random_effects.crossproducts import matmul
from nbselect.linalg.random_effects.layout import by_rows
from nbselect.models.mixed.covariances import Covariance
from nbselect.solvers.mixed.problem import Conditional


class MixedRows:
    def __init__(
        self, design: Design, basis: Basis, covariances: list[Covariance], fit: Conditional
    ) -> None:
        self._fit = fit
        self._layout = layout = fit.elimination.layout
        self._effects = [own.effects(design) for own in covariances]
        matrix = design.matrix()
        self.determined = basis.determines(matrix)
        wiggles = (smooth.wiggles() for smooth in design.smooths)
        self.fixed_gradient = basis.coordinates(matrix)
        self.gradient = np.hstack([self.fixed_gradient, *wiggles])
        """By the coordinates and the smooths' effects, which the groups' effects follow."""
        self.estimates = np.append(fit.coefficients[0, : basis.rank], fit.effects[layout.grouped :])
        self.eta = self.gradient @ self.estimates + design.offset
        self.known_variance = np.zeros(len(matrix))
        if groups := fit.elimination.groups:
            entries = layout.entries(self._effects)
            self._design = rows = by_rows(*entries, layout.grouped)
            self.eta += rows @ fit.effects[: layout.grouped, 0]
            self.gradient -= rows @ self._falls
            self.known_variance = np.maximum(groups.variances(*entries), 0) * fit.scale

    @property
    def _falls(self) -> Floats:
        """How the groups' effects fall as the coordinates and the smooths' effects rise."""
        fit, end = self._fit, self._layout.grouped
        falls = fit.by_coefficients[:end]
        if self._layout.size > end:
            by_smooths = fit.elimination.smooths_by_groups.effects
            falls = np.hstack([falls + matmul(by_smooths, fit.by_coefficients[end:]), by_smooths])
        return falls[..., 0]

    def loadings(self, slopes: Floats) -> Floats:
        """Z'a, for each a along the last axis."""
        flat = slopes.reshape(-1, slopes.shape[-1])
        return np.asarray((self._design.T @ flat.T).T).reshape(*slopes.shape[:-1], -1)

    def variance(self, loadings: Floats) -> Floats:
        """Of each row of `loadings` times the groups' effects, given the data."""
        groups = self._fit.elimination.groups
        assert groups
        solved = groups.solve(np.ascontiguousarray(loadings.T[..., None])).effects[..., 0]
        return np.asarray(np.maximum((solved.T * loadings).sum(axis=1), 0) * self._fit.scale)

    def unknown_variance(self, theta: Floats, scale: Floats) -> Floats:
        """Of the effects of groups that were not seen, for a batch of variance parameters."""
        variance = np.zeros((len(theta), len(self.eta)))
        for own, factor in zip(self._effects, self._layout.factors(theta), strict=False):
            if (unknown := own.codes < 0).any():
                spread = own.values[unknown] @ np.moveaxis(factor, -1, 0)
                variance[:, unknown] += (spread * spread).sum(axis=2)
        return variance * scale[:, None]

    @cached_property
    def unknown_slopes(self) -> Floats:
        """Of `unknown_variance` at the estimates, by each variance parameter."""
        slopes = np.zeros((len(self.eta), self._layout.parameters))
        factors = self._fit.elimination.factors
        for own, slot, factor in zip(self._effects, self._layout.slots, factors, strict=False):
            values = own.values * (own.codes < 0)[:, None]
            down, across = slot.free
            slopes[:, slot.parameters] = 2 * values[:, down] * (values @ factor[..., 0])[:, across]
        return slopes * self._fit.scale
