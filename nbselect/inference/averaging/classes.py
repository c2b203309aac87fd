"""The probability of each class, averaged over models."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import blaming
from nbselect._utils.progress import Task
from nbselect.data.table import Table
from nbselect.data.values import level_label
from nbselect.inference.averaging.ensemble import Ensemble
from nbselect.inference.averaging.moments import Moments
from nbselect.inference.averaging.new_rows import in_blocks


def common_classes(ensemble: Ensemble) -> tuple[str, ...]:
    """The classes, if every model predicts their probabilities."""
    models = ensemble.representatives.values()
    if all(model.response.classes and model.fitted().classes for model in models):
        return next(iter(models)).response.classes
    return ()


def averaged_probabilities(
    ensemble: Ensemble, table: Table, classes: Sequence[str]
) -> Task[pd.DataFrame]:
    def block(rows: Table) -> Task[Floats]:
        moments = Moments()
        for done, member in enumerate(ensemble):
            with blaming(member.name):
                own = member.fits.predict(rows).classes
            assert own is not None
            # Two classes are no and yes under any names. More may be in any order.
            order = [0, 1] if len(classes) == 2 else [own.place(name) for name in classes]
            moments.add(member.weights[:, None, None], own.values[order].T[None], np.zeros(1))
            yield (done + 1) / ensemble.size
        return moments.estimate

    probabilities = np.full((len(table), len(classes)), np.nan)
    yield from in_blocks(block, table, len(classes), probabilities)
    return class_frame(probabilities, table.index, classes)


def class_frame(
    probabilities: Floats, rows: "pd.Index[Any]", classes: Sequence[str]
) -> pd.DataFrame:
    """Its columns are the classes as the data holds them, so that `idxmax` matches the response."""
    columns: pd.Index[Any] = pd.Index(classes)
    numbers = pd.Index(pd.to_numeric(pd.Series(classes), errors="coerce"))
    if tuple(classes) == ("FALSE", "TRUE"):
        columns = pd.Index([False, True])
    elif numbers.notna().all() and list(map(level_label, numbers)) == list(classes):
        columns = numbers
    return pd.DataFrame(probabilities, rows, columns)
