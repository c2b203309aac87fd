"""What the search needs of a marginal likelihood, and what it gives back."""

from dataclasses import dataclass
from typing import Protocol, Self

from nbselect._utils.arrays import Floats, Ints
from nbselect.linalg.random_effects.elimination import Elimination
from nbselect.solvers.newton import Evaluation, NewtonOptions

OPTIONS = NewtonOptions(tolerance=1e-7, good_enough=1e-5)


@dataclass(frozen=True, eq=False)
class Conditional:
    """A batch of fits, and the effects' distribution given the data."""

    parameters: Floats
    loglik: Floats
    coefficients: Floats
    """Of the location and then of the shapes; a linear model's last is its variance."""
    spherical: Floats
    """The modes of u, shaped (effects, members)."""
    effects: Floats
    elimination: Elimination
    scale: Floats
    """What multiplies the elimination's covariances: a linear model's variance, or one."""
    by_coefficients: Floats
    """How the effects fall as each of the first coefficients rises: those of the location, or all
    if a shape has effects."""
    information: Floats
    """Of those coefficients times `scale`, were the other parameters known."""
    whole_information: Floats | None = None
    """The same of all the coefficients, unless the model is linear."""


class Problem(Protocol):
    """One marginal likelihood for each member of a batch."""

    @property
    def options(self) -> NewtonOptions: ...

    def evaluate(self, parameters: Floats, members: Ints) -> Evaluation:
        """The information is only approximate."""

    def conditional(self, parameters: Floats) -> Conditional: ...

    def of(self, members: Ints) -> Self:
        """Some members, in any order and any number of times."""
