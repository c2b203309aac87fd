"""The mean of new rows under a mixed fit, with its error.

For a group that the fit has seen, the interval is of that group's own mean, and holds the error
of its effects. For any other it is of the mean over all groups.
"""

from dataclasses import replace

import numpy as np

from nbselect._utils.arrays import Ints
from nbselect._utils.differences import derivative
from nbselect.families.family import Family, unstack
from nbselect.families.links import POSITIVE
from nbselect.models.means import MeanFunction
from nbselect.models.mixed.fit import MixedFit
from nbselect.models.mixed.rows import MixedRows
from nbselect.models.results.confidence import Confidence
from nbselect.models.results.covariance import Covariance
from nbselect.models.results.linearised import STEP, Argument, Linearised, as_arguments
from nbselect.models.results.prediction import Prediction, Predictive, VarianceError, scatter
from nbselect.models.shapes import ShapeRows


def curve_rows(fit: MixedFit, size: int) -> Ints:
    """Of a covariance's root: those of the coordinates and of the smooths' effects."""
    wiggles = fit.marginal.layout.smooths.shape[1]
    return np.append(np.arange(fit.marginal.rank), np.arange(size - wiggles, size))


def nuisance_arguments(
    fit: MixedFit, family: Family, rows: MixedRows, shapes: ShapeRows, covariance: Covariance
) -> list[Argument]:
    """The shapes, and the predictor's deviation through the groups that were not seen."""
    arguments = []
    first = fit.marginal.rank
    values = unstack(shapes.values(fit.nuisance[None]))
    for index, (value, gradient) in enumerate(zip(values, shapes.gradients, strict=True)):
        if family.has_dispersion and not (family.is_linear or covariance.clustered):
            # The solver's information is of the log of the dispersion.
            gradient = derivative(family.unfreed, family.freed(value), STEP)
        arguments.append(Argument.nuisance(family, index, value, gradient, first))
        first += gradient.shape[1]
    variance = rows.unknown_variance(fit.variances[None], fit.conditional.scale)
    slopes, end = rows.unknown_slopes, first + len(fit.variances)
    if family.is_linear:  # Its variance parameters are relative to sigma.
        slopes, first = np.column_stack([variance[0] / fit.nuisance[0], slopes]), first - 1
    sd = np.sqrt(variance)
    gradient = slopes / np.where(sd > 0, 2 * sd, np.inf).T
    return [*arguments, Argument(sd, gradient, slice(first, end), 1e-3 * sd, POSITIVE)]


def with_errors(rows: Linearised, means: MeanFunction) -> Prediction:
    family, complete = rows.family, rows.complete
    means = replace(means, family=family)
    eta, whole = as_arguments(rows.of_outcomes)
    own = means.at(eta, whole)
    centre, se, df = rows.spread(family.mean)
    link = means.interval_link
    linked = link.predictor(centre)
    spread = np.maximum(se / np.abs(link.slope(linked)), 1e-300)
    sd = rows.sd(whole)
    return Prediction(
        scatter(own.mean[0], complete),
        se[0],
        None if sd is None else rows.scattered(sd)[0],
        Confidence(link, linked, spread, spread, df, family.mean_range),
        scatter(np.asarray(own.impossible)[0], complete) == 1,
        None if sd is None else VarianceError(rows.scattered(rows.variance_df())[0]),
        Predictive(family, scatter(eta[0], complete), scatter(whole[0], complete)),
    )
