import math

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from scipy.integrate import solve_ivp

from nbselect import NbselectError, compare, lm, nls
from tests.examples import CRAB_MODELS, public

START = {"a": 1, "b": 0.5}


def vectorised(x, a, b):
    return a * np.exp(b * x)


def scalar_parameters(x, a, b):
    return float(a) * np.exp(float(b) * x)


def one_row_at_a_time(x, a, b):
    return a * math.exp(b * x) if x > 0 else 0.0


def not_complex_safe(x, a, b):
    return np.abs(a) * np.exp(np.clip(b * x, -50, 50))


def wrong_on_batches(x, a, b):
    return np.mean(a) * np.exp(np.mean(b) * x)


def overwrites_its_argument(x, a, b):
    x *= float(b)
    return a * np.exp(x)


@pytest.mark.parametrize(
    "function",
    [
        "vectorised",
        "scalar_parameters",
        "one_row_at_a_time",
        "not_complex_safe",
        "wrong_on_batches",
        "overwrites_its_argument",
    ],
)
def test_own_functions_tie_with_the_written_formula(function, data):
    before = data.copy()
    result = compare(
        {
            "own": nls(f"y ~ {function}(x, a, b)", START),
            "written": nls("y ~ a * exp(b * x)", START),
        },
        data,
        R=2,
    )
    np.testing.assert_allclose(*result.table[["k", "loglik", "cv"]].to_numpy(), rtol=1e-7)
    np.testing.assert_allclose(
        *(result[name].coefficients[["estimate", "se"]] for name in result), rtol=1e-6
    )
    assert data.equals(before)


def test_crabs_match_r(crabs):
    table = compare(CRAB_MODELS, crabs, R=0)["power"].coefficients
    assert table.index.tolist() == ["beta1", "beta2", "gamma"]
    np.testing.assert_allclose(table["estimate"], [17.865989, 26.352931, 0.5606895], rtol=1e-6)
    np.testing.assert_allclose(table["se"], [7.570813, 10.922074, 0.1036274], rtol=1e-5)


@pytest.mark.parametrize(
    "right",
    [
        "a * x^b",
        "a * plogis(b * x)",
        "a * x / (b + x)",
        "a + pmax(b * (x - 2), 0)",
        "ifelse(x > 2, a * log(x - 2 + b), a * b)",
        "a * np.sqrt(x + b)",
        "-a / -x^-b",
        "a * log(x + b, 2)",
    ],
)
def test_derivatives_give_the_standard_errors_of_curve_fit(right, data):
    fit = compare({"m": nls(f"y ~ {right}", START)}, data, R=0)["m"]
    estimate = fit.coefficients["estimate"].to_numpy()
    with np.errstate(all="ignore"):
        found, covariance = optimize.curve_fit(
            lambda _, *at: fit.model.curve.values(np.array([at]))[0],
            data["x"],
            data["y"],
            estimate,
            method="trf",
            jac="3-point",
        )
    np.testing.assert_allclose(found, estimate, rtol=1e-5)
    np.testing.assert_allclose(fit.coefficients["se"], np.sqrt(np.diag(covariance)), rtol=1e-4)


def test_a_bound_that_binds_in_every_fold(data):
    result = compare(
        {
            "bounded": nls("y ~ a * x^b", {"a": 1, "b": 0.1}, {"b": (None, 0.25)}),
            "fixed": "y ~ 0 + I(x^0.25)",
        },
        data,
    )
    np.testing.assert_allclose(*result.table[["loglik", "cv"]].to_numpy(), rtol=1e-8)
    assert "At a bound: b" in result.table.loc["bounded", "note"]
    assert result.tests["boundary"].tolist() == [True]


def test_weights(data):
    result = compare(
        [nls("y ~ a + b * x", START, weights="w"), lm("y ~ x", weights="w")], data, loss="log"
    )
    np.testing.assert_allclose(*result.table[["k", "loglik", "cv"]].to_numpy(), rtol=1e-9)
    np.testing.assert_allclose(*(result[name].coefficients["se"] for name in result), rtol=1e-8)


