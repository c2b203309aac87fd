"""What every kind of model must do. A new kind joins `KINDS`."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from nbselect import aft, compare, glm, lm, nls
from tests import plain
from tests.examples import DISTRIBUTIONS, fold_labels, simulated

links, families = sm.families.links, sm.families
GROUPED = "cbind(successes, trials - successes) ~ x + g"
BINOMIAL_LINKS = {
    "logit": links.Logit,
    "probit": links.Probit,
    "cloglog": links.CLogLog,
    "cauchit": links.Cauchy,
    "identity": links.Identity,
}


def positive(name, family, density, link, weights=None):
    return (
        glm("positive ~ x + g", name, link[0], weights),
        plain.dispersed("positive", family(link[1]()), density, weights),
        5,
    )


LOG, INVERSE, IDENTITY = (
    ("log", links.Log),
    ("inverse", links.InversePower),
    ("identity", links.Identity),
)
KINDS = {
    "lm": (lm("y ~ x + g"), plain.dispersed("y", families.Gaussian(), plain.normal), 5),
    "weighted lm": (
        lm("y ~ x + g", "w"),
        plain.dispersed("y", families.Gaussian(), plain.normal, "w"),
        5,
    ),
    "gaussian log": positive("gaussian", families.Gaussian, plain.normal, LOG, "w"),
    "gaussian inverse": positive("gaussian", families.Gaussian, plain.normal, INVERSE),
    "gamma": positive("gamma", families.Gamma, plain.gamma, INVERSE),
    "weighted gamma": positive("gamma", families.Gamma, plain.gamma, LOG, "w"),
    "gamma identity": positive("gamma", families.Gamma, plain.gamma, IDENTITY),
    "inverse gaussian": positive(
        "inverse_gaussian", families.InverseGaussian, plain.inverse_gaussian, LOG, "w"
    ),
    "poisson": (glm("count ~ x + g", "poisson"), plain.poisson(links.Log()), 4),
    "poisson sqrt": (glm("count ~ x + g", "poisson", "sqrt"), plain.poisson(links.Sqrt()), 4),
    "negative binomial": (glm("clumped ~ x + g", "negative_binomial"), plain.negative_binomial, 5),
    **{
        name: (glm(GROUPED, "binomial", name), plain.binomial(link()), 4)
        for name, link in BINOMIAL_LINKS.items()
    },
    **{
        f"{kind} {dist}": (
            aft(f"Surv({', '.join(filter(None, columns))}) ~ x + g", dist),
            plain.lifetime(dist, *columns),
            {"exponential": 4, "gengamma": 6}.get(dist, 5),
        )
        for dist in DISTRIBUTIONS
        for kind, columns in (("censored", ("time", "event")), ("uncensored", ("positive", None)))
    },
    "nls": (nls("y ~ a[g] * x^b", {"a": 1, "b": 1}), plain.power_curve, 5),
}
every_kind = pytest.mark.parametrize(("candidate", "refit", "k"), KINDS.values(), ids=KINDS)


@every_kind
def test_fit_is_the_maximum(candidate, refit, k, data):
    fit = compare({"m": candidate}, data, R=0)["m"]
    means, densities = refit(data)(data)
    assert fit.k == k
    assert fit.loglik == pytest.approx(np.sum(densities), abs=1e-6)
    np.testing.assert_allclose(fit.fitted, means, rtol=1e-5)
    np.testing.assert_allclose(fit.predict(data.tail(7)), fit.fitted.tail(7), rtol=1e-10)


@every_kind
def test_cross_validation_equals_refitting(candidate, refit, k):
    data = simulated(100, seed=1)
    folds = fold_labels(len(data), K=3, R=1)
    means, densities = plain.cross_validate(refit, data, folds)
    result = compare({"m": candidate}, data, folds=folds, loss="log")
    np.testing.assert_allclose(result.cv_repeats["m"], -densities.mean(axis=1), rtol=1e-6)
    if "event" not in candidate.formula:
        observed = result["m"].model.response.values
        expected = np.abs(means - observed).mean(axis=1)
        np.testing.assert_allclose(result.replace(loss="mae").cv_repeats["m"], expected, rtol=1e-5)


@every_kind
def test_a_resample_is_a_row_of_weights(candidate, refit, k, data):
    counts = np.random.default_rng(2).multinomial(len(data), np.full(len(data), 1 / len(data)), 2)
    with np.errstate(all="ignore"):
        refits = compare({"m": candidate}, data, R=0)["m"].model.refit(counts.astype(float))
    for drawn, loglik in zip(counts, refits.loglik, strict=True):
        repeated = data.loc[data.index.repeat(drawn)]
        assert loglik == pytest.approx(
            compare({"m": candidate}, repeated, R=0)["m"].loglik, abs=1e-6
        )


@pytest.mark.parametrize(
    "name",
    ["lm", "poisson", "negative binomial", "logit", "uncensored gamma", "censored gengamma", "nls"],
)
def test_residuals_of_a_sound_model_are_normal_and_unrelated_to_predictors(name):
    data = simulated(1500)
    residuals = compare({"m": KINDS[name][0]}, data, R=0)["m"].diagnostics["standardized"]
    assert stats.kstest(residuals, "norm").pvalue > 0.01
    assert abs(np.corrcoef(residuals, data["x"])[0, 1]) < 0.08


@pytest.mark.parametrize("name", ["lm", "weighted lm", "poisson", "weighted gamma", "nls"])
def test_leave_one_out_equals_refitting(name):
    data, (candidate, refit, _) = simulated(24), KINDS[name]
    densities = plain.cross_validate(refit, data, np.arange(24)[None])[1]
    found = compare({"m": candidate}, data, K="loo", loss="log").table.loc["m", "cv"]
    assert found == pytest.approx(-densities.mean(), rel=1e-6)


@every_kind
def test_the_shortcut_for_many_rows_equals_the_careful_solver(candidate, refit, k, monkeypatch):
    data = simulated(1200)
    quick = compare({"m": candidate}, data, R=2, loss="log").cv_repeats
    for module in ("generalized", "nonlinear"):
        monkeypatch.setattr(f"nbselect.models.{module}.worthwhile", lambda *_: False)
    np.testing.assert_allclose(
        quick, compare({"m": candidate}, data, R=2, loss="log").cv_repeats, rtol=1e-8
    )
