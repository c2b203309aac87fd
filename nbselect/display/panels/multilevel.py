"""A model's group effects, variance components and smooths."""

import numpy as np
from scipy import special

from nbselect._utils.arrays import Floats
from nbselect._utils.phrases import listing
from nbselect.data.values import level_label
from nbselect.display import plots
from nbselect.display.panels import points
from nbselect.display.wire import Payload
from nbselect.formula.design import INTERCEPT
from nbselect.formula.parts import part_and_term
from nbselect.inference.diagnostics.quantiles import normal_envelope, normal_scores
from nbselect.models.model import Model, Multilevel
from nbselect.models.results.effects import GroupEffects, SmoothCurve

_Z = float(special.ndtri(0.975))
_MOST_EFFECTS = 6
_MOST_SMOOTHS = 12
_MOST_LEVELS = 150
# Characters along the axis. Past this, some levels would be named and others not.
_ROOM_FOR_NAMES = 56
_MOST_IN_RUG = 200
# Of the variance of an effect: less than this is left when the data say nothing of a level.
_UNINFORMED = 1e-6


def variance_components(model: Model) -> list[Payload]:
    """A row for each effect, with its correlations with those above it."""
    if not (isinstance(model, Multilevel) and model.groupings):
        return []
    return [
        {
            "group": "" if at else group,
            "levels": None if at else len(np.unique(model.groupings[group])),
            "name": name,
            "sd": own.sd[at],
            "correlations": own.correlation[at, :at],
        }
        for group, own in model.variance_components().items()
        for at, name in enumerate(own.names)
    ]


def group_effects(model: Model) -> Payload | None:
    if not (isinstance(model, Multilevel) and model.groupings):
        return None
    effects = model.group_effects()
    spreads = {
        (group, at): sd
        for group, own in model.variance_components().items()
        for at, sd in enumerate(own.sd)
    }
    titles = {(group, at): _title(group, effects[group].names[at]) for group, at in spreads}
    standardized = {key: _standardized(effects[key[0]], key[1], sd) for key, sd in spreads.items()}
    varying = [key for key in spreads if np.isfinite(standardized[key]).any()]
    shown = varying[:_MOST_EFFECTS]
    drawn = []
    for group, at in shown:
        title = titles[group, at]
        drawn += [
            _caterpillar(title, effects[group], at),
            _quantile_plot(title, effects[group], standardized[group, at]),
        ]
    flat = listing(title for key, title in titles.items() if key not in varying)
    notes = [
        "Effects are on the scale of the link. In the Q-Q plots each is divided by its own "
        "standard deviation, as small groups are shrunk more."
        if shown
        else None,
        f"There is no variance, so nothing to draw, for {flat}." if flat else None,
        f"The first {len(shown)} of {len(varying)} are drawn." if shown != varying else None,
        f"Of more than {_MOST_LEVELS} levels, the extremes and an even sample are drawn."
        if any(len(effects[group].levels) > _MOST_LEVELS for group, _ in shown)
        else None,
    ]
    return plots.gallery("Group effects", drawn, notes, in_pairs=True)


def _title(group: str, effect: str) -> str:
    return group if effect == INTERCEPT else f"{effect} | {group}"


def _standardized(effects: GroupEffects, at: int, sd: float) -> Floats:
    """A mode's variance is the effect's, less what is still unknown of it given the data."""
    variance = sd**2 - effects.sd[:, at] ** 2
    return effects.modes[:, at] / np.sqrt(
        np.where(variance > _UNINFORMED * sd**2, variance, np.nan)
    )


