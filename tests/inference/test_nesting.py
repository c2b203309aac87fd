import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.outliers_influence import variance_inflation_factor

from nbselect import NbselectError, aft, compare, glm, lm, nls
from tests import plain

POWER = nls("positive ~ a * x^b", {"a": 1, "b": 1})
SATURATING = nls("y ~ a * x / (b + x)", {"a": 3, "b": 3})


@pytest.mark.parametrize(
    ("small", "large", "nested"),
    [
        ("y ~ x", "y ~ poly(x, 3)", True),
        ("y ~ I(x + z)", "y ~ x + z", True),
        ("y ~ I(g == 'a')", "y ~ 0 + g", True),
        ("y ~ x", "y ~ ns(x, 3)", True),
        ("y ~ I(1e9 * x)", "y ~ poly(x + 2000, 2, raw = TRUE)", True),
        ("y ~ x", "y ~ log(x) + z", False),
        ("y ~ x", "y ~ 0 + x + z + w", False),
        ("y ~ ns(x, 3)", "y ~ ns(x, 4)", False),
        ("y ~ x", "y ~ I(x + 1e-5 * w) + z", False),
        ("y ~ offset(x)", "y ~ x", True),
        ("y ~ offset(z)", "y ~ x", False),
        ("y ~ 1", "y ~ x + offset(z)", False),
        (lm("y ~ 1", "w"), "y ~ x", False),
        (lm("y ~ 1", "w"), lm("y ~ x", "w"), True),
        ("positive ~ 1", "log(positive) ~ x", False),
        (glm("yes ~ x", "binomial"), glm("yes ~ x + z", "binomial", "probit"), False),
        (glm("count ~ x", "poisson"), glm("count ~ x + z", "negative_binomial"), True),
        (glm("count ~ 1", "negative_binomial"), glm("count ~ x + z", "poisson"), False),
        (aft("Surv(positive) ~ x", "exponential"), glm("positive ~ x", "gamma", "log"), True),
        (aft("Surv(positive) ~ x", "exponential"), aft("Surv(positive) ~ x", "loglogistic"), False),
        (
            aft("Surv(positive) ~ x + z", "exponential"),
            aft("Surv(positive) ~ x", "gengamma"),
            False,
        ),
        ("log(positive) ~ x", aft("Surv(positive) ~ x", "gengamma"), True),
        ("positive ~ x", aft("Surv(positive) ~ x", "gengamma"), False),
        ("positive ~ 0 + sqrt(x)", POWER, True),
        ("positive ~ 1", POWER, True),
        ("positive ~ 0 + log(x + 1)", POWER, False),
        (POWER, nls("positive ~ c + a * x^b", {"c": 0, "a": 1, "b": 1}), True),
        (POWER, nls("positive ~ a[g] * x^b[g]", {"a": 1, "b": 1}), True),
        (POWER, "positive ~ poly(x, 4)", False),
        (POWER, glm("positive ~ log(x) + z", "gaussian", "log"), True),
        (nls("y ~ a * (1 + b * x)", {"a": 1, "b": 1}), "y ~ x + z", True),
        # Reached only in a limit, or where a parameter has no effect.
        ("y ~ 0 + x", SATURATING, False),
        ("positive ~ 1", nls("positive ~ c + a * exp(b * x)", {"c": 0, "a": 1, "b": 0.5}), False),
    ],
)
def test_nested_pairs_and_no_others(small, large, nested, data):
    result = compare({"large": large, "small": small}, data, R=0)
    assert result.table["loglik"].notna().all()
    assert result.tests[["reduced", "full"]].to_numpy().tolist() == [["small", "large"]] * nested


def test_f_and_likelihood_ratio_match_statsmodels(data):
    small, large = (smf.ols(formula, data).fit() for formula in ("y ~ x", "y ~ x * g"))
    test = compare(["y ~ x", "y ~ x * g"], data, R=0).tests.iloc[0]
    assert test[["F", "F_p_value", "df"]].tolist() == pytest.approx(large.compare_f_test(small))
    assert test[["statistic", "p_value", "df"]].tolist() == pytest.approx(
        large.compare_lr_test(small)
    )


def test_a_boundary_null_mixes_two_chi_squares(data):
    test = compare(
        [glm("clumped ~ x", "poisson"), glm("clumped ~ x + z", "negative_binomial")], data, R=0
    ).tests.iloc[0]
    assert test["boundary"]
    assert test["p_value"] == pytest.approx(
        stats.chi2.sf(test["statistic"], [1, 2]).mean(), abs=0, rel=1e-9
    )
    assert np.isnan(test["F"])


