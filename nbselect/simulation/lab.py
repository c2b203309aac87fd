"""The experiments that the lab's controls can reach from one design."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import NbselectError, positive_number, whole_number
from nbselect._utils.progress import Task
from nbselect.data.table import Table
from nbselect.models.candidates.candidate import FormulaCandidate
from nbselect.models.candidates.naming import named_candidates
from nbselect.models.model import Model
from nbselect.simulation.design import Curve, anchor, cell_codes, resized
from nbselect.simulation.experiment import Experiment
from nbselect.simulation.result import Simulation
from nbselect.simulation.truth import continuous_columns, read_design

WIDEST_SPREAD = 2.0
_MOST_ROWS = 100_000


@dataclass(frozen=True)
class Controls:
    n: int
    sigma: float
    spread: float
    seed: int

    @classmethod
    def checked(cls, n: Any, sigma: Any, spread: Any, seed: Any) -> "Controls":
        return cls(
            whole_number("n", n, least=3, most=_MOST_ROWS),
            positive_number("sigma", sigma),
            positive_number("spread", spread),
            whole_number("seed", seed),
        )


class Lab:
    def __init__(
        self, truth: Callable[[Any], Any], candidates: object, design: object, draws: int
    ) -> None:
        self._truth, self.design = read_design(truth, design)
        # The page's requests come from no cell, so they could not find the notebook's names.
        self._candidates = {
            name: candidate.pinned() if isinstance(candidate, FormulaCandidate) else candidate
            for name, candidate in named_candidates(candidates).items()
        }
        self._draws = draws
        self.continuous = continuous_columns(self.design, self._candidates.values())
        self._anchors: dict[tuple[str, float], float | None] = {}
        self._experiments: dict[tuple[int, float], Experiment] = {}

    def experiment(self, n: int, spread: float) -> Experiment:
        """The latest is kept, for a change of the noise alone."""
        if (n, spread) not in self._experiments:
            design = self.design_for(n, spread)
            made = Experiment(self._truth, design, self._candidates, self._draws)
            self._experiments = {(n, spread): made}
        return self._experiments[n, spread]

    def run(self, controls: Controls) -> Task[Simulation]:
        return self.experiment(controls.n, controls.spread).run(controls.sigma, controls.seed)

    def design_for(self, n: int, spread: float) -> pd.DataFrame:
        design = resized(self.design, self.continuous, n)
        if spread == 1:
            return design
        if not self.continuous:
            raise NbselectError("spread must be 1: the design has no continuous predictor.")
        about = {name: self._anchor(name, spread) for name in self.continuous}
        return design.assign(
            **{name: at + spread * (design[name] - at) for name, at in about.items()}
        )

    def _anchor(self, name: str, spread: float) -> float:
        if spread < 1:
            return float(self.design[name].mean())
        # One anchor for the whole slider, if there is one, so that the design never jumps;
        # and with room to spare, since a curve is already wild near its pole.
        for reach in (1.5 * max(spread, WIDEST_SPREAD), spread):
            if (name, reach) not in self._anchors:
                discrete = list(self.design.columns.difference(self.continuous))
                cells = cell_codes(self.design, discrete)
                self._anchors[name, reach] = anchor(self.design, name, cells, self._curves, reach)
            if (found := self._anchors[name, reach]) is not None:
                return found
        raise NbselectError(
            f"spread cannot be {spread:g}: on either side, {name} would reach values where the "
            "truth or a candidate is infinite or undefined."
        )

    @cached_property
    def _curves(self) -> list[Curve]:
        """The truth, and each candidate as fitted to it."""
        models = Experiment(self._truth, self.design, self._candidates, 2).models
        return [self._truth, *(partial(_mean, m) for m in models.values() if not m.failure)]


def _mean(model: Model, design: pd.DataFrame) -> Floats:
    return model.predict(Table(design)).mean
