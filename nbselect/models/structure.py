"""The set of distributions that a model can produce, and when one set lies inside another."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.families.glm import Normal
from nbselect.formula.response import Response
from nbselect.linalg.basis import Basis, arbitrary

PROBES = 3
_EXACT = 1e-8

# (special case, general family) -> how many parameters the special case puts on a boundary.
_FAMILIES = {
    ("exponential", "weibull"): 0,
    ("exponential", "gamma"): 0,
    ("exponential", "gengamma"): 0,
    ("weibull", "gengamma"): 0,
    ("gamma", "gengamma"): 0,
    ("normal", "gengamma"): 0,
    ("poisson", "negative_binomial"): 1,
    ("poisson", "zero_inflated_poisson"): 1,
    ("negative_binomial", "zero_inflated_negative_binomial"): 1,
    ("zero_inflated_poisson", "zero_inflated_negative_binomial"): 1,
    ("poisson", "zero_inflated_negative_binomial"): 2,
}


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
class Structure:
    """Log-linked lifetimes are described on log time, where they meet `lm(log(y) ~ x)`."""

    family: str
    link: str
    response: Response
    predictors: Predictors
    logged: bool = False
    """Whether the family describes the log of the response's values."""
    inflation: Span | None = None
    inflation_link: str = ""
    random_effects: tuple[Floats, ...] = ()
    """Group codes, then one column for each effect."""
    runaway: str = ""
    """What has no finite estimate, if that leaves a likelihood ratio without its chi-square."""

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
        boundaries = [self._family_boundary(other), self._random_boundary(other)]
        inner = None if None in boundaries else self._predictors_contain(other)
        if inner is None:
            return None
        # Without inflation, its slopes have no effect.
        slopes = self.inflation and not other.inflation and self.inflation.basis.rank > 1
        return Nesting(sum(filter(None, boundaries)) + inner.boundaries, not slopes)

    def _family_boundary(self, other: "Structure") -> int | None:
        if self.inflation and other.inflation:
            if not self.inflation.contains(other.inflation):
                return None
            if self.inflation.basis.rank > 1 and self.inflation_link != other.inflation_link:
                return None
        return 0 if self.family == other.family else _FAMILIES.get((other.family, self.family))

    def _random_boundary(self, other: "Structure") -> int | None:
        mine, theirs = self.random_effects, other.random_effects
        if not (mine or theirs):
            return 0
        added = len(mine) - max(len(theirs), 1)
        if self.family != other.family or added < 0 or not mine:
            return None
        shared = all(any(same(effect, own) for own in mine) for effect in theirs)
        return added if shared else None

    def _predictors_contain(self, other: "Structure") -> Nesting | None:
        mine, theirs = self.predictors, other.predictors
        if isinstance(mine, Span) and isinstance(theirs, Span):
            return Nesting() if self.link == other.link and mine.contains(theirs) else None
        # A nonlinear model has no link, so the two meet on the scale of the mean.
        means = Normal(other.link).mean(theirs.probes(), np.zeros(0))
        return mine.reproduces(Normal(self.link).linear_predictor(means))


def same(
    one: Floats | float | None, other: Floats | float | None, tolerance: float = 1e-12
) -> bool:
    if one is other or one is None or other is None:
        return one is other
    return bool(
        np.all(np.abs(np.subtract(one, other, dtype=float)) <= tolerance * np.abs(one).max())
    )
