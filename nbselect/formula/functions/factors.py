"""The functions that make and reorder factors. `state` keeps the fitted rows' order of levels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import quoted
from nbselect.data.values import Factor, as_factor, as_tuple, labelled, level_label
from nbselect.formula.functions.bases import State


@dataclass(frozen=True)
class Treatment:
    """statsmodels' way to name the reference level: by its label, or else by its place from 0."""

    reference: Any = None


def factor(
    state: State,
    x: Any,
    levels: Any = None,
    labels: Any = None,
    exclude: Any = None,
    ordered: Any = None,
) -> Factor:
    if exclude is not None:
        raise NbselectError("exclude is not supported. Remove those rows from the data.")
    value = as_factor(x).without_unused()
    value = value if ordered is None else replace(value, ordered=bool(ordered))
    if levels is not None:
        state["levels"] = tuple(map(level_label, as_tuple(levels)))
        if len(set(state["levels"])) < len(state["levels"]):
            raise NbselectError("its levels are not all different.")
    known = state.setdefault("levels", value.levels)
    if levels is None and labels is None:
        return value.following(known, "It")
    value = value.with_levels(known, "It")
    if isinstance(labels, str) and len(known) > 1:
        labels = tuple(f"{labels}{place + 1}" for place in range(len(known)))
    labels = known if labels is None else as_tuple(labels)
    if len(labels) != len(known):
        raise NbselectError(f"it has {len(known)} levels but {len(labels)} labels.")
    return labelled(value.codes, labels, ordered=value.ordered)


def ordered(state: State, x: Any, levels: Any = None, labels: Any = None) -> Factor:
    return factor(state, x, levels, labels, ordered=True)


def relevel(state: State, x: Any, ref: Any) -> Factor:
    """As in R, text names a level and a number gives its place from 1."""
    value = replace(as_factor(x), ordered=False)
    if not state:
        first = level_label(ref)
        if not isinstance(ref, str | bool):
            if ref not in range(1, len(value.levels) + 1):
                hint = f' For that level write "{first}".' if first in value.levels else ""
                raise NbselectError(
                    f"a number is a level's place, from 1 to {len(value.levels)}.{hint}"
                )
            first = value.levels[int(ref) - 1]
        if first not in (present := value.without_unused().levels):
            raise NbselectError(f"no row has the level {first!r}. There are {quoted(present)}.")
        state["levels"] = (first, *(level for level in value.levels if level != first))
    return value.following(state["levels"], "It")


def contrasted(state: State, x: Any, contrast: Any = None, levels: Any = None) -> Factor:
    if not isinstance(contrast, Treatment | None):
        raise NbselectError('the only contrast is Treatment, as in C(g, Treatment("control")).')
    value = factor(state.setdefault("factor", {}), x, levels)
    if contrast is None or contrast.reference is None:
        return value
    first = level_label(contrast.reference)
    known = state["factor"]["levels"]
    if first not in known and contrast.reference in range(-len(known), len(known)):
        first = known[int(contrast.reference)]
    return relevel(state.setdefault("relevel", {}), value, first)


def interaction(*parts: Any, drop: Any = False, sep: str = ".", lex_order: Any = False) -> Factor:
    """As in R, the first factor varies fastest. A design drops empty cells whatever `drop` is."""
    factors = [as_factor(part) for part in parts]
    step = 1 if lex_order else -1
    present, codes = np.unique([f.codes for f in factors[::step]], axis=1, return_inverse=True)
    labels = [np.array(f.levels)[own] for f, own in zip(factors, present[::step], strict=True)]
    return labelled(codes.ravel(), [sep.join(cell) for cell in zip(*labels, strict=True)])
