"""1 - AUC as a loss for each row, comparing predictions only within a fold.

Pooled over folds, even a constant model has an AUC off 0.5, since each fold has its own constant.
"""

import numpy as np

from nbselect._utils.arrays import Floats, Ints

# Predictions that are equal in theory differ by this much once they have been through a solver.
_TIE = 1e-10
_NOISE = 1e-15


def discordance(y: Floats, mean: Floats, folds: Ints) -> Floats:
    """Values whose mean over a fold is its 1 - AUC, and whose spread is DeLong's variance.

    Every fold must hold both outcomes.
    """
    order = np.lexsort((mean, folds))
    y = y[order].astype(np.intp)
    mean = mean[order]
    folds = folds[order]
    folds = np.append(0, np.cumsum(np.diff(folds) != 0))
    apart = np.diff(mean) > _TIE * np.abs(mean[1:]) + _NOISE
    ties = np.append(0, np.cumsum(apart | (np.diff(folds) != 0)))
    in_fold, in_tie = (
        np.bincount(2 * codes + y, minlength=2 * codes[-1] + 2).reshape(-1, 2)
        for codes in (folds, ties)
    )
    # Of the rows with the other outcome, the share that is predicted lower; ties count half.
    earlier = (np.cumsum(in_fold, axis=0) - in_fold)[folds, 1 - y]
    lower = ((np.cumsum(in_tie, axis=0) - in_tie / 2)[ties, 1 - y] - earlier) / in_fold[
        folds, 1 - y
    ]
    wrong = np.where(y == 1, 1 - lower, lower)
    sizes = in_fold.sum(axis=1)
    overall = (np.bincount(folds, wrong) / sizes)[folds]
    losses = np.empty(len(y))
    losses[order] = overall + (wrong - overall) * sizes[folds] / in_fold[folds, y]
    return losses
