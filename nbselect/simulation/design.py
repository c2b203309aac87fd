"""A design at another size, or with its continuous predictors stretched."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.randomness import stream

Curve = Callable[[pd.DataFrame], Floats]
_SUBSETS_TRIED = 300
_SUBSET_CELLS = 1 << 21
_PROBED_CELLS = 6
_PROBES = 65
_ZOOMS = 4


def cell_codes(design: pd.DataFrame, columns: list[str]) -> Ints:
    if not columns:
        return np.zeros(len(design), dtype=np.intp)
    cells = design.groupby(columns, sort=False, observed=True, dropna=False)
    return np.asarray(cells.ngroup(), dtype=np.intp)


def resized(design: pd.DataFrame, continuous: list[str], n: int) -> pd.DataFrame:
    """Each cell of the discrete predictors keeps its share, and its spread of the others."""
    if n == len(design):
        return design
    strata: list[str] = []
    for name in sorted(design.columns.difference(continuous), key=lambda c: design[c].nunique()):
        if cell_codes(design, [*strata, name]).max() < n:
            strata.append(name)
    codes = cell_codes(design, strata)
    sizes = _apportioned(np.bincount(codes), n)
    cells = (_resized_cell(design[codes == c], continuous, size) for c, size in enumerate(sizes))
    return pd.concat(cells, ignore_index=True)


def _apportioned(counts: Ints, n: int) -> Ints:
    """By largest remainder, with at least one for each."""
    quota = counts * n / counts.sum()
    sizes = np.maximum(quota.astype(np.intp), 1)
    while surplus := sizes.sum() - n:
        excess = sizes - quota
        at = np.where(sizes > 1, excess, -np.inf).argmax() if surplus > 0 else excess.argmin()
        sizes[at] -= np.sign(surplus)
    return np.asarray(sizes)


def _resized_cell(cell: pd.DataFrame, continuous: list[str], size: int) -> pd.DataFrame:
    varying = [name for name in cell.columns if cell[name].nunique() > 1]
    if len(varying) > 1:
        copies, rest = divmod(size, len(cell))
        rows = np.append(np.tile(np.arange(len(cell)), copies), _balanced(cell[varying], rest))
        return cell.iloc[np.sort(rows)]
    ordered = cell.sort_values(varying) if varying else cell
    picked = ordered.iloc[((np.arange(size) + 0.5) * len(cell) / size).astype(np.intp)]
    # Replicated values, such as doses, stay the values that they are.
    if size > 1 and varying and varying[0] in continuous and cell[varying[0]].is_unique:
        return picked.assign(**{varying[0]: np.quantile(cell[varying[0]], np.linspace(0, 1, size))})
    return picked


def _balanced(cell: pd.DataFrame, size: int) -> Ints:
    """Of some random sets of rows, the one whose means and covariances are nearest the whole's."""
    if not size:
        return np.zeros(0, dtype=np.intp)
    numbers = np.column_stack([pd.factorize(cell[name], sort=True)[0] for name in cell])
    scores = np.column_stack([np.ones(len(cell)), (numbers - numbers.mean(0)) / numbers.std(0)])
    tries = int(np.clip(_SUBSET_CELLS // scores.size, 1, _SUBSETS_TRIED))
    subsets = stream("design").random((tries, len(cell))).argsort(axis=1)[:, :size]
    moments = scores[subsets].mT @ scores[subsets] / size
    misses = ((moments - scores.T @ scores / len(cell)) ** 2).sum(axis=(1, 2))
    return np.asarray(subsets[misses.argmin()])


def anchor(
    design: pd.DataFrame, name: str, cells: Ints, curves: Sequence[Curve], spread: float
) -> float | None:
    """The value about which a predictor can be stretched this far, if there is one.

    That is its mean, unless a pole or the end of a curve's domain lies beyond one edge of the
    design: that edge then stays where it is. The first curve is the truth.
    """
    values = design[name].to_numpy(dtype=float)
    low, high = values.min(), values.max()
    rows = design.iloc[np.unique(cells, return_index=True)[1][:_PROBED_CELLS]]

    def clear(curve: Curve, about: float) -> tuple[bool, ...]:
        ends = [(edge, about + spread * (edge - about)) for edge in (low, high)]
        return tuple(edge == end or _is_regular(curve, rows, name, edge, end) for edge, end in ends)

    # A basis such as cut() has no value beyond either edge, but will be built anew.
    centre = float(values.mean())
    binding = [curves[0], *(curve for curve in curves[1:] if any(clear(curve, centre)))]
    options = (about for about in (centre, low, high) if all(all(clear(c, about)) for c in binding))
    return next(options, None)


def _is_regular(curve: Curve, rows: pd.DataFrame, name: str, start: float, end: float) -> bool:
    """Zooms in on the sharpest bend: only at a pole do the values there keep growing."""
    frame = rows.iloc[np.arange(len(rows)).repeat(_PROBES)].reset_index(drop=True)
    starts = np.full(len(rows), start)
    ends = np.full(len(rows), end)
    heights = []
    for _ in range(_ZOOMS):
        grid = np.linspace(starts, ends, _PROBES, axis=1)
        try:
            values = curve(frame.assign(**{name: grid.ravel()})).reshape(grid.shape)
        except NbselectError:
            return False
        heights.append(np.abs(values).max(axis=1))
        bend = np.abs(np.diff(values, 2)).argmax(axis=1)
        starts = grid[np.arange(len(rows)), bend]
        ends = grid[np.arange(len(rows)), bend + 2]
    return bool(np.isfinite(heights).all() and (heights[-1] <= 10 * heights[0]).all())
