"""Group effects, variance components, each group's curve, and smooths."""

import json

import numpy as np
import pandas as pd
import pytest

from nbselect import ModelComparison, NbselectError, compare, glm
from tests.display.test_distribution_views import layer
from tests.display.views import texts, view
from tests.examples import public, simulated, sleepstudy

SLOPES = "Reaction ~ Days + (Days | Subject)"


@pytest.fixture(scope="module")
def sleep():
    return compare({"slopes": SLOPES, "line": "Reaction ~ Days"}, sleepstudy(), R=1)


def gallery(result, title, **choices):
    (found,) = (g for g in view(result, "model", **choices)["galleries"] if g["title"] == title)
    return found


def separate(lines):
    """The curves that gaps part, each as its x and y."""
    both = np.array([lines["x"], lines["y"]], dtype=float)
    parts = np.split(both, np.flatnonzero(np.isnan(both[0])), axis=1)
    return [own for part in parts if (own := part[:, ~np.isnan(part[0])]).size]


def test_group_effects_are_lme4s_with_their_intervals(sleep):
    plots = gallery(sleep, "Group effects")["plots"]
    assert [plot["title"] for plot in plots[::2]] == ["Subject", "Days | Subject"]
    whiskers = layer(plots[0], "95% interval")
    # ranef(lmer(..., REML = FALSE), condVar = TRUE): the lowest is 309's.
    assert plots[0]["picks"]["rows"]["labels"][0] == "309"
    assert layer(plots[0], "Conditional mode")["y"][0] == pytest.approx(-40.048, abs=0.01)
    assert (whiskers["upper"] - whiskers["lower"]) / 3.92 == pytest.approx(11.873, abs=0.01)
    assert "Days | Subject" in texts(sleep.plot("random_effects"))


def test_variance_components_are_lme4s(sleep):
    panel = view(sleep, "model")
    intercept, slope = panel["variances"]
    assert (intercept["group"], intercept["levels"], slope["name"]) == ("Subject", 18, "Days")
    assert (intercept["sd"], slope["sd"]) == pytest.approx((23.780, 5.717), abs=0.002)
    assert slope["correlations"] == pytest.approx([0.081], abs=0.001)
    assert list(panel["parameters"]) == ["sigma"]
    assert view(sleep, "model", selected="line")["variances"] == []


def test_thousands_of_unequal_groups_stay_small_and_normal():
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(3000), rng.choice([1, 20], 3000))
    y = rng.normal(size=3000)[g] + 2 * rng.normal(size=len(g))
    result = compare({"m": "y ~ 1 + (1 | g)"}, {"y": y, "g": g}, R=0)
    effects = gallery(result, "Group effects")
    assert len(json.dumps(effects)) < 40_000
    modes = result["m"].random_effects["g"].iloc[:, 0]
    drawn = layer(effects["plots"][0], "Conditional mode")["y"]
    assert drawn[[0, -1]] == pytest.approx([modes.min(), modes.max()], abs=1e-3)
    dots = effects["plots"][1]["picks"]
    middle = np.abs(dots["x"]) < 2
    assert np.array(dots["y"])[middle] == pytest.approx(np.array(dots["x"])[middle], abs=0.15)


def test_an_effect_of_no_variance_is_named_and_not_drawn():
    result = compare(["Yield ~ 1 + (1 | Batch)"], public("lme4", "Dyestuff2"), R=0)
    effects = gallery(result, "Group effects")
    assert (effects["plots"], effects["notes"]) == (
        [],
        ["There is no variance, so nothing to draw, for Batch."],
    )
    assert view(result, "curves")["x"]["levels"] == list("ABCDEF")


def test_each_group_has_its_curve_beside_the_populations(sleep):
    panel = view(sleep, "curves")
    (facet,) = panel["facets"]
    assert (panel["x"]["label"], panel["by"], panel["faint"]) == ("Days", "", "Each Subject")
    population = 251.405 + 10.467 * np.array(facet["grid"])
    assert facet["curves"][0] == pytest.approx(population, abs=0.01)
    curves = separate(facet["faint"])
    subjects = np.unique(sleepstudy().Subject)
    for (x, y), subject in zip(curves, subjects, strict=True):
        wanted = sleep["slopes"].predict(pd.DataFrame({"Days": x, "Subject": subject}))
        assert y == pytest.approx(wanted, abs=0.01)
    assert "Each Subject" in texts(sleep.plot("fit"))

    split = view(sleep, "curves", by="Subject")
    first = split["facets"][0]
    assert (first["title"], split["faint"]) == ("Subject: 308", "Population")
    assert first["curves"][0][-1] == pytest.approx(curves[0][1, -1], abs=0.01)
    assert first["faint"]["y"][-1] == pytest.approx(population[-1], abs=0.01)


def test_a_groups_curve_takes_the_groups_own_traits():
    data = simulated(200).assign(site=lambda d: d.index // 20, height=lambda d: d.site % 3 * 1.5)
    result = compare({"m": glm("clumped ~ x + height + (1 | site)", "poisson")}, data, R=0)
    (facet,) = view(result, "curves", x="x", by="")["facets"]
    for site, (x, y) in enumerate(separate(facet["faint"])):
        new = pd.DataFrame({"x": x, "site": site, "height": site % 3 * 1.5})
        assert y == pytest.approx(result["m"].predict(new), rel=1e-3)


def test_a_smooth_has_a_band_and_its_degrees_of_freedom_beside_k():
    models = {"smooth": "accel ~ s(times, k = 20)", "line": "accel ~ times"}
    widget = ModelComparison(models, public("MASS", "mcycle"), R=0)
    result = widget.result
    (edf,) = result["smooth"].model.edf.values()
    assert [row["edf"] for row in widget._overview["rows"]] == [edf, None]
    assert f"{edf:.1f}" in repr(result).splitlines()[4]
    (plot,) = gallery(result, "Smooths")["plots"]
    assert plot["title"].endswith(f"{edf:.1f} edf")
    band = layer(plot, "95% band")
    means = result["smooth"].predict({"times": band["x"]})
    assert np.ptp((band["lower"] + band["upper"]) / 2 - means) < 0.05
    assert "edf" in texts(result.plot("smooths"))
    with pytest.raises(NbselectError, match="no random effects"):
        result.plot("random_effects")
