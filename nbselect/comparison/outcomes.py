"""Read a model's response from outside data, as it was read from the fitted rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect.data.table import Table
from nbselect.data.values import Columns, Factor, as_factor
from nbselect.formula import response as responses
from nbselect.formula.environment import Environment
from nbselect.formula.response import Response
from nbselect.formula.rows import Rows
from nbselect.formula.scope import Scope
from nbselect.formula.surv import Surv
from nbselect.formula.syntax import Node, is_call, name_node, names_in, parse
from nbselect.models.candidates.candidate import Candidate, FormulaCandidate


@dataclass(frozen=True, eq=False)
class Written:
    """What a candidate says of its response. A fit keeps this, and not the candidate."""

    formula: str
    left: Node | None = None
    weights: str | None = None
    environment: Environment = field(default_factory=dict)

    @classmethod
    def of(cls, candidate: Candidate, environment: Environment) -> "Written":
        if not isinstance(candidate, FormulaCandidate):
            return cls(candidate.formula)
        used = {name: environment[name] for name in names_in(candidate.left) if name in environment}
        return cls(candidate.formula, candidate.left, candidate.weights, used)


@dataclass(frozen=True, eq=False)
class OutcomeReader:
    written: Written
    fitted: Response
    rows: Rows

    @property
    def left(self) -> Node:
        source = self.fitted.source
        return self.written.left or (source[0] if source else parse(self.fitted.text))

    @property
    def _weights(self) -> str | None:
        return self.written.weights

    @property
    def _scope(self) -> Scope:
        source = self.fitted.source
        return source[1] if source else Scope(self.rows, self.written.environment)

    def _columns(self, table: Table) -> list[str]:
        known = self._scope.environment
        names = names_in(*responses.response_nodes(self.left))
        weights = [self._weights] if self._weights and self._weights in table.names else []
        return [name for name in names if name not in known] + weights

    def usable(self, table: Table) -> Ints:
        """The rows that have an outcome, and some weight."""
        open_ended = Surv.of(self.left).open_ended(table)
        table.open_ended |= {*open_ended}
        closed = [name for name in self._columns(table) if name not in open_ended]
        kept = np.flatnonzero(table.complete(closed))
        scope = self._scope.on(Rows(table, self._columns(table), kept))
        excluded = list(Surv.of(self.left).exclusions(lambda _: scope).values())
        if self._weights and self._weights in table.names:
            excluded.append(scope.numbers(name_node(self._weights)) == 0)
        return kept[~np.any(excluded, axis=0)] if excluded else kept

    def read(self, table: Table, kept: Ints) -> tuple[Response, Floats]:
        """The outcomes of some rows, and how many times each occurs."""
        left, fitted = self.left, self.fitted
        scope = self._scope.on(Rows(table, self._columns(table), kept))
        weights = None
        if self._weights in scope.rows.columns and self._weights:
            weights = scope.numbers(name_node(self._weights))
        once = np.ones(len(kept))
        if is_call(left, "Surv"):
            return responses.survival(left, scope, for_fitting=False), once
        if fitted.classes:
            y = self._classes(scope, weights)
        elif fitted.trials is not None or isinstance(scope.variable(left), Columns):
            y = responses.binomial(left, scope, weights)
        else:
            y = responses.continuous(left, scope, weights)
            y = responses.as_counts(y, scope.rows) if fitted.discrete else y
        if y.discrete and y.weights is not None and fitted.weights is fitted.trials is None:
            return replace(y, weights=None), y.weights
        return y, once

    def _classes(self, scope: Scope, weights: Floats | None) -> Response:
        fitted, value = self.fitted, scope.variable(self.left)
        labels = value if isinstance(value, Factor) else as_factor(value)
        codes = labels.with_levels(fitted.classes, self.left.text).codes
        values = np.array(fitted.class_values or range(len(fitted.classes)), dtype=float)[codes]
        return replace(fitted, values=values, weights=weights, source=None)

    def trials(self, table: Table) -> Floats:
        """Of each new row: its weight, or its successes and failures."""
        grouped = is_call(self.left, "cbind") or not self._weights
        names = self._columns(table) if grouped else [str(self._weights)]
        if missing := [name for name in names if name not in table.names]:
            raise NbselectError(
                f"the spread of a proportion depends on its trials, so the new data needs "
                f"{' and '.join(missing)}"
                + (", of which only the total is used." if grouped else ".")
            )
        everyone = np.arange(len(table))
        scope = self._scope.on(Rows(table, names, everyone))
        value = scope.variable(self.left if grouped else name_node(names[0]))
        total = value.matrix.sum(axis=1) if isinstance(value, Columns) else np.asarray(value)
        trials = responses.whole_counts(total, scope.rows, "The number of trials")
        scope.rows.require(trials > 0, trials, "There are no trials", "Remove those rows.")
        return trials
