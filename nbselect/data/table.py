"""The user's data, read column by column and never changed."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import listing, named_rows, suggestion
from nbselect.data.kinds import Kind, converted
from nbselect.data.values import EXACT_IN_FLOAT, as_factor

_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars", ",": "commas"}
# From pandas 3, a shallow copy is copied in earnest only when either side is written to.
_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


class NoCompleteRow(NbselectError):
    def __init__(self, message: str = "The new data has no complete row.") -> None:
        super().__init__(message)


class Table:
    """A pandas, Polars or Arrow table, or a dict of arrays, behind one interface.

    `argument` is its name in refusals. `for_one_model` says that it is new data for one model, so
    that a column's name can mean what it means to that model.
    """

    def __init__(
        self, data: object, argument: str = "data", *, for_one_model: bool = False
    ) -> None:
        self._source = _as_frame(data, argument)
        self._is_pandas = isinstance(self._source, pd.DataFrame)
        self.index: pd.Index[Any] = (
            self._source.index if self._is_pandas else pd.RangeIndex(len(self._source))
        )
        self.names = [str(name) for name in self._source.columns]
        self.for_one_model = for_one_model
        self.offset: Floats | float | None = None
        """Of each new row or of all, for a model whose own offset came as an array."""
        self.reserved: set[str] = set()
        """The columns of groups and frequencies, which `.` does not stand for."""
        self.open_ended: set[str] = set()
        """The ends of intervals, which may be missing or infinite."""
        self.shared: dict[Any, Any] = {}
        """Work on its columns that candidates would otherwise repeat."""
        self._series: dict[str, pd.Series[Any]] = {}
        self._missing: dict[str, Bools] = {}

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """Every column, in pandas. `series` and `index` convert no more than they need."""
        if isinstance(self._source, pd.DataFrame) and not self.added:
            return self._source
        return pd.DataFrame({name: self.series(name) for name in self.names}, self.index)

    @property
    def source(self) -> Any:
        """What it reads from: for a pandas table, the user's own object."""
        return self._source

    @property
    def added(self) -> list[str]:
        """Columns that came with a fitted result. Nor does `.` stand for these."""
        return self.names[len(self._source.columns) :]

    def add(self, name: str, values: "pd.Series[Any]") -> None:
        self.names.append(name)
        self._series[name] = values.set_axis(self.index)

    def snapshot(self) -> "Table":
        """The table as it is now: later edits to the data, or to this table, do not reach it."""
        twin = copy(self)
        source = self._source
        twin._source = source.copy(deep=not _COPIES_ON_WRITE) if self._is_pandas else source.clone()
        twin.names = list(self.names)
        twin.shared = {}
        twin._series = {name: self._series[name].copy() for name in self.added}
        twin._missing = dict(self._missing)
        vars(twin).pop("frame", None)
        return twin

    def take(self, rows: slice) -> "Table":
        source = self._source.iloc[rows] if self._is_pandas else self._source[rows]
        part = Table(source, for_one_model=self.for_one_model)
        part.index = self.index[rows]
        part.offset = self.offset[rows] if isinstance(self.offset, np.ndarray) else self.offset
        return part

    def series(self, name: str) -> "pd.Series[Any]":
        if name not in self._series:
            if name not in self.names:
                raise self.unknown_column(name)
            if self.names.count(name) > 1:
                raise NbselectError(f"The data has several columns named {name!r}. Rename them.")
            if self._is_pandas:
                series = _without_arrow_quirks(self._source.iloc[:, self.names.index(name)])
            else:
                series = pd.Series(_column(self._source[name])).set_axis(self.index)
            self._series[name] = series
        return self._series[name]

    def complete(self, names: list[str]) -> Bools:
        """The rows of new data that can be predicted from these columns, of which one must be."""
        complete = np.ones(len(self), dtype=bool)
        for name in names:
            complete &= ~self.missing(name)
        if not complete.any():
            raise NoCompleteRow
        return complete

    def missing(self, name: str) -> Bools:
        if name not in self._missing:
            self._missing[name] = self._find_missing(name)
        return self._missing[name]

    def _find_missing(self, name: str) -> Bools:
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

    def read(self, name: str, rows: Ints) -> tuple[Any, Kind]:
        """A copy of the column as numbers, booleans or a factor, and what it held."""
        series = self.series(name)
        if not np.array_equal(rows, np.arange(len(series))):
            series = series.iloc[rows]
        if name in self.open_ended and series.dtype == object:
            series = pd.Series(series.to_numpy(na_value=np.nan).tolist(), series.index)
        value, kind = converted(name, series)
        checked = isinstance(value, np.ndarray) and name not in self.open_ended
        if checked and value.dtype == float and np.isinf(value).any():
            raise NbselectError(
                f"Column {name!r} is infinite in {named_rows(series.index[np.isinf(value)])}. "
                "Correct those values, or set them to NaN to drop the rows."
            )
        return value, kind

    def unknown_column(self, name: str) -> NbselectError:
        return NbselectError(f"The data has no column {name!r}.{self._likely_cause(name)}")

    def _likely_cause(self, name: str) -> str:
        if name in self.index.names:
            return " It is the index: call reset_index() first."
        for separator, plural in _SEPARATORS.items():
            for header in self.names:
                if separator in header and name in [c.strip(' "') for c in header.split(separator)]:
                    return (
                        f" The column {header!r} is several joined by {plural}: "
                        f"read the file with sep={separator!r}."
                    )
        for position, row in enumerate(self.take(slice(20)).frame.itertuples()):
            cells = np.ravel(np.array(row[0], dtype=object)).tolist() + list(row[1:])
            if any(isinstance(c, str) and name in map(str.strip, c.split(";")) for c in cells):
                return (
                    f" That name is in row {position} of the values, so a title seems to stand "
                    "where the header should be: read the file with skiprows= or header=."
                )
        return suggestion(name, self.names) or f" It has {listing(map(repr, self.names), most=12)}."


