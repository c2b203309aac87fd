"""A limit on the work that a user's function may do at parameters that nobody chose."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from nbselect._utils.errors import NbselectError


@contextmanager
def at_most(calls: int) -> Iterator[None]:
    """Raises within the code once it has made so many calls, as a solver of a stiff equation will.

    Counting calls, not seconds, keeps results the same on every machine. A profiler that is
    already running is left alone.
    """
    if sys.getprofile() is not None:
        yield
        return
    left = 2 * calls  # Each call is reported as it starts and as it ends.

    def count(*_: object) -> None:
        nonlocal left
        left -= 1
        if left < 0:
            raise NbselectError("it takes too long at these parameters.")

    sys.setprofile(count)
    try:
        yield
    finally:
        sys.setprofile(None)
