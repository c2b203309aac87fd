"""Support for a column of the data, in whatever terms the models hold it."""

import re
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Ints
from nbselect.formula.parts import part_and_term
from nbselect.inference.candidates.candidate_set import CandidateSet
from nbselect.inference.ranking import Ranking
from nbselect.models.model import Model

# Terms are in R's syntax or, from statsmodels, in Python's, so no one parser reads them all.
_MENTION = re.compile(
    r"""`([^`]+)`
      | \bQ\(["'](.+?)["']\)
      | "[^"]*" | '[^']*'
      | ([\w.]++)(?!\s*(?:\(|=(?!=)))""",
    re.VERBOSE,
)


def variables_in(terms: Iterable[str], columns: Collection[str]) -> list[str]:
    """The columns that some terms read: `Noise:sqrt(Mass)` reads Noise and Mass."""
    names: list[str] = []
    for _, term in map(part_and_term, terms):
        names += [term] if term in columns else map("".join, _MENTION.findall(term))
    return [name for name in dict.fromkeys(names) if name in columns]


def variables_of(model: Model, columns: Collection[str]) -> list[str]:
    """The columns that a model's terms read, under the names that the comparison gave them."""
    renamed = model.design.renamed if model.design else {}
    names = (renamed.get(name, name) for name in variables_in(model.terms, {*columns, *renamed}))
    return [name for name in names if name in columns]


def _uses(candidate_set: CandidateSet, indices: Ints, columns: Collection[str]) -> dict[str, Bools]:
    """For each column that is in any term, which of these models use it."""
    if not candidate_set.is_search:
        own = [variables_of(model, columns) for model in candidate_set.representatives.values()]
        names = dict.fromkeys(name for some in own for name in some)
        return {name: np.array([name in own[index] for index in indices]) for name in names}
    uses: dict[str, Bools] = {}
    for term, holders in zip(candidate_set.terms, candidate_set.membership.T, strict=True):
        for name in variables_in([term], columns):
            uses[name] = uses.get(name, False) | holders[indices]
    return uses


def variable_importance(
    ranking: Ranking, columns: Collection[str], most_models: int | None = None
) -> pd.DataFrame:
    """For each column, the summed weight of the `models` that use it in any term.

    An offset is no term. `most_models` counts only so many of the best.
    """
    ranking.require_weights("Importance")
    candidate_set = ranking.candidate_set
    counted = np.flatnonzero(~np.isnan(ranking.weight))
    if most_models is not None:
        counted = ranking.ranked[:most_models]
    uses = _uses(candidate_set, counted, columns)
    weights = ranking.weight[counted]
    frame = pd.DataFrame(
        {
            "importance": [min(float(weights @ used), 1.0) for used in uses.values()],
            "models": [np.count_nonzero(used) for used in uses.values()],
        },
        pd.Index(list(uses), name="variable"),
    )
    return frame.sort_values("importance", ascending=False, kind="stable", key=lambda s: s.round(9))


def variable_wins(
    candidate_set: CandidateSet, wins: "pd.Series[float]", columns: Collection[str]
) -> "pd.Series[float]":
    """From each model's share of a bootstrap, the share whose winner uses each column."""
    shares = dict.fromkeys(_uses(candidate_set, np.zeros(0, dtype=np.intp), columns), 0.0)
    for model, share in wins.items():
        # A search does not choose among the terms of the other parts.
        held = (
            variables_in(candidate_set.terms_of(str(model)), columns)
            if candidate_set.is_search
            else variables_of(candidate_set.named(str(model)), columns)
        )
        for name in held:
            shares[name] += share
    series = pd.Series(shares, dtype=float, name="frequency").rename_axis("variable")
    return series.round(12).sort_values(ascending=False, kind="stable")
