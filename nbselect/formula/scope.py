"""Evaluate expressions on chosen rows of the data."""

from collections.abc import Callable, Container, Iterable
from typing import Any, TypeVar

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect.data.kinds import conformed
from nbselect.data.table import Table
from nbselect.data.values import Columns, Factor, as_numbers
from nbselect.formula.environment import Environment, function_key
from nbselect.formula.functions import user_functions
from nbselect.formula.functions.advice import unknown_function
from nbselect.formula.functions.arguments import call_as_r
from nbselect.formula.functions.bases import State
from nbselect.formula.functions.builtin import (
    BASES,
    CONSTANTS,
    DECLARATIONS,
    FUNCTIONS,
    TAKING_STATE,
    Function,
)
from nbselect.formula.functions.frozen import portable
from nbselect.formula.functions.summaries import SUMMARIES
from nbselect.formula.functions.user_functions import Invocation
from nbselect.formula.rows import Rows, take_rows
from nbselect.formula.syntax import Call, Literal, Name, Node, is_call, names_in, walk

T = TypeVar("T")


def columns_used(nodes: Iterable[Node], table: Table, environment: Environment) -> list[str]:
    """Columns win over the caller's variables, and every expression needs at least one."""
    used: list[str] = []
    for node in nodes:
        check_functions(node, environment, table)
        names = names_in(node)
        columns = [name for name in names if name in table.names]
        for name in names:
            if name not in columns and not (columns and (name in environment or name in CONSTANTS)):
                raise table.unknown_column(name)
        if not columns:
            raise NbselectError(f"{node.text} uses no column of the data.")
        used += columns
    return list(dict.fromkeys(used))


def check_functions(
    node: Node, environment: Environment, table: Table, indexable: Container[str] = ()
) -> None:
    for part in walk(node):
        if isinstance(part, Call):
            name = part.function
            # In x.mean(), a variable of the caller's must not stand in for the column x.
            is_method = "." in name and name.rpartition(".")[0] in table.names and not part.parts
            is_known = name in FUNCTIONS or function_key(name) in environment
            if is_method or not (is_known or (name == "[" and part.arguments[0].text in indexable)):
                raise unknown_function(part, is_method=is_method)


