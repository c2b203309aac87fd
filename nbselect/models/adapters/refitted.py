"""Models that another library fits, once for each training set."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, Self

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect.formula.design import Design
from nbselect.formula.response import Response
from nbselect.linalg.holdouts import Holdouts
from nbselect.models.model import Model
from nbselect.models.results.refits import HeldOut, Wanted


class Outcome(NamedTuple):
    """For held-out rows, but for the training set's log-likelihood."""

    mean: Floats
    log_density: Floats | float
    loglik: float
    sd: Floats | None = None
    brier: Floats | float = np.nan


class RefittedModel(Model):
    design: Design
    _normal = False
    """Whether its outcomes have an `sd`."""

    def __init__(self, design: Design, response: Response) -> None:
        self.design = design
        self.response = response
        self.n = len(response.values)
        self.notes = []

    @abstractmethod
    def _fit_and_predict(self, training: Ints, held: Ints) -> Outcome | None:
        """None on failure."""

    def relearned(self, design: Design) -> Self:
        """Ready to fit training sets in another design of the same rows."""
        return self

    def held_out(self, holdouts: Holdouts, wanted: Wanted) -> HeldOut:
        result = HeldOut.blank(holdouts, normal=self._normal)
        relearn = self.design.relearn if holdouts.relearn else None
        for member, held in enumerate(holdouts.rows):
            training = holdouts.training(member)
            outcome = None
            with recorded_warnings(), suppress(NbselectError):
                model = self.relearned(relearn(training)) if relearn else self
                outcome = model._fit_and_predict(training, held)
            if outcome is None:
                result.failed[member] = True
            else:
                result.mean[member], result.log_density[member], result.loglik[member] = outcome[:3]  # type: ignore[index]
                result.brier[member] = outcome.brier  # type: ignore[index]
                if result.sd is not None:
                    result.sd[member] = outcome.sd
        return result


@contextmanager
def recorded_warnings() -> Iterator[list[warnings.WarningMessage]]:
    """Another library's warnings become notes or nothing; 125 copies in a cell help no one."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield caught
