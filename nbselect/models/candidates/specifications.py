"""`lm`, `glm` and `aft`: candidates that are a formula of terms and a family."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError, choose
from nbselect._utils.source import call_text
from nbselect.data.table import Table
from nbselect.families.binomial import Binomial
from nbselect.families.family import Family
from nbselect.families.glm import Gamma, InverseGaussian, NegativeBinomial, Normal, Poisson
from nbselect.families.lifetimes import LIFETIMES
from nbselect.formula import response as responses
from nbselect.formula.design import Coding, Design
from nbselect.formula.environment import Environment
from nbselect.formula.response import Response
from nbselect.formula.row_labels import is_row_label
from nbselect.formula.scope import Rows, Scope, columns_used
from nbselect.formula.syntax import Call, is_call, name_node, names_in
from nbselect.formula.terms import Terms, expand
from nbselect.linalg.basis import Basis
from nbselect.models.candidates.candidate import Blueprint, FormulaCandidate
from nbselect.models.generalized import GeneralizedModel
from nbselect.models.linear import LinearModel
from nbselect.models.regression import Regression

_GLM_FAMILIES: dict[str, type[Normal | Binomial | Poisson | Gamma | InverseGaussian]] = {
    "gaussian": Normal,
    "binomial": Binomial,
    "poisson": Poisson,
    "gamma": Gamma,
    "inverse_gaussian": InverseGaussian,
    "negative_binomial": NegativeBinomial,
}
DISCRETE_FAMILIES = ("binomial", "poisson", "negative_binomial")


def lm(formula: str, weights: str | None = None) -> "GlmCandidate":
    """A linear model. `weights` names a column of precision weights, as in R."""
    return GlmCandidate(formula, "gaussian", "identity", weights, "lm")


def glm(
    formula: str, family: str = "gaussian", link: str | None = None, weights: str | None = None
) -> "GlmCandidate":
    """A generalized linear model, with R's links and default links.

    `family` is "gaussian", "binomial", "poisson", "gamma", "inverse_gaussian" or
    "negative_binomial". A binomial response is 0/1, boolean, two-level text,
    `cbind(successes, failures)`, or a proportion with the trials as `weights`.
    """
    if isinstance(family, str) and family.startswith("quasi"):
        raise NbselectError(
            f"The family {family!r} has no likelihood. Use {family.removeprefix('quasi')!r} "
            'with criterion="QAICc".'
        )
    family = choose("family", family, _GLM_FAMILIES)
    links = _GLM_FAMILIES[family].links
    link = links[0] if link is None else choose(f"The link of the {family} family", link, links)
    variant = family if link == links[0] else f"{family}, {link}"
    return GlmCandidate(formula, family, link, weights, variant)


def aft(formula: str, dist: str = "weibull") -> "AftCandidate":
    """An accelerated failure time model for `Surv(time)` or `Surv(time, event)`.

    `dist` is "exponential", "weibull", "gamma", "gengamma", "lognormal" or
    "loglogistic". Coefficients act on log time for all six.
    """
    return AftCandidate(formula, choose("dist", dist, LIFETIMES))


@dataclass(frozen=True, eq=False)
class Distribution:
    """A response and its family: all that a regression needs beside a design."""

    response: Response
    family: Family

    @property
    def is_linear(self) -> bool:
        return (self.family.name, self.family.link) == ("normal", "identity")

    def take(self, rows: Ints) -> "Distribution":
        return Distribution(self.response.take(rows), self.family)

    def fit(self, design: Design, basis: Basis | None = None) -> Regression:
        kind = LinearModel if self.is_linear else GeneralizedModel
        return kind(design, self.response, self.family, basis)

    def blueprint(self, design: Design) -> Blueprint:
        weights = self.response.weights if self.is_linear else None
        return Blueprint(lambda basis: self.fit(design, basis), design, weights)


def glm_distribution(family: str, link: str, response: Response, rows: Rows) -> Distribution:
    """Check a response against the family's domain. A binomial one is checked as it is read."""
    if family in ("poisson", "negative_binomial"):
        response = responses.as_counts(response, rows)
    elif family in ("gamma", "inverse_gaussian"):
        responses.require_positive(response, rows, f"The {family} family")
    if family == "negative_binomial":
        return Distribution(response, NegativeBinomial(link, response.values.max()))
    return Distribution(response, _GLM_FAMILIES[family](link))


