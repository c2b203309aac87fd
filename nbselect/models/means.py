"""From a predictor to the mean that it stands for, with its error by the delta method."""

from dataclasses import dataclass, replace

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.differences import jacobian
from nbselect.families.family import Family
from nbselect.families.links import LINKS, Link
from nbselect.formula.response import Response
from nbselect.models.results.confidence import Confidence
from nbselect.models.results.covariance import Covariance
from nbselect.models.results.lifetime_mean import LifetimeMean
from nbselect.models.results.prediction import Prediction, scatter

_SHAPE_STEP = 1e-6
_AT_BOUNDARY = 1e-7


@dataclass(frozen=True, eq=False)
class MeanFunction:
    """Of one model, or of a batch of its submodels or refits: `eta` is (fits, rows)."""

    family: Family
    response: Response
    fitted: Floats
    """The model's own predictor, which shows where its link holds."""

    @property
    def _link(self) -> Link:
        """The scale of intervals. A Gaussian fit may cross its link's pole, and then has none."""
        link = self.family.link_function
        crosses = self.family.is_normal and self.fitted.min() < link.predictors[0]
        return LINKS["identity"] if crosses else link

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
    ) -> Prediction:
        """`eta` and its `gradient` cover the `complete` rows; `ranks` counts each fit's columns."""
        family = self.family
        root = covariance.of(gradient)
        if scaled := family.is_lifetime and bool(family.shapes):
            # A lifetime's mean is exp(eta) times a function of the shapes.
            origin = np.zeros((len(eta), 1))
            slopes = jacobian(lambda at: np.log(family.mean(origin, at)), nuisance, _SHAPE_STEP)
            root = root + slopes @ covariance.root[..., gradient.shape[1] :, :]
        spread = np.sqrt(np.einsum("...i,...i->...", root, root)).reshape(eta.shape)
        spread = scatter(spread, complete)
        eta = scatter(eta, complete)
        means = self.at(eta, nuisance)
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
