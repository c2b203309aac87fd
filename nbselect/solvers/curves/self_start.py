"""A start for any curve, from the names of its parameters alone.

Parameters that enter linearly are solved for (Golub and Pereyra, 1973). The others are drawn to
suit the data and screened, and the best draws descend in one batch. Later rounds keep part of a
good fit and draw the rest again, which finds the peaks or waves of a sum one at a time.
"""

from collections import Counter
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.randomness import stream
from nbselect.solvers.curves.descent import descend
from nbselect.solvers.curves.draws import Draws
from nbselect.solvers.curves.guesses import Guesses, linear_parameters
from nbselect.solvers.curves.landscape import promising
from nbselect.solvers.curves.least_squares import Problem

_ROWS = 600
_ROWS_A_PARAMETER = 12
_SCREEN_CELLS = 1 << 22
_HANDS = 6
_ROUNDS = 14
_STEPS = 40
_KEPT = 8
# In log-likelihood: fits this close are one, and a valley within reach may matter to a fold.
_SAME = 1e-4
_REACH = 10.0


class Start(NamedTuple):
    valleys: Floats
    """The best fit that was found, then others within reach."""
    typical: Floats
    """Parameters like the best, but none far from the size that the data suggest for it."""


def self_start(problem: Problem, weights: Floats) -> Start | None:
    """None if the curve is undefined wherever it was tried."""
    few, weights = _thinned(problem, weights)
    few.curve.impatient = True
    search = _Search(few, weights)
    if not search.run():
        return None
    start = search.start()
    problem.curve.prove(start.valleys[:1])
    return start


def _thinned(problem: Problem, weights: Floats) -> tuple[Problem, Floats]:
    """Some hundreds of rows, spread over the levels and along the first predictor."""
    curve = problem.curve
    count = max(_ROWS, _ROWS_A_PARAMETER * curve.size)
    if curve.n <= 2 * count:
        return replace(problem, curve=copy(curve)), weights
    keys = [*list(curve.numeric_columns.values())[:1], *curve.cells.values()]
    order = np.lexsort(keys) if keys else np.arange(curve.n)
    places = (np.arange(count) + stream("starts").random(count)) * (curve.n / count)
    firsts = [np.unique(codes, return_index=True)[1] for codes in curve.cells.values()]
    rows = np.unique(np.concatenate([order[places.astype(np.intp)], *firsts]))
    return replace(problem, curve=curve.take(rows), y=problem.y[rows]), weights[rows]


