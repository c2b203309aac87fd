"""Maxima that lie on the edge of the parameter space, reached by following a path to it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.solvers.climbing import climb, options_for
from nbselect.solvers.likelihood import Likelihood
from nbselect.solvers.solution import Solution


def along_barrier(
    likelihood: Likelihood, weights: Floats, start_for: Callable[[Likelihood, Floats], Floats]
) -> Solution:
    """For a maximum at which some mean is exactly 0 or 1.

    Moving such observations inward by e adds e log(mean): a barrier, which is lowered in stages.
    """
    y = likelihood.y
    inward = (y.values == 0).astype(float) - (y.values == likelihood.family.mean_range[1])
    options = replace(options_for(likelihood), tolerance=1e-9, evaluations=300)
    stages = [
        replace(likelihood, y=replace(y, values=y.values + inward / 10**k)) for k in range(1, 11)
    ]
    parameters = start_for(stages[0], weights)
    for eased in stages:
        solution = climb(eased, parameters, weights, options)
        parameters = solution.parameters
    return solution


def climb_with_ladder(likelihood: Likelihood, start: Floats, weights: Floats) -> Solution:
    """For a last shape that can run away: a free search as far as the first rung, then a led one.

    Far out the likelihood has walls, and a free search would jam against them.
    """
    reach = np.append(np.full(likelihood.size - 1, np.inf), likelihood.family.ladder[0])
    within = replace(options_for(likelihood), lower=-reach, upper=reach)
    solution = climb(likelihood, np.clip(start, -reach, reach), weights, within)
    if (far := np.abs(solution.parameters[:, -1]) == reach[-1]).any():
        led = _up_the_ladder(likelihood.of(far), solution.parameters[far], weights[far])
        solution.put(far, led)
    return solution


def _up_the_ladder(likelihood: Likelihood, start: Floats, weights: Floats) -> Solution:
    """Hold the shape at each rung in turn, and keep the best: its profile likelihood."""
    rungs = likelihood.family.ladder
    held = replace(likelihood, family=likelihood.family.with_shape_held())
    side = np.sign(start[:, -1])
    path = [start]
    values = []
    stops = []
    for index, rung in enumerate(rungs):
        guess = path[-1].copy()
        if index > 1:
            # The other parameters approach their limits as exp(-2 * shape).
            before, last, now = np.exp(-2 * np.array(rungs[index - 2 : index + 1]))
            guess += (path[-1] - path[-2]) * (now - last) / (last - before)
        guess[:, -1] = side * rung
        found = climb(held, guess, weights)
        path.append(found.parameters)
        values.append(np.nan_to_num(held.value(found.parameters, weights), nan=-np.inf))
        stops.append(found.stop)
    best = np.argmax(values, axis=0)
    members = np.arange(len(start))
    solution = Solution(np.array(path[1:])[best, members], np.array(stops)[best, members])
    if (inside := best < len(rungs) - 1).any():
        freed = climb(likelihood.of(inside), solution.parameters[inside], weights[inside])
        solution.put(inside, freed)
    return solution
