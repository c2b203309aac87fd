"""Every other feature, small and large. All are timed whole, from the DataFrame."""

import io
from itertools import combinations, islice

import numpy as np
import pandas as pd
import statsmodels.api as sm
from matplotlib.figure import Figure
from scipy import stats
from scipy.optimize import curve_fit
from sklearn.linear_model import (
    GammaRegressor,
    LogisticRegression,
)

from benchmarks.timing import Race, in_python, in_r
from benchmarks.workloads import formula, loop_cv, names, regression, scikit_cv
from nbselect import aft, compare, glm, nls
from tests.examples import fold_labels


def _race(title, candidate, data, folds, peers, rtol=1e-5, **options):
    def ours():
        return compare({"m": candidate}, data, folds=folds, **options).table["cv"]

    return Race(title, ours, ours, peers, rtol=rtol)


def _arrays(data, p, response):
    return data[names(p)].to_numpy(), data[response].to_numpy()


def _curve(n, folds, title):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 10, n)
    y = 1 + 4 * np.exp(-0.4 * x) + rng.normal(0, 0.3, n)

    def decay(x, a, b, c):
        return a + b * np.exp(-c * x)

    def errors(train, test):
        return (
            y[test] - decay(x[test], *curve_fit(decay, x[train], y[train], [1, 3, 0.5])[0])
        ) ** 2

    model = nls("y ~ a + b * exp(-c * x)", {"a": 1, "b": 3, "c": 0.5})
    return _race(
        title,
        model,
        pd.DataFrame({"x": x, "y": y}),
        folds,
        {"`curve_fit`": in_python(lambda: loop_cv(errors, folds))},
    )


def _one_out_linear(n):
    data = regression(n, 10)

    def peer():
        fit = sm.OLS(data["y"], sm.add_constant(data[names(10)])).fit()
        return np.mean(fit.get_influence().resid_press ** 2)

    def ours():
        return compare([formula("y", 10)], data, K="loo").table["cv"]

    return Race(
        f"Leave-one-out, linear, n={n:,}", ours, ours, {"statsmodels' closed form": in_python(peer)}
    )


def _one_out(n):
    data, folds = regression(n, 4), np.arange(n)[None]
    x, y = _arrays(data, 4, "yes")

    def errors(train, test):
        fit = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8).fit(
            x[train], y[train]
        )
        return -np.log(fit.predict_proba(x[test])[:, y[test][0]])

    yield _race(
        f"Leave-one-out, logistic, n={n:,}",
        glm(formula("yes", 4), "binomial"),
        data,
        folds,
        {"scikit-learn": in_python(lambda: loop_cv(errors, folds))},
    )
    yield _race(
        f"Leave-one-out, Weibull, n={n:,}",
        aft(formula("Surv(time, event)", 4), "weibull"),
        data,
        folds,
        {"R `survreg`": in_r("weibull", data, folds)},
    )
    yield _curve(n, folds, f"Leave-one-out, `nls`, n={n:,}")


def leave_one_out():
    yield from map(_one_out_linear, (200, 100_000))
    for n in (100, 1500):
        yield from _one_out(n)


def _families(n, R):
    data, folds = regression(n, 4), fold_labels(n, 5, R)
    size = f"n={n:,}, K=5, R={R}"
    model = GammaRegressor(alpha=0, solver="newton-cholesky", tol=1e-8)
    peer = in_python(lambda: scikit_cv(model, *_arrays(data, 4, "positive"), folds))
    yield _race(
        f"Gamma GLM, {size}",
        glm(formula("positive", 4), "gamma", "log"),
        data,
        folds,
        {"scikit-learn": peer},
        loss="mse",
    )

    x, y = sm.add_constant(data[names(4)].to_numpy()), data["clumped"].to_numpy()

    def errors(train, test):
        params = sm.NegativeBinomial(y[train], x[train]).fit(disp=0, maxiter=200).params
        return -stats.nbinom.logpmf(
            y[test], 1 / params[-1], 1 / (1 + params[-1] * np.exp(x[test] @ params[:-1]))
        )

    peers = {
        "statsmodels": in_python(lambda: loop_cv(errors, folds)),
        "R `glm.nb`": in_r("negative_binomial", data, folds),
    }
    yield _race(
        f"Negative binomial, {size}",
        glm(formula("clumped", 4), "negative_binomial"),
        data,
        folds,
        peers,
    )
    yield _race(
        f"Censored generalized gamma, {size}",
        aft(formula("Surv(time, event)", 4), "gengamma"),
        data,
        folds,
        {"flexsurv": in_r("gengamma", data, folds)},
        1e-3,
    )


