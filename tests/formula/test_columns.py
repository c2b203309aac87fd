"""Columns that are easily taken for what they are not."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from nbselect import NbselectError, all_subsets, compare, glm
from tests.formula.test_formulas import fit

LONG = 2**62


def names(formula, data):
    return list(fit(formula, data).coefficients.index[1:])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("rownames", np.arange(1, 81)),
        ("rownames", [f"car {row}" for row in range(80)]),
        ("Unnamed: 0", np.arange(80) * 2),
        ("index", np.arange(80)[::-1]),
        ("ID", np.arange(80) * 7 % 80 + 1000),
        ("patient_id", np.arange(1.0, 81)),
    ],
)
def test_the_dot_leaves_out_row_labels_and_says_so(name, values, data):
    data = data[["y", "x"]].assign(**{name: values})
    assert names("y ~ .", data) == ["x"]
    for candidates in (["y ~ ."], all_subsets("y ~ .")):
        assert f"leaves out {name!r}" in " ".join(compare(candidates, data, R=0).notes)
    assert not compare([f"y ~ . - `{name}`"], data, R=0).notes


def test_the_dot_asks_about_any_other_row_counter(data):
    data = data[["y", "x"]].assign(run=np.arange(1, 81))
    with pytest.raises(NbselectError, match=r"'\. - run' to leave it out"):
        compare(["y ~ ."], data)
    assert (names("y ~ . - run", data), names("y ~ . + run", data)) == (["x"], ["x", "run"])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("dose", np.arange(1, 81)),
        ("season", np.arange(1940, 2020)),
        ("index", np.linspace(0.5, 3, 80)),
        ("subject", np.arange(80) // 4),
        ("acid", np.arange(80) * 7 % 80),
    ],
)
def test_the_dot_keeps_true_predictors(name, values, data):
    assert names("y ~ .", data[["y"]].assign(**{name: values})) == [name]


@pytest.mark.parametrize(
    ("long", "short"),
    [
        ("factor(id)", "factor(k)"),
        (f"I(id == {LONG + 1}) + I(id == {LONG + 2})", "I(k == 1) + I(k == 2)"),
        (f"I(id > {LONG + 1})", "I(k > 1)"),
        (f"I(id %in% c({LONG}, {LONG + 3}))", "I(k %in% c(0, 3))"),
        ("I(id %% 2)", "I(k %% 2)"),
    ],
)
@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_long_identifiers_stay_apart(long, short, library, data):
    k = (data["site"] % 4).astype("Int64").mask(data.index == 3)
    table = library(data.assign(k=k, id=k + LONG))
    np.testing.assert_allclose(
        *(fit(f"y ~ {term}", table).predict(table) for term in (long, short))
    )


def test_a_wide_integer_column_does_no_harm(data):
    table = pl.from_pandas(data).with_columns(wide=pl.col("site").cast(pl.Int128) * LONG * 1024)
    for ours, plain in (("x", "x"), ("factor(wide)", "factor(site)")):
        found = fit(f"y ~ {ours}", table).predict(table)
        np.testing.assert_allclose(found, fit(f"y ~ {plain}", data).fitted)


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
        lambda table: pl.from_arrow(table).cast({"g": pl.Enum(["c", "b", "a"])}),
    ],
)
def test_dictionaries_keep_their_order_and_nan_is_missing(convert, data):
    data["g"] = pd.Categorical(data["g"], ["c", "b", "a"], ordered=True)
    data.loc[2, "x"] = data.loc[4, "g"] = np.nan
    table = pa.table({"y": data["y"], "g": data["g"], "x": pa.array(data["x"], from_pandas=False)})
    for formula in ("y ~ x + g", "y ~ I(g > 'b')"):
        pd.testing.assert_frame_equal(
            *(fit(formula, d).coefficients for d in (convert(table), data))
        )


@pytest.mark.parametrize("decimals", [2, 3, 4])
def test_rounded_proportions_count_their_successes(decimals, data):
    data["share"] = (data["successes"] / data["trials"]).round(decimals)
    spellings = [
        glm("share ~ x", "binomial", weights="trials"),
        glm("cbind(successes, trials - successes) ~ x", "binomial"),
    ]
    assert np.ptp(compare(spellings, data, R=0).table["loglik"]) < 1e-9


@pytest.mark.parametrize(("trials", "message"), [(7, "fractional"), (4321, "too few decimals")])
def test_proportions_that_rounding_does_not_settle_are_refused(trials, message, data):
    data = data.assign(share=(data["w"] / 2).round(3), trials=trials)
    with pytest.raises(NbselectError, match=message):
        compare([glm("share ~ x", "binomial", weights="trials")], data)


@pytest.mark.parametrize("name", ["index", "obs", "level_0", "row_number"])
def test_the_dot_asks_about_a_row_number_that_was_filtered_and_shuffled(name, data):
    data = data[["y", "x"]].reset_index(names=name).sample(frac=0.8, random_state=0)
    with pytest.raises(NbselectError, match="seems to count the rows"):
        compare(["y ~ ."], data, R=0)


@pytest.mark.parametrize(
    "form",
    [
        list,
        lambda ids: [np.nan, *ids[1:]],
        lambda ids: pd.Series(ids[1:], range(1, len(ids))),
        lambda ids: dict(enumerate(ids)),
        pl.Series,
    ],
)
def test_a_dict_keeps_64_bit_identifiers_apart_beside_a_gap(form, data):
    ids = [None, *(2**60 + 100 * (row % 8) for row in range(79))]
    fit = compare({"m": "y ~ factor(id)"}, {"y": data["y"], "id": form(ids)}, R=0)["m"]
    assert len(fit.coefficients) == 8
