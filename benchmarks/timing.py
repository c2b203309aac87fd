"""Time nbselect and its peers in one run, and check that they reach the same answer."""

import itertools
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

_SECONDS, _MOST_RUNS = 1.0, 60


class Unavailable(Exception):
    """A peer that is not installed."""


@dataclass
class Race:
    """`answer` is what every peer's answer must equal. A peer returns (seconds, answer)."""

    title: str
    ours: Callable
    answer: Callable
    peers: dict[str, Callable]
    target: float = 5
    rtol: float = 1e-6


def timed(function):
    """The median time after a first run, which loads libraries, and the last result."""
    times = []
    while len(times) < 2 or (len(times) < _MOST_RUNS and sum(times[1:]) < _SECONDS):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
        if times[0] > 5:
            return times[0], result
    return statistics.median(times[1:]), result


def in_python(function):
    return lambda: timed(function)


def in_r(function, data, folds=None, script=None):
    """Call a function of peers.R, or of a `script` beside it. R times it, without start-up."""
    scripts = [Path(__file__).with_name(script)] if script else []

    def run():
        rscript = os.environ.get("RSCRIPT") or shutil.which("Rscript")
        if not rscript:
            raise Unavailable("no Rscript on PATH or in RSCRIPT")
        with tempfile.TemporaryDirectory() as folder:
            data.to_csv(f"{folder}/data.csv", index=False)
            np.savetxt(f"{folder}/folds.txt", np.transpose([[0]] if folds is None else folds), "%d")
            done = subprocess.run(
                [rscript, Path(__file__).with_name("peers.R"), function, folder, *scripts],
                capture_output=True,
                text=True,
            )
        if "there is no package" in done.stderr:
            raise Unavailable("an R package is missing")
        if done.returncode:
            raise RuntimeError(done.stderr)
        seconds, *answer = map(float, done.stdout.split())
        return seconds, answer

    return run


def new_cv(widget):
    """Set a new seed and read the table."""
    seeds = itertools.count(1)

    def run():
        widget.seed = next(seeds)
        return widget.table

    return run


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def run(race):
    """Print a row of the table."""
    ours, expected = timed(race.ours)[0], np.ravel(race.answer())
    times, missing = {}, []
    for name, peer in race.peers.items():
        try:
            times[name], answer = peer()
        except Unavailable as reason:
            missing.append(f"{name} left out: {reason}")
            continue
        np.testing.assert_allclose(
            np.ravel(answer), expected, race.rtol, err_msg=f"{race.title}: {name}"
        )
    peers = [f"{name} {duration(times[name])}" for name in sorted(times, key=times.get)]
    ratio = min(times.values()) / ours if times else None
    shown = "" if ratio is None else f"{ratio:.0f}x" if ratio >= 10 else f"{ratio:.2g}x"
    target = f"{race.target:g}x" if race.target else ""
    cells = [race.title, duration(ours), "; ".join(peers + missing), shown, target]
    print(f"| {' | '.join(cells)} |", flush=True)
