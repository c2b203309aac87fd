"""Declared groups: the jackknife against plain refitting, and what it cannot know."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from sklearn import model_selection

from nbselect import NbselectError, aft, all_subsets, compare, glm, lm, nls, stepwise
from tests.examples import public, simulated

KINDS = {
    "lm": lm("y ~ x + g", "w"),
    "gamma": glm("positive ~ x + g", "gamma"),
    "poisson": glm("count ~ x + g", "poisson"),
    "binomial": glm("cbind(successes, trials - successes) ~ x + g", "binomial", "cloglog"),
    "negative binomial": glm("clumped ~ x + g", "negative_binomial"),
    "weibull": aft("Surv(time, event) ~ x + g", "weibull"),
    "nls": nls("y ~ a[g] * x^b", {"a": 1, "b": 1}),
}


def jackknifed(estimate, data, column):
    groups = data[column].unique()
    shifts = np.array([estimate(data[data[column] != g]) - estimate(data) for g in groups])
    return shifts.T @ shifts * (len(groups) - 1) / len(groups)


@pytest.mark.parametrize("candidate", KINDS.values(), ids=KINDS)
def test_standard_errors_are_those_of_leaving_out_each_group(candidate, data):
    data["site"] = np.sqrt(np.arange(80) * 3).astype(int)

    def estimate(rows):
        return compare({"m": candidate}, rows, R=0)["m"].coefficients["estimate"].to_numpy()

    se = np.sqrt(np.diag(jackknifed(estimate, data, "site")))
    found = compare({"m": candidate}, data, R=0, groups="site")["m"].coefficients
    np.testing.assert_allclose(found["se"], se, rtol=1e-4)
    df = data["site"].nunique() - 1
    np.testing.assert_allclose(found["p_value"], 2 * stats.t.sf(abs(found["statistic"]), df))
    pd.testing.assert_series_equal(
        found["vif"], compare({"m": candidate}, data, R=0)["m"].coefficients["vif"]
    )


def test_chicks_match_sandwich():
    result = compare(
        {"m": "weight ~ Time + factor(Diet)"}, public("datasets", "ChickWeight"), groups="Chick"
    )
    # sandwich::vcovJK(m, ~Chick, center = "estimate")
    assert result["m"].coefficients["se"].tolist() == pytest.approx(
        [5.4844718, 0.52616187, 11.74229, 10.58018, 7.0323308]
    )
    assert any("cluster-robust" in note for note in result.notes)


@pytest.mark.parametrize("candidate", KINDS.values(), ids=KINDS)
def test_one_step_serves_for_many_groups(candidate, monkeypatch):
    data = simulated(1200)
    exact = compare({"m": candidate}, data, R=0, groups="site").predict(data.head())
    monkeypatch.setattr("nbselect.models.parametric._JACKKNIFE_CELLS", 0)
    stepped = compare({"m": candidate}, data, R=0, groups="site").predict(data.head())
    # The step uses the expected information, which is not quite the observed one.
    pd.testing.assert_frame_equal(stepped, exact, rtol=0.03)


def test_nested_tests_are_wald_tests_of_what_the_smaller_model_fixes(data):
    result = compare(["y ~ x", "y ~ x + z", "y ~ x + g", "y ~ offset(x)"], data, R=0, groups="site")
    tests = result.tests.set_index(["reduced", "full"])
    for (reduced, full), hypothesis in {
        ("y ~ x", "y ~ x + z"): "z",
        ("y ~ x", "y ~ x + g"): "g",
        ("y ~ offset(x)", "y ~ x + g"): "x = 1, g",
    }.items():
        found = tests.loc[(reduced, full), ["F_clustered", "p_value_clustered"]].tolist()
        assert found == pytest.approx(
            result[full].test(hypothesis)[["statistic", "p_value"]].tolist()
        )

    def slopes(rows):
        return smf.ols("y ~ x + g", rows).fit().params.filter(like="g[").to_numpy()

    hotelling = slopes(data) @ np.linalg.solve(jackknifed(slopes, data, "site"), slopes(data))
    expected = stats.f.sf(hotelling * 18 / (2 * 19), 2, 18)
    assert tests.loc[("y ~ x", "y ~ x + g"), "p_value_clustered"] == pytest.approx(expected)


def test_shapes_and_curves_are_tested_too(data):
    lifetimes = {d: aft("Surv(time, event) ~ x", d) for d in ("exponential", "weibull")}

    def log_sigma(rows):
        return np.log(compare(lifetimes, rows, R=0)["weibull"].parameters[["sigma"]].to_numpy())

    expected = log_sigma(data)[0] ** 2 / jackknifed(log_sigma, data, "site")[0, 0]
    assert compare(lifetimes, data, R=0, groups="site").tests["F_clustered"][0] == pytest.approx(
        expected, 1e-4
    )
    curves = {"line": "y ~ 0 + x", "power": nls("y ~ a * x^b", {"a": 1, "b": 1})}
    result = compare(curves, data, R=0, groups="site")
    assert result.tests["F_clustered"][0] == pytest.approx(
        result["power"].test("b = 1")["statistic"], 0.1
    )


def test_a_difference_with_no_robust_test_says_so(data):
    counts = [glm("clumped ~ x", family) for family in ("poisson", "negative_binomial")]
    row = compare(counts, data, R=0, groups="site").tests.iloc[0]
    assert np.isnan(row["p_value_clustered"])
    assert "allows for the groups" in row["note"]
    result = compare(
        {"m": "y ~ poly(x, 6)", "mean": "y ~ 1"},
        data.assign(site=data["site"] % 5),
        R=0,
        groups="site",
    )
    assert "too few groups" in result.tests["note"][0]
    with pytest.raises(NbselectError, match="5 groups are too few"):
        result["m"].test()


def test_what_one_group_alone_determines_has_no_error(data):
    data["treated"] = data["site"] == 3
    for candidate in ("count ~ x + treated", glm("count ~ x + treated", "poisson")):
        result = compare({"m": candidate}, data, R=0, groups="site")
        assert result["m"].coefficients["se"].isna().tolist() == [False, False, True]
        found = result.predict({"x": [2, 2], "treated": [False, True]})
        assert found.isna().sum(axis=1).tolist() == [0, 3]


def test_separation_does_not_pass_for_certainty(data):
    data.loc[data["g"] == "c", "yes"] = 0
    found = compare([glm("yes ~ x + g", "binomial")], data, R=0, groups="site").predict(
        {"x": [2, 2], "g": ["a", "c"]}
    )
    assert found["upper"].isna().tolist() == [False, True]


def test_searches_use_the_robust_errors(data):
    search = compare(all_subsets("y ~ x + z"), data, R=0, groups="site")
    listed = compare(list(search.table.index), data, R=0, groups="site")
    pd.testing.assert_frame_equal(search.predict(data), listed.predict(data))
    pd.testing.assert_frame_equal(
        search.averaged_coefficients(), listed.averaged_coefficients(), check_like=True
    )


def test_stepwise_by_p_steps_by_the_robust_test():
    rng = np.random.default_rng(3)
    site = np.arange(400) // 20
    data = pd.DataFrame({"site": site, "x": rng.normal(size=20)[site]})
    data["y"] = rng.normal(size=20)[site] + rng.normal(size=400)
    search = stepwise("y ~ x", "backward", "p")
    assert len(compare(search, data, R=0).path) == 1
    step = compare(search, data, R=0, groups="site").path.iloc[-1]
    assert step["p_value"] < 0.05 < step["p_value_clustered"]


@pytest.mark.filterwarnings("ignore")
def test_other_libraries_models_are_robust_unless_they_model_the_groups(data):
    data["region"] = data["site"] // 2
    for fit in (
        lambda rows: sm.ZeroInflatedPoisson.from_formula("clumped ~ x", rows).fit(disp=0),
        lambda rows: smf.mixedlm("y ~ x", rows, groups="site").fit(),
    ):

        def slope(rows, fit=fit):
            return (
                compare({"m": fit(rows)}, R=0)["m"].coefficients.loc[["x"], "estimate"].to_numpy()
            )

        found = compare({"m": fit(data)}, data, R=0, groups="region")["m"].coefficients
        assert found.loc["x", "se"] ** 2 == pytest.approx(
            jackknifed(slope, data, "region")[0, 0], 1e-2
        )
    own, declared = (compare({"m": fit(data)}, data, R=0, groups=g)["m"] for g in (None, "site"))
    pd.testing.assert_frame_equal(declared.coefficients, own.coefficients)


@pytest.mark.filterwarnings("ignore:The groups parameter")
@pytest.mark.parametrize(
    "folds",
    [
        model_selection.KFold(shuffle=True, random_state=0),
        model_selection.TimeSeriesSplit(6),
        np.arange(80) % 5,
        [(np.arange(2, 80), np.arange(2))],
    ],
)
def test_folds_that_split_a_group_are_refused(folds, data):
    with pytest.raises(NbselectError, match="split the groups"):
        compare(["y ~ x"], data, groups="site", folds=folds)
