"""The predictors of any rows under a mixed fit.

They are normal: conditioned on those of a row's groups that the fit has seen, and with the prior's
variance for the others.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect.families.family import moved
from nbselect.formula.design import Design
from nbselect.linalg.basis import Basis
from nbselect.linalg.random_effects import pairs
from nbselect.linalg.random_effects.crossproducts import matmul
from nbselect.linalg.random_effects.layout import by_rows
from nbselect.models.mixed.covariances import Covariance
from nbselect.models.mixed.fit import MixedFit
from nbselect.models.shapes import ShapeRows

_COMPLEX_STEP = 1e-40


class MixedRows:
    """`design` has the effects of all predictors, and `shapes` are of the same rows.

    Covariances are of the predictors that have groups, shaped (places, places, members, rows).
    """

    def __init__(
        self,
        design: Design,
        shapes: ShapeRows,
        basis: Basis,
        covariances: list[Covariance],
        fit: MixedFit,
    ) -> None:
        self.design = design
        self.shapes = shapes
        self._family = fit.family
        self._fit = conditional = fit.conditional
        self._predictors = predictors = fit.marginal.predictors
        self._layout = layout = predictors.layout
        self._effects = [(own.effects(design), own.owners) for own in covariances]
        matrix, followed = design.matrix(), conditional.information.shape[1]
        self.determined = basis.determines(matrix) & shapes.known
        self.fixed_gradient = basis.coordinates(matrix)
        wiggles = conditional.effects[layout.grouped :, 0]
        self.estimates = np.append(conditional.coefficients[0, :followed], wiggles)
        """Of the coordinates that the groups' effects follow, and of the smooths' effects."""
        self.gradients: dict[int, Floats] = {}
        """By place, of each predictor that has effects, by the `estimates`."""
        self._designs: dict[int, Any] = {}
        fixed = [self.fixed_gradient, *shapes.gradients]
        firsts = [0, *(basis.rank + span.start for span in shapes.spans)]
        curves = [(own.wiggles(), own.predictor) for own in design.smooths]
        moves = []
        for place in predictors.places:
            own = (pairs.spread(*curve, [(place,)]) for curve in curves)
            gradient = np.hstack([np.zeros((len(matrix), followed)), *own])
            moves.append(gradient[:, followed:] @ wiggles)
            gradient[:, firsts[place] : firsts[place] + fixed[place].shape[1]] = fixed[place]
            if layout.grouped:
                self._designs[place] = rows = by_rows(*self._entries([(place,)]), layout.grouped)
                moves[-1] += rows @ conditional.effects[: layout.grouped, 0]
                gradient -= rows @ self._falls
            self.gradients[place] = gradient
        eta = self.fixed_gradient @ fit.theta + design.offset
        at = eta[None], shapes.values(fit.nuisance[None])
        self.eta, self.nuisance = moved(*at, predictors.places, moves)
        """The family's arguments at the modes, as a batch of one."""

    def _entries(self, sets: Sequence[tuple[int, ...]]) -> tuple[Ints, Floats]:
        return self._layout.entries([pairs.spread_effects(*own, sets) for own in self._effects])

    @cached_property
    def _falls(self) -> Floats:
        """How the groups' effects fall as the coordinates and the smooths' effects rise."""
        fit, end = self._fit, self._layout.grouped
        falls = fit.by_coefficients[:end]
        if self._layout.size > end:
            by_smooths = fit.elimination.smooths_by_groups.effects
            falls = np.hstack([falls + matmul(by_smooths, fit.by_coefficients[end:]), by_smooths])
        return falls[..., 0]

    @cached_property
    def known_variance(self) -> Floats:
        """Through the groups that the fit has seen."""
        places, groups = self._predictors.grouped, self._fit.elimination.groups
        if not groups:
            return np.zeros((1, 1, *self.eta.shape))
        forms = np.maximum(groups.variances(*self._entries(pairs.sets_of(places))), 0)
        return pairs.covariances(forms[None] * self._fit.scale, len(places))

    def loadings(self, slopes: Sequence[Floats]) -> Floats:
        """Z'a, for each a along the last axis of the slopes by each predictor."""
        shape = slopes[0].shape
        flat = {place: slopes[place].reshape(-1, shape[-1]) for place in self._designs}
        total = sum(rows.T @ flat[place].T for place, rows in self._designs.items())
        return np.asarray(total).T.reshape(*shape[:-1], -1)

    def variance(self, loadings: Floats) -> Floats:
        """Of each row of `loadings` times the groups' effects, given the data."""
        groups = self._fit.elimination.groups
        assert groups
        solved = groups.solve(np.ascontiguousarray(loadings.T[..., None])).effects[..., 0]
        return np.asarray(np.maximum((solved.T * loadings).sum(axis=1), 0) * self._fit.scale)

    def unknown_variance(self, theta: Floats, scale: Floats) -> Floats:
        """Through the groups that were not seen, for a batch of variance parameters."""
        places = self._predictors.grouped
        shape = len(places), len(places), len(theta), self.eta.shape[1]
        variance = np.zeros(shape, dtype=theta.dtype)
        for (own, owners), factor in zip(self._effects, self._layout.factors(theta), strict=False):
            if (unknown := own.codes < 0).any():
                values = own.values[unknown] * np.equal.outer(places, owners)[:, None]
                spread = values[:, None] @ np.moveaxis(factor, -1, 0)
                variance[..., unknown] += np.einsum("amrk,bmrk->abmr", spread, spread)
        return variance * scale[:, None]

    def spread_slopes(self, theta: Floats) -> Floats:
        """Of the spreads through those groups, shaped (spreads, rows, variance parameters)."""
        slopes = np.zeros((self._family.spreads, self.eta.shape[1], len(theta)))
        for (own, _), slot in zip(self._effects, self._layout.groupings, strict=True):
            for at in np.r_[slot.parameters] if (own.codes < 0).any() else ():
                nearby = theta + 1j * _COMPLEX_STEP * (np.arange(len(theta)) == at)
                variance = self.unknown_variance(nearby[None], self._fit.scale)
                slopes[..., at] = np.imag(self._family.spreads_of(variance))[:, 0] / _COMPLEX_STEP
        return slopes
