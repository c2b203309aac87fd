"""An estimator's own cross-validation: seeded, and never parting a declared group.

This module imports scikit-learn, so it is loaded only once there is an estimator.
"""

from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn import model_selection as splitters
from sklearn.base import is_classifier
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.pipeline import Pipeline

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
    """Make inner searches and stacks hold out whole groups, and say whether there is any."""
    for stack in filter(_is_stack, parts_of(template)):
        if stack.final_estimator is None and not is_classifier(stack):
            stack.final_estimator = RidgeCV()  # Its default, which is itself a search.
    searches = _within_reach(template)
    for search in searches:
        if isinstance(search, RidgeCV | RidgeClassifierCV) and search.cv is None:
            # Only its leave-one-out is scored by squared error unasked, or can be stored.
            search.store_cv_results = False
            if isinstance(search, RidgeCV):
                search.scoring = search.scoring or "neg_mean_squared_error"
        search.cv = _keeping_groups(search)
    return bool(searches)


def fit_by_group(estimator: Any, X: Any, y: Any, groups: Ints) -> Any:
    """Fit a clone of what `split_by_group` has prepared."""
    searches = _within_reach(estimator)
    unrouted = {id(part) for part in _unrouted(estimator)}
    needs_routing = not unrouted.issuperset(map(id, searches))
    for search in searches:
        # A stack that is given the groups hands them on to its final estimator, though.
        if _is_stack(search) or not needs_routing:
            search.cv = list(search.cv.split(X, y, groups))
    if not needs_routing:
        return estimator.fit(X, y)
    with config_context(enable_metadata_routing=True):
        return estimator.fit(X, y, groups=groups)


def out_of_reach(estimator: Any) -> list[Any]:
    """The searches that can be given neither the groups nor a list of splits."""
    whole = {id(part) for part in _on_all_rows(estimator)}
    parts = (part for part in _unrouted(estimator) if id(part) not in whole)
    return [search for part in parts for search in _searches(part)]


def _within_reach(estimator: Any) -> list[Any]:
    lost = {id(search) for search in out_of_reach(estimator)}
    return [search for search in _searches(estimator) if id(search) not in lost]


def _searches(estimator: Any) -> list[Any]:
    """The parts that split rows. A `cv` of "prefit" splits none."""
    parts = (part for part in parts_of(estimator) if hasattr(part, "get_params"))
    return [part for part in parts if not isinstance(vars(part).get("cv", "prefit"), str)]


def _is_stack(part: Any) -> bool:
    return hasattr(part, "final_estimator") and not isinstance(part, type)


def _unrouted(estimator: Any) -> list[Any]:
    """scikit-learn routes no groups to a stack's own splits, or to its final estimator."""
    stacks = list(filter(_is_stack, _searches(estimator)))
    return [*stacks, *(part for stack in stacks for part in _searches(stack.final_estimator))]


def _on_all_rows(estimator: Any) -> Iterator[Any]:
    """The parts that are sure to be fitted to the same rows as the whole, in the same order."""
    yield estimator
    if type(estimator) is Pipeline:
        for _, step in estimator.steps:
            yield from _on_all_rows(step)
    elif _is_stack(estimator):
        yield from _on_all_rows(estimator.final_estimator)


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
    """With fewer groups than folds, each group is a fold. A lone group is split by rows."""

    def __init__(self, n_splits: int, stratified: bool) -> None:
        super().__init__(n_splits)
        self.stratified = stratified

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        count = self.n_splits if groups is None else len(np.unique(groups))
        return int(min(self.n_splits, count if count > 1 else len(groups)))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        kind = splitters.StratifiedGroupKFold if self.stratified else splitters.GroupKFold
        units = groups if len(np.unique(groups)) > 1 else np.arange(len(groups))
        yield from kind(self.get_n_splits(groups=groups)).split(X, y, units)


class OverGroups(splitters.LeaveOneGroupOut):  # type: ignore[misc]
    """A splitter of rows, applied to the groups in their order of appearance."""

    def __init__(self, splitter: Any) -> None:
        self.splitter = splitter

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(list(self.split(groups, groups, groups)))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        codes, distinct = pd.factorize(np.asarray(groups))
        try:
            splits = list(self.splitter.split(distinct))
        except ValueError:  # There are too few groups for it.
            yield from GroupFolds(_DEFAULT_FOLDS, stratified=False).split(X, y, groups)
            return
        for training, held in splits:
            yield np.flatnonzero(np.isin(codes, training)), np.flatnonzero(np.isin(codes, held))
