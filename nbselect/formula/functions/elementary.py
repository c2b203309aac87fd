"""R's element-wise mathematical functions, each with its derivative."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special


class Elementary(NamedTuple):
    value: Callable[[Any], Any]
    # Takes the argument and the function's value, which is often all that the slope needs.
    slope: Callable[[Any, Any], Any]


def normal_density(x: Any) -> Any:
    return np.exp(-0.5 * x * x) / np.sqrt(2 * np.pi)


ELEMENTARY = {
    "exp": Elementary(np.exp, lambda x, f: f),
    "expm1": Elementary(np.expm1, lambda x, f: f + 1),
    "log": Elementary(np.log, lambda x, f: 1 / x),
    "log2": Elementary(np.log2, lambda x, f: 1 / (x * np.log(2))),
    "log10": Elementary(np.log10, lambda x, f: 1 / (x * np.log(10))),
    "log1p": Elementary(np.log1p, lambda x, f: 1 / (1 + x)),
    "sqrt": Elementary(np.sqrt, lambda x, f: 0.5 / f),
    "abs": Elementary(np.abs, lambda x, f: np.sign(x)),
    "sin": Elementary(np.sin, lambda x, f: np.cos(x)),
    "cos": Elementary(np.cos, lambda x, f: -np.sin(x)),
    "tan": Elementary(np.tan, lambda x, f: 1 + f * f),
    "asin": Elementary(np.arcsin, lambda x, f: 1 / np.sqrt(1 - x * x)),
    "acos": Elementary(np.arccos, lambda x, f: -1 / np.sqrt(1 - x * x)),
    "atan": Elementary(np.arctan, lambda x, f: 1 / (1 + x * x)),
    "sinh": Elementary(np.sinh, lambda x, f: np.cosh(x)),
    "cosh": Elementary(np.cosh, lambda x, f: np.sinh(x)),
    "tanh": Elementary(np.tanh, lambda x, f: 1 - f * f),
    "asinh": Elementary(np.arcsinh, lambda x, f: 1 / np.sqrt(1 + x * x)),
    "atanh": Elementary(np.arctanh, lambda x, f: 1 / (1 - x * x)),
    "gamma": Elementary(special.gamma, lambda x, f: f * special.digamma(x)),
    "lgamma": Elementary(special.gammaln, lambda x, f: special.digamma(x)),
    "plogis": Elementary(special.expit, lambda x, f: f * (1 - f)),
    "qlogis": Elementary(special.logit, lambda x, f: 1 / (x * (1 - x))),
    "pnorm": Elementary(special.ndtr, lambda x, f: normal_density(x)),
    "qnorm": Elementary(special.ndtri, lambda x, f: 1 / normal_density(f)),
    "dnorm": Elementary(normal_density, lambda x, f: -x * f),
}
_NAME_OF = {function.value: name for name, function in ELEMENTARY.items()}


def elementary_name(function: object) -> str | None:
    """R's name for a NumPy or SciPy function, so that `np.log` is known to be `log`."""
    return _NAME_OF.get(function) if isinstance(function, np.ufunc) else None
