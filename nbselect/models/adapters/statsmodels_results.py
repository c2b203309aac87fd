"""Fitted statsmodels results as candidates.

Only their data and specification are read. Their `llf`, `aic` and `df_model` follow other
conventions, so each is fitted again here.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError, blaming
from nbselect._utils.source import Writer
from nbselect.data.table import Table
from nbselect.formula import response as responses
from nbselect.formula.environment import capture
from nbselect.formula.response import Response
from nbselect.formula.rows import Rows
from nbselect.formula.scope import Scope, columns_used
from nbselect.formula.syntax import Node, parse
from nbselect.models.adapters.result_columns import Inputs, place_in
from nbselect.models.adapters.result_effects import group_column, with_effects
from nbselect.models.adapters.result_part import ResultPart
from nbselect.models.adapters.result_specification import Specification
from nbselect.models.candidates.candidate import Blueprint, Candidate
from nbselect.models.candidates.specifications import Distribution


def is_statsmodels(candidate: object) -> bool:
    return any(kind.__module__.startswith("statsmodels.") for kind in type(candidate).__mro__)


class ResultCandidate(Candidate):
    def __init__(self, result: Any) -> None:
        self._specification = Specification(result)
        self.result = result
        self._model = result.model
        self.variant = self._specification.variant
        self._names = [str(name) for name in self._model.exog_names]
        self._names = self._names[getattr(self._model, "k_inflate", 0) :]
        self._names = self._names[: self._specification.exog.shape[1]]
        written = getattr(self._model, "formula", None)
        self._has_formula = isinstance(written, str)
        self.formula = (
            written
            if isinstance(written, str)
            else f"{self._response_name} ~ {' + '.join(self._names) or 1}"
        )
        dropped = getattr(self._model.data, "missing_row_idx", None) or []
        self.rows_offered = len(self._model.endog) + len(dropped)
        self._positions = np.delete(np.arange(self.rows_offered), dropped)

    def source(self, name: str, writer: Writer) -> str:
        meaning = f"the fitted statsmodels result {name!r}"
        return writer.variable(self.result) or writer.gap(name, meaning)

    @property
    def _response_name(self) -> str:
        names = self._model.endog_names
        return str(names) if isinstance(names, str) else f"cbind({', '.join(map(str, names))})"

    @property
    def labels(self) -> "pd.Index[Any] | None":
        labels: pd.Index[Any] | None = self._model.data.row_labels
        return labels

    @cached_property
    def _frame(self) -> tuple[pd.DataFrame, Ints] | None:
        """The data behind its formula, and its rows there."""
        frame = getattr(self._model.data, "frame", None)
        if not self._has_formula or frame is None:
            return None
        with suppress(NbselectError):
            frame = Table(frame).frame
            if len(frame) == self.rows_offered and self._is_in_order(frame.index):
                return frame, self._positions
            if self.labels is not None and frame.index.is_unique:
                rows = frame.index.get_indexer(self.labels)
                return (frame, rows) if (rows >= 0).all() else None
        return None

    def own_table(self) -> Table:
        """The data that it was fitted to, but for columns that came as arrays."""
        if self._frame and len(self._frame[0]) == self.rows_offered:
            return Table(self._frame[0])
        labelled = self.labels is not None and len(self.labels) == self.rows_offered
        return Table(pd.DataFrame(index=self.labels if labelled else range(self.rows_offered)))

    @cached_property
    def parts(self) -> dict[str, ResultPart]:
        """Its own design under "", then any other under the argument of `glm` that it is."""
        data = self._model.data
        spec = getattr(data, "model_spec", None) or getattr(data, "design_info", None)
        right = self.formula.partition("~")[2] if self._has_formula else None
        parts = {"": ResultPart(self._specification.exog, self._names, right, self._frame, spec)}
        for part, other in self._specification.other_designs().items():
            parts[part] = ResultPart.beside(*other, self._frame)
        return parts

    def inputs_in(self, table: Table) -> list[Inputs]:
        own = self._rows_in(table)
        return [part.inputs(own) for part in self.parts.values()]

    def _is_in_order(self, index: "pd.Index[Any]") -> bool:
        return self.labels is None or index[self._positions].equals(self.labels)

    def _rows_in(self, table: Table) -> Ints:
        """For each row of the table, its row in the result, or -1."""
        index = table.index
        labels = self.labels
        if self.rows_offered == len(table) and self._is_in_order(index):
            found = np.full(len(table), -1)
            found[self._positions] = np.arange(len(self._positions))
            return found
        if labels is None or not (labels.is_unique and index.is_unique):
            raise NbselectError(
                f"It was fitted to {len(self._positions):,} rows that cannot be matched with the "
                f"other {len(table):,}, since they have no unique labels. Fit every candidate to "
                "the same rows, or to DataFrames that share a unique index."
            )
        return np.asarray(labels.get_indexer(index))

    def predictors(self, table: Table) -> list[str]:
        sources = (source for part in self.parts.values() for source in part.sources.values())
        return list(dict.fromkeys(source.name for source in sources))

    def columns(self, table: Table) -> list[str]:
        """With that of a mixed model's groups, so that they can be held out by name."""
        if self._specification.kind != "MixedLM":
            return self.predictors(table)
        positions = np.flatnonzero((own := self._rows_in(table)) >= 0)
        groups = group_column(self._model, own[positions], table, positions)
        return [*self.predictors(table), *([groups] if groups else [])]

    def exclusions(self, table: Table, complete: Ints) -> dict[str, Bools]:
        own = self._rows_in(table)[complete]
        excluded = {"not used by a fitted result": own < 0}
        for weights in self._specification.weight_vectors().values():
            zero = (own >= 0) & (weights[own] == 0)
            excluded["zero weight"] = excluded.get("zero weight", False) | zero
        return excluded

    def frequencies(self, table: Table, kept: Ints) -> Floats | None:
        return self._specification.frequencies_and_weights(self._rows_in(table)[kept])[0]

    def prepare(self, table: Table, rows: Rows) -> Blueprint:
        own = self._rows_in(table)[rows.positions]
        specification = self._specification
        notes = list(specification.notes)
        if (common := np.count_nonzero(np.bincount(own))) < len(self._positions):
            notes.append(f"Refitted on the {common:,} common rows of its {len(self._positions):,}.")
        design = self.parts[""].design(
            own, rows, specification.offset(), add_intercept=specification.has_thresholds
        )
        response = self._response(own, rows)
        distribution = Distribution.of(specification.family, specification.link, response, rows)
        others = {name: part.design(own, rows) for name, part in self.parts.items() if name}
        distribution = distribution.with_parts(others, specification.inflation_link)
        if specification.kind == "MixedLM":
            design = with_effects(design, self._model, own, table, rows.positions)
        return replace(distribution.blueprint(design), notes=tuple(notes))

    def _response(self, own: Ints, rows: Rows) -> Response:
        if self._specification.family.has_classes:
            return self._specification.classes(self.formula.partition("~")[0].strip(), own)
        weights = self._specification.frequencies_and_weights(own)[1]
        values = np.asarray(self._model.data.endog, dtype=float)[own]
        name = self._response_name
        if values.ndim == 2 and all(str(label).endswith("]") for label in self._model.endog_names):
            # statsmodels takes the first level of text as the success; R and we take the second.
            values = values[:, 1]
            name = self.formula.split("~")[0].strip()
        if values.ndim == 2:
            return responses.from_successes_and_failures(name, values, rows, weights)
        response = Response(name, values, source=self._source(own, values))
        return replace(response, weights=weights)

    def _source(self, own: Ints, values: Floats) -> tuple[Node, Scope] | None:
        """The response's expression, if reading it again still gives the fitted values."""
        if not self._frame:
            return None
        try:
            left = parse(self._response_name)
            table = Table(self._frame[0])
            environment = capture(left)
            columns = columns_used([left], table, environment)
            scope = Scope(Rows(table, columns, self._frame[1][own]), environment)
            return (left, scope) if np.allclose(scope.numbers(left), values, 1e-12, 0) else None
        except NbselectError:
            return None


def table_of(results: Mapping[str, ResultCandidate], data: object) -> Table:
    """`data`, or else the data behind the results, with every result's predictors in it."""
    if data is None:
        largest = max(results.values(), key=lambda r: (r.rows_offered, r.labels is not None))
        table = largest.own_table()
    else:
        table = Table(data)
    return with_inputs_of(results, table)


def with_inputs_of(results: Mapping[str, ResultCandidate], table: Table) -> Table:
    """Find the results' predictors in the table, adding those that it lacks."""
    inputs = []
    for name, result in results.items():
        with blaming(name):
            inputs += result.inputs_in(table)
    if results:
        parts = (part for result in results.values() for part in result.parts.values())
        for part, sources in zip(parts, place_in(table, inputs), strict=True):
            part.sources = sources
    return table
