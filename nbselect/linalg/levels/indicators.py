"""The indicator block: columns that are each zero outside one level's rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect.linalg.random_effects.layout import by_rows
from nbselect.linalg.random_effects.small import inverse


@dataclass(frozen=True, eq=False)
class Indicators:
    """Arrays over its columns are shaped (members, levels, width, ...)."""

    codes: Ints
    values: Floats
    """Shaped (rows, width)."""
    levels: int

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def sparse(self) -> Any:
        return self._spread(self.values)

    @cached_property
    def _sums(self) -> Any:
        return self.sparse.T

    @cached_property
    def _squares(self) -> Any:
        pairs = np.einsum("ri,rj->rij", self.values, self.values)
        return self._spread(pairs.reshape(len(pairs), self.width**2)).T

    def _spread(self, values: Floats) -> Any:
        width = values.shape[1]
        return by_rows(self.codes[:, None] * width + np.arange(width), values, self.levels * width)

    def take(self, rows: Any) -> "Indicators":
        return Indicators(self.codes[rows], self.values[rows], self.levels)

    def matvec(self, coefficients: Floats) -> Floats:
        eta = coefficients[:, :, 0].take(self.codes, axis=1) * self.values[:, 0]
        for column in range(1, self.width):
            eta += coefficients[:, :, column].take(self.codes, axis=1) * self.values[:, column]
        return np.asarray(eta)

    def rmatvec(self, values: Floats) -> Floats:
        return np.asarray(self._sums @ values.T).T.reshape(len(values), self.levels, self.width)

    def grams(self, weights: Floats) -> Floats:
        sums = np.asarray(self._squares @ weights.T).T
        return sums.reshape(len(weights), self.levels, self.width, self.width)

    def crossed(self, matrix: Floats) -> Floats:
        """With some dense columns, shaped (levels, width, columns)."""
        return np.asarray(self._sums @ matrix).reshape(self.levels, self.width, -1)

    def times(self, matrices: Floats) -> Floats:
        """Each row times its level's matrix; they are shaped (levels, width, columns)."""
        return np.asarray(self.sparse @ matrices.reshape(self.levels * self.width, -1))

    def moments(self, weights: Floats, matrix: Floats) -> Floats:
        """`crossed` under each member's weights."""
        if len(weights) < matrix.shape[1]:
            return np.array([self.crossed(matrix * own[:, None]) for own in weights])
        moments = np.empty((len(weights), self.levels, self.width, matrix.shape[1]))
        for at, column in enumerate(matrix.T):
            moments[..., at] = self.rmatvec(weights * column)
        return moments


def level_inverses(grams: Floats) -> Floats:
    """A direction without any weight, as of an absent level, gets a finite and harmless entry."""
    sizes = np.einsum("...ii->...", grams)[..., None, None]
    if grams.shape[-1] == 1:
        return np.where(sizes == 0, 0, 1 / sizes)
    ridge = 1e-14 * np.abs(sizes) + (sizes == 0)
    return inverse(grams + ridge * np.eye(grams.shape[-1]))[0]


class Absorbed(NamedTuple):
    """An information matrix [[A, B], [B', D]] with the levels' block A eliminated."""

    inverses: Floats
    """Of A, level by level."""
    falls: Floats
    """A^-1 B: how the levels' coefficients fall as the other parameters rise."""
    information: Floats
    """D - B'A^-1 B."""

    @classmethod
    def of(cls, grams: Floats, crossed: Floats, others: Floats) -> "Absorbed":
        inverses = level_inverses(grams)
        falls = by_level(inverses, crossed)
        shape = len(crossed), crossed.shape[1] * crossed.shape[2], crossed.shape[3]
        return cls(inverses, falls, others - crossed.reshape(shape).mT @ falls.reshape(shape))


def by_level(matrices: Floats, columns: Floats) -> Floats:
    return np.asarray(matrices * columns if matrices.shape[-1] == 1 else matrices @ columns)
