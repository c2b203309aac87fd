"""Match a call's arguments as R does: by whole name, then by its beginning, then by position."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import counted, listing

T = TypeVar("T")
DOTS = "..."


def matched(
    formals: Sequence[str], arguments: Sequence[T], keywords: Mapping[str, T]
) -> tuple[dict[str, T], list[T]]:
    """The value of each formal that is given, and what is left for `...`.

    A formal after `...` is matched only by its whole name.
    """
    leading = formals[: formals.index(DOTS)] if DOTS in formals else formals
    spelled = {formal.replace("_", "."): formal for formal in formals}
    given: dict[str, T] = {}
    for name in sorted(keywords, key=lambda name: name.replace("_", ".") not in spelled):
        dotted = name.replace("_", ".")
        options = [f for text, f in spelled.items() if text.startswith(dotted) and f in leading]
        options = [spelled[dotted]] if dotted in spelled else options
        free = [formal for formal in options if formal not in given]
        if len(free) != 1:
            problem = "is ambiguous" if free else "is given twice" if options else "is unknown"
            raise NbselectError(
                f"the argument {name!r} {problem}. It takes {listing(spelled, most=8)}."
            )
        given[free[0]] = keywords[name]
    free = [formal for formal in leading if formal not in given]
    if len(arguments) > len(free) and DOTS not in formals:
        total = len(arguments) + len(keywords)
        raise NbselectError(f"it takes at most {counted(len(formals), 'argument')}, not {total}.")
    return given | dict(zip(free, arguments, strict=False)), list(arguments[len(free) :])


def call_as_r(
    function: Callable[..., Any], bound: list[Any], arguments: list[Any], keywords: dict[str, Any]
) -> Any:
    """Call a function whose parameters after those `bound` are R's, with `_` for a dot."""
    formals, required = _signature(function, len(bound))
    given, dots = matched(formals, arguments, keywords)
    if missing := [name for name in required if name not in given]:
        raise NbselectError(f"the argument {missing[0]!r} is missing.")
    leading = formals[: formals.index(DOTS)] if DOTS in formals else ()
    return function(*bound, *[given.pop(name) for name in leading], *dots, **given)


@cache
def _signature(function: Callable[..., Any], skipped: int) -> tuple[list[str], list[str]]:
    parameters = list(inspect.signature(function).parameters.values())[skipped:]
    formals = [DOTS if p.kind == p.VAR_POSITIONAL else p.name for p in parameters]
    return formals, [p.name for p in parameters if p.default is p.empty and p.name in formals]
