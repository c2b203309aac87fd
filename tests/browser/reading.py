"""Read the comparison off the page."""

import pytest
from playwright.sync_api import expect

from tests.browser.harness import settle

CRABS = "mc = ModelComparison(CRAB_MODELS, crabs())\ndisplay(mc)"
# The sleep makes each repeat slow on any machine.
SLOW = """import time
def slow(observed, predicted):
    time.sleep(0.05)
    return (observed - predicted) ** 2
from sklearn.linear_model import Ridge
mc = ModelComparison(["y ~ x", estimator(Ridge(), "y ~ x + z")], simulated(), R=2000, loss=slow)
mc"""


def table(widget):
    return widget.get_by_role("table", name="Model comparison")


def names(widget):
    return table(widget).locator("tbody th")


def column(widget, label):
    at = [
        text.split("\n")[0].strip()
        for text in table(widget).locator("thead button").all_text_contents()
    ].index(label)
    return table(widget).locator(f"tbody tr > :nth-child({at + 1})").all_text_contents()


def numbers(widget, label):
    return [float(text.replace("−", "-")) for text in column(widget, label)]


def sort(widget, label):
    table(widget).locator("thead").get_by_role("button", name=label, exact=True).click()


def enter(widget, label, value):
    widget.get_by_label(label).fill(str(value))
    widget.get_by_label(label).press("Enter")


def saved_tables(outputs):
    """The MIME bundles of the static tables among a cell's outputs."""
    return [output.data for output in outputs if "nbselect" in output.get("metadata", {})]


def assert_shows(widget, result, context):
    """`context` is text that the page has only once it shows the settings of `result`."""
    expect(widget).to_contain_text(context)
    settle(widget)
    expected, criterion = result.table, result.settings.criterion
    expect(names(widget)).to_have_text(list(expected.index))
    for label, key in {
        "k": "k",
        "logLik": "loglik",
        criterion: criterion,
        "Δ": "delta",
        "Weight": "weight",
        "Cum.": "cum_weight",
        "CV": "cv",
    }.items():
        decimals = len(column(widget, label)[0].partition(".")[2])
        assert numbers(widget, label) == pytest.approx(
            list(expected[key]), abs=0.51 * 10**-decimals
        )
