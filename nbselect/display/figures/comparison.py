"""The figures of a comparison."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import quoted
from nbselect.comparison.evaluation import Evaluation
from nbselect.display.figures.canvas import (
    COLOURS,
    GREY,
    LINE_HEIGHT,
    draw_kind,
    footnote,
    grow,
    line_count,
    literal,
    new_figure,
    scatter,
    shade,
    without_response,
)
from nbselect.display.figures.fits import fit_figure
from nbselect.display.figures.gallery import gallery_figure
from nbselect.display.panels import multilevel
from nbselect.display.panels.classes import NO_RESIDUALS
from nbselect.display.panels.distributions.views import VIEWS, suitable
from nbselect.display.panels.fits.panel import distributions_of, leading_fits
from nbselect.display.panels.model import model_panel
from nbselect.display.panels.validation import validation_panel
from nbselect.display.wire import Payload
from nbselect.models.model import Model

_MOST_BARS = 20
_MOST_NAMED = 5


def draw(evaluation: Evaluation, kind: str, **options: Any) -> Figure:
    return draw_kind(_KINDS, kind, evaluation, options)


def _by_model(names: list[str]) -> tuple[Figure, Axes]:
    labels = [literal(name, 48) for name in without_response(names)]
    figure, (axes,) = new_figure(
        1.0 + (0.14 + LINE_HEIGHT * max(map(line_count, labels))) * len(names)
    )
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
            if len(unranked) > _MOST_NAMED
            else quoted(ranking.candidate_set.names(unranked))
        )
        footnote(figure, [f"No weight for {which}; the table's notes say why."])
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
    grow(figure, 0.3)
    footnote(figure, panel["notes"])
    figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize=8.5)
    return figure


def _effects(
    build: Callable[[Model], Payload | None],
    what: str,
    evaluation: Evaluation,
    model: str | None = None,
) -> Figure:
    """By default, of the best model that has any."""
    fits = leading_fits(evaluation)[0] if model is None else [evaluation.fit(model)]
    for fit in fits:
        if gallery := build(fit.model):
            if not gallery["plots"]:
                raise NbselectError(f"Candidate {fit.name!r}: {' '.join(gallery['notes'])}")
            return gallery_figure(gallery | {"notes": [f"From {fit.name!r}.", *gallery["notes"]]})
    raise NbselectError(f"There are no {what} in {quoted(fit.name for fit in fits)}.")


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
            scatter(axes, own[x], own[y], own["censored"])
        if smooth:
            axes.plot(smooth["x"], smooth["y"], color=COLOURS[1], linewidth=1.5)
        axes.set(xlabel=literal(x_label), ylabel=y_label)
    for axes in (grid[0], grid[3]):
        axes.axhline(0, color=GREY, linewidth=0.6, zorder=0)
    envelope = own["envelope"]
    shade(grid[1], envelope["x"], envelope["lower"], envelope["upper"])
    grid[1].plot(envelope["x"], envelope["x"], color=GREY, linewidth=0.6, zorder=0)
    if own["censored"] is not None:
        grid[1].legend(frameon=False, fontsize=8.5)
    figure.suptitle(literal(panel["name"], 70), fontsize=11)
    footnote(figure, own["undrawn"])
    return figure


def _distributions(kind: str, evaluation: Evaluation, model: str | None = None) -> Figure:
    """Of one model, or else of the leading ones."""
    fits, failed = leading_fits(evaluation) if model is None else ([evaluation.fit(model)], [])
    view = VIEWS[kind]
    if kind not in suitable(evaluation, fits):
        raise NbselectError(f"plot({kind!r}) needs {view.needs}.")
    if model is None:
        return gallery_figure(distributions_of(evaluation, kind, fits, failed))
    return gallery_figure(view.build(evaluation, fits))


_KINDS: dict[str, Callable[..., Figure]] = {
    "weights": _weights,
    "cv": _cv,
    "residuals": _residuals,
    "fit": fit_figure,
    "random_effects": partial(_effects, multilevel.group_effects, "random effects"),
    "smooths": partial(_effects, multilevel.smooths, "smooths"),
    **{kind: partial(_distributions, kind) for kind in VIEWS},
}
