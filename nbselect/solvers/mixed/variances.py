"""The variance parameters: where to start them, and roughly how the likelihood bends in them."""

from typing import NamedTuple

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.linalg.basis import arbitrary
from nbselect.linalg.random_effects.elimination import Elimination
from nbselect.linalg.random_effects.layout import Layout, Slot

# Where the likelihood rises with a variance, this share of its slope damps the step.
_DAMPING = 0.3
_TINY = 1e-150


class Response(NamedTuple):
    """To each variance parameter, as arrays shaped (effects, parameters, members)."""

    direct: Floats
    """h = d(Lambda Lambda') a: how the effects would move if the data did not hold them."""
    held: Floats
    """Z'V^-1 Z h."""
    spherical: Floats
    """How the modes of u do move."""

    @property
    def information(self) -> Floats:
        """The average of the observed and expected (Gilmour, Thompson and Cullis, 1995)."""
        return np.asarray(np.einsum("qkm,qlm->mkl", self.direct, self.held) / 2)


def response(elimination: Elimination, spherical: Floats, left_over: Floats) -> Response:
    """From u and a at the modes, each shaped (effects, 1, members)."""
    layout = elimination.layout
    along, pull = np.zeros((2, layout.size, layout.parameters, spherical.shape[2]))
    for slot in layout.slots:
        u, a = slot.of(spherical)[:, :, 0], slot.of(left_over)[:, :, 0]
        for at, (row, column) in enumerate(zip(*slot.free, strict=True), slot.parameters.start):
            slot.of(along)[row, :, at] = u[column]
            slot.of(pull)[column, :, at] = a[row]
    elimination.per_copy(pull)
    direct = along + layout.scaled(elimination.factors, pull)
    solved = elimination.solve(elimination.crossproducts.matvec(direct))
    return Response(direct, solved.left_over, pull - solved.spherical)


def bend(elimination: Elimination, gradients: list[Floats]) -> Floats:
    """The information that comes of Lambda Lambda' being quadratic in Lambda.

    It is all there is at a variance of zero. `gradients` are by each slot's block of Lambda.
    """
    layout = elimination.layout
    information = np.zeros((gradients[0].shape[2], layout.parameters, layout.parameters))
    for slot, factor, gradient in zip(layout.slots, elimination.factors, gradients, strict=True):
        rows, columns = slot.free
        own = _by_covariance(slot, factor, gradient)[:, rows[:, None], rows]
        information[:, slot.parameters, slot.parameters] = own * (columns[:, None] == columns)
    return information


def _by_covariance(slot: Slot, factor: Floats, gradient: Floats) -> Floats:
    """Minus twice the gradient by the covariance matrix, made positive definite."""
    pattern = np.zeros(factor.shape[:2], dtype=bool)
    pattern[slot.free] = pattern[slot.free[::-1]] = True
    slopes = gradient * pattern[..., None]
    for column in reversed(range(slot.width)):  # Solves slopes @ Lambda = gradient.
        for later in range(column + 1, slot.width):
            slopes[:, column] -= slopes[:, later] * factor[later, column]
        slopes[:, column] /= factor[column, column] + _TINY
    slopes = np.nan_to_num(np.moveaxis(slopes, -1, 0), posinf=0, neginf=0)
    if len(slot.free[0]) == slot.width:
        return np.asarray(np.maximum(-slopes, _DAMPING * slopes))
    sizes, vectors = np.linalg.eigh(slopes, UPLO="L")
    return np.asarray(vectors * np.maximum(-sizes, _DAMPING * sizes)[:, None] @ vectors.mT)


class Moments(NamedTuple):
    """Of each level's own estimate of its effects. Each has an entry for each parameter."""

    explained: Floats
    """The sum of their squared z-scores."""
    levels: Floats
    information: Floats
    """Summed over the levels."""

    @classmethod
    def of(cls, layout: Layout, scores: Floats, weights: Floats) -> "Moments":
        """From each row's score and information under the model without these effects."""
        squares = [layout.design.power(2).T @ weights] if layout.grouped else []
        information = np.concatenate([*squares, weights @ layout.smooths**2])
        seen = information > 0
        explained = layout.rmatvec(scores[None])[:, 0] ** 2 / np.where(seen, information, 1)
        sums = [
            np.concatenate([slot.of(each).sum(axis=1)[slot.free[0]] for slot in layout.slots])
            for each in (explained, seen.astype(float), information)
        ]
        return cls(*sums)

    @property
    def units(self) -> Floats:
        """The standard error of a typical level's effect."""
        return np.asarray(np.sqrt(self.levels / self.information))

    def deviations(self, dispersion: float = 1.0) -> Floats:
        excess = np.maximum(self.explained / dispersion / self.levels - 1, 0.25)
        return np.asarray(self.units * np.sqrt(excess))


def scattered(layout: Layout, deviations: Floats, units: Floats) -> Floats:
    """Starts in which the effects share the variance in other ways than at `deviations`."""
    diagonal = layout.diagonal
    middle = deviations * diagonal
    starts = [middle, 4 * middle, 0.2 * units * diagonal]
    if layout.smooths.size:
        starts.append(40 * middle)
    if layout.parameters > 1:
        for at in np.flatnonzero(diagonal)[:6]:
            starts.append(np.where(np.arange(len(middle)) == at, 0.1 * units, 2 * middle))
    if not diagonal.all():
        starts += list(arbitrary(4, layout.parameters) * deviations * np.where(diagonal, 0.5, 1))
    return np.array(starts)
