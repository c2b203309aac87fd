"""The `%%compare` cell magic."""

import argparse
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NoReturn

from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, magics_class, no_var_expand
from IPython.display import display

from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import listing
from nbselect.display.widget.comparison import ModelComparison
from nbselect.models.adapters.estimator import estimator
from nbselect.models.candidates.naming import as_candidate, named_candidates
from nbselect.models.candidates.nls import nls
from nbselect.models.candidates.specifications import aft, glm, lm
from nbselect.search.search import Search
from nbselect.search.stepwise import stepwise
from nbselect.search.subsets import all_subsets

_BUILDERS = {f.__name__: f for f in (lm, glm, nls, aft, estimator, all_subsets, stepwise)}
_NUMBERS = ("K", "R", "seed", "c-hat", "quadrature")
_WORDS = ("criterion", "loss", "groups", "strata", "frequency", "as")
_LISTS = ("excluded", "columns")
_ALIASES = {"K": ["-K"], "R": ["-R"], "c-hat": ["--c_hat"], "as": ["--out", "-o"]}
_QUOTED = r"\"[^\"]*\"|'[^']*'|`[^`]*`"


class _Arguments(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__("%%compare", add_help=False, argument_default=argparse.SUPPRESS)
        self.add_argument("data", nargs="*")
        for name in (*_NUMBERS, *_WORDS):
            read = _number if name in _NUMBERS else _groups if name == "groups" else _unquoted
            self.add_argument(f"--{name}", *_ALIASES.get(name, []), type=read)
        for name in _LISTS:
            self.add_argument(f"--{name}", action="append", type=_unquoted)

    def read(self, line: str) -> dict[str, Any]:
        words = re.findall(rf"(?:{_QUOTED}|\S)+", _without_comment(line))
        options, unknown = self.parse_known_args(words)
        if unknown:
            known = listing((f"--{name}" for name in (*_NUMBERS, *_WORDS, *_LISTS)), most=20)
            self.error(f"{unknown[0]} is not an option. They are {known}")
        if "as" in options and not getattr(options, "as").isidentifier():
            self.error(f"--as needs a variable name, not {getattr(options, 'as')!r}")
        return vars(options)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"Line 1: {message}.")


@dataclass(frozen=True)
class _Entry:
    line: int
    name: str | None
    candidate: object


@magics_class
class CompareMagic(Magics):
    @no_var_expand
    @cell_magic
    def compare(self, line: str, cell: str) -> None:
        """Compare models: one `name: formula` or `name: candidate expression` a line.

        %%compare DATA [--K 10] [--R 25] [--criterion AICc] [--loss auto] [--seed 0]
                  [--groups COLUMN|False] [--strata COLUMN] [--frequency COLUMN] [--c-hat 2]
                  [--quadrature auto] [--excluded NAME]... [--columns COLUMN]... [--as VARIABLE]

        DATA is a variable or an expression. Names are optional, `#` starts a comment, and
        `--as` binds the widget to a variable.
        """
        namespace = self.shell.user_ns  # type: ignore[union-attr]
        options = _Arguments().read(line)
        variable = options.pop("as", None)
        if data := " ".join(options.pop("data", [])):
            with _at("Line 1"):
                options["data"] = _evaluate(data, namespace)
        entries = _entries(cell, namespace)
        candidates: object
        if len(entries) == 1 and isinstance(search := entries[0].candidate, Search):
            candidates = search
            lines = {search.model.formula: entries[0].line}
        else:
            named = _named(entries)
            candidates = {name: entry.candidate for name, entry in named.items()}
            lines = {name: entry.line for name, entry in named.items()}
        try:
            widget = ModelComparison(candidates, **options)
        except NbselectError as error:
            raise NbselectError(_located(str(error), lines)) from error.__cause__
        widget._spell = _as_options
        if variable:
            namespace[variable] = widget
        display(widget)  # type: ignore[no-untyped-call]


def _as_options(changed: Mapping[str, Any]) -> str:
    """Settings as the cell's first line would give them."""
    options = [
        f"--{name} {_quoted(value) if name == 'groups' and value else value}"
        for name, value in changed.items()
        if name != "excluded"
    ]
    if "excluded" in changed:
        names = map(_quoted, changed["excluded"])
        options += [f"--excluded {name}" for name in names] or ["# no --excluded"]
    return " ".join(options)


