"""Under a log link an offset is the log of an exposure, and the model is one of rates."""

from dataclasses import dataclass

import numpy as np

from nbselect.arrays import Floats
from nbselect.evaluation import Evaluation
from nbselect.fit import Fit
from nbselect.formula.design import Design
from nbselect.formula.syntax import Call, is_call, walk
from nbselect.formula.table import Table
from nbselect.models.model import TermsModel, scatter
from nbselect.selection.generated import Search


@dataclass(frozen=True, eq=False)
class Exposure:
    label: str
    design: Design

    @property
    def observed(self) -> Floats:
        return np.exp(self.design.offset)

    def of(self, table: Table) -> Floats:
        design, complete = self.design.replay(table)
        return scatter(np.exp(design.offset), complete)


def exposure_among(evaluation: Evaluation, fits: list[Fit]) -> Exposure | None:
    """That of the first model to have one."""
    for fit in fits:
        model = fit.model
        if not (isinstance(model, TermsModel) and model.structure) or model.is_lifetime:
            continue
        if (model.structure.link == "log" or model.structure.logged) and model.design.offset.any():
            return Exposure(_label(evaluation, fit.name), model.design)
    return None


def _label(evaluation: Evaluation, name: str) -> str:
    candidates = evaluation.study.candidates
    candidate = candidates.model if isinstance(candidates, Search) else candidates[name]
    right = getattr(candidate, "right", None)
    calls = [node for node in walk(right) if isinstance(node, Call)] if right else []
    offsets = [call.arguments[0] for call in calls if call.function == "offset"]
    if len(offsets) != 1:
        return "exposure"
    (offset,) = offsets
    if not (isinstance(offset, Call) and is_call(offset, "log") and len(offset.arguments) == 1):
        return f"exp({offset.text})"
    (exposure,) = offset.arguments
    return f"({exposure.text})" if isinstance(exposure, Call) else exposure.text
