"""Average coefficients over models, with unconditional standard errors and tail-area limits."""

from copy import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.progress import Task
from nbselect.formula.parts import is_intercept
from nbselect.inference.averaging.coefficient_limits import Sampled, weights_in_limits
from nbselect.inference.averaging.layout import Layout, by_part, check_one_meaning
from nbselect.inference.averaging.moments import NEGLIGIBLE, Moments, with_weight
from nbselect.inference.averaging.standardizing import standardizing_factors
from nbselect.inference.ranking import Ranking

_ALWAYS_ALL = 4096
_SEE_EFFECTS = "effects() averages its effect on the response."


@dataclass(frozen=True, eq=False)
class Pooled:
    """Each coefficient over the models that hold it."""

    ranking: Ranking
    indices: Ints
    layout: Layout
    moments: Moments
    sampled: Sampled
    objections: list[str]

    def table(self, level: float, *, conditional: bool, standardize: bool = False) -> pd.DataFrame:
        names = self.layout.names
        moments = copy(self.moments)
        held = np.asarray(moments.weight + moments.no_value)
        total = self.ranking.weight[self.indices].sum()
        absent = np.where((total - held > 1e-14) & (not conditional), total - held, 0)
        moments.add(absent[None], 0 * absent[None], 0 * absent[None])
        objections = np.array(self.objections, dtype=object)
        estimate, se = np.where(objections == "", np.array([moments.estimate, moments.se]), np.nan)
        limits = self.sampled.limits(absent / total, level, np.isfinite(se))
        notes = np.select(
            [objections != "", np.isnan(estimate), np.isnan(se)],
            [
                objections + f" {_SEE_EFFECTS}",
                "Not averaged: it has no finite estimate in a model of some weight (separation).",
                "No standard error: a model of some weight has none for it.",
            ],
            "",
        )
        frame = pd.DataFrame({"estimate": estimate, "se": se, **limits, "note": notes}, names)
        frame = by_part(frame[held > 0])
        return self._standardized(frame) if standardize else frame

    def _standardized(self, frame: pd.DataFrame) -> pd.DataFrame:
        known = standardizing_factors(self.ranking.candidate_set, self.indices, list(frame.index))
        frame = frame[[not is_intercept(name) and known.get(name) != 0 for name in frame.index]]
        factors: Floats = np.array([known.get(name, np.nan) for name in frame.index])
        scaled = {key: frame[key] * factors for key in ("estimate", "se", "lower", "upper")}
        columnless = np.isnan(factors) & (frame["note"] == "")
        notes = frame["note"].mask(columnless, "Not standardized: it has no column of its own.")
        return frame.assign(**scaled, note=notes)


def pooled_coefficients(ranking: Ranking, se_factor: float) -> Task[Pooled]:
    ranking.require_weights("Averaging")
    # A conditional average needs the light models too: they may be all that hold a coefficient.
    indices = with_weight(ranking.weight, 0 if len(ranking.ranked) <= _ALWAYS_ALL else NEGLIGIBLE)
    check_one_meaning(ranking.candidate_set, ranking.ranked)
    layout = Layout()
    moments = dict[tuple[str, ...], Moments]()
    in_limits = weights_in_limits(ranking, indices)
    drawn = []
    done = 0
    for part in ranking.candidate_set.coefficients(indices):
        layout.add(part.names, part.terms, counts=ranking.weight[part.indices].sum() > NEGLIGIBLE)
        weights = ranking.weight[part.indices, None] * part.present
        moments.setdefault(tuple(part.names), Moments()).add(
            weights, part.value, part.se * se_factor
        )
        drawn.append(part.of_models(in_limits[part.indices] > 0))
        yield (done := done + len(weights)) / len(indices)
    merged = Moments()
    for names, some in moments.items():
        weights, values, se = np.zeros((3, 1, len(layout.names)))
        at = layout.positions(names)
        weights[0, at] = some.weight + some.no_value
        values[0, at] = some.estimate
        se[0, at] = some.se
        merged.add(weights, values, se)
    sampled = Sampled.of(drawn, in_limits, layout, se_factor)
    objections = layout.objections(ranking.candidate_set, with_weight(ranking.weight))
    return Pooled(ranking, indices, layout, merged, sampled, objections)


def importance(ranking: Ranking) -> "pd.Series[float]":
    ranking.require_weights("Importance")
    terms = pd.Index(ranking.candidate_set.terms, name="term")
    # On a path, a term's sum reflects when it entered more than how much it matters.
    name = "importance" if ranking.candidate_set.path is None else "weight on the path"
    series = pd.Series(ranking.importance, terms, dtype=float, name=name)
    return series.sort_values(ascending=False, kind="stable")
