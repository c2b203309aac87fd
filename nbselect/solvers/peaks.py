"""Look for a higher peak of a likelihood that is not concave, from scattered starts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.solvers.climbing import climb, options_for
from nbselect.solvers.likelihood import Likelihood, restricted
from nbselect.solvers.resistant import resistant_starts
from nbselect.solvers.scattering import scattered_starts
from nbselect.solvers.shape_starts import dispersion_starts, mixture_starts
from nbselect.solvers.solution import Solution, Stop
from nbselect.solvers.strategy import collapsed, solve

_BATCH_CELLS = 1 << 16
# Starts for each member, in one round.
_FEWEST = 4
_MOST = 96
_MOST_TILTS = 16
_ROWS_A_PARAMETER = 25
_ROUNDS = 3
_STEPS = 80
_KEPT = 6
_LENDERS = 128
# In log-likelihood: a start this far below a fit may still lead above it.
_REACH = 1.0
_RIVAL = 20.0
# Log-likelihoods closer than this belong to one peak.
_DISTINCT = 1e-4
# The most that one row of a regular fit holds of the information, or of the misfit.
_LEVERAGE = 0.1
_MISFIT = 0.1
# How far a regular fit's observed information may be from the expected, in any direction.
_BENT = 0.35
# A fit that is this little bent may rest more heavily on one row.
_NEARLY_LINEAR = 0.1
_LEVERAGE_IF_NEARLY_LINEAR = 0.3


class Peaks(NamedTuple):
    highest: Solution
    others: Floats
    """The lower peaks of the first member that was searched, shaped (count, parameters)."""


def solve_globally(likelihood: Likelihood, weights: Floats, start: Floats | None = None) -> Peaks:
    """A local search, and scattered ones for the members whose fit is irregular."""
    solution = solve(likelihood, weights, start)
    family = likelihood.family
    # Few counts say little of a dispersion, and a density's search may have run into a spike.
    few = likelihood.y.discrete and likelihood.n < _ROWS_A_PARAMETER * likelihood.size
    tilted = likelihood.dispersion_varies and (few or not solution.converged.all())
    others = np.zeros((0, likelihood.size))
    if family.is_mixture or tilted:
        search = _MultiStart(likelihood, weights, solution)
        search.move_the_shapes(dispersion=tilted)
        others = search.lower_peaks(within=_RIVAL)
    if family.gives_up_rows:
        search = _MultiStart(likelihood, weights, solution)
        search.give_up_rows()
        others = np.vstack([search.lower_peaks(within=_RIVAL), others])
    elif not family.is_mixture:
        suspects = _is_irregular(likelihood, solution.parameters, weights)
        others = np.vstack([_search_further(likelihood, weights, solution, suspects), others])
    return Peaks(solution, others)


def solve_related(
    likelihood: Likelihood, weights: Floats, start: Floats | None, others: Floats
) -> Solution:
    """For training sets or resamples, whose highest peak may be one of the full data's `others`."""
    solution = solve(likelihood, weights, start)
    family = likelihood.family
    if likelihood.dispersion_varies and (failed := ~solution.converged).any():
        solution.put(failed, solve_globally(likelihood.of(failed), weights[failed]).highest)
    if family.gives_up_rows:
        search = _MultiStart(likelihood, weights, solution)
        search.follow(others)
        if len(others) or likelihood.n < _ROWS_A_PARAMETER * likelihood.size:
            search.give_up_rows()
    elif len(others) and (family.is_mixture or likelihood.dispersion_varies):
        _MultiStart(likelihood, weights, solution).follow(others)
    elif len(others):
        fits = solution.parameters
        rivals = [_heights(likelihood, np.tile(peak, (len(fits), 1)), weights) for peak in others]
        rivalled = np.max(rivals, axis=0) > _heights(likelihood, fits, weights) - _RIVAL
        _search_further(likelihood, weights, solution, rivalled | ~solution.converged, others)
    return solution


