"""Turn terms into a design matrix with R's coding and names."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from math import prod
from typing import Any

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.limits import MAX_COLUMNS, MAX_DESIGN_CELLS, MAX_LEVEL_COLUMNS, check_limit
from nbselect.data.table import Table
from nbselect.data.values import Columns, Factor, as_factor, as_numbers
from nbselect.formula.functions.smooths import Smooth, SmoothColumns
from nbselect.formula.groupings import GroupCoding, Grouping, RandomEffects, require_groups
from nbselect.formula.level_columns import LevelColumns
from nbselect.formula.scope import Scope
from nbselect.formula.syntax import Call, Name, Node, is_call, walk
from nbselect.formula.terms import Term, Terms

INTERCEPT = "(Intercept)"
_MANY_LEVELS = 50
_COLUMNS_A_LEVEL = 24
_Groups = Mapping[tuple[Node, ...], Grouping]


@dataclass(frozen=True, eq=False)
class Design:
    """Columns are kept apart so that candidates share them, and stacked only when needed."""

    names: list[str]
    columns: Sequence[Floats]
    terms: list[str]
    """The term that each column belongs to."""
    offset: Floats
    replay: Callable[[Table], tuple["Design", Bools]]
    """The design for the complete rows of new data, and which rows those are."""
    cells: dict[str, Ints] = field(default_factory=dict)
    """Each row's level or interaction cell, for the factors of every term."""
    relearn: Callable[[Ints], "Design"] | None = None
    """The design of all the rows, with knots, breaks and summaries from the given rows alone.

    None if that cannot change the fit. Its columns may differ in name and number.
    """
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The table's column for each name in its terms, where that is not the same."""
    random: tuple[RandomEffects, ...] = ()
    smooths: tuple[Smooth, ...] = ()
    """Their lines are among the columns."""

    @property
    def is_mixed(self) -> bool:
        return bool(self.random or self.smooths)

    def require_dense(self) -> None:
        if isinstance(self.columns, LevelColumns):
            self.columns.require_dense()

    def matrix(self) -> Floats:
        return (
            np.array(list(self.columns), dtype=float).reshape(len(self.columns), len(self.offset)).T
        )

    def take(self, rows: Ints) -> "Design":
        own = self.columns
        return replace(
            self,
            columns=own.take(rows) if isinstance(own, LevelColumns) else [c[rows] for c in own],
            offset=self.offset[rows],
            cells={name: codes[rows] for name, codes in self.cells.items()},
            random=tuple(term.take(rows) for term in self.random),
            smooths=tuple(smooth.take(rows) for smooth in self.smooths),
            relearn=self.relearn and partial(_relearn_within, self.relearn, rows),
        )


def _relearn_within(relearn: Callable[[Ints], Design], rows: Ints, training: Ints) -> Design:
    return relearn(rows[training]).take(rows)


