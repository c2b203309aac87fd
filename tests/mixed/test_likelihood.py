"""Likelihoods, predictions and folds of mixed models, against the dense formulas."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from nbselect import aft, compare, glm, lm
from tests.examples import sleepstudy
from tests.mixed import dense

DATA = dense.clustered()
LINEAR = lm("y ~ x + offset(z) + (x | g) + (1 | h)", weights="w")
# The left side, the family, the names of its shapes, and its log density.
FAMILIES = {
    "poisson": ("count", {}, [], lambda y, eta: stats.poisson.logpmf(y, np.exp(eta))),
    "negative_binomial": (
        "count",
        {},
        ["theta"],
        lambda y, eta, theta: stats.nbinom.logpmf(y, theta, theta / (theta + np.exp(eta))),
    ),
    "binomial": (
        "yes",
        {"link": "probit"},
        [],
        lambda y, eta: special.log_ndtr((2 * y - 1) * eta),
    ),
    "gamma": (
        "positive",
        {"link": "log"},
        ["shape"],
        lambda y, eta, shape: stats.gamma.logpdf(y, shape, scale=np.exp(eta) / shape),
    ),
    "beta": (
        "share",
        {},
        ["phi"],
        lambda y, eta, phi: stats.beta.logpdf(
            y, phi * special.expit(eta), phi * special.expit(-eta)
        ),
    ),
}


def test_a_linear_fit_equals_generalized_least_squares():
    fit, plain = compare({"m": LINEAR}, DATA, R=0)["m"], dense.Gaussian(DATA)
    assert fit.k == 7
    assert fit.loglik == pytest.approx(plain.loglik, abs=1e-6)
    np.testing.assert_allclose(fit.coefficients["estimate"], plain.beta, atol=1e-4)
    np.testing.assert_allclose(fit.coefficients["se"], np.sqrt(np.diag(plain.vcov)), rtol=1e-3)
    new = DATA.head(4).assign(g=[0, 1, 99, 99], h=[0, 99, 1, 99])
    np.testing.assert_allclose(fit.predict(new), plain.predict(new)[0], atol=1e-3)


@pytest.mark.parametrize("labels", [np.arange(150) % 3, DATA["g"] % 3], ids=["rows", "groups"])
def test_linear_folds_condition_on_known_groups_and_integrate_over_others(labels):
    plain = [dense.Gaussian(DATA[labels != k]).predict(DATA[labels == k])[1] for k in range(3)]
    found = compare({"m": LINEAR}, DATA, folds=np.array([labels])).table.loc["m", "cv"]
    assert found == pytest.approx(-np.concatenate(plain).mean(), rel=1e-4)


def fitted(family, terms, nodes, data=DATA):
    left, options, shapes, density = FAMILIES[family]
    candidate = glm(f"{left} ~ x + {terms}", family, **options)
    fit = compare({"m": candidate}, data, R=0, quadrature=nodes)["m"]
    return fit, fit.parameters[shapes].to_numpy(), left, density


def assert_peak(function, at, height):
    assert function(at) == pytest.approx(height, abs=2e-5)
    assert np.abs(optimize.approx_fprime(at, function, 1e-4)).max() < 0.05


@pytest.mark.parametrize("family", FAMILIES)
def test_laplace_with_crossed_groups(family):
    fit, shapes, left, density = fitted(family, "(1 | g) + (1 | h)", 1)
    columns = [dense.indicators(DATA[name], DATA[name].unique()) for name in "gh"]

    def loglik(at):
        z = np.hstack([at[2] * columns[0], at[3] * columns[1]])
        y = DATA[left].to_numpy()
        return dense.laplace(lambda eta: density(y, eta, *at[4:]), dense.line(DATA) @ at[:2], z)

    sd = [fit.variance_components.loc[(name, "(Intercept)"), "sd"] for name in "gh"]
    assert_peak(loglik, np.concatenate([fit.coefficients["estimate"], sd, shapes]), fit.loglik)


@pytest.mark.parametrize("family", FAMILIES)
def test_quadrature_gives_the_integral(family):
    fit, shapes, left, density = fitted(family, "(1 | g)", 25)

    def loglik(at):
        y, eta = DATA[left].to_numpy(), dense.line(DATA) @ at[:2]
        return dense.integrated(lambda eta: density(y, eta, *at[3:]), eta, at[2], DATA["g"])

    sd = fit.variance_components["sd"].iloc[:1]
    assert_peak(loglik, np.concatenate([fit.coefficients["estimate"], sd, shapes]), fit.loglik)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_new_groups_rows_are_integrated_in_each_fold(family):
    labels, scores = DATA["g"].to_numpy() % 3, []
    for k in range(3):
        fit, shapes, left, density = fitted(family, "(1 | g)", 1, DATA[labels != k])
        held = DATA[labels == k]
        eta = dense.line(held) @ fit.coefficients["estimate"]
        nodes = eta + fit.variance_components["sd"].iloc[0] * dense.GRID
        logs = density(held[left].to_numpy(), nodes, *shapes) + dense.LOG_MASS
        scores += list(special.logsumexp(logs, axis=0))
    candidate = glm(f"{left} ~ x + (1 | g)", family, **FAMILIES[family][1])
    found = compare({"m": candidate}, DATA, folds=[labels], quadrature=1).table.loc["m", "cv"]
    assert found == pytest.approx(-np.mean(scores), rel=1e-4)


def test_a_new_groups_mean_is_not_that_of_a_zero_effect():
    fit = fitted("poisson", "(1 | g)", 1)[0]
    variance = fit.variance_components["variance"].iloc[0]
    expected = np.exp(fit.coefficients["estimate"].sum() + variance / 2)
    assert fit.predict({"x": [1.0], "g": [99]}).item() == pytest.approx(expected)
    assert fit.predict({"x": [1.0]}).item() == pytest.approx(expected)


def test_ordinal_probabilities_are_integrated_over_a_new_group():
    result = compare({"m": glm("rating ~ x + (1 | g)", "ordinal")}, DATA, R=0)
    *thresholds, slope = result["m"].coefficients["estimate"]
    eta = slope + result["m"].variance_components["sd"].iloc[0] * dense.GRID
    below = (special.expit(np.array(thresholds) - eta) * np.exp(dense.LOG_MASS)).sum(axis=0)
    expected = np.diff([0, *below, 1])
    np.testing.assert_allclose(result.predict({"x": [1.0]}).iloc[0], expected, rtol=1e-6)
    one = result.predict({"x": [1.0, np.nan]}, outcome=2)
    assert one["lower"][0] < one["mean"][0] == pytest.approx(expected[2])
    assert one.iloc[1].isna().all()


def test_a_lognormal_frailty_without_censoring_is_a_linear_mixed_model():
    both = {"aft": aft("positive ~ x + (1 | g)", "lognormal"), "lm": "log(positive) ~ x + (1 | g)"}
    table = compare(both, DATA, R=1).table
    assert np.ptp(table["loglik"]) < 1e-6
    assert np.ptp(table["cv"]) < 1e-4


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_variance_of_zero_is_the_fit_without_it(family):
    data = pd.DataFrame({"y": np.tile([1, 4, 2, 7, 3], 6), "g": np.arange(30) // 5})
    result = compare({"m": glm("y ~ (1 | g)", family), "flat": glm("y ~ 1", family)}, data)
    assert result["m"].loglik == pytest.approx(result["flat"].loglik, abs=1e-9)
    assert result["m"].k == result["flat"].k + 1
    assert "Singular" in result.table.loc["m", "note"]
    assert result.table.loc["m", "weight"] > 0


def test_small_binary_clusters_get_quadrature():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(600) // 2, "x": rng.normal(size=600)})
    data["y"] = 1 * (data["x"] + rng.normal(0, 3, 300)[data["g"]] > rng.logistic(size=600))
    candidates = {"m": glm("y ~ x + (1 | g)", "binomial")}
    automatic, exact, rough = (
        compare(candidates, data, R=0, quadrature=nodes) for nodes in ("auto", 100, 1)
    )
    assert automatic["m"].loglik == pytest.approx(exact["m"].loglik, abs=0.01)
    assert abs(rough["m"].loglik - exact["m"].loglik) > 0.5
    assert any("quadrature" in note for note in automatic.notes)


def test_reporting_agrees_with_lmertest_and_mumin():
    fit = compare({"m": "Reaction ~ Days + (Days | Subject)"}, sleepstudy(), R=0)["m"].reml()
    assert fit.loglik == pytest.approx(-871.8141, abs=1e-4)
    np.testing.assert_allclose(fit.coefficients["se"], [6.8246, 1.5458], rtol=1e-4)
    np.testing.assert_allclose(fit.coefficients["df"], 17, rtol=1e-3)
    np.testing.assert_allclose(fit.variance_components["sd"], [24.741, 5.922, 25.592], rtol=1e-4)
    np.testing.assert_allclose(fit.random_effects["Subject"].iloc[0], [2.2586, 9.199], rtol=1e-3)
    shares = fit.statistics[["r2_marginal", "r2_conditional"]]
    np.testing.assert_allclose(shares, [0.27865, 0.79922], rtol=1e-3)


def test_a_pooled_fit_that_runs_away_does_not_hold_the_mixed_one():
    """The maximum of `dense.integrated`. Without the groups, the mean runs to infinity."""
    candidate = glm("positive ~ x + (1 | g)", "inverse_gaussian", "log")
    fit = compare({"m": candidate}, DATA, R=0, quadrature=100)["m"]
    assert fit.loglik == pytest.approx(-262.483, abs=0.02)
