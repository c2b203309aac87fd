"""Averaging, the bootstrap, and the error of the selection itself."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from nbselect import NbselectError, aft, all_subsets, compare, glm, nls, stepwise
from nbselect.resampling.resamples import Resampler
from tests.examples import CRAB_MODELS, cement, fold_labels, noise

MIXED_KINDS = {
    "line": "positive ~ x",
    "logged": "log(positive) ~ x",
    "gamma": glm("positive ~ x", "gamma", "log"),
    "weibull": aft("Surv(positive) ~ x", "weibull"),
    "curve": nls("positive ~ a * x^b", {"a": 1, "b": 1}),
}


def test_cement_matches_mumin():
    result = compare(all_subsets("y ~ ."), cement(), R=0)
    assert result.importance.to_dict() == pytest.approx(
        {"x1": 0.9923803, "x2": 0.8107768, "x4": 0.3179187, "x3": 0.2082573}
    )
    assert result.averaged_coefficients().loc["x4", ["estimate", "se"]].tolist() == pytest.approx(
        [-0.1582475, 0.2816396]
    )
    assert result.averaged_coefficients(True).loc[
        "x4", ["estimate", "se"]
    ].tolist() == pytest.approx([-0.4977609, 0.2837324])


def test_one_linear_model_has_the_textbook_interval(data):
    expected = smf.ols("y ~ x + g", data).fit().get_prediction(data).summary_frame(0.1).iloc[:, :4]
    np.testing.assert_allclose(compare(["y ~ x + g"], data, R=0).predict(data, level=0.9), expected)


def test_predictions_average_across_kinds(data):
    result, new = compare(MIXED_KINDS, data, R=0), data.head()
    weights = result.table["weight"]
    own = {
        name: result.replace(excluded=[n for n in MIXED_KINDS if n != name]).predict(new)
        for name in weights.index
    }
    mean = sum(weights[name] * own[name]["mean"] for name in own)
    variance = sum(
        weights[name] * (own[name]["se"] ** 2 + (own[name]["mean"] - mean) ** 2) for name in own
    )
    np.testing.assert_allclose(result.predict(new)[["mean", "se"]].T, [mean, np.sqrt(variance)])


def test_lifetime_standard_errors_match_the_gamma_glm_on_much_data():
    from tests.examples import simulated

    data = simulated(4000)
    one, other = (
        compare([c], data, R=0).predict(data.head())
        for c in (aft("Surv(positive) ~ x + g", "gamma"), glm("positive ~ x + g", "gamma", "log"))
    )
    np.testing.assert_allclose(one, other, rtol=0.03)


def test_intervals_stay_in_range(data):
    far = {"x": [-12.0, 15.0]}
    chances = compare([glm(f, "binomial") for f in ("yes ~ x", "yes ~ 1")], data, R=0).predict(far)
    assert (
        (chances["lower"] > 0) & (chances["lower"] < chances["mean"]) & (chances["upper"] < 1)
    ).all()
    assert (compare([glm("count ~ x", "poisson")], data, R=0).predict(far)["lower"] > 0).all()


def test_coefficients_are_averaged_only_where_they_mean_one_thing(data):
    averaged = compare(["y ~ x + g + z", "y ~ z + g * x"], data, R=0).averaged_coefficients()
    assert averaged.index[averaged["estimate"].isna()].tolist() == ["x", "gb", "gc"]
    assert "interactions" in averaged.loc["x", "note"]
    assert compare(["y ~ x + g", "y ~ 0 + x + g"], data, R=0).averaged_coefficients()[
        "estimate"
    ].dropna().index.tolist() == ["x"]
    bases = compare(
        ["y ~ x + z", "y ~ poly(x, 2) + z", "y ~ poly(x, 3)"], data, R=0
    ).averaged_coefficients()
    # poly() centres x, so the intercept is at x = 0 in one model and at its mean in the others.
    assert bases["estimate"].dropna().index.tolist() == ["z"]
    for pair in (["line", "logged"], ["line", "gamma"], ["line", "curve"]):
        with pytest.raises(NbselectError, match="cannot be averaged"):
            compare({name: MIXED_KINDS[name] for name in pair}, data, R=0).averaged_coefficients()


def test_sets_ratios_and_the_one_standard_error_rule(crabs):
    result = compare(CRAB_MODELS, crabs)
    assert [result.confidence_set(level) for level in (0.5, 0.9)] == [["sqrt"], ["sqrt", "power"]]
    assert len(result.confidence_set(1)) == 4
    assert result.evidence_ratio("sqrt", "power") == pytest.approx(
        result.table["weight"]["sqrt"] / result.table["weight"]["power"]
    )
    search = compare(all_subsets("y ~ ."), cement())
    close = search.table.query("cv_delta <= cv_delta_se").sort_values(["k", "cv"])
    assert search.simplest_within_one_se() == close.index[0]


@pytest.mark.parametrize(
    "candidates",
    [
        MIXED_KINDS,
        all_subsets("y ~ x + z + w + g"),
        all_subsets(glm("count ~ z + w", "poisson")),
        stepwise("y ~ x + z + w", "forward", "p"),
    ],
)
def test_the_bootstrap_repeats_the_whole_selection(candidates, data):
    result = compare(candidates, data, R=0)
    size = min(result._pending.study.candidate_set.resamples_at_once, 15)
    winners, predictions = [], []
    for first in range(0, 15, size):
        for counts in Resampler((np.arange(80),), 0).resamples(first, size).counts:
            again = compare(candidates, data.loc[data.index.repeat(counts.astype(int))], R=0)
            winners.append(
                again.path["model"].iloc[-1]
                if "stepwise" in repr(candidates)
                else again.table.index[0]
            )
            predictions.append(again[winners[-1]].predict(data.head()))
    found = result.bootstrap(15)
    assert found.models[found.models > 0].to_dict() == pytest.approx(
        pd.Series(winners).value_counts(normalize=True).to_dict()
    )
    np.testing.assert_allclose(
        found.predict(data.head())[["lower", "upper"]].T,
        np.quantile(predictions, [0.025, 0.975], axis=0),
        rtol=1e-5,
    )


def test_bootstrap_terms_and_intervals(data):
    found = compare(all_subsets("y ~ x + z"), data, R=0).bootstrap(300)
    assert found.terms.to_dict() == pytest.approx({"x": 1, "z": found.models["y ~ x + z"]})
    intervals = found.coefficients()
    assert intervals.loc["x", "lower"] < 0.6 < intervals.loc["x", "upper"]
    assert intervals.loc["z", "lower"] <= 0 <= intervals.loc["z", "upper"]


def test_the_bootstrap_draws_whole_groups():
    counts = Resampler((np.arange(40) // 4,), 0).resamples(0, 20).counts
    assert (counts.reshape(20, 10, 4).std(axis=2) == 0).all()
    assert (counts.sum(axis=1) == 40).all()


@pytest.mark.parametrize(
    "candidates",
    [
        MIXED_KINDS,
        all_subsets("positive ~ x + z + g"),
        all_subsets(glm("positive ~ x + z", "gamma")),
    ],
)
def test_selection_error_equals_selecting_in_each_training_set(candidates, data):
    folds, errors = fold_labels(80, R=2), []
    for labels in folds:
        for held in labels == np.arange(4)[:, None]:
            again = compare(candidates, data[~held], R=0)
            predictions = (
                again[again.table.index[0]].predict(data[held]),
                again.predict(data[held])["mean"],
            )
            errors.append(
                ((np.array(predictions) - data["positive"][held].to_numpy()) ** 2).mean(axis=1)
            )
    found = compare(candidates, data, folds=folds, loss="mse").selection_error()
    np.testing.assert_allclose(found["cv"], np.mean(errors, axis=0), rtol=1e-5)


def test_on_noise_the_winner_has_selection_bias_and_selection_error_has_none():
    own, honest, true = [], [], []
    for seed in range(30):
        data = noise(40, 8, seed)
        result = compare(all_subsets("y ~ ."), data, R=1, K=10)
        own.append(result.table["cv"].iloc[0])
        honest.append(result.selection_error().loc["best", "cv"])
        # With standard normal predictors and no signal, the true error is 1 + |coefficients|^2.
        true.append(1 + (result[result.table.index[0]].coefficients["estimate"] ** 2).sum())
    bias, gap = (pd.Series(true) - estimate for estimate in (own, honest))
    assert bias.mean() > 3 * bias.sem()
    assert abs(gap.mean()) < 2 * gap.sem()


def test_a_coefficient_that_diverges_is_not_averaged(data):
    data.loc[data["g"] == "c", "yes"] = 0
    result = compare(all_subsets(glm("yes ~ x + g", "binomial")), data, R=0)
    for conditional in (False, True):
        averaged = result.averaged_coefficients(conditional)
        assert averaged.index[averaged["estimate"].isna()].tolist() == ["gc"]
        assert "separation" in averaged.loc["gc", "note"]


def test_the_leading_models_that_are_switched_on_are_cross_validated():
    result = compare(all_subsets("y ~ ."), noise(40, 6), R=1)
    rest = result.replace(excluded=list(result.table.index[:25]))
    assert rest.table["cv"].notna().tolist() == [True] * 20 + [False] * 19
