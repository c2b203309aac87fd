"""The data with each model's mean, and their average, along one predictor."""

from collections.abc import Callable
from functools import partial

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.phrases import listing, quoted
from nbselect._utils.progress import Task
from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.fit import Fit
from nbselect.display.panels import points
from nbselect.display.panels.columns import Columns
from nbselect.display.panels.fits.choices import Choices, LogAxis
from nbselect.display.panels.fits.exposure import exposure_among, offset_of
from nbselect.display.panels.fits.facets import Facet
from nbselect.display.panels.fits.grid import Grid, Held, grid_along, held_rows
from nbselect.display.panels.fits.groups import faint_curves
from nbselect.display.panels.fits.predictions import averaged_mean, model_means
from nbselect.display.wire import Payload, rounded


def mean_curves(
    evaluation: Evaluation,
    columns: Columns,
    fits: list[Fit],
    facets: list[Facet],
    x: str,
    by: str | None,
    outcome: str | None,
    choices: Choices,
) -> Task[Payload]:
    """Of the mean, or of the probability of the class `outcome`."""
    held = held_rows(columns, facets, x, by)
    exposure = exposure_among(evaluation, fits)
    along = partial(grid_along, columns, x, exposure, choices)
    make_grid = partial(along, facets, held)
    grid, curves, notes = _on_finest_grid(
        evaluation, fits, make_grid, columns.is_factor(x), outcome
    )
    average, remarks = yield from averaged_mean(evaluation, grid.table, outcome)
    notes += remarks
    mixed = next((fit for fit in fits if fit.model.groupings and fit.name in curves), None)
    faint = None
    averaged_over = [name for name in columns.groups if name not in (x, by, *choices.at)]
    if mixed and averaged_over:
        notes.append(f"Curves are the mean over all groups ({listing(averaged_over)}).")
    if mixed and columns.groups and not {x, *choices.at} & {*columns.groups}:
        along = partial(along, between=grid.is_even)
        faint = faint_curves(evaluation, columns, mixed, facets, held, x, along)
    if mixed and faint:
        notes += filter(None, [f"The faint curves are from {mixed.name!r}.", faint.note])

    observed = evaluation.response.values
    y_label = evaluation.response.label
    if outcome is not None:
        y = next(fit.model.response for fit in fits if outcome in fit.model.response.classes)
        observed = (y.codes == y.classes.index(outcome)).astype(float)
        y_label = f"P({outcome})"
    if exposure and grid.exposure is not None:
        observed = observed / exposure.observed
        y_label = f"{y_label} / {exposure.label}"
        curves = {name: curve / grid.exposure for name, curve in curves.items()}
        average = average and {key: values / grid.exposure for key, values in average.items()}

    positions, scale = columns.axis(x)
    log = LogAxis.of(positions, scale) if choices.log_x else None
    placed = log.placed if log else rounded
    rows = np.concatenate([facet.rows for facet in facets])
    shown = rows[points.thinned(len(rows), [positions[rows], observed[rows]])]
    limits = _limits(observed[shown], list(curves.values()))
    drawn = []
    for at, facet in enumerate(facets):
        mine = shown[np.isin(shown, facet.rows, kind="table")]
        marks = {
            "x": log.placed(positions[mine]) if log else points.jittered(positions[mine], scale),
            "y": rounded(observed[mine]),
            "rows": columns.described(mine, x, by),
        }
        lines = _lines(grid, at, curves, average, limits)
        lines["grid"] = placed(grid.positions[grid.facet == at])
        if faint:
            across, up = faint.lines[at]
            lines["faint"] = {
                "x": np.where(np.isnan(across), np.nan, placed(across)),
                "y": _within_reach(up, limits),
            }
        drawn.append({"title": facet.title, "points": marks, "steps": None, **lines})

    notes += _out_of_sight(list(curves), drawn, limits)
    if exposure and exposure.shared and all(offset_of(fit.model) is not None for fit in fits):
        # A rate is the same at any exposure.
        held = {name: at for name, at in held.items() if name in columns.in_terms}
    held = {name: at for name, at in held.items() if name not in choices.at}
    notes += _held_note(columns, held, by) if curves else []
    notes += filter(None, [points.thinning_note(len(shown), len(rows))])
    return {
        "models": list(curves),
        "x": scale | ({"log": vars(log)} if log else {}),
        "y": {"label": y_label, "domain": limits},
        "predictors": columns.predictors,
        "facets": drawn,
        "faint": faint and faint.label,
        "notes": notes,
    }


def _on_finest_grid(
    evaluation: Evaluation,
    fits: list[Fit],
    make_grid: Callable[..., Grid],
    is_factor: bool,
    outcome: str | None,
) -> tuple[Grid, dict[str, Floats], list[str]]:
    """An even grid, unless more models have a curve on the values that were observed."""
    grid = make_grid(between=not is_factor)
    curves, notes = model_means(evaluation, fits, grid.table, outcome)
    if len(curves) < len(fits) and not is_factor:
        # A function such as factor(round(x)) may know only those.
        coarse = make_grid(between=False)
        more, fewer_notes = model_means(evaluation, fits, coarse.table, outcome)
        if len(more) > len(curves):
            return coarse, more, fewer_notes
    return grid, curves, notes


def _lines(
    grid: Grid,
    facet: int,
    curves: dict[str, Floats],
    average: dict[str, Floats] | None,
    limits: tuple[float, float],
) -> Payload:
    part = grid.facet == facet
    return {
        "curves": [_within_reach(curve[part], limits) for curve in curves.values()],
        "average": average
        and {key: _within_reach(values[part], limits) for key, values in average.items()},
    }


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


def _held_note(columns: Columns, held: Held, by: str | None) -> list[str]:
    fixed = [
        f"{name} = {columns.spelled(name, np.array(at[:1]))[0]}"
        for name, at in held.items()
        if name != by and len(set(at)) == 1
    ]
    if by in held and not columns.has_levels(by):
        fixed.insert(0, f"{by} at each plot's median")
    return (
        [f"Curves hold {listing(fixed, most=12)}; the points keep their own values."]
        if fixed
        else []
    )
