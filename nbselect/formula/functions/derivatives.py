"""The derivatives of operators and of functions of several arguments, and the chain rule."""

from typing import Any

import numpy as np

# Their derivative is zero wherever they have one.
FLAT = {"==", "!=", "<", ">", "<=", ">=", "&", "|", "!", "sign", "floor", "ceiling", "round"}


def chain_rule(partial: Any, slope: Any) -> Any:
    """`partial * slope`. A boolean `partial` says on which rows the argument is the one taken."""
    if isinstance(slope, float) and slope == 1:
        return partial * 1.0 if getattr(partial, "dtype", None) == np.bool_ else partial
    if getattr(partial, "dtype", None) == np.bool_:
        # The branch not taken may be undefined.
        return np.where(partial, slope, 0.0)
    return partial * slope


def _first_extreme(i: int, value: Any, *arguments: Any) -> Any:
    """Among tied arguments, the first takes the whole slope."""
    earlier = np.any([argument == value for argument in arguments[:i]], axis=0)
    return (arguments[i] == value) & ~earlier


# The derivative with respect to argument i, given the value f and the arguments.
PARTIALS: dict[str, Any] = {
    "(": lambda i, f, a: 1.0,
    "I": lambda i, f, a: 1.0,
    "+": lambda i, f, *sides: 1.0,
    "-": lambda i, f, *sides: -1.0 if i == len(sides) - 1 else 1.0,
    "*": lambda i, f, a, b: a if i else b,
    "/": lambda i, f, a, b: -f / b if i else np.divide(1.0, b),
    "^": lambda i, f, a, b: np.where(f == 0, 0, f * np.log(a)) if i else b * np.power(a, b - 1.0),
    "ifelse": lambda i, f, test, yes, no: (np.asarray(test) != 0) ^ (i == 2) if i else 0.0,
    "pmin": _first_extreme,
    "pmax": _first_extreme,
}
