"""What the notebook file keeps, on JupyterLab's default settings."""

import re

import nbformat
import pytest
from playwright.sync_api import expect

from nbselect import BiasVariance, compare
from tests.browser.conftest import SETUP
from tests.browser.harness import jupyter, open_tab, settle
from tests.browser.reading import CRABS, SLOW, assert_shows, enter, names, saved_tables, sort
from tests.examples import CRAB_MODELS

PAIR = """import ipywidgets
mc = ModelComparison(CRAB_MODELS, crabs())
other = ModelComparison(["Oxygen ~ Mass", "Oxygen ~ 1"], crabs())
"""


def reopen(notebook):
    """As on another day: saved, and loaded with a new kernel."""
    notebook.save()
    notebook.restart()
    # JupyterLab logs this for any widget whose kernel is gone.
    notebook.page.expected_faults.append("widget model not found")
    notebook.reload()


def expect_saved_forms(notebook, count):
    page = notebook.page
    expect(page.get_by_text("model not found").first).to_be_attached()
    expect(page.get_by_text("model not found").filter(visible=True)).to_have_count(0)
    expect(notebook.saved_forms.filter(visible=True)).to_have_count(count)


def expect_widgets(notebook, count):
    expect(notebook.widgets.filter(visible=True)).to_have_count(count)
    expect(notebook.saved_forms).to_have_count(count)
    expect(notebook.saved_forms.filter(visible=True)).to_have_count(0)


def test_the_file_keeps_what_was_on_screen_and_how_to_get_it_back(run, crabs):
    notebook = run(CRABS)
    widget = notebook.widget
    expect_widgets(notebook, 1)
    enter(widget, "Folds (K)", 10)
    widget.get_by_label("Criterion").select_option("BIC")
    widget.get_by_label("Include sqrt").uncheck()
    result = compare(CRAB_MODELS, crabs, K=10, criterion="BIC").replace(excluded=["sqrt"])
    settle(widget)
    (saved,) = saved_tables(notebook.save()[0])
    assert result.to_html(verdict=True) in saved["text/html"]
    assert saved["text/plain"].startswith(repr(result))

    reopen(notebook)
    expect_saved_forms(notebook, 1)
    expect(notebook.saved_forms).to_contain_text("10-fold")
    arguments = notebook.saved_forms.locator("code").inner_text()
    assert arguments == 'criterion="BIC", K=10, excluded=["sqrt"]'
    again = notebook.python(
        "from nbselect import *; from tests.examples import *\n"
        f"print(ModelComparison(CRAB_MODELS, crabs(), {arguments}).result)"
    )
    assert again == repr(result)


def test_the_magic_gives_its_settings_as_options(run):
    cell = "%%compare data{}\nit's flat: Oxygen ~ 1\nOxygen ~ Mass"
    notebook = run("%load_ext nbselect\ndata = crabs()", cell.format(""))
    notebook.widget.get_by_label("Leave one out").check()
    notebook.widget.get_by_label("Include it's flat").uncheck()
    options = '--K loo --excluded "it\'s flat"'
    expect(notebook.saved_forms.locator("code")).to_have_text(options)
    notebook.python(cell.format(f" --as again {options}"))
    assert notebook.python("print(again.K, again.excluded)") == 'loo ["it\'s flat"]'


def test_the_lab_survives(run):
    notebook = run("BiasVariance()")
    notebook.widget.get_by_label("Noise").fill("1")
    expect(notebook.widget).to_contain_text("σ = 1")
    expect_widgets(notebook, 1)
    reopen(notebook)
    expect_saved_forms(notebook, 1)
    error = BiasVariance(sigma=1).table.loc["degree 2", "prediction_error"]
    expect(notebook.saved_forms.locator("tbody tr").nth(1)).to_contain_text(f"{error:.2f}")
    expect(notebook.saved_forms.locator("code")).to_have_text("sigma=1.0")


@pytest.mark.parametrize(
    ("cells", "changed"),
    [
        (["display(mc, other)"], [True, False]),
        (["display(mc); print('between'); mc"], [True, True]),
        (["mc", "mc"], [True, True]),
        (
            ["ipywidgets.VBox([ipywidgets.IntSlider(), ipywidgets.VBox([mc]), other])"],
            [True, False],
        ),
    ],
    ids=["two widgets", "twice in a cell", "twice", "boxes"],
)
def test_several_widgets_and_views(cells, changed, run):
    notebook = run(PAIR, *cells)
    expect_widgets(notebook, 2)
    enter(notebook.widget, "Folds (K)", 7)
    expect(notebook.widget).to_contain_text("7-fold")
    reopen(notebook)
    expect_saved_forms(notebook, 2)
    assert ["7-fold" in text for text in notebook.saved_forms.all_inner_texts()] == changed


def test_other_boxes_are_displayed_as_usual(run):
    notebook = run(PAIR + "mc", "ipywidgets.HBox([ipywidgets.IntSlider()])")
    assert [output.output_type for output in notebook.save()[1]] == ["execute_result"]


def test_the_file_follows_after_a_reload_with_the_kernel_alive(run, crabs):
    notebook = run(CRABS)
    notebook.save()
    enter(notebook.widget, "Folds (K)", 3)  # Lost from the file by the reload, but not the kernel.
    expect(notebook.widget).to_contain_text("3-fold")
    notebook.reload()
    expect_widgets(notebook, 1)
    result = compare(CRAB_MODELS, crabs, K=3)
    assert result.to_html(verdict=True) in saved_tables(notebook.save()[0])[0]["text/html"]
    enter(notebook.widget, "Repeats (R)", 4)
    assert_shows(notebook.widget, result := result.replace(R=4), "4 repeats")
    assert result.to_html(verdict=True) in saved_tables(notebook.save()[0])[0]["text/html"]
    notebook.reload()
    expect_widgets(notebook, 1)


