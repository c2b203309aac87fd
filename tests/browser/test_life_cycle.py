"""Long work, several views, reloads and lost kernels."""

import re

from playwright.sync_api import expect

from nbselect import compare
from tests.browser.harness import open_tab
from tests.browser.reading import CRABS, assert_shows, column, enter, table
from tests.examples import CRAB_MODELS

# The sleep makes each repeat slow on any machine.
SLOW = """import time
def slow(observed, predicted):
    time.sleep(0.05)
    return (observed - predicted) ** 2
from sklearn.linear_model import Ridge
mc = ModelComparison(["y ~ x", estimator(Ridge(), "y ~ x + z")], simulated(), R=2000, loss=slow)
mc"""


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


def test_numbers_look_stale_until_the_answer_comes(run):
    notebook = run(CRABS)
    notebook.python("import time; mc.observe(lambda _: time.sleep(1.5), '_overview')")
    enter(notebook.widget, "Folds (K)", 4)
    expect(table(notebook.widget)).to_have_css("opacity", "0.4")
    expect(notebook.widget).to_contain_text("4-fold")
    expect(table(notebook.widget)).to_have_css("opacity", "1")


def test_two_views_and_a_reload(run, page, crabs):
    notebook, result = run(CRABS, "mc"), compare(CRAB_MODELS, crabs, K=4)
    enter(notebook.widgets.nth(1), "Folds (K)", 4)
    assert_shows(notebook.widget, result, "4-fold")
    open_tab(notebook.widget, "Tests")
    notebook.command("docmanager:save")
    page.reload()
    expect(notebook.widgets).to_have_count(2)
    expect(notebook.widget.get_by_role("tabpanel", name="Tests")).to_be_visible()
    enter(notebook.widget, "Repeats (R)", 6)
    assert_shows(notebook.widgets.nth(1), result.replace(R=6), "4-fold, 6 repeats")
