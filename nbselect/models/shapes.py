"""The predictors of a family's nuisance parameters: each is a constant, or has a design.

Their coordinates lie end to end. A constant's is its value, and a design's are in an orthonormal
basis of its own. Only those with a design have coefficients that users see.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.data.table import Table
from nbselect.families.family import Family, stack, unstack
from nbselect.formula.design import INTERCEPT, Design, constant
from nbselect.formula.groupings import RandomEffects
from nbselect.formula.parts import marked
from nbselect.linalg.basis import Basis
from nbselect.linalg.blocks import Block, Dense, Predictor, consecutive
from nbselect.linalg.holdouts import Holdouts
from nbselect.models.results.prediction import scatter
from nbselect.models.results.resamples import Draw

Sides = tuple[Design | None, ...]
"""One for each of a family's shapes, or empty if all are constant."""


def take_sides(sides: Sides, rows: Ints) -> Sides:
    return tuple(side and side.take(rows) for side in sides)


def drawn_sides(sides: Sides, draw: Draw) -> Sides:
    return tuple(side and draw.of(side) for side in sides)


def are_mixed(sides: Sides) -> bool:
    return any(side and side.is_mixed for side in sides)


def relearned_sides(sides: Sides, training: Ints) -> Sides:
    return tuple(side.relearn(training) if side and side.relearn else side for side in sides)


@dataclass(frozen=True, eq=False)
class ShapeRows:
    """The nuisance parameters of some rows, as linear functions of their coordinates."""

    gradients: Sequence[Floats]
    """For each, shaped (rows, its coordinates), or (1, 1) if it is constant."""
    offsets: Sequence[Floats | float]
    known: Bools | bool = True
    """False for rows that lack a predictor, or hinge on an aliased column."""
    vary: bool = False

    @property
    def spans(self) -> list[slice]:
        return consecutive([gradient.shape[1] for gradient in self.gradients])

    def values(self, coordinates: Floats) -> Floats:
        """The `nuisance` that a family takes, for a batch of fits."""
        if not self.vary:
            return coordinates
        parts = zip(self.spans, self.gradients, self.offsets, strict=True)
        return stack(
            [coordinates[:, span] @ gradient.T + offset for span, gradient, offset in parts]
        )

    def take(self, rows: Bools) -> "ShapeRows":
        if not self.vary or rows.all():
            return self
        return ShapeRows(
            [
                gradient[rows] if np.ndim(offset) else gradient
                for gradient, offset in zip(self.gradients, self.offsets, strict=True)
            ],
            [offset[rows] if isinstance(offset, np.ndarray) else offset for offset in self.offsets],
            np.broadcast_to(self.known, len(rows))[rows],
            True,
        )


