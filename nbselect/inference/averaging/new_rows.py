"""Work through new data in blocks, so that memory does not grow with rows times models."""

from collections.abc import Callable

from nbselect._utils.arrays import Floats
from nbselect._utils.progress import Task, share_of
from nbselect.data.table import NoCompleteRow, Table

_BLOCK_CELLS = 1 << 22
_MOST_ROWS = 1 << 14


def in_blocks(
    predict: Callable[[Table], Task[Floats]], table: Table, cells_each: int, out: Floats
) -> Task[None]:
    """Fill the rows of `out`. A block with no complete row is left as it is, unless all are."""
    size = min(max(_BLOCK_CELLS // cells_each, 1), _MOST_ROWS)
    firsts = range(0, max(len(table), 1), size)
    blank = 0
    for done, first in enumerate(firsts):
        rows = slice(first, first + size)
        task = predict(table if len(firsts) == 1 else table.take(rows))
        try:
            out[rows] = yield from share_of(task, done / len(firsts), 1 / len(firsts))
        except NoCompleteRow:
            if (blank := blank + 1) == len(firsts):
                raise
