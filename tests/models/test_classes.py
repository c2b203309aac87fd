"""Ordinal and multinomial models, against ordinal::clm, nnet::multinom and plain refitting."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.linear_model import LogisticRegression

from nbselect import NbselectError, all_subsets, compare, estimator, glm, stepwise
from tests import plain, reference
from tests.examples import fold_labels, public, simulated
from tests.models.more_kinds import maximised

FAMILIES = ("ordinal", "multinomial")
both = pytest.mark.parametrize("family", FAMILIES)
GRADES = ["poor", "fair", "good", "best"]
# The log-likelihood, thresholds and slopes of clm(Sat ~ Infl + Cont, weights = Freq).
CLM = {
    "logit": [-1767.5297, -0.032084047, 1.1224, 0.57941216, 1.2873671, 0.26965501],
    "probit": [-1767.7179, -0.019559326, 0.6910462, 0.35615364, 0.78553232, 0.16819116],
    "cloglog": [-1769.8268, -0.46854168, 0.36630319, 0.37334571, 0.90027054, 0.16094465],
    "loglog": [-1771.0426, 0.37245088, 1.1649501, 0.39864512, 0.8168881, 0.20375451],
    "cauchit": [-1768.3859, -0.031851005, 0.98093668, 0.52707127, 1.1211594, 0.20586334],
}


def housing():
    data = public("MASS", "housing")
    for name in ("Sat", "Infl"):
        data[name] = pd.Categorical(data[name], ["Low", "Medium", "High"], ordered=True)
    return data.assign(Cont=pd.Categorical(data["Cont"], ["Low", "High"]))


def graded(n=150, seed=0):
    data = simulated(n, seed)
    latent = 1.5 * data["x"] + (data["g"] == "b") + np.random.default_rng(99).logistic(size=n)
    codes = np.digitize(latent, [2, 3.3, 4.6])
    grade = pd.Categorical.from_codes(codes, GRADES, ordered=True)
    return data.assign(code=codes, grade=grade, stars=np.array([1, 1.5, 2, 5])[codes])


def plain_probabilities(family, training, new):
    """Of the classes that `training` holds, in their order."""
    present, codes = np.unique(training["code"], return_inverse=True)
    count = len(present) - 1

    def chances(at, rows):
        matrix = plain.design(rows)
        if family == "multinomial":
            return special.softmax(np.pad(matrix @ at.reshape(4, -1), [(0, 0), (1, 0)]), axis=1)
        thresholds = np.append(at[3], np.exp(at[4:])).cumsum()
        below = special.expit(thresholds - (matrix[:, 1:] @ at[:3])[:, None])
        return np.diff(below, prepend=0, append=1)

    best = maximised(
        lambda at: np.log(chances(at, training)[np.arange(len(codes)), codes]).sum(),
        np.zeros(4 * count if family == "multinomial" else 3 + count),
    )
    return pd.DataFrame(chances(best, new), columns=present).reindex(columns=range(4)).to_numpy()


def plain_log_losses(family, data, labels):
    losses = np.zeros(len(data))
    for label in np.unique(labels):
        held = labels == label
        chances = plain_probabilities(family, data[~held], data[held])
        losses[held] = -np.log(chances[np.arange(held.sum()), data["code"][held]])
    return losses


@pytest.mark.parametrize("link", CLM)
def test_ordinal_as_clm(link):
    result = compare({"m": glm("Sat ~ Infl + Cont", "ordinal", link, "Freq")}, housing(), R=0)
    fit = result["m"]
    assert (result.n, fit.k) == (1681, 5)
    # clm moves the outer thresholds of the cauchit link in from infinity, which costs it 0.01.
    assert fit.loglik == pytest.approx(CLM[link][0], abs=0.02 if link == "cauchit" else 1e-4)
    np.testing.assert_allclose(fit.coefficients["estimate"], CLM[link][1:], atol=2e-5)


def test_ordinal_errors_and_intervals_as_clm():
    result = compare({"m": glm("Sat ~ Infl + Cont", "ordinal", weights="Freq")}, housing(), R=0)
    errors = {"Low|Medium": 0.096707697, "Medium|High": 0.100817275, "InflMedium": 0.10387042}
    errors |= {"InflHigh": 0.125813924, "ContHigh": 0.09341185}
    assert result["m"].coefficients["se"].to_dict() == pytest.approx(errors, rel=1e-6)
    new = {"Infl": ["High"], "Cont": ["Low"]}
    expected = {"Low": 0.21090962, "Medium": 0.24794188, "High": 0.5411485}
    assert result["m"].predict(new).iloc[0].to_dict() == pytest.approx(expected, rel=1e-6)
    middle = result.predict(new, outcome="Medium").iloc[0]
    np.testing.assert_allclose(middle, [0.24794188, 0.012946466, 0.2234453, 0.27417585], 1e-6)
    assert result["m"].test()["df"] == 3


def test_multinomial_as_nnet():
    model = glm("Sat ~ Infl + Cont", "multinomial", weights="Freq")
    fit = compare({"m": model}, housing(), R=0)["m"]
    table = fit.coefficients
    assert (fit.k, fit.loglik) == (8, pytest.approx(-1766.1554, abs=1e-4))
    columns = ["(Intercept)", "InflMedium", "InflHigh", "ContHigh"]
    assert list(table.index) == [f"{a}:{b}" for a in ("Medium", "High") for b in columns]
    estimates = [-0.7000046, 0.439582, 0.6517128, 0.3124564, -0.7029682, 0.7477101, 1.5979695]
    np.testing.assert_allclose(table["estimate"][:7], estimates, rtol=1e-5)
    errors = [0.1269996, 0.1404543, 0.1847687, 0.1298026, 0.1229658, 0.1344602, 0.1639945]
    np.testing.assert_allclose(table["se"][:7], errors, rtol=1e-5)
    assert (fit.test()["df"], fit.test("Infl")["df"]) == (6, 4)
    assert table["vif"].max() < 1.5


@reference.needs_reference
@both
def test_the_probes(family):
    probe = reference.load("probes.json")["families"][family]
    model = glm(probe["candidates"]["m"]["formula"], family)
    fit = compare({"m": model}, reference.data(probe["data"]), R=0)["m"]
    assert [fit.loglik, fit.k] == pytest.approx(probe["want"], rel=1e-9)


@both
def test_predictions_and_cross_validation_equal_refitting(family):
    data = graded()
    folds = fold_labels(len(data), K=3, R=1)
    result = compare({"m": glm("grade ~ x + g", family)}, data, folds=folds)
    fit = result["m"]
    assert list(fit.fitted) == GRADES
    np.testing.assert_allclose(fit.fitted, plain_probabilities(family, data, data), atol=1e-6)
    new = data.tail(5).assign(x=[1, 2, np.nan, 3, 2.5])
    assert fit.predict(new).isna().all(axis=1).tolist() == [False, False, True, False, False]
    pd.testing.assert_frame_equal(result.predict(new), fit.predict(new))
    assert result.loss == "log"
    expected = plain_log_losses(family, data, folds[0]).mean()
    assert result.table.loc["m", "cv"] == pytest.approx(expected, rel=1e-6)


@both
@pytest.mark.parametrize("rare", range(4))
def test_a_class_that_a_training_set_lacks_goes_unscored(family, rare):
    data = graded()
    labels = np.where(data["code"] == rare, 0, fold_labels(len(data), K=3, R=1)[0])
    models = {"m": glm("grade ~ x + g", family), "s": estimator(LogisticRegression(), "grade ~ x")}
    result = compare(models, data, folds=labels[None])
    expected = np.nanmean(plain_log_losses(family, data, labels))
    assert result.table.loc["m", "cv"] == pytest.approx(expected, rel=1e-5)
    assert np.isfinite(result.table.loc["s", "cv"])
    assert f"{(data['code'] == rare).sum()} rows not scored" in " ".join(result.notes)
    assert result.table.loc["m", "note"] == ""


@both
def test_a_resample_is_a_row_of_weights_even_without_a_class(family):
    data = graded()
    counts = np.random.default_rng(2).poisson(1, (5, 150)) * (data["code"].to_numpy() != np.c_[:5])
    model = {"m": glm("grade ~ x + g", family)}
    with np.errstate(all="ignore"):
        refits = compare(model, data, R=0)["m"].model.refit(counts.astype(float))
    for drawn, loglik, k in zip(counts, refits.loglik, refits.k, strict=True):
        alone = compare(model, data.loc[data.index.repeat(drawn)], R=0)["m"]
        assert (loglik, k) == pytest.approx((alone.loglik, alone.k), abs=1e-6)


def test_they_share_a_table_with_each_other_and_with_classifiers():
    data = graded().assign(word=lambda d: d["grade"].astype(str))
    models = {
        "classifier": estimator(LogisticRegression(C=1e9, tol=1e-10, max_iter=999), "word ~ x"),
        "ordinal": glm("grade ~ x", "ordinal"),
        "multinomial": glm("word ~ x", "multinomial"),  # In alphabetical order.
    }
    result = compare(models, data, R=1)
    table = result.table
    assert table.loc["classifier", "cv"] == pytest.approx(table.loc["multinomial", "cv"], rel=1e-5)
    average = sum(table.loc[name, "weight"] * result[name].predict(data) for name in FAMILIES)
    pd.testing.assert_frame_equal(result.predict(data), average[GRADES])
    np.testing.assert_allclose(result.predict(data, outcome="fair")["mean"], average["fair"])
    with pytest.raises(NbselectError, match="differ in their family"):
        result.averaged_coefficients()


def test_numbers_keep_their_values_and_give_an_ordinal_model_a_mean():
    data = graded()
    models = {"ordinal": glm("stars ~ x + g", "ordinal"), "line": "stars ~ x + g"}
    folds = fold_labels(len(data), K=2, R=1)
    result = compare(models, data, folds=folds)
    assert list(result["ordinal"].predict(data)) == [1, 1.5, 2, 5]
    assert result.table["weight"].isna().all()
    errors = [
        plain_probabilities("ordinal", data[~held], data[held]) @ [1, 1.5, 2, 5]
        - data["stars"][held]
        for held in (folds[0] == 0, folds[0] == 1)
    ]
    assert result.table.loc["ordinal", "cv"] == pytest.approx((pd.concat(errors) ** 2).mean(), 1e-6)


def test_of_two_classes_both_are_the_binomial_model(data):
    data["answer"] = pd.Categorical(np.where(data["yes"], "yes", "no"))
    models = {family: glm("answer ~ x + g", family) for family in (*FAMILIES, "binomial")}
    result = compare(models, data, R=1, loss="brier")
    np.testing.assert_allclose(result.table[["k", "loglik", "cv"]].std(), 0, atol=1e-7)
    alone = compare([models["binomial"]], data, R=0).predict(data)
    pd.testing.assert_frame_equal(result.predict(data), alone, atol=1e-5)
    np.testing.assert_allclose(result["ordinal"].predict(data)["yes"], alone["mean"], atol=1e-7)


@both
@pytest.mark.parametrize("search", [all_subsets, partial(stepwise, direction="forward")])
def test_searches_averages_and_the_bootstrap(family, search):
    data = graded()
    result = compare(search(glm("grade ~ x + g + z", family)), data, R=1)
    listed = compare([glm(name, family) for name in result], data, R=1)
    columns = ["k", "loglik", "weight", "cv"]
    pd.testing.assert_frame_equal(result.table[columns], listed.table[columns], atol=1e-6)
    pd.testing.assert_frame_equal(result.predict(data), listed.predict(data), atol=1e-6)
    assert len(result.tests.dropna(subset="p_value")) == len(listed.tests) > 0
    weights = result.table["weight"]
    estimates = pd.DataFrame({name: result[name].coefficients["estimate"] for name in result})
    for each in (result, listed):
        averaged = each.averaged_coefficients()["estimate"].to_dict()
        assert averaged == pytest.approx((estimates.fillna(0) @ weights).to_dict(), abs=1e-6)
    resamples = result.bootstrap(B=10)
    assert resamples.failed == 0
    assert resamples.terms["x"] == 1
    assert resamples.coefficients().filter(regex="x$", axis=0)["estimate"].min() > 0
    assert np.isfinite(result.selection_error()).all(axis=None)


@both
def test_declared_groups_get_the_jackknife(family):
    data = graded().assign(site=lambda d: d["site"] % 6)

    def coefficients(rows, **settings):
        return compare({"m": glm("grade ~ x + g", family)}, rows, R=0, **settings)["m"].coefficients

    full = coefficients(data, groups="site")
    shifts = [coefficients(data[data["site"] != site])["estimate"] for site in range(6)]
    squares = ((np.array(shifts) - full["estimate"].to_numpy()) ** 2).sum(axis=0)
    np.testing.assert_allclose(full["se"], np.sqrt(squares * 5 / 6), rtol=1e-4)


@both
def test_separation_gives_the_limiting_likelihood(family):
    data = graded()
    data.loc[data["g"] == "c", "grade"] = "best"
    model = {"m": glm("grade ~ x + g", family)}
    result = compare(model, data, R=1)
    fit = result["m"]
    assert fit.loglik == pytest.approx(compare(model, data[data["g"] != "c"], R=0)["m"].loglik)
    errors = fit.coefficients["se"]
    assert errors.isna().tolist() == [name.endswith("gc") for name in errors.index]
    assert "no finite estimate" in result.table.loc["m", "note"]
    data["grade"] = pd.cut(data["x"], 4)
    assert compare(model, data, R=1)["m"].loglik == pytest.approx(0, abs=1e-6)


@both
@pytest.mark.parametrize("response", ["grade", "stars"])
def test_residuals_of_a_sound_model_are_normal(family, response):
    data = graded(1500)
    rows = compare({"m": glm(f"{response} ~ x + g", family)}, data, R=0)["m"].diagnostics
    assert stats.kstest(rows["residual"], "norm").pvalue > 0.01
    assert abs(np.corrcoef(rows["residual"], data["x"])[0, 1]) < 0.08
    assert rows["leverage"].sum() == pytest.approx(4)


def test_a_multinomial_rows_influence_is_near_that_of_leaving_it_out():
    data = graded(400)
    model = {"m": glm("grade ~ x", "multinomial")}
    fit = compare(model, data, R=0)["m"]
    influence, whole = fit.diagnostics["influence"], fit.model.coefficients()
    row = influence.sort_values().index[300]
    moved = compare(model, data.drop(row), R=0)["m"].coefficients["estimate"] - whole.estimate
    distance = np.sum(np.linalg.solve(whole.root, moved) ** 2) / fit.k
    assert influence[row] == pytest.approx(distance, rel=0.1)


@both
def test_intervals_cover_and_tests_hold_their_size(family):
    rng, outcomes = np.random.default_rng(1), []
    for _ in range(150):
        data = pd.DataFrame({"x": rng.random(150), "z": rng.normal(size=150)})
        logits = np.outer(data["x"], [0, 1, 2]) + rng.gumbel(size=(150, 3))
        latent = 2 * data["x"] + rng.logistic(size=150)
        data["y"] = np.digitize(latent, [0.5, 2]) if family == "ordinal" else logits.argmax(axis=1)
        result = compare([glm(f"y ~ {right}", family) for right in ("x", "x + z")], data, R=0)
        truth = special.softmax([0, 0.8, 1.6])[1]
        if family == "ordinal":
            truth = special.expit(2 - 1.6) - special.expit(0.5 - 1.6)
        _, _, lower, upper = result.predict({"x": [0.8], "z": [0.5]}, outcome=1).iloc[0]
        outcomes.append([lower <= truth <= upper, result.tests["p_value"][0] < 0.05])
    coverage, size = np.mean(outcomes, axis=0)
    assert 0.9 <= coverage < 0.995
    assert 0.01 < size <= 0.1


@pytest.mark.parametrize(
    ("formula", "family", "settings", "message"),
    [
        ("g ~ x", "ordinal", {}, "text, which has no order"),
        ("ifelse(x > 2, 'a', 'b') ~ z", "ordinal", {}, "text, which has no order"),
        ("grade ~ 0 + x", "ordinal", {}, "cannot drop the intercept"),
        ("y ~ x", "ordinal", {}, "Too many classes in y: 150"),
        ("I(x > 0) ~ z", "multinomial", {}, "only one class"),
        ("g ~ x + offset(z)", "multinomial", {}, "no offset"),
        ("cbind(count, trials, yes) ~ x", "multinomial", {}, "one column of classes"),
        ("Surv(time, event) ~ x", "ordinal", {}, "needs aft"),
        ("stars ~ x", "multinomial", {"loss": "mse"}, "more than two classes"),
        ("grade ~ x", "ordinal", {"loss": "auc"}, "more than two classes"),
        ("grade ~ x", "ordinal", {"criterion": "QAIC"}, "is for Poisson and binomial"),
    ],
)
def test_what_has_no_meaning_is_refused(formula, family, settings, message):
    with pytest.raises(NbselectError, match=message):
        compare([glm(formula, family)], graded(), **settings)


def test_an_outcome_must_be_a_class():
    data = graded()
    with pytest.raises(NbselectError, match="one of the classes 'poor'"):
        compare([glm("grade ~ x", "ordinal")], data, R=0).predict(data, outcome="great")
    with pytest.raises(NbselectError, match="only for ordinal and multinomial"):
        compare(["y ~ x"], data, R=0).predict(data, outcome=1)


def test_proportional_odds_are_nested_in_a_multinomial_that_fits_each_cell():
    housing = public("MASS", "housing")
    left = "factor(Sat, levels = c('Low', 'Medium', 'High'))"
    models = {
        "odds": glm(f"{left} ~ Infl + Cont", "ordinal", "probit"),
        "additive": glm(f"{left} ~ Infl + Cont", "multinomial"),
        "cells": glm(f"{left} ~ Infl * Cont", "multinomial"),
    }
    tests = compare(models, housing, frequency="Freq", R=0).tests
    found = tests[["reduced", "full", "df"]].itertuples(index=False, name=None)
    assert set(found) == {("odds", "cells", 7), ("additive", "cells", 4)}
