"""What all figures share: their size, colours and handling of text."""

import inspect
import textwrap
from collections.abc import Callable
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nbselect._utils.errors import NbselectError, choose, quiet

# Okabe and Ito's colours, which stay distinct with colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
DASHES = ("-", (0, (5, 2)), (0, (1.5, 1.5)), (0, (6, 2, 1.5, 2)), (0, (3, 3)), (0, (9, 2)))
GREY = "#6b6b6b"
_WIDTH = 6.5  # inches
LINE_HEIGHT = 0.15  # inches
_LONGEST_TEXT = 600


class NotebookFigure(Figure):
    """Shows itself in a notebook even if pyplot has never been imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := BytesIO(), format="png", dpi=100)
        return buffer.getvalue()


def new_figure(
    height: float, rows: int = 1, columns: int = 1, **sharing: Any
) -> tuple[Figure, list[Axes]]:
    figure = NotebookFigure(figsize=(_WIDTH, height), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).ravel())
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=9)
    return figure, axes


def new_grid(
    count: int, columns: int | None = None, **sharing: Any
) -> tuple[Figure, list[Axes], int]:
    """Room for `count` plots, and how many stand side by side."""
    columns = columns or (2 if count == 4 else min(count, 3))
    rows = -(-count // columns)
    figure, grid = new_figure(0.9 + 2.4 * rows, rows, columns, **sharing)
    for axes in grid[count:]:
        axes.set_visible(False)
    return figure, grid[:count], columns


def legend_above(figure: Figure, handles: list[Any], labels: list[str]) -> None:
    if not labels:
        return
    longest = max(len(line) for label in labels for line in label.splitlines() or [""])
    columns = min(len(labels), 96 // (8 + longest) or 1)
    figure.legend(
        handles, labels, loc="outside upper center", ncols=columns, frameon=False, fontsize=8.5
    )
    grow(figure, 1.2 * LINE_HEIGHT * -(-sum(map(line_count, labels)) // columns))


def literal(text: str, width: int = 44) -> str:
    """Wrapped, since names cut short can end up alike. Dollars would start mathematics."""
    if len(text) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT // 2]}…{text[-_LONGEST_TEXT // 2 :]}"
    return textwrap.fill(text, max(width, 4)).replace("$", r"\$")


def line_count(text: str) -> int:
    return text.count("\n") + 1


def grow(figure: Figure, inches: float) -> None:
    figure.set_figheight(figure.get_figheight() + inches)


def footnote(figure: Figure, notes: list[str]) -> None:
    if text := "\n".join(literal(note, 108) for note in notes):
        figure.supxlabel(text, x=0.01, ha="left", fontsize=8, color=GREY)
        grow(figure, LINE_HEIGHT * line_count(text))


def without_response(names: list[str]) -> list[str]:
    """Formulas that share their left side need not repeat it."""
    if len({name.partition(" ~ ")[0] for name in names}) > 1:
        return names
    return [name.partition(" ~ ")[2] or name for name in names]


@quiet
def draw_kind(
    kinds: dict[str, Callable[..., Figure]], kind: str, subject: object, options: dict[str, Any]
) -> Figure:
    function = kinds[choose("kind", kind, kinds)]
    allowed = list(inspect.signature(function).parameters)[1:]
    if unknown := [name for name in options if name not in allowed]:
        raise NbselectError(f"plot({kind!r}) has no option {unknown[0]!r}. Its options: {allowed}.")
    return function(subject, **options)


def scatter(axes: Axes, x: Any, y: Any, censored: Any = None, colour: str = COLOURS[0]) -> None:
    marked = np.zeros(len(x), dtype=bool) if censored is None else censored
    size, alpha = (14, 0.75) if len(x) < 300 else (7, 0.4)
    axes.scatter(x[~marked], y[~marked], size, colour, alpha=alpha, linewidths=0)
    if marked.any():
        axes.scatter(
            x[marked], y[marked], size * 1.3, GREY, marker="+", linewidths=0.8, label="Censored"
        )


def shade(axes: Axes, x: Any, lower: Any, upper: Any, label: str | None = None) -> None:
    axes.fill_between(x, lower, upper, color=GREY, alpha=0.18, linewidth=0, zorder=0, label=label)
