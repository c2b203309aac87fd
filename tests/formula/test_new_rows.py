"""A row's prediction depends on neither the other new rows nor later changes of the user's."""

import datetime
import functools
import math
import pickle

import cloudpickle
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.integrate import solve_ivp
from scipy.stats import rankdata, zscore  # noqa: F401
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from nbselect import NbselectError, aft, compare, estimator, glm, lm, nls
from nbselect.data.table import Table
from tests.examples import simulated

POWER = 2.0
SETTINGS = {"power": 2.0}


def fit(candidate, data):
    return compare({"m": candidate}, data, R=0)["m"]


def unit_range(x):
    return (x - x.min()) / np.ptp(x)


def middle(x):
    return (x.min() + x.max()) / 2


def within(x, g):
    return x - pd.Series(x).groupby(g).transform("mean").to_numpy()


def capped(x):
    return np.minimum(x, x.mean() + 3 * x.std())


def by_number(x):
    return math.log(x) if x > 2 else 0.0


def centred_line(x, a, b):
    return a + b * (x - x.mean())


def solved(x):
    return solve_ivp(lambda _, y: -y, (0, x[-1]), [1.0], t_eval=x, rtol=1e-9, atol=1e-12).y[0]


def growth(x, a, b):
    return a * np.exp(b * x)


KINDS = {
    "lm": lambda term, d: lm(f"y ~ {term} + g"),
    "glm": lambda term, d: glm(f"count ~ {term}:g", "poisson"),
    "offset": lambda term, d: glm(f"count ~ z + offset({term})", "poisson"),
    "aft": lambda term, d: aft(f"Surv(time, event) ~ {term}"),
    "nls": lambda term, d: nls(f"positive ~ growth({term}, a, b)", {"a": 3, "b": 0.1}),
    "estimator": lambda term, d: estimator(Ridge(), f"y ~ {term} + z"),
    "statsmodels": lambda term, d: smf.ols(f"y ~ {term} + g", d).fit(),
}
CARRIED = {
    "I(x - np.mean(x))": lambda new, x: new - x.mean(),
    "I((x - middle(x))**2)": lambda new, x: (new - middle(x)) ** 2,
    "I(x / np.quantile(x, 0.9))": lambda new, x: new / x.quantile(0.9),
    "np.sqrt(x)": lambda new, x: np.sqrt(new),
    "zscore(x)": lambda new, x: (new - x.mean()) / x.std(ddof=0),
    "unit_range(x)": lambda new, x: (new - x.min()) / np.ptp(x),
    "by_number(x)": lambda new, x: np.log(new) * (new > 2),
}
BEYOND_PATSY = ("zscore(x)", "unit_range(x)", "by_number(x)")


