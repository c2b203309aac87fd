"""Fitted densities over a histogram, and a probability plot, with all the models in each."""

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.fit import Fit
from nbselect.display import plots
from nbselect.display.panels import points
from nbselect.display.panels.distributions.common import mean_cdf, with_distributions
from nbselect.display.wire import Payload
from nbselect.formula.response import Response
from nbselect.inference.diagnostics.fitted import FittedRows
from nbselect.inference.diagnostics.kaplan_meier import kaplan_meier
from nbselect.inference.diagnostics.quantiles import normal_envelope, normal_scores

_CELLS = 120
_TYPICAL_ROWS = 400
_FEWEST_BARS = 6
_MOST_BARS = 40
_MOST_POINTS = 250
_TAIL = 0.002
# In the order in which they claim room on an axis.
_PERCENTS = (50, 1, 99, 10, 90, 0.01, 99.99, 0.1, 99.9, 25, 75)


def densities(evaluation: Evaluation, fits: list[Fit]) -> Payload:
    response = evaluation.response
    fitted, lacking = with_distributions(fits)
    edges = _edges(response.values)
    grid = np.linspace(edges[0], edges[-1], _CELLS + 1)
    curves = {
        name: np.diff(mean_cdf(evaluation, name, rows.typical(_TYPICAL_ROWS), grid)) / np.diff(grid)
        for name, rows in fitted.items()
    }
    outside = np.count_nonzero((response.values < edges[0]) | (response.values > edges[-1]))
    atom = any(rows.response.mass_at_zero for rows in fitted.values())
    notes = [
        f"The zeros, {np.mean(response.values == 0):.1%} of the rows, have no bar."
        if atom
        else None,
        lacking,
        "A density is the mean of the rows' own." if evaluation.predictors else None,
        f"{outside:,} of the rows lie beyond the histogram." if outside else None,
        None
        if response.events is None
        else "Kaplan-Meier gives the bars and the observed shares, which allows for censoring.",
    ]
    drawn = [
        _histogram(response, edges, _middles(grid), curves, atom),
        _probability_plot(fits, fitted),
    ]
    return plots.gallery("Distribution", drawn, notes)


def _edges(values: Floats) -> Floats:
    """Freedman and Diaconis's width, over all but the farthest values."""
    low, first, third, high = np.quantile(values, [_TAIL, 0.25, 0.75, 1 - _TAIL], method="nearest")
    if low == high:
        low, high = values.min(), values.max()
    width = 2 * (third - first) / np.cbrt(len(values))
    count = np.clip(np.ceil((high - low) / width) if width else 0, _FEWEST_BARS, _MOST_BARS)
    return np.linspace(low, high, int(count) + 1)


def _middles(edges: Floats) -> Floats:
    return np.asarray((edges[1:] + edges[:-1]) / 2)


def _histogram(
    y: Response, edges: Floats, grid: Floats, curves: dict[str, Floats], without_zeros: bool
) -> Payload:
    start = edges[0] if without_zeros else np.nextafter(edges[0], -np.inf)
    survival = kaplan_meier(y.values, y.ended)(np.append(start, edges[1:]))
    heights = -np.diff(survival) / np.diff(edges)
    layers = [plots.ranges("bars", _middles(edges), 0 * heights, heights, "plain", "Observed")]
    layers += [
        plots.curve("line", grid, curve, series, name)
        for series, (name, curve) in enumerate(curves.items())
    ]
    # A density can be unbounded at an end.
    peaks = np.minimum(np.ravel(list(curves.values())), 1.6 * heights.max())
    density = plots.axis("Density", heights, peaks, from_zero=True)
    time = y.source[0].text if y.source and y.events is not None else y.text
    return plots.plot("Fitted densities", plots.axis(time, edges), density, layers)


def _probability_plot(fits: list[Fit], fitted: dict[str, FittedRows]) -> Payload:
    """Both axes are on the normal scale, which opens up the tails."""
    series = {fit.name: _positions(fit) for fit in fits if fit.name in fitted}
    observed, expected = (np.concatenate(each) for each in zip(*series.values(), strict=True))
    x = _percent_axis("Observed cumulative share", observed)
    y = _percent_axis("Fitted probability", np.append(expected, observed))
    layers = [plots.rule(x["domain"], x["domain"])]
    response = next(iter(fitted.values())).response
    if response.events is None:
        envelope = normal_envelope(len(response.values))
        layers.append(plots.ranges("band", *envelope, "plain", "Pointwise 95% envelope"))
    for at, (shares, probabilities) in enumerate(series.values()):
        layers.append(plots.curve("line", shares, probabilities, at))
        if len(shares) <= _MOST_POINTS / 4:
            layers.append(plots.curve("dots", shares, probabilities, at))
    return plots.plot("Probability plot", x, y, layers)


def _positions(fit: Fit) -> tuple[Floats, Floats]:
    """The normal scores of the rows' ranks, and their residuals, in order."""
    residuals = fit.model.diagnostics().standardized
    y = fit.model.response
    if y.events is None:
        residuals = np.sort(residuals[np.isfinite(residuals)])
        scores = normal_scores(residuals)
    else:
        # A censored row's residual is a draw from the model, which would always agree with it.
        rows = FittedRows.of(fit.model)
        assert rows is not None
        shares = rows.own_cdf(y)
        estimate = kaplan_meier(shares, y.events)
        drops = np.diff(estimate.survival) < 0
        scores = special.ndtri(1 - _middles(estimate.survival)[drops])
        residuals = special.ndtri(estimate.times[drops])
    shown = points.by_normal_score(scores, _MOST_POINTS)
    return scores[shown], residuals[shown]


def _percent_axis(label: str, scores: Floats) -> Payload:
    axis = plots.axis(label, np.clip(scores, -6, 6))
    low, high = axis["domain"]
    ticks = ((special.ndtri(percent / 100), f"{percent:g}%") for percent in _PERCENTS)
    return axis | {"ticks": [(at, text) for at, text in ticks if low <= at <= high]}
