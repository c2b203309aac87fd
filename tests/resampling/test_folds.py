import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection
from sklearn.linear_model import LinearRegression

from nbselect import NbselectError, compare, glm, nls
from tests.examples import fold_labels, simulated


def labels(result):
    """The folds that a comparison used, shaped (repeats, rows)."""
    folds = result._evaluation.folds
    found = np.zeros((folds.repeats, result.n), dtype=int)
    for repeat, row in enumerate(found):
        partition = folds.partition(repeat)
        row[partition.rows] = np.repeat(np.arange(len(partition.sizes)), partition.sizes)
    return found


def in_one_fold(folds, *columns):
    return [(pd.Series(row).groupby(list(columns)).nunique() == 1).sum() for row in folds]


def test_folds_follow_the_seed_and_keep_earlier_repeats(data):
    first = compare(["y ~ x"], data, R=3)
    np.testing.assert_array_equal(labels(compare(["y ~ x"], data, R=8))[:3], labels(first))
    assert (labels(first.replace(seed=1)) != labels(first)).any()
    assert len(np.unique(labels(first), axis=0)) == 3


@pytest.mark.parametrize("K", [2, 3, 7])
@pytest.mark.parametrize("seed", range(3))
def test_no_training_set_loses_a_level_a_cell_or_a_class(K, seed):
    rng = np.random.default_rng(seed)
    data = simulated(36, seed).assign(
        pair=[f"p{i}" for i in rng.permutation(36) // 2],
        a=np.resize(list("uvw"), 36),
        b=np.repeat(list("klmnop"), 6),
        rare=np.arange(36) < 2,
    )
    for candidate, columns in (
        ("y ~ pair", ["pair"]),
        ("y ~ a * b", ["a", "b"]),
        (glm("rare ~ x", "binomial"), ["rare"]),
        (nls("y ~ m[pair]", {"m": 1}), ["pair"]),
    ):
        result = compare([candidate], data, K=K, R=10, seed=seed)
        assert sum(in_one_fold(labels(result), *(data[name] for name in columns))) == 0
        assert all(np.ptp(np.bincount(row)) <= 1 for row in labels(result))
        assert not any("not scored" in note for note in result.notes)


@pytest.mark.parametrize(
    "candidate", ["y ~ g", glm("y ~ g", "gaussian", "log"), nls("y ~ m[g]", {"m": 1})]
)
def test_a_level_seen_once_is_scored_for_no_candidate(candidate, data):
    data.loc[9, "g"] = "once"
    result = compare({"by level": candidate, "mean": "y ~ 1"}, data, K="loo")
    others = data.drop(9)
    for name, peers in (
        ("by level", data.groupby("g")["y"]),
        ("mean", data.groupby(np.zeros(80))["y"]),
    ):
        predicted = ((peers.transform("sum") - data["y"]) / (peers.transform("size") - 1)).drop(9)
        assert result.table.loc[name, "cv"] == pytest.approx(
            ((others["y"] - predicted) ** 2).mean()
        )
    assert any("not scored" in note and "row 9" in note for note in result.notes)


def test_groups_stay_together(data):
    data["site"] = np.sqrt(np.arange(80) * 4).astype(int)
    folds = labels(compare(["y ~ x"], data, groups="site", R=10))
    assert in_one_fold(folds, data["site"]) == [data["site"].nunique()] * 10
    assert max(np.ptp(np.bincount(row)) for row in folds) <= data["site"].value_counts().max()
    assert len(np.unique(folds, axis=0)) == 10
    assert (
        labels(compare(["y ~ x"], data, groups="site", K="loo")).max() + 1 == data["site"].nunique()
    )


def test_strata_are_spread_evenly(data):
    for row in labels(compare(["y ~ x"], data, strata="g", R=5)):
        assert np.ptp(pd.crosstab(data["g"], row).to_numpy(), axis=1).max() <= 1


def test_supplied_folds_are_kept_even_if_they_lose_a_level(data):
    folds = np.where(data["g"] == "c", "north", np.resize(["north", "south", "east"], 80))
    result = compare(["y ~ g"], data, folds=folds)
    assert pd.crosstab(folds, labels(result)[0]).gt(0).to_numpy().sum() == 3
    assert any("26 rows not scored" in note for note in result.notes)
    with pytest.raises(NbselectError, match="supplied"):
        result.replace(K=4)


def test_supplied_folds_cover_dropped_rows(data):
    folds = fold_labels(80)
    data.loc[:2, "x"] = np.nan
    pd.testing.assert_frame_equal(
        compare(["y ~ x"], data, folds=folds).table,
        compare(["y ~ x"], data[3:], folds=folds[:, 3:]).table,
    )


@pytest.mark.parametrize(
    "splitter",
    [
        model_selection.KFold(4),
        model_selection.RepeatedKFold(n_splits=4, n_repeats=3, random_state=0),
        model_selection.GroupKFold(4),
        model_selection.TimeSeriesSplit(4),
        model_selection.ShuffleSplit(3, test_size=30, train_size=40, random_state=0),
        model_selection.ShuffleSplit(30, test_size=6, random_state=0),
        model_selection.GroupShuffleSplit(12, test_size=3, random_state=0),
        model_selection.LeavePGroupsOut(2),
        model_selection.LeaveOneOut(),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_splitters_agree_with_scikit_learn(splitter, data):
    scores = model_selection.cross_val_score(
        LinearRegression(),
        data[["x"]],
        data["y"],
        groups=data["site"],
        cv=splitter,
        scoring="neg_mean_squared_error",
    )
    groups = "site" if "Group" in type(splitter).__name__ else None
    result = compare(["y ~ x"], data, folds=splitter, groups=groups)
    assert result.table["cv"].iloc[0] == pytest.approx(-scores.mean())
    assert result.replace(criterion="BIC").table["cv"].iloc[0] == result.table["cv"].iloc[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": np.zeros((2, 5))}, "shape"),
        ({"folds": np.zeros(80)}, "one fold"),
        ({"folds": [np.nan, *range(79)]}, "no label for row 0"),
        ({"folds": model_selection.GroupKFold()}, "splitter"),
        ({"groups": "g"}, "number of groups, 3"),
        ({"groups": "nowhere"}, "no column"),
        ({"groups": [1, 2]}, "must name a column"),
    ],
)
def test_refusals(options, message, data):
    with pytest.raises(NbselectError, match=message):
        compare(["y ~ x"], data, **options)
