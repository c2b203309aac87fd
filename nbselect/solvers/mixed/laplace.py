"""Laplace's approximation to a generalized mixed model's likelihood, with its exact gradient.

    loglik = sum(l) - u'u / 2 - log det H / 2   at the modes, with W = -l'' in H.

A parameter moves log det H through each row's weight, by z'Cz, and again through the modes. One
more solve, of the adjoint system, gives the second for all parameters at once. Where several
predictors have effects, a row's weight and z'Cz are matrices.
"""

from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.families.family import Derivatives
from nbselect.formula.response import Response
from nbselect.linalg.random_effects import pairs
from nbselect.linalg.random_effects.crossproducts import Moments, Pattern, matmul, of_members
from nbselect.solvers.likelihood import Likelihood, projected, restricted
from nbselect.solvers.mixed import variances
from nbselect.solvers.mixed.flatness import Flatness
from nbselect.solvers.mixed.modes import Joint
from nbselect.solvers.mixed.predictors import RandomPredictors
from nbselect.solvers.mixed.problem import OPTIONS, Conditional
from nbselect.solvers.mixed.quadrature import averages
from nbselect.solvers.newton import Evaluation

_LONGEST_SHAPE_STEP = 2.0
_LONGEST_MOVE = 10.0  # Of a logit or a log dispersion, in the average row.
# Modes that are foreseen after a step of less than this, in squared standard errors, are final.
_SHORT_STEP = 2e-4
_FINAL_GAIN = 1e-8
# A part at its limit has no information on its deviations. This much keeps their steps short.
_DAMPING = 1e-2
# A longer search is creeping along a cliff, where some group's mode jumps to another.
_EVALUATIONS_AMONG_CLIFFS = 100
_GAIN_AMONG_CLIFFS = 2e-3  # That may be left then.


class GeneralizedRows:
    def __init__(self, predictors: RandomPredictors, likelihood: Likelihood, start: Floats) -> None:
        """`start` holds any coefficients at which every row has a density."""
        self.predictors = predictors
        self.pattern = pattern = Pattern(predictors.layout)
        self.likelihood = likelihood
        self.followed = likelihood.rank if predictors.is_location else likelihood.size
        """How many of the coefficients a `Conditional` covers."""
        rows = np.ones(likelihood.n)
        columns = (own.matvec(np.eye(own.size)) * rows for own in likelihood.predictors.values())
        self.moments = [
            Moments(predictors.singles, pairs.side_by_side([own] * len(predictors.places)).T)
            for own in columns
        ]
        family = likelihood.family
        in_shapes = not (predictors.is_location or family.has_classes)
        self.has_cliffs = in_shapes or family.is_mixture or family.gives_up_rows
        has_no_units = (predictors.parameter_owners > 0) | family.has_classes
        self.damping = np.diag(_DAMPING * has_no_units * (not predictors.is_location))
        arguments = likelihood.y, likelihood.eta(start[None]), likelihood.shapes(start[None])
        densities = family.logpdf(*arguments)[0]
        self.at_start = float(densities.sum())
        self.constants = densities - family.by_predictor(*arguments).value[0]
        lower, upper, longest = np.full((3, likelihood.size + pattern.layout.parameters), np.inf)
        lower *= -1
        for shape, at in likelihood.constants():
            lower[at], upper[at] = shape.lower, shape.upper
            longest[at] = _LONGEST_SHAPE_STEP + abs(start[at])
        for place in () if predictors.is_location else predictors.places:
            if place or family.has_classes:
                longest[likelihood.spans[place]] = _LONGEST_MOVE * np.sqrt(likelihood.n)
        self.options = OPTIONS
        if family.shapes:
            self.options = replace(OPTIONS, lower=lower, upper=upper, longest_step=longest)
        if self.has_cliffs:
            self.options = replace(
                self.options, evaluations=_EVALUATIONS_AMONG_CLIFFS, good_enough=_GAIN_AMONG_CLIFFS
            )


