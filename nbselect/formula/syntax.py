"""Parse R's expression syntax into a tree.

Python's parser cannot do it: `^` has another precedence, names may hold dots or be
keywords, and `%in%` does not exist. Formula text is never passed to `eval`.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from nbselect._utils.errors import NbselectError
from nbselect.data.values import EXACT_IN_FLOAT

_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
_TOKEN = re.compile(
    rf"""\s*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)L?
      | (?:(?:base|stats|splines|survival)::)?(?P<name>{_NAME})
      | `(?P<quoted>[^`]+)`
      | (?P<text>"[^"]*"|'[^']*')
      | (?P<symbol>%in%|%/%|%%|\*\*|[<>=!]=|&&|\|\||[-+*/^:~<>=!&|(),\[\]])
      | (?P<end>\Z)
    )""",
    re.VERBOSE,
)
_SYNONYMS = {"**": "^", "&&": "&"}
_LOOSEST_FIRST = [
    "~",
    "| ||",
    "&",
    "not",
    "== != < > <= >=",
    "+ -",
    "* /",
    "%in% %% %/%",
    ":",
    "neg",
    "^",
]
_BINDING = {op: rank for rank, ops in enumerate(_LOOSEST_FIRST, 1) for op in ops.split()}
_NAMES_ARE_LABELS = {"c", "cbind"}
_UNSPACED = {"/", "^", ":", "%%", "%/%"}


@dataclass(frozen=True)
class Literal:
    text: str
    value: float | int | str


@dataclass(frozen=True)
class Name:
    text: str
    name: str


@dataclass(frozen=True)
class Call:
    """A function call. As in R, operators, `(` and `[` are functions too."""

    text: str
    function: str
    arguments: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...] = ()

    @property
    def parts(self) -> list[Node]:
        return [*self.arguments, *(value for _, value in self.keywords)]

    @cached_property
    def descendants(self) -> tuple[Node, ...]:
        found, pending = [], self.parts[::-1]
        while pending:
            found.append(node := pending.pop())
            if isinstance(node, Call):
                pending += reversed(node.parts)
        return tuple(found)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(n.name for n in self.descendants if isinstance(n, Name)))


# `text` is the node as R would print it, which is what coefficient names are made of.
Node = Literal | Name | Call


class UnreadableFormula(NbselectError):
    span = (0, 0)
    """Where in the text the fault lies."""


def name_node(name: str) -> Name:
    return Name(name if re.fullmatch(_NAME, name) else f"`{name}`", name)


def is_call(node: Node, *functions: str) -> bool:
    return isinstance(node, Call) and node.function in functions


def walk(node: Node) -> tuple[Node, ...]:
    """Every node of the tree, left to right."""
    return (node, *node.descendants) if isinstance(node, Call) else (node,)


def names_in(*nodes: Node) -> list[str]:
    found: list[str] = []
    for node in nodes:
        if not isinstance(node, Literal):
            found += node.names if isinstance(node, Call) else (node.name,)
    return found if len(nodes) == 1 else list(dict.fromkeys(found))


@lru_cache(maxsize=256)
def parse(source: str) -> Node:
    try:
        parser = _Parser(source)
        node = parser.expression()
    except RecursionError:
        raise NbselectError("The formula is nested too deeply. Simplify it.") from None
    parser.expect("")
    return node


def parse_formula(formula: object) -> tuple[Node, Node]:
    """The left and right sides of `response ~ predictors`."""
    if not isinstance(formula, str):
        raise NbselectError(f"A formula is text such as 'y ~ x', not {type(formula).__name__}.")
    node = parse(formula) if "~" in formula else None
    if isinstance(node, Call) and node.function == "~" and len(node.arguments) == 2:
        left, right = node.arguments
        if not is_call(left, "~"):
            return left, right
    raise NbselectError(f"The formula {formula!r} must have the form 'response ~ predictors'.")


def span_of(part: str, source: str) -> tuple[int, int] | None:
    """Where a node's text first stands in the source, however that is spaced or quoted."""

    def spelled(match: re.Match[str]) -> object:
        text = match[match.lastgroup or 0].strip("'\"")
        return float(text) if match.lastgroup == "number" else _SYNONYMS.get(text, text)

    tokens = [match for match in _TOKEN.finditer(source) if match.lastgroup != "end"]
    words = [spelled(match) for match in tokens]
    wanted = [spelled(match) for match in _TOKEN.finditer(part) if match.lastgroup != "end"]
    for at, first in enumerate(tokens):
        if wanted and words[at : at + len(wanted)] == wanted:
            return first.end() - len(first[0].lstrip()), tokens[at + len(wanted) - 1].end()
    return None


def _as_r_prints(number: float) -> str:
    mantissa, _, exponent = f"{number:.14e}".partition("e")
    return min(f"{number:.15g}", f"{mantissa.rstrip('0').rstrip('.')}e{exponent}", key=len)


@dataclass(frozen=True)
class _Token:
    kind: str
    text: str
    position: int


class _Parser:
    def __init__(self, source: str) -> None:
        self._source = source
        self._position = 0
        self._next = self._read()

    def expression(self, tighter_than: int = 0) -> Node:
        left = self._operand()
        while self._next.kind == "symbol" and _BINDING.get(self._next.text, 0) > tighter_than:
            operator = self._take().text
            right = self.expression(_BINDING[operator] - (operator == "^"))
            gap = "" if operator in _UNSPACED else " "
            left = Call(f"{left.text}{gap}{operator}{gap}{right.text}", operator, (left, right))
        return left

    def expect(self, symbol: str) -> None:
        if not self._skip(symbol):
            raise self._unexpected(self._next)

    def _operand(self) -> Node:
        token = self._take()
        if token.kind == "number":
            if token.text.isdigit() and EXACT_IN_FLOAT <= float(token.text) < 2**128:
                return Literal(token.text, int(token.text))
            return Literal(_as_r_prints(float(token.text)), float(token.text))
        if token.kind == "text":
            return Literal(f'"{token.text[1:-1]}"', token.text[1:-1])
        if token.kind in ("name", "quoted"):
            return self._named(name_node(token.text))
        if token.text == "(":
            inner = self.expression()
            self.expect(")")
            return Call(f"({inner.text})", "(", (inner,))
        if token.text == "[":
            return self._call("c", "]")
        if token.text in ("-", "+", "!", "~"):
            inner = self.expression(_BINDING[{"!": "not", "~": "~"}.get(token.text, "neg")])
            return Call(f"{token.text}{inner.text}", token.text, (inner,))
        raise self._unexpected(token)

    def _named(self, name: Name) -> Node:
        if self._skip("("):
            call = self._call(name.name, ")")
            match call:
                case Call(_, "Q", (Literal(_, str(column)),), ()):  # statsmodels' backticks.
                    return name_node(column)
            return call
        if self._skip("["):
            index = self.expression()
            self.expect("]")
            return Call(f"{name.text}[{index.text}]", "[", (name, index))
        return name

    def _call(self, function: str, closer: str) -> Call:
        arguments: list[Node] = []
        keywords: list[tuple[str, Node]] = []
        written: list[str] = []
        while not self._skip(closer):
            if written:
                self.expect(",")
            node = self.expression()
            if isinstance(node, Name) and self._skip("="):
                value = self.expression()
                written.append(f"{node.text} = {value.text}")
                if function in _NAMES_ARE_LABELS:
                    arguments.append(value)
                elif node.name in dict(keywords):
                    raise NbselectError(f"{function}() is given the argument {node.name!r} twice.")
                else:
                    keywords.append((node.name, value))
            else:
                arguments.append(node)
                written.append(node.text)
        text = f"{function}({', '.join(written)})"
        return Call(text, function, tuple(arguments), tuple(keywords))

    def _skip(self, symbol: str) -> bool:
        found = self._next.kind in ("symbol", "end") and self._next.text == symbol
        if found:
            self._take()
        return found

    def _take(self) -> _Token:
        token = self._next
        self._next = self._read()
        return token

    def _read(self) -> _Token:
        match = _TOKEN.match(self._source, self._position)
        if match is None or match.lastgroup is None:
            rest = self._source[self._position :].lstrip()
            raise self._unexpected(_Token("symbol", rest[0], len(self._source) - len(rest)))
        self._position = match.end()
        kind = match.lastgroup
        text = match[match.lastgroup]
        return _Token(kind, _SYNONYMS.get(text, text), match.start(kind))

    def _unexpected(self, token: _Token) -> UnreadableFormula:
        error = UnreadableFormula(
            f"{self._source!r} ends too soon: a term or bracket is missing."
            if token.kind == "end"
            else f"Cannot read {self._source!r}: {token.text!r} is unexpected at character "
            f"{token.position + 1}. Put a column name with spaces or symbols in `backticks`."
        )
        error.span = token.position, token.position + len(token.text)
        return error
