"""Put all candidates' responses on one scale, or refuse."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import NbselectError, blaming
from nbselect._utils.phrases import listing
from nbselect.formula.response import Response
from nbselect.formula.syntax import Call
from nbselect.formula.transform import Transform, form_of, source_column, transform_of
from nbselect.inference.candidates.back_transform import back_transformed
from nbselect.linalg.holdouts import Holdouts
from nbselect.models.model import Model
from nbselect.models.results.prediction import Prediction
from nbselect.models.results.refits import HeldOut
from nbselect.models.structure import same


@dataclass(frozen=True, eq=False)
class Conversion:
    """From one model's own response to the common one."""

    transform: Transform | None = None
    has_mean: bool = True

    @property
    def log_jacobian(self) -> float:
        return float(self.transform.log_jacobian.sum()) if self.transform else 0.0

    def mean(self, mean: Floats, sd: Floats | float | None) -> Floats:
        if self.transform is None:
            return mean
        if not self.has_mean or self.transform.form is None:
            return np.full(mean.shape, np.nan)
        return self.transform.form.mean(mean, 0.0 if sd is None else sd)

    def held_out(self, held: HeldOut, holdouts: Holdouts) -> None:
        if self.transform:
            held.mean = self.mean(held.mean, held.sd)
            jacobian = self.transform.log_jacobian[holdouts.rows]
            held.loglik += self.log_jacobian - (jacobian * holdouts.valid).sum(axis=1)
            if held.log_density is not None:
                held.log_density += jacobian

    def prediction(self, own: Prediction) -> Prediction:
        if self.transform is None:
            return own
        mean = self.mean(own.mean, own.sd)
        form = self.transform.form
        if own.se is None or own.confidence is None or form is None:
            return replace(own, mean=mean, se=None, sd=None, confidence=None)
        if form.affine:
            confidence = own.confidence.rescaled(form.scale, form.shift)
            se = own.se / abs(form.scale)
        else:
            se, confidence = back_transformed(own, form)
        return replace(own, mean=mean, se=se, sd=None, confidence=confidence)


@dataclass(frozen=True, eq=False)
class Scale:
    response: Response
    conversions: dict[str, Conversion]
    """Only for candidates with a transform."""
    notes: list[str]

    def conversion(self, name: str) -> Conversion:
        return self.conversions.get(name, Conversion())


def common_scale(models: Mapping[str, Model]) -> Scale:
    responses = {name: model.response for name, model in models.items()}
    first = next((name for name, model in models.items() if model.traits.mean), next(iter(models)))
    response = responses[first]
    conversions: dict[str, Conversion] = {}
    notes: list[str] = []
    other = next((name for name, y in responses.items() if not _same_outcomes(y, response)), None)
    if other is not None:
        response, conversions = _transformed(models, _mismatch(first, other, responses))
        notes.append(_transform_note(response.text, conversions, responses))
    discrete = [name for name, y in responses.items() if y.discrete]
    for name in discrete[1:]:
        one, two = responses[discrete[0]], responses[name]
        if not (same(one.trials, two.trials) and same(one.weight, two.weight)):
            raise NbselectError(
                f"Candidates {discrete[0]!r} and {name!r} have different trials or weights, so "
                "they describe different data. Give them the same."
            )
    return Scale(response, conversions, notes)


def _same_outcomes(one: Response, other: Response) -> bool:
    if len(one.classes) > 2 and len(other.classes) > 2:  # Their orders and codings may differ.
        places = [other.classes.index(c) if c in other.classes else -1 for c in one.classes]
        return bool((np.array(places)[one.codes] == other.codes).all())
    # Proportions saved to a few digits still count the same successes.
    trials = one.trials if one.trials is not None else other.trials
    if trials is not None and np.all(np.abs(one.values - other.values) * trials <= 1e-3):
        return True
    # The middle of an interval and its lower end give its upper end.
    parts = attrgetter("values", "events", "ended", "lower", "entry")
    return all(map(same, parts(one), parts(other)))


def _mismatch(first: str, other: str, responses: Mapping[str, Response]) -> NbselectError:
    one, two = responses[first], responses[other]
    if one.events is not None or two.events is not None:
        late = one.entry is not None or two.entry is not None
        bounded = one.lower is not None or two.lower is not None
        what = "entries, times and events" if late else "times and events"
        cause = (
            f"A censored response compares only with the same {'intervals' if bounded else what}."
        )
    elif one.text == two.text:
        cause = "The values differ, so their rows cannot be matched. Fit both to the same data."
    else:
        cause = "Use one response, or transforms of one column written in the formula, as log(y)."
    return NbselectError(
        f"Candidates {first!r} and {other!r} model different responses ({one.text} and "
        f"{two.text}), so they cannot share a table. {cause}"
    )


def _transformed(
    models: Mapping[str, Model], refusal: NbselectError
) -> tuple[Response, dict[str, Conversion]]:
    common: Response | None = None
    conversions: dict[str, Conversion] = {}
    for name, model in models.items():
        y = model.response
        column = y.source and y.events is None and source_column(*y.source)
        if not (column and y.source and isinstance(y.source[1].rows.columns[column], np.ndarray)):
            raise refusal
        values = np.asarray(y.source[1].rows.columns[column], dtype=float)
        common = common or Response(column, values)
        if column != common.text or not same(values, common.values):
            raise refusal
        if not same(values, y.values):
            with blaming(name):
                transform = transform_of(*y.source, column)
            if y.discrete:
                transform = replace(transform, log_jacobian=np.zeros(len(values)))
            conversions[name] = _conversion(model, transform)
    assert common is not None
    return common, conversions


def _conversion(model: Model, transform: Transform) -> Conversion:
    """Only a normal prediction says enough of its spread to be back-transformed."""
    normal = not model.failure and model.traits.mean and model.fitted().sd is not None
    form = transform.form
    return Conversion(transform, form is not None and (form.affine or normal))


def is_transformed(y: Response) -> bool:
    """Whether it is computed from the data's columns, as log(y) is."""
    node = y.source[0] if y.source and not y.discrete else None
    return isinstance(node, Call)


def to_response(model: Model, conversion: Conversion) -> Conversion:
    """To the column that a model's left side transforms, if `conversion` does not lead there."""
    y = model.response
    if conversion.transform or not (y.source and is_transformed(y)):
        return conversion
    column = source_column(*y.source)
    if not (column and (form := form_of(*y.source, column))):
        raise NbselectError(
            f'scale="response" cannot undo {y.text}. It can undo logs, powers, logits and changes '
            "of units of one column."
        )
    return _conversion(model, Transform.of_form(form, np.zeros(0)))


def _transform_note(
    column: str, conversions: Mapping[str, Conversion], responses: Mapping[str, Response]
) -> str:
    transforms = listing(dict.fromkeys(responses[name].text for name in conversions))
    return (
        f"All figures are on the scale of {column}: likelihoods of {transforms} include the "
        f"Jacobian, and predictions are back-transformed to the mean of {column}."
    )
