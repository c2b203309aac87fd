"""Write objects as Python, gathering the imports and variables that this takes."""

import inspect
import re
import sys
from collections import defaultdict
from functools import partial
from textwrap import indent
from typing import Any

import numpy as np

from nbselect._utils.source import Code, literal

WIDTH = 88
# Variables that the exported code assigns, and so cannot also read.
_ASSIGNED = ("candidates", "result")


class Script:
    def __init__(self) -> None:
        self.namespace = dict(vars(sys.modules["__main__"]))
        self._imports: dict[str, set[str]] = defaultdict(set)
        self._modules: set[str] = set()
        self.variables: dict[str, None] = {}
        """Those of the user's that the code reads."""
        self.gaps: dict[str, str] = {}
        """What each undefined name stands for."""

    def import_lines(self) -> list[str]:
        named = [
            f"from {m} import {', '.join(sorted(n))}" for m, n in sorted(self._imports.items())
        ]
        return [*sorted(self._modules), *named]

    def imported(self, module: str, name: str) -> Code:
        self._imports[module].add(name)
        return Code(name)

    def module(self, name: str, alias: str) -> str:
        self._modules.add(f"import {name} as {alias}")
        return alias

    def gap(self, name: str, meaning: str) -> Code:
        """A name that is left undefined, so that the code cannot run on something else."""
        stem = "YOUR_" + re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_").upper()
        taken = {other for other, known in self.gaps.items() if known != meaning}
        name = _unused(stem, {*taken, *self.namespace})
        self.gaps[name] = meaning
        return Code(name)

    def new_variable(self, name: str) -> Code:
        """A name that overwrites nothing of the user's."""
        return Code(_unused(name, set(self.namespace)))

    def variable(self, value: object) -> Code | None:
        """The user's variable that holds this very object, itself or in a dict or list."""
        # IPython's In, Out and _1 differ from one session to the next.
        public = {
            name: held
            for name, held in self.namespace.items()
            if not name.startswith("_") and name not in ("In", "Out")
        }
        found = [(name, "") for name, held in public.items() if held is value]
        for name, held in () if found else public.items():
            if isinstance(held, dict | list | tuple):
                items = held.items() if isinstance(held, dict) else enumerate(held)
                found += [
                    (name, f"[{key!r}]")
                    for key, item in items
                    if item is value and type(key) in (str, int)
                ]
        for name, index in found:
            if index or name not in _ASSIGNED:
                self.variables[name] = None
                return Code(name + index)
        return None

    def value(self, value: object, name: str, meaning: str) -> Any:
        """An equal value whose `repr` runs. What cannot be written leaves a gap."""
        return literal(value, partial(self._object, name=name, meaning=meaning))

    def _object(self, value: Any, name: str, meaning: str) -> Code:
        if importable := self._importable(value):
            return importable
        # Built anew, since the object in a variable may have been changed since.
        if (parameters := _parameters(value)) is not None and (
            kind := self._importable(type(value)) or self.variable(type(value))
        ):
            defaults = inspect.signature(type(value)).parameters
            arguments = [
                f"{key}={self.value(given, name, f'the {key} of {meaning}')!r}"
                for key, given in parameters.items()
                if key not in defaults or repr(given) != repr(defaults[key].default)
            ]
            return Code(f"{kind}({', '.join(arguments)})")
        return self.variable(value) or self.gap(name, meaning)

    def _importable(self, value: object) -> Code | None:
        """A function or class, from the shortest public module that has it."""
        name = getattr(value, "__name__", None)
        home = getattr(value, "__module__", None)
        if not isinstance(name, str):
            return None
        if getattr(np, name, None) is value:
            return Code(f"{self.module('numpy', 'np')}.{name}")
        parts = str(home or "scipy.special").split(".")
        for module in (".".join(parts[:depth]) for depth in range(1, len(parts) + 1)):
            found = getattr(sys.modules.get(module), "__dict__", {}).get(name)
            if module != "__main__" and found is value:
                return self.imported(module, name)
        return None


def call_lines(function: str, arguments: list[str]) -> str:
    line = f"{function}({', '.join(arguments)})"
    if len(line) <= WIDTH:
        return line
    return "\n".join([f"{function}(", *(indent(f"{part},", "    ") for part in arguments), ")"])


def _parameters(value: Any) -> dict[str, Any] | None:
    """The arguments that made a scikit-learn estimator or splitter."""
    if isinstance(value, type):
        return None
    if hasattr(value, "get_params"):
        return dict(value.get_params(deep=False))
    if type(value).__module__.startswith("sklearn.") and hasattr(value, "split"):
        # Repeated splitters keep some of their arguments in a dict.
        known = vars(value) | getattr(value, "cvargs", {})
        return {name: known[name] for name in inspect.signature(type(value)).parameters}
    return None


def _unused(name: str, taken: set[str]) -> str:
    names = (name, *(f"{name}_{number}" for number in range(2, len(taken) + 3)))
    return next(free for free in names if free not in taken)
