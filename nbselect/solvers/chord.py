"""The chord method: Newton's, with one Hessian for each member, for fits that start very close.

With many rows a training set's maximum is near the full fit's, and so is its information.
Each step then needs only a score, and gains two or three digits.
"""

from collections.abc import Callable

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect.solvers.solution import Solution, Stop

_FEWEST_ROWS = 80
_STEPS = 12
# A member whose gain falls more slowly than this is left to the careful solver.
_SLOWEST = 0.1
# On the mean squared error of the predictor, in units of one row's noise.
TOLERANCE = 1e-14


def worthwhile(rows: int, parameters: int) -> bool:
    return rows >= _FEWEST_ROWS + 15 * parameters


def refine(
    score_of: Callable[[Floats, Ints], Floats],
    start: Floats,
    score: Floats,
    information: Floats,
    size: float,
) -> Solution:
    """Repeat theta += H^-1 g(theta) from one `start`, where members have `score` and `information`.

    `score_of` gives some members' scores; `size` is the rows times their noise variance.
    """
    solution = Solution.at(np.tile(start, (len(score), 1)), Stop.ABANDONED)
    try:
        inverse = np.linalg.inv(information)
    except np.linalg.LinAlgError:
        return solution
    theta = solution.parameters
    members = np.arange(len(theta))
    before = None
    for _ in range(_STEPS):
        step = (inverse @ score[..., None])[..., 0]
        gain = (step * score).sum(axis=1)
        theta[members] += step
        rate = np.ones(len(gain)) if before is None else gain / before
        # The next gain would be about gain * rate; four times that allows for its drift.
        done = (gain >= 0) & (gain * np.minimum(4 * rate, 1) <= TOLERANCE * size)
        solution.stop[members[done]] = Stop.CONVERGED
        going = ~done & (gain > 0) & (before is None or rate < _SLOWEST)
        if not going.any():
            break
        if not going.all():
            members = members[going]
            inverse = inverse[going]
        before = gain[going]
        score = score_of(theta[members], members)
    return solution
