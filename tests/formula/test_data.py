"""Data as it arrives."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from nbselect import NbselectError, aft, compare, glm, lm

MODELS = ["y ~ x + g", "y ~ x"]


def same_table(one, other):
    pd.testing.assert_frame_equal(compare(MODELS, one).table, compare(MODELS, other).table)


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda d: pl.from_pandas(d).with_columns(pl.col("g").cast(pl.Enum(["c", "a", "b"]))),
        lambda d: pl.from_pandas(d).with_columns(pl.col("g").cast(pl.Categorical)),
        pa.Table.from_pandas,
        lambda d: d.to_dict("list"),
        lambda d: {name: column.to_numpy() for name, column in d.items()},
        lambda d: d.convert_dtypes(),
        lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
        lambda d: d.astype(object),
        lambda d: d.astype({"g": pd.CategoricalDtype(["unused", "c", "b", "a"])}),
        lambda d: d.set_axis([0] * len(d)),
        lambda d: d.set_index(["site", "trials"]),
    ],
)
def test_every_container_and_dtype_gives_the_same_table(convert, data):
    data.loc[3, "x"] = data.loc[5, "g"] = None
    same_table(convert(data), data)


def test_empty_rows_and_blank_cells_are_dropped_with_a_note(data):
    saved = data.to_csv(index=False).replace("\n", "\n" + "," * (data.shape[1] - 1) + "\n", 2)
    messy = pd.read_csv(io.StringIO(saved))
    messy.loc[messy.index[-1], "g"] = " "
    same_table(messy, data[:-1])
    assert "3 rows with missing values in y (2), x (2) and g (3)" in compare(MODELS, messy).notes[0]


def test_all_candidates_use_the_common_rows(data):
    data.loc[:4, "z"] = np.nan
    result = compare(["y ~ x", "y ~ z"], data.assign(unused=np.nan))
    assert result.n == 75
    assert result["y ~ x"].fitted.index.equals(data.index[5:])


def test_rows_without_weight_or_trials_are_dropped(data):
    data.loc[0, "w"] = 0
    data.loc[1, ["successes", "trials"]] = 0
    assert compare([lm("y ~ x", "w"), "y ~ 1"], data).n == 79
    assert (
        "no trials"
        in compare([glm("cbind(successes, trials - successes) ~ x", "binomial")], data).notes[0]
    )


def test_the_data_is_neither_changed_nor_watched(data):
    before = data.copy()
    result = compare(MODELS, data)
    assert data.equals(before)
    data.loc[:, "y"] = 0.0
    pd.testing.assert_frame_equal(
        result.replace(seed=1).table, compare(MODELS, before, seed=1).table
    )


@pytest.mark.parametrize(
    "convert",
    [
        lambda s: s,
        lambda s: s.dt.date,
        lambda s: s.dt.tz_localize("UTC"),
        lambda s: s - pd.Timestamp(0),
    ],
)
def test_dates_and_durations_count_days(convert, data):
    days = 20_000 + data["site"]
    dated = data.assign(x=convert(pd.to_datetime(days, unit="D")))
    np.testing.assert_allclose(
        *(
            compare(MODELS, d)["y ~ x"].coefficients["estimate"]
            for d in (dated, data.assign(x=days))
        )
    )


def with_text(data, values):
    return data.assign(t=np.resize(np.array(values, dtype=object), len(data)))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1,5", "2,25", "3"], "numbers as text.*'1,5'"),
        (["12 kg", "13 kg"], "'12 kg'"),
        (["12kg", "13kg"], "'12kg'"),
        (["$1,200.50", "$30.00"], "numbers as text"),
        (["5%", "10%"], "numbers as text"),
        (["1.5", "2", "n/a"], "'n/a'"),
        ([1.5, 2, "<0.1"], "'<0.1'"),
        (["1", "2"], "numbers as text"),
        (["caf\u00e9", "cafe\u0301"], "differ only"),
        (["calm", "calm."], "differ only"),
        (["calm", "<b>calm</b>"], "differ only"),
        (["calm", "**calm**"], "differ only"),
        (["calm", "\x1b[31mcalm\x1b[0m"], "differ only"),
        (["2020-01-05", "2020-02-07"], "dates as text"),
        (["5/1/2020", "7/2/2020"], "dates as text"),
        (["5 Jan 2020", "Feb 7, 2020"], "dates as text"),
        (["Ship", "ship ", "calm"], "'ship ' and 'Ship'|'Ship' and 'ship '"),
    ],
)
def test_suspect_text_is_refused_unless_declared(values, message, data):
    data = with_text(data, values)
    with pytest.raises(NbselectError, match=f"Column 't'.*({message})"):
        compare(["y ~ t"], data)
    assert compare(["y ~ factor(t)"], data, R=0).table["k"].iloc[0] == len(values) + 1
    assert (
        compare(["y ~ t"], data.astype({"t": str}).astype({"t": "category"}), R=0)
        .table["k"]
        .iloc[0]
        == len(values) + 1
    )


@pytest.mark.parametrize(
    "values",
    [
        ["25-29", "30-34", "35+"],
        ["<1l", "1-1.5l", ">2l"],
        ["F0", "F1"],
        ["A", "A*", "A**"],
        ["1st", "2nd", "3rd"],
        ["1A", "1B", "2A"],
        ["0", "low", "high"],
    ],
)
def test_ranges_and_labels_are_factors(values, data):
    assert compare(["y ~ t"], with_text(data, values), R=0).table["k"].iloc[0] == len(values) + 1


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda d: d.to_csv(index=False, sep=";"), "semicolons"),
        (lambda d: d.to_csv(index=False, sep="\t"), "tabs"),
        (lambda d: "Crab survey,,\n" + d.to_csv(index=False), "title"),
        (lambda d: "Crab survey\n" + d.to_csv(index=False), "title"),
        (lambda d: d.rename(columns=str.upper).to_csv(index=False), "Did you mean 'OXYGEN'"),
        (
            lambda d: d.rename(columns=lambda name: f" {name}").to_csv(index=False),
            "Did you mean ' Oxygen'",
        ),
    ],
)
def test_an_unknown_column_names_the_likely_cause(save, message, crabs):
    with pytest.raises(NbselectError, match=f"no column 'Oxygen'.*{message}"):
        compare(["Oxygen ~ Mass"], pd.read_csv(io.StringIO(save(crabs))))


@pytest.mark.parametrize(
    ("candidate", "column", "value", "message"),
    [
        (glm("count ~ x", "poisson"), "count", -1, "negative in row 7"),
        (glm("count ~ x", "negative_binomial"), "count", 1.5, "fractional in row 7"),
        (glm("positive ~ x", "gamma"), "positive", 0, "not positive in row 7"),
        (glm("yes ~ x", "binomial"), "yes", 2, "outside 0 to 1 in row 7"),
        (glm("yes ~ x", "binomial"), "yes", 0.5, "fraction in row 7"),
        (
            glm("cbind(successes, trials - successes) ~ x", "binomial"),
            "successes",
            99,
            "failures.*negative in row 7",
        ),
        (aft("Surv(time, event) ~ x", "weibull"), "time", 0, "not positive in row 7"),
        (aft("Surv(time, event) ~ x", "weibull"), "event", 2, "Surv.*row 7"),
        (lm("y ~ x", "w"), "w", -1, "negative in row 7"),
        (lm("y ~ x"), "x", np.inf, "infinite in row 7"),
    ],
)
def test_values_outside_the_domain_name_their_rows(candidate, column, value, message, data):
    data = data.astype({column: float})
    data.loc[7, column] = value
    with pytest.raises(NbselectError, match=message):
        compare([candidate], data)


def test_every_binomial_spelling(data):
    data = data.assign(
        flag=data["yes"] == 1,
        word=data["yes"].map({0: "no", 1: "yes"}),
        share=(data["successes"] / data["trials"]).round(6),
    )
    for spellings in (
        [
            glm(f"{left} ~ x", "binomial")
            for left in ("yes", "flag", "word", "factor(yes)", "cbind(yes, 1 - yes)")
        ],
        [
            glm("cbind(successes, trials - successes) ~ x", "binomial"),
            *(
                glm(f"{left} ~ x", "binomial", weights="trials")
                for left in ("share", "successes/trials")
            ),
        ],
    ):
        result = compare(spellings, data, R=2)
        assert np.ptp(result.table[["loglik", "cv"]].to_numpy(), axis=0).max() < 1e-9
        assert np.ptp([result[name].coefficients.loc["x", "estimate"] for name in result]) < 1e-9


def test_every_event_coding(data):
    candidates = [
        aft(f"Surv(time, {event}) ~ x", "weibull")
        for event in ("event", "event + 1", "event == 1", "event = event")
    ]
    assert np.ptp(compare(candidates, data, R=0).table["loglik"]) < 1e-9


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda d: d.to_numpy(), "must be a pandas"),
        (lambda d: {"y": [1, 2], "x": [1]}, "equally long"),
        (lambda d: d[:0], "0 usable rows"),
        (lambda d: d.assign(x=np.nan), r"0 usable rows.*x \(80\)"),
        (lambda d: pd.concat([d, d["x"]], axis=1), "several columns"),
        (lambda d: d.assign(x=[[1]] * len(d)), "one value in each cell"),
        (lambda d: d.set_index("x"), "reset_index"),
        (lambda d: None, "data is needed"),
    ],
)
def test_unusable_data(make, message, data):
    with pytest.raises(NbselectError, match=message):
        compare(MODELS, make(data))
