"""Expand the right side of a formula into terms, by R's rules."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from nbselect._utils.errors import NbselectError
from nbselect._utils.limits import MAX_COLUMNS, check_limit
from nbselect.formula.syntax import Call, Literal, Name, Node, is_call, name_node, names_in

Term = tuple[str, ...]
_Sum = list[frozenset[str]]


@dataclass(frozen=True)
class Terms:
    """A term is the texts of the variables that it multiplies."""

    variables: dict[str, Node]
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[Node, ...]

    @property
    def nodes(self) -> list[Node]:
        return [*self.variables.values(), *self.offsets]

    def only(self, terms: Iterable[Term]) -> "Terms":
        kept = tuple(terms)
        used = set().union(*kept)
        variables = {text: node for text, node in self.variables.items() if text in used}
        return Terms(variables, kept, self.intercept, self.offsets)


def expand(right: Node, dot: Sequence[str], look_up: Callable[[str], object]) -> Terms:
    """`dot` lists the columns that `.` stands for; `look_up` refuses an unknown column."""
    expansion = _Expansion(dot)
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
    return Terms(expansion.variables, terms, expansion.intercept, offsets).only(terms)


class _Expansion:
    def __init__(self, dot: Sequence[str]) -> None:
        self._dot = dot
        self._removing = False
        self.variables: dict[str, Node] = {}
        self.offsets: dict[str, Node] = {}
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
            return self.of(node.arguments[0])
        if node.function == "^":
            return self._power(node)
        if is_call(node, "*", ":", "/", "%in%"):
            return self._product(node)
        if node.function == "offset":
            self.offsets[node.text] = node
            return []
        if node.function == "|":
            raise NbselectError(
                f"Random effects and two-part formulas ({node.text}) are not fitted from a "
                "formula. Fit the model with statsmodels and pass its result as a candidate."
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
        left, right = (self.of(side) for side in node.arguments)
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
