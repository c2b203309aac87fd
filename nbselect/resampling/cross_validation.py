"""Turn held-out predictions into scores, repeat by repeat, in work that can pause and resume."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.phrases import counted, named_rows, quoted
from nbselect._utils.progress import Task, share_of
from nbselect.formula.rows import Rows
from nbselect.resampling.folds import Folds
from nbselect.resampling.held_out import Chunk, Predictions
from nbselect.resampling.losses import Loss, LossChoice, scorable, score


@dataclass(frozen=True, eq=False)
class Scores:
    """Under one loss, for the repeats done so far."""

    loss: Loss
    by_repeat: Floats
    """Shaped (models, repeats)."""
    row_sums: Floats
    """Shaped (models, rows)."""
    scoring: Bools
    """Whether each repeat scores any row."""
    times_scored: Ints
    times_skipped: Ints
    """For want of a level."""
    failed: Ints
    separated: Ints
    aliased: Ints
    blind: Ints

    @classmethod
    def empty(cls, loss: Loss, models: int, rows: int) -> "Scores":
        by_model = np.zeros(models, dtype=np.intp)
        by_row = np.zeros(rows, dtype=np.intp)
        sums = np.zeros((models, 0)), np.zeros((models, rows)), np.zeros(0, dtype=bool)
        return cls(loss, *sums, by_row, by_row, by_model, by_model, by_model, by_model)

    @property
    def repeats(self) -> int:
        return int(self.by_repeat.shape[1])

    @cached_property
    def mean(self) -> Floats:
        return np.asarray(self.by_repeat[:, self.scoring].sum(axis=1) / self.scoring.sum())

    def plus(self, chunk: Chunk, y: Floats, folds: Folds) -> "Scores":
        repeats = range(self.repeats, self.repeats + len(chunk))
        scored, labels = scorable(self.loss, y, chunk.scored, folds, repeats)
        by_repeat = np.empty(chunk.failed.shape)
        row_sums = np.empty(self.row_sums.shape)
        for index, mean in enumerate(chunk.mean):
            density = None if chunk.log_density is None else chunk.log_density[index]
            brier = None if chunk.brier is None else chunk.brier[index]
            by_repeat[index], sums = score(self.loss, y, mean, density, scored, labels, brier)
            np.add(self.row_sums[index], sums, out=row_sums[index])
        by_repeat[(chunk.failed > 0) | chunk.blind] = np.nan
        return replace(
            self,
            by_repeat=np.hstack([self.by_repeat, by_repeat]),
            row_sums=row_sums,
            scoring=np.append(self.scoring, scored.any(axis=1)),
            times_scored=self.times_scored + scored.sum(axis=0),
            times_skipped=self.times_skipped + (chunk.tested ^ chunk.scored).sum(axis=0),
            failed=self.failed + chunk.failed.sum(axis=1),
            separated=self.separated + chunk.separated.sum(axis=1),
            aliased=self.aliased + chunk.aliased.sum(axis=1),
            blind=self.blind + chunk.blind.sum(axis=1),
        )

    @property
    def is_separable(self) -> bool:
        """Whether no model has had a say in which rows the others are scored on."""
        return not (self.times_skipped.any() or self.blind.any())

    def merged(self, other: "Scores", order: Sequence[int]) -> "Scores":
        """Some of the models of both, counting these and then the other's."""
        by_model = ("by_repeat", "row_sums", "failed", "separated", "aliased", "blind")
        parts: dict[str, Any] = {
            name: np.concatenate([getattr(self, name), getattr(other, name)])[list(order)]
            for name in by_model
        }
        return replace(self, **parts)

    def row_differences(self, index: int, reference: int) -> Floats:
        """Averaged over repeats; NaN for rows never scored."""
        return np.asarray((self.row_sums[index] - self.row_sums[reference]) / self.times_scored)

    def standard_error(self, index: int, reference: int, groups: Ints | None) -> float:
        """Of the difference between two models' scores."""
        scored = self.times_scored > 0
        return paired_standard_error(
            self.row_differences(index, reference)[scored],
            None if groups is None else groups[scored],
        )


def paired_standard_error(differences: Floats, groups: Ints | None) -> float:
    """With groups, the cluster form: for equal groups, the standard error of their means."""
    deviations = differences - differences.sum() / len(differences)
    if groups is not None:
        deviations = np.bincount(groups, deviations)[np.bincount(groups) > 0]
    if len(deviations) < 2:
        return np.nan
    variance = deviations @ deviations * len(deviations) / (len(deviations) - 1)
    return float(np.sqrt(variance) / len(differences))


@dataclass(frozen=True, eq=False)
class _Remainder:
    """The scores of an earlier set of models, and the work that completes them."""

    scores: list[Scores]
    folds: Folds
    new: "CrossValidation | None"
    order: list[int]


