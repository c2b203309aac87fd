"""A family whose shapes are normal too, jointly with its linear predictor.

With the location last, the predictors are their means plus Lz, for a lower-triangular L and
standard normal z. The shapes' z go over a grid. The location is then normal given them, which is
the case of one predictor; or, for classes, it is one more axis of the grid.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect.families.classes import Classes
from nbselect.families.family import LOCATION, Family, by_row, moved, unstack
from nbselect.families.integrated import Integrated, IntegratedClasses, over_location
from nbselect.formula.response import Response

_DIGITS = 16.0  # The trapezoid rule's error is about exp(-this).
_MOST_ON_AN_AXIS = {1: 200, 2: 40, 3: 12}  # On each side, by the number of axes.
_SCATTERED_NODES = 1 << 11
_CELLS = 1 << 14
# A predictor with less than this share of its variance left is a function of the earlier ones.
_DEPENDENT = 1e-12

Function = Callable[[Response, Floats, Floats], Floats]
_NO_RESPONSE = Response("", np.zeros(1))


class Jointly(Integrated):
    """The last rows of `nuisance` are the entries of L, row by row."""

    def __init__(self, base: Family, places: tuple[int, ...]) -> None:
        super().__init__(base)
        self.places = places
        self._order = np.argsort(np.equal(places, 0), kind="stable")
        self._is_nested = 0 in places and not base.has_classes
        self._inner = over_location(base) if self._is_nested else base
        # A mixture of normals with different variances has heavier tails.
        self.is_normal = False

    def spreads_of(self, covariances: Floats) -> list[Floats]:
        ordered = covariances[np.ix_(self._order, self._order)]
        return list(cholesky(ordered)[np.tril_indices(len(self.places))])

    def widened(self, spreads: Sequence[Floats], covariances: Floats) -> list[Floats]:
        factor = self._factor(spreads)[np.argsort(self._order)]
        return self.spreads_of(np.einsum("ak...,bk...->ab...", factor, factor) + covariances)

    def _factor(self, spreads: Sequence[Floats]) -> Floats:
        entries, count = np.broadcast_arrays(*spreads), len(self.places)
        factor = np.zeros((count, count, *entries[0].shape))
        factor[np.tril_indices(count)] = entries
        return factor

    def mean(self, eta: Floats, nuisance: Floats) -> Floats:
        return self.expected(self._inner.mean, eta, nuisance)

    def mean_of(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self._averaged(self._inner.mean_of, y, eta, nuisance)

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self._log_averaged(self._inner.logpdf, y, eta, nuisance)

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self._log_averaged(self._inner.logcdf, y, eta, nuisance)

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self._log_averaged(self._inner.logsf, y, eta, nuisance)

    def sd(self, y: Response, nuisance: Floats) -> Floats | None:
        if not self.base.is_normal:
            return None
        level = np.zeros((len(nuisance), by_row(nuisance).shape[2]))
        spreads_itself = self.link == "identity"

        def square(y: Response, eta: Floats, nuisance: Floats) -> Floats:
            sd = self._inner.sd(y, nuisance)
            assert sd is not None
            return np.asarray(sd * sd + eta * eta * spreads_itself)

        return np.sqrt(self._averaged(square, y, level, nuisance))

    def sample(
        self, y: Response, eta: Floats, nuisance: Floats, random: np.random.Generator
    ) -> Floats:
        shapes, factor = self._parted(nuisance)
        z = random.standard_normal((len(factor), *eta.shape))
        moves = list(np.einsum("ak...,k...->a...", factor, z))
        return self.base.sample(y, *moved(eta, shapes, self._ordered_places, moves), random)

    def expected(
        self,
        function: Callable[[Floats, Floats], Floats],
        eta: Floats,
        nuisance: Floats,
        sharpness: float = 0.0,
    ) -> Floats:
        """Of a function of the inner family's arguments."""
        return self._averaged(lambda _, *at: function(*at), _NO_RESPONSE, eta, nuisance)

    def _averaged(self, function: Function, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        terms = self._terms(function, y, eta, nuisance)
        return np.asarray(sum(np.einsum("...kmr,k->...mr", *term) for term in terms))

    def _log_averaged(
        self, function: Function, y: Response, eta: Floats, nuisance: Floats
    ) -> Floats:
        total = np.array(-np.inf)
        for logs, weights in self._terms(function, y, eta, nuisance):
            # A node at which the family has no density carries no weight.
            logs = np.fmax(logs, -np.inf)
            highest = np.nan_to_num(logs.max(axis=0), neginf=0)
            with np.errstate(divide="ignore"):
                own = highest + np.log(np.tensordot(weights, np.exp(logs - highest), 1))
            total = np.logaddexp(total, own)
        return np.where(np.isnan(eta + by_row(nuisance).sum(axis=1)), np.nan, total)

    @property
    def _ordered_places(self) -> list[int]:
        return [self.places[at] for at in self._order]

    def _parted(self, nuisance: Floats) -> tuple[Floats, Floats]:
        rows = by_row(nuisance)
        return rows[:, : -self.spreads], self._factor(unstack(rows[:, -self.spreads :]))

    def _terms(
        self, function: Function, y: Response, eta: Floats, nuisance: Floats
    ) -> Iterator[tuple[Floats, Floats]]:
        """For a run of nodes: the values, shaped (..., nodes, members, rows), and the weights."""
        shapes, factor = self._parted(nuisance)
        members, rows = np.broadcast_shapes(eta.shape, y.values.shape, shapes[:, 0].shape)
        places = self._ordered_places
        if self._is_nested:
            sd = np.broadcast_to(np.abs(factor[-1, -1]), shapes[:, 0].shape)
            shapes, factor = np.concatenate([shapes, sd[:, None]], axis=1), factor[:, :-1]
        sizes = np.nan_to_num(np.ptp(np.pad(factor, [(1, 0), (0, 0), (0, 0), (0, 0)]), axis=0))
        sizes = sizes.max(axis=(1, 2), initial=0)
        # A density changes with a scale as with exp(-exp(2s)), which is four times as rough.
        has_scale = self.takes_dispersion and not self.domain.discrete
        of_scale = np.equal(places[: len(sizes)], 1) & has_scale
        z, weights = _nodes(
            sizes * np.where(of_scale, 4, 1), sizes * of_scale * (2 if self.base.is_normal else 0)
        )
        factor = np.broadcast_to(factor, (*factor.shape[:2], members, factor.shape[3]))
        step = max(_CELLS // max(members * rows, 1), 1)
        for first in range(0, len(z), step):
            own = z[first : first + step]
            tiled = partial(_tiled, members=members, count=len(own))
            moves = np.moveaxis(np.tensordot(own, factor, (1, 1)), 1, 0)
            moves = moves.reshape(len(places), len(own) * members, factor.shape[3])
            at = moved(tiled(eta), tiled(shapes), places, list(moves))
            arrays = {name: getattr(y, name) for name in ("values", "trials", "weights")}
            wide = {name: tiled(array) for name, array in arrays.items() if np.ndim(array) == 2}
            values = function(replace(y, **wide), *at)  # type: ignore[arg-type]
            shape = *values.shape[:-2], len(own), members, values.shape[-1]
            yield values.reshape(shape), weights[first : first + step]


class JointlyClasses(Jointly, IntegratedClasses):
    base: Classes


def integrated(family: Family, places: tuple[int, ...]) -> Integrated:
    """With the predictors at these places normal."""
    if places == LOCATION:
        return over_location(family)
    return (JointlyClasses if family.has_classes else Jointly)(family, places)


def cholesky(matrices: Floats) -> Floats:
    """On the first two axes, for matrices that may be singular, or hold a complex step."""
    left, factor = matrices.copy(), np.zeros_like(matrices)
    for at in range(len(matrices)):
        pivot = left[at, at]
        is_zero = pivot.real <= _DEPENDENT * np.abs(matrices[at, at].real)
        column = np.where(is_zero, 0, left[at:, at] / np.sqrt(np.where(is_zero, 1, pivot)))
        factor[at:, at] = column
        left[at:, at:] -= column[:, None] * column
    return factor


def _tiled(array: Floats, members: int, count: int) -> Floats:
    """Its members, once for each of some nodes."""
    rest = array.shape[1:]
    return np.broadcast_to(array, (count, members, *rest)).reshape(count * members, *rest)


def _nodes(roughness: Floats, tilts: Floats) -> tuple[Floats, Floats]:
    """Values of z, shaped (nodes, axes), and their weights.

    Along each axis, the integrand is taken to be analytic within pi / roughness of the real line,
    as a logistic function is, and to grow no faster than exp(tilt z).
    """
    axes = np.flatnonzero(roughness)
    if len(axes) > max(_MOST_ON_AN_AXIS):
        points = _scattered(len(axes))
        weights = np.ones(len(points))
    else:
        reach = np.sqrt(2 * _DIGITS)
        strip = np.minimum(np.pi / roughness[axes], reach)
        steps = 2 * np.pi * strip / (_DIGITS + strip * strip / 2)
        reach += tilts.max(initial=0)
        points = np.zeros((1, 0))
        for step in np.maximum(steps, reach / _MOST_ON_AN_AXIS.get(len(axes), 1)):
            line = step * np.arange(-(reach // step), reach // step + 1)
            points = np.column_stack([points.repeat(len(line), 0), np.tile(line, len(points))])
        squares = (points * points).sum(axis=1)
        inside = squares <= reach * reach
        points, weights = points[inside], np.exp(-squares[inside] / 2)
    z = np.zeros((len(points), len(roughness)))
    z[:, axes] = points
    return z, weights / weights.sum()


@cache
def _scattered(axes: int) -> Floats:
    """Sobol's points and their mirror images, made exact for polynomials of the third degree."""
    from scipy.stats import qmc

    half = _SCATTERED_NODES // 2
    z = special.ndtri(qmc.Sobol(axes, scramble=False).random(half) + 0.5 / half)
    z = np.linalg.solve(np.linalg.cholesky(z.T @ z / half), z.T).T
    return np.vstack([z, -z])
