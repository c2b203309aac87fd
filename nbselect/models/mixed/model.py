"""A regression with random effects or smooths."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.randomness import stream
from nbselect.data.table import Table
from nbselect.families.family import Family, by_row, moved
from nbselect.families.integrated import Integrated
from nbselect.families.jointly import cholesky
from nbselect.formula.design import Design
from nbselect.formula.groupings import UNKNOWN, RandomEffects, lies_within
from nbselect.formula.response import Response
from nbselect.linalg.basis import Basis
from nbselect.linalg.blocks import consecutive
from nbselect.linalg.grams import is_weak, weighted_grams
from nbselect.models.influence import Influence
from nbselect.models.mixed import explained, prediction
from nbselect.models.mixed.components import Components
from nbselect.models.mixed.covariances import Covariance as GroupCovariance
from nbselect.models.mixed.covariances import covariances_of
from nbselect.models.mixed.errors import coefficient_covariance
from nbselect.models.mixed.fit import MixedFit, marginal_of
from nbselect.models.mixed.marginal import GeneralizedMarginal, LinearMarginal
from nbselect.models.mixed.rows import MixedRows
from nbselect.models.model import Cost, Model
from nbselect.models.regression import Regression
from nbselect.models.regression.fit import RegressionFit
from nbselect.models.regression.parts import HeldRows
from nbselect.models.results.covariance import Covariance
from nbselect.models.results.effects import GroupEffects, SmoothCurve, VarianceComponent
from nbselect.models.results.estimates import Coefficients
from nbselect.models.results.linearised import Linearised, as_arguments
from nbselect.models.results.prediction import Prediction, scatter
from nbselect.models.results.refits import Refits
from nbselect.models.results.resamples import Draw, Resamples
from nbselect.models.shapes import Sides, drawn_sides
from nbselect.solvers.mixed.flatness import spike
from nbselect.solvers.solution import Stop

# A fit with more numbers than this takes long enough to be a step of work by itself.
_HEAVY_CELLS = 1 << 19
# Rows times sets that the jackknife refits. Past that it leaves out several groups at a time.
_JACKKNIFE_CELLS = 1 << 23
_FEWEST_SETS = 100
_FLAT_MODE = (
    "Some group's likelihood is nearly flat at its mode, where Laplace's approximation is too "
    "high. Trust a difference of a few units only if cross-validation agrees."
)
_TWO_MODES = (
    " Some group's rows can be explained in two ways, and Laplace's approximation jumps between "
    "them. Simplify the random effects."
)


class Start(NamedTuple):
    """From a related fit, so that no scattered starts are needed."""

    variances: Floats
    covariances: list[GroupCovariance] | None = None
    eta: Floats | None = None
    """The predictor without random effects."""
    shapes: Floats | None = None
    """As the solver has them."""


class MixedModel(Regression):
    """`eta` and `row_nuisance` are at the modes of the effects.

    `nodes` are for quadrature; one is Laplace's method.
    """

    fit: MixedFit

    def __init__(
        self,
        design: Design,
        response: Response,
        family: Family,
        basis: Basis | None = None,
        sides: Sides = (),
        nodes: int = 1,
        start: Start | None = None,
    ) -> None:
        self._nodes = nodes
        self._start = start
        super().__init__(design, response, family, basis, sides)
        self.traits = replace(self.traits, least_squares=False)
        self._cost = Cost.SEPARATE if self.fit.marginal.cells > _HEAVY_CELLS else Cost.BATCHED
        kind = "mixed" if self.groupings else "additive"
        plain = f"{self.description}, {kind} model"
        self.description = f"Linear {kind} model" if family.is_linear else plain

    def _first_fit(self) -> RegressionFit:
        self._joined = design = self.shapes.joined(self.design, self.shapes.sides)
        self._covariances = (self._start and self._start.covariances) or covariances_of(design)
        self.groupings = {term.grouping.name: term.grouping.codes for term in design.random}
        pooled = super()._first_fit()
        marginal = marginal_of(self.parts, design, self.response, pooled, self._covariances)
        self.k += marginal.variance_count
        if self._nodes > 1 and isinstance(marginal, GeneralizedMarginal):
            marginal = marginal.with_nodes(self._nodes)
        starts = None
        if (start := self._start) and len(start.variances) == marginal.layout.parameters:
            fixed = marginal.start
            if len(fixed) and start.eta is not None and start.shapes is not None:
                fixed = np.append(self.basis.project(start.eta - self.design.offset), start.shapes)
            starts = np.append(fixed, start.variances)[None]
        return MixedFit(self.parts, self.response, pooled, marginal, starts)

    def _adopt(self, fit: RegressionFit) -> None:
        assert isinstance(fit, MixedFit)
        predictors, units = fit.marginal.predictors, fit.marginal.units
        self.components = Components(
            self._joined, self.parts, predictors, self._covariances, fit.conditional, units
        )
        super()._adopt(fit)
        if self.failure and fit.marginal.has_cliffs and fit.stop in (Stop.STALLED, Stop.EXHAUSTED):
            self.failure += _TWO_MODES
        assert self.structure
        self.structure = replace(self.structure, random_effects=self.components.blocks())
        if not self.failure:
            limits = [*(fit.separation.notes if fit.separation else ()), *fit.limit_notes]
            limits += [_FLAT_MODE] * bool(spike(fit.conditional.elimination)[0])
            self.notes += dict.fromkeys([*limits, *self.components.singular_notes()])

    def _refitted(self, fit: MixedFit) -> Self:
        twin = self._copy()
        twin._adopt(fit)
        return twin

    def _predictor(self) -> Floats:
        eta, self._at_modes = self.fit.at(self.fit.conditional, self.fit.conditional.effects)
        return np.asarray(eta[0])

    @property
    def row_nuisance(self) -> Floats:
        return self._at_modes

    def _maximum(self) -> float:
        return self.fit.loglik

    @property
    def fixed_eta(self) -> Floats:
        return super()._predictor()

    def training_log_loss(self) -> float:
        """Of rows of known groups, as cross-validation would score them."""
        covariances = self.fit.covariances_of(self.fit.conditional)
        nuisance = self.predictive_family.nuisance(self.row_nuisance, covariances)
        return -float(self.predictive_family.logpdf(self.response, self.eta[None], nuisance).mean())

    @property
    def predictive_family(self) -> Integrated:
        return self.fit.family

    def _like(self, design: Design, sides: Sides, rows: Ints) -> Self:
        return self._drawn(design, sides, Draw(rows))

    def _drawn(self, design: Design, sides: Sides, draw: Draw) -> Self:
        taken, sides = draw.of(design), drawn_sides(sides, draw)
        both = self.shapes.joined(taken, sides), self._joined
        widths = [[len(term.names) for term in own.random] for own in both]
        start = Start(self.fit.variances, self._covariances) if widths[0] == widths[1] else None
        response = self.response.take(draw.rows)
        return type(self)(taken, response, self.family, None, sides, self._nodes, start)

    @property
    def warm_start(self) -> Floats | None:
        return None if self.fit.separation else self.fit.maximum.parameters

    def improved_by(self, smaller: Model, *, nested: bool) -> Self:
        if not (nested and isinstance(smaller, Regression)):
            return self
        own = self.fit.maximum.parameters
        variances = 0 * self.fit.variances
        if isinstance(smaller, MixedModel):
            variances = self.components.variances_like(smaller.components)
        start = np.append(own[: len(own) - len(variances)], variances)
        if len(start) > len(variances):
            start[: self.basis.rank] = self.basis.project(smaller.fixed_eta - self.design.offset)
        alike = smaller.family.nuisance_parameters == self.family.nuisance_parameters
        if alike and self.shapes.vary:
            shapes = self.shapes.started_from(smaller.shapes, smaller.nuisance)
            start[self.basis.rank : -len(variances)] = shapes
        again = self._refitted(self.fit.again(starts=start[None]))
        return again if again.loglik >= self.loglik else self

    def at_unit_dispersion(self) -> Model | None:
        if simpler := self.family.without_overdispersion:
            return MixedModel(self.design, self.response, simpler, self.basis, (), self._nodes)
        return super().at_unit_dispersion()

    # The approximation to the likelihood.

    @property
    def is_approximate(self) -> bool:
        """Effects that only shift a normal mean integrate exactly, whatever its variances."""
        shifts = self.family.link == "identity" and self.fit.marginal.predictors.is_location
        return not (self.family.is_normal and shifts)

    @property
    def has_one_scalar_effect(self) -> bool:
        layout = self.fit.marginal.layout
        return layout.row_width == 1 and not self._joined.smooths

    def gain_with(self, nodes: int) -> float:
        return self.fit.height_with(nodes) - self.loglik

    def with_nodes(self, nodes: int) -> Self:
        assert isinstance(self.fit.marginal, GeneralizedMarginal)
        starts = np.vstack([self.fit.maximum.parameters, self.fit.maximum.rivals])
        marginal = self.fit.marginal.with_nodes(nodes)
        twin = self._refitted(self.fit.again(marginal, None if self.failure else starts))
        twin._nodes = nodes
        return twin

    def by_reml(self) -> Self:
        marginal = self.fit.marginal
        if not isinstance(marginal, LinearMarginal):
            raise NbselectError("REML is only for linear mixed models with a constant variance.")
        twin = self._refitted(
            self.fit.again(
                LinearMarginal(marginal.rows, marginal.predictors, marginal.ties, reml=True)
            )
        )
        # The restricted likelihood depends on the units of the columns; these are lme4's.
        twin.loglik += float(np.linalg.slogdet(self.basis.to_coefficients)[1])
        twin.description += ", by REML"
        return twin

    # Estimates.

    def parameters(self) -> dict[str, float]:
        return super().parameters() | self.components.parameters()

    def group_effects(self) -> dict[str, GroupEffects]:
        return self.components.group_effects()

    def variance_components(self) -> dict[str, VarianceComponent]:
        return self.components.variances()

    def smooths(self) -> list[SmoothCurve]:
        root = self.covariance.root
        return self.components.curves(root[prediction.curve_rows(self.fit, len(root))])

    @property
    def edf(self) -> dict[str, float]:
        return self.components.edf

    def statistics(self) -> dict[str, float]:
        """The shares of variance are those of the location."""
        fit, predictors = self.fit.conditional, self.fit.marginal.predictors
        layout, curve, random = predictors.layout, self.fixed_eta, 0.0
        if predictors.places[0] == 0:
            curve = curve + layout.smooths[: self.n] @ fit.effects[layout.grouped :, 0]
            pairs = zip(layout.effects, fit.elimination.factors, strict=False)
            spreads = (own.values[: self.n] @ factor[..., 0] for own, factor in pairs)
            random = sum(float((spread**2).sum()) for spread in spreads) * fit.scale[0] / self.n
        residual = explained.observation_variance(
            self.family, self.response, self.eta, self.row_nuisance
        )
        fixed = float((curve - self.design.offset).var(ddof=1))
        shares = explained.shares(fixed, float(random), residual)
        own = {"deviance": -2 * self.loglik, "sigma": self.parameters().get("sigma", np.nan)}
        return own | (shares if self.design.random else {"r2": shares["r2_marginal"]})

    def coefficients(self) -> Coefficients:
        own = super().coefficients()
        errors = self.fit.errors if self.clusters is None else None
        if errors is None or errors.slopes is None:
            return own
        to_coordinates = np.zeros((len(own.names), errors.slopes.shape[1]))
        to_coordinates[:, : self.basis.rank] = self.parts.to_coefficients[:, : self.basis.rank]
        root = np.nan_to_num(own.root)

        def satterthwaite(contrasts: Floats) -> Floats:
            return errors.df(contrasts @ to_coordinates, np.square(contrasts @ root).sum(axis=1))

        return replace(own, satterthwaite=satterthwaite)

    @property
    def _residual_df(self) -> float:
        return np.inf

    @cached_property
    def _scale(self) -> float:
        return float(np.sqrt(self.nuisance[0])) if self.family.has_dispersion else 1.0

    def shape_restrictions(self, special: object) -> tuple[Floats, Floats] | None:
        return None

    def _leverage(self, rows: Influence) -> Floats:
        """As in lme4: of the hat matrix that holds the random effects too."""
        if self.fit.marginal.predictors.places[0] != 0:
            return super()._leverage(rows)
        weights = rows.weights / (1 if self.family.is_linear else self._scale**2)
        return np.asarray(np.clip(weights * self._predictor_covariances()[:, 0, 0], 0, 1))

    def _predictor_covariances(self) -> Floats:
        """Of each fitted row's predictors that have effects, shaped (rows, places, places).

        They are over the scale, and as if the variances were known.
        """
        fit, predictors = self.fit.conditional, self.fit.marginal.predictors
        left = -np.array(predictors.matvec(fit.by_coefficients[..., 0]))
        columns = [self.basis.expand(np.eye(self.basis.rank)).T, *self.shapes.fitted.gradients]
        spans = consecutive([own.shape[1] for own in columns])
        for own, place in zip(left, predictors.places, strict=True):
            own[spans[place]] += columns[place].T
        fixed = np.einsum("air,bir->rab", coefficient_covariance(fit) @ left, left)
        random = predictors.covariances(fit.elimination.logdet_by_weights())[:, :, 0]
        return np.asarray(fixed + np.moveaxis(random, -1, 0))

    def _jackknife(self, groups: Ints) -> Covariance:
        groups = groups % max(_JACKKNIFE_CELLS // self.n, _FEWEST_SETS)
        fit, matrix = self.fit, self.basis.matrix()
        here = fit.estimates_of(fit.conditional)
        shifts = []
        for members in fit.marginal.batches(np.arange(groups.max() + 1)):
            counts = (groups != members[:, None]).astype(float)
            grams = weighted_grams(matrix, counts)
            subspaces = None
            if is_weak(grams).any():  # What a group alone determines is left where it is.
                sizes, vectors = np.linalg.eigh(grams)
                subspaces = vectors * (sizes > 1e-9)[:, None] @ vectors.mT
            found = fit.related(counts, subspaces=subspaces)
            moved = fit.estimates_of(found) - here
            if subspaces is not None:
                location = moved[:, : self.basis.rank]
                location[:] = (subspaces @ location[..., None])[..., 0]
            shifts.append(moved[np.isfinite(found.loglik)])
        return Covariance.of_jackknife(
            np.vstack(shifts), self._unknown_directions(self._lone_directions(groups)[0])
        )

    # Predictions.

    def _rows(self, design: Design, sides: Sides, *, new_groups: bool = False) -> MixedRows:
        shapes, design = self.shapes.on(sides, design), self.shapes.joined(design, sides)
        if new_groups:
            design = replace(design, random=tuple(map(_of_new_groups, design.random)))
        return MixedRows(design, shapes, self.basis, self._covariances, self.fit)

    def _new_rows(self, table: Table, *, new_groups: bool = False) -> tuple[MixedRows, Bools]:
        """Those that have what every predictor needs, and which these are."""
        replayed = [own and own.replay(table) for own in (self.design, *self.shapes.sides)]
        complete = np.all([own[1] for own in replayed if own], axis=0)
        design, *sides = (own and _on_rows(own[0], complete[own[1]]) for own in replayed)
        assert design
        return self._rows(design, tuple(sides), new_groups=new_groups), complete

    def _at(self, held: HeldRows) -> tuple[Floats, Floats]:
        rows = self._rows(held.design, held.sides)
        unknown = rows.unknown_variance(self.fit.variances[None], self.fit.conditional.scale)
        return rows.eta, self.fit.family.nuisance(rows.nuisance, rows.known_variance + unknown)

    def _linearised(self, table: Table) -> tuple[Floats, Floats, Bools]:
        rows, complete = self._new_rows(table)
        return rows.eta[0], rows.fixed_gradient, complete

    def linearised(self, table: Table, *, new_groups: bool = False) -> Linearised:
        rows, complete = self._new_rows(table, new_groups=new_groups)
        fit, covariance = self.fit, self.covariance
        arguments = prediction.arguments_of(fit, rows, covariance, self._unit)
        has_df = not covariance.clustered and fit.errors.slopes is not None
        return Linearised(
            self.predictive_family,
            arguments,
            covariance,
            complete,
            self._typical,
            rows.known_variance,
            rows if self.groupings and not new_groups else None,
            fit.errors.df if has_df else None,
        )

    def predict(self, table: Table) -> Prediction:
        return prediction.with_errors(self.linearised(table), self.mean_function)

    def refit(self, counts: Floats) -> Refits:
        return self.refit_to(Resamples((np.arange(self.n),), (counts,)))

    def refit_to(self, resamples: Resamples) -> Refits:
        """The `nuisance` of the result ends with the variances and the smooths' effects."""
        fit = self.fit
        extras = len(fit.variances) + fit.marginal.layout.smooths.shape[1]
        refits = self._blank_refits(len(resamples), extras)
        copied = [
            (at, drawn[:, _owners(own.codes[: self.n], own.count, units)])
            for at, own in enumerate(fit.marginal.layout.effects)
            for units, drawn in zip(resamples.units, resamples.draws, strict=True)
            if lies_within(own.codes[: self.n], units)
        ]
        # Only the leading grouping's levels can stand for several groups each.
        alone = np.full(len(resamples), any(at for at, _ in copied))
        counts = resamples.counts
        for members in [] if alone.any() else fit.marginal.batches(np.arange(len(counts))):
            grams, alone[members] = self._grams(counts[members])
            if len(sound := members[~alone[members]]):
                copies = (
                    np.prod([drawn[sound] for _, drawn in copied], axis=0).T if copied else None
                )
                copies = None if copies is None else np.maximum(copies, 1)
                self._enter(refits, sound, fit.resampled(counts[sound], grams, copies))
        for member in map(int, np.flatnonzero(alone)):
            twin = self._drawn(self.design, self.shapes.sides, resamples.draw(member))
            self._enter_alone(refits, member, twin)
            refits.nuisance[member, -extras:] = twin.fit.estimates_of(twin.fit.conditional)[
                0, -extras:
            ]
        return refits

    def predict_refits(self, table: Table, coefficients: Floats, nuisance: Floats) -> Prediction:
        eta, both = self._refitted_rows(table, coefficients, nuisance)
        family = self.predictive_family
        means = replace(self.mean_function, family=family).at(eta, both)
        return replace(means, sd=family.sd(self._typical, both))

    def _refitted_rows(
        self, table: Table, coefficients: Floats, nuisance: Floats
    ) -> tuple[Floats, Floats]:
        """A known group's effects follow each refit's coefficients, with their error drawn."""
        rows, complete = self._new_rows(table)
        fit, basis, count = self.fit, self.basis, self.family.nuisance_count
        constants, variances, wiggles = np.hsplit(nuisance, [count, count + len(fit.variances)])
        width = len(self.design.names)
        own, others = np.hsplit(coefficients, [width])
        lost = np.isnan(coefficients)
        fitted = self.shapes.to_coefficients @ self.nuisance
        filled = np.where(lost[:, width:], fitted, others)
        own = np.where(lost[:, :width], basis.coefficients(self.theta), own)
        theta = np.linalg.solve(basis.to_coefficients, own[:, basis.kept].T).T
        coordinates = np.hstack([theta, self.shapes.coordinates(filled, constants)])
        followed = len(rows.estimates) - wiggles.shape[1]
        change = np.hstack([coordinates[:, :followed], wiggles]) - rows.estimates
        eta = theta @ rows.fixed_gradient.T + rows.design.offset
        shapes = by_row(self.shapes.of_refits(table, others, constants))
        predictors = [eta, *(shapes[..., complete] if self.shapes.vary else shapes).swapaxes(0, 1)]
        at_modes = [rows.eta, *by_row(rows.nuisance).swapaxes(0, 1)]
        for place, gradient in rows.gradients.items():
            # Adding zero keeps what is undefined so.
            predictors[place] = at_modes[place] + change @ gradient.T + 0 * predictors[place]
        errors = stream("effects").standard_normal((len(fit.family.places), len(eta), 1))
        drawn = (cholesky(rows.known_variance) * errors).sum(axis=1)
        eta, shapes = moved(*as_arguments(predictors), fit.family.places, list(drawn))
        eta[lost[:, :width] @ (rows.design.matrix() != 0).T | ~rows.determined] = np.nan
        scale = constants[:, 0] if self.family.is_linear else np.ones(len(eta))
        both = fit.family.nuisance(shapes, rows.unknown_variance(variances, scale))
        return scatter(eta, complete), scatter(both, complete)


def _on_rows(design: Design, kept: Bools) -> Design:
    return design if kept.all() else design.take(np.flatnonzero(kept))


def _of_new_groups(term: RandomEffects) -> RandomEffects:
    unknown = np.full(len(term.values), UNKNOWN)
    return replace(term, grouping=replace(term.grouping, codes=unknown))


def _owners(codes: Ints, count: int, units: Ints) -> Ints:
    owners = np.zeros(count, dtype=np.intp)
    owners[codes] = units
    return owners
