"""Find the caller's functions and constants that a formula mentions."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from types import FrameType
from typing import Any

import numpy as np

from nbselect.formula.functions.builtin import FUNCTIONS
from nbselect.formula.syntax import Call, Node, names_in, walk

Environment = dict[str, Any]

_SCALARS = int, float, str, np.number
_SEQUENCES = list, tuple, range, np.ndarray
_SEALED = ContextVar("sealed", default=False)


def function_key(name: str) -> str:
    """Functions and variables are apart, as in R, so `log(log)` is valid."""
    return f"{name}()"


@contextmanager
def sealed() -> Iterator[None]:
    """Inside, formulas see nothing of the caller's: for text that the caller did not write."""
    token = _SEALED.set(True)
    try:
        yield
    finally:
        _SEALED.reset(token)


def capture(*nodes: Node) -> Environment:
    """Only what `nodes` name is kept, so a candidate does not keep a notebook alive."""
    if _SEALED.get():
        return {}
    caller = _caller()
    scopes = [*_local_scopes(caller), caller.f_globals, {"np": np}]
    found: Environment = {}
    for name in names_in(*nodes):
        value = _look_up(name, scopes)
        if isinstance(value, _SCALARS):
            found[name] = value
        elif isinstance(value, _SEQUENCES):
            found[name] = deepcopy(value)
    calls = (part for root in nodes for part in walk(root) if isinstance(part, Call))
    for name in dict.fromkeys(call.function for call in calls):
        value = _look_up(name, scopes)
        # `from math import log` must not replace R's log; a function written here may.
        written_here = inspect.isfunction(value) and value.__globals__ is caller.f_globals
        if written_here or (callable(value) and name not in FUNCTIONS):
            found[function_key(name)] = value
    return found


def _caller() -> FrameType:
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in _INTERNAL:
        frame = frame.f_back
    return frame


def _local_scopes(frame: FrameType) -> list[dict[str, Any]]:
    """A comprehension or inner function holds only the outer variables that its code names."""
    scopes = [dict(frame.f_locals)]
    code = frame.f_code
    outer = frame.f_back
    while outer and code.co_flags & inspect.CO_NESTED:
        if any(constant is code for constant in outer.f_code.co_consts):
            scopes.append(dict(outer.f_locals))
            code = outer.f_code
        outer = outer.f_back
    return scopes


# NumPy is here because its `errstate` wraps our entry points.
_INTERNAL = {"nbselect", "numpy"}


def _look_up(dotted: str, scopes: list[dict[str, Any]]) -> Any:
    first, *attributes = dotted.split(".")
    value = None
    for scope in reversed(scopes):
        value = scope.get(first, value)
    for attribute in attributes:
        value = getattr(value, attribute, None)
    return value
