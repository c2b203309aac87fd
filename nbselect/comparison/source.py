"""What estimates need of a comparison beside its models. It is light, so that a fit can keep it."""

from collections.abc import Mapping
from dataclasses import dataclass

from nbselect.comparison.outcomes import Written
from nbselect.inference.candidates.sample import Sample
from nbselect.inference.candidates.scale import Scale
from nbselect.resampling.losses import Loss


@dataclass(frozen=True, eq=False)
class Source:
    sample: Sample
    scale: Scale
    candidates: Mapping[str, Written]
    """Of a search, its largest model alone."""
    loss: Loss
    """That of the cross-validation."""
    frequency: str | None
    is_search: bool

    def written(self, name: str) -> Written:
        return next(iter(self.candidates.values())) if self.is_search else self.candidates[name]
