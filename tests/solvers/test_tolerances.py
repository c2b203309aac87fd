"""A search and a fit of its own must agree on what is rounding error."""

import numpy as np
import pandas as pd
import pytest

from nbselect import all_subsets, compare, stepwise
from nbselect.linalg.basis import Basis
from nbselect.linalg.holdouts import Holdouts
from nbselect.linalg.undetermined import undetermined_rows


@pytest.fixture
def visits():
    rng = np.random.default_rng(0)
    start = rng.uniform(1e8, 2e8, 30)
    end = start + rng.uniform(10, 100, 30)
    x, noise = rng.normal(size=(2, 30))
    data = pd.DataFrame({"start": start, "end": end, "duration": end - start, "x": x, "y": noise})
    return data.assign(cost=2 * data["duration"])


@pytest.mark.parametrize(
    "formula",
    [
        "duration ~ start + end + x",
        "cost ~ duration + start + end",
        "y ~ start + end + duration + x",
    ],
)
def test_subsets_are_exact_or_aliased_where_their_own_fits_are(visits, formula):
    table = compare(all_subsets(formula), visits, R=0).table
    alone = compare(list(table.index), visits, R=0).table.loc[table.index]
    assert list(table["k"]) == list(alone["k"])
    np.testing.assert_allclose(table["loglik"], alone["loglik"], rtol=1e-6)
    assert alone["loglik"].isna().any() != formula.startswith("y")


def test_a_stepwise_path_never_ends_on_terms_that_cancel_exactly(visits):
    visits["duration"] += 1e-3 * visits["x"]
    path = compare(stepwise("duration ~ start + end + x", "forward", keep=["start"]), visits, R=0)
    assert not path.table["loglik"].isna().any()
    assert path.table.index[0] == "duration ~ start + end"


def test_only_rows_of_a_level_that_training_lacks_are_undetermined():
    matrix = np.column_stack([np.ones(6), np.arange(6), np.arange(6) < 2])
    rows = np.array([[0, 1, 2], [1, 2, 3]])
    holdouts = Holdouts(6, rows, rows >= 0)
    (found,) = undetermined_rows(matrix, holdouts, Basis.of(matrix).without(holdouts).weak)
    assert (found.member, found.basis.rank) == (0, 2)
    assert list(found.undetermined) == [True, True, False]
