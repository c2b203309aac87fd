"""Aliasing, separation, limits and failures."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from nbselect import NbselectError, aft, compare, glm, lm, nls
from tests.examples import DISTRIBUTIONS, fold_labels, simulated


def row(candidate, data, **options):
    return compare({"m": candidate}, data, **{"R": 0} | options).table.loc["m"]


def test_aliased_columns_are_named_and_not_counted(data):
    result = compare({"m": "y ~ x + I(2 * x) + z", "plain": "y ~ x + z"}, data)
    assert result.table["k"].tolist() == [4, 4]
    assert "I(2 * x)" in result.table.loc["m", "note"]
    assert result["m"].coefficients.loc["I(2 * x)"].isna().all()
    assert result.table.loc["m", "cv"] == pytest.approx(result.table.loc["plain", "cv"])
    assert result.tests.empty


def test_a_difference_of_large_columns_is_aliased(data):
    data = data.assign(start=1.7e9 + 1e5 * data["z"], end=lambda d: d["start"] + 60 * d["x"])
    assert row("y ~ start + end + I(end - start)", data)["k"] == 4


def test_a_prediction_that_hinges_on_an_aliased_column_is_missing(data):
    fit = compare({"m": "y ~ x + double"}, data.assign(double=2 * data["x"]), R=0)["m"]
    assert fit.predict({"x": [1, 1], "double": [2, 3]}).isna().tolist() == [False, True]


def test_separation_keeps_the_limiting_likelihood(data):
    data.loc[data["g"] == "c", "count"] = 0
    result = compare({"m": glm("count ~ g", "poisson"), "null": glm("count ~ 1", "poisson")}, data)
    means = data.groupby("g")["count"].transform("mean")
    assert result["m"].loglik == pytest.approx(
        stats.poisson.logpmf(data["count"], means).sum(), abs=1e-7
    )
    assert result.table.loc["m", "weight"] > 0.99
    assert "Separation" in result.table.loc["m", "note"]
    assert result["m"].coefficients["se"].isna().tolist() == [False, False, True]


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
def test_complete_separation(link, data):
    fit = compare(
        {"m": glm("I(x > 2) ~ far", "binomial", link)}, data.assign(far=data["x"] * 1e6), R=0
    )["m"]
    assert fit.loglik == pytest.approx(0, abs=1e-6)
    assert fit.coefficients["se"].isna().all()


def test_a_separated_fold_makes_log_loss_infinite_and_auto_falls_back(data):
    data.loc[data["g"] == "c", "yes"] = 0
    data.loc[data.index[data["g"] == "c"][0], "yes"] = 1
    result = compare(
        {"m": glm("yes ~ g", "binomial"), "null": glm("yes ~ 1", "binomial")}, data, loss="log"
    )
    assert result.table.loc["m", "cv"] == np.inf
    assert "separation" in result.table.loc["m", "note"]
    automatic = result.replace(loss="auto")
    assert automatic.loss == "mse"
    assert np.isfinite(automatic.table["cv"]).all()
    assert any("infinite" in note for note in automatic.notes)


def test_an_outlying_predictor_is_not_separation(data):
    data.loc[0, ["x", "yes"]] = 1e7, 1
    assert row(glm("yes ~ x", "binomial"), data)["note"] == ""


def test_negative_binomial_at_its_poisson_limit(data):
    result = compare(
        {
            f: glm("successes ~ offset(log(trials)) + x", f)
            for f in ("poisson", "negative_binomial")
        },
        data,
    )
    poisson, limit = (result.table.loc[name] for name in ("poisson", "negative_binomial"))
    assert limit["k"] == poisson["k"] + 1
    assert limit[["loglik", "cv"]].tolist() == pytest.approx(
        poisson[["loglik", "cv"]].tolist(), abs=1e-8
    )
    assert "Poisson" in limit["note"]
    assert result.tests[["boundary", "p_value"]].to_numpy().tolist() == [[True, 1]]


def test_generalized_gamma_at_its_limit_is_the_power_function_distribution():
    times = np.random.default_rng(3).uniform(size=40) * 7
    shape = 1 / np.log(times.max() / times).mean()
    found = row(aft("Surv(t) ~ 1", "gengamma"), {"t": times})
    assert found["loglik"] == pytest.approx(
        stats.powerlaw.logpdf(times, shape, scale=times.max()).sum(), abs=1e-5
    )
    assert "infinity" in found["note"]


def test_generalized_gamma_is_smooth_through_the_lognormal():
    from nbselect.families.lifetimes import GeneralizedGamma
    from nbselect.families.wrappers import Censored
    from nbselect.formula.response import Response

    y = Response("t", np.exp([-3.0, -0.5, 0.4, 3.0] * 2), events=np.repeat([True, False], 4))
    q = np.array([-0.0101, -0.0099, 0.0099, 0.0101, 0.3])[:, None]
    with np.errstate(all="ignore"):
        found, at_zero = (
            Censored(GeneralizedGamma()).logpdf(
                y, np.zeros((len(v), 8)), np.hstack([np.log(np.hypot(1, v)), np.arcsinh(v)])
            )
            for v in (q, 0 * q)
        )
    scaled, sign = np.exp(q * np.log(y.values[4:])) / q**2, q > 0
    tails = np.where(sign, stats.gamma.logsf(scaled, q**-2), stats.gamma.logcdf(scaled, q**-2))
    np.testing.assert_allclose(found[:, 4:], tails, rtol=1e-8)
    np.testing.assert_allclose(
        at_zero[0], [*stats.lognorm.logpdf(y.values[:4], 1), *stats.lognorm.logsf(y.values[4:], 1)]
    )


def test_a_maximum_at_a_mean_of_zero():
    data = pd.DataFrame({"x": np.arange(8.0), "y": [0, 0, 0, 1, 3, 5, 8, 9]})
    slope = data["y"].sum() / data["x"].sum()
    expected = stats.poisson.logpmf(data["y"], slope * data["x"]).sum()
    assert row(glm("y ~ x", "poisson", "identity"), data)["loglik"] == pytest.approx(
        expected, abs=1e-7
    )


def test_default_link_gamma_on_very_skewed_times():
    rng = np.random.default_rng(0)
    voltage = np.repeat(np.arange(26.0, 40, 2), 10)
    time = np.exp(21 - 0.55 * voltage) * rng.weibull(0.8, 70)
    fit = compare({"m": glm("time ~ voltage", "gamma")}, {"time": time, "voltage": voltage}, R=0)[
        "m"
    ]
    # The score equations of a canonical link.
    assert fit.fitted.sum() == pytest.approx(time.sum(), rel=1e-8)
    assert fit.fitted @ voltage == pytest.approx(time @ voltage, rel=1e-8)


@pytest.mark.parametrize("seed", range(6))
def test_no_model_falls_below_one_nested_in_it(seed):
    data = simulated(20, seed)
    candidates = {
        (d, f): aft(f"Surv(time, event) ~ {f}", d) for d in DISTRIBUTIONS for f in ("x", "x + z")
    }
    result = compare(candidates, data, R=0)
    loglik = result.table["loglik"]
    assert loglik.notna().all()
    assert (
        loglik[result.tests["full"]].to_numpy() >= loglik[result.tests["reduced"]].to_numpy()
    ).all()


@pytest.mark.parametrize(
    ("candidate", "reason"),
    [
        ("y ~ poly(x, 5)", "No residual degrees of freedom"),
        ("y ~ copy", "exactly"),
        (nls("y ~ log(x - a)", {"a": 9}), "undefined at the start"),
        (nls("y ~ a * exp(-b * x)", {"a": 1, "b": 900}, {"b": (800, None)}), "no effect"),
    ],
)
def test_a_failed_fit_keeps_its_row_and_sorts_last(candidate, reason):
    data = simulated(6).assign(copy=lambda d: 3 * d["y"] + 1)
    result = compare({"bad": candidate, "good": "y ~ x"}, data, K=3)
    assert result.table.index.tolist() == ["good", "bad"]
    assert result.table["weight"].tolist()[0] == 1
    assert result.table.loc["bad", ["delta", "weight", "cv"]].isna().all()
    assert reason in result.table.loc["bad", "note"]
    assert result.tests.empty
    with pytest.raises(NbselectError, match="has no fit"):
        _ = result["bad"].coefficients


def test_undefined_aicc():
    result = compare({"big": "y ~ poly(x, 3)", "small": "y ~ x"}, simulated(6), R=0)
    assert result.table.loc["big", ["AICc", "delta", "weight"]].isna().all()
    assert "undefined" in result.table.loc["big", "note"]
    assert result.replace(criterion="AIC").table["weight"].notna().all()


def test_a_failed_fold_is_never_averaged_away(data, monkeypatch):
    from nbselect.solvers import peaks
    from nbselect.solvers.solution import Stop

    solve = peaks.solve

    def one_fails(*arguments):
        solution = solve(*arguments)
        solution.stop[3:4] = Stop.EXHAUSTED
        return solution

    monkeypatch.setattr(peaks, "solve", one_fails)
    found = row(glm("count ~ x", "poisson"), data, R=2)
    assert np.isnan(found["cv"])
    assert "failed in 1 of 10" in found["note"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("trouble", ["leverage", "outlier", "collinear"])
@pytest.mark.parametrize("K", [4, 30])
def test_fast_linear_cv_survives(trouble, seed, K):
    data = simulated(30, seed)
    if trouble == "collinear":
        data["z"] = data["x"] + 1e-7 * data["z"]
    else:
        data.loc[3, "x" if trouble == "leverage" else "y"] = 1e7
    folds, matrix = fold_labels(30, K, 1, seed), np.column_stack([np.ones(30), data[["x", "z"]]])
    densities = np.zeros(30)
    for held in folds[0] == np.arange(K)[:, None]:
        q, r = np.linalg.qr(matrix[~held])
        errors = data["y"] - matrix @ np.linalg.solve(r, q.T @ data["y"][~held])
        densities[held] = stats.norm.logpdf(
            errors[held], scale=np.sqrt(np.mean(errors[~held] ** 2))
        )
    assert row(lm("y ~ x + z"), data, R=1, folds=folds, loss="log")["cv"] == pytest.approx(
        -densities.mean(), rel=1e-6
    )


def test_fast_glm_cv_survives_high_leverage(data):
    data.loc[0, ["x", "yes"]] = 1e5, 1
    folds, losses = fold_labels(len(data), R=1), []
    for held in folds[0] == np.arange(4)[:, None]:
        x, y = data["x"][~held], data["yes"][~held]

        def score(at, x=x, y=y):
            errors = y - stats.logistic.cdf(at[0] + at[1] * x)
            return [errors.sum(), errors @ x]

        a, b = optimize.fsolve(score, [-1, 0.5], xtol=1e-12)
        losses += list((data["yes"][held] - stats.logistic.cdf(a + b * data["x"][held])) ** 2)
    assert row(glm("yes ~ x", "binomial"), data, R=1, folds=folds, loss="mse")[
        "cv"
    ] == pytest.approx(np.mean(losses), rel=1e-6)


def test_an_exact_fit_through_cancelling_terms_fails(data):
    data = data.assign(year=data["x"] + 2000, y=lambda d: (d["year"] - 2002) ** 2)
    assert "exactly" in row("y ~ year + I(year^2)", data)["note"]


def test_a_response_far_from_zero_keeps_its_digits():
    data = simulated(8000).round(3)
    assert row("I(y + 1e7) ~ x + z + g", data)["loglik"] == pytest.approx(
        row("y ~ x + z + g", data)["loglik"], abs=1e-5
    )
