"""Make results fit for JSON, which has no NaN or infinity."""

import math
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats

Payload = dict[str, Any]


def plain(value: Any) -> Any:
    """Built-in types only, with None for any number that is not finite."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return np.where(np.isfinite(value), value, np.array(None)).tolist()
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def records(frame: pd.DataFrame, index: str | None = None) -> list[Payload]:
    frame = frame if index is None else frame.rename_axis(index).reset_index()
    return [{str(key): value for key, value in row.items()} for row in frame.to_dict("records")]


def rounded(values: Floats, digits: int = 5) -> Floats:
    """To far below a pixel, which halves the size of a plot's data."""
    finite = values[np.isfinite(values)]
    span = np.ptp(finite) if len(finite) else 0
    return np.round(values, digits - int(np.log10(span))) if 1e-15 < span < 1e15 else values
