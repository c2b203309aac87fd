"""Many small matrices at once. LAPACK's cost for each call would dwarf their arithmetic."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from threading import Lock
from typing import Any

import numpy as np

from nbselect._utils.arrays import Floats

_SWEPT = 4
_ONE_AT_A_TIME = 24
_PANEL = 128
# Sizes at which LAPACK starts its threads, but gains less from them than they cost.
_CONTENDED = range(40, 2500)
_LIMITING = Lock()


def product(left: Floats, right: Floats) -> Floats:
    """Of matrices on the first two axes."""
    if len(right) == 1:
        return np.asarray(left * right)
    return np.asarray(np.einsum("ij...,jk...->ik...", left, right))


def transposed(matrices: Floats) -> Floats:
    return matrices.swapaxes(0, 1)


def swept_inverse(matrices: Floats) -> tuple[Floats, Floats]:
    """The inverse and log-determinant, NaN unless positive definite; on the first two axes."""
    swept = matrices.copy()
    logdet = np.zeros(matrices.shape[2:])
    for pivot in range(len(swept)):
        logdet += np.log(swept[pivot, pivot])
        reciprocal = 1 / swept[pivot, pivot]
        if len(swept) > 1:
            line = swept[pivot] * reciprocal
            swept -= swept[:, pivot, None] * line
            swept[pivot] = swept[:, pivot] = line
        swept[pivot, pivot] = -reciprocal
    return -swept, logdet


def inverse(matrices: Floats) -> tuple[Floats, Floats]:
    """As `swept_inverse`, for matrices of any size on the last two axes, which it overwrites."""
    size = matrices.shape[-1]
    if size <= _SWEPT:
        swept, logdet = swept_inverse(np.moveaxis(matrices, (-2, -1), (0, 1)))
        return np.moveaxis(swept, (0, 1), (-2, -1)), logdet
    if size < _ONE_AT_A_TIME:
        with suppress(np.linalg.LinAlgError):
            pivots = np.diagonal(np.linalg.cholesky(matrices), axis1=-2, axis2=-1)
            return np.linalg.inv(matrices), 2 * np.log(pivots).sum(axis=-1)
    stack = np.ascontiguousarray(matrices).reshape(-1, size, size)
    with _on_one_thread() if size in _CONTENDED else nullcontext():
        logdets = np.array([_invert(matrix) for matrix in stack])
    return stack.reshape(matrices.shape), logdets.reshape(matrices.shape[:-2])


@cache
def _pools() -> Any:
    from scipy.linalg import lapack  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def _on_one_thread() -> Iterator[None]:
    """SciPy's BLAS has a pool of its own, whose idle threads would spin against NumPy's."""
    with _LIMITING, _pools().limit(limits=1, user_api="blas"):
        yield


def _invert(matrix: Floats) -> float:
    from scipy.linalg import lapack

    # The transpose is in Fortran's order, so that LAPACK works in place.
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True, clean=False)
    if failed:
        matrix[:] = np.nan
        return np.nan
    logdet = 2 * float(np.log(np.diagonal(factor)).sum())
    lapack.dpotri(factor, lower=True, overwrite_c=True)
    for first in range(0, len(matrix), _PANEL):
        own, later = slice(first, first + _PANEL), slice(first + _PANEL, None)
        matrix[later, own] = matrix[own, later].T
        corner = matrix[own, own]
        np.copyto(corner, corner.T.copy(), where=np.tri(len(corner), dtype=bool))
    return logdet
