"""Scales, searches, groups, frequencies and refusals."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import optimize, special, stats
from sklearn.linear_model import Lasso
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from nbselect import NbselectError, aft, all_subsets, compare, estimator, glm, lm, nls
from tests.results.kinds import KINDS, table

DATA = table()
NEW = DATA.head(2)
FOUR = ["estimate", "se", "lower", "upper"]


def compared(candidates, data=DATA, **options):
    return compare(candidates, data, R=0, **options)


def everything(result, **scale):
    tables = [
        result.predict(NEW, **scale),
        result.predict(NEW, interval="prediction", **scale),
        result.quantile([0.2, 0.7], NEW, **scale),
        result.survival([1, 3], NEW, **scale),
        result.effects(**scale).sort_index()[FOUR],
        result.contrast(NEW, NEW.assign(x=1.0), **scale),
        result.derive("x + 2 * w"),
        result.score(DATA, **scale),
    ]
    return np.concatenate([np.ravel(each) for each in tables])


@pytest.mark.parametrize(
    ("make", "left", "scale"),
    [
        (lm, "y", None),
        (lm, "log(positive)", "response"),
        (lambda text: glm(text, "poisson"), "count", None),
        (lambda text: glm(text, "gamma", "log"), "amount", None),
        (lambda text: glm(text, "poisson", zero_inflation="~ z"), "zeros", None),
        (lambda text: aft(text, "weibull"), "Surv(time, dead)", None),
    ],
)
def test_a_search_answers_as_the_list_of_its_models(make, left, scale):
    searched = compared(all_subsets(make(f"{left} ~ x + z + g + w + I(trials^2)")))
    listed = compared([make(name) for name in searched])
    found, expected = (everything(each, scale=scale) for each in (searched, listed))
    np.testing.assert_allclose(found, expected, rtol=2e-4, atol=1e-7)


def test_frequencies_are_repeated_rows():
    candidates = [glm("count ~ x + w", "poisson"), glm("count ~ x + w + z", "poisson")]
    weighted = compared(candidates, frequency="trials")
    rows = DATA.loc[DATA.index.repeat(DATA["trials"])]
    repeated = compared(candidates, rows)
    np.testing.assert_allclose(everything(weighted)[:-1], everything(repeated)[:-1], rtol=1e-6)
    assert weighted.score(DATA) == pytest.approx(repeated.score(rows))
    pd.testing.assert_frame_equal(weighted.best.anova(), repeated.best.anova())


def test_averaged_prediction_limits_mix_the_models_on_their_own_scales():
    result = compared({"log": "log(positive) ~ x", "root": "sqrt(positive) ~ x + z"}, DATA.head(14))
    weights = result.table["weight"]
    assert weights.min() > 0.05

    def area(y):
        total = 0
        for name, text, forward in (("log", "~ x", np.log), ("root", "~ x + z", np.sqrt)):
            own = smf.ols(f"forward(positive) {text}", DATA.head(14)).fit()
            row = own.get_prediction(NEW.head(1))
            t = (forward(y) - row.predicted_mean[0]) / row.se_obs[0]
            total += weights[name] * stats.t.cdf(t, own.df_resid)
        return total

    expected = [optimize.brentq(lambda y, p=p: area(y) - p, 1e-3, 100) for p in (0.025, 0.975)]
    found = result.predict(NEW, interval="prediction").iloc[0, 2:]
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_a_poisson_prediction_far_out_allows_for_the_error_of_its_mean():
    fit = compared(glm("count ~ x", "poisson"), DATA.head(30)).best
    row = fit.predict({"x": [9]}, "mean").iloc[0]
    z = special.ndtri((np.arange(4000) + 0.5) / 4000)
    means = row["mean"] * np.exp(z * row["se"] / row["mean"])
    limits = fit.predict({"x": [9]}, "prediction").iloc[0, 2:]
    assert limits["upper"] > 3 * row["mean"]
    areas = [stats.poisson.cdf(limit, means).mean() for limit in limits]
    np.testing.assert_allclose(areas, [0.025, 0.975], atol=0.003)


def test_a_falling_transform_swaps_the_tails():
    falling, rising = (compared(f"I({sign}1 / positive) ~ x").best for sign in ("", "-"))
    for call in (
        lambda fit: fit.quantile([0.1, 0.6], NEW, scale="response"),
        lambda fit: fit.survival([2, 4], NEW, scale="response"),
        lambda fit: fit.predict(NEW, "prediction", 0.5, scale="response"),
    ):
        pd.testing.assert_frame_equal(call(falling), call(rising))
    with pytest.raises(NbselectError, match="no predictive mean"):
        falling.effects(scale="response")


def test_quantiles_stand_where_the_mean_is_infinite():
    rows = DATA.assign(t=np.exp(DATA["x"] + 1.5 * np.random.default_rng(5).logistic(size=240)))
    result = compared([aft("t ~ x", "loglogistic"), aft("t ~ x", "lognormal")], rows)
    with pytest.raises(NbselectError, match="infinite"):
        result.predict(NEW)
    assert np.isfinite(result.quantile(0.1, NEW)).all(axis=None)
    assert np.isfinite(result.survival(3, NEW)).all(axis=None)
    assert np.isfinite(result.predict(NEW, interval="prediction").iloc[:, 2:]).all(axis=None)


def test_c_hat_widens_every_interval():
    plain, quasi = (
        compared(glm("spread ~ x + g", "poisson"), criterion=name, c_hat=4).best
        for name in ("AICc", "QAICc")
    )
    for call in (
        lambda fit: fit.effects()["se"],
        lambda fit: fit.derive("x / gb")["se"],
        lambda fit: fit.survival(9, NEW)["se"],
        lambda fit: np.sqrt(np.diagonal(fit.vcov)),
        lambda fit: 1 / np.sqrt(fit.anova()["statistic"]),
    ):
        np.testing.assert_allclose(call(quasi), 2 * call(plain))
    for call in (lambda fit: fit.confint(), lambda fit: fit.predict(NEW, "prediction")):
        own, wide = (call(fit).eval("upper - lower") for fit in (plain, quasi))
        np.testing.assert_allclose(wide, 2 * own, rtol=0.1)


def test_declared_groups_reach_every_call():
    fit = compared("nested ~ x + g", groups="site").best
    own = fit.coefficients.loc["x"]
    limits = own["estimate"] + stats.t.ppf([0.025, 0.975], 23) * own["se"]
    for found in (fit.confint().loc["x"], fit.effects().loc["x"], fit.derive("x")):
        np.testing.assert_allclose(found[["lower", "upper"]].astype(float), limits)
    assert fit.anova().loc["g", "p_value"] == pytest.approx(fit.test("g")["p_value"])
    assert "cluster-robust" in repr(fit.summary())


def test_rows_of_one_group_share_its_error():
    fit = compared(KINDS["mixed"]).best
    near = fit.contrast(NEW.assign(x=2.0), NEW.assign(x=1.0))
    assert near["se"] == pytest.approx(fit.coefficients.loc["x", "se"])
    apart = fit.contrast(NEW.assign(site=0), NEW.assign(site=1))
    modes = fit.model.group_effects()["site"]
    assert apart["estimate"] == pytest.approx(modes.modes[0, 0] - modes.modes[1, 0])
    assert apart["se"] == pytest.approx(np.hypot(*modes.sd[:2, 0]), rel=0.01)


def test_how_each_kind_of_column_is_changed():
    rows = DATA.assign(
        day=pd.Timestamp("2020") + pd.to_timedelta(DATA["x"] * 100, "D"),
        flag=DATA["z"] > 0,
        sex=1 + 2 * DATA["yes"],
        size=DATA["trials"] % 3,
    )
    fit = compared("y ~ day + flag + sex + factor(size) + cut(w, 3) + floor(count / 2)", rows).best
    effects, names = fit.effects(), ["day", "flagTRUE", "sex", "factor(size)1", "factor(size)2"]
    assert list(effects.index) == [*names, "w", "count"]
    expected = fit.coefficients.loc[names, ["estimate", "se"]]
    np.testing.assert_allclose(effects.loc[names, ["estimate", "se"]], expected, rtol=1e-6)
    assert effects.loc[["w", "count"], "note"].str.contains("changes in steps").all()
    assert effects.loc[["w", "count"], FOUR].isna().all(axis=None)


@pytest.mark.parametrize(
    "candidate",
    [
        "wave ~ g + s(x, by = g)",
        glm("cbind(hits, trials - hits) ~ x + g + (x | site)", "binomial"),
        glm("count ~ x + g + offset(log(x))", "poisson"),
        glm("zeros ~ x + g", "poisson", zero_inflation="~ x + g"),
    ],
    ids=str,
)
def test_a_variable_acts_through_every_part_that_reads_it(candidate):
    fit, rows = compared(candidate).best, DATA.drop(columns="site")
    effects = fit.effects()[FOUR]
    slope = fit.contrast(*(rows.assign(x=rows["x"] + h) for h in (1e-4, -1e-4))) / 2e-4
    np.testing.assert_allclose(effects.loc["x"], slope, rtol=1e-3)
    np.testing.assert_allclose(
        effects.loc["gc"], fit.contrast(rows.assign(g="c"), rows.assign(g="a"))
    )
    assert fit.predict(NEW, "prediction").notna().all(axis=None)


def test_a_factor_of_very_many_levels_gets_a_note():
    rows = pd.concat([DATA.assign(unit=DATA.index.map("u{}".format))] * 2).assign(
        w=np.sin(range(480))
    )
    effects = compared("y ~ w + unit", rows.assign(y=rows["y"] + np.cos(range(480)))).effects()
    assert effects["note"].tolist() == ["", "It has 240 levels. Compare any two with contrast()."]


def test_a_variable_that_is_aliased_spoils_no_other():
    rows = DATA.assign(u=DATA["site"].astype(str).radd("u"), level=np.sin(DATA["site"]))
    fit = compared("nested ~ x + level + u", rows).best
    effects = fit.effects()["estimate"]
    assert effects["x"] == pytest.approx(fit.coefficients.loc["x", "estimate"])
    assert np.isnan(effects["level"])


@pytest.mark.parametrize("options", [{}, {"groups": "site"}], ids=str)
@pytest.mark.parametrize(
    "candidate", [lm("nested ~ x * g + u"), glm("exp(nested) ~ x + z + u", "gamma", "log")], ids=str
)
def test_a_factor_too_wide_for_a_matrix_gives_the_dense_results(candidate, options, monkeypatch):
    rows = table(600, groups=60)
    rows["u"] = rows["site"].astype(str).radd("u")
    dense = compared(candidate, rows, **options).best
    expected = dense.effects()[FOUR], dense.anova(), dense.confint()
    monkeypatch.setattr("nbselect.formula.level_columns.MAX_COLUMNS", 50)
    wide = compared(candidate, rows, **options).best
    assert wide.model.is_wide
    np.testing.assert_allclose(
        wide.effects().loc["x", FOUR].astype(float), expected[0].loc["x"], 1e-3
    )
    tests = wide.anova()["statistic"]
    np.testing.assert_allclose(tests, expected[1]["statistic"], 0.05 if options else 1e-6)
    np.testing.assert_allclose(wide.confint().loc["x"], expected[2].loc["x"], 0.01)
    assert len(repr(wide.summary()).splitlines()) < 30


def test_a_limit_falls_on_the_zero_of_the_models_without_the_variable():
    rows = DATA.assign(y=DATA["y"] + 0.2 * DATA["w"])
    result = compared({"with": "y ~ x + w", "without": "y ~ x"}, rows)
    assert 0.025 < result.table.loc["without", "weight"] < 0.5
    assert result.effects().loc["w", "lower"] == 0


def test_a_result_with_an_exposure_has_effects():
    own = smf.glm("count ~ x + C(g)", DATA, family=sm.families.Poisson(), exposure=DATA["w"]).fit()
    written = compared(glm("count ~ x + g + offset(log(w))", "poisson")).effects()
    found = compare([own], R=0).effects().loc[written.index]
    np.testing.assert_allclose(found[FOUR], written[FOUR], rtol=1e-6)


def test_a_separated_coefficient_has_one_limit():
    rows = DATA.assign(yes=np.where(DATA["g"] == "c", 1, DATA["yes"]), c=DATA["g"] == "c")
    fit = compared(glm("yes ~ x + c", "binomial"), rows).best
    lower, upper = fit.confint().loc["cTRUE"]
    held = compared(
        glm("yes ~ x + offset(shift)", "binomial"), rows.assign(shift=lower * rows["c"])
    )
    assert 2 * (fit.loglik - held.best.loglik) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-3)
    assert upper == np.inf
    with pytest.raises(NbselectError, match="diverges"):
        fit.derive("exp(cTRUE)")


def test_a_curve_that_may_be_a_line_has_no_limits_for_its_asymptote():
    limits = compared(nls("y ~ a + b * exp(-k * x)", ["a", "b", "k"])).best.confint()
    assert limits.loc["k", "lower"] < 0 < limits.loc["k", "upper"] < 1
    assert (limits.loc["a", "lower"], limits.loc["b", "upper"]) == (-np.inf, np.inf)
    bounded = nls("rate ~ Vm * x / (K + x)", {"Vm": 4, "K": 1}, bounds={"K": (0.78, 9)})
    assert compared(bounded).best.confint().loc["K", "lower"] == pytest.approx(0.78)


def test_terms_of_other_parts_and_smooths_are_tested_by_refitting():
    for full, reduced, term in (
        (
            KINDS["inflated"],
            glm("zeros ~ x + z + g", "poisson", zero_inflation="~ 1"),
            "zero_inflation(z)",
        ),
        (KINDS["smooth"], "wave ~ z", "s(x)"),
    ):
        result = compared({"full": full, "reduced": reduced})
        found, expected = result["full"].anova().loc[term], result.tests.iloc[0]
        for column in ("df", "statistic", "p_value"):
            assert found[column] == pytest.approx(expected[column], rel=1e-4, abs=0)


def test_what_a_lasso_kept():
    lasso = make_pipeline(StandardScaler(), Lasso(0.1))
    fit = compared(estimator(lasso, "y ~ x + z + w + trials")).best
    summary = fit.summary()
    assert (summary.facts["Kept"], summary.facts["Dropped"]) == ("2 of 4 columns", "w and trials")
    own = fit.coefficients["estimate"]
    np.testing.assert_allclose(own.iloc[0] + NEW[own.index[1:]] @ own.iloc[1:], fit.predict(NEW))
    np.testing.assert_allclose(fit.effects()["estimate"], own.iloc[1:], atol=1e-12)
    fit.estimator[-1].coef_[:] = 0
    assert fit.score(DATA) == pytest.approx(np.mean(fit.residuals**2))
    bent = make_pipeline(PolynomialFeatures(), Lasso(0.1))
    assert compared(estimator(bent, "y ~ x + z")).best.coefficients.empty


def test_names_in_a_summary_stay_text():
    rows = DATA.assign(g=DATA["g"].replace("b", "<script>b"))
    page = compared({"<b>m": "y ~ g"}, rows).best.summary()._repr_html_()
    assert "<script>" not in page
    assert "&lt;b&gt;m" in page


RIDGE = estimator(Lasso(), "y ~ x")
LINKS = {name: glm("yes ~ x", "binomial", name) for name in ("logit", "probit")}


@pytest.mark.parametrize(
    ("candidates", "call", "message"),
    [
        ({"m": RIDGE}, lambda r: r["m"].quantile(0.5, NEW), "'m' has no quantiles"),
        ({"m": RIDGE}, lambda r: r["m"].predict(NEW, "mean"), "'m' has no intervals"),
        ({"m": RIDGE}, lambda r: r["m"].confint(), "'m' has no confidence limits"),
        ({"m": RIDGE}, lambda r: r["m"].anova(), "'m'.*no likelihood"),
        ({"m": KINDS["curve"]}, lambda r: r["m"].anova(), "'m'.*not a sum of terms"),
        ({"m": "y ~ x"}, lambda r: r["m"].estimator, "'m' is no scikit-learn"),
        ("y ~ x", lambda r: r.predict(NEW, interval="both"), "interval must be"),
        ("y ~ x", lambda r: r.quantile(1, NEW), "p must be between"),
        ("y ~ x", lambda r: r.quantile(0.5), "a table that holds x"),
        ("y ~ x", lambda r: r.survival("late", NEW), "times must be numbers"),
        ("y ~ x", lambda r: r.derive("X / 2"), "Did you mean 'x'"),
        ("y ~ x", lambda r: r.derive("mean(x)"), "only arithmetic"),
        ("y ~ x", lambda r: r.derive({"other": "x"}), "no candidate 'other'"),
        ("y ~ x", lambda r: r.contrast({"x": [1, None]}, NEW), "lack a predictor"),
        ("y ~ x", lambda r: r.score(NEW[["x"]]), "no column 'y'"),
        ("asin(share) ~ x", lambda r: r.predict(NEW, scale="response"), "cannot undo"),
        (LINKS, lambda r: r.derive({"logit": "x"}), "'probit' has no expression"),
        (LINKS, lambda r: r.derive("exp(x)"), "on different scales"),
        (["y ~ x + g", "y ~ x * g"], lambda r: r.derive("x"), "does not mean one thing"),
        (KINDS["grouped"], lambda r: r.quantile(0.5, NEW[["x", "z", "g"]]), "needs hits and"),
        (KINDS["weibull"], lambda r: r.score(DATA, loss="mse"), "is censored"),
    ],
)
def test_refusals(candidates, call, message):
    with pytest.raises(NbselectError, match=message):
        call(compared(candidates))


def test_a_ratio_of_coefficients_is_averaged_over_links():
    result = compared(LINKS)
    own = [result[name].derive("-(Intercept) / x")["estimate"] for name in result]
    assert result.derive("-(Intercept) / x")["estimate"] == pytest.approx(
        result.table["weight"] @ own
    )
