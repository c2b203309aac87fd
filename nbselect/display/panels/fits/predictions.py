"""The models' means and their average at new rows, and the reason for any that are missing."""

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import quoted
from nbselect._utils.progress import Task
from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.fit import Fit
from nbselect.data.table import Table
from nbselect.inference.averaging.moments import with_weight
from nbselect.inference.averaging.predictions import averaged_predictions
from nbselect.models.results.prediction import Prediction

_NEGLIGIBLE = 1e-4


def model_means(
    evaluation: Evaluation, fits: list[Fit], table: Table, outcome: str | None
) -> tuple[dict[str, Floats], list[str]]:
    """The means of the models that have any here, and why the others, or some rows, have none."""
    curves: dict[str, Floats] = {}
    reasons: dict[tuple[str, str], list[str]] = {}
    for fit in fits:
        mean, reason = _mean(evaluation, fit, table, outcome)
        if np.isfinite(mean).any():
            curves[fit.name] = mean
        if not np.isfinite(mean).all():
            lack = "Gaps in" if fit.name in curves else "No curve for"
            reasons.setdefault((lack, reason), []).append(fit.name)
    return curves, [f"{lack} {quoted(names)}: {why}" for (lack, why), names in reasons.items()]


def _mean(
    evaluation: Evaluation, fit: Fit, table: Table, outcome: str | None
) -> tuple[Floats, str]:
    """NaN where there is none, and the reason."""
    scale = evaluation.scale
    nothing = np.full(len(table), np.nan)
    if not scale.conversion(fit.name).has_mean:
        return (
            nothing,
            f"a model of {fit.model.response.text} gives no mean of {scale.response.text}.",
        )
    try:
        prediction = fit.prediction(table)
    except NbselectError as error:
        return nothing, str(error).removeprefix(f"Candidate {fit.name!r}: ")
    if outcome is not None and prediction.classes is None:
        return nothing, "it gives no probability for a class."
    if outcome is None and prediction.classes and not fit.model.traits.mean:
        return nothing, "its classes have no mean."
    if outcome is not None and prediction.classes:
        prediction = Prediction(prediction.classes.values[prediction.classes.place(outcome)])
    mean = prediction.possible_mean
    if np.any(prediction.impossible):
        reason = "the link gives an impossible mean."
    elif np.isinf(mean).any():
        reason = "the mean is infinite."
    else:
        reason = "the mean is not determined, as for a combination of levels that the data lack."
    return np.where(np.isfinite(mean), mean, np.nan), reason


def averaged_mean(
    evaluation: Evaluation, table: Table, outcome: str | None
) -> Task[tuple[dict[str, Floats] | None, list[str]]]:
    ranking = evaluation.ranking
    if ranking.best is None:
        return None, ["There is no average, as the models have no weights."]
    candidate_set = ranking.candidate_set
    counted = with_weight(ranking.weight, _NEGLIGIBLE)
    meanless = [
        name
        for name, conversion in candidate_set.scale.conversions.items()
        if not conversion.has_mean and candidate_set.index(name) in counted
    ]
    if meanless:
        return None, [f"There is no average unless you leave out {quoted(meanless)}."]
    try:
        found = yield from averaged_predictions(
            ranking, table, 0.95, evaluation.se_factor, _NEGLIGIBLE, outcome
        )
    except NbselectError as error:
        return None, [f"There is no average. {error}"]
    mean, lower, upper = (found.frame[key].to_numpy() for key in ("mean", "lower", "upper"))
    known = np.isfinite(mean)
    notes = []
    if not known.any():
        return None, ["There is no average, as a model with weight has no finite mean here."]
    if not known.all():
        notes.append("The average has gaps where a model with weight has no finite mean.")
    if np.isnan([lower[known], upper[known]]).any():
        notes.append("The interval is left out where a model has no standard error.")
    if np.isinf([lower[known], upper[known]]).any():
        notes.append("The interval is unbounded in places.")
    drawn = {"mean": mean, "lower": lower, "upper": upper}
    return {key: np.where(known, values, np.nan) for key, values in drawn.items()}, notes
