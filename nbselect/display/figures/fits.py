"""The Fits view as a figure."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from nbselect._utils.arrays import Bools, Floats
from nbselect._utils.errors import NbselectError, choose
from nbselect._utils.phrases import quoted
from nbselect._utils.progress import finish
from nbselect.comparison.evaluation import Evaluation
from nbselect.data.values import level_label
from nbselect.display.figures.canvas import (
    COLOURS,
    DASHES,
    GREY,
    footnote,
    legend_above,
    literal,
    new_grid,
    scatter,
    shade,
    without_response,
)
from nbselect.display.figures.gallery import gallery_figure
from nbselect.display.panels.fits.panel import MEAN, NO_SPLIT, fits_panel
from nbselect.display.wire import Payload


def fit_figure(
    evaluation: Evaluation,
    x: str | None = None,
    by: str | bool | None = None,
    outcome: object = None,
) -> Figure:
    predictors = evaluation.predictors
    x = None if x is None else _predictor("x", x, predictors)
    split = NO_SPLIT if by is False else None if by is None else _predictor("by", by, predictors)
    label = None if outcome is None else level_label(outcome)
    panel = finish(fits_panel(evaluation, x, split, outcome=label), "Averaging")
    if label not in (None, panel.get("outcome")):
        classes = [name for name, _ in panel.get("outcomes", ()) if name != MEAN]
        if not classes:
            raise NbselectError("outcome is for curves of three or more classes.")
        raise NbselectError(f"outcome must be one of {quoted(classes)}, not {outcome!r}.")
    if "gallery" in panel:
        return gallery_figure(panel["gallery"])
    if split not in (None, panel["by"]):
        raise NbselectError(f"{split!r} is on the x axis, so it cannot also split the plot.")
    facets = panel["facets"]
    scale = panel["x"]
    # Groups can live on very different time scales.
    sharex = facets[0]["steps"] is None
    figure, grid, columns = new_grid(len(facets), sharex=sharex, sharey=True)
    for axes, facet in zip(grid, facets, strict=False):
        _facet(axes, facet, bool(scale["levels"]), panel.get("estimate"))
        if faint := facet.get("faint"):
            _faint(axes, faint, literal(panel["faint"]))
        axes.set_title(literal(facet["title"], 72 // columns), fontsize=10)
        axes.set_ylim(panel["y"]["domain"])
        _predictor_axis(axes, scale, 72 // columns)
        axes.tick_params(labelbottom=True)
    for axes in grid[::columns]:
        axes.set_ylabel(literal(panel["y"]["label"], 32))
    _fit_legend(figure, panel)
    footnote(figure, panel["notes"])
    return figure


def _predictor(argument: str, value: object, predictors: list[str]) -> str:
    if not predictors:
        raise NbselectError(f"The models have no predictor, so {argument} cannot be {value!r}.")
    return str(value) if value in predictors else choose(argument, value, predictors)


def _predictor_axis(axes: Axes, scale: Payload, characters: int) -> None:
    axes.set_xlabel(literal(scale["label"], characters))
    if levels := scale["levels"]:
        upright = (1 + max(map(len, levels))) * len(levels) <= characters
        every = 1 if upright else -(-2 * len(levels) // characters)
        labels = [literal(level, characters if upright else 24) for level in levels[::every]]
        axes.set_xticks(range(0, len(levels), every), labels, rotation=0 if upright else 90)
        axes.set_xlim(-0.5, len(levels) - 0.5)
    elif scale["dates"]:
        locator = AutoDateLocator(minticks=2, maxticks=max(characters // 8, 5))  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def _fit_legend(figure: Figure, panel: Payload) -> None:
    axes = figure.axes[0]
    labels = [literal(n, 84) for n in without_response(panel["models"])]
    handles: list[Any] = axes.get_lines()[: len(labels)]
    others: dict[str, Any] = {}
    for each in figure.axes:
        others |= dict(zip(*each.get_legend_handles_labels()[::-1], strict=True))
    handles += others.values()
    legend_above(figure, handles, [*labels, *others])


def _facet(axes: Axes, facet: Payload, by_level: bool, estimate: str | None) -> None:
    for curve, colour, dashes in zip(facet["curves"], COLOURS, DASHES, strict=False):
        marked = np.isfinite(curve) if by_level else _isolated(curve)
        axes.plot(
            facet["grid"],
            curve,
            color=colour,
            linestyle=dashes,
            linewidth=1.3,
            marker="o" if marked.any() else "",
            markersize=4,
            markevery=marked.tolist(),
        )
    if facet["average"]:
        _average(axes, facet["grid"], facet["average"])
    marks = facet["points"]
    scatter(
        axes,
        marks["x"],
        marks["y"],
        np.ones(len(marks["x"]), dtype=bool) if facet["steps"] else None,
        GREY,
    )
    if facet["steps"]:
        axes.step(
            facet["steps"]["x"],
            facet["steps"]["y"],
            where="post",
            color=GREY,
            linewidth=1,
            zorder=1,
            label=estimate,
        )


def _faint(axes: Axes, lines: Payload, label: str) -> None:
    axes.plot(
        lines["x"],
        lines["y"],
        color=GREY,
        alpha=0.5,
        linewidth=0.6,
        marker="_" if _isolated(lines["y"]).any() else "",
        markevery=_isolated(lines["y"]).tolist(),
        zorder=0.5,
        label=label,
    )


def _average(axes: Axes, grid: Floats, average: Payload) -> None:
    axes.plot(grid, average["mean"], color="black", linewidth=2.2, zorder=1.5, label="Average")
    if average["lower"] is not None:
        shade(axes, grid, average["lower"], average["upper"], "Its 95% interval")


def _isolated(curve: Floats) -> Bools:
    """A line does not show a value that has no neighbour."""
    known = np.pad(np.isfinite(curve), 1)
    return np.asarray(known[1:-1] & ~known[:-2] & ~known[2:])
