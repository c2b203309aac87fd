"""Read the left side of a formula, and check it against a model's domain."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import quoted
from nbselect.data.values import Columns, Factor
from nbselect.formula.rows import Rows
from nbselect.formula.scope import Scope
from nbselect.formula.surv import Surv
from nbselect.formula.syntax import Node, is_call

_ROUNDING = 1e-7


@dataclass(frozen=True, eq=False)
class Response:
    text: str
    values: Floats
    """Numbers, counts, proportions or times."""
    discrete: bool = False
    """Whether the likelihood is made of probabilities rather than densities."""
    trials: Floats | None = None
    events: Bools | None = None
    """Which lifetimes are known exactly. None unless some row is censored or enters late."""
    weights: Floats | None = None
    """Precision for a density; a multiplier of the log-likelihood for a probability."""
    source: tuple[Node, Scope] | None = None
    """The expression that gave the values, from which a Jacobian can be found."""
    classes: tuple[str, ...] = ()
    class_values: tuple[float, ...] = ()
    """If the `classes` are numbers that `values` holds as they are; otherwise it holds codes."""
    mass_at_zero: bool = False
    """Whether some rows are zeros, which have a probability while the others have a density."""
    lower: Floats | None = None
    upper: Floats | None = None
    """With `lower`, each lifetime's interval, if any is censored otherwise than on the right.
    `values` then holds a time in or at the end of it."""
    entry: Floats | None = None
    """The time that each row had to outlive to be in the data, if any is above zero."""

    def take(self, rows: Any) -> "Response":
        arrays = ("values", "trials", "events", "weights", "lower", "upper", "entry")
        taken: dict[str, Any] = {
            name: array[rows] for name in arrays if (array := getattr(self, name)) is not None
        }
        return replace(self, **taken)

    @property
    def label(self) -> str:
        return self.text if self.trials is None else "Proportion"

    @property
    def weight(self) -> Floats | float:
        return 1.0 if self.weights is None else self.weights

    @property
    def codes(self) -> Ints:
        """Each row's place among the `classes`."""
        if self.class_values:
            return np.searchsorted(self.class_values, self.values)
        return self.values.astype(np.intp)

    @property
    def measure(self) -> str:
        """What the likelihood is made of. Two likelihoods compare only if this is the same."""
        if self.mass_at_zero:
            return "densities with a mass at zero"
        return "probabilities" if self.discrete else "densities"

    @property
    def ended(self) -> Bools:
        """Which lifetimes are known to have ended, at an exact time or not."""
        if self.upper is not None:
            return self.upper < np.inf
        return np.ones(self.values.shape, dtype=bool) if self.events is None else self.events

    @property
    def interval(self) -> tuple[Floats, Floats]:
        """The least and the most that each value can be. Open ends are 0 and infinity."""
        if self.lower is not None and self.upper is not None:
            return self.lower, self.upper
        return self.values, np.where(self.ended, self.values, np.inf)

    @property
    def cells(self) -> dict[str, Ints]:
        """Outcome classes, which no training set should lack."""
        if self.events is not None:
            return {"(outcome)": self.ended.astype(np.intp)}
        if len(self.classes) > 2:
            return {"(outcome)": self.codes}
        has_zeros = self.discrete or self.mass_at_zero
        return {"(outcome)": (self.values > 0).astype(np.intp)} if has_zeros else {}


def response_nodes(left: Node) -> list[Node]:
    """The expressions to evaluate: `Surv` is not a function, but its arguments are."""
    return list(Surv.of(left).nodes)


def _refuse_other_forms(left: Node) -> None:
    if is_call(left, "cbind", "Surv"):
        use = 'glm(formula, "binomial")' if is_call(left, "cbind") else "aft(formula, dist)"
        raise NbselectError(f"The response {left.text} needs {use}.")


def continuous(left: Node, scope: Scope, weights: Floats | None) -> Response:
    _refuse_other_forms(left)
    return Response(left.text, scope.numbers(left), weights=weights, source=(left, scope))


def require_positive(response: Response, rows: Rows, model: str) -> Response:
    values = response.values
    fix = f"{model} needs values above zero."
    rows.require(values > 0, values, f"The response {response.text} is not positive", fix)
    return response


def as_counts(response: Response, rows: Rows) -> Response:
    counts = whole_counts(response.values, rows, f"The response {response.text}")
    return replace(response, values=counts, discrete=True)


def classes(left: Node, scope: Scope) -> Response:
    """Labels as codes from 0; of two, the second level is the success, as in R."""
    value = scope.variable(left)
    if not isinstance(value, Factor):
        return continuous(left, scope, None)
    if value.levels != ("FALSE", "TRUE"):
        value = value.without_unused()
    source = (left, scope) if value.levels == ("FALSE", "TRUE") else None
    return Response(left.text, value.codes.astype(float), True, source=source, classes=value.levels)


