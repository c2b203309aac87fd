"""Which of a curve's parameters the formula, and the data, can tell apart."""

import numpy as np

from nbselect._utils.arrays import Bools, Floats
from nbselect._utils.phrases import listing
from nbselect.models.nonlinear.fit import CurveFit
from nbselect.solvers.curves.neighbourhood import NO_EFFECT

# Central differences leave about 1e-10 of noise in a Jacobian.
COLLINEAR = 1e-8


class Identifiability:
    def __init__(self, fit: CurveFit) -> None:
        self._fit = fit
        self.rank = jacobian_rank(fit.jacobian)
        """At the fit."""
        self.possible = self.rank
        """The rank in general, which k counts."""
        self.jumps = np.zeros(fit.curve.size, dtype=bool)
        """Parameters that, like the place of a step, act without ever having a slope."""
        self.is_full = self.rank == fit.curve.size
        if not self.is_full:
            self.possible, self.jumps = self._in_general()
        self.runaway = self.undetermined(fit.theta[None], fit.weights[None], fit.variance)[0]

    def undetermined(self, theta: Floats, weights: Floats, variance: Floats) -> Bools:
        """For each fit, the parameters that have run to where the data no longer hold them.

        A change of their own size, made up for by the others, then leaves the likelihood alone.
        """
        fit = self._fit
        size = np.maximum(np.abs(theta), np.abs(fit.start))
        jacobian = fit.curve.linearised(theta)[1] * np.sqrt(weights / variance)[:, None]
        # A linear parameter is never lost for being small.
        norms = np.linalg.norm(jacobian, axis=2)
        size = np.where(fit.landscape.guesses.linear, np.maximum(np.abs(theta), 1 / norms), size)
        # Nor may one parameter's effect drown the others' in rounding.
        size = np.minimum(np.where(size > 0, size, 1), 1e10 / norms)
        scaled = np.nan_to_num(jacobian * size[..., None], posinf=0, neginf=0)
        directions, effects, _ = np.linalg.svd(np.asarray(np.linalg.qr(scaled.mT, mode="r")).mT)
        loose = np.ones(theta.shape, dtype=bool)
        loose[:, : effects.shape[1]] = effects < NO_EFFECT
        expected = fit.curve.size - self.possible + self.jumps.sum()
        lost = (np.abs(directions) * loose[:, None] > 0.01).any(axis=2) & ~self.jumps
        held = (theta <= fit.problem.lower) | (theta >= fit.problem.upper)
        return np.asarray(lost & ((loose.sum(axis=1) > expected) & ~held.any(axis=1))[:, None])

    def stuck(self) -> Bools:
        """Parameters on whose plateau the search ended without having found a fit."""
        fit = self._fit
        flat = np.ptp(fit.means) <= 1e-10 * np.ptp(fit.problem.y)
        if fit.at_bound.any() or (fit.converged and not flat):
            return np.zeros(fit.curve.size, dtype=bool)
        return fit.problem.without_effect(fit.theta, fit.start) & ~self.jumps

    def confounded(self) -> Bools:
        """Parameters with a part in the Jacobian's null space, and so no standard error."""
        if self.is_full:
            return np.zeros(self._fit.curve.size, dtype=bool)
        _, sizes, directions = np.linalg.svd(_unit_columns(self._fit.jacobian), full_matrices=False)
        return np.asarray((np.abs(directions[sizes <= COLLINEAR]) > 1e-4).any(axis=0))

    def notes(self, names: list[str], *, lost: bool) -> list[str]:
        """`lost` says that the fit stands although some parameters have run away."""
        notes = []
        if self.possible < len(names):
            notes.append(
                f"Only {self.possible} of the {len(names)} parameters can be told apart, and k "
                "counts only those."
            )
        elif lost or self.rank + self.jumps.sum() < self.possible:
            notes.append(
                "The parameters are not identified at the fit, and may have no finite estimate."
            )
        if self.jumps.any():
            notes.append(
                f"The curve jumps with {listing(np.array(names)[self.jumps])}: values near the "
                "estimate fit equally well, and there is no standard error."
            )
        return notes

    def _in_general(self) -> tuple[int, Bools]:
        """The mean may be flat at the fit and the start, so other points are tried too."""
        fit = self._fit
        size = fit.curve.size
        neutral = (np.full(size, value) for value in (1.0, 1e-3))
        nearby = [fit.problem.nearby(at) for at in (fit.start, fit.theta, *neutral)]
        scattered = fit.landscape.general_points()
        rank = self.rank
        sloping = fit.jacobian.any(axis=0)
        for point in np.vstack([*nearby, scattered]):
            values, jacobian = fit.curve.linearised(point[None])
            # Far out, rounding alone can tell parameters apart.
            if np.abs(values).max() < 1e6 * np.abs(fit.problem.y).max():
                rank = max(rank, jacobian_rank(jacobian[0].T, 100 * COLLINEAR))
                sloping |= jacobian[0].any(axis=1)
            if rank == size:
                break
        jumps = ~sloping
        for index in np.flatnonzero(jumps):
            moved = np.where(np.arange(size) == index, scattered, fit.theta)
            jumps[index] = (np.abs(fit.curve.values(moved) - fit.means) > 0).any()
        return min(rank + int(jumps.sum()), size), jumps


def jacobian_rank(jacobian: Floats, tolerance: float = COLLINEAR) -> int:
    return int((np.linalg.svd(_unit_columns(jacobian), compute_uv=False) > tolerance).sum())


def _unit_columns(matrix: Floats) -> Floats:
    norms = np.hypot.reduce(matrix, axis=0)
    return np.asarray(matrix / np.where(norms > 0, norms, 1))