def test_a_wave_from_a_wrong_start_is_above_one_nested_in_it(data):
    data["y"] = np.sin(4 * data["x"]) + 0.1 * data["z"]
    wave = nls("y ~ a * sin(b * x) + c * w", {"a": 1, "b": 7, "c": 0})
    result = compare({"fixed": "y ~ 0 + sin(4 * x)", "wave": wave}, data, R=0)
    assert result["wave"].loglik >= result["fixed"].loglik > 0
    assert len(result.tests) == 1


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (None, "x = 0, z = 0, g[T.b] = 0, g[T.c] = 0"),
        ("x = 0.5", "x = 0.5"),
        ("2*x - z/2 = 1, gb = gc", "2*x - z/2 = 1, g[T.b] = g[T.c]"),
        ("x = z = 0", "x = 0, z = 0"),
        (["g", "(Intercept) = 0"], "g[T.b] = 0, g[T.c] = 0, Intercept = 0"),
    ],
)
def test_linear_hypotheses(ours, theirs, data):
    found = compare({"m": "y ~ x + z + g"}, data, R=0)["m"].test(ours)
    expected = smf.ols("y ~ x + z + g", data).fit().f_test(theirs)
    assert found[["statistic", "df", "p_value"]].tolist() == pytest.approx(
        [expected.fvalue, expected.df_num, expected.pvalue]
    )


def test_hypotheses_of_a_glm_are_chi_square(data):
    fit = compare({"m": glm("count ~ poly(x, 2)", "poisson")}, data, R=0)["m"]
    assert fit.test("poly(x,2)2 = 0")["p_value"] == pytest.approx(
        fit.coefficients["p_value"].iloc[2]
    )


@pytest.mark.parametrize(
    ("hypothesis", "message"),
    [
        ("xx = 0", "'xx' .* is not a coefficient"),
        ("x * z = 1", "not linear"),
        ("x = 0, x = 1", "contradict"),
        ("1 = 1", "says nothing"),
        (3, "is text"),
    ],
)
def test_faulty_hypotheses(hypothesis, message, data):
    with pytest.raises(NbselectError, match=message):
        compare({"m": "y ~ x + z"}, data, R=0)["m"].test(hypothesis)


def test_variance_inflation(data):
    found = compare({"m": "y ~ x + g"}, data, R=0)["m"].coefficients["vif"]
    np.testing.assert_allclose(
        found[1:], [variance_inflation_factor(plain.design(data), i) for i in (1, 2, 3)]
    )


def test_a_fit_that_runs_off_to_a_line_does_not_contain_it():
    x = np.linspace(1, 10, 30)
    data = {"x": x, "y": 2 * x + np.random.default_rng(0).normal(size=30)}
    curve = nls("y ~ a * x / (b + x)", {"a": 50, "b": 20}, {"b": (0, None)})
    result = compare({"curve": curve, "line": "y ~ 0 + x"}, data, R=0)
    assert result["curve"].loglik == pytest.approx(result["line"].loglik, abs=1e-6)
    assert result.tests.empty


@pytest.mark.parametrize("dist", ["weibull", "gamma", "lognormal"])
def test_a_special_case_of_the_generalized_gamma_is_seldom_rejected_falsely(dist):
    rng, rows = np.random.default_rng(1), []
    for _ in range(80):
        x = rng.normal(size=25)
        errors = {
            "weibull": rng.weibull(1.5, 25),
            "gamma": rng.gamma(2, 1, 25),
            "lognormal": rng.lognormal(0, 0.7, 25),
        }
        data = {"t": errors[dist] * np.exp(x / 2), "x": x, "g": np.arange(25) % 2}
        result = compare([aft("Surv(t) ~ x + g", each) for each in (dist, "gengamma")], data, R=0)
        test = result.tests.iloc[0]
        at_limit = result.table["note"].str.contains("infinity").any()
        assert np.isnan(test["p_value"]) == at_limit == ("ran to a limit" in test["note"])
        assert test["statistic"] >= 0
        rows.append(test["p_value"])
    assert np.isnan(rows).any()
    assert np.mean(np.less(rows, 0.05)) <= 0.1


def test_a_curve_that_runs_away_gives_no_p_value():
    x = np.linspace(1, 10, 30)
    data = {"x": x, "y": 2 * x + np.random.default_rng(0).normal(size=30)}
    curve = nls("y ~ a * x / (b + x)", {"a": 50, "b": 20}, {"b": (0, None)})
    test = compare({"curve": curve, "fixed": "y ~ 0 + I(x / (9 + x))"}, data, R=0).tests.iloc[0]
    assert test[["p_value", "F_p_value"]].isna().all()
    assert "ran to a limit" in test["note"]


def test_separation_keeps_its_likelihood_ratio_test():
    data = {"g": ["a"] * 10 + ["b"] * 10, "y": [0] * 15 + [1] * 5}
    test = compare([glm(f"y ~ {right}", "binomial") for right in "1g"], data, R=0).tests.iloc[0]
    g_test = stats.chi2_contingency([[10, 0], [5, 5]], False, "log-likelihood")
    assert test["p_value"] == pytest.approx(g_test.pvalue, rel=1e-6)
    assert test["note"] == ""


def test_two_parameters_on_a_boundary_are_nested_but_not_tested(data):
    bounds = {"b": (0, None), "c": (0, None)}
    curve = nls("y ~ a + b * x + c * w", {"a": 1, "b": 1, "c": 1}, bounds)
    test = compare({"curve": curve, "mean": "y ~ 1"}, data, R=0).tests.iloc[0]
    assert np.isnan(test["p_value"])
    assert "2 parameters" in test["note"]
