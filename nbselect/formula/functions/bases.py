"""Functions that learn from the rows first seen, and replay that on new rows.

Each takes a `state` dict, which is empty on the first call.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import NbselectError
from nbselect._utils.limits import MAX_COLUMNS, MAX_DESIGN_CELLS, check_limit
from nbselect.data.values import Columns, Factor, as_numbers, as_tuple, level_label

State = dict[str, Any]


def scale(state: State, x: Any, center: Any = True, scale: Any = True) -> Floats:
    values = as_numbers(x, "Its argument")
    if not state:
        state["center"] = values.mean() if center is True else float(center)
        spread = np.sqrt(np.sum((values - state["center"]) ** 2) / (len(values) - 1))
        state["scale"] = spread if scale is True else float(scale) or 1.0
    return np.asarray((values - state["center"]) / state["scale"])


def poly(state: State, x: Any, *more: Any, degree: Any = None, raw: Any = False) -> Columns:
    values = as_numbers(x, "Its argument")
    degrees = [*more, *([] if degree is None else [degree])] or [1]
    if len(degrees) > 1 or np.ndim(degrees[0]):
        raise NbselectError(
            "it takes one column and one degree. Name raw, as in poly(x, 2, raw = TRUE), and "
            "cross two columns as poly(x, 2) * poly(z, 2)."
        )
    degree = _column_count("degree", degrees[0], values)
    if raw:
        return Columns.numbered(values[:, None] ** np.arange(1, degree + 1))
    if not state and degree >= (distinct := len(np.unique(values))):
        raise NbselectError(f"the degree must be below the number of distinct values, {distinct}.")
    # Standardising changes no column, but keeps the recurrence accurate for years and dates.
    values = scale(state.setdefault("scale", {}), values)
    return Columns.numbered(_orthogonal_polynomials(state, values, degree))


def _orthogonal_polynomials(state: State, x: Floats, degree: int) -> Floats:
    """Degrees 1 to `degree`, orthonormal on the rows first seen, shaped (rows, degree).

    Stieltjes' recurrence: b[k+1] p[k+1] = (x - a[k]) p[k] - b[k] p[k-1], where a[k] is the sum
    of x p[k]^2, and b[k+1] gives p[k+1] unit length.
    """
    is_first = "centres" not in state
    centres = state.setdefault("centres", [])
    norms = state.setdefault("norms", [np.sqrt(len(x))])
    columns = [np.zeros(len(x)), np.full(len(x), 1 / norms[0])]
    for k in range(degree):
        if is_first:
            centres.append(x @ columns[-1] ** 2)
        column = (x - centres[k]) * columns[-1] - norms[k] * columns[-2]
        if is_first:
            norms.append(np.linalg.norm(column))
        columns.append(column / norms[k + 1])
    return np.column_stack(columns[2:])


def bs(
    state: State,
    x: Any,
    df: Any = None,
    knots: Any = None,
    degree: Any = 3,
    intercept: bool = False,
    Boundary_knots: Any = None,
) -> Columns:
    """R's B-splines. Past the boundary knots, the outermost polynomial pieces continue."""
    values = as_numbers(x, "Its argument")
    degree = _column_count("degree", degree, values)
    inner, ends = _knots(state, values, df, knots, degree + intercept, Boundary_knots)
    splines = b_splines(np.append(inner, np.repeat(ends, degree + 1)), degree, intercept)
    return Columns.numbered(splines(values))


def ns(
    state: State,
    x: Any,
    df: Any = None,
    knots: Any = None,
    intercept: bool = False,
    Boundary_knots: Any = None,
) -> Columns:
    """R's natural spline: cubic B-splines, constrained to be linear past the boundary knots."""
    values = as_numbers(x, "Its argument")
    inner, ends = _knots(state, values, df, knots, 1 + intercept, Boundary_knots)
    splines = b_splines(np.append(inner, np.repeat(ends, 4)), 3, intercept)
    inside = np.clip(values, *ends)
    basis = splines(inside) + (values - inside)[:, None] * splines(inside, 1)
    # The last columns of Q span the splines with no second derivative at either end.
    rotation = np.linalg.qr(splines(ends, 2).T, mode="complete").Q
    return Columns.numbered(basis @ rotation[:, 2:])


