"""Maximise a family's likelihood over a linear predictor, for a batch of row weights."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.families.family import Derivatives, Family, total
from nbselect.formula.response import Response
from nbselect.linalg.grams import weighted_grams
from nbselect.solvers.boundaries import along_barrier, up_the_ladder
from nbselect.solvers.newton import NewtonOptions, maximise

_BLOCK_CELLS = 1 << 15
_LONGEST_SHAPE_STEP = 1.5


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Parameters are coordinates in the orthonormal `matrix`, then the family's shapes."""

    family: Family
    y: Response
    matrix: Floats
    offset: Floats
    subspaces: Floats | None = None
    """For each member, a projection of the coordinates: how submodels share one matrix."""

    @property
    def rank(self) -> int:
        return int(self.matrix.shape[1])

    def predictor(self, parameters: Floats) -> Floats:
        return np.asarray(parameters[:, : self.rank] @ self.matrix.T + self.offset)

    def evaluate(self, parameters: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """The value, gradient and negated Hessian, summed over cache-sized blocks of rows."""
        parts = []
        for rows in row_blocks(len(self.offset), len(parameters)):
            matrix = self.matrix[rows]
            eta = parameters[:, : self.rank] @ matrix.T + self.offset[rows]
            derivatives = self.family.derivatives(
                self.y.take(rows), eta, parameters[:, self.rank :]
            )
            parts.append(summed(derivatives, matrix, weights[:, rows]))
        value, gradient, information = (reduce(np.add, each) for each in zip(*parts, strict=True))
        return value, gradient, information

    def solve(self, weights: Floats, start: Floats | None = None) -> tuple[Floats, Bools]:
        """From `start` if there is one, then from scratch for whatever did not converge."""
        if start is None:
            parameters, converged = self._ascend(self.cold_start(weights), weights)
        else:
            parameters, converged = self._ascend(
                np.broadcast_to(start, (len(weights), start.shape[-1])), weights
            )
        if (again := ~converged).any():
            if start is not None:
                parameters[again], converged[again] = self.of(again).solve(weights[again])
            elif self.family.can_hit_boundary:
                parameters[again], converged[again] = along_barrier(self.of(again), weights[again])
        return parameters, converged

    def _ascend(self, start: Floats, weights: Floats) -> tuple[Floats, Bools]:
        if not self.family.ladder:
            return self.climb(start, weights, self.options)
        reach = np.append(np.full(start.shape[1] - 1, np.inf), self.family.ladder[0])
        near = replace(self.options, lower=-reach, upper=reach)
        parameters, converged = self.climb(np.clip(start, -reach, reach), weights, near)
        if (far := np.abs(parameters[:, -1]) == reach[-1]).any():
            parameters[far], converged[far] = up_the_ladder(
                self.of(far), parameters[far], weights[far]
            )
        return parameters, converged

    def nuisance(self, parameters: Floats, weights: Floats) -> Floats:
        if self.family.has_dispersion:
            return self.family.dispersion(self.y, self.predictor(parameters), weights)[:, None]
        return parameters[:, self.rank :]

    def loglik(self, parameters: Floats, nuisance: Floats, weights: Floats) -> Floats:
        return total(self.family.logpdf(self.y, self.predictor(parameters), nuisance), weights)

    @cached_property
    def options(self) -> NewtonOptions:
        family, free = self.family, np.full(self.rank, np.inf)
        options = NewtonOptions(
            alike=True,
            relative_to=len(self.offset) if family.has_dispersion else None,
            last_step=not family.can_hit_boundary,
            tolerance=1e-13 if family.can_hit_boundary else 1e-9,
            evaluations=60 if family.can_hit_boundary else 200,
            good_enough=1e-6,
        )
        if not family.shapes:
            return options
        return replace(
            options,
            lower=np.append(-free, [shape.lower for shape in family.shapes]),
            upper=np.append(free, [shape.upper for shape in family.shapes]),
            longest_step=np.append(free, [_LONGEST_SHAPE_STEP] * len(family.shapes)),
        )

    def climb(self, start: Floats, weights: Floats, options: NewtonOptions) -> tuple[Floats, Bools]:
        def objective(parameters: Floats, members: Ints) -> tuple[Floats, Floats, Floats]:
            rows = weights if len(members) == len(weights) else weights[members]
            if self.subspaces is None:
                return self.evaluate(parameters, rows)
            # Where the likelihood is not concave, a step can stray from the subspace.
            free = self.of(members).projections(len(members))
            value, gradient, information = self.evaluate(
                (free @ parameters[..., None])[..., 0], rows
            )
            return value, (free @ gradient[..., None])[..., 0], restricted(information, free)

        found, converged = maximise(objective, start, options)
        if self.subspaces is not None:
            found = (self.projections(len(found)) @ found[..., None])[..., 0]
        return found, converged

    def of(self, members: Ints | Bools) -> "Likelihood":
        return self if self.subspaces is None else replace(self, subspaces=self.subspaces[members])

    def projections(self, members: int) -> Floats:
        """Onto the parameters that each member may move, shapes included."""
        if self.subspaces is not None and not self.family.shapes:
            return self.subspaces
        free = np.tile(np.eye(self.rank + len(self.family.shapes)), (members, 1, 1))
        if self.subspaces is not None:
            free[:, : self.rank, : self.rank] = self.subspaces
        return free

    def covariance_root(self, parameters: Floats, nuisance: Floats) -> Floats:
        """GLMs use the expected information and Pearson's dispersion, as R does.

        Lifetime models use the observed information, and cover their shapes too.
        """
        members, n = len(parameters), len(self.offset)
        free, scale = self.projections(members), np.ones(members)
        if self.family.is_glm and (
            pearson := self.family.pearson(self.y, self.predictor(parameters), nuisance)
        ):
            free, information = (
                free[:, : self.rank, : self.rank],
                weighted_grams(self.matrix, pearson[1]),
            )
            if self.family.has_dispersion:
                scale = np.sqrt(
                    (pearson[0] ** 2).sum(axis=1) / (n - np.trace(free, axis1=1, axis2=2))
                )
        else:
            information = self.evaluate(parameters, np.ones((members, n), dtype=bool))[2]
            for at, shape in enumerate(self.family.shapes, self.rank):
                free[np.isin(parameters[:, at], (shape.lower, shape.upper)), at, at] = 0
        roots, vectors = np.linalg.eigh(np.nan_to_num(restricted(information, free)))
        floor = 1e-15 * roots.max(axis=1, keepdims=True, initial=0)
        return np.asarray(
            free @ vectors * (scale[:, None] / np.sqrt(np.maximum(roots, floor)))[:, None, :]
        )

    def cold_start(self, weights: Floats) -> Floats:
        """The best of the family's special cases, or else of two rough guesses."""
        starts = []
        for simpler in self.family.simpler:
            fit = replace(self, family=simpler).solve(weights)[0]
            nuisance, eta = fit[:, self.rank :], self.predictor(fit)
            shapes = self.family.shapes_from(simpler, nuisance, self.y, eta, weights)
            starts.append(np.hstack([fit[:, : self.rank], shapes]))
        if not starts:
            starts = [self._rough(guess, weights) for guess in self._guesses()]
        if len(starts) == 1:
            return starts[0]
        values = np.array([self.value(start, weights) for start in starts])
        best = np.nan_to_num(values, nan=-np.inf).argmax(axis=0)
        return np.asarray(np.array(starts)[best, np.arange(len(weights))])

    def _guesses(self) -> list[Floats]:
        """A constant mean, which any link can reach, and a mean near each observation."""
        level = replace(self.y, values=np.full(len(self.offset), self.y.values.mean()))
        constant = self.family.rough_predictor(level).mean() - self.offset.mean()
        near = self.family.rough_predictor(self.y) - self.offset
        return [constant * self.matrix.sum(axis=0), near @ self.matrix]

    def _rough(self, coordinates: Floats, weights: Floats) -> Floats:
        theta = self.projections(len(weights))[:, : self.rank, : self.rank] @ coordinates
        return np.hstack([theta, self.family.rough_shapes(self.y, self.predictor(theta), weights)])

    def value(self, parameters: Floats, weights: Floats) -> Floats:
        eta, shapes = self.predictor(parameters), parameters[:, self.rank :]
        if self.family.has_dispersion:
            return total(self.family.derivatives(self.y, eta, shapes).value, weights)
        return total(self.family.logpdf(self.y, eta, shapes), weights)


def restricted(information: Floats, free: Floats) -> Floats:
    """Curvature within a subspace, and of like size across it so that it can be inverted."""
    size = np.abs(np.trace(information, axis1=1, axis2=2))[:, None, None] / max(free.shape[1], 1)
    return np.asarray(free @ information @ free + size * (np.eye(free.shape[1]) - free))


def row_blocks(rows: int, members: int) -> list[slice]:
    step = max(_BLOCK_CELLS // max(members, 4), 256)
    return [slice(first, first + step) for first in range(0, rows, step)]


def summed(
    derivatives: Derivatives, matrix: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """`matrix` is shared by all members, or has a first axis for them."""
    value, first, second = derivatives
    gradient, rank = (
        gradient_of([_weighted(part, weights) for part in first], matrix),
        matrix.shape[-1],
    )
    information = weighted_grams(matrix, -_weighted(second[0][0], weights))
    if len(first) > 1:
        information = np.pad(information, [(0, 0), (0, len(first) - 1), (0, len(first) - 1)])
    for at, row in enumerate(second[1:], rank):
        crossed = -gradient_of([_weighted(part, weights) for part in row], matrix)
        information[:, at, : at + 1] = information[:, : at + 1, at] = crossed
    return total(value, weights), gradient, information


def gradient_of(scores: list[Floats], matrix: Floats) -> Floats:
    along = scores[0] @ matrix if matrix.ndim == 2 else (scores[0][:, None, :] @ matrix)[:, 0]
    return (
        np.column_stack([along, *(part.sum(axis=1) for part in scores[1:])])
        if scores[1:]
        else along
    )


def _weighted(values: Floats, weights: Floats) -> Floats:
    product = values * weights
    return product if np.isfinite(product.sum()) else np.where(weights > 0, product, 0)
