"""Rootograms, calibration plots and densities, against SciPy's distributions and plain counting."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

from nbselect import NbselectError, aft, compare, estimator, glm
from nbselect.inference.diagnostics.calibration import calibration
from nbselect.inference.diagnostics.rootogram import CountBins
from tests.display.views import texts, view
from tests.examples import biochemists, lung, public, simulated


def layer(plot, label):
    (found,) = (each for each in plot["layers"] if each["label"] == label)
    return {key: np.array(found[key]) for key in ("x", "y", "lower", "upper") if key in found}


def plots(result, kind):
    return {p["title"]: p for p in view(result, "curves", kind=kind)["gallery"]["plots"]}


def test_a_rootogram_hangs_the_observed_from_the_expected():
    data = biochemists()
    models = {"poisson": glm("art ~ ment", "poisson"), "normal": "art ~ ment"}
    result = compare(models, data, R=0)
    drawn = plots(result, "rootogram")
    bars = layer(drawn["poisson"], "Observed")
    counts = np.arange(len(bars["x"]) - 1)[:, None]
    expected = stats.poisson.pmf(counts, result["poisson"].fitted.to_numpy()).sum(axis=1)
    assert bars["upper"] ** 2 == pytest.approx([*expected, 915 - expected.sum()], abs=0.01)
    observed = np.bincount(np.minimum(data.art, len(counts)))
    assert (bars["upper"] - bars["lower"]) ** 2 == pytest.approx(observed, abs=0.01)
    normal = stats.norm(result["normal"].fitted, result["normal"].parameters["sigma"])
    twos = (normal.cdf(2.5) - normal.cdf(1.5)).sum()
    assert layer(drawn["normal"], "Expected")["y"][2] ** 2 == pytest.approx(twos, abs=0.01)


def test_many_rows_are_stood_for_by_a_few():
    rng = np.random.default_rng(0)
    x = rng.normal(size=40_000)
    result = compare([glm("y ~ x", "poisson")], {"x": x, "y": rng.poisson(np.exp(x / 2))}, R=0)
    roots = layer(view(result, "model")["galleries"][0]["plots"][0], "Expected")["y"][:-1]
    means = result[next(iter(result))].fitted.to_numpy()
    exact = stats.poisson.pmf(np.arange(len(roots))[:, None], means).sum(axis=1)
    assert roots == pytest.approx(np.sqrt(exact), abs=0.1)


@pytest.mark.parametrize(("mean", "shape"), [(0.01, 1), (2, 0.2), (40, 0.5), (1e6, 300)])
def test_bins_are_few_and_hold_every_count(mean, shape):
    counts = np.random.default_rng(1).negative_binomial(shape, shape / (shape + mean), 500)
    bins = CountBins.of(counts.astype(float))
    assert 2 <= len(bins.labels) == len(bins.observed) <= 37
    assert bins.observed.sum() == 500
    if (counts == 0).any():
        assert (bins.labels[0], bins.observed[0]) == ("0", (counts == 0).sum())


def test_successes_have_a_rootogram_too():
    data = simulated()
    result = compare({"m": glm("cbind(successes, trials - successes) ~ x", "binomial")}, data, R=0)
    roots = layer(plots(result, "rootogram")["m"], "Expected")["y"]
    threes = stats.binom.pmf(3, data.trials, result["m"].fitted).sum()
    assert roots[3] ** 2 == pytest.approx(threes, abs=1e-3)


def test_calibration_has_wilsons_limits_and_keeps_ties_together():
    bins = calibration(np.repeat([0.2, 0.7], 50), (np.arange(100) % 50 < 12).astype(float))
    wilson = stats.binomtest(12, 50).proportion_ci(method="wilson")
    assert bins.predicted == pytest.approx([0.2, 0.7])
    assert (bins.lower[0], bins.upper[0]) == pytest.approx(wilson)


def test_a_classifier_is_calibrated_beside_a_glm():
    data = simulated(300)
    models = {"glm": glm("yes ~ x", "binomial"), "sk": estimator(LogisticRegression(), "yes ~ x")}
    result = compare(models, data, R=0)
    for name, plot in plots(result, "calibration").items():
        fitted = result[name].fitted
        deciles = pd.qcut(fitted, 10, labels=False)
        dots = layer(plot, "Observed")
        assert dots["x"] == pytest.approx(fitted.groupby(deciles).mean(), abs=1e-4)
        assert dots["y"] == pytest.approx(data.yes.groupby(deciles).mean(), abs=1e-4)
    assert "Fitted probability" in texts(result.plot("calibration"))


def test_with_no_predictor_the_fits_are_densities_on_one_scale():
    ozone = public("datasets", "airquality").Ozone.dropna()
    models = {"normal": "Ozone ~ 1", "log": "log(Ozone) ~ 1", "down": "I(-log(Ozone)) ~ 1"}
    result = compare(models, ozone.to_frame(), R=0)
    density, probability = view(result, "curves")["gallery"]["plots"]
    shape, _, scale = stats.lognorm.fit(ozone, floc=0)
    lognormal = stats.lognorm(shape, 0, scale)
    truths = {"normal": stats.norm(*stats.norm.fit(ozone)), "log": lognormal, "down": lognormal}
    for name, truth in truths.items():
        curve = layer(density, name)
        edges = np.linspace(ozone.min(), ozone.max(), len(curve["x"]) + 1)
        assert curve["y"] == pytest.approx(np.diff(truth.cdf(edges)) / np.diff(edges), abs=1e-6)
    bars = layer(density, "Observed")
    heights = np.histogram(ozone, len(bars["x"]), density=True)[0]
    assert bars["upper"] == pytest.approx(heights, abs=1e-6)
    assert probability["title"] == "Probability plot"
    assert texts(result.plot("fit")) == texts(result.plot("density"))


def test_a_probability_plot_of_censored_times_stands_on_kaplan_meier():
    data = lung()
    result = compare({"m": aft("Surv(time, status) ~ 1", "exponential")}, data, R=0)
    line = plots(result, "density")["Probability plot"]["layers"][-1]
    sample = stats.CensoredData.right_censored(data.time, data.status == 1)
    estimate = stats.ecdf(sample).cdf
    deaths = np.unique(data.time[data.status == 2])
    middle = (estimate.evaluate(deaths) + estimate.evaluate(deaths - 0.5)) / 2
    assert stats.norm.cdf(line["x"]) == pytest.approx(middle, abs=1e-4)
    rate = (data.status == 2).sum() / data.time.sum()
    assert stats.norm.cdf(line["y"]) == pytest.approx(-np.expm1(-rate * deaths), abs=1e-4)


def test_a_view_that_does_not_apply_says_what_it_needs():
    result = compare(["y ~ x"], simulated(), R=0)
    assert view(result, "curves", kind="rootogram")["kind"] == "curves"
    assert view(result, "model")["galleries"] == []
    with pytest.raises(NbselectError, match="needs a model of counts"):
        result.plot("rootogram")
