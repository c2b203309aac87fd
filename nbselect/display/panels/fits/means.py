"""The data with each model's mean, and their average, along one predictor."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import listing, quoted
from nbselect._utils.progress import Task
from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.fit import Fit
from nbselect.data.table import Table
from nbselect.display.panels import points
from nbselect.display.panels.columns import Columns
from nbselect.display.panels.fits.exposure import Exposure, exposure_among, offset_of
from nbselect.display.panels.fits.facets import Facet
from nbselect.display.wire import Payload, rounded
from nbselect.inference.averaging.moments import with_weight
from nbselect.inference.averaging.predictions import averaged_predictions

_GRID = 80
_MOST_VALUES = 300
_NEGLIGIBLE = 1e-4


@dataclass(frozen=True, eq=False)
class _Grid:
    """New rows at which to predict, for all the facets in turn."""

    table: Table
    positions: Floats
    facet: Ints
    exposure: Floats | None


def mean_curves(
    evaluation: Evaluation,
    columns: Columns,
    fits: list[Fit],
    facets: list[Facet],
    x: str,
    by: str | None,
) -> Task[Payload]:
    response = evaluation.response
    (positions, scale) = columns.axis(x)
    held = _held(columns, facets, x, by)
    exposure = exposure_among(evaluation, fits)
    grid = _grid(columns, facets, held, x, exposure, between=not columns.is_factor(x))
    curves, notes = _curves(evaluation, fits, grid.table)
    if len(curves) < len(fits) and not columns.is_factor(x):
        # A function such as factor(round(x)) may know only the values that were observed.
        coarse = _grid(columns, facets, held, x, exposure, between=False)
        more, fewer_notes = _curves(evaluation, fits, coarse.table)
        if len(more) > len(curves):
            grid = coarse
            curves = more
            notes = fewer_notes
    average, remarks = yield from _average(evaluation, grid.table)
    notes += remarks

    observed = response.values
    y_label = response.label
    if exposure and grid.exposure is not None:
        observed = observed / exposure.observed
        y_label = f"{y_label} / {exposure.label}"
        curves = {name: curve / grid.exposure for name, curve in curves.items()}
        average = average and {key: values / grid.exposure for key, values in average.items()}

    rows = np.concatenate([facet.rows for facet in facets])
    shown = rows[points.thinned(len(rows), [positions[rows], observed[rows]])]
    limits = _limits(observed[shown], list(curves.values()))
    drawn = []
    for at, facet in enumerate(facets):
        part = grid.facet == at
        mine = shown[np.isin(shown, facet.rows, kind="table")]
        drawn.append(
            {
                "title": facet.title,
                "points": {
                    "x": points.jittered(positions[mine], scale),
                    "y": rounded(observed[mine]),
                    "rows": columns.described(mine, x, by),
                },
                "grid": rounded(grid.positions[part]),
                "curves": [_within_reach(curve[part], limits) for curve in curves.values()],
                "average": average
                and {key: _within_reach(values[part], limits) for key, values in average.items()},
                "steps": None,
            }
        )
    notes += _out_of_sight(list(curves), drawn, limits)
    if exposure and exposure.shared and all(offset_of(fit.model) is not None for fit in fits):
        # A rate is the same at any exposure.
        held = {name: at for name, at in held.items() if name in columns.in_terms}
    notes += _held_note(columns, held, by) if curves else []
    notes += filter(None, [points.thinning_note(len(shown), len(rows))])
    return {
        "models": list(curves),
        "x": scale,
        "y": {"label": y_label, "domain": limits},
        "predictors": columns.predictors,
        "facets": drawn,
        "notes": notes,
    }


def _held(columns: Columns, facets: list[Facet], x: str, by: str | None) -> dict[str, list[int]]:
    """For each other predictor, the row whose value each facet takes."""
    everyone = np.arange(len(columns.rows))
    held = {
        name: [columns.typical_row(name, everyone)] * len(facets)
        for name in columns.predictors
        if name not in (x, by)
    }
    return held | ({by: [columns.typical_row(by, facet.rows) for facet in facets]} if by else {})


def _grid(
    columns: Columns,
    facets: list[Facet],
    held: dict[str, list[int]],
    x: str,
    exposure: Exposure | None,
    between: bool,
) -> _Grid:
    """Over each facet's own range: evenly, or else at values that it holds."""
    positions = columns.axis(x)[0]
    rows = columns.rows
    if between:
        ranges = (positions[facet.rows] for facet in facets)
        parts = [np.unique(np.linspace(own.min(), own.max(), _GRID)) for own in ranges]
        places = np.concatenate(parts)
        values = rows.typed(x, places)
    else:
        parts = [facet.rows[_spread_over(positions[facet.rows])] for facet in facets]
        sources = np.concatenate(parts)
        places = positions[sources]
        values = rows.plain(x, sources)
    which = np.repeat(np.arange(len(facets)), [len(part) for part in parts])
    frame = {name: rows.plain(name, np.array(at)[which]) for name, at in held.items()}
    table = Table(pd.DataFrame(frame | {x: values}))
    per = None
    # A model that cannot read new rows says so when it is asked for its curve.
    with suppress(NbselectError):
        per = exposure.assign(table) if exposure else None
    return _Grid(table, places, which, per)


