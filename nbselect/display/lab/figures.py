"""Matplotlib figures of a simulation."""

from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nbselect._utils.errors import choose
from nbselect.display.figures.canvas import COLOURS, DASHES, GREY, draw_kind, literal, new_figure
from nbselect.display.lab.summary import best, short_names
from nbselect.simulation import Simulation
from nbselect.simulation.draws import SCHEME_LABELS


def draw(simulation: Simulation, kind: str, **options: Any) -> Figure:
    return draw_kind(_KINDS, kind, simulation, options)


def _by_candidate(simulation: Simulation, label: str) -> tuple[Figure, Axes]:
    figure, (axes,) = new_figure(3.4)
    axis, ticks = short_names(list(simulation.table.index))
    axes.set_xticks(range(len(ticks)), [literal(tick, 80 // len(ticks)) for tick in ticks])
    axes.set(xlabel=literal(axis), ylabel=label)
    return figure, axes


def _with_legend(figure: Figure) -> Figure:
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(),
        loc="outside upper center",
        ncols=4,
        frameon=False,
        fontsize=8.5,
    )
    return figure


def _decomposition(simulation: Simulation) -> Figure:
    figure, axes = _by_candidate(simulation, "Mean squared prediction error")
    table = simulation.table
    bottom = 0 * table["noise"]
    for column, colour, label in (
        ("noise", "#c9c9c9", "Irreducible error"),
        ("variance", COLOURS[0], "Variance"),
        ("bias2", COLOURS[4], "Squared bias"),
    ):
        axes.bar(range(len(table)), table[column], 0.72, bottom=bottom, color=colour, label=label)
        bottom = bottom + table[column]
    return _with_legend(figure)


def _lines(simulation: Simulation, label: str, truth: str, others: dict[str, str]) -> Figure:
    figure, axes = _by_candidate(simulation, label)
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
    return _with_legend(figure)


def _estimates(simulation: Simulation) -> Figure:
    figure = _lines(
        simulation,
        "Mean squared error",
        "prediction_error",
        {"training_error": "Training error", **SCHEME_LABELS},
    )
    figure.axes[0].set_ylim(0, 1.4 * simulation.table["prediction_error"].max())
    return figure


def _criteria(simulation: Simulation) -> Figure:
    return _lines(
        simulation,
        "−2 × log-likelihood",
        "kl",
        {"AICc": "AICc", "AIC": "AIC", "deviance": "−2 logLik"},
    )


def _curves(simulation: Simulation, models: Sequence[str] | None = None) -> Figure:
    along = simulation.along
    names = list(simulation.table.index)
    models = (
        list(dict.fromkeys([names[0], best(simulation), names[-1]]))
        if models is None
        else [choose("models", name, names) for name in models]
    )
    figure, grid = new_figure(2.9, 1, len(models), sharey=True)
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
    return _with_legend(figure)


_KINDS: dict[str, Callable[..., Figure]] = {
    "decomposition": _decomposition,
    "curves": _curves,
    "estimates": _estimates,
    "criteria": _criteria,
}
