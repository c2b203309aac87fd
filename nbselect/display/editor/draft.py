"""A candidate as the editor's boxes hold it."""

from dataclasses import dataclass, replace

from nbselect.comparison.advice import Advice
from nbselect.comparison.study import Study
from nbselect.data.table import Table
from nbselect.families.registry import GLM_FAMILIES, LIFETIMES
from nbselect.formula.environment import sealed
from nbselect.formula.parts import PARTS
from nbselect.models.candidates.candidate import Candidate, FormulaCandidate
from nbselect.models.candidates.nls import NlsCandidate, nls
from nbselect.models.candidates.parts import takes
from nbselect.models.candidates.specifications import RegressionCandidate, aft, glm, lm

CURVE = "nls"
_LIFETIME = "aft "
FAMILIES = GLM_FAMILIES | {_LIFETIME + name: kind for name, kind in LIFETIMES.items()}


@dataclass(frozen=True)
class Draft:
    """An empty box leaves its argument out."""

    formula: str = ""
    family: str = "gaussian"
    link: str = ""
    weights: str = ""
    zero_inflation: str = ""
    hurdle: str = ""
    dispersion: str = ""
    parameters: str = ""
    """A curve's, between commas."""

    @classmethod
    def of(cls, candidate: Candidate) -> "Draft | None":
        """None if the boxes cannot hold it."""
        if isinstance(candidate, NlsCandidate) and not candidate.bounds:
            parameters = ", ".join(candidate.start)
            weights = candidate.weights or ""
            return cls(candidate.formula, CURVE, weights=weights, parameters=parameters)
        if not isinstance(candidate, RegressionCandidate):
            return None
        family = next(name for name, kind in FAMILIES.items() if kind is candidate.family)
        link = "" if candidate.link == candidate.family.links[0] else candidate.link
        return cls(candidate.formula, family, link, candidate.weights or "", **candidate.formulas)

    @property
    def parts(self) -> dict[str, str]:
        return {part: getattr(self, part) for part in PARTS if getattr(self, part)}

    @property
    def parameter_names(self) -> list[str]:
        return self.parameters.replace(",", " ").split()

    def candidate(self) -> FormulaCandidate:
        """It sees no variable or function of the user's, now or later."""
        weights = self.weights or None
        with sealed():
            if self.family == CURVE:
                return nls(self.formula, self.parameter_names or None, weights=weights).pinned()
            if self.family.startswith(_LIFETIME):
                return aft(self.formula, self.family.removeprefix(_LIFETIME)).pinned()
            if self.family == "gaussian" and not (self.link or self.zero_inflation or self.hurdle):
                return lm(self.formula, weights, **self.parts).pinned()
            return glm(self.formula, self.family, self.link or None, weights, **self.parts).pinned()


def boxes_of(family: str) -> list[str]:
    """Those that it has, beside the formula and the link."""
    if family == CURVE:
        return ["parameters", "weights"]
    if family.startswith(_LIFETIME):
        return []
    kind = FAMILIES[family]
    return [part for part in PARTS if takes(kind, part)] + ["weights"] * kind.takes_weights


def summands(candidate: FormulaCandidate, table: Table) -> list[str]:
    """Its right side with `*` and `.` written out, so that any term can be dropped."""
    if not candidate.has_terms:
        return [candidate.right.text]
    terms = candidate.terms(table)
    others = [each.text for each in (*terms.offsets, *terms.random)]
    return ["0"] * (not terms.intercept) + [*map(":".join, terms.terms), *others] or ["1"]


def twin_in(study: Study, candidate: FormulaCandidate) -> str | None:
    """The name of the same model, which would otherwise get its weight twice."""

    def essence(each: FormulaCandidate) -> object:
        draft = Draft.of(each)
        rest = draft and replace(draft, formula="", **dict.fromkeys(draft.parts, ""))
        parts = draft and {part: "".join(text.split()) for part, text in draft.parts.items()}
        return each.left.text, set(summands(each, study.table)), rest, parts

    wanted = essence(candidate)
    for name in study.environments:
        other = study.candidate(name)
        if isinstance(other, FormulaCandidate) and essence(other) == wanted:
            return name
    return None


def advised(study: Study, name: str, advice: Advice) -> FormulaCandidate | None:
    """The model that follows a piece of advice, unless it cannot be added or is already there."""
    if study.candidate_set.is_search or not (draft := Draft.of(study.candidate(name))):
        return None
    if advice.argument not in boxes_of(draft.family):
        return None
    candidate = replace(draft, **{advice.argument: advice.formula}).candidate()
    # Its formula is the user's own, and so keeps the functions that it calls.
    return None if twin_in(study, candidate) else candidate.pinned(study.environments[name])
