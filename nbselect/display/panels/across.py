"""Inference across models: averages, the confidence set, and how uncertain the choice is."""

import numpy as np

from nbselect.display import wording
from nbselect.display.wire import Payload, records
from nbselect.errors import NbselectError
from nbselect.evaluation import Evaluation
from nbselect.progress import Task
from nbselect.selection import averaging

_MOST_LISTED = 10
_MOST_COEFFICIENTS = 100


def across_panel(evaluation: Evaluation) -> Task[Payload]:
    ranking, pool = evaluation.ranking, evaluation.study.pool
    members = ranking.confidence_set(0.95)
    panel: Payload = {
        "importance": records(
            averaging.importance(ranking).head(_MOST_COEFFICIENTS).to_frame("share"), "name"
        ),
        "confidence": {"count": len(members), "names": pool.names(members[:_MOST_LISTED])},
        "simplest": evaluation.simplest_within_one_se(),
        "path": None
        if pool.path is None
        else records(pool.path.rename(columns={pool.path.columns[-1]: "value"})),
        "path_criterion": None if pool.path is None else pool.path.columns[-1],
        "resamples": resamples(evaluation),
    }
    try:
        full, conditional = yield from averaging.averaged_coefficients(
            ranking, evaluation.se_factor
        )
    except NbselectError as error:
        return panel | {"coefficients": None, "obstacle": str(error)}
    both = full.assign(conditional=conditional["estimate"], conditional_se=conditional["se"])
    return panel | {
        "coefficients": records(both.head(_MOST_COEFFICIENTS), "name"),
        "obstacle": None,
    }


def resamples(evaluation: Evaluation) -> int:
    """Fewer where each one repeats a slow search."""
    return 1000 if evaluation.study.pool.resamples_at_once >= 50 else 200


def bootstrap_job(evaluation: Evaluation) -> Task[Payload]:
    result = yield from evaluation.bootstrap(resamples(evaluation))
    try:
        intervals = records(result.coefficients().head(_MOST_COEFFICIENTS), "name")
    except NbselectError:
        intervals = None
    return {
        "resamples": result.B - result.failed,
        "models": records(result.models.head(_MOST_LISTED).to_frame("share"), "name"),
        "terms": records(result.terms.head(_MOST_COEFFICIENTS).to_frame("share"), "name"),
        "intervals": intervals,
    }


def selection_error_job(evaluation: Evaluation) -> Task[Payload]:
    errors = yield from evaluation.selection_error()
    naive = np.asarray(errors["cv"] - errors["optimism"])[0]
    return {
        "procedures": records(errors, "name"),
        "naive": naive,
        "loss": wording.loss_label(evaluation),
    }
