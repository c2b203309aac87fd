"""The submodels that a search allows: how many there are, which, and what they are called."""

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
    needs: Bools
    """needs[i, j]: term i cannot be had without term j, directly or through others."""
    clashes: Bools
    """clashes[i, j]: the two may not meet."""
    kept: Bools
    most: int

    def allows(self, members: Bools) -> Bools:
        broken = ((members @ self.needs) & ~members) | ((members @ self.clashes) & members)
        complete = (members | ~self.kept).all(axis=1)
        return np.asarray(~broken.any(axis=1) & complete & (members.sum(axis=1) <= self.most))

    @cached_property
    def shuts_out(self) -> Bools:
        """The clashes of terms that bring along all they need."""
        brought = self.needs | np.eye(len(self.kept), dtype=bool)
        return np.asarray(brought @ self.clashes @ brought.T)

    def count(self) -> tuple[int, bool]:
        """The number of submodels, and whether that is exact or only a lower bound."""
        core = self.needs.any(axis=0) | self.clashes.any(axis=0) | self.kept
        among = np.ix_(core, core)
        inner = Lattice(self.needs[among], self.clashes[among], self.kept[core], self.most)
        some, steps = inner.enumerate(_MOST_COUNTED)
        members = np.zeros((len(some), len(core)), dtype=bool)
        members[:, core] = some
        # Undecided terms whose needs are met can be added in any combination.
        undecided = ~(self.kept | self.clashes.any(axis=0) | np.triu(self.needs).any(axis=0))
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

    @cached_property
    def _enumerated(self) -> dict[int, tuple[Bools, list[Branching]]]:
        return {}

    def enumerate(self, give_up_past: int) -> tuple[Bools, list[Branching]]:
        """Every submodel, in the order in which `sweep` completes them. Each fold asks again."""
        if give_up_past not in self._enumerated:
            self._enumerated[give_up_past] = self._enumerate(give_up_past)
        return self._enumerated[give_up_past]

    def _enumerate(self, give_up_past: int) -> tuple[Bools, list[Branching]]:
        # Terms run down the rows here, since each step reads and writes whole terms.
        growing = self.kept[:, None].copy()
        sizes = np.array([self.kept.sum()], dtype=np.int16)
        complete: list[Bools] = []
        steps: list[Branching] = []
        for term, needs in enumerate(self.needs):
            if len(sizes) + sum(part.shape[1] for part in complete) > give_up_past:
                break
            # A term brings along the later ones that it needs, and they cannot then be left out.
            held = growing[term]
            brought = np.union1d([term], term + np.flatnonzero(needs[term:]))
            wider = sizes + (~growing[brought]).sum(axis=0, dtype=np.int16)
            take_in = growing[:term][needs[:term]].all(axis=0) & (wider <= self.most)
            take_in &= ~(growing[self.shuts_out[term]].any(axis=0) | self.shuts_out[term, term])
            grown = growing.copy() if take_in.all() else growing[:, take_in]
            grown[brought] = True
            grown_sizes = wider[take_in]
            full = (grown_sizes >= self.most) & (self.most < len(self.kept))
            if full.any():
                full &= ~grown[term + 1 :].any(axis=0)
            if full.any():
                complete.append(grown[:, full])
                grown = grown[:, ~full]
                grown_sizes = grown_sizes[~full]
            if held.any():
                growing, sizes = growing[:, ~held], sizes[~held]
            growing = np.hstack([growing, grown])
            sizes = np.append(sizes, grown_sizes)
            steps.append(Branching(~held, take_in, full))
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
