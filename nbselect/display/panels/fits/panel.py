"""The Fits view: which models to draw, against what, and split by what."""

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import quoted
from nbselect._utils.progress import Task
from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.fit import Fit
from nbselect.display.panels.classes import NO_RESIDUALS, class_probabilities, has_residuals
from nbselect.display.panels.columns import Columns
from nbselect.display.panels.distributions.views import VIEWS, suitable
from nbselect.display.panels.fits.choices import Choices, LogAxis
from nbselect.display.panels.fits.facets import split
from nbselect.display.panels.fits.means import mean_curves
from nbselect.display.panels.fits.survival import survival_curves
from nbselect.display.wire import Payload, rounded

NO_SPLIT = ""
MEAN = ""
_CURVES = "curves"
_MOST_CURVES = 6
_MOST_LEVELS_UNASKED = 6


def fits_panel(
    evaluation: Evaluation,
    x: object = None,
    by: object = None,
    kind: object = None,
    outcome: object = None,
    choices: Choices | None = None,
) -> Task[Payload]:
    """A choice that cannot be used gives way to the default. `NO_SPLIT` gives one plot.

    Only a figure gives `choices`.
    """
    fits, failed = leading_fits(evaluation)
    kinds = {key: VIEWS[key].label for key in suitable(evaluation, fits)}
    if evaluation.predictors or not kinds or all(fit.model.traits.lifetime for fit in fits):
        kinds = {_CURVES: "Curves"} | kinds
    kind = kind if kind in kinds else next(iter(kinds))
    menu = {"kind": kind, "kinds": list(kinds.items())}
    if kind != _CURVES:
        return menu | {"gallery": distributions_of(evaluation, str(kind), fits, failed)}
    notes = _left_out(evaluation, fits, failed, "curve")
    return menu | (yield from _curves(evaluation, fits, notes, x, by, outcome, choices))


def distributions_of(
    evaluation: Evaluation, kind: str, fits: list[Fit], failed: list[str]
) -> Payload:
    gallery = VIEWS[kind].build(evaluation, fits)
    return gallery | {"notes": [*gallery["notes"], *_left_out(evaluation, fits, failed, "plot")]}


def _curves(
    evaluation: Evaluation,
    fits: list[Fit],
    notes: list[str],
    x: object,
    by: object,
    outcome: object,
    asked: Choices | None,
) -> Task[Payload]:
    if not any(map(has_residuals, fits)):
        raise NbselectError(NO_RESIDUALS)
    choices = asked or Choices()
    columns = Columns(evaluation, (fit.model for fit in fits))
    against = None
    if not all(fit.model.traits.lifetime for fit in fits):
        against = str(x) if x in columns.predictors else columns.default_axis(by, *choices.at)
        if against is None:
            raise NbselectError("The models have no predictor to draw curves against.")
    splits = [name for name in columns.predictors if name not in (against, *choices.at)]
    if by != NO_SPLIT and by not in splits:
        by = _default_split(columns, splits, lifetimes=against is None)
    if against in choices.at:
        raise NbselectError(f"{against!r} is on the x axis, so at cannot hold it.")
    facets, left_out = split(columns, str(by) or None)
    facets = choices.facets(columns, facets)
    left_out += choices.notes(columns)
    outcome, outcomes = _outcome(fits, outcome)
    if against is None:
        drawn = yield from survival_curves(evaluation, columns, fits, facets, choices)
    else:
        positions, scale = columns.axis(against)
        choices = asked or Choices(log_x=LogAxis.suits(positions, scale))
        drawn = yield from mean_curves(
            evaluation, columns, fits, facets, against, str(by) or None, outcome, choices
        )
        if choices.log_x and not asked:
            _in_logs(drawn, np.unique(positions))
    menus = {"by": by, "splits": splits, "outcome": outcome or MEAN, "outcomes": outcomes}
    return drawn | menus | {"notes": [*notes, *left_out, *drawn["notes"]]}


def _in_logs(drawn: Payload, doses: Floats) -> None:
    """The page has only linear axes, so it gets logs, with the doses for ticks."""
    places = np.log10(LogAxis(**drawn["x"].pop("log")).placed(doses))
    drawn["x"]["ticks"] = [
        (at, f"{dose:.3g}" if dose < 1e3 else f"{dose:,.0f}")
        for at, dose in zip(places, doses, strict=True)
    ]
    for facet in drawn["facets"]:
        facet["grid"] = rounded(np.log10(facet["grid"]))
        for part in filter(None, (facet["points"], facet.get("faint"))):
            part["x"] = rounded(np.log10(part["x"]))
    control = ", with 0 set apart" if doses[0] == 0 else ""
    drawn["notes"].append(f"{drawn['x']['label']} is on a log scale{control}.")


def _outcome(fits: list[Fit], asked: object) -> tuple[str | None, list[tuple[str, str]]]:
    """The class whose probability to draw, or None for the mean; and the menu of them."""
    found = ((fit, class_probabilities(fit)) for fit in fits)
    fit, classes = next(((fit, own) for fit, own in found if own), (fits[0], None))
    if classes is None:
        return None, []
    menu = [(name, f"P({name})") for name in classes.names]
    has_mean = bool(fit.model.response.class_values) and any(f.model.traits.mean for f in fits)
    menu = [(MEAN, "The mean"), *menu] if has_mean else menu
    if asked in classes.names:
        return str(asked), menu
    # The ends of an order are the classes whose probability only rises or only falls.
    usual = -1 if classes.ordered else int(classes.values.sum(axis=1).argmax())
    return None if has_mean else classes.names[usual], menu


def leading_fits(evaluation: Evaluation) -> tuple[list[Fit], list[str]]:
    """Those to draw, and the names of the models that failed."""
    ranking = evaluation.ranking
    order = evaluation.order({})
    # Failures come last.
    leading = map(evaluation.fit, evaluation.candidate_set.names(order[:_MOST_CURVES]))
    fits = [fit for fit in leading if not fit.failure]
    failed = [
        ranking.names[index]
        for index, model in ranking.detailed.items()
        if ranking.active[index] and model.failure
    ]
    if not fits:
        raise NbselectError("No model could be fitted, so there are no curves.")
    return fits, failed


def _left_out(evaluation: Evaluation, fits: list[Fit], failed: list[str], noun: str) -> list[str]:
    ranking = evaluation.ranking
    notes = [f"No {noun} for {quoted(failed)}: the fit failed."] if failed else []
    if len(fits) + len(failed) < (total := int(ranking.active.sum())):
        which = "leading" if len(ranking.ranked) >= len(fits) else "first"
        notes.append(f"{noun.title()}s are drawn for the {len(fits)} {which} models of {total:,}.")
    return notes


def _default_split(columns: Columns, splits: list[str], lifetimes: bool) -> str:
    """A factor if there is one, and of few levels if there is a choice."""
    ordered = [name for name in columns.by_interest if name in splits and name in columns.in_terms]
    grouping = [name for name in ordered if columns.has_levels(name)]
    grouping.sort(key=lambda name: len(columns.factor(name).levels) > _MOST_LEVELS_UNASKED)
    return next(iter(grouping or (ordered if lifetimes else [])), NO_SPLIT)
