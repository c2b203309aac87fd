"""Write values and calls as Python."""

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, Protocol

import numpy as np
import pandas as pd


class Code(str):
    """Python's text, which stays as it is inside the `repr` of a list or dict."""

    def __repr__(self) -> str:
        return str(self)


class Writer(Protocol):
    """What a candidate needs in order to write itself into a script."""

    def imported(self, module: str, name: str) -> Code: ...

    def variable(self, value: object) -> Code | None:
        """The user's variable that holds this very object."""

    def value(self, value: object, name: str, meaning: str) -> Any:
        """An equal value whose `repr` runs."""

    def gap(self, name: str, meaning: str) -> Code:
        """An undefined name, for what cannot be written."""


def literal(value: Any, other: Callable[[Any], object] = lambda value: value) -> Any:
    """An equal value whose `repr` runs with nothing imported; `other` writes what is no literal."""
    if isinstance(value, np.generic | np.ndarray | pd.Series | pd.Index):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return Code(f"float('{value}')")
    if value is None or type(value) in (bool, int, float, str, range, slice, Code):
        return value
    if isinstance(value, Real):
        return literal(float(value))
    if isinstance(value, Mapping):
        return {literal(key, other): literal(item, other) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [literal(item, other) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return other(value)


def call_text(function: str, *arguments: object, **keywords: object) -> str:
    """Python for a call, leaving out keywords that are None or empty."""
    named = (f"{k}={v!r}" for k, v in literal(keywords).items() if v not in (None, {}, []))
    return f"{function}({', '.join([*map(repr, literal(arguments)), *named])})"
