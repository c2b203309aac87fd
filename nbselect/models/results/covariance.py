"""The sampling error of a fit's parameters: from the model, or from leaving out each group."""

from dataclasses import dataclass

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints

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
            root[..., hinging(gradient, self.lone), :] = np.nan
        return root

    def variances(self, gradient: Floats) -> Floats:
        """Of the same functions."""
        if self.root.ndim == 3:
            first = slice(gradient.shape[1])
            return np.maximum(self.between(gradient, first, gradient, first), 0)
        root = self.of(gradient)
        return np.asarray(np.einsum("ij,ij->i", root, root))

    def between(
        self, left: Floats, of_left: slice | Ints, right: Floats, of_right: slice | Ints
    ) -> Floats:
        """Of two linear functions of some parameters, row by row, shaped (fits, rows)."""
        root = self.root if self.root.ndim == 3 else self.root[None]
        block = root[:, of_left] @ root[:, of_right].mT
        if len(left) == 1:
            return np.asarray((left @ block)[:, 0] @ right.T)
        if len(right) == 1:
            return self.between(right, of_right, left, of_left)
        if len(root) <= right.shape[1]:
            return np.asarray(np.einsum("...i,...i->...", left @ block, right))
        # For many fits, one product of matrices does it all.
        pairs = left[:, :, None] * right[:, None]
        return np.asarray(block.reshape(len(root), -1) @ pairs.reshape(len(pairs), -1).T)


def hinging(gradient: Floats, directions: Floats) -> Bools:
    """Which linear functions change along any of some directions.

    Either may cover only the first parameters.
    """
    common = min(gradient.shape[1], len(directions))
    along = np.abs(gradient[:, :common] @ directions[:common]) / np.linalg.norm(directions, axis=0)
    return np.asarray((along > _ORTHOGONAL * np.linalg.norm(gradient, axis=1)[:, None]).any(axis=1))