def b_splines(knots: Floats, degree: int, intercept: bool) -> Callable[..., Floats]:
    """The basis as a function of x and an order of derivative, shaped (rows, columns).

    `knots` hold each boundary knot `degree + 1` times.
    """
    from scipy.interpolate import BSpline  # Half of the package's import time, otherwise.

    knots = np.sort(knots)
    count = len(knots) - degree - 1
    # SciPy continues the outermost pieces, which are empty if an inner knot ties with an end.
    pieces = np.flatnonzero(np.diff(knots[degree : count + 1]))
    if not len(pieces):
        raise NbselectError("it needs at least two different values.")
    first = pieces[0]
    stop = pieces[-1] + degree + 1
    coefficients = np.eye(count)[first:stop, 0 if intercept else 1 :]
    return BSpline(knots[first : stop + degree + 1], coefficients, degree)


def cut(
    state: State,
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: Any = 3,
    ordered_result: bool = False,
) -> Factor | Floats:
    values = as_numbers(x, "Its argument")
    edges = _edges(state, values, breaks)
    codes = np.searchsorted(edges, values, side="left" if right else "right") - 1
    if state.get("open_ended"):
        codes = np.clip(codes, 0, len(edges) - 2)
    if include_lowest:
        codes = np.where(
            values == edges[0], 0, np.where(values == edges[-1], len(edges) - 2, codes)
        )
    outside = (codes < 0) | (codes > len(edges) - 2)
    if outside.any():
        raise NbselectError(f"the value {values[outside][0]:g} lies outside the breaks.")
    if labels is False:
        return np.asarray(codes + 1.0)
    if labels is None:
        labels = _intervals(edges, int(dig_lab), right=right, closed=include_lowest)
    if len(set(as_tuple(labels))) != len(edges) - 1:
        raise NbselectError(f"it needs {len(edges) - 1} different labels.")
    return Factor(codes, tuple(map(level_label, as_tuple(labels))), bool(ordered_result))


def _edges(state: State, values: Floats, breaks: Any) -> Floats:
    """A number of breaks gives equal bins, with the ends moved out by a thousandth, as in R."""
    if isinstance(breaks, tuple):
        edges = np.sort(breaks)
    elif state:
        edges = state["edges"]
    else:
        edges = np.linspace(values.min(), values.max(), _column_count("breaks", breaks, values) + 1)
        edges[[0, -1]] += np.ptp(values) * np.array([-1e-3, 1e-3])
        state["edges"] = edges
    if not (np.diff(edges) > 0).all():
        raise NbselectError("its breaks are not all different.")
    return edges


def _intervals(edges: Floats, fewest_digits: int, *, right: bool, closed: bool) -> tuple[str, ...]:
    for digits in range(fewest_digits, max(fewest_digits, 17) + 1):
        ends = [f"{edge:.{digits}g}".replace("inf", "Inf") for edge in edges]
        if len(set(ends)) == len(ends):
            break
    opener, closer = "(]" if right else "[)"
    labels = [f"{opener}{low},{high}{closer}" for low, high in pairwise(ends)]
    if closed:
        outermost = 0 if right else -1
        labels[outermost] = f"[{labels[outermost][1:-1]}]"
    return tuple(labels)


def _knots(
    state: State, values: Floats, df: Any, knots: Any, df_without_knots: int, boundary: Any
) -> tuple[Floats, Floats]:
    if knots is not None and boundary:
        return np.sort(np.atleast_1d(knots)), np.sort(boundary)
    if not state:
        ends = np.sort(boundary) if boundary else np.array([values.min(), values.max()])
        if knots is None:
            count = 0 if df is None else _column_count("df", df, values) - df_without_knots
            if count < 0:
                raise NbselectError(f"df must be at least {df_without_knots}, not {df:g}.")
            inside = values[(values >= ends[0]) & (values <= ends[1])]
            knots = _off_the_ends(np.quantile(inside, np.linspace(0, 1, count + 2)[1:-1]), ends)
        state.update(inner=np.sort(np.atleast_1d(knots)), ends=ends)
    return state["inner"], state["ends"]


def _off_the_ends(knots: Floats, ends: Floats) -> Floats:
    """With ties a quantile can fall on a boundary knot; R moves it an eighth of the way in."""
    for end in ends:
        others = knots[knots != end]
        if 0 < len(others) < len(knots):
            nearest = others[np.abs(others - end).argmin()]
            knots = np.where(knots == end, end + (nearest - end) / 8, knots)
    return knots


def _column_count(argument: str, value: Any, values: Floats) -> int:
    if np.ndim(value) or isinstance(value, str) or not float(value).is_integer() or value < 1:
        raise NbselectError(f"{argument} must be a whole number of at least 1.")
    check_limit(int(value), MAX_COLUMNS, "columns", f"Lower {argument}.")
    check_limit(int(value) * values.size, MAX_DESIGN_CELLS, "design cells", f"Lower {argument}.")
    return int(value)
