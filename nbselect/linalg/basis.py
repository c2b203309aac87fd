"""Orthonormal bases for designs: rank, aliasing, and what survives when rows are left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.linalg.blocks import Dense, Rotated
from nbselect.linalg.grams import is_weak
from nbselect.linalg.holdouts import Holdouts
from nbselect.linalg.tolerances import ALIASED, aliasing_tolerance


class Space:
    """The QR factors of some columns, scaled by the roots of precision weights."""

    def __init__(self, matrix: Floats, weights: Floats | None = None) -> None:
        self.root_weights = None if weights is None else np.sqrt(weights)
        if self.root_weights is not None:
            matrix = matrix * self.root_weights[:, None]
        q, self.r = _cholesky_qr(matrix) or np.linalg.qr(matrix)
        self.q = np.ascontiguousarray(q)

    def held(self, holdouts: Holdouts) -> Floats:
        """The held-out rows of Q, shaped (members, width, columns), zero on the padding."""
        if (self, "rows") not in holdouts.shared:
            rows = self.q.take(holdouts.rows, axis=0)
            rows[~holdouts.valid] = 0
            holdouts.shared.clear()  # One space at a time bounds the memory.
            holdouts.shared[self, "rows"] = rows
        return np.asarray(holdouts.shared[self, "rows"])

    def held_gram(self, holdouts: Holdouts) -> Floats:
        if (self, "gram") not in holdouts.shared:
            rows = self.held(holdouts)
            holdouts.shared[self, "gram"] = rows.mT @ rows
        return np.asarray(holdouts.shared[self, "gram"])


@dataclass(frozen=True, eq=False)
class Downdate:
    """For each training set, the smaller of I - Z'Z and I - ZZ' over its held-out rows Z."""

    system: Floats
    weak: Bools
    """Members too close to singular for the shortcut; their system is the identity."""
    over_rows: bool
    """Whether the system is I - ZZ'."""


