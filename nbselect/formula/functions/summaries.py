"""R's summaries of a column. Rows with missing values are gone by now, so `na_rm` does nothing."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import NbselectError
from nbselect.data.values import as_numbers

# R's types 1 to 9, which are Hyndman and Fan's.
_QUANTILE_METHODS: tuple[Any, ...] = (
    "inverted_cdf",
    "averaged_inverted_cdf",
    "closest_observation",
    "interpolated_inverted_cdf",
    "hazen",
    "weibull",
    "linear",
    "median_unbiased",
    "normal_unbiased",
)


def _values(x: Any) -> Floats:
    return np.ravel(x if isinstance(x, tuple) else as_numbers(x, "Its argument"))


def _mean(x: Any, trim: Any = 0, na_rm: Any = True) -> Any:
    values = _values(x)
    if np.ndim(trim) or isinstance(trim, bool | str):
        raise NbselectError("its second argument, trim, must be one number.")
    if trim <= 0:
        return values.mean()
    ends = int(len(values) * trim)
    return np.median(values) if trim >= 0.5 else np.sort(values)[ends : len(values) - ends].mean()


def _variance(x: Any, y: Any = None, na_rm: Any = True) -> Any:
    return np.var(_values(x), ddof=1) if y is None else np.cov(_values(x), _values(y))[0, 1]


def _quantile(
    x: Any,
    probs: Any = (0, 0.25, 0.5, 0.75, 1),
    na_rm: Any = True,
    names: Any = True,
    type: Any = 7,
) -> Any:
    if type not in range(1, 10):
        raise NbselectError("type must be a whole number from 1 to 9.")
    found = np.quantile(_values(x), probs, method=_QUANTILE_METHODS[int(type) - 1])
    return tuple(found) if np.size(found) > 1 else np.ravel(found)[0]


def _of_all(function: Callable[[Floats], Any]) -> Callable[..., Any]:
    return lambda *parts, na_rm=True: function(np.concatenate([_values(part) for part in parts]))


SUMMARIES: dict[str, Callable[..., Any]] = {
    "mean": _mean,
    "median": lambda x, na_rm=True: np.median(_values(x)),
    "sum": _of_all(np.sum),
    "min": _of_all(np.min),
    "max": _of_all(np.max),
    "sd": lambda x, na_rm=True: np.std(_values(x), ddof=1),
    "var": _variance,
    "quantile": _quantile,
}
