"""Find the caller's functions and constants that a formula mentions."""

import inspect
import sys
from collections import ChainMap
from copy import deepcopy
from types import FrameType
from typing import Any

import numpy as np

from nbselect.formula.functions.builtin import FUNCTIONS
from nbselect.formula.syntax import Call, Name, Node, walk

Environment = dict[str, Any]


def function_key(name: str) -> str:
    """Functions and variables are apart, as in R, so `log(log)` is valid."""
    return f"{name}()"


def capture(*nodes: Node) -> Environment:
    """Only what `nodes` name is kept, so a candidate does not keep a notebook alive."""
    caller = _caller()
    visible = ChainMap(*_local_scopes(caller), caller.f_globals, {"np": np})
    found: Environment = {}
    for node in (part for root in nodes for part in walk(root)):
        if isinstance(node, Name):
            value = _look_up(node.name, visible)
            if isinstance(value, int | float | str | np.number):
                found[node.name] = value
            elif isinstance(value, list | tuple | range | np.ndarray):
                found[node.name] = deepcopy(value)
        elif isinstance(node, Call):
            value = _look_up(node.function, visible)
            # `from math import log` must not replace R's log; a function written here may.
            written_here = inspect.isfunction(value) and value.__globals__ is caller.f_globals
            if written_here or (callable(value) and node.function not in FUNCTIONS):
                found[function_key(node.function)] = value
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


def _look_up(dotted: str, visible: ChainMap[str, Any]) -> Any:
    first, *attributes = dotted.split(".")
    value = visible.get(first)
    for attribute in attributes:
        value = getattr(value, attribute, None)
    return value
