"""Hanging rootograms (Kleiber and Zeileis, 2016), one for each model."""

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.fit import Fit
from nbselect.display import plots
from nbselect.display.panels.distributions.common import mean_cdf, with_distributions
from nbselect.display.wire import Payload
from nbselect.families.domains import trials_of
from nbselect.inference.diagnostics.rootogram import CountBins

_TYPICAL_ROWS = 3000
_HOW_TO_READ = (
    "Each bar hangs from the expected frequency and should end near zero: "
    "below it, the data hold more of that count than the model expects."
)


def rootograms(evaluation: Evaluation, fits: list[Fit]) -> Payload:
    response = evaluation.response
    bins = CountBins.of(np.round(response.values * trials_of(response)))
    fitted, lacking = with_distributions(fits)
    expected = {}
    for name, rows in fitted.items():
        # A density gives each count the mass that rounds to it.
        tops = bins.tops + (0 if rows.response.discrete else 0.5)
        expected[name] = bins.expected(
            mean_cdf(evaluation, name, rows.typical(_TYPICAL_ROWS), tops)
        )
    roots = np.sqrt(list(expected.values()))
    ends = roots - np.sqrt(bins.observed)
    y = plots.axis("√frequency", roots.ravel(), ends.ravel(), np.array([-1.0, 1.0]))
    x = _count_axis(response.text if response.trials is None else "Successes", bins.labels)
    drawn = [_rootogram(name, x, y, bins, own) for name, own in expected.items()]
    sampled = (
        f"Expected frequencies are scaled up from {_TYPICAL_ROWS:,} rows, "
        "spread evenly over the fitted values."
    )
    notes = [_HOW_TO_READ, lacking, sampled if evaluation.n > _TYPICAL_ROWS else None]
    return plots.gallery("Rootogram", drawn, notes)


def _count_axis(label: str, names: list[str]) -> Payload:
    last = len(names) - 1
    step = 1 if last <= 12 else 2 if last <= 18 else 5
    ticks = [(at, names[at]) for at in (0, last, *range(step, last, step))]
    return {"label": label, "domain": (-0.7, last + 0.7), "ticks": ticks}


def _rootogram(name: str, x: Payload, y: Payload, bins: CountBins, expected: Floats) -> Payload:
    at = np.arange(len(expected), dtype=float)
    top = np.sqrt(expected)
    across = np.array(x["domain"])
    layers = [
        # The root of a Poisson frequency has a standard deviation near 1/2.
        plots.ranges("band", across, -np.ones(2), np.ones(2), "plain", "Within chance (±1)"),
        plots.ranges("bars", at, top - np.sqrt(bins.observed), top, 0, "Observed"),
        plots.rule(x["domain"], (0, 0)),
        plots.curve("line", at, top, "smooth", "Expected"),
        plots.curve("dots", at, top, "smooth"),
    ]
    values = {"observed": bins.observed.astype(float), "expected": expected}
    return plots.plot(name, x, y, layers, plots.picks(at, top, bins.labels, values))
