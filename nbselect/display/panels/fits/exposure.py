"""Under a log link an offset is the log of an exposure, and the model is one of rates."""

from dataclasses import dataclass

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.fit import Fit
from nbselect.data.table import Table
from nbselect.formula.design import Design
from nbselect.formula.syntax import Call, Node, is_call
from nbselect.models.model import Model
from nbselect.models.results.prediction import scatter
from nbselect.models.structure import same


@dataclass(frozen=True, eq=False)
class Exposure:
    design: Design
    written: list[Node]
    """The offsets in the formula; none if the offset came as an array."""
    shared: bool
    """Whether no model has another offset."""

    @property
    def observed(self) -> Floats:
        return np.exp(self.design.offset)

    @property
    def label(self) -> str:
        if len(self.written) != 1:
            return "exposure"
        (offset,) = self.written
        if not (isinstance(offset, Call) and is_call(offset, "log") and len(offset.arguments) == 1):
            return f"exp({offset.text})"
        (exposure,) = offset.arguments
        return f"({exposure.text})" if isinstance(exposure, Call) else exposure.text

    def assign(self, table: Table) -> Floats:
        """That of new rows. The table passes it on to models whose offset came as an array."""
        offset = np.full(len(table), np.median(self.design.offset))
        if self.written:
            design, complete = self.design.replay(table)
            offset = scatter(design.offset, complete)
        if self.shared and np.ptp(offset) == 0:
            table.offset = float(offset[0])
        return np.asarray(np.exp(offset))


def exposure_among(evaluation: Evaluation, fits: list[Fit]) -> Exposure | None:
    """That of the first model to have one; a formula's is preferred, as new rows have it too."""
    others = [offset_of(model) for model in evaluation.candidate_set.representatives.values()]
    found = []
    for fit in fits:
        model = fit.model
        offset = offset_of(fit.model)
        if not model.design or offset is None or model.traits.lifetime:
            continue
        if model.structure and (model.structure.link == "log" or model.structure.logged):
            shared = all(other is None or same(offset, other) for other in others)
            found.append(Exposure(model.design, evaluation.candidate(fit.name).offsets, shared))
    usable = [exposure for exposure in found if exposure.written or exposure.shared]
    return max(usable, key=lambda exposure: bool(exposure.written), default=None)


def offset_of(model: Model) -> Floats | None:
    if model.design and model.design.offset.any():
        return model.design.offset
    return None
