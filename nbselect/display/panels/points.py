"""Choose which rows to draw, and summarise all of them."""

from collections.abc import Iterable

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.randomness import stream
from nbselect.display.wire import Payload, rounded
from nbselect.inference.diagnostics.quantiles import normal_envelope
from nbselect.inference.diagnostics.smoothing import local_linear

MOST_POINTS = 1200
_EXTREMES = 25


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


def by_normal_score(scores: Floats, most: int) -> Ints:
    """At most `most` of some rising scores, evenly along their axis: nearly all in the tails."""
    if len(scores) <= most:
        return np.arange(len(scores))
    return np.unique(np.searchsorted(scores, np.linspace(scores[0], scores[-1], most)))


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
    curve = local_linear(x, y)
    return None if curve is None else {"x": rounded(curve[0]), "y": rounded(curve[1])}


def envelope(values: Floats) -> Payload:
    """Of a normal Q-Q plot."""
    scores, lower, upper = normal_envelope(int(np.isfinite(values).sum()))
    return {"x": rounded(scores), "lower": rounded(lower), "upper": rounded(upper)}
