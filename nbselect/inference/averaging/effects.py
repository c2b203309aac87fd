"""Average marginal effects and contrasts. They are on the response's scale, so any models mix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Floats
from nbselect._utils.errors import NbselectError, blaming
from nbselect._utils.progress import Task, complete, share_of
from nbselect.data.table import Table
from nbselect.data.values import level_label
from nbselect.formula.parts import part_and_term
from nbselect.inference.averaging.changes import Change, FittedRows
from nbselect.inference.averaging.ensemble import Ensemble, Member, NoSuchQuantity
from nbselect.inference.averaging.estimates import COLUMNS, Estimate, averaged, each_member
from nbselect.inference.averaging.totals import Totals, blocks_of
from nbselect.inference.averaging.variables import variables_in, variables_of
from nbselect.inference.candidates.sample import Sample
from nbselect.models.results.prediction import place_of

_NO_MEAN = "No estimate: in some model it is aliased, or some rows have no finite mean."
_NO_ERROR = "No standard error: it rests on one group."


@dataclass(frozen=True, eq=False)
class Effects:
    averaged: pd.DataFrame
    """By effect: `estimate, se, lower, upper, variable, note`."""
    own: dict[str, pd.DataFrame]
    """The same rows under each of the leading models, best first."""


def wanted_classes(ensemble: Ensemble, outcome: object) -> tuple[str, ...]:
    """Those whose probabilities stand for the mean: one that is named, or all if there is none."""
    models = list(ensemble.representatives.values())
    if outcome is not None:
        if not all(len(m.response.classes) > 2 or m.fitted().classes for m in models):
            raise NbselectError("outcome= is only for ordinal and multinomial models.")
        for model in models:
            place_of(outcome, model.response.classes)
        return (level_label(outcome),)
    of_classes = all(model.response.classes for model in models)
    return (
        models[0].response.classes if of_classes and not all(m.traits.mean for m in models) else ()
    )


def averaged_effects(
    ensemble: Ensemble, sample: Sample, level: float, outcome: object = None, leading: int = 0
) -> Task[Effects]:
    """`leading` is how many models' own effects to give beside the average."""
    rows = FittedRows(sample)
    classes = wanted_classes(ensemble, outcome)
    changes = _changes(ensemble, rows)
    places = [(change, name) for change in changes for name in change.names]
    index: pd.Index[Any] = pd.Index([name for _, name in places], name="effect", dtype=str)
    if len(classes) > 1:
        index = pd.MultiIndex.from_product([index, classes], names=["effect", "class"])
    labels = pd.DataFrame(
        [(change.variable, change.note) for change, _ in places for _ in classes or [None]],
        index,
        ["variable", "note"],
    )

    def frame(values: Floats) -> pd.DataFrame:
        whole = pd.DataFrame(values, index, COLUMNS).join(labels)
        unknown = np.isnan(values[:, 1]) & (ensemble.ranking is not None or has_errors)
        reasons = np.select([np.isnan(values[:, 0]), unknown], [_NO_MEAN, _NO_ERROR], "")
        return whole.assign(note=np.where(labels["note"] == "", reasons, labels["note"]))

    has_errors = all(model.traits.likelihood for model in ensemble.representatives.values())
    if not changes:
        return Effects(frame(np.zeros((0, len(COLUMNS)))), {})
    found: list[tuple[Member, Estimate]] = []
    done = 0
    for member in ensemble:
        task = _effects(member, _uses(ensemble, member, sample), rows, changes, classes)
        try:
            with blaming(member.name, unless=NoSuchQuantity):
                totals, values = yield from share_of(task, done / ensemble.size, 0)
        except NoSuchQuantity:
            if not member.is_negligible:
                raise
            continue
        found.append((member.without_fits(), totals.estimate(values, ensemble.se_factor)))
        yield (done := done + len(member.weights)) / ensemble.size
    average = complete(averaged(ensemble, found, level))
    own = {name: frame(values) for name, values in _leading(found, level, leading)}
    return Effects(frame(average.values), own)


def _changes(ensemble: Ensemble, rows: FittedRows) -> list[Change]:
    """A variable of which only weightless models know has an effect too: zero."""
    models = ensemble.representatives.values()
    changes = {change.variable: change for change in rows.changes(models)}
    if (ranking := ensemble.ranking) is None:
        return list(changes.values())
    everyone = ranking.candidate_set.representing(np.sort(ranking.ranked)).values()
    if len(everyone) == len(models):
        return list(changes.values())
    return [changes.get(change.variable, change) for change in rows.changes(everyone)]


