"""Coefficients and terms are pooled by their values, not by their names."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from nbselect import all_subsets, compare, lm, nls, stepwise
from tests.examples import public


@pytest.fixture
def mtcars():
    return public("datasets", "mtcars")


@pytest.mark.parametrize(
    ("rewritten", "kept"),
    [
        ("scale(hp)", ["wt"]),
        ("I(hp - 100)", ["wt"]),
        ("I(hp / 100)", ["(Intercept)", "wt"]),
        ("I(hp + wt)", ["(Intercept)"]),
    ],
)
def test_one_effect_in_two_forms_is_not_halved(rewritten, kept, mtcars):
    result = compare(["mpg ~ wt + hp", f"mpg ~ wt + {rewritten}"], mtcars, R=0)
    own = result["mpg ~ wt + hp"].coefficients["estimate"]
    for averaged in (result.averaged_coefficients(), result.bootstrap(20).coefficients()):
        assert set(kept) <= set(averaged["estimate"].dropna().index)
    averaged = result.averaged_coefficients()
    assert averaged["estimate"].dropna().to_dict() == pytest.approx(own[kept].to_dict())
    assert "Not averaged" in averaged.loc["hp", "note"]


def test_one_term_in_two_forms_has_one_importance(mtcars):
    result = compare(["mpg ~ wt + hp", "mpg ~ wt + scale(hp)"], mtcars, R=0)
    assert result.importance.to_dict() == pytest.approx({"wt": 1, "hp": 1})
    assert result.bootstrap(20).terms.to_dict() == pytest.approx({"wt": 1, "hp": 1})
    recoded = ["mpg ~ factor(cyl)", 'mpg ~ relevel(factor(cyl), "6")', "mpg ~ 0 + factor(cyl)"]
    result = compare(recoded, mtcars, R=0)
    assert result.importance.to_dict() == pytest.approx({"factor(cyl)": 1})
    assert result.averaged_coefficients()["estimate"].isna().all()


def test_one_name_for_different_columns_is_not_blended(data):
    powers = (0.5, 1, 2)
    looped = compare({f"q{q}": lm("y ~ I(x^q)") for q in powers}, data, R=0)
    written = compare({f"q{q}": f"y ~ I(x^{q})" for q in powers}, data, R=0)
    assert looped.averaged_coefficients().index[1:].tolist() == [
        f"I(x^q) in 'q{q}'" for q in powers
    ]
    for read in (
        lambda r: r.averaged_coefficients()[["estimate", "se"]],
        lambda r: r.importance,
        lambda r: r.bootstrap(30).coefficients()["estimate"],
    ):
        np.testing.assert_allclose(read(looped), read(written))


def test_array_columns_are_known_by_their_values(data):
    columns = {"a": ["x"], "b": ["z", "x"], "c": ["x", "w"]}
    arrays = {
        name: sm.OLS(data["y"].to_numpy(), sm.add_constant(data[own].to_numpy())).fit()
        for name, own in columns.items()
    }
    written = {name: f"y ~ {' + '.join(own)}" for name, own in columns.items()}
    found, expected = (compare(c, data, R=0) for c in (arrays, written))
    np.testing.assert_allclose(found.importance, expected.importance)
    np.testing.assert_allclose(
        found.averaged_coefficients()["estimate"], expected.averaged_coefficients()["estimate"]
    )


def test_two_names_for_one_column_are_pooled(data):
    result = compare(["y ~ x", "y ~ I(x) + z"], data, R=0)
    expected = compare(["y ~ x", "y ~ x + z"], data, R=0)
    pd.testing.assert_frame_equal(result.averaged_coefficients(), expected.averaged_coefficients())


def test_interactions_and_curves_keep_their_terms(data):
    models = ["y ~ g * x", "y ~ x:g", "y ~ 0 + g:x", nls("y ~ a * x^b", {"a": 1, "b": 1})]
    result = compare(dict(zip("abcd", models, strict=True)), data, R=0)
    a, b, c, d = result.table["weight"].sort_index()
    assert result.importance.to_dict() == pytest.approx({"g": a, "x": a + d, "g:x": a + b + c})


def test_a_total_beside_its_parts_in_a_search(data):
    search = all_subsets("y ~ x + z + total + w")
    averaged = compare(
        search, data.assign(total=data["x"] + data["z"]), R=0
    ).averaged_coefficients()
    assert averaged["estimate"].dropna().index.tolist() == ["(Intercept)", "w"]


def test_sums_over_a_path_are_not_called_importance(data):
    result = compare(stepwise("y ~ x + z + w", "backward"), data, R=0)
    assert result.importance.name == "weight on the path"
    assert any("do not measure a term's importance" in note for note in result.notes)


def test_raw_polynomials_are_their_powers(mtcars):
    one, other = (
        compare(["mpg ~ wt", f"mpg ~ {square}"], mtcars, R=0).averaged_coefficients()
        for square in ("poly(wt, 2, raw = TRUE)", "wt + I(wt^2)")
    )
    np.testing.assert_allclose(one["estimate"], other["estimate"])