def _is_irregular(likelihood: Likelihood, fits: Floats, weights: Floats) -> Bools:
    """Peaks multiply where a few rows steer the fit, or where the model is far from the data."""
    family = likelihood.family
    rank = likelihood.rank
    if family.has_one_peak or not rank:
        return np.zeros(len(fits), dtype=bool)
    pearson = family.pearson(likelihood.y, likelihood.eta(fits), likelihood.shapes(fits))
    assert pearson is not None
    free = likelihood.location_projections(len(fits))
    fisher = np.nan_to_num(pearson[1] * weights)
    expected = restricted(likelihood.location.gram(fisher), free)
    sizes, vectors = np.linalg.eigh(np.nan_to_num(expected))
    # With root root' = (X'WX)^-1, row i has the leverage w_i |x_i' root|^2.
    root = free @ vectors / np.sqrt(np.abs(sizes))[:, None, :]
    whitened = likelihood.location.matvec(root.mT.reshape(-1, rank)).reshape(len(fits), rank, -1)
    leverage = (np.einsum("bri,bri->bi", whitened, whitened) * fisher).max(axis=1)
    if family.is_concave or family.rarely_has_peaks:
        # Only the shape can make a second peak, by giving up a row that the first one follows.
        return np.asarray(~(leverage < 0.5))
    observed = likelihood.evaluate(fits, weights).information[:, :rank, :rank]
    excess = np.nan_to_num(root.mT @ (observed - expected) @ root)
    bent = np.abs(np.linalg.eigvalsh(excess)).max(axis=1)
    allowed = np.where(bent < _NEARLY_LINEAR, _LEVERAGE_IF_NEARLY_LINEAR, _LEVERAGE)
    squares = pearson[0] ** 2 * weights
    regular = (leverage < allowed) & (bent < _BENT)
    return np.asarray(~(regular & (squares.max(axis=1) < _MISFIT * squares.sum(axis=1))))


def _search_further(
    likelihood: Likelihood,
    weights: Floats,
    solution: Solution,
    suspects: Bools,
    known: Floats | None = None,
) -> Floats:
    """Improve the suspects in `solution`, and give the lower peaks of the first of them."""
    if not suspects.any():
        return np.zeros((0, likelihood.size))
    search = _MultiStart(likelihood.of(suspects), weights[suspects], solution.take(suspects))
    search.run(known)
    solution.put(suspects, search.best)
    return search.lower_peaks()


