"""The sampling error of a fit's parameters: from the model, or from leaving out each group."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints

# A group that holds all but this share of the information on a direction is its only source.
_ALONE = 1e-9
_ORTHOGONAL = 1e-6


@dataclass(frozen=True, eq=False)
class Covariance:
    """Of the coordinates in a model's basis, then of any shapes."""

    root: Floats
    """root @ root.T is the covariance. A batch of fits adds a first axis."""
    df: Floats | float = np.inf
    """Of the t distribution."""
    clustered: bool = False
    lone: Floats | None = None
    """Columns are directions that one group alone determines, so their error is unknown."""

    @classmethod
    def of_jackknife(cls, shifts: Floats, lone: Floats) -> "Covariance":
        """CV3 of MacKinnon, Nielsen and Webb (2023): (G - 1)/G times the shifts' cross-products.

        A row of `shifts` is how the parameters move when one group is left out.
        """
        count = len(shifts)
        root = np.asarray(np.linalg.qr(shifts, mode="r")).T * np.sqrt((count - 1) / count)
        return cls(root, count - 1, True, lone)

    def of(self, gradient: Floats) -> Floats:
        """A root for some linear functions of the first parameters, with NaN where unknown."""
        root = gradient @ self.root[..., : gradient.shape[1], :]
        if self.lone is not None:
            root[..., hinging(gradient[:, : len(self.lone)], self.lone), :] = np.nan
        return root


def hinging(gradient: Floats, directions: Floats) -> Bools:
    """Which linear functions change along any of some directions."""
    along = np.abs(gradient @ directions) / np.linalg.norm(directions, axis=0)
    return np.asarray((along > _ORTHOGONAL * np.linalg.norm(gradient, axis=1)[:, None]).any(axis=1))


def lone_directions(orthonormal: Floats, groups: Ints) -> tuple[Floats, Ints]:
    """What only one group's rows determine, such as a level seen nowhere else.

    Gives the directions as columns, and the group of each.
    """
    leverage = np.bincount(groups, np.einsum("ij,ij->i", orthonormal, orthonormal))
    found, owners = [np.zeros((0, orthonormal.shape[1]))], [np.zeros(0, dtype=np.intp)]
    for members, rows in _by_size(groups, np.flatnonzero(leverage > 1 - _ALONE)):
        _, sizes, directions = np.linalg.svd(orthonormal[rows], full_matrices=False)
        found.append(directions[sizes**2 > 1 - _ALONE])
        owners.append(members[np.nonzero(sizes**2 > 1 - _ALONE)[0]])
    return np.vstack(found).T, np.concatenate(owners)


def deletion_steps(orthonormal: Floats, residuals: Floats, groups: Ints) -> Floats:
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
    sizes, order = np.bincount(groups), np.argsort(groups, kind="stable")
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[chosen]):
        members = chosen[sizes[chosen] == size]
        yield members, order[starts[members, None] + np.arange(size)]
