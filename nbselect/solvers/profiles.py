"""Profile-likelihood limits of linear functions of the parameters, all in one batch.

For a function a'b, the signed root r(d) = sqrt(2 (l(mle) - max l) / scale), with the maximum over
a'b = a'mle + d, is nearly a straight line in d. Newton's method finds where it reaches the cutoff.
"""

from dataclasses import dataclass, replace

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect.solvers.likelihood import projected, restricted
from nbselect.solvers.newton import Evaluation, NewtonOptions, Objective, maximise

_STEPS = 120
# In r. The Newton step that follows leaves about its square.
_CLOSE = 2e-3
# A profile has levelled off if, at its present slope, the cutoff is this many times as far again.
_FAR = 100
_FLAT = 1e-2


@dataclass(frozen=True, eq=False)
class Profile:
    objective: Objective
    options: NewtonOptions
    mle: Floats
    maximum: float
    scale: float
    free: Floats
    """A projection onto the parameters that may move."""

    def distances(
        self, functions: Floats, paths: Floats, first: Floats, most: Floats, cutoff: float
    ) -> Floats:
        """For each row a of `functions`, the d at which r is `cutoff`, or `most` if that is less.

        A path is how the parameters move with d, to first order, and `first` is a d to try.
        NaN where the search does not end.
        """
        squares = (functions * functions).sum(axis=1)[:, None]
        direct = functions / squares
        free = self.free - functions[:, :, None] * direct[:, None]
        found = np.where(most > 0, np.nan, 0.0)
        low, high = np.zeros(len(most)), np.full(len(most), np.inf)
        inside, ahead = np.tile(self.mle, (len(most), 1)), paths.copy()
        trial, going = np.minimum(first, most), np.flatnonzero(most > 0)
        rechecked = np.zeros(len(most), dtype=bool)
        for _ in range(_STEPS):
            if not len(going):
                break
            d, here = trial[going], inside[going]
            move = (d - low[going])[:, None]
            ends, value, score = self._highest(here + move * ahead[going], free[going])
            if (lost := np.isinf(value)).any():
                # The straight path has left the family's range, so move the function alone.
                again = self._highest((here + move * direct[going])[lost], free[going[lost]])
                ends[lost], value[lost], score[lost] = again
            r = np.sqrt(np.maximum(2 * (self.maximum - value) / self.scale, 0))
            short = r < cutoff
            ahead[going[short]] = ((ends - here) / move)[short]
            inside[going[short]], low[going[short]] = ends[short], d[short]
            high[going[~short]] = d[~short]
            step = (cutoff - r) * r * self.scale / -(score * ahead[going]).sum(axis=1)
            below, above = low[going], high[going]
            sound = (r > _FLAT) & (d + step >= below) & (d + step <= np.minimum(above, 4 * d))
            otherwise = np.where(np.isinf(above), 4 * d, (below + above) / 2)
            # In a curved valley, a search from afar may only have seemed to pass the cutoff.
            doubted = rechecked[going] = short & ~sound & np.isfinite(above) & ~rechecked[going]
            trial[going] = np.minimum(
                np.select([sound, doubted], [d + step, above], otherwise), most[going]
            )
            high[going[doubted]] = np.inf
            close = (sound & (np.abs(cutoff - r) < _CLOSE)) | (above - below < 1e-6 * d)
            level = (r < _FLAT) | ~(np.abs(step) < _FAR * d)
            endless = short & (((d > 10 * first[going]) & level) | (d >= most[going]))
            found[going] = np.select([endless, close], [most[going], trial[going]], np.nan)
            going = going[~(close | endless)]
        return found

    def _highest(self, start: Floats, free: Floats) -> tuple[Floats, Floats, Floats]:
        """The maxima that `free` lets the starts reach, with their values and whole scores."""
        options = replace(self.options, tolerance=1e-6, foreseen=0.0)
        if options.lower is not None:
            start = np.clip(start, options.lower, options.upper)
        ends, best, scores = start.copy(), np.full(len(start), -np.inf), np.zeros(start.shape)

        def objective(parameters: Floats, members: Ints) -> Evaluation:
            own = free[members]
            at = start[members] + projected(own, parameters - start[members])
            here = self.objective(at, members)
            better = (here.value > best[members]) & here.usable
            kept = members[better]
            ends[kept], best[kept], scores[kept] = (
                at[better],
                here.value[better],
                here.score[better],
            )
            return Evaluation(
                here.value, projected(own, here.score), restricted(here.information, own)
            )

        maximise(objective, start, options)
        return ends, best, scores
