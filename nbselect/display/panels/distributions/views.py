"""Which of these views suit a response."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.fit import Fit
from nbselect.display.panels.classes import has_residuals
from nbselect.display.panels.distributions.calibration import calibration_plots
from nbselect.display.panels.distributions.densities import densities
from nbselect.display.panels.distributions.rootograms import rootograms
from nbselect.display.wire import Payload
from nbselect.inference.diagnostics.fitted import FittedRows


class View(NamedTuple):
    label: str
    build: Callable[[Evaluation, list[Fit]], Payload]
    needs: str


VIEWS = {
    "calibration": View("Calibration", calibration_plots, "a model of binary outcomes or classes"),
    "rootogram": View("Rootograms", rootograms, "a model of counts"),
    "density": View(
        "Densities",
        densities,
        "a density, of values that are exact or right-censored, with no late entry",
    ),
}


def suitable(evaluation: Evaluation, fits: list[Fit]) -> list[str]:
    """The first is the most telling."""
    kinds = {kind for fit in fits for kind in _kinds(evaluation, fit)}
    # Beside probabilities, a density is shown by the probabilities that it implies.
    return [kind for kind in VIEWS if kind in kinds - {"density"}] or list(kinds)


def _kinds(evaluation: Evaluation, fit: Fit) -> list[str]:
    y = fit.model.response
    rows = FittedRows.of(fit.model)
    if not y.discrete:
        seen = y.upper is None and y.entry is None
        return ["density"] if rows and seen and np.ptp(y.values) else []
    if y.trials is not None:
        return ["calibration", "rootogram"] if rows else ["calibration"]
    if y.classes or (rows and rows.family.domain.has_trials):
        return ["calibration"] if fit.model.traits.density and has_residuals(fit) else []
    return ["rootogram"] if rows else []
