"""Line up the coefficients of several models, and say which do not mean one thing in all."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Ints
from nbselect._utils.errors import NbselectError
from nbselect.formula.design import INTERCEPT
from nbselect.formula.parts import part_and_term
from nbselect.inference.candidates.candidate_set import CandidateSet
from nbselect.inference.candidates.identity import term_key
from nbselect.models.structure import Span, Structure, same

_BASIS = re.compile(r"(?:poly|bs|ns)\(([^,:]+),(?![^:]*raw = T)[^:]*\)")


def check_one_meaning(candidate_set: CandidateSet, indices: Ints) -> None:
    """Coefficients mean the same only under one family, link, response and offset."""
    models = candidate_set.representing(indices)
    first, reference = next(iter(models.items()))
    for name, model in models.items():
        if model.failure:
            continue
        mine, theirs = model.structure, reference.structure
        if not (mine and isinstance(mine.predictors, Span)):
            problem = f"{name!r} is not a sum of terms"
        elif theirs and isinstance(theirs.predictors, Span) and mine.same_family(theirs):
            offsets = same(mine.predictors.offset, theirs.predictors.offset)
            if offsets and same(mine.values, theirs.values) and _shapes_agree(mine, theirs):
                continue
            problem = f"{first!r} and {name!r} differ in their response or offset"
        else:
            problem = f"{first!r} and {name!r} differ in their family or link"
        raise NbselectError(
            f"Coefficients cannot be averaged: {problem}. effects() and predict() "
            "average on the scale of the response."
        )


def _shapes_agree(one: Structure, other: Structure) -> bool:
    """Whether the formulas that both have for a shape share their link and offset."""
    pairs = ((span, other.shapes.get(name)) for name, span in one.shapes.items())
    return all(a.link == b.link and same(a.offset, b.offset) for a, b in pairs if a and b)


def by_part(frame: pd.DataFrame) -> pd.DataFrame:
    """The location's coefficients first, and then those of each other part."""
    parts = [part_and_term(name)[0] for name in frame.index]
    return frame.iloc[np.argsort(parts, kind="stable")]


class Layout:
    """The coefficients of several models, lined up."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._terms: list[frozenset[str]] = []
        self._position: dict[frozenset[str], int] = {}
        self._codings: dict[frozenset[str], set[frozenset[frozenset[str]]]] = {}
        self._parts: list[set[str]] = []
        """Those that each model has a formula for."""

    def add(self, names: Iterable[str], terms: Iterable[str], *, counts: bool = True) -> None:
        """A model that has no weight to speak of does not count against the others' coding."""
        terms = list(terms)
        if counts:
            self._parts.append({part_and_term(term)[0] for term in terms})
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
        keys = [term_key(term) for term in terms]
        membership = membership[:, used]
        recoded = {key for key, codings in self._codings.items() if len(codings) > 1}
        reasons = dict.fromkeys(
            recoded, "Not averaged: its term is coded differently in some models."
        )
        for name in self.names:
            part, term = part_and_term(name)
            if part and term == INTERCEPT and not all(part in own for own in self._parts):
                reasons[term_key(name)] = f"Not averaged: some models have no formula for {part}."
        # ns(x, 3), ns(x, 4) and x overlap, so leaving one out is not setting it to zero.
        variables = [
            (part, match[1] if (match := _BASIS.fullmatch(term)) else term)
            for part, term in map(part_and_term, terms)
        ]
        for key, variable in zip(keys, variables, strict=True):
            if variables.count(variable) > 1:
                reasons[key] = f"Not averaged: the models use different bases for {variable[1]}."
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