class _MultiStart:
    """A member gets more starts for as long as they lead to new heights."""

    def __init__(self, likelihood: Likelihood, weights: Floats, local: Solution) -> None:
        self._likelihood = likelihood
        self._weights = weights
        self.best = local
        self._heights = _heights(likelihood, local.parameters, weights)
        self._heights[local.stop == Stop.UNBOUNDED] = -np.inf
        self._peaks_of_first = {float(self._heights[0]): local.parameters[0].copy()}

    def run(self, known: Floats | None) -> None:
        """`known` holds peaks of a related likelihood."""
        family = self._likelihood.family
        lightly = family.is_concave or family.rarely_has_peaks
        fits = self.best.parameters
        members = np.arange(len(fits))
        for turn in range(_ROUNDS):
            weights = self._weights[members]
            count = int(np.clip(_BATCH_CELLS // weights.size, _FEWEST * (1 + turn), _MOST))
            starts = scattered_starts(
                self._likelihood.of(members),
                weights,
                fits[members],
                2 if lightly else count,
                turn,
            )
            if known is not None and not turn:
                starts = np.hstack([starts, np.broadcast_to(known, (len(members), *known.shape))])
            rose, met_another = self._improve(members, starts)
            members = members[rose | (met_another & (turn == 0))]
            if not len(members) or lightly:
                break
        if len(fits) > 1 and turn:
            self._borrow()

    def move_the_shapes(self, *, dispersion: bool) -> None:
        """Start from other ways to explain a mixture's zeros and, if asked, the dispersion."""
        likelihood, fits = self._likelihood, self.best.parameters
        members = np.arange(len(fits))
        tilts = int(np.clip(_BATCH_CELLS // self._weights.size, _FEWEST, _MOST_TILTS))
        if likelihood.family.is_mixture:
            self._improve(members, mixture_starts(likelihood, self._weights, fits, tilts))
        if dispersion:
            self._improve(members, dispersion_starts(likelihood, fits, tilts))
        if len(members) > 1 and likelihood.subspaces is not None:
            self._borrow()

    def give_up_rows(self) -> None:
        """Start from lines that fit most rows closely, whatever they make of the rest."""
        likelihood, members = self._likelihood, np.arange(len(self._weights))
        few = likelihood.n < _ROWS_A_PARAMETER * likelihood.size
        kept = int(np.clip(few * _BATCH_CELLS // 4 // self._weights.size, 2, _MOST_TILTS))
        self._improve(members, resistant_starts(likelihood, self._weights, kept))
        if len(members) > 1 and (few or likelihood.subspaces is not None):
            self._borrow()

    def follow(self, peaks: Floats) -> None:
        """Climb from each peak of a related likelihood, for the members to whom it is near."""
        # A resample gains about half a unit a parameter from moving to its own maximum.
        reach = 2 * _REACH + self._likelihood.size / 2
        for peak in peaks:
            starts = np.tile(peak, (len(self._weights), 1))
            near = _heights(self._likelihood, starts, self._weights) > self._heights - reach
            if len(members := np.flatnonzero(near | ~self.best.converged)):
                self._improve(members, starts[members, None])

    def lower_peaks(self, within: float = np.inf) -> Floats:
        floor = self._heights[0] - within
        levels = np.sort([height for height in self._peaks_of_first if height > floor])[::-1]
        lower = levels[1:][-np.diff(levels) > _DISTINCT][:_KEPT]
        peaks = [self._peaks_of_first[level] for level in lower]
        return np.reshape(peaks, (-1, self._likelihood.size))

    def _improve(self, members: Ints, starts: Floats) -> tuple[Bools, Bools]:
        """Which members rose, and which met any other peak."""
        found, heights = self._climb(members, starts)
        if members[0] == 0:
            self._peaks_of_first.update(zip(heights[0], found[0], strict=True))
        top = heights.max(axis=1)
        before = self._heights[members]
        rose = top > before + np.where(self.best.converged[members], _DISTINCT, -_DISTINCT)
        winners = found[rose, heights[rose].argmax(axis=1)]
        self.best.put(members[rose], Solution.at(winners, Stop.CONVERGED))
        self._heights[members[rose]] = top[rose]
        elsewhere = np.isfinite(heights) & (np.abs(heights - before[:, None]) > _DISTINCT)
        return rose, elsewhere.any(axis=1)

    def _borrow(self) -> None:
        """Start from the best of the others' fits, so that none stays below one nested in it."""
        fits = self.best.parameters
        free = self._likelihood.projections(len(fits))
        starts = fits.copy()
        best = np.full(len(fits), -np.inf)
        for lender, fit in enumerate(fits[:_LENDERS]):
            offered = free @ fit
            heights = _heights(self._likelihood, offered, self._weights)
            heights[lender] = -np.inf
            starts[heights > best] = offered[heights > best]
            best = np.maximum(best, heights)
        if len(members := np.flatnonzero(best > self._heights - _REACH)):
            self._improve(members, starts[members, None])

    def _climb(self, members: Ints, starts: Floats) -> tuple[Floats, Floats]:
        """From starts shaped (members, count, parameters). A search that fails has no height."""
        owners = np.repeat(members, starts.shape[1])
        found = starts.reshape(-1, starts.shape[2]).copy()
        heights = np.empty(len(owners))
        size = max(4 * _BATCH_CELLS // self._likelihood.n, 1)
        options = replace(options_for(self._likelihood), evaluations=_STEPS)
        for first in range(0, len(owners), size):
            part = slice(first, first + size)
            own = self._likelihood.of(owners[part])
            weights = self._weights[owners[part]]
            solution = climb(own, found[part], weights, options)
            found[part] = solution.parameters
            settled = solution.converged & ~collapsed(own, solution, weights)
            if own.family.link_function.is_even:
                settled &= ((own.eta(found[part]) >= 0) | (weights == 0)).all(axis=1)
            heights[part] = np.where(settled, _heights(own, found[part], weights), -np.inf)
        return found.reshape(starts.shape), heights.reshape(starts.shape[:2])


def _heights(likelihood: Likelihood, fits: Floats, weights: Floats) -> Floats:
    """The log-likelihood, or with a dispersion its normal approximation, up to a constant."""
    value = likelihood.value(fits, weights)
    if likelihood.family.has_dispersion:
        value = -0.5 * weights.sum(axis=1) * np.log(-value)
    return np.nan_to_num(value, nan=-np.inf, neginf=-np.inf)
