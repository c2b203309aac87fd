import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    AdaBoostRegressor,
    BaggingRegressor,
    RandomForestRegressor,
    StackingRegressor,
)
from sklearn.linear_model import LassoCV, LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    ShuffleSplit,
    StratifiedKFold,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nbselect import NbselectError, compare, estimator

NEIGHBOURS = {"n_neighbors": [1, 40]}


@pytest.fixture
def clustered():
    """Each cluster has its own x and its own y, and the two are unrelated."""
    rng, site = np.random.default_rng(0), np.tile(np.arange(30), 5)
    x, y = rng.normal(size=(2, 30))[:, site] + rng.normal(0, 1e-3, (2, 150))
    return pd.DataFrame({"x": x, "y": y, "site": site, "high": y > 0})


def fitted(model, formula, data, **options):
    return compare({"m": estimator(model, formula)}, data, R=0, **options)["m"].fitted


@pytest.mark.parametrize(
    "cv",
    [
        None,
        3,
        KFold(3),
        KFold(shuffle=True),
        ShuffleSplit(9, test_size=0.3),
        GroupKFold(4),
        LeaveOneOut(),
    ],
)
@pytest.mark.parametrize("piped", [False, True])
def test_an_inner_search_keeps_groups_whole(cv, piped, clustered):
    model = GridSearchCV(KNeighborsRegressor(), NEIGHBOURS, cv=cv, scoring="neg_mean_squared_error")
    model = make_pipeline(StandardScaler(), model) if piped else model
    smooth = KNeighborsRegressor(40).fit(clustered[["x"]], clustered["y"]).predict(clustered[["x"]])
    np.testing.assert_allclose(fitted(model, "y ~ x", clustered, groups="site"), smooth)


@pytest.mark.parametrize("cv", [None, StratifiedKFold(4, shuffle=True)])
def test_a_classifiers_inner_search_keeps_groups_whole(cv, clustered):
    model = GridSearchCV(KNeighborsClassifier(), NEIGHBOURS, cv=cv, scoring="neg_log_loss")
    assert fitted(model, "high ~ x", clustered).isin([0, 1]).all()
    assert not fitted(model, "high ~ x", clustered, groups="site").isin([0, 1]).any()


@pytest.mark.parametrize(
    "make",
    [
        lambda cv: LassoCV(cv=cv),
        lambda cv: RidgeCV([0.1, 10, 1e3], cv=cv, scoring=cv and "neg_mean_squared_error"),
    ],
)
def test_groups_reach_the_search_in_every_fold(make, data):
    data["site"] //= 2
    X, y, site = data[["x", "z"]].to_numpy(), data["y"].to_numpy(), data["site"].to_numpy()
    errors = []
    for training, held in LeaveOneGroupOut().split(X, y, site):
        inner = list(GroupKFold(5).split(X[training], groups=site[training]))
        errors += list(make(inner).fit(X[training], y[training]).predict(X[held]) - y[held])
    result = compare([estimator(make(None), "y ~ x + z")], data, groups="site", K="loo")
    assert result.table["cv"].iloc[0] == pytest.approx(np.mean(np.square(errors)))


def test_groups_reach_a_search_within_a_search(data):
    inner = make_pipeline(StandardScaler(), LassoCV(cv=GroupKFold(2)))
    model = GridSearchCV(inner, {"lassocv__fit_intercept": [True, False]}, cv=2)
    assert fitted(model, "y ~ x", data, groups="site").corr(data["x"]) == pytest.approx(1)


@pytest.mark.parametrize(
    "model",
    [
        LassoCV(cv=KFold(3, shuffle=True)),
        GridSearchCV(make_pipeline(Ridge()), {"ridge": [RandomForestRegressor(2)]}, cv=2),
    ],
)
def test_inner_randomness_is_seeded(model, data):
    before = np.random.get_state()[1:3]  # noqa: NPY002
    np.testing.assert_array_equal(*(fitted(model, "y ~ x + z", data) for _ in range(2)))
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