class GeneralizedProblem:
    """It keeps each member's best modes so far, and how they move, to foresee the next ones."""

    outcomes: Response | None = None
    """One response for each member, in place of the likelihood's, whose constants stay."""

    def __init__(
        self,
        rows: GeneralizedRows,
        counts: Floats,
        nodes: int,
        copies: Floats | None = None,
        free: Floats | None = None,
        spherical: Floats | None = None,
    ) -> None:
        """`free` holds a projection of the parameters for each member."""
        self.options = rows.options
        self._rows = rows
        self._counts = counts.astype(float)
        self._nodes = nodes
        self._copies = copies
        self._free = free
        layout = rows.pattern.layout
        members, size = len(counts), rows.likelihood.size + layout.parameters
        self._best = np.full(members, -np.inf)
        self._at = np.zeros((members, size))
        self._information = np.full((members, size, size), np.nan)
        self._modes = np.zeros((layout.size, members)) + (0 if spherical is None else spherical)
        self._slopes = np.zeros((layout.size, size, members))

    def of(self, members: Ints) -> Self:
        part = copy(self)
        part.outcomes = self.outcomes and self.outcomes.take(members)
        for name in ("_counts", "_free", "_best", "_at", "_information"):
            if (array := getattr(self, name)) is not None:
                setattr(part, name, array[members])
        for name in ("_copies", "_modes", "_slopes"):
            if (array := getattr(self, name)) is not None:
                setattr(part, name, array.take(members, axis=-1))
        return part

    def conditional(self, parameters: Floats) -> Conditional:
        return self._evaluated(parameters, np.arange(len(parameters)))[1]

    def evaluate(self, parameters: Floats, members: Ints) -> Evaluation:
        return self._evaluated(parameters, members)[0]

    def _evaluated(self, parameters: Floats, members: Ints) -> tuple[Evaluation, Conditional]:
        likelihood = self._rows.likelihood
        coefficients = parameters[:, : likelihood.size]
        joint = Joint(
            likelihood.family,
            self.outcomes.take(members) if self.outcomes else likelihood.y,
            self._rows.pattern,
            self._rows.predictors,
            likelihood.eta(coefficients),
            likelihood.shapes(coefficients),
            parameters[:, likelihood.size :],
            self._counts[members],
            None if self._copies is None else of_members(self._copies, members),
        )
        step = parameters - self._at[members]
        slopes = of_members(self._slopes, members)
        modes = self._modes[:, members] + np.einsum("qkm,mk->qm", slopes, step)
        unsettled = ~(
            (projected(self._information[members], step) * step).sum(axis=1) < _SHORT_STEP
        )
        for _ in range(3):
            if len(moved := np.flatnonzero(unsettled)):
                modes[:, moved] = joint.take(moved).modes(modes[:, moved])
            searched = unsettled
            here, fit, slopes, gain = self._at_modes(parameters, joint, modes)
            unsettled = ~(np.abs(gain) <= _FINAL_GAIN) | np.isnan(here.value)
            if not (unsettled := unsettled & ~(searched & np.isnan(modes).any(axis=0))).any():
                break
            modes = np.where(joint.is_concave | ~unsettled, fit.spherical, modes)
        # The corrections for one more step hold only if it is short.
        here.value[~(np.abs(gain) <= _SHORT_STEP)] = np.nan
        self._remember((here.value > self._best[members]) & here.usable, members, here, fit, slopes)
        if self._free is not None:
            free = self._free[members]
            here = Evaluation(
                here.value, projected(free, here.score), restricted(here.information, free)
            )
        return here, fit

    def _remember(
        self, better: Bools, members: Ints, here: Evaluation, fit: Conditional, slopes: Floats
    ) -> None:
        kept = members[better]
        self._best[kept] = here.value[better]
        self._at[kept] = fit.parameters[better]
        self._information[kept] = here.information[better]
        self._modes[:, kept] = fit.spherical[:, better]
        self._slopes[..., kept] = slopes[..., better]

    def _at_modes(
        self, parameters: Floats, joint: Joint, spherical: Floats
    ) -> tuple[Evaluation, Conditional, Floats, Floats]:
        """Also the modes' slopes, and the gain of one more step, for which all is corrected."""
        rows, counts = self._rows, joint.counts
        likelihood, layout, predictors = rows.likelihood, rows.pattern.layout, rows.predictors
        at = joint.y, *joint.at(spherical)
        derivatives, third = joint.family.laplace_derivatives(*at)
        value, first, second = derivatives
        crossed = [predictors.crossed(derivatives, other, counts) for other in range(len(first))]
        weights = crossed[0] if predictors.is_location else predictors.weights(derivatives, counts)
        elimination = joint.eliminated(weights)
        moments = np.hstack([own(each) for own, each in zip(rows.moments, crossed, strict=True)])
        scores = predictors.rmatvec(first, counts)[:, None]
        pull = joint.pull(spherical)[:, None]
        step = elimination.solve(scores, pull)
        gain = (step.effects * scores + step.spherical * pull).sum(axis=(0, 1))
        modes = spherical[:, None] + step.spherical
        extra = (pull[:, 0] * spherical).sum(axis=0) / 2 - elimination.logdet / 2
        direct = layout.outer_sums(step.left_over, modes)
        shares = slope = None
        shift = step.effects
        if self._nodes > 1:
            assert elimination.groups
            inverse_precision = elimination.groups.inverse_precision[0, 0]
            mean = averages(joint, spherical, inverse_precision, derivatives, self._nodes)
            extra += mean.excess
            first, shares, slope = mean.first, mean.shares[None, None], mean.slope[:, None]
            direct = [mean.by_factor.sum(axis=0)[None, None]]
            shift = 0 * shift
        logdets = elimination
        if not joint.is_concave:
            cost, logdets, shares = Flatness.of(elimination, shares)
            extra -= cost / 2
        halves = predictors.covariances(logdets.logdet_by_weights(shares) / 2)
        through_weights = joint.family.trace_slopes(*at, third, predictors.places, halves)
        pushes = predictors.rmatvec(through_weights, counts)[:, None]
        adjoint = elimination.solve(pushes, slope)
        if slope is None:
            extra += gain / 2 + (pushes * step.effects).sum(axis=(0, 1))
        else:
            extra += (pushes * step.effects + slope * step.spherical).sum(axis=(0, 1))
        first = list(map(np.add, first, through_weights))
        fixed = likelihood.summed(Derivatives(value, first, second), counts)
        gradients = [
            own + by_modes + by_factor - logdet / 2
            for own, by_modes, by_factor, logdet in zip(
                direct,
                layout.outer_sums(adjoint.left_over, modes),
                layout.outer_sums(step.left_over, adjoint.spherical),
                logdets.logdet_gradient(shares),
                strict=True,
            )
        ]
        score = fixed.score - np.einsum("qpm,qm->mp", moments, (adjoint.effects + shift)[:, 0])
        solved = elimination.solve(moments)
        response = variances.response(elimination, modes, step.left_over)
        size = likelihood.size
        information = np.zeros((len(parameters), *parameters.shape[1:] * 2))
        absorbed = np.moveaxis(matmul(moments.swapaxes(0, 1), solved.effects), -1, 0)
        information[:, :size, :size] = fixed.information - absorbed
        information[:, size:, size:] = response.information + variances.bend(elimination, gradients)
        information[:, size:, size:] += rows.damping
        loglik = fixed.value + counts @ rows.constants + extra
        followed = rows.followed
        fit = Conditional(
            parameters,
            loglik,
            parameters[:, :size],
            modes[:, 0],
            joint.effects(modes[:, 0]),
            elimination,
            np.ones(len(parameters)),
            solved.effects[:, :followed],
            information[:, :followed, :followed],
            information[:, :size, :size],
        )
        here = Evaluation(loglik, np.hstack([score, layout.free_entries(gradients)]), information)
        return here, fit, np.hstack([-solved.spherical, response.spherical]), gain
