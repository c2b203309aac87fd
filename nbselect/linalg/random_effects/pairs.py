"""Rows with several predictors, as more rows with one.

A row's weights are then a symmetric matrix W. With w_a = W_aa - sum(W_ab for b != a),

    W = sum(w_a e_a e_a') + sum(W_ab (e_a + e_b) (e_a + e_b)' for a < b),

so Z'WZ is that of a pseudo-row z_a for each predictor and z_a + z_b for each pair, whose weights
may be negative. The predictors' own pseudo-rows come first, each in a run of all the rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect.linalg.random_effects.layout import Effects


def sets_of(places: Sequence[int]) -> list[tuple[int, ...]]:
    """The predictors that each run of pseudo-rows sums."""
    return [*combinations(places, 1), *combinations(places, 2)]


def spread(values: Floats, owners: Ints | int, sets: Sequence[tuple[int, ...]]) -> Floats:
    """Columns on the pseudo-rows. `owners` are the predictors that they enter."""
    masks = [np.equal.outer(own, owners).any(axis=0) for own in sets]
    return values if len(sets) == 1 and masks[0].all() else np.vstack([values * m for m in masks])


def spread_effects(effects: Effects, owners: Ints, sets: Sequence[tuple[int, ...]]) -> Effects:
    codes = effects.codes if len(sets) == 1 else np.tile(effects.codes, len(sets))
    return replace(effects, codes=codes, values=spread(effects.values, owners, sets))


def weights(entry: Callable[[int, int], Floats], places: Sequence[int]) -> Floats:
    """Of the pseudo-rows, from each entry of W, which is shaped (members, rows)."""
    own = {a: entry(a, a) for a in places}
    shared = {pair: entry(*pair) for pair in combinations(places, 2)}
    for (a, b), weight in shared.items():
        own[a], own[b] = own[a] - weight, own[b] - weight
    return side_by_side([*own.values(), *shared.values()])


def covariances(forms: Floats, count: int) -> Floats:
    """From each pseudo-row's z'Cz, the predictors' own: shaped (count, count, members, rows)."""
    if count == 1:
        return forms[None, None]
    runs = np.hsplit(forms, count * (count + 1) // 2)
    found = np.empty((count, count, *runs[0].shape))
    for own, run in zip(sets_of(range(count)), runs, strict=True):
        a, b = own[0], own[-1]
        found[a, b] = found[b, a] = run if a == b else (run - runs[a] - runs[b]) / 2
    return found


def side_by_side(runs: Sequence[Floats]) -> Floats:
    return runs[0] if len(runs) == 1 else np.hstack(np.broadcast_arrays(*runs))
