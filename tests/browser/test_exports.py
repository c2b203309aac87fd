import re

from playwright.sync_api import expect

from tests.browser.harness import open_tab, settle
from tests.browser.reading import SLOW, enter, names, sort


def copied(widget, form):
    widget.get_by_label("Format").select_option(form)
    settle(widget)
    widget.get_by_role("button", name="Copy").click()
    expect(widget).to_contain_text("Copied")
    return widget.page.evaluate("navigator.clipboard.readText()")


def test_the_copied_python_runs_and_the_tables_follow_the_page(run):
    notebook = run(
        "shore, models = crabs(), {}\n"
        "for d in range(1, 5): models[f'degree {d}'] = lm('Oxygen ~ Noise + poly(Mass, d)')\n"
        "mc = ModelComparison(models, shore)\nmc"
    )
    widget = notebook.widget
    enter(widget, "Folds", 4)
    widget.get_by_role("checkbox", name="degree 2").uncheck()
    open_tab(widget, "Export")
    sort(widget, "k")
    sort(widget, "k")
    expect(names(widget).first).to_have_text("degree 4")
    markdown = copied(widget, "markdown")
    assert re.findall(r"^\| degree (\d)", markdown, re.M) == ["4", "3", "1"]
    assert "Excluded from the comparison: degree 2." in markdown
    code = copied(widget, "python")
    assert "shore" in code
    assert notebook.python(f"{code}print(result.table.equals(mc.table), d)") == "True 4"


def test_copy_waits_for_new_work_and_a_stopped_run_is_marked(run, page):
    widget = run(SLOW.replace("R=2000", "R=1")).widget
    open_tab(widget, "Export")
    before = copied(widget, "csv")
    page.evaluate("navigator.clipboard.writeText('untouched')")
    enter(widget, "Repeats", 2000)
    expect(widget).to_contain_text("Waiting for the new table")
    widget.get_by_role("button", name="Copy").click(force=True)
    assert page.evaluate("navigator.clipboard.readText()") == "untouched"
    widget.get_by_role("button", name="Stop").click()
    assert "unfinished" not in before
    assert "of 2,000 repeats done" in copied(widget, "csv")
