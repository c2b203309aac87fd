"""The models that an estimate is averaged over. One fit is an ensemble of one."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError, blaming
from nbselect.inference.averaging.moments import FORGIVEN, NEGLIGIBLE, with_weight
from nbselect.inference.candidates.scale import Conversion, to_response
from nbselect.inference.ranking import Ranking
from nbselect.models.model import Model
from nbselect.models.submodel_fits import SubmodelFits

# More fits than this are made again for each block of rows, and not kept.
_MOST_BATCHED_KEPT = 1 << 14
_MOST_KEPT = 256
# Past this many models, limits come from a systematic sample that is drawn by weight.
MOST_IN_LIMITS = 1 << 14


@dataclass(frozen=True, eq=False)
class Member:
    """One model, or a batch of a search's."""

    names: Callable[[], list[str]]
    weights: Floats
    in_limits: Floats
    """Their weights in averaged limits."""
    fits: Model | SubmodelFits
    model: Model
    """The model itself, or the largest of the search, whose response and family a batch has."""
    conversion: Conversion
    indices: Ints

    @property
    def name(self) -> str:
        return self.names()[int(self.weights.argmax())]

    @property
    def is_negligible(self) -> bool:
        return bool(self.weights.sum() <= FORGIVEN)

    def without_fits(self) -> "Member":
        """Its names and weights alone, to keep for many models."""
        return replace(self, fits=None, model=None)  # type: ignore[arg-type]

    def lacks(self, what: str, reason: str) -> "NoSuchQuantity":
        advice = f" Leave it out with .replace(excluded={[self.name]!r})."
        return NoSuchQuantity(
            f"Candidate {self.name!r} has no {what}: {reason}."
            + advice * bool(len(self.weights) == 1 and self.weights[0] < 1)
        )


class NoSuchQuantity(NbselectError):
    """A model of no weight to speak of is passed over. For any other, this reaches the user."""


@dataclass(eq=False)
class Ensemble:
    members: Callable[[], Iterator[Member]]
    size: int
    se_factor: float
    """The root of c-hat, where that applies."""
    ranking: Ranking | None = None
    _kept: list[Member] | None = field(default=None, init=False)

    @classmethod
    def of_one(cls, name: str, model: Model, conversion: Conversion, factor: float) -> "Ensemble":
        one = np.ones(1)
        member = Member(lambda: [name], one, one, model, model, conversion, np.zeros(1, np.intp))
        return cls(lambda: iter([member]), 1, factor)

    @classmethod
    def of(cls, ranking: Ranking, se_factor: float, negligible: float = NEGLIGIBLE) -> "Ensemble":
        ranking.require_weights("Averaging")
        candidate_set = ranking.candidate_set
        indices = with_weight(ranking.weight, negligible)
        weights = ranking.weight[indices] / ranking.weight[indices].sum()
        in_limits = weights
        if len(weights) > MOST_IN_LIMITS:
            in_limits = np.diff(np.round(np.cumsum(weights) * MOST_IN_LIMITS), prepend=0)
            in_limits /= MOST_IN_LIMITS

        def members() -> Iterator[Member]:
            for at, fits, model in candidate_set.batches(indices):
                own = np.searchsorted(indices, at)

                def names(at: Ints = at) -> list[str]:
                    return list(candidate_set.names(at))

                conversion = candidate_set.scale.conversion(names(at[:1])[0])
                yield Member(names, weights[own], in_limits[own], fits, model, conversion, at)

        return cls(members, len(indices), se_factor, ranking)

    def __iter__(self) -> Iterator[Member]:
        if self._kept is not None:
            yield from self._kept
            return
        kept: list[Member] | None = [] if self.size <= _MOST_BATCHED_KEPT else None
        searched = bool(self.ranking and self.ranking.candidate_set.is_search)
        for member in self.members():
            yield member
            if kept is not None:
                kept.append(member)
                kept = None if searched and len(kept) > _MOST_KEPT else kept
        self._kept = kept

    @property
    def representatives(self) -> Mapping[str, Model]:
        """Models that between them show every response, family and term."""
        if self.ranking and self.ranking.candidate_set.is_search:
            return self.ranking.candidate_set.representatives
        return {member.name: member.model for member in self}

    def on_response_scale(self) -> "Ensemble":
        """With each transform of the response undone, even one that all the models share."""

        def members() -> Iterator[Member]:
            for member in self:
                with blaming(member.name):
                    conversion = to_response(member.model, member.conversion)
                yield replace(member, conversion=conversion)

        return Ensemble(members, self.size, self.se_factor, self.ranking)
