"""Which rows cross-validation scores, and what a training set may learn from."""

import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection
from sklearn.neighbors import KNeighborsRegressor

from nbselect import NbselectError, all_subsets, compare, estimator, glm, nls
from tests.examples import fold_labels, public


def refitted(candidate, data, splits, response):
    errors = [
        compare({"m": candidate}, data.iloc[training], R=0)["m"].predict(data.iloc[test])
        - data[response].iloc[test]
        for training, test in splits
    ]
    return (pd.concat(errors) ** 2).mean()


def test_a_curve_is_scored_on_the_rows_that_it_predicts_worst():
    y = np.array([98.2, 79.8, 91.7, 87.7, 88.2, 89.1, 81.9, 89.1, 86.5, 103.3, 90.9])
    curve = nls("y ~ c + (d - c) / (1 + (dose / e)^b)", {"b": 1, "c": 80, "d": 100, "e": 1})
    result = compare(
        {"curve": curve, "mean": "y ~ 1"}, {"y": y, "dose": 1e-3 * 3.0 ** np.arange(11)}, K="loo"
    )
    assert result.table.loc["mean", "cv"] == pytest.approx(y.var() * 1.1**2)
    assert not result.table.loc["curve", "cv"] < result.table.loc["mean", "cv"]
    assert not any("not scored" in note for note in result.notes)


def test_a_model_too_large_for_its_training_rows_takes_no_row_from_the_others():
    data = pd.DataFrame({"x": [1, 1, 2, 2, 3, 3, 4, 5.0], "y": [3, 4, 6, 5, 9, 7, 8, 15.0]})
    result = compare({"quartic": "y ~ poly(x, 4, raw = TRUE)", "line": "y ~ x"}, data, K="loo")
    alone = compare({"line": "y ~ x"}, data, K="loo")
    assert result.table.loc["line", "cv"] == pytest.approx(alone.table.loc["line", "cv"])
    errors = [
        np.polyval(np.polyfit(rest["x"], rest["y"], rest["x"].nunique() - 1), row["x"]) - row["y"]
        for at, row in data.iterrows()
        for rest in [data.drop(at)]
    ]
    assert result.table.loc["quartic", "cv"] == pytest.approx(np.mean(np.square(errors)))
    assert "In 2 of 8 training sets" in result.table.loc["quartic", "note"]


def test_a_model_that_can_predict_few_rows_goes_without_a_score(data):
    result = compare(["y ~ x", "y ~ x + factor(site)"], data, groups="site", R=2)
    alone = compare(["y ~ x"], data, groups="site", R=2)
    assert result.table.loc["y ~ x", "cv"] == pytest.approx(alone.table.loc["y ~ x", "cv"])
    assert "No CV: most held-out rows" in result.table.loc["y ~ x + factor(site)", "note"]


def test_an_undefined_prediction_is_an_infinite_loss():
    trees = public("datasets", "trees")
    models = {link: glm("Volume ~ Girth", "inverse_gaussian", link) for link in ("1/mu^2", "log")}
    table = compare(models, trees, K="loo").table
    assert table["cv"].tolist() == [
        pytest.approx(
            refitted(models["log"], trees, model_selection.LeaveOneOut().split(trees), "Volume")
        ),
        np.inf,
    ]
    assert "no finite mean" in table.loc["1/mu^2", "note"]


def test_motorcycle_knots_come_from_the_training_rows():
    mcycle = public("MASS", "mcycle")
    result = compare(["accel ~ ns(times, 4)"], mcycle, folds=model_selection.KFold(5))
    assert result.table["cv"].iloc[0] == pytest.approx(14_570.92, abs=0.01)  # R
    splitter, models = model_selection.TimeSeriesSplit(4), ["accel ~ times", "accel ~ ns(times, 4)"]
    result = compare(models, mcycle, folds=splitter)
    for model in models:
        expected = refitted(model, mcycle, splitter.split(mcycle), "accel")
        assert result.table.loc[model, "cv"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "candidate",
    [
        "y ~ bs(x, 5) + g",
        "y ~ x + pmax(x - median(x), 0)",
        glm("y ~ ns(x, 3)", "gaussian", "log"),
        estimator(KNeighborsRegressor(), "y ~ scale(x) + scale(z)"),
    ],
)
def test_bases_are_rebuilt_in_grouped_folds(candidate, data):
    data["band"] = pd.qcut(data["x"], 4, labels=False)
    splits = model_selection.LeaveOneGroupOut().split(data, groups=data["band"])
    result = compare([candidate], data, groups="band", K="loo", loss="mse")
    assert result.table["cv"].iloc[0] == pytest.approx(refitted(candidate, data, splits, "y"), 1e-6)


def test_a_search_rebuilds_its_bases_too():
    search = all_subsets("accel ~ ns(times, 4)", keep=["ns(times, 4)"])
    result = compare(search, public("MASS", "mcycle"), folds=model_selection.KFold(5))
    np.testing.assert_allclose(result.selection_error()["cv"], 14_570.92, atol=0.01)


def test_labels_with_an_index_follow_it(data):
    labels = pd.Series(fold_labels(80)[0])
    expected = compare(["y ~ x"], data, folds=labels.to_numpy()).table
    shuffled = labels.sample(frac=1, random_state=0)
    for rows, folds in [
        (data, shuffled),
        (data.loc[shuffled.index], labels),
        (data, [shuffled]),
        (data, shuffled.to_frame()),
        (data, shuffled.to_frame().T),
        (data, pd.concat([shuffled, pd.Series(0, [80, 81])])),
        (data.set_axis([f"r{i}" for i in range(80)]), labels),
    ]:
        pd.testing.assert_frame_equal(compare(["y ~ x"], rows, folds=folds).table, expected)
    with pytest.raises(NbselectError, match="index of folds"):
        compare(["y ~ x"], data, folds=labels.set_axis(range(100, 180)))


def test_splits_are_of_the_rows_of_the_data(data):
    labels = fold_labels(80)[0]
    data.loc[[3, 50], "x"] = np.nan
    expected = compare(["y ~ x"], data, folds=labels).table
    splitter = model_selection.PredefinedSplit(labels)
    masks = [(labels != fold, labels == fold) for fold in range(4)]
    for folds in (splitter, splitter.split(), list(splitter.split()), masks):
        pd.testing.assert_frame_equal(compare(["y ~ x"], data, folds=folds).table, expected)
    with pytest.raises(NbselectError, match="by their position"):
        compare(["y ~ x"], data, folds=[([0, 1, 2], [80])])


def test_leaving_out_pairs_weighs_each_row_alike(data):
    data, splitter = data[:12], model_selection.LeavePOut(2)
    found = compare(["y ~ x"], data, folds=splitter).table["cv"].iloc[0]
    assert found == pytest.approx(refitted("y ~ x", data, splitter.split(data), "y"))


def test_threads_leave_the_warning_filters_alone(data):
    before, show = list(warnings.filters), warnings._showwarnmsg_impl
    with joblib.parallel_config(backend="threading"):
        compare([estimator(KNeighborsRegressor(), "y ~ x")], data, R=8, n_jobs=4)
    assert (warnings.filters, warnings._showwarnmsg_impl) == (before, show)
