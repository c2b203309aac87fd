"""`s(x)`: Wood's (2003) thin plate regression spline, as a line and a penalised rest."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.limits import MAX_DESIGN_CELLS, MAX_SMOOTH_COLUMNS, check_limit
from nbselect.data.values import Columns, Factor, as_factor, as_numbers
from nbselect.formula.functions.bases import State

# More knots than this change the leading eigenfunctions by very little.
_KNOTS = 120


@dataclass(frozen=True, eq=False)
class Smooth:
    """One curve. Its wiggly coefficients are independent, with one variance."""

    level: str
    """Of its `by` factor, or empty."""
    x: Floats
    weight: Floats
    """What multiplies the curve in each row."""
    spline: "Spline"
    is_centred: bool = True
    term: str = ""
    variable: str = ""
    predictor: int = 0
    """The place of the family's predictor that it enters."""
    prefix: str = ""

    @property
    def name(self) -> str:
        return self.prefix + (f"{self.term}:{self.level}" if self.level else self.term)

    def lines(self) -> Floats:
        line = self.x - self.spline.centre
        columns = [line] if self.is_centred else [np.ones(len(line)), line]
        return np.asarray(np.column_stack(columns) * self.weight[:, None])

    def wiggles(self) -> Floats:
        return np.asarray(self.spline(self.x) * self.weight[:, None])

    def take(self, rows: Ints) -> "Smooth":
        return replace(self, x=self.x[rows], weight=self.weight[rows])


@dataclass(frozen=True, eq=False)
class SmoothColumns(Columns):
    """The unpenalised columns of some smooths."""

    smooths: tuple[Smooth, ...] = ()


class Spline:
    """Natural cubic splines that are orthonormal in the integral of f''^2, up to one factor.

    On the rows first seen they are orthogonal to any line, and their squares sum to one on average.
    """

    def __init__(self, x: Floats, size: int, at_quantiles: bool) -> None:
        from scipy.interpolate import CubicSpline

        distinct = np.unique(x)
        if len(distinct) < 3:
            raise NbselectError("it needs at least three different values. Use a plain term.")
        self.centre = float(x.mean())
        self._ends = distinct[[0, -1]]
        count = min(size if at_quantiles else max(_KNOTS, 3 * size), len(distinct))
        knots = self._unit(np.quantile(distinct, np.linspace(0, 1, count)))
        knots = knots[np.append(True, np.diff(knots) > 1e-9)]
        if len(knots) < 3:
            raise NbselectError("its values are too unevenly spread. Transform them, as by log().")
        sizes, vectors = np.linalg.eigh(np.abs(knots[:, None] - knots) ** 3)
        kept = np.argsort(-np.abs(sizes))[:size]
        sizes, vectors = sizes[kept], vectors[:, kept]
        natural = np.linalg.qr(vectors.T @ np.vander(knots, 2), mode="complete").Q[:, 2:]
        energy, rotation = np.linalg.eigh(natural.T * sizes @ natural)
        real = energy > 1e-14 * energy[-1]
        values = vectors * sizes @ natural @ (rotation[:, real] / np.sqrt(energy[real]))
        self._cubic = CubicSpline(knots, values, bc_type="natural")
        line, rows = np.vander(self._unit(x), 2), self(x)
        slopes = np.linalg.lstsq(line.T @ line, line.T @ rows)[0]
        size_of_rest = np.linalg.norm(rows - line @ slopes) / np.sqrt(len(x))
        values = (values - np.vander(knots, 2) @ slopes) / size_of_rest
        self._cubic = CubicSpline(knots, values, bc_type="natural")

    def _unit(self, x: Floats) -> Floats:
        return np.asarray((x - self._ends[0]) / np.ptp(self._ends))

    def __call__(self, x: Floats) -> Floats:
        """Past the ends, each goes on as a line."""
        unit = self._unit(x)
        inside = np.clip(unit, 0, 1)
        values = self._cubic(inside)
        if (beyond := unit != inside).any():
            values[beyond] += (unit - inside)[beyond, None] * self._cubic(inside[beyond], 1)
        return np.asarray(values)


def smooth(
    state: State, x: Any, *more: Any, k: Any = 10, by: Any = None, bs: Any = "tp"
) -> SmoothColumns:
    if more:
        raise NbselectError("a smooth is of one column. Name the other arguments, as in k = 20.")
    if bs not in ("tp", "cr"):
        advice = " Write a random effect as (1 | g)." if bs in ("re", "fs") else ""
        raise NbselectError(f'bs must be "tp" or "cr".{advice}')
    if np.ndim(k) or isinstance(k, str) or not float(k).is_integer() or k < 3:
        raise NbselectError("k must be a whole number of at least 3.")
    values = as_numbers(x, "Its argument")
    is_factor = isinstance(by, Factor) or getattr(by, "dtype", None) == np.dtype(bool)
    if is_factor:
        by = as_factor(by)
        levels = state.setdefault("levels", by.without_unused().levels)
        by = (by.following if state.get("open_ended") else by.with_levels)(levels, "by")
    if "spline" not in state:
        columns = int(k) * (len(by.levels) if is_factor else 1)
        way_out = "Lower k. For a line a level, write (x | g)."
        check_limit(columns, MAX_SMOOTH_COLUMNS, "columns in a smooth", way_out)
        check_limit(columns * len(values), MAX_DESIGN_CELLS, "design cells", way_out)
        state["spline"] = Spline(values, int(k), bs == "cr")
    spline = state["spline"]
    if is_factor:
        smooths = [
            Smooth(name, values, by.codes == at, spline) for at, name in enumerate(by.levels)
        ]
        suffixes = tuple(f":{level}" for level in by.levels)
    elif by is None:
        smooths, suffixes = [Smooth("", values, np.ones(len(values)), spline)], ("",)
    else:
        weight = np.broadcast_to(as_numbers(by, "by"), values.shape)
        smooths, suffixes = [Smooth("", values, weight, spline, False)], (":level", ":slope")
    return SmoothColumns(np.hstack([each.lines() for each in smooths]), suffixes, tuple(smooths))
