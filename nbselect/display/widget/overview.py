"""The widget's first screen: the sentence, the controls' options, and a page of the table."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from nbselect._utils.arrays import Ints
from nbselect._utils.errors import NbselectError
from nbselect.comparison.evaluation import Evaluation, Score
from nbselect.display import wording
from nbselect.display.editor.editor import is_editable
from nbselect.display.layout import layout_of
from nbselect.display.ordering import Sorting, resorted
from nbselect.display.verdict import Verdict
from nbselect.display.wire import Payload
from nbselect.inference.criteria import CRITERIA
from nbselect.resampling.losses import LOSSES, Loss, choose_loss, loss_name

# Up to this many models the browser gets them all, and sorts by itself.
WHOLE_TABLE = 200
PAGE = 20
_SORT_KEYS = (
    "k",
    "edf",
    "loglik",
    "value",
    "delta",
    "weight",
    "cum_weight",
    "cv",
    "cv_delta",
    "name",
)


def loss_option(loss: Loss) -> list[str]:
    """Its value and label in the menu."""
    name = loss_name(loss)
    label = wording.LOSS_LABELS.get(name)
    return [name, label[0].upper() + label[1:] if label else name]


def options(evaluation: Evaluation) -> Payload:
    """What the controls may offer."""
    models = evaluation.candidate_set.representatives
    usable = {name: model for name, model in models.items() if not model.failure}
    losses = _accepted(lambda loss: choose_loss(loss, usable, evaluation.scale), LOSSES)
    groups = evaluation.groups
    return {
        "criteria": _accepted(evaluation.study.criterion, CRITERIA),
        "losses": [loss_option(loss) for loss in losses],
        "most_folds": evaluation.n if groups is None else int(groups.max()) + 1,
        "supplied": evaluation.supplied is not None,
        "hold_out": _hold_out(evaluation),
        "editable": is_editable(evaluation.study),
    }


def _hold_out(evaluation: Evaluation) -> list[Payload]:
    """Each value of `groups`, with the most folds that it allows; none if there is no choice."""
    study = evaluation.study
    if study.supplied or (study.declared and study.groups_are_fixed):
        return []
    choices: list[tuple[object, str, int]] = [(False, "Rows", evaluation.n)]
    choices += [(grouping.name, grouping.name, grouping.levels) for grouping in study.declarable]
    if study.random_groupings:
        unasked = study.held_out_unasked(evaluation.settings.K)
        label = f"Automatic ({unasked.name if unasked else 'rows'})"
        choices.insert(0, (None, label, evaluation.n))
    keys = ("value", "label", "most_folds")
    return [dict(zip(keys, each, strict=True)) for each in choices] if len(choices) > 1 else []


def _accepted(check: Callable[[Any], object], names: Iterable[str]) -> list[str]:
    kept = []
    for name in names:
        with suppress(NbselectError):
            check(name)
            kept.append(name)
    return kept


class Overview:
    """Keeps the last ordering, since sorting a million models for each page would be felt."""

    def __init__(self, evaluation: Evaluation, previous: "Overview | None" = None) -> None:
        self._evaluation = evaluation
        self._layout = layout_of(evaluation.candidate_set)
        self._sorted: tuple[Any, Ints] | None = None
        source = evaluation
        if previous and evaluation.settings.excluded and previous._complete.study is source.study:
            source = previous._complete
        self._complete: Evaluation = source.changed(
            criterion=evaluation.settings.criterion, excluded=()
        )
        """With no model left out."""

    def payload(self, view: Payload) -> Payload:
        evaluation = self._evaluation
        candidate_set = evaluation.candidate_set
        scores = evaluation.scores()
        validation = evaluation.validation
        paged = len(candidate_set) > WHOLE_TABLE
        order = self._order(Sorting.from_browser(view) if paged else Sorting(), scores)
        page = view.get("page")
        page = min(max(page, 0), (len(candidate_set) - 1) // PAGE) if isinstance(page, int) else 0
        best = evaluation.ranking.best
        settings = vars(evaluation.settings) | {"loss": loss_name(evaluation.settings.loss)}
        return {
            "settings": settings,
            "headline": Verdict(evaluation, scores).sentences(),
            "context": wording.context(evaluation),
            "notes": evaluation.notes(),
            "rows": self._rows(order[page * PAGE :][:PAGE] if paged else order, scores),
            "total": len(candidate_set),
            "paging": {"page": page, "size": PAGE} if paged else None,
            "by_rank": self._layout.ranks_in_table,
            "terms": self._terms() if self._layout.term_grid else None,
            "top_weight": None if best is None else evaluation.ranking.weight[best],
            "cv": validation
            and {
                "done": validation.scores.repeats,
                "repeats": validation.folds.repeats,
                "loss": wording.loss_label(evaluation),
                "decimals": wording.cv_decimals(scores.values()),
            },
        }

    def _rows(self, indices: Ints, scores: dict[int, Score]) -> list[Payload]:
        evaluation = self._evaluation
        candidate_set = evaluation.candidate_set
        columns = evaluation.columns(indices, scores)
        columns["value"] = columns[evaluation.settings.criterion]
        columns |= {
            "name": candidate_set.names(indices),
            "on": evaluation.ranking.active[indices],
            "edf": evaluation.effective_df(indices),
            "infinite": np.isinf(columns["cv"]),
        }
        keys = (*_SORT_KEYS, "cv_delta_se", "note", "on", "infinite")
        rows = [
            dict(zip(keys, row, strict=True))
            for row in zip(*(columns[key].tolist() for key in keys), strict=True)
        ]
        if self._layout.term_grid:
            ranks = (
                np.searchsorted(
                    evaluation.ranking.competing, columns["value"], sorter=self._by_value
                )
                + 1
            )
            for row, member, rank in zip(
                rows, candidate_set.membership[indices], ranks, strict=True
            ):
                row["rank"] = None if np.isnan(row["weight"]) else rank
                row["terms"] = "".join("01"[has] for has in member.tolist())
        return rows

    @cached_property
    def _by_value(self) -> Ints:
        ranking = self._evaluation.ranking
        return np.append(ranking.ranked, np.flatnonzero(np.isnan(ranking.competing)))

    def _terms(self) -> list[Payload]:
        """The weight along a stepwise path is no measure of importance."""
        ranking = self._evaluation.ranking
        candidate_set = self._evaluation.candidate_set
        shares = (
            ranking.importance
            if candidate_set.path is None
            else [np.nan] * len(candidate_set.terms)
        )
        return [
            {"name": term, "importance": share}
            for term, share in zip(candidate_set.terms, shares, strict=True)
        ]

    def _order(self, sorting: Sorting, scores: dict[int, Score]) -> Ints:
        """An excluded model keeps the place that it would have, so that it can be ticked again."""
        by_scores = sorting.sort in (None, "cv", "cv_delta")
        key = sorting, [score.cv for score in scores.values()] if by_scores else None
        if self._sorted is None or self._sorted[0] != key:
            evaluation = self._evaluation
            order = self._complete.order(scores)
            if evaluation.settings.excluded:
                order[evaluation.ranking.active[order]] = evaluation.order(scores)
            self._sorted = key, resorted(order, evaluation, sorting, scores)
        return self._sorted[1]
