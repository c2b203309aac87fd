"""The functions and operators that a formula may use."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from nbselect.errors import NbselectError
from nbselect.formula import bases
from nbselect.formula.elementary import ELEMENTARY
from nbselect.formula.values import Columns, Factor, as_factor, as_numbers, labelled, level_label

Function = Callable[..., Any]


def _numeric(function: Function, arity: int) -> Function:
    # Without the check, a ufunc would take a further argument as its output and overwrite it.
    def call(*arguments: Any) -> Any:
        if len(arguments) != arity:
            raise NbselectError(f"it takes {arity} argument(s), not {len(arguments)}.")
        return function(*(as_numbers(argument, "Its argument") for argument in arguments))

    return call


def _signed(function: Function) -> Function:
    binary = _numeric(function, 2)
    return lambda *sides: binary(0.0, *sides) if len(sides) == 1 else binary(*sides)


def _comparison(compare: Function) -> Function:
    def call(left: Any, right: Any) -> Any:
        factor = next((side for side in (left, right) if isinstance(side, Factor)), None)
        if factor is None:
            return _numeric(compare, 2)(left, right)
        if compare in (operator.eq, operator.ne):
            return compare(*(_labels(side) for side in (left, right)))
        if not factor.ordered:
            raise NbselectError("only numbers and ordered categories have an order.")
        ranks = (
            side.codes if side is factor else factor.levels.index(level_label(side))
            for side in (left, right)
        )
        return compare(*ranks)

    return call


def _labels(value: Any) -> Any:
    return value.labels if isinstance(value, Factor) else level_label(value)


def _is_in(x: Any, options: Any) -> Any:
    options = options if isinstance(options, tuple) else (options,)
    if isinstance(x, Factor):
        return np.isin(x.levels, [level_label(option) for option in options])[x.codes]
    return np.isin(x, options)


def _log(x: Any, base: Any = None) -> Any:
    natural = np.log(as_numbers(x, "Its argument"))
    return natural if base is None else natural / np.log(as_numbers(base, "The base"))


def _ifelse(test: Any, yes: Any, no: Any) -> Any:
    condition = as_numbers(test, "The condition")
    if any(isinstance(branch, Factor | str) for branch in (yes, no)):
        return as_factor(np.where(condition, _labels(yes), _labels(no)).astype(object))
    return np.where(condition, as_numbers(yes, "Its value"), as_numbers(no, "Its value"))


def _factor(x: Any, levels: Any = None, labels: Any = None, ordered: bool = False) -> Factor:
    factor = as_factor(x)
    if levels is not None:
        factor = factor.with_levels([level_label(level) for level in levels], "It")
    if labels is not None and len(labels) != len(factor.levels):
        raise NbselectError(f"it has {len(factor.levels)} levels but {len(labels)} labels.")
    return labelled(factor.codes, labels or factor.levels, ordered=ordered or factor.ordered)


def _relevel(x: Any, ref: Any) -> Factor:
    factor, first = as_factor(x), level_label(ref)
    return factor.with_levels([first, *(level for level in factor.levels if level != first)], "It")


def _interaction(*parts: Any) -> Factor:
    """As in R, the first factor varies fastest."""
    factors = [as_factor(part) for part in parts]
    present, codes = np.unique([f.codes for f in reversed(factors)], axis=1, return_inverse=True)
    labels = [np.array(f.levels)[own] for f, own in zip(factors, present[::-1], strict=True)]
    return labelled(codes.ravel(), [".".join(cell) for cell in zip(*labels, strict=True)])


def _as_numeric(x: Any) -> Any:
    """Labels give the numbers that they spell, not R's level codes, which are a known trap."""
    if isinstance(x, Factor):
        return np.array(x.levels, dtype=float)[x.codes]
    return as_numbers(x, "Its argument")


def _cbind(*unnamed: Any, **named: Any) -> Columns:
    parts = [as_numbers(part, "Each argument") for part in (*unnamed, *named.values())]
    return Columns.numbered(np.column_stack(np.broadcast_arrays(*parts)))


def _concatenate(*parts: Any) -> tuple[Any, ...]:
    return tuple(item for part in parts for item in (part if isinstance(part, tuple) else [part]))


def _summary(function: Function) -> Function:
    """A summary of a column keeps its first value, so that new rows are centred alike."""

    def call(state: bases.State, x: Any, *arguments: Any, na_rm: bool = True, **named: Any) -> Any:
        if not state:
            state["value"] = function(as_numbers(x, "Its argument"), *arguments, **named)
        return state["value"]

    return call


def _quantile(x: Any, probs: Any) -> Any:
    return tuple(np.quantile(x, probs)) if isinstance(probs, tuple) else np.quantile(x, probs)


def _extreme(pick: Function) -> Function:
    return lambda *parts: reduce(pick, (as_numbers(part, "Each argument") for part in parts))


STATEFUL: dict[str, Function] = {
    "scale": bases.scale,
    "poly": bases.poly,
    "bs": bases.bs,
    "ns": bases.ns,
    "cut": bases.cut,
    "mean": _summary(lambda x: np.mean(x)),
    "median": _summary(lambda x: np.median(x)),
    "sum": _summary(lambda x: np.sum(x)),
    "min": _summary(lambda x: np.min(x)),
    "max": _summary(lambda x: np.max(x)),
    "sd": _summary(lambda x: np.std(x, ddof=1)),
    "var": _summary(lambda x: np.var(x, ddof=1)),
    "quantile": _summary(_quantile),
}

# These say what a column is, so its text is taken at its word.
DECLARATIONS: dict[str, Function] = {
    "factor": _factor,
    "as.factor": _factor,
    "ordered": partial(_factor, ordered=True),
    "C": lambda x: _factor(x),
    "as.numeric": _as_numeric,
    "as.integer": lambda x: np.trunc(_as_numeric(x)),
}

FUNCTIONS: dict[str, Function] = {
    **{name: _numeric(function.value, 1) for name, function in ELEMENTARY.items()},
    **STATEFUL,
    **DECLARATIONS,
    "(": lambda x: x,
    "I": lambda x: x,
    "offset": _numeric(lambda x: x, 1),
    "+": _signed(np.add),
    "-": _signed(np.subtract),
    "*": _numeric(np.multiply, 2),
    "/": _numeric(np.divide, 2),
    "^": _numeric(np.power, 2),
    "%%": _numeric(np.mod, 2),
    "%/%": _numeric(np.floor_divide, 2),
    "&": _numeric(np.logical_and, 2),
    "|": _numeric(np.logical_or, 2),
    "!": _numeric(np.logical_not, 1),
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "<": _comparison(operator.lt),
    ">": _comparison(operator.gt),
    "<=": _comparison(operator.le),
    ">=": _comparison(operator.ge),
    "%in%": _is_in,
    "log": _log,
    "sign": _numeric(np.sign, 1),
    "floor": _numeric(np.floor, 1),
    "ceiling": _numeric(np.ceil, 1),
    "round": lambda x, digits=0: np.round(as_numbers(x, "Its argument"), int(digits)),
    "pmin": _extreme(np.minimum),
    "pmax": _extreme(np.maximum),
    "ifelse": _ifelse,
    "relevel": _relevel,
    "interaction": _interaction,
    "cbind": _cbind,
    "c": _concatenate,
}

CONSTANTS: dict[str, Any] = {
    "pi": np.pi,
    "Inf": np.inf,
    **dict.fromkeys(["TRUE", "True", "T"], True),
    **dict.fromkeys(["FALSE", "False", "F"], False),
}
