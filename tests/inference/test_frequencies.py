"""A frequency table gives what its rows give."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import Ridge

from nbselect import NbselectError, aft, all_subsets, compare, estimator, glm, nls, stepwise
from tests.examples import fold_labels, public, simulated

CANDIDATES = {
    "continuous": [
        "positive ~ ns(x, 3) + g",
        "log(positive) ~ x",
        glm("positive ~ x", "gamma", "log", "w"),
        nls("positive ~ a * x^b", {"a": 1, "b": 1}),
        estimator(Ridge(), "positive ~ x + z"),
    ],
    "counts": [glm("clumped ~ x", "poisson"), glm("clumped ~ x + g", "negative_binomial")],
    "grouped binomial": [
        glm(f"cbind(successes, trials) ~ {r}", "binomial") for r in ("x", "x + z")
    ],
    "lifetimes": [aft("Surv(time, event) ~ x", dist) for dist in ("exponential", "weibull")],
    "all subsets": all_subsets("y ~ x + z + g"),
    "stepwise": stepwise(glm("yes ~ x + z", "binomial")),
}


def rows_of(table, column):
    return table.loc[table.index.repeat(table[column])].reset_index(drop=True)


def assert_alike(table, rows, new):
    assert (table.n, table.c_hat) == (rows.n, pytest.approx(rows.c_hat))
    for read in (
        lambda r: r.table.drop(columns="note").reset_index(drop=True),
        lambda r: r.tests.select_dtypes(float),
        lambda r: r.predict(new),
        lambda r: r.bootstrap(20).predict(new),
    ):
        pd.testing.assert_frame_equal(read(table), read(rows), rtol=1e-7)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("options", [{}, {"groups": "site"}, {"strata": "g"}], ids=str)
@pytest.mark.parametrize("candidates", CANDIDATES.values(), ids=CANDIDATES)
def test_a_table_equals_its_rows(candidates, options, seed):
    data = simulated(60, seed).assign(n=np.random.default_rng(seed).integers(0, 5, 60))
    table = compare(candidates, data, frequency="n", R=2, **options)
    assert_alike(table, compare(candidates, rows_of(data, "n"), R=2, **options), data.head())
    fit = table[table.table.index[0]]
    assert fit.diagnostics.index.tolist() == data.index[data["n"] > 0].tolist()
    np.testing.assert_allclose(fit.fitted, fit.predict(data[data["n"] > 0]))


def test_whole_weights_on_the_titanic_are_its_passengers():
    titanic = public("datasets", "Titanic")
    formulas = ["Survived ~ Class + Sex + Age", "Survived ~ Class * Sex + Age"]
    table = compare([glm(f, "binomial", weights="Freq") for f in formulas], titanic, R=3)
    rows = compare([glm(f, "binomial") for f in formulas], rows_of(titanic, "Freq"), R=3)
    assert_alike(table, rows, titanic.head())
    assert table.n == 2201
    assert table.table.loc[formulas[0], "AIC"] == pytest.approx(2222.061, abs=1e-3)  # R
    twice = compare([glm(formulas[0], "binomial", weights="Freq")], titanic, frequency="Freq", R=0)
    assert twice.n == 2201


def test_tabulated_poisson_counts_are_not_overdispersed():
    counts = pd.Series(np.random.default_rng(0).poisson(3, 1000))
    table = counts.value_counts().rename_axis("y").reset_index(name="n")
    result = compare([glm("y ~ 1", "poisson", weights="n")], table, R=0)
    assert result.c_hat == pytest.approx(max(counts.var() / counts.mean(), 1))


@pytest.mark.parametrize(
    ("response", "family"),
    [("count", sm.families.Poisson()), ("yes", sm.families.Binomial()), ("y", None)],
)
def test_statsmodels_frequency_weights(response, family, data):
    data["n"] = data["trials"] - 3
    table = smf.glm(f"{response} ~ x", data, family=family, freq_weights=data["n"]).fit()
    rows = smf.glm(f"{response} ~ x", rows_of(data, "n"), family=family).fit()
    assert_alike(compare([table], R=2), compare([rows], R=2), data.head())


def test_supplied_folds_are_of_the_table(data):
    data["n"], folds = data["trials"] - 4, fold_labels(80)
    pd.testing.assert_frame_equal(
        compare(["y ~ x"], data, frequency="n", folds=folds).table,
        compare(["y ~ x"], rows_of(data, "n"), folds=np.repeat(folds, data["n"], axis=1)).table,
    )


def test_the_frequency_is_no_predictor(data):
    result = compare({"m": "y ~ ."}, data[["y", "x", "trials"]], frequency="trials", R=0)
    assert result["m"].coefficients.index.tolist() == ["(Intercept)", "x"]


@pytest.mark.parametrize(
    ("values", "message"),
    [(1.5, "is fractional"), (-1, "is negative"), ("many", "numeric"), (10**9, "Too many rows")],
)
def test_bad_frequencies(values, message, data):
    with pytest.raises(NbselectError, match=message):
        compare(["y ~ x"], data.assign(n=values), frequency="n")
