"""The residual sum of squares of every linear submodel, from one triangular factor.

The factor is the root of the cross-products of the columns and the response, which keeps
twice the digits of the cross-products themselves. Terms are decided in order. Taking a
column in drops the factor's first row and column; leaving it out takes a few rotations.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Branching:
    """What becomes of the undecided submodels at one term.

    The next ones are those that leave it out, then those that take it in; of these, the
    ones that can take no more terms are `complete`.
    """

    leave_out: Bools
    take_in: Bools
    complete: Bools


def sweep(
    factors: Floats,
    fixed: int,
    widths: Sequence[int],
    steps: Sequence[Branching],
    tolerances: Floats,
) -> tuple[Floats, Ints]:
    """Sums of squares and ranks, shaped (submodels, batch), in the order they are completed.

    `factors` is (batch, size, size): `fixed` columns, each term's columns, then the response.
    A column is aliased unless the share of it that is new exceeds its entry of `tolerances`.
    """
    norms = np.hypot.reduce(factors, axis=1, keepdims=True)
    norms[:, :, -1] = 1
    # The submodels run along the last axes, so every operation is on long, contiguous rows.
    state = np.moveaxis(factors / np.where(norms > 0, norms, 1), 0, -1)[:, :, None]
    rank = np.zeros(state.shape[2:], dtype=np.intp)
    for _ in range(fixed):
        state, rank = _take_in(state, rank, tolerances)
    sums = []
    ranks = []
    for width, step in zip(widths, steps, strict=True):
        grown, grown_rank = (
            (state, rank) if step.take_in.all() else (state[:, :, step.take_in], rank[step.take_in])
        )
        for _ in range(width):
            grown, grown_rank = _take_in(grown, grown_rank, tolerances)
        if step.complete.any():
            sums.append((grown[:, -1][:, step.complete] ** 2).sum(axis=0))
            ranks.append(grown_rank[step.complete])
            grown = grown[:, :, ~step.complete]
            grown_rank = grown_rank[~step.complete]
        if step.leave_out.any():
            if not step.leave_out.all():
                state, rank = state[:, :, step.leave_out], rank[step.leave_out]
            for _ in range(width):
                state = _leave_out(state)
            grown = np.concatenate([state, grown], axis=2)
            grown_rank = np.concatenate([rank, grown_rank])
        state = grown
        rank = grown_rank
    return np.concatenate([*sums, state[0, 0] ** 2]), np.concatenate([*ranks, rank])


def _take_in(state: Floats, rank: Ints, tolerances: Floats) -> tuple[Floats, Ints]:
    column = len(tolerances) + 1 - len(state)
    is_new = np.abs(state[0, 0]) > tolerances[column]
    smaller = state[1:, 1:] if is_new.all() else np.where(is_new, state[1:, 1:], _leave_out(state))
    return smaller, rank + is_new


def _leave_out(state: Floats) -> Floats:
    """Drop the first column, and make the rest triangular again by Givens rotations."""
    size = len(state) - 1
    smaller = np.zeros((size, size, *state.shape[2:]))
    carried = state[0, 1:]
    for row in range(size):
        below = state[row + 1, row + 1 :]
        length = smaller[row, row] = np.sqrt(carried[0] ** 2 + below[0] ** 2)
        if row < size - 1:
            cosine = np.where(length > 0, carried[0] / length, 1)
            sine = np.where(length > 0, below[0] / length, 0)
            smaller[row, row + 1 :] = cosine * carried[1:] + sine * below[1:]
            carried = cosine * below[1:] - sine * carried[1:]
    return smaller


def coefficients(gram: Floats, columns: Bools) -> Floats:
    """Of some submodels, by Gauss-Jordan elimination.

    `gram` has the cross-products of independent columns and the response. Submodels that agree on
    their first columns share the work of those.
    """
    state = gram[:-1, :, None]
    nodes = np.zeros(len(columns), dtype=np.intp)
    for at, taken in enumerate(np.ascontiguousarray(columns.T)):
        count = state.shape[2]
        branches = nodes + count * taken
        reached = np.zeros(2 * count, dtype=bool)
        reached[branches] = True
        nodes = (np.cumsum(reached) - 1)[branches]
        parents = np.flatnonzero(reached)
        first = int(reached[:count].sum())
        pivots = state[:, 0].take(parents[first:] - count, axis=1)
        state = state[:, 1:].take(parents % count, axis=2)
        line = state[at, :, first:] / pivots[at]
        state[:, :, first:] -= pivots[:, None] * line
        state[at, :, :first], state[at, :, first:] = 0, line
    return state[:, 0].take(nodes, axis=1).T
