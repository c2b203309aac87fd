"""The sentences and labels that the widget, the tables and the figures share."""

import math
from collections.abc import Iterable

import numpy as np

from nbselect.evaluation import Evaluation, Score
from nbselect.phrases import counted
from nbselect.selection.losses import loss_name

LOSS_LABELS = {"mse": "squared error", "mae": "absolute error", "log": "log loss"}
# Text and model names take turns, starting with text, so that names can be set in bold.
Sentence = list[str]


def loss_label(evaluation: Evaluation) -> str:
    validation = evaluation.validation
    name = loss_name(validation.scores.loss if validation else evaluation.loss.loss)
    return LOSS_LABELS.get(name, "custom loss" if name == "custom" else name)


def context(evaluation: Evaluation) -> str:
    study, folds = evaluation.study, evaluation.folds
    models = counted(int(evaluation.ranking.active.sum()), "model")
    parts = [f"{models} of {study.pool.scale.response.text}", f"n = {study.n:,}"]
    if folds:
        repeats = f", {folds.repeats} repeats" if folds.repeats > 1 else ""
        parts.append(f"CV: {folds.description}{repeats}, {loss_label(evaluation)}")
    return " · ".join(parts)


def headline(evaluation: Evaluation, scores: dict[int, Score]) -> Sentence:
    ranking = evaluation.ranking
    usable = {i: s for i, s in scores.items() if ranking.active[i] and math.isfinite(s.cv)}
    by_cv = sorted(usable, key=lambda index: usable[index].cv) if evaluation.finished else []

    def name(index: int) -> str:
        return str(ranking.pool.names(np.array([index]))[0])

    overdispersion = evaluation.study.overdispersion
    opening = ""
    if overdispersion and overdispersion.notable:
        opening = f"The data are overdispersed (c-hat {overdispersion.c_hat:.1f}). "
    if ranking.best is None or (len(ranking.ranked) == 1 and len(by_cv) > 1):
        if not by_cv:
            return [
                f"{opening}Nothing ranks these models: "
                "they have no weights and no cross-validation."
            ]
        sentence = [opening, name(by_cv[0]), " predicts best in cross-validation"]
        if len(by_cv) > 1 and _within_noise(usable[by_cv[1]]):
            sentence = _joined(sentence, [", but ", name(by_cv[1]), " is within a standard error"])
        return _joined(sentence, ["."])
    sentence = _joined(
        [opening], _support(evaluation, [name(index) for index in ranking.ranked[:2]])
    )
    sentence = _joined(sentence, ["."])
    if len(by_cv) < 2 or ranking.best not in usable:
        return sentence
    own = usable[ranking.best]
    if own.cv_delta <= 1e-9 * abs(own.cv):
        return _joined(
            sentence,
            [
                " Cross-validation puts them in the same order."
                if _is_close(evaluation)
                else " Cross-validation agrees."
            ],
        )
    if _within_noise(own):
        return _joined(sentence, [" Cross-validation finds none clearly better."])
    return _joined(sentence, [" Cross-validation prefers ", name(by_cv[0]), "."])


def _is_close(evaluation: Evaluation) -> bool:
    weights = evaluation.ranking.weight[evaluation.ranking.ranked[:2]]
    return bool(weights[0] < 2 * weights[-1])


def _support(evaluation: Evaluation, leaders: list[str]) -> Sentence:
    ranking = evaluation.ranking
    if len(leaders) == 1:
        return ["", leaders[0], f" is the only model ranked by {ranking.criterion.name}"]
    first, second = ranking.weight[ranking.ranked[:2]]
    share = "over 0.99" if first > 0.995 else f"{first:.2f}" if first >= 0.01 else f"{first:.1g}"
    weight = f"{ranking.criterion.name} weight {share}"
    if first >= 0.9:
        return ["", leaders[0], f" has nearly all the support ({weight})"]
    if not _is_close(evaluation):
        return [
            "",
            leaders[0],
            f" has the most support ({weight}), {first / second:.1f} times that of ",
            leaders[1],
            "",
        ]
    return ["No model stands out: ", leaders[0], f" ({weight}) is close to ", leaders[1], ""]


def _within_noise(score: Score) -> bool:
    return score.cv_delta <= score.cv_delta_se


def _joined(first: Sentence, second: Sentence) -> Sentence:
    return [*first[:-1], first[-1] + second[0], *second[1:]]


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
