import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nbselect import NbselectError, compare, estimator, glm, lm
from tests.examples import biochemists, fold_labels, simulated, sleepstudy

families, links = sm.families, sm.families.links
GROUPED = glm("cbind(successes, trials - successes) ~ x", "binomial")
pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels", "ignore::UserWarning")


def arrays(data):
    return sm.add_constant(data[["x"]].to_numpy())


TWINS = {
    "OLS": (lambda d: smf.ols("y ~ x * g", d), "y ~ x * g"),
    "OLS from arrays": (lambda d: sm.OLS(d["y"].to_numpy(), arrays(d)), "y ~ x"),
    "logged OLS": (lambda d: smf.ols("np.log(positive) ~ x", d), "log10(positive) ~ x"),
    "WLS": (lambda d: smf.wls("y ~ x", d, weights=d["w"]), lm("y ~ x", "w")),
    "gamma": (
        lambda d: smf.glm("positive ~ x", d, family=families.Gamma(links.Log())),
        glm("positive ~ x", "gamma", "log"),
    ),
    "inverse Gaussian": (
        lambda d: smf.glm("positive ~ x", d, family=families.InverseGaussian()),
        glm("positive ~ x", "inverse_gaussian"),
    ),
    "two columns": (
        lambda d: smf.glm("successes + I(trials - successes) ~ x", d, family=families.Binomial()),
        GROUPED,
    ),
    "proportion": (
        lambda d: sm.GLM(
            d["successes"] / d["trials"], arrays(d), families.Binomial(), var_weights=d["trials"]
        ),
        GROUPED,
    ),
    "text response": (
        lambda d: smf.glm(
            "word ~ x", d.assign(word=d["yes"].map({0: "no", 1: "yes"})), family=families.Binomial()
        ),
        glm("yes ~ x", "binomial"),
    ),
    "Logit": (lambda d: smf.logit("yes ~ x", d), glm("yes ~ x", "binomial")),
    "Probit": (lambda d: smf.probit("yes ~ x", d), glm("yes ~ x", "binomial", "probit")),
    "exposure": (
        lambda d: smf.poisson("count ~ x", d, exposure=d["w"]),
        glm("count ~ x + offset(log(w))", "poisson"),
    ),
    "NegativeBinomial": (
        lambda d: smf.negativebinomial("clumped ~ x", d),
        glm("clumped ~ x", "negative_binomial"),
    ),
    "fixed alpha": (
        lambda d: smf.glm("clumped ~ x", d, family=families.NegativeBinomial(alpha=1)),
        glm("clumped ~ x", "negative_binomial"),
    ),
}


@pytest.mark.parametrize(("theirs", "ours"), TWINS.values(), ids=TWINS)
def test_a_result_ties_with_its_formula(theirs, ours, data):
    table = compare({"theirs": theirs(data).fit(), "ours": ours}, data, R=2).table
    np.testing.assert_allclose(*table[["k", "loglik", "cv"]].to_numpy(), rtol=1e-8)


@pytest.mark.parametrize(
    "name", ["OLS", "WLS", "gamma", "inverse Gaussian", "two columns", "Logit"]
)
def test_summaries_and_predictions_match_statsmodels(name, data):
    theirs = TWINS[name][0](data).fit()
    result = compare({"m": theirs}, R=0)
    np.testing.assert_allclose(
        result["m"].coefficients[["estimate", "se"]].T, [theirs.params, theirs.bse], rtol=1e-4
    )
    frame = theirs.get_prediction(data.head()).summary_frame()
    np.testing.assert_allclose(
        result.predict(data.head())[["mean", "se"]], frame.iloc[:, :2], rtol=1e-4
    )


@pytest.mark.parametrize("name", ["OLS", "gamma"])
def test_leverage_and_influence_match_statsmodels(name, data):
    theirs = TWINS[name][0](data).fit()
    influence = theirs.get_influence(**({"observed": False} if name == "gamma" else {}))
    found = compare({"m": theirs}, R=0)["m"].diagnostics
    np.testing.assert_allclose(found["leverage"], influence.hat_matrix_diag, rtol=1e-5)
    np.testing.assert_allclose(
        found["influence"], influence.cooks_distance[0], rtol=1e-4, atol=1e-9
    )


