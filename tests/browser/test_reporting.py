"""The Summary and Effects views, held-out plots, and the methods paragraph."""

from playwright.sync_api import expect

from nbselect import compare, glm
from tests.browser.harness import open_tab, settle
from tests.browser.reading import CRABS, names
from tests.examples import CRAB_MODELS, public

BIRTHS = {"all": "low ~ lwt + smoke + ht", "no ht": "low ~ lwt + smoke"}


def shown(value, spec):
    return f"{value:{spec}}".replace("-", "−")


def test_the_summary_follows_the_selected_row(run, crabs):
    widget, result = run(CRABS).widget, compare(CRAB_MODELS, crabs)
    expect(widget.get_by_role("tabpanel")).to_have_count(0)
    panel = open_tab(widget, "Summary")
    for name in ("sqrt", "linear"):
        summary = result[name].summary()
        expect(panel.locator("strong")).to_have_text(name)
        expect(panel.locator("dd")).to_have_text(list(summary.facts.values()))
        first = next(iter(summary.tables.values())).iloc[0]
        cells = panel.locator("tbody tr").first.locator("td")
        for at, key in enumerate(("estimate", "se", "lower", "upper")):
            expect(cells.nth(at)).to_have_text(shown(first[key], "#.4g"))
        if name == "sqrt":
            names(widget).get_by_text("linear").click()
    expect(widget.get_by_role("tab", name="Summary")).to_have_attribute("aria-selected", "true")


def test_effects_and_held_out_plots_follow_the_models(run):
    cell = f"models = {{name: glm(f, 'binomial') for name, f in {BIRTHS}.items()}}\n"
    widget = run(f"{cell}ModelComparison(models, public('MASS', 'birthwt'), loss='auc')").widget
    models = {name: glm(formula, "binomial") for name, formula in BIRTHS.items()}
    result = compare(models, public("MASS", "birthwt"), loss="auc")
    panel = open_tab(widget, "Cross-validation")
    expect(panel).to_contain_text(f"all (AUC {1 - result.table['cv']['all']:.3f})")
    expect(panel.get_by_role("img", name="Held-out calibration")).to_have_count(2)

    panel = open_tab(widget, "Effects")
    expect(panel).to_contain_text("differ on whether there is a clear effect of ht.")
    rows = panel.get_by_role("table", name="Effects").locator("tbody tr")
    expect(rows.locator("th")).to_have_text(["lwt per unit", "smoke", "ht"])
    smoke = result.effects().loc["smoke"]
    expect(rows.nth(1)).to_contain_text(
        f"{smoke['estimate']:#.3g}{smoke['lower']:#.3g} to {smoke['upper']:#.3g}"
    )
    expect(rows.nth(2).locator("td").nth(1)).to_contain_text("0 to ")
    own = result["no ht"].effects()["estimate"]["smoke"]
    expect(rows.nth(1).get_by_role("img", name=f"no ht: {own:#.3g}")).to_be_visible()
    expect(rows.nth(1).locator("circle")).to_have_count(3)
    widget.get_by_role("checkbox", name="Include all").uncheck()
    expect(rows.nth(1).locator("td").first).to_have_text(f"{own:#.3g}")

    panel = open_tab(widget, "Export")
    panel.get_by_label("Format").select_option("methods")
    settle(widget)
    expect(panel.locator("pre")).to_have_text(result.replace(excluded=["all"]).methods())
