"""Average any estimate over models, with its unconditional standard error and tail-area limits."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from nbselect._utils.arrays import Bools, Floats
from nbselect._utils.errors import blaming
from nbselect._utils.progress import Task
from nbselect.data.table import Table
from nbselect.families.links import LINKS, Link
from nbselect.inference.averaging.ensemble import MOST_IN_LIMITS, Ensemble, Member, NoSuchQuantity
from nbselect.inference.averaging.moments import Moments
from nbselect.inference.averaging.new_rows import in_blocks
from nbselect.inference.averaging.tail_areas import Tails, Weighted, averaged_limit
from nbselect.models.results.confidence import Confidence

COLUMNS = ["estimate", "se", "lower", "upper"]
_NO_SPREAD = 1e-300


class Estimate(NamedTuple):
    """Of some quantities under a member's fits, shaped (fits, quantities)."""

    value: Floats
    se: Floats
    tails: Callable[[float], Tails] | None
    """What gives the limit at a probability. None if the model has no errors."""
    impossible: Bools | bool = False
    of_outcomes: bool = False
    """Whether the limits are an outcome's, which stand even where there is no mean."""

    @classmethod
    def linked(cls, link: Link, centre: Floats, spread: Floats, df: Floats) -> "Estimate":
        """With intervals that are symmetric on the scale of `link`."""
        se = np.where(spread == 0, 0, spread * np.abs(link.slope(centre)))
        spread = np.maximum(spread, _NO_SPREAD)
        confidence = Confidence(link, centre, spread, spread, df)
        return cls(link.mean(centre), se, lambda _: confidence)

    def limits(self, level: float) -> list[Floats]:
        """Each fit's own."""
        assert self.tails
        return [_snapped(self.tails(p).quantile(p)) for p in ((1 - level) / 2, (1 + level) / 2)]

    @classmethod
    def symmetric(cls, value: Floats, se: Floats, df: Floats) -> "Estimate":
        return cls.linked(LINKS["identity"], value, se, df)


@dataclass(frozen=True, eq=False)
class Averaged:
    values: Floats
    """Shaped (quantities, `COLUMNS`)."""
    blamed: Floats
    """Where there is no estimate: the index of the heaviest model with an impossible one, or -1."""


def averaged(
    ensemble: Ensemble, estimates: Iterable[tuple[Member, Estimate]], level: float
) -> Task[Averaged]:
    moments = Moments()
    probabilities = (1 - level) / 2, (1 + level) / 2
    sides: tuple[list[Weighted], list[Weighted]] = [], []
    heaviest, blamed = np.zeros(1), np.full(1, -1)
    done, of_outcomes = 0, False
    for member, own in estimates:
        weights = member.weights[:, None]
        value, of_outcomes = own.value, own.of_outcomes
        if np.any(own.impossible) or not np.isfinite(value.sum()):
            at_fault = weights * (np.isinf(value) & (not of_outcomes) | own.impossible)
            worst = at_fault.max(axis=0)
            blamed = np.where(worst > heaviest, member.indices[at_fault.argmax(axis=0)], blamed)
            heaviest = np.maximum(heaviest, worst)
            value = np.where(own.impossible, np.nan, value)
        moments.add(weights, value, own.se)
        if own.tails and (drawn := member.in_limits > 0).any():
            for side, p in zip(sides, probabilities, strict=True):
                side.append((member.in_limits[drawn], own.tails(p).of_models(drawn)))
        yield (done := done + len(weights)) / ensemble.size
    estimate, se = moments.estimate, moments.se
    limits = [
        np.where(
            np.isnan(se) & (not of_outcomes),
            np.nan,
            averaged_limit(side, p, se) if side else np.nan,
        )
        for side, p in zip(sides, probabilities, strict=True)
    ]
    values = np.column_stack([estimate, se, *map(_snapped, limits)])
    return Averaged(values, np.where(np.isnan(estimate), blamed, -1))


def _snapped(limits: Floats) -> Floats:
    """A limit may fall on the zero of the models that lack an effect."""
    return np.where(np.abs(limits) < 1e3 * _NO_SPREAD, 0.0, limits)


def each_member(
    ensemble: Ensemble, estimate: Callable[[Member], Estimate]
) -> Iterable[tuple[Member, Estimate]]:
    """Refusals name their model. One that lacks the quantity is passed over if it has no weight."""
    for member in ensemble:
        try:
            with blaming(member.name, unless=NoSuchQuantity):
                yield member, estimate(member)
        except NoSuchQuantity:
            if not member.is_negligible:
                raise


def averaged_by_row(
    ensemble: Ensemble,
    table: Table,
    estimate: Callable[[Table, Member], Estimate],
    level: float,
    each: int = 1,
) -> Task[Averaged]:
    """Of `each` quantities a row, in memory that does not grow with rows times models."""

    def block(rows: Table) -> Task[Floats]:
        estimates = each_member(ensemble, partial(estimate, rows))
        found = yield from averaged(ensemble, estimates, level)
        return np.column_stack([found.values, found.blamed]).reshape(len(rows), each, -1)

    values = np.full((len(table), each, len(COLUMNS) + 1), np.nan)
    yield from in_blocks(block, table, each * min(ensemble.size, MOST_IN_LIMITS), values)
    flat = values.reshape(-1, values.shape[-1])
    return Averaged(flat[:, :-1], flat[:, -1])
