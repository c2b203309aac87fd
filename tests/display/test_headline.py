"""Each sentence is checked against the table that it stands over."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import LinearRegression, Ridge

from nbselect import all_subsets, compare, estimator, nls
from tests.examples import CRAB_MODELS, cement, noise, simulated


def headline(result):
    return repr(result).splitlines()[0]


def test_a_tie_is_a_tie():
    line = nls("y ~ a + b * x", start={"a": 0, "b": 1})
    models = {"a": "y ~ x", "b": "y ~ I(2 * x)", "flat": "y ~ 1"}
    for each in (models, models | {"b": line}):
        said = headline(compare(each, simulated()))
        assert said.endswith(
            "tie for the most support (AICc weight 0.50 each). Cross-validation ties them too."
        )
    many = {f"m{scale}": f"y ~ I({scale} * x)" for scale in range(1, 6)}
    assert " and 3 more tie for" in headline(compare(many, simulated()))


def test_equal_scores_are_not_preferred_to_each_other():
    twin = estimator(LinearRegression(), "y ~ x")
    said = headline(compare({"a": "y ~ x", "twin": twin, "flat": "y ~ 1"}, simulated()))
    assert said.partition("). ")[2] in {
        "Cross-validation ties a and twin.",
        "Cross-validation ties twin and a.",
    }
    said = headline(compare({"one": twin, "two": twin}, simulated()))
    assert said == "one and two tie for the best score in cross-validation."
    said = headline(compare({"z": "y ~ z", "flat": "y ~ 1", "one": twin, "two": twin}, simulated()))
    assert said.endswith("Cross-validation prefers one and two equally.")


class FailsInFolds(BaseEstimator):
    def fit(self, X, y):
        if len(y) < 80:
            raise ValueError("too few rows")
        return self

    def predict(self, X):
        return np.zeros(len(X))


def test_a_rival_without_a_score_is_named():
    models = {"a": "y ~ x", "flat": "y ~ 1", "frail": estimator(FailsInFolds(), "y ~ x")}
    result = compare(models, simulated(), R=2)
    assert np.isnan(result.table.loc["frail", "cv"])
    assert headline(result).endswith("agrees. There is no CV score for frail.")


@pytest.mark.parametrize("seed", range(40))
def test_what_is_said_of_cross_validation_is_so(seed):
    models = ["y ~ 1", "y ~ x0", "y ~ x1", "y ~ x0 + x1", "y ~ x0 * x1"]
    data = noise(20, 2, seed).eval("y = y + 0.5 * x0")
    result = compare(models, data, K=3, R=1, criterion="AIC")
    said, table = headline(result), result.table
    best, winner = table.index[0], table["cv"].idxmin()
    if best == winner:
        close = table["weight"].iloc[0] < 2 * table["weight"].iloc[1]
        assert said.endswith("in the same order." if close else "agrees.")
        return
    pairs = [
        result.replace(excluded=list(set(models) - {best, rival})).table.loc[best]
        for rival in table.index[1:]
    ]
    beaten = any(row["cv_delta"] > row["cv_delta_se"] for row in pairs)
    assert said.endswith(f"prefers {winner}." if beaten else "finds none clearly better.")


def test_declared_groups_put_cross_validation_first():
    data = simulated()
    result = compare({"line": "y ~ x", "flat": "y ~ 1"}, data, groups="site")
    assert headline(result) == (
        "line predicts best in cross-validation by group. "
        "AICc, which assumes independent rows, agrees. The CV scores are for new groups (site)."
    )
    assert headline(result.replace(R=0)).endswith("AICc assumes independent rows.")


def test_a_search_names_long_formulas_by_rank(crabs):
    said = headline(compare(all_subsets("y ~ ."), noise(60, 8), R=2))
    assert "top model" in said
    assert "of the leading models" in said
    assert "~" not in said
    assert headline(compare(all_subsets("y ~ ."), cement())).startswith("y ~ x1 + x2 has the most")
    assert headline(compare(CRAB_MODELS, crabs)).startswith("sqrt has the most support")


def test_without_weights_or_scores_nothing_is_claimed():
    result = compare([estimator(Ridge(), "y ~ x")], simulated(), R=0)
    assert headline(result).endswith("no weights and no cross-validation.")
