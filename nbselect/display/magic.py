"""The `%%compare` cell magic."""

import argparse
import re
import shlex
from typing import Any, NoReturn

from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, magics_class, no_var_expand
from IPython.display import display

import nbselect
from nbselect.errors import NbselectError
from nbselect.selection.generated import Search
from nbselect.selection.sample import named_candidates

_BUILDERS = ("lm", "glm", "nls", "aft", "estimator", "all_subsets", "stepwise")
_QUOTED = r"\"[^\"]*\"|'[^']*'|`[^`]*`"


class _Arguments(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__("%%compare", add_help=False, argument_default=argparse.SUPPRESS)
        self.add_argument("data", nargs="?")
        self.add_argument("--K", "-K", type=lambda text: int(text) if text.isdigit() else text)
        self.add_argument("--R", "-R", type=int)
        self.add_argument("--seed", type=int)
        self.add_argument("--c-hat", type=float)
        for name in ("--criterion", "--loss", "--groups", "--strata"):
            self.add_argument(name, type=lambda text: text.strip("\"'"))
        self.add_argument("--as", "--out", "-o", dest="variable")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\n{self.format_usage()}")


@magics_class
class CompareMagic(Magics):
    @no_var_expand
    @cell_magic
    def compare(self, line: str, cell: str) -> None:
        """Compare models: one `name: formula` or `name: candidate expression` a line.

        %%compare DATA [--K 10] [--R 25] [--criterion AICc] [--loss auto] [--seed 0]
                  [--groups COLUMN] [--strata COLUMN] [--c-hat 2] [--as VARIABLE]

        DATA is a variable or an expression without spaces. Names are optional, `#` starts a
        comment, and `--as` binds the widget to a variable.
        """
        options = vars(_Arguments().parse_args(shlex.split(line, posix=False)))
        namespace, variable = self.shell.user_ns, options.pop("variable", None)  # type: ignore[union-attr]
        if variable is not None and not variable.isidentifier():
            raise UsageError(f"--as needs a variable name, not {variable!r}.")
        if "data" in options:
            options["data"] = _evaluate(options["data"], namespace)
        widget = nbselect.ModelComparison(_candidates(cell, namespace), **options)
        if variable:
            namespace[variable] = widget
        display(widget)  # type: ignore[no-untyped-call]


def _candidates(cell: str, namespace: dict[str, Any]) -> object:
    lines = (
        re.sub(rf"({_QUOTED})|#.*", lambda match: match[1] or "", line).strip()
        for line in cell.splitlines()
    )
    entries = [_entry(line, namespace) for line in lines if line]
    if len(entries) == 1 and isinstance(entries[0][1], Search):
        return entries[0][1]
    unnamed = [candidate for name, candidate in entries if name is None]
    automatic = iter(named_candidates(unnamed) if unnamed else ())
    names = [next(automatic) if name is None else name for name, _ in entries]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise NbselectError(f"Two lines are named {repeated[0]!r}. Give each its own name.")
    return dict(zip(names, (candidate for _, candidate in entries), strict=True))


def _entry(line: str, namespace: dict[str, Any]) -> tuple[str | None, object]:
    """A colon before any `~`, quote or call ends a name; a later one is an interaction."""
    named = re.fullmatch(r"((?:[^:~\"'`(]|(?<=\s)\([^:~\"']*\))+):(?!:)\s*(.+)", line)
    name, text = (named[1].strip(), named[2]) if named else (None, line)
    is_formula = "~" in re.sub(_QUOTED, "", text)
    return name, _evaluate(f"lm({text!r})" if is_formula else text, namespace)


def _evaluate(expression: str, namespace: dict[str, Any]) -> object:
    """In the notebook's namespace, so that formulas find the functions defined there."""
    builders = {name: getattr(nbselect, name) for name in _BUILDERS}
    try:
        return eval(expression, namespace, builders)
    except (NameError, SyntaxError) as error:
        raise NbselectError(
            f"Cannot read {expression!r} as a formula (with ~) or as Python: {error}"
        ) from None
