"""The conditional modes of the effects under a family, by Newton's method with step halving."""

from dataclasses import dataclass, replace

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect.families.family import Family, total
from nbselect.formula.response import Response
from nbselect.linalg.random_effects.crossproducts import Pattern, of_members
from nbselect.linalg.random_effects.elimination import Elimination
from nbselect.solvers.mixed.predictors import RandomPredictors

_STEPS = 80
_SHORTEST_STEP = 1e-9
_LONGEST_STEP = 2.0  # In the effects' own standard deviations.
# The step that gains less than this is the last; it leaves about the square.
_LAST_GAIN = 1e-5


@dataclass(frozen=True, eq=False)
class Joint:
    """The log density of the data and of u, at given parameters. Vectors are (effects, members)."""

    family: Family
    y: Response
    pattern: Pattern
    predictors: RandomPredictors
    fixed: Floats
    shapes: Floats
    """The family's arguments without the effects."""
    theta: Floats
    counts: Floats
    copies: Floats | None

    def take(self, members: Ints) -> "Joint":
        if len(members) == len(self.theta):
            return self
        return replace(
            self,
            y=self.y if self.y.values.ndim == 1 else self.y.take(members),
            fixed=self.fixed[members],
            shapes=self.shapes[members],
            theta=self.theta[members],
            counts=self.counts[members],
            copies=None if self.copies is None else of_members(self.copies, members),
        )

    def effects(self, spherical: Floats) -> Floats:
        layout = self.pattern.layout
        return layout.scaled(layout.factors(self.theta), spherical[:, None])[:, 0]

    def at(self, spherical: Floats) -> tuple[Floats, Floats]:
        return self.predictors.at(self.fixed, self.shapes, self.effects(spherical))

    def pull(self, spherical: Floats) -> Floats:
        """The prior's gradient."""
        pull = -spherical
        if self.copies is not None:
            self.pattern.layout.slots[0].of(pull)[:] *= self.copies
        return pull

    def eliminated(self, weights: Floats) -> Elimination:
        return Elimination(self.pattern.crossproducts(weights, self.copies), self.theta)

    @property
    def is_concave(self) -> bool:
        family = self.family
        # Of several predictors, only classes' logits are concave together.
        together = self.predictors.is_location or family.has_classes
        return family.is_concave and not family.is_mixture and together

    def newton(self, spherical: Floats) -> tuple[Floats, Floats, Floats]:
        """The value, the step, and twice the gain that it predicts."""
        family, predictors = self.family, self.predictors
        differentiate = family.by_predictor if predictors.is_location else family.derivatives
        derivatives = differentiate(self.y, *self.at(spherical))
        value, first, _ = derivatives
        pull = self.pull(spherical)
        weights = predictors.weights(derivatives, self.counts)
        elimination = self.eliminated(weights)
        is_bent = np.zeros(len(value), dtype=bool)
        if not self.is_concave and (is_bent := np.isnan(elimination.logdet)).any():
            safe = predictors.safe_weights(derivatives, self.counts)
            if elimination.groups:
                # The other levels keep Newton's speed.
                codes = self.pattern.layout.effects[0].codes
                weights = np.where(np.isnan(elimination.groups.logdets).T[:, codes], safe, weights)
                elimination = self.eliminated(weights)
            if (still := np.isnan(elimination.logdet)).any():
                elimination = self.eliminated(np.where(still[:, None], safe, weights))
        moments = predictors.rmatvec(first, self.counts)
        effects, step, _ = (
            each[:, 0] for each in elimination.solve(moments[:, None], pull[:, None])
        )
        gain = (effects * moments + step * pull).sum(axis=0)
        if not self.is_concave:
            # A nearly flat level would leap, and a saddle is no place to stop.
            step /= np.maximum(np.abs(step).max(axis=0) / _LONGEST_STEP, 1)
            gain = np.where(is_bent, np.maximum(gain, _LAST_GAIN), gain)
        return total(value, self.counts) + (pull * spherical).sum(axis=0) / 2, step, gain

    def modes(self, start: Floats) -> Floats:
        """NaN for a member whose search fails."""
        found = np.full(start.shape, np.nan)
        members = np.arange(start.shape[1])
        joint = self
        base, step = np.zeros(start.shape), start.copy()
        best, length = np.full(len(members), -np.inf), np.ones(len(members))
        for _ in range(_STEPS):
            trial = base + length * step
            value, onward, gain = joint.newton(trial)
            better = (value >= best - 1e-11 * np.abs(value) - 1e-9) & np.isfinite(value + gain)
            base, step = np.where(better, trial, base), np.where(better, onward, step)
            best, length = np.where(better, value, best), np.where(better, 1, length / 4)
            done = better & (gain < (_LAST_GAIN if self.is_concave else _LAST_GAIN / 100))
            found[:, members[done]] = (base + step)[:, done]
            going = np.flatnonzero(~done & (length > _SHORTEST_STEP))
            if not len(going):
                break
            joint = joint.take(going)
            members, best, length = members[going], best[going], length[going]
            base, step = base[:, going], step[:, going]
        return found
