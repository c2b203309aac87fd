"""When one model's random effects are a special case of another's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.formula.groupings import Grouping
from nbselect.linalg.basis import Basis

_EXACT = 1e-8


@dataclass(frozen=True, eq=False)
class RandomBlock:
    """Effects with any covariance matrix; or, without a grouping, a smooth's one variance."""

    grouping: Grouping | None
    columns: Floats
    """Shaped (rows, effects). One column stands for a smooth, and is equal when smooths are."""
    predictors: tuple[str, ...] = ("",)
    """Each of which has an effect for every column: the location, or shapes by their names."""

    @cached_property
    def _basis(self) -> Basis:
        return Basis.of(self.columns)

    def holds(self, other: "RandomBlock") -> bool:
        if self.grouping is None or other.grouping is None:
            alike = self.grouping is other.grouping
        else:
            alike = self.grouping.is_same(other.grouping)
        alike &= self.predictors == other.predictors
        return alike and self._basis.holds(other.columns.T, _EXACT)


def variances_at_zero(full: Sequence[RandomBlock], reduced: Sequence[RandomBlock]) -> int | None:
    """How many of the larger model's the smaller one sets to zero; None if it is not nested.

    A block that has q effects and needs only r of them is q - r ranks short of its interior.
    """
    if not (full or reduced):
        return 0
    held: list[list[Floats]] = [[] for _ in full]
    for block in reduced:
        place = next((at for at, own in enumerate(full) if own.holds(block)), None)
        if place is None:
            return None
        held[place].append(block.columns)
    ranks = (Basis.of(np.hstack(parts)).rank if parts else 0 for parts in held)
    pairs = zip(full, ranks, strict=True)
    return sum((own.columns.shape[1] - rank) * len(own.predictors) for own, rank in pairs)
