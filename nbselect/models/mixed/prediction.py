"""The mean of new rows under a mixed fit, with its error.

For a group that the fit has seen, the interval is of that group's own mean, and holds the error
of its effects. For any other it is of the mean over all groups.
"""

from dataclasses import replace

import numpy as np

from nbselect._utils.arrays import Ints
from nbselect._utils.differences import derivative
from nbselect.families.family import unstack
from nbselect.families.links import POSITIVE, REALS
from nbselect.models.means import MeanFunction
from nbselect.models.mixed.fit import MixedFit
from nbselect.models.mixed.rows import MixedRows
from nbselect.models.results.confidence import Confidence
from nbselect.models.results.covariance import Covariance
from nbselect.models.results.linearised import STEP, Argument, Linearised, as_arguments
from nbselect.models.results.prediction import Prediction, Predictive, VarianceError, scatter


def curve_rows(fit: MixedFit, size: int) -> Ints:
    """Of a covariance's root: those of the coordinates and of the smooths' effects."""
    followed, wiggles = fit.conditional.information.shape[1], fit.marginal.layout.smooths.shape[1]
    return np.append(np.arange(followed), np.arange(size - wiggles, size))


def arguments_of(
    fit: MixedFit, rows: MixedRows, covariance: Covariance, unit: float
) -> list[Argument]:
    """The predictors, and their spreads through the groups that were not seen."""
    family, first = fit.family.base, fit.marginal.rank
    eta = np.where(rows.determined, rows.eta, np.nan)
    arguments = [Argument.location(family, eta, rows.fixed_gradient, slice(first), unit)]
    values = unstack(rows.nuisance)
    for index, (value, gradient) in enumerate(zip(values, rows.shapes.gradients, strict=True)):
        if family.has_dispersion and not (family.is_linear or covariance.clustered):
            # The solver's information is of the log of the dispersion.
            gradient = derivative(family.unfreed, family.freed(value), STEP)
        arguments.append(Argument.nuisance(family, index, value, gradient, first))
        first += gradient.shape[1]
    curve = curve_rows(fit, len(covariance.root))
    for place, gradient in rows.gradients.items():
        value = np.broadcast_to(arguments[place].value, eta.shape)
        arguments[place] = arguments[place]._replace(
            value=value, gradient=gradient, parameters=curve
        )
    variance = rows.unknown_variance(fit.variances[None], fit.conditional.scale)
    spreads, gradients = fit.family.spreads_of(variance), list(rows.spread_slopes(fit.variances))
    end = first + len(fit.variances)
    if family.is_linear:  # Its variance parameters are relative to sigma.
        gradients = [np.column_stack([spreads[0][0] / (2 * fit.nuisance[0]), *gradients])]
        first -= 1
    bounds = POSITIVE if len(spreads) == 1 else REALS
    return arguments + [
        Argument(value, gradient, slice(first, end), 1e-3 * np.abs(value), bounds)
        for value, gradient in zip(spreads, gradients, strict=True)
    ]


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
