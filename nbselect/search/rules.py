"""What the user asks of a search's submodels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import listing, quoted, suggestion
from nbselect.formula.syntax import parse
from nbselect.formula.terms import Terms, expand
from nbselect.search.lattice import Lattice


@dataclass(frozen=True)
class Rules:
    """Named as the arguments of `all_subsets`."""

    keep: list[str]
    max_terms: int | None
    exclude: list[tuple[str, ...]]
    requires: dict[str, list[str]]

    @classmethod
    def checked(
        cls,
        keep: object,
        max_terms: int | None = None,
        exclude: object = None,
        requires: object = None,
    ) -> "Rules":
        if (kept := _texts(keep)) is None:
            raise NbselectError(f"keep must list terms of the formula, not be {keep!r:.80}.")
        return cls(kept, max_terms, _exclusions(exclude), _requirements(requires))

    def lattice(self, terms: Terms) -> Lattice:
        sets = [frozenset(term) for term in terms.terms]
        labels = np.array([":".join(term) for term in terms.terms], dtype=object)
        size = len(sets)
        needs = np.array([[a < b for a in sets] for b in sets], dtype=bool).reshape(size, size)
        for term, others in self.requires.items():
            needing, needed = (_found("requires", texts, terms) for texts in ([term], others))
            needs[np.ix_(needing, needed)] = True
        for through in range(size):  # Warshall's transitive closure.
            needs |= needs[:, [through]] & needs[through]
        np.fill_diagonal(needs, False)
        clashes = np.zeros_like(needs)
        for group in self.exclude:
            for one, other in permutations((_found("exclude", [text], terms) for text in group), 2):
                clashes[np.ix_(one, other)] = True
        kept = np.zeros(size, dtype=bool)
        kept[_found("keep", self.keep, terms)] = True
        kept |= kept @ needs
        most = size if self.max_terms is None else min(self.max_terms, size)
        if most < kept.sum():
            raise NbselectError(f"max_terms is {most}, but keep already needs {kept.sum()} terms.")
        if (meeting := kept & (kept @ clashes)).any():
            raise NbselectError(
                f"keep puts {quoted(labels[meeting])} in every model, which exclude forbids."
            )
        return Lattice(needs, clashes, kept, most)


def _texts(value: object) -> list[str] | None:
    """A term or a list of them; None for anything else."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, list | tuple | set) and all(isinstance(item, str) for item in value):
        return sorted(value) if isinstance(value, set) else list(value)
    return None


def _exclusions(exclude: object) -> list[tuple[str, ...]]:
    if exclude is None:
        return []
    # A bare pair is one group.
    groups = [exclude] if _texts(exclude) or not isinstance(exclude, list | tuple) else exclude
    found = [tuple(_texts(group) or ()) for group in groups]
    if any(len(set(group)) < max(len(group), 2) for group in found):
        raise NbselectError(
            "exclude must list pairs of different terms that may not meet, such as "
            f"[('a', 'b')], not be {exclude!r:.80}."
        )
    return found


def _requirements(requires: object) -> dict[str, list[str]]:
    if requires is None:
        return {}
    if isinstance(requires, Mapping) and all(
        isinstance(term, str) and _texts(others) is not None for term, others in requires.items()
    ):
        return {term: _texts(others) or [] for term, others in requires.items()}
    raise NbselectError(
        "requires must map terms to the terms that they need, such as {'I(x^2)': 'x'}, "
        f"not be {requires!r:.80}."
    )


def _found(argument: str, texts: Iterable[str], terms: Terms) -> list[int]:
    """The places in the formula of the terms that some texts expand to."""
    sets = [frozenset(term) for term in terms.terms]
    places = []
    for text in texts:
        for term in expand(parse(text), [], lambda _: None).terms:
            if frozenset(term) not in sets:
                labels = [":".join(known) for known in terms.terms]
                hint = suggestion(":".join(term), labels) or f" It has {listing(labels)}."
                raise NbselectError(
                    f"{argument} names {':'.join(term)!r}, which is not a term of the "
                    f"formula.{hint}"
                )
            places.append(sets.index(frozenset(term)))
    return places
