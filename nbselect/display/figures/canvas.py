"""Where a figure is drawn: in one of its own, or in axes that the user gave."""

import inspect
from collections.abc import Callable, Sequence
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nbselect._utils.errors import NbselectError, choose, quiet
from nbselect._utils.phrases import counted
from nbselect.display.figures.labels import RoomyLocator, line_count, literal
from nbselect.display.figures.marks import GREY

_WIDTH = 6.5  # inches
_CHARACTERS = 76  # Of a title, across that width.
LINE_HEIGHT = 0.15  # inches


class NotebookFigure(Figure):
    """Shows itself in a notebook even if pyplot has never been imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := BytesIO(), format="png", dpi=100)
        return buffer.getvalue()


class Canvas:
    """The user's figure keeps its size, and gets nothing outside the axes that they gave."""

    figure: Figure
    axes: list[Axes]
    columns: int

    def __init__(self, ax: object, notes: bool) -> None:
        self._given = None if ax is None else list(np.ravel(np.array(ax, dtype=object)))
        if self._given is not None and not (
            self._given and all(isinstance(each, Axes) for each in self._given)
        ):
            raise NbselectError(f"ax must be matplotlib Axes or a list of them, not {ax!r:.80}.")
        self._notes = notes
        self.room = len(self._given) if self._given else None
        """How many plots fit, if that is fixed."""

    def panels(
        self,
        count: int = 1,
        height: float | None = None,
        columns: int | None = None,
        *,
        width: float = _WIDTH,
        **sharing: Any,
    ) -> list[Axes]:
        self.columns = 1 if self._given else columns or (2 if count == 4 else min(count, 3))
        if self._given:
            if len(self._given) < count:
                raise NbselectError(
                    f"This figure has {counted(count, 'plot')}, so ax must list as many axes, "
                    f"not {len(self._given)}."
                )
            self.axes = self._given[:count]
            root = self.axes[0].figure.figure
            assert isinstance(root, Figure)
            self.figure = root
        else:
            rows = -(-count // self.columns)
            size = width, height or 0.9 + 2.4 * rows
            self.figure = NotebookFigure(figsize=size, layout="constrained")
            grid = list(self.figure.subplots(rows, self.columns, squeeze=False, **sharing).ravel())
            self.axes = grid[:count]
            for axes in grid:
                axes.set_visible(axes in self.axes)
                axes.spines[["top", "right"]].set_visible(False)
                axes.tick_params(labelsize=9)
        for axes in self.axes:
            RoomyLocator.take_over(axes)
        return self.axes

    @property
    def characters(self) -> int:
        """Of a title, across one plot."""
        share = self.axes[0].bbox.width / self.figure.bbox.width if self.room else 1 / self.columns
        return max(int(_CHARACTERS * share * self.figure.get_figwidth() / _WIDTH), 16)

    def legend(self, handles: Sequence[Any], labels: Sequence[str]) -> None:
        if not labels:
            return
        if self.room:
            wrapped = [literal(label, self.characters) for label in labels]
            self.axes[0].legend(handles, wrapped, frameon=False, fontsize=7.5)
            return
        across = int(96 * self.figure.get_figwidth() / _WIDTH)
        labels = [literal(label, across - 12) for label in labels]
        longest = max(len(line) for label in labels for line in label.splitlines() or [""])
        columns = min(len(labels), across // (8 + longest) or 1)
        self.figure.legend(
            handles, labels, loc="outside upper center", ncols=columns, frameon=False, fontsize=8.5
        )
        self._grow(1.2 * LINE_HEIGHT * -(-sum(map(line_count, labels)) // columns))

    def legend_of(self, axes: Axes) -> None:
        self.legend(*axes.get_legend_handles_labels())

    def title(self, text: str) -> None:
        if not self.room:
            self.figure.suptitle(text := literal(text, 70), fontsize=11)
            self._grow(LINE_HEIGHT * (line_count(text) - 1))

    def footnote(self, notes: Sequence[str]) -> None:
        across = int(104 * self.figure.get_figwidth() / _WIDTH)
        text = "\n".join(literal(note, across) for note in notes)
        if text and self._notes and not self.room:
            self.figure.supxlabel(text, x=0.01, ha="left", fontsize=8, color=GREY)
            self._grow(LINE_HEIGHT * line_count(text))

    def make_room_for_titles(self) -> None:
        if not self.room:
            extra = max(line_count(axes.get_title()) for axes in self.axes) - 1
            self._grow(1.1 * LINE_HEIGHT * extra * -(-len(self.axes) // self.columns))

    def _grow(self, inches: float) -> None:
        self.figure.set_figheight(self.figure.get_figheight() + inches)


Kinds = dict[str, Callable[..., None]]
"""Each takes a canvas, what to draw, and its own options."""


@quiet
def draw_kind(kinds: Kinds, kind: str, subject: object, options: dict[str, Any]) -> Figure:
    function = kinds[choose("kind", kind, kinds)]
    allowed = [*list(inspect.signature(function).parameters)[2:], "ax", "notes"]
    if unknown := [name for name in options if name not in allowed]:
        raise NbselectError(f"plot({kind!r}) has no option {unknown[0]!r}. Its options: {allowed}.")
    canvas = Canvas(options.pop("ax", None), options.pop("notes", True))
    function(canvas, subject, **options)
    canvas.make_room_for_titles()
    return canvas.figure
