"""The error of a GLM's dispersion or shape, which its coefficients' covariance leaves out."""

from dataclasses import replace

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.differences import derivative
from nbselect.families.family import Family
from nbselect.formula.response import Response
from nbselect.models.results.covariance import Covariance


def dispersion_df(family: Family, y: Response, dispersion: Floats, ranks: Ints | int) -> Floats:
    """For each fit, those of the chi-square that is as precise. Its log has the variance 2 / df."""
    n = len(y.values)
    # The normaliser changes so slowly with a weight that some rows show its mean.
    weights = np.ones(1) if y.weights is None else y.weights[:: max(n // 1000, 1)]
    log_precision = np.log(weights / dispersion[:, None])
    _, first, second = family.log_normaliser(log_precision)
    information = np.broadcast_to(first - second, log_precision.shape).mean(axis=1)
    return np.asarray(2 * information * (n - ranks))


def clustered_df(
    family: Family, y: Response, eta: Floats, dispersion: Floats, groups: Ints
) -> float:
    """The same from the groups' scores: var(log dispersion) = sum(s^2) / information^2."""

    def log_density(change: float) -> Floats:
        return np.asarray(family.logpdf(y, eta[None], dispersion[None] * np.exp(change))[0])

    scores = np.bincount(groups, derivative(log_density, 0.0, 1e-4))
    information = dispersion_df(family, y, dispersion, 0)[0] / 2
    return float(2 * information**2 / (scores @ scores) * (len(scores) - 1) / len(scores))


def shape_error(family: Family, y: Response, eta: Floats, shape: Floats) -> float:
    """Of a GLM's one shape, which is orthogonal to its coefficients; zero on a bound."""
    own = family.shapes[0]
    information = -family.derivatives(y, eta[None], shape[None]).second[1][1].sum()
    return float(information**-0.5) if own.lower < shape[0] < own.upper and information > 0 else 0.0


def extended(covariance: Covariance, se: Floats) -> Covariance:
    """By one parameter, which is independent of the others. `se` is each fit's."""
    root = covariance.root
    wider = np.pad(root, [(0, 0)] * (root.ndim - 2) + [(0, 1), (0, 1)])
    wider[..., -1, -1] = se.reshape(root.shape[:-2])
    return replace(covariance, root=wider)
