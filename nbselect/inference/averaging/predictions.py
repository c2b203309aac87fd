"""Predictions averaged over models, with unconditional standard errors and tail-area limits."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import named_rows, quoted
from nbselect._utils.progress import Task
from nbselect.data.table import Table
from nbselect.inference.averaging.moments import FORGIVEN, NEGLIGIBLE, Moments, with_weight
from nbselect.inference.averaging.new_rows import in_blocks
from nbselect.inference.averaging.tail_areas import Weighted, averaged_limit
from nbselect.inference.ranking import Ranking
from nbselect.models.results.prediction import NO_FINITE_MEAN

# Past this many models, limits come from a systematic sample that is drawn by weight.
_MOST_IN_LIMITS = 1 << 14
COLUMNS = ["mean", "se", "lower", "upper"]


@dataclass(frozen=True, eq=False)
class Average:
    frame: pd.DataFrame
    obstacle: str | None
    """Why some rows are NaN, if a model of some weight has no finite mean there."""


def averaged_predictions(
    ranking: Ranking,
    table: Table,
    level: float,
    se_factor: float,
    negligible: float = NEGLIGIBLE,
    outcome: object = None,
) -> Task[Average]:
    """Of the mean, or of the probability of the class `outcome`."""
    ranking.require_weights("Averaging")
    indices = with_weight(ranking.weight, negligible)
    indices = _with_a_mean(ranking, indices) if outcome is None else indices
    averaging = _Averaging(ranking, indices, level, se_factor, outcome)
    # The last column is the model to blame for a row.
    values = np.full((len(table), len(COLUMNS) + 1), np.nan)
    yield from in_blocks(averaging.block, table, min(len(indices), _MOST_IN_LIMITS), values)
    blamed = values[:, -1]
    obstacle = None
    if (blamed >= 0).any():
        index = int(blamed[blamed >= 0][0])
        name = ranking.candidate_set.names(np.array([index]))[0]
        obstacle = (
            f"Candidate {name!r}, of weight {ranking.weight[index]:.2g}, {NO_FINITE_MEAN} at "
            f"{named_rows(table.index[blamed == index])} of the new data, so the average has none."
        )
    return Average(pd.DataFrame(values[:, :-1], table.index, COLUMNS), obstacle)


def _with_a_mean(ranking: Ranking, indices: Ints) -> Ints:
    candidate_set = ranking.candidate_set
    names = [
        name
        for name, conversion in candidate_set.scale.conversions.items()
        if not conversion.has_mean
    ]
    names += [
        name
        for name, model in candidate_set.representatives.items()
        if model.response.classes and not model.traits.mean
    ]
    meanless = np.intersect1d(indices, [candidate_set.index(name) for name in names]).astype(
        np.intp
    )
    if ranking.weight[meanless].sum() > FORGIVEN:
        names = list(candidate_set.names(meanless))
        raise NbselectError(
            f"{quoted(names)} has no predictive mean, so predictions cannot be averaged. Leave "
            f"it out with .replace(excluded={names!r})."
        )
    return np.setdiff1d(indices, meanless, assume_unique=True)


@dataclass(eq=False)
class _Averaging:
    ranking: Ranking
    indices: Ints
    level: float
    se_factor: float
    outcome: object
    _in_limits: Floats = field(init=False)
    """Each model's weight in the limits."""

    def __post_init__(self) -> None:
        weights = self.ranking.weight[self.indices]
        weights = weights / weights.sum()
        if len(weights) > _MOST_IN_LIMITS:
            drawn = np.round(np.cumsum(weights) * _MOST_IN_LIMITS)
            weights = np.diff(drawn, prepend=0) / _MOST_IN_LIMITS
        self._in_limits = np.zeros(len(self.ranking.candidate_set))
        self._in_limits[self.indices] = weights

    def block(self, table: Table) -> Task[Floats]:
        moments = Moments()
        done = 0
        models: list[Weighted] = []
        heaviest = np.zeros(len(table))
        blamed = np.full(len(table), -1)
        for at, whole in self.ranking.candidate_set.predictions(self.indices, table):
            prediction = whole.of_outcome(self.outcome)
            assert prediction.se is not None
            assert prediction.confidence is not None
            weights = self.ranking.weight[at, None]
            mean, se = np.atleast_2d(prediction.possible_mean, prediction.se * self.se_factor)
            if not np.isfinite(mean.sum()):
                at_fault = weights * (np.isinf(mean) | prediction.impossible)
                blamed = np.where(
                    at_fault.max(axis=0) > heaviest, at[at_fault.argmax(axis=0)], blamed
                )
                heaviest = np.maximum(heaviest, at_fault.max(axis=0))
            moments.add(weights, mean, se)
            if (drawn := self._in_limits[at] > 0).any():
                confidence = (
                    prediction.confidence.at_level(self.level)
                    .of_models(drawn)
                    .widened(self.se_factor)
                )
                models.append((self._in_limits[at[drawn]], confidence))
            yield (done := done + len(at)) / len(self.indices)
        tail = (1 - self.level) / 2
        limits = [averaged_limit(models, p) for p in (tail, 1 - tail)]
        estimate, se = moments.estimate, moments.se
        limits = [np.where(np.isnan(se), np.nan, limit) for limit in limits]
        return np.column_stack([estimate, se, *limits, np.where(np.isnan(estimate), blamed, -1)])
