"""Intervals for a mean lifetime, which rises steeply with a scale whose error is skew.

Symmetric limits on the log of the mean fall short above. The scale's limits are taken from a
chi-square of like precision, which for uncensored lognormal times is exact.
"""

from dataclasses import dataclass, replace

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.families.family import Family
from nbselect.models.results.confidence import Confidence, recovered_spreads, t_quantile
from nbselect.models.results.covariance import Covariance
from nbselect.models.results.prediction import VarianceError, scatter


@dataclass(frozen=True, eq=False)
class LifetimeMean:
    """Of some rows, under a batch of fits whose first shape is the log of the scale."""

    family: Family
    shapes: Floats
    covariance: Covariance
    gradient: Floats
    """Of the predictor, shaped (rows, coordinates)."""
    root: Floats
    """Of the variance of the log of the mean, by the delta method."""
    complete: Bools

    def skewed(self, symmetric: Confidence, events: int, ranks: Ints | int) -> Confidence:
        count, rank = len(self.shapes), self.gradient.shape[1]
        parameters = np.broadcast_to(
            self.covariance.root, (count, *self.covariance.root.shape[-2:])
        )
        scale_sd = np.linalg.norm(parameters[:, rank], axis=1, keepdims=True)
        along = (parameters[:, rank] / scale_sd)[..., None]
        # How all the parameters move with the log of the scale, and what it leaves of the error.
        slopes = (parameters @ along)[..., 0] / scale_sd
        rest = np.linalg.norm(self.root - self.root @ along @ along.mT, axis=-1)
        # As in a linear model, each coefficient takes one degree of freedom from the events.
        df = np.maximum(events - np.broadcast_to(ranks, count), 1.0)[:, None]
        correction = np.maximum(events / df, 1)
        scale_df = np.maximum(0.5 / scale_sd**2 / correction, 1)
        error = VarianceError(scale_df, correction)
        if self.covariance.clustered:
            df = symmetric.df
        else:
            rest = rest * np.sqrt(correction)

        def log_mean(step: Floats | float) -> Floats:
            moved = slopes * step
            eta = moved[:, :rank] @ self.gradient.T
            return np.log(self.family.mean(eta, self.shapes + moved[:, rank:]))

        def spreads(tail: float) -> tuple[Floats, Floats]:
            by_rest = np.array([-rest, rest]) * t_quantile(df, 1 - tail)
            by_scale = np.array([log_mean(np.log(ratio)) for ratio in error.sd_ratios(tail)])
            below, above = recovered_spreads([by_rest, by_scale - log_mean(0.0)], df, tail)
            return scatter(below, self.complete), scatter(above, self.complete)

        return replace(symmetric, df=df, skew=spreads)
