"""The Python that makes a comparison again, or says what it cannot write."""

from collections.abc import Container
from dataclasses import dataclass
from functools import reduce
from pprint import pformat
from textwrap import wrap
from types import FunctionType
from typing import Any

import numpy as np

from nbselect._utils.phrases import listing
from nbselect._utils.source import Code, literal
from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.study import Study
from nbselect.display import wording
from nbselect.display.export.data_code import data_code, folds_code
from nbselect.display.export.script import WIDTH, Script, call_lines
from nbselect.display.ordering import Sorting
from nbselect.formula.environment import Environment
from nbselect.search.search import Search


@dataclass(frozen=True)
class Program:
    text: str
    warning: str | None
    """What must be supplied before it runs."""


def python_for(evaluation: Evaluation, sorting: Sorting) -> Program:
    script = Script()
    script.imported("nbselect", "compare")
    data, definition = data_code(evaluation.study, script)
    after = wording.exploration(evaluation.study)
    remark = [f"# {line}" for line in wrap(after, WIDTH - 2)]
    lines = [*definition, *remark, _candidates(evaluation.study, script)]
    if not evaluation.finished:
        repeats = "all the repeats" if evaluation.supplied else "the repeats that it had done"
        lines.append(f"# Cross-validation was unfinished. This does {repeats}.")
    keywords = _settings(evaluation, script, only_used_rows=bool(definition))
    lines.append(call_lines("result = compare", ["candidates", *filter(None, [data]), *keywords]))
    lines.append(_table(evaluation, sorting))
    warning = f"Python cannot write out {listing(script.gaps.values())}: see the first comment."
    return Program("\n".join([*_heading(script), *lines]) + "\n", warning if script.gaps else None)


def _heading(script: Script) -> list[str]:
    remarks = [f"Define {name} first: it stands for {what}." for name, what in script.gaps.items()]
    if script.variables:
        remarks.append(f"Reads {listing(script.variables, most=20)} from your session.")
    return [*script.import_lines(), "", *(f"# {remark}" for remark in remarks)]


def _settings(evaluation: Evaluation, script: Script, only_used_rows: bool) -> list[str]:
    """The keyword arguments of `compare`."""
    settings = evaluation.settings
    arguments = {"criterion": settings.criterion, **_validation(evaluation)}
    if evaluation.supplied:
        arguments["folds"] = folds_code(evaluation.study, script, only_used_rows)
    arguments["loss"] = script.value(settings.loss, "loss", "the loss function")
    arguments |= {"groups": settings.groups, **evaluation.study.options}
    arguments["excluded"] = list(settings.excluded) or None
    return [
        f"{name}={pformat(value, width=WIDTH, compact=True)}"
        for name, value in arguments.items()
        if value is not None
    ]


def _validation(evaluation: Evaluation) -> dict[str, Any]:
    settings = evaluation.settings
    validation = evaluation.validation
    if evaluation.supplied:
        return {"R": None if settings.R else 0, "seed": settings.seed}
    # Each repeat has its own stream, so a shorter run is the start of a longer one.
    done = validation.scores.repeats if validation and not evaluation.finished else settings.R
    return {"K": settings.K, "R": done, "seed": settings.seed}


def _table(evaluation: Evaluation, sorting: Sorting) -> str:
    if sorting.sort is None:
        return "result.table"
    column = evaluation.settings.criterion if sorting.sort == "value" else sorting.sort
    if column not in evaluation.table(1):
        return (
            f"result.table  # Best first; the page is sorted by {column.removeprefix('term:')!r}."
        )
    return (
        f"result.table.sort_values({column!r}, ascending={not sorting.descending}, kind='stable')"
    )


def _candidates(study: Study, script: Script) -> str:
    def bound(code: str, name: str, parameters: Container[str] = ()) -> str:
        own = {
            key: value
            for key, value in study.environments.get(name, {}).items()
            if key not in study.sample.rows.columns and key not in parameters
        }
        return _with_variables(code, own, study.as_compared(name), script) if own else code

    if isinstance(study.candidates, Search):
        search = study.candidates
        for part in (search, search.model):
            script.imported("nbselect", repr(part).partition("(")[0])
        return f"candidates = {bound(repr(search), next(iter(study.environments)))}"
    entries = []
    for name, candidate in study.candidates.items():
        code = bound(candidate.source(name, script), name, getattr(candidate, "start", ()))
        entries.append(f"    {name!r}: {code},")
    return "\n".join(["candidates = {", *entries, "}"])


def _with_variables(
    code: str, environment: Environment, frozen: Environment, script: Script
) -> str:
    """A lambda gives a formula its variables as they were, and leaves the user's as they are."""
    values: dict[str, Any] = {}
    for key, value in environment.items():
        name = key.removesuffix("()")
        root, *attributes = name.split(".")
        owner = script.namespace.get(root, np)
        if attributes and callable(value) and _attribute(owner, attributes) == value:
            # Formulas know np without an import.
            script.variables |= {} if owner is np and root == "np" else {root: None}
            continue
        if isinstance(value, FunctionType) and _has_drifted(value, frozen[key]):
            written = script.gap(name, f"the function {name}, before what it reads was changed")
        else:
            written = script.value(value, name, f"the function {name} in a formula")
        if not (isinstance(written, Code) and written == name):
            inner = reduce(
                lambda within, part: within.setdefault(part, {}), name.split(".")[:-1], values
            )
            inner[name.rpartition(".")[2]] = written
    if not values:
        return code
    return f"(lambda {', '.join(values)}: {code})({_keywords(values, script)})"


def _has_drifted(function: FunctionType, frozen: FunctionType) -> bool:
    """Whether a global number or array that it reads has changed since it was compared."""
    before = frozen.__globals__
    now = function.__globals__
    return any(
        isinstance(before.get(name), int | float | str | np.generic | np.ndarray)
        and repr(literal(before[name])) != repr(literal(now.get(name)))
        for name in function.__code__.co_names
    )


def _attribute(value: object, path: list[str]) -> object:
    return reduce(lambda owner, name: getattr(owner, name, None), path, value)


def _keywords(values: dict[str, Any], script: Script) -> str:
    """A dict holds the attributes that a formula reads, as in `config.degree`."""
    return ", ".join(
        f"{name}={script.imported('types', 'SimpleNamespace')}({_keywords(value, script)})"
        if isinstance(value, dict)
        else f"{name}={value!r}"
        for name, value in values.items()
    )
