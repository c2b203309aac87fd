"""The Effects view as a figure."""

from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nbselect._utils.errors import NbselectError, probability
from nbselect._utils.progress import finish
from nbselect.comparison.evaluation import Evaluation
from nbselect.display.figures.canvas import LINE_HEIGHT, Canvas
from nbselect.display.figures.labels import line_count, literal
from nbselect.display.figures.marks import COLOURS, GREY, MARKERS
from nbselect.display.figures.rows import label_rows
from nbselect.display.panels.effects import effects_panel
from nbselect.display.wire import Payload
from nbselect.display.wording import without_response

_INCHES_A_MARK = 0.09
_LONGEST_LINE = 32


def effects_figure(
    canvas: Canvas, evaluation: Evaluation, variables: object = None, level: float = 0.95
) -> None:
    """Each variable has units of its own, and so a plot of its own unless there is one axes."""
    variables = [variables] if isinstance(variables, str) else variables
    if not (variables is None or (isinstance(variables, list | tuple) and variables)):
        raise NbselectError(f"variables must list predictors, not be {variables!r:.80}.")
    level = probability("level", level)
    panel = finish(effects_panel(evaluation, level, variables), "Averaging")
    rows = [row for row in panel["rows"] if np.isfinite(row["ranges"][0, 0])]
    if not rows:
        raise NbselectError(" ".join(panel["notes"]))
    groups = [list(some) for _, some in groupby(rows, itemgetter("variable"))]
    groups = [rows] if canvas.room == 1 else groups
    models = panel["models"] if len(evaluation.ranking.ranked) > 1 else []
    sizes = list(map(len, groups))
    lines = max(line_count(literal(_name(row), _LONGEST_LINE)) for row in rows)
    each = max(0.2 + _INCHES_A_MARK * len(models), LINE_HEIGHT * (lines + 0.6))
    height = len(rows) * each + 0.42 * len(groups) + 0.4
    grid = canvas.panels(len(groups), height, 1, height_ratios=sizes)
    for axes, own in zip(grid, groups, strict=True):
        handles = _intervals(axes, own, len(models))
        label_rows(axes, list(map(_name, own)), min(_LONGEST_LINE, canvas.characters // 2))
    label = f"Average change in {panel['response']} ({100 * level:g}% CI)"
    grid[-1].set_xlabel(literal(label, max(canvas.characters - 20, 36)))
    if models:
        names = without_response([model["name"] for model in models])
        keys = [f"{name} ({m['weight']:.2f})" for name, m in zip(names, models, strict=True)]
        canvas.legend(handles, ["Average", *keys])
    weights = f"In brackets, each model's {evaluation.ranking.criterion.name} weight."
    canvas.footnote([*([weights] if models else []), *panel["notes"]])


def _name(row: Payload) -> str:
    return f"{row['name']} (per unit)" if row["per_unit"] else str(row["name"])


def _intervals(axes: Axes, rows: list[Payload], models: int) -> list[Any]:
    axes.axvline(0, color=GREY, linewidth=0.7, zorder=0)
    ranges = np.array([row["ranges"] for row in rows])
    handles = []
    for at in range(models + 1):
        estimate, lower, upper = ranges[:, at].T
        places = np.arange(len(rows)) + 0.72 * (at - models / 2) / (models + 1)
        colour, marker = (COLOURS[at - 1], MARKERS[at]) if at else ("black", MARKERS[0])
        axes.hlines(places, lower, upper, colour, linewidth=1 if at else 2.2)
        handles += axes.plot(estimate, places, marker, color=colour, markersize=3.5 if at else 6)
    return handles
