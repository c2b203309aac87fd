"""Limits for an outcome or a quantile under any family, allowing for the parameters' error.

An outcome's normal score z(y) = qnorm(F(y)) is standard normal, and its estimate has a variance v
by the delta method. The limit at the normal quantile u is reached, most probably, with the
parameters u sqrt(v / (1 + v)) standard errors out and the outcome's own score at u / sqrt(1 + v):
the first-order reliability method. It is exact for a normal outcome of known variance.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.families.family import Family
from nbselect.formula.functions.elementary import normal_density
from nbselect.formula.response import Response
from nbselect.models.results.linearised import Linearised, as_arguments
from nbselect.models.results.prediction import scatter

_FAR = 8.0


def normal_score(family: Family, y: Response, eta: Floats, nuisance: Floats) -> Floats:
    """From whichever tail keeps its digits."""
    below = np.minimum(family.logcdf(y, eta, nuisance), 0)
    score = special.ndtri_exp(below)
    if (far := below > -1e-4).any():
        score = np.where(
            far, -special.ndtri_exp(np.minimum(family.logsf(y, eta, nuisance), 0)), score
        )
    return np.asarray(score)


@dataclass(frozen=True, eq=False)
class Calibrated:
    """For one side: the tail area at y is pnorm(u + (z(y) - `score`) / `spread`).

    Arrays are shaped (fits, rows), and z is under the moved `arguments`.
    """

    family: Family
    y: Response
    arguments: list[Floats]
    score: Floats
    spread: Floats
    u: float

    @classmethod
    def of_outcomes(
        cls, rows: Linearised, y: Response, factor: float, noise: float, p: float
    ) -> "Calibrated":
        """`factor` widens the parameters' errors, and `noise` the outcome's."""
        return cls._of(rows, y, factor, noise, 0.0, p)

    @classmethod
    def of_quantiles(
        cls, rows: Linearised, y: Response, factor: float, levels: Floats, p: float
    ) -> "Calibrated":
        return cls._of(rows, y, factor, 0.0, special.ndtri(levels), p)

    @classmethod
    def _of(
        cls,
        rows: Linearised,
        y: Response,
        factor: float,
        noise: float,
        centre: Floats | float,
        p: float,
    ) -> "Calibrated":
        family, u = rows.family, float(special.ndtri(p))
        plain = family.quantile(y, *rows.less_biased, special.ndtr(centre + u * noise))
        at = replace(y, values=_short_of_the_top(family, y, plain))
        slopes = [np.nan_to_num(own) for own in rows.slopes(partial(normal_score, family, at))]
        error, df = rows.errors(slopes)
        # Few degrees of freedom widen the parameters' part as they widen a t interval.
        widening = factor * special.stdtrit(df, p) / u
        error = error * widening
        spread = np.maximum(np.hypot(noise, error), 1e-12)
        reach = -u * widening * error / spread
        moves = zip(rows.arguments, rows.unbiased_values, rows.steepest(slopes), strict=True)
        arguments = [own.moved(value, reach * step) for own, value, step in moves]
        score = np.clip(centre + u * noise**2 / spread, -_FAR, _FAR)
        trials = None if y.trials is None else scatter(y.trials, rows.complete)
        return cls(
            family,
            replace(y, trials=trials),
            [rows.scattered(own) for own in arguments],
            rows.scattered(score),
            rows.scattered(spread),
            u,
        )

    @property
    def lattice(self) -> Floats | float | None:
        """For counts and proportions: what turns their values into whole numbers."""
        if not self.y.discrete or self.family.has_classes:
            return None
        return 1.0 if self.y.trials is None else self.y.trials

    def quantile(self, p: float) -> Floats:
        level = special.ndtr(self.score + (special.ndtri(p) - self.u) * self.spread)
        return self.family.quantile(self.y, *as_arguments(self.arguments), level)

    def tail_area(self, means: Floats) -> tuple[Floats, Floats]:
        at, arguments = replace(self.y, values=means), as_arguments(self.arguments)
        own = normal_score(self.family, at, *arguments)
        score = self.u + (own - self.score) / self.spread
        if self.y.discrete:
            return special.ndtr(score), np.zeros(score.shape)
        slope = np.exp(self.family.logpdf(at, *arguments)) / normal_density(own) / self.spread
        return special.ndtr(score), normal_density(score) * slope

    def of_models(self, models: Bools) -> "Calibrated":
        return self if models.all() else self._take(models, self.y)

    def of_rows(self, rows: Ints) -> "Calibrated":
        trials = None if self.y.trials is None else self.y.trials[rows]
        return self._take((slice(None), rows), replace(self.y, trials=trials))

    def _take(self, part: Bools | tuple[slice, Ints], y: Response) -> "Calibrated":
        arguments = [own[part] for own in self.arguments]
        return replace(
            self, y=y, arguments=arguments, score=self.score[part], spread=self.spread[part]
        )


def _short_of_the_top(family: Family, y: Response, values: Floats) -> Floats:
    """The highest value that there is has an infinite score, so the one below stands for it."""
    if not y.discrete:
        return values
    if family.has_classes:
        return np.minimum(values, np.nextafter(family.mean_range[1], -np.inf))
    return np.minimum(values, family.mean_range[1] - 1 / (1 if y.trials is None else y.trials))
