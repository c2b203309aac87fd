"""Smoke tests outside JupyterLab."""

import subprocess
import sys

from playwright.sync_api import expect

from nbselect import compare
from tests.browser.conftest import SETUP
from tests.browser.harness import environment, jupyter, open_tab, serving, write_notebook
from tests.browser.reading import CRABS, assert_shows, enter
from tests.examples import CRAB_MODELS

MARIMO = """import marimo
app = marimo.App()

@app.cell
def _():
    from nbselect import ModelComparison
    from tests.examples import CRAB_MODELS, crabs
    ModelComparison(CRAB_MODELS, crabs())
"""


def exercise(page, crabs):
    widget = page.locator(".nbs")
    widget.wait_for(timeout=60_000)
    enter(widget, "Folds (K)", 8)
    assert_shows(widget, compare(CRAB_MODELS, crabs, K=8), "8-fold")
    expect(open_tab(widget, "Diagnostics").get_by_role("img", name="Normal Q-Q")).to_be_visible()
    expect(widget).not_to_contain_text("No kernel")
    # These front ends log faults of their own when offline; the widget's are what count.
    page.faults[:] = [
        fault for fault in page.faults if "anywidget" in fault.lower() and "deprecat" not in fault
    ]
    page.goto("about:blank")


def test_notebook_7(page, tmp_path, crabs):
    with jupyter(tmp_path, "notebook") as server:
        server.open(page, SETUP + CRABS)
        exercise(page, crabs)


def test_voila(page, tmp_path, crabs):
    write_notebook(tmp_path / "app.ipynb", [SETUP + CRABS])
    with serving(
        tmp_path, ["voila", "app.ipynb", "--no-browser", "--Voila.ip=127.0.0.1", "--port={port}"]
    ) as address:
        page.goto(address)
        exercise(page, crabs)


def test_marimo(page, tmp_path, crabs):
    (tmp_path / "app.py").write_text(MARIMO)
    with serving(
        tmp_path, ["marimo", "run", "app.py", "--headless", "--host=127.0.0.1", "--port={port}"]
    ) as address:
        page.goto(address)
        exercise(page, crabs)


def test_nbconvert_shows_the_static_table(page, tmp_path):
    write_notebook(tmp_path / "report.ipynb", [SETUP + CRABS])
    command = [
        "nbconvert",
        "--to=html",
        "--execute",
        "--ExecutePreprocessor.store_widget_state=False",
        "report.ipynb",
    ]
    subprocess.run(
        [sys.executable, "-m", *command], cwd=tmp_path, env=environment(tmp_path), check=True
    )
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.get_by_role("row").filter(has_text="339.54")).to_be_visible()
    expect(page.get_by_text("sqrt has the most support")).to_be_visible()
    page.faults.clear()  # nbconvert's template asks for MathJax and RequireJS.
