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
class Search:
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


def maximise(objective: Objective, start: Floats, search: Search) -> tuple[Floats, Bools]:
    """The parameters reached, and which members converged."""
    result, converged = start.copy(), np.zeros(len(start), dtype=bool)
    members = np.arange(len(start))
    value, gradient, curvature = objective(start, members)
    members = members[_usable(value, gradient, curvature)]
    theta, value = start[members], value[members]
    step, gain = direction(theta, gradient[members], curvature[members], search)
    length, rate = np.ones(len(members)), np.ones(len(members))
    for _ in range(search.evaluations):
        unit = search.unit(value)
        done = (gain <= search.tolerance * unit) | ((length < 0.1) & (gain <= _ROUNDING * unit))
        done |= 4 * gain * rate <= search.foreseen * unit
        finished = done | (length < _SHORTEST_STEP)
        if finished.any():
            last = (done & search.last_step)[:, None] * length[:, None] * step
            result[members[finished]] = _clipped(theta + last, search)[finished]
            converged[members[done]] = True
            going = ~finished
            members, theta, value = members[going], theta[going], value[going]
            step, gain, length = step[going], gain[going], length[going]
        if not len(members):
            break
        trial = _clipped(theta + length[:, None] * step, search)
        reached, gradient, curvature = objective(trial, members)
        better = (reached > value) & _usable(reached, gradient, curvature)
        whole, before = better & (length == 1), gain.copy()
        length = np.where(better, 1.0, length / 2)
        if better.all():
            theta, value = trial, reached
            step, gain = direction(theta, gradient, curvature, search)
        elif better.any():
            theta[better], value[better] = trial[better], reached[better]
            step[better], gain[better] = direction(
                trial[better], gradient[better], curvature[better], search
            )
        rate = np.where(whole, np.minimum(gain / before, 1), 1)
    result[members] = theta
    converged[members] = gain <= search.good_enough * search.unit(value)
    return result, converged


def ascent(curvature: Floats, gradient: Floats) -> Floats:
    """Newton's step, made to point uphill where the problem is not concave."""
    try:
        curvature = curvature * (1 + 1e-14 * np.eye(curvature.shape[-1]))
        np.linalg.cholesky(curvature)
        return np.linalg.solve(curvature, gradient[..., None])[..., 0]
    except np.linalg.LinAlgError:
        scale = np.sqrt(np.abs(np.diagonal(curvature, axis1=1, axis2=2)))
        scale[scale == 0] = 1
        roots, vectors = np.linalg.eigh(curvature / scale[:, :, None] / scale[:, None, :])
        along = ((gradient / scale)[:, None, :] @ vectors)[:, 0] / np.maximum(np.abs(roots), 1e-14)
        return np.asarray((vectors @ along[..., None])[..., 0] / scale)


def direction(
    theta: Floats, gradient: Floats, curvature: Floats, search: Search
) -> tuple[Floats, Floats]:
    if search.lower is None or search.upper is None:
        step = ascent(curvature, gradient)
        return _tamed(step, theta, search), (step * gradient).sum(axis=1)

    def outward(direction: Floats) -> Bools:
        below, above = theta <= search.lower, theta >= search.upper
        return np.asarray((below & (direction < 0)) | (above & (direction > 0)))

    def holding(held: Bools) -> Floats:
        pinned = np.where(held[:, :, None] | held[:, None, :], np.eye(theta.shape[1]), curvature)
        return ascent(pinned, gradient * ~held) * ~held

    held = outward(gradient)
    step = holding(held)
    while (blocked := outward(step)).any():
        held |= blocked
        step = holding(held)
    gain = (step * gradient).sum(axis=1)
    # Slightly past the nearest bound, so that clipping lands exactly on it.
    room = np.where(step < 0, theta - search.lower, search.upper - theta) * (1 + 1e-9)
    if search.longest_step is not None:
        room = np.minimum(room, search.longest_step)
    share = np.where(step != 0, room / np.abs(step), 1).min(axis=1, initial=1.0)
    return _tamed(step * share[:, None], theta, search), gain


def _tamed(step: Floats, theta: Floats, search: Search) -> Floats:
    if not search.alike:
        return step
    reach = _GROWTH * (1 + np.abs(theta).max(axis=1, initial=0))
    return np.asarray(step * np.minimum(1, reach / np.abs(step).max(axis=1, initial=0))[:, None])


def _clipped(theta: Floats, search: Search) -> Floats:
    return theta if search.lower is None else np.clip(theta, search.lower, search.upper)


def _usable(value: Floats, gradient: Floats, curvature: Floats) -> Bools:
    return np.asarray(np.isfinite(value + gradient.sum(axis=1) + curvature.sum(axis=(1, 2))))
