"""python -m benchmarks [word ...] runs the benchmarks whose names hold one of the words."""

import inspect
import os
import platform
import sys
import warnings

import numpy as np

from benchmarks import (
    browser,
    core,
    curves,
    families,
    large,
    lifetimes,
    mixed,
    parts,
    reporting,
    results,
    results_at_scale,
    scale,
    search,
    timing,
    wide,
)


def chosen(*modules):
    for module in modules:
        for name, function in list(vars(module).items()):
            own = inspect.isfunction(function) and function.__module__ == module.__name__
            wanted = any(word in f"{module.__name__}.{name}" for word in sys.argv[1:] or [""])
            if own and wanted and not name.startswith("_"):
                yield function


warnings.simplefilter("ignore")
print(
    f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, "
    f"NumPy {np.__version__}\n"
)
print("| Work | nbselect | Peers, fastest first | Ratio | Target |\n|:--|--:|:--|--:|--:|")
for races in chosen(core, search, wide, families, parts, lifetimes, curves, mixed, large, results):
    for race in races():
        timing.run(race)
print("\n| Measure | Result | Target |\n|:--|:--|:--|")
for measures in chosen(scale, reporting, results_at_scale, browser):
    for row in measures():
        print(f"| {' | '.join(row)} |", flush=True)
