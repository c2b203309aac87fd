"""The values that a family's response can take, and how the left side of a formula gives them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nbselect._utils.arrays import Bools, Floats
from nbselect.families.links import POSITIVE, REALS, UNIT, Interval
from nbselect.formula import response as responses
from nbselect.formula.response import Response
from nbselect.formula.rows import Rows
from nbselect.formula.scope import Scope
from nbselect.formula.syntax import Node

_SIGN_BIT = np.int64(-(2**63))
_LARGEST_COUNT = 2.0**53


@dataclass(frozen=True)
class Domain:
    """The numbers strictly between two bounds. The mean lies between them too."""

    bounds: Interval
    discrete = False
    has_trials = False
    """Whether the response may be successes and failures, or a proportion of its weight."""

    def read(self, left: Node, scope: Scope, weights: Floats | None) -> Response:
        return responses.continuous(left, scope, weights)

    def checked(self, response: Response, rows: Rows, family: str) -> Response:
        """Refuse a response outside the domain, naming its rows."""
        if self.bounds == POSITIVE:
            return responses.require_positive(response, rows, f"The {family} family")
        if self.bounds != REALS:
            low, high = self.bounds
            rows.require(
                (low < response.values) & (response.values < high),
                response.values,
                f"The response {response.text} is not strictly between {low:g} and {high:g}",
                f"The {family} family has no density at those limits or beyond them.",
            )
        return response

    def least(self, reached: Callable[[Response], Bools], y: Response) -> Floats:
        """For each row of `y`, the least value at which a rising condition is `reached`.

        Bisection over the floats in their order ends on the very float in 64 steps, at any scale.
        """
        low, high = (
            _ordinal(np.full(y.values.shape, bound).view(np.int64)) for bound in self.bounds
        )
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + ((low | high) & 1)
            there = reached(replace(y, values=_ordinal(middle).view(np.float64)))
            low, high = np.where(there, low, middle), np.where(there, middle, high)
        return np.asarray(_ordinal(high).view(np.float64))


class Counts(Domain):
    discrete = True

    def checked(self, response: Response, rows: Rows, family: str) -> Response:
        return responses.as_counts(response, rows)

    def least(self, reached: Callable[[Response], Bools], y: Response) -> Floats:
        def at(counts: Floats) -> Bools:
            return reached(replace(y, values=counts / trials_of(y)))

        low, high = np.full(y.values.shape, -1.0), np.zeros(y.values.shape)
        while (short := ~at(high) & (high < _LARGEST_COUNT / 2)).any():
            low, high = np.where(short, high, low), np.where(short, 2 * high + 1, high)
        while (high - low > 1).any():
            there = at(middle := low + np.ceil((high - low) / 2))
            low, high = np.where(there, low, middle), np.where(there, middle, high)
        return np.asarray(high / trials_of(y))


class Proportions(Counts):
    """Successes as a share of the trials."""

    has_trials = True

    def read(self, left: Node, scope: Scope, weights: Floats | None) -> Response:
        return responses.binomial(left, scope, weights)

    def checked(self, response: Response, rows: Rows, family: str) -> Response:
        if response.discrete:
            return response
        return responses.as_proportions(replace(response, weights=None), rows, response.weights)


class Times(Domain):
    """Lifetimes, of which `Surv` may say that some are censored."""

    def read(self, left: Node, scope: Scope, weights: Floats | None) -> Response:
        return responses.survival(left, scope)


REAL_NUMBERS = Domain(REALS)
POSITIVE_NUMBERS = Domain(POSITIVE)
FRACTIONS = Domain(UNIT)
COUNTS = Counts(POSITIVE)
PROPORTIONS = Proportions(UNIT)
TIMES = Times(POSITIVE)


def trials_of(y: Response) -> Floats | float:
    return 1.0 if y.trials is None else y.trials


def _ordinal(bits: "np.typing.NDArray[np.int64]") -> "np.typing.NDArray[np.int64]":
    """A float's bits as its place among all floats, and the reverse."""
    return np.where(bits < 0, _SIGN_BIT - bits, bits)
