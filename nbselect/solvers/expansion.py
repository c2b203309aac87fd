"""A log-likelihood as its cubic Taylor polynomial about the maximum.

Leaving out a few of many rows moves a fit by a small part of a standard error. The polynomial then
gives the whole data's score there at a cost that does not grow with the rows, and the fourth
derivatives say for which fits that is exact enough.
"""

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.batching import batches
from nbselect.solvers.chord import TOLERANCE, refine
from nbselect.solvers.climbing import options_for
from nbselect.solvers.likelihood import Likelihood
from nbselect.solvers.solution import Solution, Stop

_STEP = 0.1  # In standard errors.


def pays(rows: int, held: int, parameters: int) -> bool:
    """It takes two Hessians a parameter, and spares each training set two scores."""
    return rows >= held * (200 + 5 * parameters**2)


class Expansion:
    """Over coordinates z, with parameters = mle + root z, in which the information is I.

    It does not move along the columns of `flat`, nor move a shape that is on a bound.
    """

    def __init__(self, likelihood: Likelihood, mle: Floats, flat: Floats) -> None:
        self._mle = mle
        self._options = options = options_for(likelihood)
        self._size = likelihood.n / (10 if likelihood.shapes_vary else 1)
        everyone = np.ones((1, likelihood.n), dtype=bool)
        _, (self._score,), (information,) = likelihood.evaluate(mle[None], everyone)
        self._inward = np.zeros(len(mle))
        if options.lower is not None:
            self._inward = 1.0 * (mle == options.lower) - (mle == options.upper)
        fixed = np.hstack([flat, np.eye(len(mle))[:, self._inward != 0]])
        free = (
            np.linalg.qr(fixed, mode="complete").Q[:, fixed.shape[1] :]
            * (self._inward == 0)[:, None]
        )
        scale = np.sqrt(np.abs(np.einsum("ik,ij,jk->k", free, information, free)))
        free = free / scale
        sizes, vectors = np.linalg.eigh(np.nan_to_num(free.T @ information @ free))
        self._root = root = free @ vectors / np.sqrt(sizes)
        moved = mle + _STEP * np.vstack([root.T, -root.T])
        parts = [
            likelihood.evaluate(moved[some], everyone.repeat(len(some), axis=0)).information @ root
            for some in batches(np.arange(len(moved)), len(mle) ** 2)
        ]
        above, below = np.split(np.concatenate(parts), 2)
        self._bend = information @ root
        self._twist = (above - below) / (2 * _STEP)
        fourth = root.T @ (above + below - 2 * self._bend) / _STEP**2
        self._roughness = float(np.linalg.norm(fourth, axis=(1, 2)).sum())

    @property
    def is_usable(self) -> bool:
        return bool(np.isfinite(self._roughness))

    def _falls(self, z: Floats) -> tuple[Floats, Floats]:
        """Of the score by all the parameters: the linear term, and the quadratic one."""
        turned = (z @ self._twist.reshape(len(self._twist), -1)).reshape(len(z), -1, z.shape[1])
        return z @ self._bend.T, (turned @ z[..., None])[..., 0] / 2

    def without(self, held: Likelihood, valid: Bools) -> tuple[Solution, Floats]:
        """The fits that it can settle, and how far the whole log-likelihood rises at each.

        `held` has each member's held-out rows; `valid` is false on its padding.
        """
        root = self._root

        def training_score(z: Floats, members: Ints) -> Floats:
            left_out = held if len(members) == len(valid) else held.take(members)
            lost = left_out.score(self._mle + z @ root.T, valid[members])
            return np.asarray(self._score - sum(self._falls(z)) - lost)

        lost = held.evaluate(np.tile(self._mle, (len(valid), 1)), valid)
        found = refine(
            lambda z, members: training_score(z, members) @ root,
            np.zeros(root.shape[1]),
            (self._score - lost.score) @ root,
            np.eye(root.shape[1]) - root.T @ lost.information @ root,
            self._size,
        )
        z, shift = found.parameters, found.parameters @ root.T
        solution = Solution(self._mle + shift, found.stop)
        error = self._roughness * np.linalg.norm(z, axis=1) ** 3 / 6
        trusted = error**2 <= TOLERANCE * self._size
        if (lower := self._options.lower) is not None:
            inside = (solution.parameters > lower) & (solution.parameters < self._options.upper)
            trusted &= inside[:, self._inward == 0].all(axis=1)
        if self._inward.any():
            trusted &= (training_score(z, np.arange(len(z))) * self._inward <= 0).all(axis=1)
        solution.stop[~trusted] = Stop.ABANDONED
        linear, quadratic = self._falls(z)
        return solution, ((self._score - linear / 2 - quadratic / 3) * shift).sum(axis=1)
