"""The mean of new rows under a mixed fit, with its error.

For a group that the fit has seen, the interval is of that group's own mean, and holds the error
of its effects. For any other it is of the mean over all groups.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.differences import derivative
from nbselect.families.family import stack, unstack
from nbselect.families.integrated import Integrated
from nbselect.formula.response import Response
from nbselect.models.means import MeanFunction
from nbselect.models.mixed.fit import MixedFit
from nbselect.models.mixed.rows import MixedRows
from nbselect.models.results.confidence import Confidence
from nbselect.models.results.covariance import Covariance, hinging
from nbselect.models.results.prediction import Prediction, Predictive, VarianceError, scatter
from nbselect.models.shapes import ShapeRows

Quantity = Callable[[Floats, Floats], Floats]
"""Of the predictor and the nuisance of an `Integrated` family."""

_STEP = 1e-5


def curve_rows(fit: MixedFit, size: int) -> Ints:
    """Of a covariance's root: those of the coordinates and of the smooths' effects."""
    wiggles = fit.marginal.layout.smooths.shape[1]
    return np.append(np.arange(fit.marginal.rank), np.arange(size - wiggles, size))


def new_sd(family: Integrated, y: Response, nuisance: Floats) -> Floats | None:
    """New rows come without weights, so they get the average variance."""
    weight = 1 / np.mean(1 / y.weight, keepdims=True)
    return family.sd(replace(y, weights=np.ravel(weight)), nuisance)


@dataclass(eq=False)
class NewRows:
    fit: MixedFit
    family: Integrated
    rows: MixedRows
    shapes: ShapeRows

    def __post_init__(self) -> None:
        fit, rows = self.fit, self.rows
        self.eta = np.where(rows.determined & self.shapes.known, rows.eta, np.nan)[None]
        self.unknown = rows.unknown_variance(fit.variances[None], fit.conditional.scale)
        self.values = self.shapes.values(fit.nuisance[None])

    def _nuisance(self, variance: Floats, values: Floats | None = None) -> Floats:
        return self.family.nuisance(self.values if values is None else values, np.sqrt(variance))

    @property
    def nuisance(self) -> Floats:
        return self._nuisance(self.unknown + self.rows.known_variance)

    def with_errors(
        self, covariance: Covariance, means: MeanFunction, complete: Bools
    ) -> Prediction:
        family, whole = self.family, self.nuisance
        means = replace(means, family=family)
        own = means.at(self.eta, whole)
        centre, se, df = self.spread(family.mean, covariance)
        link = means.interval_link
        linked = link.predictor(centre)
        spread = np.maximum(se / np.abs(link.slope(linked)), 1e-300)
        linked, spread, df = (
            scatter(each * np.ones(se.shape), complete) for each in (linked, spread, df)
        )
        df = np.where(np.isnan(df), np.inf, df)
        df = df[:, :1] if (df == df[:, :1]).all() else df
        sd = new_sd(family, means.response, whole)
        return Prediction(
            scatter(own.mean[0], complete),
            scatter(se[0], complete),
            None if sd is None else scatter(sd[0], complete),
            Confidence(link, linked, spread, spread, df, family.mean_range),
            scatter(np.asarray(own.impossible)[0], complete) == 1,
            None if sd is None else self._variance_error(covariance, means.response, complete),
            Predictive(family, scatter(self.eta[0], complete), scatter(whole[0], complete)),
        )

    def spread(
        self, function: Quantity, covariance: Covariance
    ) -> tuple[Floats, Floats, Floats | float]:
        """Its value, error and degrees of freedom."""
        rows, root = self.rows, covariance.root
        nuisance = self._nuisance(self.unknown)
        step = _STEP * (np.abs(self.eta) + 1e-300 if self.family.link_function.power else 1)
        slope = derivative(lambda eta: function(eta, nuisance), self.eta, step)[0]
        curve = rows.gradient @ root[curve_rows(self.fit, len(root))]
        variance = np.square(slope[:, None] * curve + self._through_others(function, root)).sum(
            axis=1
        )
        variance += slope**2 * rows.known_variance
        if covariance.lone is not None and covariance.lone.size:
            location = covariance.lone[: self.fit.marginal.rank]
            variance[hinging(rows.fixed_gradient, location)] = np.nan
        df = covariance.df
        if not covariance.clustered and self.fit.errors.slopes is not None:
            of_eta = np.square(curve).sum(axis=1) + rows.known_variance
            df = self.fit.errors.df(rows.gradient, of_eta)
        return function(self.eta, nuisance), np.sqrt(variance)[None], df

    def _through_others(self, function: Quantity, root: Floats) -> Floats:
        """The part of a root that comes through the shapes and the unknown groups' variance."""
        fit = self.fit
        first = fit.marginal.rank
        total = np.zeros((len(self.rows.eta), root.shape[1]))
        shapes = unstack(self.values)
        for index, gradient in enumerate(self.shapes.gradients):

            def moved(value: Floats, index: int = index) -> Floats:
                values = stack([*shapes[:index], value, *shapes[index + 1 :]])
                return np.asarray(function(self.eta, self._nuisance(self.unknown, values)))

            step = _STEP * (shapes[index] if self.family.base.has_dispersion else 1)
            slope = np.nan_to_num(derivative(moved, shapes[index], step)[0])
            total += slope[:, None] * (gradient @ root[first : first + gradient.shape[1]])
            first += gradient.shape[1]
        if self.unknown.any():
            by_log = derivative(
                lambda factor: function(self.eta, self._nuisance(self.unknown * factor)), 1.0, 1e-3
            )[0]
            of_variance = self.rows.unknown_slopes @ root[first : first + len(fit.variances)]
            relative = of_variance / np.where(self.unknown > 0, self.unknown, 1).T
            if self.family.base.is_linear:
                relative += root[first - 1] / fit.nuisance[0]
            total += by_log[:, None] * relative
        return total

    def _variance_error(
        self, covariance: Covariance, y: Response, complete: Bools
    ) -> VarianceError:
        """The chi-square that is as precise as the variance of a new row."""

        def variance(eta: Floats, nuisance: Floats) -> Floats:
            sd = new_sd(self.family, y, nuisance)
            assert sd is not None
            return sd * sd

        error = np.square(self._through_others(variance, covariance.root)).sum(axis=1)
        size = variance(self.eta, self._nuisance(self.unknown))[0]
        return VarianceError(scatter(np.clip(2 * size**2 / error, 1, 1e12), complete))
