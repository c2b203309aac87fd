"""The widget's first screen: the sentence, the controls' options, and a page of the table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nbselect.arrays import Ints
from nbselect.display import wording
from nbselect.display.wire import Payload
from nbselect.errors import NbselectError
from nbselect.evaluation import Evaluation, Score
from nbselect.selection.criteria import CRITERIA
from nbselect.selection.losses import LOSSES, choose_loss, loss_name
from nbselect.study import Study

# Up to this many models the browser gets them all, and sorts by itself.
WHOLE_TABLE = 200
PAGE = 20
_SORT_KEYS = ("k", "loglik", "value", "delta", "weight", "cum_weight", "cv", "cv_delta", "name")


@dataclass(frozen=True)
class Paging:
    sort: str | None = None
    descending: bool = False
    page: int = 0

    @classmethod
    def from_browser(cls, view: Payload) -> "Paging":
        sort, page = view.get("sort"), view.get("page")
        return cls(
            sort if isinstance(sort, str) else None,
            view.get("descending") is True,
            page if isinstance(page, int) and page > 0 else 0,
        )


def options(study: Study) -> Payload:
    """What the controls may offer. It never changes."""

    def allowed(check: Any, names: tuple[str, ...]) -> list[str]:
        kept = []
        for name in names:
            try:
                check(name)
                kept.append(name)
            except NbselectError:
                continue
        return kept

    usable = {
        name: model for name, model in study.pool.representatives.items() if not model.failure
    }
    return {
        "criteria": allowed(study.criterion, CRITERIA),
        "losses": allowed(lambda loss: choose_loss(loss, usable, study.pool.scale), LOSSES),
        "most_folds": study.n if study.groups is None else int(study.groups.max()) + 1,
        "supplied": study.supplied is not None,
    }


class Overview:
    """Keeps the last ordering, since sorting a million models for each page would be felt."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._evaluation = evaluation
        self._sorted: tuple[Any, Ints] | None = None

    def payload(self, paging: Paging) -> Payload:
        evaluation = self._evaluation
        pool, scores, validation = evaluation.study.pool, evaluation.scores(), evaluation.validation
        paged = len(pool) > WHOLE_TABLE
        order = self._order(paging if paged else Paging(), scores)
        page = min(paging.page, (len(pool) - 1) // PAGE)
        settings = vars(evaluation.settings) | {"loss": loss_name(evaluation.settings.loss)}
        return {
            "settings": settings,
            "headline": wording.headline(evaluation, scores),
            "context": wording.context(evaluation),
            "notes": evaluation.notes(),
            "rows": self._rows(order[page * PAGE :][:PAGE] if paged else order, scores),
            "total": len(pool),
            "paging": vars(paging) | {"page": page, "size": PAGE} if paged else None,
            "terms": self._terms() if pool.generated else None,
            "top_weight": 1.0
            if evaluation.ranking.best is None
            else evaluation.ranking.weight[evaluation.ranking.best],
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
        pool, columns = evaluation.study.pool, evaluation.columns(indices, scores)
        columns["value"] = columns[evaluation.settings.criterion]
        columns |= {
            "name": pool.names(indices),
            "on": evaluation.ranking.active[indices],
            "infinite": np.isinf(columns["cv"]),
        }
        keys = (*_SORT_KEYS, "cv_delta_se", "note", "on", "infinite")
        rows = [
            dict(zip(keys, row, strict=True))
            for row in zip(*(columns[key].tolist() for key in keys), strict=True)
        ]
        if pool.generated:
            ranks = (
                np.searchsorted(
                    evaluation.ranking.competing, columns["value"], sorter=self._by_value
                )
                + 1
            )
            for row, member, rank in zip(rows, pool.membership[indices], ranks, strict=True):
                row["rank"] = None if np.isnan(row["weight"]) else rank
                row["terms"] = "".join("01"[has] for has in member.tolist())
        return rows

    @cached_property
    def _by_value(self) -> Ints:
        ranking = self._evaluation.ranking
        return np.append(ranking.ranked, np.flatnonzero(np.isnan(ranking.competing)))

    def _terms(self) -> list[Payload]:
        ranking = self._evaluation.ranking
        return [
            {"name": term, "importance": share}
            for term, share in zip(ranking.pool.terms, ranking.importance, strict=True)
        ]

    def _order(self, paging: Paging, scores: dict[int, Score]) -> Ints:
        key = (
            paging.sort,
            paging.descending,
            [score.cv for score in scores.values()]
            if paging.sort in (None, "cv", "cv_delta")
            else None,
        )
        if self._sorted is None or self._sorted[0] != key:
            order = np.append(
                self._evaluation.order(scores), np.flatnonzero(~self._evaluation.ranking.active)
            )
            values = self._sort_values(paging.sort, scores)
            if values is not None:
                values = values[order]
                order = order[np.argsort(-values if paging.descending else values, kind="stable")]
            self._sorted = key, order
        return self._sorted[1]

    def _sort_values(self, sort: str | None, scores: dict[int, Score]) -> Any:
        ranking, pool = self._evaluation.ranking, self._evaluation.study.pool
        if sort in ("cv", "cv_delta"):
            values = np.full(len(pool), np.nan)
            values[list(scores)] = [score.cv for score in scores.values()]
            return values
        if sort == "name" and pool.generated:
            return -(pool.membership[:, :52] @ 0.5 ** np.arange(min(len(pool.terms), 52)))
        if sort == "name":
            return np.unique(pool.names(np.arange(len(pool))), return_inverse=True)[1]
        if sort and sort.startswith("term:") and sort[5:] in pool.terms:
            return pool.membership[:, pool.terms.index(sort[5:])].astype(np.int8)
        by_name = {
            "k": pool.k,
            "loglik": pool.loglik,
            "value": ranking.values,
            "delta": ranking.delta,
            "weight": ranking.weight,
            "cum_weight": ranking.cum_weight,
        }
        return by_name.get(sort or "")
