"""What estimates are made from: some models, and the comparison that they belong to."""

from collections.abc import Callable
from dataclasses import dataclass

from nbselect.inference.averaging.ensemble import Ensemble
from nbselect.inference.candidates.sample import Sample
from nbselect.inference.candidates.scale import Scale
from nbselect.models.candidates.candidate import Candidate
from nbselect.resampling.losses import Loss


@dataclass(frozen=True, eq=False)
class Source:
    ensemble: Callable[[], Ensemble]
    sample: Sample
    scale: Scale
    candidate: Callable[[str], Candidate]
    loss: Callable[[], Loss]
    """That of the cross-validation."""
    frequency: str | None
    is_search: bool
    is_one_model: bool = False
