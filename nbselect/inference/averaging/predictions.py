"""Predicted means, with limits for the mean or for a new outcome."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd

from nbselect._utils.phrases import named_rows
from nbselect._utils.progress import Task
from nbselect.data.table import Table
from nbselect.inference.averaging.ensemble import Ensemble, Member
from nbselect.inference.averaging.estimates import Averaged, Estimate, averaged_by_row
from nbselect.inference.averaging.moments import NEGLIGIBLE
from nbselect.inference.ranking import Ranking
from nbselect.models.results.prediction import NO_FINITE_MEAN

COLUMNS = ["mean", "se", "lower", "upper"]


@dataclass(frozen=True, eq=False)
class Average:
    frame: pd.DataFrame
    obstacle: str | None
    """Why some rows are NaN, if a model of some weight has no finite mean there."""

    @classmethod
    def of(cls, found: Averaged, ensemble: Ensemble, table: Table) -> "Average":
        frame = pd.DataFrame(found.values, table.index, COLUMNS)
        if not (found.blamed >= 0).any():
            return cls(frame, None)
        index = found.blamed[found.blamed >= 0][0]
        member = next(member for member in ensemble if index in member.indices)
        at = int(np.argmax(member.indices == index))
        where = f"{NO_FINITE_MEAN} at {named_rows(table.index[found.blamed == index])}"
        name, weight = member.names()[at], member.weights[at]
        if ensemble.ranking is None:
            return cls(frame, f"Candidate {name!r} {where} of the new data.")
        return cls(
            frame,
            f"Candidate {name!r}, of weight {weight:.2g}, {where} of the new data, so the average "
            "has none.",
        )


def averaged_predictions(
    ranking: Ranking,
    table: Table,
    level: float,
    se_factor: float,
    negligible: float = NEGLIGIBLE,
    outcome: object = None,
) -> Task[Average]:
    """Of the mean, or of the probability of the class `outcome`."""
    ensemble = Ensemble.of(ranking, se_factor, negligible)
    estimate = partial(mean_estimate, level=level, factor=se_factor, outcome=outcome)
    found = yield from averaged_by_row(ensemble, table, estimate, level)
    return Average.of(found, ensemble, table)


def require_mean(member: Member) -> None:
    model = member.model
    if model.response.classes and not model.traits.mean:
        example = f"outcome={model.response.classes[0]!r}"
        raise member.lacks("predictive mean", f"it gives each class a probability, as {example}")
    if not member.conversion.has_mean:
        reason = f"a mean of {model.response.text} cannot be transformed back"
        raise member.lacks("predictive mean", reason)


def mean_estimate(
    table: Table, member: Member, level: float, factor: float, outcome: object = None
) -> Estimate:
    if outcome is None:
        require_mean(member)
    own = member.conversion.prediction(member.fits.predict(table)).of_outcome(outcome)
    mean = np.atleast_2d(own.mean)
    if own.se is None or (confidence := own.confidence) is None:
        return Estimate(mean, mean * np.nan, None, own.impossible)
    at_level = cache(lambda: confidence.at_level(level).widened(factor))
    return Estimate(mean, np.atleast_2d(own.se * factor), lambda _: at_level(), own.impossible)
