"""Special functions in forms that stay accurate near the limits that fits run into."""

import numpy as np
from scipy import special

from nbselect._utils.arrays import Bools, Floats

LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


def stirling_error(x: Floats) -> Floats:
    """log Gamma(x) less Stirling's approximation; it goes smoothly through x = infinity."""
    inverse = 1 / x
    square = inverse * inverse
    series = inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square / 1680)))
    small = np.abs(x) < 20
    if small.any():
        low = x[small]
        series[small] = special.gammaln(low) - (low - 0.5) * np.log(low) + low - LOG_ROOT_TWO_PI
    return np.asarray(series)


def stirling_slopes(x: Floats) -> tuple[Floats, Floats]:
    """The first two derivatives of `stirling_error` by 1 / x."""
    inverse = 1 / x
    square = inverse * inverse
    first = 1 / 12 - square * (1 / 120 - square * (1 / 252 - square * (1 / 240 - square / 132)))
    second = -inverse * (1 / 60 - square * (1 / 63 - square * (1 / 40 - square * 2 / 33)))
    small = np.abs(x) < 15
    if small.any():
        low = x[small]
        gap = low * (np.log(low) - special.digamma(low)) - 0.5
        first[small] = low * gap
        second[small] = low * low * (low * trigamma_excess(low) - 0.5 - 2 * gap)
    return first, second


def log_remainders(u: Floats, log: Floats) -> tuple[Floats, Floats]:
    """g = (u - log) / u^2 and (1 - 2g) / u, for log = log(1 + u). Both are smooth at zero."""
    small = np.abs(u) < 0.02
    inverse = 1 / (u + small)
    second = (1 - log * inverse) * inverse
    third = (1 - 2 * second) * inverse
    if small.any():
        v = u[small]
        series = 2 / 3 - v * (1 / 2 - v * (2 / 5 - v * (1 / 3 - v * (2 / 7 - v / 4))))
        third[small] = series
        second[small] = (1 - v * series) / 2
    return second, third


def log_ratio(top: Floats, bottom: Floats, difference: Floats) -> Floats:
    """log(top / bottom), exact for a ratio of any size if `difference` is top - bottom."""
    return np.asarray(
        np.copysign(np.log1p(np.abs(difference) / np.minimum(top, bottom)), difference)
    )


def log_minus_digamma(x: Floats) -> Floats:
    return np.where(x > 1e4, 1 / (2 * x) + 1 / (12 * x * x), np.log(x) - special.digamma(x))


def trigamma_excess(x: Floats) -> Floats:
    """x trigamma(x) - 1, by six steps of the recurrence and then the asymptotic series."""
    steps = sum(1 / (x + step) ** 2 for step in range(6))
    inverse = 1 / (x + 6)
    square = inverse * inverse
    series = 1 / 6 - square * (1 / 30 - square * (1 / 42 - square * (1 / 30 - square * 5 / 66)))
    return np.asarray(x * (steps + square * (1 / 2 + inverse * series)) - 6 * inverse)


def log_gamma_tail(shape: Floats, log_x: Floats, upper: Bools | bool) -> Floats:
    """The log of a gamma distribution's upper or lower tail, even where x underflows."""
    shape, log_x, upper = np.broadcast_arrays(shape, log_x, upper)
    tail = np.empty(log_x.shape)
    x = np.exp(log_x)
    tail[upper] = special.gammaincc(shape[upper], x[upper])
    tail[~upper] = special.gammainc(shape[~upper], x[~upper])
    result = np.log(tail)
    tiny = log_x < -40
    if tiny.any():
        log_lower = shape[tiny] * log_x[tiny] - special.gammaln(shape[tiny] + 1)
        result[tiny] = np.where(upper[tiny], np.log(-np.expm1(log_lower)), log_lower)
    return result
