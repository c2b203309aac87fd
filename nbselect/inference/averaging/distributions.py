"""What a model's distribution says of new rows: outcomes, quantiles and survival.

All are found on the model's own scale, and a transform of the response is then undone.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy import special

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.data.table import Table
from nbselect.families.classes import Classes
from nbselect.families.links import LINKS, POSITIVE, REALS, UNIT, Link
from nbselect.formula.functions.elementary import normal_density
from nbselect.formula.response import Response
from nbselect.formula.transform import Form
from nbselect.inference.averaging.ensemble import Member
from nbselect.inference.averaging.estimates import Estimate
from nbselect.inference.averaging.predictions import mean_estimate
from nbselect.inference.averaging.tail_areas import Tails
from nbselect.models.results.confidence import Confidence
from nbselect.models.results.linearised import Linearised, as_arguments
from nbselect.models.results.normal_scores import Calibrated, normal_score

Trials = Callable[[Table], Floats]
"""Reads each new row's number of trials."""

_LOG_LOG = Link(
    lambda s: np.log(-np.log(s)),
    lambda eta: np.exp(-np.exp(eta)),
    lambda eta: -np.exp(eta - np.exp(eta)),
    means=UNIT,
    direction=-1,
)
_INTERVAL_SCALES = {REALS: "identity", POSITIVE: "log", UNIT: "logit"}


@dataclass(frozen=True, eq=False)
class Undone:
    """Tails on a model's own scale, as those of the column that it transforms."""

    own: Tails
    form: Form

    def quantile(self, p: float) -> Floats:
        return self.form.back(self.own.quantile(p if self.form.direction > 0 else 1 - p))

    def tail_area(self, means: Floats) -> tuple[Floats, Floats]:
        area, density = self.own.tail_area(self.form.forward(means))
        area = area if self.form.direction > 0 else 1 - area
        return area, density * np.abs(self.form.slope(means))

    def of_models(self, models: Bools) -> "Undone":
        return replace(self, own=self.own.of_models(models))

    def of_rows(self, rows: Ints) -> "Undone":
        return replace(self, own=self.own.of_rows(rows))


def _undone(tails: Callable[[float], Tails], form: Form | None) -> Callable[[float], Tails]:
    if form is None:
        return tails
    return lambda p: Undone(tails(p if form.direction > 0 else 1 - p), form)


def _distribution(
    member: Member, table: Table, what: str, trials: Trials, each: int = 1
) -> tuple[Linearised, Response, Form | None]:
    """The rows, a response that holds their trials and precision, and any transform."""
    model, transform = member.model, member.conversion.transform
    if not model.traits.likelihood:
        raise member.lacks(what, "it predicts no distribution")
    if transform and transform.inverse is None:
        raise member.lacks(what, f"{model.response.text} cannot be transformed back")
    rows = member.fits.linearised(table)
    family = rows.family
    if isinstance(family, Classes) and not family.is_ordered and len(family.classes) > 2:
        raise member.lacks(what, f"the classes of {model.response.text} have no order")
    y = rows.typical
    if model.response.trials is not None:
        y = replace(y, trials=np.repeat(trials(table)[rows.complete], each))
    return rows.repeated(each), y, transform.inverse if transform else None


def outcome_estimate(
    table: Table, member: Member, level: float, factor: float, trials: Trials
) -> Estimate:
    """The mean and its error, with limits for a new outcome."""
    rows, y, form = _distribution(member, table, "prediction interval", trials)
    if rows.family.is_linear and form is None:
        value, se, student = _student(rows, factor)
        return Estimate(value, se, lambda _: student, of_outcomes=True)
    if member.conversion.has_mean:
        mean = mean_estimate(table, member, level, factor)._replace(of_outcomes=True)
    else:
        unknown = rows.scattered(np.array(np.nan))
        mean = Estimate(unknown, unknown, None, of_outcomes=True)
    # Through a link that bends, a random effect leaves the outcome skew.
    if rows.family.is_normal and (rows.family.link == "identity" or rows.known_variance is None):
        student = _student(rows, factor)[2]
        return mean._replace(tails=_undone(lambda _: student, form))
    spread = factor if member.model.traits.unit_dispersion else 1.0
    tails = partial(Calibrated.of_outcomes, rows, y, factor, spread)
    return mean._replace(tails=_undone(tails, form))


