"""Subsets, averaged coefficients' limits, and held-out predictions."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from nbselect import NbselectError, all_subsets, compare, glm, stepwise
from nbselect.inference.averaging import coefficient_limits
from tests.examples import cement, fold_labels, noise, public, quine, simulated, sleepstudy

FORMULA = "mpg ~ wt + I(wt^2) + hp + disp + qsec + am"


@pytest.fixture(scope="module")
def mtcars():
    return public("datasets", "mtcars")


@pytest.fixture(scope="module")
def dredged(mtcars):
    search = all_subsets(FORMULA, exclude=[("hp", "disp")], requires={"I(wt^2)": "wt"})
    return compare(search, mtcars, R=2)


def test_a_subset_agrees_with_mumin(dredged):
    """model.avg(subset(d, delta < 4)), and with beta = "sd"."""
    top = dredged.subset(delta=4)
    weights = [0.47615992, 0.14397788, 0.13939260, 0.13424111, 0.10622849]
    assert top.table["weight"].tolist() == pytest.approx(weights)
    assert top.averaged_coefficients().loc["qsec", ["estimate", "se"]].tolist() == pytest.approx(
        [0.72331379, 0.391620104]
    )
    only_in_one = top.averaged_coefficients(True).loc["am", ["lower", "upper"]]
    assert only_in_one.tolist() == pytest.approx([-1.921935106, 3.9649720189])
    standardized = top.averaged_coefficients(standardize=True)
    assert "(Intercept)" not in standardized.index
    assert standardized.loc["qsec", ["estimate", "se"]].tolist() == pytest.approx(
        [0.2144569150, 0.116112316]
    )


@pytest.mark.parametrize("kind", ["subsets", "stepwise", "listed"])
def test_a_subset_is_the_comparison_of_its_models(mtcars, dredged, kind):
    candidates = {"stepwise": stepwise(FORMULA, "forward"), "listed": list(dredged)[:9]}
    whole = compare(candidates[kind], mtcars, R=2) if kind in candidates else dredged
    top = whole.subset(weight=0.8)
    assert list(top) == whole.confidence_set(0.8)
    listed = compare(list(top), mtcars, R=2)
    for read in (
        lambda r: r.table.drop(columns="note"),
        lambda r: r.replace(criterion="BIC", K=4).table.drop(columns="note"),
        lambda r: r.averaged_coefficients(),
        lambda r: r.predict(mtcars),
        lambda r: r.cv_predictions,
        lambda r: r.statistics,
    ):
        pd.testing.assert_frame_equal(read(top), read(listed), check_like=True, atol=1e-6)
    assert len(top.tests) == len(listed.tests)
    assert f"(of {len(whole)}) in the 80% confidence set" in " ".join(top.notes)
    assert top.best.name == whole.best.name == whole.table.index[0]
    assert len(top.subset(delta=0)) == 1
    if kind != "stepwise":
        assert set(top.bootstrap(30).models.index) <= set(top)
        pd.testing.assert_frame_equal(top.selection_error(), listed.selection_error(), atol=1e-3)


def test_a_subset_outlasts_a_change_of_groups(mtcars):
    for search in (all_subsets(FORMULA), stepwise(FORMULA)):
        top = compare(search, mtcars, R=0, groups="carb").subset(delta=2)
        assert list(top.replace(groups=None)) == list(top)


@pytest.mark.parametrize("rule", [{}, {"delta": -1}, {"delta": "2"}, {"weight": 95}])
def test_a_subset_needs_a_rule(dredged, rule):
    with pytest.raises(NbselectError, match=r"delta|weight"):
        dredged.subset(**rule)


def test_without_weights_the_best_is_by_cross_validation():
    candidates = {"normal": "Days ~ Eth", "counts": glm("Days ~ Eth + Age", "poisson")}
    result = compare(candidates, quine(), R=2)
    assert result.best.name == result.table["cv"].idxmin()
    with pytest.raises(NbselectError, match="No candidate is best"):
        _ = result.replace(R=0).best
    with pytest.raises(NbselectError, match="needs model weights"):
        result.subset(delta=2)


@pytest.mark.parametrize("conditional", [False, True])
@pytest.mark.parametrize("level", [0.5, 0.95])
def test_limits_are_where_the_mean_tail_area_reaches_the_level(conditional, level):
    result = compare(all_subsets("y ~ ."), cement(), R=0)
    weights = result.table["weight"]
    fits = {model: result[model].coefficients for model in result}
    for name, row in result.averaged_coefficients(conditional, level=level).iterrows():
        holders = [model for model in result if name in fits[model].index]
        own = pd.DataFrame([fits[model].loc[name] for model in holders])
        t = stats.t([13 - len(fits[model]) for model in holders], own["estimate"], own["se"])
        w = weights[holders].to_numpy() / (weights[holders].sum() if conditional else 1)

        def area(value, p=0, t=t, w=w):
            return w @ t.cdf(value) + (1 - w.sum()) * (value >= 0) - p

        tails = ((1 - level) / 2, (1 + level) / 2)
        limits = [optimize.bisect(area, -1e3, 1e3, (p,)) for p in tails]
        assert [row["lower"], row["upper"]] == pytest.approx(limits, rel=1e-6, abs=1e-7)
        p_value = min(2 * area(0), 2 * (1 - area(-1e-300)), 1)
        assert row["p_value"] == pytest.approx(p_value, rel=1e-6)
        assert (row["p_value"] < 1 - level) == (row["lower"] > 0 or row["upper"] < 0)


def test_one_model_keeps_its_own_p_values():
    result = compare(["Reaction ~ Days + (Days | Subject)"], sleepstudy(), R=0)
    pd.testing.assert_series_equal(
        result.averaged_coefficients()["p_value"], result.best.coefficients["p_value"], atol=0
    )


def test_averaged_limits_cover():
    random = np.random.default_rng(0)
    covered = []
    for _ in range(400):
        a, b, c, error = random.normal(size=(4, 60))
        data = {"y": a + 0.6 * b + error, "a": a, "b": b, "c": c + a / 2}
        own = compare(all_subsets("y ~ a + b + c"), data, R=0).averaged_coefficients()[1:3]
        covered += ((own["lower"] <= [1, 0.6]) & (own["upper"] >= [1, 0.6])).tolist()
    assert 0.93 <= np.mean(covered) <= 0.97


@pytest.mark.parametrize("conditional", [False, True])
def test_a_sample_of_very_many_models_gives_nearly_the_same_limits(monkeypatch, conditional):
    data = noise(200, 11).assign(g=np.arange(200) % 12).astype({"g": "category"})
    result = compare(all_subsets("y ~ ."), data, R=0)
    exact = result.averaged_coefficients(conditional)
    monkeypatch.setattr(coefficient_limits, "_MOST_MODELS", 2048)
    errors = (result.averaged_coefficients(conditional).iloc[:, :5] - exact.iloc[:, :5]).abs()
    assert (errors[["lower", "upper"]].max(axis=1, skipna=False) < 0.01).all()


def test_a_link_scale_is_standardized_in_the_columns_alone():
    result = compare([glm(f"Days ~ Eth{more}", "poisson") for more in ("", " + Sex")], quine(), R=0)
    plain, scaled = (result.averaged_coefficients(standardize=each) for each in (False, True))
    numbers = ["estimate", "se", "lower", "upper"]
    expected = plain.loc["EthN", numbers] * (quine()["Eth"] == "N").std()
    assert scaled.loc["EthN", numbers].tolist() == pytest.approx(expected.tolist())


def test_what_cannot_be_averaged_points_to_effects():
    data = simulated()
    averaged = compare(["y ~ x + g", "y ~ x * g"], data, R=0).averaged_coefficients()
    assert averaged.loc["x"].drop("note").isna().all()
    assert "effects()" in averaged.loc["x", "note"]


def test_cv_predictions_are_those_of_plain_refitting():
    data = simulated().set_axis(range(100, 180))
    data.loc[103, "x"] = np.nan
    folds = np.asarray(fold_labels(80))
    found = compare({"line": "y ~ x", "flat": "y ~ 1"}, data, folds=folds).cv_predictions
    used, labels = data.drop(103), np.delete(folds, 3, axis=1)
    expected = np.zeros(79)
    for repeat in labels:
        for held in (repeat == fold for fold in np.unique(repeat)):
            line = np.polyfit(used["x"][~held], used["y"][~held], 1)
            expected[held] += np.polyval(line, used["x"][held]) / len(labels)
    assert found.columns.tolist() == ["line", "flat"]
    pd.testing.assert_series_equal(found["line"], pd.Series(expected, used.index, name="line"))


def test_cv_predictions_say_what_they_lack():
    data = simulated().astype({"g": object})
    data.loc[0, "g"] = "alone"
    found = compare(["y ~ g", "y ~ x"], data, R=2).cv_predictions
    assert found.isna().all(axis=1).tolist() == [True] + [False] * 79
    with pytest.raises(NbselectError, match="Set R to 1"):
        _ = compare(["y ~ x"], data, R=0).cv_predictions


def test_a_row_with_a_frequency_has_one_prediction():
    data = simulated().assign(times=np.arange(80) % 3)
    expanded = data.loc[data.index.repeat(data["times"])]
    expected = compare(["y ~ x"], expanded, R=2).cv_predictions.groupby(level=0).mean()
    found = compare(["y ~ x"], data, R=2, frequency="times").cv_predictions
    pd.testing.assert_frame_equal(found, expected)
