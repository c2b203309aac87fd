"""When what is left of a column, or of a response, is only rounding error."""

import numpy as np

from nbselect._utils.arrays import Floats

# A column is aliased when this small a share of it is new. NIST's Filip needs 5e-8 kept.
ALIASED = 1e-11
_CANCELLED = 4e-15
# Residuals this small beside the response are rounding error. NIST's Lanczos1 is at 8e-14.
EXACT_FIT = 1e-14


def aliasing_tolerance(combined: Floats | float) -> Floats:
    """For a unit column that is nearly a combination of others, with sum |c_j| = `combined`.

    Large terms that cancel (end - start = duration) leave rounding error of their own size.
    """
    return np.asarray(np.maximum(ALIASED, _CANCELLED * (1 + combined)))


def exact_fit_tolerance(response: Floats | float, terms: Floats | float) -> Floats:
    """The norm of residuals at or below which a linear fit is exact.

    `response` is |y|, and `terms` is sum |b_j| |x_j|, which is far larger if the terms cancel.
    """
    return np.asarray(EXACT_FIT * np.maximum(response, 0.1 * terms))
