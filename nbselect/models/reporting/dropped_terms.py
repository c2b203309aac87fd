"""How much worse a regression fits without some of its terms."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.batching import batches
from nbselect._utils.progress import Task
from nbselect.formula.design import Design
from nbselect.formula.level_columns import LevelColumns
from nbselect.models.candidates.specifications import Distribution
from nbselect.models.model import Model
from nbselect.models.regression import Regression
from nbselect.models.regression.least_squares import LeastSquares
from nbselect.models.regression.maximum_likelihood import MaximumLikelihood
from nbselect.solvers.climbing import climb, options_for
from nbselect.solvers.likelihood import restricted
from nbselect.solvers.newton import ascent
from nbselect.solvers.peaks import solve_globally

_WIDE = 100


class Reduced(NamedTuple):
    """For each of some sets of terms that are left out. Only differences have a meaning."""

    deviance: Floats
    """Over any dispersion of the whole model, as Pearson's statistic estimates it."""
    k: Floats


def has_wide_term(model: Model) -> bool:
    """Whether a factor has so many levels that a batch of dense fits would be slow."""
    widths = Counter(model.design.terms if model.design else ())
    return model.is_wide or max(widths.values(), default=0) > _WIDE


def without_terms(model: Model, dropped: Sequence[Collection[str]]) -> Task[Reduced]:
    assert isinstance(model, Regression)
    is_plain = isinstance(model.fit, LeastSquares | MaximumLikelihood)
    if model.shapes.have_designs or not is_plain or has_wide_term(model):
        fits = []
        for terms in dropped:
            fit = _refitted(model, terms) if terms or not is_plain else model
            misfit = -2 * fit.loglik
            if is_plain and model.family.has_dispersion and not fit.failure:
                own = fit.response, fit.eta[None], fit.row_nuisance
                misfit = model.family.deviance(*own) / model.dispersion
            fits.append((misfit, fit.k))
            yield len(fits) / len(dropped)
        return Reduced(*np.array(fits).T)
    columns = np.array([[term not in terms for term in model.design.terms] for terms in dropped])
    deviance, k = np.zeros((2, len(columns)))
    for some in batches(np.arange(len(columns)), model.n + 4 * model.basis.rank**2):
        subspaces, k[some] = model.basis.subspaces(columns[some])
        if isinstance(model.fit, MaximumLikelihood):
            deviance[some] = -2 * _highest(model.fit, subspaces)
        else:
            deviance[some] = ((subspaces @ model.theta - model.theta) ** 2).sum(axis=1)
        yield (some[-1] + 1) / len(columns)
    return Reduced(deviance / model.dispersion, k)


def _highest(fit: MaximumLikelihood, subspaces: Floats) -> Floats:
    """As in R, a negative binomial's theta is held."""
    likelihood = replace(fit.likelihood(), subspaces=subspaces)
    everyone = np.ones((len(subspaces), likelihood.n), dtype=bool)
    family, rank = likelihood.family, likelihood.rank
    start = None
    if fit.warm_start is not None and not family.simpler:
        free, information = likelihood.projections(len(subspaces)), fit.at_mle.information
        start = ascent(restricted(information, free), free @ (information[0] @ fit.parameters))
    found = solve_globally(likelihood, everyone, start).highest
    if family.is_glm and family.shapes:
        options = options_for(likelihood)
        assert options.lower is not None
        assert options.upper is not None
        found.parameters[:, rank:] = options.lower[rank:] = options.upper[rank:] = fit.nuisance
        found = climb(likelihood, found.parameters, everyone, options)
    return np.where(found.converged, likelihood.value(found.parameters, everyone), np.nan)


def _refitted(model: Regression, terms: Collection[str]) -> Regression:
    def part(design: Design, owners: Sequence[str]) -> Design:
        kept = [owner not in terms for owner in owners]
        own = design.columns
        left = set(compress(design.terms, kept))
        return replace(
            design,
            names=list(compress(design.names, kept)),
            columns=own.only(np.array(kept))
            if isinstance(own, LevelColumns)
            else list(compress(own, kept)),
            terms=list(compress(design.terms, kept)),
            smooths=tuple(smooth for smooth in design.smooths if smooth.term in left),
        )

    marked = iter(model.shapes.designs.values())
    sides = tuple(side and part(side, next(marked).terms) for side in model.shapes.sides)
    distribution = Distribution(model.response, model.family, sides)
    return distribution.fit(part(model.design, model.design.terms))
