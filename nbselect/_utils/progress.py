"""Long work as generators that yield the share done, so any caller can drive them."""

import time
from collections.abc import Generator
from contextlib import ExitStack
from typing import TypeAlias, TypeVar

from nbselect._utils.errors import quiet

T = TypeVar("T")
Task: TypeAlias = Generator[float, None, T]

_SECONDS_BEFORE_BAR = 2


@quiet
def finish(task: Task[T], description: str) -> T:
    """Run a task to its end, with a progress bar once it has taken a while."""
    return complete(_with_bar(task, description))


def _with_bar(task: Task[T], description: str) -> Task[T]:
    due = time.monotonic() + _SECONDS_BEFORE_BAR
    with ExitStack() as stack:
        bar = None
        while True:
            try:
                done = next(task)
            except StopIteration as stop:
                return stop.value  # type: ignore[no-any-return]
            if bar is None and time.monotonic() > due:
                from tqdm import tqdm

                layout = "{desc}: {percentage:3.0f}%|{bar}| {remaining} left"
                bar = stack.enter_context(
                    tqdm(desc=description, total=1, initial=done, leave=False, bar_format=layout)
                )
            if bar is not None:
                bar.update(min(done, 1) - bar.n)
            yield done


def complete(task: Task[T]) -> T:
    """Run a task that is a small part of some other work."""
    while True:
        try:
            next(task)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]


def share_of(task: Task[T], start: float, width: float) -> Task[T]:
    """Report a task's progress as one stretch of a longer task."""
    while True:
        try:
            yield start + width * next(task)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]
