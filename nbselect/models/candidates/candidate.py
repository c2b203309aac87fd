"""A candidate is a model before it has met the data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.source import Writer
from nbselect.data.table import Table
from nbselect.formula.design import Design
from nbselect.formula.environment import Environment, capture
from nbselect.formula.response import response_nodes
from nbselect.formula.row_labels import is_row_label
from nbselect.formula.rows import Rows
from nbselect.formula.scope import Scope, columns_used
from nbselect.formula.surv import Surv
from nbselect.formula.syntax import Call, Node, is_call, name_node, names_in, parse_formula, walk
from nbselect.formula.terms import Terms, expand
from nbselect.linalg.basis import Basis
from nbselect.models.model import Model


@dataclass(frozen=True, eq=False)
class Blueprint:
    """A checked candidate. Fitting waits, so that designs can share one factorisation."""

    fit: Callable[[Basis | None], Model]
    design: Design | None = None
    weights: Floats | None = None
    notes: tuple[str, ...] = ()
    """How the fit differs from the object that the user handed over."""


class Candidate(ABC):
    """A model before it has met the data: what `lm`, `glm`, `aft`, `nls` and `estimator` return.

    Pass it to `compare` or `ModelComparison`, alone or in a list or dict.

    Examples
    --------
    >>> from nbselect import Candidate, glm
    >>> isinstance(glm("count ~ x", "poisson"), Candidate)
    True
    """

    formula: str
    variant: str
    """What tells it from other candidates with its formula."""

    code: str | None = None
    """The Python that makes it, if that can be written down."""
    takes_weights = True
    """If not, it follows the frequencies of the other candidates."""

    def __repr__(self) -> str:
        return self.code or f"<{self.variant}: {self.formula}>"

    def source(self, name: str, writer: Writer) -> str:
        """The Python that makes it, with its imports given to `writer`."""
        writer.imported("nbselect", repr(self).partition("(")[0])
        return repr(self)

    @property
    def offsets(self) -> list[Node]:
        """What its formula writes inside `offset()`."""
        return []

    def named_columns(self, used: list[str]) -> list[str]:
        """Columns that must exist even if nothing reads them, as `id` in `y ~ . - id`."""
        return []

    def predictors(self, table: Table) -> list[str]:
        """The columns that a prediction depends on."""
        return []

    def columns(self, table: Table) -> list[str]:
        """The columns that must be complete."""
        return self.predictors(table)

    def open_ended(self, table: Table) -> list[str]:
        """Those of its `columns` that may be missing or infinite after all: an interval's ends."""
        return []

    def exclusions(self, table: Table, complete: Ints) -> dict[str, Bools]:
        """Which of the `complete` rows it cannot use all the same, by reason."""
        return {}

    def notes(self, table: Table) -> list[str]:
        """What the user should know about how it reads the table."""
        return []

    def frequencies(self, table: Table, kept: Ints) -> Floats | None:
        """How many times it says that each of the `kept` rows occurs; None if once each.

        `prepare` then gets the rows repeated, and leaves these weights out of its response.
        """
        return None

    @abstractmethod
    def prepare(self, table: Table, rows: Rows) -> Blueprint: ...


