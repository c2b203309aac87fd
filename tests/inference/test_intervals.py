"""Intervals of averaged predictions, against each model's own from other libraries."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import optimize, stats

from nbselect import NbselectError, aft, all_subsets, compare, glm, nls
from tests.examples import cement, noise, public, simulated

LIMITS = ["lower", "upper"]


def where_the_mean_tail_area_is(p, weights, tail_areas, bracket):
    def excess(value):
        return sum(w * area(value) for w, area in zip(weights, tail_areas, strict=True)) - p

    return optimize.brentq(excess, *bracket, xtol=1e-13)


def test_a_rival_that_is_left_out_or_has_no_weight_leaves_the_interval_alone():
    cars, new = public("datasets", "cars"), {"speed": [4.5]}
    result = compare(["dist ~ speed", "log(dist) ~ speed"], cars, R=0)
    alone = result.replace(excluded=["log(dist) ~ speed"]).predict(new)
    assert alone[LIMITS].iloc[0].tolist() == pytest.approx([-9.98523, 10.21872], abs=1e-4)  # R
    outweighed = compare(["dist ~ speed", "log(dist) ~ 1"], cars, R=0)
    assert 0 < outweighed.table["weight"].min() < 1e-6
    pd.testing.assert_frame_equal(outweighed.predict(new), alone, atol=1e-3)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "rival",
    [
        "log(positive) ~ 1",
        "1/positive ~ 1",
        glm("positive ~ z", "gamma"),
        aft("Surv(positive) ~ w", "loglogistic"),
        nls("positive ~ a * exp(b * z)", {"a": 1, "b": 0}),
    ],
)
def test_a_model_of_no_weight_changes_no_average(rival, seed):
    data, new = simulated(200, seed), simulated(9, seed).assign(x=np.linspace(-4, 6, 9), z=40.0)
    leaders = ["positive ~ x + g", glm("positive ~ x + g", "gamma", "log")]
    result = compare([*leaders, rival], data, R=0)
    assert result.table["weight"].iloc[-1] < 1e-12
    pd.testing.assert_frame_equal(result.predict(new), compare(leaders, data, R=0).predict(new))


def test_a_model_of_no_weight_changes_no_averaged_coefficient():
    data, leaders = simulated(300), ["y ~ x + g", "y ~ x + g + z"]
    with_rival = compare([*leaders, "y ~ 0 + g + scale(z)"], data, R=0).averaged_coefficients()
    without = compare(leaders, data, R=0).averaged_coefficients()
    pd.testing.assert_frame_equal(with_rival.loc[without.index], without)


@pytest.mark.parametrize("level", [0.5, 0.95, 0.999])
@pytest.mark.parametrize("rows", [13, 9])
def test_limits_of_linear_models_average_their_tail_areas(level, rows):
    data, new = cement()[:rows], pd.DataFrame({"x1": [10], "x2": [30], "x3": [5], "x4": [20]})
    result = compare(all_subsets("y ~ ."), data, R=0)
    fits = [smf.ols(name, data).fit() for name in result.table.index]
    own = [fit.get_prediction(new) for fit in fits]
    areas = [stats.t(p.df, p.predicted_mean[0], p.se_mean[0]).cdf for p in own]
    expected = [
        where_the_mean_tail_area_is(p, result.table["weight"], areas, (0, 300))
        for p in ((1 - level) / 2, (1 + level) / 2)
    ]
    assert result.predict(new, level)[LIMITS].iloc[0].tolist() == pytest.approx(expected, rel=1e-8)


@pytest.mark.filterwarnings("ignore:The InversePower link")
def test_each_glm_has_its_interval_on_the_scale_of_its_link(data):
    links = {"log": sm.families.links.Log(), "inverse": sm.families.links.InversePower()}
    result = compare({name: glm("positive ~ x", "gamma", name) for name in links}, data, R=0)
    areas = []
    for name in result.table.index:
        link = links[name]
        fit = smf.glm("positive ~ x", data, family=sm.families.Gamma(link)).fit(tol=1e-13)
        row, sign = np.array([1, 3.2]), 1 if name == "log" else -1
        own = stats.t(78, sign * (row @ fit.params), np.sqrt(row @ fit.cov_params() @ row))
        areas.append(lambda value, own=own, link=link, sign=sign: own.cdf(sign * link(value)))
    expected = [
        where_the_mean_tail_area_is(p, result.table["weight"], areas, (1, 50))
        for p in (0.025, 0.975)
    ]
    assert result.predict({"x": [3.2]})[LIMITS].iloc[0].tolist() == pytest.approx(expected, 1e-6)


def test_limits_stop_at_the_ends_of_the_family(data):
    candidates = [glm(f"count ~ {right}", "poisson", "identity") for right in ("x", "x + z")]
    found = compare(candidates, data, R=0).predict({"x": [0.75], "z": [0.0]}).iloc[0]
    assert found["lower"] == pytest.approx(0, abs=1e-300)
    assert found["upper"] > found["mean"] > 0
    trees = public("datasets", "trees")
    near_the_pole = [glm(f"Volume ~ {right}", "gamma") for right in ("Girth", "Girth + Height")]
    found = compare(near_the_pole, trees, R=0).predict({"Girth": [22.2], "Height": [85]}).iloc[0]
    assert 0 < found["lower"] < found["mean"] < found["upper"] == np.inf


def test_the_error_of_a_lognormal_mean_includes_that_of_sigma(data):
    result = compare(["positive ~ 1", "log(positive) ~ x"], data, R=0)
    fit = smf.ols("np.log(positive) ~ x", data).fit()
    own, variance = fit.get_prediction(pd.DataFrame({"x": [2.0]})), fit.ssr / 80
    mean = np.exp(own.predicted_mean[0] + variance / 2)
    found = result.replace(excluded=["positive ~ 1"]).predict({"x": [2.0]}).iloc[0]
    assert found["se"] == pytest.approx(mean * np.sqrt(own.se_mean[0] ** 2 + variance**2 / 156))
    # Zou and Donner's limits.
    reach = stats.t.ppf(0.975, 78) * own.se_mean[0]
    by_sigma = (fit.ssr / stats.chi2.ppf([0.975, 0.025], 78) - variance) / 2
    expected = mean * np.exp(np.sign(by_sigma) * np.hypot(reach, by_sigma))
    assert found[LIMITS].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("left", ["I(2 - 3 * y)", "scale(y)"])
def test_a_change_of_units_changes_no_interval(left, data):
    pd.testing.assert_frame_equal(
        compare(["y ~ x", f"{left} ~ x + z"], data, R=0).predict(data),
        compare(["y ~ x", "y ~ x + z"], data, R=0).predict(data),
    )


def test_an_impossible_mean_is_refused():
    trees, new = public("datasets", "trees"), pd.DataFrame({"Girth": [12, 25]}, ["oak", "giant"])
    result = compare({"gamma": glm("Volume ~ Girth", "gamma")}, trees, R=0)
    for predicting in (result, result["gamma"], result.bootstrap(50)):
        with pytest.raises(NbselectError, match=r"impossible mean at row giant"):
            predicting.predict(new)
    assert result["gamma"].predict(new[:1]).iloc[0] == pytest.approx(22.6, abs=1)


@pytest.mark.parametrize(
    ("formula", "family", "link", "x"),
    [
        ("count ~ x", "poisson", "identity", -5),
        ("count ~ x", "poisson", "sqrt", -9),
        ("yes ~ x", "binomial", "log", 40),
        ("yes ~ x", "binomial", "identity", -40),
        ("positive ~ x", "inverse_gaussian", None, 9),
        ("positive ~ x", "gaussian", "inverse", 9),
    ],
)
def test_every_link_that_can_leave_its_range(formula, family, link, x, data):
    for candidates in ([glm(formula, family, link)], all_subsets(glm(formula, family, link))):
        with pytest.raises(NbselectError, match="impossible mean at row 1"):
            compare(candidates, data, R=0).predict({"x": [2, x]})


def test_an_infinite_mean_is_named():
    fans = public("survival", "genfan")
    models = {dist: aft("Surv(hours, status) ~ 1", dist) for dist in ("weibull", "gengamma")}
    result = compare(models, fans, R=0)
    assert result["gengamma"].predict(fans[:1]).iloc[0] == np.inf
    with pytest.raises(NbselectError, match=r"'gengamma', of weight .* infinite"):
        result.predict(fans[:1])


def test_blocks_of_new_rows_and_a_sample_of_models_agree_with_the_whole(monkeypatch):
    result, new = compare(all_subsets("y ~ ."), noise(60, 11), R=0), noise(12, 11, seed=1)
    new.iloc[4:8, 0] = np.nan
    whole = result.predict(new)
    assert whole.isna().all(axis=1).tolist() == [False] * 4 + [True] * 4 + [False] * 4
    monkeypatch.setattr("nbselect.inference.averaging.new_rows._MOST_ROWS", 4)
    pd.testing.assert_frame_equal(result.predict(new), whole, rtol=1e-12)
    monkeypatch.setattr("nbselect.inference.averaging.ensemble.MOST_IN_LIMITS", 1000)
    assert (result.predict(new) - whole).abs().div(whole["se"], axis=0).max(axis=None) < 0.03


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_a_lognormal_mean_has_one_interval_however_it_is_written(level):
    data = simulated(25).assign(positive=lambda d: d["positive"] ** 3)
    logged = compare(["log(positive) ~ x", "positive ~ 1"], data, R=0, excluded=["positive ~ 1"])
    lifetimes = compare([aft("Surv(positive) ~ x", "lognormal")], data, R=0)
    one, other = (result.predict(data, level)[["mean", *LIMITS]] for result in (logged, lifetimes))
    pd.testing.assert_frame_equal(one, other, rtol=1e-6)


def test_a_model_of_no_weight_takes_no_standard_error_away():
    chicks, models = public("datasets", "ChickWeight"), ["weight ~ Time", "weight ~ factor(Chick)"]
    result = compare(models, chicks, groups="Chick", R=0)
    own = result[models[0]].coefficients["se"]
    pd.testing.assert_series_equal(result.averaged_coefficients()["se"][own.index], own)
