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
_ADD = (
    "const input = root.querySelector('form input'); input.value = value; "
    "input.dispatchEvent(new Event('input')); await frame(); input.form.requestSubmit()"
)
_ADDED = (
    "root.querySelector('tbody').textContent.includes(value) && "
    "!root.querySelector('progress, [aria-busy=true]')"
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

        notebook.widget.get_by_role("button", name="Add a model").click()
        notebook.widget.get_by_label("Formula").wait_for()
        formulas = [f"Oxygen ~ Noise * I(Mass^{power / 10})" for power in range(11, 20)]
        yield (
            "Crabs: adding a model to the repainted table, with its CV",
            _median(notebook.widget, _ADD, _ADDED, formulas),
            "median under 200 ms",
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
