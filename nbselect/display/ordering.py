"""The order of the table's rows under the page's sort. js/src/comparison/sorting.ts agrees."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from nbselect._utils.arrays import Ints
from nbselect.comparison.evaluation import Evaluation, Score
from nbselect.display.layout import layout_of
from nbselect.display.wire import Payload


@dataclass(frozen=True)
class Sorting:
    sort: str | None = None
    descending: bool = False

    @classmethod
    def from_browser(cls, view: Payload) -> "Sorting":
        sort = view.get("sort")
        return cls(sort if isinstance(sort, str) else None, view.get("descending") is True)


def sorted_models(evaluation: Evaluation, sorting: Sorting) -> Ints:
    """The models that are switched on, as the page lists them."""
    scores = evaluation.scores()
    return resorted(evaluation.order(scores), evaluation, sorting, scores)


def resorted(
    order: Ints, evaluation: Evaluation, sorting: Sorting, scores: dict[int, Score]
) -> Ints:
    """Models without a value stay last in either direction, and ties keep their order."""
    values = _sort_values(evaluation, sorting.sort, scores)
    if values is None:
        return order
    values = values[order]
    return order[np.argsort(-values if sorting.descending else values, kind="stable")]


def _sort_values(evaluation: Evaluation, sort: str | None, scores: dict[int, Score]) -> Any:
    """None of them depends on which models are switched on, so unticking moves no row."""
    ranking = evaluation.ranking
    candidate_set = evaluation.candidate_set
    if sort == "name" and not layout_of(candidate_set).ranks_in_table:
        names = [_natural(name) for name in candidate_set.names(np.arange(len(candidate_set)))]
        return np.unique(names, return_inverse=True)[1]
    if sort in ("name", "delta", "weight", "cum_weight") and ranking.best is not None:
        return -ranking.values if sort == "weight" else ranking.values
    if sort in ("cv", "cv_delta"):
        values = np.full(len(candidate_set), np.nan)
        values[list(scores)] = [score.cv for score in scores.values()]
        return values
    if sort == "edf":
        return evaluation.effective_df(np.arange(len(candidate_set)))
    if sort and sort.startswith("term:") and sort[5:] in candidate_set.terms:
        return candidate_set.membership[:, candidate_set.terms.index(sort[5:])].astype(np.int8)
    return {"k": candidate_set.k, "loglik": candidate_set.loglik, "value": ranking.values}.get(
        sort or ""
    )


def _natural(name: str) -> str:
    """A key that puts m2 before m10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name.lower())
