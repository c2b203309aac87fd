"""Newton's method with an approximate information, which each step's change in score corrects."""

from dataclasses import replace

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.batching import batches
from nbselect.solvers.mixed.problem import Problem
from nbselect.solvers.newton import Evaluation, maximise
from nbselect.solvers.solution import Solution

# In units of a level's standard error. Every variance has a stationary point at zero.
_NEAR_ZERO = 3e-3
_PROBE = 1e-2
_INSIDE = 0.4
_FINITE_STEP = 1e-2  # In standard errors.
# A search creeps if so many steps gain less than this, and most of them are taken back.
_WINDOW = 12
_CREEP = 0.02


class Secant:
    """The structured update of Dennis, Martinez and Tapia (1989), with Powell's damping."""

    def __init__(self, problem: Problem, start: Floats, correction: Floats | None) -> None:
        members, size = start.shape
        self._problem = problem
        self._at = start.copy()
        self._last = Evaluation(
            np.full(members, -np.inf), np.zeros(start.shape), np.zeros((members, size, size))
        )
        self._correction = np.zeros((members, size, size)) + (
            0 if correction is None else correction
        )

    def __call__(self, parameters: Floats, members: Ints) -> Evaluation:
        here = self._problem.evaluate(parameters, members)
        value, score, information = (each[members] for each in self._last)
        correction = self._correction[members]
        if np.isfinite(value).any():
            step = parameters - self._at[members]
            assumed = (here.information + information) / 2 + correction
            correction = _updated(correction, assumed, step, score - here.score)
        better = (here.value > value) & here.usable
        kept = members[better]
        self._at[kept] = parameters[better]
        self._correction[kept] = correction[better]
        for stored, new in zip(self._last, here, strict=True):
            stored[kept] = new[better]
        return here._replace(information=here.information + correction)


class AmongCliffs(Secant):
    """Where a group's mode vanishes the likelihood jumps, and no search converges at the edge.

    One that only creeps along it is told that it has arrived.
    """

    def __init__(self, problem: Problem, start: Floats, correction: Floats | None) -> None:
        super().__init__(problem, start, correction)
        self._heights: list[Floats] = []

    def __call__(self, parameters: Floats, members: Ints) -> Evaluation:
        here = super().__call__(parameters, members)
        self._heights = [*self._heights[-_WINDOW:], self._last.value.copy()]
        if len(self._heights) <= _WINDOW:
            return here
        gains = np.diff(self._heights, axis=0)[:, members]
        creeps = (gains.sum(axis=0) < _CREEP) & ((gains == 0).mean(axis=0) > 0.6)
        return here._replace(score=here.score * ~creeps[:, None])


def _updated(correction: Floats, assumed: Floats, step: Floats, change: Floats) -> Floats:
    expected = (assumed @ step[..., None])[..., 0]
    length = (step * expected).sum(axis=1, keepdims=True)
    bend = (step * change).sum(axis=1, keepdims=True)
    share = np.where(bend < 0.2 * length, 0.8 * length / (length - bend), 1)
    change = expected + share * (change - expected)
    gained = change / np.sqrt(np.maximum(bend, 0.2 * length))
    lost = expected / np.sqrt(np.abs(length))
    update = gained[:, :, None] * gained[:, None] - lost[:, :, None] * lost[:, None]
    # A long step says little of the curvature at its end.
    local = (length > 0) & (length < 4 * step.shape[1] + 8)
    return np.where(local[..., None], correction + update, 0)


def near_zero(theta: Floats, units: Floats, diagonal: Bools) -> Bools:
    return np.asarray(diagonal & (np.abs(theta) < _NEAR_ZERO * units))


def inside(parameters: Floats, units: Floats, diagonal: Bools, depth: float = _INSIDE) -> Floats:
    """With each small diagonal entry of Lambda moved away from zero."""
    moved = parameters.copy()
    theta = moved[:, -len(units) :]
    small = diagonal & (np.abs(theta) < depth * units)
    np.copyto(theta, np.copysign(depth * units, theta), where=small)
    return moved


def climb(
    problem: Problem,
    start: Floats,
    units: Floats,
    diagonal: Bools,
    correction: Floats | None = None,
    secant: type[Secant] = Secant,
) -> Solution:
    """`diagonal` marks the entries on the diagonal of Lambda that a member may move."""
    solution = maximise(secant(problem, start, correction), start, problem.options)
    diagonal = np.broadcast_to(diagonal, (len(start), len(units)))
    singular = near_zero(solution.parameters[:, -len(units) :], units, diagonal).any(axis=1)
    if len(doubtful := np.flatnonzero(singular & solution.converged)):
        ends = solution.parameters[doubtful]
        probes = inside(ends, units, diagonal[doubtful], _PROBE)
        both = problem.of(np.tile(doubtful, 2)).conditional(np.vstack([ends, probes])).loglik
        rising = both[len(ends) :] > both[: len(ends)] + 1e-9
        if rising.any():
            again, start = problem.of(doubtful[rising]), probes[rising]
            options = replace(problem.options, tolerance=1e-11)
            solution.put(doubtful[rising], maximise(secant(again, start, None), start, options))
    return solution


def observed_information(problem: Problem, at: Floats, cells: int) -> tuple[Floats, Floats]:
    """Of a problem of one member, by differences of the score; and the approximate one."""
    here = problem.evaluate(at[None], np.zeros(1, dtype=np.intp))
    approximate = here.information[0]
    size = len(at)
    steps = np.minimum(_FINITE_STEP / np.sqrt(np.abs(np.diagonal(approximate))), 1e3 * _reach(at))
    moves = np.vstack([np.diag(steps), -np.diag(steps)])
    scores = np.vstack(
        [
            problem.of(0 * some).evaluate(at + moves[some], np.arange(len(some))).score
            for some in batches(np.arange(2 * size), cells)
        ]
    )
    observed = (scores[size:] - scores[:size]) / (2 * steps[:, None])
    observed = (observed + observed.T) / 2
    return np.where(np.isfinite(observed), observed, approximate), approximate


def _reach(at: Floats) -> float:
    """A step along a flat direction, as under separation, stays small beside the parameters."""
    return 1e-5 * float(np.abs(at).max(initial=1))
