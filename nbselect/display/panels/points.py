"""Choose which rows to draw, and summarise all of them."""

from collections.abc import Iterable

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.randomness import stream
from nbselect.display.wire import Payload, rounded

MOST_POINTS = 1200
_EXTREMES = 25
_BINS = 200


def thinned(n: int, measures: Iterable[Floats | None], most: int = MOST_POINTS) -> Ints:
    """All rows if they are few; else both ends of every measure, and a random sample."""
    if n <= most:
        return np.arange(n)
    ends = [np.zeros(0, dtype=np.intp)]
    for measure in measures:
        if measure is not None:
            known = np.flatnonzero(np.isfinite(measure))
            if len(known) > 2 * _EXTREMES:
                order = np.argpartition(measure[known], (_EXTREMES, -_EXTREMES))
                known = known[np.append(order[:_EXTREMES], order[-_EXTREMES:])]
            ends.append(known)
    extremes = np.unique(np.concatenate(ends))
    return np.union1d(extremes, stream("thinning").choice(n, most - len(extremes), replace=False))


def evenly(rows: Ints, most: int) -> Ints:
    """At most `most` of some ordered rows, from the first to the last."""
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), most)).round().astype(np.intp)]


def thinning_note(shown: int, n: int) -> str | None:
    if shown == n:
        return None
    return (
        f"Showing {shown:,} of {n:,} rows: the extremes and a random sample. Curves use every row."
    )


def jittered(positions: Floats, scale: Payload) -> Floats:
    spread = stream("jitter").uniform(-0.18, 0.18, len(positions)) if scale["levels"] else 0
    return rounded(positions + spread)


def smooth(x: Floats, y: Floats) -> Payload | None:
    """A local linear smooth with tricube weights over three quarters of the rows, on bins."""
    known = np.isfinite(x + y)
    x, y = x[known], y[known]
    if len(x) < 8 or np.ptp(x) <= 1e-9 * np.abs(x).max():
        return None
    bins = np.searchsorted(np.quantile(x[:: len(x) // 20_000 + 1], np.linspace(0, 1, _BINS)), x)
    sizes = np.bincount(bins)
    centres, means = (np.bincount(bins, values)[sizes > 0] / sizes[sizes > 0] for values in (x, y))
    sizes = sizes[sizes > 0]
    if len(centres) < 5:
        return {"x": rounded(centres), "y": rounded(means)}
    grid = np.linspace(centres[0], centres[-1], 50)
    offsets = centres - grid[:, None]
    order = np.argsort(np.abs(offsets), axis=1)
    enough = np.maximum((np.cumsum(sizes[order], axis=1) >= 0.75 * len(x)).argmax(axis=1), 3)
    reach = np.take_along_axis(np.abs(offsets), order, axis=1)[np.arange(len(grid)), enough]
    offsets /= 1.01 * reach[:, None]
    weights = sizes * np.maximum(1 - np.abs(offsets) ** 3, 0) ** 3
    s0, s1, s2 = ((weights * offsets**power).sum(axis=1) for power in range(3))
    fitted = (weights * (s2[:, None] - offsets * s1[:, None])) @ means / (s0 * s2 - s1**2)
    return {"x": rounded(grid), "y": rounded(fitted)}


def normal_scores(values: Floats) -> tuple[Floats, Payload]:
    """Each value's normal quantile, and a pointwise 95% envelope for them."""
    n = int(np.isfinite(values).sum())
    # R's ppoints.
    shift = 3 / 8 if n <= 10 else 1 / 2

    def quantile(ranks: Floats) -> Floats:
        return np.asarray(special.ndtri((ranks - shift) / (n + 1 - 2 * shift)))

    scores = np.full(len(values), np.nan)
    scores[np.argsort(np.where(np.isfinite(values), values, np.nan))[:n]] = quantile(
        np.arange(1, n + 1)
    )
    evenly: Floats = np.linspace(-1, 1, 60) * quantile(np.array(n))
    spaced: Floats = special.ndtr(evenly) * (n + 1 - 2 * shift) + shift
    ranks = np.clip(spaced, 1, n)
    low, high = (special.ndtri(special.betaincinv(ranks, n + 1 - ranks, p)) for p in (0.025, 0.975))
    return scores, {"x": rounded(quantile(ranks)), "lower": rounded(low), "upper": rounded(high)}
