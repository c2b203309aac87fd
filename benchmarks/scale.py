"""Growth with the rows, peak memory and import time, each in a fresh process."""

import os
import statistics
import subprocess
import sys

from benchmarks.timing import duration, timed
from nbselect import BiasVariance

_MEASURED = """
import re, time
from benchmarks.workloads import formula, grouped, names, regression
from nbselect import all_subsets, compare, glm
data = {data}
def work():
    start = time.perf_counter()
    result = {call}
    result.table, result.importance
    return time.perf_counter() - start
print(min(work() for _ in range({runs})), end=" ")
print(1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
"""


def _python(script):
    # With bytecode kept, as it is in an installation.
    kept = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    output = subprocess.check_output([sys.executable, "-c", script], env=kept)
    return [float(word) for word in output.split()]


def _growth(title, call, data):
    (small, _), (large, memory) = (
        _python(_MEASURED.format(data=data.format(n=n), call=call, runs=3))
        for n in (100_000, 1_000_000)
    )
    growth = f"{duration(small)} to {duration(large)}: {large / small:.1f}x"
    return f"{title}: 100,000 to 1,000,000 rows", f"{growth}; {memory / 1e9:.2f} GB", "12x; 2 GB"


def rows():
    for name, left, family in (("Linear", "y", "gaussian"), ("Logistic", "yes", "binomial")):
        call = (
            f"compare([glm(formula({left!r}, p), {family!r}) for p in (5, 10, 20)], data, K=10, "
            "R=3)"
        )
        title = f"{name}, 3 models of up to 20 predictors, K=10, R=3"
        yield _growth(title, call, "regression({n}, 20)")


def rows_in_groups():
    for name, left, family in (("Linear", "y", "gaussian"), ("Logistic", "yes", "binomial")):
        call = f"compare([glm('{left} ~ x + z + (x | g)', {family!r})], data, R=1)"
        title = f"{name}, a random slope in groups of 20, K=5, R=1"
        yield _growth(title, call, "grouped({n}, {n} // 20)")


def rows_in_levels():
    for name, left, family in (("Linear", "y", "gaussian"), ("Poisson", "count", "poisson")):
        call = f"compare([glm('{left} ~ x + z + factor(g)', {family!r})], data, R=1)"
        title = f"{name}, a factor with 20 rows a level, K=5, R=1"
        yield _growth(title, call, "grouped({n}, {n} // 20)")


def leave_one_out():
    call = "compare([glm(formula('positive', 4), 'gamma', 'log')], data, K='loo')"
    yield _growth("Gamma GLM, leave-one-out", call, "regression({n}, 4)")


def subsets_memory():
    call = "compare(all_subsets(formula('y', 20)), data, R=0)"
    _, memory = _python(_MEASURED.format(data="regression(500, 20)", call=call, runs=1))
    yield "All 2^20 linear subsets: peak memory", f"{memory / 1e9:.2f} GB", "under 1 GB"


def imports():
    script = (
        "import pandas, scipy, time; t = time.perf_counter(); import nbselect; "
        "print(time.perf_counter() - t)"
    )
    seconds = statistics.median(_python(script)[0] for _ in range(5))
    yield "`import nbselect` after pandas and scipy", duration(seconds), "at most 300 ms"


def lab():
    widget = BiasVariance()
    seconds, _ = timed(lambda: setattr(widget, "sigma", widget.sigma * 1.01))
    yield (
        "Lab: a control's new result (degrees 1 to 10, n=50, 1,000 draws)",
        duration(seconds),
        "under 300 ms",
    )
