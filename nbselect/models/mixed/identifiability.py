"""Refuse random effects whose variances the data cannot tell apart, whatever the response."""

from itertools import compress

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import listing
from nbselect.families.family import Family
from nbselect.formula.design import INTERCEPT, Design
from nbselect.formula.groupings import RandomEffects
from nbselect.formula.response import Response, is_binary
from nbselect.linalg.basis import arbitrary
from nbselect.models.mixed.covariances import Covariance

_DEPENDENT = 1e-9
_SOME_GROUPS = 200


def check_identified(design: Design, y: Response, family: Family) -> None:
    single_trials = y.trials is None and y.weights is None and y.discrete and is_binary(y.values)
    has_residual = family.is_normal or single_trials or len(y.classes) > 2
    precision = np.broadcast_to(y.weight, len(y.values)) if family.is_normal else None
    check_effects(design, precision, has_residual=has_residual)


def check_effects(design: Design, precision: Floats | None = None, *, has_residual: bool) -> None:
    """Of one predictor. `precision` is that of each row, if its residuals are normal."""
    for term in design.random:
        _check_term(term, has_residual)
    if design.random and (len(design.random) > 1 or design.random[0].values.shape[1] > 1):
        # What some groups can tell apart, all can.
        finest = max((term.grouping for term in design.random), key=lambda own: len(own.levels))
        some = np.flatnonzero(finest.codes < _SOME_GROUPS)
        if _confounded(design.take(some), None if precision is None else precision[some]) and (
            names := _confounded(design, precision)
        ):
            raise NbselectError(
                f"The data cannot tell apart the variances of {' and '.join(names)}: an effect is "
                "repeated, or the groups have too few rows for so many. Simplify the random "
                "effects."
            )


def _check_term(term: RandomEffects, has_residual: bool) -> None:
    grouping = term.grouping
    count = len(grouping.levels)
    if has_residual and count == len(grouping.codes):
        raise NbselectError(
            f"{grouping.name} has as many levels as there are rows, {count:,}, so {term.text} "
            "cannot be told from the rows' own variation. Remove it, or name the column of groups."
        )
    of_group = np.zeros((count, len(term.names)))
    of_group[grouping.codes] = term.values
    fixed = (of_group[grouping.codes] == term.values).all(axis=0)
    names = [name for name, same in zip(term.names, fixed, strict=True) if same]
    names = [
        name for name in names if name != INTERCEPT and term.values[:, term.names.index(name)].any()
    ]
    if names:
        raise NbselectError(
            f"{listing(names)} never varies within a level of {grouping.name}, so it has no slope "
            f"there. Make it a fixed effect, and take it out of {term.text}."
        )


def _confounded(design: Design, precision: Floats | None) -> list[str]:
    """Each (co)variance adds a matrix to that of the rows; one arbitrary vector stands for each."""
    probe = arbitrary(len(design.offset))
    images = [] if precision is None else [probe / precision]
    owners = ["the residual variance"] * len(images)
    for at, term in enumerate(design.random):
        effects = Covariance.of(design, [at]).effects(design)
        columns = effects.values.T
        sums = [np.bincount(effects.codes, column * probe)[effects.codes] for column in columns]
        images += [
            columns[i] * sums[j] + columns[j] * sums[i] for i, j in zip(*effects.free, strict=True)
        ]
        owners += [term.text] * len(effects.free[0])
    matrix = np.array(images) / np.linalg.norm(images, axis=1, keepdims=True)
    triangle = np.linalg.qr(matrix.T, mode="r")
    _, sizes, directions = np.linalg.svd(triangle)
    if len(sizes) == len(images) and sizes[-1] >= _DEPENDENT:
        return []
    return list(dict.fromkeys(compress(owners, np.abs(directions[-1]) > 1e-4)))
