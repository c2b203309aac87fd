"""Calibration and ROC plots of what cross-validation predicted for a yes-or-no outcome."""

from dataclasses import dataclass

import numpy as np

from nbselect._utils.arrays import Bools, Floats
from nbselect._utils.phrases import counted, quoted
from nbselect._utils.progress import Task
from nbselect.comparison.cv_predictions import validation_of, visit_repeats
from nbselect.comparison.evaluation import Evaluation
from nbselect.display import plots, wording
from nbselect.display.panels.distributions.calibration import binned_plots
from nbselect.display.wire import Payload
from nbselect.families.domains import trials_of
from nbselect.inference.diagnostics.calibration import calibration
from nbselect.inference.diagnostics.roc import FALSE_POSITIVES, MeanRoc

# More repeats of this many rows would not move a curve, and would have to be fitted again.
_ENOUGH_ROWS = 1 << 19


def is_binomial(evaluation: Evaluation) -> bool:
    y = evaluation.response
    if y.events is not None or len(y.classes) > 2:
        return False
    return y.trials is not None or bool(((y.values == 0) | (y.values == 1)).all())


@dataclass(frozen=True, eq=False)
class HeldOutPlots:
    roc: Payload
    calibration: Payload


def held_out_plots(evaluation: Evaluation, most: int = plots.SERIES) -> Task[HeldOutPlots]:
    """Of the models at the top of the table."""
    validation = validation_of(evaluation, "A plot of held-out predictions")
    yield from evaluation.work()
    folds, y = validation.folds, evaluation.response
    order = evaluation.order(evaluation.scores())
    leading = list(evaluation.candidate_set.names(order[:most]))
    slots = {name: validation.names.index(name) for name in leading if name in validation.names}
    trials = np.broadcast_to(trials_of(y), y.values.shape)
    events, others = trials * y.values, trials * (1 - y.values)
    predicted: list[Floats] = []
    curves = {name: MeanRoc() for name in slots}
    pooled = []

    def visit(repeat: int, means: Floats, scored: Bools) -> None:
        means = means[list(slots.values())]
        predicted.append(np.where(scored, means, np.nan))
        rows = np.flatnonzero(scored)
        labels = folds.labels(range(repeat, repeat + 1), evaluation.n)[0, rows]
        usable = (np.bincount(labels, events[rows]) * np.bincount(labels, others[rows]) > 0)[labels]
        if 2 * usable.sum() < len(rows) or len(rows) == len(np.unique(labels)):
            pooled.append(repeat)
            labels, usable = 0 * labels, usable | (events[rows].any() and others[rows].any())
        rows, labels = rows[usable], labels[usable]
        by_fold = np.split(rows[np.argsort(labels, kind="stable")], np.bincount(labels).cumsum())
        for fold in filter(len, by_fold):
            for curve, own in zip(curves.values(), means, strict=True):
                curve.add(own[fold], events[fold], others[fold])

    repeats = min(max(_ENOUGH_ROWS // evaluation.n, 1), folds.repeats)
    yield from visit_repeats(validation, repeats, visit)
    curves = {name: curve for name, curve in curves.items() if np.isfinite(curve.area)}
    lacking = [name for name in leading if name not in curves]
    notes = [
        wording.question(evaluation),
        f"From the first {counted(repeats, 'repeat')}." if repeats < folds.repeats else None,
        f"There are no held-out predictions from {quoted(lacking)}." if lacking else None,
        f"{len(leading)} of {len(order):,} models are drawn." if len(order) > most else None,
    ]
    binned = {}
    # Repeats are pooled, since a row's mean over them is pushed away from its own outcome.
    for name, means in zip(slots, np.stack(predicted, axis=1), strict=True):
        if name in curves:
            seen = np.isfinite(means)
            rows = np.nonzero(seen)[1]
            weights = (trials / seen.sum(axis=0))[rows]
            binned[name] = {"Observed": calibration(means[seen], y.values[rows], weights)}
    reading = (
        "Rows are binned by the probability that they were given when held out "
        f"({folds.description}), and each bin should lie on the diagonal."
    )
    return HeldOutPlots(
        _roc(curves, folds.description, bool(pooled), notes),
        binned_plots("Held-out calibration", "Held-out probability", binned, [reading, *notes]),
    )


def _roc(curves: dict[str, MeanRoc], scheme: str, pooled: bool, notes: list[str | None]) -> Payload:
    layers = [plots.rule((0, 1), (0, 1))]
    labels = wording.without_response(list(curves))
    for series, (label, curve) in enumerate(zip(labels, curves.values(), strict=True)):
        x, y = np.append(0, FALSE_POSITIVES), np.append(0, curve.true_positives)
        layers.append(plots.curve("line", x, y, series, f"{label} (AUC {curve.area:.3f})"))
    axes = ({"label": f"{k} positive rate", "domain": (-0.02, 1.02)} for k in ("False", "True"))
    how = (
        "The folds are too small for curves of their own, so they are pooled, which lowers the "
        "AUC of a weak model."
        if pooled
        else "Each curve is the mean of the folds' own."
    )
    drawn = [plots.plot("", next(axes), next(axes), layers)] if curves else []
    notes = [f"From held-out predictions ({scheme}). {how}", *notes]
    return plots.gallery("Held-out ROC curves", drawn, notes)