class TermsCandidate(FormulaCandidate):
    def terms(self, table: Table) -> Terms:
        labels = self._row_labels(table)
        return expand(
            self.right, [name for name in self._dot(table) if name not in labels], table.series
        )

    def _dot(self, table: Table) -> list[str]:
        if "." not in names_in(self.right):
            return []
        taken = {*names_in(self.left), self.weights, *table.reserved, *table.added}
        return [name for name in table.names if name not in taken]

    def _row_labels(self, table: Table) -> list[str]:
        """A column that the formula names is there, or removed, on purpose."""
        named = names_in(self.right)
        return [n for n in self._dot(table) if n not in named and is_row_label(n, table)]

    def notes(self, table: Table) -> list[str]:
        return [
            f"'.' leaves out {name!r}, which labels the rows. To keep it, name it in the formula."
            for name in self._row_labels(table)
        ]

    def _predictor_columns(self, table: Table, environment: Environment) -> list[str]:
        return columns_used(self.terms(table).nodes, table, environment)


class RegressionCandidate(TermsCandidate):
    @abstractmethod
    def distribution(self, scope: Scope) -> Distribution: ...

    def prepare(self, table: Table, rows: Rows) -> Blueprint:
        scope = Scope(rows, self.environment)
        return self.distribution(scope).blueprint(Coding(self.terms(table), scope).design())


class GlmCandidate(RegressionCandidate):
    def __init__(
        self, formula: str, family: str, link: str, weights: str | None, variant: str
    ) -> None:
        super().__init__(formula, variant, weights)
        self.family, self.link = family, link
        arguments = () if variant == "lm" else (family, link)
        self.code = call_text(
            "glm" if arguments else "lm", self.formula, *arguments, weights=weights
        )

    def exclusions(self, table: Table, complete: Ints) -> dict[str, Bools]:
        excluded = super().exclusions(table, complete)
        if isinstance(self.left, Call) and self.left.function == "cbind" and self.left.arguments:
            counts = self._values_before_selection(self.left.arguments, table, complete)
            excluded["no trials"] = (counts[0] == 0) & (counts[-1] == 0)
        return excluded

    def frequencies(self, table: Table, kept: Ints) -> Floats | None:
        if self.weights is None or self.family not in DISCRETE_FAMILIES:
            return None
        nodes = [*responses.response_nodes(self.left), name_node(self.weights)]
        counts = self._frequencies(self._scope_of(nodes, table, kept))
        return None if counts is None or (counts == 1).all() else counts

    def _frequencies(self, scope: Scope) -> Floats | None:
        weights = self._weights(scope)
        if weights is None or self.family not in DISCRETE_FAMILIES or is_call(self.left, "Surv"):
            return None
        if self.family == "binomial":
            outcome = scope.variable(self.left)
            if isinstance(outcome, np.ndarray) and not responses.is_binary(outcome):
                return None  # They are the trials of a proportion.
        return responses.as_frequencies(weights)

    def distribution(self, scope: Scope) -> Distribution:
        weights = self._weights(scope) if self._frequencies(scope) is None else None
        read = responses.binomial if self.family == "binomial" else responses.continuous
        response = read(self.left, scope, weights)
        return glm_distribution(self.family, self.link, response, scope.rows)


class AftCandidate(RegressionCandidate):
    def __init__(self, formula: str, dist: str) -> None:
        super().__init__(formula, dist)
        self.code = call_text("aft", self.formula, dist)

    def distribution(self, scope: Scope) -> Distribution:
        return Distribution(responses.survival(self.left, scope), LIFETIMES[self.variant]())
