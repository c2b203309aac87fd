"""What a fit says of some rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from nbselect._utils.arrays import Bools, Floats
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import quoted
from nbselect.data.values import level_label
from nbselect.families.family import Family
from nbselect.families.links import Link
from nbselect.formula.response import Response
from nbselect.models.results.confidence import Confidence

NO_FINITE_MEAN = "has an infinite or impossible mean"


@dataclass(frozen=True, eq=False)
class Predictive:
    """The distribution of each row's response, at the estimates."""

    family: Family
    eta: Floats
    nuisance: Floats

    def survival(self, values: Floats) -> Floats:
        """P(Y > value), shaped (values, rows)."""
        grid = Response("", values[:, None])
        with np.errstate(divide="ignore"):
            return np.exp(self.family.logsf(grid, self.eta[None], self.nuisance[None]))


class VarianceError(NamedTuple):
    """The maximum-likelihood variance, times `correction`, is the true one times chi2 / df."""

    df: Floats | float
    correction: Floats | float = 1.0

    def sd_ratios(self, tail: float) -> list[Floats]:
        """The limits of the standard deviation, over its estimate."""
        return [
            np.sqrt(self.correction * self.df / special.chdtri(self.df, p))
            for p in (tail, 1 - tail)
        ]


@dataclass(frozen=True, eq=False)
class ClassProbabilities:
    names: tuple[str, ...]
    ordered: bool
    values: Floats
    """Shaped (classes, rows), or for a batch of fits (classes, fits, rows)."""
    with_error: "Callable[[int], Prediction] | None" = None
    """One class's probability as a mean, with its standard error and confidence distribution."""

    def place(self, outcome: object) -> int:
        return place_of(outcome, self.names)


def place_of(outcome: object, classes: tuple[str, ...], argument: str = "outcome") -> int:
    if (name := level_label(outcome)) not in classes:
        raise NbselectError(
            f"{argument} must be one of the classes {quoted(classes)}, not {outcome!r}."
        )
    return classes.index(name)


@dataclass(frozen=True, eq=False)
class Prediction:
    """On the scale of the model's own left side. Rows that cannot be predicted are NaN."""

    mean: Floats
    se: Floats | None = None
    sd: Floats | float | None = None
    """Given when predictions are normal, so that a transform can be undone."""
    confidence: Confidence | None = None
    """Of the mean."""
    impossible: Bools | bool = False
    """Rows whose mean lies beyond what the family allows. It is given as the nearest that does."""
    variance_error: VarianceError | None = None
    distribution: Predictive | None = None
    """Always on the model's own scale."""
    classes: ClassProbabilities | None = None
    """Of an ordinal or multinomial model. Its `mean` is NaN unless its traits say it has one."""

    @classmethod
    def symmetric(cls, link: Link, mean: Floats, se: Floats, df: Floats | float) -> "Prediction":
        """With intervals that are symmetric on the scale of `link`."""
        centre = link.predictor(mean)
        confidence = Confidence.symmetric(link, centre, se / np.abs(link.slope(centre)), df)
        return cls(mean, se, confidence=confidence)

    def of_outcome(self, outcome: object) -> "Prediction":
        """The probability of one class as the mean; for None, the mean itself."""
        if outcome is None:
            return self
        if self.classes is None:
            raise NbselectError("outcome= is only for ordinal and multinomial models.")
        place = self.classes.place(outcome)
        with_error = self.classes.with_error
        return with_error(place) if with_error else Prediction(self.classes.values[place])

    @property
    def possible_mean(self) -> Floats:
        return np.where(self.impossible, np.nan, self.mean)


def scatter(values: Floats, rows: Bools) -> Floats:
    """Place values for some rows among NaN for the others."""
    if rows.all():
        return values
    full = np.full((*values.shape[:-1], len(rows)), np.nan)
    full[..., rows] = values
    return full
