"""Which held-out rows a training set leaves without a prediction."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nbselect._utils.arrays import Bools, Floats
from nbselect.linalg.basis import Basis
from nbselect.linalg.holdouts import Holdouts


class WeakTrainingSet(NamedTuple):
    member: int
    basis: Basis
    """Of its own rows, and so perhaps of lower rank."""
    undetermined: Bools
    """Its held-out rows whose prediction hinges on a direction that it has lost."""


def undetermined_rows(matrix: Floats, holdouts: Holdouts, weak: Bools) -> Iterator[WeakTrainingSet]:
    """For a design or a Jacobian. Only the members that `Basis.without` finds `weak` have any."""
    for member in map(int, np.flatnonzero(weak)):
        basis = Basis.of(matrix[holdouts.training(member)])
        yield WeakTrainingSet(member, basis, ~basis.determines(matrix[holdouts.rows[member]]))
