"""How much a fit owes to each row, or to each group of rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect.linalg.basis import Basis

# A group that holds all but this share of the information on a direction is its only source.
_ALONE = 1e-9


@dataclass(frozen=True, eq=False)
class Influence:
    """A fit as the weighted least-squares problem that it is near its maximum."""

    basis: Basis
    residuals: Floats
    """Each row's score by the predictor, over the root of its weight."""
    weights: Floats
    """Each row's information on the predictor."""
    shape_scores: Sequence[Floats] = ()

    def _factors(self) -> tuple[Floats, Floats]:
        """Q and R of the basis, with each row scaled by the root of its weight."""
        own = self.basis.space.root_weights
        roots = np.sqrt(self.weights) / (1 if own is None else own)
        if np.abs(roots - 1).max() < 1e-14:
            return self.basis.matrix(), np.eye(self.basis.rank)
        q, r = np.linalg.qr(self.basis.matrix() * roots[:, None])
        return q, r

    def leverage(self) -> Floats:
        return np.asarray(np.clip((self._factors()[0] ** 2).sum(axis=1), 0, 1))

    def deletion_steps(self, groups: Ints, root: Floats) -> Floats:
        """One Newton step from the fit for each group left out; exact for a linear model.

        root @ root.T is the inverse of the information.
        """
        q, r = self._factors()
        scores = [_least_squares_steps(q, self.residuals, groups) @ r]
        scores += [np.bincount(groups, by_row)[:, None] for by_row in self.shape_scores]
        return np.asarray(-np.hstack(scores) @ root @ root.T)


def lone_directions(orthonormal: Floats, groups: Ints) -> tuple[Floats, Ints]:
    """What only one group's rows determine, such as a level seen nowhere else.

    Gives the directions as columns, and the group of each.
    """
    leverage = np.bincount(groups, np.einsum("ij,ij->i", orthonormal, orthonormal))
    found = [np.zeros((0, orthonormal.shape[1]))]
    owners = [np.zeros(0, dtype=np.intp)]
    for members, rows in _by_size(groups, np.flatnonzero(leverage > 1 - _ALONE)):
        _, sizes, directions = np.linalg.svd(orthonormal[rows], full_matrices=False)
        found.append(directions[sizes**2 > 1 - _ALONE])
        owners.append(members[np.nonzero(sizes**2 > 1 - _ALONE)[0]])
    return np.vstack(found).T, np.concatenate(owners)


def _least_squares_steps(orthonormal: Floats, residuals: Floats, groups: Ints) -> Floats:
    """(I - Z'Z)^+ Z'e for each group's rows Z: what least squares owes to that group."""
    steps = np.zeros((groups.max() + 1, orthonormal.shape[1]))
    for members, rows in _by_size(groups, np.arange(len(steps))):
        left, sizes, right = np.linalg.svd(orthonormal[rows], full_matrices=False)
        gains = np.where(sizes**2 > 1 - _ALONE, 0, sizes / (1 - sizes**2))
        steps[members] = ((residuals[rows][:, None] @ left * gains[:, None]) @ right)[:, 0]
    return steps


def _by_size(groups: Ints, chosen: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Batches of equally large groups, with their rows shaped (groups, size)."""
    if not len(chosen):
        return
    sizes = np.bincount(groups)
    order = np.argsort(groups, kind="stable")
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[chosen]):
        members = chosen[sizes[chosen] == size]
        yield members, order[starts[members, None] + np.arange(size)]
