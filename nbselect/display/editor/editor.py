"""The kernel's side of the editor: what it offers, and the edit that a message asks for."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from itertools import count
from typing import Any

from nbselect._utils.errors import NbselectError, choose
from nbselect.comparison.edits import Edit
from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.study import Study
from nbselect.display.editor.draft import (
    CURVE,
    FAMILIES,
    Draft,
    advised,
    boxes_of,
    summands,
    twin_in,
)
from nbselect.display.editor.typed import checked, text_of, typed_draft
from nbselect.display.wire import Payload
from nbselect.families.registry import GLM_FAMILIES
from nbselect.formula.syntax import is_call, name_node, names_in, parse
from nbselect.models.candidates.candidate import FormulaCandidate

_ACTIONS = ("add", "replace", "rename", "remove", "advice")
_OF_NUMBERS = ("log({})", "I({}^2)", "s({})")
_OF_RESPONSES = ("{}", "log({})", "sqrt({})", "I(1/{})")
# The page cannot call NumPy, but these are built in under the same names.
_FROM_NUMPY = re.compile(r"(?<![\w.])np\.(?=(?:log|log2|log10|log1p|exp|sqrt|abs|sin|cos)\()")
_MOST_IN_MENUS = 200


class Editor:
    def __init__(self, study: Study, columns: object) -> None:
        columns = [columns] if isinstance(columns, str) else columns
        if not isinstance(columns, Iterable):
            raise NbselectError(f"columns must list columns of the data, not be {columns!r:.80}.")
        more = [str(name) for name in columns]
        for name in more:
            study.table.series(name)
        self.offered: list[str] = []
        """The columns that the page may name."""
        self.offer(study, more)

    def offer(self, study: Study, more: Iterable[str] = ()) -> None:
        """Also those that these candidates use. A model that is removed leaves its own."""
        if study.candidate_set.is_search:
            return
        table = study.table
        used = _names(study.candidate_set.scale.response.text)
        for name in study.candidate_set.representatives:
            candidate = study.candidate(name)
            if isinstance(candidate, FormulaCandidate):
                candidate = candidate.pinned(study.environments[name])
            used += candidate.columns(table)
        own = {*table.names} - {*table.added}
        self.offered = [n for n in dict.fromkeys([*self.offered, *used, *more]) if n in own]

    def payload(self, evaluation: Evaluation, name: object) -> Payload | None:
        """For the row `name`, or if that is empty for a new model like the best."""
        study = evaluation.study
        if not (
            is_editable(study) and (name == "" or name in list(study.candidate_set.representatives))
        ):
            return None
        name = str(name)
        best = evaluation.candidate_set.names(evaluation.order(evaluation.scores())[:1])[0]
        response = evaluation.response.text
        draft = Draft(f"{response} ~ ")
        source = study.candidate(name or best)
        own = Draft.of(source)
        if own and isinstance(source, FormulaCandidate):
            if name:
                right = " + ".join(summands(source, study.table))
                draft = replace(own, formula=f"{source.left.text} ~ {right}")
            elif source.has_terms:
                draft = Draft(f"{source.left.text} ~ ", own.family, own.link, own.weights)
        return {
            "name": name,
            "draft": asdict(replace(draft, formula=_FROM_NUMPY.sub("", draft.formula))),
            "note": None
            if own or not name
            else "Only Python can change it. Here it can be renamed, removed or replaced.",
            "columns": [name_node(column).text for column in self.offered],
            "families": _families(),
            **self._menus(study, response),
        }

    def _menus(self, study: Study, response: str) -> Payload:
        outcomes = _names(response)
        terms, groups = [], []
        for column in [name for name in self.offered if name not in outcomes][:_MOST_IN_MENUS]:
            values, text = study.table.series(column).dropna(), name_node(column).text
            numeric, levels = values.dtype.kind in "iuf", values.nunique()
            forms = _OF_NUMBERS[not (values > 0).all() :] if numeric and levels > 2 else ()
            terms += [text, *(form.format(text) for form in forms)]
            if levels < len(values) and not (numeric and (values % 1).any()):
                groups.append(f"(1 | {text})")
                terms += [f"factor({text})"] * numeric
        single = len(outcomes) == 1 and not is_call(parse(response), "Surv", "cbind")
        forms = _OF_RESPONSES if single and outcomes[0] in self.offered else ()
        responses = [form.format(name_node(outcomes[0]).text) for form in forms]
        return {"terms": terms, "groups": groups, "responses": responses}

    def edit(self, study: Study, message: Mapping[str, Any]) -> Edit:
        return replace(self._edit(study, message), in_page=True)

    def _edit(self, study: Study, message: Mapping[str, Any]) -> Edit:
        action = choose("The action", message.get("action"), _ACTIONS)
        row, name = text_of(message, "row"), " ".join(text_of(message, "name").split())
        if action == "remove":
            return Edit.removing(row)
        if action == "rename":
            return Edit.renaming(row, name)
        if action == "advice":
            return _advised(study, row, text_of(message, "argument"))
        candidate = checked(typed_draft(message), self.offered, study.table)
        if twin := twin_in(study, candidate):
            raise NbselectError(f"This model is already in the table, as {twin!r}.")
        if action == "add":
            return Edit.adding(name or _name_for(candidate, study), candidate)
        study.candidate_set.index(row)
        # A name that only spelled the old formula would now mislead.
        kept = row if "~" not in row else _name_for(candidate, study, row)
        return Edit.adding(name or kept, candidate, row)


def is_editable(study: Study) -> bool:
    return not study.candidate_set.is_search


def _advised(study: Study, row: str, argument: str) -> Edit:
    for advice in study.advice(row):
        if advice.argument == argument and (candidate := advised(study, row, advice)):
            change = f"{argument.replace('_', ' ')} {advice.formula}"
            return Edit.adding(_unused(f"{row}, {change}", study), candidate)
    raise NbselectError(f"There is no such advice for {row!r}, or it has been followed.")


def _name_for(candidate: FormulaCandidate, study: Study, leaving: str | None = None) -> str:
    """Its formula, and its kind unless the others are of that kind too."""
    variants = {study.candidate(name).variant for name in study.candidate_set.representatives}
    plain = candidate.variant == "lm" or variants == {candidate.variant}
    formula = f"{candidate.left.text} ~ {candidate.right.text}"
    return _unused(formula if plain else f"{formula} ({candidate.variant})", study, leaving)


def _unused(name: str, study: Study, leaving: str | None = None) -> str:
    taken = study.candidate_set.representatives.keys() - {leaving}
    numbered = (f"{name} ({number})" for number in count(2))
    return next(n for n in numbered if n not in taken) if name in taken else name


def _names(response: str) -> list[str]:
    """A fitted result may call its response anything."""
    try:
        return names_in(parse(response))
    except NbselectError:
        return [response]


def _families() -> list[Payload]:
    families = [
        {
            "value": name,
            "label": _label(name),
            "links": list(kind.links) if name in GLM_FAMILIES else [],
            "boxes": boxes_of(name),
        }
        for name, kind in FAMILIES.items()
    ]
    curve = {"value": CURVE, "label": "Nonlinear curve", "links": [], "boxes": boxes_of(CURVE)}
    return [*families, curve]


def _label(family: str) -> str:
    words = family.replace("_", " ").replace("aft ", "lifetime: ")
    return words.capitalize().replace("gaussian", "Gaussian").replace("weibull", "Weibull")
