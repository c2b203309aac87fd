"""Two models side by side."""

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import counted, quoted
from nbselect._utils.progress import Task
from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.fit import Fit
from nbselect.display import wording
from nbselect.display.panels import points
from nbselect.display.panels.classes import NO_RESIDUALS, has_residuals
from nbselect.display.panels.columns import Columns
from nbselect.display.panels.model import (
    fitted_axis,
    fitted_label,
    undrawn_note,
)
from nbselect.display.panels.tests import tests_of_pair
from nbselect.display.wire import Payload, rounded
from nbselect.models.results.estimates import Diagnostics
from nbselect.resampling.losses import loss_name

_DRIVERS = 5
_MOST_CHOICES = 200
# Relative differences below this are rounding error.
_TIE = 1e-9


def pair_panel(
    evaluation: Evaluation, first: object = None, second: object = None
) -> Task[Payload]:
    response = evaluation.response
    fits, choices, notes = _chosen(evaluation, first, second)
    plotted = list(filter(has_residuals, fits))
    own = [fit.model.diagnostics() for fit in plotted]
    axes = _fitted_axes(evaluation, plotted, own)
    log_ratio, no_ratio = _log_evidence_ratio(evaluation, fits)
    cv, differences, about_cv = yield from _cv_difference(evaluation, fits)
    measures = [*(fitted for fitted, _ in axes), *(d.standardized for d in own), differences]
    shown = points.thinned(evaluation.n, measures)
    undrawn = [
        undrawn_note(evaluation.rows, d.standardized, f" of {fit.name!r}")
        for fit, d in zip(plotted, own, strict=True)
    ]
    if response.upper is not None:
        undrawn.append("A lifetime known only by its interval is drawn within that, or at its end.")
    undrawn += [NO_RESIDUALS] if len(plotted) < len(fits) else []
    return {
        "choices": choices,
        "names": [fit.name for fit in fits],
        "models": [
            {
                "name": fit.name,
                "fitted": rounded(fitted[shown]),
                "fitted_label": label,
                "standardized": rounded(d.standardized[shown]),
                "smooth": points.smooth(fitted, d.standardized),
            }
            for fit, (fitted, label), d in zip(plotted, axes, own, strict=True)
        ],
        "criterion": evaluation.ranking.criterion.name,
        "log_ratio": log_ratio,
        "tests": tests_of_pair(evaluation, *(fit.name for fit in fits)),
        "cv": cv,
        "drivers": None if differences is None else _drivers(evaluation, differences, shown),
        "response": response.label,
        "observed": rounded(response.values[shown]),
        "classes": None if response.class_values or len(response.classes) < 3 else response.classes,
        "rows": Columns(evaluation, (fit.model for fit in fits)).described(shown),
        "censored": None if response.events is None else ~response.events[shown],
        "notes": [*notes, *no_ratio, *about_cv],
        "undrawn": list(filter(None, [*undrawn, points.thinning_note(len(shown), evaluation.n)])),
    }


def _chosen(
    evaluation: Evaluation, first: object, second: object
) -> tuple[list[Fit], list[str], list[str]]:
    """Any two fitted models, by default the leaders; the names to offer; and notes."""
    ranking = evaluation.ranking
    candidate_set = evaluation.candidate_set
    asked = [evaluation.fit(name) if isinstance(name, str) else None for name in (first, second)]
    notes = [
        f"{fit.name!r} has no fit to compare. {fit.failure}" for fit in asked if fit and fit.failure
    ]
    indices = np.append(
        evaluation.order(evaluation.scores())[:_MOST_CHOICES],
        np.flatnonzero(~ranking.active)[:_MOST_CHOICES],
    )
    fitted = [
        not ranking.detailed[index].failure
        if index in ranking.detailed
        else np.isfinite(candidate_set.loglik[index])
        for index in indices.tolist()
    ]
    one, other = (fit.name if fit and not fit.failure else None for fit in asked)
    choices = list(
        dict.fromkeys([*candidate_set.names(indices[fitted]), *filter(None, (one, other))])
    )
    if len(choices) < 2:
        raise NbselectError("This view needs two models that could be fitted.")
    one = one or next(name for name in choices if name != other)
    other = other if other and other != one else next(name for name in choices if name != one)
    if excluded := [name for name in (one, other) if not ranking.active[candidate_set.index(name)]]:
        notes.append(f"Excluded from the table's weights: {quoted(excluded)}.")
    return [evaluation.fit(one), evaluation.fit(other)], choices, notes


