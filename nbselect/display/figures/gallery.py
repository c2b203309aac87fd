"""Draw the plots that `display.plots` describes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nbselect.display.figures.canvas import (
    COLOURS,
    DASHES,
    GREY,
    footnote,
    legend_above,
    literal,
    new_grid,
    without_response,
)
from nbselect.display.wire import Payload

_NAMED_COLOURS = {"plain": GREY, "rule": GREY, "smooth": COLOURS[1]}
_CHARACTERS = 76  # Across the figure.


def gallery_figure(gallery: Payload) -> Figure:
    plots = gallery["plots"]
    figure, grid, columns = new_grid(len(plots), gallery["columns"])
    keys: dict[str, Any] = {}
    titles = without_response([plot["title"] for plot in plots])
    for axes, plot, title in zip(grid, plots, titles, strict=True):
        for layer in plot["layers"]:
            drawn = _draw(axes, layer)
            keys |= {layer["label"]: drawn} if layer["label"] else {}
        axes.set_title(literal(title, _CHARACTERS // columns), fontsize=9.5)
        axes.set(xlim=plot["x"]["domain"], ylim=plot["y"]["domain"])
        _label(axes.xaxis, plot["x"], _CHARACTERS // columns - 8)
        _label(axes.yaxis, plot["y"], 40)
    legend_above(figure, list(keys.values()), [literal(label, 84) for label in keys])
    footnote(figure, gallery["notes"])
    return figure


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
