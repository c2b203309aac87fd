"""Families that are made from another family, by what can be seen of its values."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Self

import numpy as np

from nbselect._utils.arrays import Bools, Floats
from nbselect.families.derived import Derived
from nbselect.families.family import Derivatives, Family, by_row
from nbselect.families.lifetimes import Lifetime
from nbselect.families.log_time import Curve, ErrorDistribution
from nbselect.formula.response import Response

# Tails whose logs are closer than this lose their digits when subtracted. The density at the
# middle, times the width, is then right to about its square.
_NARROW = 1e-4


def as_observed(family: Family, y: Response) -> Family:
    """The family, allowing for any censoring and late entry in `y`."""
    censored = family if y.events is None else Censored(family)
    return censored if y.entry is None else Truncated(censored)


class PartlyObserved(Derived):
    """The `base` family in every way that a subclass leaves alone."""

    is_normal = False

    def __init__(self, base: Family) -> None:
        super().__init__(base)
        self.simpler = [type(self)(simpler) for simpler in base.simpler]

    @property
    def lifetime(self) -> Lifetime | None:
        """The innermost family, if it knows the derivatives of its tails."""
        base = self.base
        if isinstance(base, PartlyObserved):
            return base.lifetime
        return base if isinstance(base, Lifetime) else None

    def pearson(self, y: Response, eta: Floats, nuisance: Floats) -> None:
        """The expected information depends on how the rows came to be observed."""

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self.base.logcdf(y, eta, nuisance)

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self.base.logsf(y, eta, nuisance)

    def mean(self, eta: Floats, nuisance: Floats) -> Floats:
        return self.base.mean(eta, nuisance)

    def quantile(self, y: Response, eta: Floats, nuisance: Floats, p: Floats | float) -> Floats:
        return self.base.quantile(y, eta, nuisance, p)

    def named(self, nuisance: Floats) -> dict[str, float]:
        return self.base.named(nuisance)

    def rough_shapes(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        return self.base.rough_shapes(y, eta, weights)

    def shapes_from(
        self, simpler: Family, nuisance: Floats, y: Response, eta: Floats, weights: Floats
    ) -> Floats:
        return self.base.shapes_from(simpler, nuisance, y, eta, weights)

    def with_shape_held(self) -> Self:
        return type(self)(self.base.with_shape_held())


class Censored(PartlyObserved):
    """A row without its exact value gives P(lower < Y <= upper) in place of the density.

    Only the likelihood changes. Means, tails, quantiles and draws are the uncensored family's.
    """

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        base = self.base
        value = base.logpdf(y, eta, nuisance)
        terms = base.logsf, base.logcdf, self._log_interval
        for term, rows in zip(terms, _censorings(y), strict=False):
            if rows.any():
                value[..., rows] = term(*_some(rows, y, eta, nuisance))
        return value

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        family = self.lifetime
        if y.events is None or family is None:
            return super().derivatives(y, eta, nuisance)
        if y.upper is None:
            term = partial(_right_censored_term, family.error, y.events)
            return family.chain_rule(term, y.events, y, eta, nuisance)
        terms: list[Callable[[Response, Floats, Floats], Derivatives]] = [
            family.derivatives,
            partial(family.tail_derivatives, side=1),
            partial(family.tail_derivatives, side=-1),
            partial(_interval_derivatives, family),
        ]
        whole = _zeros(np.broadcast_shapes(eta.shape, y.values.shape), 1 + len(self.shapes))
        for part, rows in zip(terms, (y.events, *_censorings(y)), strict=True):
            if rows.any():
                _put(whole, rows, part(*_some(rows, y, eta, nuisance)))
        return whole

    def _log_interval(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        """The difference keeps its digits in the tail that holds the interval."""
        base = self.base
        lower, upper = y.interval
        ends = [replace(y, values=end) for end in (lower, upper)]
        above, beyond = (base.logsf(end, eta, nuisance) for end in ends)
        before, below = (base.logcdf(end, eta, nuisance) for end in ends)
        outer = np.minimum(above, below)
        gap = outer - np.where(above < below, beyond, before)
        value = np.where(outer == -np.inf, outer, outer + np.log(-np.expm1(-gap)))
        if (narrow := _is_narrow(y, gap)).any():
            value = np.where(narrow, base.logpdf(y, eta, nuisance) + np.log(upper - lower), value)
        return value


class Truncated(PartlyObserved):
    """Late entry: each row's distribution is conditional on its outliving `y.entry`.

    A response without entries, as for new rows, has the whole distribution. So does the mean.
    """

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self._given_entry(self.base.logpdf(y, eta, nuisance), y, eta, nuisance)

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return np.minimum(self._given_entry(super().logsf(y, eta, nuisance), y, eta, nuisance), 0)

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        if y.entry is None:
            return super().logcdf(y, eta, nuisance)
        return np.log(-np.expm1(self.logsf(y, eta, nuisance)))

    def quantile(self, y: Response, eta: Floats, nuisance: Floats, p: Floats | float) -> Floats:
        if y.entry is None:
            return super().quantile(y, eta, nuisance, p)
        return Family.quantile(self, y, eta, nuisance, p)

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        family = self.lifetime
        if family is None:
            return super().derivatives(y, eta, nuisance)
        whole = self.base.derivatives(y, eta, nuisance)
        if y.entry is None or not (late := y.entry > 0).any():
            return whole
        entries = replace(y, values=y.entry)
        if late.all():
            reached = family.tail_derivatives(entries, eta, nuisance, side=1)
        else:
            reached = _zeros(whole.value.shape, len(whole.first))
            _put(reached, late, family.tail_derivatives(*_some(late, entries, eta, nuisance), 1))
        return _combined(np.subtract, whole, reached)

    def _given_entry(self, value: Floats, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        if y.entry is None:
            return value
        late = y.entry > 0
        entries = replace(y, values=np.where(late, y.entry, 1.0))
        return value - np.where(late, self.base.logsf(entries, eta, nuisance), 0)


def _censorings(y: Response) -> tuple[Bools, ...]:
    """The rows censored on the right; then, if there may be any, on the left and on both sides."""
    if y.events is None:
        return ()
    if y.lower is None:
        return (~y.events,)
    ended = y.ended
    return ~ended, ended & (y.lower == 0), ended & (y.lower > 0) & ~y.events


def _right_censored_term(
    error: ErrorDistribution, events: Bools, z: Floats, shape: Floats
) -> Curve:
    """The error's log density where the event was seen, and elsewhere its log survival."""
    if hazards := error.hazards(z):
        # log f = log h - H and log S = -H, so no row needs to be picked out.
        value, first, second = (
            events * log - cumulative for log, cumulative in zip(*hazards, strict=True)
        )
        return value, first, second
    value, first, second = error.log_density(z, shape)
    rows = ~events
    density = value[..., rows], first[..., rows], second[..., rows]
    tail = error.tail(_at(z, rows), _at(shape, rows), 1, density)
    value[..., rows], first[..., rows], second[..., rows] = tail
    return value, first, second


