"""The formulas of a model's other parts, and the names that tell their coefficients apart.

The coefficient `x` of `dispersion="~ x"` is `dispersion(x)`, and so is its term.
"""

import re
from dataclasses import replace

from nbselect._utils.errors import NbselectError
from nbselect.formula.design import INTERCEPT, Design
from nbselect.formula.syntax import Call, Name, Node, parse
from nbselect.formula.terms import Terms

PARTS = ("zero_inflation", "hurdle", "dispersion")
_MARKED = re.compile(rf"({'|'.join(PARTS)})\((.*)\)", re.DOTALL)
_OPERATORS = ("+", "-", "*", "/", ":", "^", "%in%", "(")


def parse_part(part: str, formula: object) -> Node:
    """The right side of a one-sided formula."""
    node = parse(formula) if isinstance(formula, str) and "~" in formula else None
    if not (isinstance(node, Call) and node.function == "~" and len(node.arguments) == 1):
        raise NbselectError(
            f"{part} is a one-sided formula such as '~ 1' or '~ x', not {formula!r:.80}."
        )
    return node.arguments[0]


def with_dot_as(terms: Terms, node: Node) -> Node:
    """As in glmmTMB, `.` stands for the terms of the model's own formula."""
    if isinstance(node, Name) and node.name == ".":
        texts = [*map(":".join, terms.terms), *(term.text for term in terms.random)]
        return parse(f"({' + '.join(texts) or 1})")
    if isinstance(node, Call) and node.function in _OPERATORS:
        return replace(node, arguments=tuple(with_dot_as(terms, each) for each in node.arguments))
    return node


def marked(design: Design, part: str) -> Design:
    def mark(name: str) -> str:
        return f"{part}{name}" if name == INTERCEPT else f"{part}({name})"

    return replace(
        design,
        names=[*map(mark, design.names)],
        terms=[*map(mark, design.terms)],
        random=tuple(replace(term, names=[*map(mark, term.names)]) for term in design.random),
        smooths=tuple(replace(smooth, term=mark(smooth.term)) for smooth in design.smooths),
    )


def part_and_term(name: str) -> tuple[str, str]:
    """The reverse of marking. The location's part is ""."""
    if not (match := _MARKED.fullmatch(name)):
        return "", name
    return match[1], INTERCEPT if f"({match[2]})" == INTERCEPT else match[2]


def is_intercept(term: str) -> bool:
    return part_and_term(term)[1] == INTERCEPT
