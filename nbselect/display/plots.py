"""Plots as data, which the page (js/src/chart/Gallery.tsx) and matplotlib both draw."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.display.wire import Payload, rounded

Look = int | Literal["plain", "rule", "smooth"]
"""A series' number, or the part that a mark plays."""

SERIES = 6


def curve(
    mark: Literal["line", "dots"], x: Floats, y: Floats, look: Look, label: str | None = None
) -> Payload:
    return {"mark": mark, "look": look, "label": label, "x": rounded(x), "y": rounded(y)}


def ranges(
    mark: Literal["band", "bars", "whiskers"],
    x: Floats,
    lower: Floats,
    upper: Floats,
    look: Look,
    label: str | None = None,
) -> Payload:
    """Bars stand at evenly spaced `x`."""
    ends = {"lower": rounded(lower), "upper": rounded(upper)}
    return {"mark": mark, "look": look, "label": label, "x": rounded(x), **ends}


def rule(x: Sequence[float], y: Sequence[float], label: str | None = None) -> Payload:
    return curve("line", np.array(x, dtype=float), np.array(y, dtype=float), "rule", label)


def axis(label: str, *values: Floats, from_zero: bool = False) -> Payload:
    """Wide enough for all the values."""
    known = np.concatenate([part[np.isfinite(part)] for part in values])
    low, high = (known.min(), known.max()) if len(known) else (0.0, 1.0)
    margin = 0.05 * (high - low if high - low > 1e-9 * abs(high) else abs(high) or 1)
    return {"label": label, "domain": (0 if from_zero else low - margin, high + margin)}


def picks(x: Floats, y: Floats, names: Iterable[str], values: Mapping[str, Floats]) -> Payload:
    """Points that show their name and some numbers when the pointer or the keys reach them."""
    columns = [
        {"name": name, "values": [f"{v:,.0f}" if abs(v) >= 1e3 else f"{v:.3g}" for v in numbers]}
        for name, numbers in values.items()
    ]
    return {"x": rounded(x), "y": rounded(y), "rows": {"labels": list(names), "columns": columns}}


def plot(
    title: str, x: Payload, y: Payload, layers: list[Payload], picked: Payload | None = None
) -> Payload:
    return {"title": title, "x": x, "y": y, "layers": layers, "picks": picked}


def gallery(
    title: str, plots: list[Payload], notes: Iterable[str | None], *, in_pairs: bool = False
) -> Payload:
    """Plots that share a legend."""
    columns = 2 if in_pairs else None
    return {"title": title, "plots": plots, "notes": list(filter(None, notes)), "columns": columns}
