"""A seeded random walk over every control and tab, for each kind of model."""

import io
import random
import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser.harness import open_tab, settle
from tests.browser.reading import assert_rows, saved_tables

IMPORTS = """import statsmodels.formula.api as smf
from sklearn.linear_model import Ridge
d = simulated()
"""
KINDS = {
    "least squares": "CRAB_MODELS, crabs()",
    "counts": """{"poisson": glm("clumped ~ x + g", "poisson"), "normal": "clumped ~ x",
        "wide": glm("clumped ~ x", "negative_binomial"),
        "flat": glm("clumped ~ 1", "poisson")}, d""",
    "binary by group": """[glm(f"yes ~ {terms}", "binomial") for terms in ("1", "x", "x * g")], d,
        groups="site\"""",
    "lifetimes": "LUNG_MODELS, lung()",
    "other libraries": """{"ridge": estimator(Ridge(), "y ~ x + z"), "log": "y ~ log(x)",
        "ols": smf.ols("y ~ x + g", d).fit()}, d""",
    "subsets": "all_subsets('y ~ .'), noise(60, 8)",
    "stepwise": "stepwise('y ~ x * g + z'), d",
}
ACTIONS_EACH = 50
NUMBERS = ("", "0", "1", "2", "3", "4", "7", "20", "2.5", "-1", "1000000")
CONTROLS = {
    "tab": "[role=tab]",
    "number": "input[type=number]",
    "slider": "input[type=range]",
    "menu": ".nbs-toolbar select",
    "toolbar": ".nbs-toolbar :is(button, [type=checkbox])",
    "tick": ".nbs-table [type=checkbox]",
    "row": ".nbs-table tbody button",
    "sort": ".nbs-table thead button",
    "below": ":is(.nbs-pager, .nbs-excluded) button",
    "panel menu": "[role=tabpanel] select",
    "panel": "[role=tabpanel] :is(button, input)",
}
# In one step, as the page may redraw at any moment: the walk does not wait for the kernel.
ACT = """(root, [selector, where, which, number]) => {
    const pick = (items, share) => items[Math.floor(share * items.length)];
    const control = pick(root.querySelectorAll(`${selector}:enabled`), where);
    if (!control) return null;
    control.focus();
    if (control.type === "number") {
        control.value = number;
        control.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
    } else if (control.type === "range") {
        control.value = Number(control.min) + which * (control.max - control.min);
        control.dispatchEvent(new Event("input"));
    } else if (control.options) {
        control.value = pick(control.options, which).value;
        control.dispatchEvent(new Event("change"));
    } else control.click();
    const label = control.labels[0]?.textContent ?? control.ariaLabel ?? control.textContent;
    return [label, control.value];
}"""


def assert_no_dead_end(widget):
    settle(widget)
    expect(widget.locator(".nbs-toolbar select").first).to_be_enabled()
    # An exception other than a refusal is shown by its repr.
    expect(widget).not_to_contain_text(re.compile(r"\w+Error\(|undefined[^:]|NaN|No kernel"))
    for panel in widget.get_by_role("tabpanel").all():
        expect(panel).to_contain_text(re.compile(r"\w"))


def assert_all_agree(notebook):
    widget = notebook.widget
    settle(widget)
    criterion, K, R, loss = notebook.python("print(mc.criterion, mc.K, mc.R, mc.loss)").split()
    for label, value in {"Criterion": criterion, "Repeats (R)": R, "Loss": loss}.items():
        expect(widget.get_by_label(label, exact=True)).to_have_value(value)
    if K == "loo":
        expect(widget.get_by_label("Leave one out")).to_be_checked()
    else:
        expect(widget.get_by_label("Folds (K)")).to_have_value(K)
    expected = pd.read_csv(io.StringIO(notebook.python("print(mc.table.to_csv())")), index_col=0)
    settle(widget)
    assert_rows(widget, expected, criterion)
    (saved,) = saved_tables(notebook.save()[0])
    assert notebook.python("print(mc.result.to_html(verdict=True))") in saved["text/html"]


def walk(widget, seed, check):
    rng, taken = random.Random(seed), 0
    while taken < ACTIONS_EACH:
        selector = rng.choice([*CONTROLS.values(), CONTROLS["tab"], CONTROLS["panel menu"]])
        action = widget.evaluate(ACT, [selector, rng.random(), rng.random(), rng.choice(NUMBERS)])
        if action is None:
            continue
        print(action)
        taken += 1
        if rng.random() < 0.6:
            assert_no_dead_end(widget)
        if taken % 10 == 0:
            check()
    for tab in widget.get_by_role("tab").all_inner_texts():
        open_tab(widget, tab)
        assert_no_dead_end(widget)


@pytest.mark.parametrize("kind", KINDS)
def test_a_comparison(kind, run):
    notebook = run(f"{IMPORTS}mc = ModelComparison({KINDS[kind]}, R=3)\nmc")
    walk(notebook.widget, kind, lambda: assert_all_agree(notebook))


def test_the_lab(run):
    notebook = run("lab = BiasVariance(draws=100); lab")

    def check():
        settle(notebook.widget)
        n, best = notebook.python("print(lab.n, lab.table.prediction_error.idxmin())").split(" ", 1)
        (saved,) = saved_tables(notebook.save()[0])
        for text in (f"n = {n} ", f"{best} predicts best"):
            expect(notebook.widget).to_contain_text(text)
            assert text in saved["text/plain"]

    walk(notebook.widget, "lab", check)
