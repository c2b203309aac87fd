"""Matplotlib figures, from the numbers that the widget draws. No pyplot, so no global state."""

import inspect
import textwrap
from collections.abc import Callable
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from nbselect._utils.arrays import Bools, Floats
from nbselect._utils.errors import NbselectError, choose, quiet
from nbselect._utils.phrases import quoted
from nbselect._utils.progress import finish
from nbselect.comparison.evaluation import Evaluation
from nbselect.display.panels.fits.panel import NO_SPLIT, curves_panel
from nbselect.display.panels.model import NO_RESIDUALS, model_panel
from nbselect.display.panels.validation import validation_panel
from nbselect.display.wire import Payload

# Okabe and Ito's colours, which stay distinct with colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
DASHES = ("-", (0, (5, 2)), (0, (1.5, 1.5)), (0, (6, 2, 1.5, 2)), (0, (3, 3)), (0, (9, 2)))
GREY = "#6b6b6b"
_WIDTH = 6.5
_LINE = 0.15
_MOST_BARS = 20
_LONGEST_TEXT = 600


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


def literal(text: str, width: int = 44) -> str:
    """Wrapped, since names cut short can end up alike. Dollars would start mathematics."""
    if len(text) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT // 2]}…{text[-_LONGEST_TEXT // 2 :]}"
    return textwrap.fill(text, max(width, 4)).replace("$", r"\$")


def _lines(text: str) -> int:
    return text.count("\n") + 1


def _grow(figure: Figure, inches: float) -> None:
    figure.set_figheight(figure.get_figheight() + inches)


def _footnote(figure: Figure, notes: list[str]) -> None:
    if text := "\n".join(literal(note, 108) for note in notes):
        figure.supxlabel(text, x=0.01, ha="left", fontsize=8, color=GREY)
        _grow(figure, _LINE * _lines(text))


def _without_response(names: list[str]) -> list[str]:
    """Formulas that share their left side need not repeat it."""
    if len({name.partition(" ~ ")[0] for name in names}) > 1:
        return names
    return [name.partition(" ~ ")[2] or name for name in names]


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
    labels = [literal(name, 48) for name in _without_response(names)]
    figure, (axes,) = new_figure(1.0 + (0.14 + _LINE * max(map(_lines, labels))) * len(names))
    axes.set_yticks(range(len(names)), labels)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    return figure, axes


def _weights(evaluation: Evaluation) -> Figure:
    ranking = evaluation.ranking
    ranking.require_weights("This plot")
    leading = ranking.ranked[:_MOST_BARS]
    figure, axes = _by_model(list(ranking.candidate_set.names(leading)))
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
    unranked = np.flatnonzero(ranking.active & np.isnan(ranking.weight))
    if len(unranked):
        which = (
            f"{len(unranked):,} of the models"
            if ranking.candidate_set.is_search
            else quoted(ranking.candidate_set.names(unranked))
        )
        _footnote(figure, [f"No weight for {which}; the table's notes say why."])
    return figure


def _cv(evaluation: Evaluation) -> Figure:
    panel = validation_panel(evaluation)
    if not panel["models"]:
        raise NbselectError(" ".join(panel["notes"]))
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
    _grow(figure, 0.3)
    _footnote(figure, panel["notes"])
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
    panel = model_panel(evaluation, model)
    if panel["failure"]:
        raise NbselectError(f"Candidate {panel['name']!r} has no fit. {panel['failure']}")
    own = panel["diagnostics"]
    if own is None:
        raise NbselectError(NO_RESIDUALS)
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
    _footnote(figure, own["undrawn"])
    return figure


def _fit(evaluation: Evaluation, x: str | None = None, by: str | bool | None = None) -> Figure:
    predictors = evaluation.study.sample.predictors
    x = None if x is None else _predictor("x", x, predictors)
    split = NO_SPLIT if by is False else None if by is None else _predictor("by", by, predictors)
    panel = finish(curves_panel(evaluation, x, split), "Averaging")
    if split not in (None, panel["by"]):
        raise NbselectError(f"{split!r} is on the x axis, so it cannot also split the plot.")
    facets, scale = panel["facets"], panel["x"]
    columns = 2 if len(facets) == 4 else min(len(facets), 3)
    rows = -(-len(facets) // columns)
    # Groups can live on very different time scales.
    sharex = facets[0]["steps"] is None
    figure, grid = new_figure(0.9 + 2.4 * rows, rows, columns, sharex=sharex, sharey=True)
    for axes in grid[len(facets) :]:
        axes.set_visible(False)
    for axes, facet in zip(grid, facets, strict=False):
        _facet(axes, facet, bool(scale["levels"]))
        axes.set_title(literal(facet["title"], 72 // columns), fontsize=10)
        axes.set_ylim(panel["y"]["domain"])
        _predictor_axis(axes, scale, 72 // columns)
        axes.tick_params(labelbottom=True)
    for axes in grid[::columns]:
        axes.set_ylabel(literal(panel["y"]["label"], 32))
    _fit_legend(figure, panel)
    _footnote(figure, panel["notes"])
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
    axes, labels = figure.axes[0], [literal(n, 84) for n in _without_response(panel["models"])]
    handles: list[Any] = axes.get_lines()[: len(labels)]
    others: dict[str, Any] = {}
    for each in figure.axes:
        others |= dict(zip(*each.get_legend_handles_labels()[::-1], strict=True))
    handles += others.values()
    labels += others
    if not labels:
        return
    longest = max(len(line) for label in labels for line in label.splitlines() or [""])
    columns = min(len(labels), 96 // (8 + longest) or 1)
    figure.legend(
        handles, labels, loc="outside upper center", ncols=columns, frameon=False, fontsize=8.5
    )
    _grow(figure, 1.2 * _LINE * -(-sum(map(_lines, labels)) // columns))


def _facet(axes: Axes, facet: Payload, by_level: bool) -> None:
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
    if average := facet["average"]:
        axes.plot(
            facet["grid"],
            average["mean"],
            color="black",
            linewidth=2.2,
            zorder=1.5,
            label="Average",
        )
        if average["lower"] is not None:
            axes.fill_between(
                facet["grid"],
                average["lower"],
                average["upper"],
                color=GREY,
                alpha=0.18,
                linewidth=0,
                zorder=0,
                label="Its 95% interval",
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
            label="Kaplan-Meier",
        )


def _isolated(curve: Floats) -> Bools:
    """A line does not show a value that has no neighbour."""
    known = np.pad(np.isfinite(curve), 1)
    return np.asarray(known[1:-1] & ~known[:-2] & ~known[2:])


_KINDS: dict[str, Callable[..., Figure]] = {
    "weights": _weights,
    "cv": _cv,
    "residuals": _residuals,
    "fit": _fit,
}
