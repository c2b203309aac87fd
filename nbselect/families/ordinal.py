"""Ordered classes, by McCullagh's (1980) cumulative link model."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.differences import derivative
from nbselect._utils.errors import NbselectError
from nbselect.data.kinds import Kind
from nbselect.data.values import Factor
from nbselect.families.classes import Classes, Labels, chosen
from nbselect.families.family import Derivatives, Parameter, by_row
from nbselect.families.links import LINKS, REALS, UNIT, Link, LogProbabilities
from nbselect.formula.response import Response
from nbselect.formula.scope import Scope
from nbselect.formula.syntax import Name, Node, is_call

_STEP = 1e-4
_LARGEST_LOG = 700.0
_MAKE_FACTORS = ("factor", "as.factor", "ordered", "C", "relevel", "cut")


class _OrderedLabels(Labels):
    def read(self, left: Node, scope: Scope, weights: Floats | None) -> Response:
        response = super().read(left, scope, weights)
        value = scope.evaluate(left)
        is_categorical = isinstance(left, Name) and scope.rows.kinds.get(left.name) != Kind.TEXT
        if isinstance(value, Factor) and not (
            value.ordered or is_categorical or is_call(left, *_MAKE_FACTORS)
        ):
            raise NbselectError(
                f"The response {left.text} is text, which has no order. Give its classes from "
                "lowest to highest, with pandas.Categorical(values, categories, ordered=True) or "
                f'factor({left.text}, levels = c(...)); or use the "multinomial" family.'
            )
        return response


def _mirrored(link: Link) -> Link:
    """1 - F(-x), for the distribution function F of a link."""

    def logs(x: Floats) -> LogProbabilities:
        success, failure, slope, bend = link.log_probabilities(-x)
        return LogProbabilities(failure, success, slope, -bend)

    return Link(
        lambda p: -link.predictor(1 - p),
        lambda x: np.exp(logs(x).success),
        lambda x: link.slope(-x),
        means=UNIT,
        logs=logs,
    )


_LINKS = LINKS | {"loglog": _mirrored(LINKS["cloglog"])}


class _Interval(NamedTuple):
    """log(F(upper) - F(lower)), with derivatives by a shift s of both ends and by the width w."""

    value: Floats
    s: Floats
    ss: Floats
    w: Floats
    sw: Floats
    ww: Floats


class Ordinal(Classes):
    """P(Y <= class j) = F(threshold_j - x'b).

    The predictor keeps its intercept, which is minus the first threshold, so that it is like any
    other family's. The shapes are the gaps between thresholds: one for each inner class.
    """

    name = "ordinal"
    title = "Ordinal"
    domain = _OrderedLabels(REALS)
    links = ("logit", "probit", "cloglog", "loglog", "cauchit")
    concave_links = links[:-1]
    is_ordered = True

    def __init__(self, link: str, y: Response) -> None:
        super().__init__(link, y)
        self.nuisance_parameters = tuple(
            Parameter(name, LINKS["identity"], lower=0.0, longest_step=np.inf)
            for name in self.classes[1:-1]
        )
        self.threshold_names = ["|".join(pair) for pair in pairwise(self.classes)]

    @property
    def link_function(self) -> Link:
        return _LINKS[self.link]

    @property
    def may_stop_short(self) -> bool:
        return not self.is_concave

    def named(self, nuisance: Floats) -> dict[str, float]:
        """None: the thresholds are shown among the coefficients."""
        return {}

    def log_probabilities(self, eta: Floats, nuisance: Floats) -> Floats:
        ends = _cuts(nuisance).swapaxes(0, 1) - eta
        logs = self.link_function.log_probabilities(ends)
        below, above = (
            logs._replace(success=logs.success[part], failure=logs.failure[part])
            for part in (slice(-1), slice(1, None))
        )
        return np.concatenate([logs.success[:1], _log_between(below, above), logs.failure[-1:]])

    def probabilities(self, eta: Floats, nuisance: Floats) -> Floats:
        if self.link != "logit":
            return super().probabilities(eta, nuisance)
        odds = np.exp((_cuts(nuisance).swapaxes(0, 1) - eta).clip(-_LARGEST_LOG, _LARGEST_LOG))
        above = 1 / (1 + odds)
        below = odds * above
        inner = below[1:] * above[:-1] * -np.expm1(-by_row(nuisance).swapaxes(0, 1))
        return np.concatenate([below[:1], inner, above[-1:]])

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        codes = self._codes(y)
        lower, width = self._ends(codes, eta, nuisance)
        return np.asarray(self._interval(codes, lower, width, value_only=True).value * y.weight)

    def by_predictor(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        codes = self._codes(y)
        own = self._interval(codes, *self._ends(codes, eta, nuisance))
        return Derivatives(own.value, [-own.s], [[own.ss]]).times(y.weights)

    def derivatives(self, y: Response, eta: Floats, nuisance: Floats) -> Derivatives:
        codes = self._codes(y)
        own = self._interval(codes, *self._ends(codes, eta, nuisance))
        if y.weights is not None:
            own = _Interval(*(part * y.weights for part in own))
        first = [-own.s, *self._by_gaps(codes, own.s, own.w)]
        second = [[own.ss]]
        diagonal = self._by_gaps(codes, own.ss, own.ww)
        for earlier, crossed in enumerate(self._by_gaps(codes, own.ss, own.sw)):
            # Wherever a gap counts, an earlier one shifts both ends, as the predictor does.
            second.append([-crossed, *[crossed] * earlier, diagonal[earlier]])
        return Derivatives(own.value, first, second)

    def scores(self, y: Response, eta: Floats, nuisance: Floats) -> list[Floats]:
        codes = self._codes(y)
        lower, width = self._ends(codes, eta, nuisance)
        if self.link == "logit":
            over = (codes < len(self.classes) - 1) / (1 + np.exp(lower + width))
            shift, widening = over - (codes > 0) / (1 + np.exp(-lower)), over + 1 / np.expm1(width)
        else:
            own = self._interval(codes, lower, width)
            shift, widening = own.s, own.w
        if y.weights is not None:
            shift, widening = shift * y.weights, widening * y.weights
        return [-shift, *self._by_gaps(codes, shift, widening)]

    def laplace_derivatives(
        self, y: Response, eta: Floats, nuisance: Floats
    ) -> tuple[Derivatives, list[Floats]]:
        codes = self._codes(y)
        lower, width = self._ends(codes, eta, nuisance)

        def bends(shifted: Floats) -> Floats:
            own = self._interval(codes, shifted, width)
            return np.array([own.ss, own.sw])

        by_shift, by_width = derivative(bends, lower, _STEP) * y.weight
        third = [-by_shift, *self._by_gaps(codes, by_shift, by_width)]
        return self.derivatives(y, eta, nuisance), third

    def _by_gaps(self, codes: Ints, by_shift: Floats, by_width: Floats) -> list[Floats]:
        """A gap widens its own class and shifts those above it."""
        return [
            by_shift * (codes > gap) + by_width * (codes == gap)
            for gap in range(1, len(self.classes) - 1)
        ]

    def _ends(self, codes: Ints, eta: Floats, nuisance: Floats) -> tuple[Floats, Floats]:
        """Each row's lower end and width. An outer class has a unit width from its one end."""
        cuts = _cuts(nuisance)
        ones = np.ones_like(cuts[:, :1])
        lower = np.hstack([-ones, cuts])
        width = np.hstack([ones, by_row(nuisance), ones])
        if codes.ndim == cuts.shape[2] == 1:
            lower, width = (part[..., 0].take(codes, axis=1) for part in (lower, width))
        else:
            lower, width = (chosen(part.swapaxes(0, 1), codes) for part in (lower, width))
        return lower - eta, width

    def _interval(
        self, codes: Ints, lower: Floats, width: Floats, *, value_only: bool = False
    ) -> _Interval:
        has_lower, has_upper = codes > 0, codes < len(self.classes) - 1
        if self.link == "logit" and not value_only:
            return _logistic(lower, width, has_lower * 1.0, has_upper * 1.0)
        below, above = map(self.link_function.log_probabilities, (lower, lower + width))
        inner = _log_between(below, above)
        value = np.where(has_lower, np.where(has_upper, inner, below.failure), above.success)
        if value_only:
            return _Interval(*[value] * 6)
        down = np.exp(np.where(has_lower, below.slope - value, -np.inf))
        up = np.exp(np.where(has_upper, above.slope - value, -np.inf))
        s = up - down
        bent = up * above.bend
        return _Interval(
            value, s, bent - down * below.bend - s * s, up, bent - up * s, bent - up * up
        )

    def pearson(self, y: Response, eta: Floats, nuisance: Floats) -> tuple[Floats, Floats]:
        densities = self.link_function.slope(_cuts(nuisance).swapaxes(0, 1) - eta)
        changes = np.diff(np.nan_to_num(densities), axis=0, prepend=0, append=0)
        chances = np.fmax(self.probabilities(eta, nuisance), 1e-300)
        information = np.maximum((changes**2 / chances).sum(axis=0), 1e-300) * y.weight
        return self.by_predictor(y, eta, nuisance).first[0] / np.sqrt(information), information

    def rough_predictor(self, y: Response) -> Floats:
        """The middle of each row's class, under the thresholds of the classes' shares."""
        middles = self.link_function.predictor(self.shares.cumsum() - self.shares / 2)
        return np.asarray((middles - self._rough_thresholds[0])[self._codes(y)])

    def rough_shapes(self, y: Response, eta: Floats, weights: Floats) -> Floats:
        return np.tile(np.diff(self._rough_thresholds), (len(eta), 1))

    def dispersed_shapes(self, y: Response) -> Floats:
        return np.diff(self._rough_thresholds)

    @property
    def _rough_thresholds(self) -> Floats:
        return self.link_function.predictor(self.shares.cumsum()[:-1])


def _cuts(gaps: Floats) -> Floats:
    """The thresholds less the first, shaped (members, thresholds, rows or 1)."""
    gaps = by_row(gaps)
    return np.hstack([np.zeros((len(gaps), 1, gaps.shape[2])), gaps.cumsum(axis=1)])


def _log_between(below: LogProbabilities, above: LogProbabilities) -> Floats:
    """log(F(upper) - F(lower)), from whichever tail is the smaller."""
    high = below.failure < above.success
    larger = np.where(high, below.failure, above.success)
    smaller = np.where(high, above.failure, below.success)
    return np.asarray(larger + np.log(-np.expm1(np.minimum(smaller - larger, 0))))


def _logistic(lower: Floats, width: Floats, has_lower: Floats, has_upper: Floats) -> _Interval:
    """Here the probability is F(upper) (1 - F(lower)) (1 - exp(-width))."""
    fall = np.exp(-width)
    under = np.exp(np.minimum(lower, _LARGEST_LOG)) * has_lower
    over = np.exp(np.minimum(-lower - width, _LARGEST_LOG)) * has_upper
    not_under, not_over = 1 / (1 + under), 1 / (1 + over)
    under *= not_under
    over *= not_over
    inside = 1 - fall * (has_lower * has_upper)
    odds = fall / inside
    sw = -over * not_over
    value = np.log(not_under * not_over * inside)
    return _Interval(
        value, over - under, sw - under * not_under, over + odds, sw, sw - odds / inside
    )
