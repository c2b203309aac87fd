"""A cost that keeps Laplace's approximation finite where a likelihood is not concave.

As a mode flattens and vanishes, det H goes to zero and the approximation to infinity, though the
integral does not. So something is added to log det H, once a mode is far wider than the prior.
"""

from typing import NamedTuple

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.linalg.random_effects.elimination import Elimination

_WIDEST = 5.0  # In variance.


class Flatness(NamedTuple):
    cost: Floats | float
    elimination: Elimination
    shares: Floats | None
    """With these, the derivatives of its log det H are those of the cost too."""

    @classmethod
    def of(cls, elimination: Elimination, shares: Floats | None) -> "Flatness":
        cost: Floats | float = 0.0
        if (groups := elimination.groups) and (excess := _excess(_leading(elimination))).any():
            cost = (excess**3 * _copies(elimination)).sum(axis=0)
            shares = np.eye(len(groups.spreads))[..., None, None] if shares is None else shares
            shares = shares - 3 * excess**2 / _WIDEST * groups.spreads
        later = [_excess(own) for own in elimination.later_spreads]
        if any(own.any() for own in later):
            cost = cost + sum((own**3).sum(axis=(1, 2)) for own in later)
            elimination = elimination.with_later_slopes([3 * own**2 / _WIDEST for own in later])
        return cls(cost, elimination, shares)


def spike(elimination: Elimination) -> Floats:
    """About how far the modes that bear the cost have raised each member's log-likelihood."""

    def rise(spreads: Floats) -> Floats:
        return np.log(np.where(spreads > _WIDEST, spreads, 1)) / 2

    rises = [rise(own).sum(axis=(1, 2)) for own in elimination.later_spreads]
    if elimination.groups:
        rises.append((rise(_leading(elimination)) * _copies(elimination)).sum(axis=0))
    return np.asarray(sum(rises))


def _leading(elimination: Elimination) -> Floats:
    """Each level's largest variance, if its others are the prior's."""
    assert elimination.groups
    spreads = elimination.groups.spreads
    return np.asarray(np.einsum("ii...->...", spreads) - (len(spreads) - 1))


def _copies(elimination: Elimination) -> Floats | float:
    copies = elimination.crossproducts.copies
    return 1.0 if copies is None else copies


def _excess(spreads: Floats) -> Floats:
    return np.asarray(np.fmax(spreads - _WIDEST, 0) / _WIDEST)
