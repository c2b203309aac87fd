"""The sampling error of a mixed model's parameters.

A root's rows are the coordinates, the shapes, the variance parameters and the smooths' effects.
"""

from dataclasses import dataclass

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.models.mixed.marginal import GeneralizedMarginal, Marginal
from nbselect.solvers.mixed.problem import Conditional

_STEP = 1e-3  # In standard errors.
_FLAT = 1e-7


@dataclass(frozen=True, eq=False)
class Errors:
    root: Floats
    slopes: Floats | None = None
    """For a linear model: how the covariance of the coordinates and the smooths' effects changes
    with each independent error of the variances, shaped (errors, size, size)."""

    def df(self, gradient: Floats, variance: Floats) -> Floats:
        """Satterthwaite's, for linear functions of those with a given variance: 2 v^2 / var(v)."""
        assert self.slopes is not None
        changes = [np.einsum("ij,ij->i", gradient @ slope, gradient) for slope in self.slopes]
        return np.asarray(np.minimum(2 * variance**2 / np.square(changes).sum(axis=0), 1e12))


def coefficient_covariance(fit: Conditional) -> Floats:
    """Over `scale`, were the variances known. The predictors may be in very different units."""
    sizes = np.sqrt(np.abs(np.diagonal(fit.information, axis1=1, axis2=2)))
    sizes = np.where(sizes > 0, sizes, 1)
    units = sizes[:, :, None] * sizes[:, None]
    return np.asarray(np.linalg.pinv(fit.information / units, 1e-15, hermitian=True) / units)


def curve_covariance(fit: Conditional) -> Floats:
    """Of the coordinates and the smooths' effects, were the variances known."""
    members, rank, _ = fit.information.shape
    grouped = fit.elimination.layout.grouped
    falls = np.moveaxis(fit.by_coefficients[grouped:], -1, 0)
    moves = np.hstack([np.broadcast_to(np.eye(rank), (members, rank, rank)), -falls])
    covariance = moves @ coefficient_covariance(fit) @ moves.mT
    covariance[:, rank:, rank:] += fit.elimination.smooth_covariance
    return np.asarray(covariance * fit.scale[:, None, None])


def linear(marginal: Marginal, fit: Conditional, information: Floats) -> Errors:
    """As in lme4 and lmerTest. The coefficients are independent of sigma and the variances."""
    rank, theta = marginal.rank, fit.parameters[0]
    directions = _inverse_root(information, drop_flat=True)
    moves = _STEP * np.vstack([directions.T, -directions.T])
    problem = marginal.problem(marginal.everyone)
    moved = [
        problem.conditional(theta + moves[some]) for some in marginal.batches(np.arange(len(moves)))
    ]

    def slopes(parts: list[Floats], like: Floats) -> Floats:
        above, below = np.split(np.concatenate([like[:0], *parts]), 2)
        return np.asarray((above - below) / (2 * _STEP))

    covariance = curve_covariance(fit)
    # Given the variance parameters, sigma^2 is a scaled chi-square.
    own = np.sqrt(2 / (marginal.layout.n - marginal.reml * rank))
    by_error = np.vstack([slopes([*map(curve_covariance, moved)], covariance), own * covariance])
    of_sigma = np.append(slopes([each.scale for each in moved], fit.scale), own * fit.scale)
    of_variances = np.vstack([of_sigma, np.pad(directions, [(0, 0), (0, 1)])])
    curve = _root(covariance[0])
    root = np.zeros((len(curve) + len(of_variances), len(curve) + len(of_sigma)))
    middle = np.arange(rank, rank + len(of_variances))
    root[np.delete(np.arange(len(root)), middle), : len(curve)] = curve
    root[middle, len(curve) :] = of_variances
    return Errors(root, by_error)


def generalized(marginal: Marginal, fit: Conditional, information: Floats) -> Errors:
    """As in glmmTMB, from the observed information of all parameters that are not on a bound."""
    assert isinstance(marginal, GeneralizedMarginal)
    options, parameters = marginal.rows.options, fit.parameters[0]
    free = np.ones(len(parameters), dtype=bool)
    if options.lower is not None:
        free = (parameters > options.lower) & (parameters < options.upper)
    root = np.zeros((len(parameters), free.sum()))
    root[free] = _inverse_root(information[np.ix_(free, free)], drop_flat=False)
    falls = fit.by_coefficients[marginal.layout.grouped :, :, 0]
    wiggles = _root(fit.elimination.smooth_covariance[0])
    beside = np.zeros((len(root), len(wiggles)))
    return Errors(np.block([[root, beside], [-falls @ root[: falls.shape[1]], wiggles]]))


def _inverse_root(information: Floats, *, drop_flat: bool) -> Floats:
    """A singular covariance matrix leaves some directions of its factor without any effect."""
    scale = np.sqrt(np.abs(np.diagonal(information)))
    scale[scale == 0] = 1
    sizes, vectors = np.linalg.eigh(np.nan_to_num(information / np.outer(scale, scale)))
    kept = sizes > _FLAT if drop_flat else np.ones(len(sizes), dtype=bool)
    lengths = 1 / np.sqrt(np.maximum(np.abs(sizes[kept]), 1e-15))
    return np.asarray(vectors[:, kept] * lengths / scale[:, None])


def _root(covariance: Floats) -> Floats:
    scale = np.sqrt(np.diagonal(covariance))
    scale = np.where(scale > 0, scale, 1)
    sizes, vectors = np.linalg.eigh(covariance / np.outer(scale, scale))
    return np.asarray(scale[:, None] * vectors * np.sqrt(np.maximum(sizes, 0)))