class Coding:
    """How terms become columns. It is fixed by the fitted rows and replayed on new ones."""

    def __init__(self, terms: Terms, scope: Scope) -> None:
        self._terms = terms
        self._scope = scope
        self._levels: dict[str, tuple[str, ...]] = {}
        widths: dict[str, int] = {}
        for text, node in terms.variables.items():
            value = scope.variable(node)
            if isinstance(value, Factor):
                self._levels[text] = _levels_present(text, value)
                widths[text] = len(self._levels[text])
            else:
                widths[text] = _shared_columns(text, value, scope).matrix.shape[1]
            _check_smooths(node, value, terms, scope)
        self._random = [(term, Coding(term.effects, scope)) for term in terms.random]
        self._groups = {
            nodes: GroupCoding(nodes, scope) for nodes in {term.grouping for term in terms.random}
        }
        self._contrasted = _contrasted(terms, set(self._levels))
        # With an intercept and each term's margins, dropping terms only drops columns.
        self.is_hierarchical = (terms.intercept or not self._levels) and all(
            len(term) == 1 or tuple(part for part in term if part != text) in terms.terms
            for term, text in self._contrasted
        )
        by_term = {
            ":".join(term): prod(widths[text] - ((term, text) in self._contrasted) for text in term)
            for term in terms.terms
        }
        self.width = terms.intercept + sum(by_term.values())
        self._absorbed = _absorbed_factor(self._levels, by_term, terms, len(scope.rows))
        stored = {
            name: -(-width // (widths[self._absorbed] if self._absorbed in term else 1))
            for term, (name, width) in zip(terms.terms, by_term.items(), strict=True)
        }
        widest = max(stored, key=stored.__getitem__, default=INTERCEPT)
        way_out = f"The widest term is {widest}; drop it or merge its levels."
        width = terms.intercept + sum(stored.values())
        check_limit(width, MAX_COLUMNS, "design columns", way_out)
        check_limit(width * len(scope.rows), MAX_DESIGN_CELLS, "design cells", way_out)
        way_out = f"Merge the levels of {self._absorbed}, or write (1 | {self._absorbed})."
        check_limit(self.width, MAX_LEVEL_COLUMNS, "columns of one factor", way_out)

    def design(self, *, span_only: bool = True) -> Design:
        """`span_only` says that the fit depends on the columns only through their span."""
        design = self._encode(self._scope, self._fitted_groups())
        for term in design.random:
            require_groups(term)
        learned = [text for text, node in self._terms.variables.items() if self._scope.learns(node)]
        matters = any(not (span_only and self._keeps_span(text)) for text in learned)
        slopes = any(own.design(span_only=term.correlated).relearn for term, own in self._random)
        if matters or slopes or any(map(self._scope.learns, self._terms.offsets)):
            return replace(design, relearn=self._relearn)
        return design

    def _keeps_span(self, text: str) -> bool:
        """Centring and orthogonalising only mix a term's columns with those of its margin."""
        node = self._terms.variables[text]
        if not (isinstance(node, Call) and is_call(node, "poly", "scale")):
            return False
        if self._scope.user_function(node) or any(map(self._scope.learns, node.parts)):
            return False
        present = {*self._terms.terms, *([()] if self._terms.intercept else [])}
        return self.is_hierarchical and all(
            tuple(part for part in term if part != text) in present
            for term in self._terms.terms
            if text in term
        )

    def _relearn(self, training: Ints) -> Design:
        scope = self._scope.relearned(training, self._terms.row_nodes)
        coding = Coding(replace(self._terms, random=()), scope)
        coding._random = [(term, Coding(term.effects, scope)) for term, _ in self._random]
        return coding._encode(scope, self._fitted_groups())

    def _fitted_groups(self) -> _Groups:
        return {nodes: coding.grouping for nodes, coding in self._groups.items()}

    def _replay(self, table: Table) -> tuple[Design, Bools]:
        scope, complete = self._scope.on_new_data(table, self._terms.row_nodes)
        rows = np.flatnonzero(complete)
        groups = {nodes: coding.on(table).take(rows) for nodes, coding in self._groups.items()}
        return self._encode(scope, groups), complete

    def _encode(self, scope: Scope, groups: _Groups) -> Design:
        n = len(scope.rows)
        values = {text: self._value(text, scope) for text in self._terms.variables}
        names, columns, owners = self._term_columns(values, n)
        cells: dict[str, Ints] = {}
        for term in self._terms.terms:
            cells |= _cells({text: values[text] for text in term})
        offset = sum(map(scope.numbers, self._terms.offsets), constant(0.0, n))
        random = []
        for random_term, coding in self._random:
            own = coding._encode(scope, {})
            if own.smooths:
                raise NbselectError(f"A smooth cannot be a random slope, as in {random_term.text}.")
            parts = random_term.text, groups[random_term.grouping], own.names, own.matrix()
            random.append(RandomEffects(*parts, random_term.correlated))
        smooths = [
            replace(smooth, term=text, variable=_smoothed(self._terms.variables[text]))
            for text, value in values.items()
            for smooth in (value.smooths if isinstance(value, SmoothColumns) else ())
        ]
        cells |= {each.name: each.weight.astype(np.intp) for each in smooths if each.level}
        return Design(
            names, columns, owners, offset, self._replay, cells, None, {}, (*random,), (*smooths,)
        )

    def _term_columns(
        self, values: dict[str, Factor | Columns], n: int
    ) -> tuple[list[str], Sequence[Floats], list[str]]:
        """Their names, values and terms."""
        names = [INTERCEPT] * self._terms.intercept
        owners, columns = names.copy(), [constant(1.0, n)] * len(names)
        places, by_level, level_places = list(range(len(names))), [], []
        for term in self._terms.terms:
            own, *later = parts = [self._names(term, text, values[text]) for text in term]
            for labels in later:  # The first variable varies fastest, as in R.
                own = [f"{name}:{label}" for label in labels for name in own]
            if self._absorbed in term:
                by_level += self._product(term, values, n)
                grid = len(names) + np.arange(len(own)).reshape([*map(len, parts[::-1])])
                grid = np.moveaxis(grid, -1 - term.index(self._absorbed), 0)
                missing = [((term, self._absorbed) in self._contrasted, 0), (0, 0)]
                level_places.append(
                    np.pad(grid.reshape(len(grid), -1), np.array(missing), constant_values=-1)
                )
            else:
                columns += self._product(term, values, n)
                places += range(len(names), len(names) + len(own))
            names += own
            owners += [":".join(term)] * len(own)
        if not self._absorbed:
            return names, columns, owners
        factor = values[self._absorbed]
        assert isinstance(factor, Factor)
        held = factor.codes, np.array(by_level, dtype=float).T, np.hstack(level_places)
        return names, LevelColumns(self._absorbed, *held, columns, np.array(places, int)), owners

    def _product(self, term: Term, values: dict[str, Factor | Columns], n: int) -> list[Floats]:
        """A term's columns; or what an absorbed factor's indicators multiply in it."""
        parts = [self._columns(term, text, values[text]) for text in term if text != self._absorbed]
        columns = parts[0] if parts else [constant(1.0, n)]
        for part in parts[1:]:
            columns = [column * next_column for next_column in part for column in columns]
        if len(parts) > 1 and not all(np.isfinite(column).all() for column in columns):
            raise NbselectError(f"{':'.join(term)} overflows. Rescale its columns.")
        return columns

    def _value(self, text: str, scope: Scope) -> Factor | Columns:
        value = scope.variable(self._terms.variables[text])
        if text in self._levels:
            return as_factor(value).with_levels(self._levels[text], text)
        if isinstance(value, Factor):
            as_numbers(value, text)
        return _shared_columns(text, value, scope)

    def _columns(self, term: Term, text: str, value: Factor | Columns) -> list[Floats]:
        if isinstance(value, Factor):
            first = (term, text) in self._contrasted
            return [value.codes == code for code in range(first, len(value.levels))]
        return value.each

    def _names(self, term: Term, text: str, value: Factor | Columns) -> list[str]:
        if isinstance(value, Factor):
            return [f"{text}{level}" for level in value.levels[(term, text) in self._contrasted :]]
        return (
            [f"{text}{suffix}" for suffix in value.suffixes] if len(value.suffixes) > 1 else [text]
        )


def _absorbed_factor(
    levels: Mapping[str, tuple[str, ...]], widths: Mapping[str, int], terms: Terms, rows: int
) -> str:
    """The factor with most levels, if they are many and each has few columns; or else none."""
    text = max(levels, key=lambda text: len(levels[text]), default="")
    count = len(levels.get(text, ()))
    columns = sum(widths[":".join(term)] for term in terms.terms if text in term)
    # A level for each row is a label that was taken for a predictor.
    return text if _MANY_LEVELS <= count < rows and columns <= _COLUMNS_A_LEVEL * count else ""


@lru_cache(maxsize=8)
def constant(value: float, n: int) -> Floats:
    """One object for all designs, so that they can tell at a glance that they share it."""
    return np.broadcast_to(value, n)


def indicator_cells(column: Floats) -> Ints | None:
    """A numeric column with two values is a factor in all but name."""
    if len(set(column[:8].tolist())) > 2:
        return None
    differs = column != column[0]
    others = column[differs]
    return differs.astype(np.intp) if len(others) and (others == others[0]).all() else None


def _cells(values: dict[str, Factor | Columns]) -> dict[str, Ints]:
    codes: dict[str, Ints] = {}
    for text, value in sorted(values.items()):
        found = value.codes if isinstance(value, Factor) else indicator_cells(value.matrix[:, 0])
        if found is not None:
            codes[text] = found
    if len(codes) > 1:
        sizes = [int(part.max()) + 1 for part in codes.values()]
        codes[":".join(codes)] = np.ravel_multi_index(tuple(codes.values()), sizes)
    return codes


def _check_smooths(node: Node, value: object, terms: Terms, scope: Scope) -> None:
    """Anywhere but as a term of its own, a smooth would be reduced to its line."""
    inner = [part for part in walk(node) if part is not node and is_call(part, "s")]
    crossed = any(len(term) > 1 and node.text in term for term in terms.terms)
    if any(isinstance(scope.evaluate(part), SmoothColumns) for part in inner) or (
        crossed and isinstance(value, SmoothColumns)
    ):
        raise NbselectError(
            f"{(inner or [node])[0].text} must be a term of its own. For a curve a level, write "
            "g + s(x, by = g)."
        )


def _smoothed(call: Node) -> str:
    assert isinstance(call, Call)
    x = dict(call.keywords).get("x") or call.arguments[0]
    return x.name if isinstance(x, Name) else x.text


def _shared_columns(text: str, value: Any, scope: Scope) -> Columns:
    return scope.shared(f"columns {text}", partial(_as_columns, value))


def _as_columns(value: Any) -> Columns:
    return value if isinstance(value, Columns) else Columns.numbered(value.reshape(len(value), -1))


def _levels_present(text: str, factor: Factor) -> tuple[str, ...]:
    levels = factor.without_unused().levels
    if len(levels) < 2:
        raise NbselectError(
            f"{text} has only one level, {levels[0]!r}, in the rows used. "
            "Remove it from the formula."
        )
    return levels


def _contrasted(terms: Terms, factors: set[str]) -> set[tuple[Term, str]]:
    """The factors that drop their reference level in a term, by R's rule.

    A factor does so when the rest of its term is part of an earlier one. With no
    intercept, the first factor keeps all its levels.
    """
    drops: dict[tuple[Term, str], bool] = {}
    earlier: list[set[str]] = [set()]
    for term in terms.terms:
        for text in filter(factors.__contains__, term):
            drops[term, text] = any(map((set(term) - {text}).issubset, earlier))
        earlier.append(set(term))
    return {place for place in list(drops)[0 if terms.intercept else 1 :] if drops[place]}
