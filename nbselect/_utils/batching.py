"""Divide the members of a batch, so that each part's arrays stay small."""

from nbselect._utils.arrays import Ints

_CACHE_CELLS = 1 << 16


def batches(members: Ints, cells_each: int) -> list[Ints]:
    """Small enough for the cache, or at least for memory."""
    size = max(_CACHE_CELLS // cells_each, min(16, (64 * _CACHE_CELLS) // cells_each), 1)
    return [members[first : first + size] for first in range(0, len(members), size)]
