"""Which columns and terms of different models are the same: by their values, not their names.

`I(x^q)` is another column for each q, statsmodels calls any first column `x1`, and `hp` and
`scale(hp)` are one term with two different coefficients.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import cache, cached_property
from itertools import compress, filterfalse

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.randomness import stream
from nbselect.formula.parts import is_intercept, part_and_term
from nbselect.linalg.basis import Basis
from nbselect.models.model import Model

_SAME = 1e-9
_PROBES = 3


def term_key(term: str) -> frozenset[str]:
    """`a:b` and `b:a` are one term."""
    part, term = part_and_term(term)
    return frozenset(f"{part}({name})" if part else name for name in term.split(":"))


class _Register:
    """Numbers things by their fingerprints, and gives each number a name that no other has."""

    def __init__(self, size: int) -> None:
        self._fingerprints = np.empty((size, _PROBES))
        self._spellings: list[dict[str, str]] = []
        """What each model that has the thing calls it."""
        self._by_name: dict[frozenset[str], dict[int, None]] = {}

    def named(self, name: str) -> list[int]:
        return list(self._by_name.get(term_key(name), ()))

    def matches(self, fingerprint: Floats) -> list[int]:
        gaps = np.abs(self._fingerprints[: len(self._spellings)] - fingerprint).max(axis=1)
        return np.flatnonzero(gaps <= _SAME * np.abs(fingerprint).max()).tolist()

    def enter(self, model: str, name: str, fingerprint: Floats, known: list[int]) -> int:
        """As one of the `known`, if possible. Two things of one model stay two, even if equal."""
        free = [number for number in known if model not in self._spellings[number]]
        number = min(free, key=lambda n: n not in self.named(name), default=len(self._spellings))
        if not free:
            self._fingerprints[number] = fingerprint
            self._spellings.append({})
        self._spellings[number][model] = name
        self._by_name.setdefault(term_key(name), {})[number] = None
        return number

    def names(self, order: Mapping[str, int]) -> list[str]:
        """The shortest spelling, and of those the earliest model's."""
        chosen = [
            min(own.items(), key=lambda pair: (len(pair[1]), order[pair[0]]))
            for own in self._spellings
        ]
        uses = Counter(term_key(name) for _, name in chosen)
        return [
            name if uses[term_key(name)] == 1 else f"{name} in {model!r}" for model, name in chosen
        ]


class Identities:
    """Common names for the columns and terms of some models. Each of their parts has its own."""

    def __init__(self, models: Mapping[str, Model]) -> None:
        self._models = models
        parts = dict.fromkeys(["", *(part for model in models.values() for part in model.designs)])
        self._parts = {part: _PartIdentities(models, part) for part in parts}

    def column_names(self, model: str) -> list[str]:
        for design in self._models[model].designs.values():
            design.require_dense()
        parts = (self._parts[part] for part in self._models[model].designs)
        return [name for part in parts for name in part.column_names(model)]

    @cached_property
    def terms(self) -> dict[str, dict[str, str]]:
        """For each model, the common name of each of its terms."""
        parts = [part.terms() for part in self._parts.values()]
        return {m: dict(pair for part in parts for pair in part[m].items()) for m in self._models}

    def entangled(self, models: Collection[str]) -> set[str]:
        """Columns that some of these models lack but can make from others, and those others.

        Such a model does not set the column's coefficient to zero, so it cannot be averaged.
        """
        return {name for part in self._parts.values() for name in part.entangled(models)}


class _PartIdentities:
    def __init__(self, models: Mapping[str, Model], part: str) -> None:
        self._models = models
        self._order = {name: position for position, name in enumerate(models)}
        designs = [(n, m.designs[part]) for n, m in models.items() if part in m.designs]
        designs = [(name, design) for name, design in designs if not models[name].is_wide]
        self._curves = [] if part else [n for n, m in models.items() if m.is_wide or not m.designs]
        # Widest first, so that things which some model has side by side are told apart by name.
        self._designs = dict(sorted(designs, key=lambda pair: -len(pair[1].names)))
        rows = len(next(iter(models.values())).response.values)
        self._probes = stream("identities").standard_normal((_PROBES, rows))
        self._values: dict[int, Floats] = {}
        self._columns: dict[str, list[int]] = {model: [] for model in self._designs}
        register = _Register(sum(len(design.names) for _, design in designs))
        for model, design in self._designs.items():
            for name, column in zip(design.names, design.columns, strict=True):
                fingerprint = self._probes @ column
                number = register.enter(model, name, fingerprint, register.matches(fingerprint))
                self._columns[model].append(number)
                self._values[number] = column
        self._column_names = register.names(self._order)

    def column_names(self, model: str) -> list[str]:
        return [self._column_names[number] for number in self._columns[model]]

    def terms(self) -> dict[str, dict[str, str]]:
        register = _Register(sum(len(model.terms) for model in self._models.values()))
        numbers: dict[str, dict[str, int]] = {model: {} for model in self._models}
        columns_of: dict[int, set[int]] = {}
        span = cache(self._span)
        for model, design in self._designs.items():
            for term in filterfalse(is_intercept, dict.fromkeys(design.terms)):
                columns = tuple(compress(self._columns[model], map(term.__eq__, design.terms)))
                known = register.matches(span(columns))
                if ":" in term:
                    # An interaction's columns also depend on which margins its model has.
                    known += [n for n in register.named(term) if columns_of[n] & {*columns}]
                numbers[model][term] = register.enter(model, term, span(columns), known)
                columns_of.setdefault(numbers[model][term], set()).update(columns)
        # The terms of a curve, which has no design, or of a very wide design go by their names.
        for model in self._curves:
            for term in self._models[model].terms:
                unknown = np.full(_PROBES, np.nan)
                numbers[model][term] = register.enter(model, term, unknown, register.named(term))
        names = register.names(self._order)
        return {
            model: {term: names[number] for term, number in own.items()}
            for model, own in numbers.items()
        }

    def _span(self, columns: tuple[int, ...]) -> Floats:
        """Equal for terms whose columns, with a constant, span the same space."""
        matrix = np.vstack([np.ones(self._probes.shape[1]), self._stacked(columns)])
        return np.asarray((Basis.of(matrix.T).project(self._probes) ** 2).sum(axis=1))

    def _stacked(self, columns: Collection[int]) -> Floats:
        values = np.array([self._values[number] for number in columns], dtype=float)
        return values.reshape(len(columns), self._probes.shape[1])

    def entangled(self, models: Collection[str]) -> set[str]:
        models = [model for model in models if model in self._columns]
        wanted = sorted({number for model in models for number in self._columns[model]})
        found: set[int] = set()
        for columns in {tuple(self._columns[model]) for model in models}:
            if absent := sorted({*wanted} - {*columns}):
                basis = Basis.of(self._stacked(columns).T)
                others = self._stacked(absent)
                coordinates = basis.project(others)
                sizes = np.linalg.norm(others, axis=1)
                left_over = np.linalg.norm(others - basis.expand(coordinates), axis=1)
                made = left_over < _SAME * sizes
                shares = np.abs(basis.coefficients(coordinates[made])) * basis.norms
                used = (shares > 1e-6 * sizes[made, None]).any(axis=0)
                found |= {*compress(absent, made), *compress(columns, used)}
        return {self._column_names[number] for number in found}
