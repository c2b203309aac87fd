"""Rows that are equal in every column, so that a sum over rows needs only one of each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats, Ints

# Merging the weights takes a pass of its own, which must be worth it.
_MOST_DISTINCT = 0.7
_FEWEST_ROWS = 200


@dataclass(frozen=True, eq=False)
class Repeats:
    order: Ints
    """Of the rows, with equal ones together."""
    starts: Ints
    """Where each run of them begins in that order."""

    @classmethod
    def among(cls, columns: Sequence[Floats]) -> "Repeats | None":
        """None if there are too few to matter."""
        n = len(columns[0])
        if n < _FEWEST_ROWS:
            return None
        codes = np.zeros(n, dtype=np.intp)
        for column in columns:
            if (column != column[0]).any():
                own, values = pd.factorize(column)
                codes, kinds = pd.factorize(codes * len(values) + own)
                if len(kinds) > _MOST_DISTINCT * n:
                    return None
        sizes = np.bincount(codes)
        return cls(np.argsort(codes, kind="stable"), np.cumsum(sizes) - sizes)

    @property
    def distinct(self) -> Ints:
        return self.order[self.starts]

    def merged(self, weights: Floats) -> Floats:
        """Each member's weight on each distinct row."""
        return np.add.reduceat(weights.take(self.order, axis=1), self.starts, axis=1, dtype=float)
