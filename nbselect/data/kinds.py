"""What a column holds. Dates and durations become days, so the values alone do not tell."""

import datetime
from dataclasses import replace
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import NbselectError
from nbselect.data.values import EXACT_IN_FLOAT, Factor, as_factor, labelled, level_label

_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal"}
_DAY = np.timedelta64(1, "D")
# Microseconds reach back past any calendar; nanoseconds only to 1677.
_EPOCH = np.datetime64(0, "us")


class Kind(StrEnum):
    NUMBERS = "numbers"
    BOOLEANS = "booleans"
    TEXT = "text"
    CATEGORIES = "categories"
    DATES = "dates"
    ZONED_DATES = "dates with a time zone"
    DURATIONS = "durations"


LABELS = (Kind.TEXT, Kind.CATEGORIES)
TIMES = (Kind.DATES, Kind.ZONED_DATES, Kind.DURATIONS)


def converted(name: str, series: "pd.Series[Any]") -> tuple[Any, Kind]:
    """A copy of a complete column as numbers, booleans or a factor, and what it held."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        levels = list(series.cat.categories)
        ordered = bool(series.cat.ordered)
        return labelled(series.cat.codes.to_numpy(), levels, ordered=ordered), Kind.CATEGORIES
    kind = series.dtype.kind
    inferred = pd.api.types.infer_dtype(series) if kind == "O" else ""
    if kind == "b" or inferred == "boolean":
        return series.to_numpy(dtype=bool, copy=True), Kind.BOOLEANS
    if kind in "iuf" or inferred in _NUMERIC_OBJECTS:
        return _numbers(series, whole=kind in "iu" or inferred == "integer"), Kind.NUMBERS
    if kind == "M" or inferred in ("date", "datetime", "datetime64"):
        return _days(series)
    if kind == "m" or inferred == "timedelta":
        return pd.to_timedelta(series).to_numpy(dtype="timedelta64[us]") / _DAY, Kind.DURATIONS
    if kind == "U" or inferred in ("string", "empty"):
        return as_factor(series), Kind.TEXT
    if inferred in ("mixed", "mixed-integer"):
        return as_factor(series.map(level_label)), Kind.TEXT
    raise NbselectError(
        f"Column {name!r} holds values such as {series.iloc[0]!r}. "
        "Convert it to numbers, text, booleans or dates."
    )


def _numbers(series: "pd.Series[Any]", *, whole: bool) -> Any:
    """Floats, but for integers that floats would merge, as 64-bit identifiers are."""
    floats = series.to_numpy(dtype=float, copy=True)
    if whole and np.abs(floats).max(initial=0) >= EXACT_IN_FLOAT:
        return pd.Series(series.tolist()).to_numpy(copy=True)
    return floats


def _days(series: "pd.Series[Any]") -> tuple[Floats, Kind]:
    def in_utc(moment: Any) -> Any:
        zoned = getattr(moment, "tzinfo", None)
        return moment.astimezone(datetime.UTC).replace(tzinfo=None) if zoned else moment

    kind = Kind.ZONED_DATES if getattr(series.iloc[0], "tzinfo", None) else Kind.DATES
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        series = series.dt.tz_convert(None)
    is_native = isinstance(series.dtype, np.dtype) and series.dtype.kind == "M"
    moments = series.to_numpy() if is_native else [in_utc(moment) for moment in series]
    return (np.asarray(moments, dtype=_EPOCH.dtype) - _EPOCH) / _DAY, kind


def restored(values: Any, kind: Kind) -> Any:
    """Days as the dates or durations that they stand for; other values as they are."""
    if kind not in TIMES:
        return values
    durations = np.round(np.asarray(values) * 86_400e6).astype("timedelta64[us]")
    if kind == Kind.DURATIONS:
        return durations
    dates = _EPOCH + durations
    return pd.DatetimeIndex(dates).tz_localize("UTC").array if kind == Kind.ZONED_DATES else dates


def conformed(
    name: str, new: Any, kind: Kind, fitted: Any, fitted_kind: Kind, *, as_labels: bool
) -> Any:
    """A column of new data in the form of the fitted one, if it can mean the same.

    `as_labels` says that the formula only makes a factor of it.
    """
    if fitted_kind in LABELS and kind not in TIMES:
        labels = as_factor(new)
        if kind in LABELS or set(labels.levels) <= set(fitted.levels):
            return replace(labels, ordered=fitted.ordered).following(fitted.levels, name)
    if kind == fitted_kind:
        return new
    numbers = new if kind == Kind.NUMBERS else fitted
    if {kind, fitted_kind} == {Kind.NUMBERS, Kind.BOOLEANS} and np.isin(numbers, (0, 1)).all():
        return new.astype(fitted.dtype)
    if isinstance(new, Factor) and as_labels and fitted_kind not in TIMES:
        return new
    wanted = "numeric" if fitted_kind == Kind.NUMBERS else fitted_kind
    raise NbselectError(
        f"Column {name!r} must be {wanted}, as in the fitted data, but the new data holds {kind}."
    )