@pytest.mark.parametrize("labels", [(1, 2), (-1, 1), ("no", "yes"), (False, True), ("a", "B")])
@pytest.mark.parametrize("categorical", [False, True])
def test_class_weights_go_by_the_users_labels(labels, categorical, data):
    y = np.array(labels)[data["yes"]]
    data["label"] = pd.Categorical(y, labels) if categorical else y
    model = LogisticRegression(class_weight={labels[0]: 5})
    found = compare({"m": estimator(model, "label ~ x")}, data, R=1)["m"]
    theirs = LogisticRegression(class_weight={0: 5}).fit(data[["x"]], data["yes"])
    np.testing.assert_allclose(found.fitted, theirs.predict_proba(data[["x"]])[:, 1], rtol=1e-6)
    assert found.coefficients.loc["x", "estimate"] == pytest.approx(theirs.coef_.item())


def test_a_constant_class_goes_by_its_label(data):
    model = DummyClassifier(strategy="constant", constant=1)
    assert (fitted(model, "I(yes + 1) ~ x", data) == 0).all()


def test_three_classes_have_no_mean(data):
    found = compare({"m": estimator(LogisticRegression(), "g ~ y")}, data, R=1)["m"]
    assert found.predict(data).sum(axis=1).to_numpy() == pytest.approx(1)
    for ask in (lambda: found.fitted, lambda: found.residuals):
        with pytest.raises(NbselectError, match="3 classes"):
            ask()


def test_a_stack_is_an_estimator(data):
    model, X = StackingRegressor([("ridge", RidgeCV())]), data[["x"]]
    np.testing.assert_allclose(fitted(model, "y ~ x", data), model.fit(X, data["y"]).predict(X))


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("searched", [False, True])
def test_a_stack_keeps_groups_whole(piped, searched, clustered):
    X, y = clustered[["x"]].to_numpy(), clustered["y"]
    splits = list(GroupKFold(5).split(X, y, clustered["site"]))
    final = RidgeCV(cv=splits, scoring="neg_mean_squared_error")
    near, far = KNeighborsRegressor(1), KNeighborsRegressor(40)
    expected = StackingRegressor([("near", near), ("far", far)], final, cv=splits).fit(X, y)
    if searched:
        far = GridSearchCV(far, NEIGHBOURS, scoring="neg_mean_squared_error")
    model = StackingRegressor([("near", near), ("far", far)])
    model = make_pipeline(StandardScaler(), model) if piped else model
    found = fitted(model, "y ~ x", clustered, groups="site")
    np.testing.assert_allclose(found, expected.predict(X))


@pytest.mark.parametrize(
    "model",
    [
        AdaBoostRegressor(RidgeCV(), n_estimators=3, random_state=0),
        BaggingRegressor(
            StackingRegressor([("ridge", Ridge())], Ridge()), n_estimators=2, random_state=0
        ),
    ],
)
def test_a_search_that_groups_cannot_reach_splits_rows_and_says_so(model, data):
    result = compare({"m": estimator(model, "y ~ x")}, data, groups="site", K=2, R=1)
    X = data[["x"]].to_numpy()
    np.testing.assert_allclose(result["m"].fitted, model.fit(X, data["y"]).predict(X))
    assert np.isfinite(result.table.loc["m", "cv"])
    assert "splits rows" in result.table.loc["m", "note"]


@pytest.mark.parametrize("cv", [None, KFold(shuffle=True), ShuffleSplit(3)])
def test_a_training_set_of_one_group_is_searched_by_rows(cv, data):
    data["half"] = data["site"] % 2
    model = estimator(RidgeCV([1.0], cv=cv), "y ~ x")
    table = compare(
        {"m": model, "plain": estimator(Ridge(), "y ~ x")}, data, groups="half", K=2, R=1
    ).table
    assert table.loc["m", "cv"] == pytest.approx(table.loc["plain", "cv"])
    assert "splits rows" in table.loc["m", "note"]
