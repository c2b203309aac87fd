"""From an action in a real JupyterLab to the frame that shows its result."""

import statistics
import tempfile
from pathlib import Path

from benchmarks.timing import duration
from tests.browser.harness import chromium, jupyter, offline_page

_SETUP = "from nbselect import *\nfrom tests.examples import *\ndata = crabs()\n"
# A second animation frame starts only once the first has been painted.
_TIMED = """async (root, value) => {
    const frame = () => new Promise(requestAnimationFrame);
    const start = performance.now();
    ACTION;
    while (!(DONE)) await frame();
    await frame();
    return (performance.now() - start) / 1000;
}"""
_SET = (
    "const input = root.querySelector('input[type=%s]'); input.value = value; "
    "input.dispatchEvent(new Event('%s'))"
)


def _median(widget, action, done, values):
    script = _TIMED.replace("ACTION", action).replace("DONE", done)
    return duration(statistics.median(widget.evaluate(script, value) for value in values))


def repaint():
    with (
        tempfile.TemporaryDirectory() as home,
        chromium() as browser,
        jupyter(Path(home)) as server,
    ):
        notebook = server.open(offline_page(browser), _SETUP + "ModelComparison(CRAB_MODELS, data)")
        notebook.widget.wait_for()
        shown = (
            "root.querySelector('.nbs-context').textContent.includes(`: "
            "${value}-fold`) && !root.querySelector('progress')"
        )
        yield (
            "Crabs: changing K to the repainted table",
            _median(
                notebook.widget, _SET % ("number", "change"), shown, [3, 4, 6, 7, 8, 9, 10] * 3
            ),
            "median under 100 ms",
        )

        rerun = (
            "const old = root.querySelector('.nbs'); "
            "jupyterapp.commands.execute('notebook:run-all-cells')"
        )
        fresh = "root.querySelector('.nbs table') && root.querySelector('.nbs') !== old"
        yield (
            "Crabs: running the cell to the widget's first paint",
            _median(notebook.page.locator("body"), rerun, fresh, range(9)),
            "",
        )

        notebook = server.open(offline_page(browser), _SETUP + "BiasVariance()")
        shown = "root.querySelector('.nbs-context').textContent.includes(`n = ${value} `)"
        yield (
            "Lab: moving the sample size to the repainted plots",
            _median(notebook.widget, _SET % ("range", "input"), shown, [49, 51] * 6),
            "under 300 ms",
        )
