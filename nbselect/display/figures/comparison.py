"""The figures of a comparison."""

from collections.abc import Callable
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import quoted
from nbselect._utils.progress import finish
from nbselect.comparison.evaluation import Evaluation
from nbselect.display.figures.canvas import Canvas, Kinds, draw_kind
from nbselect.display.figures.effects import effects_figure
from nbselect.display.figures.fits import fit_figure
from nbselect.display.figures.gallery import gallery_figure
from nbselect.display.figures.labels import literal
from nbselect.display.figures.marks import COLOURS, GREY, scatter, shade
from nbselect.display.figures.options import among
from nbselect.display.figures.rows import (
    cv_figure,
    forest_figure,
    importance_figure,
    weights_figure,
)
from nbselect.display.panels import multilevel
from nbselect.display.panels.classes import NO_RESIDUALS
from nbselect.display.panels.distributions.views import VIEWS, suitable
from nbselect.display.panels.fits.panel import distributions_of, leading_fits
from nbselect.display.panels.held_out import held_out_plots, is_binomial
from nbselect.display.panels.model import model_panel
from nbselect.display.plots import SERIES, axis
from nbselect.display.wire import Payload
from nbselect.models.model import Model


def draw(evaluation: Evaluation, kind: str, **options: Any) -> Figure:
    return draw_kind(_KINDS, kind, evaluation, options)


def _multilevel(
    build: Callable[[Model], Payload | None],
    what: str,
    canvas: Canvas,
    evaluation: Evaluation,
    model: str | None = None,
) -> None:
    """By default, of the best model that has any."""
    fits = leading_fits(evaluation)[0] if model is None else [evaluation.fit(model)]
    for fit in fits:
        if gallery := build(fit.model):
            if not gallery["plots"]:
                raise NbselectError(f"Candidate {fit.name!r}: {' '.join(gallery['notes'])}")
            notes = [f"From {fit.name!r}.", *gallery["notes"]]
            gallery_figure(canvas, gallery | {"notes": notes})
            return
    raise NbselectError(f"There are no {what} in {quoted(fit.name for fit in fits)}.")


def _residuals(canvas: Canvas, evaluation: Evaluation, model: str | None = None) -> None:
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
    plots = [plot for plot in plots if own[plot[0]] is not None]
    # One plot's room goes to the most telling.
    plots = plots[: canvas.room]
    grid = canvas.panels(len(plots), 5.2, 2)
    for axes, (x, y, x_label, y_label, smooth) in zip(grid, plots, strict=True):
        crosses = scatter(axes, own[x], own[y], own["censored"])
        if smooth:
            axes.plot(smooth["x"], smooth["y"], color=COLOURS[1], linewidth=1.5)
        axes.set(xlabel=literal(x_label, canvas.characters - 4), ylabel=y_label)
        axes.set_xlim(axis(x_label, own[x], from_zero=x == "leverage")["domain"])
        if x == "score":
            envelope = own["envelope"]
            shade(axes, envelope["x"], envelope["lower"], envelope["upper"])
            axes.plot(envelope["x"], envelope["x"], color=GREY, linewidth=0.6, zorder=0)
            if crosses:
                axes.legend(frameon=False, fontsize=8.5)
        elif y != "spread":
            axes.axhline(0, color=GREY, linewidth=0.6, zorder=0)
    canvas.title(panel["name"])
    canvas.footnote(own["undrawn"])


def _distributions(
    kind: str,
    canvas: Canvas,
    evaluation: Evaluation,
    model: str | None = None,
    models: object = None,
) -> None:
    """Of the named models, or else of as many leading ones as there is room for."""
    named = models if model is None else model
    evaluation = among(evaluation, named)
    most = SERIES if named is not None or kind == "density" else min(canvas.room or SERIES, SERIES)
    if kind == "calibration" and evaluation.validation and is_binomial(evaluation):
        held = finish(held_out_plots(evaluation, most), "Cross-validating")
        gallery_figure(canvas, held.calibration, square=True)
        return
    fits, failed = leading_fits(evaluation)
    if kind not in suitable(evaluation, fits):
        raise NbselectError(f"plot({kind!r}) needs {VIEWS[kind].needs}.")
    gallery = distributions_of(evaluation, kind, fits[:most], failed)
    gallery_figure(canvas, gallery, square=kind == "calibration")


def _roc(
    canvas: Canvas, evaluation: Evaluation, model: str | None = None, models: object = None
) -> None:
    if not is_binomial(evaluation):
        raise NbselectError(
            f"plot('roc') needs yes-or-no outcomes, which {evaluation.response.text} is not."
        )
    evaluation = among(evaluation, models if model is None else model)
    gallery_figure(canvas, finish(held_out_plots(evaluation), "Cross-validating").roc, square=True)


_KINDS: Kinds = {
    "weights": weights_figure,
    "cv": cv_figure,
    "importance": importance_figure,
    "coefficients": forest_figure,
    "forest": forest_figure,
    "effects": effects_figure,
    "residuals": _residuals,
    "fit": fit_figure,
    "roc": _roc,
    "random_effects": partial(_multilevel, multilevel.group_effects, "random effects"),
    "smooths": partial(_multilevel, multilevel.smooths, "smooths"),
    **{kind: partial(_distributions, kind) for kind in VIEWS},
}
