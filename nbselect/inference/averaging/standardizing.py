"""Put coefficients per standard deviation of their columns."""

from collections.abc import Collection

import numpy as np

from nbselect._utils.arrays import Ints
from nbselect.formula.parts import part_and_term
from nbselect.inference.candidates.candidate_set import CandidateSet
from nbselect.inference.candidates.identity import term_key
from nbselect.models.model import Model


def standardizing_factors(
    candidate_set: CandidateSet, indices: Ints, names: Collection[str]
) -> dict[str, float]:
    """What multiplies each of the named coefficients that has a column; 0 for a constant one."""
    wanted = {term_key(name): name for name in names}
    factors: dict[str, float] = {}
    for label, model in candidate_set.representing(indices).items():
        if len(factors) == len(wanted):
            break
        columns = [column for design in model.designs.values() for column in design.columns]
        own = [name for design in model.designs.values() for name in design.names]
        if not model.failure:
            own = candidate_set.spelled(label, model.coefficients()).names
        unit = _response_sd(model)
        for spelling, column in zip(own, columns, strict=False):
            if (name := wanted.get(term_key(spelling))) and name not in factors:
                of_mean = not part_and_term(name)[0]
                factors[name] = float(np.std(column, ddof=1)) / (unit if of_mean else 1)
    return factors


def _response_sd(model: Model) -> float:
    """Only under the identity link is a coefficient in the units of a measured response."""
    y, structure = model.response, model.structure
    direct = structure and structure.link == "identity" and not structure.logged
    return float(np.std(y.values, ddof=1)) if direct and not y.discrete and y.events is None else 1
