"""Weighted means over models, and their unconditional standard errors."""

from dataclasses import dataclass

import numpy as np

from nbselect._utils.arrays import Floats, Ints

# The least likely models are left out while their weights sum to less than this.
NEGLIGIBLE = 1e-10
# Models that lack a value or its error are passed over while they hold less than this share.
FORGIVEN = 1e-6


@dataclass
class Moments:
    """A running weighted mean and Burnham and Anderson's variance, sum w (se^2 + (x - mean)^2)."""

    weight: Floats | float = 0.0
    mean: Floats | float = 0.0
    squares: Floats | float = 0.0
    no_value: Floats | float = 0.0
    """The weight of the values that are not finite. They are left out of `weight`."""
    no_error: Floats | float = 0.0
    """The weight of those that have no standard error."""

    def add(self, weights: Floats, values: Floats, se: Floats) -> None:
        if not np.isfinite((values + se).sum()):
            self.no_value = self.no_value + (weights * ~np.isfinite(values)).sum(axis=0)
            weights = weights * np.isfinite(values)
            self.no_error = self.no_error + (weights * np.isnan(se)).sum(axis=0)
            values = np.where(weights > 0, values, 0)
            se = np.where((weights > 0) & ~np.isnan(se), se, 0)
        weight = weights.sum(axis=0)
        mean = (weights * values).sum(axis=0) / np.where(weight > 0, weight, 1)
        squares = (weights * (se**2 + (values - mean) ** 2)).sum(axis=0)
        total = self.weight + weight
        share = weight / np.where(total > 0, total, 1)
        gap = mean - self.mean
        self.squares = self.squares + squares + self.weight * share * gap**2
        self.weight = total
        self.mean = self.mean + share * gap

    @property
    def estimate(self) -> Floats:
        return np.where(self.no_value > FORGIVEN * self.weight, np.nan, self.mean)

    @property
    def se(self) -> Floats:
        unknown = self.no_value + self.no_error > FORGIVEN * self.weight
        return np.where(unknown, np.nan, np.sqrt(self.squares / self.weight))


def with_weight(weights: Floats, negligible: float = NEGLIGIBLE) -> Ints:
    """The models that matter to an average."""
    indices = np.flatnonzero(weights > 0)
    indices = indices[np.argsort(weights[indices])]
    return np.sort(indices[np.cumsum(weights[indices]) > negligible])
