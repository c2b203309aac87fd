"""Tail-area limits and p-values of averaged coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.families.links import LINKS
from nbselect.inference.averaging.layout import Layout
from nbselect.inference.averaging.tail_areas import averaged_limit
from nbselect.inference.candidates.candidate_set import Estimates
from nbselect.inference.ranking import Ranking
from nbselect.models.results.confidence import Confidence

_MOST_MODELS = 1 << 14


def weights_in_limits(ranking: Ranking, indices: Ints) -> Floats:
    """For each model of the set. Of very many, a systematic sample stands for the rest."""
    weights = ranking.weight[indices]
    if len(indices) > _MOST_MODELS:
        # The holders of a term of little weight are drawn more often, and count for less.
        boost = np.ones(len(indices))
        columns = ranking.candidate_set.membership.T
        for holders, share in zip(columns, ranking.importance, strict=True):
            boost = np.fmax(boost, holders[indices] / max(share, 1e-12))
        chances = np.cumsum(weights * boost)
        weights = np.diff(np.round(chances / chances[-1] * _MOST_MODELS), prepend=0) / boost
    spread = np.zeros(len(ranking.weight))
    spread[indices] = weights
    return spread


@dataclass(frozen=True, eq=False)
class Sampled:
    """Shaped (models, coefficients), with no weight where a model lacks the coefficient."""

    weights: Floats
    value: Floats
    se: Floats
    df: Floats

    @classmethod
    def of(
        cls, parts: Sequence[Estimates], weights: Floats, layout: Layout, se_factor: float
    ) -> "Sampled":
        arrays = np.zeros((4, sum(len(part.indices) for part in parts), len(layout.names)))
        positions = {names: layout.positions(names) for names in {tuple(p.names) for p in parts}}
        first = 0
        for part in parts:
            usable = part.present & np.isfinite(part.value + part.se + 1 / part.df)
            own = weights[part.indices, None] * usable, part.value, part.se * se_factor, part.df
            rows = slice(first, first := first + len(part.indices))
            arrays[:, rows, positions[tuple(part.names)]] = np.broadcast_arrays(*own)
        return cls(*arrays)

    def limits(self, at_zero: Floats, level: float, wanted: Bools) -> dict[str, Floats]:
        """`at_zero` is each coefficient's share of the weight that lies on zero itself."""
        found = np.full((3, len(wanted)), np.nan)
        held = self.weights > 0
        alike: dict[bytes, list[int]] = {}
        for column in np.flatnonzero(wanted & held.any(axis=0)).tolist():
            alike.setdefault(held[:, column].tobytes(), []).append(column)
        for columns in alike.values():
            among = np.ix_(np.flatnonzero(held[:, columns[0]]), np.array(columns))
            weights, se = self.weights[among][:, 0], self.se[among]
            own = Confidence(LINKS["identity"], self.value[among], se, se, self.df[among])
            found[:, columns] = _mixed(weights / weights.sum(), own, at_zero[columns[0]], level)
        return dict(zip(("lower", "upper", "p_value"), found, strict=True))


def _mixed(weights: Floats, own: Confidence, at_zero: float, level: float) -> Floats:
    t = own.centre / own.below
    below, above = ((1 - at_zero) * weights @ special.stdtr(own.df, side * t) for side in (-1, 1))
    tail = (1 - level) / 2
    limits = np.zeros((2, len(below)))
    for limit, p in zip(limits, (tail, 1 - tail), strict=True):
        # The distribution function jumps at zero, and a limit that falls in the jump is zero.
        for beyond, area in ((p < below, p), (1 - p < above, p - at_zero)):
            if len(rows := np.flatnonzero(beyond)):
                limit[rows] = averaged_limit([(weights, own.of_rows(rows))], area / (1 - at_zero))
    return np.vstack([limits, np.minimum(2 * (np.minimum(below, above) + at_zero), 1)])
