"""Repeat the whole selection on resampled rows."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from nbselect.arrays import Bools, Floats, Ints
from nbselect.errors import NbselectError, blaming, probability, quiet
from nbselect.formula.table import Table
from nbselect.models.model import Model, Refits
from nbselect.parallel import spread
from nbselect.progress import Task
from nbselect.randomness import stream
from nbselect.selection.averaging import Layout, check_one_meaning
from nbselect.selection.criteria import Criterion
from nbselect.selection.pool import Pool, term_key
from nbselect.selection.ranking import Ranking

_CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True, eq=False)
class Resampler:
    """Draws rows, or whole groups, with replacement and within any strata."""

    n: int
    groups: Ints | None
    strata: Ints | None
    seed: int

    def counts(self, first: int, size: int) -> Floats:
        rng = stream("bootstrap", self.seed, first)
        units = self.n if self.groups is None else int(self.groups.max()) + 1
        strata = np.zeros(units, dtype=np.intp) if self.strata is None else self.strata
        if self.strata is not None and self.groups is not None:
            strata = self.strata[np.unique(self.groups, return_index=True)[1]]
        members = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
        drawn = np.hstack([rng.choice(some, (size, len(some))) for some in members])
        flat = (drawn + units * np.arange(size)[:, None]).ravel()
        counts = np.bincount(flat, minlength=size * units).reshape(size, units).astype(float)
        return counts if self.groups is None else counts[:, self.groups]


class Bootstrap:
    """How the selection turned out in each resample."""

    def __init__(self, ranking: Ranking, B: int, wins: dict[str, list[Refits]]) -> None:
        self._ranking, self._wins = ranking, wins
        self._counts = Counter(
            {name: sum(len(r.loglik) for r in refits) for name, refits in wins.items()}
        )
        self.B = B
        self.failed = B - self._counts.total()
        """Resamples in which no model could be chosen. Shares are of the others."""

    def __repr__(self) -> str:
        failed = f", of which {self.failed:,} chose no model" if self.failed else ""
        shares = self.models.head(20).to_string(header=False)
        return f"Selection in {self.B:,} resamples{failed}\n{shares}"

    @cached_property
    def _models(self) -> dict[str, Model]:
        return {name: self._ranking.pool.named(name) for name in self._wins}

    @property
    def models(self) -> "pd.Series[float]":
        """The share of resamples that each model wins. A search lists only its winners."""
        pool = self._ranking.pool
        names = list(self._counts) if pool.generated else list(pool.names(self._ranking.ranked))
        return self._shares({name: self._counts[name] for name in names}, "model")

    @property
    @quiet
    def terms(self) -> "pd.Series[float]":
        """The share of resamples whose winner holds each term."""
        held: Counter[frozenset[str]] = Counter()
        for name, model in self._models.items():
            held.update(dict.fromkeys(map(term_key, model.terms), self._counts[name]))
        return self._shares(
            {term: held[term_key(term)] for term in self._ranking.pool.terms}, "term"
        )

    def _shares(self, counts: dict[str, int], label: str) -> "pd.Series[float]":
        shares = pd.Series(counts, dtype=float, name="frequency") / self._counts.total()
        return shares.rename_axis(label).sort_values(ascending=False, kind="stable")

    @quiet
    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """Percentile intervals of the winners' coefficients, which are zero where left out."""
        check_one_meaning(self._ranking.pool, self._ranking.ranked)
        layout, own = Layout(), {name: model.coefficients() for name, model in self._models.items()}
        for coefficients in own.values():
            layout.add(coefficients.names, coefficients.terms)
        draws = []
        for name, batches in self._wins.items():
            draws.append(np.zeros((self._counts[name], len(layout.names))))
            draws[-1][:, layout.positions(own[name].names)] = np.vstack(
                [r.coefficients for r in batches]
            )
        notes = layout.objections(self._ranking.pool, self._ranking.ranked)
        summary = _summary(
            np.where([not note for note in notes], np.vstack(draws), np.nan), level, "estimate"
        )
        return summary.set_axis(layout.names).assign(note=notes)

    @quiet
    def predict(self, new: object, level: float = 0.95) -> pd.DataFrame:
        """Percentile intervals of the winners' predicted means."""
        table, draws = Table(new, "new"), []
        for name, batches in self._wins.items():
            coefficients, extra = (
                np.vstack([r.coefficients for r in batches]),
                np.vstack([r.extra for r in batches]),
            )
            with blaming(name):
                own = self._models[name].predict_refits(table, coefficients, extra)
            draws.append(self._ranking.pool.scale.conversion(name).mean(own.mean, own.sd))
        return _summary(np.vstack(draws), level, "mean").set_axis(table.frame.index)


def _summary(draws: Floats, level: float, centre: str) -> pd.DataFrame:
    tail, frame = (1 - probability("level", level)) / 2, pd.DataFrame(draws)
    ends = {"lower": frame.quantile(tail), "upper": frame.quantile(1 - tail)}
    return pd.DataFrame({centre: frame.mean(), "se": frame.std(), **ends})


def bootstrap(
    ranking: Ranking, resampler: Resampler, B: int, n_jobs: int | None
) -> Task[Bootstrap]:
    ranking.require_weights("The bootstrap")
    size = min(max(_CELLS_AT_ONCE // resampler.n, 1), ranking.pool.resamples_at_once)
    firsts = range(0, B, size)
    jobs = (
        (ranking.pool, ranking.criterion, ranking.active, resampler, first, min(size, B - first))
        for first in firsts
    )
    wins: dict[str, list[Refits]] = {}
    for done, part in enumerate(spread(_select, jobs, n_jobs), 1):
        for name, refits in part.items():
            wins.setdefault(name, []).append(refits)
        yield done / len(firsts)
    if not wins:
        raise NbselectError("No resample had a model that could be fitted: there are too few rows.")
    return Bootstrap(ranking, B, wins)


def _select(
    pool: Pool, criterion: Criterion, active: Bools, resampler: Resampler, first: int, size: int
) -> dict[str, Refits]:
    counts = resampler.counts(first, size)
    winners = np.array(pool.winners(counts, criterion, active), dtype=object)
    return {
        name: pool.named(name).refit(counts[winners == name])
        for name in dict.fromkeys(winners)
        if name
    }
