"""The design of a statsmodels result, on its own rows and on new ones."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect.data.table import NoCompleteRow, Table
from nbselect.formula.design import INTERCEPT, Design
from nbselect.models.adapters.result_columns import Source, new_rows

if TYPE_CHECKING:
    from nbselect.models.adapters.result_formula import ResultFormula

CONSTANT_NAMES = ("Intercept", "const")


@dataclass(frozen=True, eq=False)
class ResultCoding:
    """How a result's columns are made. It does not hold the result, which the user may change."""

    names: list[str]
    first_row: Floats
    inputs: pd.DataFrame
    sources: dict[str, Source]
    formula: "ResultFormula | None"
    has_offset: bool
    adds_intercept: bool = False
    """For an ordered model, whose first threshold stands for one."""

    def design(self, matrix: Floats, offset: Floats) -> Design:
        names = [INTERCEPT if name in CONSTANT_NAMES else name for name in self.names]
        if self.adds_intercept:
            names, matrix = [INTERCEPT, *names], np.column_stack([np.ones(len(matrix)), matrix])
        terms = [re.sub(r"\[[^:]*\]", "", name) for name in names]
        names = [re.sub(r"\[(?:T\.)?([^:]*)\]", r"\1", name) for name in names]
        columns = np.array(matrix.T, dtype=float, order="C")
        cells = {}
        for term in dict.fromkeys(terms):
            block = columns[[index for index, owner in enumerate(terms) if owner == term]]
            if ((block == 0) | (block == 1)).all() and term != INTERCEPT:
                cells[term] = np.where(block.any(axis=0), block.argmax(axis=0) + 1, 0)
        renamed = {own: found.name for own, found in self.sources.items() if found.name != own}
        return Design(names, list(columns), terms, offset, self._replay, cells, renamed=renamed)

    def relearned(self, own: Ints, offset: Floats, training: Ints) -> Design:
        assert self.formula is not None
        matrix = self.formula.relearned(own[training])[own]
        if not np.isfinite(matrix).all():
            raise NbselectError("The training rows cannot support its formula.")
        return self.design(matrix, offset)

    def _replay(self, table: Table) -> tuple[Design, Bools]:
        if self.has_offset and table.offset is None:
            raise NbselectError(
                "its offset came as an array, so it is unknown for new rows. Write the candidate "
                'with glm("y ~ x + offset(log(exposure))", ...).'
            )
        if self.formula is None and not {*self.names} <= {*self.inputs, *CONSTANT_NAMES}:
            raise NbselectError("the data behind its columns is gone, or two of them share a name.")
        new, complete = new_rows(table, self.inputs, self.sources)
        if self.formula:
            matrix = self.formula.on(new)
        else:
            matrix = np.tile(np.asarray(self.first_row, dtype=float), (len(new), 1))
            matrix[:, [self.names.index(name) for name in new.columns]] = new
        defined = np.asarray(np.isfinite(matrix).all(axis=1))
        if not defined.any():
            raise NoCompleteRow
        complete[complete] = defined
        offset = np.full(len(table), table.offset if self.has_offset else 0, dtype=float)[complete]
        return self.design(matrix[defined], offset), complete
