"""What cross-validation predicted for each row."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Floats
from nbselect._utils.errors import NbselectError
from nbselect._utils.progress import Task, share_of
from nbselect.comparison.evaluation import Evaluation
from nbselect.resampling.cross_validation import CrossValidation

Visit = Callable[[int, Floats, Bools], None]
"""Takes a repeat, its predictions shaped (models, rows), and the rows that it scores."""


def validation_of(evaluation: Evaluation, purpose: str) -> CrossValidation:
    if evaluation.validation is None:
        cause = "No model could be fitted." if evaluation.settings.R else "Set R to 1 or more."
        raise NbselectError(f"{purpose} needs cross-validation. {cause}")
    return evaluation.validation


def visit_repeats(validation: CrossValidation, repeats: int, visit: Visit) -> Task[None]:
    """A repeat at a time, so that memory does not grow with their number."""
    done = 0
    while done < repeats:
        task = validation.predictions.chunk(done, validation.folds.repeats, densities=False)
        chunk = yield from share_of(task, done / repeats, 1 / repeats)
        lost = (chunk.failed > 0) | chunk.blind
        for at in range(min(len(chunk), repeats - done)):
            visit(done, np.where(lost[:, at, None], np.nan, chunk.mean[:, at]), chunk.scored[at])
            done += 1
        yield done / repeats


def held_out_means(evaluation: Evaluation) -> Task[pd.DataFrame]:
    validation = validation_of(evaluation, "cv_predictions")
    if not any(model.traits.mean for model, _ in validation.predictions.entries):
        raise NbselectError(
            "cv_predictions holds means, and these models predict classes that have none."
        )
    sums, times = np.zeros((len(validation.names), evaluation.n)), np.zeros(evaluation.n)

    def add(repeat: int, means: Floats, scored: Bools) -> None:
        np.add(sums, means, out=sums, where=scored)
        times[scored] += 1

    yield from visit_repeats(validation, validation.folds.repeats, add)
    distinct = evaluation.study.sample.distinct
    if not isinstance(distinct, slice):  # The copies of a row that has a frequency.
        sums, times = np.add.reduceat(sums, distinct, axis=1), np.add.reduceat(times, distinct)
    sums /= times
    ranking = evaluation.ranking
    names = [name for index, name in ranking.names.items() if ranking.active[index]]
    frame = pd.DataFrame(sums.T, evaluation.rows.labels[distinct], validation.names, copy=False)
    return frame.reindex(columns=names)
