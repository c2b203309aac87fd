import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

from nbselect import NbselectError, glm, lm
from nbselect.data.table import Table
from nbselect.formula.rows import Rows
from nbselect.models.candidates.naming import as_candidate

families = sm.families
SHARE = "I(successes / trials) ~ x"


def result(formula, family, weights, column="trials"):
    return lambda d: smf.glm(formula, d, family=family(), **{weights: d[column]}).fit()


@pytest.mark.parametrize(
    ("make", "repeats"),
    [
        (lambda d: glm("count ~ x", "poisson", weights="trials"), True),
        (lambda d: glm("I(yes == 1) ~ x", "binomial", weights="trials"), True),
        (lambda d: glm("cbind(count, 2 + yes) ~ x", "binomial", weights="trials"), True),
        (result("y ~ x", families.Gaussian, "freq_weights"), True),
        (result("count ~ x", families.Poisson, "var_weights"), True),
        (lambda d: glm("count ~ x", "poisson", weights="w"), False),
        (lambda d: glm(SHARE, "binomial", weights="trials"), False),
        (lambda d: lm("y ~ x", weights="trials"), False),
        (result("y ~ x", families.Gaussian, "var_weights"), False),
        (result(SHARE, families.Binomial, "freq_weights"), False),
    ],
)
def test_weights_are_either_frequencies_or_part_of_the_response(make, repeats, data):
    candidate, table, kept = as_candidate(make(data)), Table(data), np.arange(5, 80)
    counts = candidate.frequencies(table, kept)
    np.testing.assert_array_equal(counts, data["trials"][5:] if repeats else None)
    positions = np.repeat(kept, data["trials"][5:]) if repeats else kept
    rows = Rows(table, candidate.columns(table), positions)
    response = candidate.prepare(table, rows).fit(None).response
    assert len(response.values) == len(positions)
    assert response.weights is None if repeats else response.weights is not response.trials


def test_fractional_frequencies_of_a_continuous_response_are_refused(data):
    candidate = as_candidate(result("y ~ x", families.Gaussian, "freq_weights", "w")(data))
    with pytest.raises(NbselectError, match="not whole"):
        candidate.frequencies(Table(data), np.arange(80))


def test_long_identifiers_do_not_merge():
    table = Table({"id": 2**62 + np.array([2, 1, 2, 0])})
    assert Rows(table, ["id"], np.arange(4)).identifiers("id").tolist() == [0, 1, 0, 2]
