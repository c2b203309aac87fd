"""Inference across models: averages, the confidence set, and how uncertain the choice is."""

import numpy as np
import pandas as pd

from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import listing
from nbselect._utils.progress import Task
from nbselect.comparison.evaluation import Evaluation
from nbselect.display import wording
from nbselect.display.wire import Payload, records
from nbselect.inference.averaging import coefficients as averaging
from nbselect.inference.averaging.variables import variable_importance, variable_wins
from nbselect.inference.criteria import CRITERIA

_MOST_LISTED = 10
_MOST_COEFFICIENTS = 100
# JSON has no infinity, and a dash would hide that a limit is unbounded.
_INFINITIES = {np.inf: "∞", -np.inf: "−∞"}


def across_panel(evaluation: Evaluation) -> Task[Payload]:
    ranking = evaluation.ranking
    candidate_set = evaluation.candidate_set
    members = ranking.confidence_set(0.95)
    panel: Payload = {
        "importance": None if candidate_set.path is not None else _importance(evaluation),
        "confidence": {"count": len(members), "names": candidate_set.names(members[:_MOST_LISTED])},
        "simplest": evaluation.simplest_within_one_se(),
        "path": None if candidate_set.path is None else _path(candidate_set.path),
        "resamples": resamples(evaluation),
    }
    try:
        pooled = yield from averaging.pooled_coefficients(ranking, evaluation.se_factor)
    except NbselectError as error:
        return panel | {"coefficients": {"rows": [], "notes": [str(error)]}}
    full, conditional = (pooled.table(0.95, conditional=each) for each in (False, True))
    both = full.assign(conditional=conditional["estimate"], conditional_se=conditional["se"])
    return panel | {"coefficients": _listed(both, "coefficients")}


def _listed(frame: pd.DataFrame, noun: str, most: int = _MOST_COEFFICIENTS) -> Payload:
    """The first rows, with their notes and a word on any that are cut."""
    remarks = frame.head(most).get("note", pd.Series(dtype=object))
    notes = [
        f"{str(remark).removesuffix('.')} ({listing(names.index)})."
        for remark, names in remarks.groupby(remarks, sort=False)
        if remark
    ]
    if len(frame) > most:
        notes.append(f"The first {most} of {len(frame):,} {noun} are shown.")
    return {"rows": records(frame.head(most), "name"), "notes": notes}


def _shares(variables: pd.DataFrame, terms: "pd.Series[float]") -> Payload:
    """By variable, and by term if that is another list."""
    alike = set(terms.index) == set(variables.index)
    return {
        "variables": _listed(variables, "variables"),
        "terms": None if alike else _listed(terms.to_frame("share"), "terms"),
    }


def _importance(evaluation: Evaluation) -> Payload:
    ranking = evaluation.ranking
    variables = variable_importance(ranking, evaluation.predictors)
    shares = _shares(
        variables.rename(columns={"importance": "share"}), averaging.importance(ranking)
    )
    return shares | {"models": len(ranking.ranked)}


def _path(path: pd.DataFrame) -> Payload:
    (criterion,) = (name for name in path if name in CRITERIA)
    clustered = "p_value_clustered" in path
    steps = path.assign(value=path[criterion])
    if clustered:
        steps = steps.assign(statistic=path["F_clustered"], p_value=path["p_value_clustered"])
    return {"steps": records(steps), "criterion": criterion, "clustered": clustered}


def resamples(evaluation: Evaluation) -> int:
    """Fewer where each one repeats a slow search."""
    return 1000 if evaluation.candidate_set.resamples_at_once >= 50 else 200


def bootstrap_job(evaluation: Evaluation) -> Task[Payload]:
    result = yield from evaluation.bootstrap(resamples(evaluation))
    try:
        intervals = _listed(result.coefficients().replace(_INFINITIES), "coefficients")
    except NbselectError as error:
        intervals = {"rows": [], "notes": [str(error)]}
    models = _listed(result.models.to_frame("share"), "models", _MOST_LISTED)
    failed = f"; {result.failed:,} more chose no model" if result.failed else ""
    models["notes"].append(f"From {result.B - result.failed:,} resamples{failed}.")
    if result.separated:
        models["notes"].append(f"The winner is separated in {result.separated:,} of them.")
    variables = variable_wins(evaluation.candidate_set, result.models, evaluation.predictors)
    shares = _shares(variables.to_frame("share"), result.terms)
    return shares | {"models": models, "intervals": intervals}


def selection_error_job(evaluation: Evaluation) -> Task[Payload]:
    errors = yield from evaluation.selection_error()
    naive = np.asarray(errors["cv"] - errors["optimism"])[0]
    return {
        "procedures": records(errors, "name"),
        "naive": naive,
        "loss": wording.loss_label(evaluation),
    }
