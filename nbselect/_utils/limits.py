"""Sizes past which input is refused, before anything that large is allocated."""

from nbselect._utils.errors import NbselectError

MAX_CANDIDATES = 2_000
MAX_COLUMNS = 2_000
MAX_LEVEL_COLUMNS = 1_000_000
MAX_DESIGN_CELLS = 250_000_000
MAX_TOTAL_CELLS = 1_000_000_000
MAX_CROSSED_EFFECTS = 10_000
MAX_SMOOTH_COLUMNS = 1_000
MAX_EFFECTS_A_GROUP = 30
MAX_REPEATED_ROWS = 20_000_000
MAX_FOLD_FITS = 100_000
MAX_SEARCH_TERMS = 100
MAX_LINEAR_SUBSETS = 1 << 22
MAX_OTHER_SUBSETS = 1 << 17
MAX_RESAMPLES = 100_000
MAX_SIMULATED_CELLS = 100_000_000


def check_limit(size: int, limit: int, what: str, way_out: str) -> None:
    if size > limit:
        raise NbselectError(f"Too many {what}: {size:,}, and the limit is {limit:,}. {way_out}")
