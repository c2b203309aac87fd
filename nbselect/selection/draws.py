"""What each criterion and estimate of error says in every simulated data set, and on average."""

import numpy as np
import pandas as pd
from scipy import special

from nbselect.arrays import Floats
from nbselect.models.linear import normal_loglik
from nbselect.models.replicates import Replicates
from nbselect.selection.criteria import Criterion
from nbselect.selection.dealing import Dealer
from nbselect.selection.folds import blocks, generated_folds

SCHEMES: dict[str, int | str] = {"cv_2": 2, "cv_5": 5, "cv_10": 10, "cv_loo": "loo"}
# Each method of selection, and the column that it minimises.
METHODS = {"AIC": "AIC", "AICc": "AICc", "BIC": "BIC", "CV": "cv_loo"}
_SHUFFLES = 5
_REFITTED_DRAWS = 200


def figures_by_draw(
    fit: Replicates, k: float, responses: Floats, means: Floats, sigma: float
) -> dict[str, Floats]:
    n, squares = len(means), (fit.fitted - means) ** 2
    mse, training = squares.mean(axis=1), ((responses - fit.fitted) ** 2).mean(axis=1)
    df = n - k + 1
    loglik = normal_loglik(n * training, n, 0) if df > 0 else training * np.nan
    reach = special.stdtrit(df, 0.975) ** 2 * (n * training / df)[:, None] * fit.leverage
    return {
        "mse": mse,
        "training_error": training,
        "r2": 1 - training / responses.var(axis=1),
        "kl": -2 * loglik - n + n * (sigma**2 + mse) / training,
        "deviance": -2 * loglik,
        **{name: Criterion(name)(loglik, np.array(k), n) for name in ("AIC", "AICc", "BIC")},
        "coverage": (squares <= reach).mean(axis=1) + 0 * loglik,
    }


def cross_validate(
    fits: dict[str, Replicates], dealer: Dealer, draws: int, seed: int
) -> dict[str, dict[str, Floats]]:
    """The draws are shared among a few shuffles, so that CV's variance includes the shuffling."""
    n, scores = dealer.units, {name: dict[str, Floats]() for name in fits}
    used = validated_draws(fits, draws)
    for column, K in SCHEMES.items():
        folds = generated_folds(dealer, K if isinstance(K, str) else min(K, n), _SHUFFLES, seed)
        edges = np.linspace(0, used, folds.repeats + 1).astype(int)
        for own in scores.values():
            own[column] = np.where(np.arange(draws) < used, 0.0, np.nan)
        for repeat in range(folds.repeats):
            part = slice(edges[repeat], edges[repeat + 1])
            for block in blocks([folds.partition(repeat)], n, n, n):
                for name, fit in fits.items():
                    scores[name][column][part] += (
                        fit.held_out_errors(part, block.holdouts) ** 2
                    ).sum(axis=(0, 1)) / n
    return scores


def validated_draws(fits: dict[str, Replicates], draws: int) -> int:
    return draws if all(fit.closed_form for fit in fits.values()) else min(draws, _REFITTED_DRAWS)


def known_draws(values: Floats) -> Floats:
    """The draws that have a value; one NaN if none has."""
    known = values[~np.isnan(values.reshape(len(values), -1)).any(axis=1)]
    return known if len(known) else values[:1]


def summarised(
    fit: Replicates, by_draw: dict[str, Floats], means: Floats, sigma: float
) -> dict[str, float]:
    fitted, averages = (
        known_draws(fit.fitted),
        {name: known_draws(values).mean() for name, values in by_draw.items()},
    )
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
            f"{column}_sd": known_draws(by_draw[column]).std(),
        }
    return row


def select(by_draw: dict[str, dict[str, Floats]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    def stacked(column: str) -> Floats:
        return np.array([own[column] for own in by_draw.values()])

    picked, selection = {}, {}
    for method, column in METHODS.items():
        values = stacked(column)
        draws = np.flatnonzero(~np.isnan(values).all(axis=0))
        winners = np.nanargmin(values[:, draws], axis=0)
        picked[f"picked_{method}"] = np.bincount(winners, minlength=len(values)) / len(draws)
        selection[method] = {
            name: stacked(name)[winners, draws].sum() / len(draws) for name in ("mse", "coverage")
        }
    return pd.DataFrame(picked, list(by_draw)), pd.DataFrame(selection).T.rename_axis("method")
