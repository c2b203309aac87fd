"""Read the comparison off the page."""

from decimal import Decimal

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


def start_from(widget, name):
    """Open the editor on a row."""
    names(widget).get_by_role("button", name=name, exact=True).click()
    widget.get_by_role("button", name=f"Edit {name}", exact=True).click()
    return widget.get_by_role("form", name=f"Edit {name}")


def saved_tables(outputs):
    """The MIME bundles of the static tables among a cell's outputs."""
    return [output.data for output in outputs if "nbselect" in output.get("metadata", {})]


def assert_shows(widget, result, context):
    """`context` is text that the page has only once it shows the settings of `result`."""
    expect(widget).to_contain_text(context)
    settle(widget)
    expect(names(widget)).to_have_text(list(result.table.index))
    assert_rows(widget, result.table, result.settings.criterion)


def assert_rows(widget, expected, criterion):
    """The ticked rows on this page have the numbers in the table `expected`, and its length."""
    ticks = table(widget).get_by_role("checkbox")
    rows = ticks.evaluate_all("ticks => ticks.map(tick => [tick.ariaLabel.slice(8), tick.checked])")
    assert [name in expected.index for name, _ in rows] == [ticked for _, ticked in rows]
    expect(widget.locator(".nbs-context").first).to_contain_text(f"{len(expected):,} model")
    columns = {"k": "k", "logLik": "loglik", criterion: criterion, "Δ": "delta"}
    columns |= {"Weight": "weight", "Cum.": "cum_weight"}
    if expected["cv"].notna().any():
        columns["CV"] = "cv"
    for label, key in columns.items():
        for (name, ticked), text in zip(rows, column(widget, label), strict=True):
            if ticked:
                assert _as_shown(text) == expected.loc[name, key], (name, label)


def _as_shown(text):
    """Equal to whatever rounds to this text."""
    number = Decimal({"–": "nan", "∞": "inf"}.get(text, text.replace("−", "-")))
    unit = 10.0 ** number.as_tuple().exponent if number.is_finite() else 0
    return pytest.approx(float(number), abs=0.51 * unit, nan_ok=True)
