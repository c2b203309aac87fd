"""Random parameters at which every part of a curve's formula matters on the data.

The formula says what each parameter is for. The terms of a sum should be alike in size, or cancel
on some row; the argument of exp or sin should vary by some units over the rows; the whole should
be as large as the response. Each such wish is solved for one parameter, down the tree, so the
draws follow the units of the data. Inside a user's function nothing is known, and a parameter
takes one of the sizes that the data suggest.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect.formula.curve import Curve
from nbselect.formula.syntax import Call, Literal, Name, Node, is_call, names_in

_GROUPS = ("(", "I")
_COMPARED = ("<", ">", "<=", ">=", "pmin", "pmax")
_LOGS = {"log": np.e, "log2": 2.0, "log10": 10.0}
_PERIODIC = ("sin", "cos", "tan")
_UNSIGNED: dict[str, Callable[[Floats], Floats]] = {"sqrt": np.square, "abs": np.abs}
_POSITIVE_SHARE = 0.75


class Draws:
    """Each parameter is drawn as a column, with one value for all its levels."""

    def __init__(self, curve: Curve, y: Floats, random: np.random.Generator) -> None:
        self._curve = curve
        self._y = y
        self._random = random
        self._count = 0
        self._values: dict[str, Floats] = {}
        self._held: dict[str, frozenset[str]] = {}

    def __call__(self, count: int, given: Mapping[str, Floats] | None = None) -> dict[str, Floats]:
        """The `given` parameters are kept, and the others suit them."""
        self._count = count
        self._values = dict(given or {})
        root = self._curve.right
        if self._random.random() < 1 / 3:
            # A height, such as a carrying capacity, may also stand deep within the formula.
            for name in _heights(root):
                self._solve(name, self._y[self._rows()][:, None], self._rows(), signed=True)
        self._shape(root)
        rows = self._rows()
        self._solve(root, self._y[rows, None], rows, signed=True)
        return self._values

    # From the leaves up: what each part asks of its own parameters.

    def _shape(self, node: Node) -> None:
        """Leaves open any parameter that only scales the node, or one that holds no data."""
        if not (isinstance(node, Call) and self._is_open(node) and self._has_data(node)):
            return
        function = self._curve.function_of(node)
        if function == "^":
            self._shape_power(*node.arguments)
        elif function in ("+", "-", *_COMPARED):
            parts = _terms(node) if function in "+-" else [(1, part) for part in node.arguments]
            self._shape_all([part for _, part in parts])
            self._balance(parts, meet=function in _COMPARED)
        elif function in ("*", "/", "ifelse", "&", "|", "!", *_GROUPS, *_UNSIGNED):
            self._shape_all(list(node.arguments))
        elif function is None or len(node.arguments) > 1:
            self._guess(node)
        elif function.startswith("log"):
            self._shape(node.arguments[0])
            self._solve(node.arguments[0], self._factor(), self._rows())
        else:
            self._vary(node.arguments[0], periodic=function in _PERIODIC)
            if function != "exp":  # There, a constant term scales the result.
                self._solve(node.arguments[0], self._normal(), self._rows(), signed=True)

    def _shape_all(self, nodes: list[Node]) -> None:
        for index in self._random.permutation(len(nodes)):
            self._shape(nodes[index])

    def _shape_power(self, base: Node, power: Node) -> None:
        if self._has_data(power):
            self._vary(_log_of_power(base, power), periodic=False)
            return
        self._shape(base)
        size = self._factor(0.9)
        if not self._is_open(base):
            # Over a narrow range, as of calendar years, only a high power bends.
            steep = self._variation() / _span(np.log(np.abs(self._value(base))))
            size = np.where(self._coin(0.3), steep, size)
        self._solve(power, size * self._sign(), self._rows(), signed=True)

    def _balance(self, terms: list[tuple[int, Node]], *, meet: bool) -> None:
        """Open terms take their size from the others. `meet` makes them equal on some row."""
        known = [sign * self._value(term) for sign, term in terms if not self._is_open(term)]
        total = np.sum(known, axis=0)
        if not total.any():
            return
        for sign, term in terms:
            rows = self._rows()
            here, there = _at(total, rows), _at(total, self._rows())
            if self._has_data(term) and not meet:
                self._solve(term, here * self._factor(), rows)
                continue
            place = here + (there - here) * self._random.random(here.shape) ** 4
            if not meet:
                outside = np.abs(here) * self._factor() * self._sign()
                near = -sign * (place + (here - there) * self._normal())
                varies = _span(total) > 0
                place = np.where(self._coin(0.6) & varies, -sign * place, outside)
                place = np.where(self._coin(0.15) & varies, near, place)
            self._solve(term, place, rows, signed=True)

    def _vary(self, argument: Node, *, periodic: bool) -> None:
        """Make each term that holds data change by some units; for a wave, by some cycles."""
        self._shape(argument)
        for _, term in _terms(argument):
            if not (self._is_open(term) and self._has_data(term)):
                continue
            rows = self._rows()
            before = dict(self._values)
            self._solve(term, np.ones((self._count, 1)), rows)
            values = self._value(term)
            # Keep all but the parameter that was solved for last, which the term then scales with.
            self._values = before | dict(list(self._values.items())[:-1])
            if periodic:
                fastest = np.pi * max(len(np.unique(values[0])) - 1, 1)
                share = self._random.random((self._count, 1))
                size = np.where(self._coin(0.5), fastest * share, fastest**share) / _span(values)
            else:
                size = np.where(self._coin(0.5), self._factor(), self._variation() / _span(values))
            self._solve(term, size, rows)

    # From the root down: give a part a value on one row.

    def _solve(self, node: Node, target: Floats, rows: Ints, *, signed: bool = False) -> None:
        """Settle the node's open parameters. Unless `signed`, only the target's size counts."""
        if not self._is_open(node):
            return
        if isinstance(node, Name):
            self._values[node.name] = target if signed else np.abs(target) * self._sign()
            return
        assert isinstance(node, Call)
        function = self._curve.function_of(node)
        first, *others = node.arguments or (node,)
        if function in ("[", *_GROUPS) or (function in ("+", "-") and not others):
            self._solve(first, -target if function == "-" else target, rows, signed=signed)
        elif function in ("+", "-"):
            self._solve_sum(_terms(node), target if signed else np.abs(target) * self._sign(), rows)
        elif function in ("*", "/"):
            self._solve_product(node, target, rows, signed=signed)
        elif function == "^":
            self._solve_power(first, others[0], target, rows)
        elif function == "exp":
            self._solve(first, np.log(np.abs(target)), rows, signed=True)
        elif function in _LOGS:
            power = target if signed else target * self._sign(0.5)
            self._solve(first, _LOGS[function] ** power, rows, signed=True)
        elif function in _UNSIGNED:
            self._solve(first, _UNSIGNED[function](target), rows, signed=True)
        elif function in ("pmin", "pmax", "ifelse"):
            for part in others if function == "ifelse" else node.arguments:
                self._solve(part, target * self._factor(0.2), rows, signed=signed)
        elif function and not others:
            self._solve(first, self._normal(), rows, signed=True)
        self._guess(node)

    def _solve_sum(self, terms: list[tuple[int, Node]], target: Floats, rows: Ints) -> None:
        *others, (sign, last) = sorted(
            (terms[index] for index in self._random.permutation(len(terms))),
            key=lambda pair: self._is_open(pair[1]),
        )
        rest = np.zeros_like(target)
        for own, term in others:
            self._solve(term, target * self._factor() / len(terms), rows)
            rest = rest + own * _at(self._value(term), rows)
        self._solve(last, sign * (target - rest), rows, signed=True)

    def _solve_product(self, node: Call, target: Floats, rows: Ints, *, signed: bool) -> None:
        sides = node.arguments
        last = int(self._is_open(sides[1]))
        if self._is_open(sides[0]) and last:
            last = int(self._random.integers(2))
            self._solve(sides[1 - last], self._any_size(), rows)
        other = _at(self._value(sides[1 - last]), rows)
        wanted = target / other if node.function == "*" else (target * other, other / target)[last]
        self._solve(sides[last], wanted, rows, signed=signed)

    def _solve_power(self, base: Node, power: Node, target: Floats, rows: Ints) -> None:
        if self._is_open(base):
            self._solve(power, self._factor(0.9) * self._sign(), rows, signed=True)
            root = np.abs(target) ** (1 / _at(self._value(power), rows))
            self._solve(base, root, rows, signed=True)
        else:
            logged = np.log(np.abs(target)) / np.log(_at(self._value(base), rows))
            self._solve(power, logged, rows, signed=True)

    def _guess(self, node: Node) -> None:
        for name in self._curve.parameters:
            if name in self._parameters(node) and name not in self._values:
                self._values[name] = self._any_size()

    def _any_size(self) -> Floats:
        """A position, a width, a rate, a height, a slope or a plain number."""
        shape = self._count, 1
        columns = self._columns
        which = self._random.integers(len(columns), size=shape)
        x, other = (columns[which, self._rows()[:, None]] for _ in range(2))
        span = _span(columns)[which, 0]
        position = x + (other - x) * self._random.random(shape) ** 4
        length = np.where(self._coin(0.5) & (x != 0), np.abs(x), span) * self._factor()
        width = span / self._variation()
        y = self._y[self._rows(), None]
        height = np.where(y == 0, np.abs(self._y).mean(), np.abs(y)) * self._factor(0.5)
        plain = self._factor()
        wave = np.pi * self._curve.n ** self._random.random(shape) / span
        usual = [length, width, 1 / length, 1 / width, height, plain, plain]
        rare = [height / length, 1 / height, length / height, 1 / (length * height), wave]
        rare += [length**2, length**-2, height * length, np.log(length), -np.log(length)]
        common, odd = (
            np.choose(self._random.integers(len(k), size=shape), k) for k in (usual, rare)
        )
        size = np.where(self._coin(0.75), common, odd) * self._sign(0.85)
        return np.where(self._coin(0.2), np.where(self._coin(0.75), position, y), size)

    # The tree and the dice.

    @cached_property
    def _columns(self) -> Floats:
        varying = [x for x in self._curve.numeric_columns.values() if np.ptp(x) > 0]
        return np.array(varying or [np.linspace(0, 1, self._curve.n)])

    def _parameters(self, node: Node) -> frozenset[str]:
        if node.text not in self._held:
            self._held[node.text] = frozenset(names_in(node)).intersection(self._curve.parameters)
        return self._held[node.text]

    def _is_open(self, node: Node) -> bool:
        return not self._values.keys() >= self._parameters(node)

    def _has_data(self, node: Node) -> bool:
        if isinstance(node, Call):
            return node.function != "[" and any(map(self._has_data, node.parts))
        return isinstance(node, Name) and node.name in self._curve.columns

    def _value(self, node: Node) -> Floats:
        return np.broadcast_to(self._curve.part(node, self._values), (self._count, self._curve.n))

    def _rows(self) -> Ints:
        return self._random.integers(self._curve.n, size=self._count)

    def _normal(self) -> Floats:
        return self._random.normal(size=(self._count, 1))

    def _factor(self, spread: float = 1.3) -> Floats:
        return np.exp(spread * self._normal())

    def _variation(self) -> Floats:
        """Of an exponent over all rows: mostly a few units, but thousands for a narrow peak."""
        return 10 ** np.minimum(self._random.gamma(2, 0.7, (self._count, 1)) - 0.7, 4.5)

    def _coin(self, chance: float) -> "np.typing.NDArray[np.bool_]":
        return self._random.random((self._count, 1)) < chance

    def _sign(self, positive: float = _POSITIVE_SHARE) -> Floats:
        return np.where(self._coin(positive), 1.0, -1.0)


def _terms(node: Node, sign: int = 1) -> list[tuple[int, Node]]:
    """A sum's terms, each with its sign."""
    if not (isinstance(node, Call) and is_call(node, "+", "-", *_GROUPS)):
        return [(sign, node)]
    *leading, last = node.arguments
    found = [term for part in leading for term in _terms(part, sign)]
    return found + _terms(last, -sign if node.function == "-" else sign)


def _heights(node: Node) -> Iterator[Name]:
    """The names that are added to, or multiply, the whole."""
    if isinstance(node, Name):
        yield node
    elif isinstance(node, Call) and is_call(node, "+", "-", "*", "/", "[", *_GROUPS):
        for part in node.arguments[: 1 if node.function in "/[" else None]:
            yield from _heights(part)


def _log_of_power(base: Node, power: Node) -> Node:
    if isinstance(base, Literal):
        return power
    logged = Call(f"log({base.text})", "log", (base,))
    return Call(f"({power.text}) * {logged.text}", "*", (power, logged))


def _at(values: Floats, rows: Ints) -> Floats:
    return np.asarray(values[np.arange(len(rows)), rows, None])


def _span(values: Floats) -> Floats:
    """Each member's range over the rows where it is finite."""
    finite = np.isfinite(values)
    highest = values.max(axis=1, keepdims=True, where=finite, initial=-np.inf)
    return np.asarray(highest - values.min(axis=1, keepdims=True, where=finite, initial=np.inf))
