"""Cross-validation over repeats, beside the training error."""

import numpy as np

from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import quoted
from nbselect._utils.progress import Task
from nbselect.comparison.evaluation import Evaluation
from nbselect.display import wording
from nbselect.display.panels.held_out import held_out_plots, is_binomial
from nbselect.display.wire import Payload

_MOST_MODELS = 40


def validation_view(evaluation: Evaluation) -> Task[Payload]:
    panel = validation_panel(evaluation)
    if not (evaluation.finished and panel["models"] and is_binomial(evaluation)):
        return panel | {"galleries": []}
    held = yield from held_out_plots(evaluation)
    return panel | {"galleries": [held.roc, held.calibration]}


def validation_panel(evaluation: Evaluation) -> Payload:
    validation = evaluation.validation
    scores = evaluation.scores()
    ranking = evaluation.ranking
    if validation is None:
        raise NbselectError("Cross-validation is off. Set R to 1 or more.")
    finite = [index for index in scores if ranking.active[index] and np.isfinite(scores[index].cv)]
    models = []
    for index in sorted(finite, key=lambda index: scores[index].cv)[:_MOST_MODELS]:
        own = scores[index]
        quantiles = np.quantile(validation.scores.by_repeat[own.slot], [0, 0.25, 0.5, 0.75, 1])
        summary = dict(zip(("min", "q1", "median", "q3", "max"), quantiles, strict=True))
        training = evaluation.training_error(ranking.names[index], validation.scores.loss)
        models.append(
            {"name": ranking.names[index], "mean": own.cv, "training": training, **summary}
        )
    return {
        "models": models,
        "notes": _left_out(evaluation, finite, models),
        "repeats": validation.scores.repeats,
        "loss": wording.loss_label(evaluation),
        "decimals": wording.cv_decimals(scores.values()),
    }


def _left_out(evaluation: Evaluation, scored: list[int], models: list[Payload]) -> list[str]:
    ranking = evaluation.ranking
    notes = []
    tried = [index for index in ranking.names if ranking.active[index]]
    if len(tried) < ranking.active.sum():
        notes.append(
            f"Only the {len(tried)} leading models of {ranking.active.sum():,} are cross-validated."
        )
    if len(models) < len(scored):
        notes.append(f"{len(scored) - len(models):,} more, with higher scores, are left out.")
    if not evaluation.scores():
        return [*notes, "No repeat is finished yet."]
    if unscored := [ranking.names[index] for index in tried if index not in scored]:
        notes.append(f"No finite score for {quoted(unscored)}; the table's notes say why.")
    if lacking := [model["name"] for model in models if not np.isfinite(model["training"])]:
        notes.append(f"No finite training error for {quoted(lacking)}.")
    return notes
