"""The likelihood of a linear mixed model, with the coefficients and sigma profiled out.

It needs only cross-products. With V = W^-1 + Z Lambda Lambda' Z' and r'V^-1 r the least sum of
squares, -2 loglik = log det H + n log(2 pi r'V^-1 r / n) + n - log det W.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect.linalg.grams import weighted_grams
from nbselect.linalg.random_effects.crossproducts import Crossproducts, Moments, Pattern, matmul
from nbselect.linalg.random_effects.crossproducts import of_members as last_axis
from nbselect.linalg.random_effects.elimination import Elimination, Solved
from nbselect.linalg.random_effects.small import inverse
from nbselect.solvers.likelihood import projected, restricted
from nbselect.solvers.mixed import variances
from nbselect.solvers.mixed.problem import OPTIONS, Conditional
from nbselect.solvers.newton import Evaluation


class LinearRows:
    """An orthonormal design beside the least-squares residuals, which keep more digits than y."""

    def __init__(
        self, pattern: Pattern, matrix: Floats, target: Floats, precision: Floats | None
    ) -> None:
        self.pattern = pattern
        self.precision = np.ones(len(target)) if precision is None else precision
        self.least_squares = (target * self.precision) @ matrix
        self.residuals = target - matrix @ self.least_squares
        self._columns = np.column_stack([matrix, self.residuals])
        self._moments = Moments(pattern.layout, self._columns)

    def problem(self, counts: Floats, copies: Floats | None = None) -> "LinearProblem":
        weights = counts * self.precision
        return LinearProblem(
            self.least_squares,
            self.pattern.crossproducts(weights, copies),
            self._moments(weights),
            np.moveaxis(weighted_grams(self._columns, weights), 0, -1),
            np.array([counts.sum(axis=1), counts @ np.log(self.precision)]),
        )


@dataclass(frozen=True, eq=False)
class LinearProblem:
    """Members are on the last axes, where one serves for all."""

    least_squares: Floats
    crossproducts: Crossproducts
    moments: Floats
    grams: Floats
    totals: Floats
    """n, and log det W."""
    subspaces: Floats | None = None
    """For each member, a projection of the coefficients."""
    free: Floats | None = None
    """A projection of the variance parameters, for each member or one for all."""
    reml: bool = False
    options = OPTIONS

    def of(self, members: Ints) -> Self:
        return replace(
            self,
            crossproducts=self.crossproducts.take(members),
            moments=last_axis(self.moments, members),
            grams=last_axis(self.grams, members),
            totals=last_axis(self.totals, members),
            subspaces=None if self.subspaces is None else self.subspaces[members],
            free=self.free if self.free is None or len(self.free) == 1 else self.free[members],
        )

    def conditional(self, parameters: Floats) -> Conditional:
        return self._profiled(parameters)[0]

    def _profiled(self, theta: Floats) -> tuple[Conditional, Solved, Solved, Floats]:
        """Also the solutions for the design and for the residuals, and (X'V^-1 X)^-1."""
        elimination = Elimination(self.crossproducts, theta)
        solved = elimination.solve(self.moments)
        products = self.grams - matmul(self.moments.swapaxes(0, 1), solved.effects)
        products = np.moveaxis(products, -1, 0)
        information, right = products[:, :-1, :-1], products[:, :-1, -1]
        free = self.subspaces
        covariance, logdet = inverse(
            information.copy() if free is None else restricted(information, free)
        )
        if free is None:
            shift = projected(covariance, right)
        else:
            covariance = free @ covariance @ free
            whole = right + information @ self.least_squares
            shift = projected(covariance, whole) - self.least_squares
        combination = np.hstack([-shift, np.ones((len(theta), 1))])
        rss = (projected(products, combination) * combination).sum(axis=1)
        residual = solved.combined(combination.T[:, None])
        size = self.totals[0] - self.reml * len(self.least_squares)
        variance = rss / size
        deviance = elimination.logdet + size * (np.log(2 * np.pi * variance) + 1) - self.totals[1]
        design = solved.columns(slice(-1))
        conditional = Conditional(
            theta,
            -0.5 * (deviance + logdet if self.reml else deviance),
            np.column_stack([self.least_squares + shift, variance]),
            residual.spherical[:, 0],
            residual.effects[:, 0],
            elimination,
            variance,
            design.effects,
            information,
        )
        return conditional, design, residual, covariance

    def evaluate(self, parameters: Floats, members: Ints) -> Evaluation:
        part = self.of(members)
        fit, design, residual, covariance = part._profiled(parameters)
        elimination = fit.elimination
        layout = elimination.layout
        sums = layout.outer_sums(residual.left_over / fit.scale, residual.spherical)
        if self.reml:
            spread = matmul(design.left_over, np.moveaxis(covariance, 0, -1))
            sums = list(map(np.add, sums, layout.outer_sums(spread, design.spherical)))
        gradients = [a - b / 2 for a, b in zip(sums, elimination.logdet_gradient(), strict=True)]
        response = variances.response(elimination, residual.spherical, residual.left_over)
        # The coefficients and sigma follow the variances, which takes information from those.
        with_design = np.einsum("qpm,qkm->mpk", design.left_over, response.direct)
        with_sigma = np.einsum("qm,qkm->mk", residual.left_over[:, 0], response.direct)
        with_sigma /= np.sqrt(fit.scale * part.totals[0])[:, None]
        lost = (
            with_design.mT @ covariance @ with_design + with_sigma[..., None] * with_sigma[:, None]
        )
        information = (response.information - lost / 2) / fit.scale[:, None, None]
        information += variances.bend(elimination, gradients)
        score = layout.free_entries(gradients)
        if part.free is not None:
            score, information = projected(part.free, score), restricted(information, part.free)
        return Evaluation(fit.loglik, score, information)
