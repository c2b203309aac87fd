"""The display's advice: it is given when it should be, seldom otherwise, and its code runs."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import nbselect
from nbselect import all_subsets, compare, glm, lm
from nbselect.inference.diagnostics.misfit import changing_spread
from tests.display.views import view
from tests.examples import biochemists


def sample(n=300, seed=0):
    rng = np.random.default_rng(seed)
    x, dose, noise = rng.normal(size=n), rng.integers(1, 4, n), rng.normal(size=n)
    counts = rng.poisson(np.exp(1 + x / 2))
    return pd.DataFrame(
        {
            **{"x": x, "z": rng.normal(size=n), "dose": dose, "site": np.arange(n) // 10},
            **{"even": x + noise, "fanning": x + noise * np.exp(x / 2)},
            **{"by_dose": x + noise * np.where(dose == 2, 3, 1), "counts": counts},
            "inflated": counts * (rng.random(n) > 0.25),
            "skewed": x + rng.exponential(size=n),
            "clumped": rng.poisson(np.exp(1 + x / 2) * rng.gamma(1, 1, n)),
        }
    )


def suggested(result):
    return [found[1] for note in result.notes if (found := re.search(r" Try (.*)\.$", note))]


@pytest.mark.parametrize(
    ("candidates", "code"),
    [
        (["fanning ~ x"], "lm('fanning ~ x', dispersion='~ x')"),
        (["by_dose ~ factor(dose)"], "lm('by_dose ~ factor(dose)', dispersion='~ factor(dose)')"),
        (all_subsets("fanning ~ x + site", max_terms=1), "lm('fanning ~ x', dispersion='~ x')"),
        (
            [glm("inflated ~ x", "poisson")],
            "glm('inflated ~ x', 'poisson', 'log', zero_inflation='~ 1')",
        ),
    ],
)
def test_the_candidate_to_try_runs_and_wins(candidates, code):
    result = compare(candidates, sample(), R=0)
    assert suggested(result) == [code]
    assert code in repr(result)
    assert code in view(result, "model")["advice"][0]["text"]
    better = compare([eval(code, vars(nbselect))], sample(), R=0)
    assert better.table.AICc.min() < result.table.AICc.min() - 10
    assert suggested(better) == []


def test_a_result_from_statsmodels_gets_the_argument_alone():
    result = compare([smf.poisson("art ~ ment", biochemists()).fit(disp=0)], R=0)
    assert suggested(result) == ["it as a glm() with zero_inflation='~ 1'"]
    assert "too many zeros for the best model: 275" in repr(result)


def test_advice_that_was_followed_or_cannot_be_trusted_is_not_given():
    rivals = {"plain": "fanning ~ x", "tried": lm("fanning ~ 1", dispersion="~ z")}
    result = compare(rivals, sample(), R=0)
    assert suggested(result) == []
    assert view(result, "model", selected="plain")["advice"]
    assert suggested(compare(["fanning ~ x"], sample(), R=0, groups="site")) == []


@pytest.mark.parametrize(
    "candidate",
    [
        "even ~ x + z + factor(dose)",
        "skewed ~ x + z + factor(dose)",
        glm("counts ~ x", "poisson"),
        glm("clumped ~ x", "negative_binomial"),
    ],
)
def test_false_alarms_are_rare(candidate):
    alarms = sum(bool(suggested(compare([candidate], sample(80, s), R=0))) for s in range(100))
    assert alarms <= 3


def test_levels_are_tested_as_fligner_and_killeen_do():
    codes = np.arange(90) % 3
    residuals = np.random.default_rng(0).normal(size=90) * (1 + 2 * codes)
    found = changing_spread(residuals, {}, {"g": codes})
    assert found.p_value == pytest.approx(stats.fligner(*residuals.reshape(30, 3).T).pvalue)
