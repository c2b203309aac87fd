"""Draw resamples, and repeat the selection in each."""

from dataclasses import dataclass

import numpy as np

from nbselect._utils.arrays import Bools, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.parallel import spread
from nbselect._utils.progress import Task
from nbselect._utils.randomness import stream
from nbselect.inference.candidates.candidate_set import CandidateSet
from nbselect.inference.criteria import Criterion
from nbselect.inference.ranking import Ranking
from nbselect.models.results.refits import Refits
from nbselect.models.results.resamples import Resamples
from nbselect.resampling.bootstrap import Bootstrap

_CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class Resampler:
    """Draws rows, or whole groups, with replacement.

    Never within strata: if those follow the outcome, holding their sizes fixed hides its error.
    """

    units: tuple[Ints, ...]
    """Each row's own number, or that of its group in each of some crossed groupings."""
    seed: int

    def resamples(self, first: int, size: int) -> Resamples:
        random = stream("bootstrap", self.seed, first)
        draws = []
        for count in (int(units.max()) + 1 for units in self.units):
            drawn = random.integers(count, size=(size, count))
            flat = (drawn + count * np.arange(size)[:, None]).ravel()
            draws.append(
                np.bincount(flat, minlength=size * count).reshape(size, count).astype(float)
            )
        return Resamples(self.units, tuple(draws))


def bootstrap(
    ranking: Ranking, resampler: Resampler, B: int, n_jobs: int | None
) -> Task[Bootstrap]:
    ranking.require_weights("The bootstrap")
    size = min(max(_CELLS_AT_ONCE // ranking.n, 1), ranking.candidate_set.resamples_at_once)
    firsts = range(0, B, size)
    jobs = (
        (
            ranking.candidate_set,
            ranking.criterion,
            ranking.active,
            resampler,
            first,
            min(size, B - first),
        )
        for first in firsts
    )
    wins: dict[str, list[Refits]] = {}
    for done, part in enumerate(spread(_select, jobs, n_jobs), 1):
        for name, refits in part.items():
            wins.setdefault(name, []).append(refits)
        yield done / len(firsts)
    if not wins:
        raise NbselectError("No resample had a model that could be fitted: there are too few rows.")
    joined = {name: Refits.joined(parts) for name, parts in wins.items()}
    return Bootstrap(ranking, resampler.units, B, joined)


def _select(
    candidate_set: CandidateSet,
    criterion: Criterion,
    active: Bools,
    resampler: Resampler,
    first: int,
    size: int,
) -> dict[str, Refits]:
    resamples = resampler.resamples(first, size)
    winners = np.array(candidate_set.winners(resamples, criterion, active), dtype=object)
    return {
        name: candidate_set.named(name).refit_to(resamples.take(winners == name))
        for name in dict.fromkeys(winners)
        if name
    }
