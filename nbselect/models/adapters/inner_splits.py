"""An estimator's own cross-validation: seeded, and never parting a declared group.

This module imports scikit-learn, so it is loaded only once there is an estimator.
"""

from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection as splitters
from sklearn.base import is_classifier
from sklearn.linear_model import RidgeClassifierCV, RidgeCV

from nbselect._utils.arrays import Ints
from nbselect._utils.errors import NbselectError

_DEFAULT_FOLDS = 5


def parts_of(value: Any) -> Iterator[Any]:
    """An estimator and all that is in its parameters: steps, splitters, the options of a grid."""
    yield value
    if hasattr(value, "get_params") and not isinstance(value, type):
        value = value.get_params(deep=False)
    if isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from parts_of(part)


def seed(template: Any) -> None:
    """A result must not change from run to run, or draw on global random state."""
    for part in parts_of(template):
        if getattr(part, "__dict__", {}).get("random_state", 0) is None:
            part.random_state = 0


def split_by_group(template: Any) -> bool:
    """Make every inner search hold out whole groups, and say whether there is any."""
    parts = [part for part in parts_of(template) if hasattr(part, "get_params")]
    # scikit-learn cannot route groups through a stack.
    stacks = (part for part in parts if hasattr(part, "final_estimator"))
    stacked = {id(part) for stack in stacks for part in parts_of(stack)}
    searches = [
        part
        for part in parts
        if id(part) not in stacked and not isinstance(vars(part).get("cv", "prefit"), str)
    ]
    for search in searches:
        if isinstance(search, RidgeCV | RidgeClassifierCV) and search.cv is None:
            # Only its leave-one-out is scored by squared error unasked, or can be stored.
            search.store_cv_results = False
            if isinstance(search, RidgeCV):
                search.scoring = search.scoring or "neg_mean_squared_error"
        search.cv = _keeping_groups(search)
    return bool(searches)


def _keeping_groups(search: Any) -> Any:
    cv = _DEFAULT_FOLDS if search.cv is None else search.cv
    if isinstance(cv, Integral):
        return GroupFolds(int(cv), stratified=is_classifier(search))
    if not hasattr(cv, "split") or isinstance(cv, splitters.PredefinedSplit):
        raise NbselectError(
            f"The cv of {type(search).__name__} lists rows, so it cannot keep groups whole. "
            "Give a number of folds, or GroupKFold."
        )
    if hasattr(cv, "get_metadata_routing") and cv.get_metadata_routing().consumes(
        "split", ["groups"]
    ):
        return cv
    if "Stratified" in type(cv).__name__:
        return GroupFolds(max(getattr(cv, "cvargs", vars(cv))["n_splits"], 2), stratified=True)
    if isinstance(cv, splitters.KFold) and not cv.shuffle:
        return GroupFolds(cv.n_splits, stratified=False)
    return OverGroups(cv)


class GroupFolds(splitters.GroupKFold):  # type: ignore[misc]
    """With fewer groups than folds, each group is a fold."""

    def __init__(self, n_splits: int, stratified: bool) -> None:
        super().__init__(n_splits)
        self.stratified = stratified

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return int(self.n_splits if groups is None else min(self.n_splits, len(np.unique(groups))))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        kind = splitters.StratifiedGroupKFold if self.stratified else splitters.GroupKFold
        yield from kind(self.get_n_splits(groups=groups)).split(X, y, groups)


class OverGroups(splitters.LeaveOneGroupOut):  # type: ignore[misc]
    """A splitter of rows, applied to the groups in their order of appearance."""

    def __init__(self, splitter: Any) -> None:
        self.splitter = splitter

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return int(self.splitter.get_n_splits(np.unique(groups)))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        codes, distinct = pd.factorize(np.asarray(groups))
        for training, held in self.splitter.split(distinct):
            yield np.flatnonzero(np.isin(codes, training)), np.flatnonzero(np.isin(codes, held))