@pytest.mark.parametrize("index", [None, [7] * 80])
def test_results_on_different_rows_are_refitted_on_the_common_ones(index, data):
    data.loc[:9, "z"] = np.nan
    data = data if index is None else data.set_axis(index)
    result = compare(
        {"small": smf.ols("y ~ x", data).fit(), "large": smf.ols("y ~ x + z", data).fit()}
    )
    assert result.n == 70
    assert result["small"].loglik == pytest.approx(smf.ols("y ~ x", data.dropna()).fit().llf)
    assert "Refitted on the 70 common rows" in result.table.loc["small", "note"]
    assert len(result.tests) == 1


def test_rows_are_matched_by_label(data):
    table = compare(
        [smf.ols("y ~ x", data).fit(), smf.ols("y ~ 1 + x", data.iloc[::-1]).fit()]
    ).table
    assert np.ptp(table["loglik"]) < 1e-9


@pytest.mark.parametrize(
    "other",
    [
        lambda d: sm.OLS(d["y"].to_numpy()[5:], arrays(d)[5:]),
        lambda d: smf.ols("y ~ x", d[5:].reset_index()),
    ],
)
def test_rows_that_cannot_be_matched_are_refused(other, data):
    with pytest.raises(NbselectError, match="cannot be matched"):
        compare({"one": smf.ols("y ~ x", data).fit(), "other": other(data).fit()})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda d: smf.rlm("y ~ x", d).fit(), "RLM"),
        (lambda d: smf.quantreg("y ~ x", d).fit(), "QuantReg"),
        (lambda d: smf.gee("y ~ x", "site", d).fit(), "GEE"),
        (lambda d: smf.glm("positive ~ x", d, family=families.Tweedie()).fit(), "Tweedie"),
        (lambda d: smf.ols("y ~ x", d).fit_regularized(alpha=0.1), "penalty"),
        (lambda d: smf.glm("y ~ x + z", d).fit_constrained("x = 1"), "constraints"),
        (lambda d: smf.negativebinomial("clumped ~ x", d, loglike_method="geometric").fit(), "NB2"),
        (lambda d: smf.ols("y ~ x", d), "not fitted"),
        (lambda d: Ridge(), "estimator"),
    ],
)
def test_unsupported_models_are_refused_by_name(make, message, data):
    with pytest.raises(NbselectError, match=message):
        compare({"m": make(data)}, data)


def test_mixed_models():
    sleep = sleepstudy()[:-5]
    fits = {
        "flat": smf.mixedlm("Reaction ~ 1", sleep, groups="Subject").fit(),
        "days": smf.mixedlm("Reaction ~ Days", sleep, groups="Subject").fit(),
        "slopes": smf.mixedlm("Reaction ~ Days", sleep, groups="Subject", re_formula="~Days").fit(),
        "lm": "Reaction ~ Days",
    }
    result = compare(fits, sleep, K="loo", loss="mse")
    assert result.table["k"].to_dict() == {"flat": 3, "days": 4, "slopes": 6, "lm": 3}
    assert "REML" in result.table.loc["days", "note"]
    boundaries = result.tests.set_index(["reduced", "full"])["boundary"].to_dict()
    assert boundaries == {
        ("flat", "days"): False,
        ("flat", "slopes"): True,
        ("days", "slopes"): True,
        ("lm", "days"): True,
        ("lm", "slopes"): True,
    }
    errors = []
    for _, held in sleep.groupby("Subject"):
        refit = smf.mixedlm("Reaction ~ Days", sleep.drop(held.index), groups="Subject").fit(
            reml=False
        )
        errors += list(held["Reaction"] - refit.predict(held))
    assert result.table.loc["days", "cv"] == pytest.approx(np.mean(np.square(errors)), rel=1e-5)


def test_mixed_model_matches_lme4():
    sleep = sleepstudy()
    fit = compare(
        {"m": smf.mixedlm("Reaction ~ Days", sleep, groups="Subject", re_formula="~Days").fit()},
        R=0,
    )["m"]
    assert fit.loglik == pytest.approx(-875.969672, abs=1e-5)


