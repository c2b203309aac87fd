"""Keep row numbers and identifiers out of the columns that `.` stands for."""

import re

import numpy as np
import pandas as pd

from nbselect._utils.errors import NbselectError
from nbselect.data.table import Table
from nbselect.formula.syntax import name_node

# What R, pandas, Polars and Arrow call the row labels that they save.
_SAVED_LABELS = re.compile(r"row[._ ]?names?|unnamed: \d+|__index_level_\d+__|\.\.\.1|", re.I)
_IDENTIFIER = re.compile(
    r"""(?i:(?:.*[\W_])?id|id[\W_].*|\#|index|idx|level_0|no\.?|nr|num|number
          |(?:row|obs|observation|case|record|serial|subject|patient|sample)
           [\W_]?(?:id|no\.?|nr|num|number|index)?)
      |.*[a-z]I[dD]""",
    re.VERBOSE,
)
_MEASURE = re.compile(
    r"x\d*|t|(?i:(?:time|second|minute|hour|day|week|month|quarter|year|period|age|dose|trial)s?)"
)
_FEWEST_ROWS = 5


def is_row_label(name: str, table: Table) -> bool:
    """A column that counts the rows, under a name that does not say why, is refused."""
    if _SAVED_LABELS.fullmatch(name):
        return True
    if _IDENTIFIER.fullmatch(name):
        values = table.series(name)[~table.missing(name)]
        whole = values.dtype.kind != "f" or bool((values % 1 == 0).all())
        # An index or a number may also be a measurement.
        certain = "id" in name.lower() or values.dtype.kind not in "iuf"
        distinct = whole and values.is_unique and len(values) >= _FEWEST_ROWS
        if distinct and (certain or _counts(values.sort_values())):
            return True
        # Filtering and shuffling leave a row number neither complete nor in order.
        if distinct:
            raise _ambiguous(name)
    if not _MEASURE.fullmatch(name) and _counts(table.series(name)):
        raise _ambiguous(name)
    return False


def _ambiguous(name: str) -> NbselectError:
    text = name_node(name).text
    return NbselectError(
        f"Column {name!r} seems to count the rows, so '.' does not take it for a predictor. "
        f"Write '. - {text}' to leave it out, or '. + {text}' to keep it."
    )


def _counts(series: "pd.Series[float]") -> bool:
    if series.dtype.kind not in "iuf":
        return False
    for part in (slice(100), slice(None)):  # Most columns fail on the first few.
        numbers = series.array[part].to_numpy(dtype=float, na_value=np.nan)
        numbers = numbers[~np.isnan(numbers)]
        if len(numbers) < _FEWEST_ROWS or numbers[0] not in (0, 1) or (np.diff(numbers) != 1).any():
            return False
    return True
