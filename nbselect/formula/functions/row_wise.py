"""Tell whether a function's value in one row depends on the other rows, by trying it on subsets."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.randomness import stream

NOT_ROW_WISE = (
    "its value in one row depends on the other rows, so it cannot be carried to new ones. "
    "Make it a column of the data, or write it with mean(), sd(), scale() or cut(), which "
    "remember the fitted rows."
)
_MOST_ROWS = 64


def sample_of(n: int) -> Ints:
    """Up to half of the rows, in their order, on which a function may well insist."""
    size = max(min(n // 2, _MOST_ROWS), 1)
    return np.sort(stream("probes").choice(n, size, replace=False))


def dependence(
    on_rows: Callable[[Ints], Any], whole: Any, inputs: Iterable[Any], slack: float = 0.0
) -> Bools:
    """For each column of `whole`, whether `on_rows` gives other values for some subset.

    A function that fails on every subset depends on the rows too.
    """
    worked = len(whole) == 1
    for rows in _subsets(len(whole), [*inputs, whole]):
        try:
            part = on_rows(rows)
        except Exception:
            continue
        worked = True
        if (found := differences(part, whole, rows, slack=slack)).any():
            return found
    return np.full(whole[0:1].size, not worked)


def differences(
    found: Any, whole: Any, rows: Ints | slice = slice(None), slack: float = 0.0
) -> Bools:
    """For each column, whether `found` is not those rows of `whole`, give or take `slack`."""
    whole = whole.reshape(len(whole), -1)
    expected = whole[rows]
    if np.size(found) != expected.size:
        return np.ones(whole.shape[1], dtype=bool)
    found = np.reshape(found, expected.shape)
    same = found == expected
    if found.dtype == expected.dtype == float:
        # Loose enough for a numerical solver, whose steps follow the rows.
        finite = np.nan_to_num(whole[:: 1 + len(whole) // _MOST_ROWS], posinf=0, neginf=0)
        centre = np.median(finite, axis=0)
        spread = np.abs(expected - centre) + np.median(np.abs(finite - centre), axis=0)
        tolerance = np.nan_to_num(1e-5 * spread + 1e-10 * np.abs(expected), posinf=0) + slack
        same |= (np.abs(found - expected) <= tolerance) | (np.isnan(found) & np.isnan(expected))
    return np.asarray(~same.all(axis=0))


def _subsets(n: int, columns: list[Any]) -> Iterator[Ints]:
    if n == 1:
        return
    yield sample_of(n)
    # Caps, ranks and thresholds show at the extremes, and running totals at the end.
    size = min(2, n - 1)
    yield np.arange(size)
    yield np.arange(n - size, n)
    for column in columns:
        if column.ndim == 1 and column.dtype.kind in "biuf":
            order = np.argpartition(column, [size - 1, n - size])
            yield np.sort(order[:size])
            yield np.sort(order[-size:])


def line_through(x: Floats, y: Any) -> tuple[float, float, float] | None:
    """A point (x, y) and the slope, if all the points lie on one line."""
    if np.shape(y) != x.shape or y.dtype != float or not np.ptp(x) > 0:
        return None
    low, high = x.argmin(), x.argmax()
    slope = (y[high] - y[low]) / (x[high] - x[low])
    misses = np.abs(y[low] + slope * (x - x[low]) - y)
    return (x[low], y[low], slope) if misses.max() < 1e-10 * np.ptp(y) else None


def always_linear(function: Callable[[Floats], Any], x: Floats) -> bool:
    """Ranks of evenly spaced values, or a cap that none reaches, are a line only by chance."""
    uneven = x.min() + np.ptp(x) * stream("probes").random(4 * _MOST_ROWS) ** 3
    outlying = np.append(uneven, x.mean() + np.ptp(x) * np.array([-1e3, 1e3]))
    try:
        return all(line_through(probe, function(probe)) for probe in (uneven, outlying))
    except Exception:
        return False