def _spread_over(positions: Floats) -> Ints:
    """One row for each distinct position, in order; of very many, an even choice."""
    firsts = np.unique(positions, return_index=True)[1]
    return points.evenly(firsts, _MOST_VALUES)


def _curves(
    evaluation: Evaluation, fits: list[Fit], table: Table
) -> tuple[dict[str, Floats], list[str]]:
    """The means of the models that have any here, and why the others, or some rows, have none."""
    curves: dict[str, Floats] = {}
    reasons: dict[tuple[str, str], list[str]] = {}
    for fit in fits:
        mean, reason = _mean(evaluation, fit, table)
        if np.isfinite(mean).any():
            curves[fit.name] = mean
        if not np.isfinite(mean).all():
            lack = "Gaps in" if fit.name in curves else "No curve for"
            reasons.setdefault((lack, reason), []).append(fit.name)
    return curves, [f"{lack} {quoted(names)}: {why}" for (lack, why), names in reasons.items()]


def _mean(evaluation: Evaluation, fit: Fit, table: Table) -> tuple[Floats, str]:
    """NaN where there is none, and the reason."""
    scale = evaluation.scale
    nothing = np.full(len(table), np.nan)
    if not scale.conversion(fit.name).has_mean:
        return (
            nothing,
            f"a model of {fit.model.response.text} gives no mean of {scale.response.text}.",
        )
    try:
        prediction = fit.prediction(table)
    except NbselectError as error:
        return nothing, str(error).removeprefix(f"Candidate {fit.name!r}: ")
    mean = prediction.possible_mean
    if np.any(prediction.impossible):
        reason = "its link gives an impossible mean."
    elif np.isinf(mean).any():
        reason = "the mean is infinite."
    else:
        reason = "the mean is not determined, as for a combination of levels that the data lack."
    return np.where(np.isfinite(mean), mean, np.nan), reason


def _average(
    evaluation: Evaluation, table: Table
) -> Task[tuple[dict[str, Floats] | None, list[str]]]:
    ranking = evaluation.ranking
    if ranking.best is None:
        return None, ["There is no average, as the models have no weights."]
    candidate_set = ranking.candidate_set
    counted = with_weight(ranking.weight, _NEGLIGIBLE)
    meanless = [
        name
        for name, conversion in candidate_set.scale.conversions.items()
        if not conversion.has_mean and candidate_set.index(name) in counted
    ]
    if meanless:
        return None, [f"There is no average unless you leave out {quoted(meanless)}."]
    try:
        found = yield from averaged_predictions(
            ranking, table, 0.95, evaluation.se_factor, negligible=_NEGLIGIBLE
        )
    except NbselectError as error:
        return None, [f"There is no average. {error}"]
    mean, lower, upper = (found.frame[key].to_numpy() for key in ("mean", "lower", "upper"))
    known = np.isfinite(mean)
    notes = []
    if not known.any():
        return None, ["There is no average, as a model with weight has no finite mean here."]
    if not known.all():
        notes.append("The average has gaps where a model with weight has no finite mean.")
    if np.isnan([lower[known], upper[known]]).any():
        notes.append("The interval is left out where a model has no standard error.")
    if np.isinf([lower[known], upper[known]]).any():
        notes.append("The interval is unbounded in places.")
    drawn = {"mean": mean, "lower": lower, "upper": upper}
    return {key: np.where(known, values, np.nan) for key, values in drawn.items()}, notes


def _limits(observed: Floats, curves: list[Floats]) -> tuple[float, float]:
    """The data's range with a margin, widened for the curves but not for one that shoots away."""
    values = np.concatenate([observed, *curves])
    middle = (observed.min() + observed.max()) / 2
    near = values[np.abs(values - middle) <= 0.85 * np.ptp(observed)]
    margin = 0.05 * (np.ptp(near) or abs(middle) or 1)
    return float(near.min() - margin), float(near.max() + margin)


def _within_reach(values: Floats, limits: tuple[float, float]) -> Floats:
    """Far values are brought nearer, still well off the plot, so that infinity can be drawn."""
    low, high = limits
    return rounded(np.clip(values, low - 20 * (high - low), high + 20 * (high - low)), digits=6)


def _out_of_sight(
    names: list[str], facets: list[Payload], limits: tuple[float, float]
) -> list[str]:
    def hidden(curve: Floats) -> bool:
        known = curve[np.isfinite(curve)]
        return len(known) > 0 and (known.max() < limits[0] or known.min() > limits[1])

    lost = [name for at, name in enumerate(names) if any(hidden(f["curves"][at]) for f in facets)]
    return [f"Too far from the data to be seen in some plot: {quoted(lost)}."] if lost else []


def _held_note(columns: Columns, held: dict[str, list[int]], by: str | None) -> list[str]:
    fixed = [
        f"{name} = {columns.spelled(name, np.array(at[:1]))[0]}"
        for name, at in held.items()
        if name != by
    ]
    if by in held and not columns.has_levels(by):
        fixed.insert(0, f"{by} at each plot's median")
    return (
        [f"Curves hold {listing(fixed, most=12)}; the points keep their own values."]
        if fixed
        else []
    )
