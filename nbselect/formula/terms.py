"""Expand the right side of a formula into terms, by R's rules."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from nbselect._utils.errors import NbselectError
from nbselect._utils.limits import MAX_COLUMNS, check_limit
from nbselect.formula.syntax import Call, Literal, Name, Node, is_call, name_node, names_in

Term = tuple[str, ...]
_Sum = list[frozenset[str]]
_BARS = ("|", "||")


@dataclass(frozen=True)
class RandomTerm:
    effects: "Terms"
    grouping: tuple[Node, ...]
    """Its groups are the cells of these."""
    correlated: bool
    text: str


@dataclass(frozen=True)
class Terms:
    """A term is the texts of the variables that it multiplies."""

    variables: dict[str, Node]
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[Node, ...]
    random: tuple[RandomTerm, ...] = ()

    @property
    def row_nodes(self) -> list[Node]:
        """What a row needs for a prediction. Its groups may be unknown."""
        slopes = (node for term in self.random for node in term.effects.nodes)
        return [*self.variables.values(), *self.offsets, *slopes]

    @property
    def nodes(self) -> list[Node]:
        return [*self.row_nodes, *(node for term in self.random for node in term.grouping)]

    def only(self, terms: Iterable[Term]) -> "Terms":
        kept = tuple(terms)
        used = set().union(*kept)
        variables = {text: node for text, node in self.variables.items() if text in used}
        return replace(self, variables=variables, terms=kept)


def expand(right: Node, dot: Sequence[str], look_up: Callable[[str], object]) -> Terms:
    """`dot` lists the columns that `.` stands for; `look_up` refuses an unknown column."""
    bars = (node for node in _summands(right) if isinstance(node, Call) and is_call(node, *_BARS))
    groups = names_in(*(bar.arguments[1] for bar in bars))
    expansion = _Expansion([name for name in dot if name not in groups])
    products = expansion.of(right)
    for node in expansion.variables.values():
        if isinstance(node, Name):
            look_up(node.name)  # A misspelled `- x` would otherwise remove nothing, in silence.
    has_dot = "." in names_in(right)
    for term in expansion.absent:
        first, *others = (node for text, node in expansion.variables.items() if text in term)
        # The response and the weights are not in `.`, but it does no harm to say so.
        if others or not (has_dot and isinstance(first, Name)):
            raise NbselectError(
                f"{':'.join(node.text for node in (first, *others))} is removed, but is not among "
                "the terms before it. For a difference write I(a - b)."
            )
    order = {text: position for position, text in enumerate(expansion.variables)}
    terms = tuple(tuple(sorted(term, key=order.__getitem__)) for term in sorted(products, key=len))
    offsets = tuple(expansion.offsets.values())
    random = {term.text: term for bar in expansion.bars for term in _random_terms(bar, look_up)}
    return Terms(
        expansion.variables, terms, expansion.intercept, offsets, tuple(random.values())
    ).only(terms)


def _summands(right: Node) -> Iterator[Node]:
    pending = [right]
    while pending:
        node = pending.pop()
        if isinstance(node, Call) and is_call(node, "+", "-", "("):
            pending += node.arguments
        else:
            yield node


def _random_terms(bar: Call, look_up: Callable[[str], object]) -> Iterator[RandomTerm]:
    """(x | a/b) stands for (x | a) + (x | a:b)."""
    left, right = bar.arguments
    if "." in names_in(bar):
        raise NbselectError(f"({bar.text}) must name its columns, without '.'.")
    effects = expand(left, [], look_up)
    if effects.random or effects.offsets or not (effects.terms or effects.intercept):
        raise NbselectError(
            f"({bar.text}) must list effects before one bar, as in (1 | g) or (x | g)."
        )
    if any(is_call(node, "+", "-", "*", "^", *_BARS) for node in _group_parts(right)):
        raise NbselectError(
            f"({bar.text}) must name one grouping after the bar: g, a:b, or a/b for b within a. "
            "For crossed groups write (1 | a) + (1 | b)."
        )
    groups = None if isinstance(right, Literal) else expand(right, [], look_up)
    if not (groups and groups.terms):
        raise NbselectError(f"({bar.text}) must name a column of groups after the bar.")
    for term in groups.terms:
        nodes = tuple(groups.variables[text] for text in term)
        text = f"({left.text} {bar.function} {':'.join(term)})"
        yield RandomTerm(effects, nodes, bar.function == "|", text)


def _group_parts(node: Node) -> list[Node]:
    if isinstance(node, Call) and is_call(node, ":", "/", "(", "%in%"):
        return [part for each in node.arguments for part in _group_parts(each)]
    return [node]


class _Expansion:
    def __init__(self, dot: Sequence[str]) -> None:
        self._dot = dot
        self._removing = False
        self.variables: dict[str, Node] = {}
        self.offsets: dict[str, Node] = {}
        self.bars: list[Call] = []
        self.intercept = True
        self.absent: _Sum = []
        """Terms that were removed without being there."""

    def of(self, node: Node) -> _Sum:
        if isinstance(node, Literal):
            return self._constant(node)
        if isinstance(node, Name):
            columns = map(name_node, self._dot) if node.name == "." else [node]
            return _unique(self._variable(column) for column in columns)
        if is_call(node, "+", "-"):
            return self._sum(node)
        if node.function == "(":
            inner = node.arguments[0]
            if not (isinstance(inner, Call) and is_call(inner, *_BARS)):
                return self.of(inner)
            if self._removing:
                raise NbselectError(f"The random effect {node.text} cannot be removed.")
            self.bars.append(inner)
            return []
        if node.function == "^":
            return self._power(node)
        if is_call(node, "*", ":", "/", "%in%"):
            return self._product(node)
        if node.function == "offset":
            self.offsets[node.text] = node
            return []
        if is_call(node, *_BARS):
            raise NbselectError(
                f"The bar in {node.text} needs brackets: write a random effect as + (1 | g). A "
                "second part of the model has its own argument, such as zero_inflation=."
            )
        return [self._variable(node)]

    def _variable(self, node: Node) -> frozenset[str]:
        self.variables.setdefault(node.text, node)
        return frozenset([node.text])

    def _constant(self, node: Literal) -> _Sum:
        if node.value not in (0, 1):
            raise NbselectError(
                f"{node.text} is not a term. Put arithmetic inside I(), as in I(2 * x), and a "
                "column name with spaces in `backticks`."
            )
        self.intercept = bool(node.value) != self._removing
        return []

    def _sum(self, node: Node) -> _Sum:
        # A loop, since a sum of a thousand terms is a tree a thousand deep.
        signed: list[tuple[str, Node]] = []
        while isinstance(node, Call) and is_call(node, "+", "-") and len(node.arguments) == 2:
            signed.append((node.function, node.arguments[1]))
            node = node.arguments[0]
        if isinstance(node, Call) and is_call(node, "+", "-"):
            signed.append((node.function, node.arguments[0]))
        else:
            signed.append(("+", node))
        total: dict[frozenset[str], None] = {}
        for sign, operand in reversed(signed):
            self._removing ^= sign == "-"
            offsets = len(self.offsets)
            terms = self.of(operand)
            self._removing ^= sign == "-"
            if sign == "+":
                total.update(dict.fromkeys(terms))
            else:
                if len(self.offsets) > offsets:
                    raise NbselectError(
                        f"{operand.text} cannot be removed. Negate it inside offset()."
                    )
                self.absent += [term for term in terms if term not in total]
                total = {term: None for term in total if term not in terms}
        return _unique(total)

    def _product(self, node: Call) -> _Sum:
        bars = len(self.bars)
        left, right = (self.of(side) for side in node.arguments)
        if len(self.bars) > bars:
            raise NbselectError(
                f"In {node.text} a random effect is crossed with a term. Put its slopes before "
                "the bar, as in (x | g)."
            )
        if not left or not right:
            raise NbselectError(f"{node.text} is not a term. For arithmetic write I({node.text}).")
        if node.function == ":":
            return _crossed(left, right)
        if node.function == "*":
            return _unique([*left, *right, *_crossed(left, right)])
        if node.function == "/":
            return _unique([*left, *_crossed([frozenset().union(*left)], right)])
        return _crossed(left, [frozenset().union(*right)])

    def _power(self, node: Call) -> _Sum:
        base, exponent = node.arguments
        terms = self.of(base)
        order = exponent.value if isinstance(exponent, Literal) else None
        if len(terms) < 2 or not isinstance(order, float) or order < 1 or not order.is_integer():
            column = next(iter(names_in(base)), "x")
            raise NbselectError(
                f"In a formula ^ crosses terms, so {node.text} is not a power. "
                f"Write I({node.text}), or poly({column}, 2) for a polynomial."
            )
        result = terms
        for _ in range(min(int(order), len(terms)) - 1):
            result = _crossed(terms, result)
        return result


def _crossed(left: _Sum, right: _Sum) -> _Sum:
    return _unique(one | other for one in left for other in right)


def _unique(terms: Iterable[frozenset[str]]) -> _Sum:
    seen: dict[frozenset[str], None] = {}
    for term in terms:
        seen[term] = None
        check_limit(len(seen), MAX_COLUMNS, "terms", "Use fewer interactions.")
    return list(seen)
