"""Newton's method on a batch of small problems at once, with step halving and bounds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints

# Parameters and the members they belong to -> value, gradient and negated Hessian.
Objective = Callable[[Floats, Ints], tuple[Floats, Floats, Floats]]

_GROWTH = 4.0
_SHORTEST_STEP = 2.0**-70
# Below this predicted gain, a step that fails to improve has met rounding error.
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class NewtonOptions:
    lower: Floats | None = None
    upper: Floats | None = None
    longest_step: Floats | None = None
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


def maximise(objective: Objective, start: Floats, options: NewtonOptions) -> tuple[Floats, Bools]:
    """The parameters reached, and which members converged."""
    result, converged = start.copy(), np.zeros(len(start), dtype=bool)
    members = np.arange(len(start))
    value, gradient, information = objective(start, members)
    members = members[_usable(value, gradient, information)]
    theta, value = start[members], value[members]
    step, gain = direction(theta, gradient[members], information[members], options)
    length, rate = np.ones(len(members)), np.ones(len(members))
    for _ in range(options.evaluations):
        unit = options.unit(value)
        done = (gain <= options.tolerance * unit) | ((length < 0.1) & (gain <= _ROUNDING * unit))
        done |= 4 * gain * rate <= options.foreseen * unit
        finished = done | (length < _SHORTEST_STEP)
        if finished.any():
            last = (done & options.last_step)[:, None] * length[:, None] * step
            result[members[finished]] = _clipped(theta + last, options)[finished]
            converged[members[done]] = True
            going = ~finished
            members, theta, value = members[going], theta[going], value[going]
            step, gain, length = step[going], gain[going], length[going]
        if not len(members):
            break
        trial = _clipped(theta + length[:, None] * step, options)
        reached, gradient, information = objective(trial, members)
        better = (reached > value) & _usable(reached, gradient, information)
        whole, before = better & (length == 1), gain.copy()
        length = np.where(better, 1.0, length / 2)
        if better.all():
            theta, value = trial, reached
            step, gain = direction(theta, gradient, information, options)
        elif better.any():
            theta[better], value[better] = trial[better], reached[better]
            step[better], gain[better] = direction(
                trial[better], gradient[better], information[better], options
            )
        rate = np.where(whole, np.minimum(gain / before, 1), 1)
    result[members] = theta
    converged[members] = gain <= options.good_enough * options.unit(value)
    return result, converged


def ascent(information: Floats, gradient: Floats) -> Floats:
    """Newton's step, made to point uphill where the problem is not concave."""
    try:
        information = information * (1 + 1e-14 * np.eye(information.shape[-1]))
        np.linalg.cholesky(information)
        return np.linalg.solve(information, gradient[..., None])[..., 0]
    except np.linalg.LinAlgError:
        scale = np.sqrt(np.abs(np.diagonal(information, axis1=1, axis2=2)))
        scale[scale == 0] = 1
        roots, vectors = np.linalg.eigh(information / scale[:, :, None] / scale[:, None, :])
        along = ((gradient / scale)[:, None, :] @ vectors)[:, 0] / np.maximum(np.abs(roots), 1e-14)
        return np.asarray((vectors @ along[..., None])[..., 0] / scale)


def direction(
    theta: Floats, gradient: Floats, information: Floats, options: NewtonOptions
) -> tuple[Floats, Floats]:
    if options.lower is None or options.upper is None:
        step = ascent(information, gradient)
        return _tamed(step, theta, options), (step * gradient).sum(axis=1)

    def outward(direction: Floats) -> Bools:
        below, above = theta <= options.lower, theta >= options.upper
        return np.asarray((below & (direction < 0)) | (above & (direction > 0)))

    def holding(held: Bools) -> Floats:
        pinned = np.where(held[:, :, None] | held[:, None, :], np.eye(theta.shape[1]), information)
        return ascent(pinned, gradient * ~held) * ~held

    held = outward(gradient)
    step = holding(held)
    while (blocked := outward(step)).any():
        held |= blocked
        step = holding(held)
    gain = (step * gradient).sum(axis=1)
    # Slightly past the nearest bound, so that clipping lands exactly on it.
    room = np.where(step < 0, theta - options.lower, options.upper - theta) * (1 + 1e-9)
    if options.longest_step is not None:
        room = np.minimum(room, options.longest_step)
    share = np.where(step != 0, room / np.abs(step), 1).min(axis=1, initial=1.0)
    return _tamed(step * share[:, None], theta, options), gain


def _tamed(step: Floats, theta: Floats, options: NewtonOptions) -> Floats:
    if not options.alike:
        return step
    reach = _GROWTH * (1 + np.abs(theta).max(axis=1, initial=0))
    return np.asarray(step * np.minimum(1, reach / np.abs(step).max(axis=1, initial=0))[:, None])


def _clipped(theta: Floats, options: NewtonOptions) -> Floats:
    return theta if options.lower is None else np.clip(theta, options.lower, options.upper)


def _usable(value: Floats, gradient: Floats, information: Floats) -> Bools:
    return np.asarray(np.isfinite(value + gradient.sum(axis=1) + information.sum(axis=(1, 2))))
