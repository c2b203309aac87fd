"""A family's log-likelihood over its predictors: the value, the score and the information.

Parameter a of the family has the predictor eta_a = X_a b_a + offset. With l_a and l_ab each row's
derivatives by the predictors and w its weight,

    value          = sum(w l)
    score_a        = X_a' (w l_a)
    information_ab = -X_a' diag(w l_ab) X_b

`parameters` is shaped (members, size), and holds each b_a in turn; `weights`, (members, rows).
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.families.family import Derivatives, Family, Parameter, total
from nbselect.formula.response import Response
from nbselect.linalg.blocks import (
    CONSTANT,
    Predictor,
    consecutive,
    cross_gram,
    joined,
)
from nbselect.linalg.repeats import Repeats
from nbselect.solvers.newton import Evaluation

_CACHE_CELLS = 1 << 15


@dataclass(eq=False)
class Likelihood:
    """A dispersion has no predictor. The value is then -deviance / 2, which does not hold it."""

    family: Family
    y: Response
    predictors: dict[str, Predictor]
    """That of the "location", then one for each of the family's shapes, in its order."""
    subspaces: Floats | None = None
    """For each member, a projection of the location's coefficients: how submodels share blocks."""
    repeats: Repeats | None = None
    """Rows that are alike in every way. Sums over rows then evaluate only one of each."""

    def __post_init__(self) -> None:
        self.location, *self.shape_predictors = self.predictors.values()
        self.spans = consecutive([predictor.size for predictor in self.predictors.values()])
        self.size = self.spans[-1].stop
        self.rank = self.location.size
        self.n: int = self.y.values.shape[-1]
        self.shapes_vary = not all(predictor.is_constant for predictor in self.shape_predictors)
        self._parts: list[tuple[Likelihood, slice]] = []

    @classmethod
    def over(
        cls,
        family: Family,
        y: Response,
        location: Predictor,
        shapes: Mapping[str, Predictor] | None = None,
    ) -> "Likelihood":
        """Any shape that is not named is constant."""
        given = dict(shapes or {})
        named = {shape.name: given.pop(shape.name, CONSTANT) for shape in family.shapes}
        assert not given, f"{family.name} has no shape {list(given)}"
        return cls(family, y, {"location": location, **named})

    @property
    def dispersion_varies(self) -> bool:
        varies = self.shapes_vary and not self.shape_predictors[0].is_constant
        return varies and self.family.takes_dispersion

    def constants(self) -> list[tuple[Parameter, int]]:
        """The shapes that are constant, each with its place among the parameters."""
        shapes = zip(self.family.shapes, self.shape_predictors, self.spans[1:], strict=True)
        return [(shape, span.start) for shape, predictor, span in shapes if predictor.is_constant]

    def limit_notes(self, parameters: Floats) -> list[str]:
        """For each constant shape of one fit that is on a bound."""
        return [
            (shape.lower_note if value == shape.lower else shape.upper_note)
            or self.family.limit_note
            for shape, at in self.constants()
            if (value := parameters[at]) in (shape.lower, shape.upper)
        ]

    def of(self, members: Ints | Bools) -> "Likelihood":
        return self if self.subspaces is None else replace(self, subspaces=self.subspaces[members])

    def take(self, rows: Any) -> "Likelihood":
        predictors = {name: predictor.take(rows) for name, predictor in self.predictors.items()}
        return Likelihood(self.family, self.y.take(rows), predictors, self.subspaces)

    def eta(self, parameters: Floats) -> Floats:
        """The location's predictor, shaped (members, rows)."""
        eta = self.location(parameters[:, : self.rank])
        return eta if eta.shape[1] == self.n else eta.repeat(self.n, axis=1)

    def shapes(self, parameters: Floats) -> Floats:
        """Shaped (members, count) if all are constant, and otherwise (members, count, rows)."""
        if not self.shapes_vary:
            return parameters[:, self.rank :]
        shapes = np.empty((len(parameters), len(self.shape_predictors), self.n))
        for index, predictor in enumerate(self.shape_predictors):
            shapes[:, index] = predictor(parameters[:, self.spans[index + 1]])
        return shapes

    def with_shapes(self, coefficients: Floats, shapes: Floats) -> Floats:
        """Parameters from the location's coefficients and constant shapes, (members, count)."""
        parts = [coefficients]
        for parameter, predictor, shape in zip(
            self.family.shapes, self.shape_predictors, shapes.T[..., None], strict=True
        ):
            if not predictor.is_constant:
                by_row = np.clip(shape, *parameter.responsive).repeat(self.n, 1)
                shape = predictor.least_squares(predictor.without_offset(by_row))
            parts.append(shape)
        return joined(parts)

    def nuisance(self, parameters: Floats, weights: Floats) -> Floats:
        """The shapes' coefficients, or else the dispersion that is best for these parameters."""
        if self.family.has_dispersion:
            return self.family.dispersion(self.y, self.eta(parameters), weights)[:, None]
        return parameters[:, self.rank :]

    def loglik(self, parameters: Floats, nuisance: Floats, weights: Floats) -> Floats:
        """With every constant."""
        if self.repeats:
            return self._distinct.loglik(parameters, nuisance, self.repeats.merged(weights))
        by_row = self.shapes(parameters) if self.shapes_vary else nuisance
        return total(self.family.logpdf(self.y, self.eta(parameters), by_row), weights)

    def value(self, parameters: Floats, weights: Floats) -> Floats:
        """The value alone, up to a constant."""
        if self.repeats:
            return self._distinct.value(parameters, self.repeats.merged(weights))
        arguments = self.y, self.eta(parameters), self.shapes(parameters)
        if self.family.has_dispersion:
            return total(self.family.derivatives(*arguments).value, weights)
        return total(self.family.logpdf(*arguments), weights)

    def score(self, parameters: Floats, weights: Floats | None = None) -> Floats:
        """The score alone. Without weights, every row counts once."""
        if self.repeats:
            counts = np.ones((1, self.n)) if weights is None else weights
            return self._distinct.score(parameters, self.repeats.merged(counts))
        score = np.zeros(parameters.shape)
        for part, rows in self._cache_sized(len(parameters)):
            first = self.family.scores(part.y, part.eta(parameters), part.shapes(parameters))
            if weights is not None:
                first = [weighted(each, weights[:, rows]) for each in first]
            score += part._pulled_back(first)
        return score

    def evaluate(self, parameters: Floats, weights: Floats) -> Evaluation:
        if self.repeats:
            return self._distinct.evaluate(parameters, self.repeats.merged(weights))
        parts = [
            part._evaluated(parameters, weights[:, rows])
            for part, rows in self._cache_sized(len(parameters))
        ]
        if len(parts) == 1:
            return parts[0]
        return Evaluation(*(reduce(np.add, each) for each in zip(*parts, strict=True)))

    @cached_property
    def _distinct(self) -> "Likelihood":
        assert self.repeats
        return self.take(self.repeats.distinct)

    def projections(self, members: int) -> Floats:
        """Onto the parameters that each member may move, shaped (members, size, size)."""
        if self.subspaces is not None and self.size == self.rank:
            return self.subspaces
        free = np.tile(np.eye(self.size), (members, 1, 1))
        if self.subspaces is not None:
            free[:, : self.rank, : self.rank] = self.subspaces
        return free

    def location_projections(self, members: int) -> Floats:
        return self.projections(members)[:, : self.rank, : self.rank]

    def _cache_sized(self, members: int) -> list[tuple["Likelihood", slice]]:
        """The likelihood of each run of rows. The last division is kept for the next step."""
        # Special functions of the shapes are paid for once a run, so their runs are longer.
        cells = 2 * _CACHE_CELLS if self.shape_predictors else _CACHE_CELLS
        step = max(cells // max(members, 4), 256)
        if self.n <= step:
            return [(self, slice(None))]
        parts = self._parts
        if not parts or parts[0][0].n != step:
            runs = [slice(first, first + step) for first in range(0, self.n, step)]
            shared = self.y.values.ndim == 1
            parts = [(self.take(rows if shared else (slice(None), rows)), rows) for rows in runs]
            self._parts = parts
        return parts

    def _pulled_back(self, first: list[Floats]) -> Floats:
        """X_a' l_a for each predictor, end to end."""
        pairs = zip(self.predictors.values(), first, strict=True)
        return joined([predictor.rmatvec(values) for predictor, values in pairs])

    def _evaluated(self, parameters: Floats, weights: Floats) -> Evaluation:
        family = self.family
        arguments = self.y, self.eta(parameters), self.shapes(parameters)
        if (information := family.information(*arguments, weights, self.location)) is None:
            return self.summed(family.derivatives(*arguments), weights)
        value = total(family.logpdf(*arguments), weights)
        score = self._pulled_back([weighted(each, weights) for each in family.scores(*arguments)])
        return Evaluation(value, score, information)

    def summed(self, derivatives: Derivatives, weights: Floats) -> Evaluation:
        """From each row's derivatives."""
        value, first, second = derivatives
        score = self._pulled_back([weighted(each, weights) for each in first])
        information = np.empty((len(weights), self.size, self.size))
        placed = list(zip(self.predictors.values(), self.spans, strict=True))
        for (predictor, own), (*crossed, diagonal) in zip(placed, second, strict=True):
            information[:, own, own] = predictor.gram(-weighted(diagonal, weights))
            for (earlier, other), each in zip(placed, crossed, strict=False):
                bends = weighted(each, weights)
                shared = earlier.blocks == predictor.blocks
                part = -(predictor.gram(bends) if shared else cross_gram(earlier, predictor, bends))
                information[:, other, own] = part
                information[:, own, other] = part.mT
        return Evaluation(total(value, weights), score, information)


def restricted(information: Floats, free: Floats, rank: int | None = None) -> Floats:
    """P H P + c (I - P): the information within a subspace, made invertible at a like size.

    c is that of the first `rank` parameters, which may be in other units than the shapes.
    """
    sizes = np.diagonal(information, axis1=1, axis2=2)[:, : rank or None]
    size = np.abs(sizes.sum(axis=1))[:, None, None] / max(sizes.shape[1], 1)
    return np.asarray(free @ information @ free + size * (np.eye(free.shape[1]) - free))


def projected(free: Floats, vectors: Floats) -> Floats:
    """Each member's vector, under its own projection."""
    return (free @ vectors[..., None])[..., 0]


def weighted(values: Floats, weights: Floats) -> Floats:
    """A row of weight zero may hold any value, even NaN."""
    product = values * weights
    return product if np.isfinite(product.sum()) else np.where(weights > 0, product, 0)
