"""The loss of a model, or of the average of several, on outside data."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError, blaming
from nbselect._utils.progress import Task
from nbselect.comparison.outcomes import OutcomeReader
from nbselect.data.table import NoCompleteRow, Table
from nbselect.families.wrappers import as_observed
from nbselect.formula.response import Response
from nbselect.formula.transform import source_column, transform_of
from nbselect.inference.averaging.ensemble import Ensemble, Member
from nbselect.inference.averaging.new_rows import in_blocks
from nbselect.inference.averaging.predictions import require_mean
from nbselect.inference.candidates.frequencies import declared_frequencies
from nbselect.models.parametric import fully_observed
from nbselect.models.results.prediction import Prediction
from nbselect.models.results.refits import brier_scores
from nbselect.resampling import losses
from nbselect.resampling.losses import Loss


@dataclass(frozen=True, eq=False)
class Scorer:
    ensemble: Ensemble
    reader: Callable[[Member], OutcomeReader]
    loss: Loss
    frequency: str | None

    def score(self, table: Table) -> Task[float]:
        """Over the rows that have an outcome and every predictor."""
        columns = np.full((len(table), 3), np.nan)
        yield from in_blocks(self._block, table, self.ensemble.size, columns)
        y, value, counts = columns[~np.isnan(columns).any(axis=1)].T
        if not counts.sum():
            raise NbselectError("No row of the test data has its outcome and every predictor.")
        if self._is_by_row:
            return float(np.average(value[counts > 0], weights=counts[counts > 0]))
        y, value = (np.repeat(own, np.round(counts).astype(np.intp)) for own in (y, value))
        if self.loss == "auc" and np.ptp(y) == 0:
            raise NbselectError('loss="auc" needs both outcomes in the test data.')
        everyone = np.ones((1, len(y)), dtype=bool)
        return float(losses.score(self.loss, y, value[None], None, everyone)[0][0])

    @property
    def _classes(self) -> tuple[str, ...]:
        own = next(iter(self.ensemble.representatives.values())).response.classes
        return own if len(own) > 2 and self.loss == "brier" else ()

    @property
    def _is_by_row(self) -> bool:
        """Whether the blocks give losses, and not means."""
        return self.loss == "log" or bool(self._classes)

    def _block(self, table: Table) -> Task[Floats]:
        """By row: the outcome, its predicted mean or its loss, and its frequency."""
        found = np.full((len(table), 3), np.nan)
        total: Floats = np.array(-np.inf if self.loss == "log" else 0.0)
        read: dict[int, tuple[Ints, Response, Floats]] = {}
        done = 0
        for member in self.ensemble:
            if not self._is_by_row:
                if member.is_negligible and not member.conversion.has_mean:
                    continue
                require_mean(member) if member.model.response.events is None else None
            with blaming(member.name):
                if (key := id(member.model.response.values)) not in read:
                    reader = self.reader(member)
                    if not len(kept := reader.usable(table)):
                        raise NoCompleteRow
                    read[key] = kept, *reader.read(table, kept)
                kept, y, counts = read[key]
                own = member.fits.predict(table)
                values, jacobian = _on_common_scale(member, y, with_jacobian=self.loss == "log")
            found[kept, 0], found[kept, 2] = values, counts
            if self.loss == "log":
                logs = np.full((len(member.weights), len(table)), np.nan)
                logs[:, kept] = _log_density(own, y, kept) + jacobian
                logs += np.log(member.weights)[:, None]
                total = np.logaddexp(total, np.logaddexp.reduce(logs))
            elif self._classes:
                assert own.classes
                order = [own.classes.place(name) for name in self._classes]
                total = total + member.weights[0] * own.classes.values[order]
                codes = np.array([self._classes.index(name) for name in y.classes])[y.codes]
            else:
                total = total + member.weights @ np.atleast_2d(
                    member.conversion.mean(own.mean, own.sd)
                )
            yield (done := done + len(member.weights)) / self.ensemble.size
        if self._classes:
            found[kept, 1] = brier_scores(total[:, kept], codes)
        else:
            found[:, 1] = -total if self.loss == "log" else total
        if self.frequency is not None and self.frequency in table.names:
            kept = kept[~table.missing(self.frequency)[kept]]
            counts, found[:, 2] = declared_frequencies(table, self.frequency, kept), np.nan
            found[kept, 2] = counts
        return found


def _on_common_scale(
    member: Member, y: Response, *, with_jacobian: bool
) -> tuple[Floats, Floats | float]:
    """The outcomes, and the log of the Jacobian that takes a density there."""
    if member.conversion.transform is None or y.source is None:
        return y.values, 0.0
    column = source_column(*y.source)
    assert column
    values = np.asarray(y.source[1].rows.columns[column], dtype=float)
    if y.discrete or not with_jacobian:
        return values, 0.0
    return values, transform_of(*y.source, column).log_jacobian


def _log_density(own: Prediction, y: Response, kept: Ints) -> Floats:
    """NaN for a row that lacks a predictor, and minus infinity for an impossible one."""
    if (distribution := own.distribution) is None:  # A classifier.
        table = own.classes.values if own.classes else np.array([1 - own.mean, own.mean])
        return np.log(table[y.codes, kept])
    eta, nuisance = distribution.eta, distribution.nuisance
    if eta.ndim == 1:
        eta, nuisance = eta[None], nuisance[None]
    if nuisance.ndim == 3 and nuisance.shape[2] > 1:
        nuisance = nuisance[..., kept]
    family = as_observed(fully_observed(distribution.family), y)
    if family.domain.bounds[0] == 0 and not y.discrete:
        y = replace(y, mass_at_zero=y.mass_at_zero or bool((y.values == 0).any()))
    logs = family.logpdf(y, eta[:, kept], nuisance)
    return np.where(np.isnan(eta[:, kept]), np.nan, np.where(np.isnan(logs), -np.inf, logs))