def binomial(left: Node, scope: Scope, weights: Floats | None) -> Response:
    value = None if is_call(left, "Surv") else scope.variable(left)
    if isinstance(value, Columns):
        return from_successes_and_failures(left.text, value.matrix, scope.rows, weights)
    response = continuous(left, scope, None) if value is None else classes(left, scope)
    if len(response.classes) not in (0, 2):
        raise NbselectError(
            f"A binomial response has two levels, but {left.text} has {quoted(response.classes)}. "
            f'Say which is the success, as in I({left.text} == "{response.classes[0]}").'
        )
    return as_proportions(response, scope.rows, weights)


def as_proportions(response: Response, rows: Rows, trials: Floats | None) -> Response:
    values = response.values
    name = f"The response {response.text}"
    spellings = "Give 0/1, cbind(successes, failures), or a proportion with the trials as weights."
    rows.require((values >= 0) & (values <= 1), values, f"{name} is outside 0 to 1", spellings)
    if is_binary(values):
        return replace(response, discrete=True, weights=trials)
    if trials is None:
        rows.require((values == 0) | (values == 1), values, f"{name} is a fraction", spellings)
    trials = whole_counts(np.asarray(trials), rows, "The number of trials")
    successes = _successes(values, trials, rows, name)
    return replace(response, values=successes / trials, discrete=True, trials=trials, source=None)


def _successes(proportions: Floats, trials: Floats, rows: Rows, name: str) -> Floats:
    """Proportions may have been saved rounded, so long as only one count rounds to each."""
    products = proportions * trials
    misses = np.abs(products - np.round(products))
    decimals = next(
        (d for d in range(2, 7) if np.allclose(proportions, proportions.round(d), 1e-7, 0)), 7
    )
    reach = trials * 0.5 * 10.0**-decimals * (1 + 1e-4)
    exact = misses <= 1e-3  # R's tolerance.
    fix = "Give the counts as cbind(successes, failures)."
    rows.require(exact | (misses <= reach), products, f"{name} times the trials is fractional", fix)
    rows.require(
        exact | (1 - misses > reach),
        proportions,
        f"{name} has too few decimals to tell the number of successes",
        fix,
    )
    return np.round(products)


def from_successes_and_failures(
    text: str, matrix: Floats, rows: Rows, weights: Floats | None
) -> Response:
    if matrix.shape[1] != 2:
        raise NbselectError(f"{text} must have two columns: successes and failures.")
    successes = whole_counts(matrix[:, 0], rows, f"The number of successes in {text}")
    trials = successes + whole_counts(matrix[:, 1], rows, f"The number of failures in {text}")
    rows.require(trials > 0, trials, f"{text} has no trials", "Remove those rows.")
    proportions = successes / trials
    if is_binary(proportions):
        # The same likelihood as 0/1 rows with weights, so it gets the same form.
        return Response(
            text, proportions, True, weights=trials * (1 if weights is None else weights)
        )
    return Response(text, proportions, True, trials=trials, weights=weights)


def survival(left: Node, scope: Scope, *, for_fitting: bool = True) -> Response:
    """The simplest form that holds the lifetimes, so that two spellings of them are one."""
    surv = Surv.of(left)
    time = surv.nodes[0]
    _refuse_other_forms(time)
    lower, upper, entry = surv.read(scope)
    events = lower == upper
    if events.all() and entry is None:
        return Response(time.text, lower, source=(time, scope))
    ended = upper < np.inf
    if for_fitting and not (ended.any() and lower.any()):
        side = "left-" if ended.any() else ""
        raise NbselectError(
            f"Every row of {left.text} is {side}censored, so nothing can be estimated."
        )
    if (ended == events).all():
        return Response(left.text, lower, events=events, entry=entry, source=(time, scope))
    middle = np.where(events | ~ended, lower, upper)
    inside = ended & ~events & (lower > 0)
    middle[inside] = np.sqrt(lower[inside]) * np.sqrt(upper[inside])
    source = (time, scope) if surv.kind == "left" else None
    return Response(left.text, middle, events=events, lower=lower, upper=upper, source=source)


def is_binary(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def as_frequencies(weights: Floats) -> Floats | None:
    """The weights as numbers of rows, if they are all whole."""
    rounded = np.round(weights)
    return rounded if ((np.abs(weights - rounded) <= _ROUNDING) & (rounded > 0)).all() else None


def whole_counts(values: Floats, rows: Rows, name: str) -> Floats:
    rounded = np.round(values)
    fix = "Counts are whole numbers from 0."
    rows.require(values >= -_ROUNDING, values, f"{name} is negative", fix)
    rows.require(np.abs(values - rounded) <= _ROUNDING, values, f"{name} is fractional", fix)
    return rounded
