"""The mean vectors that a curve can produce, from which its nesting follows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.randomness import stream
from nbselect.models.nonlinear.fit import CurveFit
from nbselect.models.nonlinear.identifiability import COLLINEAR, jacobian_rank
from nbselect.models.structure import PROBES, Nesting
from nbselect.solvers.curves.descent import descend

_REPRODUCED = 1e-9
_STEPS = 60
_PLAIN_STEPS = 6
_SCATTERED = 40
_SCATTERED_CELLS = 1 << 17
# The least share of its information that a direction keeps and still counts as identified.
_IDENTIFIED = 1e-5
_APART = 1e-4


@dataclass(frozen=True, eq=False)
class CurveSpace:
    fit: CurveFit
    dimension: int
    landmarks: tuple[Floats, ...]
    """Parameters beside the fit's from which to search for a target."""

    def probes(self) -> Floats:
        return self._probes

    @cached_property
    def _probes(self) -> Floats:
        fit = self.fit
        means = fit.curve.values(fit.problem.nearby(fit.theta, PROBES))
        usable = np.isfinite(means).all(axis=1)
        return means[usable] if usable.any() else fit.means[None]

    def locate(self, targets: Floats) -> Floats:
        """The parameters that come closest to each target; the first start to reach it wins."""
        starts = np.array([self.fit.theta, *self.landmarks])
        theta, misses = self._approach(
            np.repeat(targets, len(starts), axis=0), np.tile(starts, (len(targets), 1))
        )
        misses = np.nan_to_num(misses, nan=np.inf).reshape(len(targets), -1)
        best = np.maximum(misses, _slack(targets)[:, None]).argmin(axis=1)
        return np.asarray(theta[len(starts) * np.arange(len(targets)) + best])

    def with_landmark_at(self, target: Floats) -> "CurveSpace | None":
        """From a lower peak a local search cannot reach a rival's means, so scatter starts."""
        fit = self.fit
        count = min(_SCATTERED, _SCATTERED_CELLS // (fit.curve.n * fit.curve.size))
        if not count:
            return None
        factors = 8 ** stream("starts").uniform(-1, 1, (count, fit.curve.size))
        starts = np.clip(fit.start * factors, fit.problem.lower, fit.problem.upper)
        theta, misses = self._approach(target, starts)
        reached = theta[misses <= _slack(target)]
        return replace(self, landmarks=(*self.landmarks, reached[0])) if len(reached) else None

    def reproduces(self, probes: Floats) -> Nesting | None:
        """Nested if the curve meets every probe at parameters that are identified there."""
        if not np.isfinite(probes).all():
            return None
        fit = self.fit
        theta = self.locate(probes)
        values, jacobian = fit.curve.linearised(theta)
        if not (np.linalg.norm(values - probes, axis=1) <= _slack(probes)).all():
            return None
        if not all(map(self._is_identified, jacobian)):
            return None
        reach = 1e-6 * (np.abs(fit.theta) + np.abs(fit.start))
        bounded = (theta - fit.problem.lower <= reach) | (fit.problem.upper - theta <= reach)
        return Nesting(int(bounded.all(axis=0).sum()))

    def _is_identified(self, jacobian: Floats) -> bool:
        """Whether every direction keeps its information, by the yardstick of the fit."""
        fit = self.fit
        # A fit that has itself run off to a limit is no yardstick, so the rank is checked too.
        if jacobian_rank(jacobian.T, 10 * COLLINEAR) < self.dimension:
            return False
        kept = fit.basis.kept
        relative = fit.basis.to_coefficients.T @ (jacobian * np.sqrt(fit.weights))[kept]
        sizes = np.linalg.svd(relative, compute_uv=False)
        if sizes[-1] > _IDENTIFIED * sizes[0]:
            return True
        # Far from the fit the directions have turned, as a + b * x^c's have from c = 4 to c = 1.
        effects = np.linalg.norm(jacobian[kept], axis=1) / np.linalg.norm(
            fit.jacobian[:, kept], axis=0
        )
        apart = jacobian_rank(jacobian.T, _APART) >= self.dimension
        return bool(apart and effects.min() > _IDENTIFIED * effects.max())

    def _approach(self, targets: Floats, starts: Floats) -> tuple[Floats, Floats]:
        """The parameters reached from each start, and how far their means miss its target."""
        problem = replace(self.fit.problem, y=targets)
        weights = np.ones((len(starts), problem.curve.n))

        def misses(theta: Floats) -> Floats:
            return np.asarray(np.linalg.norm(problem.curve.values(theta) - targets, axis=1))

        # A target that is near the fit takes a few plain steps, which are much cheaper.
        plain = replace(problem.options, evaluations=_PLAIN_STEPS, tolerance=1e-6, foreseen=0.0)
        theta = problem.gauss_newton(starts, weights, plain).parameters
        if ((found := misses(theta)) <= _slack(targets)).all():
            return theta, found
        linear = problem.unbounded & self.fit.landscape.guesses.linear
        theta = descend(problem, starts, weights, _STEPS, linear=linear, tolerance=1e-6).parameters
        return theta, misses(theta)


def _slack(targets: Floats) -> Floats:
    return np.asarray(_REPRODUCED * np.linalg.norm(targets, axis=-1))