class CrossValidation:
    def __init__(
        self,
        names: Sequence[str],
        predictions: Predictions,
        folds: Folds,
        choice: LossChoice,
        y: Floats,
    ) -> None:
        self.names = list(names)
        self.predictions = predictions
        self.folds = folds
        self.choice = choice
        self._y = y
        self._scores = [
            Scores.empty(loss, len(names), len(y))
            for loss in (choice.loss, choice.fallback)
            if loss is not None
        ]
        self._remainder: _Remainder | None = None

    def inherit(self, earlier: "CrossValidation", slots: Mapping[int, int]) -> None:
        """Take over its predictions or, if they were too many to keep, its scores.

        `slots` gives the place in `earlier` of each model that it has too.
        """
        if not slots or self.predictions.inherit(earlier.predictions, slots):
            return
        known = earlier._scores
        alike = [scores.loss for scores in known] == [scores.loss for scores in self._scores]
        if alike and known[0].repeats == self.folds.repeats and known[0].is_separable:
            due = [slot for slot in range(len(self.names)) if slot not in slots]
            names, own = [self.names[slot] for slot in due], self.predictions.of(due)
            new = CrossValidation(names, own, self.folds, self.choice, self._y) if due else None
            places = {**slots, **{slot: at for at, slot in enumerate(due, len(earlier.names))}}
            order = [places[slot] for slot in range(len(self.names))]
            self._remainder = _Remainder(known, earlier.folds, new, order)

    def _complete(self, remainder: _Remainder) -> Task[None]:
        new = remainder.new
        if self.folds.equals(remainder.folds, range(self.folds.repeats)):
            for done in new.run() if new else ():
                if new and not new._scores[0].is_separable:
                    break
                yield done
            else:
                pairs = zip(remainder.scores, new._scores if new else remainder.scores, strict=True)
                self._scores = [old.merged(own, remainder.order) for old, own in pairs]
        self._remainder = None

    def continued(self, folds: Folds, choice: LossChoice) -> "CrossValidation":
        """With another loss or number of repeats, on the same partitions."""
        successor = CrossValidation(self.names, self.predictions, folds, choice, self._y)
        if choice == self.choice and self._scores[0].repeats <= folds.repeats:
            successor._scores = self._scores
        return successor

    @property
    def finished(self) -> bool:
        return self._scores[0].repeats == self.folds.repeats

    def run(self) -> Task[None]:
        """Each chunk is added in one assignment, so an interrupt loses no more than that chunk."""
        if self._remainder:
            yield from self._complete(self._remainder)
        while not self.finished:
            before = self._scores
            done = before[0].repeats
            task = self.predictions.chunk(done, self.folds.repeats, self.choice.loss == "log")
            chunk = yield from share_of(task, done / self.folds.repeats, 1 / self.folds.repeats)
            # Another caller may have run on while this one was paused.
            if self._scores is before:
                self._scores = [scores.plus(chunk, self._y, self.folds) for scores in before]
            yield self._scores[0].repeats / self.folds.repeats

    @property
    def scores(self) -> Scores:
        return self._scores[-1] if self._infinite() else self._scores[0]

    def _infinite(self) -> list[str]:
        infinite = np.isinf(self._scores[0].by_repeat).any(axis=1)
        return [self.names[index] for index in np.flatnonzero(infinite)]

    def notes(self, rows: Rows) -> list[str]:
        scores = self.scores
        notes = [self.choice.note] if self.choice.note else []
        if scores is not self._scores[0]:
            fallback = "the Brier score" if scores.loss == "brier" else "squared error"
            notes.append(
                f"Cross-validation uses {fallback}, "
                f"as the log score of {quoted(self._infinite())} is infinite."
            )
        skipped = scores.times_skipped > 0
        if skipped.any():
            always = "" if (scores.times_scored[skipped] == 0).all() else " in some repeats"
            notes.append(
                f"{counted(int(skipped.sum()), 'row')} not scored for any candidate{always} "
                f"({named_rows(rows.labels[skipped])}): the training set lacks a level or cell "
                "that some candidate needs."
            )
        if callable(scores.loss) and np.isnan(scores.row_sums).all():
            notes.append(
                "The loss gives one number a repeat, not one a row, so cv_delta_se is unknown."
            )
        return notes

    def note_on(self, index: int) -> str | None:
        scores = self.scores
        (_, conversion) = self.predictions.entries[index]
        sets = f"{self.folds.count * scores.repeats:,} training sets"
        if scores.failed[index]:
            return f"No CV: the fit failed in {scores.failed[index]:,} of {sets}."
        if scores.blind[index]:
            return "No CV: most held-out rows have a level or cell that their training set lacks."
        if scores.loss != "log" and not conversion.has_mean:
            return "No CV under this loss: its transform has no predictive mean."
        separated = f"separation in {scores.separated[index]:,} of {sets}"
        if scores.loss != "log" and np.isinf(scores.mean[index]):
            return "CV is infinite: a training fit has no finite mean for a held-out row."
        if np.isinf(self._scores[0].by_repeat[index]).any():
            cause = separated if scores.separated[index] else "a training fit"
            return f"Log CV is infinite: {cause} gave a held-out row no probability."
        if np.isnan(scores.mean[index]) and scores.repeats:
            return "No CV: some held-out rows have no prediction."
        if scores.aliased[index]:
            return (
                f"In {scores.aliased[index]:,} of {sets} it has parameters that cannot be "
                "estimated; its predictions count all the same."
            )
        return f"There is {separated}." if scores.separated[index] else None
