"""Outside JupyterLab."""

import subprocess
import sys

from playwright.sync_api import expect

from nbselect import compare
from tests.browser.conftest import SETUP
from tests.browser.harness import environment, jupyter, open_tab, serving, write_notebook
from tests.browser.reading import CRABS, SLOW, assert_shows, enter, saved_tables
from tests.examples import CRAB_MODELS

BOXED = "import ipywidgets; ipywidgets.VBox([BiasVariance()])"
MARIMO = """import marimo
app = marimo.App()

@app.cell
def _():
    import marimo as mo
    from nbselect import BiasVariance, ModelComparison
    from tests.examples import CRAB_MODELS, crabs
    mc = mo.ui.anywidget(ModelComparison(CRAB_MODELS, crabs()))
    mc
    return BiasVariance, mc, mo

@app.cell
def _(BiasVariance):
    BiasVariance()

@app.cell
def _(mc, mo):
    mo.md(f"Python has K = {mc.K}")
"""


def exercise(page, crabs):
    widget, lab = (page.locator(".nbs").nth(at) for at in (0, 1))
    widget.wait_for()
    enter(widget, "Folds (K)", 99)
    expect(widget.get_by_role("alert")).to_contain_text("not 99")
    expect(widget.get_by_label("Folds (K)")).to_have_value("5")
    enter(widget, "Folds (K)", 8)
    assert_shows(widget, compare(CRAB_MODELS, crabs, K=8), "8-fold")
    expect(open_tab(widget, "Diagnostics").get_by_role("img", name="Normal Q-Q")).to_be_visible()
    expect(widget).not_to_contain_text("No kernel")
    lab.get_by_label("Noise").fill("1")
    expect(lab).to_contain_text("σ = 1")
    expect(page.locator(".nbs-saved").filter(visible=True)).to_have_count(0)


def leave(page):
    """These front ends log faults of their own when offline; the widget's are what count."""
    page.goto("about:blank")
    page.faults[:] = [
        fault for fault in page.faults if "anywidget" in fault.lower() and "deprecat" not in fault
    ]


def test_notebook_7(page, tmp_path, crabs):
    with jupyter(tmp_path, "notebook") as server:
        notebook = server.open(page, SETUP + CRABS, BOXED)
        exercise(page, crabs)
        notebook.save()
        notebook.reload()
        enter(notebook.widget, "Folds (K)", 6)
        assert "6-fold" in saved_tables(notebook.save()[0])[0]["text/html"]
        notebook.restart()
        notebook.reload()
        expect(page.get_by_text("model not found")).to_have_count(2)
        expect(page.get_by_text("model not found").filter(visible=True)).to_have_count(0)
        for at, text in enumerate(["6-fold", "σ = 1"]):
            expect(notebook.saved_forms.nth(at).get_by_text(text)).to_be_visible()
        leave(page)


def test_voila(page, tmp_path, crabs):
    write_notebook(tmp_path / "app.ipynb", [SETUP + CRABS, BOXED])
    with serving(
        tmp_path, ["voila", "app.ipynb", "--no-browser", "--Voila.ip=127.0.0.1", "--port={port}"]
    ) as address:
        page.goto(address)
        exercise(page, crabs)
        leave(page)


def test_marimo(page, tmp_path, crabs):
    (tmp_path / "app.py").write_text(MARIMO)
    with serving(
        tmp_path, ["marimo", "run", "app.py", "--headless", "--host=127.0.0.1", "--port={port}"]
    ) as address:
        page.goto(address)
        exercise(page, crabs)
        expect(page.get_by_text("Python has K = 8")).to_be_visible()
        leave(page)


def test_nbconvert_shows_finished_tables_offline(page, tmp_path):
    cells = [SETUP + CRABS, BOXED, SLOW.replace("R=2000", "R=10"), "mc.K = 3"]
    write_notebook(tmp_path / "report.ipynb", cells)
    command = [sys.executable, "-m", "nbconvert", "--to=html", "--execute", "report.ipynb"]
    subprocess.run(command, cwd=tmp_path, env=environment(tmp_path), check=True)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.get_by_role("row").filter(has_text="339.54")).to_be_visible()
    for text in ("sqrt has the most support", "degree 3 predicts best", "3-fold, 10 repeats"):
        expect(page.get_by_text(text)).to_be_visible()
    expect(page.get_by_text("unfinished")).to_have_count(0)
    page.faults.clear()  # nbconvert's template asks for MathJax, RequireJS and a widget manager.
