"""The sentences and labels that the widget, the tables and the figures share."""

import math
from collections.abc import Iterable

from nbselect._utils.phrases import counted, listing
from nbselect.comparison.evaluation import Evaluation, Score
from nbselect.comparison.study import Study
from nbselect.resampling.folds import Folds
from nbselect.resampling.losses import loss_name

LOSS_LABELS = {
    "auto": "automatic",
    "mse": "squared error",
    "mae": "absolute error",
    "log": "log loss",
    "brier": "Brier score",
    "auc": "1 − AUC",
}


def loss_label(evaluation: Evaluation) -> str:
    validation = evaluation.validation
    name = loss_name(validation.scores.loss if validation else evaluation.loss.loss)
    return LOSS_LABELS.get(name, "custom loss" if name == "custom" else name)


def scheme(folds: Folds) -> str:
    return folds.description + (f", {folds.repeats} repeats" if folds.repeats > 1 else "")


def context(evaluation: Evaluation) -> str:
    folds = evaluation.folds
    models = counted(int(evaluation.ranking.active.sum()), "model")
    parts = [f"{models} of {evaluation.response.text}", f"n = {evaluation.n:,}"]
    if exploration(evaluation.study):
        parts.insert(1, f"{evaluation.study.tried:,} tried")
    if folds:
        parts.append(f"CV: {scheme(folds)}, {loss_label(evaluation)}")
    return " · ".join(parts)


def exploration(study: Study) -> str:
    """How the set of models changed once results had been seen; empty if it did not."""
    added, discarded = study.history.added, len(study.history.discarded)
    changes = [f"added {counted(added, 'model')}"] * bool(added)
    changes += [f"discarded {counted(discarded, 'model')}"] * bool(discarded)
    if not changes:
        return ""
    return (
        f"After seeing results we {listing(changes)}, so {study.tried:,} were tried in all; "
        "the weights, tests and scores do not allow for that selection."
    )


def question(evaluation: Evaluation) -> str | None:
    """What cross-validation asks, where the rows come in groups."""
    if evaluation.folds is None:
        return None
    asked = evaluation.study.question(evaluation.settings)
    new, known = (listing(g.name for g in groupings) for groupings in (asked.new, asked.known))
    if asked.mixed:
        grouping, share = asked.mixed[0]
        return (
            f"The CV scores mix two questions: {max(share, 0.01):.0%} of held-out rows are from "
            f"known groups ({grouping.name}), and the rest from new ones."
        )
    if new:
        given = f", given known ones ({known})" if known else ""
        return f"The CV scores are for new groups ({new}){given}."
    return f"The CV scores are for new rows of known groups ({known})." if known else None


def cv_decimals(scores: Iterable[Score]) -> int | None:
    """Four figures of the best score, or five for close ones. None means exponents."""
    finite = [score for score in scores if math.isfinite(score.cv)]
    size = min((abs(score.cv) for score in finite), default=0) or 1
    if not 1e-4 <= size < 1e7:
        return None
    decimals = 3 - math.floor(math.log10(size))
    noise = min(
        (score.cv_delta_se for score in finite if 1e-9 * size < score.cv_delta_se < math.inf),
        default=size,
    )
    return max(min(max(decimals, -math.floor(math.log10(noise))), decimals + 1), 0)


def without_response(names: list[str]) -> list[str]:
    """Formulas that share their left side need not repeat it."""
    if len({name.partition(" ~ ")[0] for name in names}) > 1:
        return names
    rights = (name.partition(" ~ ")[2] for name in names)
    return [
        name if right in ("", "1") else right for name, right in zip(names, rights, strict=True)
    ]