class FormulaCandidate(Candidate):
    has_terms = True
    """False if the right side is arithmetic. It then says for itself which columns it reads."""
    _is_pinned = False

    def __init__(self, formula: str, variant: str, weights: str | None = None) -> None:
        self.left, self.right = parse_formula(formula)
        if weights is not None and not isinstance(weights, str):
            raise NbselectError(
                f"weights must name a column of the data, not be a {type(weights).__name__}."
            )
        self.formula = " ".join(formula.split())
        self.weights = weights
        self.variant = variant if weights is None else f"{variant}, weights {weights}"
        self._captured = capture(*self._nodes)

    @property
    def _nodes(self) -> list[Node]:
        """All that may name a variable of the caller's."""
        return [self.left, self.right]

    @property
    def environment(self) -> Environment:
        """Values from when the candidate was made, and else from where it is compared."""
        return self._captured if self._is_pinned else capture(*self._nodes) | self._captured

    def pinned(self, environment: Environment | None = None) -> Self:
        """A copy that looks nothing up again, to be fitted later from somewhere else."""
        twin = copy(self)
        twin._captured = self.environment if environment is None else environment
        twin._is_pinned = True
        return twin

    @property
    def offsets(self) -> list[Node]:
        calls = (node for node in walk(self.right) if isinstance(node, Call))
        return [call.arguments[0] for call in calls if call.function == "offset" and call.arguments]

    def named_columns(self, used: list[str]) -> list[str]:
        named: list[str] = []
        if self.has_terms:
            expand(self.right, used, named.append)
        return named

    def terms(self, table: Table) -> Terms:
        labels = self._row_labels(table)
        dot = tuple(name for name in self._dot(table) if name not in labels)
        if (self.right.text, dot) not in table.shared:
            table.shared[self.right.text, dot] = expand(self.right, dot, table.series)
        terms: Terms = table.shared[self.right.text, dot]
        return terms

    def _dot(self, table: Table) -> list[str]:
        if "." not in names_in(self.right):
            return []
        taken = {*names_in(self.left), self.weights, *table.reserved, *table.added}
        return [name for name in table.names if name not in taken]

    def _row_labels(self, table: Table) -> list[str]:
        """A column that the formula names is there, or removed, on purpose."""
        named = names_in(self.right)
        return [n for n in self._dot(table) if n not in named and is_row_label(n, table)]

    def notes(self, table: Table) -> list[str]:
        return [
            f"'.' leaves out {name!r}, which labels the rows. To keep it, name it in the formula."
            for name in self._row_labels(table)
        ]

    def _predictor_columns(self, table: Table, environment: Environment) -> list[str]:
        return columns_used(self.terms(table).nodes, table, environment)

    def predictors(self, table: Table) -> list[str]:
        return self._predictor_columns(table, self.environment)

    def _response_columns(self, table: Table, environment: Environment) -> list[str]:
        return columns_used(response_nodes(self.left), table, environment)

    def columns(self, table: Table) -> list[str]:
        environment = self.environment
        response = self._response_columns(table, environment)
        predictors = self._predictor_columns(table, environment)
        # A difference or ratio may share a column with the right side, as in post - pre ~ pre.
        is_outcome = is_call(self.left, "Surv", "cbind") or set(response) <= set(predictors)
        if is_outcome and response[0] in predictors:
            raise NbselectError(
                f"{response[0]!r} is on both sides of the formula, so it would predict itself. "
                "Remove it from the right."
            )
        return [*response, *predictors, *([self.weights] if self.weights else [])]

    def open_ended(self, table: Table) -> list[str]:
        ends = Surv.of(self.left).open_ended(table)
        return [name for name in ends if name not in self.predictors(table)]

    def exclusions(self, table: Table, complete: Ints) -> dict[str, Bools]:
        excluded = Surv.of(self.left).exclusions(lambda ends: self._scope_of(ends, table, complete))
        if self.weights is None:
            return excluded
        weights = self._values_before_selection([name_node(self.weights)], table, complete)[0]
        return excluded | {f"zero weight in {self.weights}": weights == 0}

    def _values_before_selection(
        self, nodes: Sequence[Node], table: Table, rows: Ints
    ) -> list[Floats]:
        scope = self._scope_of(nodes, table, rows)
        return [scope.numbers(node) for node in nodes]

    def _scope_of(self, nodes: Sequence[Node], table: Table, rows: Ints) -> Scope:
        environment = self.environment
        return Scope(Rows(table, columns_used(nodes, table, environment), rows), environment)

    def _weights(self, scope: Scope) -> Floats | None:
        if self.weights is None:
            return None
        weights = scope.numbers(name_node(self.weights))
        problem = f"The weight {self.weights} is negative"
        scope.rows.require(np.asarray(weights > 0), weights, problem, "Weights must be 0 or more.")
        return weights