class _Search:
    def __init__(self, problem: Problem, weights: Floats) -> None:
        self._problem = problem
        self._weights = weights
        self._curve = curve = problem.curve
        self._random = stream("starts", index=3)
        self._draws = Draws(curve, problem.y, self._random)
        self._floor = 1e-24 * (weights @ problem.y**2)
        self._theta = np.zeros((0, curve.size))
        self._rss = np.zeros(0)
        """Of every search so far, the least first."""

    def run(self) -> bool:
        """Whether anything was found."""
        self._trial = np.vstack([self._drawn(24) for _ in range(2)])
        self._curve.prove(self._trial)
        self._guesses = Guesses(self._problem, self._trial[0], [], self._linear())
        parameters = self._curve.parameters.items()
        self._free = [name for name, p in parameters if not self._guesses.linear[p.first]]
        idle = 0
        for turn in range(_ROUNDS):
            before = self._rss[0] if len(self._rss) else np.inf
            self._round()
            if not len(self._rss):
                continue
            if self._curve.cells and self._free:
                self._by_level()
            idle = 0 if self._gap(before) > 100 * _SAME else idle + 1
            agreed = bool(np.count_nonzero(self._gap(self._rss) < _SAME) > 2)
            patience = len(self._free) - 1 - agreed
            if self._rss[0] <= self._floor or (idle >= min(patience, 4) and (agreed or turn)):
                break
        return bool(len(self._rss))

    def start(self) -> Start:
        best = self._plainest(self._theta[self._gap(self._rss) < _SAME])
        gaps = self._gap(self._rss)
        others = self._theta[1:][(np.diff(gaps) > _SAME) & (gaps[1:] < _REACH)][:_KEPT]
        size = np.nanmedian(np.abs(self._trial), axis=0)
        extreme = ~self._guesses.linear & (np.abs(np.log10(np.abs(best) / size)) > 3)
        typical = self._inside(np.where(extreme, np.copysign(size, best), best)[None])
        typical, rss = self._profiled(typical)
        return Start(np.vstack([best, others]), typical[0] if np.isfinite(rss[0]) else best)

    def _linear(self) -> Bools:
        """By a vote of some draws, since on a plateau the test can go either way."""
        spread = self._curve.values(self._trial).std(axis=1) / (self._problem.y.std() or 1.0)
        likely = np.argsort(np.abs(np.log(spread)))[: 5 if self._curve.is_batched else 3]
        votes = Counter(tuple(linear_parameters(self._problem, at)) for at in self._trial[likely])
        return np.array(max(votes, key=lambda vote: (votes[vote] > 1, sum(vote))))

    def _round(self) -> None:
        """Several hands of draws, each with its own order of settling the parameters."""
        free = len(self._free)
        cells = self._curve.n * (self._guesses.linear.sum() + 1)
        budget = _SCREEN_CELLS if self._curve.is_batched else _SCREEN_CELLS // 256
        count = int(np.clip(budget // (_HANDS * cells), 24, min(24 + 24 * free**2, 400)))
        hands = [self._drawn(count, self._inherited(hand, count)) for hand in range(_HANDS)]
        theta, rss = self._profiled(np.vstack(hands))
        each = min(free + 1, 5) if self._curve.is_batched else 1
        best = np.argsort(rss.reshape(_HANDS, count), axis=1)[:, :each]
        chosen = (best + count * np.arange(_HANDS)[:, None]).ravel()
        if free and len(usable := np.flatnonzero(np.isfinite(rss))):
            points = theta[usable][:, [self._curve.parameters[name].first for name in self._free]]
            apart = promising(points, rss[None, usable], len(chosen))[0]
            chosen = np.union1d(chosen, usable[apart])
        self._descend(theta[chosen[np.isfinite(rss[chosen])]])

    def _inherited(self, hand: int, count: int) -> tuple[Floats, list[str]] | None:
        """Good fits so far, and the few parameters to draw again. Two hands start afresh."""
        if hand < 2 or not len(self._rss) or len(self._free) < 2:
            return None
        leaders = self._theta[np.append(True, np.diff(self._gap(self._rss)) > 0.01)][:_KEPT]
        parents = leaders[(len(leaders) * self._random.random(count) ** 3).astype(np.intp)]
        # Neighbours in the formula belong together, as a peak's place and width do.
        ordered = [name for name in self._curve.names_in_order if name in self._free]
        length = self._random.integers(1, min(len(ordered) - 1, 3) + 1)
        return parents, list(np.roll(ordered, -self._random.integers(len(ordered)))[:length])

    def _drawn(self, count: int, inherited: tuple[Floats, list[str]] | None = None) -> Floats:
        parents, redrawn = inherited or (np.zeros((count, self._curve.size)), None)
        parameters = self._curve.parameters
        kept = [] if redrawn is None else [name for name in parameters if name not in redrawn]
        values = self._draws(
            count, {name: parents[:, parameters[name].first, None] for name in kept}
        )
        points = parents.copy()
        for name, parameter in parameters.items():
            if name not in kept:
                points[:, parameter.span] = values[name]
        return self._inside(points)

    def _inside(self, points: Floats) -> Floats:
        """Mirrored at a lone bound; between two, placed at random."""
        lower, upper = self._problem.lower, self._problem.upper
        clipped = np.clip(points, lower, upper)
        anywhere = lower + (upper - lower) * self._random.random(points.shape)
        moved = np.where(np.isfinite(upper - lower), anywhere, 2 * clipped - points)
        return np.where(clipped == points, points, moved)

    def _by_level(self) -> None:
        """With the shared parameters held, each level can take its best from a different draw."""
        parameters = self._curve.parameters
        for index, codes in self._curve.cells.items():
            own = [name for name, p in parameters.items() if p.index and p.index.text == index]
            if not (redrawn := [name for name in own if name in self._free]):
                continue
            mine = np.zeros(self._curve.size, dtype=bool)
            for name in own:
                mine[parameters[name].span] = True
            guesses = replace(self._guesses, linear=self._guesses.linear & mine)
            cells = self._curve.n * (guesses.linear.sum() + 1)
            count = int(np.clip(_SCREEN_CELLS // cells, 24, 64 * len(redrawn)))
            best = self._theta[0]
            points = self._drawn(count, (np.tile(best, (count, 1)), redrawn))
            points = guesses.profiled(
                np.vstack([self._theta[:_KEPT], points]), self._weights[None]
            )[0][0]
            points = np.where(mine, points, best)
            squares = self._weights * (self._problem.y - self._curve.values(points)) ** 2
            rss = np.array([np.bincount(codes, each) for each in squares])
            rss[~(np.isfinite(rss) & self._curve.conventional_levels(points, index))] = np.inf
            ranked = np.argsort(rss, axis=0, kind="stable")[[0, _KEPT // 2, _KEPT, 2 * _KEPT]]
            starts = np.tile(best, (len(ranked), 1))
            for name in own:
                span = parameters[name].span
                starts[:, span] = np.take_along_axis(points[:, span], ranked, axis=0)
            self._descend(starts)

    def _profiled(self, points: Floats) -> tuple[Floats, Floats]:
        theta, rss = self._guesses.profiled(points, self._weights[None])
        return theta[0], rss[0]

    def _descend(self, starts: Floats) -> None:
        """The best so far runs too: it may not have settled, and it sets the pace."""
        problem = self._problem
        starts = np.vstack([self._theta[:1], starts])
        if not len(starts):
            return
        found = descend(
            problem,
            starts,
            np.broadcast_to(self._weights, (len(starts), self._curve.n)),
            _STEPS,
            rivals=len(starts),
            linear=self._guesses.linear & problem.unbounded,
        )
        theta = np.vstack([found.parameters, self._theta[1:]])
        rss = np.append(found.rss, self._rss[1:])
        order = np.argsort(rss, kind="stable")[: np.isfinite(rss).sum()]
        self._theta, self._rss = theta[order], rss[order]

    def _gap(self, rss: Floats | float) -> Floats:
        """In log-likelihood, below the best."""
        return np.asarray(
            self._curve.n / 2 * np.log((rss + self._floor) / (self._rss[0] + self._floor))
        )

    def _plainest(self, ties: Floats) -> Floats:
        """Of equal fits: the most positive; then the slowest wave; then the one in rising order."""
        free: Ints = self._guesses.free
        ties = ties[:32]
        for name in self._free:
            span = self._curve.parameters[name].span
            if (ties[:, span] < 0).any():
                flipped = ties.copy()
                flipped[:, span] = np.abs(flipped[:, span])
                flipped, rss = self._profiled(self._inside(flipped))
                ties = np.where((self._gap(rss) < _SAME)[:, None], flipped, ties)
        negatives = (ties[:, free] < 0).sum(axis=1)
        ties = ties[negatives == negatives.min()]
        jacobian = self._curve.linearised(ties)[1][:, free]
        leverage = np.linalg.norm(jacobian * ties[:, free, None], axis=2).sum(axis=1)
        ties = ties[~(leverage > 1.05 * leverage.min())]
        disorder = np.triu(ties[:, free, None] > ties[:, None, free]).sum(axis=(1, 2))
        return np.asarray(ties[disorder.argmin()])
