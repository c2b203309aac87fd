"""Separation: outcomes that are fitted with certainty as some coefficients run to infinity.

The rows that stay uncertain then span less than the design does (Albert and Anderson, 1984).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.phrases import listing
from nbselect.families.family import Family
from nbselect.formula.design import Design
from nbselect.formula.response import Response
from nbselect.linalg.basis import Basis
from nbselect.linalg.grams import is_weak
from nbselect.models.regression.parts import HeldRows
from nbselect.models.results.refits import HeldOut
from nbselect.solvers.likelihood import Likelihood

# A row whose outcome gets a log probability above this is fitted with certainty.
_CERTAIN = -1e-5


@dataclass(frozen=True, eq=False)
class Separation:
    design: Design
    basis: Basis
    uncertain: Basis
    """Of the fitted rows that are not fitted with certainty."""

    @cached_property
    def columns(self) -> Ints:
        """Those, among the ones that are not aliased, that have no finite estimate."""
        kept = self.basis.kept
        return kept[~Basis.of(self._finite_rows()[:, kept]).determined_coefficients()]

    def directions(self) -> Floats:
        """As columns: the coordinates in `basis` that no row with a finite predictor holds."""
        rows = self.basis.coordinates(self._finite_rows())
        vectors = np.linalg.eigh(rows.T @ rows).eigenvectors
        return np.asarray(vectors[:, : self.basis.rank - self.uncertain.rank])

    @property
    def notes(self) -> list[str]:
        names = [self.design.names[column] for column in self.columns]
        return [
            f"Separation: some outcomes are fitted perfectly, and {listing(names)} "
            f"{'has' if len(names) == 1 else 'have'} no finite estimate."
        ]

    def take_limit(self, result: HeldOut, member: int, held: HeldRows) -> None:
        """Where the predictor diverges away from a held-out outcome, its probability is zero."""
        result.separated[member] = True
        if result.log_density is not None:
            densities = result.log_density[member]
            diverging = ~self._determines(held)
            densities[diverging & (densities < -np.log(2))] = -np.inf

    def _determines(self, held: HeldRows) -> Bools:
        return self.uncertain.determines(held.design.matrix())

    def _finite_rows(self) -> Floats:
        matrix = self.design.matrix()
        return np.asarray(matrix[self.uncertain.determines(matrix)])


def _can_separate(family: Family, y: Response) -> bool:
    return family.can_separate and (y.discrete or y.mass_at_zero or y.events is not None)


def certain_rows(family: Family, y: Response, eta: Floats, shapes: Floats) -> Bools:
    if not _can_separate(family, y):
        return np.zeros(eta.shape, dtype=bool)
    certain = family.logpdf(y, eta, shapes) > _CERTAIN * y.weight
    if y.events is not None:
        certain &= ~y.events  # Only a censored row has a probability.
    if y.mass_at_zero:
        certain &= y.values == 0
    return np.asarray(certain)


def find_separations(
    likelihood: Likelihood, parameters: Floats, rows: Bools, design: Design, basis: Basis
) -> dict[int, Separation]:
    """By member, for fits to some `rows` in which only certain rows set some direction."""
    if not _can_separate(likelihood.family, likelihood.y):
        return {}
    at = likelihood.eta(parameters), likelihood.shapes(parameters)
    certain = certain_rows(likelihood.family, likelihood.y, *at) & rows
    suspects = np.flatnonzero(certain.any(axis=1))
    if not len(suspects):
        return {}
    others = rows[suspects] & ~certain[suspects]
    weak = is_weak(likelihood.location.gram(others))
    found = {}
    for member, kept in zip(suspects[weak], others[weak], strict=True):
        uncertain = Basis.of(design.take(np.flatnonzero(kept)).matrix())
        if uncertain.rank < basis.rank:
            found[int(member)] = Separation(design, basis, uncertain)
    return found
