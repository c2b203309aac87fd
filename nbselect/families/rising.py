"""Products x (x + h) (x + 2h) ..., which are powers at h = 0 and ratios of gamma functions beyond.

Overdispersed counts have them in their probabilities. Log-gamma functions would cancel near h = 0,
where the fit of data without overdispersion ends.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from nbselect._utils.arrays import Bools, Floats

# So many factors are multiplied out. For the rest, Euler and Maclaurin's sum errs by 1e-11.
_DIRECT = 8
_CORRECTION = np.array([0, 1 / 24, 0, -7 / 2880, 0, 31 / 40320, 0, -127 / 215040])
_CORRECTIONS = [polynomial.polyder(_CORRECTION, order) for order in range(4)]
_SERIES = (-1.0) ** np.arange(10) / np.arange(1, 11)
_SERIES_SLOPES = [polynomial.polyder(_SERIES, order) for order in range(4)]
_LEAST_LOG = -80.0


def log1p_over(t: Floats, order: int, *, precise: Bools | bool = True) -> list[Floats]:
    """L = log(1 + t) / t and its first derivatives, which are smooth through t = 0.

    They follow from t L^(k) + k L^(k-1) = the k-th derivative of log(1 + t). That loses
    digits as fast as t^-k grows, so a series takes over near 0, wherever it must be `precise`.
    """
    small = np.abs(t) < np.where(precise & (order > 0), 0.01, 1e-100)
    inverse = 1 / (t + small)
    found = [np.log1p(t) * inverse]
    for k in range(1, order + 1):
        if k == 1:
            power = shrink = 1 / (1 + t)
        else:
            power = power * shrink * (1 - k)
        found.append((power - k * found[-1]) * inverse)
    if small.any():
        near = t[small]
        for part, series in zip(found, _SERIES_SLOPES, strict=False):
            part[small] = horner(near, series)
    return found


def horner(x: Floats, coefficients: Floats) -> Floats:
    """A polynomial with its constant first; in place, and so quicker than NumPy's."""
    value = np.full_like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1].tolist():
        value *= x
        if coefficient:
            value += coefficient
    return value


class Rising(NamedTuple):
    """The derivatives of a product's log, by l = log x and by the step h."""

    value: Floats
    l: Floats  # noqa: E741
    ll: Floats
    h: Floats
    lh: Floats
    hh: Floats
    lll: Floats | None = None
    llh: Floats | None = None


def log_rising(counts: Floats, log_start: Floats, step: Floats, *, third: bool = False) -> Rising:
    """Of the product of `counts` factors, less counts * log x, which `l` leaves out too."""
    inverse = np.exp(-np.maximum(log_start, _LEAST_LOG))
    ratio = step * inverse
    value, first, second, *higher = log_product(counts, ratio, 3 if third else 2)
    bent = ratio * second
    both = first + bent
    by_step = first * inverse, -both * inverse, second * inverse * inverse
    found = Rising(value, -ratio * first, ratio * both, *by_step)
    if not third:
        return found
    again = both + 2 * bent + ratio * ratio * higher[0]
    return found._replace(lll=-ratio * again, llh=again * inverse)


def log_product(counts: Floats, a: Floats, order: int) -> list[Floats]:
    """The sum of log(1 + j a) over j < counts, and its first derivatives by a."""
    shape = np.broadcast_shapes(counts.shape, a.shape)
    # Rows come first, so that picking some of them copies whole runs of memory.
    if counts.ndim == 1 and counts.shape == shape[-1:]:
        by_row = counts[:, None]
        cells = np.broadcast_to(a, shape).reshape(-1, len(counts)).T
    else:
        by_row, cells = (np.broadcast_to(part, shape).reshape(-1, 1) for part in (counts, a))
    sums = np.zeros((order + 1, *cells.shape))
    if len(rows := np.flatnonzero(by_row > 1)):
        sums[:, rows] = _first_factors(by_row[rows], cells[rows], order)
    if len(rows := np.flatnonzero(by_row > _DIRECT)):
        some = cells[rows]
        ends = _summed_up_to(by_row[rows] - 0.5, some, order)
        starts = _summed_up_to(np.array(_DIRECT - 0.5), some, order)
        for total, end, start in zip(sums, ends, starts, strict=True):
            total[rows] += end - start
    found = [part.T.reshape(shape) for part in sums]
    return found if a.flags.f_contiguous else [np.ascontiguousarray(part) for part in found]


def _first_factors(counts: Floats, a: Floats, order: int) -> Floats:
    sums = np.zeros((order + 1, *a.shape))
    product, *powers = sums
    product += 1
    for place in range(1, min(int(counts.max()), _DIRECT)):
        j = place * (counts > place).astype(float)
        factor = a * j
        factor += 1
        product *= factor
        power = share = np.divide(j, factor, out=factor)
        for k, total in enumerate(powers):
            power = power * share if k else power
            total += power
    np.log(product, out=product)
    if (overflowed := np.isinf(product)).any():
        places = np.arange(1, _DIRECT)
        taken = places * (np.broadcast_to(counts, a.shape)[overflowed, None] > places)
        product[overflowed] = np.log1p(a[overflowed, None] * taken).sum(axis=1)
    for total, multiple in zip(powers[1:], (-1, 2), strict=False):
        total *= multiple
    return sums


def _summed_up_to(x: Floats, a: Floats, order: int) -> list[Floats]:
    """x ((1 + t) L(t) - 1) - c(v), with t = x a and v = a / (1 + t), and its derivatives by a.

    The first part is the integral of log(1 + j a), and c holds the midpoint rule's corrections.
    """
    t = x * a
    w = 1 / (1 + t)
    v = a * w
    ratio = log1p_over(t, order)
    c = [horner(v, series) for series in _CORRECTIONS[: order + 1]]
    found = [x * ((1 + t) * ratio[0] - 1) - c[0]]
    if order:
        square = w * w  # dv / da
        found.append(x**2 * (ratio[1] + w) - c[1] * square)
    if order > 1:
        cube = square * w
        found.append(x**3 * (ratio[2] - square) - cube * (c[2] * w - 2 * x * c[1]))
    if order > 2:
        bent = c[3] * square + 6 * x * (x * c[1] - c[2] * w)
        found.append(x**4 * (ratio[3] + 2 * cube) - square * square * bent)
    return found
