"""The record that every solver returns."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints


class Stop(IntEnum):
    """Why a search ended."""

    CONVERGED = 0
    UNDEFINED = 1
    """The objective has no finite value at the start."""
    STALLED = 2
    """It still has a slope, but no step improves it."""
    EXHAUSTED = 3
    """The allowed number of steps ran out."""
    ABANDONED = 4
    """It gained too slowly to be worth going on with."""
    UNBOUNDED = 5
    """The objective rises without limit."""


@dataclass(eq=False)
class Solution:
    """Where the search of each member of a batch ended, and why."""

    parameters: Floats
    """Shaped (members, parameters)."""
    stop: Ints
    """A `Stop` for each member."""

    @classmethod
    def at(cls, parameters: Floats, stop: Stop) -> "Solution":
        return Solution(np.array(parameters, dtype=float), np.full(len(parameters), int(stop)))

    @property
    def converged(self) -> Bools:
        return np.asarray(self.stop == 0)

    def take(self, members: Ints | Bools) -> Self:
        return type(self)(*(array[members] for array in vars(self).values()))

    def put(self, members: Ints | Bools | slice, other: "Solution") -> None:
        """Adopt another search's results for some members."""
        for name, array in vars(self).items():
            array[members] = getattr(other, name)
