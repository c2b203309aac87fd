"""What a prediction costs, and which losses a set of candidates allows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import quoted
from nbselect.formula.response import Response, is_binary
from nbselect.inference.candidates.scale import Scale
from nbselect.models.model import Model
from nbselect.resampling.concordance import discordance
from nbselect.resampling.folds import Folds

LOSSES = ("auto", "mse", "mae", "log", "brier", "auc")
Loss = str | Callable[[Any, Any], Any]


@dataclass(frozen=True)
class LossChoice:
    loss: Loss
    fallback: str | None = None
    """What to use instead if some score is infinite."""
    note: str | None = None


def loss_name(loss: Loss) -> str:
    if isinstance(loss, str):
        return loss
    name = getattr(loss, "__name__", "")
    return name if name.isidentifier() and name not in LOSSES else "custom"


def choose_loss(loss: Loss, models: Mapping[str, Model], scale: Scale) -> LossChoice:
    no_density = [name for name, model in models.items() if not model.traits.density]
    no_mean = [
        n for n, model in models.items() if not (model.traits.mean and scale.conversion(n).has_mean)
    ]
    obstacle = None
    if no_density:
        obstacle = f"there is no predictive density for {quoted(no_density)}"
    elif len(measures := {model.response.measure for model in models.values()}) > 1:
        obstacle = " cannot be compared with ".join(sorted(measures, reverse=True)[:2])
    of_classes = bool(models) and all(len(m.response.classes) > 2 for m in models.values())
    if of_classes and not obstacle and loss in ("auto", "brier"):
        return LossChoice("log", fallback="brier") if loss == "auto" else LossChoice(loss)
    if loss == "auto":
        if obstacle:
            choice = choose_loss("mse", models, scale)
            return LossChoice(
                choice.loss, note=f"Cross-validation uses squared error, as {obstacle}."
            )
        if no_mean:
            return LossChoice("log")
        least_squares = all(model.traits.least_squares for model in models.values())
        return LossChoice("mse") if least_squares else LossChoice("log", fallback="mse")
    if loss == "log" and obstacle:
        raise NbselectError(f'loss="log" cannot be used, as {obstacle}. Use "mse" or "mae".')
    if loss != "log" and models and not any(model.traits.mean for model in models.values()):
        reason = "is censored" if scale.response.events is not None else "has more than two classes"
        raise NbselectError(
            f'loss="{loss_name(loss)}" cannot be used, as {scale.response.text} {reason}. '
            'Use "log".'
        )
    if loss in ("brier", "auc") and not _is_yes_or_no(scale.response):
        raise NbselectError(
            f'loss="{loss}" needs one yes-or-no outcome a row, which {scale.response.text} is not. '
            'Use "mse" or "log".'
        )
    if callable(loss):
        _refuse_a_score(loss, scale.response.values)
    return LossChoice(loss)


def _is_yes_or_no(y: Response) -> bool:
    return y.trials is None and y.events is None and is_binary(y.values)


def _refuse_a_score(loss: Callable[[Any, Any], Any], y: Floats) -> None:
    """Try the function on right and on wrong predictions. Its other faults show in use."""
    y = np.sort(y)
    # Short of perfect, so that the logarithm of a probability stays finite.
    right = y + 1e-3 * (y.mean() - y)
    try:
        good, bad = (
            float(np.mean(loss(y.copy(), p))) for p in (right.copy(), np.roll(right, len(y) // 2))
        )
    except Exception:
        return
    if good - bad > 1e-6 * max(abs(good), abs(bad), 1e-6 * np.ptp(y)):
        name = "score" if loss_name(loss) == "custom" else loss_name(loss)
        # Pooled over folds, an AUC also ranks the folds, so even a constant would miss 0.5.
        remedy = 'loss="auc"' if "auc" in name else f"loss=lambda y, p: -{name}(y, p)"
        raise NbselectError(
            f"The loss function is a score: it gives {good:.3g} to right predictions and {bad:.3g} "
            f"to wrong ones, but lower must be better. "
            f"Use {remedy}."
        )


def scorable(
    loss: Loss, y: Floats, scored: Bools, folds: Folds, repeats: range
) -> tuple[Bools, Ints | None]:
    """For AUC, the rows whose fold holds both outcomes, and each row's fold."""
    if loss != "auc":
        return scored, None
    labels = folds.labels(repeats, len(y))
    both = scored.copy()
    for rows, own in zip(both, labels, strict=True):
        ones, zeros = (np.bincount(own, rows & (y == outcome)) for outcome in (1, 0))
        rows &= (ones * zeros > 0)[own]
    return both, labels


def check_folds_suit(loss: Loss, y: Floats, folds: Folds) -> None:
    everyone = np.ones((1, len(y)), dtype=bool)
    repeats = range(folds.repeats)
    if not any(scorable(loss, y, everyone, folds, repeats[at : at + 1])[0].any() for at in repeats):
        raise NbselectError(
            'loss="auc" compares rows within a fold, and no fold holds both outcomes. '
            'Use fewer folds, or "brier".'
        )


def score(
    loss: Loss,
    y: Floats,
    mean: Floats,
    log_density: Floats | None,
    scored: Bools,
    folds: Ints | None = None,
    brier: Floats | None = None,
) -> tuple[Floats, Floats]:
    """The mean loss of each repeat, and each row's sum over the repeats that score it.

    Arrays are shaped (repeats, rows). Only AUC needs to know each row's fold. `brier` is given
    for more than two classes, whose score does not follow from a mean.
    """
    if callable(loss):
        return _custom(loss, y, mean, scored)
    if loss == "log":
        assert log_density is not None
        losses = -log_density
    elif loss == "brier" and brier is not None:
        losses = brier.copy()
    elif loss == "auc":
        losses = np.full(mean.shape, np.nan)
        for repeat, rows in enumerate(scored):
            if rows.any() and np.isfinite(mean[repeat, rows]).all():
                labels = np.zeros(len(y), dtype=np.intp) if folds is None else folds[repeat]
                losses[repeat, rows] = discordance(y[rows], mean[repeat, rows], labels[rows])
    else:
        losses = mean - y
        np.abs(losses, out=losses) if loss == "mae" else np.square(losses, out=losses)
    if not scored.all():
        losses[~scored] = 0
    return losses.sum(axis=1) / np.count_nonzero(scored, axis=1), losses.sum(axis=0)


def _custom(
    loss: Callable[[Any, Any], Any], y: Floats, mean: Floats, scored: Bools
) -> tuple[Floats, Floats]:
    """A function that gives one number a repeat leaves the rows' shares unknown."""
    by_repeat = np.full(len(mean), np.nan)
    by_row = np.zeros(len(y))
    for repeat, rows in enumerate(scored):
        if not (rows.any() and np.isfinite(mean[repeat, rows]).all()):
            by_repeat[repeat] = np.inf if np.isinf(mean[repeat, rows]).any() else np.nan
            continue
        try:
            losses = np.asarray(loss(y[rows], mean[repeat, rows]), dtype=float)
        except Exception as error:
            raise NbselectError(
                f"The loss function failed on (observed, predicted): {error!r}"
            ) from error
        if losses.shape not in ((), (rows.sum(),)) or np.isnan(losses).all():
            raise NbselectError(
                f"The loss function must return a number for each row; it returned {losses!r:.60}."
            )
        by_repeat[repeat] = losses.mean()
        by_row[rows] += losses if losses.ndim else np.nan
    return by_repeat, by_row
