"""Newton's method with one Hessian for each member, for fits that start very close.

With many rows a training set's maximum is near the full fit's, and so is its curvature.
Each step then needs only a gradient, and gains two or three digits.
"""

from collections.abc import Callable

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints

_STEPS = 12
# A member whose gain falls more slowly than this is left to the careful solver.
_SLOWEST = 0.1
# On the mean squared error of the predictor, in units of one row's noise.
_TOLERANCE = 1e-14


def worthwhile(rows: int, parameters: int) -> bool:
    return rows >= 80 + 15 * parameters


def refine(
    score: Callable[[Floats, Ints], Floats],
    start: Floats,
    gradient: Floats,
    information: Floats,
    size: float,
) -> tuple[Floats, Bools]:
    """The parameters reached from `start`, and which members converged.

    `score` gives some members' gradients; `size` is the rows times their noise variance.
    """
    theta, converged = np.tile(start, (len(gradient), 1)), np.zeros(len(gradient), dtype=bool)
    try:
        inverse = np.linalg.inv(information)
    except np.linalg.LinAlgError:
        return theta, converged
    members, before = np.arange(len(theta)), None
    for _ in range(_STEPS):
        step = (inverse @ gradient[..., None])[..., 0]
        gain = (step * gradient).sum(axis=1)
        theta[members] += step
        rate = np.ones(len(gain)) if before is None else gain / before
        # The next gain would be about gain * rate; four times that allows for its drift.
        done = (gain >= 0) & (gain * np.minimum(4 * rate, 1) <= _TOLERANCE * size)
        converged[members[done]] = True
        going = ~done & (gain > 0) & (before is None or rate < _SLOWEST)
        if not going.any():
            break
        if not going.all():
            members, inverse = members[going], inverse[going]
        before, gradient = gain[going], score(theta[members], members)
    return theta, converged
