"""Spread independent work through joblib, whose backend the user may choose."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from nbselect._utils.errors import quiet

T = TypeVar("T")


def worker_count(n_jobs: int | None) -> int:
    if n_jobs in (None, 1):
        return 1
    from joblib import effective_n_jobs

    return max(int(effective_n_jobs(n_jobs)), 1)


def spread(
    function: Callable[..., T], jobs: Iterable[tuple[Any, ...]], n_jobs: int | None
) -> Iterator[T]:
    """Results in order. Jobs are sent a few at a time, so that the caller can stop early."""
    if n_jobs in (None, 1):
        yield from (function(*arguments) for arguments in jobs)
        return
    from joblib import Parallel, delayed

    pending = iter(jobs)
    size = 4 * worker_count(n_jobs)
    while batch := list(islice(pending, size)):
        # Threads that each save and restore the process's warning filters leave them muddled.
        with warnings.catch_warnings():
            done = Parallel(n_jobs)(delayed(_quietly)(function, *arguments) for arguments in batch)
        yield from done


@quiet
def _quietly(function: Callable[..., T], *arguments: Any) -> T:
    return function(*arguments)
