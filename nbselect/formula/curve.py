"""The right side of a nonlinear formula, as a function of a batch of parameter vectors."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.differences import Stencil
from nbselect._utils.errors import NbselectError
from nbselect._utils.limits import MAX_COLUMNS, MAX_DESIGN_CELLS, check_limit
from nbselect.data.table import Table
from nbselect.data.values import Factor, as_factor, as_numbers
from nbselect.formula.functions.bases import State
from nbselect.formula.functions.builtin import LEARNING
from nbselect.formula.functions.derivatives import FLAT, PARTIALS, chain_rule
from nbselect.formula.functions.elementary import ELEMENTARY, elementary_name
from nbselect.formula.named_curves import uses, written_out
from nbselect.formula.patience import at_most
from nbselect.formula.scope import Scope
from nbselect.formula.syntax import Call, Literal, Name, Node, is_call, names_in, walk

Slopes = dict[str, Any]
_RELATIVE_STEP = 6e-6  # The cube root of machine epsilon suits central differences.
_CALLS, _CALLS_A_ROW = 20_000, 200


@dataclass(frozen=True, eq=False)
class Parameter:
    name: str
    first: int
    """Where its values start in the parameter vector."""
    index: Node | None = None
    factor: Factor | None = None

    @property
    def size(self) -> int:
        return len(self.factor.levels) if self.factor else 1

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.size)


def indexes(right: Node, names: list[str]) -> dict[str, Node]:
    """The grouping expression of each parameter that is written `beta[Group]`."""
    found: dict[str, Node] = {}
    for node in walk(right):
        if isinstance(node, Call) and node.function == "[" and node.arguments[0].text in names:
            name, index = node.arguments
            if found.setdefault(name.text, index).text != index.text:
                raise NbselectError(
                    f"The parameter {name.text!r} is indexed in two different ways."
                )
    uses = [node.text for node in walk(right)]
    for parameter, index in found.items():
        if uses.count(parameter) != uses.count(f"{parameter}[{index.text}]"):
            raise NbselectError(f"The parameter {parameter!r} is used with and without an index.")
    return found


def _laid_out(
    right: Node, names: list[str], scope: Scope, levels: Mapping[str, tuple[str, ...]] | None
) -> dict[str, Parameter]:
    """Each parameter's place in the vector. On new data, `levels` are those that were fitted."""
    indexed = indexes(right, names)
    parameters = {}
    first = 0
    for name in names:
        factor = None
        if (index := indexed.get(name)) is not None:
            factor = as_factor(scope.variable(index)).without_unused()
            factor = factor.with_levels(levels[name], index.text) if levels else factor
        parameters[name] = Parameter(name, first, index, factor)
        first += parameters[name].size
    return parameters


def _solver_slack(values: Any) -> float:
    """An ODE solver's steps follow the rows, and by default it is good to about 1e-3."""
    is_numeric = isinstance(values, np.ndarray) and values.dtype == float
    return float(np.nan_to_num(1e-2 * values.std(), posinf=0)) if is_numeric else 0.0


