"""Imports go one way, as docs/architecture.md describes."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import nbselect

LAYERS = [
    "_utils",
    "data",
    "formula",
    "linalg",
    "families",
    "solvers",
    "models",
    "inference",
    "search",
    "resampling",
    "comparison",
    "simulation",
    "display",
]
# These import `display` inside a method, when they are asked for output.
PUBLIC_RESULTS = {"nbselect.comparison.outputs", "nbselect.simulation.result"}

PACKAGE = Path(nbselect.__file__).parent
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def height(module):
    """The package's own `__init__` stands above every layer."""
    return LAYERS.index(module.split(".")[1]) if "." in module else len(LAYERS)


def imported_by(node):
    for part in ast.walk(node):
        if isinstance(part, ast.Import):
            yield from ((part, alias.name) for alias in part.names)
        elif isinstance(part, ast.ImportFrom):
            for alias in part.names:
                submodule = f"{part.module}.{alias.name}"
                yield part, submodule if submodule in MODULES else part.module


def dependencies(module):
    """Those inside functions and under TYPE_CHECKING count too."""
    tree = ast.parse(MODULES[module].read_text(encoding="utf-8"))
    for_output = {
        statement
        for function in ast.walk(tree)
        if module in PUBLIC_RESULTS and isinstance(function, ast.FunctionDef)
        for statement, name in imported_by(function)
        if name.startswith("nbselect.display")
    }
    return {
        name
        for statement, name in imported_by(tree)
        if name in MODULES and statement not in for_output
    }


def test_no_module_imports_from_a_higher_layer():
    upward = [
        f"{module} imports {name}"
        for module in MODULES
        for name in dependencies(module)
        if height(name) > height(module)
    ]
    assert not upward


def test_imports_have_no_cycle():
    order = TopologicalSorter({module: dependencies(module) for module in MODULES}).static_order()
    assert set(order) == set(MODULES)


def test_a_script_loads_nothing_that_it_does_not_use():
    script = "import sys, nbselect; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = {"anywidget", "IPython", "matplotlib", "scipy.interpolate", "sklearn", "statsmodels"}
    assert not heavy.intersection(loaded)
