"""Average coefficients over models, with unconditional standard errors."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.progress import Task
from nbselect.inference.candidates.candidate_set import CandidateSet
from nbselect.inference.candidates.identity import term_key
from nbselect.inference.ranking import Ranking
from nbselect.models.structure import Span, same

# The least likely models are left out while their weights sum to less than this.
NEGLIGIBLE = 1e-10
_ALWAYS_ALL = 4096
_BASIS = re.compile(r"(?:poly|bs|ns)\(([^,:]+),[^:]*\)")


@dataclass
class Moments:
    """A running weighted mean and Burnham and Anderson's revised variance."""

    weight: Floats | float = 0.0
    mean: Floats | float = 0.0
    squares: Floats | float = 0.0

    def add(self, weights: Floats, values: Floats, se: Floats) -> None:
        values, se = np.where(weights > 0, values, 0), np.where(weights > 0, se, 0)
        weight = weights.sum(axis=0)
        mean = (weights * values).sum(axis=0) / np.where(weight > 0, weight, 1)
        squares = (weights * (se**2 + (values - mean) ** 2)).sum(axis=0)
        total = self.weight + weight
        share, gap = weight / np.where(total > 0, total, 1), mean - self.mean
        self.squares = self.squares + squares + self.weight * share * gap**2
        self.weight, self.mean = total, self.mean + share * gap

    @property
    def se(self) -> Floats:
        return np.sqrt(self.squares / self.weight)


def with_weight(weights: Floats, negligible: float = NEGLIGIBLE) -> Ints:
    """The models that matter to an average."""
    indices = np.flatnonzero(weights > 0)
    indices = indices[np.argsort(weights[indices])]
    return np.sort(indices[np.cumsum(weights[indices]) > negligible])


def averaged_coefficients(
    ranking: Ranking, se_factor: float
) -> Task[tuple[pd.DataFrame, pd.DataFrame]]:
    """The full average, and the conditional one."""
    ranking.require_weights("Averaging")
    # A conditional average needs the light models too: they may be all that hold a coefficient.
    indices = with_weight(ranking.weight, 0 if len(ranking.ranked) <= _ALWAYS_ALL else NEGLIGIBLE)
    check_one_meaning(ranking.candidate_set, ranking.ranked)
    layout, moments, done = Layout(), dict[tuple[str, ...], Moments](), 0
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
        weights[0, at], values[0, at], se[0, at] = some.weight, some.mean, some.se
        merged.add(weights, values, se)
    seen = np.asarray(merged.weight) > 0
    notes = np.array(
        layout.objections(ranking.candidate_set, with_weight(ranking.weight)), dtype=object
    )

    def frame() -> pd.DataFrame:
        estimate, se = np.where(notes == "", np.array([merged.mean, merged.se]), np.nan)
        return pd.DataFrame({"estimate": estimate, "se": se, "note": notes}, layout.names)[seen]

    conditional = frame()
    absent = np.maximum(ranking.weight[indices].sum() - np.asarray(merged.weight), 0)[None]
    merged.add(np.where(absent > 1e-14, absent, 0), 0 * absent, 0 * absent)
    return frame(), conditional


def check_one_meaning(candidate_set: CandidateSet, indices: Ints) -> None:
    """Coefficients mean the same only under one family, link, response and offset."""
    if candidate_set.generated:
        return
    (first, reference), *others = zip(
        candidate_set.names(indices), candidate_set.models(indices), strict=True
    )
    for name, model in [(first, reference), *others]:
        mine, theirs = model.structure, reference.structure
        if not (mine and isinstance(mine.predictors, Span)) or mine.inflation:
            problem = f"{name!r} is not a sum of terms"
        elif (
            theirs
            and isinstance(theirs.predictors, Span)
            and (mine.family, mine.link) == (theirs.family, theirs.link)
        ):
            if same(mine.values, theirs.values) and same(
                mine.predictors.offset, theirs.predictors.offset
            ):
                continue
            problem = f"{first!r} and {name!r} differ in their response or offset"
        else:
            problem = f"{first!r} and {name!r} differ in their family or link"
        raise NbselectError(
            f"Coefficients cannot be averaged: {problem}. Average predictions with predict()."
        )


class Layout:
    """The coefficients of several models, lined up."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._terms: list[frozenset[str]] = []
        self._position: dict[frozenset[str], int] = {}
        self._codings: dict[frozenset[str], set[frozenset[frozenset[str]]]] = {}

    def add(self, names: Iterable[str], terms: Iterable[str], *, counts: bool = True) -> None:
        """A model that has no weight to speak of does not count against the others' coding."""
        coding: dict[frozenset[str], set[frozenset[str]]] = {}
        for name, term in zip(names, terms, strict=True):
            coding.setdefault(term_key(term), set()).add(term_key(name))
            if self._position.setdefault(term_key(name), len(self.names)) == len(self.names):
                self.names.append(name)
                self._terms.append(term_key(term))
        for key, columns in coding.items() if counts else ():
            self._codings.setdefault(key, set()).add(frozenset(columns))

    def positions(self, names: Iterable[str]) -> list[int]:
        return [self._position[term_key(name)] for name in names]

    def objections(self, candidate_set: CandidateSet, indices: Ints) -> list[str]:
        """For each coefficient, why it does not mean one thing in all these models, if so."""
        membership = candidate_set.membership[indices]
        used = np.flatnonzero(membership.any(axis=0))
        terms = [candidate_set.terms[at] for at in used]
        keys, membership = [term_key(term) for term in terms], membership[:, used]
        recoded = {key for key, codings in self._codings.items() if len(codings) > 1}
        reasons = dict.fromkeys(
            recoded, "Not averaged: its term is coded differently in some models."
        )
        # poly(x, 2), poly(x, 3) and x overlap, so leaving one out is not setting it to zero.
        variables = [match[1] if (match := _BASIS.fullmatch(term)) else term for term in terms]
        for key, variable in zip(keys, variables, strict=True):
            if variables.count(variable) > 1:
                reasons[key] = f"Not averaged: the models use different bases for {variable}."
        for position, key in enumerate(keys):
            if wider := [other for other, outer in enumerate(keys) if key < outer]:
                held = membership[:, [position, *wider]]
                held = held[held.any(axis=1), 1:]
                if (held != held[:1]).any():
                    reasons[key] = "Not averaged: the models differ in its interactions."
        rewritten = "Not averaged: some models hold the same effect in other columns or units."
        entangled = dict.fromkeys(candidate_set.entangled(indices), rewritten)
        return [
            reasons.get(term) or entangled.get(name, "")
            for name, term in zip(self.names, self._terms, strict=True)
        ]


def importance(ranking: Ranking) -> "pd.Series[float]":
    ranking.require_weights("Importance")
    terms = pd.Index(ranking.candidate_set.terms, name="term")
    # On a path, a term's sum reflects when it entered more than how much it matters.
    name = "importance" if ranking.candidate_set.path is None else "weight on the path"
    series = pd.Series(ranking.importance, terms, dtype=float, name=name)
    return series.sort_values(ascending=False, kind="stable")
