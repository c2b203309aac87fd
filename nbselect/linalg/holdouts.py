"""A batch of training sets, each given by the rows that it leaves out."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nbselect._utils.arrays import Bools, Ints


@dataclass(frozen=True, eq=False)
class Holdouts:
    n: int
    rows: Ints
    """Shaped (members, width); shorter members are padded."""
    valid: Bools
    """False on the padding."""
    relearn: bool = False
    """Whether bases that depend on the data are to be built from each training set."""
    shared: dict[Any, Any] = field(default_factory=dict)
    """Work that several models can use, such as the held-out rows of a common basis."""

    def __len__(self) -> int:
        return len(self.rows)

    def weights(self, members: Ints) -> Bools:
        """Rows of the weight matrix: true for training rows."""
        weights = np.ones((len(members), self.n + 1), dtype=bool)
        columns = np.where(self.valid[members], self.rows[members], self.n)
        weights[np.arange(len(members))[:, None], columns] = False
        return weights[:, :-1]

    def training(self, member: int) -> Ints:
        return np.flatnonzero(self.weights(np.array([member]))[0])


def unseen(cells: Iterable[Ints], training: Ints, rows: Ints) -> Bools:
    """Which of `rows` have a level or cell that no training row has."""
    lacking = np.zeros(len(rows), dtype=bool)
    for codes in cells:
        lacking |= ~np.isin(codes[rows], codes[training])
    return lacking