def families():
    yield from _families(200, 25)
    yield from _families(20_000, 2)


def nonlinear():
    yield _curve(10_000, fold_labels(10_000, 5, 25), "`nls`, n=10,000, K=5, R=25")


def many_candidates():
    data = regression(1000, 8)
    subsets = list(
        islice((set(c) for size in range(1, 9) for c in combinations(names(8), size)), 200)
    )

    def peer():
        fits = [sm.OLS(data["y"], sm.add_constant(data[sorted(own)])).fit() for own in subsets]
        return sorted(
            fits[b].compare_f_test(fits[a])[0]
            for a, b in combinations(range(200), 2)
            if subsets[a] < subsets[b]
        )

    def ours():
        result = compare([f"y ~ {' + '.join(sorted(own))}" for own in subsets], data, R=0)
        return len(result.table) and np.sort(result.tests["F"])

    yield Race(
        "200 listed candidates and their tests, n=1,000, R=0",
        ours,
        ours,
        {"statsmodels, told the pairs": in_python(peer)},
    )


def fitted_results():
    data, folds = regression(1000, 6), fold_labels(1000, 5, 25)
    x, y = sm.add_constant(data[names(6)].to_numpy()), data["yes"].to_numpy()

    def errors(train, test):
        return -sm.Probit(y[test], x[test]).loglikeobs(
            sm.Probit(y[train], x[train]).fit(disp=0).params
        )

    yield _race(
        "A statsmodels Probit result, n=1,000, K=5, R=25",
        sm.Probit(y, x).fit(disp=0),
        None,
        folds,
        {"statsmodels": in_python(lambda: loop_cv(errors, folds))},
    )


def _prediction(n):
    data, new = regression(1000, 8), regression(n, 8, seed=1)
    formulas = [formula("clumped", p) for p in (5, 6, 7, 8)]
    result = compare([glm(text, "poisson") for text in formulas], data, R=0)
    fits = [
        sm.GLM.from_formula(text, data, family=sm.families.Poisson()).fit() for text in formulas
    ]
    weights = result.table["weight"][formulas].to_numpy()

    def peer():
        means, errors = np.swapaxes(
            [(p.predicted_mean, p.se_mean) for p in (f.get_prediction(new) for f in fits)], 0, 1
        )
        return np.sqrt(weights @ (errors**2 + (means - weights @ means) ** 2))

    return Race(
        f"Averaged prediction, 4 GLMs, {n:,} new rows",
        lambda: result.predict(new),
        lambda: result.predict(new)["se"],
        {"statsmodels": in_python(peer)},
        rtol=1e-4,
    )


def prediction():
    yield from map(_prediction, (10, 200_000))


def _plots(n):
    data = regression(n, 4)
    result, fit = (
        compare({"m": formula("y", 4)}, data, R=0),
        sm.OLS.from_formula(formula("y", 4), data).fit(),
    )

    def peer():
        figure, influence = Figure((6.5, 5.2), layout="constrained"), fit.get_influence()
        axes, standardized = figure.subplots(2, 2).ravel(), influence.resid_studentized_internal
        axes[0].plot(fit.fittedvalues, fit.resid, ".")
        stats.probplot(standardized, plot=axes[1])
        axes[2].plot(fit.fittedvalues, np.sqrt(np.abs(standardized)), ".")
        axes[3].plot(influence.hat_matrix_diag, standardized, ".")
        figure.savefig(io.BytesIO(), format="png")
        return standardized

    def ours():
        result.plot("residuals").savefig(io.BytesIO(), format="png")

    return Race(
        f"Four residual plots to PNG, n={n:,}",
        ours,
        lambda: result["m"].diagnostics["standardized"],
        {"matplotlib": in_python(peer)},
    )


def plots():
    yield from map(_plots, (200, 500_000))
