"""Copies of the user's functions that later changes to what they refer to do not reach.

Cross-validation and prediction call them long after `compare` has returned. `deepcopy` stops at
functions and classes, so objects go through `pickle`, which lets us copy those ourselves.
"""

import io
import pickle
import sys
from abc import ABCMeta
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from types import (
    CellType,
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    ModuleType,
)
from typing import Any

_MEMOISED = type(lru_cache(print))
_CODE = (FunctionType, type, ModuleType, _MEMOISED, staticmethod, classmethod, property)
# These can reach a global that the code does not name.
_DYNAMIC = {"globals", "eval", "query"}


class Freezer:
    """Each object is copied once, so that the copies share what the originals share."""

    def __init__(self) -> None:
        self._copies: dict[int, tuple[Any, Any]] = {}

    def __call__(self, value: Any) -> Any:
        if id(value) not in self._copies:
            self._keep(value, self._copy(value))
        return self._copies[id(value)][1]

    def _keep(self, original: Any, copy: Any) -> Any:
        return self._copies.setdefault(id(original), (original, copy))[1]

    def _copy(self, value: Any) -> Any:
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, _MEMOISED):
            return lru_cache(**value.cache_parameters())(self(value.__wrapped__))
        if isinstance(value, staticmethod | classmethod):
            return type(value)(self(value.__func__))
        if isinstance(value, property):
            return property(self(value.fget), self(value.fset), self(value.fdel))
        return value if isinstance(value, ModuleType) else self._data(value)

    def _data(self, value: Any) -> Any:
        freeze = self
        buffer = io.BytesIO()
        code = []

        class Writer(pickle.Pickler):
            def persistent_id(self, part: Any) -> int | None:
                if not isinstance(part, _CODE):
                    return None
                code.append(part)
                return len(code)

        class Reader(pickle.Unpickler):
            def persistent_load(self, count: int) -> Any:
                return freeze(code[count - 1])

        try:
            Writer(buffer, pickle.HIGHEST_PROTOCOL).dump(value)
            buffer.seek(0)
            return Reader(buffer).load()
        except Exception:
            return value  # A lock or a connection has no copy.

    def _function(self, function: FunctionType) -> FunctionType:
        own = _is_users(function.__globals__.get("__name__"))
        cells = function.__closure__ or ()
        if not own and not hasattr(function, "__wrapped__"):
            return function
        names = set(_names(function.__code__))
        namespace = self._keep(function.__globals__, {}) if own else function.__globals__
        closure = tuple(self._keep(cell, CellType()) for cell in cells)
        copy = FunctionType(function.__code__, namespace, function.__name__, None, closure)
        self._keep(function, copy)
        if own:
            self._fill(namespace, function.__globals__, names | {"__name__", "__package__"})
        for new, old in zip(closure, cells, strict=True):
            with suppress(ValueError):  # The cell is still empty.
                new.cell_contents = self._as_used(old.cell_contents, names)
        copy.__defaults__ = function.__defaults__ and tuple(map(self, function.__defaults__))
        copy.__kwdefaults__ = {k: self(v) for k, v in (function.__kwdefaults__ or {}).items()}
        copy.__dict__ = {k: self(v) for k, v in vars(function).items()}
        return copy

    def _fill(self, namespace: dict[str, Any], source: dict[str, Any], names: set[str]) -> None:
        namespace["__builtins__"] = source.get("__builtins__", __builtins__)
        if names & _DYNAMIC:
            namespace.update(source | namespace)
        namespace.update({n: self._as_used(source[n], names) for n in names & source.keys()})

    def _as_used(self, value: Any, names: set[str]) -> Any:
        """Of a user's module, only the attributes among `names` are worth copying."""
        if not (isinstance(value, ModuleType) and _is_users(value.__name__)):
            return self(value)
        module = ModuleType(value.__name__)
        vars(module).update({k: self(v) if k in names else v for k, v in vars(value).items()})
        return module

    def _class(self, kind: type) -> Any:
        if type(kind) not in (type, ABCMeta) or not _is_users(kind.__module__):
            return kind
        layout = {k: v for k, v in vars(kind).items() if k in ("__slots__", "__module__")}
        try:
            copy = type(kind)(kind.__name__, tuple(map(self, kind.__bases__)), layout)
        except TypeError:
            return kind
        copy = self._keep(kind, copy)
        for name, value in vars(kind).items():
            if not isinstance(value, GetSetDescriptorType | MemberDescriptorType):
                setattr(copy, name, self(value))
        return copy


def portable(value: Any) -> Any:
    """To pickle in its place: `pickle` finds functions by name, and a copy has none of its own."""
    from joblib import wrap_non_picklable_objects

    return wrap_non_picklable_objects(value, keep_wrapper=False)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_users(module: str | None) -> bool:
    """Whether a module is a notebook or a script, rather than an installed library."""
    package = str(module).partition(".")[0]
    if package == "__main__":
        return True
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    installed = "site-packages" in path or "dist-packages" in path
    return not (installed or package in sys.stdlib_module_names or package == "nbselect")