def _interval_derivatives(
    family: Lifetime, y: Response, eta: Floats, nuisance: Floats
) -> Derivatives:
    """Of log(exp(A) - exp(B)), where A and B are the logs of the tail from the interval's ends.

    With r = 1 / expm1(A - B) and D = A' - B', the first derivatives are A' + r D, and the second
    are A'' + r (A'' - B'') - r (1 + r) D D'.
    """
    lower, upper = y.interval
    high = np.log(lower) > eta
    side = np.where(high, 1.0, -1.0)
    outer, inner = (
        family.tail_derivatives(replace(y, values=np.where(high, *ends)), eta, nuisance, side)
        for ends in ((lower, upper), (upper, lower))
    )
    gap = outer.value - inner.value
    odds = 1 / np.expm1(gap)
    # A tail that has vanished may have derivatives of any size.
    apart = _combined(lambda one, other: np.where(odds > 0, one - other, 0), outer, inner)
    found = _combined(lambda own, change: own + odds * change, outer, apart)
    for row, slope in zip(found.second, apart.first, strict=True):
        for second, other in zip(row, apart.first, strict=False):
            second -= odds * slope * (1 + odds) * other
    found = found._replace(value=outer.value + np.log(-np.expm1(-gap)))
    if (narrow := _is_narrow(y, gap)).any():
        density = family.derivatives(y, eta, nuisance)
        density = density._replace(value=density.value + np.log((upper - lower) / y.values))
        found = _combined(lambda thin, wide: np.where(narrow, thin, wide), density, found)
    return found


def _is_narrow(y: Response, gap: Floats) -> Bools:
    lower, upper = y.interval
    return np.asarray((gap < _NARROW) & (upper - lower < 10 * _NARROW * lower))


def _put(whole: Derivatives, rows: Bools, part: Derivatives) -> None:
    targets, sources = ([each.value, *each.first, *chain(*each.second)] for each in (whole, part))
    for target, source in zip(targets, sources, strict=True):
        target[..., rows] = source


def _combined(
    function: Callable[[Floats, Floats], Floats], one: Derivatives, other: Derivatives
) -> Derivatives:
    return Derivatives(
        function(one.value, other.value),
        list(map(function, one.first, other.first)),
        [list(map(function, *rows)) for rows in zip(one.second, other.second, strict=True)],
    )


def _zeros(shape: tuple[int, ...], count: int) -> Derivatives:
    second = [list(np.zeros((row + 1, *shape))) for row in range(count)]
    return Derivatives(np.zeros(shape), list(np.zeros((count, *shape))), second)


def _some(
    rows: Bools, y: Response, eta: Floats, nuisance: Floats
) -> tuple[Response, Floats, Floats]:
    return y.take(rows), _at(eta, rows), _at(by_row(nuisance), rows)


def _at(values: Floats, chosen: Bools) -> Floats:
    """Some rows of an array shaped (members, ..., rows or 1).

    If each member has rows of its own, all those chosen become the rows of a single member.
    """
    if chosen.ndim == 1:
        return values if values.shape[-1] == 1 else values[..., chosen]
    members_by_rows = np.moveaxis(values, 0, -2)
    return np.broadcast_to(members_by_rows, (*values.shape[1:-1], *chosen.shape))[None, ..., chosen]