class Scope:
    """Rows, the caller's names, and the state that each call (by its text) has learned."""

    def __init__(
        self, rows: Rows, environment: Environment, states: dict[str, State] | None = None
    ) -> None:
        self.rows = rows
        self.environment = {k: v for k, v in environment.items() if k not in rows.columns}
        if states is None:
            self.environment = {
                name: rows.frozen(value) if callable(value) else value
                for name, value in self.environment.items()
            }
        self._evaluated = {} if self.environment else rows.evaluated
        self._states = states if states is not None else {} if self.environment else rows.states

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"environment": self.environment and portable(self.environment)}

    def on(self, rows: Rows) -> "Scope":
        """The same bases, centres and functions, on other rows."""
        rows.trust_text()
        return Scope(rows, self.environment, self._states)

    def learns(self, node: Node) -> bool:
        """Whether an evaluated expression took anything from the rows as a whole."""
        return any(self._states.get(part.text, {}).get("learned") for part in walk(node))

    def remembers(self, node: Node, what: str) -> bool:
        """Whether a call is kept as a "value" or a "line", or is for the "fitted_rows_only"."""
        return what in self._states.get(node.text, {})

    def relearned(self, training: Ints, nodes: Iterable[Node]) -> "Scope":
        """A scope on all the rows, in which `nodes` have learned from `training` alone."""
        nodes = list(nodes)
        calls = [part for node in nodes for part in walk(node) if isinstance(part, Call)]
        values = {call.text: self.evaluate(call) for call in calls}
        # What learns nothing, or cannot be carried to other rows, keeps its values.
        kept = {
            call.text: values[call.text]
            for call in calls
            if not self.learns(call) or self.remembers(call, "fitted_rows_only")
        }
        states = {text: self._states[text] for text in kept if text in self._states}
        learner = Scope(self.rows.take(training), self.environment, states)
        learner._evaluated.update(
            {text: take_rows(value, training) for text, value in kept.items()}
        )
        for node in nodes:
            learner.evaluate(node)
        for call in calls:
            if is_call(call, "cut", "s") and call.text in states.keys() - kept.keys():
                states[call.text]["open_ended"] = True
        whole = learner.on(self.rows.take(np.arange(len(self.rows))))
        whole._evaluated.update(kept)
        return whole

    def on_new_data(self, table: Table, nodes: Iterable[Node]) -> tuple["Scope", Bools]:
        """A scope on the rows of `table` that are complete for `nodes`, and which those are."""
        nodes = list(nodes)
        names = [name for name in names_in(*nodes) if name in self.rows.columns]
        complete = table.complete(names)
        new = Rows(table, names, np.flatnonzero(complete))
        fitted = self.rows
        computed = _computed(nodes)
        for name in names:
            new.columns[name] = conformed(
                name,
                new.columns[name],
                new.kinds[name],
                fitted.columns[name],
                fitted.kinds[name],
                as_labels=name not in computed,
            )
        return self.on(new), complete

    def variable(self, node: Node) -> Floats | Factor | Columns:
        """One finite value a row. Booleans become factors, as in R."""
        return self.shared(f"variable {node.text}", lambda: self._checked(node))

    def shared(self, key: str, make: Callable[[], T]) -> T:
        """Made once for all candidates that use nothing but columns."""
        if key not in self._evaluated:
            self._evaluated[key] = make()
        found: T = self._evaluated[key]
        return found

    def _checked(self, node: Node) -> Floats | Factor | Columns:
        value = self.evaluate(node)
        if isinstance(value, Factor):
            return value
        array = value.matrix if isinstance(value, Columns) else value
        if not isinstance(array, np.ndarray) or array.shape[:1] != (len(self.rows),):
            extremes = any(is_call(part, "min", "max") for part in walk(node))
            advice = " For row-wise extremes use pmin() and pmax()." if extremes else ""
            raise NbselectError(
                f"{node.text} must give one value for each row of the data.{advice}"
            )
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
        variable = self.variable(node)
        value = self.evaluate(node)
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

    def apply(
        self,
        node: Call,
        arguments: list[Any],
        keywords: dict[str, Any],
        state: State | None = None,
        slack: float = 0.0,
    ) -> Any:
        """Call `node`'s function. Whatever goes wrong in it is a fault in the formula.

        Without a `state`, a user's function is neither examined nor remembered. `slack` is
        as in `Invocation`.
        """
        try:
            if function := self.user_function(node):
                call = Invocation.of(function, arguments, keywords, slack)
                if state is None or isinstance(function, np.ufunc):
                    return user_functions.as_value(call.result())
                return user_functions.remembering(state, call)
            return _built_in(node.function, {} if state is None else state, arguments, keywords)
        except Exception as error:
            reason = str(error)[:1].lower() + str(error)[1:]
            raise NbselectError(f"Cannot evaluate {node.text}: {reason}") from error

    def replay(self, node: Call, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        """Call `node`'s function with what it remembers."""
        return self.apply(node, arguments, keywords, self._states.setdefault(node.text, {}))

    def _named(self, name: str) -> Any:
        if name in self.rows.columns:
            return self.rows.checked(name)
        value = self.environment[name] if name in self.environment else CONSTANTS[name]
        return tuple(np.ravel(value).tolist()) if np.ndim(value) else value

    def _called(self, node: Call) -> Any:
        declares = is_call(node, *DECLARATIONS)

        def argument(part: Node) -> Any:
            if declares and isinstance(part, Name) and part.name in self.rows.columns:
                return self.rows.columns[part.name]
            return self.evaluate(part)

        try:
            arguments = [argument(part) for part in node.arguments]
        except RecursionError:
            raise NbselectError("The formula is nested too deeply. Simplify it.") from None
        return self.replay(node, arguments, {k: argument(v) for k, v in node.keywords})


def _built_in(name: str, state: State, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    function = FUNCTIONS[name]
    if name in SUMMARIES:
        if not state:
            state.update(value=call_as_r(function, [], arguments, keywords), learned=True)
        return state["value"]
    if name in TAKING_STATE:
        value = call_as_r(function, [state], arguments, keywords)
        if name in BASES and state:
            state["learned"] = True
        return value
    # Operators are the inner loop of a nonlinear fit, and the parser has counted their sides.
    return (
        call_as_r(function, [], arguments, keywords) if name[0].isalpha() else function(*arguments)
    )


def _computed(nodes: list[Node]) -> set[str]:
    """The names that are used otherwise than to make a factor."""
    calls = [part for node in nodes for part in walk(node) if isinstance(part, Call)]
    labelling = {*DECLARATIONS, "relevel", "interaction", "["}
    uses = [*nodes, *(p for call in calls if call.function not in labelling for p in call.parts)]
    return {use.name for use in uses if isinstance(use, Name)}
