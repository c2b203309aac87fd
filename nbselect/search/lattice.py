"""The submodels that respect marginality: how many there are, which, and what they are called."""

from dataclasses import dataclass
from functools import cached_property
from math import comb
from typing import Any

import numpy as np

from nbselect._utils.arrays import Bools
from nbselect.linalg.sweep import Branching

_MOST_COUNTED = 1 << 19
_TERMS_A_TABLE = 10


@dataclass(frozen=True, eq=False)
class Lattice:
    """Terms are in R's order, so those that a term needs come before it."""

    needs: Bools
    """needs[i, j]: term i is an interaction that holds term j."""
    kept: Bools
    most: int

    def allows(self, members: Bools) -> Bools:
        marginal = ~((members @ self.needs) & ~members).any(axis=1)
        return np.asarray(
            marginal & (members | ~self.kept).all(axis=1) & (members.sum(axis=1) <= self.most)
        )

    def count(self) -> tuple[int, bool]:
        """The number of submodels, and whether that is exact or only a lower bound."""
        core = self.needs.any(axis=0) | self.kept
        inner = Lattice(self.needs[core][:, core], self.kept[core], self.most)
        some, steps = inner.enumerate(_MOST_COUNTED)
        members = np.zeros((len(some), len(core)), dtype=bool)
        members[:, core] = some
        # Undecided terms whose needs are met can be added in any combination.
        undecided = ~self.kept
        undecided[np.flatnonzero(core)[: len(steps)]] = False
        needs = self.needs[undecided].astype(np.float32)
        free = (members.astype(np.float32) @ needs.T == needs.sum(axis=1)).sum(axis=1)
        pairs, counts = np.unique(
            free * 1000 + np.maximum(self.most - members.sum(axis=1), 0), return_counts=True
        )
        total = sum(
            count * comb(pair // 1000, size)
            for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True)
            for size in range(pair % 1000 + 1)
        )
        return total, len(steps) == core.sum()

    def enumerate(self, give_up_past: int) -> tuple[Bools, list[Branching]]:
        """Every submodel, in the order in which `sweep` completes them."""
        # Terms run down the rows here, since each step reads and writes whole terms.
        growing = self.kept[:, None].copy()
        sizes = np.array([self.kept.sum()], dtype=np.int16)
        complete: list[Bools] = []
        steps: list[Branching] = []
        for term, kept in enumerate(self.kept):
            if len(sizes) + sum(part.shape[1] for part in complete) > give_up_past:
                break
            if kept:
                steps.append(
                    Branching(
                        False, np.ones(len(sizes), dtype=bool), np.zeros(len(sizes), dtype=bool)
                    )
                )
                continue
            take_in = growing[self.needs[term]].all(axis=0) & (sizes < self.most)
            grown = growing.copy() if take_in.all() else growing[:, take_in]
            grown[term] = True
            grown_sizes = sizes[take_in] + 1
            full = (
                (grown_sizes >= self.most) & ~self.kept[term:].any() & (self.most < len(self.kept))
            )
            if full.any():
                complete.append(grown[:, full])
                grown = grown[:, ~full]
                grown_sizes = grown_sizes[~full]
            growing = np.hstack([growing, grown])
            sizes = np.append(sizes, grown_sizes)
            steps.append(Branching(True, take_in, full))
        return (np.hstack([*complete, growing]) if complete else growing).T, steps


@dataclass(frozen=True, eq=False)
class Naming:
    """A submodel's name is its formula."""

    left: str
    labels: list[str]
    intercept: bool
    always: list[str]
    """The offsets and random effects."""

    @cached_property
    def _tables(self) -> list[Any]:
        """For each run of terms, the text of every choice among them, to index by its bits."""
        tables = []
        for first in range(0, len(self.labels), _TERMS_A_TABLE):
            texts = [""]
            for label in self.labels[first : first + _TERMS_A_TABLE]:
                texts += [f"{text} + {label}" for text in texts]
            tables.append(np.array(texts, dtype=object))
        return tables

    def names(self, members: Bools) -> Any:
        opening = f"{self.left} ~" if self.intercept else f"{self.left} ~ -1"
        names = np.full(len(members), f"{opening} 1" if self.intercept else opening, dtype=object)
        begun = np.full(len(members), not self.intercept)
        for position, table in enumerate(self._tables):
            codes = np.zeros(len(members), dtype=np.uint16)
            for bit, column in enumerate(members.T[position * _TERMS_A_TABLE :][:_TERMS_A_TABLE]):
                codes |= column.astype(np.uint16) << bit
            going = begun & (codes > 0)
            beginning = ~begun & (codes > 0)
            names[going] += table[codes[going]]
            if beginning.any():
                openings = np.array([opening + text[2:] for text in table], dtype=object)
                names[beginning] = openings[codes[beginning]]
            begun |= beginning
        return names + "".join(f" + {text}" for text in self.always) if self.always else names
