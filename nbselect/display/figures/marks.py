"""The colours and marks that figures share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay distinct with colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
DASHES = ("-", (0, (5, 2)), (0, (1.5, 1.5)), (0, (6, 2, 1.5, 2)), (0, (3, 3)), (0, (9, 2)))
MARKERS = "osD^vP"
GREY = "#6b6b6b"


def scatter(axes: Axes, x: Any, y: Any, censored: Any = None, colour: str = COLOURS[0]) -> Any:
    """Gives the marks of the censored rows, if there are any."""
    marked = np.zeros(len(x), dtype=bool) if censored is None else censored
    size, alpha = (14, 0.75) if len(x) < 300 else (7, 0.4)
    axes.scatter(x[~marked], y[~marked], size, colour, alpha=alpha, linewidths=0)
    if not marked.any():
        return None
    return axes.scatter(
        x[marked], y[marked], size * 1.3, GREY, marker="+", linewidths=0.8, label="Censored"
    )


def shade(axes: Axes, x: Any, lower: Any, upper: Any) -> Any:
    return axes.fill_between(x, lower, upper, color=GREY, alpha=0.18, linewidth=0, zorder=0)
