"""Calibration plots, one for each model."""

from collections.abc import Iterable

import numpy as np

from nbselect._utils.phrases import quoted
from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.fit import Fit
from nbselect.display import plots
from nbselect.display.panels import points
from nbselect.display.panels.classes import class_probabilities
from nbselect.display.wire import Payload
from nbselect.families.domains import trials_of
from nbselect.formula.response import Response
from nbselect.inference.diagnostics.calibration import Calibration, calibration
from nbselect.models.results.prediction import ClassProbabilities

_BINS_AN_EVENT = 5
_HOW_TO_READ = (
    "Rows are binned by their fitted probability, and each bin should lie on the diagonal. "
    "These are the rows that were fitted, so a flexible model looks better than it is."
)


def calibration_plots(evaluation: Evaluation, fits: list[Fit]) -> Payload:
    classes = {fit.name: own for fit in fits if (own := class_probabilities(fit))}
    notes = [_HOW_TO_READ]
    if classes:
        y = evaluation.fit(next(iter(classes))).model.response
        events = _events(y, list(classes.values()))
        if len(events) == plots.SERIES < len(y.classes) - 1:
            notes.append(f"Of the {len(y.classes)} classes, {len(events)} are drawn.")
        binned = {name: _of_classes(own, y, events) for name, own in classes.items()}
    else:
        y = evaluation.response
        binned = {
            fit.name: {"Observed": calibration(fit.means, y.values, trials_of(y))}
            for fit in fits
            if np.isfinite(fit.means).all()
        }
    if lacking := [fit.name for fit in fits if fit.name not in binned]:
        notes.append(f"There are no such probabilities from {quoted(lacking)}.")
    return binned_plots("Calibration", "Fitted probability", binned, notes)


def binned_plots(
    title: str, label: str, binned: dict[str, dict[str, Calibration]], notes: Iterable[str | None]
) -> Payload:
    """`binned` is by model, and then by event."""
    if not binned:
        return plots.gallery(title, [], notes)
    every = [bins for own in binned.values() for bins in own.values()]
    across = plots.axis(label, *(bins.predicted for bins in every))
    up = plots.axis("Observed share", *(end for b in every for end in (b.lower, b.upper)))
    drawn = [_plot(name, across, up, own) for name, own in binned.items()]
    return plots.gallery(title, drawn, notes)


def _events(y: Response, fitted: list[ClassProbabilities]) -> dict[str, tuple[str, ...]]:
    """Each as the classes that make it up: those from a threshold on, if there is an order."""
    order = next((own.names for own in fitted if own.ordered), None)
    if order is None:
        commonest = np.sort(np.argsort(-np.bincount(y.codes), kind="stable")[: plots.SERIES])
        return {y.classes[code]: (y.classes[code],) for code in commonest}
    firsts = points.evenly(np.arange(1, len(order)), plots.SERIES)
    return {f"≥ {order[first]}": order[first:] for first in firsts}


def _of_classes(
    fitted: ClassProbabilities, y: Response, events: dict[str, tuple[str, ...]]
) -> dict[str, Calibration]:
    return {
        event: calibration(
            fitted.values[np.isin(fitted.names, members)].sum(axis=0),
            np.isin(y.classes, members)[y.codes].astype(float),
            most_bins=_BINS_AN_EVENT,
        )
        for event, members in events.items()
    }


def _plot(name: str, x: Payload, y: Payload, events: dict[str, Calibration]) -> Payload:
    layers = [plots.rule((-1, 2), (-1, 2), "Perfect calibration")]
    for series, (event, bins) in enumerate(events.items()):
        interval = "95% interval" if len(events) == 1 else None
        layers += [
            plots.ranges("whiskers", bins.predicted, bins.lower, bins.upper, series, interval),
            plots.curve("dots", bins.predicted, bins.observed, series, event),
        ]
    predicted, observed, trials = (
        np.concatenate([getattr(bins, key) for bins in events.values()])
        for key in ("predicted", "observed", "trials")
    )
    names = [
        f"{event}, bin {at + 1}" if len(events) > 1 else f"bin {at + 1}"
        for event, bins in events.items()
        for at in range(len(bins.trials))
    ]
    values = {"predicted": predicted, "observed": observed, "n": trials}
    return plots.plot(name, x, y, layers, plots.picks(predicted, observed, names, values))
