"""Adaptive Gauss-Hermite quadrature over one scalar effect a group (Liu and Pierce, 1994).

With h the joint log density of a group, and nodes u + s z about its mode for s = H^-1/2,
    log L = log s + log sum(w exp(h(u + s z) + z^2 / 2)),
    d log L = E[dh] + E[h'] du + (1 + s E[h' z]) d log s,
where E weighs the nodes by their terms. One node gives Laplace's approximation.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect.families.family import Derivatives, moved
from nbselect.solvers.likelihood import weighted
from nbselect.solvers.mixed.modes import Joint


@cache
def hermite(nodes: int) -> tuple[Floats, Floats]:
    """z, and the logs of weights w exp(z^2 / 2) whose w sum to one."""
    z, weights = special.roots_hermitenorm(nodes)
    return z, np.log(weights / weights.sum()) + z * z / 2


class Averages(NamedTuple):
    """Over the nodes. Those of a group are shaped (groups, members)."""

    excess: Floats
    """The log-likelihood less Laplace's."""
    first: list[Floats]
    """Each row's scores."""
    by_factor: Floats
    """dh by Lambda."""
    slope: Floats
    """E[h']."""
    shares: Floats
    """1 + s E[h' z]."""


def averages(
    joint: Joint, spherical: Floats, inverse_precision: Floats, at_mode: Derivatives, nodes: int
) -> Averages:
    predictors = joint.predictors
    codes = predictors.layout.effects[0].codes
    groups = joint.pattern.indicators
    copies = 1 if joint.copies is None else joint.copies
    spread = np.sqrt(copies * inverse_precision)
    eta, shapes = joint.at(spherical)
    (reach,) = predictors.matvec(joint.effects(spread))
    mass, by_factor, slope, tilt = np.zeros((4, *spherical.shape))
    first = [np.zeros(eta.shape) for _ in at_mode.first]
    for z, log_weight in zip(*hermite(nodes), strict=True):
        u = spherical + spread * z
        at = moved(eta, shapes, predictors.places, [reach * z])
        value, scores, _ = joint.family.derivatives(joint.y, *at)
        gain = groups @ weighted(value - at_mode.value, joint.counts).T / copies
        weight = np.exp(gain + (spherical * spherical - u * u) / 2 + log_weight)
        moments = predictors.rmatvec(scores, joint.counts)
        # A node at which the family has no density carries no weight.
        usable = np.isfinite(weight + moments)
        weight, moments = np.where(usable, weight, 0), np.where(usable, moments, 0)
        gradient = weight * (joint.theta[:, 0] * moments - copies * u)
        mass += weight
        by_factor += weight * moments * u
        slope += gradient
        tilt += gradient * z
        by_row = np.ascontiguousarray(weight.T).take(codes, axis=1)
        for own, each in zip(first, scores, strict=True):
            own += weighted(each, by_row)
    by_row = np.ascontiguousarray(mass.T).take(codes, axis=1)
    return Averages(
        (copies * np.log(mass)).sum(axis=0),
        [own / by_row for own in first],
        by_factor / mass,
        slope / mass,
        1 + spread * tilt / (mass * copies),
    )
