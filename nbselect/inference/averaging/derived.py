"""Functions of the coefficients, such as an ED50, by the delta method."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.differences import jacobian
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import quoted
from nbselect.families.links import LINKS
from nbselect.formula.coefficient_names import Expression
from nbselect.formula.syntax import Call, is_call
from nbselect.inference.averaging.ensemble import Member, NoSuchQuantity
from nbselect.inference.averaging.estimates import Estimate
from nbselect.inference.averaging.layout import Layout
from nbselect.inference.averaging.moments import FORGIVEN, with_weight
from nbselect.inference.ranking import Ranking
from nbselect.linalg.basis import arbitrary
from nbselect.models.model import Model
from nbselect.models.results.estimates import Coefficients
from nbselect.models.structure import same

_STEP = 1e-5  # Of a coefficient, or of its error if that is less.
# The interval of such a function is that of its argument, transformed.
_OUTERMOST = {"exp": "log", "plogis": "logit", "pnorm": "probit"}


@dataclass(eq=False)
class Derivation:
    """One expression for all the models of a `ranking`, or one for each by its name."""

    expressions: object
    ranking: Ranking | None

    def __post_init__(self) -> None:
        if isinstance(self.expressions, Mapping) and self.ranking:
            candidate_set = self.ranking.candidate_set
            indices = np.array([candidate_set.index(name) for name in self.expressions], np.intp)
            own = self.expressions.values()
            self.expressions = dict(zip(candidate_set.names(indices), own, strict=True))

    @property
    def name(self) -> str:
        own = self.expressions
        return own if isinstance(own, str) else "derived"

    @cached_property
    def _shared(self) -> dict[str, str]:
        """The coefficients of models that are all sums of terms; for each, why it is not one thing.

        A model that lacks such a coefficient has it at zero.
        """
        if self.ranking is None or not isinstance(self.expressions, str):
            return {}
        candidate_set = self.ranking.candidate_set
        weighty = with_weight(self.ranking.weight)
        layout = Layout()
        for name, model in candidate_set.representing(self.ranking.ranked).items():
            if model.design is None:
                return {}
            own = model.clustered(None).coefficients()
            counts = candidate_set.is_search or candidate_set.index(name) in weighty
            layout.add(own.names, own.terms, counts=counts)
        return dict(zip(layout.names, layout.objections(candidate_set, weighty), strict=True))

    def expression(self, name: str, known: Sequence[str]) -> Expression:
        """That of one model, which has the `known` coefficients."""
        text = self.expressions
        if isinstance(text, Mapping):
            if name not in text:
                raise NoSuchQuantity(
                    f"Candidate {name!r} has no expression. Give it one, or leave it out with "
                    f".replace(excluded={[name]!r})."
                )
            text = text[name]
        expression = Expression(text, list(dict.fromkeys([*known, *self._shared])))
        for used in expression.names:
            if reason := self._shared.get(used):
                raise NoSuchQuantity(
                    f"{used} does not mean one thing in all the models. {reason} Give each model "
                    "its own expression in a dict, or use effects()."
                )
        if self._rivals and not _is_free_of_scale(expression):
            raise NoSuchQuantity(
                f"The coefficients of {quoted(self._rivals)} are on different scales, so {text} "
                "is not one thing in both. Give each model its own expression in a dict, or use "
                "effects()."
            )
        return expression

    @cached_property
    def _rivals(self) -> list[str]:
        """Two models that share an expression, if they differ in their link or transform."""
        if not (self.ranking and self._shared):
            return []
        weighty = with_weight(self.ranking.weight, FORGIVEN)
        (first, one), *others = self.ranking.candidate_set.representing(weighty).items()
        return next(([first, name] for name, own in others if not _same_scale(one, own)), [])

    def estimate(self, member: Member, factor: float) -> Estimate:
        fits = member.fits
        own = fits.coefficients()
        if isinstance(fits, Model):
            own = _with_parameters(own, fits.parameter_estimates())
            estimate, root, df = own.estimate[None], own.root[None], np.full((1, 1), own.df)
        else:
            estimate, root, df = own.estimate, own.root, fits.df[:, None]
        places = places_of(own)
        values, se = np.zeros((2, len(estimate)))
        link = LINKS["identity"]
        groups = self._alike(member)
        for name, some in groups:
            try:
                expression = self.expression(name, list(places))
            except NbselectError as error:
                if member.is_negligible:
                    raise NoSuchQuantity from error
                raise
            node = expression.node
            if len(groups) == 1 and isinstance(node, Call) and is_call(node, *_OUTERMOST):
                link, node = LINKS[_OUTERMOST[node.function]], node.parts[0]
            # A coefficient that the model lacks is the zero that is put after the others.
            used = [places.get(key, -1) for key in expression.names]
            point = np.pad(estimate[some], [(0, 0), (0, 1)])[:, used]
            roots = np.pad(root[some], [(0, 0), (0, 1), (0, 0)])[:, used]
            values[some], slopes = _linearised(partial(expression, node=node), point, roots)
            if member.model.traits.likelihood and not own.clustered:
                values[some][np.isnan(roots).any(axis=(1, 2))] = np.nan  # A search stopped there.
            se[some] = np.linalg.norm((slopes[:, None] @ roots)[:, 0], axis=1)
            if own.satterthwaite:
                size = len(own.names)
                contrast = np.nan_to_num(slopes) @ np.eye(size + 1, size)[used]
                df = np.nan_to_num(own.satterthwaite(contrast), nan=np.inf)[:, None]
        lost = ~np.isfinite(values) * member.weights
        if lost.sum() > FORGIVEN:
            raise NoSuchQuantity(
                f"Candidate {member.names()[int(lost.argmax())]!r} has no finite value of "
                f"{self.name if isinstance(self.expressions, str) else 'its expression'}: a "
                "coefficient is aliased, diverges, is absent or is out of the function's range."
            )
        return Estimate.linked(link, values[:, None], se[:, None] * factor, df)

    def _alike(self, member: Member) -> list[tuple[str, slice]]:
        """The fits that share an expression, with the name of one."""
        given = self.expressions
        if not isinstance(given, Mapping) or len(member.weights) == 1:
            return [(member.name, slice(None))]
        return [
            (name, slice(at, at + 1))
            for at, name in enumerate(member.names())
            if name in given or member.weights[at] > FORGIVEN
        ]


def _same_scale(one: Model, other: Model) -> bool:
    """A log link is on the scale of a model of the logarithm."""
    scales = []
    for own in filter(None, (one.structure, other.structure)):
        values, is_log = own.response.values, own.logged or own.link == "log"
        scales.append(
            ("identity", np.log(values + (values == 0))) if is_log else (own.link, values)
        )
    return scales[0][0] == scales[-1][0] and same(scales[0][1], scales[-1][1])


def _is_free_of_scale(expression: Expression) -> bool:
    """As a ratio of coefficients is, such as the LD50 under a logit or a probit link."""
    point = np.abs(arbitrary(len(expression.names)))
    return bool(np.isclose(expression(point), expression(0.37 * point), rtol=1e-9, equal_nan=True))


def _linearised(
    function: Callable[[Floats], Floats], point: Floats, roots: Floats
) -> tuple[Floats, Floats]:
    """Its value and gradient for each fit."""
    se = np.nan_to_num(np.linalg.norm(roots, axis=-1))
    step = _STEP * np.clip(np.abs(point), 1e-4 * se, se)
    slopes = jacobian(lambda shift: function(point + shift * step), np.zeros(point.shape[1]), 1.0)
    return function(point), np.where(step > 0, slopes / step, 0)


def places_of(own: Coefficients) -> dict[str, int]:
    """By name, and by label: `e1` is also `e[ship]`."""
    return {name: at for names in (own.labels, own.names) for at, name in enumerate(names)}


def _with_parameters(own: Coefficients, others: Coefficients) -> Coefficients:
    """Scales and shapes follow the coefficients, unless one of those has the name."""
    kept = [at for at, name in enumerate(others.names) if name not in own.names]
    if not kept:
        return own
    root = np.pad(own.root, [(0, 0), (0, others.root.shape[1] - own.root.shape[1])])
    names = [*own.names, *(others.names[at] for at in kept)]
    estimate = np.append(own.estimate, others.estimate[kept])
    return Coefficients(
        names, estimate, np.vstack([root, others.root[kept]]), own.df, [], own.labels
    )
