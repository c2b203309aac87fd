"""What a fit's residuals show that another candidate could mend, and that candidate as code."""

from dataclasses import dataclass

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.randomness import stream
from nbselect.data.values import Factor
from nbselect.formula.syntax import name_node
from nbselect.inference.averaging.variables import variables_of
from nbselect.inference.candidates.sample import Sample
from nbselect.inference.diagnostics.fitted import FittedRows
from nbselect.inference.diagnostics.misfit import changing_spread, excess_zeros
from nbselect.models.candidates.candidate import Candidate
from nbselect.models.candidates.specifications import RegressionCandidate
from nbselect.models.model import Model

# So many show any fault that is large enough to mention.
_MOST_ROWS = 3000
_MOST_VARIABLES = 20
_FITTED = "the fitted value"
_OF_ZEROS = ("zero_inflation", "hurdle")


@dataclass(frozen=True)
class Advice:
    fault: str
    evidence: str
    argument: str
    formula: str

    def is_taken_by(self, model: Model) -> bool:
        return _has(model, self.argument)

    def sentence(self, subject: str, candidate: Candidate, formula: str | None) -> str:
        """`formula` stands in for the candidate's own, as a search's submodel does."""
        finding = f"{self.fault} for {subject}: {self.evidence}."
        keyword = f"{self.argument}={self.formula!r}"
        if not (isinstance(candidate, RegressionCandidate) and candidate.code):
            return f"{finding} Try it as a glm() with {keyword}."
        call = candidate.code.replace(
            repr(candidate.formula), repr(formula or candidate.formula), 1
        )
        return f"{finding} Try {call.removesuffix(')')}, {keyword})."


def advice_on(model: Model, sample: Sample) -> list[Advice]:
    # Only a sum of terms, seen in full, can be given another formula.
    able = model.design and not (model.failure or model.traits.lifetime)
    if not (able and (rows := FittedRows.of(model))):
        return []
    found = []
    if rows.family.takes_zero_model and not _has(model, "zero_inflation"):
        found.append(_too_many_zeros(rows))
    if rows.family.takes_dispersion and not _has(model, "dispersion"):
        found.append(_uneven_spread(model, rows, sample))
    return [advice for advice in found if advice]


def _has(model: Model, argument: str) -> bool:
    shapes = model.structure.shapes if model.structure else {}
    if argument == "dispersion":
        return any(span for name, span in shapes.items() if name not in _OF_ZEROS)
    return any(name in shapes for name in _OF_ZEROS)


def _too_many_zeros(rows: FittedRows) -> Advice | None:
    y = rows.response
    # A yes-or-no outcome has as many zeros as its mean says.
    if not (y.values == 0).any() or (y.trials is None and rows.family.domain.has_trials):
        return None
    excess = excess_zeros(y.values, rows.typical(_MOST_ROWS).cdf(np.zeros(1))[0])
    if excess is None:
        return None
    expected = f"{excess.expected:,.0f}" if excess.expected >= 1 else "under 1"
    evidence = f"{excess.observed:,}, where it expects {expected}"
    return Advice("There are too many zeros", evidence, "zero_inflation", "~ 1")


def _uneven_spread(model: Model, rows: FittedRows, sample: Sample) -> Advice | None:
    n = len(rows.eta)
    some = np.arange(n) if n <= _MOST_ROWS else stream("thinning").choice(n, _MOST_ROWS, False)
    predictors = [name for name in sample.predictors if name not in model.groupings]
    used = variables_of(model, predictors)
    cells = model.cells
    terms = {name: _term(name, cells) for name in (*used, *predictors)}
    numbers: dict[str, Floats] = {_FITTED: rows.eta[some]} if len(used) > 1 else {}
    factors: dict[str, Ints] = {}
    for name, term in list(terms.items())[:_MOST_VARIABLES]:
        column = sample.rows.columns[name]
        if isinstance(column, Factor) or term in cells:
            factors[term] = (column.codes if isinstance(column, Factor) else cells[term])[some]
        else:
            numbers[term] = column[some].astype(float)
    spread = changing_spread(rows.take(some).residuals(), numbers, factors)
    if spread is None:
        return None
    fault = f"The variance changes too much with {spread.variable}"
    evidence = f"the spread of its residuals differs {spread.ratio:.1f}-fold"
    right = " + ".join(map(terms.__getitem__, used)) if spread.variable == _FITTED else None
    return Advice(fault, evidence, "dispersion", f"~ {right or spread.variable}")


def _term(column: str, cells: dict[str, Ints]) -> str:
    """As a factor, if the model makes it one."""
    plain = name_node(column).text
    return f"factor({plain})" if f"factor({plain})" in cells else plain
