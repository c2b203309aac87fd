"""The careful solver: where a search of a likelihood starts, and what is tried if it fails."""

from dataclasses import replace

import numpy as np

from nbselect._utils.arrays import Bools, Floats
from nbselect.families.family import Family
from nbselect.solvers.boundaries import along_barrier, climb_with_ladder
from nbselect.solvers.climbing import climb, options_for
from nbselect.solvers.likelihood import Likelihood
from nbselect.solvers.solution import Solution, Stop

# Twice the log-likelihood that may be left to gain.
_NEAR_LIMIT = 1e-3


def solve(likelihood: Likelihood, weights: Floats, start: Floats | None = None) -> Solution:
    """From `start` if there is one; what fails is tried from scratch, and then along a barrier."""
    family = likelihood.family
    if start is None:
        starts = cold_start(likelihood, weights)
    else:
        starts = np.broadcast_to(start, (len(weights), likelihood.size))
    if family.ladder and likelihood.shape_predictors[-1].is_constant:
        solution = climb_with_ladder(likelihood, starts, weights)
    else:
        solution = climb(likelihood, starts, weights)
    if (again := ~solution.converged).any():
        if start is not None:
            solution.put(again, solve(likelihood.of(again), weights[again]))
        elif family.can_hit_boundary and not family.mean_uses_shapes:
            # The barrier moves zeros inward, where a model of zeros would not know them.
            solution.put(again, along_barrier(likelihood.of(again), weights[again], cold_start))
        elif (slow := solution.stop == Stop.EXHAUSTED).any():
            # On a curved ridge that leads to a limit, the last gains come too slowly to wait for.
            lenient = replace(options_for(likelihood), tolerance=_NEAR_LIMIT, last_step=False)
            found = climb(likelihood.of(slow), solution.parameters[slow], weights[slow], lenient)
            solution.put(slow, found)
    solution.stop[collapsed(likelihood, solution, weights)] = Stop.UNBOUNDED
    return solution


def collapsed(likelihood: Likelihood, solution: Solution, weights: Floats) -> Bools:
    """Whether a dispersion formula has singled out rows that the location fits exactly.

    Their precision then grows until the search stalls, or rounding error is all that is left.
    """
    if likelihood.y.discrete or not likelihood.dispersion_varies:
        return np.zeros(len(weights), dtype=bool)
    eta, shapes = likelihood.eta(solution.parameters), likelihood.shapes(solution.parameters)
    own, common = (
        likelihood.family.pearson(likelihood.y, eta, at) for at in (shapes, shapes.mean(axis=2))
    )
    assert own is not None
    assert common is not None
    precision = own[1] / common[1]
    used = weights > 0
    ratio = precision.max(axis=1, where=used, initial=0) / precision.min(1, where=used, initial=1)
    error = own[1].max(axis=1, where=used, initial=0) ** -0.5
    at_rounding = error < 1e-10 * np.abs(eta).max(axis=1, where=used, initial=0)
    return np.asarray((ratio > 1e10) & (at_rounding | ~solution.converged))


def cold_start(likelihood: Likelihood, weights: Floats) -> Floats:
    """The best of the family's special cases, or else of two rough guesses."""
    starts = [_from_simpler(likelihood, simpler, weights) for simpler in likelihood.family.simpler]
    starts = starts or _rough_starts(likelihood, weights)
    if len(starts) == 1:
        return starts[0]
    values = np.array([likelihood.value(start, weights) for start in starts])
    best = np.nan_to_num(values, nan=-np.inf).argmax(axis=0)
    return np.asarray(np.array(starts)[best, np.arange(len(weights))])


def _from_simpler(likelihood: Likelihood, simpler: Family, weights: Floats) -> Floats:
    special = Likelihood.over(simpler, likelihood.y, likelihood.location)
    special.subspaces = likelihood.subspaces
    special.repeats = likelihood.repeats
    fit = solve(special, weights).parameters
    shapes = likelihood.family.shapes_from(
        simpler, special.shapes(fit), likelihood.y, special.eta(fit), weights
    )
    return likelihood.with_shapes(fit[:, : likelihood.rank], shapes)


def _rough_starts(likelihood: Likelihood, weights: Floats) -> list[Floats]:
    """A constant mean, which any link can reach, and a mean near each observation."""
    family = likelihood.family
    location = likelihood.location
    y = likelihood.y
    level = replace(y, values=np.full(likelihood.n, y.values.mean()))
    guesses = location.without_offset(np.array([*map(family.rough_predictor, (level, y))]))
    guesses[0] = guesses[0].mean()
    free = likelihood.location_projections(len(weights))
    starts = []
    for coefficients in location.least_squares(guesses):
        theta = free @ coefficients
        shapes = family.rough_shapes(y, likelihood.eta(theta), weights)
        starts.append(likelihood.with_shapes(theta, shapes))
    return starts
