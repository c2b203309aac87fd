"""The calls that report a model. Each side starts from its fitted model."""

from functools import partial

import numpy as np
import statsmodels.api as sm

from benchmarks.timing import Race, in_python, in_r
from benchmarks.workloads import formula, regression
from nbselect import aft, compare, glm
from tests.examples import public

_r = partial(in_r, script="results.R")


def _fit(candidate, data):
    return compare({"m": candidate}, data, R=0)["m"]


def _race(title, call, peers, **options):
    return Race(title, call, call, peers, **options)


def effects():
    for n in (1000, 200_000):
        data = regression(n, 8)
        fit = _fit(glm(formula("yes", 8), "binomial"), data)
        theirs = sm.Logit.from_formula(formula("yes", 8), data).fit(disp=0)
        yield _race(
            f"Average slopes with errors, logistic, {n:,} rows",
            lambda fit=fit: fit.effects()["se"],
            {"statsmodels": in_python(lambda theirs=theirs: theirs.get_margeff().margeff_se)},
            rtol=1e-4,
        )


def limits_and_terms():
    for n in (1000, 50_000):
        data = regression(n, 8)
        fit = _fit(glm(formula("yes", 8), "binomial"), data)
        title = f"logistic, 8 predictors, {n:,} rows"
        yield _race(
            f"Profile limits, {title}",
            lambda fit=fit: np.exp(fit.confint()["upper"]),
            {"R confint": _r("profile_limits", data)},
            rtol=1e-3,
        )
        yield _race(
            f"Tests of type II, {title}",
            lambda fit=fit: fit.anova()["statistic"],
            {"car": _r("term_tests", data)},
            rtol=1e-4,
        )


def lifetime_quantiles():
    data = regression(2000, 8)
    fit = _fit(aft(formula("Surv(time, event)", 8), "weibull"), data)
    yield _race(
        "Five quantiles with errors, Weibull, 2,000 rows",
        lambda: fit.quantile([0.1, 0.25, 0.5, 0.75, 0.9], data)["se"].mean(),
        {"survival": _r("weibull_quantiles", data)},
        target=1,
        rtol=1e-4,
    )


def prediction_intervals():
    data, new = regression(1000, 8), regression(200_000, 8, seed=1)
    fit, theirs = _fit(formula("y", 8), data), sm.OLS.from_formula(formula("y", 8), data).fit()
    yield _race(
        "Prediction intervals, linear, 200,000 new rows",
        lambda: fit.predict(new, "prediction")["upper"],
        {"statsmodels": in_python(lambda: theirs.get_prediction(new).conf_int(obs=True)[:, 1])},
        target=2,
    )


def simulated_test():
    """The two sides draw their own data, so only the observed statistic is compared."""
    data = public("lme4", "sleepstudy")
    models = {"a": "Reaction ~ Days + (1 | Subject)", "b": "Reaction ~ Days + (Days | Subject)"}
    result = compare(models, data, R=0)
    yield _race(
        "Simulated test of a random slope, sleepstudy, 200 draws",
        lambda: result.simulated_test("a", "b", 200)["statistic"],
        {"lme4 refit": _r("simulated_slope", data)},
        target=30,
        rtol=1e-4,
    )