def test_redundant_parameters_are_not_counted(data):
    result = compare({"m": nls("y ~ a * b * x", START), "line": "y ~ 0 + x"}, data)
    np.testing.assert_allclose(*result.table[["k", "loglik", "cv"]].to_numpy(), rtol=1e-7)
    assert result["m"].coefficients["se"].isna().all()


@pytest.mark.parametrize("start", [1, [1, 2, 1], {"a": 1, "b": 2, "c": 1}])
def test_starts_by_level(start, data):
    fit = compare({"m": nls("y ~ level[g]", {"level": start})}, data, R=0)["m"]
    np.testing.assert_allclose(fit.coefficients["estimate"], data.groupby("g")["y"].mean())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("y ~ a * x^b", {"a": 1}), "'b'.*add it to start"),
        (("y ~ a * x", START), "'b', which"),
        (("y ~ a * x", {"a": 1, "x": 1}), "both a parameter and a column"),
        (("y ~ a[g] * x", {"a": [1, 2]}), "one for each"),
        (("y ~ a[g] * x + a", {"a": 1}), "with and without an index"),
        (("y ~ a * x", {"a": 5}, {"a": (0, 1)}), "within its bounds"),
        (("y ~ a * x", {"a": 5}, {"b": (0, 1)}), "bounds must map"),
        (("y ~ max(a * x)", {"a": 1}), "pmax"),
        (("y ~ case_when(g == 'a' ~ a * x, TRUE ~ b)", START), r"beta\[Group\].*ifelse"),
    ],
)
def test_refusals(arguments, message, data):
    with pytest.raises(NbselectError, match=message):
        compare([nls(*arguments)], data)


def test_a_function_that_raises_off_its_domain_only_turns_the_search_back(data):
    def root(x, a):
        return math.sqrt(x - a)

    result = compare(
        {
            "own": nls("y ~ b * root(x, a)", {"a": -9, "b": 1}),
            "written": nls("y ~ b * sqrt(x - a)", {"a": 0, "b": 1}),
        },
        data,
        R=1,
    )
    np.testing.assert_allclose(*result.table[["loglik", "cv"]].to_numpy(), rtol=1e-6)


def decay_by_solver(t, a, k):
    return solve_ivp(lambda _, y: -k * y, (0, np.max(t)), [a], dense_output=True).sol(t)[0]


@pytest.mark.parametrize("weights", [[2.7, 3.0], [3.0, 3.001], [4.0], [0.5, 3.0, 9.0]])
def test_a_curve_from_an_ode_solver_predicts(weights):
    start = {"a": 40, "k": 0.3}
    candidates = {
        "solved": nls("mpg ~ decay_by_solver(wt, a, k)", start),
        "exact": nls("mpg ~ a * exp(-k * wt)", start),
    }
    result = compare(candidates, public("datasets", "mtcars"), R=0)
    solved, exact = (result[name].predict({"wt": weights}) for name in candidates)
    np.testing.assert_allclose(solved, exact, rtol=2e-3)


def test_a_curve_that_takes_a_summary_from_the_rows_is_told_how_to_pass_it():
    def own(x, a, k, top=None):
        return a * np.exp(-k * x / (np.max(x) if top is None else top))

    start = {"a": 40, "k": 1}
    candidates = {
        "inside": nls("mpg ~ own(wt, a, k)", start),
        "passed": nls("mpg ~ own(wt, a, k, max(wt))", start),
    }
    cars = public("datasets", "mtcars")
    result = compare(candidates, cars, R=0)
    with pytest.raises(NbselectError, match="as an argument"):
        result["inside"].predict(cars[:2])
    np.testing.assert_allclose(result["passed"].predict(cars[:2]), result["inside"].fitted[:2])


def test_new_rows_where_the_curve_is_undefined_are_refused_by_name():
    x = np.arange(1.0, 13)
    data = pd.DataFrame({"x": x, "y": 2 * np.log(x - 0.5) + np.sin(7 * x) / 10})
    fit = compare({"m": nls("y ~ a * log(x - b)", {"a": 1, "b": 0})}, data, R=0)["m"]
    assert np.isnan(fit.predict(pd.DataFrame({"x": [2, np.nan]}))).tolist() == [False, True]
    with pytest.raises(NbselectError, match="row 1 "):
        fit.predict(pd.DataFrame({"x": [2, 0.1]}))
