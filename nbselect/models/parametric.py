"""What linear, generalized linear, lifetime and nonlinear fits have in common."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.differences import jacobian
from nbselect.data.table import Table
from nbselect.families.domains import trials_of
from nbselect.families.family import Family, unstack
from nbselect.families.wrappers import PartlyObserved
from nbselect.formula.response import Response
from nbselect.linalg.tolerances import EXACT_FIT
from nbselect.models.dispersion_error import clustered_df, dispersion_df, extended, shape_error
from nbselect.models.influence import Influence, lone_directions
from nbselect.models.means import MeanFunction
from nbselect.models.model import Cost, LikelihoodModel, Model, Traits
from nbselect.models.residuals import quantile_residuals
from nbselect.models.results.covariance import Covariance, hinging
from nbselect.models.results.estimates import Coefficients, Diagnostics
from nbselect.models.results.linearised import STEP, Argument, Linearised, typical_row
from nbselect.models.results.prediction import Prediction, Predictive, VarianceError, scatter
from nbselect.models.results.refits import HeldOut, Refits
from nbselect.models.shapes import ShapeRows, Shapes
from nbselect.models.structure import Structure
from nbselect.solvers.newton import Evaluation, NewtonOptions, maximise

_SHAPE_STEP = 1e-6
# Rows times groups that the jackknife refits. The smaller groups past that get one Newton step.
_JACKKNIFE_CELLS = 1 << 23


class ParametricModel(LikelihoodModel):
    """A family, applied to a predictor `eta` that has coordinates in `basis`."""

    family: Family
    nuisance: Floats
    """The dispersion, or the coordinates of the `shapes`."""
    _cost = Cost.BATCHED

    def __init__(self, response: Response, family: Family) -> None:
        self.response = response
        self.family = family
        self.n = len(response.values)
        self.notes = []
        self.shapes = Shapes(family)
        self.traits = Traits(
            mean=response.events is None,
            least_squares=family.is_normal and family.has_dispersion,
            unit_dispersion=family.assumes_no_overdispersion,
            lifetime=family.is_lifetime,
        )

    def cost(self, *, relearn: bool = False) -> Cost:
        return Cost.SEPARATE if relearn and self._learns else self._cost

    @property
    def _learns(self) -> bool:
        return bool(self.design and self.design.relearn) or self.shapes.learn

    @property
    def row_nuisance(self) -> Floats:
        """As the family takes it: for the fitted rows, and a batch of one."""
        return self.shapes.fitted.values(self.nuisance[None])

    @abstractmethod
    def refit(self, counts: Floats) -> Refits: ...

    @abstractmethod
    def _linearised(self, table: Table) -> tuple[Floats, Floats, Bools]:
        """The predictor of new rows, its gradient in `basis`, and which rows these are."""

    def _conclude(self, converged: bool, reason: str = "The fit did not converge.") -> None:
        """Set `loglik`, or the reason for which there is none."""
        y = self.response
        rank = self.k - self.shapes.size
        self.failure = None
        self.loglik = np.nan
        # A density can grow without limit at a perfect fit; a probability cannot.
        if self.n <= rank and not y.discrete:
            self.failure = f"No residual degrees of freedom: {rank:g} coefficients, {self.n} rows."
        elif self.family.nuisance_count and not y.discrete and self._fits_exactly():
            self.failure = "The model fits the data exactly, so its likelihood is infinite."
        elif not converged:
            self.failure = reason
        elif np.isfinite(loglik := self._maximum()):
            self.loglik = loglik
        else:
            self.failure = "The likelihood is not finite."

    def _fits_exactly(self) -> bool:
        y = self.response
        if y.events is not None and not y.events.any():
            return False
        error = (y.values - self._mean()) * (1 if y.events is None else y.events)
        size = np.abs(y.values).max() or 1.0
        return bool(np.linalg.norm(error / size) <= EXACT_FIT * np.linalg.norm(y.values / size))

    def _mean(self) -> Floats:
        return np.asarray(self.family.mean_of(self.response, self.eta[None], self.row_nuisance)[0])

    def _maximum(self) -> float:
        return float(self.family.logpdf(self.response, self.eta[None], self.row_nuisance).sum())

    @property
    def predictive_family(self) -> Family:
        """That of a row whose outcome the fit has not seen."""
        return self.family

    def scored(self, y: Response, eta: Floats, nuisance: Floats, densities: bool) -> HeldOut:
        family = self.predictive_family
        log_density = None
        if densities:
            log_density = family.logpdf(y, eta, nuisance)
            # A mean outside the family's range gives the observation no probability.
            log_density[np.isnan(log_density)] = -np.inf
        mean = family.mean_of(y, eta, nuisance)
        if not np.isfinite(mean.sum()):
            # An undefined prediction counts against the model, as one that is infinitely wrong.
            mean = np.where(np.isnan(mean), np.inf, mean)
        return HeldOut(mean, log_density, family.sd(y, nuisance))

    def fitted(self) -> Prediction:
        nuisance = self.row_nuisance
        sd = self.family.sd(self.response, nuisance)
        distribution = Predictive(self.family, self.eta, nuisance[0])
        return Prediction(self._mean(), sd=None if sd is None else sd[0], distribution=distribution)

    def predict(self, table: Table) -> Prediction:
        return self._predicted(*self._linearised(table), self.covariance, table)

    def _predicted(
        self, eta: Floats, gradient: Floats, complete: Bools, covariance: Covariance, table: Table
    ) -> Prediction:
        shapes = self.shapes.of_table(table)
        eta = np.where(shapes.take(complete).known, eta, np.nan)
        coordinates, rank = self.nuisance[None], self.basis.rank
        batch = self.mean_function.with_errors(
            eta[None], gradient, coordinates, covariance, complete, rank, shapes
        )
        assert batch.se is not None
        nuisance = shapes.values(coordinates)
        sd = self.new_sd(nuisance)
        return replace(
            batch,
            mean=batch.mean[0],
            se=batch.se[0],
            impossible=np.asarray(batch.impossible)[0],
            sd=None if sd is None else sd[0],
            distribution=Predictive(self.family, scatter(eta, complete), nuisance[0]),
            variance_error=None if sd is None else self._variance_error(shapes),
        )

    def linearised(self, table: Table, *, new_groups: bool = False) -> Linearised:
        eta, gradient, complete = self._linearised(table)
        shapes = self.shapes.of_table(table).take(complete)
        eta = np.where(shapes.known, eta, np.nan)[None]
        nuisance, covariance = self.nuisance[None], self.whole_covariance
        rank = int(self.k - self.shapes.size)
        return self.linearised_at(eta, gradient, nuisance, shapes, covariance, complete, rank)

    def linearised_at(
        self,
        eta: Floats,
        gradient: Floats,
        nuisance: Floats,
        shapes: ShapeRows,
        covariance: Covariance,
        complete: Bools,
        ranks: Ints | int,
    ) -> Linearised:
        """Under a batch of fits in its basis. The `covariance` covers any dispersion."""
        family, rank = fully_observed(self.family), gradient.shape[1]
        arguments = [Argument.location(family, eta, gradient, slice(rank), self._unit)]
        values = unstack(shapes.values(nuisance))
        for index, (value, own) in enumerate(zip(values, shapes.gradients, strict=True)):
            first = rank + shapes.spans[index].start
            arguments.append(Argument.nuisance(family, index, value, own, first))
        correction = (
            np.reshape(self.n / (self.n - ranks), (-1, 1)) if family.has_dispersion else 1.0
        )
        return Linearised(
            family, arguments, covariance, complete, self._typical, variance_correction=correction
        )

    @cached_property
    def _unit(self) -> float:
        return float(np.abs(self.response.values - self.eta).mean())

    @cached_property
    def _typical(self) -> Response:
        return typical_row(self.response)

    def clustered(self, groups: Ints | None) -> Self:
        twin = super().clustered(groups)
        for name in ("whole_covariance", "_dispersion_df") if twin is not self else ():
            vars(twin).pop(name, None)
        return twin

    @cached_property
    def whole_covariance(self) -> Covariance:
        """With a GLM's dispersion or shape, which `covariance` leaves out."""
        return self._with_nuisance(self.covariance, self.basis.rank)

    @property
    def nuisance_root(self) -> Floats:
        return self.whole_covariance.root[self.basis.rank :]

    def _with_nuisance(self, covariance: Covariance, rank: int) -> Covariance:
        if len(covariance.root) >= rank + self.shapes.size:
            return covariance
        if self.family.has_dispersion:
            return extended(covariance, self.nuisance * np.sqrt(2 / self._dispersion_df))
        se = shape_error(self.family, self.response, self.eta, self.nuisance)
        return extended(covariance, np.array([se]))

    @cached_property
    def _dispersion_df(self) -> Floats:
        rank = int(self.n - self._residual_df)
        df = dispersion_df(self.family, self.response, self.nuisance, rank)
        if self.clusters is None:
            return df
        robust = clustered_df(self.family, self.response, self.eta, self.nuisance, self.clusters)
        return np.minimum(df, robust)

    @cached_property
    def mean_function(self) -> MeanFunction:
        return MeanFunction(self.family, self.response, self.eta)

    def new_sd(self, nuisance: Floats) -> Floats | None:
        """New rows come without weights, so they get the average variance."""
        return self.family.sd(self._typical, nuisance) if self.family.is_normal else None

    def statistics(self) -> dict[str, float]:
        """As R's `summary` gives them. A GLM's `r2` is the share of the deviance explained."""
        y, family = self.response, self.family
        if not family.is_glm:
            return {"deviance": -2 * self.loglik}
        deviance = family.deviance(y, self.eta[None], self.row_nuisance)
        if not self.traits.least_squares:
            return {"deviance": deviance, "r2": 1 - deviance / self._null_deviance()}
        target = y.values - (self.design.offset if self.design and family.is_linear else 0)
        centred = self.design is None or self.basis.holds(np.ones(self.n), 1e-8)
        centre = np.average(target, weights=y.weights) if centred else 0
        unexplained = deviance / np.sum(y.weight * (target - centre) ** 2)
        adjusted = unexplained * (self.n - centred) / self._residual_df
        shares = {"r2": float(1 - unexplained), "adj_r2": float(1 - adjusted)}
        return {"deviance": deviance, "sigma": self._scale} | shares

    def _null_deviance(self) -> float:
        """Of the offset and a constant, as in R."""
        y, family, nuisance = self.response, self.family, self.row_nuisance
        offset = self.design.offset if self.design else np.zeros(self.n)
        if not self.basis.holds(np.ones(self.n), 1e-8):
            return family.deviance(y, offset[None], nuisance)
        mean = np.average(y.values, weights=y.weight * trials_of(y) * np.ones(self.n))
        level = np.full((1, 1), family.link_function.predictor(mean) - offset.mean())

        def objective(at: Floats, _: Ints) -> Evaluation:
            value, first, second = family.by_predictor(y, at + offset, nuisance)
            sums = (part.sum(axis=1) for part in (value, first[0][..., None], -second[0][0]))
            value, score, information = sums
            return Evaluation(value, score, information[:, None, None])

        if offset.any():
            level = maximise(objective, level, NewtonOptions()).parameters
        return family.deviance(y, level + offset, nuisance)

    def parameters(self) -> dict[str, float]:
        return self.shapes.named(self.nuisance)

    def parameters_of(self, nuisance: Floats) -> dict[str, Floats]:
        each = [self.family.named(own[: self.family.nuisance_count]) for own in nuisance]
        return {
            name: np.array([own[name] for own in each]) for name in self.shapes.named(self.nuisance)
        }

    def parameter_estimates(self) -> Coefficients:
        if self.is_mixed:
            return super().parameter_estimates()

        def values(coordinates: Floats) -> Floats:
            return np.array(list(self.shapes.named(coordinates).values()))

        named = self.shapes.named(self.nuisance)
        step = STEP * self.nuisance if self.family.has_dispersion else STEP
        slopes = jacobian(values, self.nuisance, step)
        root = slopes.reshape(len(named), self.shapes.size) @ self.nuisance_root
        return Coefficients(list(named), values(self.nuisance), root)

    def shape_restrictions(self, special: Structure) -> tuple[Floats, Floats] | None:
        assert self.structure
        if special.family == self.structure.family:
            return self._slope_restrictions(special)
        case = self.structure.special_cases.get(special.family)
        # A dispersion that is found after the coefficients has no covariance with them.
        if not (case and (restriction := case.restriction)) or len(self._root) == self.basis.rank:
            return None
        if self.shapes.vary:
            return None

        def gaps(shapes: Floats) -> Floats:
            return np.array(restriction(self.family.named(shapes)))

        return gaps(self.nuisance), jacobian(gaps, self.nuisance, _SHAPE_STEP)

    def _slope_restrictions(self, special: Structure) -> tuple[Floats, Floats]:
        """The directions of its shapes' predictors in which a smaller model cannot move."""
        assert self.structure
        gaps, gradients = [np.zeros(0)], [np.zeros((0, len(self._root) - self.basis.rank))]
        for (name, own), span in zip(self.structure.shapes.items(), self.shapes.spans, strict=True):
            if own:
                theirs = special.shapes.get(name)
                free = theirs.basis.matrix().T if theirs else np.ones((1, self.n))
                fixed = np.linalg.svd(own.basis.project(free))[2][len(free) :]
                shift = own.basis.project(own.offset - (theirs.offset if theirs else 0))
                gaps.append(fixed @ (self.nuisance[span] + shift))
                gradients.append(fixed @ np.eye(self.shapes.size)[span])
        return np.concatenate(gaps), np.vstack(gradients)

    def at_unit_dispersion(self) -> Model | None:
        y = self.response
        # 0/1 outcomes cannot vary more than their mean says.
        can_show = self.family.mean_range[1] > 1 or y.trials is not None
        return self if self.traits.unit_dispersion and can_show else None

    def pearson_chi_square(self) -> float:
        assert self._pearson is not None
        return float(self._pearson[0] @ self._pearson[0])

    @property
    def _pearson(self) -> tuple[Floats, Floats] | None:
        both = self.family.pearson(self.response, self.eta[None], self.row_nuisance)
        return None if both is None else (both[0][0], both[1][0])

    @property
    def _residual_df(self) -> float:
        return self.n - self.basis.rank if self.family.has_dispersion else np.inf

    @cached_property
    def _scale(self) -> float:
        """As in R's `summary`, standard errors use Pearson's dispersion."""
        if not self.family.has_dispersion:
            return 1.0
        return float(np.sqrt(self.pearson_chi_square() / self._residual_df))

    @property
    def dispersion(self) -> float:
        """That of its standard errors."""
        return self._scale**2

    @cached_property
    def _root(self) -> Floats:
        """A root of the covariance of the coordinates, then of any shapes."""
        return self._scale * np.eye(self.basis.rank)

    def _model_based_covariance(self) -> Covariance:
        return Covariance(self._root, self._residual_df)

    def _jackknife(self, groups: Ints) -> Covariance:
        shifts = self._influence().deletion_steps(groups, self._root / self._scale)
        lone, owners = self._lone_directions(groups)
        if self._cost is not Cost.CLOSED_FORM:
            largest = np.argsort(-np.bincount(groups), kind="stable")
            members = largest[~np.isin(largest, owners)][: _JACKKNIFE_CELLS // self.n]
            if len(members):
                refitted = self._refitted_shifts((groups != members[:, None]).astype(float))
                sound = np.isfinite(refitted).all(axis=1)
                shifts[members[sound]] = refitted[sound, : shifts.shape[1]]
        return Covariance.of_jackknife(shifts, self._unknown_directions(lone))

    def _unknown_directions(self, lone: Floats) -> Floats:
        return _side_by_side([lone, self._diverging_directions()])

    def _lone_directions(self, groups: Ints) -> tuple[Floats, Ints]:
        """Of the first parameters: what one group alone determines, and that group."""
        lone, owners = lone_directions(self.basis.matrix(), groups)
        for basis, span in zip(self.shapes.bases, self.shapes.spans, strict=True):
            if basis:
                own, theirs = lone_directions(basis.matrix(), groups)
                lone = _side_by_side(
                    [lone, np.pad(own, [(self.basis.rank + span.start, 0), (0, 0)])]
                )
                owners = np.append(owners, theirs)
        return lone, owners

    def _refitted_shifts(self, counts: Floats) -> Floats:
        """How the coordinates and `nuisance` move; NaN where a refit fails or diverges."""
        refits = self.refit(counts)
        basis = self.basis
        moved = (refits.coefficients - self._estimates)[:, basis.kept]
        coordinates = np.linalg.solve(basis.to_coefficients, moved.T).T
        others = refits.coefficients[:, len(basis.norms) :]
        nuisance = self.shapes.coordinates(others, refits.nuisance)
        shifts = np.hstack([coordinates, nuisance - self.nuisance])
        # A shape that is at its limit already, as with no inflation, is no reason to doubt a refit.
        settled = [at for at in self._diverging_columns() if at >= len(basis.norms)]
        diverged = np.delete(refits.diverged, np.array(settled, dtype=np.intp), axis=1)
        shifts[np.isnan(refits.loglik) | diverged.any(axis=1)] = np.nan
        return shifts

    @property
    @abstractmethod
    def _estimates(self) -> Floats:
        """The coefficients, as `refit` gives them."""

    @property
    def _to_coefficients(self) -> Floats:
        """The gradient of each coefficient by the first parameters."""
        return self.basis.coefficients(np.eye(self.basis.rank)).T

    def _diverging_columns(self) -> Ints:
        return np.zeros(0, dtype=np.intp)

    def _diverging_directions(self) -> Floats:
        """As columns: directions of the first parameters that have no finite estimate."""
        return np.zeros((self.basis.rank, 0))

    def _variance_error(self, shapes: ShapeRows) -> VarianceError:
        if not self.family.has_dispersion:
            # The shape is log(sd), whose variance under a chi-square is 1 / (2 df).
            root = shapes.gradients[0] @ self.covariance.root[self.basis.rank :]
            return VarianceError(0.5 / (root * root).sum(axis=1))
        return VarianceError(float(self._dispersion_df[0]), self.n / self._residual_df)

    def hinges_on_one(self, units: Ints, table: Table | None = None) -> Bools | bool:
        lone = self._lone_directions(units)[0]
        if not lone.size:
            return False
        if table is None:
            gradient = self._to_coefficients
            return hinging(gradient, _padded(lone, gradient.shape[1]))
        eta, gradient, complete = self._linearised(table)
        if self.family.mean_uses_shapes:
            shapes = self.shapes.of_table(table).take(complete)
            gradient = self.mean_function.gradient(
                eta[None], gradient, self.nuisance[None], shapes
            )[0]
        width = max(len(lone), gradient.shape[1])
        hinges = hinging(_padded(gradient.T, width).T, _padded(lone, width))
        return np.asarray(scatter(hinges, complete) == 1)

    def _influence(self) -> Influence:
        """From Pearson residuals and Fisher weights, or for lifetimes their observed forms."""
        pearson = self._pearson
        if pearson and self.family.is_glm:
            return Influence(self.basis, *pearson)
        _, first, second = self.family.derivatives(self.response, self.eta[None], self.row_nuisance)
        weights = pearson[1] if pearson else np.maximum(-second[0][0][0], 1e-300)
        pairs = zip(first[1:], self.shapes.fitted.gradients, strict=False)
        by_shape = [scores[0] * column for scores, gradient in pairs for column in gradient.T]
        return Influence(self.basis, first[0][0] / np.sqrt(weights), weights, by_shape)

    def diagnostics(self) -> Diagnostics:
        rows = self._influence()
        leverage = self._leverage(rows)
        room = np.where(leverage < 1 - 1e-9, 1 - leverage, np.nan)
        pearson = self._pearson
        if self.family.is_normal and pearson:
            residuals = self.response.values - self._mean()
            kind = "Residual"
            standardized = pearson[0] / (self._scale * np.sqrt(room))
        else:
            residuals = standardized = quantile_residuals(self.response, self._cdf)
            kind = "Quantile residual"
        scaled = rows.residuals / self._scale
        # The trace of the hat matrix is the rank, unless that holds random effects too.
        influence = scaled**2 * leverage / (max(np.nansum(leverage), 1) * room**2)
        predictor = None if pearson else self.eta
        return Diagnostics(residuals, standardized, kind, leverage, influence, predictor)

    def _leverage(self, rows: Influence) -> Floats:
        return rows.leverage()

    def _cdf(self, y: Response) -> Floats:
        return np.asarray(self.family.cdf(y, self.eta[None], self.row_nuisance)[0])


def fully_observed(family: Family) -> Family:
    return fully_observed(family.base) if isinstance(family, PartlyObserved) else family


def _padded(directions: Floats, size: int) -> Floats:
    """Directions of the first parameters, as those of `size` parameters."""
    return np.pad(directions, [(0, size - len(directions)), (0, 0)])


def _side_by_side(directions: list[Floats]) -> Floats:
    return np.hstack([_padded(part, max(map(len, directions))) for part in directions])
