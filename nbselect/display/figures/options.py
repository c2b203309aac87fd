"""Options that several figures take."""

from collections.abc import Iterable

from nbselect._utils.errors import NbselectError
from nbselect.comparison.evaluation import Evaluation
from nbselect.display.plots import SERIES


def among(evaluation: Evaluation, models: object) -> Evaluation:
    """Narrowed to one name or a list of them, unless `models` is None."""
    if models is None:
        return evaluation
    listed = isinstance(models, Iterable) and not isinstance(models, str)
    names = list(models) if isinstance(models, Iterable) and listed else [models]
    if not (1 <= len(names) <= SERIES and all(isinstance(name, str) for name in names)):
        raise NbselectError(f"models must name 1 to {SERIES} candidates, not be {models!r:.80}.")
    return evaluation.among(names)
