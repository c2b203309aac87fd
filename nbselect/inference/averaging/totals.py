"""Weighted sums of predicted means over rows, with their gradients: effects and contrasts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.differences import derivative
from nbselect._utils.progress import Task
from nbselect.data.table import Table
from nbselect.inference.averaging.ensemble import Member
from nbselect.inference.averaging.estimates import Estimate
from nbselect.inference.averaging.predictions import require_mean
from nbselect.models.results.linearised import Linearised

_BLOCK_CELLS = 1 << 18
_MOST_ROWS = 1 << 15

Blocks = Callable[[int], Iterable[tuple[Table, Floats]]]
"""Some rows and their weights, at most so many at a time."""


def blocks_of(table: Table, weights: Floats) -> Blocks:
    def blocks(size: int) -> Iterable[tuple[Table, Floats]]:
        for first in range(0, len(table), size):
            rows = slice(first, first + size)
            yield table if len(table) <= size else table.take(rows), weights[rows]

    return blocks


@dataclass(eq=False)
class Totals:
    """Under one member. Each is shaped (outcomes, fits, entries), as `Linearised.total` gives."""

    member: Member
    classes: tuple[str, ...]
    """Those whose probabilities are wanted, in place of the mean."""
    new_groups: bool = False
    _rows: Linearised | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if not self.classes:
            require_mean(self.member)

    @property
    def has_errors(self) -> bool:
        return self.member.model.traits.likelihood

    def of_means(self, blocks: Blocks) -> Task[Floats]:
        """NaN if some row has no mean."""
        return self._summed(blocks, partial(self._total, self._means))

    def of_lines(self, blocks: Blocks, coefficients: Floats) -> Task[Floats]:
        """The mean slope by each of some columns, whose `coefficients` are as `predictors` gives.

        It is the coefficient times the mean's slope by the predictor, so one pass serves all.
        """
        if self._is_the_predictor:
            return coefficients[:, None]

        def slopes(rows: Linearised, eta: Floats, nuisance: Floats) -> Floats:
            step = 10 * rows.arguments[0].step
            return derivative(lambda moved: self._means(rows, moved, nuisance), eta, step)

        mean = yield from self._summed(blocks, partial(self._total, slopes))
        own = coefficients[:, None]
        product = own[..., :1] * mean
        product[..., 1:] += mean[..., :1] * own[..., 1:]
        return np.asarray(product)

    def of_shifts(self, blocks: Blocks, shifts: Floats) -> Task[Floats]:
        """How the mean changes when every row's predictor moves by each of some `shifts`."""
        if self._is_the_predictor:
            return shifts[:, None]

        def each(rows: Linearised, weights: Floats) -> Floats:
            eta, *others = rows.arguments
            found = []
            for shift in shifts:
                gradient = eta.gradient + shift[0, 1:][eta.parameters]
                moved = eta._replace(value=eta.value + shift[:, :1], gradient=gradient)
                found.append(
                    self._total(self._means, replace(rows, arguments=[moved, *others]), weights)
                )
            return np.asarray(found - self._total(self._means, rows, weights))

        return (yield from self._summed(blocks, each))

    @property
    def _is_the_predictor(self) -> bool:
        assert self._rows
        family = self._rows.family
        return (
            family.is_normal and family.link == "identity" and not self.member.conversion.transform
        )

    def predictors(self, table: Table) -> Floats:
        """Each row's linear predictor with its gradient, shaped (rows, fits, entries)."""
        rows = self._linearised(table)
        # A row that the fit does not determine must not spoil the others' sums.
        eta, *others = rows.arguments
        known = replace(
            rows, arguments=[eta._replace(value=np.nan_to_num(eta.value), step=1.0), *others]
        )
        found = np.array([known.total(lambda at, _: at, row) for row in np.eye(len(table))])
        found[np.isnan(eta.value.T)] = np.nan
        return found

    def estimate(self, totals: Floats, factor: float) -> Estimate:
        """From totals shaped (quantities, fits, entries)."""
        value = totals[..., 0].T
        if self._rows is None:
            se = np.zeros_like(value) if self.has_errors else value * np.nan
            return Estimate.symmetric(value, se, np.full((len(value), 1), np.inf))
        se, df = self._rows.errors_of_totals(totals)
        return Estimate.symmetric(value, se * factor, df)

    def _summed(
        self, blocks: Blocks, of_rows: Callable[[Linearised, Floats], Floats]
    ) -> Task[Floats]:
        total: Floats = np.zeros(())
        cells = len(self.member.weights) * max(len(self.classes), 1)
        for table, weights in blocks(min(max(_BLOCK_CELLS // cells, 1), _MOST_ROWS)):
            if self.has_errors:
                rows = self._linearised(table)
                own = of_rows(rows, weights[rows.complete])
                total = total + (own if rows.complete.all() else own * np.nan)
            else:
                total = total + (self._plain(table) @ weights)[:, None, None]
            yield 0.0
        return total

    @staticmethod
    def _total(
        function: Callable[[Linearised, Floats, Floats], Floats], rows: Linearised, weights: Floats
    ) -> Floats:
        total = rows.total(partial(function, rows), weights)
        total[:, _is_impossible(rows)] = np.nan
        return total

    def _linearised(self, table: Table) -> Linearised:
        self._rows = self.member.fits.linearised(table, new_groups=self.new_groups)
        return self._rows

    def _means(self, rows: Linearised, eta: Floats, nuisance: Floats) -> Floats:
        family = rows.family
        if not self.classes:
            conversion = self.member.conversion
            sd = rows.sd(nuisance) if conversion.transform else None
            return conversion.mean(family.mean(eta, nuisance), sd)[None]
        probabilities: Floats = family.probabilities(eta, nuisance)  # type: ignore[attr-defined]
        return probabilities[self._places]

    @property
    def _places(self) -> list[int]:
        return [self.member.model.response.classes.index(name) for name in self.classes]

    def _plain(self, table: Table) -> Floats:
        own = self.member.conversion.prediction(self.member.fits.predict(table))
        return own.classes.values[self._places] if own.classes and self.classes else own.mean[None]


def _is_impossible(rows: Linearised) -> Floats:
    """The fits whose link gives some row a mean that the family cannot have."""
    family = rows.family
    if family.has_classes or family.is_normal or family.is_lifetime:
        return np.zeros(len(rows.eta), dtype=bool)
    link = family.link_function
    low, high = family.mean_range
    ends = np.array([rows.eta.min(axis=1), rows.eta.max(axis=1)])
    means, margin = link.mean(ends), 1e-6 * np.abs(ends).max(axis=0)
    beyond = (ends < link.predictors[0] - margin) | (means < low - margin) | (means > high + margin)
    return np.asarray(beyond.any(axis=0))