class Basis:
    """An orthonormal basis Z = Q @ rotation for some columns of a space.

    As in R, of columns that are aliased the later ones are dropped.
    """

    def __init__(
        self, space: Space, columns: Sequence[int] | None = None, norms: Floats | None = None
    ) -> None:
        """`norms` are those that the columns had before anything was projected out of them."""
        self.space = space
        small = space.r if columns is None else space.r[:, columns]
        self.norms = np.hypot.reduce(small, axis=0, initial=0.0) if norms is None else norms
        self._scaled = scaled = small / np.where(self.norms > 0, self.norms, 1)
        self.kept, self.rotation, inverse = _independent(scaled)
        self.rank = len(self.kept)
        self.depth = int(np.flatnonzero(self.rotation.any(axis=1)).max(initial=-1)) + 1
        """How many of Q's first columns the basis needs; a small model needs few."""
        self.condition = float(np.abs(inverse).sum(axis=0).max(initial=1))
        self.to_coefficients = inverse / self.norms[self.kept, None]
        self.dropped = np.delete(np.arange(small.shape[1]), self.kept)
        self._aliases = self.to_coefficients @ (self.rotation.T @ small[:, self.dropped])

    @classmethod
    def of(cls, matrix: Floats, weights: Floats | None = None) -> "Basis":
        return cls(Space(matrix, weights))

    def matrix(self) -> Floats:
        return self.block().matrix()

    def block(self, holdouts: Holdouts | None = None) -> Rotated:
        """Z as an operator: all its rows, or those that each training set leaves out."""
        q = self.space.q if holdouts is None else self.space.held(holdouts)
        return Rotated(Dense(q[..., : self.depth]), self.rotation[: self.depth])

    def aliasing_tolerances(self) -> Floats:
        """For each column, the share that must be new for it to count in any subset of them."""
        combined = np.zeros(len(self.norms))
        if self.rank < len(self.space.q):  # Too few rows make any column a combination of others.
            sizes = self.norms[self.kept] @ np.abs(self._aliases)
            combined[self.dropped] = sizes / np.maximum(self.norms[self.dropped], 1e-300)
        return aliasing_tolerance(combined)

    def triangle(self) -> Floats:
        """The design's columns, scaled to unit length, in this basis."""
        return self.rotation.T @ self._scaled

    def subspaces(self, columns: Bools) -> tuple[Floats, Ints]:
        """Projections onto the span of each set of the design's columns, and their ranks."""
        triangle = self.triangle()
        if len(self.dropped):
            vectors, sizes, _ = np.linalg.svd(triangle * columns[:, None, :], full_matrices=False)
            spanning = sizes > ALIASED
        else:
            order = np.argsort(~columns, axis=1, kind="stable")
            vectors = np.linalg.qr(triangle.T[order].mT).Q
            spanning = np.take_along_axis(columns, order, axis=1)
        return (vectors * spanning[:, None, :]) @ vectors.mT, spanning.sum(axis=1)

    def project(self, values: Floats) -> Floats:
        """Coordinates of the weighted least-squares fit to each row of `values`."""
        return np.asarray(self._weighted(values) @ self.space.q @ self.rotation)

    def expand(self, coordinates: Floats) -> Floats:
        values = coordinates @ self.rotation.T @ self.space.q.T
        return np.asarray(
            values if self.space.root_weights is None else values / self.space.root_weights
        )

    def coordinates(self, matrix: Floats) -> Floats:
        """Rows of a design, in this basis."""
        return np.asarray(
            (matrix[:, self.kept] if len(self.dropped) else matrix) @ self.to_coefficients
        )

    def coefficients(self, coordinates: Floats) -> Floats:
        """With zero for aliased columns."""
        full = np.zeros((*coordinates.shape[:-1], len(self.norms)))
        full[..., self.kept] = coordinates @ self.to_coefficients.T
        return full

    def terms(self, coordinates: Floats) -> float:
        """sum |b_j| |x_j|, for the coefficients b of one fit."""
        return float(np.abs(self.coefficients(coordinates)) @ self.norms)

    def determines(self, matrix: Floats) -> Bools:
        """Which rows of a design have a prediction that does not hinge on an aliased column."""
        if not len(self.dropped):
            return np.ones(len(matrix), dtype=bool)
        # Such a row obeys the same linear relations among its columns as the fitted rows do.
        kept = matrix[:, self.kept]
        dropped = matrix[:, self.dropped]
        size = np.abs(kept) @ np.abs(self._aliases) + self._typical[self.dropped]
        return np.asarray((np.abs(dropped - kept @ self._aliases) <= 1e-7 * size).all(axis=1))

    def null_vectors(self) -> Floats:
        """For each aliased column, coefficients that give zero in every row."""
        null = np.eye(len(self.norms))[self.dropped]
        null[:, self.kept] = -self._aliases.T
        return null

    def determined_coefficients(self) -> Bools:
        return self.determines(np.diag(np.where(self._typical > 0, self._typical, 1)))

    def holds(self, values: Floats, tolerance: float) -> bool:
        """Whether each row of `values` lies in the span."""
        left_over = self._weighted(values - self.expand(self.project(values)))
        return bool(np.linalg.norm(left_over) <= tolerance * np.linalg.norm(self._weighted(values)))

    def contains(self, other: "Basis") -> bool:
        """One arbitrary vector of the other span stands for all of it."""
        tolerance = min(max(1e-9, 1e-14 * (self.condition + other.condition)), 1e-4)
        if other.rank > self.rank:
            return False
        if other.space is not self.space:
            return self.holds(other.space_probe, tolerance)
        left_over = self._complement.dot(other.probe)
        return bool(left_over.dot(left_over) <= tolerance**2 * other.rank)

    def may_contain(self, probes: Floats) -> Bools:
        """A screen for `contains`, of the `probe` of each of some bases of its own space."""
        left_over = probes @ self._complement
        return np.asarray(np.einsum("ij,ij->i", left_over, left_over) <= 1e-8 * probes.shape[1])

    @cached_property
    def _complement(self) -> Floats:
        return np.asarray(np.eye(len(self.rotation)) - self.rotation @ self.rotation.T)

    @cached_property
    def probe(self) -> Floats:
        return self.rotation @ arbitrary(self.rank)

    @property
    def space_probe(self) -> Floats:
        return self.expand(arbitrary(self.rank))

    def without(self, holdouts: Holdouts) -> Downdate:
        """Since Z'Z = I over all rows, a training set's is I less that of its held-out rows."""
        over_rows = holdouts.rows.shape[1] < self.rank
        if holdouts.rows.shape[1] >= len(self.rotation):
            lost = self.rotation.T @ self.space.held_gram(holdouts) @ self.rotation
        else:
            rows = self.block(holdouts).matrix()
            lost = _outer_rows(rows) if over_rows else rows.mT @ rows
        system = np.eye(lost.shape[1]) - lost
        weak = is_weak(system)
        system[weak] = np.eye(lost.shape[1])
        return Downdate(system, weak, over_rows)

    @cached_property
    def _typical(self) -> Floats:
        weights = self.space.root_weights
        total = len(self.space.q) if weights is None else weights @ weights
        return np.asarray(self.norms / np.sqrt(max(total, 1e-300)))

    def _weighted(self, values: Floats) -> Floats:
        return values if self.space.root_weights is None else values * self.space.root_weights


