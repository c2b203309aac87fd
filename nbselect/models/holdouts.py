"""A batch of training sets, each given by the rows that it leaves out."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nbselect.arrays import Bools, Ints


@dataclass(frozen=True, eq=False)
class Holdouts:
    n: int
    rows: Ints
    """Shaped (members, width); shorter members are padded."""
    valid: Bools
    """False on the padding."""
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
