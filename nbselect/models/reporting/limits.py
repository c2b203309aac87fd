"""Confidence limits of one fit's coefficients, as R's `confint` gives them."""

from typing import NamedTuple

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.batching import batches
from nbselect._utils.progress import Task
from nbselect.formula.parts import is_intercept
from nbselect.models.model import Model, clusters_of
from nbselect.models.nonlinear import NonlinearModel
from nbselect.models.regression import Regression
from nbselect.models.regression.maximum_likelihood import MaximumLikelihood
from nbselect.models.reporting.dropped_terms import has_wide_term
from nbselect.models.results.estimates import Coefficients
from nbselect.solvers.climbing import options_for
from nbselect.solvers.newton import Evaluation
from nbselect.solvers.profiles import Profile


class _Profiled(NamedTuple):
    profile: Profile
    functions: Floats
    """Each coefficient's gradient by the parameters. A row of zeros keeps its Wald limits."""
    root: Floats
    """Of the parameters' covariance."""
    cutoff: float
    lower: Floats | float = -np.inf
    upper: Floats | float = np.inf
    """Of the coefficients."""


def wald_limits(own: Coefficients, level: float) -> Floats:
    """Shaped (coefficients, 2)."""
    se = own.se
    df = own.satterthwaite(np.eye(len(se))) if own.satterthwaite else own.df
    reach = se * special.stdtrit(df, (1 + level) / 2)
    return np.column_stack([own.estimate - reach, own.estimate + reach])


def confidence_limits(model: Model, own: Coefficients, level: float, factor: float) -> Task[Floats]:
    """Profiled where there is a likelihood of independent rows that is not quadratic.

    `own` are its coefficients, whose errors `factor` has widened.
    """
    limits = wald_limits(own, level)
    found = (
        None
        if clusters_of(model) is not None or has_wide_term(model)
        else _profiled(model, own, (1 + level) / 2)
    )
    if found is None:
        return limits
    wanted = np.flatnonzero(found.functions.any(axis=1) & ~np.isnan(own.estimate))
    which, signs = np.repeat(wanted, 2), np.resize([-1.0, 1.0], 2 * len(wanted))
    functions = found.functions[which] * signs[:, None]
    roots = functions @ found.root
    variances = (roots * roots).sum(axis=1)
    estimate, cutoff = own.estimate[which], found.cutoff * factor
    first = cutoff * np.sqrt(variances)
    # A coefficient that diverges has no standard error to go by.
    first = np.where(np.isnan(limits[which, 0]), np.minimum(first, np.abs(estimate) + 1e-8), first)
    ends = [np.broadcast_to(end, len(limits))[which] for end in (found.lower, found.upper)]
    most = np.abs(np.where(signs < 0, *ends) - estimate)
    paths = roots @ found.root.T / variances[:, None]
    cells = len(model.response.values) + 4 * len(found.root) ** 2
    for some in batches(np.arange(len(which)), cells):
        own_part = functions[some], paths[some], first[some], most[some]
        distances = found.profile.distances(*own_part, cutoff)
        limits[which[some], (signs[some] > 0) * 1] = estimate[some] + signs[some] * distances
        yield (some[-1] + 1) / len(which)
    return limits


def _profiled(model: Model, own: Coefficients, p: float) -> _Profiled | None:
    if isinstance(model, NonlinearModel):
        return _of_curve(model, own, p)
    if isinstance(model, Regression) and isinstance(model.fit, MaximumLikelihood):
        return _of_regression(model, model.fit, p)
    return None


def _of_regression(model: Regression, fit: MaximumLikelihood, p: float) -> _Profiled:
    """As in R, a GLM's dispersion is Pearson's, and a negative binomial's theta is held."""
    likelihood = fit.likelihood()
    root = model.covariance.root
    moving = np.arange(likelihood.size) < len(root)
    root = np.pad(root, [(0, likelihood.size - len(root)), (0, 0)])
    functions = model.parts.to_coefficients[:, : likelihood.size].copy()
    if model.family.has_classes and not model.family.location_name:
        functions[list(map(is_intercept, model.parts.terms))] = 0  # Thresholds have an order.

    def objective(parameters: Floats, members: Ints) -> Evaluation:
        return likelihood.evaluate(parameters, np.ones((len(members), model.n), dtype=bool))

    maximum = float(fit.at_mle.value[0])
    options, free = options_for(likelihood), np.diag(moving * 1.0)
    profile = Profile(objective, options, fit.parameters, maximum, model.dispersion, free)
    return _Profiled(profile, functions, root, float(special.ndtri(p)))


def _of_curve(model: NonlinearModel, own: Coefficients, p: float) -> _Profiled:
    """Bates and Watts's (1988) profile t."""
    problem, weights = model.problem, model.fit.weights

    def objective(theta: Floats, members: Ints) -> Evaluation:
        values, jacobian = model.curve.linearised(theta)
        errors, weighted = problem.y - values, jacobian * weights
        value = -0.5 * (errors * errors) @ weights
        value[~model.curve.is_conventional(theta)] = -np.inf
        return Evaluation(value, (weighted @ errors[..., None])[..., 0], weighted @ jacobian.mT)

    size = len(model.theta)
    maximum = -0.5 * problem.error(model.theta, weights)
    profile = Profile(
        objective, problem.options, model.theta, maximum, model.dispersion, np.eye(size)
    )
    root = model.basis.coefficients(model.covariance.root.T).T
    functions = np.diag(np.isfinite(own.root).all(axis=1) * 1.0)
    cutoff = float(special.stdtrit(own.df, p))
    return _Profiled(profile, functions, root, cutoff, problem.lower, problem.upper)
