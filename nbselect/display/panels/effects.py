"""Averaged effects beside each leading model's own."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats
from nbselect._utils.errors import NbselectError, choose
from nbselect._utils.phrases import listing
from nbselect._utils.progress import Task
from nbselect.comparison.evaluation import Evaluation
from nbselect.display import plots
from nbselect.display.panels.columns import Columns
from nbselect.display.wire import Payload
from nbselect.inference.averaging.effects import Effects, averaged_effects

_MOST_MODELS = 5
_MOST_EFFECTS = 60
# Past this difference a model has too little support for its dissent to matter.
_PLAUSIBLE = 7.0
_RANGE = ["estimate", "lower", "upper"]


def effects_panel(
    evaluation: Evaluation, level: float = 0.95, variables: Sequence[str] | None = None
) -> Task[Payload]:
    ranking = evaluation.ranking
    ranking.require_weights("Averaging effects")
    leading = np.count_nonzero(ranking.delta[ranking.ranked[:_MOST_MODELS]] < _PLAUSIBLE)
    ensemble, sample = evaluation.ensemble(), evaluation.study.sample
    found = yield from averaged_effects(ensemble, sample, level, leading=int(leading))
    if found.averaged.empty:
        raise NbselectError("The models have no predictor, so there are no effects.")
    wanted = _wanted(found.averaged, variables)
    shown = wanted[:_MOST_EFFECTS]
    averaged = found.averaged.iloc[shown]
    # Shaped (effects, the average and then each model, estimate and limits).
    ranges = np.stack(
        [f[_RANGE].to_numpy()[shown] for f in (found.averaged, *found.own.values())], 1
    )
    names = [": ".join(name) if isinstance(name, tuple) else name for name in averaged.index]
    columns = Columns(evaluation, [])
    rows = [
        {
            "name": name,
            "variable": variable,
            "per_unit": not columns.is_factor(variable),
            "ranges": own,
            "domain": _domain(ranges[(averaged["variable"] == variable).to_numpy()]),
        }
        for name, variable, own in zip(names, averaged["variable"], ranges, strict=True)
    ]
    weights = [ranking.weight[ranking.candidate_set.index(name)] for name in found.own]
    of_classes = isinstance(averaged.index, pd.MultiIndex)
    remarks = pd.Series(names).groupby(averaged["note"].to_numpy(), sort=False)
    cut = f"The first {len(shown)} of {len(wanted):,} effects are shown."
    return {
        "rows": rows,
        "models": [{"name": n, "weight": w} for n, w in zip(found.own, weights, strict=True)],
        "response": "probability" if of_classes else evaluation.response.label,
        "verdict": _verdict(found, names, ranges[:, 1:], sum(weights)),
        "notes": [
            *(f"{listing(some)}: {note}" for note, some in remarks if note),
            *([cut] if len(shown) < len(wanted) else []),
        ],
    }


def _wanted(averaged: pd.DataFrame, variables: Sequence[str] | None) -> list[int]:
    known = list(dict.fromkeys(averaged["variable"]))
    if variables is not None:
        known = [name if name in known else choose("variables", name, known) for name in variables]
    places = (np.flatnonzero(averaged["variable"] == name) for name in dict.fromkeys(known))
    return [int(place) for some in places for place in some]


def _domain(ranges: Floats) -> tuple[float, float]:
    low, high = plots.axis("", ranges.ravel(), np.zeros(1))["domain"]
    return low, high


def _verdict(found: Effects, names: list[str], own: Floats, share: float) -> str:
    if len(found.own) == 1:
        return f"One model, {next(iter(found.own))}, has {share:.0%} of the weight."
    known = np.isfinite(own).all(axis=(1, 2))
    sides = (own[..., 1] > 0).astype(int) - (own[..., 2] < 0)
    disputed = np.array(names, dtype=object)[known & (np.ptp(sides, axis=1) > 0)]
    subject = f"The {len(found.own)} leading models ({share:.0%} of the weight)"
    if len(disputed):
        return (
            f"{subject} differ on whether there is a clear effect of {listing(disputed, most=8)}."
        )
    return f"{subject} agree on which effects are clear, and on their signs." if known.any() else ""
