"""Training sets as the full data less their held-out rows, solved from the full fit.

No weight matrix is formed, and the basis is rotated a cache-sized block at a time.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.families.family import Family
from nbselect.formula.response import Response
from nbselect.linalg.basis import Basis
from nbselect.linalg.holdouts import Holdouts
from nbselect.solvers.chord import refine
from nbselect.solvers.likelihood import gradient_of, row_blocks, summed
from nbselect.solvers.newton import NewtonOptions


@dataclass(frozen=True, eq=False)
class Mle:
    """A fit to all rows, with the value, gradient and negated Hessian there."""

    family: Family
    y: Response
    basis: Basis
    offset: Floats
    options: NewtonOptions
    parameters: Floats
    value: Floats
    gradient: Floats
    information: Floats

    def without(self, holdouts: Holdouts) -> tuple[Floats, Bools]:
        """The fit of each training set, and which of them this shortcut could settle."""
        rank, depth, space = self.basis.rank, self.basis.depth, self.basis.space
        rotation, q, held = (
            self.basis.rotation[:depth],
            space.q[:, :depth],
            space.held(holdouts)[..., :depth],
        )
        y, offset = self.y.take(holdouts.rows), self.offset[holdouts.rows]

        def score(parameters: Floats, members: Ints) -> Floats:
            theta, shapes = parameters[:, :rank] @ rotation.T, parameters[:, rank:]
            gradient = np.zeros((len(members), theta.shape[1] + shapes.shape[1]))
            for rows in row_blocks(len(q), len(members)):
                eta = theta @ q[rows].T
                eta += self.offset[rows]
                gradient += gradient_of(self.family.scores(self.y.take(rows), eta, shapes), q[rows])
            for across in row_blocks(held.shape[1], len(members)):
                part = members if len(members) < len(holdouts) else slice(None), across
                eta = (held[part] @ theta[..., None])[..., 0] + offset[part]
                scores = self.family.scores(y.take(part), eta, shapes)
                gradient -= gradient_of([s * holdouts.valid[part] for s in scores], held[part])
            return np.hstack(
                [gradient[:, : len(rotation)] @ rotation, gradient[:, len(rotation) :]]
            )

        shapes, lost = np.tile(self.parameters[rank:], (len(holdouts), 1)), []
        for across in row_blocks(held.shape[1], len(holdouts)):
            part = slice(None), across
            matrix = self.basis.rotated(held[part])
            eta = matrix @ self.parameters[:rank] + offset[part]
            lost.append(
                summed(
                    self.family.derivatives(y.take(part), eta, shapes), matrix, holdouts.valid[part]
                )
            )
        _, gradient, information = (reduce(np.add, each) for each in zip(*lost, strict=True))
        size = len(q) * float(np.mean(self.options.unit(self.value)))
        found, converged = refine(
            score, self.parameters, self.gradient - gradient, self.information - information, size
        )
        if self.options.lower is not None:
            converged &= ((found > self.options.lower) & (found < self.options.upper)).all(axis=1)
        return found, converged
