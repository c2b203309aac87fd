"""Newton's method with the coefficients of a factor's levels profiled out.

Given the other parameters, each level is a small problem of its own. The search sees only the
profile: its score g - B'A^-1 a and its information D - B'A^-1 B, for the levels' score a.
"""

from dataclasses import replace

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.families.family import Derivatives
from nbselect.linalg.levels.indicators import Absorbed, Indicators, by_level, level_inverses
from nbselect.solvers.climbing import options_for
from nbselect.solvers.likelihood import Likelihood, weighted
from nbselect.solvers.newton import Evaluation, maximise
from nbselect.solvers.solution import Solution

# On a level's gain. One that diverges loses this much; any other, about its square.
_DIVERGED = 1e-12
_SETTLED = 1e-7
_STEPS = 200
_SHORTEST_STEP = 1e-30


def absorbed(
    rest: Likelihood, matrix: Floats, levels: Indicators, rows: Derivatives, weights: Floats
) -> tuple[Evaluation, Floats, Absorbed]:
    """The other parameters' sums, the levels' score, and the information without the levels."""
    here = rest.summed(rows, weights)
    bends, *by_shapes = (-weighted(row[0], weights) for row in rows.second)
    parts = [levels.moments(bends, matrix), *(levels.rmatvec(own)[..., None] for own in by_shapes)]
    reduced = Absorbed.of(levels.grams(bends), np.concatenate(parts, axis=3), here.information)
    return here, levels.rmatvec(weighted(rows.first[0], weights)), reduced


def solve(
    rest: Likelihood,
    matrix: Floats,
    levels: Indicators,
    weights: Floats,
    start: Floats,
    own: Floats,
) -> tuple[Solution, Floats]:
    """`rest` is over the `matrix` of other columns. `own` are the levels' starting coefficients."""
    profile = _Profile(rest, matrix, levels, weights, start, own)
    solution = maximise(profile, start, replace(options_for(rest), alike=False, foreseen=1e-9))
    return solution, profile.foreseen(solution.parameters, np.arange(len(start)))


class _Profile:
    """It keeps each member's best levels so far, and how they move, to foresee the next ones."""

    def __init__(
        self,
        rest: Likelihood,
        matrix: Floats,
        levels: Indicators,
        weights: Floats,
        start: Floats,
        own: Floats,
    ) -> None:
        self._rest, self._matrix, self._levels, self._weights = rest, matrix, levels, weights
        self._unit = options_for(rest).unit
        self._at, self._own = start.copy(), own.copy()
        self._falls = np.zeros((*own.shape, start.shape[1]))
        self._best = np.full(len(start), -np.inf)

    def foreseen(self, parameters: Floats, members: Ints) -> Floats:
        step = parameters - self._at[members]
        return np.asarray(
            self._own[members] - np.einsum("mlik,mk->mli", self._falls[members], step)
        )

    def __call__(self, parameters: Floats, members: Ints) -> Evaluation:
        rest, levels, weights = self._rest, self._levels, self._weights[members]
        fixed, shapes = rest.eta(parameters), rest.shapes(parameters)
        own = self.foreseen(parameters, members)
        unsettled = np.isinf(self._best[members])[:, None].repeat(levels.levels, axis=1)
        for _ in range(2):
            if unsettled.any():
                self._settle(own, unsettled, fixed, shapes, weights)
            rows = rest.family.derivatives(rest.y, fixed + levels.matvec(own), shapes)
            here, score, reduced = absorbed(rest, self._matrix, levels, rows, weights)
            step = by_level(reduced.inverses, score[..., None])[..., 0]
            gains = (step * score).sum(axis=2)
            unsettled = np.abs(gains) > _SETTLED * np.reshape(self._unit(here.value), (-1, 1))
            if not unsettled.any():
                break
        profile = Evaluation(
            here.value + gains.sum(axis=1) / 2,
            here.score - np.einsum("mlik,mli->mk", reduced.falls, score),
            reduced.information,
        )
        better = (profile.value > self._best[members]) & profile.usable
        kept = members[better]
        self._best[kept], self._at[kept] = profile.value[better], parameters[better]
        self._own[kept], self._falls[kept] = (own + step)[better], reduced.falls[better]
        return profile

    def _settle(
        self, own: Floats, chosen: Bools, fixed: Floats, shapes: Floats, weights: Floats
    ) -> None:
        """Maximise, in place, over each chosen level of each member, as one list of rows."""
        levels, family = self._levels, self._rest.family
        members, rows = np.nonzero(chosen[:, levels.codes] & (weights > 0))
        cells = members * levels.levels + levels.codes[rows]
        places = np.arange(chosen.size)
        fixed, weights = fixed[members, rows][None], weights[members, rows][None]
        flat = own.reshape(1, chosen.size, levels.width)
        base, step = flat.copy(), np.zeros(flat.shape)
        best, length = np.full((1, chosen.size), -np.inf), np.ones((1, chosen.size))
        before, going, unit, block = np.zeros(best.shape), chosen.reshape(1, -1), None, None
        for _ in range(_STEPS):
            if block is None:
                block = Indicators(cells, levels.values[rows], len(places))
                y = self._rest.y.take(rows)
                nuisance = shapes if len(shapes) == 1 else shapes[members].T[None]
            trial = base + length[..., None] * step
            value, (first,), ((second,),) = family.by_predictor(
                y, fixed + block.matvec(trial), nuisance
            )
            value = np.bincount(cells, (value * weights)[0], len(places))[None]
            if unit is None:
                unit = np.nanmean(self._unit(np.nansum(value, axis=1) * self._rest.n / len(rows)))
            score = block.rmatvec(first * weights)
            inverses = level_inverses(block.grams(np.abs(second) * weights))
            onward = by_level(inverses, score[..., None])[..., 0]
            gain = (onward * score).sum(axis=2) / unit
            better = going & (value >= best - 1e-13 * np.abs(value)) & np.isfinite(value + gain)
            base[better], step[better], best[better] = trial[better], onward[better], value[better]
            length = np.where(better, 1, length / 4)
            # A gain that falls fast is that of a finite maximum.
            done = better & ((gain < _DIVERGED) | ((gain < 1e-4) & (gain < 1e-2 * before)))
            before[better] = gain[better]
            flat[0, places[done[0]]] = (base + step)[done]
            going = going & ~done & (length > _SHORTEST_STEP) & np.isfinite(best)
            if not going.any():
                return
            if 2 * going.sum() < going.size:
                kept = going[0, cells]
                cells, rows, members = (
                    (np.cumsum(going) - 1)[cells[kept]],
                    rows[kept],
                    members[kept],
                )
                fixed, weights, places, block = (
                    fixed[:, kept],
                    weights[:, kept],
                    places[going[0]],
                    None,
                )
                base, step, best, length, before, going = (
                    each[going][None] for each in (base, step, best, length, before, going)
                )