class Curve:
    """Exact derivatives for R's functions, and central differences once a user's is involved."""

    def __init__(
        self,
        right: Node,
        names: list[str],
        scope: Scope,
        levels: Mapping[str, tuple[str, ...]] | None = None,
    ) -> None:
        self._written = right
        self.right = right = written_out(right, scope.user_function)
        self._scope = scope
        self.n = len(scope.rows)
        self.parameters = _laid_out(self._written, names, scope, levels)
        self.size = sum(parameter.size for parameter in self.parameters.values())
        check_limit(self.size, MAX_COLUMNS, "parameters", "Merge levels.")
        check_limit(self.size * self.n, MAX_DESIGN_CELLS, "design cells", "Merge levels.")
        self._varying = self._holding_parameters(right)
        calls = [n for n in walk(right) if isinstance(n, Call) and n.text in self._varying]
        for call in calls:
            if call.function in LEARNING and not scope.user_function(call):
                raise NbselectError(
                    f"{call.text} summarises all rows, so it cannot hold a parameter. "
                    "For row-wise extremes use pmin() and pmax()."
                )
        self.columns = [
            name for name in names_in(right) if name in scope.rows.columns and name not in names
        ]
        self._exact = all(map(self._has_derivative, calls))
        self.is_batched = self._exact
        """Whether one evaluation serves a whole batch of parameter vectors."""
        self.impatient = False
        """Whether a user's function that runs very long at some parameters is undefined there."""
        self._proven = False
        self._opaque = [c for c in calls if scope.user_function(c) and not self._elementary(c)]
        self._fitted: Curve | None = None
        """The curve on the fitted rows, until this one on new rows has been checked against it."""
        rules = (use.convention(names) for use in uses(self._written, scope.user_function))
        self._conventions = [
            (margin, self.parameters.get(pivot or "")) for margin, pivot in filter(None, rules)
        ]

    @cached_property
    def numeric_columns(self) -> dict[str, Floats]:
        columns = self._scope.rows.columns
        indexes = self.cells
        numeric = [name for name in self.columns if isinstance(columns[name], np.ndarray)]
        return {name: columns[name].astype(float) for name in numeric if name not in indexes}

    @property
    def may_have_gaps(self) -> bool:
        """Whether parameters can make it undefined between rows, as in 1 / (k + x) or r^x."""
        for call in walk(self.right):
            if isinstance(call, Call) and is_call(call, "/", "^"):
                left, right = call.arguments
                varying = right if call.function == "/" else left
                if varying.text in self._varying and self.numeric_columns.keys() & names_in(right):
                    return True
        return False

    @property
    def names_in_order(self) -> list[str]:
        """The parameters, as they first stand in the formula."""
        return [name for name in names_in(self.right) if name in self.parameters]

    def take(self, rows: Ints, moved: Mapping[str, Floats] | None = None) -> "Curve":
        """The curve on some of its rows, where `moved` gives some columns other values."""
        taken = self._scope.rows.take(rows)
        taken.columns |= moved or {}
        curve = self._on(self._scope.on(taken))
        curve.is_batched, curve._proven = self.is_batched, self._proven
        curve._conventions = [
            (margin, pivot and curve.parameters[pivot.name]) for margin, pivot in self._conventions
        ]
        return curve

    def _on(self, scope: Scope) -> "Curve":
        levels = {name: p.factor.levels for name, p in self.parameters.items() if p.factor}
        return Curve(self._written, list(self.parameters), scope, levels)

    def yield_conventions(self, start: Floats | None, lower: Floats, upper: Floats) -> None:
        """A start in the other form, or bounds that fix the pivot's sign, overrule a convention."""
        one_sided = (lower >= 0) | (upper <= 0)
        self._conventions = [
            (margin, pivot)
            for margin, pivot in self._conventions
            if not (pivot and one_sided[pivot.span].any())
            and (start is None or (self._margins(start[None], margin, pivot) > 0).all())
        ]

    def is_conventional(self, theta: Floats) -> Bools:
        """Whether each member has its named curves in the form that their names mean."""
        holds = np.ones(len(theta), dtype=bool)
        for margin, pivot in self._conventions:
            holds &= (self._margins(theta, margin, pivot) >= 0).all(axis=1)
        return holds

    def conventional_levels(self, theta: Floats, index: str) -> Bools:
        """The same for each level of a grouping, as far as the levels choose for themselves."""
        holds = np.ones((len(theta), 1), dtype=bool)
        for margin, pivot in self._conventions:
            if pivot and pivot.index and pivot.index.text == index:
                holds = holds & (self._margins(theta, margin, pivot) >= 0)
        return holds

    def _margins(self, theta: Floats, margin: Node, pivot: Parameter | None) -> Floats:
        """Summed over the rows of each level of the pivot."""
        by_row = self.part(margin, self._spread(theta))
        if not (pivot and pivot.factor):
            return np.asarray(by_row.sum(axis=1, keepdims=True))
        by_row = np.broadcast_to(by_row, (len(theta), self.n))
        return np.asarray(by_row @ (pivot.factor.codes[:, None] == np.arange(pivot.size)))

    @property
    def cells(self) -> dict[str, Ints]:
        return {
            p.index.text: p.factor.codes for p in self.parameters.values() if p.index and p.factor
        }

    @cached_property
    def learns(self) -> bool:
        """Whether it holds summaries, knots or breaks that other rows would give otherwise."""
        for call in self._constant_calls:
            self._scope.evaluate(call)
        return any(map(self._scope.learns, self._constant_calls))

    def relearned(self, training: Ints) -> "Curve":
        """The curve on all its rows, with what it learns taken from `training` alone."""
        scope = self._scope.relearned(training, self._constant_calls)
        return Curve(self._written, list(self.parameters), scope)

    @property
    def _constant_calls(self) -> list[Call]:
        """Those that hold no parameter."""
        calls = (node for node in walk(self.right) if isinstance(node, Call))
        return [call for call in calls if call.text not in self._varying]

    def on_new_data(self, table: Table) -> tuple["Curve", Bools]:
        scope, complete = self._scope.on_new_data(table, [self.right])
        curve = self._on(scope)
        curve._fitted = self
        return curve, complete

    def _require_row_wise(self, fitted: "Curve", vector: Floats) -> None:
        """What a function of the parameters takes from the other rows cannot be frozen."""
        for call in self._opaque:
            state: State = {}
            arguments = fitted._arguments(call, vector)
            slack = _solver_slack(self._scope.apply(call, *arguments))
            self._scope.apply(call, *arguments, state, slack)
            if state.pop("learned", False):
                state = {"fitted_rows_only": True}
            if "value" not in state:
                self._scope.apply(call, *self._arguments(call, vector), state, slack)

    def _arguments(self, call: Call, vector: Floats) -> tuple[list[Any], dict[str, Any]]:
        values = self._single(vector)
        arguments = [self._evaluate(part, values)[0] for part in call.arguments]
        return arguments, {name: self._evaluate(part, values)[0] for name, part in call.keywords}

    def try_batching(self, theta: Floats) -> None:
        """Use a user's function on whole batches if that gives the same as one call each.

        It has worked at `theta`, so from now on an error means only "not at these values".
        """
        self._proven = True
        if not self.is_batched:
            pair = np.array([theta, theta * 1.001])
            with suppress(NbselectError):
                self.is_batched = np.allclose(self._at_once(pair), self.values(pair), 1e-12, 0)

    def prove(self, points: Floats) -> None:
        """`try_batching` at the first of the points where a user's function works, if any."""
        errors = []
        for vector in points:
            try:
                if np.isfinite(self.values(vector[None])).all():
                    self.try_batching(vector)
                    return
            except NbselectError as error:
                errors.append(error)
        if len(errors) == len(points):
            raise errors[0]
        self._proven = True

    def part(self, node: Node, parameters: dict[str, Floats]) -> Floats:
        """Any expression of the data and of parameters shaped (batch, 1 or rows)."""
        if node.text not in self._varying and set(names_in(node)) & parameters.keys():
            self._varying |= self._holding_parameters(node)
        if self._exact or not any(call in self._opaque for call in walk(node)):
            return as_numbers(self._evaluate(node, parameters)[0], node.text)
        # A user's function is not run only to size another part, which is then taken to be 1.
        return np.ones((1, 1))

    def _holding_parameters(self, root: Node) -> set[str]:
        return {node.text for node in walk(root) if self.parameters.keys() & names_in(node)}

    def function_of(self, call: Call) -> str | None:
        """R's name for what it does, or None if that is not known."""
        return (self._elementary(call) or call.function) if self._has_derivative(call) else None

    def values(self, theta: Floats) -> Floats:
        """Means, shaped (batch, rows)."""
        if self._fitted and (finite := np.isfinite(theta).all(axis=1)).any():
            self._require_row_wise(self._fitted, theta[finite.argmax()])
            self._fitted = None
        if self.is_batched:
            with suppress(NbselectError):
                return self._at_once(theta)
        return np.array([self._one(vector) for vector in theta]).reshape(len(theta), self.n)

    def linearised(self, theta: Floats) -> tuple[Floats, Floats]:
        """Means, and their derivatives shaped (batch, parameters, rows)."""
        jacobian = np.zeros((len(theta), self.size, self.n))
        if self._exact:
            value, slopes = self._evaluate(self.right, self._spread(theta), differentiate=True)
            values = self._shaped(value, (len(theta), self.n))
            for name, slope in slopes.items():
                parameter = self.parameters[name]
                if parameter.factor:
                    jacobian[:, parameter.first + parameter.factor.codes, np.arange(self.n)] = slope
                else:
                    jacobian[:, parameter.first] = slope
        else:
            values = self.values(theta)
            for column in range(self.size):
                jacobian[:, column] = self._difference(theta, values, column)
        # 0 * inf arises where the mean has levelled off, as x^b does at x = 0.
        if not np.isfinite(jacobian.sum()):
            jacobian[~np.isfinite(jacobian)] = 0
        return values, jacobian

    def rounding(self, theta: Floats) -> Floats:
        """For each member, about the largest error that floating point leaves in a mean."""
        if not self._exact:
            return np.zeros(len(theta))
        error = self._with_error(self.right, self._spread(theta))[1]
        return np.asarray(np.broadcast_to(error, (len(theta), self.n)).max(axis=1))

    def _with_error(self, node: Node, parameters: dict[str, Any]) -> tuple[Any, Any]:
        """Each operation rounds its result, and passes on its arguments' errors by its slopes."""
        if (
            not isinstance(node, Call)
            or node.text not in self._varying
            or is_call(node, "[", *FLAT)
        ):
            return self._evaluate(node, parameters)[0], 0.0
        arguments, errors = zip(
            *(self._with_error(p, parameters) for p in node.arguments), strict=True
        )
        value = self._scope.apply(node, list(arguments), {})
        total = np.finfo(float).eps * np.abs(value)
        for position, error in enumerate(errors):
            total = total + np.abs(
                chain_rule(self._partial(node, position, value, arguments), error)
            )
        return value, np.where(np.isfinite(total), total, 0)

    def _partial(self, call: Call, position: int, value: Any, arguments: Sequence[Any]) -> Any:
        if name := self._elementary(call):
            return ELEMENTARY[name].slope(arguments[0], value)
        return PARTIALS[call.function](position, value, *arguments)

    def _difference(self, theta: Floats, values: Floats, column: int) -> Floats:
        def across(step: Floats) -> Floats:
            unit = np.arange(self.size) == column
            stencil = Stencil(lambda shift: self.values(theta + shift * unit), 0.0, step)
            return stencil.slope_within_domain(values)

        size = np.abs(theta[:, [column]])
        step = _RELATIVE_STEP * np.where(size > 0, size, 1)
        slope = across(step)
        # A step relative to a parameter near zero is lost in rounding.
        change = np.nanmax(np.abs(slope * step), axis=1, keepdims=True, initial=0)
        lost = (change < 1e-9 * np.abs(values).max(axis=1, keepdims=True)) & (size < 1e-3)
        return across(np.where(lost, _RELATIVE_STEP, step)) if lost.any() else slope

    def _at_once(self, theta: Floats) -> Floats:
        value, _ = self._evaluate(self.right, self._spread(theta))
        return self._shaped(value, (len(theta), self.n))

    def _single(self, vector: Floats) -> dict[str, Any]:
        spread = self._spread(vector[None])
        return {k: v[0] if self.parameters[k].factor else v[0, 0] for k, v in spread.items()}

    def _one(self, vector: Floats) -> Floats:
        values = self._single(vector)
        try:
            with at_most(_CALLS + _CALLS_A_ROW * self.n) if self.impatient else nullcontext():
                return self._shaped(self._evaluate(self.right, values)[0], (self.n,))
        except NbselectError:
            if not self._proven:
                raise
            return np.full(self.n, np.nan)

    def _shaped(self, value: Any, shape: tuple[int, ...]) -> Floats:
        numbers = as_numbers(value, self.right.text)
        try:
            return np.broadcast_to(numbers, shape)
        except ValueError:
            raise NbselectError(f"{self.right.text} must give one value for each row.") from None

    def _spread(self, theta: Floats) -> dict[str, Floats]:
        """Each parameter shaped (batch, 1), or (batch, rows) if it has levels."""
        return {
            name: theta[:, p.first + p.factor.codes] if p.factor else theta[:, p.first, None]
            for name, p in self.parameters.items()
        }

    def _elementary(self, call: Call) -> str | None:
        function = self._scope.user_function(call)
        name = elementary_name(function) if function else call.function
        return name if name in ELEMENTARY and len(call.arguments) == 1 else None

    def _has_derivative(self, call: Call) -> bool:
        if call.keywords or self._scope.user_function(call):
            return not call.keywords and self._elementary(call) is not None
        return bool(self._elementary(call)) or is_call(call, "[", *PARTIALS, *FLAT)

    def _evaluate(
        self, node: Node, parameters: dict[str, Any], differentiate: bool = False
    ) -> tuple[Any, Slopes]:
        """The value, and by forward differentiation its slope in each parameter that it holds."""
        if isinstance(node, Literal) or node.text not in self._varying:
            return self._scope.evaluate(node), {}
        if isinstance(node, Name):
            return parameters[node.name], {node.name: 1.0} if differentiate else {}
        if node.function == "[":
            return self._evaluate(node.arguments[0], parameters, differentiate)
        parts = [self._evaluate(part, parameters, differentiate) for part in node.arguments]
        keywords = {name: self._evaluate(part, parameters)[0] for name, part in node.keywords}
        arguments = [value for value, _ in parts]
        value = self._scope.apply(node, arguments, keywords)
        slopes: Slopes = {}
        for position, (_, inner) in enumerate(parts):
            if inner and node.function not in FLAT:
                partial = self._partial(node, position, value, arguments)
                for name, slope in inner.items():
                    chained = chain_rule(partial, slope)
                    slopes[name] = slopes[name] + chained if name in slopes else chained
        return value, slopes
