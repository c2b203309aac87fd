"""A search before it has met the data."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from nbselect._utils.errors import NbselectError, blaming
from nbselect._utils.limits import MAX_SEARCH_TERMS, check_limit
from nbselect._utils.phrases import listing, suggestion
from nbselect._utils.progress import Task
from nbselect.data.table import Table
from nbselect.formula.scope import Scope
from nbselect.formula.syntax import parse
from nbselect.formula.terms import Terms, expand
from nbselect.inference.candidates.quadrature import approximated, chosen_nodes
from nbselect.inference.candidates.sample import Sample
from nbselect.models.candidates.specifications import RegressionCandidate, lm
from nbselect.models.mixed.identifiability import check_identified
from nbselect.models.mixed.submodels import submodels_of
from nbselect.models.submodels import Submodels
from nbselect.search.lattice import Lattice, Naming
from nbselect.search.searched_set import SearchedSet, Universe


class Search(ABC):
    """What `all_subsets` and `stepwise` return, to pass to `compare` in place of candidates.

    Examples
    --------
    >>> from nbselect import Search, all_subsets
    >>> isinstance(all_subsets("y ~ a + b"), Search)
    True
    """

    def __init__(self, model: object, keep: object, max_terms: int | None) -> None:
        model = lm(model) if isinstance(model, str) else model
        if not isinstance(model, RegressionCandidate):
            raise NbselectError(
                f"A search needs a formula, lm(), glm() or aft(), not {model!r:.80}."
            )
        keep = [keep] if isinstance(keep, str) else keep
        if not isinstance(keep, list | tuple | set) or not all(
            isinstance(term, str) for term in keep
        ):
            raise NbselectError(f"keep must list terms of the formula, not be {keep!r}.")
        self.model = model
        self._keep = list(keep)
        self._max_terms = max_terms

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
            lattice = self._lattice(terms)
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

    def _check_size(self, lattice: Lattice, linear: bool) -> None:  # noqa: B027
        """Refuse a search that is too large, before anything is built."""

    @abstractmethod
    def search(self, universe: Universe) -> Task[SearchedSet]: ...

    def _lattice(self, terms: Terms) -> Lattice:
        sets = [frozenset(term) for term in terms.terms]
        needs = np.array([[inner < outer for inner in sets] for outer in sets], dtype=bool).reshape(
            len(sets), len(sets)
        )
        kept = np.zeros(len(sets), dtype=bool)
        for text in self._keep:
            for term in expand(parse(text), [], lambda _: None).terms:
                if frozenset(term) not in sets:
                    labels = [":".join(known) for known in terms.terms]
                    hint = suggestion(":".join(term), labels) or f" It has {listing(labels)}."
                    raise NbselectError(
                        f"keep names {':'.join(term)!r}, which is not a term of the formula.{hint}"
                    )
                kept[sets.index(frozenset(term))] = True
        kept |= kept @ needs
        most = len(sets) if self._max_terms is None else min(self._max_terms, len(sets))
        if most < kept.sum():
            raise NbselectError(f"max_terms is {most}, but keep already needs {kept.sum()} terms.")
        return Lattice(needs, kept, most)


def _approximated(
    submodels: Submodels, lattice: Lattice, quadrature: int | str
) -> tuple[Submodels, list[str]]:
    """The variance, and so Laplace's error, is greatest in the smallest model or near it."""
    if submodels.are_least_squares or not submodels.design.is_mixed:
        return submodels, []
    models = {"the full model": submodels.full}
    if quadrature == "auto" and approximated(models):
        models["the smallest model"] = submodels.models(lattice.kept[None])[0]
    nodes, notes = chosen_nodes(models, quadrature)
    if nodes > 1:
        distribution = replace(submodels.whole_distribution, nodes=nodes)
        submodels = replace(submodels, whole_distribution=distribution)
    return submodels, notes
