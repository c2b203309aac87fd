"""The Fits view as a figure."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.path import Path
from pandas.api.types import is_scalar

from nbselect._utils.arrays import Bools, Floats
from nbselect._utils.errors import NbselectError, choose
from nbselect._utils.phrases import quoted
from nbselect._utils.progress import finish
from nbselect.comparison.evaluation import Evaluation
from nbselect.data.values import level_label
from nbselect.display.figures.canvas import Canvas
from nbselect.display.figures.gallery import gallery_figure
from nbselect.display.figures.labels import RoomyLogLocator, literal
from nbselect.display.figures.marks import COLOURS, DASHES, GREY, scatter, shade
from nbselect.display.figures.options import among
from nbselect.display.panels.fits.choices import Choices
from nbselect.display.panels.fits.panel import MEAN, NO_SPLIT, fits_panel
from nbselect.display.wire import Payload
from nbselect.display.wording import without_response


def fit_figure(
    canvas: Canvas,
    evaluation: Evaluation,
    x: str | None = None,
    by: str | bool | None = None,
    outcome: object = None,
    models: object = None,
    at: object = None,
    log_x: bool = False,
) -> None:
    evaluation = among(evaluation, models)
    predictors = evaluation.predictors
    choices = Choices(_held(at, predictors), bool(log_x))
    by = False if by is None and canvas.room == 1 else by
    x = None if x is None else _predictor("x", x, predictors)
    split = NO_SPLIT if by is False else None if by is None else _predictor("by", by, predictors)
    label = None if outcome is None else level_label(outcome)
    panel = finish(fits_panel(evaluation, x, split, outcome=label, choices=choices), "Averaging")
    if label not in (None, panel.get("outcome")):
        classes = [name for name, _ in panel.get("outcomes", ()) if name != MEAN]
        if not classes:
            raise NbselectError("outcome is for curves of three or more classes.")
        raise NbselectError(f"outcome must be one of {quoted(classes)}, not {outcome!r}.")
    if "gallery" in panel:
        gallery_figure(canvas, panel["gallery"])
        return
    if split not in (None, panel["by"]):
        role = "held by at" if split in choices.at else "on the x axis"
        raise NbselectError(f"{split!r} is {role}, so it cannot also split the plot.")
    if (at or models is not None) and not panel["models"]:
        raise NbselectError(" ".join(panel["notes"]))
    facets = panel["facets"]
    # Groups can live on very different time scales.
    sharex = facets[0]["steps"] is None
    grid = canvas.panels(len(facets), sharex=sharex, sharey=True)
    alone = len(evaluation.ranking.ranked) == len(panel["models"]) == 1
    keys: dict[str, Any] = {}
    for axes, facet in zip(grid, facets, strict=True):
        lines = _curves(axes, facet, bool(panel["x"]["levels"]))
        keys |= _others(axes, facet, panel, alone)
        if facet["title"]:
            axes.set_title(literal(facet["title"], canvas.characters - 6), fontsize=10)
        axes.set_ylim(panel["y"]["domain"])
        _predictor_axis(axes, panel["x"], canvas.characters - 6)
        if facet["steps"] and log_x:
            axes.set_xlim(facet["grid"][0], 1.1 * facet["grid"][-1])
        axes.tick_params(labelbottom=True)
    for axes in grid[:: canvas.columns]:
        axes.set_ylabel(literal(panel["y"]["label"], 32))
    canvas.legend([*lines, *keys.values()], [*without_response(panel["models"]), *keys])
    own = (
        ["The average is of the models drawn."] if models is not None and "Average" in keys else []
    )
    canvas.footnote([*own, *panel["notes"]])


def _held(at: object, predictors: list[str]) -> dict[str, Any]:
    if at is None:
        return {}
    if not (isinstance(at, Mapping) and all(is_scalar(v) and pd.notna(v) for v in at.values())):
        raise NbselectError(f"at must give one value for each of some predictors, not {at!r:.80}.")
    return {_predictor("at", name, predictors): value for name, value in at.items()}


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
    elif log := scale.get("log"):
        RoomyLogLocator.take_over(axes, log["zero"], log["least"] if log["zero"] else 0)
        if log["zero"]:
            _break(axes, np.sqrt(log["zero"] * log["least"]))
    elif scale["dates"]:
        locator = AutoDateLocator(minticks=2, maxticks=max(characters // 8, 5))  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def _break(axes: Axes, at: float) -> None:
    place = {"transform": axes.get_xaxis_transform(), "clip_on": False, "scaley": False}
    slashes = Path([(-3, -3), (0, 3), (0, -3), (3, 3)], [Path.MOVETO, Path.LINETO] * 2)
    axes.plot([at], [0], marker=slashes, markersize=8, color="black", mew=0.8, **place)  # type: ignore[arg-type]


def _curves(axes: Axes, facet: Payload, by_level: bool) -> list[Any]:
    lines = []
    for curve, colour, dashes in zip(facet["curves"], COLOURS, DASHES, strict=False):
        marked = np.isfinite(curve) if by_level else _isolated(curve)
        lines += axes.plot(
            facet["grid"],
            curve,
            color=colour,
            linestyle=dashes,
            linewidth=1.3,
            marker="o" if marked.any() else "",
            markersize=4,
            markevery=marked.tolist(),
        )
    return lines


def _others(axes: Axes, facet: Payload, panel: Payload, alone: bool) -> dict[str, Any]:
    """Draw the average, the data and any groups' curves, and give their keys."""
    keys: dict[str, Any] = {}
    grid, average, marks, steps = (facet[key] for key in ("grid", "average", "points", "steps"))
    if average and not alone:
        (keys["Average"],) = axes.plot(grid, average["mean"], "k", linewidth=2.2, zorder=1.5)
    if average and average["lower"] is not None:
        label = "95% interval" if alone else "Its 95% interval"
        keys[label] = shade(axes, grid, average["lower"], average["upper"])
    censored = np.ones(len(marks["x"]), dtype=bool) if steps else None
    if crosses := scatter(axes, marks["x"], marks["y"], censored, GREY):
        keys["Censored"] = crosses
    if steps:
        (keys[panel["estimate"]],) = axes.step(
            steps["x"], steps["y"], where="post", color=GREY, linewidth=1, zorder=1
        )
    if faint := facet.get("faint"):
        (keys[panel["faint"]],) = axes.plot(
            faint["x"],
            faint["y"],
            color=GREY,
            alpha=0.5,
            linewidth=0.6,
            marker="_" if _isolated(faint["y"]).any() else "",
            markevery=_isolated(faint["y"]).tolist(),
            zorder=0.5,
        )
    return keys


def _isolated(curve: Floats) -> Bools:
    """A line does not show a value that has no neighbour."""
    known = np.pad(np.isfinite(curve), 1)
    return np.asarray(known[1:-1] & ~known[:-2] & ~known[2:])
