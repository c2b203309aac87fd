"""The least of a curve's squared error over all its valleys, for the full data and its subsets.

Scattered guesses are screened, and searches start from those that beat their neighbours.
A curve that shows no sign of a second valley pays for one small screen.
"""

from functools import cached_property

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.randomness import stream
from nbselect.solvers.curves.descent import descend
from nbselect.solvers.curves.guesses import Guesses, linear_parameters
from nbselect.solvers.curves.least_squares import Problem

_SCREEN_CELLS = 1 << 20
_BATCH_CELLS = 1 << 20
_MANY_ROWS = 500
# In log-likelihood: a valley this near the best may be the best of a training set or resample.
_REACH = 10.0
_DISTINCT = 1e-6
# In standard deviations of one row: less than this is no change in the means.
NO_EFFECT = 1e-3
_ROUNDS, _KEPT = 6, 12


class Landscape:
    valleys: Floats
    """The least first, then others within reach."""
    rugged = False
    """Whether a subset of the rows may have its best fit in another valley, or on a kink."""

    def __init__(
        self, problem: Problem, weights: Floats, start: Floats, columns: list[Floats]
    ) -> None:
        self._problem, self._weights, self._start, self._columns = problem, weights, start, columns
        self._n = problem.curve.n
        self._floor = 1e-24 * (weights @ problem.y**2)

    def best_from(self, theta: Floats, converged: bool) -> tuple[Floats, bool]:
        """The best fit, given a local one. It stays unless another is truly better."""
        problem = self._problem
        linear = linear_parameters(problem, theta)
        if (~linear).sum() > 1:
            # A local fit on a plateau can hide that a parameter is linear.
            linear = max(linear_parameters(problem, self._start), linear, key=np.count_nonzero)
        self.guesses = Guesses(problem, self._start, self._columns, linear)
        self.valleys, self._rss = theta[None], np.array([problem.error(theta, self._weights)])
        local, free = self._rss[0], len(self.guesses.free)
        if not free or local <= self._floor:
            return theta, converged
        random = stream("starts")
        kinked, bend = self._shape_near(theta)
        doubtful = kinked or not converged or not np.isfinite(bend) or self._lacks_fit(theta)
        if not doubtful and (self._n < _MANY_ROWS or bend > 0.1):
            self._explore(self.guesses.scattered(self._affordable(48 * free**2), random), 6, free)
        if doubtful or len(self.valleys) > 1 or self._below(self._rss[0], local):
            self._explore(self.guesses.scattered(self._affordable(768 * free), random), 12 * free)
            for turn in range(_ROUNDS):
                before = self._rss[0]
                kinked, bend = self._shape_near(self.valleys[0])
                self.rugged = kinked or len(self.valleys) > 1
                if not self.rugged and np.isfinite(bend) and not self._below(before, local):
                    break
                self._explore(self._nearby(self._affordable(256 * free), random), 12 * free)
                if not self._below(self._rss[0], before) and (turn or free == 1):
                    break
        stays = converged and not self._below(self._rss[0], local)
        if stays and not (doubtful and self._stalled(theta)):
            return theta, True
        found, settled = self._finished(self.valleys[:1], self._weights[None])
        self.valleys[0] = found[0]
        return found[0], bool(settled[0]) and not self._stalled(found[0])

    def refit(self, weights: Floats, starts: Floats) -> tuple[Floats, Bools]:
        """For training sets and resamples, which start from the full fit."""
        if not self.rugged:
            return self._problem.solve(starts, weights)
        if not self._problem.curve.is_batched:
            theta = self._best_of(self._pool, 2, self.valleys[:1], weights)
            return self._finished(theta, weights)
        count = min(2 + 3 * len(self.guesses.free), 12)
        theta = self._best_of(self._pool, count, self.valleys[:4], weights)
        # Neighbouring valleys are shallow and many, and each member's is a guess for the others.
        shared = np.unique(theta[:256], axis=0)
        return self._finished(self._best_of(shared, 2, theta[:, None], weights), weights)

    def afresh(self, weights: Floats) -> tuple[Floats, Bools]:
        """Fits that owe nothing to the rows of weight zero."""
        theta = self._best_of(self._blind, 12, self._start[None], weights)
        return self._finished(theta, weights)

    def general_points(self) -> Floats:
        """Where a curve that is flat at its start and its fit may not be."""
        return self.guesses.scattered(self._affordable(128), stream("starts", index=1))

    @cached_property
    def _pool(self) -> Floats:
        random, count = stream("starts", index=2), self._affordable(128 * len(self.guesses.free))
        points = np.vstack([self.guesses.scattered(count, random), self._nearby(count, random)])
        rss = self.guesses.profiled(points, self._weights[None])[1][0]
        return np.vstack([self.valleys, points[np.argsort(rss)[: max(count, 512)]]])

    @cached_property
    def _blind(self) -> Floats:
        points = self.guesses.scattered(self._affordable(512), stream("starts"), blind=True)
        # A sigmoid's limits are steps, on or between the data's values.
        changed = np.eye(len(self._start))[self.guesses.free[:4]]
        steep = self._start * 30.0 ** np.vstack([changed, -changed])
        return np.vstack([points, *map(self.guesses.breakpoints, (self._start, *steep))])

    def _affordable(self, count: int) -> int:
        cells = self._n * (self.guesses.linear.sum() + 1)
        # A function that takes one parameter vector at a time is many times dearer.
        budget = _SCREEN_CELLS if self._problem.curve.is_batched else _SCREEN_CELLS // 32
        return int(min(count, 2048, max(budget // cells, 48)))

    def _below(self, rss: Floats | float, other: Floats | float) -> Bools:
        return np.asarray(rss < other * (1 - 2 * _DISTINCT / self._n) - self._floor)

    def _nearby(self, count: int, random: np.random.Generator) -> Floats:
        best = self.valleys[0]
        close = self.guesses.around(self.valleys[:4], self._spread(best), count, random)
        return np.vstack([close, self.guesses.breakpoints(best)])

    def _explore(self, points: Floats, count: int, free: int = 0) -> None:
        """Search from the most promising points, and keep the valleys within reach."""
        margin, weights = np.exp(2 * _REACH / self._n), self._weights[None]
        points = np.vstack([self.valleys[:1], points])
        theta, rss = self.guesses.profiled(points, weights)
        chosen = _promising(points[:, self.guesses.free], rss, min(count, 48))[0]
        if free == 1:
            # One parameter is screened so finely that a poor point has no good one beside it.
            chosen = chosen[(chosen > 0) & (rss[0, chosen] < margin * self._rss[0])]
            if not len(chosen):
                return
        starts = np.vstack([self.valleys[:1], theta[0, np.unique(chosen)]])
        rows = np.broadcast_to(weights, (len(starts), self._n))
        found, errors, _ = descend(self._problem, starts, rows, rivals=len(starts), margin=margin)
        found, errors = np.vstack([self.valleys, found]), np.append(self._rss, errors)
        order = np.argsort(errors, kind="stable")
        found, errors = found[order], errors[order]
        tied = ~self._below(errors[0], errors)
        found[0] = found[np.where(tied, _distance(found, self._start), np.inf).argmin()]
        new = np.append(True, self._below(errors[:-1], errors[1:]))
        kept = np.flatnonzero(new & (errors <= margin * errors[0]))[:_KEPT]
        if len(kept):
            self.valleys, self._rss = found[kept], errors[kept]

    def _best_of(self, points: Floats, count: int, given: Floats, weights: Floats) -> Floats:
        """Each member's best fit from the `given` starts and from `count` of the points.

        Of equal fits, as when two terms swap roles, it is the one nearest the first start.
        """
        given = np.broadcast_to(given, (len(weights), *given.shape[-2:]))
        best, size = given[:, 0].copy(), max(_BATCH_CELLS // (points.size + 12 * self._n), 1)
        for first in range(0, len(weights), size):
            part = slice(first, first + size)
            theta, rss = self.guesses.profiled(points, weights[part])
            chosen = _promising(points[:, self.guesses.free], rss, count)
            starts = np.hstack([given[part], np.take_along_axis(theta, chosen[..., None], axis=1)])
            rivals = starts.shape[1]
            found, errors, _ = descend(
                self._problem,
                starts.reshape(-1, starts.shape[2]),
                np.repeat(weights[part], rivals, axis=0),
                rivals=rivals,
            )
            found, errors = found.reshape(starts.shape), errors.reshape(-1, rivals)
            beaten = self._below(errors.min(axis=1, keepdims=True), errors)
            winner = np.where(beaten, np.inf, _distance(found, starts[:, :1])).argmin(axis=1)
            best[part] = found[np.arange(len(found)), winner]
        return best

    def _finished(self, starts: Floats, weights: Floats) -> tuple[Floats, Bools]:
        unbounded = np.isinf(self._problem.lower) & np.isinf(self._problem.upper)
        theta, rss, converged = descend(
            self._problem, starts, weights, 200, linear=self.guesses.linear & unbounded
        )
        if (slow := ~converged).any():
            # On the way to a limit the parameters never settle, but the likelihood does.
            theta[slow], last, settled = descend(self._problem, theta[slow], weights[slow], 100)
            converged[slow] = settled | (rss[slow] - last < 2e-4 * last / self._n)
        if (slow := ~converged).any():
            theta[slow], converged[slow] = self._problem.solve(theta[slow], weights[slow])
        return theta, converged

    def _stalled(self, theta: Floats) -> bool:
        """Whether the error still falls steeply, in a valley too narrow or too far out to follow.

        A slope is no such sign at a bound, on a kink, at the edge of the formula's domain, or
        on the way to a limit.
        """
        problem, roots = self._problem, np.sqrt(self._weights * self._n / self._rss[0])
        values, jacobian = problem.curve.linearised(theta[None])
        size = np.abs(theta) * ((theta > problem.lower) & (theta < problem.upper))
        scaled = np.nan_to_num(jacobian[0] * size[:, None] * roots, posinf=0, neginf=0)
        directions, effects, changes = np.linalg.svd(scaled, full_matrices=False)
        pulls = changes @ ((problem.y - values[0]) * roots) * (effects > NO_EFFECT)
        if not pulls @ pulls > 1:
            return False
        step = directions @ (pulls / np.maximum(effects, NO_EFFECT))
        overflows = []
        with np.errstate(over="call", call=lambda *_: overflows.append(True)):
            moved, slopes = problem.curve.linearised(
                theta + 1e-5 * size * step[None] / np.abs(step).max()
            )
        if not np.isfinite(moved).all():
            return bool(overflows)
        turned = np.abs(slopes - jacobian)[0].max(axis=1) > 0.1 * np.abs(jacobian[0]).max(axis=1)
        return bool(overflows) or not turned.any()

    def _spread(self, theta: Floats) -> Floats:
        """A root of the covariance, in the directions that the data determine."""
        jacobian = self._problem.curve.linearised(theta[None])[1][0]
        gram = np.nan_to_num((jacobian * self._weights) @ jacobian.T, posinf=0, neginf=0)
        norms = np.sqrt(np.diagonal(gram)) + (np.diagonal(gram) == 0)
        sizes, vectors = np.linalg.eigh(gram / norms / norms[:, None])
        known = sizes > 1e-13
        variances = self._rss[0] / self._n / sizes[known]
        return np.asarray(vectors[:, known] * np.sqrt(variances) / norms[:, None])

    def _shape_near(self, theta: Floats) -> tuple[bool, float]:
        """Over some standard errors: whether a row's slope jumps, and how far the curve bends.

        The bend is infinite if some direction is not determined.
        """
        root, free = self._spread(theta), self.guesses.free
        if root.shape[1] < len(theta):
            return not root[free].any(axis=1).all(), np.inf
        # The way in which the nonlinear parameters move furthest for their cost in likelihood.
        way = (root[free] / np.linalg.norm(root[free], axis=1, keepdims=True)).T
        way = way @ np.where(way.T @ way[:, 0] < 0, -1, 1)
        step = 5 * root @ way / np.linalg.norm(way)
        values, kinked = self._along(theta, step, 9)
        curved, straight = values[0] + values[-1] - 2 * values[4], values[-1] - values[0]
        bend = np.sqrt((curved @ curved) / (straight @ straight))
        # A steep but smooth stretch passes for a kink until it is seen more closely.
        kinked = kinked and self._along(theta, step, self._affordable(99))[1]
        return kinked, float(bend) if np.isfinite(bend) else 1.0

    def _along(self, theta: Floats, step: Floats, count: int) -> tuple[Floats, bool]:
        """The means from `theta - step` to `theta + step`, and whether some slope jumps."""
        path = theta + np.linspace(-1, 1, count)[:, None] * step
        path = np.clip(path, self._problem.lower, self._problem.upper)
        values, jacobian = self._problem.curve.linearised(path)
        slopes = jacobian[:, self.guesses.free]
        jumps = np.abs(np.diff(slopes, 3, axis=0)).max(axis=(0, 2))
        return values, bool((jumps > 0.4 * np.abs(slopes).max(axis=(0, 2))).any())

    def _lacks_fit(self, theta: Floats) -> bool:
        """Whether neighbours along some predictor have like residuals, or opposite ones."""
        errors = (self._problem.y - self._problem.curve.values(theta[None])[0]) * self._weights**0.5
        ordered = (errors[np.argsort(x)] for x in self._columns)
        return any(abs(e[1:] @ e[:-1]) * np.sqrt(self._n) > 3 * (e @ e) for e in ordered)


def _promising(points: Floats, rss: Floats, count: int) -> Ints:
    """For each row of errors, the best points that no neighbour beats."""
    from scipy.spatial import KDTree

    ranks = np.column_stack([np.searchsorted(np.sort(each), each) for each in points.T])
    wanted = np.arange(1, min(2 * points.shape[1] + 1, len(points)) + 1)
    neighbours = KDTree(ranks).query(ranks, wanted)[1]
    order = np.argsort(rss, axis=1, kind="stable")
    beaten = np.take_along_axis(rss[:, neighbours].min(axis=2) < rss, order, axis=1)
    ordered = np.take_along_axis(rss, order, axis=1)
    beaten[:, 1:] |= ~(ordered[:, 1:] > ordered[:, :-1] * (1 + 1e-9))  # One of a plateau is enough.
    places = np.argsort(beaten, axis=1, kind="stable")[:, :count]
    chosen = np.take_along_axis(order, places, axis=1)
    return np.where(np.take_along_axis(beaten, places, axis=1), order[:, :1], chosen)


def _distance(points: Floats, centre: Floats) -> Floats:
    gaps = np.abs(points - centre) / (np.abs(points) + np.abs(centre) + 1e-300)
    return np.asarray(np.nan_to_num(gaps, nan=1).sum(axis=-1))
