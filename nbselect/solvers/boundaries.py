"""Maxima that lie on the edge of the parameter space, reached by following a path to it."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from nbselect._utils.arrays import Bools, Floats

if TYPE_CHECKING:
    from nbselect.solvers.likelihood import Likelihood


def along_barrier(likelihood: "Likelihood", weights: Floats) -> tuple[Floats, Bools]:
    """For a maximum at which some mean is exactly 0 or 1.

    Moving such observations slightly inward acts as a logarithmic barrier.
    """
    y = likelihood.y
    inward = (y.values == 0).astype(float) - (y.values == likelihood.family.mean_range[1])
    options = replace(likelihood.options, tolerance=1e-9, evaluations=300)
    stages = [
        replace(likelihood, y=replace(y, values=y.values + inward / 10**k)) for k in range(1, 11)
    ]
    parameters = stages[0].cold_start(weights)
    for eased in stages:
        parameters, converged = eased.climb(parameters, weights, options)
    return parameters, converged


def up_the_ladder(likelihood: "Likelihood", start: Floats, weights: Floats) -> tuple[Floats, Bools]:
    """For a last shape that runs away: hold it at each rung in turn, and keep the best.

    Far out the likelihood has walls, and a free search would jam against them.
    """
    rungs = likelihood.family.ladder
    held, side = (
        replace(likelihood, family=likelihood.family.with_shape_held()),
        np.sign(start[:, -1]),
    )
    path, values, reached = [start], [], []
    for index, rung in enumerate(rungs):
        guess = path[-1].copy()
        if index > 1:
            # The other parameters approach their limits as exp(-2 * shape).
            before, last, now = np.exp(-2 * np.array(rungs[index - 2 : index + 1]))
            guess += (path[-1] - path[-2]) * (now - last) / (last - before)
        guess[:, -1] = side * rung
        parameters, converged = held.climb(guess, weights, held.options)
        path.append(parameters)
        values.append(np.nan_to_num(held.value(parameters, weights), nan=-np.inf))
        reached.append(converged)
    best, members = np.argmax(values, axis=0), np.arange(len(start))
    parameters, converged = np.array(path[1:])[best, members], np.array(reached)[best, members]
    if (inside := best < len(rungs) - 1).any():
        parameters[inside], converged[inside] = likelihood.of(inside).climb(
            parameters[inside], weights[inside], likelihood.options
        )
    return parameters, converged
