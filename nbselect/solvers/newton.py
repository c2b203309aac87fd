"""Newton's method on a batch of small problems at once, with step halving and bounds.

With score g and information H (the negated Hessian), the step is H^-1 g. Its gain g' H^-1 g, the
squared Newton decrement, is twice the rise that a quadratic would give, and is the stopping rule.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.solvers.solution import Solution, Stop

_GROWTH = 4.0
_SHORTEST_STEP = 2.0**-70
# Below this predicted gain, a step that fails to improve has met rounding error.
_ROUNDING = 1e-6


class Evaluation(NamedTuple):
    value: Floats
    """Shaped (members,)."""
    score: Floats
    """The gradient, shaped (members, parameters)."""
    information: Floats
    """The negated Hessian, shaped (members, parameters, parameters)."""

    @property
    def usable(self) -> Bools:
        sums = self.value + self.score.sum(axis=1) + self.information.sum(axis=(1, 2))
        return np.asarray(np.isfinite(sums))


# Takes parameters, and the members that they belong to.
Objective = Callable[[Floats, Ints], Evaluation]


@dataclass(frozen=True, eq=False)
class NewtonOptions:
    lower: Floats | None = None
    upper: Floats | None = None
    longest_step: Floats | None = None
    stretch: Floats | None = None
    """The share of its own size by which each parameter's step may be longer still."""
    alike: bool = False
    """Whether the parameters share a scale. If so no step dwarfs them, as one along a flat
    direction would, drowning the others' digits."""
    relative_to: float | None = None
    """For a sum of squares over this many rows: gains are then measured in mean squares."""
    tolerance: float = 1e-9
    """On twice the gain in log-likelihood that the next step predicts."""
    evaluations: int = 300
    foreseen: float = 0.0
    """A search also ends if the gain after the next step, at its present rate, is below this."""
    good_enough: float = 0.0
    """The gain that may be left when the evaluations run out, as on a very flat ridge."""
    last_step: bool = True
    """Whether to take the step that met the tolerance, without evaluating it."""

    def unit(self, value: Floats) -> Floats | float:
        return 1.0 if self.relative_to is None else 2 * np.abs(value) / self.relative_to


def maximise(objective: Objective, start: Floats, options: NewtonOptions) -> Solution:
    """Members leave the batch as they finish; the arrays in the loop hold those that remain."""
    solution = Solution.at(start, Stop.UNDEFINED)
    here = objective(start, np.arange(len(start)))
    members: Ints = np.flatnonzero(here.usable)
    theta = solution.parameters[members]
    value = here.value[members]
    step, gain = direction(theta, here.score[members], here.information[members], options)
    length: Floats = np.ones(len(members))  # The share of the step to try.
    rate = np.ones(len(members))  # How fast the gain falls.
    for _ in range(options.evaluations):
        unit = options.unit(value)
        done = (gain <= options.tolerance * unit) | ((length < 0.1) & (gain <= _ROUNDING * unit))
        done |= 4 * gain * rate <= options.foreseen * unit
        finished = done | (length < _SHORTEST_STEP)
        if finished.any():
            last = (done & options.last_step)[:, None] * length[:, None] * step
            solution.parameters[members[finished]] = _clipped(theta + last, options)[finished]
            solution.stop[members[finished]] = _converged_or(done[finished], Stop.STALLED)
            members, theta, value, step, gain, length = (
                array[~finished] for array in (members, theta, value, step, gain, length)
            )
        if not len(members):
            return solution
        trial = _clipped(theta + length[:, None] * step, options)
        there = objective(trial, members)
        better = (there.value > value) & there.usable
        whole = better & (length == 1)
        before = gain.copy()
        length = np.where(better, 1.0, length / 2)
        if better.all():
            theta = trial
            value = there.value
            step, gain = direction(theta, there.score, there.information, options)
        elif better.any():
            theta[better] = trial[better]
            value[better] = there.value[better]
            step[better], gain[better] = direction(
                trial[better], there.score[better], there.information[better], options
            )
        rate = np.where(whole, np.minimum(gain / before, 1), 1)
    solution.parameters[members] = theta
    nearly = gain <= options.good_enough * options.unit(value)
    solution.stop[members] = _converged_or(nearly, Stop.EXHAUSTED)
    return solution


def _converged_or(converged: Bools, otherwise: Stop) -> Ints:
    return np.asarray(~converged * int(otherwise))


def ascent(information: Floats, score: Floats) -> Floats:
    """Newton's step, made to point uphill where the problem is not concave."""
    try:
        information = information * (1 + 1e-14 * np.eye(information.shape[-1]))
        np.linalg.cholesky(information)
        return np.linalg.solve(information, score[..., None])[..., 0]
    except np.linalg.LinAlgError:
        # With H = V diag(r) V' at a unit diagonal, the step is V diag(1 / |r|) V' g.
        scale = np.sqrt(np.abs(np.diagonal(information, axis1=1, axis2=2)))
        scale[scale == 0] = 1
        roots, vectors = np.linalg.eigh(information / scale[:, :, None] / scale[:, None, :])
        along = ((score / scale)[:, None, :] @ vectors)[:, 0] / np.maximum(np.abs(roots), 1e-14)
        return np.asarray((vectors @ along[..., None])[..., 0] / scale)


def direction(
    theta: Floats, score: Floats, information: Floats, options: NewtonOptions
) -> tuple[Floats, Floats]:
    """The step and its gain. Parameters that press against their bounds are held there."""
    if options.lower is None or options.upper is None:
        step = ascent(information, score)
        return _tamed(step, theta, options), (step * score).sum(axis=1)

    def outward(direction: Floats) -> Bools:
        below = theta <= options.lower
        above = theta >= options.upper
        return np.asarray((below & (direction < 0)) | (above & (direction > 0)))

    def holding(held: Bools) -> Floats:
        pinned = np.where(held[:, :, None] | held[:, None, :], np.eye(theta.shape[1]), information)
        return ascent(pinned, score * ~held) * ~held

    held = outward(score)
    step = holding(held)
    while (blocked := outward(step)).any():
        held |= blocked
        step = holding(held)
    gain = (step * score).sum(axis=1)
    # Slightly past the nearest bound, so that clipping lands exactly on it.
    room = np.where(step < 0, theta - options.lower, options.upper - theta) * (1 + 1e-9)
    if options.longest_step is not None:
        extra = 0 if options.stretch is None else options.stretch * np.abs(theta)
        room = np.minimum(room, options.longest_step + extra)
    share = np.where(step != 0, room / np.abs(step), 1).min(axis=1, initial=1.0)
    return _tamed(step * share[:, None], theta, options), gain


def _tamed(step: Floats, theta: Floats, options: NewtonOptions) -> Floats:
    if not options.alike:
        return step
    reach = _GROWTH * (1 + np.abs(theta).max(axis=1, initial=0))
    return np.asarray(step * np.minimum(1, reach / np.abs(step).max(axis=1, initial=0))[:, None])


def _clipped(theta: Floats, options: NewtonOptions) -> Floats:
    return theta if options.lower is None else np.clip(theta, options.lower, options.upper)
