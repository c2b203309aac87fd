"""Fitted survival curves, and their average, over the estimate of Kaplan-Meier or Turnbull."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import listing
from nbselect._utils.progress import Task
from nbselect._utils.randomness import stream
from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.fit import Fit
from nbselect.data.table import Table
from nbselect.display.panels.columns import Columns
from nbselect.display.panels.fits.choices import Choices, LogAxis
from nbselect.display.panels.fits.facets import Facet
from nbselect.display.panels.points import evenly
from nbselect.display.wire import Payload, rounded
from nbselect.formula.response import Response
from nbselect.inference.averaging.survival import averaged_survival
from nbselect.inference.diagnostics.kaplan_meier import (
    SurvivalSteps,
    first_well_observed,
    kaplan_meier,
)
from nbselect.inference.diagnostics.turnbull import turnbull

# Of the span of times; closer together at its start, where curves fall fastest.
_FRACTIONS = np.linspace(1e-4, 1, 80) ** 2
_ROWS_AVERAGED = 300
_MOST_MARKS = 300
_TINY = 1e-300


def survival_curves(
    evaluation: Evaluation, columns: Columns, fits: list[Fit], facets: list[Facet], choices: Choices
) -> Task[Payload]:
    response = evaluation.response
    samples = [response.take(facet.rows) for facet in facets]
    origins = [0.0 if y.entry is None else first_well_observed(y.values, y.entry) for y in samples]
    grids = list(map(_log_grid if choices.log_x else _grid, samples, origins))
    placed = np.asarray if choices.log_x else rounded
    chosen = [stream("thinning").permutation(facet.rows)[:_ROWS_AVERAGED] for facet in facets]
    tables = [Table(choices.held(_predictors(columns, rows))) for rows in chosen]
    entries = [response.take(rows).entry for rows in chosen]
    curves_of = cache(partial(_fitted_curves, evaluation, tables, grids, entries))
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

    drawn = [
        {
            "title": facet.title,
            "grid": placed(grids[at]),
            "curves": [rounded(curve[at]) for curve in curves.values()],
            "average": None
            if average is None
            else {"mean": rounded(average[at]), "lower": None, "upper": None},
            **_observed(columns, facet, samples[at], origins[at], placed),
        }
        for at, facet in enumerate(facets)
    ]
    time = response.source[0].text if response.source else response.text
    if response.upper is not None and not response.source:
        time = "Time"
    estimate = "Kaplan-Meier" if response.upper is None else "Turnbull"
    return {
        "models": list(curves),
        "x": {"label": time, "levels": None, "dates": False}
        | ({"log": vars(LogAxis(None, 0))} if choices.log_x else {}),
        "y": {"label": "Conditional survival" if any(origins) else "Survival", "domain": (0, 1.03)},
        "predictors": [],
        "facets": drawn,
        "estimate": estimate,
        "notes": [*notes, *_entry_note(facets, origins), *_thinning_note(samples, estimate)],
    }


def _last_time(y: Response) -> float:
    lower, upper = y.interval
    return float(np.where(y.ended, upper, lower).max())


def _grid(y: Response, origin: float) -> Floats:
    return origin + (_last_time(y) - origin) * _FRACTIONS


def _log_grid(y: Response, origin: float) -> Floats:
    first = origin or y.values[y.values > 0].min() / 2
    return np.geomspace(first, _last_time(y), len(_FRACTIONS))


def _predictors(columns: Columns, some: Ints) -> pd.DataFrame:
    values = {name: columns.rows.plain(name, some) for name in columns.predictors}
    return pd.DataFrame(values, range(len(some)))


def _fitted_curves(
    evaluation: Evaluation,
    tables: list[Table],
    grids: list[Floats],
    entries: list[Floats | None],
    name: str,
) -> Floats:
    """What the steps estimate, if the model holds: (facets, times)."""
    fit = evaluation.fit(name)
    # A model of Surv(days / 365) counts time in other units than the comparison.
    unit = fit.model.response.values[0] / evaluation.response.values[0]
    distributions = [fit.prediction(table).distribution for table in tables]
    facets = zip(distributions, grids, entries, strict=True)
    return np.array([_pooled(d.survival(g * unit), g, entry) for d, g, entry in facets if d])


def _pooled(by_row: Floats, grid: Floats, entry: Floats | None) -> Floats:
    """The mean of the rows' curves; with late entry, step by step among those at risk."""
    if entry is None:
        return np.asarray(by_row.mean(axis=1))
    first = np.minimum(np.searchsorted(grid, entry), len(grid) - 1)
    first[first == first.min()] = 0
    since_entry = by_row / np.maximum(by_row[first, np.arange(len(first))], _TINY)
    entered = np.arange(len(grid) - 1)[:, None] >= first
    before, after = ((entered * part).sum(axis=1) for part in (since_entry[:-1], since_entry[1:]))
    return np.append(1, np.cumprod(after / np.maximum(before, _TINY)))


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


def _estimate(y: Response, origin: float) -> SurvivalSteps:
    if y.upper is not None:
        return turnbull(*y.interval)
    later = y.take(y.values > origin)
    return kaplan_meier(later.values, later.ended, later.entry)


def _observed(
    columns: Columns, facet: Facet, y: Response, origin: float, placed: Callable[[Floats], Floats]
) -> Payload:
    """The nonparametric steps, and the marks of right-censored rows on them."""
    estimate = _estimate(y, origin)
    # Where it passes each of many levels: no step that is left out can be seen.
    drops = np.flatnonzero(np.diff(np.ceil(estimate.survival * _MOST_MARKS)))
    steps = np.unique([origin, *estimate.times[drops], _last_time(y)])
    censored = np.flatnonzero(~y.ended & (y.values > origin))
    marks = evenly(censored[np.argsort(y.values[censored], kind="stable")], _MOST_MARKS)
    return {
        "steps": {"x": placed(steps), "y": rounded(estimate(steps))},
        "points": {
            "x": placed(y.values[marks]),
            "y": rounded(estimate(y.values[marks])),
            "rows": columns.described(facet.rows[marks]),
        },
    }


def _entry_note(facets: list[Facet], origins: list[float]) -> list[str]:
    if not any(origins):
        return []
    times = listing(
        f"{origin:.4g} ({facet.title})" if len(facets) > 1 else f"{origin:.4g}"
        for facet, origin in zip(facets, origins, strict=True)
    )
    return [
        f"Rows enter late, so survival is shown among those that reach {times}, "
        "when enough are first at risk."
    ]


def _thinning_note(samples: list[Response], estimate: str) -> list[str]:
    censored = [np.count_nonzero(~y.ended) for y in samples]
    if max(censored) <= _MOST_MARKS:
        return []
    return [
        f"{np.minimum(censored, _MOST_MARKS).sum():,} of {sum(censored):,} censored rows are "
        f"marked, evenly in order of time. {estimate} uses every row."
    ]
