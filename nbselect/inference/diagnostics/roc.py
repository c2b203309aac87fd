"""ROC curves of held-out predictions, which are compared only within a fold."""

import numpy as np

from nbselect._utils.arrays import Floats

FALSE_POSITIVES = np.linspace(0, 1, 201)


class MeanRoc:
    """The vertical average of the folds' curves, each counting by its size."""

    def __init__(self) -> None:
        self._heights = np.zeros(len(FALSE_POSITIVES))
        self._area = 0.0
        self._size = 0.0

    def add(self, predicted: Floats, events: Floats, others: Floats) -> None:
        """One fold, which holds both outcomes. Each row has so many `events` and `others`."""
        # Rows of one cell of a design differ by rounding error.
        which = np.unique(-predicted.round(10), return_inverse=True)[1]
        hits, misses = (np.append(0, np.bincount(which, n).cumsum()) for n in (events, others))
        size = hits[-1] + misses[-1]
        hits, misses = hits / hits[-1], misses / misses[-1]
        self._heights += size * np.interp(FALSE_POSITIVES, misses, hits)
        self._area += size * np.trapezoid(hits, misses) if np.isfinite(predicted).all() else np.nan
        self._size += size

    @property
    def true_positives(self) -> Floats:
        return self._heights / self._size

    @property
    def area(self) -> float:
        return self._area / self._size if self._size else np.nan