def test_variance_components(data):
    theirs = smf.mixedlm(
        "y ~ x",
        data.assign(block=data["site"] // 4),
        groups="block",
        re_formula="1",
        vc_formula={"g": "0 + C(g)"},
    ).fit(reml=False)
    row = compare({"m": theirs}, R=1).table.loc["m"]
    assert row["k"] == 5
    assert theirs.llf - 1e-6 <= row["loglik"] <= theirs.llf + 1e-2
    assert np.isfinite(row["cv"])


@pytest.mark.filterwarnings("ignore")
def test_zero_inflated_models():
    data, formula = biochemists(), "art ~ fem + ment"
    fits = {
        "zip": sm.ZeroInflatedPoisson.from_formula(formula, data).fit(maxiter=2),
        "zinb": sm.ZeroInflatedNegativeBinomialP.from_formula(formula, data).fit(),
        "poisson": glm(formula, "poisson"),
        "nb": glm(formula, "negative_binomial"),
    }
    folds = fold_labels(len(data), K=2, R=1)
    result = compare(fits, data, folds=folds)
    assert result["zip"].loglik == pytest.approx(-1628.752839, abs=1e-5)  # pscl's zeroinfl
    assert result["zinb"].loglik >= result["nb"].loglik
    pairs = {("poisson", "zip"), ("poisson", "nb"), ("zip", "zinb"), ("nb", "zinb")}
    tested = result.tests.dropna(subset="p_value")
    assert set(zip(tested["reduced"], tested["full"], strict=True)) == pairs
    assert result.tests["boundary"].all()
    total = 0
    for held in folds[0] == np.arange(2)[:, None]:
        refit = sm.ZeroInflatedPoisson.from_formula(formula, data[~held]).fit(
            maxiter=999, gtol=1e-9
        )
        total -= sm.ZeroInflatedPoisson.from_formula(formula, data[held]).loglike(
            refit.params.to_numpy()
        )
    assert result.table.loc["zip", "cv"] == pytest.approx(total / len(data), rel=1e-6)
    np.testing.assert_allclose(result["zip"].predict(data.head()), result["zip"].fitted.head())
    assert result["zip"].coefficients["se"].gt(0).all()
    assert result["zinb"].coefficients["se"].isna().tolist() == [False, False, False, True]
    assert abs(result["zinb"].residuals.std() - 1) < 0.1


@pytest.mark.parametrize(
    "model",
    [
        Ridge(5),
        Lasso(0.05),
        RandomForestRegressor(5, random_state=1),
        make_pipeline(make_column_transformer((StandardScaler(), ["x"])), Ridge()),
    ],
)
def test_estimators_share_the_folds(model, data):
    folds = fold_labels(len(data), R=1)
    result = compare({"m": estimator(model, "y ~ x + z"), "lm": "y ~ x"}, data, folds=folds)
    predicted = cross_val_predict(model, data[["x", "z"]], data["y"], cv=PredefinedSplit(folds[0]))
    assert result.table.loc["m", "cv"] == pytest.approx(np.mean((predicted - data["y"]) ** 2))
    assert result.table.loc["m", ["k", "AICc", "weight"]].isna().all()
    assert not hasattr(model, "n_features_in_")


def test_unpenalised_estimators_tie_with_ours(data):
    for model, formula, family in [
        (LinearRegression(), "y ~ x + g", "gaussian"),
        (LogisticRegression(C=1e12, tol=1e-10, max_iter=999), "yes ~ x + g", "binomial"),
    ]:
        table = compare([estimator(model, formula), glm(formula, family)], data, R=2).table
        assert table["cv"].iloc[0] == pytest.approx(table["cv"].iloc[1], rel=1e-5)


def test_classifiers_of_three_classes_are_ranked_by_log_loss():
    result = compare(
        {f: estimator(LogisticRegression(), f) for f in ("g ~ z", "g ~ x + y")}, simulated(200), R=1
    )
    assert (result.loss, result.table.index[0]) == ("log", "g ~ x + y")


def test_an_unseeded_forest_is_reproducible(data):
    scores = [
        compare([estimator(RandomForestRegressor(3), "y ~ x")], data, R=1).table["cv"].iloc[0]
        for _ in range(2)
    ]
    assert scores[0] == scores[1]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda d: smf.ols("y ~ x + z", d).fit_regularized(alpha=0.2, refit=True), "penalty"),
        (lambda d: smf.glm("y ~ x + z", d).fit_regularized(alpha=0.2, refit=True), "penalty"),
        (lambda d: smf.glm("y ~ x", d).fit(scale=1.0), "fixed at 1"),
        (lambda d: smf.glm("count ~ x", d, family=families.Poisson()).fit(scale="X2"), "QAICc"),
        (lambda d: smf.glm("yes ~ x", d, family=families.Binomial()).fit(scale=2.0), "QAICc"),
    ],
)
def test_options_of_the_fit_that_change_the_model_are_refused(make, message, data):
    with pytest.raises(NbselectError, match=message):
        compare({"m": make(data)})