def _student(rows: Linearised, factor: float) -> tuple[Floats, Floats, Confidence]:
    """The mean, its error and the outcome's t distribution, which is exact for a linear model."""
    centre, se, df = rows.spread(rows.family.mean)
    sd = rows.sd(rows.less_biased[1])
    assert sd is not None
    variance, error = rows.scattered(sd * sd), (se * factor) ** 2
    if rows.covariance.clustered or not rows.family.has_dispersion:
        # Satterthwaite's, for two parts that rest on the same residuals.
        parts = error / np.sqrt(df) + variance / np.sqrt(rows.scattered(rows.variance_df()))
        df = np.nan_to_num(((error + variance) / parts) ** 2, nan=np.inf, posinf=np.inf)
    spread = np.sqrt(error + variance)
    return centre, se * factor, Confidence(LINKS["identity"], centre, spread, spread, df)


def quantile_estimate(
    table: Table, member: Member, p: Floats, factor: float, trials: Trials
) -> Estimate:
    """Wald limits, on the log scale for a positive response; for counts, by inverting a test."""
    rows, y, form = _distribution(member, table, "quantiles", trials, len(p))
    family = rows.family
    own_p = np.resize(p if form is None or form.direction > 0 else 1 - p, rows.eta.shape[1])
    value = family.quantile(y, *as_arguments(rows.values), own_p)
    tails: Callable[[float], Tails]
    if y.discrete or member.model.response.mass_at_zero:
        tails = cache(partial(Calibrated.of_quantiles, rows, y, factor, own_p))
        # A step has no slope, so its error is read from a 95% interval.
        low, high = (tails(side).quantile(side) for side in ((1 - 0.95) / 2, (1 + 0.95) / 2))
        se = (high - low) / (2 * special.ndtri(0.975))
    else:
        link = LINKS[_INTERVAL_SCALES[family.domain.bounds]]
        # F(q) = p, so q moves by -dF / f.
        at = replace(y, values=value)
        se, df = rows.errors(rows.slopes(partial(normal_score, family, at)))
        density = np.exp(rows.at(partial(family.logpdf, at)))
        se = se * factor * normal_density(special.ndtri(own_p)) / density
        centre = link.predictor(family.quantile(y, *rows.less_biased, own_p))
        spread = rows.scattered(se / link.slope(link.predictor(value)))
        wald = Confidence(link, rows.scattered(centre), spread, spread, rows.scattered_df(df))
        se, tails = rows.scattered(se), lambda _: wald
    if rows.known_variance is not None and rows.known_variance.any():
        value = family.quantile(y, *as_arguments(rows.of_outcomes), own_p)
    value = rows.scattered(value)
    if form:
        value = form.back(value)
        se = se / np.abs(form.slope(value))
    return Estimate(value, se, _undone(tails, form))


def survival_estimate(
    table: Table, member: Member, times: Floats, factor: float, trials: Trials
) -> Estimate:
    """P(Y > time), with Wald limits on the log(-log) scale for lifetimes, or else the probit."""
    rows, y, form = _distribution(member, table, "survival probabilities", trials, len(times))
    family = rows.family
    own = np.resize(form.forward(times) if form else times, rows.eta.shape[1])
    reverse = bool(form and form.direction < 0)
    values, below, above = _within_range(rows, y, own, member.model.response.mass_at_zero)
    at = replace(y, values=values)
    link = _LOG_LOG if family.is_lifetime and not reverse else LINKS["probit"]

    def linked(eta: Floats, nuisance: Floats) -> Floats:
        if link is _LOG_LOG:
            return np.log(-family.logsf(at, eta, nuisance))
        return normal_score(family, at, eta, nuisance) * (1 if reverse else -1)

    se, df = rows.errors(rows.slopes(linked))
    centre, point = linked(*rows.less_biased), rows.at(linked, rows.of_outcomes)
    for outside, sure in ((below, not reverse), (above, reverse)):
        end = link.predictor(np.array(float(sure))) + 0 * rows.eta
        centre, point = (np.where(outside, end, part) for part in (centre, point))
    certain = np.isinf(point)
    spread = np.where(certain, 0, se * factor)
    found = Estimate.linked(
        link,
        rows.scattered(np.clip(centre, -1e3, 1e3)),
        rows.scattered(spread),
        rows.scattered_df(df),
    )
    se = np.where(certain, 0, spread * np.abs(link.slope(point)))
    return found._replace(value=rows.scattered(link.mean(point)), se=rows.scattered(se))


def _within_range(
    rows: Linearised, y: Response, times: Floats, holds_zero: bool
) -> tuple[Floats, Bools, Bools]:
    """Values that the family can take and that have the same tails; and where there are none."""
    family = rows.family
    low, high = family.mean_range
    below = times < low if y.discrete or holds_zero else times <= low
    above = times >= high
    if y.discrete and not family.has_classes:
        trials = 1.0 if y.trials is None else y.trials
        times = np.floor(times * trials + 1e-9) / trials
    inside = 0.0 if y.discrete else 0.5
    return np.where(below | above, inside, times), below, above
