"""A response written as a monotone function of one column: its Jacobian and its way back."""

import math
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect._utils.differences import derivative
from nbselect._utils.errors import NbselectError
from nbselect.formula.functions.elementary import elementary_name
from nbselect.formula.scope import Scope
from nbselect.formula.syntax import Call, Name, Node, names_in

_LOG_BASES = {"log": math.e, "log2": 2.0, "log10": 10.0, "log1p": math.e}
_QUADRATURE_NODES = 64


@dataclass(frozen=True)
class Form:
    """`scale * core(inner_scale * y + inner_shift) + shift`, which can be inverted."""

    scale: float = 1.0
    shift: float = 0.0
    core: str = "identity"
    power: float = 1.0
    inner_scale: float = 1.0
    inner_shift: float = 0.0

    @property
    def affine(self) -> bool:
        return self.core == "identity"

    def then_affine(self, scale: float, shift: float) -> "Form":
        return replace(self, scale=self.scale * scale, shift=self.shift * scale + shift)

    def then(self, core: str, power: float = 1.0) -> "Form | None":
        if core == "power" and power == 1:
            return self
        return Form(1.0, 0.0, core, power, self.scale, self.shift) if self.affine else None

    def mean(self, location: Floats, sd: Floats | float) -> Floats:
        """The mean of y, given that its transform is normal (or the transform is affine)."""
        centre = (location - self.shift) / self.scale
        spread = sd / abs(self.scale)
        if self.affine:
            return centre
        if self.core == "log":
            inner = np.exp(centre + spread**2 / 2)  # The lognormal's mean.
        else:
            # Gauss-Hermite quadrature, which m nodes make exact up to degree 2m - 1.
            polynomial = self.core == "power" and (1 / self.power).is_integer()
            count = min(int(1 / self.power) // 2 + 1, 100) if polynomial else _QUADRATURE_NODES
            nodes, weights = hermegauss(count)
            inner = np.zeros(centre.shape)
            for node, weight in zip(nodes, weights / weights.sum(), strict=True):
                inner += weight * self._inverse(centre + spread * node, polynomial)
        return np.asarray((inner - self.inner_shift) / self.inner_scale)

    @property
    def direction(self) -> int:
        return int(np.sign(self.scale * self.power * self.inner_scale))

    def forward(self, y: Floats) -> Floats:
        """Beyond the values that y can take, it is infinite."""
        inner = self.inner_scale * y + self.inner_shift
        if self.core == "power":
            beyond = -np.inf if self.power > 0 else np.inf
            inner = np.where(inner < 0, beyond, np.abs(inner) ** self.power)
        elif self.core == "log":
            inner = np.log(np.maximum(inner, 0))
        elif self.core == "qlogis":
            inner = special.logit(np.clip(inner, 0, 1))
        return np.asarray(self.scale * inner + self.shift)

    def slope(self, y: Floats) -> Floats:
        """Of `forward`."""
        inner = self.inner_scale * y + self.inner_shift
        own = self.power * inner ** (self.power - 1)
        if self.core in ("log", "qlogis"):
            own = 1 / inner if self.core == "log" else 1 / (inner * (1 - inner))
        return np.asarray(self.scale * self.inner_scale * own)

    def back(self, values: Floats) -> Floats:
        """The reverse of `forward`. Values that no y gives go to the nearest end of its range."""
        centre = (values - self.shift) / self.scale
        if self.affine:
            return centre
        inner = np.exp(centre) if self.core == "log" else self._inverse(centre, polynomial=False)
        return np.asarray((inner - self.inner_shift) / self.inner_scale)

    def _inverse(self, value: Floats, polynomial: bool) -> Floats:
        if self.core == "qlogis":
            return np.asarray(special.expit(value))
        return np.asarray((value if polynomial else np.maximum(value, 0)) ** (1 / self.power))


@dataclass(frozen=True, eq=False)
class Transform:
    log_jacobian: Floats
    form: Form | None
    """None when there is no predictive mean, as for 1/y."""
    inverse: Form | None = None
    """The same, even so. None when there is no way back in closed form."""

    @classmethod
    def of_form(cls, form: Form | None, log_jacobian: Floats) -> "Transform":
        return cls(log_jacobian, form if form and form.power > 0 else None, form)


def source_column(node: Node, scope: Scope) -> str | None:
    columns = [name for name in names_in(node) if name in scope.rows.columns]
    return columns[0] if len(columns) == 1 else None


def transform_of(node: Node, scope: Scope, column: str) -> Transform:
    y = np.asarray(scope.rows.columns[column], dtype=float)
    form = form_of(node, scope, column)
    if form and form.affine:
        slope = np.full(len(y), form.scale)
    else:
        scope.rows.require(
            y > 0,
            y,
            f"{node.text} cannot be compared with other scales of {column}, which is not positive",
            "The ranking would hinge on how zeros are treated. For counts, use "
            'glm(formula, "poisson") or "negative_binomial".',
        )
        slope = _slope(node, scope, column, y)
    steps = np.diff(scope.numbers(node)[np.unique(y, return_index=True)[1]])
    if not any((sign * slope > 0).all() and (sign * steps >= 0).all() for sign in (1, -1)):
        raise NbselectError(
            f"{node.text} is not a smooth, strictly monotone function of {column}, so its "
            "likelihood cannot be put on that scale. Compare it in a table of its own."
        )
    return Transform.of_form(form, np.log(np.abs(slope)))


def _slope(node: Node, scope: Scope, column: str, y: Floats) -> Floats:
    """Central differences, with Richardson's extrapolation to about twelve digits."""

    def at(values: Floats) -> Floats:
        rows = copy(scope.rows)
        rows.columns = {**rows.columns, column: values}
        rows.evaluated = {}
        return np.asarray(scope.on(rows).evaluate(node), dtype=float)

    slope = np.full(len(y), np.nan)
    # A finer step serves values close to the edge of the domain, such as 0.9999 in a logit.
    for relative in (1e-3, 1e-5, 1e-7, 1e-9):
        wide = derivative(at, y, relative * y)
        narrow = derivative(at, y, relative * y / 2)
        settled = np.isnan(slope) & (np.abs(wide - narrow) <= 1e-4 * np.abs(narrow))
        slope[settled] = ((4 * narrow - wide) / 3)[settled]
        if not np.isnan(slope).any():
            break
    return slope


def _varies(node: Node, scope: Scope, column: str) -> bool:
    if isinstance(node, Call):
        is_summary = scope.remembers(node, "value")
        return not is_summary and any(_varies(part, scope, column) for part in node.parts)
    return isinstance(node, Name) and node.name == column


def form_of(node: Node, scope: Scope, column: str) -> Form | None:
    if not isinstance(node, Call):
        return Form()
    varying = [part for part in node.parts if _varies(part, scope, column)]
    inner = form_of(varying[0], scope, column) if len(varying) == 1 else None
    if inner is None:
        return None
    user_function = scope.user_function(node)
    function = elementary_name(user_function) if user_function else node.function
    constants = [scope.evaluate(part) for part in node.parts if part is not varying[0]]
    first = dict(node.keywords).get("x", node.parts[0])
    on_the_left = first is varying[0]

    def through(value: float) -> float:
        def argument(part: Node) -> Any:
            return np.array([value]) if part is varying[0] else scope.evaluate(part)

        keywords = {name: argument(part) for name, part in node.keywords}
        return float(scope.replay(node, list(map(argument, node.arguments)), keywords)[0])

    is_affine = function in ("(", "I", "+", "-", "*") or scope.remembers(node, "line")
    if is_affine or (function in ("/", "scale") and on_the_left):
        span = float(np.abs(scope.numbers(varying[0])).max()) or 1.0
        return inner.then_affine((through(span) - through(0)) / span, through(0))
    if function == "/":
        reciprocal = inner.then("power", -1.0)
        return reciprocal and reciprocal.then_affine(through(1), 0)
    if function in _LOG_BASES and on_the_left:
        logged = inner.then_affine(1, function == "log1p").then("log")
        base = constants[0] if constants else _LOG_BASES[function]
        return logged and logged.then_affine(1 / np.log(base), 0)
    if function == "sqrt" or (function == "^" and on_the_left):
        return inner.then("power", float(constants[0]) if constants else 0.5)
    return inner.then("qlogis") if function == "qlogis" and not constants else None
