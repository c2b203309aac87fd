"""Draw responses from a fit, and fit a model to a whole batch of them."""

from dataclasses import replace

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect.families.family import by_row
from nbselect.formula.response import Response
from nbselect.models.candidates.specifications import Distribution
from nbselect.models.mixed.marginal import GeneralizedMarginal, LinearMarginal
from nbselect.models.mixed.model import MixedModel
from nbselect.models.model import Model
from nbselect.models.nonlinear import NonlinearModel
from nbselect.models.parametric import ParametricModel
from nbselect.models.regression import Regression
from nbselect.models.regression.least_squares import normal_loglik
from nbselect.models.regression.maximum_likelihood import MaximumLikelihood
from nbselect.solvers.climbing import options_for
from nbselect.solvers.curves.responses import least_errors
from nbselect.solvers.mixed.laplace import GeneralizedProblem
from nbselect.solvers.mixed.linear import LinearProblem
from nbselect.solvers.newton import Evaluation, maximise

_BATCH_CELLS = 1 << 16


def batch_size(model: Model) -> int:
    if isinstance(model, MixedModel):
        return model.fit.marginal.batch_size
    n = len(model.response.values)
    return int(max(_BATCH_CELLS // n, min(16, 64 * _BATCH_CELLS // n), 1))


def draw(model: Model, count: int, random: np.random.Generator) -> Floats:
    """Shaped (count, rows), before any censoring. Groups get new effects; a smooth stays."""
    assert isinstance(model, ParametricModel)
    eta = np.broadcast_to(model.eta, (count, model.n))
    if isinstance(model, MixedModel):
        fit = model.fit.conditional
        layout = fit.elimination.layout
        spherical = random.standard_normal((layout.size, count, 1)) * np.sqrt(fit.scale)
        effects = layout.scaled(fit.elimination.factors, spherical)[..., 0]
        effects[layout.grouped :] = fit.effects[layout.grouped :]
        return model.family.sample(model.response, *model.fit.at(fit, effects), random)
    return model.family.sample(model.response, eta, model.row_nuisance, random)


def as_batch(y: Response, values: Floats) -> Response:
    """The same rows with other values, so that `take` picks members of the batch."""
    arrays = {name: getattr(y, name) for name in ("trials", "events", "weights", "entry")}
    wide = {k: np.broadcast_to(v, values.shape) for k, v in arrays.items() if v is not None}
    zeros = not y.discrete and bool((values == 0).any())
    return replace(y, values=values, mass_at_zero=y.mass_at_zero or zeros, **wide)  # type: ignore[arg-type]


def maxima(model: Model, y: Response, near: Floats | None) -> Floats:
    """The log-likelihood of each member's fit; NaN if it fails.

    `near` are their true means, if the model has those at parameters that are identified.
    """
    if isinstance(model, NonlinearModel):
        return _of_curves(model, y, near)
    assert isinstance(model, Regression)
    if isinstance(model, MixedModel):
        found = _of_mixed(model, y)
    elif isinstance(model.fit, MaximumLikelihood):
        found = _of_family(model.fit, y)
    else:
        targets = y.values - model.design.offset
        errors = targets - model.basis.expand(model.basis.project(targets))
        found = _normal(model, errors)
    for member in np.flatnonzero(~np.isfinite(found)):
        found[member] = carefully(model, y.take(member))
    return found


def carefully(model: Model, y: Response) -> float:
    """One response's, by the search that the data itself got."""
    try:
        if isinstance(model, NonlinearModel):
            bounds = model.problem.lower, model.problem.upper
            return NonlinearModel(model.curve, y, model.start, *bounds).loglik
        assert isinstance(model, Regression)
        marginal = model.fit.marginal if isinstance(model, MixedModel) else None
        nodes = marginal.nodes if isinstance(marginal, GeneralizedMarginal) else 1
        distribution = Distribution(y, model.family, model.shapes.sides, nodes)
        return distribution.fit(model.design, model.basis).loglik
    except NbselectError:
        return np.nan


def _normal(model: ParametricModel, errors: Floats) -> Floats:
    weights = np.broadcast_to(model.response.weight, model.n)
    return normal_loglik((errors * errors) @ weights, model.n, np.log(weights).sum())


def _of_curves(model: NonlinearModel, y: Response, near: Floats | None) -> Floats:
    weights = model.fit.weights
    if near is None or model.landscape.rugged:
        rss = least_errors(model.landscape.guesses, y.values, weights, model.theta[None])
        return normal_loglik(rss, model.n, np.log(weights).sum())
    starts = np.tile(model.closest_to(near), (len(y.values), 1))
    found = replace(model.problem, y=y.values).solve(
        starts, np.broadcast_to(weights, y.values.shape)
    )
    return _normal(model, y.values - model.curve.values(found.parameters))


def _of_family(fit: MaximumLikelihood, y: Response) -> Floats:
    likelihood = replace(fit.likelihood(), y=y, repeats=None)
    everyone = np.ones(y.values.shape, dtype=bool)

    def objective(parameters: Floats, members: Ints) -> Evaluation:
        own = y if len(members) == len(everyone) else y.take(members)
        at = likelihood.eta(parameters), likelihood.shapes(parameters)
        return likelihood.summed(likelihood.family.derivatives(own, *at), everyone[members])

    start = np.tile(_sound_start(fit), (len(everyone), 1))
    found = maximise(objective, start, options_for(likelihood))
    nuisance = likelihood.nuisance(found.parameters, everyone)
    return np.where(
        found.converged, likelihood.loglik(found.parameters, nuisance, everyone), np.nan
    )


def _sound_start(fit: MaximumLikelihood) -> Floats:
    """From a limit, the likelihood is too flat to find the way back."""
    if fit.warm_start is not None:
        return fit.warm_start
    likelihood = fit.likelihood()
    rough = likelihood.location.without_offset(likelihood.family.rough_predictor(likelihood.y))
    theta = likelihood.location.least_squares(np.full((1, likelihood.n), rough.mean()))
    shapes = by_row(likelihood.shapes(fit.parameters[None])).mean(axis=2)
    return np.asarray(likelihood.with_shapes(theta, np.clip(shapes, -2, 2))[0])


def _of_mixed(model: MixedModel, y: Response) -> Floats:
    fit, count = model.fit, len(y.values)
    marginal = fit.marginal
    start = fit.maximum.parameters
    starts = [np.tile(marginal.afresh(start) if fit.separation else start, (count, 1))]
    if isinstance(marginal, LinearMarginal):
        return marginal.related(_linear_problem(model, marginal, y), starts).loglik
    assert isinstance(marginal, GeneralizedMarginal)
    rows, likelihood = marginal.rows, marginal.likelihood
    problem = GeneralizedProblem(rows, np.ones(y.values.shape), marginal.nodes)
    problem.outcomes = y
    at = (
        y,
        likelihood.eta(starts[0][:, : likelihood.size]),
        likelihood.shapes(starts[0][:, : likelihood.size]),
    )
    constants = likelihood.family.logpdf(*at) - likelihood.family.by_predictor(*at).value
    loglik = marginal.related(problem, starts).loglik
    return np.asarray(loglik + constants.sum(axis=1) - rows.constants.sum())


def _linear_problem(model: MixedModel, marginal: LinearMarginal, y: Response) -> LinearProblem:
    """Only the cross-products that hold the response change."""
    whole = marginal.problem(marginal.everyone)
    assert isinstance(whole, LinearProblem)
    residuals = y.values - model.design.offset - model.basis.expand(whole.least_squares)
    weighted = residuals * marginal.rows.precision
    moments, grams = (np.repeat(each, len(residuals), -1) for each in (whole.moments, whole.grams))
    moments[:, -1] = marginal.layout.rmatvec(weighted)
    grams[:-1, -1] = grams[-1, :-1] = model.basis.project(residuals).T
    grams[-1, -1] = (weighted * residuals).sum(axis=1)
    return replace(whole, moments=moments, grams=grams)
