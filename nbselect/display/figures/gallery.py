"""Draw the plots that `display.plots` describes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nbselect._utils.errors import NbselectError
from nbselect.display.figures.canvas import Canvas
from nbselect.display.figures.labels import literal
from nbselect.display.figures.marks import COLOURS, DASHES, GREY
from nbselect.display.wire import Payload
from nbselect.display.wording import without_response

_NAMED_COLOURS = {"plain": GREY, "rule": GREY, "smooth": COLOURS[1]}
_SQUARE = 4.4  # inches


def gallery_figure(canvas: Canvas, gallery: Payload, *, square: bool = False) -> None:
    """`square` suits a lone plot whose axes have the same units."""
    plots = gallery["plots"]
    if not plots:
        raise NbselectError(" ".join(gallery["notes"]))
    size: dict[str, Any] = {"height": 4.0, "width": _SQUARE} if square and len(plots) == 1 else {}
    grid = canvas.panels(len(plots), columns=gallery["columns"], **size)
    keys: dict[str, Any] = {}
    titles = without_response([plot["title"] for plot in plots])
    for axes, plot, title in zip(grid, plots, titles, strict=True):
        for layer in plot["layers"]:
            drawn = _draw(axes, layer)
            keys |= {layer["label"]: drawn} if layer["label"] else {}
        if title:
            axes.set_title(literal(title, canvas.characters - 4), fontsize=9.5)
        axes.set(xlim=plot["x"]["domain"], ylim=plot["y"]["domain"])
        _label(axes.xaxis, plot["x"], canvas.characters - 8)
        _label(axes.yaxis, plot["y"], 24)
    canvas.legend(list(keys.values()), list(keys))
    canvas.footnote(gallery["notes"])


def _draw(axes: Axes, layer: Payload) -> Any:
    look, mark, x = layer["look"], layer["mark"], layer["x"]
    colour = COLOURS[look] if isinstance(look, int) else _NAMED_COLOURS[look]
    if mark == "line":
        dashes = DASHES[look] if isinstance(look, int) else "-"
        width = 0.6 if look == "rule" else 1.3
        return axes.plot(x, layer["y"], color=colour, linestyle=dashes, linewidth=width)[0]
    if mark == "dots":
        return axes.scatter(
            x, layer["y"], 13 if len(x) < 100 else 5, colour, linewidths=0, zorder=3
        )
    lower, upper = layer["lower"], layer["upper"]
    if mark == "whiskers":
        return axes.vlines(x, lower, upper, colour, linewidth=0.9, alpha=0.55)
    if mark == "bars":
        width = 0.92 * (x[1] - x[0])
        return axes.bar(x, upper - lower, width, lower, color=colour, alpha=0.38, linewidth=0)
    return axes.fill_between(x, lower, upper, color=colour, alpha=0.18, linewidth=0, zorder=0)


def _label(axis: Any, scale: Payload, characters: int) -> None:
    """Ticks that would crowd an earlier one are left out."""
    axis.set_label_text(literal(scale["label"], characters + 8), fontsize=9.5)
    if "ticks" not in scale:
        return
    per_unit = characters / np.ptp(scale["domain"])
    kept: dict[float, str] = {}
    for at, text in scale["ticks"]:
        gaps = (abs(at - place) * per_unit - len(text + other) / 2 for place, other in kept.items())
        if min(gaps, default=1) >= 0.5:
            kept[at] = text
    axis.set_ticks(list(kept), [literal(text) for text in kept.values()])
