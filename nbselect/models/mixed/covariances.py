"""How the variance parameters give each grouping's covariance matrix.

A correlated term's columns are made orthonormal, so that shifting or scaling a covariate changes
nothing, and a slope on calendar years is as easy as a centred one.
"""

from dataclasses import dataclass, replace

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.limits import MAX_DESIGN_CELLS, MAX_EFFECTS_A_GROUP, check_limit
from nbselect.families.family import LOCATION
from nbselect.formula.design import Design
from nbselect.formula.groupings import Grouping, RandomEffects
from nbselect.linalg.basis import Basis
from nbselect.linalg.blocks import consecutive
from nbselect.linalg.random_effects import pairs
from nbselect.linalg.random_effects.layout import Effects, Layout
from nbselect.solvers.mixed.predictors import RandomPredictors


@dataclass(frozen=True, eq=False)
class Covariance:
    """Of all the terms that share a grouping."""

    grouping: Grouping
    terms: list[int]
    """Their places in the design."""
    names: list[str]
    whitening: Floats
    """From the terms' columns to the solver's, and so from its effects to theirs."""
    blocks: list[slice]
    """The solver's effects that may be correlated with each other."""
    free: tuple[Ints, Ints]
    tied: list[slice]
    """Runs of the solver's effects that share one variance."""
    owners: Ints
    """The predictor that each of the solver's effects enters."""

    @classmethod
    def of(cls, design: Design, terms: list[int]) -> "Covariance":
        own = [design.random[at] for at in terms]
        names = [name for term in own for name in term.names]
        way_out = "For a factor f within groups g, (1 | g/f) needs two."
        check_limit(len(names), MAX_EFFECTS_A_GROUP, "random effects in one group", way_out)
        by_term = [_whitenings(term) for term in own]
        parts = [part for some in by_term for part in some]
        down, across = (consecutive([part.shape[axis] for part in parts]) for axis in (0, 1))
        whitening = np.zeros((down[-1].stop, across[-1].stop))
        pattern = np.zeros((across[-1].stop, across[-1].stop), dtype=bool)
        for rows, columns, part in zip(down, across, parts, strict=True):
            whitening[rows, columns] = part
            pattern[columns, columns] = True
        rows_free, columns_free = np.nonzero(np.tril(pattern))
        widths = [sum(part.shape[1] for part in some) for some in by_term]
        tied = [run for term, run in zip(own, consecutive(widths), strict=True) if term.alike]
        turns = zip(own, widths, strict=True)
        owners = np.concatenate([np.resize(term.predictors, width) for term, width in turns])
        free = rows_free, columns_free
        return cls(own[0].grouping, terms, names, whitening, across, free, tied, owners)

    def effects(self, design: Design) -> Effects:
        own = [design.random[at] for at in self.terms]
        values = np.hstack([term.values for term in own]) @ self.whitening
        grouping = own[0].grouping
        return Effects(grouping.codes, len(grouping.levels), values, self.free)

    def matrix(self, factor: Floats) -> Floats:
        """In the terms' own columns, from the solver's block of Lambda."""
        root = self.whitening @ factor
        return np.asarray(root @ root.T)


def covariances_of(design: Design) -> list[Covariance]:
    """That with most effects in all comes first, as the solver wants."""
    shared: list[list[int]] = []
    for at, term in enumerate(design.random):
        same = (own for own in shared if design.random[own[0]].grouping.is_same(term.grouping))
        if (found := next(same, None)) is None:
            shared.append([at])
        else:
            found.append(at)
    covariances = [Covariance.of(design, terms) for terms in shared]
    return sorted(covariances, key=lambda own: -len(own.grouping.levels) * own.whitening.shape[1])


def predictors_of(design: Design, covariances: list[Covariance]) -> RandomPredictors:
    owners = [own.owners for own in covariances]
    owners += [np.array([smooth.predictor]) for smooth in design.smooths]
    places = tuple(sorted({int(place) for own in owners for place in own}))
    sets = pairs.sets_of(places)
    if len(places) > 1:
        _check_size(design, len(sets))
    effects = [pairs.spread_effects(own.effects(design), own.owners, sets) for own in covariances]
    smooths = [pairs.spread(own.wiggles(), own.predictor, sets) for own in design.smooths]
    return RandomPredictors(Layout(effects, smooths), places, owners)


def _check_size(design: Design, runs: int) -> None:
    """Before the pseudo-rows are made."""
    width = sum(len(term.names) for term in design.random)
    wiggles = sum(own.take(np.arange(1)).wiggles().size for own in design.smooths)
    check_limit(
        3 * runs * len(design.offset) * (width**2 + wiggles),
        MAX_DESIGN_CELLS,
        "cross-products of random effects and smooths",
        "Use fewer of them, or merge some classes.",
    )


def ties_of(layout: Layout, covariances: list[Covariance]) -> Floats | None:
    """The projection of the variance parameters that makes tied ones equal, if any are."""
    if not any(own.tied for own in covariances):
        return None
    ties = np.eye(layout.parameters)
    for own, slot in zip(covariances, layout.groupings, strict=True):
        for run in own.tied:
            at = slot.parameters.start + np.flatnonzero(np.isin(own.free[0], np.r_[run]))
            ties[np.ix_(at, at)] = 1 / len(at)
    return ties


def _whitenings(term: RandomEffects) -> list[Floats]:
    """For each block. Its columns get a mean square of one; aliased ones are left out."""
    if (count := len(term.predictors)) > 1:
        one = replace(term, values=term.values[:, ::count], predictors=LOCATION)
        return [np.kron(part, np.eye(count)) for part in _whitenings(one)]
    values = term.values / np.sqrt(len(term.values))
    if term.correlated and values.shape[1] > 1:
        basis = Basis.of(values)
        return [basis.coefficients(np.eye(basis.rank)).T]
    sizes = np.linalg.norm(values, axis=0)
    if term.alike:
        sizes[:] = np.sqrt(np.mean(sizes**2))
    return [np.array([[1 / size]]) if size else np.zeros((1, 0)) for size in sizes]
