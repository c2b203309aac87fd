"""Whatever tab completion offers has a numpydoc docstring, and its examples run."""

import doctest
import inspect
import re
from functools import cached_property
from importlib import import_module

import pytest

import nbselect
from tests.project.test_layers import MODULES

# Users only pass these on to `compare`. Their members are the engine's.
OPAQUE = {"Candidate", "Search"}
CALLED_BY_USERS = {"BiasVariance", "ModelComparison"}


def own_members(kind):
    """What tab completion offers, less what comes from other libraries' base classes."""
    offered = dir(object.__new__(kind)) if "__dir__" in vars(kind) else dir(kind)
    foreign = [base for base in kind.__mro__ if not base.__module__.startswith("nbselect")]
    return [
        name for name in offered if name[0] != "_" and not any(name in vars(b) for b in foreign)
    ]


def section(thing, title):
    pattern = rf"^{title}\n-+\n(.*?)(?=^[A-Z][\w ]+\n-+\n|\Z)"
    found = re.search(pattern, inspect.getdoc(thing) or "", re.MULTILINE | re.DOTALL)
    return found[1] if found else ""


def entries(thing, title):
    """The names that a section describes."""
    heads = re.findall(r"^(\S.*?)(?: :.*)?$", section(thing, title), re.MULTILINE)
    return {name.strip("* ") for head in heads for name in head.split(",")}


def check_call(function):
    signature = inspect.signature(function)
    assert entries(function, "Parameters") == set(signature.parameters) - {"self"}
    if not inspect.isclass(function) and signature.return_annotation not in (None, "None"):
        assert section(function, "Returns")


PUBLIC = {name: getattr(nbselect, name) for name in nbselect.__all__}
MEMBERS = sorted(
    {
        (name, member)
        for name, kind in PUBLIC.items()
        if inspect.isclass(kind) and name not in OPAQUE
        for member in own_members(kind)
    }
)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_documented(name):
    thing = PUBLIC[name]
    assert ">>>" in section(thing, "Examples")
    if inspect.isfunction(thing) or name in CALLED_BY_USERS:
        check_call(thing)


@pytest.mark.parametrize(("name", "member"), MEMBERS)
def test_a_public_member_is_documented(name, member):
    kind = PUBLIC[name]
    thing = getattr(kind, member)
    if inspect.isroutine(thing) and not isinstance(thing, cached_property):
        assert inspect.getdoc(thing)
        check_call(thing)
    elif isinstance(thing, property | cached_property):
        assert inspect.getdoc(thing)
    else:
        assert member in entries(kind, "Attributes") | entries(kind, "Parameters")


@pytest.mark.parametrize(
    "module", [name for name, path in MODULES.items() if ">>>" in path.read_text(encoding="utf-8")]
)
def test_the_examples_run(module):
    # With no globals, an example must import all that a user would have to.
    outcome = doctest.testmod(
        import_module(module), globs={}, optionflags=doctest.NORMALIZE_WHITESPACE
    )
    assert outcome.attempted
    assert not outcome.failed
