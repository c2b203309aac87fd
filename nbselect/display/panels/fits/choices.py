"""What a figure may ask of the Fits view beyond what the page offers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import quoted
from nbselect.data.values import level_label
from nbselect.display.panels.columns import Columns
from nbselect.display.panels.fits.facets import Facet

_FEW_SETTINGS = 12
_MOST_DOSES = 20


@dataclass(frozen=True)
class Choices:
    at: Mapping[str, Any] = field(default_factory=dict)
    """The values at which to hold some predictors."""
    log_x: bool = False

    def facets(self, columns: Columns, facets: list[Facet]) -> list[Facet]:
        """With only the rows that have the chosen levels."""
        for name, value in self.at.items():
            if (matches := _matching(columns, name, value)) is not None:
                narrowed = (replace(f, rows=f.rows[matches[f.rows]]) for f in facets)
                facets = [facet for facet in narrowed if len(facet.rows)]
        if not facets:
            raise NbselectError(f"No row has all the values in at={dict(self.at)!r}.")
        return facets

    def held(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(**self.at)

    def notes(self, columns: Columns) -> list[str]:
        exact, loose = (
            [
                f"{name} = {level_label(value)}"
                for name, value in self.at.items()
                if (_matching(columns, name, value) is not None) == matched
            ]
            for matched in (True, False)
        )
        return [
            *([f"Curves and data are for {', '.join(exact)}."] if exact else []),
            *([f"Curves are at {', '.join(loose)}; the data keep their own."] if loose else []),
        ]


def _matching(columns: Columns, name: str, value: object) -> Any:
    """The rows with this level. None for a number that only the curves can be held at."""
    if not columns.is_factor(name) and len(pd.unique(columns.rows.columns[name])) > _FEW_SETTINGS:
        return None
    factor = columns.factor(name)
    if (label := level_label(value)) in factor.levels:
        return factor.codes == factor.levels.index(label)
    if columns.is_factor(name):
        raise NbselectError(f"at gives {name} as {value!r}, but it has {quoted(factor.levels)}.")
    return None


@dataclass(frozen=True)
class LogAxis:
    """Zero, such as a control's dose, is drawn to the left of a break."""

    zero: float | None
    least: float
    """Where the axis goes on after the break."""

    @classmethod
    def of(cls, positions: Floats, scale: Mapping[str, Any]) -> "LogAxis":
        if scale["levels"] or scale["dates"] or positions.min() < 0 or positions.max() <= 0:
            raise NbselectError(
                f"log_x needs numbers of at least 0, which {scale['label']} is not."
            )
        least = float(positions[positions > 0].min())
        if positions.min() > 0:
            return cls(None, least)
        step = max(float(positions.max() / least) ** 0.12, 1.25)
        return cls(least / step**2, least / step)

    @staticmethod
    def suits(positions: Floats, scale: Mapping[str, Any]) -> bool:
        """Whether these are a few doses in about a geometric series, perhaps with a control."""
        if scale["levels"] or scale["dates"] or len(pd.unique(positions[:1000])) > _MOST_DOSES:
            return False
        doses = np.sort(pd.unique(positions))
        steps = np.diff(np.log(doses[doses > 0]))
        is_series = 3 <= len(steps) < _MOST_DOSES and steps.max() < 4 * steps.min()
        return bool(doses[0] >= 0 and is_series and steps.sum() > np.log(30))

    def grid(self, positions: Floats, size: int) -> Floats:
        if positions.min() > 0:
            return np.unique(np.geomspace(positions.min(), positions.max(), size))
        return np.append(0, np.geomspace(self.least, max(positions.max(), self.least), size))

    def placed(self, positions: Floats) -> Floats:
        return np.where(positions > 0, positions, self.zero or np.nan)
