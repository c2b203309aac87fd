"""Newton's method with an approximate information, which each step's change in score corrects."""

from dataclasses import replace

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.batching import batches
from nbselect.solvers.mixed.problem import Problem
from nbselect.solvers.newton import Evaluation, NewtonOptions, maximise
from nbselect.solvers.solution import Solution, Stop

# In units of a level's standard error. Every variance has a stationary point at zero.
_NEAR_ZERO = 3e-3
_PROBE = 1e-2
_INSIDE = 0.4
_FINITE_STEP = 1e-2  # In standard errors.
_SETBACKS = 8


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


def _searched(
    problem: Problem, start: Floats, options: NewtonOptions, correction: Floats | None = None
) -> Solution:
    """A step that lands near a pole is taken back. A search that keeps doing so is abandoned."""
    secant, setbacks = Secant(problem, start, correction), np.zeros(len(start), dtype=np.intp)

    def objective(parameters: Floats, members: Ints) -> Evaluation:
        here = secant(parameters, members)
        setbacks[members] += here.value == np.inf
        if (lost := setbacks[members] > _SETBACKS).any():  # A level summit ends its search.
            here.value[lost], here.score[lost] = 1e300, 0
            here.information[lost] = np.eye(start.shape[1])
        return here

    solution = maximise(objective, start, options)
    solution.stop[setbacks > _SETBACKS] = Stop.ABANDONED
    return solution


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
) -> Solution:
    """`diagonal` marks the entries on the diagonal of Lambda that a member may move."""
    solution = _searched(problem, start, problem.options, correction)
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
            solution.put(doubtful[rising], _searched(again, start, options))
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
