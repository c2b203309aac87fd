"""The `%%compare` cell magic."""

import re
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, magics_class, no_var_expand
from IPython.core.magic_arguments import argument, magic_arguments, parse_argstring
from IPython.display import display

import nbselect
from nbselect.errors import NbselectError
from nbselect.selection.generated import Search
from nbselect.selection.sample import named_candidates

_BUILDERS = ("lm", "glm", "nls", "aft", "estimator", "all_subsets", "stepwise")
_QUOTED = r"\"[^\"]*\"|'[^']*'|`[^`]*`"


@magics_class
class CompareMagic(Magics):
    @magic_arguments()  # type: ignore[untyped-decorator]
    @argument("data", nargs="?", help="a variable or expression that gives the data")  # type: ignore[untyped-decorator]
    @argument("--K", "-K", help='the number of folds, or "loo"')  # type: ignore[untyped-decorator]
    @argument("--R", "-R", type=int, help="the number of repeats; 0 turns cross-validation off")  # type: ignore[untyped-decorator]
    @argument("--criterion", help="AICc, AIC, BIC, QAICc or QAIC")  # type: ignore[untyped-decorator]
    @argument("--loss", help="auto, mse, mae or log")  # type: ignore[untyped-decorator]
    @argument("--seed", type=int)  # type: ignore[untyped-decorator]
    @argument("--groups", help="a column whose rows are held out together")  # type: ignore[untyped-decorator]
    @argument("--strata", help="a column to spread evenly over the folds")  # type: ignore[untyped-decorator]
    @argument("--c-hat", type=float)  # type: ignore[untyped-decorator]
    @argument("--as", "--out", "-o", dest="variable", help="a variable to bind the widget to")  # type: ignore[untyped-decorator]
    @no_var_expand
    @cell_magic
    def compare(self, line: str, cell: str) -> None:
        """Compare models: one `name: formula` or `name: candidate expression` a line.

        The name is optional, and `#` starts a comment.
        """
        options = {
            key: value
            for key, value in vars(parse_argstring(self.compare, line)).items()
            if value is not None
        }
        namespace, variable = self.shell.user_ns, options.pop("variable", None)  # type: ignore[union-attr]
        if variable is not None and not variable.isidentifier():
            raise UsageError(f"--as needs a variable name, not {variable!r}.")
        if options.get("K", "").isdigit():
            options["K"] = int(options["K"])
        for key in options.keys() & {"groups", "strata"}:
            options[key] = options[key].strip("\"'")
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