@pytest.mark.parametrize(
    ("kind", "term"),
    [(k, t) for k in KINDS for t in CARRIED if k != "statsmodels" or t not in BEYOND_PATSY],
)
def test_a_prediction_is_that_of_a_precomputed_column_in_any_company(kind, term, data):
    new = simulated(12, seed=1).assign(x=lambda d: d["x"] * 1.2)
    plain = data.assign(v=CARRIED[term](data["x"], data["x"]))
    expected = fit(KINDS[kind]("v", plain), plain).predict(
        new.assign(v=CARRIED[term](new["x"], data["x"]))
    )
    found, rng = fit(KINDS[kind](term, data), data), np.random.default_rng(0)
    for size in (1, 2, 5, 12):
        rows = rng.permutation(12)[:size]
        np.testing.assert_allclose(found.predict(new.iloc[rows]), expected.iloc[rows], rtol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("term", ["I(rankdata(x) / 80)", "within(x, g)", "np.log(np.cumsum(x))"])
def test_other_functions_of_all_the_rows_fit_but_do_not_predict(kind, term, data):
    data = data.assign(x=np.linspace(1, 3, 80))  # So that the ranks lie on a line.
    result = compare({"m": KINDS[kind](term, data)}, data, R=1)
    assert np.isfinite(result.table.loc["m", "cv"])
    for rows in (1, 80):
        with pytest.raises(NbselectError, match=r"(rankdata|within|cumsum).*the other rows"):
            result["m"].predict(data.head(rows))


def test_a_cap_that_only_a_new_row_reaches_is_found(data):
    found = fit("y ~ capped(x)", data)
    np.testing.assert_allclose(found.predict(data.head(3)), found.fitted.head(3))
    with pytest.raises(NbselectError, match=r"capped.*the other rows"):
        found.predict({"x": [50]})


@pytest.mark.parametrize("right", ["centred_line(x, a, b)", "a + x * b - np.mean(x * b)"])
def test_a_curve_that_centres_does_not_predict(right, data):
    with pytest.raises(NbselectError, match="the other rows"):
        fit(nls(f"y ~ {right}", {"a": 0, "b": 0}), data).predict(data.head(3))


def test_a_solver_that_wants_sorted_values_predicts(data):
    data = data.sort_values("x")
    np.testing.assert_allclose(
        fit("y ~ solved(x)", data).predict({"x": [1.5, 2]}),
        fit("y ~ exp(-x)", data).predict({"x": [1.5, 2]}),
        rtol=1e-6,
    )


@pytest.mark.parametrize("left", ["zscore(y)", "I(y - np.mean(y))", "unit_range(y)"])
def test_a_standardised_response_ties_with_the_plain_one(left, data):
    result = compare({"plain": "y ~ x", "other": f"{left} ~ x"}, data, R=1)
    np.testing.assert_allclose(*result.table[["loglik", "cv"]].to_numpy(), rtol=1e-8)


@pytest.mark.parametrize(
    "term",
    [
        "factor(yes, labels = c('no', 'si'))",
        "relevel(g, 3)",
        "C(g, Treatment(1))",
        "I(ordered(trials) > 7)",
        "I(size > 'b')",
    ],
)
def test_factors_keep_their_order_on_new_rows(term, data):
    data["size"] = pd.Categorical(data["g"], ["c", "b", "a"], ordered=True)
    found, new = fit(f"y ~ {term}", data), data.assign(size=data["g"])
    for rows in ([0], [1], [5, 2], range(80)):
        np.testing.assert_allclose(found.predict(new.iloc[rows]), found.fitted.iloc[rows])


def from_global(x):
    return x**POWER


def from_dict(x):
    return x ** SETTINGS["power"]


def from_default(x, settings=SETTINGS):
    return x ** settings["power"]


class Base:
    def __call__(self, x):
        return x**POWER


class Shifted(Base):
    def __call__(self, x):
        return super().__call__(x) + 1


@pytest.mark.parametrize(
    "function",
    [
        from_global,
        from_dict,
        from_default,
        functools.partial(from_default, settings=SETTINGS),
        np.vectorize(from_global),
        (lambda settings: lambda x: x ** settings["power"])(SETTINGS),
        Shifted(),
        Shifted().__call__,
    ],
)
def test_later_changes_to_what_a_function_uses_move_nothing(function, data, monkeypatch):
    pipeline = make_pipeline(FunctionTransformer(function), Ridge())
    candidates = {
        "lm": "y ~ function(x)",
        "nls": nls("y ~ a * function(x + b)", {"a": 0.1, "b": 1}),
        "estimator": estimator(pipeline, "y ~ x"),
        "statsmodels": smf.ols("y ~ function(x)", data).fit(),
    }

    def figures(result):
        predictions = [result[name].predict(data.head(2)) for name in candidates]
        return np.append(result.replace(R=1).table["cv"], predictions)

    expected, result = figures(compare(candidates, data, R=0)), compare(candidates, data, R=0)
    assert result["lm"].loglik == pytest.approx(fit("y ~ I(x^2)", data).loglik)
    monkeypatch.setitem(globals(), "POWER", 1.0)
    monkeypatch.setitem(SETTINGS, "power", 1.0)
    np.testing.assert_array_equal(figures(result), expected)
    for name in candidates:
        sent = cloudpickle.loads(cloudpickle.dumps(result[name]))
        np.testing.assert_allclose(sent.predict(data.head(2)), result[name].predict(data.head(2)))


@pytest.mark.filterwarnings("ignore")
def test_later_changes_to_a_result_move_nothing(data):
    frame, exog, new = data.copy(), sm.add_constant(data[["x"]].to_numpy()), data.head(2).copy()
    results = {
        "formula": smf.ols("y ~ I(x - x.mean())", frame).fit(),
        "arrays": sm.OLS(frame["y"].to_numpy(), exog).fit(),
        "mixed": smf.mixedlm("y ~ z", frame, groups="g").fit(),
    }

    def figures(result):
        predictions = [result[name].predict(new) for name in results]
        return np.append(result.replace(R=1, K=3).table["cv"], predictions)

    expected, result = figures(compare(results, R=0)), compare(results, R=0)
    frame.loc[:, ["x", "y"]] = exog[:] = 1.0
    results["mixed"].model.exog_re[:] = 0
    results["formula"].remove_data()
    results["arrays"].remove_data()
    np.testing.assert_array_equal(figures(result), expected)


def test_a_comprehension_sees_its_functions_variables(data):
    POWER = 3  # noqa: F841
    (candidate,) = [[lm(f"y ~ I({name}^POWER)") for name in "x"] for _ in "1"][0]  # noqa: RUF015
    assert fit(candidate, data).loglik == pytest.approx(fit("y ~ I(x^3)", data).loglik)


COLUMNS = {
    "numbers": lambda days: days,
    "dates": lambda days: pd.to_datetime(days, unit="D"),
    "zoned": lambda days: pd.to_datetime(days, unit="D", utc=True),
    "durations": lambda days: pd.to_timedelta(days, unit="D"),
    "text": lambda days: days.map("day {}".format),
}


@pytest.mark.parametrize("fitted", COLUMNS)
@pytest.mark.parametrize("new", COLUMNS)
def test_new_data_must_be_of_the_fitted_kind(fitted, new, data):
    frame = data.assign(t=COLUMNS[fitted](data["trials"]))
    candidates = ["y ~ t"]
    if fitted in ("numbers", "text"):
        candidates.append(smf.ols("y ~ t", frame).fit())
    for candidate in candidates:
        found, rows = fit(candidate, frame), {"t": COLUMNS[new](data["trials"])}
        if new == fitted:
            np.testing.assert_allclose(found.predict(rows), found.fitted)
        else:
            with pytest.raises(NbselectError, match="Column 't' must be"):
                found.predict(rows)


def test_other_spellings_of_the_same_values_predict(data):
    data = data.assign(flag=data["yes"] == 1, size=data["trials"].astype("category"))
    found = fit("y ~ flag + I(event * x) + size + factor(site)", data)
    new = data.assign(flag=data["yes"], event=data["event"] == 1, size=data["trials"])
    np.testing.assert_allclose(found.predict(new.astype({"site": str})), found.fitted)


def test_dates_before_1677(data):
    days = data["site"] * 1000 - 150_000
    dates = [datetime.date(1970, 1, 1) + datetime.timedelta(day) for day in days]
    expected = fit("y ~ t", data.assign(t=days)).coefficients
    for column in (dates, np.array(dates, dtype="datetime64[s]")):
        pd.testing.assert_frame_equal(fit("y ~ t", data.assign(t=column)).coefficients, expected)


def test_a_design_with_a_copied_function_pickles(data):
    design = fit("y ~ from_global(x)", data).model.design
    replayed, _ = pickle.loads(pickle.dumps(design)).replay(Table({"x": [3.0]}))
    assert replayed.columns[1].tolist() == [9]
