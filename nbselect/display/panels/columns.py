"""The data's columns as the formulas take them: as axes, as groups of rows, and in words."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats, Ints
from nbselect.comparison.evaluation import Evaluation
from nbselect.data.values import Factor, as_factor, level_label
from nbselect.display.wire import Payload
from nbselect.inference.averaging.variables import variable_importance, variables_in, variables_of
from nbselect.models.model import Model

_FEW_VALUES = 4
_MODELS_CONSULTED = 200
_MOST_DESCRIBED = 8
_LONGEST_VALUE = 60


class Columns:
    def __init__(self, evaluation: Evaluation, models: Iterable[Model]) -> None:
        """`models` are those on show. A search's largest model speaks for the rest."""
        self.rows = evaluation.rows
        self.predictors = evaluation.predictors
        self._ranking = evaluation.ranking
        self._shown = list(models)
        representatives = evaluation.candidate_set.representatives.values()
        self._models = [*self._shown, *representatives][:_MODELS_CONSULTED]
        self._kinds: dict[str, set[bool]] = {}
        self.in_terms = self.used_by(self._models)
        """The predictors that are more than an offset or a grouping."""
        groupings = (name for model in self._models for name in model.groupings)
        self.groups = [
            name for name in variables_in(groupings, self.predictors) if name not in self.in_terms
        ]
        """Those that only group the rows, for random effects."""

    def used_by(self, models: Iterable[Model]) -> list[str]:
        names: list[str] = []
        for model in models:
            random = (term for design in model.designs.values() for term in design.random)
            slopes = (term.text.rpartition("|")[0] for term in random)
            names += [*variables_of(model, self.predictors), *variables_in(slopes, self.predictors)]
        return list(dict.fromkeys(names))

    def _taken_as_factor(self, name: str) -> set[bool]:
        """The answers of the models that use the column, which may disagree."""
        column = self.rows.columns[name]
        if isinstance(column, Factor) or column.dtype == bool or name in self.groups:
            return {True}
        if name not in self._kinds:
            users = (model for model in self._models if variables_of(model, [name]))
            self._kinds[name] = {self._codes_each_value(model, name) for model in users}
        return self._kinds[name]

    def _codes_each_value(self, model: Model, name: str) -> bool:
        """As `factor(Month)` and `beta[Month]` do, but not `cut(Month, 2)`."""
        # The columns of statsmodels' `x:C(Month)` are no indicators, so they make no cells.
        if any(re.search(rf"\bC\({re.escape(name)}[,)]", term) for term in model.terms):
            return True
        column = self.rows.columns[name]
        return any(
            len(pd.unique(column[:1000])) <= np.count_nonzero(np.bincount(codes))
            and len(pd.unique(column)) == np.count_nonzero(np.bincount(codes))
            for text, codes in model.cells.items()
            if variables_in([text], self.predictors) == [name]
        )

    def is_factor(self, name: str) -> bool:
        """Whether any model gives each of its values an effect of its own."""
        return True in self._taken_as_factor(name)

    def has_levels(self, name: str) -> bool:
        """A factor, or numbers so few that each can have a plot."""
        column = self.rows.columns[name]
        return self.is_factor(name) or all(
            len(pd.unique(part)) <= _FEW_VALUES for part in (column[:100], column)
        )

    @cached_property
    def by_interest(self) -> list[str]:
        """The predictors, by the weight of the models that use them; mere offsets come last."""
        shares = dict.fromkeys(self.in_terms, 0.0)
        if self._ranking.best is not None:
            importance = variable_importance(self._ranking, self.predictors, _MODELS_CONSULTED)
            shares.update(importance["importance"].round(6))
        shares |= dict.fromkeys(self.groups, -0.5)
        return sorted(self.predictors, key=lambda name: -shares.get(name, -1))

    def default_axis(self, *avoiding: object) -> str | None:
        """The continuous predictor of most interest, if there is one."""
        names = [name for name in self.by_interest if name not in avoiding] or self.by_interest
        continuous = (name for name in names if name in self.in_terms and not self.has_levels(name))
        return next(continuous, next(iter(names), None))

    def factor(self, name: str) -> Factor:
        column = self.rows.columns[name]
        if name not in self.rows.dates:
            return as_factor(column).without_unused()
        _, firsts, codes = np.unique(column, return_index=True, return_inverse=True)
        return Factor(codes, tuple(self.spelled(name, firsts)))

    def axis(self, name: str) -> tuple[Floats, Payload]:
        """A column as positions: numbers as they are, and levels at 0, 1, 2, ..."""
        if self._taken_as_factor(name) == {True}:
            factor = self.factor(name)
            scale = {"label": name, "levels": list(factor.levels), "dates": False}
            return factor.codes.astype(float), scale
        scale = {"label": name, "levels": None, "dates": name in self.rows.dates}
        return self.rows.columns[name].astype(float, copy=False), scale

    def is_constant_within(self, name: str, codes: Ints) -> bool:
        column = self.rows.columns[name]
        values = column.codes if isinstance(column, Factor) else column
        of_group = np.empty(int(codes.max()) + 1, values.dtype)
        of_group[codes] = values
        return bool((of_group[codes] == values).all())

    def typical_row(self, name: str, among: Ints) -> int:
        """A row with a factor's commonest level, or with the median of numbers."""
        if self.is_factor(name):
            codes = self.factor(name).codes[among]
            return int(among[(codes == np.bincount(codes).argmax()).argmax()])
        middle = len(among) // 2
        return int(among[np.argpartition(self.rows.columns[name][among], middle)[middle]])

    def spelled(self, name: str, at: Ints) -> list[str]:
        """Some rows' values, as a person would write them."""
        column = self.rows.columns[name]
        if isinstance(column, Factor):
            return [column.levels[code][:_LONGEST_VALUE] for code in column.codes[at]]
        if name in self.rows.dates:
            moments = np.round(column[at] * 86_400).astype("datetime64[s]")
            return [text.replace("T", " ") for text in np.datetime_as_string(moments, "auto")]
        return [_number(value) for value in column[at].tolist()]

    def described(self, shown: Ints, *first: str | None) -> Payload:
        """Rows' labels and values: the response, the columns `first`, and the models' own."""
        outcome = [name for name in self.rows.columns if name not in self.predictors]
        named = [name for name in first if name]
        names = list(dict.fromkeys([*outcome, *named, *self.groups, *self.used_by(self._shown)]))
        return {
            "labels": [str(label)[:_LONGEST_VALUE] for label in self.rows.labels[shown]],
            "columns": [
                {"name": name, "values": self.spelled(name, shown)}
                for name in names[:_MOST_DESCRIBED]
            ],
        }


def _number(value: float) -> str:
    if isinstance(value, float) and not 1e4 <= abs(value) < 1e15:
        return f"{value:.5g}"
    return level_label(round(value, 1) if isinstance(value, float) else value)
