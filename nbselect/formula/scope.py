"""Evaluate expressions on chosen rows of the data."""

from collections.abc import Container, Iterable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nbselect.arrays import Bools, Floats, Ints
from nbselect.errors import NbselectError
from nbselect.formula.bases import State
from nbselect.formula.environment import Environment, function_key
from nbselect.formula.functions import CONSTANTS, DECLARATIONS, FUNCTIONS, STATEFUL, Function
from nbselect.formula.syntax import Call, Literal, Name, Node, is_call, names_in, walk
from nbselect.formula.table import Table
from nbselect.formula.text_checks import check_spellings, check_text
from nbselect.formula.values import Columns, Factor, as_factor, as_numbers
from nbselect.phrases import named_rows, suggestion

_ADVICE = {
    "case_when": "Write beta[Group] for one nls parameter a level, or use ifelse(test, yes, no).",
    "if_else": "Use ifelse(test, yes, no).",
    "[": "Only a parameter of nls can be indexed, as in beta[Group].",
    ":": "Inside a function, list values with c(1, 2, 3).",
    "Surv": "Surv() is the response of aft(formula, dist).",
    "s": "For a smooth term use ns(x, df) or bs(x, df).",
}


class Rows:
    """A snapshot of some columns on some rows: later edits to the data do not reach it."""

    def __init__(self, table: Table, names: Iterable[str], positions: Ints) -> None:
        self.positions, self.labels = positions, table.index[positions]
        self.groups: Ints | None = None
        """Codes of the declared groups, which no inner split of an estimator may part."""
        read = {name: table.read(name, positions) for name in names}
        self.columns = {name: value for name, (value, _) in read.items()}
        self.dates = {name for name in read if table.series(name).dtype.kind == "M"}
        self._unchecked = {name for name, (_, is_text) in read.items() if is_text}
        # Candidates that use nothing but columns share their evaluated terms.
        self.evaluated: dict[str, Any] = {}
        self.states: dict[str, State] = {}

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Ints) -> "Rows":
        """Some of the rows, with nothing evaluated or learned."""
        part = copy(self)
        part.positions, part.labels = self.positions[rows], self.labels[rows]
        part.groups = None if self.groups is None else self.groups[rows]
        part.columns = {
            name: replace(column, codes=column.codes[rows])
            if isinstance(column, Factor)
            else column[rows]
            for name, column in self.columns.items()
        }
        part.evaluated, part.states, part._unchecked = {}, {}, set()
        return part

    def plain(self, name: str, rows: Ints) -> Any:
        """Some of a column's values, as a table of new data would hold them."""
        column = self.columns[name]
        return (
            pd.Categorical.from_codes(column.codes[rows], pd.Index(column.levels), column.ordered)
            if isinstance(column, Factor)
            else column[rows]
        )

    def checked(self, name: str) -> Any:
        if name in self._unchecked:
            check_text(name, self.columns[name])
            self._unchecked.discard(name)
        return self.columns[name]

    def checked_spelling(self, name: str) -> Any:
        """For identifiers, which may well be numbers or dates."""
        if name in self._unchecked:
            check_spellings(name, self.columns[name].levels)
        return self.columns[name]

    def identifiers(self, name: str) -> Ints:
        """Exact codes for a column of groups or strata, in order of first appearance."""
        column = self.checked_spelling(name)
        return np.asarray(pd.factorize(column.codes if isinstance(column, Factor) else column)[0])

    def trust_text(self) -> None:
        self._unchecked.clear()

    def require(self, holds: Bools, values: Floats, problem: str, fix: str) -> None:
        """Refuse, naming the rows where `holds` is false and the first value there."""
        if not holds.all():
            rows = named_rows(self.labels[~holds])
            raise NbselectError(f"{problem} in {rows} (such as {values[~holds][0]:g}). {fix}")


def columns_used(nodes: Iterable[Node], table: Table, environment: Environment) -> list[str]:
    """Columns win over the caller's variables, and every expression needs at least one."""
    used: list[str] = []
    for node in nodes:
        check_functions(node, environment)
        names = names_in(node)
        columns = [name for name in names if name in table.names]
        for name in names:
            if name not in columns and not (columns and (name in environment or name in CONSTANTS)):
                raise table.unknown_column(name)
        if not columns:
            raise NbselectError(f"{node.text} uses no column of the data.")
        used += columns
    return list(dict.fromkeys(used))


def check_functions(node: Node, environment: Environment, indexable: Container[str] = ()) -> None:
    for part in walk(node):
        if isinstance(part, Call) and function_key(part.function) not in environment:
            name = part.function
            if name not in FUNCTIONS and not (name == "[" and part.arguments[0].text in indexable):
                advice = f" {_ADVICE[name]}" if name in _ADVICE else suggestion(name, FUNCTIONS)
                raise NbselectError(f"{name!r} in {part.text} is not a known function.{advice}")


