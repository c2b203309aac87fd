from playwright.sync_api import expect

from nbselect import BiasVariance, compare
from tests.browser.conftest import SETUP
from tests.browser.harness import open_tab, settle
from tests.browser.reading import assert_shows, saved_tables


def test_the_lab(run):
    notebook = run("lab = BiasVariance(); lab")
    widget = notebook.widget
    expect(widget).to_contain_text("degree 3 predicts best")
    expect(widget.get_by_role("img", name="Fitted curves").locator(".nbs-draw")).to_have_count(12)
    expect(
        widget.get_by_role("img", name="stacked by candidate").locator(".nbs-band")
    ).to_have_count(30)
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


def test_a_trial_keeps_its_treated_rows(run):
    notebook = run(
        "design = pd.DataFrame({'x': np.linspace(0, 1, 40), 't': np.arange(40) % 2})\n"
        "models = {'dose': 'y ~ x', 'both': 'y ~ x + t'}\n"
        "BiasVariance(lambda d: d.x + 2 * d.t, models, design)"
    )
    widget = notebook.widget
    expect(widget.get_by_role("img", name="Fitted curves")).to_contain_text("x, at t = 0")
    widget.get_by_label("Sample size").fill("20")
    expect(widget).to_contain_text("n = 20")
    expect(widget).to_contain_text("both predicts best")


def test_a_slow_lab_can_be_stopped_and_is_saved_when_done(run):
    notebook = run(
        "import os, time\n"
        "def fall(x, b):\n    time.sleep(float(os.getenv('PAUSE', 0)))\n    return np.exp(-b * x)\n"
        "models = {'decay': nls('y ~ a * fall(x, b) + c', {'a': 1, 'b': 1, 'c': 0})}\n"
        "BiasVariance(lambda x: 3 * np.exp(-x), models, np.linspace(0, 5, 20), draws=50)"
    )
    widget = notebook.widget
    notebook.python("os.environ['PAUSE'] = '0.01'")
    widget.get_by_label("Noise").fill("2")
    expect(widget.get_by_role("progressbar")).to_be_visible()
    widget.get_by_role("button", name="Stop").click()
    expect(widget).to_contain_text("Stopped")
    notebook.python("del os.environ['PAUSE']")
    expect(widget).to_contain_text("σ = 0.5")
    widget.get_by_role("button", name="Resume").click()
    expect(widget).to_contain_text("σ = 2")
    expect(widget).to_contain_text("held-out prediction of decay runs away")
    settle(widget)
    assert "σ = 2" in saved_tables(notebook.save()[0])[0]["text/plain"]


def test_a_refusal_is_one_line(server, page):
    cell = "%%compare data\nKleiber's: Oxygen ~ Mass\npower: nls('Oxygen ~ a', strat={'a': 1})"
    server.open(page, SETUP + "%load_ext nbselect\ndata = crabs()", cell)
    expect(page.locator(".jp-OutputArea-output")).to_have_text(
        "NbselectError: Line 3, candidate 'power': "
        "TypeError: nls() got an unexpected keyword argument 'strat'"
    )
    page.goto("about:blank")
    server.stop_kernels()
