"""The table with the columns that the user picks: criteria, fit statistics and coefficients."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError, whole_number
from nbselect._utils.phrases import listing, suggestion
from nbselect.comparison.effects import STATISTICS, statistics
from nbselect.comparison.evaluation import Evaluation
from nbselect.inference.averaging.layout import Layout, by_part
from nbselect.inference.candidates.identity import term_key

_STATISTICS = ("n", *STATISTICS, "r2_marginal", "r2_conditional", "icc")
_GROUPS = ("coefficients", "terms")
_SEARCH_ROWS = 50


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    source: Literal["table", "coefficient", "term"]
    values: Any
    held: Bools | None = None
    """Which models have a coefficient, with or without a finite estimate."""


def leading(evaluation: Evaluation, order: Ints, top: object) -> Ints:
    if top is not None:
        return order[: whole_number("top", top, least=1)]
    return order[:_SEARCH_ROWS] if evaluation.candidate_set.is_search else order


class SelectionTable:
    """Each kind of column is worked out only if it is asked for."""

    def __init__(self, evaluation: Evaluation, indices: Ints) -> None:
        self._evaluation = evaluation
        self._set = evaluation.candidate_set
        self._indices = indices
        self.names = list(self._set.names(indices))
        self.plain = evaluation.columns(indices, evaluation.scores())
        self.plain["edf"] = evaluation.effective_df(indices)

    def frame(self, asked: object) -> pd.DataFrame:
        if asked is None:
            shares = filter(self._has, ("r2", "r2_marginal", "r2_conditional"))
            criterion = self._evaluation.settings.criterion
            asked = ["coefficients", *shares, "k", "loglik", criterion, "delta", "weight"]
        columns = self.columns(asked)
        taken = {column.name for column in columns if column.source == "table"}
        labels = [
            f"{c.name} ({c.source})" if c.source != "table" and c.name in taken else c.name
            for c in columns
        ]
        values = dict(enumerate(column.values for column in columns))
        return pd.DataFrame(values, pd.Index(self.names, name="model")).set_axis(labels, axis=1)

    def columns(self, asked: object) -> list[Column]:
        asked = [asked] if isinstance(asked, str) else asked
        if not isinstance(asked, list | tuple | pd.Index) or not all(
            isinstance(name, str) for name in asked
        ):
            raise NbselectError(f"columns must list names of columns, not be {asked!r:.80}.")
        found = {(c.source, c.name): c for name in asked if name != "model" for c in self._of(name)}
        if not found:
            raise NbselectError("columns must name at least one column that the models have.")
        return list(found.values())

    def _has(self, statistic: str) -> bool:
        return any(np.isfinite(own.get(statistic, np.nan)) for own in self._statistics)

    def _of(self, name: str) -> list[Column]:
        if name in self.plain:
            return [Column(name, "table", self.plain[name])]
        if name in _STATISTICS:
            return [
                Column(name, "table", np.array([s.get(name, np.nan) for s in self._statistics]))
            ]
        if name in _GROUPS:
            return self._coefficients if name == "coefficients" else self._terms
        own = [*self._coefficients, *self._terms]
        if match := [column for column in own if term_key(column.name) == term_key(name)]:
            return match[:1]
        known = [*_GROUPS, *self.plain, *_STATISTICS]
        hint = suggestion(name, [*known, *(column.name for column in own)])
        raise NbselectError(
            f"There is no column {name!r}.{hint} Choose from {listing(known, most=40, last='or')}, "
            "or name a coefficient or term of the models shown."
        )

    @cached_property
    def _statistics(self) -> list[dict[str, float]]:
        return [
            statistics(self._set.models(at)[0], float(self._set.loglik[at[0]]))
            for at in self._indices[:, None]
        ]

    @cached_property
    def _terms(self) -> list[Column]:
        held = self._set.membership[self._indices].T
        return [Column(t, "term", h) for t, h in zip(self._set.terms, held, strict=True) if h.any()]

    @cached_property
    def _coefficients(self) -> list[Column]:
        rows = {index: row for row, index in enumerate(self._indices.tolist())}
        parts = list(self._set.coefficients(self._with_likelihood))
        layout = Layout()
        for part in parts:
            layout.add(part.names, part.terms or part.names)
        values: Floats = np.full((len(layout.names), len(rows)), np.nan)
        held = np.zeros(values.shape, dtype=bool)
        for part in parts:
            at = np.array([rows[index] for index in part.indices.tolist()])
            cells = np.ix_(np.array(layout.positions(part.names), dtype=np.intp), at)
            values[cells] = np.where(part.present, part.value, np.nan).T
            held[cells] = part.present.T
        places = by_part(pd.DataFrame({"at": range(len(held))}, layout.names))["at"]
        return [
            Column(str(name), "coefficient", values[at], held[at])
            for name, at in places.items()
            if held[at].any()
        ]

    @property
    def _with_likelihood(self) -> Ints:
        return self._indices[np.isfinite(self._set.loglik[self._indices])]
