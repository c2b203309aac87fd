"""Fitted survival curves, and their average, over Kaplan-Meier."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Floats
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
from nbselect.inference.averaging.survival import averaged_survival
from nbselect.inference.diagnostics.kaplan_meier import kaplan_meier

# Of the longest time; closer together near 0, where curves fall fastest.
_FRACTIONS = np.linspace(1e-4, 1, 80) ** 2
_ROWS_AVERAGED = 300
_MOST_MARKS = 300


def survival_curves(
    evaluation: Evaluation, columns: Columns, fits: list[Fit], facets: list[Facet]
) -> Task[Payload]:
    response = evaluation.response
    grids = [response.values[facet.rows].max() * _FRACTIONS for facet in facets]
    tables = [_some_rows(columns, facet) for facet in facets]
    curves_of = cache(partial(_fitted_curves, evaluation, tables, grids))
    curves = {}
    notes = []
    for fit in fits:
        try:
            curves[fit.name] = curves_of(fit.name)
        except NbselectError as error:
            notes.append(f"A curve is left out. {error}")
    average, remarks = yield from _average(evaluation, curves_of)
    notes += remarks
    if any(len(facet.rows) > _ROWS_AVERAGED for facet in facets) and columns.predictors:
        notes.append(f"A fitted curve is the mean over {_ROWS_AVERAGED} random rows of its plot.")

    events = np.ones(evaluation.n, dtype=bool) if response.events is None else response.events
    drawn = [
        {
            "title": facet.title,
            "grid": rounded(grids[at]),
            "curves": [rounded(curve[at]) for curve in curves.values()],
            "average": None
            if average is None
            else {"mean": rounded(average[at]), "lower": None, "upper": None},
            **_observed(columns, facet, response.values, events),
        }
        for at, facet in enumerate(facets)
    ]
    time = response.source[0].text if response.source else response.text
    return {
        "models": list(curves),
        "x": {"label": time, "levels": None, "dates": False},
        "y": {"label": "Survival", "domain": (0, 1.03)},
        "predictors": [],
        "facets": drawn,
        "notes": [*notes, *_thinning_note(facets, events)],
    }


def _some_rows(columns: Columns, facet: Facet) -> Table:
    some = stream("thinning").permutation(facet.rows)[:_ROWS_AVERAGED]
    values = {name: columns.rows.plain(name, some) for name in columns.predictors}
    return Table(pd.DataFrame(values, range(len(some))))


def _fitted_curves(
    evaluation: Evaluation, tables: list[Table], grids: list[Floats], name: str
) -> Floats:
    """The mean of the rows' own curves, which is what Kaplan-Meier estimates: (facets, times)."""
    fit = evaluation.fit(name)
    # A model of Surv(days / 365) counts time in other units than the comparison.
    unit = fit.model.response.values[0] / evaluation.response.values[0]
    distributions = [fit.prediction(table).distribution for table in tables]
    own = [d.survival(g * unit) for d, g in zip(distributions, grids, strict=True) if d]
    return np.array([by_row.mean(axis=1) for by_row in own])


def _average(
    evaluation: Evaluation, curves_of: Callable[[str], Floats]
) -> Task[tuple[Floats | None, list[str]]]:
    try:
        average = yield from averaged_survival(evaluation.ranking, curves_of)
    except NbselectError as error:
        return None, [f"There is no average. {error}"]
    note = (
        f"The average is of the {average.models} leading models, "
        f"with {average.share:.1%} of the weight."
    )
    return average.curves, [note] if average.share < 0.999 else []


def _observed(columns: Columns, facet: Facet, times: Floats, events: Bools) -> Payload:
    """Kaplan-Meier's steps, and the marks of censored rows on them."""
    estimate = kaplan_meier(times[facet.rows], events[facet.rows])
    # Where it passes each of many levels: no step that is left out can be seen.
    drops = np.flatnonzero(np.diff(np.ceil(estimate.survival * _MOST_MARKS)))
    steps = np.unique([0, *estimate.times[drops], estimate.times[-1]])
    censored = facet.rows[~events[facet.rows]]
    marks = evenly(censored[np.argsort(times[censored], kind="stable")], _MOST_MARKS)
    return {
        "steps": {"x": rounded(steps), "y": rounded(estimate(steps))},
        "points": {
            "x": rounded(times[marks]),
            "y": rounded(estimate(times[marks])),
            "rows": columns.described(marks),
        },
    }


def _thinning_note(facets: list[Facet], events: Bools) -> list[str]:
    censored = [np.count_nonzero(~events[facet.rows]) for facet in facets]
    if max(censored) <= _MOST_MARKS:
        return []
    return [
        f"{np.minimum(censored, _MOST_MARKS).sum():,} of {sum(censored):,} censored rows are "
        "marked, evenly in order of time. Kaplan-Meier uses every row."
    ]
