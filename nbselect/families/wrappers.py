"""Families that are made from another family."""

from functools import partial
from inspect import get_annotations
from operator import attrgetter

import numpy as np

from nbselect._utils.arrays import Bools, Floats
from nbselect.families.family import Derivatives, Family, by_row
from nbselect.families.lifetimes import Lifetime
from nbselect.families.log_time import Curve, ErrorDistribution
from nbselect.formula.response import Response


class Censored(Family):
    """Right censoring: a row without its event gives P(Y > y) in place of the density.

    Only the likelihood changes. Means, tails, quantiles and draws are the uncensored family's.
    """

    # The shortcuts of least squares and of GLMs need every row's value.
    has_dispersion = False
    is_glm = False
    is_normal = False

    def __init__(self, uncensored: Family) -> None:
        self.uncensored = uncensored
        self.simpler = [Censored(simpler) for simpler in uncensored.simpler]

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        value = self.uncensored.logpdf(y, eta, nuisance)
        if y.events is not None and (censored := ~y.events).any():
            value[..., censored] = self.uncensored.logsf(
                y.take(censored), _at(eta, censored), _at(by_row(nuisance), censored)
            )
        return value

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        family = self.uncensored
        if y.events is None or not isinstance(family, Lifetime):
            return super().derivatives(y, eta, nuisance)
        term = partial(_censored_term, family.error, y.events)
        return family.chain_rule(term, y.events, y, eta, nuisance)

    def pearson(self, y: Response, eta: Floats, nuisance: Floats) -> None:
        """The expected information depends on how the rows came to be censored."""

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self.uncensored.logcdf(y, eta, nuisance)

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self.uncensored.logsf(y, eta, nuisance)

    def mean(self, eta: Floats, nuisance: Floats) -> Floats:
        return self.uncensored.mean(eta, nuisance)

    def quantile(self, y: Response, eta: Floats, nuisance: Floats, p: Floats | float) -> Floats:
        return self.uncensored.quantile(y, eta, nuisance, p)

    def named(self, nuisance: Floats) -> dict[str, float]:
        return self.uncensored.named(nuisance)

    def rough_predictor(self, y: Response) -> Floats:
        return self.uncensored.rough_predictor(y)

    def rough_shapes(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        return self.uncensored.rough_shapes(y, eta, weights)

    def shapes_from(
        self, simpler: Family, nuisance: Floats, y: Response, eta: Floats, weights: Floats
    ) -> Floats:
        return self.uncensored.shapes_from(simpler, nuisance, y, eta, weights)

    def with_shape_held(self) -> Family:
        return Censored(self.uncensored.with_shape_held())


# Whatever else a family says of itself stays true under censoring.
for _trait in get_annotations(Family).keys() - {*vars(Censored), "simpler"}:
    setattr(Censored, _trait, property(attrgetter(f"uncensored.{_trait}")))


def _censored_term(error: ErrorDistribution, events: Bools, z: Floats, shape: Floats) -> Curve:
    """The error's log density where the event was seen, and elsewhere its log survival."""
    if hazards := error.hazards(z):
        # log f = log h - H and log S = -H, so no row needs to be picked out.
        value, first, second = (
            events * log - cumulative for log, cumulative in zip(*hazards, strict=True)
        )
        return value, first, second
    value, first, second = error.log_density(z, shape)
    censored = ~events
    survival = error.log_survival(_at(z, censored), _at(shape, censored))
    slope = first[..., censored]
    # (log S)' = -h and (log S)'' = -h (slope + h). Far out these cancel, and h tends to -slope.
    hazard = np.where(survival < -1e7, -slope, np.exp(value[..., censored] - survival))
    bend = np.where(survival < -1e4, second[..., censored], -hazard * (slope + hazard))
    value[..., censored] = survival
    first[..., censored] = -hazard
    second[..., censored] = np.where(hazard > 0, bend, 0)
    return value, first, second


def _at(values: Floats, chosen: Bools) -> Floats:
    """Some rows of an array shaped (members, ..., rows or 1).

    If each member has rows of its own, all those chosen become the rows of a single member.
    """
    if chosen.ndim == 1:
        return values if values.shape[-1] == 1 else values[..., chosen]
    members_by_rows = np.moveaxis(values, 0, -2)
    return np.broadcast_to(members_by_rows, (*values.shape[1:-1], *chosen.shape))[None, ..., chosen]
