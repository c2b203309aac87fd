"""What a prediction costs, and which losses a set of candidates allows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nbselect.arrays import Bools, Floats
from nbselect.errors import NbselectError
from nbselect.models.model import Model
from nbselect.phrases import quoted
from nbselect.selection.scale import Scale

LOSSES = ("auto", "mse", "mae", "log")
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
    no_density = [name for name, model in models.items() if not model.has_density]
    no_mean = [
        n for n, model in models.items() if not (model.has_mean and scale.conversion(n).has_mean)
    ]
    obstacle = None
    if no_density:
        obstacle = f"there is no predictive density for {quoted(no_density)}"
    elif len({model.response.discrete for model in models.values()}) > 1:
        obstacle = "probabilities cannot be compared with densities"
    if loss == "auto":
        if obstacle:
            choice = choose_loss("mse", models, scale)
            return LossChoice(
                choice.loss, note=f"Cross-validation uses squared error, as {obstacle}."
            )
        if no_mean:
            return LossChoice("log")
        least_squares = all(model.least_squares for model in models.values())
        return LossChoice("mse") if least_squares else LossChoice("log", fallback="mse")
    if loss == "log" and obstacle:
        raise NbselectError(f'loss="log" cannot be used, as {obstacle}. Use "mse" or "mae".')
    if loss != "log" and models and not any(model.has_mean for model in models.values()):
        reason = "is censored" if scale.response.events is not None else "has more than two classes"
        raise NbselectError(
            f'loss="{loss_name(loss)}" cannot be used, as {scale.response.text} {reason}. '
            'Use "log".'
        )
    return LossChoice(loss)


def score(
    loss: Loss, y: Floats, mean: Floats, log_density: Floats | None, scored: Bools
) -> tuple[Floats, Floats]:
    """The mean loss of each repeat, and each row's sum over the repeats that score it."""
    if callable(loss):
        return _custom(loss, y, mean, scored)
    if loss == "log":
        assert log_density is not None
        losses = -log_density
    else:
        losses = mean - y
        np.square(losses, out=losses) if loss == "mse" else np.abs(losses, out=losses)
    if not scored.all():
        losses[~scored] = 0
    return losses.sum(axis=1) / np.count_nonzero(scored, axis=1), losses.sum(axis=0)


def _custom(
    loss: Callable[[Any, Any], Any], y: Floats, mean: Floats, scored: Bools
) -> tuple[Floats, Floats]:
    """A function that gives one number a repeat leaves the rows' shares unknown."""
    by_repeat, by_row = np.full(len(mean), np.nan), np.zeros(len(y))
    for repeat, rows in enumerate(scored):
        if not np.isfinite(mean[repeat, rows]).all():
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
