"""Batches of small cross-product matrices."""

import numpy as np

from nbselect._utils.arrays import Bools, Floats

# Subtracting held-out rows loses digits when some direction keeps less than this share.
WEAK = 1e-6
_GRAM_CELLS = 1 << 17
_WIDE = 64


def is_weak(grams: Floats) -> Bools:
    if grams.shape[1] == 1:
        return np.asarray(grams[:, 0, 0] < WEAK)
    try:
        np.linalg.cholesky(grams - WEAK * np.eye(grams.shape[1]))
    except np.linalg.LinAlgError:
        return np.asarray(np.linalg.eigvalsh(grams)[:, 0] < WEAK)
    return np.zeros(len(grams), dtype=bool)


def weighted_grams(matrix: Floats, weights: Floats) -> Floats:
    """matrix' diag(w) matrix for each row w of `weights`; `matrix` may be one for each."""
    rows, width = matrix.shape[-2:]
    if matrix.ndim == 2 and len(weights) > width:
        products = (matrix[:, :, None] * matrix[:, None, :]).reshape(rows, width * width)
        return np.asarray((weights @ products).reshape(len(weights), width, width))
    grams = np.zeros((len(weights), width, width))
    step = max(_GRAM_CELLS // max(width * len(weights), 1), 512)
    # A product with itself takes half the arithmetic, which tells on wide designs.
    symmetric = width > _WIDE and (weights >= 0).all()
    factors = np.sqrt(weights, dtype=float) if symmetric else weights
    for first in range(0, rows, step):
        part = matrix[..., first : first + step, :]
        scaled = part.mT * factors[:, None, first : first + step]
        grams += scaled @ (scaled.mT if symmetric else part)
    return grams
