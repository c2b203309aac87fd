"""Generalized linear and lifetime models: any family over a linear predictor."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.phrases import listing
from nbselect.formula.design import Design
from nbselect.formula.response import Response
from nbselect.linalg.basis import Basis
from nbselect.linalg.grams import is_weak, weighted_grams
from nbselect.linalg.holdouts import Holdouts
from nbselect.models.model import Model
from nbselect.models.regression import Regression
from nbselect.models.results.estimates import Coefficients
from nbselect.models.results.refits import HeldOut, Wanted
from nbselect.solvers.chord import worthwhile
from nbselect.solvers.downdating import Mle
from nbselect.solvers.likelihood import Likelihood
from nbselect.solvers.peaks import highest, is_irregular, is_rivalled

# A row whose outcome gets a log probability above this is fitted with certainty.
_CERTAIN = -1e-5
_KEPT_CELLS = 1 << 19
_SHAPE_COST = 50  # In coefficients.


class GeneralizedModel(Regression):
    _uncertain: Basis | None = None
    """Under separation, the basis of the rows that are not fitted with certainty."""
    _kept: Likelihood | None = None
    _other_peaks: Floats | None = None
    """None if there is no sign of any, so that related fits need no start but this one."""

    @property
    def likelihood(self) -> Likelihood:
        kept = self._kept or Likelihood(
            self.family, self.response, self.basis.matrix(), self.design.offset
        )
        # At a million rows, a matrix for every candidate would fill the memory.
        self._kept = kept if kept.matrix.size <= _KEPT_CELLS else None
        return kept

    @cached_property
    def mle(self) -> Mle:
        likelihood = self.likelihood
        there = likelihood.evaluate(self._parameters[None], np.ones((1, self.n), dtype=bool))
        return Mle(
            self.family,
            self.response,
            self.basis,
            self.design.offset,
            likelihood.options,
            self._parameters,
            *there,
        )

    def _fit(self, start: Floats | None = None) -> None:
        likelihood, everyone = self.likelihood, np.ones((1, self.n), dtype=bool)
        parameters, converged = likelihood.solve(everyone, start)
        if is_irregular(likelihood, parameters, everyone)[0]:
            parameters, converged, others = highest(likelihood, everyone, parameters, converged)
            self._other_peaks = others if len(others) else None
        nuisance = likelihood.nuisance(parameters, everyone)
        self._parameters = parameters[0]
        self._adopt(parameters[0, : self.basis.rank], nuisance[0], bool(converged[0]))
        if self.failure:
            return
        self._uncertain = self._separations(likelihood, parameters, nuisance, everyone).get(0)
        if self._uncertain:
            names = np.array(self.design.names)[self._diverging()]
            self.notes.append(
                f"Separation: some outcomes are fitted perfectly, and {listing(names)} "
                f"{'has' if len(names) == 1 else 'have'} no finite estimate."
            )
        if self._shapes_at_limit.any():
            self.notes.append(self.family.limit_note)
        if self.structure and self._shape_is_infinite:
            self.structure = replace(self.structure, runaway="shape")

    def _solve(self, likelihood: Likelihood, weights: Floats) -> tuple[Floats, Bools]:
        """Fits to training sets or resamples, whose highest peak may not be the full data's."""
        fits, converged = likelihood.solve(weights, self.warm_start)
        if (others := self._other_peaks) is not None:
            some = ~converged | is_rivalled(likelihood, fits, weights, others)
            if some.any():
                fits[some], converged[some], _ = highest(
                    likelihood, weights[some], fits[some], converged[some], others
                )
        return fits, converged

    def improved_by(self, smaller: Model, *, nested: bool) -> Self:
        concave = self.traits.unit_dispersion and self.family.link != "cauchit"
        if concave or not (nested and isinstance(smaller, Regression)):
            return self
        shapes = self._parameters[self.basis.rank :]
        if smaller.family.name == self.family.name and isinstance(smaller, GeneralizedModel):
            shapes = smaller._parameters[smaller.basis.rank :]
        again = self._copy()
        again._fit(np.append(self.basis.project(smaller.eta - self.design.offset), shapes))
        return again if again.loglik >= self.loglik else self

    def at_unit_dispersion(self) -> Model | None:
        if self.family.name != "negative_binomial":
            return super().at_unit_dispersion()
        return type(self)(self.design, self.response, self.family.simpler[0], self.basis)

    @property
    def _shapes_at_limit(self) -> Bools:
        shapes = zip(self.family.shapes, self.nuisance, strict=False)
        return np.array(
            [value in (shape.lower, shape.upper) for shape, value in shapes], dtype=bool
        )

    @property
    def _shape_is_infinite(self) -> bool:
        return bool(self.family.ladder and self._shapes_at_limit.any())

    @property
    def warm_start(self) -> Floats | None:
        """A diverging fit is no place to start: it would leak the held-out outcomes."""
        return None if self._uncertain or self._shape_is_infinite else self._parameters

    def _held_out_together(self, holdouts: Holdouts, wanted: Wanted) -> tuple[HeldOut, Bools]:
        count, rank = len(holdouts), self.basis.rank
        parameters, nuisance = (
            np.tile(self._parameters, (count, 1)),
            np.tile(self.nuisance, (count, 1)),
        )
        weak, downdated = self.basis.without(holdouts).weak, np.zeros(count, dtype=bool)
        regular = self.warm_start is not None and not (
            self.family.can_hit_boundary or self._shapes_at_limit.any()
        )
        regular &= self._other_peaks is None
        # Shapes make a gradient nearly as dear as a Hessian, so the steps must be very few.
        needed = rank + (_SHAPE_COST if self.family.shapes and holdouts.rows.shape[1] > 1 else 0)
        if regular and worthwhile(self.n, needed) and count * rank**2 <= 16 * _KEPT_CELLS:
            found, downdated = self.mle.without(holdouts)
            parameters[downdated] = found[downdated]
        converged, loglik = np.ones(count, dtype=bool), np.full(count, np.nan)
        separations: dict[int, Basis] = {}
        revisit = wanted.training_loglik or self.family.has_dispersion
        pending = np.flatnonzero(~weak & (~downdated | revisit))
        likelihood = self.likelihood if len(pending) else None
        for members in self._blocks(pending, self.n + rank**2):
            assert likelihood is not None
            weights, far = holdouts.weights(members), ~downdated[members]
            if far.any():
                fit, converged[members[far]] = self._solve(likelihood, weights[far])
                parameters[members[far]] = fit
                found_in = self._separations(likelihood, fit, fit[:, rank:], weights[far])
                separations |= {int(members[far][at]): basis for at, basis in found_in.items()}
            nuisance[members] = likelihood.nuisance(parameters[members], weights)
            if wanted.training_loglik:
                loglik[members] = likelihood.loglik(parameters[members], nuisance[members], weights)
        if self.family.shapes:
            nuisance = parameters[:, rank:]
        theta = parameters[:, :rank] @ self.basis.rotation.T
        eta = (self.basis.space.held(holdouts) @ theta[..., None])[..., 0] + self.design.offset[
            holdouts.rows
        ]
        result = self.scored(self.response.take(holdouts.rows), eta, nuisance, wanted.densities)
        result.failed, result.loglik = ~converged, np.where(converged, loglik, np.nan)
        for member, uncertain in separations.items():
            _take_limit(result, member, uncertain, self.design.take(holdouts.rows[member]))
        return result, weak

    def score(self, design: Design, y: Response) -> HeldOut:
        single = super().score(design, y)
        if self._uncertain:
            _take_limit(single, 0, self._uncertain, design)
        return single

    def _refit_together(self, counts: Floats, grams: Floats) -> tuple[Floats, Floats, Floats]:
        likelihood = self.likelihood
        fit, converged = self._solve(likelihood, counts)
        nuisance = likelihood.nuisance(fit, counts)
        loglik = np.where(converged, likelihood.loglik(fit, nuisance, counts), np.nan)
        return fit[:, : self.basis.rank], nuisance, loglik

    def _separations(
        self, likelihood: Likelihood, fit: Floats, nuisance: Floats, weights: Floats
    ) -> dict[int, Basis]:
        """Members in which some direction is set only by rows that are fitted with certainty."""
        y = self.response
        if self.family.can_hit_boundary and self.family.link != "log":
            return {}
        if not y.discrete and y.events is None:
            return {}
        certain = self.family.logpdf(y, likelihood.predictor(fit), nuisance) > _CERTAIN * y.weight
        certain &= weights if y.events is None else weights & ~y.events
        suspects = np.flatnonzero(certain.any(axis=1))
        if not len(suspects):
            return {}
        others = weights[suspects] & ~certain[suspects]
        weak = is_weak(weighted_grams(likelihood.matrix, others))
        bases = {
            int(member): Basis.of(self.design.take(np.flatnonzero(rows)).matrix())
            for member, rows in zip(suspects[weak], others[weak], strict=True)
        }
        return {member: basis for member, basis in bases.items() if basis.rank < self.basis.rank}

    def _diverging(self) -> Ints:
        return super()._diverging() if self._uncertain is None else self._left_open(self._uncertain)

    def _diverged(self, theta: Floats, nuisance: Floats, rows: Bools) -> Bools:
        diverged = np.zeros((len(theta), len(self.design.names)), dtype=bool)
        for member, uncertain in self._separations(self.likelihood, theta, nuisance, rows).items():
            diverged[member, self._left_open(uncertain)] = True
        return diverged

    def _left_open(self, uncertain: Basis) -> Ints:
        """The columns, among those that are not aliased, that the uncertain rows leave open."""
        kept = self.basis.kept
        return kept[~Basis.of(self._rows_within(uncertain)[:, kept]).determined_coefficients()]

    def _rows_within(self, uncertain: Basis) -> Floats:
        matrix = self.design.matrix()
        return np.asarray(matrix[uncertain.determines(matrix)])

    def _diverging_directions(self) -> Floats:
        if self._uncertain is None:
            return super()._diverging_directions()
        rows = self.basis.coordinates(self._rows_within(self._uncertain))
        return np.asarray(
            np.linalg.eigh(rows.T @ rows)[1][:, : self.basis.rank - self._uncertain.rank]
        )

    def coefficients(self) -> Coefficients:
        coefficients = super().coefficients()
        root = coefficients.root.copy()
        root[self._diverging()] = np.nan
        return replace(coefficients, root=root)

    @cached_property
    def _root(self) -> Floats:
        return np.asarray(
            self.likelihood.covariance_root(self._parameters[None], self.nuisance[None])[0]
        )


def _take_limit(result: HeldOut, member: int, uncertain: Basis, held: Design) -> None:
    """Where the predictor diverges away from a held-out outcome, its probability is zero."""
    result.separated[member] = True
    if result.log_density is not None:
        densities = result.log_density[member]
        densities[~uncertain.determines(held.matrix()) & (densities < -np.log(2))] = -np.inf
