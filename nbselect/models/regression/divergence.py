"""Fits whose maximum lies at infinity, where shapes have predictors of their own.

Inflation that vanishes, a group without overdispersion and separation in any part all leave the
information singular along the direction of the limit.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.phrases import listing
from nbselect.families.family import unstack
from nbselect.linalg.grams import WEAK, is_weak
from nbselect.models.regression.parts import HeldRows, Parts
from nbselect.models.results.refits import HeldOut
from nbselect.solvers.likelihood import Likelihood

# A predictor that can move by 100 within one standard error has nothing to hold it.
_FLAT = 1e-4
# Searches stop at a gain of 1e-9, which is all that is left of a diverging row's information.
_FLAT_IN_A_ROW = 1e-8
_INVOLVED = 1e-4


@dataclass(frozen=True, eq=False)
class Divergence:
    parts: Parts
    parameters: Floats
    flat: Floats
    """As columns: the directions in which the fit has no finite estimate."""

    @cached_property
    def columns(self) -> Ints:
        """The coefficients, of all parts, that have no finite estimate."""
        return np.flatnonzero(self.involves(self.parts.to_coefficients))

    def directions(self) -> Floats:
        """Without the traces that a finite search leaves in the other coefficients."""
        finite = np.delete(self.parts.to_coefficients, self.columns, axis=0)
        finite = finite[finite.any(axis=1)]
        held = np.linalg.qr(finite.T).Q
        return np.asarray(self.flat - held @ (held.T @ self.flat))

    def involves(self, gradients: Floats) -> Bools:
        along = np.linalg.norm(gradients @ np.linalg.qr(self.flat).Q, axis=1)
        return np.asarray(along > _INVOLVED * np.linalg.norm(gradients, axis=1))

    @property
    def notes(self) -> list[str]:
        parts = self.parts
        shapes = parts.shapes
        units = np.eye(len(self.parameters))[parts.basis.rank :]
        values = unstack(shapes.fitted.values(self.parameters[None, parts.basis.rank :]))
        gradients = parts.to_coefficients
        unexplained = self.involves(gradients)
        notes, constants = [], []
        for shape, span, value in zip(parts.family.shapes, shapes.spans, values, strict=True):
            own = (gradients @ units[span].T).any(axis=1)
            involved = self.involves(units[span])
            if shape.lower_note and involved.all() and value.max() < shape.responsive[0]:
                notes.append(shape.lower_note)
                unexplained &= ~own
            elif involved.any() and not own.any():
                constants.append(shape.name)
        if names := [*compress(parts.names, unexplained), *constants]:
            notes.append(
                f"Separation, or a parameter at its limit: {listing(names)} "
                f"{'has' if len(names) == 1 else 'have'} no finite estimate."
            )
        return notes

    def take_limit(self, result: HeldOut, member: int, held: HeldRows) -> None:
        """A held-out outcome that gets ever less likely on the way there has no probability."""
        result.separated[member] = (self.columns < len(self.parts.design.names)).any()
        if result.log_density is not None:
            densities = result.log_density[member]
            unit = np.linalg.qr(self.flat).Q
            farther = self.parameters + unit @ (unit.T @ self.parameters)
            here, there = (
                self.parts.family.logpdf(held.response, *self.parts.at(held, at[None]))[0]
                for at in (self.parameters, farther)
            )
            lost = ~(there > here - 5)
            densities[lost] = -np.inf
            result.separated[member] |= lost.any()


def find_divergences(
    likelihood: Likelihood,
    parameters: Floats,
    weights: Floats,
    parts: Parts,
    information: Floats | None = None,
) -> dict[int, Divergence]:
    """By member. A density's information has units, and a density cannot separate."""
    y = likelihood.y
    if not (y.discrete or y.mass_at_zero):
        return {}
    if information is None:
        information = likelihood.evaluate(parameters, weights).information
    information = np.nan_to_num(information)
    # With these scales, each direction moves its predictor by one in the average row.
    scales = np.full(likelihood.size, np.sqrt(likelihood.n))
    held = np.zeros(parameters.shape, dtype=bool)
    held[:, : likelihood.rank] = not parts.family.can_separate
    listed = np.asarray(parts.to_coefficients.any(axis=0))
    shapes = zip(
        parts.family.shapes, likelihood.shape_predictors, likelihood.spans[1:], strict=True
    )
    for shape, predictor, span in shapes:
        if predictor.is_constant:
            scales[span] = 1
            held[:, span] = np.isin(parameters[:, span], (shape.lower, shape.upper)) & ~listed[span]
    information = information * np.outer(scales, scales)
    information = np.where(held[:, :, None] | held[:, None, :], 0, information)
    information += held[:, :, None] * np.eye(likelihood.size) * likelihood.n
    least = max(_FLAT, _FLAT_IN_A_ROW * likelihood.n)
    found = {}
    for member in np.flatnonzero(is_weak(information * (WEAK / least))):
        sizes, vectors = np.linalg.eigh(information[member])
        if (flat := sizes < least).any():
            directions = vectors[:, flat] * scales[:, None]
            found[int(member)] = Divergence(parts, parameters[member].copy(), directions)
    return found
