"""R's `Surv`: what each row says of a lifetime."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pandas.api.types import infer_dtype

from nbselect._utils.arrays import Bools, Floats
from nbselect._utils.errors import NbselectError
from nbselect.data.table import Table
from nbselect.data.values import as_numbers
from nbselect.formula.functions.arguments import matched
from nbselect.formula.scope import Scope
from nbselect.formula.syntax import Call, Literal, Node, names_in

# The arguments of each type. The first is the one that may not be a predictor too.
_ROLES = {
    "right": ("time", "event"),
    "left": ("time", "event"),
    "counting": ("time2", "time", "event"),
    "interval": ("time", "time2", "event"),
    "interval2": ("time", "time2"),
}
_FORMS = (
    'Write Surv(time), Surv(time, event), Surv(time, event, type="left"), '
    'Surv(lower, upper, type="interval2") or Surv(entry, exit, event).'
)
_LABELS = ("string", "categorical", "boolean", "mixed", "mixed-integer")


class Lifetimes(NamedTuple):
    """Each lies in (lower, upper], or equals both. Open ends are 0 and infinity."""

    lower: Floats
    upper: Floats
    entry: Floats | None = None
    """The time that the row had to outlive to be in the data."""


@dataclass(frozen=True)
class Surv:
    kind: str
    nodes: tuple[Node, ...]
    """In the order of `_ROLES`."""

    @classmethod
    def of(cls, left: Node) -> "Surv":
        """Any other expression is a time that every row has."""
        if not (isinstance(left, Call) and left.function == "Surv"):
            return cls("right", (left,))
        names = ("time", "time2", "event", "type")
        try:
            given, _ = matched(names, left.arguments, dict(left.keywords))
        except NbselectError as error:
            raise NbselectError(f"Cannot read {left.text}: {error}") from None
        kind = _kind(given)
        if kind in ("right", "left") and "time2" in given and "event" not in given:
            given["event"] = given.pop("time2")  # As in R, a lone second argument is the event.
        roles = ("time",) if kind == "right" and len(given) == 1 else _ROLES.get(kind, ())
        if not roles or given.keys() != set(roles):
            raise NbselectError(f"{left.text} is not supported. {_FORMS}")
        return cls(kind, tuple(given[role] for role in roles))

    def open_ended(self, table: Table) -> list[str]:
        """The columns in which a missing or infinite value is an open end, and no fault."""
        ends = self.nodes[:2] if self.kind.startswith("interval") else ()
        columns = [name for name in names_in(*ends) if name in table.names]
        return [name for name in columns if infer_dtype(table.series(name)) not in _LABELS]

    def exclusions(self, scope_of: Callable[[Sequence[Node]], Scope]) -> dict[str, Bools]:
        """The rows that say nothing of their lifetime, by reason."""
        if self.kind in ("right", "left"):
            return {}
        scope = scope_of(self.nodes)
        first, second = (_ends(node, scope) for node in self.nodes[:2])
        if self.kind == "counting":
            return {"no time at risk": (first == second) & ~_events(self.nodes[2], scope)}
        if self.kind == "interval":
            return {f"missing {self.nodes[0].text}": np.isnan(first)}
        lower, upper = _opened(first, second)
        neither = f"neither {self.nodes[0].text} nor {self.nodes[1].text} bounds the time"
        return {neither: (lower == 0) & (upper == np.inf)}

    def read(self, scope: Scope) -> Lifetimes:
        if self.kind == "interval2":
            lower, upper = (_ends(node, scope) for node in self.nodes)
            return self._checked(lower, upper, scope)
        if self.kind == "interval":
            return self._coded_intervals(scope)
        time = scope.numbers(self.nodes[0])
        entry = self._entry(time, scope) if self.kind == "counting" else None
        _require_positive(time, self.nodes[0], scope)
        if len(self.nodes) == 1:
            return Lifetimes(time, time)
        events = _events(self.nodes[-1], scope)
        if self.kind == "left":
            return Lifetimes(np.where(events, time, 0), time)
        return Lifetimes(time, np.where(events, time, np.inf), entry)

    def _entry(self, time: Floats, scope: Scope) -> Floats | None:
        last, first = (node.text for node in self.nodes[:2])
        entry = scope.numbers(self.nodes[1])
        fix = "Count both times from the start of life."
        scope.rows.require(entry >= 0, entry, f"The entry {first} is negative", fix)
        scope.rows.require(
            time > entry,
            time,
            f"The exit {last} is not after the entry {first}",
            "Surv(entry, exit, event) needs some time at risk: correct or remove those rows.",
        )
        return entry if entry.any() else None

    def _coded_intervals(self, scope: Scope) -> Lifetimes:
        time, time2 = (_ends(node, scope) for node in self.nodes[:2])
        codes = scope.numbers(self.nodes[2])
        scope.rows.require(
            np.isin(codes, (0, 1, 2, 3)),
            codes,
            f'The event {self.nodes[2].text} is not coded as type="interval" expects',
            "Use 0 for right-censored, 1 for observed, 2 for left-censored and 3 for an interval.",
        )
        upper = np.select([codes == 0, codes == 3], [np.inf, time2], time)
        return self._checked(np.where(codes == 2, 0, time), upper, scope)

    def _checked(self, lower: Floats, upper: Floats, scope: Scope) -> Lifetimes:
        first, last = (node.text for node in self.nodes[:2])
        lower, upper = _opened(lower, upper)
        scope.rows.require(
            (lower >= 0) & (lower < np.inf),
            lower,
            f"The lower end {first} is negative or infinite",
            "Where it is unknown, give 0 or leave it missing.",
        )
        scope.rows.require(
            upper >= lower,
            upper,
            f"The interval from {first} to {last} ends before it starts",
            f"Where no event was seen, leave {last} missing or make it infinite.",
        )
        _require_positive(upper, self.nodes[1], scope)
        scope.rows.require(
            (lower > 0) | (upper < np.inf), lower, "The time has no bound", "Remove those rows."
        )
        return Lifetimes(lower, upper)


def _kind(given: dict[str, Node]) -> str:
    """Takes `type` out of the arguments. As in R, a unique start of its name will do."""
    written = given.pop("type", None)
    if written is None:
        return "counting" if len(given) == 3 else "right"
    text = written.value if isinstance(written, Literal) else None
    if not isinstance(text, str) or text in _ROLES:
        return str(text)
    kinds = [kind for kind in _ROLES if kind.startswith(text)]
    return kinds[0] if len(kinds) == 1 else ""


def _ends(node: Node, scope: Scope) -> Floats:
    """Unlike other variables, these may be missing or infinite."""
    return np.broadcast_to(as_numbers(scope.evaluate(node), node.text), len(scope.rows))


def _opened(lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    return np.where(lower > -np.inf, lower, 0), np.where(np.isnan(upper), np.inf, upper)


def _require_positive(times: Floats, node: Node, scope: Scope) -> None:
    problem = f"The response {node.text} is not positive"
    scope.rows.require(times > 0, times, problem, "A lifetime model needs values above zero.")


def _events(node: Node, scope: Scope) -> Bools:
    codes = scope.numbers(node)
    first = 1 if codes.max() == 2 and codes.min() >= 1 else 0
    scope.rows.require(
        (codes == first) | (codes == first + 1),
        codes,
        f"The event {node.text} is not coded as Surv() expects",
        f"Use 0/1, 1/2 or False/True for censored/observed, or a test such as {node.text} == 2. "
        'If it is the end of an interval, add type="interval2".',
    )
    return codes > first
