"""What the families share whose response is one of several classes."""

from abc import abstractmethod
from dataclasses import replace
from typing import Self

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.limits import check_limit
from nbselect.data.values import as_factor
from nbselect.families.domains import Domain
from nbselect.families.family import Family
from nbselect.families.links import Interval
from nbselect.formula import response as responses
from nbselect.formula.response import Response
from nbselect.formula.rows import Rows
from nbselect.formula.scope import Scope
from nbselect.formula.syntax import Node, is_call

MAX_CLASSES = 100


class Labels(Domain):
    """The classes that occur. Of two, the values are 0 and 1, as in a binomial response."""

    discrete = True

    def read(self, left: Node, scope: Scope, weights: Floats | None) -> Response:
        if is_call(left, "cbind"):
            raise NbselectError(
                f"The response must be one column of classes, not {left.text}. Give each class a "
                "row of its own, with its count as weights."
            )
        if is_call(left, "Surv"):
            return responses.continuous(left, scope, weights)
        return replace(responses.classes(left, scope), weights=weights)

    def checked(self, response: Response, rows: Rows, family: str) -> Response:
        if not response.classes:
            response = _numbers_as_classes(response)
        if (response.values == response.values[0]).all():
            raise NbselectError(
                f"{response.text} has only one class, {response.classes[response.codes[0]]!r}, in "
                "the rows used, so nothing can be estimated."
            )
        way_out = "Merge some, or model the values with another family."
        check_limit(len(response.classes), MAX_CLASSES, f"classes in {response.text}", way_out)
        return response


def _numbers_as_classes(response: Response) -> Response:
    factor = as_factor(response.values)
    response = replace(response, discrete=True, classes=factor.levels)
    if len(factor.levels) <= 2:
        source = response.source if factor.levels == ("0", "1") else None
        return replace(response, values=factor.codes.astype(float), source=source)
    # Numbers that print alike are one class.
    numbers = response.values[np.unique(factor.codes, return_index=True)[1]]
    return replace(response, values=numbers[factor.codes], class_values=tuple(numbers.tolist()))


class Classes(Family):
    """A weight multiplies its row's log-likelihood. Tails follow the order of the classes."""

    has_classes = True
    takes_weights = True
    is_ordered: bool

    def __init__(self, link: str, y: Response) -> None:
        super().__init__(link)
        self.classes = y.classes
        self.values = np.array(y.class_values or range(len(y.classes)), dtype=float)
        """What stands for each class in a response."""
        self.has_mean = len(y.classes) == 2 or (self.is_ordered and bool(y.class_values))
        """Whether the mean of those is a probability, or of numbers that the user gave."""
        counts = np.bincount(y.codes, y.weights, len(y.classes)) + 1e-3
        self.shares = counts / counts.sum()

    @classmethod
    def for_response(cls, link: str, y: Response) -> Self:
        return cls(link, y)

    @property
    def mean_range(self) -> Interval:
        return float(self.values[0]), float(self.values[-1])

    def _codes(self, y: Response) -> Ints:
        """Of the last class that is not above each value."""
        return np.searchsorted(self.values, y.values, side="right") - 1

    @abstractmethod
    def log_probabilities(self, eta: Floats, nuisance: Floats) -> Floats:
        """Shaped (classes, members, rows)."""

    def probabilities(self, eta: Floats, nuisance: Floats) -> Floats:
        return np.exp(self.log_probabilities(eta, nuisance))

    def mean(self, eta: Floats, nuisance: Floats) -> Floats:
        return np.tensordot(self.values, self.probabilities(eta, nuisance), 1)

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return np.asarray(chosen(self.log_probabilities(eta, nuisance), self._codes(y)) * y.weight)

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        codes = self._codes(y)
        below = np.logaddexp.accumulate(self.log_probabilities(eta, nuisance))
        return np.where(codes < 0, -np.inf, np.minimum(chosen(below, np.maximum(codes, 0)), 0))

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        higher = len(self.values) - 1 - self._codes(y)
        above = np.logaddexp.accumulate(self.log_probabilities(eta, nuisance)[::-1])
        return np.where(higher, np.minimum(chosen(above, np.maximum(higher - 1, 0)), 0), -np.inf)

    def quantile(self, y: Response, eta: Floats, nuisance: Floats, p: Floats | float) -> Floats:
        return self.class_at(self.probabilities(eta, nuisance), p)

    def class_at(self, probabilities: Floats, p: Floats | float) -> Floats:
        below = probabilities.cumsum(axis=0)
        passed = sum(level < p for level in below[:-1])
        return np.where(np.isnan(below[0] + p), np.nan, self.values[passed])


def chosen(by_class: Floats, codes: Ints) -> Floats:
    """Each row's own, of an array shaped (classes, members, rows)."""
    return np.asarray(np.take_along_axis(by_class, np.atleast_2d(codes)[None], axis=0)[0])
