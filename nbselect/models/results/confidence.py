"""Confidence distributions: what one model's intervals say of a mean, at every level."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.families.links import REALS, Interval, Link
from nbselect.formula.functions.elementary import normal_density

# From here on, Hill's expansion gives a tail area to within 1e-9.
_MANY_DF = 10


@dataclass(frozen=True, eq=False)
class Confidence:
    """For a mean m, (link(scale * m + shift) - centre) / spread has a t distribution.

    Arrays are shaped (models, rows), and so may `df` be; else it is (models, 1).
    """

    link: Link
    centre: Floats
    below: Floats
    """The spread on the lower side of the centre."""
    above: Floats
    df: Floats
    bounds: Interval = REALS
    """On scale * m + shift. The tails beyond them pile up there."""
    scale: float = 1.0
    shift: float = 0.0
    skew: Callable[[float], tuple[Floats, Floats]] | None = None
    """Where the spreads depend on the level: both, for a given tail area."""

    def rescaled(self, scale: float, shift: float) -> "Confidence":
        """For the quantity q with m = scale * q + shift."""
        return replace(self, scale=self.scale * scale, shift=self.scale * shift + self.shift)

    @classmethod
    def symmetric(
        cls, link: Link, centre: Floats, se: Floats, df: Floats | float, bounds: Interval = REALS
    ) -> "Confidence":
        centre, se = np.atleast_2d(centre, se)
        return cls(link, centre, se, se, np.broadcast_to(df, len(centre))[:, None], bounds)

    def at_level(self, level: float) -> "Confidence":
        if self.skew is None:
            return self
        below, above = self.skew((1 - level) / 2)
        return replace(self, below=below, above=above, skew=None)

    def widened(self, factor: float) -> "Confidence":
        return self if factor == 1 else self._with(self.centre, lambda spread: spread * factor)

    def of_models(self, models: Bools) -> "Confidence":
        if models.all():
            return self
        return replace(self._with(self.centre[models], lambda s: s[models]), df=self.df[models])

    def of_rows(self, rows: Ints) -> "Confidence":
        taken = self._with(self.centre[:, rows], lambda spread: spread[:, rows])
        return taken if self.df.shape[1] == 1 else replace(taken, df=self.df[:, rows])

    def _with(self, centre: Floats, change: Callable[[Floats], Floats]) -> "Confidence":
        below = change(self.below)
        above = below if self.above is self.below else change(self.above)
        return replace(self, centre=centre, below=below, above=above)

    @property
    def _direction(self) -> float:
        return self.link.direction * float(np.sign(self.scale))

    def _spread(self, gap: Floats) -> Floats:
        return self.below if self.above is self.below else np.where(gap < 0, self.below, self.above)

    def quantile(self, p: float) -> Floats:
        t = self._direction * t_quantile(self.df, p)
        eta = np.clip(self.centre + t * self._spread(t), *self.link.predictors)
        return np.asarray((np.clip(self.link.mean(eta), *self.bounds) - self.shift) / self.scale)

    def tail_area(self, means: Floats) -> tuple[Floats, Floats]:
        """The distribution function at one mean a row, and its density."""
        own = self.scale * means + self.shift
        low, high = max(self.bounds[0], self.link.means[0]), min(self.bounds[1], self.link.means[1])
        inside = np.clip(own, low, high)
        eta = self.link.predictor(inside)
        gap = eta - self.centre
        spread = self._spread(gap)
        area, density = _student(gap / spread * self._direction, self.df)
        density *= np.abs(self.scale / self.link.slope(eta)) / spread
        if (outside := own != inside).any():
            area[:, outside] = ((own > inside) == (self.scale > 0))[outside]
            density[:, outside] = 0
        return area, density


def recovered_spreads(gaps: Sequence[Floats], df: Floats, tail: float) -> tuple[Floats, Floats]:
    """Zou and Donner's (2008) MOVER: add in squares how far each parameter's limits move a mean.

    Each of `gaps` is one parameter's, with a first axis for its limits. Gives the spreads below
    and above with which a t distribution reaches the result at this `tail`.
    """
    below, above = (
        np.hypot.reduce([(side * gap).max(axis=0, initial=0) for gap in gaps])
        / t_quantile(df, 1 - tail)
        for side in (-1, 1)
    )
    return below, above


def t_quantile(df: Floats, p: float) -> Floats:
    distinct, which = np.unique(df, return_inverse=True)
    return np.asarray(special.stdtrit(distinct, p)[which].reshape(df.shape))


def _student(t: Floats, df: Floats) -> tuple[Floats, Floats]:
    """The t distribution's tail area and density."""
    if np.isinf(df).all():
        return special.ndtr(t), normal_density(t)
    df = np.minimum(df, 1e12)
    logged = np.log1p(t * t / df)
    density = np.exp(-0.5 * (df + 1) * logged - special.betaln(0.5, df / 2) - 0.5 * np.log(df))
    if df.min() < _MANY_DF:
        return special.stdtr(df, t), density
    # Hill (1970), Algorithm 395: several times as fast as the incomplete beta function.
    y = np.minimum((df - 0.5) * logged, 1e3)
    b = 48 * (df - 0.5) ** 2
    correction = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b) + y + 3
    return special.ndtr(np.copysign((1 + correction / b) * np.sqrt(y), t)), density
