"""Profile-likelihood limits of linear functions of the parameters, all in one batch.

For a function a'b, the signed root r(d) = sqrt(2 (l(mle) - max l) / scale), with the maximum over
a'b = a'mle + d, is nearly a straight line in d. Newton's method finds where it reaches the cutoff.
"""

from dataclasses import dataclass, replace

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect.solvers.likelihood import projected, restricted
from nbselect.solvers.newton import Evaluation, NewtonOptions, Objective, maximise

_STEPS = 60
# In r. The Newton step that follows leaves about its square.
_CLOSE = 2e-3
# A limit this many first steps away is taken as infinite; so is one on a profile that stays flat.
_FAR = 1e4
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
        """
        count = len(functions)
        outer = functions[:, :, None] * functions[:, None]
        free = self.free - outer / (functions * functions).sum(axis=1)[:, None, None]
        found = np.full(count, np.nan)
        low, high = np.zeros(count), np.full(count, np.inf)
        inside = np.tile(self.mle, (count, 1))
        trial, going = np.minimum(first, most), np.arange(count)
        found[most <= 0] = 0
        going = going[most > 0]
        for _ in range(_STEPS):
            if not len(going):
                break
            d, path = trial[going], paths[going]
            start = inside[going] + (d - low[going])[:, None] * path
            # Where the straight path leaves the family's range, move the function alone.
            plain = (
                inside[going]
                + ((d - low[going]) / (functions[going] ** 2).sum(axis=1))[:, None]
                * functions[going]
            )
            ends, value, score = self._highest(start, free[going])
            if (lost := np.isinf(value)).any():
                ends[lost], value[lost], score[lost] = self._highest(plain[lost], free[going][lost])
            r = np.sqrt(np.maximum(2 * (self.maximum - value) / self.scale, 0))
            short = r < cutoff
            inside[going[short]], low[going[short]], high[going[~short]] = (
                ends[short],
                d[short],
                d[~short],
            )
            step = (cutoff - r) * r * self.scale / -(score * path).sum(axis=1)
            below, above = low[going], high[going]
            otherwise = np.where(np.isinf(above), 4 * d, (below + above) / 2)
            sound = (r > _FLAT) & (d + step >= below) & (d + step <= np.minimum(above, 4 * d))
            trial[going] = np.minimum(np.where(sound, d + step, otherwise), most[going])
            close = (sound & (np.abs(cutoff - r) < _CLOSE)) | (above - below < 1e-7 * d)
            endless = short & (d > first[going] * np.where(r < _FLAT, 10, _FAR))
            done = close | endless | (short & (d >= most[going]))
            found[going[done]] = np.where(endless, most[going], trial[going])[done]
            going = going[~done]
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