class Scope:
    def __init__(
        self, rows: Rows, environment: Environment, states: dict[str, State] | None = None
    ) -> None:
        self.rows = rows
        self.environment = {k: v for k, v in environment.items() if k not in rows.columns}
        self._evaluated = {} if self.environment else rows.evaluated
        self._states = states if states is not None else {} if self.environment else rows.states

    def on(self, rows: Rows) -> "Scope":
        """The same bases, centres and functions, on other rows."""
        rows.trust_text()
        return Scope(rows, self.environment, self._states)

    def learns(self, node: Node) -> bool:
        """Whether an evaluated expression took anything from the rows as a whole."""
        return any(self._states.get(part.text) for part in walk(node) if isinstance(part, Call))

    def relearned(self, training: Ints, nodes: Iterable[Node]) -> "Scope":
        """A scope on all the rows, in which `nodes` have learned from `training` alone."""
        learner = Scope(self.rows.take(training), self.environment, {})
        for node in nodes:
            learner.evaluate(node)
            for part in walk(node):
                if is_call(part, "cut") and not self.environment.get(function_key("cut")):
                    learner._states[part.text]["open_ended"] = True
        return learner.on(self.rows.take(np.arange(len(self.rows))))

    def on_new_data(self, table: Table, nodes: Iterable[Node]) -> tuple["Scope", Bools]:
        """A scope on the rows of `table` that are complete for `nodes`, and which those are."""
        names = [name for name in names_in(*nodes) if name in self.rows.columns]
        complete = np.ones(len(table), dtype=bool)
        for name in names:
            complete &= ~table.missing(name)
        if len(table) == 0 or not complete.any():
            raise NbselectError("The new data has no complete row.")
        return self.on(Rows(table, names, np.flatnonzero(complete))), complete

    def variable(self, node: Node) -> Floats | Factor | Columns:
        """One finite value a row. Booleans become factors, as in R."""
        value = self.evaluate(node)
        if isinstance(value, Factor):
            return value
        array = value.matrix if isinstance(value, Columns) else value
        if not isinstance(array, np.ndarray) or array.shape[:1] != (len(self.rows),):
            raise NbselectError(f"{node.text} must give one value for each row of the data.")
        if array.dtype == bool:
            return Factor(array.astype(np.intp), ("FALSE", "TRUE"))
        array = array.astype(float, copy=False)
        if not np.isfinite(array).all():
            worst = array if array.ndim == 1 else array.sum(axis=1)
            self.rows.require(
                np.isfinite(worst),
                worst,
                f"{node.text} is infinite or undefined",
                "Change the transform, or remove those rows.",
            )
        return value if isinstance(value, Columns) else array

    def numbers(self, node: Node) -> Floats:
        variable, value = self.variable(node), self.evaluate(node)
        return as_numbers(value if isinstance(value, np.ndarray) else variable, node.text)

    def evaluate(self, node: Node) -> Any:
        if isinstance(node, Literal):
            return node.value
        if isinstance(node, Name):
            return self._named(node.name)
        if node.text not in self._evaluated:
            self._evaluated[node.text] = self._called(node)
        return self._evaluated[node.text]

    def user_function(self, node: Call) -> Function | None:
        return self.environment.get(function_key(node.function))

    def apply(self, node: Call, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        """Call `node`'s function. Whatever goes wrong in it is a fault in the formula."""
        try:
            if function := self.user_function(node):
                return _call_user_function(function, arguments, keywords)
            if node.function in STATEFUL:
                arguments = [self._states.setdefault(node.text, {}), *arguments]
            keywords = {name.replace(".", "_"): value for name, value in keywords.items()}
            return FUNCTIONS[node.function](*arguments, **keywords)
        except Exception as error:
            reason = str(error)[:1].lower() + str(error)[1:]
            raise NbselectError(f"Cannot evaluate {node.text}: {reason}") from error

    def _named(self, name: str) -> Any:
        if name in self.rows.columns:
            return self.rows.checked(name)
        value = self.environment[name] if name in self.environment else CONSTANTS[name]
        return tuple(np.ravel(value).tolist()) if np.ndim(value) else value

    def _called(self, node: Call) -> Any:
        def argument(part: Node) -> Any:
            if is_call(node, *DECLARATIONS) and isinstance(part, Name):
                return self.rows.columns.get(part.name, self.environment.get(part.name))
            return self.evaluate(part)

        try:
            arguments = [argument(part) for part in node.arguments]
        except RecursionError:
            raise NbselectError("The formula is nested too deeply. Simplify it.") from None
        return self.apply(node, arguments, {k: self.evaluate(v) for k, v in node.keywords})


def _call_user_function(function: Function, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    def plain(value: Any) -> Any:
        """Copies, since the function may write into its arguments."""
        if isinstance(value, Factor):
            return value.labels
        if isinstance(value, Columns):
            return value.matrix.copy()
        if isinstance(value, np.ndarray):
            return value.copy() if value.ndim else value.item()
        return int(value) if type(value) is float and value.is_integer() else value

    def call(target: Function) -> Any:
        return target(*map(plain, arguments), **{k: plain(v) for k, v in keywords.items()})

    try:
        result = call(function)
    except (TypeError, ValueError):
        if any(getattr(argument, "ndim", 0) > 1 for argument in arguments):
            raise  # A batch of parameters: the caller does better to pass them one at a time.
        # It was written for single numbers, with `math` or `if`.
        result = call(np.frompyfunc(lambda *a: function(*a, **keywords), len(arguments), 1))
        result = pd.Series(result.ravel()).infer_objects().to_numpy().reshape(result.shape)
    array = np.asarray(result)
    if array.dtype.kind in "OU":
        return as_factor(array.astype(object))
    return array if array.dtype == bool else array.astype(float, casting="same_kind")
