"""Cross-validate the selection itself: choose and average inside each training set."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.parallel import spread
from nbselect._utils.progress import Task, share_of
from nbselect.inference.averaging.moments import with_weight
from nbselect.inference.criteria import Criterion, akaike_weights
from nbselect.inference.ranking import Ranking
from nbselect.models.results.refits import Wanted
from nbselect.models.results.resamples import Draw
from nbselect.resampling.cross_validation import paired_standard_error
from nbselect.resampling.folds import Folds, blocks
from nbselect.resampling.held_out import lacking_a_level, predictions
from nbselect.resampling.losses import Loss, scorable, score
from nbselect.search.searched_set import SearchedSet

PROCEDURES = ("best", "average")
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True, eq=False)
class _Outcome:
    """Shaped (procedures, rows). NaN where the procedure has no prediction."""

    mean: Floats
    log_density: Floats
    tested: Bools
    lacking: Bools
    """Rows with a level that some model of weight needs, and that their training set lacks."""

    @classmethod
    def unknown(cls, rows: int) -> "_Outcome":
        mean, log_density = np.full((2, len(PROCEDURES), rows), np.nan)
        return cls(mean, log_density, np.zeros(rows, dtype=bool), np.zeros(rows, dtype=bool))


def selection_error(
    ranking: Ranking, folds: Folds, loss: Loss, groups: Ints | None, n_jobs: int | None
) -> Task[pd.DataFrame]:
    ranking.require_weights("selection_error()")
    y = ranking.candidate_set.scale.response.values
    if loss == "brier" and len(ranking.candidate_set.scale.response.classes) > 2:
        raise NbselectError(
            "selection_error() has no Brier score for more than two classes. "
            'Use .replace(loss="log").'
        )
    by_repeat = np.zeros((2, folds.repeats))
    by_row = np.zeros((2, len(y)))
    times = np.zeros(len(y))
    tested = lacking = 0
    scoring = np.zeros(folds.repeats, dtype=bool)
    one_repeat = _searched if isinstance(ranking.candidate_set, SearchedSet) else _listed
    for repeat in range(folds.repeats):
        task = one_repeat(ranking, folds, repeat, loss == "log", n_jobs)
        outcome = yield from share_of(task, repeat / folds.repeats, 1 / folds.repeats)
        tested += outcome.tested.sum()
        lacking += outcome.lacking.sum()
        predictable = outcome.tested & ~outcome.lacking
        rows, labels = scorable(loss, y, predictable[None], folds, range(repeat, repeat + 1))
        for procedure in range(len(PROCEDURES)):
            own = outcome.mean[[procedure]], outcome.log_density[[procedure]]
            by_repeat[procedure, [repeat]], sums = score(loss, y, *own, rows, labels)
            by_row[procedure] += sums
        times += rows[0]
        scoring[repeat] = rows.any()
    if 2 * lacking > tested:
        raise NbselectError(
            "selection_error() cannot score this selection: most held-out rows have a level or "
            "cell that the chosen models need and their training set lacks, as with a saturated "
            "model. Leave those models out with .replace(excluded=[...])."
        )
    scored = times > 0
    errors = [
        paired_standard_error((sums / times)[scored], None if groups is None else groups[scored])
        for sums in by_row
    ]
    return pd.DataFrame(
        {"cv": by_repeat[:, scoring].sum(axis=1) / scoring.sum(), "se": errors},
        pd.Index(PROCEDURES, name="procedure"),
    )


def _listed(
    ranking: Ranking, folds: Folds, repeat: int, densities: bool, n_jobs: int | None
) -> Task[_Outcome]:
    candidate_set = ranking.candidate_set
    n = ranking.n
    indices = np.flatnonzero(ranking.active & np.isfinite(candidate_set.loglik))
    entries = [
        (model, candidate_set.scale.conversion(name))
        for name, model in zip(
            candidate_set.names(indices), candidate_set.models(indices), strict=True
        )
    ]
    mean, density, values = np.full((3, len(indices), n), np.nan)
    tested = np.zeros(n, dtype=bool)
    lacking = np.zeros(mean.shape, dtype=bool)
    done = 0
    for index, block, held in predictions(
        entries, folds, range(repeat, repeat + 1), n, Wanted(densities, True), n_jobs
    ):
        rows = block.holdouts.rows[block.tested]
        size = n - block.holdouts.valid.sum(axis=1)
        loglik = np.where(np.isinf(held.loglik), np.nan, held.loglik)
        value = ranking.criterion(loglik, candidate_set.k[indices[index]] - held.aliased, size)
        values[index, rows] = np.repeat(value, block.tested.sum(axis=1))
        mean[index, rows] = held.mean[block.tested]
        if held.log_density is not None:
            density[index, rows] = held.log_density[block.tested]
        tested[rows] = True
        lacking[index, rows] = lacking_a_level(entries[index][0], block.holdouts, held)[
            block.tested
        ]
        yield (done := done + len(block.holdouts)) / (len(indices) * folds.count)
    weights = akaike_weights(values.T).T
    best = np.nan_to_num(weights).argmax(axis=0), np.arange(n)
    average = _mean(weights, mean), _mixture(weights, density)
    unknown = np.where(np.isnan(weights).all(axis=0), np.nan, 0)
    means = np.array([mean[best], average[0]])
    logs = np.array([density[best], average[1]])
    return _Outcome(
        means + unknown,
        logs + unknown,
        tested,
        (lacking & (weights > _NEGLIGIBLE)).any(axis=0),
    )


def _searched(
    ranking: Ranking, folds: Folds, repeat: int, densities: bool, n_jobs: int | None
) -> Task[_Outcome]:
    outcome = _Outcome.unknown(ranking.n)
    singles = blocks([folds.partition(repeat)], ranking.n, 1, ranking.n)
    jobs = (
        (
            ranking.candidate_set,
            ranking.criterion,
            ranking.active,
            block.holdouts.training(0),
            block.holdouts.rows[block.tested],
            folds.relearn,
            densities,
        )
        for block in singles
    )
    for done, (rows, part) in enumerate(spread(_search_again, jobs, n_jobs), 1):
        outcome.mean[:, rows] = part.mean
        outcome.log_density[:, rows] = part.log_density
        outcome.tested[rows] = True
        outcome.lacking[rows] = part.lacking
        yield done / folds.count
    return outcome


def _search_again(
    whole: SearchedSet,
    criterion: Criterion,
    active: Bools,
    training: Ints,
    rows: Ints,
    relearn: bool,
    densities: bool,
) -> tuple[Ints, _Outcome]:
    outcome = _Outcome.unknown(len(rows))
    try:
        candidate_set = whole.on_rows(Draw(training), relearn=relearn)
    except NbselectError:
        return rows, outcome  # The training rows cannot support a basis.
    values = candidate_set.competing(criterion, whole.membership[~active])
    best = candidate_set.chosen(values)
    weights = akaike_weights(values)
    if best is None:
        return rows, outcome
    indices = with_weight(weights, _NEGLIGIBLE)
    indices = indices if best in indices else np.append(indices, best)
    weights /= weights[indices].sum()
    outcome.mean[1] = 0
    outcome.log_density[1] = -np.inf
    for some, held in candidate_set.held_out(indices, rows, densities):
        outcome.mean[1] += _mean(weights[some, None], held.mean)
        outcome.lacking[held.unpredictable.any(axis=0)] = True
        chosen = np.flatnonzero(some == best)
        outcome.mean[: len(chosen)] = held.mean[chosen]
        if held.log_density is not None:
            mixed = _mixture(weights[some, None], held.log_density)
            outcome.log_density[1] = np.logaddexp(outcome.log_density[1], mixed)
            outcome.log_density[: len(chosen)] = held.log_density[chosen]
    return rows, outcome


def _mean(weights: Floats, values: Floats) -> Floats:
    """A model of no weight may hold any value."""
    counted = weights > 0
    values = values if counted.all() else np.where(counted, values, 0)
    return np.asarray(np.einsum("mr,mr->r", np.where(counted, weights, 0), values))


def _mixture(weights: Floats, log_density: Floats) -> Floats:
    highest = np.nan_to_num(log_density.max(axis=0, where=weights > 0, initial=-np.inf), neginf=0)
    return np.asarray(highest + np.log(_mean(weights, np.exp(log_density - highest))))
