"""Adding, changing and removing models in the page."""

from playwright.sync_api import expect

from nbselect import compare, glm
from tests.browser.harness import open_tab
from tests.browser.reading import CRABS, assert_shows, names, saved_tables, start_from
from tests.examples import CRAB_MODELS, biochemists, lung, sleepstudy


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def new_model(widget):
    button(widget, "Add a model").click()
    editor = widget.get_by_role("form", name="New model")
    expect(editor.get_by_label("Formula")).to_be_focused()
    return editor


def submit(widget, formula):
    widget.get_by_label("Formula").fill(formula)
    widget.get_by_label("Formula").press("Enter")


def test_a_model_is_typed_renamed_and_removed(run, page, crabs):
    notebook = run(CRABS)
    widget = notebook.widget
    expect(widget.get_by_role("form")).to_have_count(0)
    editor = new_model(widget)
    box = widget.get_by_label("Formula")
    expect(box).to_have_value("Oxygen ~ ")
    # The notebook has commands for these keys.
    page.keyboard.type("abddxm")
    page.keyboard.press("Control+a")
    page.keyboard.type("Oxygen ~ log(ma")
    expect(editor.get_by_role("listbox").get_by_role("option")).to_have_text(["Mass"])
    page.keyboard.press("Tab")
    page.keyboard.type(") + n")
    page.keyboard.press("Enter")
    expect(box).to_have_value("Oxygen ~ log(Mass) + Noise")
    expect(page.locator(".jp-Cell")).to_have_count(1)
    editor.get_by_label("Family").select_option("gamma")
    editor.get_by_label("Link").select_option("log")
    box.press("Enter")
    name = "Oxygen ~ log(Mass) + Noise (gamma, log)"
    gamma = glm("Oxygen ~ log(Mass) + Noise", "gamma", "log")
    assert_shows(widget, compare(CRAB_MODELS | {name: gamma}, crabs), "5 tried")
    expect(box).to_be_focused()

    widget.get_by_label("Name", exact=True).fill("gamma")
    button(widget, "Rename").click()
    models = CRAB_MODELS | {"gamma": gamma}
    assert_shows(widget, compare(models, crabs), "Edit gamma")

    button(start_from(widget, "linear"), "Remove").click()
    del models["linear"]
    assert_shows(widget, compare(models, crabs), "4 models of Oxygen · 5 tried")
    expect(widget.get_by_role("form")).to_have_count(0)
    expect(button(widget, "Add a model")).to_be_focused()
    (saved,) = saved_tables(notebook.save()[0])
    assert notebook.python("print(mc.result.to_html(verdict=True))") in saved["text/html"]
    assert f"mc.add({name!r}, {gamma!r})" in saved["text/plain"]
    assert saved["text/plain"].endswith("mc.remove('linear')")

    notebook.python("mc.add('flat', 'Oxygen ~ 1')")
    assert_shows(widget, compare(models | {"flat": "Oxygen ~ 1"}, crabs), "6 tried")
    new_model(widget)
    page.keyboard.press("Escape")
    expect(widget.get_by_role("form")).to_have_count(0)


def test_a_row_is_the_start_of_another(run):
    cell = "ModelComparison({'days': 'Reaction ~ Days'}, sleepstudy(), columns=['Subject'], R=3)"
    widget = run(cell).widget
    editor = start_from(widget, "days")
    editor.get_by_label("Add a random effect").select_option("(1 | Subject)")
    editor.get_by_label("Add a term").select_option("I(Days^2)")
    editor.get_by_label("Transform the response").select_option("log(Reaction)")
    editor.get_by_label("Name", exact=True).fill("mixed")
    button(editor, "Add").click()
    models = {
        "days": "Reaction ~ Days",
        "mixed": "log(Reaction) ~ Days + (1 | Subject) + I(Days^2)",
    }
    assert_shows(widget, compare(models, sleepstudy(), R=3), "new groups (Subject)")

    editor = widget.get_by_role("form", name="Edit mixed")
    button(editor, "Drop I(Days^2)").click()
    button(editor, "Replace").click()
    models["mixed"] = "log(Reaction) ~ Days + (1 | Subject)"
    assert_shows(widget, compare(models, sleepstudy(), R=3), "2 models of Reaction · 3 tried")


def test_a_column_with_gaps_moves_every_model_to_the_common_rows(run):
    widget = run("ModelComparison(['time ~ age'], lung(), columns=['meal.cal'])").widget
    new_model(widget)
    submit(widget, "time ~ age + meal.cal")
    expected = compare(["time ~ age", "time ~ age + meal.cal"], lung())
    assert_shows(widget, expected, "47 rows with missing values in meal.cal")


def test_advice_is_one_click(run):
    widget = run("ModelComparison({'m': glm('art ~ ment', 'poisson')}, biochemists(), R=2)").widget
    panel = open_tab(widget, "Diagnostics")
    button(panel, "Add this model").click()
    models = {
        "m": glm("art ~ ment", "poisson"),
        "m, zero inflation ~ 1": glm("art ~ ment", "poisson", zero_inflation="~ 1"),
    }
    assert_shows(widget, compare(models, biochemists(), R=2), "2 tried")
    expect(panel.locator("strong").first).to_have_text("m, zero inflation ~ 1")


def test_hostile_text_is_refused_or_stays_text(run, page, crabs):
    notebook = run(
        "calls, secret = [], 7\n"
        "def spy(x): calls.append(x); return x\n"
        "def sqrt(x): calls.append(x); return x\n"
        "mc = ModelComparison(['Oxygen ~ Mass'], crabs().assign(salary=range(34))); mc"
    )
    widget = notebook.widget
    new_model(widget)
    markup = "<img src=x onerror='window.hacked=1'>"
    for right, reason, fault in [
        ("spy(Mass)", "not a known function", "spy"),
        ("I(Mass * secret)", "no column 'secret'", "secret"),
        ("Mass + salary", "no column 'salary'", "salary"),
        ("Mass + salar", "There are 'Oxygen' and 'Mass'", "salar"),
        ("np.exp(Mass)", "not a known function", "np.exp"),
        (".", "Name each column", "."),
        ("__import__('os').system('true')", "Cannot read", ".system"),
        (f"`{markup}`", markup, f"`{markup}`"),
    ]:
        submit(widget, f"Oxygen ~ {right}")
        expect(widget.get_by_role("alert")).to_contain_text(reason)
        expect(widget.locator("mark")).to_have_text(fault)
        assert "salary" in right or "salary" not in widget.inner_text()
        expect(names(widget)).to_have_count(1)
    widget.get_by_label("Name", exact=True).fill(markup)
    submit(widget, "Oxygen ~ sqrt(Mass)")
    models = {"Oxygen ~ Mass": "Oxygen ~ Mass", markup: "Oxygen ~ sqrt(Mass)"}
    assert_shows(widget, compare(models, crabs), "2 tried")
    expect(widget.get_by_role("alert")).to_have_count(0)
    assert notebook.python("print(calls)") == "[]"
    expect(page.locator(".jp-OutputArea img")).to_have_count(0)
    assert page.evaluate("window.hacked") is None
