"""From a predictor to the mean that it stands for, with its error by the delta method."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.differences import derivative, jacobian
from nbselect.families.family import Family, stack, unstack
from nbselect.families.links import LINKS, UNIT, Link
from nbselect.formula.response import Response
from nbselect.models.results.confidence import Confidence
from nbselect.models.results.covariance import Covariance
from nbselect.models.results.lifetime_mean import LifetimeMean
from nbselect.models.results.prediction import Prediction, scatter
from nbselect.models.shapes import ShapeRows, Shapes

_SHAPE_STEP = 1e-6
_AT_BOUNDARY = 1e-7


@dataclass(frozen=True, eq=False)
class MeanFunction:
    """Of one model, or of a batch of its submodels or refits: `eta` is (fits, rows)."""

    family: Family
    response: Response
    fitted: Floats
    """The model's own predictor, which shows where its link holds."""

    @cached_property
    def _link(self) -> Link:
        """The scale of intervals. A Gaussian fit may cross its link's pole, and then has none."""
        link = self.family.link_function
        crosses = self.family.is_normal and self.fitted.min() < link.predictors[0]
        return LINKS["identity"] if crosses else link

    @property
    def interval_link(self) -> Link:
        """A mean that is no function of the predictor alone gets a scale from its range."""
        if self.family.mean_uses_shapes:
            return LINKS["logit" if self.family.mean_range == UNIT else "log"]
        return self._link

    def at(self, eta: Floats, nuisance: Floats) -> Prediction:
        least = self._link.predictors[0]
        low, high = self.family.mean_range
        # A fit on a boundary reaches it only to within rounding.
        margin = _AT_BOUNDARY * np.abs(self.fitted).max() if self.family.can_hit_boundary else 0
        mean = self.family.mean(np.maximum(eta, least), nuisance)
        impossible = (eta < least - margin) | (mean < low - margin) | (mean > high + margin)
        return Prediction(np.clip(mean, low, high), impossible=impossible)

    def with_errors(
        self,
        eta: Floats,
        gradient: Floats,
        nuisance: Floats,
        covariance: Covariance,
        complete: Bools,
        ranks: Ints | int,
        shapes: ShapeRows | None = None,
    ) -> Prediction:
        """`eta` and its `gradient` cover the `complete` rows; `ranks` counts each fit's columns.

        `nuisance` holds the coordinates of the `shapes`, which cover all rows.
        """
        family = self.family
        shapes = shapes or Shapes(family).fitted
        if family.mean_uses_shapes:
            return self._with_errors_of_shapes(
                eta, gradient, nuisance, covariance, complete, shapes
            )
        if scaled := family.is_lifetime and bool(family.shapes):
            # A lifetime's mean is exp(eta) times a function of the shapes.
            origin = np.zeros((len(eta), 1))
            slopes = jacobian(lambda at: np.log(family.mean(origin, at)), nuisance, _SHAPE_STEP)
            root = covariance.of(gradient) + slopes @ covariance.root[..., gradient.shape[1] :, :]
            variance = np.einsum("...i,...i->...", root, root)
        else:
            variance = covariance.variances(gradient)
        spread = scatter(np.sqrt(variance).reshape(eta.shape), complete)
        eta = scatter(eta, complete)
        means = self.at(eta, shapes.values(nuisance))
        centre = np.log(means.mean) if scaled else eta
        se = spread * np.abs(family.link_function.slope(centre))
        if self._link is not family.link_function:
            centre = means.mean
            spread = se
        confidence = Confidence.symmetric(
            self._link, centre, spread, covariance.df, family.mean_range
        )
        if scaled:
            events = int(self.response.ended.sum())
            mean = LifetimeMean(family, nuisance, covariance, gradient, root, complete)
            confidence = mean.skewed(confidence, events, ranks)
        return replace(means, se=se, confidence=confidence)

    def gradient(
        self, eta: Floats, gradient: Floats, nuisance: Floats, shapes: ShapeRows
    ) -> Floats:
        """Of each row's mean by all the coordinates, shaped (fits, rows, coordinates)."""
        at = [eta, *unstack(shapes.values(nuisance))]

        def mean(index: int, moved: Floats) -> Floats:
            predictor, *others = (moved if i == index else part for i, part in enumerate(at))
            return self.family.mean(predictor, stack(others))

        parts = [
            derivative(partial(mean, index), at[index], _SHAPE_STEP)[..., None] * own
            for index, own in enumerate([gradient, *shapes.gradients])
        ]
        return np.concatenate(parts, axis=-1)

    def _with_errors_of_shapes(
        self,
        eta: Floats,
        gradient: Floats,
        nuisance: Floats,
        covariance: Covariance,
        complete: Bools,
        shapes: ShapeRows,
    ) -> Prediction:
        slopes = self.gradient(eta, gradient, nuisance, shapes.take(complete))
        # Only one fit at a time has directions that a lone group determines.
        root = (
            covariance.of(slopes[0])[None]
            if covariance.root.ndim == 2
            else slopes @ covariance.root
        )
        se = scatter(np.linalg.norm(root, axis=-1), complete)
        means = self.at(scatter(eta, complete), shapes.values(nuisance))
        bounds = self.family.mean_range
        link = self.interval_link
        centre = link.predictor(np.clip(means.mean, 1e-300, np.nextafter(bounds[1], 0)))
        spread = np.maximum(se / link.slope(centre), 1e-300)
        confidence = Confidence.symmetric(link, centre, spread, covariance.df, bounds)
        return replace(means, se=se, confidence=confidence)
