"""An orthonormal basis in two parts: within each level, and the rest of the other columns.

Its coordinates are the levels', then the rest's. Whatever it inherits works through a dense copy,
which is made only when it is asked for, and is refused past the limits of a dense design.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.formula.level_columns import LevelColumns
from nbselect.linalg.basis import Basis, Space, arbitrary
from nbselect.linalg.levels.indicators import Indicators, by_level
from nbselect.linalg.tolerances import ALIASED

_INVOLVED = 1e-7


class LevelRows(NamedTuple):
    """Some rows of a design, in the basis."""

    levels: Indicators
    rest: Floats


class _DenseSpace(Space):
    def __init__(self, matrix: Callable[[], Floats], weights: Floats | None) -> None:
        self._matrix = matrix
        self.root_weights = None if weights is None else np.sqrt(weights)

    @cached_property
    def q(self) -> Floats:  # type: ignore[override]
        return self._matrix()


class LevelBasis(Basis):
    def __init__(self, columns: LevelColumns, weights: Floats | None = None) -> None:
        self.columns = columns
        self.space = _DenseSpace(self._dense, weights)
        values, others = (
            self._weighted(part.T).T for part in (columns.level_values(), columns.other_matrix())
        )
        raw = Indicators(columns.codes, values, len(columns.places))
        self.levels, self._triangles, self._inverses = _within_levels(raw)
        self.sizes = np.bincount(raw.codes, minlength=raw.levels)
        self.live = np.einsum("lii->li", self._inverses) != 0
        other_norms = np.sqrt(np.einsum("ij,ij->j", others, others))
        self._shares = np.zeros((*self.live.shape, others.shape[1]))
        """The other columns' coordinates in the levels."""
        for _ in range(2):
            shares = self.levels.crossed(others)
            others = others - self.levels.times(shares)
            self._shares += shares
        self.rest = Basis(Space(others), norms=other_norms)
        self.rest_matrix = self.rest.matrix()
        self.absorbed = int(self.live.sum())
        self.rank = self.depth = self.absorbed + self.rest.rank
        self.condition = self.rest.condition
        self.norms = self._placed(np.linalg.norm(self._triangles, axis=1)[None], other_norms[None])[
            0
        ]
        self._exchanged, self._null = self._later_dropped()
        is_kept = self._placed(
            self.live[None], np.isin(np.r_[: len(other_norms)], self.rest.kept)[None]
        )
        is_kept = is_kept[0] > 0
        if len(self._exchanged):
            is_kept[columns.other_places] = True
            is_kept[self._exchanged] = False
        self.kept, self.dropped = np.flatnonzero(is_kept), np.flatnonzero(~is_kept)

    def _placed(self, by_levels: Floats, others: Floats) -> Floats:
        """Values of the columns, in the design's order."""
        places = self.columns.places
        values = np.zeros((len(by_levels), len(self.columns)))
        values[:, places[places >= 0]] = by_levels[:, places >= 0]
        values[:, self.columns.other_places] = others
        return values

    def _later_dropped(self) -> tuple[Ints, Floats]:
        """Where another column is aliased, R drops the last of those involved, often a level's.

        Gives them, and for each the null vector that is one there and zero at the others. A design
        that is too wide for R keeps its levels.
        """
        rest = self.rest
        if not (len(rest.dropped) and self.columns.can_be_dense):
            return np.zeros(0, dtype=np.intp), np.zeros((0, len(self.columns)))
        others = rest.null_vectors()
        null = self._of_both(np.zeros((len(others), *self.live.shape)), others)
        sizes, places = np.where(self.norms > 0, self.norms, 1), np.zeros(len(null), dtype=np.intp)
        for at in range(len(null)):
            shares = np.abs(null[at:]) * sizes
            shares /= shares.max(axis=1, keepdims=True)
            null[at:][shares < 1e-9] = 0
            places[at] = place = np.flatnonzero(null[at:].any(axis=0))[-1]
            pivot = at + int(shares[:, place].argmax())
            null[[at, pivot]] = null[[pivot, at]]
            line = null[at] / null[at, place]
            null -= np.outer(null[:, place], line)
            null[at] = line
        return places, null

    def split(self, coordinates: Floats) -> tuple[Floats, Floats]:
        """Those of the levels, with zeros where there are none, and of the rest."""
        own = np.zeros((len(coordinates), *self.live.shape))
        own[:, self.live] = coordinates[:, : self.absorbed]
        return own, coordinates[:, self.absorbed :]

    def joined(self, own: Floats, rest: Floats) -> Floats:
        return np.hstack([own[:, self.live], rest])

    def project(self, values: Floats) -> Floats:
        batch = self._weighted(np.atleast_2d(values))
        coordinates = self.joined(self.levels.rmatvec(batch), batch @ self.rest_matrix)
        return coordinates.reshape(*values.shape[:-1], self.rank)

    def expand(self, coordinates: Floats) -> Floats:
        rows = LevelRows(self.levels, self.rest_matrix)
        values = self.matvec(rows, np.atleast_2d(coordinates))
        roots = self.space.root_weights
        return (values if roots is None else values / roots).reshape(*coordinates.shape[:-1], -1)

    def matvec(self, rows: LevelRows, coordinates: Floats) -> Floats:
        own, rest = self.split(coordinates)
        return np.asarray(rows.levels.matvec(own) + rest @ rows.rest.T)

    def coefficients(self, coordinates: Floats) -> Floats:
        own, rest = self.split(np.atleast_2d(coordinates))
        found = self._of_both(own, self.rest.coefficients(rest))
        found -= found[:, self._exchanged] @ self._null
        return found.reshape(*coordinates.shape[:-1], -1)

    def _of_both(self, own: Floats, others: Floats) -> Floats:
        """From the levels' coordinates and the other columns' coefficients."""
        left = own - np.tensordot(others, self._shares, (1, 2))
        return self._placed(by_level(self._inverses, left[..., None])[..., 0], others)

    def level_variances(self, covariances: Floats) -> Floats:
        """Of the coefficients, from covariance matrices of each level's own coordinates."""
        own = (by_level(self._inverses, covariances) * self._inverses).sum(axis=2)
        return np.asarray(self._placed(own[None], np.zeros((1, len(self.columns.others))))[0])

    def rows(self, columns: LevelColumns) -> tuple[LevelRows, Bools]:
        """Also which of them have a prediction that does not hinge on an aliased column."""
        values = columns.level_values()
        raw = Indicators(columns.codes, values, self.levels.levels)
        levels = Indicators(raw.codes, raw.times(self._inverses), raw.levels)
        others = columns.other_matrix() - levels.times(self._shares)
        rebuilt = levels.times(self._triangles)
        size = np.abs(values) + np.abs(self._triangles).max(axis=(0, 1)) * 1e-3
        determined = (np.abs(values - rebuilt) <= _INVOLVED * size).all(axis=1)
        return LevelRows(levels, self.rest.coordinates(others)), (
            determined & self.rest.determines(others)
        )

    def determined_coefficients(self) -> Bools:
        sizes = np.where(self.norms > 0, self.norms, 1)
        probe = arbitrary(1, len(sizes)) / sizes
        null = probe - self.coefficients(self.project(self.columns.matvec(probe)))
        return np.asarray(np.abs(null[0]) * sizes < 1e-6)

    @cached_property
    def probe(self) -> Floats:
        return arbitrary(self.rank)

    def may_contain(self, probes: Floats) -> Bools:
        return np.ones(len(probes), dtype=bool)

    # The dense copy.

    def _dense(self) -> Floats:
        self.columns.require_dense()
        own = self.levels.sparse[:, np.flatnonzero(self.live)].toarray()
        return np.hstack([own, self.rest_matrix])

    def matrix(self) -> Floats:
        return self.space.q

    @cached_property
    def rotation(self) -> Floats:  # type: ignore[override]
        self.columns.require_dense()
        return np.eye(self.rank)

    @cached_property
    def to_coefficients(self) -> Floats:  # type: ignore[override]
        return np.asarray(self.coefficients(self.rotation).T[self.kept])

    @cached_property
    def _scaled(self) -> Floats:  # type: ignore[override]
        in_basis = self.project(np.array(list(self.columns), dtype=float)).T
        return np.asarray(in_basis / np.where(self.norms > 0, self.norms, 1))

    @cached_property
    def _aliases(self) -> Floats:
        return np.asarray(self.to_coefficients @ (self._scaled * self.norms)[:, self.dropped])


