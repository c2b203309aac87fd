"""Expressions in coefficients, whose R names, such as `(Intercept)` or `a:b`, are not syntax."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import listing, suggestion
from nbselect.formula.functions.arguments import call_as_r
from nbselect.formula.functions.builtin import CONSTANTS, FUNCTIONS
from nbselect.formula.functions.elementary import ELEMENTARY
from nbselect.formula.syntax import Call, Literal, Name, Node, names_in, parse

MARK = "\0"
_OPERATORS = ("(", "+", "-", "*", "/", "^")
_FUNCTIONS = (*ELEMENTARY, "pmin", "pmax")


def masked(text: str, names: Sequence[str]) -> str:
    """With each of the `names` swapped for a mark and its place, which parses as a name."""
    order = sorted(range(len(names)), key=lambda at: -len(names[at]))
    order = [at for at in order if "".join(names[at].split()) in "".join(text.split())]
    spellings = ("".join(r"\s*" if c == " " else re.escape(c) for c in names[at]) for at in order)
    options = (rf"(`{own}`|(?<![\w.]){own}(?![\w.(]))" for own in spellings)
    return re.sub(
        "|".join(options) or "(?!)",
        lambda match: f" `{MARK}{order[(match.lastindex or 1) - 1]}` ",
        text,
    )


class Expression:
    """Arithmetic and R's elementary functions, of some of the coefficients that are `known`."""

    def __init__(self, text: object, known: Sequence[str]) -> None:
        unreadable = NbselectError(f'Cannot read {text!r}. Write an expression such as "Vm / K".')
        if not isinstance(text, str) or MARK in text:
            raise unreadable
        self._text = text
        try:
            self.node = parse(masked(text, known))
        except NbselectError:
            raise unreadable from None
        names = [name for name in names_in(self.node) if name not in CONSTANTS]
        for name in names:
            if not name.startswith(MARK):
                hint = suggestion(name, known) or f" There are {listing(known, most=12)}."
                raise NbselectError(f"{name!r} in {text!r} is not a coefficient.{hint}")
        if not names:
            raise NbselectError(f"{text!r} holds no coefficient.")
        self.names = [known[int(name[1:])] for name in names]
        """Those that it reads."""
        self._marks = names

    def __call__(self, values: Floats, node: Node | None = None) -> Floats:
        """The values of its `names` lie along the last axis. `node` may be a part of it."""
        columns = dict(zip(self._marks, np.moveaxis(values, -1, 0), strict=True))
        return np.asarray(self._evaluated(node or self.node, (CONSTANTS | columns).__getitem__))

    def _evaluated(self, node: Node, value_of: Callable[[str], Any]) -> Any:
        if isinstance(node, Name):
            return value_of(node.name)
        if isinstance(node, Literal) and not isinstance(node.value, str):
            return np.float64(node.value)
        if not (isinstance(node, Call) and node.function in (*_OPERATORS, *_FUNCTIONS)):
            what = node.function if isinstance(node, Call) else node.text
            raise NbselectError(
                f"{self._text!r} may hold only arithmetic and functions such as exp, log, sqrt "
                f"and qlogis, not {what}."
            )
        function = FUNCTIONS[node.function]
        arguments = [self._evaluated(part, value_of) for part in node.arguments]
        if node.function in _OPERATORS:
            return function(*arguments)
        keywords = {name: self._evaluated(part, value_of) for name, part in node.keywords}
        try:
            return call_as_r(function, [], arguments, keywords)
        except (TypeError, ValueError) as error:
            raise NbselectError(f"Cannot evaluate {self._text!r}: {error}") from None