def _uses(ensemble: Ensemble, member: Member, sample: Sample) -> dict[str, Bools]:
    """For each variable that some of a member's fits read, which do."""
    columns = sample.rows.columns
    everyone = np.ones(len(member.weights), dtype=bool)
    if member.fits is member.model or ensemble.ranking is None:
        return dict.fromkeys(variables_of(member.model, columns), everyone)
    candidate_set = ensemble.ranking.candidate_set
    in_parts = [term for term in member.model.terms if part_and_term(term)[0]]
    uses = dict.fromkeys(variables_in(in_parts, columns), everyone)
    holders = candidate_set.membership[member.indices].T
    for term, held in zip(candidate_set.terms, holders, strict=True):
        for name in variables_in([term], columns) if held.any() else ():
            uses[name] = uses.get(name, False) | held
    return uses


def _effects(
    member: Member,
    uses: dict[str, Bools],
    rows: FittedRows,
    changes: Sequence[Change],
    classes: tuple[str, ...],
) -> Task[tuple[Totals, Floats]]:
    """Shaped (effects times outcomes, fits, entries)."""
    totals = Totals(member, classes, new_groups=True)
    if (design := member.model.design) and design.offset.any():
        rows = rows.with_offset(design.offset)
    used = [change for change in changes if change.variable in uses and not change.note]
    found: dict[Change, Floats] = {}
    apart = [change for change in used if _stands_apart(member, change, rows.sample)]
    if lines := [change for change in apart if change.levels is None]:
        table, spans = rows.one_apart([change.variable for change in lines])
        ends = totals.predictors(table)
        coefficients = (ends[1:] - ends[0]) / spans[:, None, None]
        slopes = yield from totals.of_lines(rows.as_they_are(), coefficients)
        found |= zip(lines, slopes[:, None], strict=True)
    for change in apart:
        if change.levels is not None:
            ends = totals.predictors(rows.each_level(change.variable, change.levels))
            reference = rows.at_level(change.variable, change.levels[0])
            found[change] = (
                yield from totals.of_shifts(reference, ends[1:] - ends[0])
            ) / change.span
    for change in (change for change in used if change not in found):
        if change.levels is None:
            scenarios = rows.stepped(change.variable, wide=not totals.has_errors)[::-1]
        else:
            scenarios = [rows.at_level(change.variable, row) for row in change.levels]
        means = []
        for blocks in scenarios:
            means.append((yield from totals.of_means(blocks)))
        found[change] = (np.array(means[1:]) - means[0]) / change.span
    entries = next((own.shape[-1] for own in found.values()), 1)
    parts = []
    for change in changes:
        part = np.zeros((len(change.names), len(classes) or 1, len(member.weights), entries))
        if change in found:
            part[:, :, uses[change.variable]] = found[change][:, :, uses[change.variable]]
        parts.append(part * np.nan if change.note else part)
    return totals, np.concatenate(parts).reshape(-1, len(member.weights), entries)


def _stands_apart(member: Member, change: Change, sample: Sample) -> bool:
    """Whether it is a term of the predictor, and has no other part in the model.

    It then moves every row's predictor alike, and the design need not be made again.
    """
    model, name = member.model, change.variable
    design = model.design
    if not (design and model.traits.likelihood) or "" not in model.designs:
        return False
    if design.offset.any() or design.renamed:
        return False
    random = [term for own in model.designs.values() for term in own.random]
    others = [*model.terms, *(term.text for term in random)]
    reading = [term for term in others if name in variables_in([term], sample.rows.columns)]
    if len(reading) != 1 or reading[0] not in design.terms:
        return False
    plain = reading[0] in (name, f"`{name}`")
    return plain or (change.levels is not None and reading[0] == f"factor({name})")


def _leading(
    found: Sequence[tuple[Member, Estimate]], level: float, count: int
) -> Iterator[tuple[str, Floats]]:
    fits = [
        (member, own, at) for member, own in found for at in np.argsort(-member.weights)[:count]
    ]
    for member, own, at in sorted(fits, key=lambda fit: -fit[0].weights[fit[2]])[:count]:
        columns = own.value, own.se, *own.limits(level)
        yield member.names()[at], np.column_stack([column[at] for column in columns])


def averaged_contrast(
    ensemble: Ensemble, a: Table, b: Table, level: float, classes: tuple[str, ...]
) -> Task[Floats]:
    """A row of `COLUMNS` for each class, or one for the mean."""

    def estimate(member: Member) -> Estimate:
        totals = Totals(member, classes)
        first, second = (
            complete(totals.of_means(blocks_of(rows, np.full(len(rows), 1 / len(rows)))))
            for rows in (a, b)
        )
        if not (member.is_negligible or np.isfinite((first + second)[..., 0]).all()):
            raise NbselectError(
                "some rows of a or b lack a predictor, or have no finite mean. Leave them out."
            )
        return totals.estimate(first - second, ensemble.se_factor)

    return (yield from averaged(ensemble, each_member(ensemble, estimate), level)).values