def _within_levels(raw: Indicators) -> tuple[Indicators, Floats, Floats]:
    """Each level's Q, R and R^-1, by Gram-Schmidt. An aliased column has zeros in Q and R^-1."""
    codes, width = raw.codes, raw.width
    columns = np.zeros((width, len(codes)))
    triangles, inverses = np.zeros((2, raw.levels, width, width))
    for at, new in enumerate(raw.values.T):
        norms = length = np.sqrt(np.bincount(codes, new * new, raw.levels))
        if at:
            earlier = Indicators(codes, np.ascontiguousarray(columns[:at].T), raw.levels)
            for _ in range(2):  # A second pass keeps it orthogonal.
                overlap = earlier.rmatvec(new[None])
                new = new - earlier.matvec(overlap)[0]
                triangles[:, :at, at] += overlap[0]
            length = np.sqrt(np.bincount(codes, new * new, raw.levels))
        reciprocal = np.where(length > ALIASED * norms, 1 / np.maximum(length, 1e-300), 0)
        columns[at] = new * reciprocal[codes]
        triangles[:, at, at] = length * (reciprocal > 0)
        inverses[:, :, at] = -(inverses @ triangles[:, :, at, None])[..., 0]
        inverses[:, at, at] = 1
        inverses[:, :, at] *= reciprocal[:, None]
    return Indicators(codes, np.ascontiguousarray(columns.T), raw.levels), triangles, inverses
