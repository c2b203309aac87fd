"""Cross-validation over repeats, beside the training error."""

import numpy as np

from nbselect.display import wording
from nbselect.display.wire import Payload
from nbselect.errors import NbselectError
from nbselect.evaluation import Evaluation
from nbselect.selection.losses import Loss, score

_MOST_MODELS = 40


def validation_panel(evaluation: Evaluation) -> Payload:
    validation, scores, ranking = evaluation.validation, evaluation.scores(), evaluation.ranking
    if validation is None:
        raise NbselectError("Cross-validation is off. Set R to 1 or more.")
    finite = [index for index in scores if ranking.active[index] and np.isfinite(scores[index].cv)]
    models = []
    for index in sorted(finite, key=lambda index: scores[index].cv)[:_MOST_MODELS]:
        own = scores[index]
        quantiles = np.quantile(validation.scores.by_repeat[own.slot], [0, 0.25, 0.5, 0.75, 1])
        summary = dict(zip(("min", "q1", "median", "q3", "max"), quantiles, strict=True))
        training = _training_error(evaluation, index, validation.scores.loss)
        models.append(
            {"name": ranking.names[index], "mean": own.cv, "training": training, **summary}
        )
    return {
        "models": models,
        "omitted": int(ranking.active[list(scores)].sum()) - len(models),
        "repeats": validation.scores.repeats,
        "loss": wording.loss_label(evaluation),
        "decimals": wording.cv_decimals(scores.values()),
    }


def _training_error(evaluation: Evaluation, index: int, loss: Loss) -> float:
    study, fit = evaluation.study, evaluation.fit(evaluation.ranking.names[index])
    y = study.pool.scale.response.values
    if loss == "log":
        return fit.model.training_log_loss() - (fit.log_jacobian / study.n)
    return float(
        score(loss, y, fit.fitted.to_numpy()[None], None, np.ones((1, len(y)), dtype=bool))[0][0]
    )
