"""Zero inflation, hurdles and dispersion formulas: R's answers, limits, nesting and refusals."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from nbselect import NbselectError, all_subsets, compare, glm, lm
from nbselect.data.table import Table
from tests.examples import biochemists, fold_labels, public, simulated

NB = "negative_binomial"
STUDENTS = biochemists, {"fem": ["Men", "Women"], "ment": [0, 12]}
TEETH = partial(public, "datasets", "ToothGrowth"), {"dose": [1, 2], "supp": ["OJ", "OJ"]}
# From glmmTMB 1.1.14: the log-likelihood, the estimate and standard error of the other parts'
# coefficients, and those of two means.
GLMMTMB = {
    "inflation": (
        glm("art ~ fem + ment", NB, zero_inflation="~ ment"),
        STUDENTS,
        -1558.4907,
        {
            "zero_inflation(Intercept)": (-0.769183, 0.344496),
            "zero_inflation(ment)": (-0.613871, 0.240511),
        },
        [(1.032549, 0.118151), (1.696827, 0.092362)],
    ),
    "hurdle": (
        glm("art ~ fem + ment", NB, hurdle="~ ment", dispersion="~ fem"),
        STUDENTS,
        -1558.3051,
        {
            "dispersion(Intercept)": (0.349309, 0.277796),
            "dispersion(femWomen)": (0.712268, 0.509239),
            "hurdle(Intercept)": (-0.248708, 0.107665),
            "hurdle(ment)": (-0.080921, 0.012495),
        },
        [(1.225116, 0.080666), (1.741777, 0.080648)],
    ),
    "offset": (
        glm("art ~ fem + ment", "poisson", zero_inflation="~ fem + offset(-log1p(ment))"),
        STUDENTS,
        -1612.7203,
        {
            "zero_inflation(Intercept)": (0.026952, 0.198321),
            "zero_inflation(femWomen)": (0.141828, 0.285424),
        },
        [(0.906153, 0.084201), (1.751327, 0.076258)],
    ),
    "lm": (
        lm("len ~ dose", dispersion="~ supp"),
        TEETH,
        -175.11709,
        {
            "dispersion(Intercept)": (1.634218, 0.152271),
            "dispersion(suppVC)": (-0.269076, 0.243746),
        },
        [(16.614464, 0.767796), (26.890992, 0.949612)],
    ),
    "gamma": (
        glm("len ~ dose", "gamma", "log", dispersion="~ dose"),
        TEETH,
        -175.41682,
        {"dispersion(Intercept)": (0.856184, 0.375322), "dispersion(dose)": (1.565291, 0.285846)},
        [(17.070449, 0.838299), (26.386979, 0.810799)],
    ),
}


def counts(formula="sparse ~ x", family="poisson", **parts):
    return glm(formula, family, **parts)


def alone(candidate, data, **settings):
    return compare({"m": candidate}, data, **({"R": 0} | settings))


@pytest.mark.parametrize(
    ("candidate", "rows", "loglik", "coefficients", "means"), GLMMTMB.values(), ids=GLMMTMB
)
def test_against_glmmtmb(candidate, rows, loglik, coefficients, means):
    result = alone(candidate, rows[0]())
    assert result["m"].loglik == pytest.approx(loglik, abs=1e-4)
    found = result["m"].coefficients[["estimate", "se"]].tail(len(coefficients))
    assert list(found.index) == list(coefficients)
    np.testing.assert_allclose(found, list(coefficients.values()), rtol=5e-4, atol=2e-5)
    np.testing.assert_allclose(result.predict(rows[1])[["mean", "se"]], means, rtol=5e-4)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_a_variance_for_each_group_is_a_fit_to_each_group(scale, data):
    data["y"] *= scale
    fit = alone(lm("y ~ 0 + g", dispersion="~ 0 + g"), data)["m"]
    groups = data.groupby("g")["y"]
    sd, size = groups.std(ddof=0), groups.size()
    np.testing.assert_allclose(fit.coefficients["estimate"], [*groups.mean(), *np.log(sd)], 1e-7)
    np.testing.assert_allclose(fit.coefficients["se"], [*sd / size**0.5, *(2 * size) ** -0.5], 1e-6)


def test_a_constant_dispersion_formula_is_the_plain_model(data):
    result = compare({"plain": lm("y ~ x"), "same": lm("y ~ x", dispersion="~ 1")}, data, R=0)
    pd.testing.assert_frame_equal(result["plain"].coefficients, result["same"].coefficients)


def test_the_dot_stands_for_the_terms_of_the_mean(data):
    data = data[["sparse", "x", "g", "w"]]
    dotted = alone(counts("sparse ~ . - w + offset(log(w))", hurdle="~ . - x"), data)["m"]
    written = alone(counts("sparse ~ x + g + offset(log(w))", hurdle="~ g"), data)["m"]
    pd.testing.assert_frame_equal(dotted.coefficients, written.coefficients)


def test_a_part_may_use_the_callers_variables_and_drops_missing_rows(data):
    degree = 2  # noqa: F841
    data.loc[3, "z"] = np.nan
    result = compare([counts(hurdle="~ poly(z, degree)"), counts()], data, R=0)
    assert (result.n, result.table["k"].max()) == (len(data) - 1, 5)
    assert result.predict(data.head(5))["mean"].isna().tolist() == [False] * 3 + [True, False]


def test_nesting(data):
    candidates = {
        "poisson": counts(),
        "nb": counts(family=NB),
        "spread": counts(family=NB, dispersion="~ g"),
        "zip": counts(zero_inflation="~ 1"),
        "zip z": counts(zero_inflation="~ z"),
        "zip z, fixed": counts(zero_inflation="~ offset(z)"),
        "zinb": counts(family=NB, zero_inflation="~ 1"),
        "hurdle": counts(hurdle="~ z"),
        "hurdle nb": counts(family=NB, hurdle="~ z"),
    }
    tests = compare(candidates, data, R=0).tests.set_index(["reduced", "full"])
    assert tests.dropna(subset="p_value")["boundary"].to_dict() == {
        ("poisson", "nb"): True,
        ("poisson", "zip"): True,
        ("poisson", "zip z, fixed"): True,
        ("nb", "spread"): False,
        ("nb", "zinb"): True,
        ("zip", "zinb"): True,
        ("zip", "zip z"): False,
        ("zip z, fixed", "zip z"): False,
        ("hurdle", "hurdle nb"): True,
    }
    notes = tests.loc[tests["p_value"].isna(), "note"]
    assert set(notes.index) == {("poisson", full) for full in ("spread", "zip z", "zinb")}
    assert "no effect" in notes["poisson", "zip z"]


def test_a_robust_test_of_one_slope_is_that_of_its_coefficient(data):
    candidates = {r: counts(hurdle=r) for r in ("~ 1", "~ z")}
    result = compare(candidates, data, R=0, groups="site")
    expected = result["~ z"].coefficients.loc["hurdle(z)", "p_value"]
    assert result.tests["p_value_clustered"].item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("family", "formula"), [("poisson", "~ 1"), ("poisson", "~ g"), ("negative_binomial_1", "~ 1")]
)
def test_inflation_that_vanishes_is_a_fit_in_folds_too(family, formula, data):
    data["clumped"] += 1
    parts = {"plain": None, "m": formula}
    candidates = {n: counts("clumped ~ x", family, zero_inflation=f) for n, f in parts.items()}
    result = compare(candidates, data, R=2, groups="site")
    plain, inflated = (result.table.loc[name] for name in candidates)
    assert inflated[["loglik", "cv"]].tolist() == pytest.approx(plain[["loglik", "cv"]], rel=1e-7)
    assert inflated["note"].startswith("No zero inflation is left")
    assert "eparation" not in inflated["note"]
    se = result["m"].coefficients["se"]
    np.testing.assert_allclose(se[:2], result["plain"].coefficients["se"], rtol=1e-5)
    assert se[2:].isna().all()
    assert result.predict(data.head()).notna().all(axis=None)


def test_a_hurdle_reaches_the_logarithmic_series():
    y = np.random.default_rng(0).zipf(2.2, 200) * (np.arange(200) % 3 > 0)
    result = alone(counts("y ~ 1", NB, hurdle="~ 1"), {"y": y}, R=1)
    p = special.expit(np.linspace(0, 8, 4001))[:, None]
    best = stats.logser.logpmf(y[y > 0], p).sum(axis=1).max()
    best += stats.bernoulli.logpmf(y > 0, np.mean(y > 0)).sum()
    assert result["m"].loglik == pytest.approx(best, abs=1e-4)
    assert "(Intercept) and theta have no finite estimate" in result.table.loc["m", "note"]
    assert result["m"].fitted[0] == pytest.approx(y.mean())
    assert np.isfinite(result.table.loc["m", "cv"])


def test_a_fold_that_has_only_zeros_of_a_level_learns_nothing_from_the_others(data):
    folds = fold_labels(len(data), K=2, R=1)
    data.loc[(data["g"] == "b") & (folds[0] == 0), "sparse"] = 0
    candidate = counts("sparse ~ g", hurdle="~ 1")
    errors = [
        data.loc[held, "sparse"] - alone(candidate, data[~held])["m"].predict(data[held])
        for held in folds[0] == np.arange(2)[:, None]
    ]
    found = alone(candidate, data, folds=folds, loss="mae", R=1).table.loc["m", "cv"]
    assert found == pytest.approx(pd.concat(errors).abs().mean(), rel=1e-6)


@pytest.mark.parametrize("constant", [True, False], ids=["a constant group", "a single row"])
def test_a_dispersion_that_collapses_is_a_failure(constant, data):
    if constant:
        data.loc[data["g"] == "b", "y"] = 0
    else:
        data.loc[0, "g"] = "rare"
    table = compare({"m": lm("y ~ g", dispersion="~ g"), "plain": "y ~ g"}, data, R=0).table
    assert "singles out rows" in table.loc["m", "note"]
    assert table.loc["plain", "weight"] == 1


def test_a_level_that_only_a_part_needs_leaves_its_row_unscored(data):
    data.loc[0, "g"] = "rare"
    result = alone(counts(zero_inflation="~ g"), data, R=1)
    assert "1 row not scored" in " ".join(result.notes)
    assert np.isfinite(result.table.loc["m", "cv"])


def test_the_bases_of_a_part_are_learned_from_each_training_set(data):
    folds = fold_labels(len(data), K=3, R=1)
    candidate = counts(hurdle="~ ns(z, 2)")
    errors = [
        data.loc[held, "sparse"] - alone(candidate, data[~held])["m"].predict(data[held])
        for held in folds[0] == np.arange(3)[:, None]
    ]
    expected = (pd.concat(errors) ** 2).mean()
    listed = alone(candidate, data, folds=folds, loss="mse", R=1)
    assert listed.table.loc["m", "cv"] == pytest.approx(expected, rel=1e-6)
    searched = compare(all_subsets(candidate, keep="x"), data, folds=folds, loss="mse")
    assert searched.selection_error()["cv"].tolist() == pytest.approx([expected] * 2, rel=1e-6)


@pytest.mark.parametrize(
    "parts", [{"zero_inflation": "~ z"}, {"hurdle": "~ 1", "dispersion": "~ z"}], ids=str
)
def test_a_search_equals_the_list_of_its_models(parts):
    data, folds = simulated(200), fold_labels(200, K=3, R=1)
    searched = compare(all_subsets(counts("sparse ~ x + g", NB, **parts)), data, folds=folds)
    listed = compare({f: counts(f, NB, **parts) for f in searched.table.index}, data, folds=folds)
    for read in (
        lambda result: result.table[["k", "loglik", "cv"]],
        lambda result: result.predict(data.head()),
        lambda result: result.averaged_coefficients(),
        lambda result: result.selection_error()[["cv"]],
        lambda result: result.bootstrap(B=5).predict(data.head()),
    ):
        pd.testing.assert_frame_equal(read(searched), read(listed), rtol=1e-4, check_like=True)


def test_each_part_has_its_own_terms_and_averages(data):
    candidates = {"plain": lm("y ~ x"), "spread": lm("y ~ x", dispersion="~ x")}
    result = compare(candidates, data, R=0)
    weight = result.table.loc["spread", "weight"]
    assert result.importance.to_dict() == pytest.approx({"x": 1, "dispersion(x)": weight})
    averaged = result.averaged_coefficients()
    slope = result["spread"].coefficients.loc["dispersion(x)", "estimate"]
    assert averaged.loc["dispersion(x)", "estimate"] == pytest.approx(weight * slope)
    assert "no formula for dispersion" in averaged.loc["dispersion(Intercept)", "note"]


def test_a_resample_predicts_as_its_own_fit_does(data):
    candidate = counts(family=NB, zero_inflation="~ z + offset(log(w))")
    drawn = np.random.default_rng(2).multinomial(80, np.full(80, 1 / 80))
    model = alone(candidate, data)["m"].model
    with np.errstate(all="ignore"):
        refits = model.refit(drawn[None].astype(float))
        found = model.predict_refits(Table(data), refits.coefficients, refits.nuisance)
    repeated = alone(candidate, data.loc[data.index.repeat(drawn)])["m"]
    np.testing.assert_allclose(refits.coefficients[0], repeated.coefficients["estimate"], 1e-5)
    np.testing.assert_allclose(found.mean[0], repeated.predict(data), rtol=1e-5)


def test_a_back_transformed_mean_has_the_error_of_its_own_variance(data):
    candidates = {"m": lm("log(positive) ~ g", dispersion="~ g"), "plain": "positive ~ 1"}
    result = compare(candidates, data, R=0).replace(excluded=["plain"])
    logs = np.log(data.loc[data["g"] == "b", "positive"])
    variance = logs.var(ddof=0)
    mean = np.exp(logs.mean() + variance / 2)
    se = mean * np.sqrt((variance + variance**2 / 2) / len(logs))
    assert result.predict({"g": ["b"]}).iloc[0, :2].tolist() == pytest.approx([mean, se], rel=1e-5)


def test_a_binomial_hurdle_knows_each_rows_trials(data):
    fit = alone(glm("cbind(few, trials - few) ~ 1", "binomial", hurdle="~ 1"), data)["m"]
    chance, zero = special.expit(fit.coefficients["estimate"])
    expected = (1 - zero) * chance / (1 - (1 - chance) ** data["trials"])
    np.testing.assert_allclose(fit.fitted, expected)
    typical = expected[data["trials"] == np.round(data["trials"].median())].iloc[0]
    np.testing.assert_allclose(fit.predict(data.head()), typical)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: counts(zero_inflation="~ 1", hurdle="~ 1"), "two models of the same zeros"),
        (lambda: counts(dispersion="~ x"), "poisson family takes no dispersion"),
        (lambda: glm("y ~ x", hurdle="~ 1"), "gaussian family takes no hurdle"),
        (lambda: glm("g ~ x", "multinomial", dispersion="~ z"), "takes no dispersion"),
        (lambda: glm("yes ~ x", "binomial", zero_inflation="~ 1"), "needs counts"),
        (lambda: counts(hurdle="z"), "one-sided formula"),
        (lambda: counts(hurdle="sparse ~ z"), "one-sided formula"),
        (lambda: counts(hurdle=True), "one-sided formula"),
        (lambda: counts(hurdle="~ 0"), "no terms"),
        (lambda: counts(hurdle="~ sparse"), "both sides"),
        (lambda: counts(hurdle="~ zz"), "no column 'zz'"),
    ],
)
def test_what_has_no_meaning_is_refused(make, message, data):
    with pytest.raises(NbselectError, match=message):
        alone(make(), data)


@pytest.mark.parametrize("part", ["zero_inflation", "hurdle", "dispersion"])
def test_merging_repeated_rows_changes_nothing(part, monkeypatch):
    def figures():
        result = alone(counts("art ~ fem", NB, **{part: "~ ment"}), biochemists(), R=1)
        found = result.table[["loglik", "cv"]], result.bootstrap(B=5).coefficients()["estimate"]
        return result["m"].model.fit.likelihood().repeats, np.concatenate(found, axis=None)

    repeats, merged = figures()
    assert len(repeats.distinct) == len(biochemists()[["art", "fem", "ment"]].drop_duplicates())
    monkeypatch.setattr("nbselect.linalg.repeats._MOST_DISTINCT", 0)
    repeats, plain = figures()
    assert repeats is None
    np.testing.assert_allclose(merged, plain, rtol=1e-6)


def test_a_dispersion_that_runs_to_both_its_limits_is_a_fit():
    """Left of the gap every row is all or nothing, and right of it the rows are binomial."""
    x = [-2.33, -1.27, -0.73, -0.7, -0.67, -0.62, -0.54, -0.54, -0.32, -0.13]
    x += [-0.13, 0.04, 0.1, 0.13, 0.35, 0.36, 0.41, 0.64, 0.9, 0.95, 1.04, 1.3, 1.37]
    s = [0, 0, 0, 2, 1, 2, 3, 1, 5, 1, 1, 2, 3, 1, 3, 2, 3, 3, 3, 3, 2, 5, 4]
    model = glm("cbind(s, 8 - s) ~ x", "beta_binomial", dispersion="~ x")
    table = compare([model], {"x": x, "s": s}, R=4, loss="mse").table
    assert np.isfinite(table[["loglik", "cv"]].to_numpy()).all()
