"""Average coefficients over models, with unconditional standard errors."""

import numpy as np
import pandas as pd

from nbselect._utils.progress import Task
from nbselect.inference.averaging.layout import Layout, by_part, check_one_meaning
from nbselect.inference.averaging.moments import NEGLIGIBLE, Moments, with_weight
from nbselect.inference.ranking import Ranking

_ALWAYS_ALL = 4096


def averaged_coefficients(
    ranking: Ranking, se_factor: float
) -> Task[tuple[pd.DataFrame, pd.DataFrame]]:
    """The full average, and the conditional one."""
    ranking.require_weights("Averaging")
    # A conditional average needs the light models too: they may be all that hold a coefficient.
    indices = with_weight(ranking.weight, 0 if len(ranking.ranked) <= _ALWAYS_ALL else NEGLIGIBLE)
    check_one_meaning(ranking.candidate_set, ranking.ranked)
    layout = Layout()
    moments = dict[tuple[str, ...], Moments]()
    done = 0
    for part in ranking.candidate_set.coefficients(indices):
        layout.add(part.names, part.terms, counts=ranking.weight[part.indices].sum() > NEGLIGIBLE)
        weights = ranking.weight[part.indices, None] * part.present
        moments.setdefault(tuple(part.names), Moments()).add(
            weights, part.value, part.se * se_factor
        )
        yield (done := done + len(weights)) / len(indices)
    merged = Moments()
    for names, some in moments.items():
        weights, values, se = np.zeros((3, 1, len(layout.names)))
        at = layout.positions(names)
        weights[0, at] = some.weight + some.no_value
        values[0, at] = some.estimate
        se[0, at] = some.se
        merged.add(weights, values, se)
    held = np.asarray(merged.weight + merged.no_value)
    notes = np.array(
        layout.objections(ranking.candidate_set, with_weight(ranking.weight)), dtype=object
    )

    def frame() -> pd.DataFrame:
        estimate, se = np.where(notes == "", np.array([merged.estimate, merged.se]), np.nan)
        reasons = np.select(
            [notes != "", np.isnan(estimate), np.isnan(se)],
            [
                notes,
                "Not averaged: it has no finite estimate in a model of some weight (separation).",
                "No standard error: a model of some weight has none for it.",
            ],
            "",
        )
        whole = pd.DataFrame({"estimate": estimate, "se": se, "note": reasons}, layout.names)
        return by_part(whole[held > 0])

    conditional = frame()
    absent = np.maximum(ranking.weight[indices].sum() - held, 0)[None]
    merged.add(np.where(absent > 1e-14, absent, 0), 0 * absent, 0 * absent)
    return frame(), conditional


def importance(ranking: Ranking) -> "pd.Series[float]":
    ranking.require_weights("Importance")
    terms = pd.Index(ranking.candidate_set.terms, name="term")
    # On a path, a term's sum reflects when it entered more than how much it matters.
    name = "importance" if ranking.candidate_set.path is None else "weight on the path"
    series = pd.Series(ranking.importance, terms, dtype=float, name=name)
    return series.sort_values(ascending=False, kind="stable")
