"""A local linear smooth with tricube weights (Cleveland, 1979), on bins so that n is no cost."""

import numpy as np

from nbselect._utils.arrays import Floats, Ints

_SPAN = 0.75
_BINS = 200
_GRID = 50
_MOST_FOR_QUANTILES = 20_000


def local_linear(x: Floats, y: Floats) -> tuple[Floats, Floats] | None:
    """A grid of x and the smooth on it; None if there is too little to smooth."""
    known = np.isfinite(x + y)
    x, y = x[known], y[known]
    if len(x) < 8 or np.ptp(x) <= 1e-9 * np.abs(x).max():
        return None
    centres, means, sizes = _binned(x, y)
    if len(centres) < 5:
        return centres, means
    grid = np.linspace(centres[0], centres[-1], _GRID)
    offsets = centres - grid[:, None]  # (grid, bins)
    offsets /= _bandwidths(np.abs(offsets), sizes)[:, None]
    weights = sizes * np.maximum(1 - np.abs(offsets) ** 3, 0) ** 3
    # The weighted line's value at 0: sum w (s2 - u s1) y / (s0 s2 - s1^2), with s_j = sum w u^j.
    s0, s1, s2 = ((weights * offsets**power).sum(axis=1) for power in range(3))
    return grid, (weights * (s2[:, None] - offsets * s1[:, None])) @ means / (s0 * s2 - s1**2)


def _binned(x: Floats, y: Floats) -> tuple[Floats, Floats, Ints]:
    """The mean x, mean y and size of bins that hold about equally many rows."""
    edges = np.quantile(x[:: len(x) // _MOST_FOR_QUANTILES + 1], np.linspace(0, 1, _BINS))
    bins = np.searchsorted(edges, x)
    sizes = np.bincount(bins)
    filled = sizes > 0
    centres, means = (np.bincount(bins, values)[filled] / sizes[filled] for values in (x, y))
    return centres, means, sizes[filled]


def _bandwidths(distances: Floats, sizes: Ints) -> Floats:
    """Just past the nearest bins that hold the span's share of rows, and at least four bins."""
    nearest = np.argsort(distances, axis=1)
    enough = (np.cumsum(sizes[nearest], axis=1) >= _SPAN * sizes.sum()).argmax(axis=1)
    ordered = np.take_along_axis(distances, nearest, axis=1)
    return np.asarray(1.01 * ordered[np.arange(len(distances)), np.maximum(enough, 3)])