def _caterpillar(title: str, effects: GroupEffects, at: int) -> Payload:
    order = np.argsort(effects.modes[:, at], kind="stable")
    count = len(order)
    ranks = points.evenly(np.arange(count), _MOST_LEVELS)
    if count > _MOST_LEVELS:
        ranks = np.union1d(ranks, np.r_[:5, count - 5 : count])
    levels = order[ranks]
    mode, reach = effects.modes[levels, at], _Z * effects.sd[levels, at]
    names = list(map(level_label, effects.levels[levels]))
    place = ranks + 1.0
    x = plots.axis("Level, by rank", place)
    if count * (2 + max(map(len, names))) <= _ROOM_FOR_NAMES:
        ticks = list(zip(place.tolist(), names, strict=True))
        x = {"label": "Level", "domain": (0.4, count + 0.6), "ticks": ticks}
    layers = [
        plots.rule(x["domain"], (0, 0)),
        plots.ranges("whiskers", place, mode - reach, mode + reach, 0, "95% interval"),
        plots.curve("dots", place, mode, 0, "Conditional mode"),
    ]
    values = {"effect": mode, "lower": mode - reach, "upper": mode + reach}
    y = plots.axis("Effect", mode - reach, mode + reach)
    return plots.plot(title, x, y, layers, plots.picks(place, mode, names, values))


def _quantile_plot(title: str, effects: GroupEffects, standardized: Floats) -> Payload:
    order = np.argsort(standardized)[: np.isfinite(standardized).sum()]
    scores = normal_scores(standardized[order])
    shown = points.by_normal_score(scores, _MOST_LEVELS)
    x, y = scores[shown], standardized[order[shown]]
    across, lower, upper = normal_envelope(len(order))
    layers = [
        plots.ranges("band", across, lower, upper, "plain", "Pointwise 95% envelope"),
        plots.rule(across[[0, -1]].tolist(), across[[0, -1]].tolist()),
        plots.curve("dots", x, y, 0),
    ]
    names = map(level_label, effects.levels[order[shown]])
    return plots.plot(
        f"Normal Q-Q of {title}",
        plots.axis("Normal quantile", x),
        plots.axis("Standardized effect", y, across),
        layers,
        plots.picks(x, y, names, {"standardized": y}),
    )


def smooths(model: Model) -> Payload | None:
    if not (isinstance(model, Multilevel) and model.edf):
        return None
    curves = model.smooths()
    drawn = [_smooth(_shared_axis(curve, curves), curve) for curve in curves[:_MOST_SMOOTHS]]
    notes = [
        "Each is its part of the linear predictor. Its effective degrees of freedom (edf) are 1 "
        "for a straight line, and grow as it bends. Its coefficient is only that line's slope.",
        f"The first {len(drawn)} of {len(curves)} are drawn." if len(drawn) < len(curves) else None,
    ]
    return plots.gallery("Smooths", drawn, notes)


def _shared_axis(curve: SmoothCurve, curves: list[SmoothCurve]) -> Payload:
    """One scale for the smooths of a part, so that their sizes can be compared."""
    part = part_and_term(curve.term)[0]
    alike = [own for own in curves if part_and_term(own.term)[0] == part]
    ends = (own.value + side * _Z * own.se for own in alike for side in (-1, 1))
    return plots.axis("Effect", *ends, *(own.value for own in alike))


def _smooth(y: Payload, curve: SmoothCurve) -> Payload:
    lower, upper = curve.value - _Z * curve.se, curve.value + _Z * curve.se
    low, high = y["domain"]
    rug = np.unique(np.quantile(curve.seen, np.linspace(0, 1, _MOST_IN_RUG), method="nearest"))
    floor = np.full(len(rug), low)
    layers = [
        plots.ranges("band", curve.x, lower, upper, 0, "95% band"),
        plots.rule((curve.x[0], curve.x[-1]), (0, 0)),
        plots.curve("line", curve.x, curve.value, 0),
        plots.ranges("whiskers", rug, floor, floor + 0.035 * (high - low), "plain", "Data"),
    ]
    title = f"{curve.name}, {curve.edf:.1f} edf"
    return plots.plot(title, plots.axis(curve.variable, curve.x), y, layers)