def arbitrary(*shape: int) -> Floats:
    """Fixed numbers of about unit size with no pattern that a model could share."""
    index = np.arange(1, np.prod(shape, dtype=int) + 1).reshape(shape)
    return np.asarray(np.sign(np.sin(12.9898 * index**2)) * (1 + 0.5 * np.sin(78.233 * index**2)))


def _outer_rows(rows: Floats) -> Floats:
    one_each = rows.shape[1] == 1
    return np.asarray(np.einsum("bir,bjr->bij", rows, rows) if one_each else rows @ rows.mT)


def _cholesky_qr(matrix: Floats) -> tuple[Floats, Floats] | None:
    """Much faster than Householder's on tall matrices, and as exact if well conditioned."""
    if matrix.size < 20_000:
        return None
    r = np.eye(matrix.shape[1])
    for _ in range(2):
        try:
            factor = np.linalg.cholesky(matrix.T @ matrix).T
        except np.linalg.LinAlgError:
            return None
        inverse = np.linalg.inv(factor)
        condition = np.linalg.norm(inverse * np.linalg.norm(factor, axis=0)[:, None]) / np.sqrt(
            len(r)
        )
        if not condition < 1e3:
            return None
        matrix = matrix @ inverse
        r = factor @ r
        if condition < 5:
            break
    return matrix, r


def _independent(scaled: Floats) -> tuple[Ints, Floats, Floats]:
    """The columns to keep, their Q, and the inverse of their R."""
    height, width = scaled.shape
    if 0 < width <= height:
        q, r = np.linalg.qr(scaled)
        if np.abs(np.diagonal(r)).min() > ALIASED:
            inverse = np.linalg.inv(r)
            if aliasing_tolerance(np.abs(inverse).sum(axis=0).max()) < 1:
                return np.arange(width), q, inverse
    q = np.zeros((width, height))
    inverse = np.zeros((width, width))
    kept: list[int] = []
    for column in range(width):
        rank = len(kept)
        along = np.zeros(rank)
        new = scaled[:, column]
        for _ in range(2):  # Gram-Schmidt needs a second pass to stay orthogonal.
            overlap = q[:rank] @ new
            along = along + overlap
            new = new - overlap @ q[:rank]
        length = np.linalg.norm(new)
        combination = inverse[:rank, :rank] @ along
        if length > aliasing_tolerance(np.abs(combination).sum()):
            q[rank] = new / length
            inverse[: rank + 1, rank] = np.append(-combination, 1) / length
            kept.append(column)
    return np.array(kept, dtype=np.intp), q[: len(kept)].T, inverse[: len(kept), : len(kept)]
