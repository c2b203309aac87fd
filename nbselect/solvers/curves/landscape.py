"""The least of a curve's squared error over all its valleys, for the full data and its subsets.

Scattered guesses are screened, and searches start from those that beat their neighbours.
A curve that shows no sign of a second valley pays for one small screen.
"""

from functools import cached_property

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.randomness import stream
from nbselect.solvers.curves.descent import descend
from nbselect.solvers.curves.guesses import Guesses, linear_parameters, scouted
from nbselect.solvers.curves.least_squares import Problem
from nbselect.solvers.curves.neighbourhood import Neighbourhood
from nbselect.solvers.solution import Solution, Stop

_SCREEN_CELLS = 1 << 20
_BATCH_CELLS = 1 << 20
_MANY_ROWS = 500
# In log-likelihood: a valley this near the best may be the best of a training set or resample.
_REACH = 10.0
_CLEAR = 4.0
_DISTINCT = 1e-6
_ROUNDS = 6
_LAST_TURNS = 30
# In log-likelihood, over one such turn.
_SETTLED = 1e-4
_KEPT = 12
# In standard errors: how far from a fit the neighbouring valleys are looked for.
_BESIDE = (0.3, -0.3, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0)


class Landscape:
    valleys: Floats
    """The least first, then others within reach."""
    rugged = False
    """Whether a subset of the rows may have its best fit in another valley, or on a kink."""
    _kinked = False

    def __init__(
        self, problem: Problem, weights: Floats, start: Floats, columns: list[Floats]
    ) -> None:
        self._problem = problem
        self._weights = weights
        self._start = start
        self._columns = columns
        self._n = problem.curve.n
        self._floor = 1e-24 * (weights @ problem.y**2)

    def best_from(self, local: Solution, others: Floats) -> Solution:
        """The best fit, given a local one and guesses at others. It stays unless it is beaten."""
        problem = self._problem
        theta = local.parameters[0]
        converged = bool(local.converged[0])
        linear = linear_parameters(problem, theta)
        if (~linear).sum() > 1:
            # A local fit on a plateau can hide that a parameter is linear.
            linear = max(linear_parameters(problem, self._start), linear, key=np.count_nonzero)
        self._scouted = scouted(problem, np.array([self._start, theta]), linear)
        self.guesses = Guesses(self._scouted, self._start, self._columns, linear)
        self.valleys = local.parameters.copy()
        local_rss = problem.error(theta, self._weights)
        self._rss = np.array([local_rss])
        free = len(self.guesses.free)
        if not free or local_rss <= self._floor:
            return local
        random = stream("starts")
        near = self._near(theta)
        kinked, bend = near.shape(self.guesses.free, self._affordable(99))
        doubtful = kinked or not converged or np.isinf(bend) or near.lacks_fit(self._columns)
        if len(others):
            self._explore(others, len(others), screened=False)
        if not doubtful and (self._n < _MANY_ROWS or bend > 0.1):
            self._explore(self.guesses.scattered(self._affordable(48 * free**2), random), 6, free)
        if doubtful or len(self.valleys) > 1 or self._below(self._rss[0], local_rss):
            self._explore_thoroughly(local_rss, random)
        stays = converged and not self._below(self._rss[0], local_rss)
        if stays and not (doubtful and self._near(theta).is_stalled()):
            return local
        # A search of all rows that creeps for long may be in the wrong valley, and should fail.
        found = self._finished(self.valleys[:1], self._weights[None], turns=1)
        self.valleys[0] = found.parameters[0]
        if found.converged[0] and self._near(self.valleys[0]).is_stalled():
            found.stop[0] = Stop.STALLED
        return found

    def _explore_thoroughly(self, local_rss: float, random: np.random.Generator) -> None:
        """A wide screen, then closer ones around the best for as long as they improve on it."""
        free = len(self.guesses.free)
        self._explore(self.guesses.scattered(self._affordable(768 * free), random), 12 * free)
        for turn in range(_ROUNDS):
            before = self._rss[0]
            shape = self._near(self.valleys[0]).shape(self.guesses.free, self._affordable(99))
            self._kinked = shape.kinked
            self.rugged = shape.kinked or len(self.valleys) > 1
            if not self.rugged and np.isfinite(shape.bend) and not self._below(before, local_rss):
                break
            self._explore(self._nearby(self._affordable(256 * free), random), 12 * free)
            if not self._below(self._rss[0], before) and (turn or free == 1):
                break

    def _near(self, theta: Floats) -> Neighbourhood:
        return Neighbourhood(self._scouted, self._weights, theta, self._rss[0] / self._n)

    def refit(self, weights: Floats, starts: Floats) -> Solution:
        """For training sets and resamples, which start from the full fit."""
        if not self.rugged:
            return self._from_nearby(starts, weights)
        if self._has_clear_best():
            return self._from_each_valley(weights, starts)
        return self._searched(weights)

    def _searched(self, weights: Floats) -> Solution:
        if not self._problem.curve.is_batched:
            theta = self._best_of(self._pool, 2, self.valleys[:1], weights)
            return self._finished(theta, weights)
        count = min(2 + 3 * len(self.guesses.free), 12)
        theta = self._best_of(self._pool, count, self.valleys[:4], weights)
        # Neighbouring valleys are shallow and many, and each member's is a guess for the others.
        shared = np.unique(theta[:256], axis=0)
        return self._finished(self._best_of(shared, 2, self._beside(theta), weights), weights)

    def _has_clear_best(self) -> bool:
        """Whether the other valleys are few, smooth and well above it, so that none hides more."""
        clear = (self._rss[1:] > self._rss[0] * np.exp(2 * _CLEAR / self._n)).all()
        return bool(clear and len(self.valleys) <= 3 and not self._kinked)

    def _from_each_valley(self, weights: Floats, starts: Floats) -> Solution:
        """The members that prefer another valley to the full fit's are searched in full."""
        solution = self._from_nearby(starts, weights)
        rivals = len(self.valleys)
        others = np.broadcast_to(self.valleys[1:], (len(starts), *self.valleys[1:].shape))
        both = np.hstack([solution.parameters[:, None], others]).reshape(-1, starts.shape[1])
        errors = descend(
            self._scouted, both, np.repeat(weights, rivals, axis=0), rivals=rivals
        ).rss.reshape(-1, rivals)
        if (rivalled := self._below(errors.min(axis=1), errors[:, 0]) | ~solution.converged).any():
            solution.put(rivalled, self._searched(weights[rivalled]))
        return solution

    def _beside(self, theta: Floats) -> Floats:
        """Each member's fit, then starts in the valleys around it: (members, starts, parameters).

        With one nonlinear parameter, the screen has already tried every valley.
        """
        if len(self.guesses.free) == 1:
            return theta[:, None]
        axes = self._near(self.valleys[0]).covariance_root().T[:4]
        steps = np.vstack([np.zeros(theta.shape[1]), *(size * axes for size in _BESIDE)])
        return np.asarray(np.clip(theta[:, None] + steps, self._problem.lower, self._problem.upper))

    def afresh(self, weights: Floats) -> Solution:
        """Fits that owe nothing to the rows of weight zero."""
        theta = self._best_of(self._blind, 12, self._start[None], weights)
        return self._finished(theta, weights)

    def general_points(self) -> Floats:
        """Where a curve that is flat at its start and its fit may not be."""
        return self.guesses.scattered(self._affordable(128), stream("starts", index=1))

    @cached_property
    def _pool(self) -> Floats:
        random = stream("starts", index=2)
        count = self._affordable(128 * len(self.guesses.free))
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
        root = self._near(best).covariance_root()
        close = self.guesses.around(self.valleys[:4], root, count, random)
        return np.vstack([close, self.guesses.breakpoints(best)])

    def _explore(self, points: Floats, count: int, free: int = 0, *, screened: bool = True) -> None:
        """Search from the most promising points, and keep the valleys within reach."""
        margin = np.exp(2 * _REACH / self._n)
        weights = self._weights[None]
        points = np.vstack([self.valleys[:1], points])
        theta, rss = self.guesses.profiled(points, weights)
        chosen = promising(points[:, self.guesses.free], rss, min(count, 48))[0]
        if not screened:
            chosen = np.arange(len(points))
        elif free == 1:
            # One parameter is screened so finely that a poor point has no good one beside it.
            chosen = chosen[(chosen > 0) & (rss[0, chosen] < margin * self._rss[0])]
            if not len(chosen):
                return
        starts = np.vstack([self.valleys[:1], theta[0, np.unique(chosen)]])
        rows = np.broadcast_to(weights, (len(starts), self._n))
        reached = descend(self._scouted, starts, rows, rivals=len(starts), margin=margin)
        found = np.vstack([self.valleys, reached.parameters])
        errors = np.append(self._rss, reached.rss)
        order = np.argsort(errors, kind="stable")
        found = found[order]
        errors = errors[order]
        tied = ~self._below(errors[0], errors)
        found[0] = found[np.where(tied, _distance(found, self._start), np.inf).argmin()]
        new = np.append(True, self._below(errors[:-1], errors[1:]))
        kept = np.flatnonzero(new & (errors <= margin * errors[0]))[:_KEPT]
        if len(kept):
            self.valleys = found[kept]
            self._rss = errors[kept]

    def _best_of(self, points: Floats, count: int, given: Floats, weights: Floats) -> Floats:
        """Each member's best fit from the `given` starts and from `count` of the points.

        Of equal fits, as when two terms swap roles, it is the one nearest the first start.
        """
        given = np.broadcast_to(given, (len(weights), *given.shape[-2:]))
        best = given[:, 0].copy()
        size = max(_BATCH_CELLS // (points.size + 12 * self._n), 1)
        for first in range(0, len(weights), size):
            part = slice(first, first + size)
            theta, rss = self.guesses.profiled(points, weights[part])
            chosen = promising(points[:, self.guesses.free], rss, count)
            starts = np.hstack([given[part], np.take_along_axis(theta, chosen[..., None], axis=1)])
            rivals = starts.shape[1]
            reached = descend(
                self._scouted,
                starts.reshape(-1, starts.shape[2]),
                np.repeat(weights[part], rivals, axis=0),
                rivals=rivals,
            )
            found = reached.parameters.reshape(starts.shape)
            errors = reached.rss.reshape(-1, rivals)
            beaten = self._below(errors.min(axis=1, keepdims=True), errors)
            winner = np.where(beaten, np.inf, _distance(found, starts[:, :1])).argmin(axis=1)
            best[part] = found[np.arange(len(found)), winner]
        return best

    def _from_nearby(self, starts: Floats, weights: Floats) -> Solution:
        solution = self._problem.gauss_newton(starts, weights)
        if (slow := ~solution.converged).any():
            solution.put(slow, self._finished(solution.parameters[slow], weights[slow]))
        return solution

    def _finished(self, starts: Floats, weights: Floats, turns: int = _LAST_TURNS) -> Solution:
        problem = self._problem
        linear = self.guesses.linear & problem.unbounded
        found = descend(problem, starts, weights, 200, linear=linear)
        for turn in range(turns):
            if not (slow := ~found.converged).any():
                break
            # Each kind of step gets past places where the other creeps.
            solved = linear if turn % 2 else None
            further = descend(problem, found.parameters[slow], weights[slow], 100, linear=solved)
            # On the way to a limit the parameters never settle, but the likelihood does.
            gains = self._n / 2 * (found.rss[slow] - further.rss)
            further.stop[np.abs(gains) < _SETTLED * further.rss] = Stop.CONVERGED
            further.rss = np.minimum(further.rss, found.rss[slow])  # It may have been undefined.
            found.put(slow, further)
        solution = Solution(found.parameters, found.stop)
        if (slow := ~solution.converged).any():
            solution.put(slow, problem.solve(solution.parameters[slow], weights[slow]))
        return solution


def promising(points: Floats, rss: Floats, count: int) -> Ints:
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
