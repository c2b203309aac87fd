"""The controls never disagree with the kernel, and never move from under the pointer."""

import re

import pytest
from playwright.sync_api import expect

from nbselect import compare
from tests.browser.harness import settle
from tests.browser.reading import CRABS, SLOW, assert_shows, enter, names, sort, table
from tests.examples import CRAB_MODELS

SEARCH = "mc = ModelComparison(all_subsets('y ~ .'), noise(100, 12), R=2); mc"
# Every change keeps the kernel busy for long enough that the next is made before it answers.
LAG = "\nimport time; mc.observe(lambda _: time.sleep(0.5), ['criterion', 'K', '_view'])"


def retype(box, text, delay=0):
    box.select_text()
    box.press("Delete")
    box.press_sequentially(text, delay=delay)


def test_a_bad_value_shows_its_reason_and_keeps_the_result(run, crabs):
    notebook = run(CRABS)
    widget = notebook.widget
    for label, text, reason, kept in (
        ("Folds (K)", "99", "at most the number of rows, 34, not 99", "5"),
        ("Folds (K)", "1", "at least 2", "5"),
        ("Folds (K)", "", "K must be a whole number", "5"),
        ("Repeats (R)", "", "R must be a whole number", "25"),
        ("Repeats (R)", "2.5", "not 2.5", "25"),
        ("Repeats (R)", "ten", "R must be a whole number", "25"),
    ):
        for key in ("Enter", "Tab"):
            box = widget.get_by_label(label)
            retype(box, text)
            box.press(key)
            expect(widget.get_by_role("alert")).to_contain_text(reason)
            expect(box).to_have_value(kept)
            assert notebook.python("print(mc.K, mc.R)") == "5 25"
    assert_shows(widget, compare(CRAB_MODELS, crabs), "5-fold")
    enter(widget, "Folds (K)", 6)
    expect(widget.get_by_role("alert")).to_have_count(0)


def test_a_number_typed_slowly_is_not_taken_by_halves(run):
    notebook = run(CRABS)
    box = notebook.widget.get_by_label("Folds (K)")
    retype(box, "40", delay=900)
    box.press("Enter")
    expect(notebook.widget.get_by_role("alert")).to_contain_text("not 40")
    assert notebook.python("print(mc.K)") == "5"


def test_k_is_checked_while_cross_validation_is_off(run):
    widget = run("ModelComparison(CRAB_MODELS, crabs(), R=0)").widget
    enter(widget, "Folds (K)", 99)
    expect(widget.get_by_role("alert")).to_contain_text("not 99")
    enter(widget, "Repeats (R)", 3)
    expect(widget).to_contain_text("5-fold, 3 repeats")


def test_as_many_folds_as_rows_is_leave_one_out(run):
    widget = run("ModelComparison(['y ~ x0', 'y ~ 1'], noise(4, 1), R=0, criterion='AIC')").widget
    one_out = widget.get_by_label("Leave one out")
    enter(widget, "Repeats (R)", 2)
    expect(widget).to_contain_text("leave-one-out")
    expect(one_out).to_be_checked()
    one_out.uncheck()
    expect(widget).to_contain_text("3-fold")
    enter(widget, "Folds (K)", 4)
    expect(one_out).to_be_checked()


def test_quick_changes_reach_the_kernel_singly_and_before_the_next_cell(run):
    notebook = run(CRABS + LAG)
    widget = notebook.widget
    widget.get_by_label("Criterion").select_option("BIC")
    enter(widget, "Folds (K)", 3)
    assert notebook.python("print(mc.result.settings.K, mc.criterion)") == "3 BIC"

    widget.get_by_label("Criterion").select_option("AIC")
    widget.get_by_label("Include sqrt").uncheck()
    enter(widget, "Folds (K)", 99)
    expect(widget.get_by_role("alert")).to_contain_text("not 99")
    assert notebook.python("print(mc.K, mc.excluded)") == "3 ['sqrt']"
    expect(widget.get_by_label("Include sqrt")).not_to_be_checked()


def test_stopped_work_stays_stopped(run):
    notebook = run(SLOW, LAG)
    widget = notebook.widget
    widget.get_by_label("Criterion").select_option("BIC")
    enter(widget, "Folds (K)", 3)
    widget.get_by_role("button", name="Stop").click()
    expect(widget).to_contain_text(re.compile("3-fold.*Stopped at"))
    widget.get_by_label("Criterion").select_option("AIC")
    settle(widget)
    assert notebook.python("print(mc._status['working'])") == "None"
    expect(widget.get_by_role("button", name="Resume")).to_be_visible()


@pytest.mark.parametrize(
    ("code", "column"), [(CRABS, None), (CRABS, "Weight"), (SEARCH, None), (SEARCH, "Δ")]
)
def test_an_unticked_row_stays_under_the_pointer_and_can_be_restored(code, column, run, page):
    notebook = run(code)
    widget = notebook.widget
    page.set_viewport_size({"width": 900, "height": 1400})
    if column:
        sort(widget, column)
    settle(widget)
    ticks = table(widget).get_by_role("checkbox")
    labels = "ticks => ticks.map(tick => tick.ariaLabel)"
    before = ticks.evaluate_all(labels)
    for at in (0, 1, 2):
        ticks.nth(at).hover()
        place = ticks.nth(at).bounding_box()
        ticks.nth(at).uncheck()
        settle(widget)
        assert ticks.evaluate_all(labels) == before
        assert ticks.nth(at).bounding_box() == pytest.approx(place, abs=1)
    widget.get_by_role("button", name=before[1].replace("Include", "Restore"), exact=True).click()
    expect(ticks.nth(1)).to_be_checked()
    assert notebook.python("print(len(mc.excluded))") == "2"
    widget.get_by_role("button", name="Restore all").click()
    assert notebook.python("print(mc.excluded)") == "[]"


def test_excluded_can_be_changed_in_place(run):
    notebook = run(CRABS)
    notebook.python("mc.excluded.append('sqrt')")
    expect(notebook.widget.get_by_label("Include sqrt")).not_to_be_checked()
    expect(notebook.widget).to_contain_text("3 models")


def test_a_search_pages_ranks_and_states_its_scale(run):
    notebook = run(SEARCH, LAG)
    widget = notebook.widget
    top = notebook.python("print(f'{mc.table.weight.iloc[0]:.3f}')")
    expect(widget).to_contain_text(f"full bar = {top}")
    expect(widget.locator(".nbs-headline")).to_contain_text("top model")
    expect(widget.locator(".nbs-headline")).not_to_contain_text("~")
    widget.get_by_role("button", name="Next").click(click_count=4)
    settle(widget)
    expect(widget).to_contain_text("81–100 of 4,096")
    expect(names(widget).first).to_have_text(re.compile("^81y"))
    widget.get_by_role("button", name="Last").click()
    expect(names(widget).last).to_have_text(re.compile("^4,096y"))
    for first in (1, 4096):
        sort(widget, "Model")
        settle(widget)
        ranks = [first + at * (1 if first == 1 else -1) for at in range(20)]
        expect(names(widget)).to_have_text([re.compile(f"^{rank:,}y") for rank in ranks])


def test_estimators_alone_are_not_said_to_lack_cross_validation(run):
    widget = run(SLOW.replace('"y ~ x", ', 'estimator(Ridge(), "y ~ x"), ')).widget
    expect(widget.locator(".nbs-headline")).to_contain_text("waits for the last CV scores")
    enter(widget, "Repeats (R)", 2)
    expect(widget.locator(".nbs-headline")).to_contain_text("predicts best in cross-validation")