def _as_frame(data: Any, argument: str) -> Any:
    if isinstance(data, pd.DataFrame):
        return data
    try:
        if isinstance(data, Mapping):
            return _from_mapping(data)
        import narwhals

        return narwhals.from_native(data, eager_only=True)
    except (TypeError, ValueError) as error:
        reason = f" ({error})" if isinstance(data, Mapping) else ""
        raise NbselectError(
            f"{argument} must be a pandas, Polars or Arrow table, or a dict of equally long "
            f"arrays; this {type(data).__name__} is not{reason}."
        ) from None


def _from_mapping(data: Mapping[Any, Any]) -> pd.DataFrame:
    """Beside a gap, pandas makes integers floats, which would merge 64-bit identifiers."""
    frame = pd.DataFrame(dict(data))
    floats = frame.select_dtypes(float)
    if large := list(floats.columns[(floats.abs() >= EXACT_IN_FLOAT).any()]):
        exact = {name: _cells(values) for name, values in data.items()}
        frame[large] = pd.DataFrame(exact, dtype=object)[large]
    return frame


def _cells(values: Any) -> Any:
    """A dict by row, or a Polars series, would reach pandas through floats even so."""
    if isinstance(values, Mapping | pd.Series):
        return pd.Series(values, dtype=object)
    return values.to_list() if hasattr(values, "to_list") else values


def _column(series: Any) -> Any:
    """One column of a Polars or Arrow table. Polars would need pyarrow to convert it itself."""
    import narwhals

    dtype = series.dtype
    if isinstance(dtype, narwhals.Enum):
        return pd.Categorical(series.to_list(), list(dtype.categories), ordered=True)
    if dtype == narwhals.Categorical and series.implementation.is_pyarrow():
        return series.to_native().to_pandas()
    if dtype == narwhals.Categorical:
        labels = pd.Series(series.to_list(), dtype=object)
        return pd.Categorical(labels, list(as_factor(labels.dropna()).levels))
    if dtype.is_integer() and (series.null_count() or dtype in (narwhals.Int128, narwhals.UInt128)):
        # NumPy has neither integers with gaps nor any this wide.
        if max(-(series.min() or 0), series.max() or 0) >= EXACT_IN_FLOAT:
            return np.array(series.to_list(), dtype=object)
        series = series.cast(narwhals.Float64)
    return series.to_numpy() if dtype.is_numeric() else series.to_list()


def _without_arrow_quirks(series: "pd.Series[Any]") -> "pd.Series[Any]":
    """pandas takes no Arrow dictionary for a category, nor a NaN beside nulls for missing."""
    if series.dtype.kind == "f" and not isinstance(series.dtype, np.dtype):
        return pd.Series(series.to_numpy(dtype=float, na_value=np.nan), series.index)
    if isinstance(series.dtype, pd.ArrowDtype) and str(series.dtype).startswith("dictionary"):
        arrow: Any = series.array
        return pd.Series(arrow.__arrow_array__().to_pandas().array, series.index)
    return series
