"""A design's columns where one factor has many levels: its indicators are kept as codes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.limits import MAX_COLUMNS, MAX_DESIGN_CELLS, check_limit


@dataclass(frozen=True, eq=False)
class LevelColumns(Sequence[Floats]):
    """Each of the factor's columns is one of `values` in one level's rows, and zero elsewhere."""

    factor: str
    codes: Ints
    values: Floats
    """Shaped (rows, width): ones for the main effect, and what each interaction multiplies."""
    places: Ints
    """Among all the columns, shaped (levels, width); -1 where a reference level has none."""
    others: list[Floats]
    other_places: Ints

    def __len__(self) -> int:
        return len(self._sources)

    @cached_property
    def _sources(self) -> Ints:
        """For each column, its entry of `places`, or from -1 down, its entry of `others`."""
        entries = np.flatnonzero(self.places >= 0)
        sources = np.empty(len(entries) + len(self.others), dtype=np.intp)
        sources[self.places.flat[entries]] = entries
        sources[self.other_places] = -1 - np.arange(len(self.others))
        return sources

    def __getitem__(self, place: Any) -> Any:
        source = self._sources[place]
        if source < 0:
            return self.others[-1 - source]
        level, column = divmod(source, self.values.shape[1])
        return self.values[:, column] * (self.codes == level)

    def __iter__(self) -> Iterator[Floats]:
        self.require_dense()
        return map(self.__getitem__, range(len(self)))

    @property
    def can_be_dense(self) -> bool:
        return len(self) <= MAX_COLUMNS and len(self) * len(self.codes) <= MAX_DESIGN_CELLS

    def require_dense(self) -> None:
        way_out = (
            f"This needs a column for each level of {self.factor}. Merge levels, or write "
            f"(1 | {self.factor})."
        )
        check_limit(len(self), MAX_COLUMNS, "design columns", way_out)
        check_limit(len(self) * len(self.codes), MAX_DESIGN_CELLS, "design cells", way_out)

    def take(self, rows: Ints) -> "LevelColumns":
        others = [column[rows] for column in self.others]
        return replace(self, codes=self.codes[rows], values=self.values[rows], others=others)

    def only(self, kept: Bools) -> Sequence[Floats]:
        """Some of the columns, which are those of whole terms."""
        others = list(compress(self.others, kept[self.other_places]))
        stay = (kept[self.places] & (self.places >= 0)).any(axis=0)
        if not stay.any():
            return others
        new = np.append(np.cumsum(kept) - 1, -1)
        return replace(
            self,
            values=self.values[:, stay],
            places=new[self.places[:, stay]],
            others=others,
            other_places=new[self.other_places[kept[self.other_places]]],
        )

    def level_values(self) -> Floats:
        return np.asarray(self.values * (self.places >= 0)[self.codes])

    def other_matrix(self) -> Floats:
        return np.array(self.others, dtype=float).reshape(-1, len(self.codes)).T

    def matvec(self, coefficients: Floats) -> Floats:
        """From (members, columns) to (members, rows)."""
        eta = coefficients[:, self.other_places] @ self.other_matrix().T
        for places, values in zip(self.places.T, self.values.T, strict=True):
            eta += np.where(places >= 0, coefficients[:, places], 0)[:, self.codes] * values
        return np.asarray(eta)
