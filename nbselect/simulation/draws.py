"""What each criterion and estimate of error says in every simulated data set, and on average."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import special

from nbselect._utils.arrays import Bools, Floats
from nbselect._utils.progress import Task
from nbselect.inference.criteria import Criterion
from nbselect.models.regression.least_squares import normal_loglik
from nbselect.resampling.assignment import FoldAssigner
from nbselect.resampling.folds import blocks, generated_folds
from nbselect.simulation.replicates import Replicates

SCHEMES: dict[str, int | str] = {"cv_2": 2, "cv_5": 5, "cv_10": 10, "cv_loo": "loo"}
SCHEME_LABELS = {
    column: "Leave-one-out" if K == "loo" else f"{K}-fold CV" for column, K in SCHEMES.items()
}
# Each method of selection, and the column that it minimises.
METHODS = {"AIC": "AIC", "AICc": "AICc", "BIC": "BIC", "CV": "cv_loo"}
_SHUFFLES = 5
_REFITTED_CELLS = 1 << 17
# A held-out prediction has run away if it misses by this many times the range of the data.
RUNAWAY_RANGES = 3


@dataclass(frozen=True, eq=False)
class Validated:
    """By scheme, a value for each draw that was cross-validated."""

    scores: dict[str, Floats]
    runaway: dict[str, Bools]


def figures_by_draw(
    fit: Replicates, k: float, responses: Floats, means: Floats, sigma: float
) -> dict[str, Floats]:
    """`responses` and the fits are shaped (draws, rows); each figure has a value a draw."""
    n = len(means)
    squares = (fit.fitted - means) ** 2
    mse = squares.mean(axis=1)
    training = ((responses - fit.fitted) ** 2).mean(axis=1)
    df = n - k + 1  # k counts sigma too.
    loglik = normal_loglik(n * training, n, 0) if df > 0 else training * np.nan
    # The squared half-width of the 95% interval for each mean: t^2 s^2 h.
    reach = special.stdtrit(df, 0.975) ** 2 * (n * training / df)[:, None] * fit.leverage
    return {
        "mse": mse,
        "training_error": training,
        "r2": 1 - training / responses.var(axis=1),
        # E[-2 loglik of new data] = n log(2 pi s^2) + n (sigma^2 + mse) / s^2, with s^2 = RSS / n.
        "kl": -2 * loglik - n + n * (sigma**2 + mse) / training,
        "deviance": -2 * loglik,
        **{name: Criterion(name)(loglik, np.array(k), n) for name in ("AIC", "AICc", "BIC")},
        "coverage": np.where(np.isfinite(loglik), (squares <= reach).mean(axis=1), np.nan),
    }


def cross_validate(
    fit: Replicates, assigner: FoldAssigner, responses: Floats, seed: int
) -> Task[Validated]:
    """The draws are shared among a few shuffles, so that CV's variance includes the shuffling."""
    n = assigner.units
    schemes = {
        column: generated_folds(assigner, K if isinstance(K, str) else min(K, n), _SHUFFLES, seed)
        for column, K in SCHEMES.items()
    }
    scores = {column: np.zeros(len(responses)) for column in SCHEMES}
    runaway = {column: np.zeros(len(responses), dtype=bool) for column in SCHEMES}
    # A linear model's prediction has a finite mean square, however far out it lies.
    reach = None if fit.closed_form else RUNAWAY_RANGES * np.ptp(responses, axis=1)
    total = len(responses) * sum(folds.count for folds in schemes.values())
    done = 0
    for column, folds in schemes.items():
        edges = np.unique(np.linspace(0, len(responses), folds.repeats + 1).astype(int))
        for repeat, (first, last) in enumerate(pairwise(edges)):
            part = slice(first, last)
            at_once = n if fit.closed_form else _REFITTED_CELLS // (n * (last - first))
            # Padded to one width, a partition's folds hold fewer than 2n rows.
            for block in blocks([folds.partition(repeat)], n, at_once, 2 * n):
                errors = fit.held_out_errors(part, block.holdouts)
                scores[column][part] += np.einsum("fid,fid->d", errors, errors) / n
                if reach is not None:
                    runaway[column][part] |= (np.abs(errors) > reach[part]).any(axis=(0, 1))
                done += len(block.holdouts) * (last - first)
                yield done / total
    return Validated(scores, runaway)


def known_draws(values: Floats) -> Floats:
    """The draws that have a value; one NaN if none has."""
    known = values[~np.isnan(values.reshape(len(values), -1)).any(axis=1)]
    return known if len(known) else values[:1]


def summarised(
    fit: Replicates, by_draw: dict[str, Floats], validated: Validated, means: Floats, sigma: float
) -> dict[str, float]:
    fitted = known_draws(fit.fitted)
    tame = {
        column: np.where(validated.runaway[column], np.nan, scores)
        for column, scores in validated.scores.items()
    }
    averages = {name: known_draws(values).mean() for name, values in (by_draw | tame).items()}
    error = averages["mse"] + sigma**2
    row = {
        "bias2": ((fitted.mean(axis=0) - means) ** 2).mean(),
        "variance": fitted.var(axis=0).mean(),
        "mse": averages["mse"],
        "noise": sigma**2,
        "prediction_error": error,
        "new_r2": 1 - error / (means.var() + sigma**2),
        **averages,
    }
    for column in SCHEMES:
        row |= {
            f"{column}_bias": averages[column] - error,
            f"{column}_sd": known_draws(tame[column]).std(),
        }
    return row


def select(by_draw: dict[str, dict[str, Floats]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """How often each method picks each candidate, and how well its picks do."""

    def stacked(column: str) -> Floats:
        return np.array([own[column] for own in by_draw.values()])

    picked = {}
    selection = {}
    for method, column in METHODS.items():
        values = stacked(column)
        draws = np.flatnonzero(~np.isnan(values).all(axis=0))
        winners = np.nanargmin(values[:, draws], axis=0)
        picked[f"picked_{method}"] = np.bincount(winners, minlength=len(values)) / len(draws)
        selection[method] = {
            name: stacked(name)[winners, draws].sum() / len(draws) for name in ("mse", "coverage")
        }
    return pd.DataFrame(picked, list(by_draw)), pd.DataFrame(selection).T.rename_axis("method")
