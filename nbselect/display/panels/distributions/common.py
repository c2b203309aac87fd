"""A fit's distribution on the comparison's response scale, and why a fit may have none."""

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from nbselect._utils.arrays import Floats
from nbselect._utils.phrases import quoted
from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.fit import Fit
from nbselect.inference.diagnostics.fitted import FittedRows


def with_distributions(fits: list[Fit]) -> tuple[dict[str, FittedRows], str | None]:
    """By name, and a note on the others."""
    found = {fit.name: rows for fit in fits if (rows := FittedRows.of(fit.model))}
    lacking = [fit.name for fit in fits if fit.name not in found]
    return found, f"No distribution is fitted by {quoted(lacking)}." if lacking else None


def mean_cdf(evaluation: Evaluation, name: str, rows: FittedRows, values: Floats) -> Floats:
    """The share of the rows that a model expects to be at most each of the rising `values`."""
    transform = evaluation.scale.conversion(name).transform
    if transform is None:
        return np.asarray(rows.cdf(values).mean(axis=1))
    common, firsts = np.unique(evaluation.response.values, return_index=True)
    own = evaluation.fit(name).model.response.values[firsts]
    sign = np.sign(own[-1] - own[0])
    if transform.form and transform.form.affine:
        moved = transform.form.scale * values + transform.form.shift
    else:
        # It is known with its slope at the data, which are positive and span the values.
        slopes = sign * np.exp(transform.log_jacobian[firsts]) * common
        moved = CubicHermiteSpline(np.log(common), own, slopes)(np.log(values))
    if rows.response.discrete:
        moved = np.floor(moved + sign * 1e-6)
    below = rows.cdf(moved).mean(axis=1)
    return np.asarray(below if sign > 0 else 1 - below)