def _quoted(name: str) -> str:
    return f"'{name}'" if '"' in name else f'"{name}"'


def _entries(cell: str, namespace: dict[str, Any]) -> list[_Entry]:
    # Line 1 of the cell is the magic's own.
    lines = {
        number: text
        for number, line in enumerate(cell.split("\n"), 2)
        if (text := line.strip()) and not text.startswith("#")
    }
    entries = []
    for number, line in lines.items():
        name, text = _split(line)
        with _at(f"Line {number}, candidate {name or text!r}"):
            candidate = _candidate(text, namespace)
            if len(lines) > 1 and isinstance(candidate, Search):
                raise NbselectError("A search must be the only candidate in its cell.")
        entries.append(_Entry(number, name, candidate))
    return entries


def _split(line: str) -> tuple[str | None, str]:
    """A line's name, if it has one, and its formula or expression."""
    if quoted := re.fullmatch(rf"({_QUOTED})\s*:(.*)", line):
        return quoted[1][1:-1], _without_comment(quoted[2])
    # After a ~ a colon is an interaction. A # starts a comment, but for those of "#1" and "C#".
    opening = re.split(r"~|\s#(?!\d)", line)[0]
    colons = [at.start() for at in re.finditer(r"(?<=[^:]):(?!:)", opening)]
    ends = [at for at in colons if _is_closed(line[:at])]
    if not ends:
        return None, _without_comment(line)
    end = next((at for at in ends if line[at + 1 : at + 2].isspace()), ends[0])
    return line[:end].strip(), _without_comment(line[end + 1 :])


def _is_closed(text: str) -> bool:
    """Whether every bracket and backtick has its partner. Apostrophes need none."""
    unclosed = sum(map(text.count, "([{")) > sum(map(text.count, ")]}"))
    return not (unclosed or text.count("`") % 2)


def _without_comment(text: str) -> str:
    return re.sub(rf"({_QUOTED})|#.*", lambda match: match[1] or "", text).strip()


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text


def _groups(text: str) -> object:
    """A column that is named False or None must be quoted."""
    return {"False": False, "None": None}.get(text, _unquoted(text))


def _number(text: str) -> object:
    """Anything else is passed on as it is: it may be "loo", and if not `compare` refuses it."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(_unquoted(text))
    return _unquoted(text)


def _candidate(text: str, namespace: dict[str, Any]) -> object:
    if not text:
        raise NbselectError("A formula or a candidate must follow the name.")
    is_formula = "~" in re.sub(rf"{_QUOTED}|[\"'].*", "", text)
    value = text if is_formula else _evaluate(text, namespace)
    if isinstance(value, str):
        return _evaluate(f"lm({str(value)!r})", namespace)
    return value if isinstance(value, Search) else as_candidate(value)


def _evaluate(expression: str, namespace: dict[str, Any]) -> object:
    """In the notebook's namespace, so that formulas find the functions defined there."""
    try:
        return eval(expression, namespace, dict(_BUILDERS))
    except NbselectError:
        raise
    except SyntaxError as error:
        raise NbselectError(
            f"Cannot read this as a formula (with ~) or as one line of Python: {error.msg}."
        ) from None
    except Exception as error:
        raise NbselectError(f"{type(error).__name__}: {error}") from error


def _named(entries: list[_Entry]) -> dict[str, _Entry]:
    if not entries:
        raise NbselectError("Line 2: The cell is empty. Give one candidate a line.")
    unnamed = [entry.candidate for entry in entries if entry.name is None]
    automatic = iter(named_candidates(unnamed) if unnamed else ())
    named: dict[str, _Entry] = {}
    for entry in entries:
        name = next(automatic) if entry.name is None else entry.name
        if name in named:
            raise NbselectError(
                f"Lines {named[name].line} and {entry.line} are both named {name!r}. "
                "Give each its own name."
            )
        named[name] = entry
    return named


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except NbselectError as error:
        raise NbselectError(f"{place}: {' '.join(str(error).split())}") from error.__cause__


def _located(message: str, lines: dict[str, int]) -> str:
    """A refusal that names no candidate is of the data or the options, on the first line."""
    for name, line in lines.items():
        if message.startswith(f"Candidate {name!r}"):
            return f"Line {line}, c{message[1:]}"
    named = [line for name, line in lines.items() if repr(name) in message] or [1]
    return f"{'Line' if len(named) == 1 else 'Lines'} {listing(named)}: {message}"
