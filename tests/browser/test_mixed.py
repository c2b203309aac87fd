"""Mixed models, smooths and distributions in the page."""

from playwright.sync_api import expect

from nbselect import compare
from tests.browser.harness import open_tab
from tests.browser.reading import assert_shows, column
from tests.examples import sleepstudy

SLEEP = {"line": "Reaction ~ Days", "slopes": "Reaction ~ Days + (Days | Subject)"}


def test_hold_out_changes_the_question(run):
    notebook = run(f"mc = ModelComparison({SLEEP}, sleepstudy(), R=2)\nmc")
    widget, result = notebook.widget, compare(SLEEP, sleepstudy(), R=2)
    assert_shows(widget, result, "The CV scores are for new groups (Subject).")
    widget.get_by_label("Hold out").select_option(label="Rows")
    assert_shows(widget, result.replace(groups=False), "for new rows of known groups (Subject).")
    assert notebook.python("print(mc.groups)") == "False"
    notebook.python("mc.groups = 'Subject'")
    assert_shows(widget, result.replace(groups="Subject"), "cluster-robust")
    expect(widget.get_by_label("Hold out").locator(":checked")).to_have_text("Subject")


def test_group_effects_variances_and_curves(run):
    widget = run(f"ModelComparison({SLEEP}, sleepstudy(), R=0)").widget
    panel = open_tab(widget, "Diagnostics")
    effects = panel.locator(".nbs-gallery figure")
    titles = ["Subject", "Normal Q-Q of Subject", "Days | Subject", "Normal Q-Q of Days | Subject"]
    expect(effects.locator("figcaption")).to_have_text(titles)
    expect(effects.locator(".nbs-dots circle")).to_have_count(4 * 18)
    effects.first.locator(".nbs-dots circle").first.hover()
    expect(effects.first.locator(".nbs-picked")).to_have_text("309")
    # lme4 with REML = FALSE: 23.78, 5.717 and 0.08.
    expect(panel.get_by_role("table", name="Variance components").locator("tbody tr")).to_have_text(
        ["Subject18(Intercept)23.78", "Days5.7170.08"]
    )
    headings = panel.get_by_role("table", name="Coefficients").locator("thead th")
    expect(headings.nth(3)).to_have_text("t")
    panel = open_tab(widget, "Fits")
    expect(panel).to_contain_text("Each Subject")
    assert panel.locator("figure .nbs-thin").get_attribute("d").count("M") == 18


def test_a_smooth_has_its_band_and_degrees_of_freedom(run):
    widget = run(
        "ModelComparison(['accel ~ s(times, k = 20)'], public('MASS', 'mcycle'), R=0)"
    ).widget
    panel = open_tab(widget, "Diagnostics")
    smooth = panel.locator(".nbs-gallery figure")
    (edf,) = column(widget, "edf")
    expect(smooth.locator("figcaption")).to_have_text(f"s(times, k = 20), {edf} edf")
    expect(smooth.locator(".nbs-band")).to_have_count(1)
    assert 11 < float(edf) < 13


def test_rootograms_calibration_densities_and_advice(run):
    notebook = run(
        "ModelComparison([glm('art ~ ment', 'poisson')], biochemists(), R=0)",
        "ModelComparison([glm('yes ~ x', 'binomial')], simulated(), R=0)",
        "ModelComparison([glm('positive ~ 1', 'gamma'), 'positive ~ 1'], simulated(), R=0)",
    )
    panel = open_tab(notebook.widget, "Diagnostics")
    expect(panel).to_contain_text("too many zeros for this model: 275")
    expect(panel.get_by_role("img", name="Rootogram")).to_contain_text("10+")
    panel = open_tab(notebook.widgets.nth(1), "Fits")
    panel.get_by_label("Show").select_option("calibration")
    expect(panel.locator("figure .nbs-dots circle")).to_have_count(5)
    panel = open_tab(notebook.widgets.nth(2), "Fits")
    expect(panel.locator("figcaption")).to_have_text(["Fitted densities", "Probability plot"])
