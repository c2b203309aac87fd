"""Fitted survival curves, and their average, over Kaplan-Meier."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import NbselectError
from nbselect._utils.progress import Task
from nbselect._utils.randomness import stream
from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.fit import Fit
from nbselect.data.table import Table
from nbselect.display.panels.columns import Columns
from nbselect.display.panels.fits.facets import Facet
from nbselect.display.panels.points import evenly
from nbselect.display.wire import Payload, rounded

_GRID = 80
_ROWS_AVERAGED = 300
_MOST_MARKS = 300
_MOST_AVERAGED = 256
_ENOUGH_WEIGHT = 0.9999


def survival_curves(
    evaluation: Evaluation, columns: Columns, fits: list[Fit], facets: list[Facet]
) -> Task[Payload]:
    """A fitted curve is the mean of the rows' own curves, which is what Kaplan-Meier estimates."""
    response = evaluation.study.candidate_set.scale.response
    times = response.values
    events = np.ones(len(times), dtype=bool) if response.events is None else response.events
    grids = [times[facet.rows].max() * np.linspace(1e-4, 1, _GRID) ** 2 for facet in facets]
    tables = [_some_rows(columns, facet) for facet in facets]
    curves: dict[str, Floats] = {}

    def curves_of(fit: Fit) -> Floats:
        """Shaped (facets, times)."""
        if fit.name in curves:
            return curves[fit.name]
        # A model of Surv(days / 365) counts time in other units than the comparison.
        unit = fit.model.response.values[0] / times[0]
        distributions = [fit.prediction(table).distribution for table in tables]
        own = [d.survival(g * unit) for d, g in zip(distributions, grids, strict=True) if d]
        return np.array([by_row.mean(axis=1) for by_row in own])

    notes = []
    for fit in fits:
        try:
            curves[fit.name] = curves_of(fit)
        except NbselectError as error:
            notes.append(f"A curve is left out. {error}")
    try:
        average, remarks = yield from _average(evaluation, curves_of)
    except NbselectError as error:
        average, remarks = None, [f"There is no average. {error}"]
    notes += remarks
    if any(len(facet.rows) > _ROWS_AVERAGED for facet in facets) and columns.predictors:
        notes.append(f"A fitted curve is the mean over {_ROWS_AVERAGED} random rows of its plot.")

    drawn, marked, unmarked = [], 0, 0
    for at, facet in enumerate(facets):
        steps, level = kaplan_meier(times[facet.rows], events[facet.rows])
        censored = facet.rows[~events[facet.rows]]
        marks = evenly(censored[np.argsort(times[censored], kind="stable")], _MOST_MARKS)
        marked += len(marks)
        unmarked += len(censored) - len(marks)
        drawn.append(
            {
                "title": facet.title,
                "points": {
                    "x": rounded(times[marks]),
                    "y": rounded(level(times[marks])),
                    "rows": columns.described(marks),
                },
                "grid": rounded(grids[at]),
                "curves": [rounded(curve[at]) for curve in curves.values()],
                "average": None
                if average is None
                else {"mean": rounded(average[at]), "lower": None, "upper": None},
                "steps": {"x": rounded(steps), "y": rounded(level(steps))},
            }
        )
    if unmarked:
        notes.append(
            f"{marked:,} of {marked + unmarked:,} censored rows are marked, evenly in order of "
            "time. Kaplan-Meier uses every row."
        )
    time = response.source[0].text if response.source else response.text
    return {
        "models": list(curves),
        "x": {"label": time, "levels": None, "dates": False},
        "y": {"label": "Survival", "domain": (0, 1.03)},
        "predictors": [],
        "facets": drawn,
        "notes": notes,
    }


def _some_rows(columns: Columns, facet: Facet) -> Table:
    some = stream("thinning").permutation(facet.rows)[:_ROWS_AVERAGED]
    values = {name: columns.rows.plain(name, some) for name in columns.predictors}
    return Table(pd.DataFrame(values, range(len(some))))


def _average(
    evaluation: Evaluation, curves_of: Callable[[Fit], Floats]
) -> Task[tuple[Floats, list[str]]]:
    ranking = evaluation.ranking
    ranking.require_weights("Averaging")
    leading = ranking.confidence_set(_ENOUGH_WEIGHT)[:_MOST_AVERAGED]
    weights, weighted = ranking.weight[leading], []
    for name, weight in zip(ranking.candidate_set.names(leading), weights, strict=True):
        fit = evaluation.fit(name)
        if not fit.model.traits.lifetime:
            raise NbselectError(f"{name!r} has weight, and is no lifetime model.")
        weighted.append(weight * curves_of(fit))
        yield len(weighted) / len(leading)
    share = weights.sum()
    partial = (
        f"The average is of the {len(leading)} leading models, with {share:.1%} of the weight."
    )
    return np.sum(weighted, axis=0) / share, [partial] if share < 0.999 else []


def kaplan_meier(times: Floats, events: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
    """The times at which to draw steps, and the estimate as a function of time."""
    distinct, which = np.unique(times, return_inverse=True)
    at_risk = np.cumsum(np.bincount(which)[::-1])[::-1]
    survival = np.append(1, np.cumprod(1 - np.bincount(which, events) / at_risk))
    # Where it passes each of many levels: no step that is left out can be seen.
    drops = np.flatnonzero(np.diff(np.ceil(survival * _MOST_MARKS)))
    steps = np.unique([0, *distinct[drops], distinct[-1]])
    return steps, lambda at: survival[np.searchsorted(distinct, at, side="right")]