class Shapes:
    """A shape that `shares_design` gets the columns and basis of the `location`."""

    def __init__(
        self, family: Family, sides: Sides = (), location: tuple[Design, Basis] | None = None
    ) -> None:
        self._family = family
        self._parameters = family.nuisance_parameters
        self.sides = sides
        self._designs = self._completed(sides, location and location[0])
        self.bases = [
            location[1] if location and parameter.shares_design else _basis(design)
            for parameter, design in zip(self._parameters, self._designs, strict=True)
        ]
        """None for a constant, even if it is the formula `~ 1`."""
        self.spans = consecutive([basis.rank if basis else 1 for basis in self.bases])
        self.size = self.spans[-1].stop if self.spans else 0
        self.vary = any(self.bases)
        self.have_designs = any(self._designs)

    def _completed(self, sides: Sides, location: Design | None) -> list[Design | None]:
        return [
            replace(location, offset=constant(0.0, len(location.offset)))
            if location and parameter.shares_design
            else side
            for parameter, side in zip(
                self._parameters, sides or [None] * len(self._parameters), strict=True
            )
        ]

    @cached_property
    def designs(self) -> dict[str, Design]:
        """By the name of their part, and with the names that users see."""
        return dict(self._named(at, own) for at, own in enumerate(self._designs) if own)

    def _named(self, index: int, design: Design) -> tuple[str, Design]:
        parameter = self._parameters[index]
        if parameter.shares_design:
            return parameter.name, of_class(design, parameter.name)
        part = "dispersion" if index == 0 and self._family.takes_dispersion else parameter.name
        return part, marked(design, part)

    def design_at(self, place: int, location: Design) -> Design:
        """That of the predictor at a place, with the terms that users see."""
        design = self._designs[place - 1] if place else None
        return self._named(place - 1, design)[1] if design else location

    def joined(self, location: Design, sides: Sides) -> Design:
        """The location's design, with the random effects and smooths of every predictor."""
        name = self._family.location_name
        if not (name or are_mixed(sides)):
            return location
        random, smooths = list(location.random), list(of_class(location, name).smooths)
        for index, design in enumerate(self._completed(sides, location)):
            if design:
                _, own = self._named(index, design)
                smooths += [replace(smooth, predictor=index + 1) for smooth in own.smooths]
                if not name:
                    random += [replace(term, predictors=(index + 1,)) for term in own.random]
        if name:
            classes = [name, *(parameter.name for parameter in self._parameters)]
            random = [_of_classes(term, classes) for term in random]
        return replace(location, random=tuple(random), smooths=tuple(smooths))

    @property
    def learn(self) -> bool:
        return any(side and side.relearn for side in self.sides)

    def predictors(
        self, location: Block | None = None, rows: Ints | None = None
    ) -> dict[str, Predictor]:
        """Of those that vary, by name. `rows` may give each member its own.

        Shapes that share the location's design also share its block, on those rows.
        """
        found = {}
        for parameter, gradient, offset, basis in zip(
            self._parameters, self.fitted.gradients, self.fitted.offsets, self.bases, strict=True
        ):
            if location and parameter.shares_design:
                found[parameter.name] = Predictor((location,), orthonormal=rows is None)
            elif basis:
                whole = Predictor.of_basis(Dense(gradient), np.asarray(offset))
                found[parameter.name] = whole if rows is None else whole.take(rows)
        return found

    def weak(self, holdouts: Holdouts) -> Bools:
        """The training sets that nearly lose a direction of some design."""
        weak = np.zeros(len(holdouts), dtype=bool)
        for basis in self.own_bases:
            weak |= basis.without(holdouts).weak
        return weak

    @property
    def own_bases(self) -> list[Basis]:
        pairs = zip(self._parameters, self.bases, strict=True)
        return [basis for parameter, basis in pairs if basis and not parameter.shares_design]

    # On rows.

    @cached_property
    def fitted(self) -> ShapeRows:
        pairs = list(zip(self._designs, self.bases, strict=True))
        matrices = {basis: basis.matrix() for basis in set(self.bases) if basis}
        return ShapeRows(
            [matrices[basis] if basis else np.ones((1, 1)) for basis in self.bases],
            [design.offset if design and basis else 0.0 for design, basis in pairs],
            vary=self.vary,
        )

    def on(self, sides: Sides, location: Design) -> ShapeRows:
        """Other rows of the same designs."""
        everyone = np.ones(len(location.offset), dtype=bool)
        return self._rows([(d, everyone) if d else None for d in self._completed(sides, location)])

    def of_table(self, table: Table) -> ShapeRows:
        """All the rows of new data."""
        return self._rows(self._replayed(table))

    def _replayed(self, table: Table) -> list[tuple[Design, Bools] | None]:
        replayed: list[tuple[Design, Bools] | None] = []
        for parameter, design, basis in zip(
            self._parameters, self._designs, self.bases, strict=True
        ):
            new = design.replay(table) if design and basis else None
            if new and parameter.shares_design:
                new = replace(new[0], offset=0 * new[0].offset), new[1]
            replayed.append(new)
        return replayed

    def _rows(self, designs: Sequence[tuple[Design, Bools] | None]) -> ShapeRows:
        if not self.vary:
            return self.fitted
        gradients, offsets = list(self.fitted.gradients), list(self.fitted.offsets)
        known: Bools | bool = True
        for index, (basis, new) in enumerate(zip(self.bases, designs, strict=True)):
            if basis and new:
                design, complete = new
                matrix = design.matrix()
                gradients[index] = scatter(basis.coordinates(matrix).T, complete).T
                offsets[index] = scatter(design.offset, complete)
                known = known & (scatter(basis.determines(matrix), complete) == 1)
        return ShapeRows(gradients, offsets, known, True)

    # As coefficients and constants.

    @cached_property
    def to_coefficients(self) -> Floats:
        """Shaped (coefficients, coordinates), with rows of zeros for aliased columns."""
        blocks = [np.zeros((0, self.size))]
        for design, basis, span in zip(self._designs, self.bases, self.spans, strict=True):
            if design:
                own = np.eye(self.size)[span].T
                blocks.append((basis.coefficients(own) if basis else own).T)
        return np.vstack(blocks)

    @property
    def determined_coefficients(self) -> Bools:
        parts = [
            basis.determined_coefficients() if basis else [True]
            for design, basis in zip(self._designs, self.bases, strict=True)
            if design
        ]
        return np.concatenate([np.zeros(0), *parts]).astype(bool)

    def constants(self, coordinates: Floats) -> Floats:
        """One value for each parameter along the last axis; zero for those that vary."""
        if not self.vary:
            return coordinates
        values = np.zeros((*coordinates.shape[:-1], len(self.bases)))
        for index, (basis, span) in enumerate(zip(self.bases, self.spans, strict=True)):
            if not basis:
                values[..., index] = coordinates[..., span.start]
        return values

    def named(self, coordinates: Floats) -> dict[str, float]:
        """The constant ones, as users know them."""
        varying = {p.name for p, basis in zip(self._parameters, self.bases, strict=True) if basis}
        named = self._family.named(self.constants(coordinates))
        return {name: value for name, value in named.items() if name not in varying}

    def _by_parameter(self, coefficients: Floats) -> list[Floats]:
        spans = consecutive([len(design.names) if design else 0 for design in self._designs])
        return [coefficients[:, span] for span in spans]

    def coordinates(self, coefficients: Floats, constants: Floats) -> Floats:
        """Of a batch of refits, from their coefficients and constants."""
        if not self.vary:
            return constants
        parts = [
            np.linalg.solve(basis.to_coefficients, own[:, basis.kept].T).T if basis else value
            for basis, own, value in zip(
                self.bases, self._by_parameter(coefficients), constants.T[..., None], strict=True
            )
        ]
        return np.hstack(parts)

    def of_refits(self, table: Table, coefficients: Floats, constants: Floats) -> Floats:
        """The `nuisance` of new rows, under a batch of refits."""
        if not self.vary:
            return constants
        parts = zip(
            self._replayed(table),
            self._by_parameter(coefficients),
            constants.T[..., None],
            strict=True,
        )
        return stack([refitted_predictor(*new, own) if new else value for new, own, value in parts])

    def started_from(self, other: "Shapes", nuisance: Floats) -> Floats:
        """The coordinates that come nearest to a fit of the same family with other designs."""
        values = unstack(other.fitted.values(nuisance[None]))
        parts = [
            basis.project(value[0] - design.offset) if design and basis else [value.mean()]
            for design, basis, value in zip(self._designs, self.bases, values, strict=True)
        ]
        return np.concatenate([np.zeros(0), *parts])


def of_class(design: Design, name: str) -> Design:
    """Columns that several predictors share are named as in nnet, and keep their terms."""
    if not name:
        return design
    smooths = tuple(replace(smooth, prefix=f"{name}:") for smooth in design.smooths)
    return replace(design, names=[f"{name}:{column}" for column in design.names], smooths=smooths)


def _of_classes(term: RandomEffects, classes: list[str]) -> RandomEffects:
    return replace(
        term,
        names=[f"{name}:{column}" for column in term.names for name in classes],
        values=term.values.repeat(len(classes), axis=1),
        predictors=tuple(range(len(classes))),
    )


def refitted_predictor(design: Design, complete: Bools, coefficients: Floats) -> Floats:
    """NaN where it needs a coefficient that a refit has lost."""
    matrix = design.matrix()
    eta = np.nan_to_num(coefficients) @ matrix.T + design.offset
    eta[np.isnan(coefficients) @ (matrix != 0).T] = np.nan
    return scatter(eta, complete)


def is_constant(design: Design) -> bool:
    return design.names == [INTERCEPT] and not (design.offset.any() or design.is_mixed)


def _basis(design: Design | None) -> Basis | None:
    return None if design is None or is_constant(design) else Basis.of(design.matrix())
