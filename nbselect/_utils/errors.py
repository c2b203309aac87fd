"""The one exception that nbselect raises."""

import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import ParamSpec, TypeVar

import numpy as np

from nbselect._utils.phrases import listing, suggestion

P = ParamSpec("P")
T = TypeVar("T")


class NbselectError(ValueError):
    """A refusal. The message names what was at fault and how to mend it.

    Examples
    --------
    >>> from nbselect import NbselectError, compare
    >>> try:
    ...     compare(["y ~ dose"], {"y": [1, 2, 4], "doses": [0, 1, 2]})
    ... except NbselectError as error:
    ...     print(error)
    Candidate 'y ~ dose': The data has no column 'dose'. Did you mean 'doses'?
    """

    def _render_traceback_(self) -> list[str]:
        """What IPython shows: the message, and the user's line in place of the library's frames."""
        own = traceback.StackSummary.extract(
            (frame, number)
            for frame, number in traceback.walk_tb(self.__traceback__)
            if frame.f_globals.get("__name__") == "__main__"
        )
        # A magic runs as a call that the user never wrote.
        places = [
            f"  at line {place.lineno}: {place.line}"
            for place in own
            if place.line and not place.line.startswith("get_ipython()")
        ]
        return [f"\x1b[31mNbselectError\x1b[0m: {self}", *places[-1:]]


@contextmanager
def blaming(candidate: str, unless: type[Exception] | tuple[()] = ()) -> Iterator[None]:
    """Put the candidate's name in front of any refusal raised inside, `unless` of that kind."""
    try:
        yield
    except unless:
        raise
    except NbselectError as error:
        raise type(error)(f"Candidate {candidate!r}: {error}") from error.__cause__


def choose(argument: str, value: object, options: Collection[str]) -> str:
    """Return the option that `value` spells, ignoring case, spaces and punctuation."""

    def letters(text: str) -> str:
        return "".join(filter(str.isalnum, text.casefold()))

    if isinstance(value, str):
        for option in options:
            if letters(option) == letters(value):
                return option
    allowed = listing(map(repr, options), last="or", most=20)
    raise NbselectError(
        f"{argument} must be {allowed}, not {value!r}.{suggestion(str(value), options)}"
    )


def whole_number(
    argument: str, value: object, *, least: int = 0, most: float = np.inf, otherwise: str = ""
) -> int:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and least <= value <= most and value % 1 == 0):  # type: ignore[operator]
        span = f"of at least {least:,}" if most == np.inf else f"from {least:,} to {most:,}"
        raise NbselectError(f"{argument} must be a whole number {span}{otherwise}, not {value!r}.")
    return int(value)  # type: ignore[call-overload, no-any-return]


def positive_number(argument: str, value: object) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise NbselectError(f"{argument} must be a positive number, not {value!r}.")
    return float(value)


def probability(argument: str, value: object, *, one: bool = False) -> float:
    if not (isinstance(value, Real) and (0 < float(value) < 1 or (one and value == 1))):
        raise NbselectError(f"{argument} must be between 0 and 1, such as 0.95, not {value!r}.")
    return float(value)


def quiet(function: Callable[P, T]) -> Callable[P, T]:
    """Silence NumPy's floating-point warnings: the package checks its results itself."""
    return np.errstate(all="ignore")(function)
