"""The set of distributions that a model can produce, and when one set lies inside another."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.families.family import Family, SpecialCase
from nbselect.families.links import LINKS, Link
from nbselect.formula.response import Response
from nbselect.linalg.basis import Basis, arbitrary
from nbselect.models.random_structure import RandomBlock, variances_at_zero
from nbselect.models.shapes import Shapes

PROBES = 3
_EXACT = 1e-8


@dataclass(frozen=True)
class Nesting:
    boundaries: int = 0
    """How many of the larger model's parameters the smaller puts on a boundary."""
    identified: bool = True
    """Whether all the others still have an effect there."""

    @property
    def boundary(self) -> bool:
        return self.boundaries > 0


class Predictors(Protocol):
    """The vectors that a model's predictor can take."""

    def probes(self) -> Floats:
        """A few of them, near the fit and in general position."""
        ...

    def reproduces(self, probes: Floats) -> Nesting | None: ...


@dataclass(frozen=True, eq=False)
class Span:
    basis: Basis
    offset: Floats
    fitted: Floats = field(default_factory=lambda: np.zeros(0))
    """Coordinates of the fit."""

    def probes(self) -> Floats:
        size = np.abs(self.fitted) + 0.1 * np.abs(self.fitted).mean()
        return (
            self.basis.expand(self.fitted + 0.05 * size * arbitrary(PROBES, len(size)))
            + self.offset
        )

    def reproduces(self, probes: Floats) -> Nesting | None:
        return Nesting() if self.basis.holds(probes - self.offset, _EXACT) else None

    def contains(self, other: "Span") -> bool:
        if not self.basis.contains(other.basis):
            return False
        if self.offset is other.offset or same(self.offset, other.offset):
            return True
        return self.basis.holds(self.offset - other.offset, _EXACT)


@dataclass(frozen=True, eq=False)
class ShapeSpan(Span):
    link: Link = LINKS["identity"]

    def holds(self, other: "ShapeSpan | None", *, at_limit: bool = False) -> bool:
        """None is any constant, which every link can give. An infinite one outruns any offset."""
        if other is not None:
            return self.link == other.link and self.contains(other)
        level = self.basis.holds(np.ones(len(self.offset)), _EXACT)
        return level and (at_limit or self.basis.holds(self.offset, _EXACT))


@dataclass(frozen=True, eq=False)
class Structure:
    """Log-linked lifetimes are described on log time, where they meet `lm(log(y) ~ x)`."""

    family: str
    link: str
    response: Response
    predictors: Predictors
    logged: bool = False
    """Whether the family describes the log of the response's values."""
    shapes: Mapping[str, ShapeSpan | None] = field(default_factory=dict)
    """By name, the predictor of each nuisance parameter; None for a constant."""
    random_effects: tuple[RandomBlock, ...] = ()
    runaway: str = ""
    """What has no finite estimate, if that leaves a likelihood ratio without its chi-square."""
    special_cases: Mapping[str, SpecialCase] = field(default_factory=dict)
    """The other families that this one holds."""

    @classmethod
    def of(
        cls, family: Family, response: Response, predictors: Predictors, **fields: Any
    ) -> "Structure":
        on_log_scale = family.name_on_log_scale if family.link == "log" else None
        name = on_log_scale or family.name
        link = "identity" if on_log_scale else family.link
        cases = dict(family.special_cases)
        fields.setdefault("shapes", dict.fromkeys(p.name for p in family.nuisance_parameters))
        logged = on_log_scale is not None
        return cls(name, link, response, predictors, logged, special_cases=cases, **fields)

    @property
    def deciding_basis(self) -> Basis | None:
        """The span that must hold another model's, if that is to be nested in this one."""
        by_cell = any(case.by_cell for case in self.special_cases.values())
        return self.predictors.basis if isinstance(self.predictors, Span) and not by_cell else None

    def same_family(self, other: "Structure") -> bool:
        return (self.family, self.link) == (other.family, other.link)

    @property
    def values(self) -> Floats:
        return np.log(self.response.values) if self.logged else self.response.values

    def same_data(self, other: "Structure") -> bool:
        mine, theirs = self.response.weight, other.response.weight
        alike = mine is theirs or same(mine / np.mean(mine), theirs / np.mean(theirs))
        if self.logged == other.logged:
            return alike and same(self.response.values, other.response.values)
        return alike and same(self.values, other.values)

    def contains(self, other: "Structure") -> Nesting | None:
        """Assumes `same_data`."""
        if (case := self.special_cases.get(other.family)) and case.by_cell:
            return self._saturates(other)
        at_zero = variances_at_zero(self.random_effects, other.random_effects)
        boundaries = [self._family_boundary(other), at_zero]
        inner = None if None in boundaries else self._predictors_contain(other)
        if inner is None:
            return None
        # A shape that the smaller model puts at a limit has slopes without effect there.
        lost = [span for name, span in self.shapes.items() if span and name not in other.shapes]
        slopes = bool(boundaries[0]) and any(span.basis.rank > 1 for span in lost)
        return Nesting(sum(filter(None, boundaries)) + inner.boundaries, not slopes)

    def _saturates(self, other: "Structure") -> Nesting | None:
        """Nested if each set of rows that the other's predictor treats alike has a column here."""
        if self.random_effects or other.random_effects or not isinstance(self.predictors, Span):
            return None
        basis, probe = self.predictors.basis, other.predictors.probes()[0]
        ordered = np.sort(probe)
        firsts = ordered[1:][np.diff(ordered) > _EXACT * (1 + np.abs(probe).max())]
        if len(firsts) >= basis.rank:
            return None
        above = probe >= np.append(-np.inf, firsts)[:, None]
        return Nesting() if basis.holds(above.astype(float), _EXACT) else None

    def _family_boundary(self, other: "Structure") -> int | None:
        case = self.special_cases.get(other.family)
        for name in {*self.shapes, *other.shapes}:
            mine, theirs = self.shapes.get(name), other.shapes.get(name)
            at_limit = bool(case and case.boundaries) and name not in other.shapes
            if (mine or theirs) and not (mine and mine.holds(theirs, at_limit=at_limit)):
                return None
        if self.family == other.family:
            return 0
        return None if case is None else case.boundaries

    def _predictors_contain(self, other: "Structure") -> Nesting | None:
        mine, theirs = self.predictors, other.predictors
        if isinstance(mine, Span) and isinstance(theirs, Span):
            return Nesting() if self.link == other.link and mine.contains(theirs) else None
        # A nonlinear model has no link, so the two meet on the scale of the mean.
        means = LINKS[other.link].mean(theirs.probes())
        return mine.reproduces(LINKS[self.link].predictor(means))


def shape_spans(family: Family, shapes: Shapes) -> dict[str, ShapeSpan | None]:
    parts = zip(family.nuisance_parameters, shapes.bases, shapes.fitted.offsets, strict=True)
    return {
        parameter.name: ShapeSpan(basis, np.asarray(offset), link=parameter.link) if basis else None
        for parameter, basis, offset in parts
    }


def same(
    one: Floats | float | None, other: Floats | float | None, tolerance: float = 1e-12
) -> bool:
    if one is other or one is None or other is None:
        return one is other
    return bool(
        np.all(np.abs(np.subtract(one, other, dtype=float)) <= tolerance * np.abs(one).max())
    )
