"""c-hat, and saturated models."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

from nbselect import NbselectError, all_subsets, compare, glm, stepwise
from tests.examples import public

SATURATED = glm("Freq ~ Admit * Gender * Dept", "poisson")


@pytest.fixture
def counts():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(200, 3)), columns=["x", "a", "b"])
    return data.assign(y=rng.poisson(np.exp(1.5 + data["x"])))


def pearson_ratio(formula, data):
    fit = smf.glm(formula, data, family=sm.families.Poisson()).fit()
    return max(fit.pearson_chi2 / fit.df_resid, 1)


@pytest.mark.parametrize(
    ("rights", "source"),
    [(["x", "a + b"], "x"), (["x", "a", "x + a + b"], "x + a + b"), (["1", "a + b"], "a + b")],
)
def test_what_a_model_leaves_out_is_not_overdispersion(rights, source, counts):
    result = compare([glm(f"y ~ {right}", "poisson") for right in rights], counts, R=0)
    assert result.c_hat == pytest.approx(pearson_ratio(f"y ~ {source}", counts))
    assert any("overdispersed" in note for note in result.notes) == ("x" not in source)


def test_the_terms_of_a_negative_binomial_count_too(counts):
    result = compare([glm("y ~ 1", "poisson"), glm("y ~ x", "negative_binomial")], counts, R=0)
    assert result.c_hat == pytest.approx(pearson_ratio("y ~ x", counts))


def test_a_saturated_model_is_ranked():
    admissions = public("datasets", "UCBAdmissions")
    result = compare(all_subsets(SATURATED), admissions, criterion="AIC", K="loo")
    best = result.table.iloc[0]
    assert best["loglik"] == pytest.approx(stats.poisson.logpmf(*[admissions["Freq"]] * 2).sum())
    assert best[["k", "AIC"]].tolist() == pytest.approx([24, 207.06], abs=0.005)  # R
    assert result.importance["Admit:Gender:Dept"] == pytest.approx(best["weight"])
    assert result.table["cv"].isna().tolist() == [True] + [False] * (len(result) - 1)
    assert result.tests.query("df == 5")["statistic"].min() < 20.21  # R: 20.204 for the last term.
    assert result.c_hat is None
    with pytest.raises(NbselectError, match="saturated"):
        result.replace(criterion="QAIC")


def test_stepwise_can_start_from_a_saturated_model():
    admissions = public("datasets", "UCBAdmissions")
    by_aic = compare(stepwise(SATURATED, by="AIC"), admissions, criterion="AIC", R=0).path
    assert by_aic["AIC"].tolist() == pytest.approx([207.06], abs=0.005)
    step = compare(stepwise(SATURATED), admissions, R=0).path.iloc[1]
    assert step[["term", "statistic"]].tolist() == [
        "Admit:Gender:Dept",
        pytest.approx(20.204, 1e-4),
    ]


def test_a_saturated_binomial_model():
    data = {"g": list("abcd"), "s": [3, 5, 9, 0], "f": [7, 5, 2, 6]}
    table = compare([glm("cbind(s, f) ~ g", "binomial")], data, criterion="AIC", R=0).table
    trials = np.add(data["s"], data["f"])
    expected = stats.binom.logpmf(data["s"], trials, data["s"] / trials).sum()
    assert table["loglik"].iloc[0] == pytest.approx(expected, abs=1e-7)


def test_a_selection_that_picks_the_saturated_model_cannot_be_cross_validated():
    admissions = public("datasets", "UCBAdmissions")
    search = compare(all_subsets(SATURATED), admissions, criterion="AIC", R=2)
    listed = compare([SATURATED, glm("Freq ~ Dept", "poisson")], admissions, criterion="AIC", R=2)
    for result in (search, listed):
        with pytest.raises(NbselectError, match="saturated"):
            result.selection_error()
        rest = result.replace(excluded=[result.table.index[0]])
        assert np.isfinite(rest.selection_error()["cv"]).all()
