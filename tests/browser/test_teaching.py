from playwright.sync_api import expect

from nbselect import BiasVariance, compare
from tests.browser.harness import open_tab
from tests.browser.reading import assert_shows


def test_the_lab(run):
    notebook = run("lab = BiasVariance(); lab")
    widget = notebook.widget
    expect(widget).to_contain_text("degree 3 predicts best")
    expect(widget.get_by_role("img", name="Fitted curves").locator(".nbs-draw")).to_have_count(12)
    expect(widget.get_by_role("img", name="stacked by candidate").locator("polygon")).to_have_count(
        30
    )
    widget.get_by_label("Design spread").fill("0.1")
    expect(widget).to_contain_text("degree 1 predicts best")
    notebook.python("lab.spread = 1")
    widget.get_by_label("Sample size").fill("300")
    expect(widget).to_contain_text("degree 5 predicts best")
    widget.get_by_label("Noise").fill("1")
    expect(widget).to_contain_text("σ = 1")
    widget.get_by_label("Model", exact=True).select_option("degree 2")
    expect(widget).to_contain_text("Prediction error of degree 2 along x")

    expected = BiasVariance(n=300, sigma=1).result
    row = expected.table.loc["degree 2"]
    expect(widget.locator("tbody tr").nth(1)).to_contain_text(f"{row['prediction_error']:.2f}")
    expect(open_tab(widget, "Estimating the error").locator("tbody tr").last).to_contain_text(
        f"{row['cv_loo']:.2f}"
    )
    expect(open_tab(widget, "Kullback-Leibler and AIC").locator("tbody tr").nth(1)).to_contain_text(
        f"{row['kl']:.1f}"
    )
    expect(open_tab(widget, "Selection")).to_contain_text(
        f"{expected.selection.loc['BIC', 'coverage']:.1%}"
    )


def test_the_magic(run, crabs):
    notebook = run(
        "%load_ext nbselect\ndata = crabs()",
        "%%compare data --K 10 --as mc\nmass: Oxygen ~ Mass\nboth: Oxygen ~ Mass + Noise",
    )
    assert_shows(
        notebook.widget,
        compare({"mass": "Oxygen ~ Mass", "both": "Oxygen ~ Mass + Noise"}, crabs, K=10),
        "10-fold",
    )
    notebook.python("mc.K = 4")
    expect(notebook.widget).to_contain_text("4-fold")
