"""The leading models of a comparison, kept as a comparison of their own."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from nbselect._utils.arrays import Bools, Ints
from nbselect._utils.errors import NbselectError, probability
from nbselect._utils.phrases import counted
from nbselect.inference.candidates.candidate_set import CandidateSet
from nbselect.inference.ranking import Ranking


@dataclass(frozen=True, eq=False)
class Subset:
    source: CandidateSet
    indices: Ints
    rules: tuple[str, ...]
    """In words, one for each time that the comparison was narrowed."""
    out_of: int

    @classmethod
    def of(
        cls, ranking: Ranking, delta: object, weight: object, earlier: "Subset | None"
    ) -> "Subset":
        if delta is None and weight is None:
            raise NbselectError("subset() needs delta or weight, such as delta=2 or weight=0.95.")
        ranking.require_weights("subset()")
        criterion = ranking.criterion.name
        indices = ranking.ranked
        rules = []
        if weight is not None:
            share = probability("weight", weight, one=True)
            indices = ranking.confidence_set(share)
            rules.append(f"in the {100 * share:g}% confidence set by {criterion} weight")
        if delta is not None:
            if not (isinstance(delta, Real) and float(delta) >= 0):
                raise NbselectError(f"delta must be a number of at least 0, not {delta!r}.")
            indices = indices[ranking.delta[indices] <= float(delta)]
            rules.append(f"with Δ{criterion} ≤ {float(delta):g}")
        rule = " and ".join(rules)
        if earlier:
            return cls(ranking.candidate_set, indices, (*earlier.rules, rule), earlier.out_of)
        return cls(ranking.candidate_set, indices, (rule,), int(ranking.active.sum()))

    def members(self, candidate_set: CandidateSet) -> Bools:
        everyone = np.arange(len(candidate_set))
        if candidate_set.path is None:
            return np.isin(everyone, self.indices, kind="table")
        # Declaring groups can send a stepwise search along another path.
        return np.isin(candidate_set.names(everyone), self.source.names(self.indices))

    @property
    def description(self) -> str:
        rules = ", and then ".join(self.rules)
        return f"the {counted(len(self.indices), 'model')} (of {self.out_of:,}) {rules}"

    @property
    def note(self) -> str:
        return (
            f"Weights are among {self.description}. Tests, cross-validation and resampling within "
            "a subset do not allow for its having been chosen."
        )
