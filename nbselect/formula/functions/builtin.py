"""The functions and operators that a formula may use."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from nbselect._utils.errors import NbselectError
from nbselect.data.values import Columns, Factor, as_factor, as_numbers, as_tuple, level_label
from nbselect.formula.functions import bases, factors
from nbselect.formula.functions.elementary import ELEMENTARY, normal_density
from nbselect.formula.functions.smooths import smooth
from nbselect.formula.functions.summaries import SUMMARIES

Function = Callable[..., Any]


def _number(value: Any) -> Any:
    return as_numbers(value, "Its argument")


def _unary(function: Function) -> Function:
    return lambda x: function(_number(x))


def _binary(function: Function) -> Function:
    return lambda left, right: function(_number(left), _number(right))


def _exact(function: Function) -> Function:
    """Integers too long for a float are identifiers, which differ in their last digits."""

    def is_long(side: Any) -> bool:
        return type(side) is int or (isinstance(side, np.ndarray) and side.dtype.kind in "iuO")

    def call(left: Any, right: Any) -> Any:
        if not (is_long(left) or is_long(right)):
            return function(_number(left), _number(right))
        sides = (np.asarray(s if is_long(s) else _number(s), dtype=object) for s in (left, right))
        return np.array(np.asarray(function(*map(_as_integers, sides))).tolist())

    return call


_as_integers = np.frompyfunc(lambda x: int(x) if float(x).is_integer() else x, 1, 1)


def _signed(function: Function) -> Function:
    binary = _binary(function)
    return lambda *sides: binary(0.0, *sides) if len(sides) == 1 else binary(*sides)


def _comparison(compare: Function) -> Function:
    def call(left: Any, right: Any) -> Any:
        factor = next((side for side in (left, right) if isinstance(side, Factor)), None)
        if factor is None and not any(isinstance(side, str) for side in (left, right)):
            return _exact(compare)(left, right)
        if compare in (operator.eq, operator.ne):
            return compare(*(_labels(side) for side in (left, right)))
        if factor is None or not factor.ordered:
            raise NbselectError("only numbers and ordered categories have an order.")
        ranks = (
            (side if isinstance(side, Factor) else as_factor(np.array([side], dtype=object)))
            .with_levels(factor.levels, "One side")
            .codes
            for side in (left, right)
        )
        return compare(*ranks)

    return call


def _labels(value: Any) -> Any:
    if isinstance(value, Columns | tuple):
        raise NbselectError("it takes one value or one column. For several values use %in%.")
    return (
        as_factor(value).labels
        if isinstance(value, Factor) or np.ndim(value)
        else level_label(np.asarray(value)[()])
    )


def _is_in(x: Any, options: Any) -> Any:
    if isinstance(options, Factor | Columns) or (isinstance(options, np.ndarray) and options.ndim):
        raise NbselectError("its right side lists values, as in c(1, 2), and is not a column.")
    options = as_tuple(options)
    if isinstance(x, Factor):
        return np.isin(x.levels, [level_label(option) for option in options])[x.codes]
    if any(isinstance(option, str) for option in options):
        return _is_in(as_factor(x), options)
    return np.any([_exact(operator.eq)(x, option) for option in options], axis=0)


def _log(x: Any, base: Any = None) -> Any:
    natural = np.log(as_numbers(x, "Its argument"))
    return natural if base is None else natural / np.log(as_numbers(base, "The base"))


def _round(x: Any, digits: Any = 0) -> Any:
    """R's rule: the nearer neighbour as floats, so 3.15 goes down, and the even one in a tie."""
    size = np.abs(_number(x))
    unit = 10.0 ** int(digits)
    steps = np.floor(size * unit)
    down, up = steps / unit, np.ceil(size * unit) / unit
    goes_down = (size - down < up - size) | ((size - down == up - size) & (steps % 2 == 0))
    return np.copysign(np.where(goes_down, down, up), _number(x))


def _ifelse(test: Any, yes: Any, no: Any) -> Any:
    condition = as_numbers(test, "The condition")
    if any(isinstance(branch, Factor | str) for branch in (yes, no)):
        return as_factor(np.where(condition, _labels(yes), _labels(no)).astype(object))
    return np.where(condition, as_numbers(yes, "Its value"), as_numbers(no, "Its value"))


def _probability(function: Function, z: Any, lower_tail: Any, log_p: Any) -> Any:
    """Of a symmetric distribution."""
    p = function(z if lower_tail else -z)
    return np.log(p) if log_p else p


def _quantile(function: Function, p: Any, lower_tail: Any, log_p: Any) -> Any:
    z = function(np.exp(_number(p)) if log_p else _number(p))
    return z if lower_tail else -z


def _standard(x: Any, centre: Any, spread: Any) -> Any:
    return (_number(x) - _number(centre)) / _number(spread)


