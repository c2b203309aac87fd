"""Seeded simulations: 95% intervals cover the true mean, and 5% tests reject a true null."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special, stats

from nbselect import aft, compare, glm, lm, nls

NEW = {"x": [0.8], "z": [0.5]}
ETA = 1 + 0.8 * 0.8


def family(name, link=None):
    return lambda right, data: glm(f"y ~ {right}", name, link)


def lifetimes(dist):
    return lambda right, data: aft(f"Surv(pmin(y, end), y <= end) ~ {right}", dist)


def curve(right, data):
    start = {"a": 1, "b": 1} | ({"c": 0} if "z" in right else {})
    return nls("y ~ a * exp(b * x)" + " + c * z" * ("z" in right), start)


def inflated(right, data):
    return sm.ZeroInflatedPoisson.from_formula(f"y ~ {right}", data).fit(disp=0, maxiter=0)


# A candidate for some right side, a response for the predictor, and its mean at ETA.
KINDS = {
    "lm": (lambda right, data: lm(f"y ~ {right}"), lambda rng, eta: rng.normal(eta), ETA),
    "gaussian log": (
        family("gaussian", "log"),
        lambda rng, eta: rng.normal(np.exp(eta)),
        np.exp(ETA),
    ),
    "gamma": (family("gamma"), lambda rng, eta: rng.gamma(4, 0.25 / eta), 1 / ETA),
    "inverse gaussian": (
        family("inverse_gaussian", "log"),
        lambda rng, eta: rng.wald(np.exp(eta), 30),
        np.exp(ETA),
    ),
    "poisson": (family("poisson"), lambda rng, eta: rng.poisson(np.exp(eta)), np.exp(ETA)),
    "negative binomial": (
        family("negative_binomial"),
        lambda rng, eta: rng.poisson(rng.gamma(2, np.exp(eta) / 2)),
        np.exp(ETA),
    ),
    "binomial": (
        family("binomial"),
        lambda rng, eta: rng.binomial(1, special.expit(eta - 1)),
        special.expit(ETA - 1),
    ),
    "nls": (curve, lambda rng, eta: rng.normal(np.exp(eta)), np.exp(ETA)),
    "exponential": (
        lifetimes("exponential"),
        lambda rng, eta: rng.exponential(np.exp(eta)),
        np.exp(ETA),
    ),
    "weibull": (
        lifetimes("weibull"),
        lambda rng, eta: np.exp(eta) * rng.weibull(2, len(eta)),
        np.exp(ETA) * special.gamma(1.5),
    ),
    "gamma lifetimes": (
        lifetimes("gamma"),
        lambda rng, eta: rng.gamma(3, np.exp(eta) / 3),
        np.exp(ETA),
    ),
    "gengamma": (
        lifetimes("gengamma"),
        lambda rng, eta: rng.gamma(3, np.exp(eta) / 3),
        np.exp(ETA),
    ),
    "lognormal": (
        lifetimes("lognormal"),
        lambda rng, eta: rng.lognormal(eta, 0.8),
        np.exp(ETA + 0.32),
    ),
    "loglogistic": (
        lifetimes("loglogistic"),
        lambda rng, eta: np.exp(rng.logistic(eta, 0.3)),
        np.exp(ETA) / np.sinc(0.3),
    ),
    "zero-inflated": (
        inflated,
        lambda rng, eta: rng.poisson(np.exp(eta)) * (rng.random(len(eta)) < 0.7),
        0.7 * np.exp(ETA),
    ),
    "hurdle": (
        lambda right, data: glm(f"y ~ {right}", "poisson", hurdle="~ x"),
        lambda rng, eta: (
            stats.poisson.isf(rng.random(len(eta)) * -np.expm1(-np.exp(eta - 1)), np.exp(eta - 1))
            * (rng.random(len(eta)) < special.expit(eta - 1))
        ),
        special.expit(ETA - 1) * np.exp(ETA - 1) / -np.expm1(-np.exp(ETA - 1)),
    ),
    "unequal variances": (
        lambda right, data: lm(f"y ~ {right}", dispersion="~ x"),
        lambda rng, eta: rng.normal(eta, np.exp(2 * eta)),
        ETA,
    ),
}


def covers(result, truth, level=0.95):
    lower, upper = result.predict(NEW, level)[["lower", "upper"]].iloc[0]
    return lower <= truth <= upper


def independent_rows(rng, n=100):
    return pd.DataFrame({"x": rng.random(n), "z": rng.normal(size=n), "end": rng.uniform(2, 30, n)})


def clustered_rows(rng):
    """20 groups of 20, with z and a part of the predictor constant within each."""
    site = np.arange(400) // 20
    data = independent_rows(rng, 400).assign(site=site, z=rng.normal(size=20)[site])
    return data, 1 + 0.8 * data["x"].to_numpy() + rng.normal(0, 0.5, 20)[site]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("candidate", "draw", "truth"), KINDS.values(), ids=KINDS)
def test_independent_rows(candidate, draw, truth):
    rng, outcomes = np.random.default_rng(1), []
    for _ in range(200):
        data = independent_rows(rng)
        data["y"] = draw(rng, 1 + 0.8 * data["x"].to_numpy())
        result = compare({right: candidate(right, data) for right in ("x", "x + z")}, data, R=0)
        outcomes.append([covers(result, truth), result.tests["p_value"][0] < 0.05])
    coverage, size = np.mean(outcomes, axis=0)
    assert 0.9 <= coverage < 0.995
    assert 0.01 < size <= 0.1


@pytest.mark.parametrize(("n", "level"), [(20, 0.95), (100, 0.95), (40, 0.8)])
def test_a_lognormal_mean_beside_a_linear_model(n, level):
    rng, covered = np.random.default_rng(2), []
    for _ in range(400):
        data = independent_rows(rng, n)
        data["y"] = rng.lognormal(1 + 0.8 * data["x"], 2)
        result = compare(["log(y) ~ x", "y ~ x"], data, R=0)
        covered.append(covers(result, np.exp(ETA + 2), level))
    assert np.mean(covered) == pytest.approx(level, abs=3 * np.sqrt(level * (1 - level) / 400))


@pytest.mark.parametrize("end", [np.inf, 30])
@pytest.mark.parametrize(
    ("dist", "draw", "factor"),
    [
        ("lognormal", lambda rng: rng.lognormal(0, 2, 20), np.exp(2)),
        ("weibull", lambda rng: rng.weibull(0.5, 20), 2),
        ("loglogistic", lambda rng: np.exp(rng.logistic(0, 0.6, 20)), 1 / np.sinc(0.6)),
    ],
)
def test_few_widely_spread_lifetimes(dist, draw, factor, end):
    rng, covered = np.random.default_rng(6), []
    for _ in range(300):
        data = independent_rows(rng, 20).assign(end=min(end, 1e300))
        data["y"] = np.exp(1 + 0.8 * data["x"]) * draw(rng)
        result = compare({"m": lifetimes(dist)("x", data)}, data, R=0)
        if np.isfinite(result["m"].predict(NEW)).all():
            covered.append(covers(result, np.exp(ETA) * factor))
    assert 0.91 < np.mean(covered) < 0.99


@pytest.mark.parametrize("name", ["lm", "poisson", "negative binomial", "nls", "weibull", "logged"])
def test_groups(name):
    candidate, draw, truth = KINDS.get(name) or (
        lambda right, data: lm(f"log(y) ~ {right}"),
        lambda rng, eta: rng.lognormal(eta),
        np.exp(ETA + 0.5),
    )
    rng, outcomes = np.random.default_rng(3), []
    for _ in range(200):
        data, eta = clustered_rows(rng)
        data = data.assign(y=draw(rng, eta), end=1e3)
        models = {right: candidate(right, data) for right in ("x", "x + z")}
        result = compare(
            models | ({"raw": "y ~ x"} if name == "logged" else {}), data, R=0, groups="site"
        )
        # The groups' effects raise a log-linked mean.
        marginal = truth if name == "lm" else truth * np.exp(0.125)
        outcomes.append([covers(result, marginal), result.tests["p_value_clustered"][0] < 0.05])
    coverage, size = np.mean(outcomes, axis=0)
    assert coverage >= 0.9
    assert 0.01 < size <= 0.1


def test_many_coefficients_tested_over_few_groups():
    rng, rejected = np.random.default_rng(4), []
    for _ in range(300):
        data, eta = clustered_rows(rng)
        data = data.assign(y=rng.normal(eta), g=rng.integers(10, size=400))
        tests = compare(["y ~ x", "y ~ x + factor(g)"], data, R=0, groups="site").tests
        rejected.append(tests["p_value_clustered"][0] < 0.05)
    assert 0.01 < np.mean(rejected) <= 0.1


@pytest.mark.filterwarnings("ignore")
def test_mixed_models():
    rng, outcomes = np.random.default_rng(5), []
    for _ in range(100):
        data, eta = clustered_rows(rng)
        data["y"] = rng.normal(eta)
        fits = [smf.mixedlm(f"y ~ {right}", data, groups="site").fit() for right in ("x", "x + z")]
        result = compare(fits, R=0)
        outcomes.append([covers(result, ETA), result.tests["p_value"][0] < 0.05])
    coverage, size = np.mean(outcomes, axis=0)
    assert coverage >= 0.9
    assert size <= 0.1
