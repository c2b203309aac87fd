"""Draws with replacement of rows, of groups, or of several crossed groupings at once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.formula.design import Design
from nbselect.formula.groupings import Grouping, lies_within


@dataclass(frozen=True, eq=False)
class Draw:
    """Some rows, of which those that occur several times may belong to copies of their groups."""

    rows: Ints
    copies: tuple[tuple[Ints, Ints], ...] = ()
    """The units of all the rows, and which copy of its unit each drawn row is in."""

    def of(self, design: Design) -> Design:
        """A group that is drawn twice is two groups."""
        taken = design.take(self.rows)
        pairs = zip(taken.random, design.random, strict=True)
        random = (replace(own, grouping=self._parted(whole.grouping)) for own, whole in pairs)
        return replace(taken, random=tuple(random))

    def _parted(self, whole: Grouping) -> Grouping:
        grouping = whole.take(self.rows)
        for units, copy in self.copies:
            if lies_within(whole.codes, units):
                codes, cells = pd.factorize(grouping.codes * (copy.max() + 1) + copy)
                grouping = replace(grouping, codes=codes, levels=pd.RangeIndex(len(cells)))
        return grouping


@dataclass(frozen=True, eq=False)
class Resamples:
    """A row occurs as often as the product of its units' draws (Owen, 2007)."""

    units: tuple[Ints, ...]
    draws: tuple[Floats, ...]
    """How often each unit is drawn, shaped (resamples, units)."""

    def __len__(self) -> int:
        return len(self.draws[0])

    @cached_property
    def counts(self) -> Floats:
        """Shaped (resamples, rows)."""
        first, *others = (
            drawn if np.array_equal(units, np.arange(len(units))) else drawn[:, units]
            for units, drawn in zip(self.units, self.draws, strict=True)
        )
        return np.prod([first, *others], axis=0) if others else first

    def take(self, members: Ints | Bools | slice) -> "Resamples":
        return Resamples(self.units, tuple(drawn[members] for drawn in self.draws))

    def draw(self, member: int) -> Draw:
        counts = self.counts[member].astype(np.intp)
        rows = np.repeat(np.arange(len(counts)), counts)
        turn = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
        copies = []
        for units, drawn in zip(self.units, self.draws, strict=True):
            turn, copy = np.divmod(turn, drawn[member].astype(np.intp)[units[rows]])
            copies.append((units, copy))
        return Draw(rows, tuple(copies))
