"""Training sets that lack only a few rows, as in leave-one-out, in time that grows with n alone."""

from typing import NamedTuple

import numpy as np

from nbselect._utils.arrays import Bools, Floats
from nbselect.families.family import total
from nbselect.models.regression.separation import Separation
from nbselect.solvers.expansion import Expansion
from nbselect.solvers.likelihood import Likelihood
from nbselect.solvers.solution import Solution, Stop


class Settled(NamedTuple):
    """Only the members that have converged."""

    solution: Solution
    nuisance: Floats
    loglik: Floats


class FewLeftOut:
    """A dispersion is taken as one more shape, so that it too follows from the expansion."""

    def __init__(
        self, likelihood: Likelihood, mle: Floats, nuisance: Floats, separation: Separation | None
    ) -> None:
        self._family = likelihood.family
        self._size = len(mle)
        everyone = np.ones((1, likelihood.n), dtype=bool)
        self._loglik = likelihood.loglik(mle[None], nuisance[None], everyone)[0]
        mle = np.append(mle[: likelihood.rank], self._family.freed(nuisance))
        self._flat = separation.directions() if separation else np.zeros((likelihood.rank, 0))
        flat = np.pad(self._flat, [(0, len(mle) - likelihood.rank), (0, 0)])
        self.expansion = Expansion(self._freed(likelihood), mle, flat)

    def _freed(self, likelihood: Likelihood) -> Likelihood:
        if not self._family.has_dispersion:
            return likelihood
        free = self._family.with_free_dispersion()
        return Likelihood.over(free, likelihood.y, likelihood.location)

    def without(self, held: Likelihood, valid: Bools) -> Settled:
        held = self._freed(held)
        solution, rise = self.expansion.without(held, valid)
        for direction in self._flat.T:
            # Such a row has a part in the separation, which may be another without it.
            along = held.location.matvec(np.tile(direction, (len(valid), 1)))
            solution.stop[(np.abs(along) > 1e-9).any(axis=1)] = Stop.ABANDONED
        fits = solution.parameters
        lost = total(held.family.logpdf(held.y, held.eta(fits), held.shapes(fits)), valid)
        nuisance = self._family.unfreed(fits[:, held.rank :])
        solution.parameters = fits[:, : self._size]
        return Settled(solution, nuisance, self._loglik + rise - lost)
