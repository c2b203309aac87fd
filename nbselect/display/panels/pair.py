"""Two models side by side."""

import numpy as np

from nbselect.display import wording
from nbselect.display.panels import points
from nbselect.display.panels.tests import test_rows
from nbselect.display.wire import Payload, rounded
from nbselect.errors import NbselectError
from nbselect.evaluation import Evaluation

_DRIVERS = 5
_MOST_CHOICES = 200


def pair_panel(evaluation: Evaluation, first: object = None, second: object = None) -> Payload:
    ranking, study, scores = evaluation.ranking, evaluation.study, evaluation.scores()
    leading = evaluation.order(scores)[:_MOST_CHOICES].tolist()
    choices = [
        ranking.names[i]
        for i in leading
        if i in ranking.detailed and not ranking.detailed[i].failure
    ]
    if len(choices) < 2:
        raise NbselectError("Two fitted models are needed. Switch another on.")
    first = first if first in choices else next(name for name in choices if name != second)
    second = (
        second
        if second in choices and second != first
        else next(name for name in choices if name != first)
    )
    fits = [evaluation.fit(name) for name in (first, second)]
    one, other = (study.pool.index(fit.name) for fit in fits)
    own = [fit.model.diagnostics() for fit in fits]
    fitted = [fit.fitted.to_numpy() for fit in fits]
    label = f"Fitted {study.pool.scale.response.text}"
    if own[0].predictor is not None and own[1].predictor is not None:
        fitted, label = [own[0].predictor, own[1].predictor], "Fitted log time"
    differences, cv = None, None
    if evaluation.validation and all(
        index in scores and np.isfinite(scores[index].cv) for index in (one, other)
    ):
        slots, totals = (scores[one].slot, scores[other].slot), evaluation.validation.scores
        differences = totals.row_differences(*slots)
        cv = {
            "difference": scores[one].cv - scores[other].cv,
            "se": totals.standard_error(*slots, study.groups),
            "loss": wording.loss_label(evaluation),
        }
    shown = points.thinned(study.n, [*fitted, *(d.standardized for d in own), differences])
    observed, events = study.pool.scale.response.values, study.pool.scale.response.events
    drivers = None
    if differences is not None and np.isfinite(differences).any():
        sizes = np.nan_to_num(np.abs(differences))
        largest = np.argsort(-sizes[shown], kind="stable")[:_DRIVERS]
        share = sizes[shown[largest]].sum() / sizes.sum()
        drivers = {"values": rounded(differences[shown]), "largest": largest, "share": share}
    return {
        "choices": choices,
        "models": [
            {
                "name": fit.name,
                "fitted": rounded(x[shown]),
                "standardized": rounded(d.standardized[shown]),
                "smooth": points.smooth(x, d.standardized),
            }
            for fit, x, d in zip(fits, fitted, own, strict=True)
        ],
        "fitted_label": label if len(label) < 32 else "Fitted value",
        "criterion": ranking.criterion.name,
        "log_ratio": (ranking.competing[other] - ranking.competing[one]) / 2,
        "tests": test_rows(evaluation, *(fit.name for fit in fits)),
        "cv": cv,
        "drivers": drivers,
        "response": study.pool.scale.response.label,
        "observed": rounded(observed[shown]),
        "rows": points.row_labels(study.sample.rows, shown),
        "censored": None if events is None else ~events[shown],
        "thinning": points.thinning_note(len(shown), study.n),
    }
