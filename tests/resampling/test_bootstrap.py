"""What resampling can and cannot show."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

from nbselect import compare, glm, nls
from nbselect.resampling.resamples import Resampler
from tests.examples import public, simulated


def test_strata_on_the_outcome_do_not_hide_its_error():
    births = public("MASS", "birthwt")
    result = compare([glm("low ~ 1", "binomial")], births, strata="low", R=0)
    assert result.bootstrap(1000).predict(births[:1])["se"][0] == pytest.approx(
        births["low"].sem(), 0.08
    )


@pytest.mark.parametrize("level", ["A", "once"], ids=["reference", "other"])
@pytest.mark.parametrize(
    "candidate", ["y ~ g", glm("y ~ g", "gaussian", "log"), nls("y ~ m[g]", {"m": 1})]
)
def test_a_level_seen_once_has_no_error_to_show(candidate, level, data):
    data.loc[9, "g"] = level.replace("A", "_")
    found = compare([candidate], data, R=0).bootstrap(400).predict({"g": ["b", data["g"][9]]})
    assert found["mean"][1] == pytest.approx(data["y"][9])
    assert found.iloc[1, 1:].isna().all()
    assert found["se"][0] == pytest.approx(data["y"][data["g"] == "b"].sem(), 0.15)


def test_a_level_within_one_group_has_no_error_to_show(data):
    data["treated"] = data["site"] == 3
    found = compare(["y ~ x + treated"], data, groups="site", R=0).bootstrap(50).coefficients()
    assert found["se"].isna().tolist() == [False, False, True]
    assert "rests on one group" in found.loc["treatedTRUE", "note"]


def is_separated(matrix, y):
    signed = matrix * (2 * y - 1)[:, None]
    best = optimize.linprog(-signed.sum(axis=0), -signed, np.zeros(len(y)), bounds=(-1, 1))
    return best.fun < -1e-7


def test_separated_resamples_are_counted_and_do_not_swamp_the_estimate():
    cars = public("datasets", "mtcars")
    found = compare([glm("am ~ wt + hp", "binomial")], cars, R=0).bootstrap(200)
    matrix = np.column_stack([np.ones(32), cars["wt"], cars["hp"] / 100])
    drawn = Resampler((np.arange(32),), 0).resamples(0, 200).counts > 0
    assert found.separated == sum(is_separated(matrix[d], cars["am"].to_numpy()[d]) for d in drawn)
    wt = found.coefficients().loc["wt"]
    assert wt["estimate"] == pytest.approx(-8.08, abs=3.07)  # R's estimate and standard error.
    assert wt["lower"] == -np.inf
    assert -8.08 < wt["upper"] < 0
    assert f"{found.separated} of 200" in wt["note"]


def test_many_new_rows_take_little_memory(data):
    found, new = compare(["y ~ x", "y ~ x + g"], data, R=0).bootstrap(1000), simulated(50_000)
    tracemalloc.start()
    predicted = found.predict(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6
    pd.testing.assert_frame_equal(predicted.tail(), found.predict(new.tail()))
