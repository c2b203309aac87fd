"""What training sets keep of a `LevelBasis`, from their held-out rows alone.

Since Z'Z = I over all rows, a training set's cross-products are I less those of its held-out rows.
Only the cells (a member's held-out rows of one level) need eliminating.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.linalg.grams import WEAK, is_weak
from nbselect.linalg.holdouts import Holdouts
from nbselect.linalg.levels.basis import LevelBasis
from nbselect.linalg.levels.indicators import Indicators, by_level
from nbselect.linalg.random_effects.small import inverse


class LevelDowndate(NamedTuple):
    missed: Floats
    """The errors of least-squares prediction, from the held-out rows' residuals."""
    weak: Bools
    """Members that lose, or nearly lose, a direction other than those of a whole level."""
    absent: Bools
    """Held-out rows whose level has no training row."""
    lost: Ints
    """How many coordinates those levels had."""


def without(basis: LevelBasis, holdouts: Holdouts, residuals: Floats | float = 0) -> LevelDowndate:
    rows, valid, levels = holdouts.rows, holdouts.valid, basis.levels
    members, rank = len(rows), basis.rest.rank
    keys = (np.arange(members)[:, None] * levels.levels + levels.codes[rows]).ravel()
    cells, keys = (
        (keys, np.arange(members * levels.levels))
        if levels.levels <= 4 * rows.shape[1]
        else pd.factorize(keys)
    )
    owners, level = np.divmod(keys, levels.levels)
    held = Indicators(cells, levels.values[rows.ravel()] * valid.reshape(-1, 1), len(keys))
    both = np.empty((*rows.shape, rank + 1))
    both[..., :rank], both[..., rank] = basis.rest_matrix[rows], residuals
    both[~valid] = 0
    gone = np.bincount(cells, valid.ravel(), len(keys)) == basis.sizes[level]
    system = np.eye(held.width) - held.grams(np.ones((1, len(cells))))[0] * ~gone[:, None, None]
    inverses = inverse(system)[0]
    growth = np.einsum("cii->c", inverses)
    frail = ~((growth > 0) & (growth < 1 / WEAK))
    inverses[frail] = 0
    shifts = by_level(inverses, held.crossed(both.reshape(len(cells), -1)))
    moved = both + held.times(shifts).reshape(both.shape)
    products = both.mT @ moved
    system = np.eye(rank) - products[:, :rank, :rank]
    weak = np.bincount(owners, frail, members) > 0
    if rank:
        weak |= is_weak(system)
    system[weak] = np.eye(rank)
    shift = np.linalg.solve(system, products[:, :rank, rank:])
    return LevelDowndate(
        moved[..., rank:] + moved[..., :rank] @ shift,
        weak,
        (gone[cells] & held.values.any(axis=1)).reshape(rows.shape),
        np.bincount(owners, gone * basis.live.sum(axis=1)[level], members).astype(np.intp),
    )
