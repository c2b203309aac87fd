"""All the designs of a regression: the location's, and those of its shapes."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nbselect._utils.arrays import Bools, Floats
from nbselect.families.family import Family
from nbselect.formula.design import Design
from nbselect.formula.response import Response
from nbselect.linalg.basis import Basis
from nbselect.models.shapes import Shapes, Sides, of_class


class HeldRows(NamedTuple):
    """Rows to predict, in the designs of a fit."""

    design: Design
    sides: Sides
    response: Response


@dataclass(frozen=True, eq=False)
class Parts:
    """Parameters are the coordinates in `basis`, then those of the shapes."""

    family: Family
    design: Design
    basis: Basis
    shapes: Shapes

    @cached_property
    def designs(self) -> dict[str, Design]:
        """By the name of their part, and with the names that users see."""
        name = self.family.location_name
        return {name: of_class(self.design, name)} | self.shapes.designs

    @property
    def names(self) -> list[str]:
        return [name for design in self.designs.values() for name in design.names]

    @property
    def terms(self) -> list[str]:
        return [term for design in self.designs.values() for term in design.terms]

    @cached_property
    def to_coefficients(self) -> Floats:
        """Shaped (coefficients, parameters), with rows of zeros for aliased columns."""
        rank, others = self.basis.rank, self.shapes.to_coefficients
        location = self.basis.coefficients(np.eye(rank, rank + others.shape[1]).T).T
        return np.vstack([location, np.hstack([np.zeros((len(others), rank)), others])])

    def coefficients(self, theta: Floats, nuisance: Floats) -> Floats:
        """With zero for aliased columns."""
        own = self.basis.coefficients(theta)
        if not self.shapes.have_designs:
            return own
        return np.concatenate([own, nuisance @ self.shapes.to_coefficients.T], axis=-1)

    @property
    def aliased(self) -> Bools:
        if self.shapes.have_designs:
            return np.asarray(~self.to_coefficients.any(axis=1))
        aliased = np.zeros(len(self.design.names), dtype=bool)
        aliased[self.basis.dropped] = True
        return aliased

    @property
    def determined(self) -> Bools:
        """The coefficients that no aliased column is confounded with."""
        return np.append(self.basis.determined_coefficients(), self.shapes.determined_coefficients)

    def at(self, rows: HeldRows, parameters: Floats) -> tuple[Floats, Floats]:
        """The `eta` and `nuisance` of other rows, for a batch of fits."""
        rank = self.basis.rank
        eta = parameters[:, :rank] @ self.basis.coordinates(rows.design.matrix()).T
        shapes = self.shapes.on(rows.sides, rows.design).values(parameters[:, rank:])
        return eta + rows.design.offset, shapes

    def determine(self, rows: HeldRows) -> Bools:
        """Which other rows have a prediction that hinges on no aliased column."""
        known = self.shapes.on(rows.sides, rows.design).known
        return np.asarray(self.basis.determines(rows.design.matrix()) & known)
