"""Text and ticks that keep out of each other's way."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import AutoLocator, FuncFormatter, Locator, NullFormatter, ScalarFormatter

_LONGEST_TEXT = 600
_EMS_A_DIGIT = 0.64
_MOST_BINS = 9


def literal(text: str, width: int = 44) -> str:
    """Wrapped, since names cut short can end up alike. Dollars would start mathematics."""
    if len(text) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT // 2]}…{text[-_LONGEST_TEXT // 2 :]}"
    return textwrap.fill(text, max(width, 4)).replace("$", r"\$")


def line_count(text: str) -> int:
    return text.count("\n") + 1


def _have_room(axis: Any, ticks: Sequence[float]) -> bool:
    """Whether the labels of these ticks would stand apart, along an x axis as it is now."""
    labels = axis.get_major_formatter().format_ticks(ticks)
    places = axis.axes.get_xaxis_transform().transform(np.column_stack([ticks, ticks]))[:, 0]
    em = axis.majorTicks[0].label1.get_fontsize() * axis.figure.dpi / 72
    widths = (np.array([len(label) for label in labels]) * _EMS_A_DIGIT + 0.7) * em
    return bool((np.abs(np.diff(places)) >= (widths[1:] + widths[:-1]) / 2).all())


class RoomyLocator(AutoLocator):
    """Matplotlib's own takes every label to be three characters wide."""

    @classmethod
    def take_over(cls, axes: Axes) -> None:
        """Where the user has set no locator or formatter of their own."""
        if type(axes.xaxis.get_major_locator()) is AutoLocator:
            axes.xaxis.set_major_locator(cls())
        for axis in (axes.xaxis, axes.yaxis):
            if isinstance(formatter := axis.get_major_formatter(), ScalarFormatter):
                # An offset or a power is written in a corner, where titles reach.
                formatter.set_useOffset(False)
                formatter.set_powerlimits((-7, 10))

    def __call__(self) -> Sequence[float]:
        axis: Any = self.axis
        for bins in range(int(np.clip(axis.get_tick_space(), 1, _MOST_BINS)), 0, -1):
            self.set_params(nbins=bins, min_n_ticks=min(bins, 2))
            if _have_room(axis, ticks := super().__call__()):
                break
        return ticks


class RoomyLogLocator(Locator):
    """At the finest round numbers that have room, and at `zero`, which stands for 0."""

    def __init__(self, zero: float | None = None, least: float = 0) -> None:
        self._zero = [] if zero is None else [zero]
        self._least = least

    @classmethod
    def take_over(cls, axes: Axes, zero: float | None = None, least: float = 0) -> None:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(cls(zero, least))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: "0" if x == zero else f"{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        if zero is not None:
            axes.tick_params(axis="x", which="minor", bottom=False)

    def __call__(self) -> Sequence[float]:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        low = max(low, self._least)
        decades = 10.0 ** np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
        choices = [np.outer(decades, steps).ravel() for steps in ((1, 2, 5), (1, 3))]
        choices += [decades[::every] for every in range(1, len(decades) + 1)]
        if high < 8 * low:
            choices.insert(0, np.asarray(AutoLocator().tick_values(low, high)))
            choices.insert(1, choices[0][::2])
        for choice in choices:
            ticks = [*self._zero, *choice[(choice >= low) & (choice <= high)].tolist()]
            if len(ticks) < 2 or (len(ticks) <= _MOST_BINS and _have_room(axis, ticks)):
                break
        return ticks
