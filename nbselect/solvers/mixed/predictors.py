"""Which of a family's predictors hold random effects or smooths.

Predictors are numbered as in `Derivatives`: the location is 0, and the shapes follow.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect.families.family import LOCATION, Derivatives, moved
from nbselect.linalg.random_effects import pairs
from nbselect.linalg.random_effects.layout import Layout
from nbselect.solvers.likelihood import weighted


class RandomPredictors:
    """`layout` is of the pseudo-rows of the `places`. `owners` are those of each slot's effects."""

    def __init__(self, layout: Layout, places: tuple[int, ...], owners: Sequence[Ints]) -> None:
        self.layout = layout
        self.places = places
        self.owners = owners
        self.n = layout.n // len(pairs.sets_of(places))
        self.singles = layout.of_first(self.n * len(places))
        """Of the predictors' own pseudo-rows."""
        self.is_location = places == LOCATION
        grouped = {int(place) for own in owners[: len(layout.groupings)] for place in own}
        self.grouped = tuple(sorted(grouped)) or LOCATION
        """Those with random effects, over which a prediction is integrated."""

    @property
    def parameter_owners(self) -> Ints:
        slots = zip(self.owners, self.layout.slots, strict=True)
        return np.concatenate([own[slot.free[0]] for own, slot in slots])

    def on_rows(self, values: Floats) -> Floats:
        """The reverse of `pairs.spread`."""
        return reduce(np.add, np.split(values[: self.singles.n], len(self.places)))

    def matvec(self, effects: Floats) -> list[Floats]:
        """How far the effects move each predictor."""
        moves, n = self.singles.matvec(effects), self.n
        return [moves[:, at * n : (at + 1) * n] for at in range(len(self.places))]

    def at(self, eta: Floats, shapes: Floats, effects: Floats) -> tuple[Floats, Floats]:
        """The family's arguments with these effects."""
        if not self.is_location:
            return moved(eta, shapes, self.places, self.matvec(effects))
        moves = self.singles.matvec(effects)
        moves += eta
        return moves, shapes

    def rmatvec(self, values: Sequence[Floats], counts: Floats) -> Floats:
        """Z'v, from the values of all the family's predictors."""
        runs = [weighted(values[place], counts) for place in self.places]
        return self.singles.rmatvec(pairs.side_by_side(runs))

    def weights(self, derivatives: Derivatives, counts: Floats) -> Floats:
        return pairs.weights(lambda a, b: -weighted(derivatives.bend(a, b), counts), self.places)

    def safe_weights(self, derivatives: Derivatives, counts: Floats) -> Floats:
        """Of a W that is positive definite, for where the likelihood bends the wrong way."""
        return pairs.weights(
            lambda a, b: _safe(weighted(derivatives.bend(a, b), counts)) * (a == b), self.places
        )

    def crossed(self, derivatives: Derivatives, other: int, counts: Floats) -> Floats:
        """W between each of them and another predictor, on the `singles`."""
        runs = [-weighted(derivatives.bend(place, other), counts) for place in self.places]
        return pairs.side_by_side(runs)

    def covariances(self, forms: Floats) -> Floats:
        return pairs.covariances(forms, len(self.places))

    def grouped_covariances(self, forms: Floats) -> Floats:
        if self.grouped == self.places:
            return self.covariances(forms)
        # Without any groupings, the forms are all zero.
        at = np.searchsorted(self.places, self.grouped)
        return np.asarray(self.covariances(forms)[np.ix_(at, at)])


def _safe(bends: Floats) -> Floats:
    return np.maximum(-bends, 0.1 * bends)
