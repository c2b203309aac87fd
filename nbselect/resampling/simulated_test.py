"""A parametric bootstrap of the likelihood ratio (Davison and Hinkley, 1997, section 4.2)."""

from dataclasses import replace

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import NbselectError
from nbselect._utils.progress import Task
from nbselect._utils.randomness import stream
from nbselect.formula.response import Response
from nbselect.formula.transform import Form, source_column
from nbselect.inference.candidates.candidate_set import CandidateSet
from nbselect.inference.candidates.scale import Conversion
from nbselect.inference.diagnostics.kaplan_meier import kaplan_meier
from nbselect.inference.testing.obstacles import obstacle
from nbselect.models.model import Model, clusters_of
from nbselect.models.reporting.simulation import as_batch, batch_size, carefully, draw, maxima
from nbselect.models.structure import same

# Statistics this close are tied, as those of two fits on a boundary are.
_TIED = 1e-4
_MOST_FAILED = 0.2


def simulated_test(
    candidate_set: CandidateSet, names: tuple[str, str], B: int, seed: int, c_hat: float
) -> Task["pd.Series[float]"]:
    indices = np.array([candidate_set.index(name) for name in names])
    reduced, full = models = candidate_set.models(indices)
    _check(dict(zip(names, models, strict=True)), c_hat)
    conversions = [candidate_set.scale.conversion(name) for name in names]
    forms = _forms(names, models, conversions)
    is_nested = bool(candidate_set.hierarchy.nesting(reduced, full))
    random = stream("simulated test", seed)
    size = min(map(batch_size, models))
    means = reduced.fitted().mean
    near = _on_scale_of_full(means, forms)[0] if is_nested else None
    parts = []
    for first in range(0, B, size):
        y = _observed(reduced.response, draw(reduced, min(size, B - first), random), random)
        values, jacobian = _on_scale_of_full(y.values, forms)
        other = replace(as_batch(full.response, values), events=y.events)
        floor = maxima(reduced, y, means) - jacobian
        gain = maxima(full, other, near) - floor
        for member in np.flatnonzero(gain < -1e-2) if is_nested else ():
            gain[member] = carefully(full, other.take(member)) - floor[member]
        parts.append(2 * gain)
        yield (first + len(gain)) / B
    drawn = np.concatenate(parts)
    observed = 2 * float(np.diff(candidate_set.loglik[indices])[0])
    if is_nested:
        drawn, observed = np.maximum(drawn, 0), max(observed, 0)
    drawn = drawn[~np.isnan(drawn)]
    if B - len(drawn) > _MOST_FAILED * B:
        raise NbselectError(
            f"{B - len(drawn):,} of {B:,} data sets from {names[0]!r} could not be fitted, so the "
            "others would give a biased test."
        )
    found = {
        "statistic": observed,
        "df": full.k - reduced.k,
        "p_value": (1 + np.count_nonzero(drawn >= observed - _TIED)) / (1 + len(drawn)),
        "critical": np.quantile(drawn, 0.95),
        "B": len(drawn),
    }
    return pd.Series(found, dtype=float, name="simulated likelihood ratio")


def _check(models: dict[str, Model], c_hat: float) -> None:
    if len(models) < 2:
        raise NbselectError("A test needs two different candidates.")
    for name, model in models.items():
        if reason := obstacle(name, model):
            raise NbselectError(reason)
    (small, reduced), (large, full) = models.items()
    y = reduced.response
    if reduced.k > full.k:
        raise NbselectError(
            f"{small!r} has more parameters than {large!r}. Give the smaller first."
        )
    if y.measure != full.response.measure:
        raise NbselectError(
            f"{small!r} is of {y.measure} and {large!r} of {full.response.measure}, so they have "
            "no likelihood ratio."
        )
    if clusters_of(full) is not None:
        raise NbselectError(
            f"Data from {small!r} would not vary between the declared groups as yours may. Use "
            "p_value_clustered in tests, or give the models a random effect for the groups."
        )
    if c_hat > 1 and reduced.traits.unit_dispersion and full.traits.unit_dispersion:
        raise NbselectError(
            f"Data from {small!r} would not be overdispersed, as the criterion takes yours to be. "
            "Use p_value_scaled in tests, or a family with a dispersion."
        )
    if y.upper is not None:
        raise NbselectError(
            f"{small!r} cannot be simulated: the data do not say when each row would have been "
            "inspected. Only censoring on the right can be repeated."
        )


def _forms(
    names: tuple[str, str], models: list[Model], conversions: list[Conversion]
) -> list[Form] | None:
    """From the data's column to each model's response, unless the two are the same."""
    one, other = (model.response for model in models)
    if same(one.values, other.values):
        return None
    forms = [own.transform.inverse if own.transform else Form() for own in conversions]
    known = [form for form in forms if form]
    if len(known) < 2 or one.discrete or not (one.source and source_column(*one.source)):
        raise NbselectError(
            f"Data from {names[0]!r} cannot be put on the scale of {names[1]!r}. Write both for "
            "the same response."
        )
    return known


def _on_scale_of_full(values: Floats, forms: list[Form] | None) -> tuple[Floats, Floats | float]:
    """Also the log of the Jacobian, summed over the rows."""
    if forms is None:
        return values, 0.0
    y = forms[0].back(values)
    ratio = forms[1].slope(y) / forms[0].slope(y)
    return forms[1].forward(y), np.log(np.abs(ratio)).sum(axis=-1)


def _observed(y: Response, times: Floats, random: np.random.Generator) -> Response:
    """A row that was censored is so at the same time. The others draw a later time for it.

    This is the conditional bootstrap of Davison and Hinkley (1997, section 3.5).
    """
    if y.events is None or y.events.all():
        return as_batch(y, times)
    steps = kaplan_meier(y.values, ~y.events, y.entry)
    left = steps(y.values) * random.random(times.shape)
    ends = np.append(steps.times, np.inf)[np.searchsorted(-steps.survival[1:], -left)]
    ends = np.where(y.events, np.maximum(ends, y.values), y.values)
    return replace(as_batch(y, np.minimum(times, ends)), events=times <= ends)
