"""Survival curves, averaged over models."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import NbselectError
from nbselect._utils.progress import Task
from nbselect.inference.ranking import Ranking

_MOST_MODELS = 256
_ENOUGH_WEIGHT = 0.9999


@dataclass(frozen=True, eq=False)
class AveragedSurvival:
    curves: Floats
    models: int
    """How many leading models it is of."""
    share: float
    """Their part of the weight."""


def averaged_survival(
    ranking: Ranking, curves_of: Callable[[str], Floats]
) -> Task[AveragedSurvival]:
    """S(t) = sum w_i S_i(t) / sum w_i, over the leading models."""
    ranking.require_weights("Averaging")
    leading = ranking.confidence_set(_ENOUGH_WEIGHT)[:_MOST_MODELS]
    weights = ranking.weight[leading]
    curves = []
    for name in ranking.candidate_set.names(leading):
        if not ranking.candidate_set.named(name).traits.lifetime:
            raise NbselectError(f"{name!r} has weight, and is no lifetime model.")
        curves.append(curves_of(name))
        yield len(curves) / len(leading)
    return AveragedSurvival(np.average(curves, 0, weights), len(leading), float(weights.sum()))
