"""The true mean as a function of a design, and the kinds of a design's columns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import NbselectError
from nbselect.data.table import Table
from nbselect.formula.functions.builtin import DECLARATIONS
from nbselect.formula.syntax import Call, Name, is_call, names_in, walk
from nbselect.models.candidates.candidate import Candidate, FormulaCandidate


@dataclass(frozen=True, eq=False)
class Truth:
    function: Callable[[Any], Any]
    takes_array: bool

    def __call__(self, design: pd.DataFrame) -> Floats:
        given = design["x"].to_numpy(copy=True) if self.takes_array else design.copy()
        try:
            values = np.asarray(self.function(given), dtype=float)
            values = np.broadcast_to(values.squeeze(), len(design))
        except Exception as error:
            raise NbselectError(
                "truth must be a function that gives one mean for each row of the design: "
                f"{error!r}"
            ) from error
        if not np.isfinite(values).all():
            raise NbselectError("truth is infinite or undefined somewhere on the design.")
        return values


def read_design(truth: Callable[[Any], Any], design: object) -> tuple[Truth, pd.DataFrame]:
    is_array = isinstance(design, list | tuple | range | np.ndarray | pd.Series)
    frame = Table({"x": design} if is_array else design, "design").frame
    return Truth(truth, is_array), frame.copy()


def continuous_columns(design: pd.DataFrame, candidates: Iterable[Candidate]) -> list[str]:
    """Numbers that are no indicators or labels. Those that candidates use come first."""
    sides = [c.right for c in candidates if isinstance(c, FormulaCandidate)]
    labels = {
        argument.name
        for side in sides
        for node in walk(side)
        if isinstance(node, Call) and is_call(node, *DECLARATIONS, "[", "==", "!=", "%in%")
        for argument in node.arguments
        if isinstance(argument, Name)
    }
    used = set(names_in(*sides))

    def is_continuous(name: str) -> bool:
        values = design[name]
        # With no formula to tell by, repeated whole numbers are taken for codes.
        is_code = not (name in used or "." in used or values.is_unique) and (values % 1 == 0).all()
        return values.nunique() > 2 and name not in labels and not is_code

    numeric = design.select_dtypes("number", exclude="timedelta").columns
    return sorted(filter(is_continuous, numeric), key=lambda name: name not in used)
