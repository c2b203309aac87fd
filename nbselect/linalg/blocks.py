"""Designs as operators. A predictor is a sum of blocks, plus an offset.

Everything is batched over members: the folds, resamples or submodels that are solved together.
Coefficients are shaped (members, size); values and weights, (members, rows).
"""

from dataclasses import dataclass
from itertools import accumulate, combinations, pairwise
from typing import Any, Protocol

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.linalg.grams import weighted_grams


class Block(Protocol):
    """Some columns X of a design, which need not be stored as a matrix."""

    @property
    def size(self) -> int:
        """The number of coefficients."""

    def matvec(self, coefficients: Floats) -> Floats:
        """X b. A value that is the same in every row may be shaped (members, 1)."""

    def rmatvec(self, values: Floats) -> Floats:
        """X' v."""

    def gram(self, weights: Floats) -> Floats:
        """X' diag(w) X, shaped (members, size, size)."""

    def take(self, rows: Any) -> "Block":
        """The rows that NumPy would index. A (members, width) index gives each member its own."""


@dataclass(eq=False, slots=True)
class Dense:
    matrix: Floats
    """Shaped (rows, size), or (members, rows, size)."""

    @property
    def size(self) -> int:
        return self.matrix.shape[-1]  # type: ignore[no-any-return]

    def matvec(self, coefficients: Floats) -> Floats:
        if self.matrix.ndim == 2:
            return coefficients @ self.matrix.T
        return (self.matrix @ coefficients[..., None])[..., 0]

    def rmatvec(self, values: Floats) -> Floats:
        if self.matrix.ndim == 2:
            return values @ self.matrix
        return (values[:, None, :] @ self.matrix)[:, 0]

    def gram(self, weights: Floats) -> Floats:
        return weighted_grams(self.matrix, weights)

    def take(self, rows: Any) -> "Dense":
        return Dense(self.matrix[rows])


@dataclass(eq=False, slots=True)
class Rotated:
    """The dense block Q @ rotation, never formed whole, so that many models can share one Q."""

    shared: Dense
    rotation: Floats

    @property
    def size(self) -> int:
        return self.rotation.shape[1]  # type: ignore[no-any-return]

    def matvec(self, coefficients: Floats) -> Floats:
        return self.shared.matvec(coefficients @ self.rotation.T)

    def rmatvec(self, values: Floats) -> Floats:
        return self.shared.rmatvec(values) @ self.rotation

    def gram(self, weights: Floats) -> Floats:
        return weighted_grams(self.matrix(), weights)

    def take(self, rows: Any) -> "Rotated":
        return Rotated(self.shared.take(rows), self.rotation)

    def matrix(self) -> Floats:
        """Stored by column: NumPy is fastest along long rows of memory."""
        q = self.shared.matrix
        if q.ndim == 3 and q.shape[1] == 1:
            return np.asarray(q[:, 0] @ self.rotation)[:, None]
        return np.asarray(self.rotation.T @ q.mT).mT


class Intercept:
    """The formula `~ 1`. Its value stays one number a member, and so is cheap to transform."""

    size = 1

    def matvec(self, coefficients: Floats) -> Floats:
        return coefficients

    def rmatvec(self, values: Floats) -> Floats:
        return np.asarray(values.sum(axis=1, keepdims=True))

    def gram(self, weights: Floats) -> Floats:
        return self.rmatvec(weights)[..., None]

    def take(self, rows: Any) -> "Intercept":
        return self


@dataclass(eq=False)
class Predictor:
    """eta = X1 b1 + X2 b2 + ... + offset. Its coefficients are the blocks', end to end."""

    blocks: tuple[Block, ...]
    offset: Floats | None = None
    orthonormal: bool = False
    """Whether X'X is known to be the identity."""

    def __post_init__(self) -> None:
        self.spans = consecutive([block.size for block in self.blocks])
        self.size = self.spans[-1].stop
        intercept_only = len(self.blocks) == 1 and isinstance(self.blocks[0], Intercept)
        self.is_constant = intercept_only and self.offset is None
        """Whether its one coefficient is its value in every row."""

    @classmethod
    def of_basis(cls, block: Block, offset: Floats) -> "Predictor":
        """One orthonormal block. An offset of zeros is not worth adding."""
        return cls((block,), offset if offset.any() else None, orthonormal=True)

    def __call__(self, coefficients: Floats) -> Floats:
        eta = self.matvec(coefficients)
        return eta if self.offset is None else eta + self.offset

    def matvec(self, coefficients: Floats) -> Floats:
        """Without the offset."""
        values = self.blocks[0].matvec(coefficients[:, self.spans[0]])
        for block, span in zip(self.blocks[1:], self.spans[1:], strict=True):
            values = values + block.matvec(coefficients[:, span])
        return values

    def rmatvec(self, values: Floats) -> Floats:
        return joined([block.rmatvec(values) for block in self.blocks])

    def gram(self, weights: Floats) -> Floats:
        if len(self.blocks) == 1:
            return self.blocks[0].gram(weights)
        gram = np.empty((len(weights), self.size, self.size))
        placed = list(zip(self.blocks, self.spans, strict=True))
        for block, span in placed:
            gram[:, span, span] = block.gram(weights)
        for (left, down), (right, across) in combinations(placed, 2):
            gram[:, down, across] = cross_gram(left, right, weights)
            gram[:, across, down] = gram[:, down, across].mT
        return gram

    def take(self, rows: Any) -> "Predictor":
        if self.is_constant:
            return self
        offset = None if self.offset is None else self.offset[rows]
        return Predictor(tuple([block.take(rows) for block in self.blocks]), offset)

    def without_offset(self, eta: Floats) -> Floats:
        return eta if self.offset is None else eta - self.offset

    def least_squares(self, values: Floats) -> Floats:
        """(X'X)^+ X'v: the coefficients whose `matvec` comes nearest to each row of values."""
        moments = self.rmatvec(values)
        if self.orthonormal:
            return moments
        gram = self.gram(np.ones((1, values.shape[1])))[0]
        return np.asarray(np.linalg.lstsq(gram, moments.T)[0].T)


def cross_gram(left: Block, right: Block, weights: Floats) -> Floats:
    """A' diag(w) B, shaped (members, left.size, right.size), by the columns of the narrower."""
    if left.size < right.size:
        return cross_gram(right, left, weights).mT
    crossed = np.empty((len(weights), left.size, right.size))
    for column, unit in enumerate(np.eye(right.size)):
        crossed[:, :, column] = left.rmatvec(weights * right.matvec(unit[None]))
    return crossed


def consecutive(sizes: list[int]) -> list[slice]:
    return [slice(first, end) for first, end in pairwise(accumulate(sizes, initial=0))]


def joined(parts: list[Floats]) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


CONSTANT = Predictor((Intercept(),))
