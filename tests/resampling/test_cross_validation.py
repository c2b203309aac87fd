import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from nbselect import NbselectError, aft, compare, glm
from nbselect.models.regression import Regression
from tests import plain
from tests.examples import fold_labels

MODELS = {"full": "y ~ x + g", "mean": "y ~ 1"}


def row_differences(data, folds):
    full = plain.cross_validate(
        plain.dispersed("y", sm.families.Gaussian(), plain.normal), data, folds
    )[0]
    mean = plain.cross_validate(lambda d: lambda new: (d["y"].mean(), 0), data, folds)[0]
    y = data["y"].to_numpy()
    return ((mean - y) ** 2 - (full - y) ** 2).mean(axis=0)


def test_paired_standard_error(data):
    folds = fold_labels(80, R=3)
    differences, table = row_differences(data, folds), compare(MODELS, data, folds=folds).table
    assert table["cv_delta"].tolist() == pytest.approx([0, differences.mean()])
    assert table["cv_delta_se"].tolist() == pytest.approx(
        [0, differences.std(ddof=1) / np.sqrt(80)]
    )


def test_standard_error_by_group(data):
    folds = (data["site"].to_numpy() % 4)[None]
    by_site = pd.Series(row_differences(data, folds)).groupby(data["site"]).mean()
    assert compare(MODELS, data, folds=folds, groups="site").table.loc[
        "mean", "cv_delta_se"
    ] == pytest.approx(by_site.sem())


def test_the_standard_error_does_not_shrink_with_repeats(data):
    few, many = (compare(MODELS, data, R=R).table.loc["mean", "cv_delta_se"] for R in (5, 200))
    assert many == pytest.approx(few, rel=0.05)


def test_custom_losses(data):
    expected = compare(MODELS, data, loss="mae")
    pd.testing.assert_frame_equal(
        compare(MODELS, data, loss=lambda y, p: np.abs(y - p)).table, expected.table
    )
    overall = compare(MODELS, data, loss=lambda y, p: np.sqrt(np.mean((y - p) ** 2)))
    pd.testing.assert_frame_equal(
        overall.cv_repeats, np.sqrt(expected.replace(loss="mse").cv_repeats)
    )
    assert overall.table["cv_delta_se"].isna().all()
    for faulty in (lambda y: y, lambda y, p: y[:3], lambda y, p: None):
        with pytest.raises(NbselectError, match="loss function"):
            compare(MODELS, data, loss=faulty)


@pytest.mark.parametrize(
    ("candidates", "loss"),
    [
        (["positive ~ x", "log(positive) ~ x"], "mse"),
        (["positive ~ x", "1/positive ~ x"], "log"),
        (["positive ~ x", glm("positive ~ x", "gamma", "log")], "log"),
        (["count ~ x", glm("count ~ x", "poisson")], "mse"),
        ([aft("Surv(time, event) ~ x", "weibull")], "log"),
    ],
)
def test_the_automatic_loss(candidates, loss, data):
    assert compare(candidates, data, R=1).loss == loss


def test_losses_that_cannot_be_compared_are_refused(data):
    with pytest.raises(NbselectError, match="censored"):
        compare([aft("Surv(time, event) ~ x", "weibull")], data, loss="mse")
    with pytest.raises(NbselectError, match="probabilities cannot be compared"):
        compare(["count ~ x", glm("count ~ x", "poisson")], data, loss="log")


def test_a_setting_refits_only_what_it_affects(data, monkeypatch):
    fitted, held_out = [], Regression.held_out
    monkeypatch.setattr(
        Regression,
        "held_out",
        lambda self, sets, wanted: fitted.append(len(sets)) or held_out(self, sets, wanted),
    )
    candidates = [glm("count ~ x", "poisson")]
    result = compare(candidates, data, R=10)
    for change, refits in [
        ({"criterion": "BIC"}, 0),
        ({"loss": "mae"}, 0),
        ({"R": 4}, 0),
        ({"R": 13}, 15),
        ({"R": 0}, 0),
        ({"R": 12}, 0),
        ({"K": 3}, 36),
    ]:
        fitted.clear()
        result = result.replace(**change)
        assert sum(fitted) == refits
        settings = {
            name: value for name, value in vars(result.settings).items() if name != "excluded"
        }
        pd.testing.assert_frame_equal(result.table, compare(candidates, data, **settings).table)


def test_large_runs_that_keep_nothing_agree(data, monkeypatch):
    candidates = [glm("count ~ x", "poisson"), "count ~ g"]
    expected = compare(candidates, data, R=3).table
    for name in ("_KEPT_CELLS", "_ITERATED_CELLS", "_CLOSED_FORM_ROWS"):
        monkeypatch.setattr(f"nbselect.resampling.held_out.{name}", 20)
    pd.testing.assert_frame_equal(compare(candidates, data, R=3).table, expected)


def test_turned_off(data):
    result = compare(MODELS, data[:4].assign(g=list("aabb")), R=0)
    assert result.table[["cv", "cv_delta", "cv_delta_se"]].isna().all(axis=None)
    assert result.cv_repeats.shape == (0, 2)
