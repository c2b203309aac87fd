"""One run of Newton's method on a likelihood, with the settings that its family needs."""

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect.solvers.likelihood import Likelihood, projected, restricted
from nbselect.solvers.newton import Evaluation, NewtonOptions, maximise
from nbselect.solvers.solution import Solution


def options_for(likelihood: Likelihood) -> NewtonOptions:
    family = likelihood.family
    lower = upper = longest_step = stretch = None
    if family.shapes:
        lower = np.full(likelihood.size, -np.inf)
        upper = np.full(likelihood.size, np.inf)
        longest_step = np.full(likelihood.size, np.inf)
        stretch = np.zeros(likelihood.size)
        for shape, span in zip(family.shapes, likelihood.spans[1:], strict=True):
            # In an orthonormal basis, this moves the average row as far as a constant may go.
            longest_step[span] = shape.longest_step * np.sqrt(likelihood.n)
            stretch[span] = 1
        # Only for a constant are the limits of a shape those of a coefficient.
        for shape, at in likelihood.constants():
            lower[at], upper[at] = shape.lower, shape.upper
            longest_step[at], stretch[at] = shape.longest_step, 0
    return NewtonOptions(
        lower,
        upper,
        longest_step,
        stretch,
        alike=True,
        relative_to=likelihood.n if family.has_dispersion else None,
        last_step=not family.can_hit_boundary,
        tolerance=1e-13 if family.can_hit_boundary else 1e-9,
        evaluations=60 if family.can_hit_boundary else 200,
        good_enough=1e-6,
    )


def climb(
    likelihood: Likelihood, start: Floats, weights: Floats, options: NewtonOptions | None = None
) -> Solution:
    """The local maximum above each member's start, within that member's subspace."""

    def objective(parameters: Floats, members: Ints) -> Evaluation:
        everyone = len(members) == len(weights)
        rows = weights if everyone else weights[members]
        if projections is None:
            return likelihood.evaluate(parameters, rows)
        # Where the likelihood is not concave, a step can stray from the subspace.
        free = projections if everyone else projections[members]
        value, score, information = likelihood.evaluate(projected(free, parameters), rows)
        return Evaluation(
            value, projected(free, score), restricted(information, free, likelihood.rank)
        )

    projections = None if likelihood.subspaces is None else likelihood.projections(len(weights))
    solution = maximise(objective, start, options or options_for(likelihood))
    if projections is not None:
        solution.parameters = projected(projections, solution.parameters)
    return solution
