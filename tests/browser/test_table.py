"""The first screen, in a real JupyterLab."""

from playwright.sync_api import expect

from nbselect import all_subsets, compare
from tests.browser.harness import open_tab, settle
from tests.browser.reading import CRABS, assert_shows, column, enter, names, numbers, sort, table
from tests.examples import CRAB_MODELS, noise


def test_the_main_job(run, crabs):
    notebook = run(CRABS)
    widget, result = notebook.widget, compare(CRAB_MODELS, crabs)
    assert_shows(widget, result, "5-fold, 25 repeats")
    expect(widget).to_contain_text("sqrt has the most support")

    enter(widget, "Folds (K)", 10)
    assert_shows(widget, result := result.replace(K=10), "10-fold")
    enter(widget, "Repeats (R)", 7)
    assert_shows(widget, result := result.replace(R=7), "7 repeats")
    widget.get_by_label("Criterion").select_option("BIC")
    assert_shows(widget, result := result.replace(criterion="BIC"), "BIC weight")
    widget.get_by_label("Loss").select_option("mae")
    assert_shows(widget, result := result.replace(loss="mae"), "repeats, absolute error")
    widget.get_by_role("button", name="Reshuffle").click()
    assert_shows(widget, result := result.replace(seed=1), "BIC weight")
    widget.get_by_label("Leave one out").check()
    assert_shows(widget, result := result.replace(K="loo"), "leave-one-out")
    assert notebook.python("print(mc.K, mc.R, mc.criterion, mc.loss, mc.seed)") == "loo 7 BIC mae 1"

    notebook.python("mc.K = 3")
    assert_shows(widget, result.replace(K=3), "3-fold")
    expect(widget.get_by_label("Folds (K)")).to_have_value("3")

    table(widget).get_by_role("row").filter(has_text="linear").click()
    for name in ("Residuals against fitted values", "Normal Q-Q"):
        expect(widget.get_by_role("img", name=name).locator(".nbs-dots circle")).to_have_count(34)
    expect(widget.get_by_role("table", name="Coefficients")).to_contain_text("Noiseship:Mass2.071")
    expect(widget.get_by_role("table", name="Nested tests")).to_contain_text("proportional")


def test_every_column_sorts_and_explains_itself(run):
    notebook = run(CRABS)
    widget = notebook.widget
    notebook.python("mc.comm.on_msg(lambda message: None)")  # Sorting must need no answer.
    for label in ("k", "logLik", "AICc", "Δ", "Weight", "Cum.", "CV", "CV ± SE"):
        sort(widget, label)
        expect(widget.get_by_role("tooltip")).to_contain_text(".")
        first = numbers(widget, label.removesuffix(" ± SE"))
        sort(widget, label)
        assert [first, numbers(widget, label.removesuffix(" ± SE"))] in (
            [sorted(first), sorted(first)[::-1]],
            [sorted(first)[::-1], sorted(first)],
        )
    sort(widget, "Model")
    expect(names(widget)).to_have_text(sorted(CRAB_MODELS))


def test_switching_a_model_off_and_on(run, crabs):
    widget, result = run(CRABS).widget, compare(CRAB_MODELS, crabs)
    widget.get_by_label("Include sqrt").uncheck()
    expect(widget).to_contain_text("3 models of Oxygen · n = 34")
    assert column(widget, "Weight") == [
        "–",
        *(f"{w:.3f}" for w in result.replace(excluded=["sqrt"]).table["weight"]),
    ]
    widget.get_by_label("Include sqrt").check()
    assert_shows(widget, result, "4 models")


def test_the_keyboard_reaches_everything_and_never_the_notebook(run, page):
    widget = run(CRABS).widget
    cells = page.locator(".jp-Cell").count()
    names(widget).get_by_role("button").first.focus()
    for key in ("b", "d", "d", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(widget.get_by_role("tabpanel")).to_contain_text("power Nonlinear least squares")
    widget.get_by_role("img", name="Normal Q-Q").focus()
    page.keyboard.press("ArrowRight")
    expect(widget.locator(".nbs-picked")).to_have_count(6)
    widget.get_by_role("tab", name="Diagnostics").focus()
    for key in ("ArrowRight", "Space"):
        page.keyboard.press(key)
    expect(widget.get_by_role("tabpanel", name="Fits")).to_contain_text("Weighted average")
    widget.get_by_label("Folds (K)").focus()
    page.keyboard.press("ArrowUp")
    expect(widget).to_contain_text("6-fold")
    assert page.locator(".jp-Cell").count() == cells


def test_a_million_candidates_page_and_sort_in_the_kernel(run):
    widget = run("ModelComparison(all_subsets('y ~ .'), noise(100, 20), R=2)").widget
    expected = compare(all_subsets("y ~ ."), noise(100, 20), R=0).table
    expect(widget).to_contain_text("1–20 of 1,048,576")
    settle(widget)
    held = table(widget).locator("tbody tr").first.get_by_role("img", name="in", exact=True)
    expect(held).to_have_count(int(expected["k"].iloc[0]) - 2)
    expect(widget.locator(".nbs-importance")).to_have_count(20)
    widget.get_by_role("button", name="Next").click()
    expect(names(widget).first).to_have_text(f"21{expected.index[20]}")
    sort(widget, "logLik")
    expect(names(widget).first).to_contain_text(expected["loglik"].idxmax())
    expect(open_tab(widget, "Diagnostics")).to_contain_text("x19")


def test_a_narrow_search_spends_its_room_on_the_terms(run, page):
    page.set_viewport_size({"width": 560, "height": 1400})
    widget = run(
        "ModelComparison(all_subsets(aft('Surv(time, status) ~ age + sex', 'weibull')), lung())"
    ).widget
    expect(names(widget)).to_have_count(4)
    # Whether anything is cut off behind an ellipsis.
    cut = "spans => spans.some(span => span.scrollWidth > span.clientWidth)"
    assert not names(widget).locator("button > span").evaluate_all(cut)