def _pnorm(q: Any, mean: Any = 0, sd: Any = 1, lower_tail: Any = True, log_p: Any = False) -> Any:
    return _probability(special.ndtr, _standard(q, mean, sd), lower_tail, log_p)


def _plogis(
    q: Any, location: Any = 0, scale: Any = 1, lower_tail: Any = True, log_p: Any = False
) -> Any:
    return _probability(special.expit, _standard(q, location, scale), lower_tail, log_p)


def _qnorm(p: Any, mean: Any = 0, sd: Any = 1, lower_tail: Any = True, log_p: Any = False) -> Any:
    return _number(mean) + _number(sd) * _quantile(special.ndtri, p, lower_tail, log_p)


def _qlogis(
    p: Any, location: Any = 0, scale: Any = 1, lower_tail: Any = True, log_p: Any = False
) -> Any:
    return _number(location) + _number(scale) * _quantile(special.logit, p, lower_tail, log_p)


def _dnorm(x: Any, mean: Any = 0, sd: Any = 1, log: Any = False) -> Any:
    z = _standard(x, mean, sd)
    if log:
        return np.log(normal_density(0) / _number(sd)) - z * z / 2
    return normal_density(z) / _number(sd)


def _as_numeric(x: Any) -> Any:
    """Labels give the numbers that they spell, not R's level codes, which are a known trap."""
    if isinstance(x, Factor):
        return np.array(x.levels, dtype=float)[x.codes]
    return as_numbers(x, "Its argument")


def _cbind(*parts: Any) -> Columns:
    columns = [as_numbers(part, "Each argument") for part in parts]
    return Columns.numbered(np.column_stack(np.broadcast_arrays(*columns)))


def _concatenate(*parts: Any) -> tuple[Any, ...]:
    if any(isinstance(part, Factor | Columns) or getattr(part, "ndim", 0) for part in parts):
        raise NbselectError("it lists single values, not columns.")
    return tuple(item for part in parts for item in as_tuple(part))


def _extreme(pick: Function) -> Function:
    return lambda *parts, na_rm=False: reduce(pick, (as_numbers(p, "Each argument") for p in parts))


BASES: dict[str, Function] = {
    "scale": bases.scale,
    "poly": bases.poly,
    "bs": bases.bs,
    "ns": bases.ns,
    "cut": bases.cut,
    "s": smooth,
}
# What these find in the fitted rows, they keep for new ones.
LEARNING = BASES | SUMMARIES

_FACTORS: dict[str, Function] = {
    "factor": factors.factor,
    "as.factor": lambda state, x: factors.factor(state, x),
    "ordered": factors.ordered,
    "C": factors.contrasted,
}
TAKING_STATE = BASES | _FACTORS | {"relevel": factors.relevel}

# These say what a column is, so its text is taken at its word.
DECLARATIONS: dict[str, Function] = {
    **_FACTORS,
    "as.numeric": _as_numeric,
    "as.integer": lambda x: np.trunc(_as_numeric(x)),
}

FUNCTIONS: dict[str, Function] = {
    **{name: _unary(function.value) for name, function in ELEMENTARY.items()},
    **LEARNING,
    **TAKING_STATE,
    **DECLARATIONS,
    "(": lambda x: x,
    "I": lambda x: x,
    "offset": lambda object: _number(object),
    "+": _signed(np.add),
    "-": _signed(np.subtract),
    "*": _binary(np.multiply),
    "/": _binary(np.divide),
    "^": _binary(np.power),
    "%%": _exact(np.mod),
    "%/%": _exact(np.floor_divide),
    "&": _binary(np.logical_and),
    **dict.fromkeys(["|", "||"], _binary(np.logical_or)),
    "!": _unary(np.logical_not),
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "<": _comparison(operator.lt),
    ">": _comparison(operator.gt),
    "<=": _comparison(operator.le),
    ">=": _comparison(operator.ge),
    "%in%": _is_in,
    "log": _log,
    "pnorm": _pnorm,
    "qnorm": _qnorm,
    "dnorm": _dnorm,
    "plogis": _plogis,
    "qlogis": _qlogis,
    "sign": _unary(np.sign),
    "floor": _unary(np.floor),
    "ceiling": _unary(np.ceil),
    "round": _round,
    "pmin": _extreme(np.minimum),
    "pmax": _extreme(np.maximum),
    "ifelse": _ifelse,
    "interaction": factors.interaction,
    "Treatment": factors.Treatment,
    "cbind": _cbind,
    "c": _concatenate,
}

CONSTANTS: dict[str, Any] = {
    "pi": np.pi,
    "Inf": np.inf,
    "Treatment": factors.Treatment(),
    **dict.fromkeys(["NULL", "None"]),
    **dict.fromkeys(["TRUE", "True", "T"], True),
    **dict.fromkeys(["FALSE", "False", "F"], False),
}
