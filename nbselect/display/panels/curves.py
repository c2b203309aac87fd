"""The data with fitted curves, or with survival curves over Kaplan-Meier."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd

from nbselect.arrays import Floats, Ints
from nbselect.display.panels import points
from nbselect.display.wire import Payload, rounded
from nbselect.errors import NbselectError, choose
from nbselect.evaluation import Evaluation
from nbselect.fit import Fit
from nbselect.formula.scope import Rows
from nbselect.formula.table import Table
from nbselect.formula.values import Factor, as_factor, level_label
from nbselect.phrases import listing
from nbselect.progress import Task, share_of
from nbselect.randomness import stream
from nbselect.selection.averaging import averaged_predictions

NO_SPLIT = ""
_MOST_CURVES = 6
_MOST_FACETS = 6
_GRID = 80
_ROWS_AVERAGED = 200
_MOST_STEPS = 300

Facets = list[tuple[str, Ints]]


def curves_panel(evaluation: Evaluation, x: object = None, by: object = None) -> Task[Payload]:
    """`by` of None picks a factor if there is one, and `NO_SPLIT` picks none."""
    sample, ranking = evaluation.study.sample, evaluation.ranking
    leading = evaluation.order({})[: 5 * _MOST_CURVES]
    fits = [
        evaluation.fit(name)
        for name in ranking.pool.names(leading[: _MOST_CURVES if ranking.pool.generated else None])
    ]
    fits = [fit for fit in fits if not fit.failure][:_MOST_CURVES]
    if not fits:
        raise NbselectError("No model could be fitted, so there are no curves.")
    factors = [name for name in sample.predictors if points.is_factor(sample.rows, name)]
    lifetimes = all(fit.model.is_lifetime for fit in fits)
    if not lifetimes:
        if not sample.predictors:
            raise NbselectError("The models have no predictor to draw curves against.")
        x = _chosen("x", x, sample.predictors) or points.axis_candidates(evaluation)[0]
    splits = [
        name for name in (sample.predictors if lifetimes else factors) if lifetimes or name != x
    ]
    if by is None:
        by = next((name for name in (*factors, *splits) if name in splits), NO_SPLIT)
    by = _chosen("by", by or None, splits)
    facets, notes = _facets(sample.rows, by)
    if len(fits) == _MOST_CURVES < ranking.active.sum():
        notes.append(f"Curves are drawn for the {len(fits)} leading models.")
    panel = {
        "models": [fit.name for fit in fits],
        "by": by or NO_SPLIT,
        "splits": splits,
        "notes": notes,
    }
    if lifetimes:
        return panel | _survival(evaluation, fits, facets)
    return panel | (yield from _means(evaluation, fits, str(x), by, facets, notes))


def _chosen(argument: str, value: object, options: list[str]) -> str | None:
    return value if value is None or value in options else choose(argument, value, options)


def _facets(rows: Rows, by: str | None) -> tuple[Facets, list[str]]:
    if by is None:
        return [("", np.arange(len(rows)))], []
    column = rows.columns[by]
    if not points.is_factor(rows, by):
        thirds = np.searchsorted(np.quantile(column, [1 / 3, 2 / 3]), column)
        groups = [np.flatnonzero(thirds == third) for third in np.unique(thirds)]
        ranges = (
            " to ".join(dict.fromkeys(f"{end:.4g}" for end in (column[g].min(), column[g].max())))
            for g in groups
        )
        return [(f"{by}: {text}", group) for text, group in zip(ranges, groups, strict=True)], []
    factor = as_factor(column).without_unused()
    largest = np.sort(np.argsort(-np.bincount(factor.codes), kind="stable")[:_MOST_FACETS])
    notes = [f"The {_MOST_FACETS} largest of {len(factor.levels)} levels are shown."] * (
        len(largest) < len(factor.levels)
    )
    return [
        (f"{by}: {factor.levels[code]}", np.flatnonzero(factor.codes == code)) for code in largest
    ], notes


def _typical_row(rows: Rows, name: str) -> int:
    """A row with the column's median, or its commonest level."""
    values, scale = points.axis(rows, name)
    if scale["levels"]:
        return int((values == np.bincount(values.astype(np.intp)).argmax()).argmax())
    return int(np.argpartition(values, len(values) // 2)[len(values) // 2])


def _means(
    evaluation: Evaluation,
    fits: list[Fit],
    x: str,
    by: str | None,
    facets: Facets,
    notes: list[str],
) -> Task[Payload]:
    sample, response = evaluation.study.sample, evaluation.study.pool.scale.response
    rows, (positions, scale) = sample.rows, points.axis(sample.rows, x)
    held = {name: _typical_row(rows, name) for name in sample.predictors if name not in (x, by)}
    distinct, firsts = np.unique(positions, return_index=True)
    spaced = np.unique(np.searchsorted(distinct, np.linspace(distinct[0], distinct[-1], _GRID)))

    def table_with(grid: object, size: int) -> pd.DataFrame:
        sources = held | ({by: np.repeat([own[0] for _, own in facets], size)} if by else {})
        frame = {
            name: rows.plain(name, np.broadcast_to(at, size * len(facets)))
            for name, at in sources.items()
        }
        return pd.DataFrame(frame | {x: grid})

    grid, new = (
        distinct[spaced],
        table_with(rows.plain(x, np.tile(firsts[spaced], len(facets))), len(spaced)),
    )
    if not scale["levels"]:
        # Between the observed values too, unless some model takes the column as a factor.
        with suppress(NbselectError):
            even = np.linspace(distinct[0], distinct[-1], _GRID)
            finer = table_with(rows.typed(x, np.tile(even, len(facets))), _GRID)
            curves = [fit.predict(finer) for fit in fits]
            grid, new = even, finer
    if len(grid) != _GRID or scale["levels"]:
        curves = [fit.predict(new) for fit in fits]
    average = None
    with suppress(NbselectError):
        task = averaged_predictions(
            evaluation.ranking, Table(new), 0.95, evaluation.se_factor, negligible=1e-4
        )
        average = yield from share_of(task, 0, 1)
    shown = points.thinned(len(rows), [positions, response.values])
    fixed = (f"{name} = {_spelled(rows, name, at)}" for name, at in held.items())
    notes += [f"Curves hold {listing(fixed)}; the points keep their own values."] if held else []
    notes += filter(None, [points.thinning_note(len(shown), len(rows))])
    drawn = []
    for at, (title, own) in enumerate(facets):
        part, mine = slice(at * len(grid), (at + 1) * len(grid)), np.intersect1d(own, shown)
        # No curve is drawn beyond the facet's own data.
        step = np.ptp(grid) / _GRID
        inside = (grid >= positions[own].min() - step) & (grid <= positions[own].max() + step)
        drawn.append(
            {
                "title": title,
                "points": {
                    "x": points.jittered(positions[mine], scale),
                    "y": rounded(response.values[mine]),
                    "rows": points.row_labels(rows, mine),
                },
                "grid": rounded(grid[inside]),
                "curves": [rounded(curve.to_numpy()[part][inside]) for curve in curves],
                "average": None
                if average is None
                else {
                    key: rounded(average[key].to_numpy()[part][inside])
                    for key in ("mean", "lower", "upper")
                },
                "steps": None,
            }
        )
    return {"x": scale, "y_label": response.label, "predictors": sample.predictors, "facets": drawn}


def _spelled(rows: Rows, name: str, at: int) -> str:
    column = rows.columns[name]
    value = column.levels[column.codes[at]] if isinstance(column, Factor) else column[at]
    if name in rows.dates:
        return str(np.datetime64(int(value), "D"))
    if isinstance(value, float) and abs(value) < 1e3:
        return f"{value:.4g}"
    return level_label(round(value) if isinstance(value, float) else value)


def _survival(evaluation: Evaluation, fits: list[Fit], facets: Facets) -> Payload:
    """A fitted curve is the mean of the rows' own curves, which is what Kaplan-Meier estimates."""
    sample, pool = evaluation.study.sample, evaluation.study.pool
    response = pool.scale.response
    weights = np.nan_to_num([evaluation.ranking.weight[pool.index(fit.name)] for fit in fits])
    events = (
        np.ones(len(response.values), dtype=bool) if response.events is None else response.events
    )
    drawn = []
    for title, own in facets:
        times = response.values[own]
        grid = times.max() * np.linspace(1e-4, 1, _GRID) ** 2
        some = stream("thinning").permutation(own)[:_ROWS_AVERAGED]
        table = Table(
            pd.DataFrame(
                {name: sample.rows.plain(name, some) for name in sample.predictors},
                range(len(some)),
            )
        )
        curves = np.array(
            [
                np.mean(fit.model.survival(table, grid * _time_unit(fit, response.values)), axis=1)
                for fit in fits
            ]
        )
        steps, level = kaplan_meier(times, events[own])
        censored = own[~events[own]][:_MOST_STEPS]
        average = {"mean": rounded(weights @ curves / weights.sum()), "lower": None, "upper": None}
        drawn.append(
            {
                "title": title,
                "points": {
                    "x": rounded(response.values[censored]),
                    "y": rounded(level(response.values[censored])),
                    "rows": points.row_labels(sample.rows, censored),
                },
                "grid": rounded(grid),
                "curves": [rounded(curve) for curve in curves],
                "average": average if weights.sum() > 0.95 else None,
                "steps": {"x": rounded(steps), "y": rounded(level(steps))},
            }
        )
    time = response.source[0].text if response.source else response.text
    return {
        "x": {"label": time, "levels": None, "dates": False},
        "y_label": "Survival",
        "predictors": [],
        "facets": drawn,
    }


def _time_unit(fit: Fit, times: Floats) -> float:
    """A model of Surv(days / 365) counts time in other units than the comparison."""
    return float(fit.model.response.values[0] / times[0])


def kaplan_meier(times: Floats, events: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
    """The times at which to draw steps, and the estimate as a function of time."""
    distinct, which = np.unique(times, return_inverse=True)
    at_risk = np.cumsum(np.bincount(which)[::-1])[::-1]
    survival = np.append(1, np.cumprod(1 - np.bincount(which, events) / at_risk))
    steps = distinct[
        np.unique(np.linspace(0, len(distinct) - 1, _MOST_STEPS).round().astype(np.intp))
    ]
    return np.append(0, steps), lambda at: survival[np.searchsorted(distinct, at, side="right")]