@pytest.mark.parametrize("name", ["OLS", "OLS from arrays", "gamma", "Logit"])
def test_a_result_without_its_data_is_refused(name, data):
    theirs = TWINS[name][0](data).fit()
    theirs.remove_data()
    with pytest.raises(NbselectError, match="remove_data"):
        compare({"m": theirs})


def from_arrays(data, *columns):
    return sm.OLS(data["y"].to_numpy(), sm.add_constant(data[list(columns)].to_numpy())).fit()


def test_array_columns_are_found_in_the_data_by_value(data):
    results = {"x": from_arrays(data, "x"), "zx": from_arrays(data, "z", "x")}
    result, new = compare(results, data, R=0), simulated(5, seed=1)
    np.testing.assert_allclose(
        result.predict(new), compare(["y ~ x", "y ~ z + x"], data, R=0).predict(new)
    )
    with pytest.raises(NbselectError, match=r"'x1' holds other values.*call this one 'x'"):
        result.predict({"x1": [1], "x2": [2]})


def test_array_columns_of_one_name_are_kept_apart(data):
    results = {name: from_arrays(data, name) for name in "xz"}
    result = compare(results, R=0)
    with pytest.raises(NbselectError, match=r"call this one 'x1 \(\d\)'"):
        result.predict({"x1": [1]})
    for name, value in zip("xz", (1, 2), strict=True):
        expected = results[name].predict([[1, value]])
        for new in ({"x1 (1)": [1], "x1 (2)": [2]}, {"x1": [value]}):
            np.testing.assert_allclose(result[name].predict(new), expected)


def test_results_from_different_frames_bring_all_their_predictors(data):
    result = compare([smf.ols(f"y ~ {name}", data[["y", name]]).fit() for name in "xg"], R=0)
    np.testing.assert_allclose(
        result.predict(data), compare(["y ~ x", "y ~ g"], data, R=0).predict(data)
    )


@pytest.mark.parametrize("term", ["bs(x, 5)", "I(x > x.median())"])
def test_a_results_knots_and_summaries_are_relearned(term, data):
    folds = np.argsort(np.argsort(data["x"].to_numpy())) // 20
    ours = "y ~ g + " + term.replace("x.median()", "median(x)")
    errors = []
    for held in folds == np.arange(4)[:, None]:
        refit = compare({"m": ours}, data[~held], R=0)["m"]
        errors += list(refit.predict(data[held]) - data["y"][held])
    result = compare({"m": smf.ols(f"y ~ g + {term}", data).fit()}, folds=folds)
    assert result.table.loc["m", "cv"] == pytest.approx(np.mean(np.square(errors)), rel=1e-6)


def test_a_results_formula_predicts_as_statsmodels_does(data):
    data["leaf area"], data["size"] = data["w"], data["trials"].astype("category")
    formula = "y ~ cr(x, df=4) + Q('leaf area') * C(g, Sum) + center(z) + size + C(yes)"
    theirs = smf.ols(formula, data).fit()
    new = data.head(4).assign(x=[1, 2, 4, np.nan])
    found = compare({"m": theirs}, R=0)["m"].predict(new)
    np.testing.assert_allclose(found, [*theirs.predict(new[:3]), np.nan], rtol=1e-7)


@pytest.mark.filterwarnings("ignore:The inplace keyword")
@pytest.mark.parametrize(
    "change", [lambda d: d.update(d[["x"]] * 2), lambda d: d.sort_values("x", inplace=True)]
)
def test_a_frame_changed_since_the_fit_does_not_move_its_knots(change, data):
    frame = data.copy()
    theirs = smf.ols("y ~ bs(x, 4) + g", frame).fit()
    change(frame)
    found = compare({"m": theirs}, R=0)["m"].predict(data)
    np.testing.assert_allclose(found, theirs.fittedvalues)


def test_a_summary_covers_the_rows_that_statsmodels_dropped(data):
    data.loc[3, "g"] = None
    theirs = smf.ols("y ~ I((x - x.mean())**2) + g", data).fit()
    found = compare({"m": theirs}, R=0)["m"].predict(data[:3])
    np.testing.assert_allclose(found, theirs.fittedvalues[:3])
