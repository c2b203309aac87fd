"""A comparison's data and folds, as Python."""

from collections.abc import Iterator
from pprint import pformat
from textwrap import indent
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.source import literal
from nbselect.comparison.study import Study
from nbselect.data.table import Table
from nbselect.display.export.script import WIDTH, Script, call_lines
from nbselect.formula.rows import Rows
from nbselect.inference.candidates.sample import common_sample
from nbselect.models.candidates.candidate import Candidate
from nbselect.models.candidates.naming import named_candidates
from nbselect.search.search import Search

_MOST_WRITTEN_VALUES = 5_000


def data_code(study: Study, script: Script) -> tuple[str | None, list[str]]:
    """The user's variable if it still holds what was compared, or else the values themselves."""
    given = study.given["data"]
    sample = study.sample
    if given is None:
        return None, []
    unchanged = _is_unchanged(study)
    if unchanged and (variable := script.variable(given)):
        return variable, []
    frame = _frame(sample.rows).iloc[sample.distinct]
    # A candidate without a formula of ours, a statsmodels result, finds its rows in the whole data.
    needs_whole = _named(study).keys() - study.environments.keys()
    if needs_whole or frame.size > _MOST_WRITTEN_VALUES:
        reason = "which no variable holds" if unchanged else "as it was before it was changed"
        return script.gap("data", f"the data of {len(sample.offered):,} rows, {reason}"), []
    pandas = script.module("pandas", "pd")
    name = script.new_variable("data")
    columns = [f"{key!r}: {_column(values, pandas)}," for key, values in frame.items()]
    columns += [f"{key!r}: None,  # Not used." for key in _subtracted(study)]
    arguments = ["\n".join(["{", *(indent(column, "    ") for column in columns), "}"])]
    labels = sample.rows.labels[sample.distinct]
    if not labels.equals(pd.RangeIndex(len(labels))):
        arguments.append(f"index={_wrapped(literal(labels, str))}")
    return name, [call_lines(f"{name} = {pandas}.DataFrame", arguments)]


def _subtracted(study: Study) -> list[str]:
    """Columns that must exist though nothing reads them, as `id` in `y ~ . - id`."""
    used = list(study.sample.rows.columns)
    named = [name for each in _named(study).values() for name in each.named_columns(used)]
    return [name for name in dict.fromkeys(named) if name not in used]


def _column(values: "pd.Series[Any]", pandas: str) -> str:
    if values.dtype.kind == "M":
        return call_lines(
            f"{pandas}.to_datetime", [_wrapped(list(map(str, values))), "format='ISO8601'"]
        )
    if values.dtype.kind == "m":
        return call_lines(f"{pandas}.to_timedelta", [_wrapped(list(map(str, values)))])
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return _wrapped(literal(values))
    arguments = [_wrapped(literal(values)), _wrapped(literal(values.dtype.categories))]
    return call_lines(
        f"{pandas}.Categorical", arguments + ["ordered=True"] * bool(values.dtype.ordered)
    )


def _wrapped(values: list[Any]) -> str:
    return pformat(values, width=WIDTH - 20, compact=True)


def _named(study: Study) -> dict[str, Candidate]:
    candidates = study.candidates
    return named_candidates(candidates.model) if isinstance(candidates, Search) else candidates


def _is_unchanged(study: Study) -> bool:
    try:
        now = common_sample(_named(study), Table(study.given["data"]), **study.columns)
    except NbselectError:
        return False
    before = study.sample
    return now.offered.equals(before.offered) and _frame(now.rows).equals(_frame(before.rows))


def _frame(rows: Rows) -> pd.DataFrame:
    everything = np.arange(len(rows))
    columns = {name: rows.plain(name, everything) for name in rows.columns}
    return pd.DataFrame(columns, rows.positions)


def folds_code(study: Study, script: Script, only_used_rows: bool) -> object:
    """A splitter that would split alike again, or else the labels that were used."""
    given = study.given["folds"]
    sample = study.sample
    used = sample.rows.positions[sample.distinct]
    same_rows = not only_used_rows or len(used) == len(sample.offered)
    is_splitter = hasattr(given, "split")
    shuffles = getattr(given, "shuffle", hasattr(given, "random_state"))
    unseeded = is_splitter and shuffles and not isinstance(getattr(given, "random_state", 0), int)
    if is_splitter and same_rows and not unseeded:
        return script.value(given, "folds", "the splitter")
    labels = _labels(study)
    if labels is not None and labels.size <= _MOST_WRITTEN_VALUES:
        return literal(labels[:, used] if only_used_rows else labels)
    if unseeded:
        return script.gap("folds", "the folds, since their splitter had no random_state")
    reusable = same_rows and not isinstance(given, Iterator)
    return (reusable and script.variable(given)) or script.gap("folds", "the folds")


def _labels(study: Study) -> Ints | None:
    """The supplied folds as a label for each row of the data, if they can be put so."""
    folds = study.supplied
    positions = study.sample.rows.positions
    assert folds is not None
    for partition in map(folds.partition, range(folds.repeats)):
        each_once = np.array_equal(np.sort(partition.rows), np.arange(study.n))
        if not each_once or not (partition.tested is None or partition.tested.all()):
            return None
    own = folds.labels(range(folds.repeats), study.n)
    labels = np.zeros((folds.repeats, len(study.sample.offered)), dtype=np.intp)
    labels[:, positions] = own
    # The copies of a row with a frequency may lie in different folds.
    return labels if (labels[:, positions] == own).all() else None
