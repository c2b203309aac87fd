"""Values that a curve's nonlinear parameters might take, and the best linear ones to go with them.

A nonlinear parameter is nearly always a position on a predictor, a width, a rate, a frequency,
a period or a small power. The data give the size of each.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.solvers.curves.least_squares import Problem

_BATCH_CELLS = 1 << 19
_GRID = 160
_NEAR = 10.0


def linear_parameters(problem: Problem, theta: Floats) -> Bools:
    """A set in which the curve is jointly linear, found by long steps both ways in each pair."""
    curve = problem.curve
    parameters = problem.curve.parameters.values()
    owners = np.repeat(np.arange(len(parameters)), [parameter.size for parameter in parameters])
    pairs = list(combinations_with_replacement(range(len(parameters)), 2))
    moved = np.array([(owners == one) | (owners == other) for one, other in pairs])
    uneven = 30 + np.sqrt(np.arange(len(theta)))
    if curve.is_batched:
        steps = moved * (np.abs(theta) + 1) * uneven
    else:  # Keep each sign and order of magnitude, for the reason that `scouted` gives.
        steps = moved * np.where(theta == 0, 1, np.abs(theta)) * 0.9 * uneven / uneven.max()
    steps = np.vstack([steps, -steps])
    values, jacobian = curve.linearised(theta[None])
    change = steps @ jacobian[0]
    misses = np.abs(curve.values(theta + steps) - values - change).max(axis=1)
    straight = (misses < 1e-7 * np.abs(change).max(axis=1)).reshape(2, -1).all(axis=0)
    holds = dict(zip(pairs, straight, strict=True))
    linear = np.zeros(len(parameters), dtype=bool)
    for new in range(len(parameters)):
        linear[new] = all(holds[old, new] for old in (*np.flatnonzero(linear), new))
    return linear[owners]


def scouted(problem: Problem, points: Floats, linear: Bools) -> Problem:
    """The problem within which to look for other valleys than those near `points`.

    A function that takes one parameter vector at a time may run a solver of its own, such as an
    ODE's, which at wild values need never return. It is kept to their signs and rough sizes.
    """
    if problem.curve.is_batched:
        return problem
    corners = np.vstack([points / _NEAR, points * _NEAR])
    unscaled = linear | (points == 0).all(axis=0)
    lower = np.maximum(problem.lower, np.where(unscaled, -np.inf, corners.min(axis=0)))
    upper = np.minimum(problem.upper, np.where(unscaled, np.inf, corners.max(axis=0)))
    return replace(problem, lower=lower, upper=upper)


@dataclass(frozen=True, eq=False)
class Guesses:
    problem: Problem
    start: Floats
    columns: list[Floats]
    """The numeric predictors."""
    linear: Bools

    @cached_property
    def free(self) -> Ints:
        return np.flatnonzero(~self.linear)

    @cached_property
    def _distinct(self) -> list[Floats]:
        return [x for x in map(np.unique, self.columns) if len(x) > 1] or [np.arange(2.0)]

    def scattered(self, count: int, random: np.random.Generator, *, blind: bool = False) -> Floats:
        """`blind` guesses take nothing from the response."""
        shape = count, len(self.free)
        share, coin, which = random.random((3, *shape))
        which = (which * len(self._distinct)).astype(np.intp)
        position, span, gaps = np.empty((3, *shape))
        for index, x in enumerate(self._distinct):
            own = which == index
            position[own] = np.interp(share[own] * (len(x) - 1), np.arange(len(x)), x)
            span[own] = x[-1] - x[0]
            gaps[own] = len(x) - 1
        start = self.start[self.free]
        sign = np.where(coin < 0.2, -1, 1)
        start = np.where(start == 0, 1, start)
        width = sign * np.sign(start) * span * 10 ** (0.5 - 2.5 * share)
        cycles = share * gaps / (2 * span)
        y = self.problem.y
        kinds = [
            start * 10 ** (share - 0.5),
            sign * start * 10 ** (5 * share - 3),
            position,
            np.where(coin < 0.6, position, np.log(np.abs(position) + (position == 0))),
            width,
            1 / width,
            2 * np.pi * cycles,
            np.where(coin < 0.7, 1 / cycles, cycles),
            8 * share - 4,
            *([] if blind else [y[(share * len(y)).astype(np.intp)]]),
        ]
        points = np.tile(self.start, (count, 1))
        points[:, self.free] = np.choose(random.integers(len(kinds), size=shape), kinds)
        return self._inside(points, coin[:, :1])

    def around(
        self, peaks: Floats, root: Floats, count: int, random: np.random.Generator
    ) -> Floats:
        """Within some standard errors of the first peak, or like any peak but for one parameter."""
        reach = 2 ** random.uniform(-1, 3, (count // 2, 1))
        close = peaks[0] + reach * (random.normal(size=(count // 2, root.shape[1])) @ root.T)
        others = peaks[random.integers(len(peaks), size=count // 2)]
        changed = np.arange(len(others)), random.choice(self.free, len(others))
        nudged = others[changed] * (1 + random.normal(size=len(others)) / 4 ** (changed[0] % 5))
        redrawn = self.scattered(len(others), random)[changed]
        others[changed] = np.where(changed[0] % 3, redrawn, nudged)
        return self._inside(np.vstack([close, others]), 0.0)

    def breakpoints(self, theta: Floats) -> Floats:
        """Each parameter that could be a position, put on and between the data's own values."""
        points = [theta[None]]
        for x in self._distinct:
            grid = np.interp(np.arange(2 * len(x) - 1) / 2, np.arange(len(x)), x)
            for index in self.free[(theta[self.free] >= x[0]) & (theta[self.free] <= x[-1])]:
                nearest = np.argsort(np.abs(grid - theta[index]))[:_GRID]
                chosen = np.union1d(grid[nearest], grid[:: len(grid) // _GRID + 1])
                points.append(np.where(np.arange(len(theta)) == index, chosen[:, None], theta))
        return self._inside(np.vstack(points), 0.0)

    def _inside(self, points: Floats, share: Floats | float) -> Floats:
        lower, upper = self.problem.lower, self.problem.upper
        clipped = np.clip(points, lower, upper)
        spread = np.where(np.isfinite(upper - lower), lower + share * (upper - lower), clipped)
        return np.where((clipped == points) | (share == 0), clipped, spread)

    def profiled(self, points: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """For each row of weights and each point, the best linear parameters and the error."""
        width = self.linear.sum() + 1
        size = max(_BATCH_CELLS // (width**2 * max(weights.shape)), 1)
        parts = [
            self._profiled(points[first : first + size], weights)
            for first in range(0, len(points), size)
        ]
        return np.hstack([part[0] for part in parts]), np.hstack([part[1] for part in parts])

    def linear_parts(self, points: Floats) -> tuple[Floats, Floats]:
        """At each point, the columns of the linear parameters, and the curve without them."""
        linear = self.linear
        units = np.eye(len(linear) + 1, len(linear))[np.append(linear, True)]
        corners = np.where(linear, 0, points)[:, None] + units
        values = self.problem.curve.values(corners.reshape(-1, len(linear)))
        values = values.reshape(len(points), len(units), -1)
        return values[:, :-1] - values[:, -1:], values[:, -1]

    def _profiled(self, points: Floats, weights: Floats) -> tuple[Floats, Floats]:
        problem = self.problem
        linear = self.linear
        columns, rest = self.linear_parts(points)
        # The columns of the linear parameters, then what they have to explain.
        table = np.hstack([columns, (problem.y - rest)[:, None]])
        if len(weights) == 1:
            products = ((table * weights) @ table.mT)[None]
        else:
            products = np.moveaxis((table[:, :, None] * table[:, None]) @ weights.T, -1, 0)
        usable = np.isfinite(products).all(axis=(2, 3))
        products = np.where(usable[..., None, None], products, 0)
        gram = products[..., :-1, :-1]
        moments = products[..., :-1, -1:]
        ridge = (1e-11 * gram + (gram <= 1e-290)) * np.eye(gram.shape[-1])
        best = np.linalg.solve(gram + ridge, moments)
        best = np.clip(best, problem.lower[linear, None], problem.upper[linear, None])
        rss = products[..., -1, -1] - (best * (2 * moments - gram @ best)).sum(axis=(2, 3))
        theta = np.repeat(points[None], len(weights), axis=0)
        theta[..., linear] = best[..., 0]
        usable &= problem.admits(theta.reshape(-1, len(linear))).reshape(rss.shape)
        return theta, np.where(usable & np.isfinite(rss), np.abs(rss), np.inf)
