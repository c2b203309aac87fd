"""The part of a Tweedie density that holds no mean: Dunn and Smyth's (2005) series.

A positive y is the sum of j gamma variables of shape alpha, with j Poisson. At a mean of y itself
there are m of them on average, and their shapes add up to kappa = m alpha. Then y f(y) = exp(A),

    exp(A) = sum over j >= 1 of Poisson(j; m) kappa^(j alpha) exp(-kappa) / Gamma(j alpha).

A is a smooth function of log(kappa) and alpha, even at alpha = 0, where y is gamma.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats, Ints
from nbselect.families.rising import horner
from nbselect.families.special import LOG_ROOT_TWO_PI, stirling_error, trigamma_excess

# From this m on, and once the terms spread over several j, their sum is an integral to 1e-9.
_MANY_TERMS = 50.0
_LEAST_VARIANCE = 1.5
_CELLS = 1 << 16
_STEP = 2e-4
# The u for which u log(u) - u + 1 = s^2 / 2, in powers of s.
_INVERSE = np.array(
    [1, 1, 1 / 6, -1 / 72, 1 / 270, -23 / 17280, 19 / 34020, -11237 / 43545600, 13 / 102060]
)
_INVERSE_SLOPE = np.polynomial.polynomial.polyder(_INVERSE)
_NODES, _WEIGHTS = special.roots_hermitenorm(6)


def log_series(log_kappa: Floats, alpha: Floats, *, derivatives: bool) -> Floats:
    """A, and if asked its derivatives by k = log(kappa) and a = alpha: k, a, kk, ka, aa.

    `log_kappa` is shaped (members, rows) and `alpha` (members, 1). The parts are on a first axis.
    """
    found = np.full((6 if derivatives else 1, *log_kappa.shape), np.nan)
    with np.errstate(all="ignore"):
        m = np.exp(log_kappa) / alpha
        few = (m < np.maximum(_MANY_TERMS, _LEAST_VARIANCE * (1 + alpha))) & (alpha > 0)
        if few.any():
            # The terms fall like a normal density of variance m / (1 + alpha), but are skew.
            last = m + 8 * np.sqrt(m / (1 + alpha)) + 2 + 8 / np.sqrt(1 + alpha)
            needed = np.where(few, last, 0).max(axis=0).astype(np.intp)
            slopes, factors = _terms(alpha, int(needed.max()), derivatives)
            for rows, count in _blocks(needed, len(m)):
                parts = slopes[:, :count], factors[..., :count]
                found[:, :, rows] = _summed(log_kappa[:, rows], alpha, *parts)
        if (many := ~few & np.isfinite(log_kappa + alpha)).any():
            at = log_kappa[many], np.broadcast_to(alpha, m.shape)[many]
            found[:, many] = _differenced(*at) if derivatives else _integrated(*at)
    return found


def _blocks(needed: Ints, members: int) -> Iterator[tuple[Ints, int]]:
    """Rows that need about as many terms, few enough for the cache, and that many terms."""
    order = np.argsort(-needed, kind="stable")[: np.count_nonzero(needed)]
    while len(order):
        count = int(needed[order[0]])
        size = max(_CELLS // (members * count), 1)
        yield order[:size], count
        order = order[size:]


def _terms(alpha: Floats, count: int, derivatives: bool) -> tuple[Floats, Floats]:
    """Term j is exp(j z + c_j), with z = (1 + alpha) k - log(alpha). Gives j and c, shaped
    (members, terms, 2), and the factors whose means the derivatives need."""
    j = np.arange(1.0, count + 1)
    shapes = j * alpha
    constant = -special.gammaln(j + 1) - special.gammaln(shapes)
    factors: list[Floats] = [np.ones(1)]
    if derivatives:
        # By alpha, the exponent has the derivatives j k + r and `bend`.
        r = -j * (special.digamma(shapes) + 1 / alpha)
        bend = j / alpha * (1 / alpha - 1 - trigamma_excess(shapes))
        factors += [j, r, j * j, j * r, r * r + bend]
    slopes = np.stack(np.broadcast_arrays(j, constant), axis=-1)
    return slopes, np.stack(np.broadcast_arrays(constant, *factors)[1:], axis=1)


def _summed(k: Floats, alpha: Floats, slopes: Floats, factors: Floats) -> Floats:
    more = 1 + alpha
    z = more * k - np.log(alpha)
    kappa = np.exp(k)
    m = kappa / alpha
    # The largest term is one of the two beside m. Taking it out keeps the sum in range.
    below = np.clip(np.nan_to_num(m), 1, slopes.shape[1] - 1).astype(np.intp)
    members = np.arange(len(k))[:, None]
    top = np.maximum(*(j * z + slopes[members, j - 1, 1] for j in (below, below + 1)))
    exponents = slopes[..., :1] * z[:, None]
    exponents += slopes[..., 1:]
    exponents -= top[:, None]
    # Subnormal numbers are slow to compute with.
    np.exp(np.maximum(exponents, -600, out=exponents), out=exponents)
    total, *sums = (factors @ exponents).swapaxes(0, 1)
    value = np.log(total) + top - more * m
    if not sums:
        return np.asarray(value[None])
    j, r, jj, jr, rr = (part / total for part in sums)
    variance, covariance = jj - j * j, jr - j * r
    along = k * variance + covariance
    return np.array(
        [
            value,
            more * (j - m),
            j * k + r + m / alpha,
            more * (more * variance - m),
            j + more * along + m / alpha,
            k * (along + covariance) + rr - r * r - 2 * m / alpha**2,
        ]
    )


def _integrated(k: Floats, alpha: Floats) -> Floats:
    """In Stirling's form, the term at j = m u is a multiple of exp(-(m + kappa) s^2 / 2)."""
    kappa = np.exp(k)
    inverse_m = np.maximum(alpha / kappa, 1e-300)
    s = _NODES[:, None] * np.sqrt(inverse_m / (1 + alpha))
    u = horner(s, _INVERSE)
    errors = stirling_error(u / inverse_m) + stirling_error(u * kappa)
    least = errors[len(errors) // 2]
    mean = _WEIGHTS / _WEIGHTS.sum() @ (horner(s, _INVERSE_SLOPE) * np.exp(least - errors))
    return np.asarray(np.log(mean) - least + 0.5 * (k - np.log1p(alpha)) - LOG_ROOT_TWO_PI)


def _differenced(k: Floats, alpha: Floats) -> Floats:
    """Near alpha = 0 the differences are centred further in, and carried back from there."""
    step = _STEP * np.minimum(np.exp(k), 1 + alpha)
    inside = np.maximum(alpha, step)
    moves = (0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1)
    centre, right, left, up, down, rising, falling = (
        _integrated(k + along * _STEP, inside + across * step) for along, across in moves
    )
    kk, aa = right - 2 * centre + left, up - 2 * centre + down
    ka = (rising - 2 * centre + falling - kk - aa) / (2 * _STEP * step)
    aa /= step**2
    back = alpha - inside
    by_k = (right - left) / (2 * _STEP) + back * ka
    by_a = (up - down) / (2 * step) + back * aa
    if (moved := back < 0).any():
        centre[moved] = _integrated(k[moved], alpha[moved])
    return np.array([centre, by_k, by_a, kk / _STEP**2, ka, aa])
