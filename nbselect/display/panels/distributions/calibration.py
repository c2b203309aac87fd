"""Calibration plots, one for each model."""

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.fit import Fit
from nbselect.display import plots
from nbselect.display.wire import Payload
from nbselect.families.domains import trials_of
from nbselect.inference.diagnostics.calibration import Calibration, calibration

_HOW_TO_READ = (
    "Rows are binned by their fitted probability, and each bin should lie on the diagonal. "
    "These are the rows that were fitted, which flatters a flexible model."
)


def calibration_plots(evaluation: Evaluation, fits: list[Fit]) -> Payload:
    trials = trials_of(evaluation.response)
    binned = {
        fit.name: {
            event: calibration(probability, share, trials)
            for event, (probability, share) in _events(evaluation, fit).items()
        }
        for fit in fits
    }
    every = [bins for events in binned.values() for bins in events.values()]
    x = plots.axis("Fitted probability", *(bins.predicted for bins in every))
    y = plots.axis("Observed share", *(ends for bins in every for ends in (bins.lower, bins.upper)))
    drawn = [_plot(name, x, y, events) for name, events in binned.items()]
    return plots.gallery("Calibration", drawn, [_HOW_TO_READ])


def _events(evaluation: Evaluation, fit: Fit) -> dict[str, tuple[Floats, Floats]]:
    """For each event, its fitted probability and how much of each row it was."""
    return {"Observed": (fit.means, evaluation.response.values)}


def _plot(name: str, x: Payload, y: Payload, events: dict[str, Calibration]) -> Payload:
    layers = [plots.rule((-1, 2), (-1, 2), "Perfect calibration")]
    for series, (event, bins) in enumerate(events.items()):
        interval = "95% interval" if len(events) == 1 else None
        layers += [
            plots.ranges("whiskers", bins.predicted, bins.lower, bins.upper, series, interval),
            plots.curve("dots", bins.predicted, bins.observed, series, event),
        ]
    predicted, observed, trials = (
        np.concatenate([getattr(bins, key) for bins in events.values()])
        for key in ("predicted", "observed", "trials")
    )
    names = [
        f"{event}, bin {at + 1}" if len(events) > 1 else f"bin {at + 1}"
        for event, bins in events.items()
        for at in range(len(bins.trials))
    ]
    values = {"fitted": predicted, "observed": observed, "n": trials}
    return plots.plot(name, x, y, layers, plots.picks(predicted, observed, names, values))
