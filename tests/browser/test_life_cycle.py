"""Long work, several views, reloads and lost kernels."""

import re

import pytest
from playwright.sync_api import expect

from nbselect import compare
from tests.browser.harness import open_tab, settle
from tests.browser.reading import CRABS, SLOW, assert_shows, column, enter, names, sort, table
from tests.examples import CRAB_MODELS


def test_long_work_is_partial_stoppable_and_yields(run):
    widget = run(SLOW).widget
    expect(widget).to_contain_text(re.compile(r"([5-9]|\d\d+) of 2000 repeats"))
    expect(widget.get_by_role("progressbar")).to_be_visible()
    widget.get_by_role("button", name="Stop").click()
    expect(widget).to_contain_text("Stopped at")
    assert all(float(text) > 0 for text in column(widget, "CV"))
    expect(widget.locator("td.nbs-partial").first).to_have_css("font-style", "italic")
    widget.get_by_role("button", name="Resume").click()
    expect(widget.get_by_role("button", name="Stop")).to_be_visible()
    enter(widget, "Repeats (R)", 3)
    expect(widget).to_contain_text("5-fold, 3 repeats")
    expect(widget.locator("td.nbs-partial, progress")).to_have_count(0)


def test_interrupting_the_kernel_leaves_a_usable_widget(run, page):
    notebook = run(SLOW, "print('begun', flush=True); mc.table")
    expect(page.locator(".jp-OutputArea").nth(1)).to_contain_text("begun")
    notebook.command("notebook:interrupt-kernel")
    expect(page.locator(".jp-OutputArea").nth(1)).to_contain_text("KeyboardInterrupt")
    enter(notebook.widget, "Repeats (R)", 2)
    expect(notebook.widget).to_contain_text("5-fold, 2 repeats")
    expect(notebook.widget.locator("td.nbs-partial, progress")).to_have_count(0)


def hold_until(gate):
    """Code that keeps the kernel busy until the file exists."""
    return f"import os, time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.1)"


def test_numbers_look_stale_until_the_answer_comes(run, tmp_path):
    gate = tmp_path / "gate"
    notebook = run(CRABS)
    notebook.python(f"mc.observe(lambda _: exec({hold_until(gate)!r}), '_overview')")
    enter(notebook.widget, "Folds (K)", 4)
    expect(table(notebook.widget)).to_have_css("opacity", "0.4")
    gate.touch()
    expect(notebook.widget).to_contain_text("4-fold")
    expect(table(notebook.widget)).to_have_css("opacity", "1")


def test_two_views_and_a_reload(run, page, crabs):
    notebook, result = run(CRABS, "mc"), compare(CRAB_MODELS, crabs, K=4)
    enter(notebook.widgets.nth(1), "Folds (K)", 4)
    assert_shows(notebook.widget, result, "4-fold")
    open_tab(notebook.widget, "Tests")
    notebook.save()
    notebook.reload()
    expect(notebook.widgets).to_have_count(2)
    expect(notebook.widget.get_by_role("tabpanel", name="Tests")).to_be_visible()
    enter(notebook.widget, "Repeats (R)", 6)
    assert_shows(notebook.widgets.nth(1), result.replace(R=6), "4-fold, 6 repeats")


def test_a_busy_kernel_is_waited_for(run, tmp_path):
    gate = tmp_path / "gate"
    notebook = run("mc = ModelComparison(all_subsets('y ~ .'), noise(60, 8), R=2); mc")
    widget = notebook.widget
    settle(widget)
    notebook.start(hold_until(gate))
    widget.get_by_label("Criterion").select_option("BIC")
    expect(widget).to_contain_text("Waiting for the kernel")
    enter(widget, "Folds (K)", 3)
    widget.get_by_role("button", name="Next").click()
    expect(widget).not_to_contain_text("No kernel")
    expect(widget.get_by_label("Criterion")).to_have_value("BIC")
    expect(table(widget)).to_have_css("opacity", "0.4")
    gate.touch()
    settle(widget)
    expect(widget).to_contain_text(re.compile("BIC weight.*3-fold.*21–40 of 256"))
    expect(widget).not_to_contain_text("Waiting for the kernel")


@pytest.mark.parametrize("end", ["restart", "shutdown", "crash"])
def test_work_ends_with_its_kernel(end, run, page):
    notebook = run(SLOW)
    widget = notebook.widget
    expect(widget).to_contain_text(re.compile(r"([5-9]|\d\d+) of 2000 repeats"))
    if end == "restart":
        notebook.restart()
    elif end == "shutdown":
        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        sort(widget, "k")  # Jupyter tells widgets nothing, so it takes a message to find out.
    else:
        notebook.start("import os; os._exit(1)")
        page.get_by_role("dialog").get_by_role("button").last.click()
    expect(widget).to_contain_text("No kernel is answering")
    expect(widget).to_contain_text(re.compile(r"Stopped at \d+ of 2000 repeats"))
    expect(widget.get_by_role("progressbar")).to_have_count(0)
    expect(widget.get_by_label("Folds (K)")).to_be_disabled()
    before = names(widget).all_text_contents()
    sort(widget, "Model")
    expect(names(widget)).to_have_text(sorted(before, key=str.lower))
    widget.get_by_role("tab", name="Fits").click()
    expect(widget).to_contain_text("needs a running kernel")
    page.faults[:] = [fault for fault in page.faults if "nbs" in fault or "anywidget" in fault]


def test_an_idle_widget_notices_a_restart(run):
    notebook = run(CRABS, "BiasVariance()")
    expect(notebook.widgets).to_have_count(2)
    notebook.restart()
    expect(notebook.widgets).to_contain_text(["No kernel is answering"] * 2)
