"""Call the user's functions, and carry what they did on the fitted rows over to new ones.

A summary keeps its value, and a centring or scaling its line. Any other function must be row-wise.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Ints
from nbselect._utils.errors import NbselectError
from nbselect.data.values import Columns, Factor, as_factor
from nbselect.formula.functions import row_wise
from nbselect.formula.functions.bases import State

_CURVE_NOT_ROW_WISE = (
    "its value in one row depends on the other rows, so it cannot be carried to new ones. Pass "
    "it any summary as an argument, as in f(x, max(x), a), which remembers the fitted rows. If it "
    "calls a numerical solver, tighten that solver's tolerances."
)


@dataclass(frozen=True, eq=False)
class Invocation:
    """A function with its arguments, as plain arrays and numbers, by position or name."""

    function: Callable[..., Any]
    arguments: dict[int | str, Any]
    slack: float = 0.0
    """How far a row's value may move with the other rows, as a numerical solver's does."""

    @classmethod
    def of(
        cls,
        function: Callable[..., Any],
        arguments: list[Any],
        keywords: dict[str, Any],
        slack: float,
    ) -> "Invocation":
        given: list[tuple[int | str, Any]] = [*enumerate(arguments), *keywords.items()]
        return cls(function, {key: _plain(value) for key, value in given}, slack)

    @property
    def columns(self) -> dict[int | str, Any]:
        return {k: v for k, v in self.arguments.items() if isinstance(v, np.ndarray)}

    def on(self, columns: dict[int | str, Any]) -> "Invocation":
        return Invocation(self.function, self.arguments | columns, self.slack)

    def take(self, rows: Ints) -> "Invocation":
        return self.on({key: column[rows] for key, column in self.columns.items()})

    def result(self) -> Any:
        columns = self.columns
        try:
            # Copies, since the function may write into its arguments.
            result = self._call({key: column.copy() for key, column in columns.items()})
        except (TypeError, ValueError):
            if not columns or any(column.ndim > 1 for column in columns.values()):
                raise  # A batch of parameters: the caller does better to pass them one at a time.
            # It was written for single numbers, with `math` or `if`.
            each = np.frompyfunc(
                lambda *row: self._call(dict(zip(columns, row, strict=True))), len(columns), 1
            )
            result = pd.Series(each(*columns.values())).infer_objects()
        array = np.asarray(result)
        if array.dtype.kind in "OU":
            return array.astype(object)
        return array if array.dtype == bool else array.astype(float, casting="same_kind")

    def _call(self, columns: dict[int | str, Any]) -> Any:
        given = self.arguments | columns
        named = {key: value for key, value in given.items() if isinstance(key, str)}
        return self.function(*(given[key] for key in given if key not in named), **named)

    def not_row_wise(self) -> NbselectError:
        return NbselectError(_CURVE_NOT_ROW_WISE if self.slack else row_wise.NOT_ROW_WISE)

    def is_row_wise(self, result: Any) -> bool:
        def on_rows(rows: Ints) -> Any:
            return self.take(rows).result()

        return not row_wise.dependence(on_rows, result, self.columns.values(), self.slack).any()


def as_value(result: Any) -> Any:
    return as_factor(result) if result.dtype == object else result


def remembering(state: State, call: Invocation) -> Any:
    """The call's value, learning into an empty `state` and replaying a filled one."""
    if not state:
        return _learn(state, call)
    if "value" in state:
        return state["value"]
    if "line" in state:
        (x,) = call.columns.values()
        (x0, y0, slope) = state["line"]
        return y0 + slope * (x - x0)
    if "witness" not in state:
        raise call.not_row_wise()
    return as_value(_replayed(call, *state["witness"]))


def _learn(state: State, call: Invocation) -> Any:
    result = call.result()
    columns = call.columns
    if not columns or result.shape[:1] != (n := len(next(iter(columns.values()))),):
        constant = tuple(result.ravel().tolist()) if result.ndim else result[()]
        state.update(value=constant, learned=bool(columns))
        return constant
    if call.is_row_wise(result):
        rows = row_wise.sample_of(n) if n > 3 else np.arange(n)
        state["witness"] = call.take(rows).arguments, result[rows]
    elif line := _line(call, result):
        state.update(line=line, learned=True)
    else:
        state["fitted_rows_only"] = True
    return as_value(result)


def _line(call: Invocation, result: Any) -> tuple[float, float, float] | None:
    (key, x), *others = call.columns.items()
    if others or x.ndim != 1 or x.dtype != float or result.size != x.size:
        return None
    line = row_wise.line_through(x, result.ravel())
    if line and row_wise.always_linear(lambda probe: call.on({key: probe}).result().ravel(), x):
        return line
    return None


def _replayed(call: Invocation, fitted: dict[int | str, Any], known: Any) -> Any:
    """The fitted rows may not have shown it all: a cap, say, that only a new row reaches."""
    columns = call.columns
    witness = call.on(fitted)
    result = call.result().reshape(len(next(iter(columns.values()))), *known.shape[1:])
    beside = None
    with suppress(Exception):  # It may insist on sorted values.
        joined = {key: np.concatenate([fitted[key], columns[key]]) for key in columns}
        beside = call.on(joined).result()
    if row_wise.differences(witness.result(), known).any():
        raise NbselectError("it no longer gives the values that it gave for the fitted rows.")
    apart = np.concatenate([known, result])
    moved = beside is not None and row_wise.differences(beside, apart, slack=call.slack).any()
    if moved or not call.is_row_wise(result):
        raise call.not_row_wise()
    return result


def _plain(value: Any) -> Any:
    if isinstance(value, Factor):
        return value.labels
    if isinstance(value, Columns):
        return value.matrix
    if isinstance(value, np.ndarray) and not value.ndim:
        return value.item()
    return int(value) if type(value) is float and value.is_integer() else value
