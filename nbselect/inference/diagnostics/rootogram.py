"""Observed and expected frequencies of counts, as a rootogram hangs them (Tukey, 1977)."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from nbselect._utils.arrays import Floats, Ints

_MOST_BINS = 36
_TAIL = 0.005
# So many rows must have a bin for each count, before the rest are pooled instead of all binned.
_BULK = 0.85


@dataclass(frozen=True, eq=False)
class CountBins:
    tops: Floats
    """The largest count in each bin but the last, which is open."""
    observed: Ints

    @classmethod
    def of(cls, counts: Floats) -> "CountBins":
        low, bulk, high = np.quantile(counts, [_TAIL, _BULK, 1 - _TAIL], method="nearest")
        low = 0 if low <= max((high - low) / 2, 3) else low
        width = 1 if bulk - low < _MOST_BINS else np.ceil((high - low) / _MOST_BINS)
        # Starting at zero gives the zeros a bin of their own.
        tops = np.arange(low, max(high, low + 1), width)[:_MOST_BINS]
        return cls(tops, np.bincount(np.searchsorted(tops, counts), minlength=len(tops) + 1))

    @property
    def labels(self) -> list[str]:
        tops = self.tops.astype(np.int64).tolist()
        inner = [
            f"{top}" if top == below + 1 else f"{below + 1}–{top}" for below, top in pairwise(tops)
        ]
        return [f"≤{tops[0]}" if tops[0] else "0", *inner, f"{tops[-1] + 1}+"]

    def expected(self, cdf: Floats) -> Floats:
        """From the rows' mean probability of being at most each of `tops`."""
        return np.asarray(self.observed.sum() * np.maximum(np.diff(cdf, prepend=0, append=1), 0))
