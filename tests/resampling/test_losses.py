import numpy as np
import pytest
import statsmodels.formula.api as smf
from sklearn import metrics

from nbselect import NbselectError, all_subsets, compare, glm
from tests.examples import fold_labels, simulated

LOGISTIC = {right: glm(f"yes ~ {right}", "binomial") for right in ("1", "g", "x + z")}


def by_fold(measure, right, data, labels):
    for label in np.unique(labels):
        held = data[labels == label]
        predicted = smf.logit(f"yes ~ {right}", data[labels != label]).fit(disp=0).predict(held)
        yield measure(held["yes"], predicted.round(12))


@pytest.mark.parametrize(
    ("loss", "measure"),
    [("auc", lambda y, p: 1 - metrics.roc_auc_score(y, p)), ("brier", metrics.brier_score_loss)],
)
def test_binary_losses_agree_with_scikit_learn(loss, measure, data):
    folds = fold_labels(80)
    repeats = compare(LOGISTIC, data, folds=folds, loss=loss).cv_repeats
    for right in LOGISTIC:
        expected = [np.mean(list(by_fold(measure, right, data, labels))) for labels in folds]
        np.testing.assert_allclose(repeats[right], expected, rtol=1e-7)


@pytest.mark.parametrize("K", [2, 10, 30])
def test_a_constant_has_an_auc_of_one_half(K, data):
    result = compare([glm("yes ~ 1", "binomial"), "yes ~ 1"], data, loss="auc", K=K, R=3)
    np.testing.assert_allclose(result.cv_repeats, 0.5, rtol=1e-12)


def test_the_error_of_an_auc_is_delongs():
    data = simulated(400).assign(yes=lambda d: d["yes"] * (d["z"] > -0.5))
    training, test = np.arange(200), np.arange(200, 400)
    models = {right: glm(f"yes ~ {right}", "binomial") for right in ("1", "z")}
    table = compare(models, data, folds=[(training, test)], loss="auc").table
    z, y = data["z"][test].to_numpy(), data["yes"][test].to_numpy()
    right = z[y == 1, None] > z[y == 0]
    variance = sum(right.mean(axis=a).var(ddof=1) / right.shape[1 - a] for a in (0, 1))
    assert table.loc["1", "cv_delta"] == pytest.approx(right.mean() - 0.5)
    assert table.loc["1", "cv_delta_se"] == pytest.approx(np.sqrt(variance), rel=0.01)


def test_the_selection_can_be_scored_by_auc(data):
    result = compare(all_subsets(glm("yes ~ x", "binomial"), keep=["x"]), data, loss="auc", R=2)
    np.testing.assert_allclose(result.selection_error()["cv"], result.table["cv"].iloc[0])


def test_binary_losses_need_binary_outcomes_and_pairs(data):
    for candidate in ("y ~ x", glm("cbind(successes, trials) ~ x", "binomial")):
        for loss in ("auc", "brier"):
            with pytest.raises(NbselectError, match="yes-or-no"):
                compare([candidate], data, loss=loss)
    with pytest.raises(NbselectError, match="within a fold"):
        compare(LOGISTIC, data, loss="auc", K="loo")


@pytest.mark.parametrize(
    "score",
    [
        metrics.roc_auc_score,
        metrics.r2_score,
        metrics.average_precision_score,
        metrics.explained_variance_score,
        lambda y, p: metrics.accuracy_score(y, p > 0.5),
        lambda y, p: np.corrcoef(y, p)[0, 1] ** 2,
        lambda y, p: y * np.log(p) + (1 - y) * np.log1p(-p),
        lambda y, p: -((y - p) ** 2),
    ],
)
def test_a_score_is_refused_and_its_remedy_works(score, data):
    with pytest.raises(NbselectError, match=r'is a score.*(lambda y, p: -(?!roc)|loss="auc")'):
        compare(LOGISTIC, data, loss=score)
    models = {right: LOGISTIC[right] for right in ("g", "x + z")}
    assert np.isfinite(compare(models, data, loss=lambda y, p: -score(y, p), R=1).table["cv"]).all()


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_scores_are_told_from_losses_in_any_units(unit, data):
    data["y"] *= unit
    for score in (metrics.r2_score, lambda y, p: -metrics.mean_squared_error(y, p)):
        with pytest.raises(NbselectError, match="is a score"):
            compare(["y ~ x"], data, loss=score)
    for loss in (metrics.max_error, metrics.median_absolute_error, lambda y, p: np.mean(p - y)):
        assert np.isfinite(compare(["y ~ x"], data, loss=loss, R=1).table["cv"]).all()
