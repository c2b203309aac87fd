"""Matplotlib figures, from the numbers that the widget draws. No pyplot, so no global state."""

import inspect
import textwrap
from collections.abc import Callable
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nbselect.display.panels.curves import NO_SPLIT, curves_panel
from nbselect.display.panels.model import model_panel
from nbselect.display.panels.validation import validation_panel
from nbselect.display.wire import Payload
from nbselect.errors import NbselectError, choose, quiet
from nbselect.evaluation import Evaluation
from nbselect.progress import finish

# Okabe and Ito's colours, which stay distinct with colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
DASHES = ("-", (0, (5, 2)), (0, (1.5, 1.5)), (0, (6, 2, 1.5, 2)), (0, (3, 3)), (0, (9, 2)))
GREY = "#6b6b6b"
_WIDTH = 6.5
_MOST_BARS = 20


class NotebookFigure(Figure):
    """Shows itself in a notebook even if pyplot has never been imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := BytesIO(), format="png", dpi=100)
        return buffer.getvalue()


def new_figure(
    height: float, rows: int = 1, columns: int = 1, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    figure = NotebookFigure(figsize=(_WIDTH, height), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).ravel())
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=9)
    return figure, axes


def literal(text: str, longest: int = 44) -> str:
    """Matplotlib would read text between dollars as mathematics."""
    return (text if len(text) <= longest else f"{text[: longest - 1]}…").replace("$", r"\$")


def draw(evaluation: Evaluation, kind: str, **options: Any) -> Figure:
    return draw_kind(_KINDS, kind, evaluation, options)


@quiet
def draw_kind(
    kinds: dict[str, Callable[..., Figure]], kind: str, subject: object, options: dict[str, Any]
) -> Figure:
    function = kinds[choose("kind", kind, kinds)]
    allowed = list(inspect.signature(function).parameters)[1:]
    if unknown := [name for name in options if name not in allowed]:
        raise NbselectError(f"plot({kind!r}) has no option {unknown[0]!r}. Its options: {allowed}.")
    return function(subject, **options)


def _by_model(names: list[str]) -> tuple[Figure, Axes]:
    if len({name.partition(" ~ ")[0] for name in names}) == 1:
        names = [name.partition(" ~ ")[2] or name for name in names]
    labels = [textwrap.fill(literal(name, 90), 48) for name in names]
    figure, (axes,) = new_figure(1.0 + (0.4 if "\n" in "".join(labels) else 0.3) * len(names))
    axes.set_yticks(range(len(names)), labels)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    return figure, axes


def _weights(evaluation: Evaluation) -> Figure:
    ranking = evaluation.ranking
    ranking.require_weights("This plot")
    leading = ranking.ranked[:_MOST_BARS]
    figure, axes = _by_model(list(ranking.pool.names(leading)))
    bars = axes.barh(range(len(leading)), ranking.weight[leading], 0.62, color=COLOURS[0])
    axes.bar_label(
        bars,
        [f"{ranking.weight[i]:.3f}  (Δ {ranking.delta[i]:.1f})" for i in leading],
        padding=4,
        fontsize=8.5,
    )
    axes.margins(x=0.4)
    more = (
        f" ({len(leading)} of {len(ranking.ranked):,} models)"
        if len(leading) < len(ranking.ranked)
        else ""
    )
    axes.set_xlabel(f"{ranking.criterion.name} weight{more}")
    return figure


def _cv(evaluation: Evaluation) -> Figure:
    panel = validation_panel(evaluation)
    figure, axes = _by_model([model["name"] for model in panel["models"]])
    at = range(len(panel["models"]))
    low, q1, mean, q3, high, training = (
        [model[key] for model in panel["models"]]
        for key in ("min", "q1", "mean", "q3", "max", "training")
    )
    axes.hlines(at, low, high, COLOURS[0], linewidth=1, label="Range of repeats")
    axes.hlines(at, q1, q3, COLOURS[0], linewidth=9, alpha=0.3, label="Quartiles")
    axes.plot(mean, at, "o", color=COLOURS[0], label="Mean")
    axes.plot(
        training, at, "D", color=COLOURS[1], fillstyle="none", markersize=5, label="Training error"
    )
    axes.set_xlabel(literal(f"Cross-validated {panel['loss']}"))
    figure.set_figheight(figure.get_figheight() + 0.3)
    figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize=8.5)
    return figure


def _scatter(axes: Axes, x: Any, y: Any, censored: Any = None, colour: str = COLOURS[0]) -> None:
    marked = np.zeros(len(x), dtype=bool) if censored is None else censored
    size, alpha = (14, 0.75) if len(x) < 300 else (7, 0.4)
    axes.scatter(x[~marked], y[~marked], size, colour, alpha=alpha, linewidths=0)
    if marked.any():
        axes.scatter(
            x[marked], y[marked], size * 1.3, GREY, marker="+", linewidths=0.8, label="Censored"
        )


def _residuals(evaluation: Evaluation, model: str | None = None) -> Figure:
    name = model or evaluation.study.pool.names(evaluation.order(evaluation.scores())[:1])[0]
    panel = model_panel(evaluation, name)
    if panel["failure"]:
        raise NbselectError(f"Candidate {name!r} has no fit. {panel['failure']}")
    own: Payload = panel["diagnostics"]
    plots = [
        ("fitted", "residual", own["fitted_label"], own["kind"], own["residual_smooth"]),
        ("score", "standardized", "Normal quantile", "Standardized residual", None),
        ("fitted", "spread", own["fitted_label"], "√|standardized residual|", own["spread_smooth"]),
        ("leverage", "standardized", "Leverage", "Standardized residual", None),
    ]
    figure, grid = new_figure(5.2, 2, 2)
    for axes, (x, y, x_label, y_label, smooth) in zip(grid, plots, strict=True):
        axes.set_visible(own[x] is not None)
        if own[x] is not None:
            _scatter(axes, own[x], own[y], own["censored"])
        if smooth:
            axes.plot(smooth["x"], smooth["y"], color=COLOURS[1], linewidth=1.5)
        axes.set(xlabel=literal(x_label), ylabel=y_label)
    for axes in (grid[0], grid[3]):
        axes.axhline(0, color=GREY, linewidth=0.6, zorder=0)
    envelope = own["envelope"]
    grid[1].fill_between(
        envelope["x"],
        envelope["lower"],
        envelope["upper"],
        color=GREY,
        alpha=0.15,
        linewidth=0,
        zorder=0,
    )
    grid[1].plot(envelope["x"], envelope["x"], color=GREY, linewidth=0.6, zorder=0)
    if own["censored"] is not None:
        grid[1].legend(frameon=False, fontsize=8.5)
    figure.suptitle(literal(panel["name"], 70), fontsize=11)
    if own["thinning"]:
        figure.supxlabel(own["thinning"], fontsize=8, color=GREY)
    return figure


def _fit(evaluation: Evaluation, x: str | None = None, by: str | bool | None = None) -> Figure:
    panel = finish(curves_panel(evaluation, x, NO_SPLIT if by is False else by), "Averaging")
    facets, scale = panel["facets"], panel["x"]
    columns = 2 if len(facets) == 4 else min(len(facets), 3)
    rows = -(-len(facets) // columns)
    figure, grid = new_figure(
        1.3 + 2.5 * rows, rows, columns, sharex=panel["y_label"] != "Survival", sharey=True
    )
    for axes in grid[len(facets) :]:
        axes.set_visible(False)
    for axes, facet in zip(grid, facets, strict=False):
        _facet(axes, facet, bool(scale["levels"]))
        axes.set_title(literal(facet["title"]), fontsize=10)
        axes.set_xlabel(literal(scale["label"]))
        if scale["levels"]:
            axes.set_xticks(
                range(len(scale["levels"])), [literal(level, 14) for level in scale["levels"]]
            )
        if scale["dates"]:
            axes.xaxis_date()
    for axes in grid[::columns]:
        axes.set_ylabel(literal(panel["y_label"]))
    handles = grid[0].get_lines()[: len(panel["models"]) + bool(facets[0]["average"])]
    labels = [*(literal(name, 34) for name in panel["models"]), "Average"][: len(handles)]
    figure.legend(
        handles,
        labels,
        loc="outside upper center",
        ncols=min(len(labels), 70 // (8 + max(map(len, labels))) or 1),
        frameon=False,
        fontsize=8.5,
    )
    if panel["notes"]:
        figure.supxlabel(literal(" ".join(panel["notes"]), 300), fontsize=8, color=GREY, wrap=True)
    return figure


def _facet(axes: Axes, facet: Payload, by_level: bool) -> None:
    for curve, colour, dashes in zip(facet["curves"], COLOURS, DASHES, strict=False):
        axes.plot(
            facet["grid"],
            curve,
            color=colour,
            linestyle=dashes,
            linewidth=1.3,
            marker="o" if by_level else "",
            markersize=4,
        )
    if average := facet["average"]:
        axes.plot(facet["grid"], average["mean"], color="black", linewidth=2.2, zorder=1.5)
        if average["lower"] is not None:
            axes.fill_between(
                facet["grid"],
                average["lower"],
                average["upper"],
                color=GREY,
                alpha=0.18,
                linewidth=0,
                zorder=0,
            )
    marks = facet["points"]
    _scatter(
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
        )


_KINDS: dict[str, Callable[..., Figure]] = {
    "weights": _weights,
    "cv": _cv,
    "residuals": _residuals,
    "fit": _fit,
}
