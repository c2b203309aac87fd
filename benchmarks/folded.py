"""A new cross-validation of one model, beside R functions that give its held-out log loss."""

from benchmarks.timing import Race, in_r, new_cv
from nbselect import ModelComparison, compare
from tests.examples import fold_labels


def cv_race(title, candidate, data, peers, script, target=10):
    folds = fold_labels(len(data), 5, 25)
    return Race(
        f"{title}, K=5, R=25, new CV",
        new_cv(ModelComparison({"m": candidate}, data, loss="log")),
        lambda: compare({"m": candidate}, data, folds=folds, loss="log").cv_repeats.mean(),
        {name: in_r(function, data, folds, script) for name, function in peers.items()},
        target,
        1e-4,
    )
