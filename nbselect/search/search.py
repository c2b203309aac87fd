"""A search before it has met the data."""

from abc import ABC, abstractmethod
from dataclasses import replace

from nbselect._utils.errors import NbselectError, blaming
from nbselect._utils.limits import MAX_SEARCH_TERMS, check_limit
from nbselect._utils.progress import Task
from nbselect.data.table import Table
from nbselect.formula.scope import Scope
from nbselect.inference.candidates.quadrature import approximated, chosen_nodes
from nbselect.inference.candidates.sample import Sample
from nbselect.models.candidates.specifications import RegressionCandidate, lm
from nbselect.models.mixed.identifiability import check_identified
from nbselect.models.mixed.submodels import submodels_of
from nbselect.models.submodels import Submodels
from nbselect.search.lattice import Lattice, Naming
from nbselect.search.rules import Rules
from nbselect.search.searched_set import SearchedSet, Universe


class Search(ABC):
    """What `all_subsets` and `stepwise` return, to pass to `compare` in place of candidates.

    Examples
    --------
    >>> from nbselect import Search, all_subsets
    >>> isinstance(all_subsets("y ~ a + b"), Search)
    True
    """

    def __init__(self, model: object, rules: Rules) -> None:
        model = lm(model) if isinstance(model, str) else model
        if not isinstance(model, RegressionCandidate):
            raise NbselectError(
                f"A search needs a formula, lm(), glm() or aft(), not {model!r:.80}."
            )
        self.model = model
        self.rules = rules

    def generate(
        self,
        table: Table,
        sample: Sample,
        c_hat: float | None,
        n_jobs: int | None,
        quadrature: int | str = 1,
    ) -> Task[SearchedSet]:
        with blaming(self.model.formula):
            terms = self.model.terms(table)
            scope = Scope(sample.rows, self.model.environment)
            check_limit(
                len(terms.terms),
                MAX_SEARCH_TERMS,
                "terms to search",
                "Neither max_terms, keep nor stepwise() lifts this limit: "
                "drop terms from the formula.",
            )
            lattice = self.rules.lattice(terms)
            distribution = self.model.distribution(scope, table)
            self._check_size(lattice, distribution.is_linear and not terms.random)
            submodels = submodels_of(terms, scope, distribution)
            check_identified(submodels.design, distribution.response, distribution.family)
            submodels, notes = _approximated(submodels, lattice, quadrature)
        always = [each.text for each in (*terms.offsets, *terms.random)]
        naming = Naming(self.model.left.text, submodels.labels, terms.intercept, always)
        return self.search(
            Universe(submodels, lattice, naming, c_hat, n_jobs, sample.rows.groups, notes)
        )

    @property
    @abstractmethod
    def procedure(self) -> str:
        """How it picks its submodels, as a sentence for a methods section."""

    def _check_size(self, lattice: Lattice, linear: bool) -> None:  # noqa: B027
        """Refuse a search that is too large, before anything is built."""

    @abstractmethod
    def search(self, universe: Universe) -> Task[SearchedSet]: ...


def _approximated(
    submodels: Submodels, lattice: Lattice, quadrature: int | str
) -> tuple[Submodels, list[str]]:
    """The variance, and so Laplace's error, is greatest in the smallest model or near it."""
    if submodels.are_least_squares or not submodels.distribution.is_mixed_with(submodels.design):
        return submodels, []
    models = {"the full model": submodels.full}
    if quadrature == "auto" and approximated(models):
        models["the smallest model"] = submodels.models(lattice.kept[None])[0]
    nodes, notes = chosen_nodes(models, quadrature)
    if nodes > 1:
        distribution = replace(submodels.whole_distribution, nodes=nodes)
        submodels = replace(submodels, whole_distribution=distribution)
    return submodels, notes
