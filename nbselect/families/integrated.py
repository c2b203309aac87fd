"""A family whose linear predictor is itself normal, as under a random effect.

The integrals are by the trapezoid rule, whose error falls exponentially with the step for
integrands as smooth as these (Trefethen and Weideman, 2014).
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.families.classes import Classes
from nbselect.families.continuous import Normal
from nbselect.families.derived import Derived
from nbselect.families.family import LOCATION, Family, by_row, stack
from nbselect.families.special import LOG_ROOT_TWO_PI
from nbselect.formula.response import Response

_REACH = 7.5  # In standard deviations.
_MOST_NODES = 400  # On each side.
_MODE_STEPS = 40
# A link of limited range keeps the predictor within this share of the way to its limit.
_SHORT_OF_LIMIT = 0.9


class Integrated(Derived):
    """The last row of `nuisance` is the standard deviation of the predictor."""

    places = LOCATION
    """The predictors that are normal."""

    @property
    def spreads(self) -> int:
        """How many rows of `nuisance` follow the base's."""
        return len(self.places) * (len(self.places) + 1) // 2

    def spreads_of(self, covariances: Floats) -> list[Floats]:
        """Those rows, from covariances shaped (places, places, members, rows).

        A complex step passes through, which gives their derivatives.
        """
        return [np.sqrt(np.where(covariances[0, 0].real <= 0, 0, covariances[0, 0]))]

    def widened(self, spreads: Sequence[Floats], covariances: Floats) -> list[Floats]:
        return self.spreads_of(spreads[0] ** 2 + covariances)

    def nuisance(self, shapes: Floats, covariances: Floats) -> Floats:
        """From the base's, and the covariances of its predictors."""
        shapes, spreads = by_row(shapes), stack(self.spreads_of(covariances))
        shapes = np.broadcast_to(shapes, (len(spreads), shapes.shape[1], spreads.shape[2]))
        return np.concatenate([shapes, spreads], axis=1)

    def mean(self, eta: Floats, nuisance: Floats) -> Floats:
        return self.expected(self.base.mean, eta, nuisance)

    def mean_of(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self.expected(lambda *at: self.base.mean_of(y, *at), eta, nuisance)

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self._log_tail(self.base.logcdf, y, eta, nuisance)

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self._log_tail(self.base.logsf, y, eta, nuisance)

    def sd(self, y: Response, nuisance: Floats) -> Floats | None:
        return self.base.sd(y, _parted(nuisance)[0])

    def sample(
        self, y: Response, eta: Floats, nuisance: Floats, random: np.random.Generator
    ) -> Floats:
        shapes, sd = _parted(nuisance)
        return self.base.sample(y, eta + sd * random.standard_normal(eta.shape), shapes, random)

    def _log_tail(
        self, tail: Callable[..., Floats], y: Response, eta: Floats, nuisance: Floats
    ) -> Floats:
        """Where the data are precise beside the effect, a tail area is nearly a step."""
        shapes, sd = _parted(nuisance)
        free = self.base.with_free_dispersion()
        bend = free.by_predictor(y, eta, self.base.freed(shapes)).second[0][0]
        sharpness = np.nan_to_num(sd * np.sqrt(np.abs(bend))).max(initial=0)
        area = self.expected(lambda *at: np.exp(tail(y, *at)), eta, nuisance, sharpness / 2)
        return np.asarray(np.log(area))

    def expected(
        self,
        function: Callable[[Floats, Floats], Floats],
        eta: Floats,
        nuisance: Floats,
        sharpness: float = 0.0,
    ) -> Floats:
        """Of a function of the predictor and the base's nuisance."""
        shapes, sd = _parted(nuisance)
        if not sd.any():
            return function(eta, shapes)
        roughness = self._roughness(sd)
        # An exponential tilts the normal by one standard deviation for each of its own.
        reach = self._room(eta, sd, _REACH + roughness)
        step = 0.5 / max(roughness, sharpness, 0.7)
        total = mass = np.zeros(())
        for share in _grid(1.0, step / (_REACH + roughness)):
            z = share * reach
            weight = np.exp(-z * z / 2)
            total = total + weight * function(eta + sd * z, shapes)
            mass = mass + weight
        return np.asarray(total / mass)

    def _roughness(self, sd: Floats) -> float:
        """The widest deviation, where the link bends on a scale of one."""
        return 0.0 if self.link_function.power else float(np.nan_to_num(sd).max(initial=0))

    def _room(self, eta: Floats, sd: Floats, reach: float) -> Floats | float:
        """The mean would be infinite at a pole, so the normal is cut off alike on both sides."""
        link = self.link_function
        if not link.power:
            return reach
        limits = [at for at in (*link.predictors, *self.mean_range) if np.isfinite(at)]
        distance = np.abs(np.subtract.outer(eta, limits)).min(axis=-1, initial=np.inf)
        return np.asarray(np.fmin(_SHORT_OF_LIMIT * distance / sd, reach))

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        """Over nodes about each integrand's own peak, that spread out to reach its tails."""
        shapes, sd = _parted(nuisance)
        if not sd.any():
            return self.base.logpdf(y, eta, shapes)
        centre, spread = _peak(self.base, y, eta, shapes, sd)

        def log_term(z: Floats) -> Floats:
            return np.asarray(self.base.logpdf(y, eta + sd * z, shapes) - z * z / 2)

        highest = np.nan_to_num(log_term(centre), nan=0, neginf=0)
        narrowest = max(float(np.nan_to_num(spread, nan=1).min(initial=1)), 0.01)
        reach = 3 * np.arcsinh(_REACH / narrowest / 3)
        nodes = _grid(reach, 0.6 / np.clip(self._roughness(sd * spread), 1, 8))
        total = np.zeros(())
        for t in nodes:
            term = np.exp(log_term(centre + spread * (3 * np.sinh(t / 3))) - highest)
            total = total + np.cosh(t / 3) * np.where(np.isnan(term), 0, term)
        area = np.log(total * spread * (nodes[1] - nodes[0]))
        return np.asarray(np.where(np.isnan(eta), np.nan, highest + area - LOG_ROOT_TWO_PI))


class IntegratedNormal(Integrated):
    """Under the identity link, the variances just add."""

    def sd(self, y: Response, nuisance: Floats) -> Floats:
        own = super().sd(y, nuisance)
        assert own is not None
        return np.hypot(own, by_row(nuisance)[:, -1])

    def expected(
        self,
        function: Callable[[Floats, Floats], Floats],
        eta: Floats,
        nuisance: Floats,
        sharpness: float = 0.0,
    ) -> Floats:
        return function(eta, _parted(nuisance)[0])

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return _NORMAL.logpdf(*self._as_normal(y, eta, nuisance))

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return _NORMAL.logcdf(*self._as_normal(y, eta, nuisance))

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return _NORMAL.logsf(*self._as_normal(y, eta, nuisance))

    def quantile(self, y: Response, eta: Floats, nuisance: Floats, p: Floats | float) -> Floats:
        return _NORMAL.quantile(*self._as_normal(y, eta, nuisance), p)

    def _as_normal(
        self, y: Response, eta: Floats, nuisance: Floats
    ) -> tuple[Response, Floats, Floats]:
        return replace(y, weights=None), eta, self.sd(y, nuisance)[:, None] ** 2


class IntegratedClasses(Integrated):
    base: Classes

    def probabilities(self, eta: Floats, nuisance: Floats) -> Floats:
        return self.expected(self.base.probabilities, eta, nuisance)

    def log_probabilities(self, eta: Floats, nuisance: Floats) -> Floats:
        return np.log(self.probabilities(eta, nuisance))

    def quantile(self, y: Response, eta: Floats, nuisance: Floats, p: Floats | float) -> Floats:
        return self.base.class_at(self.probabilities(eta, nuisance), p)


_NORMAL = Normal()


def over_location(family: Family) -> Integrated:
    if isinstance(family, Classes):
        return IntegratedClasses(family)
    is_linear = family.is_normal and family.link == "identity"
    return IntegratedNormal(family) if is_linear else Integrated(family)


def _parted(nuisance: Floats) -> tuple[Floats, Floats]:
    rows = by_row(nuisance)
    shapes = rows[:, :-1]
    return shapes[..., 0] if (shapes == shapes[..., :1]).all() else shapes, rows[:, -1]


def _grid(reach: float, step: float) -> list[float]:
    count = min(int(np.ceil(reach / step)), _MOST_NODES)
    return [reach * at / count for at in range(-count, count + 1)]


def _peak(
    family: Family, y: Response, eta: Floats, shapes: Floats, sd: Floats
) -> tuple[Floats, Floats]:
    """Roughly where log f(y | eta + sd z) - z^2 / 2 is highest, and its width there."""
    free, shapes = family.with_free_dispersion(), family.freed(shapes)
    z = step = np.zeros(np.broadcast_shapes(eta.shape, y.values.shape))
    best, bend = np.full(z.shape, -np.inf), np.ones(z.shape)
    for _ in range(_MODE_STEPS):
        trial = z + step
        value, (first,), ((second,),) = free.by_predictor(y, eta + sd * trial, shapes)
        value = value - trial * trial / 2
        better = value >= best
        z, best = np.where(better, trial, z), np.where(better, value, best)
        bend = np.where(better, 1 + sd * sd * np.abs(second), bend)
        step = np.where(better, (sd * first - trial) / bend, step / 4)
        if not (step * step * bend > 0.01).any():
            break
    return z, 1 / np.sqrt(bend)