def _fitted_axes(
    evaluation: Evaluation, fits: list[Fit], own: list[Diagnostics]
) -> list[tuple[Floats, str]]:
    """On the comparison's scale if both have means there; otherwise each on its own."""
    scale = evaluation.scale
    if any(d.predictor is None for d in own):
        means = [fit.means for fit in fits]
        if np.isfinite(means).all():
            return [(mean, fitted_label(scale.response.text)) for mean in means]
    return [fitted_axis(fit, d.predictor) for fit, d in zip(fits, own, strict=True)]


def _log_evidence_ratio(evaluation: Evaluation, fits: list[Fit]) -> tuple[float | None, list[str]]:
    ranking = evaluation.ranking
    values = [ranking.values[ranking.candidate_set.index(fit.name)] for fit in fits]
    if lacking := [fit.name for fit, value in zip(fits, values, strict=True) if np.isnan(value)]:
        return None, [
            f"No evidence ratio: there is no {ranking.criterion.name} for {quoted(lacking)}."
        ]
    one, other = (fit.model.response.measure for fit in fits)
    if one != other:
        return None, [f"No evidence ratio: {one} cannot be compared with {other}."]
    return _difference(values[1], values[0]) / 2, []


def _difference(one: float, other: float) -> float:
    return 0.0 if abs(one - other) <= _TIE * abs(one) else one - other


def _cv_difference(
    evaluation: Evaluation, fits: list[Fit]
) -> Task[tuple[Payload | None, Floats | None, list[str]]]:
    """The first's score less the second's, the same by row, and notes."""
    validation = evaluation.validation
    notes = []
    if validation is None:
        return None, None, ["Cross-validation is off."]
    if not all(fit.name in validation.names for fit in fits):
        if not evaluation.finished:
            return None, None, ["This pair is cross-validated once the table's work is finished."]
        indices = [evaluation.candidate_set.index(fit.name) for fit in fits]
        validation = evaluation.cross_validation_of(np.array(indices))
        yield from validation.run()
        notes.append("This pair was cross-validated for this view, on the table's folds.")
    scores = validation.scores
    slots = [validation.names.index(fit.name) for fit in fits]
    if not validation.finished:
        repeats = counted(validation.folds.repeats, "repeat")
        notes.append(f"Cross-validation was stopped after {scores.repeats} of {repeats}.")
    if not scores.repeats:
        return None, None, notes
    if not np.isfinite(scores.mean[slots]).all():
        for fit, slot in zip(fits, slots, strict=True):
            if not np.isfinite(scores.mean[slot]):
                notes.append(f"{fit.name!r}: {validation.note_on(slot)}")
        return None, None, notes
    loss = loss_name(scores.loss)
    cv = {
        "difference": _difference(*scores.mean[slots]),
        "se": scores.standard_error(slots[0], slots[1], evaluation.groups),
        "loss": wording.LOSS_LABELS.get(loss, wording.loss_label(evaluation)),
    }
    differences = scores.row_differences(*slots)
    if np.isnan(differences).all():
        return cv, None, [*notes, "This loss has no share for each row."]
    if np.nanmax(np.abs(differences)) <= _TIE * abs(scores.mean[slots[0]]):
        return cv, None, notes
    if unscored := int(np.isnan(differences).sum()):
        notes.append(f"No held-out loss is drawn for {counted(unscored, 'row')}, which had none.")
    return cv, differences, notes


def _drivers(evaluation: Evaluation, differences: Floats, shown: Ints) -> Payload:
    """The copies of a row that has a frequency count together, and are listed once."""
    positions = evaluation.rows.positions
    totals = np.bincount(positions, np.nan_to_num(differences))
    rows, firsts = np.unique(positions[shown], return_index=True)
    largest = np.argsort(-np.abs(totals[rows]), kind="stable")[:_DRIVERS]
    return {
        "values": rounded(differences[shown]),
        "largest": [{"at": firsts[at], "difference": totals[rows[at]]} for at in largest],
        "share": np.abs(totals[rows[largest]]).sum() / np.abs(totals).sum(),
    }
