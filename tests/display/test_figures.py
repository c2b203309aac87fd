"""Figures for a paper: what they draw, where, and that no label lies on another."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

from nbselect import NbselectError, aft, all_subsets, compare, glm, nls
from tests.display.views import texts, view
from tests.examples import lung, public, simulated, sleepstudy

LONG = "a_predictor_with_a_rather_long_name"


@pytest.fixture(scope="module")
def births():
    search = all_subsets(glm("low ~ age + lwt + factor(race) + smoke + ht", "binomial"))
    return compare(search, public("MASS", "birthwt"), R=2, loss="auc")


@pytest.fixture(scope="module")
def doses():
    dose = np.repeat([0, 1e-4, 1e-3, 1e-2, 0.1, 1, 10, 100], 3)
    y = 1 + 7 / (1 + dose / 0.05) + np.random.default_rng(0).normal(0, 0.3, len(dose))
    curves = {name: nls(f"y ~ {name}(dose, b, c, d, e)") for name in ("LL4", "W14", "W24")}
    return compare(curves, {"dose": dose, "y": y}, R=0)


@pytest.fixture(scope="module")
def wordy():
    data = simulated(120)
    levels = [f"a level with a long name, number {at % 5}" for at in range(120)]
    data = data.assign(
        **{LONG: 1.5e8 + 1e3 * data["x"], f"{LONG}_too": levels, f"y_{LONG}": 1e7 + data["y"]}
    )
    return compare(all_subsets(f"y_{LONG} ~ {LONG} * {LONG}_too + z + g"), data, R=2)


def labels_of(figure):
    found = [*figure.texts, *(text for key in figure.legends for text in key.get_texts())]
    for axes in (axes for axes in figure.axes if axes.get_visible()):
        found += [axes.title, *axes.texts]
        for axis in (axes.xaxis, axes.yaxis):
            low, high = sorted(axis.get_view_interval())
            ticks = axis.get_major_ticks(len(axis.get_majorticklocs()))
            found += [axis.label, axis.offsetText]
            found += [tick.label1 for tick in ticks if low <= tick.get_loc() <= high]
    return [text for text in found if text.get_visible() and text.get_text()]


def assert_legible(figure):
    FigureCanvasAgg(figure).draw()
    boxes = [(text.get_text(), text.get_window_extent().padded(-1)) for text in labels_of(figure)]
    assert [(a, b) for (a, one), (b, two) in combinations(boxes, 2) if one.overlaps(two)] == []
    inside = figure.bbox.contains
    assert [text for text, box in boxes if not (inside(*box.p0) and inside(*box.p1))] == []


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in ("weights", "cv", "importance", "coefficients", "residuals")),
        ("effects", {}),
        ("fit", {}),
        ("fit", {"x": LONG, "by": f"{LONG}_too"}),
        ("fit", {"x": f"{LONG}_too", "by": "g"}),
        ("fit", {"x": LONG, "by": "g", "log_x": True}),
        ("density", {}),
    ],
)
def test_long_names_and_numbers_do_not_collide(wordy, kind, options):
    assert_legible(wordy.plot(kind, **options))


def test_the_other_figures_do_not_collide(births, doses):
    mixed = compare(["Reaction ~ s(Days, k = 5) + (Days | Subject)"], sleepstudy(), R=0)
    counts = compare(all_subsets(glm("Days ~ Eth * Sex", "poisson")), public("MASS", "quine"), R=0)
    for figure in (
        *map(births.plot, ("roc", "calibration")),
        births.plot("forest", exponentiate=True),
        doses.plot("fit", log_x=True),
        *map(mixed.plot, ("random_effects", "smooths")),
        counts.plot("rootogram"),
    ):
        assert_legible(figure)


def test_figures_share_a_page(births):
    figure = Figure(figsize=(9, 10), layout="constrained")
    kinds = ["weights", "cv", "importance", "forest", "roc", "calibration", "fit", "residuals"]
    for kind, axes in zip(kinds, figure.subplots(4, 2).ravel(), strict=True):
        assert births.subset(delta=4).plot(kind, ax=axes) is figure
        assert axes.has_data()
    assert (len(figure.axes), figure.legends, figure.texts) == (8, [], [])
    assert figure.get_size_inches().tolist() == [9, 10]
    assert_legible(figure)


def test_several_plots_need_as_many_axes(births):
    axes = Figure().subfigures(1, 2)[0].subplots(1, 3)
    births.plot("fit", by="race", ax=axes)
    assert [each.get_title() for each in axes] == ["race: 1", "race: 2", "race: 3"]
    with pytest.raises(NbselectError, match="has 3 plots"):
        births.plot("fit", by="race", ax=axes[0])
    with pytest.raises(NbselectError, match="matplotlib Axes"):
        births.plot("fit", ax=Figure())


def test_the_forest_and_importance_plots_show_the_tables(births):
    options = {"conditional": True, "level": 0.8, "standardize": True}
    table = births.averaged_coefficients(**options)
    axes = births.plot("coefficients", **options).axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == list(table.index)
    np.testing.assert_allclose(axes.lines[0].get_xdata(), table["estimate"])
    ends = np.array(axes.collections[0].get_segments())[..., 0]
    np.testing.assert_allclose(ends, table[["lower", "upper"]])
    bars = births.plot("importance").axes[0].patches
    assert [bar.get_width() for bar in bars] == births.importance.tolist()
    assert "Averaged by" not in texts(births.plot("forest", notes=False))


def test_the_effects_plot_shows_the_average_beside_each_model(births):
    figure = births.plot("effects", variables=["race", "lwt"], level=0.9)
    averaged, best = (each.effects(level=0.9) for each in (births, births.best))
    for axes, names in zip(figure.axes, (["factor(race)2", "factor(race)3"], ["lwt"]), strict=True):
        for table, drawn in zip((averaged, best), axes.collections, strict=False):
            ends = np.array(drawn.get_segments())[..., 0]
            np.testing.assert_allclose(ends, table.loc[names, ["lower", "upper"]], atol=1e-6)
    with pytest.raises(NbselectError, match="variables must be"):
        births.plot("effects", variables="weight")


def test_the_area_under_a_roc_curve_is_the_tables(births):
    names = [births.best.name, list(births)[9]]
    figure = births.plot("roc", models=names)
    for name, line in zip(names, figure.axes[0].lines[1:], strict=True):
        auc = 1 - births.table.loc[name, "cv"]
        assert f"(AUC {auc:.3f})" in texts(figure)
        assert np.trapezoid(*line.get_data()[::-1]) == pytest.approx(auc, abs=3e-3)
    assert "1 (AUC 0.500)" in texts(births.plot("roc", models=[names[0], "low ~ 1"]))


def test_leave_one_out_pools_its_predictions():
    data = public("MASS", "birthwt")
    result = compare([glm("low ~ lwt + age + smoke", "binomial")], data, K="loo")
    held = result.cv_predictions.iloc[:, 0]
    assert f"AUC {roc_auc_score(data['low'], held):.3f}" in texts(result.plot("roc"))
    assert "pooled" in texts(result.plot("roc"))
    predicted, observed = result.plot("calibration").axes[0].collections[1].get_offsets().T
    lowest = held.nsmallest(19).index
    assert (predicted[0], observed[0]) == pytest.approx(
        (held[lowest].mean(), data["low"][lowest].mean()), abs=1e-4
    )


def test_held_out_calibration_exposes_overfitting():
    random = np.random.default_rng(1)
    data = pd.DataFrame(random.normal(size=(200, 30))).add_prefix("x")
    result = compare([glm("y ~ .", "binomial")], data.assign(y=random.random(200) < 0.5), R=5)
    held, fitted = (
        np.polyfit(*each.plot("calibration").axes[0].collections[1].get_offsets().T, 1)[0]
        for each in (result, result.replace(R=0))
    )
    assert held < 0.3 < 0.8 < fitted


def test_a_log_axis_keeps_the_control_and_the_smallest_dose(doses):
    figure = doses.plot("fit", log_x=True, models="W14")
    axes = figure.axes[0]
    x, y = axes.lines[0].get_data()
    assert axes.get_xscale() == "log"
    assert axes.get_xticklabels()[0].get_text() == "0"
    assert np.unique(axes.collections[-1].get_offsets()[:, 0])[:2].tolist() == [x[0], 1e-4]
    np.testing.assert_allclose(np.diff(np.log(x[1:])), np.log(x[2] / x[1]))
    expected = doses["W14"].predict({"dose": [0, *x[1:]]})
    np.testing.assert_allclose(y, expected, atol=1e-5)
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["W14", "95% interval"]


def test_the_page_puts_a_series_of_doses_on_a_log_axis(doses):
    panel = view(doses, "curves")
    places, labels = zip(*panel["x"]["ticks"], strict=True)
    assert labels[:3] == ("0", "0.0001", "0.001")
    assert places[1:] == pytest.approx(range(-4, 3))
    assert sorted(set(panel["facets"][0]["points"]["x"])) == pytest.approx(places, abs=1e-4)
    even = compare(["y ~ x"], {"x": np.arange(1, 13), "y": np.arange(12) % 5}, R=0)
    assert "ticks" not in view(even, "curves")["x"]


def test_at_holds_predictors(births):
    at = {"age": 41.5, "race": 3, "smoke": 1, "ht": 0}
    figure = births.plot("fit", x="lwt", at=at, models=[births.best.name])
    x, y = figure.axes[0].lines[0].get_data()
    expected = births.best.predict(pd.DataFrame({"lwt": x, **at}))
    np.testing.assert_allclose(y, expected, atol=1e-4)
    rows = public("MASS", "birthwt").query("race == 3 and smoke == 1 and ht == 0")
    assert len(figure.axes[0].collections[-1].get_offsets()) == len(rows)
    assert "Curves are at age = 41.5" in texts(figure)


def test_at_gives_the_survival_of_one_kind_of_unit():
    result = compare([aft("Surv(time, status) ~ age + sex", "exponential")], lung(), R=0)
    at = {"age": 60, "sex": 2}
    x, y = result.plot("fit", at=at, log_x=True).axes[0].lines[0].get_data()
    mean = np.exp(result.best.coefficients["estimate"] @ [1, 60, 2])
    np.testing.assert_allclose(y, np.exp(-x / mean), atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("fit", {"at": {"x": [1, 2]}}, "one value"),
        ("fit", {"at": {"w": 1}}, "at must be"),
        ("fit", {"at": {"g": "nowhere"}}, "at gives g as 'nowhere'"),
        ("fit", {"at": {"x": 1}, "x": "x"}, "on the x axis"),
        ("fit", {"at": {"z": "high"}, "x": "x"}, "'z'"),
        ("fit", {"x": "g", "log_x": True}, "log_x needs numbers"),
        ("fit", {"models": []}, "models must name"),
        ("fit", {"models": ["y ~ w"]}, "no candidate"),
        ("roc", {}, "yes-or-no"),
    ],
)
def test_bad_options_are_refused(kind, options, message):
    with pytest.raises(NbselectError, match=message):
        compare(["y ~ x + z + g", "y ~ x + z"], simulated(), R=0).plot(kind, **options)
