"""Matplotlib figures of a simulation."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nbselect._utils.errors import choose
from nbselect.display.figures.canvas import Canvas, Kinds, draw_kind
from nbselect.display.figures.labels import literal
from nbselect.display.figures.marks import COLOURS, DASHES, GREY
from nbselect.display.lab.summary import best, short_names
from nbselect.simulation import Simulation
from nbselect.simulation.draws import SCHEME_LABELS


def draw(simulation: Simulation, kind: str, **options: Any) -> Figure:
    return draw_kind(_KINDS, kind, simulation, options)


def _by_candidate(canvas: Canvas, simulation: Simulation, label: str) -> Axes:
    (axes,) = canvas.panels(height=3.2)
    axis, ticks = short_names(list(simulation.table.index))
    axes.set_xticks(range(len(ticks)), [literal(tick, 80 // len(ticks)) for tick in ticks])
    axes.set(xlabel=literal(axis), ylabel=label)
    return axes


def _decomposition(canvas: Canvas, simulation: Simulation) -> None:
    axes = _by_candidate(canvas, simulation, "Mean squared prediction error")
    table = simulation.table
    bottom = 0 * table["noise"]
    for column, colour, label in (
        ("noise", "#c9c9c9", "Irreducible error"),
        ("variance", COLOURS[0], "Variance"),
        ("bias2", COLOURS[4], "Squared bias"),
    ):
        axes.bar(range(len(table)), table[column], 0.72, bottom=bottom, color=colour, label=label)
        bottom = bottom + table[column]
    canvas.legend_of(canvas.axes[0])


def _lines(
    canvas: Canvas, simulation: Simulation, label: str, truth: str, others: dict[str, str]
) -> None:
    axes = _by_candidate(canvas, simulation, label)
    table = simulation.table
    axes.plot(
        table[truth].to_numpy(), "o-", color="black", linewidth=2.2, markersize=4, label="True"
    )
    for (column, name), colour, dashes in zip(others.items(), COLOURS, DASHES, strict=False):
        axes.plot(
            table[column].to_numpy(),
            color=colour,
            linestyle=dashes,
            marker="o",
            markersize=3,
            label=name,
        )
    canvas.legend_of(canvas.axes[0])


def _estimates(canvas: Canvas, simulation: Simulation) -> None:
    _lines(
        canvas,
        simulation,
        "Mean squared error",
        "prediction_error",
        {"training_error": "Training error", **SCHEME_LABELS},
    )
    canvas.axes[0].set_ylim(0, 1.4 * simulation.table["prediction_error"].max())


def _criteria(canvas: Canvas, simulation: Simulation) -> None:
    _lines(
        canvas,
        simulation,
        "−2 × log-likelihood",
        "kl",
        {"AICc": "AICc", "AIC": "AIC", "deviance": "−2 logLik"},
    )


def _curves(canvas: Canvas, simulation: Simulation, models: Sequence[str] | None = None) -> None:
    along = simulation.along
    names = list(simulation.table.index)
    models = (
        list(dict.fromkeys([names[0], best(simulation), names[-1]]))
        if models is None
        else [choose("models", name, names) for name in models]
    )
    grid = canvas.panels(len(models), 2.7, len(models), sharey=True)
    for axes, name in zip(grid, models, strict=True):
        axes.scatter(*along.sample, 6, GREY, alpha=0.35, linewidths=0, label="One data set")
        axes.set_ylim(axes.get_ylim())
        singles = axes.plot(
            along.x, along.curves[name].T, color=COLOURS[0], linewidth=0.6, alpha=0.45
        )
        singles[0].set_label("Single fits")
        axes.plot(along.x, along.truth, color="black", linewidth=1.8, label="Truth")
        axes.plot(
            along.x, along.mean[name], color=COLOURS[1], linestyle=DASHES[1], label="Mean fit"
        )
        axes.set_title(literal(name), fontsize=10)
        axes.set_xlabel(literal(along.name) + (f"\nat {literal(along.held)}" if along.held else ""))
    grid[0].set_ylabel(literal(along.response))
    canvas.legend_of(canvas.axes[0])


_KINDS: Kinds = {
    "decomposition": _decomposition,
    "curves": _curves,
    "estimates": _estimates,
    "criteria": _criteria,
}
