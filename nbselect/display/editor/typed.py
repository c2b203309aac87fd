"""Check what was typed in the page, before anything reads the data or the notebook for it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from typing import Any

from nbselect._utils.errors import NbselectError, choose
from nbselect._utils.limits import check_limit
from nbselect._utils.phrases import listing, suggestion
from nbselect.data.table import Table
from nbselect.display.editor.draft import CURVE, FAMILIES, Draft, boxes_of
from nbselect.formula.functions.builtin import CONSTANTS
from nbselect.formula.parts import parse_part
from nbselect.formula.syntax import (
    Call,
    Name,
    Node,
    UnreadableFormula,
    name_node,
    names_in,
    parse,
    parse_formula,
    span_of,
    walk,
)
from nbselect.models.candidates.candidate import FormulaCandidate

MOST_CHARACTERS = 4_000


def text_of(message: Mapping[str, Any], key: str) -> str:
    text = message.get(key) or ""
    if not isinstance(text, str):
        raise NbselectError(f"The {key} must be text.")
    check_limit(len(text), MOST_CHARACTERS, f"characters in the {key}", "Write it in Python.")
    return text


def typed_draft(message: Mapping[str, Any]) -> Draft:
    """Without the boxes that its family hides."""
    family = choose("The family", text_of(message, "family") or Draft.family, [*FAMILIES, CURVE])
    shown = ["formula", "link", *boxes_of(family)]
    texts = {box.name: text_of(message, box.name) for box in fields(Draft) if box.name in shown}
    draft = Draft(family=family, **{box: text.strip() for box, text in texts.items()})
    return replace(draft, **{p: f"~ {text}" for p, text in draft.parts.items() if "~" not in text})


def checked(draft: Draft, offered: Collection[str], table: Table) -> FormulaCandidate:
    """It may name the `offered` columns. Any other is refused as if the table lacked it."""
    sides = parse_formula(draft.formula)
    if "." in names_in(*sides):
        raise NbselectError("'.' cannot be used here. Name each column.")
    # In the other parts, `.` stands for the formula's own terms.
    parts = [parse_part(part, text) for part, text in draft.parts.items()]
    named = [*names_in(*sides), *(name for name in names_in(*parts) if name != ".")]
    candidate = draft.candidate()
    # A column would win over a constant or a parameter of its name.
    free = {*CONSTANTS, *getattr(candidate, "start", ())} - {*table.names, draft.weights}
    for name in [*named, *filter(None, [draft.weights])]:
        if name not in offered and name not in free:
            hint = suggestion(name, offered) or (
                f" There are {listing(map(repr, offered), most=12)}; "
                "ModelComparison(..., columns=[...]) offers more."
            )
            raise NbselectError(f"There is no column {name!r} here.{hint}")
    # Refusals suggest and list columns, so they must come from a table that has no others.
    candidate.columns(Table({name: [] for name in offered}))
    return candidate


def place_of(message: str, formula: str) -> tuple[int, int] | None:
    """The part of the formula that a refusal speaks of first."""
    try:
        root = parse(formula)
    except UnreadableFormula as unreadable:
        return unreadable.span
    except NbselectError:
        return None
    mentions = [
        (found.start(), -len(text), text)
        for node in walk(root)[1:]
        for word, text in _mentions(node)
        if (found := re.search(rf"(?<![\w.]){re.escape(word)}(?![\w(])", message))
    ]
    return span_of(min(mentions)[2], formula) if mentions else None


def _mentions(node: Node) -> list[tuple[str, str]]:
    """How a refusal may speak of a node, and the text that it then means."""
    if isinstance(node, Name):
        # A bare short name could be any word of the sentence.
        bare = [(node.text, node.text)] * (len(node.text) > 2 or node.text in "xyz")
        return [(repr(node.name), node.text), *bare]
    if isinstance(node, Call):
        return [(node.text, node.text), (repr(node.function), name_node(node.function).text)]
    return []
