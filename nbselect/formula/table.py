"""The user's data, read column by column and never changed."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from nbselect.arrays import Bools, Ints
from nbselect.errors import NbselectError
from nbselect.formula.values import EXACT_IN_FLOAT, Factor, as_factor, labelled, level_label
from nbselect.phrases import listing, named_rows, suggestion

_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal"}
_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars", ",": "commas"}
_DAY = pd.Timedelta(days=1)


class Table:
    def __init__(self, data: object, argument: str = "data") -> None:
        self.frame = _as_pandas(data, argument)
        self.names = [str(name) for name in self.frame.columns]
        self.index = self.frame.index
        self._series: dict[str, pd.Series[Any]] = {}

    def __len__(self) -> int:
        return len(self.frame)

    def series(self, name: str) -> "pd.Series[Any]":
        if name not in self._series:
            if name not in self.names:
                raise self.unknown_column(name)
            if self.names.count(name) > 1:
                raise NbselectError(f"The data has several columns named {name!r}. Rename them.")
            self._series[name] = self.frame.iloc[:, self.names.index(name)]
        return self._series[name]

    def missing(self, name: str) -> Bools:
        """Blank text counts as missing: it is how spreadsheets save an empty cell."""
        series = self.series(name)
        if series.dtype.kind not in "OUS" or isinstance(series.dtype, pd.CategoricalDtype):
            return series.isna().to_numpy(dtype=bool)
        try:
            codes, distinct = pd.factorize(series)
        except (TypeError, NotImplementedError):
            raise NbselectError(f"Column {name!r} must hold one value in each cell.") from None
        blank = [isinstance(value, str) and not value.strip() for value in distinct.tolist()]
        return np.array([*blank, True])[codes]

    def read(self, name: str, rows: Ints) -> tuple[Any, bool]:
        """A copy of the column as floats, booleans or a factor, and whether it was plain text."""
        series = self.series(name)
        if not np.array_equal(rows, np.arange(len(series))):
            series = series.iloc[rows]
        if isinstance(series.dtype, pd.CategoricalDtype):
            levels, ordered = list(series.cat.categories), bool(series.cat.ordered)
            return labelled(series.cat.codes.to_numpy(), levels, ordered=ordered), False
        value = _convert(name, series)
        if isinstance(value, np.ndarray) and value.dtype == float and np.isinf(value).any():
            raise NbselectError(
                f"Column {name!r} is infinite in {named_rows(series.index[np.isinf(value)])}. "
                "Correct those values, or set them to NaN to drop the rows."
            )
        return value, isinstance(value, Factor)

    def unknown_column(self, name: str) -> NbselectError:
        return NbselectError(f"The data has no column {name!r}.{self._likely_cause(name)}")

    def _likely_cause(self, name: str) -> str:
        if name in self.frame.index.names:
            return " It is the index: call reset_index() first."
        for separator, plural in _SEPARATORS.items():
            for header in self.names:
                if separator in header and name in [c.strip(' "') for c in header.split(separator)]:
                    return (
                        f" The column {header!r} is several joined by {plural}: "
                        f"read the file with sep={separator!r}."
                    )
        for position, row in enumerate(self.frame.head(20).itertuples()):
            cells = np.ravel(np.array(row[0], dtype=object)).tolist() + list(row[1:])
            if any(isinstance(c, str) and name in map(str.strip, c.split(";")) for c in cells):
                return (
                    f" That name is in row {position} of the values, so a title seems to stand "
                    "where the header should be: read the file with skiprows= or header=."
                )
        return suggestion(name, self.names) or f" It has {listing(map(repr, self.names), most=12)}."


def _convert(name: str, series: "pd.Series[Any]") -> Any:
    kind = series.dtype.kind
    inferred = pd.api.types.infer_dtype(series) if kind == "O" else ""
    if kind == "b" or inferred == "boolean":
        return series.to_numpy(dtype=bool, copy=True)
    if kind in "iuf" or inferred in _NUMERIC_OBJECTS:
        return _numbers(series, whole=kind in "iu" or inferred == "integer")
    if kind == "M" or inferred in ("date", "datetime"):
        since_1970 = pd.to_datetime(series, utc=True) - pd.Timestamp(0, tz="UTC")
        return (since_1970 / _DAY).to_numpy(dtype=float)
    if kind == "m" or inferred == "timedelta":
        return (pd.to_timedelta(series) / _DAY).to_numpy(dtype=float)
    if kind == "U" or inferred in ("string", "empty"):
        return as_factor(series)
    if inferred in ("mixed", "mixed-integer"):
        return as_factor(series.map(level_label))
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


def _as_pandas(data: Any, argument: str) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    try:
        if isinstance(data, Mapping):
            return pd.DataFrame(dict(data))
        import narwhals

        frame = narwhals.from_native(data, eager_only=True)
    except (TypeError, ValueError) as error:
        reason = f" ({error})" if isinstance(data, Mapping) else ""
        raise NbselectError(
            f"{argument} must be a pandas, Polars or Arrow table, or a dict of equally long "
            f"arrays; this {type(data).__name__} is not{reason}."
        ) from None

    # Column by column, since Polars needs pyarrow to convert a whole frame.
    def column(name: str) -> Any:
        series = frame[name]
        if isinstance(series.dtype, narwhals.Enum):
            return pd.Categorical(series.to_list(), list(series.dtype.categories))
        if series.dtype == narwhals.Categorical:
            return pd.Categorical(series.to_list())
        return series.to_numpy() if series.dtype.is_numeric() else series.to_list()

    return pd.DataFrame({name: column(name) for name in frame.columns})