def test_an_old_widget_writes_nothing_into_a_cell_run_again_or_cleared(run):
    notebook = run(CRABS)
    notebook.python("old = mc")
    notebook.command("notebook:run-all-cells")
    expect_widgets(notebook, 1)
    notebook.python("old.K = 9")
    (saved,) = saved_tables(notebook.save()[0])
    assert "5-fold" in saved["text/plain"]
    notebook.command("notebook:clear-all-cell-outputs")
    notebook.python("mc.K = 9")
    assert notebook.save() == [[]]


def test_slow_work_is_stored_as_unfinished_until_it_ends(run):
    notebook = run(SLOW)
    widget = notebook.widget

    def saved():
        return saved_tables(notebook.save()[0])[0]["text/plain"]

    assert "unfinished" in saved()
    expect(widget).to_contain_text(re.compile(r"([5-9]|\d\d+) of 2000 repeats"))
    widget.get_by_role("button", name="Stop").click()
    done = re.search(r"Stopped at (\d+)", widget.get_by_text("Stopped at").inner_text())[1]
    assert f"unfinished: {done} of" in saved()
    enter(widget, "Folds (K)", 3)
    enter(widget, "Repeats (R)", 12)
    expect(widget).to_contain_text("3-fold, 12 repeats")
    settle(widget)
    assert saved().startswith(notebook.python("print(mc.result)"))
    assert "unfinished" not in saved()


def test_an_untrusted_notebook_shows_the_table_with_its_bars(run, page):
    notebook = run(CRABS)
    notebook.save()
    notebook.restart()
    edited = nbformat.read(notebook.path, 4)
    edited.cells[0].source += "\n# Edited elsewhere, which voids the signature."
    nbformat.write(edited, notebook.path)
    notebook.reload()
    expect(notebook.saved_forms).to_be_visible()
    expect(notebook.saved_forms.locator("style")).to_have_count(0)
    expect(notebook.saved_forms).to_contain_text("sqrt has the most support")
    expect(page.locator(".jp-OutputArea")).not_to_contain_text(re.compile("widget|jp-"))
    widths = notebook.saved_forms.locator("td [style*=background]:empty").evaluate_all(
        "bars => bars.map(bar => bar.offsetWidth * Math.sign(bar.offsetHeight))"
    )
    assert widths[0] > widths[1] > 0


def test_with_widget_state_saved_the_widget_comes_back_and_says_it_has_no_kernel(page, tmp_path):
    with jupyter(tmp_path) as server:
        notebook = server.open(page, SETUP + CRABS)
        widget = notebook.widget
        open_tab(widget, "Diagnostics")
        notebook.command("@jupyter-widgets/jupyterlab-manager:saveWidgetState")
        reopen(notebook)
        expect(widget).to_contain_text("No kernel is answering")
        expect_widgets(notebook, 1)
        expect(widget.get_by_label("Folds (K)")).to_be_disabled()
        expect(widget.get_by_role("img", name="Normal Q-Q")).to_be_visible()
        sort(widget, "Model")
        expect(names(widget)).to_have_text(sorted(CRAB_MODELS))
        page.goto("about:blank")


@pytest.mark.parametrize(
    "cell",
    [
        "out = ipywidgets.Output(); display(out)\nwith out: display(mc)",
        "out = ipywidgets.Output()\nwith out: display(mc)\nipywidgets.VBox([out])",
        "out = ipywidgets.Output(); out.append_display_data(mc); out",
        "box = ipywidgets.VBox(); display(box); box.children = [mc]",
        "handle = display('Wait', display_id=True); handle.update(mc)",
    ],
    ids=["captured", "captured first", "appended", "box filled later", "display handle"],
)
def test_a_widget_that_reaches_the_page_indirectly_is_kept(cell, run):
    notebook = run(PAIR + cell)
    enter(notebook.widget, "Folds (K)", 7)
    expect(notebook.widget).to_contain_text("7-fold")
    expect(notebook.widgets).to_have_count(1)
    expect(notebook.saved_forms.last).to_contain_text("7-fold")
    expect(notebook.saved_forms.filter(visible=True)).to_have_count(0)
    reopen(notebook)
    expect_saved_forms(notebook, 1)
    expect(notebook.saved_forms).to_contain_text("7-fold")


def test_interact_keeps_only_its_last_comparison(run, page):
    notebook = run(
        PAIR + "@ipywidgets.interact(K=[3, 4, None, 6])\n"
        "def show(K):\n    display(ModelComparison(CRAB_MODELS, crabs(), K=K) if K else 'Off')"
    )
    menu = page.locator(".widget-dropdown select")
    for K in ("4", "None", "6"):
        menu.select_option(K)
        # One table in the Output widget, and one in the cell.
        expect(notebook.saved_forms).to_contain_text([] if K == "None" else [f"{K}-fold"] * 2)
        expect(notebook.saved_forms).to_have_count(0 if K == "None" else 2)
    reopen(notebook)
    expect_saved_forms(notebook, 1)
    expect(notebook.saved_forms).to_contain_text("6-fold")
