"""How many times each row occurs. A frequency table is compared as the rows that it stands for."""

from collections.abc import Mapping

import numpy as np

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError, blaming
from nbselect._utils.limits import MAX_REPEATED_ROWS, check_limit
from nbselect.data.table import Table
from nbselect.data.values import as_numbers
from nbselect.formula.response import whole_counts
from nbselect.formula.rows import Rows
from nbselect.models.candidates.candidate import Candidate


def declared_frequencies(table: Table, column: str, kept: Ints) -> Floats:
    rows = Rows(table, [column], kept)
    name = f"The frequency {column}"
    return whole_counts(as_numbers(rows.checked(column), name), rows, name)


def frequencies(
    candidates: Mapping[str, Candidate], table: Table, kept: Ints, declared: Floats | None
) -> Ints | None:
    """From `frequency=` and the candidates' own weights. None if every row occurs once."""
    implied: dict[str, Floats | None] = {}
    for name, candidate in candidates.items():
        # An estimator takes no weights, so it follows the others.
        if candidate.takes_weights:
            with blaming(name):
                own = candidate.frequencies(table, kept)
            said_twice = own is not None and declared is not None and np.array_equal(own, declared)
            implied[name] = None if said_twice else own
    factors = [counts for counts in (declared, _agreed(implied)) if counts is not None]
    if not factors or ((counts := np.prod(factors, axis=0)) == 1).all():
        return None
    check_limit(
        int(counts.sum()),
        MAX_REPEATED_ROWS,
        "rows once each is repeated by its frequency",
        "Model the totals, with cbind(successes, failures) or an offset. Survey weights are not "
        "frequencies: divide them by their mean.",
    )
    return np.asarray(counts, dtype=np.intp)


def _agreed(implied: Mapping[str, Floats | None]) -> Floats | None:
    first = next((name for name, counts in implied.items() if counts is not None), None)
    if first is None:
        return None
    for name, counts in implied.items():
        if counts is None or not np.array_equal(counts, implied[first]):  # type: ignore[arg-type]
            raise NbselectError(
                f"Candidates {first!r} and {name!r} have different trials or weights, so they "
                f"describe different data: the whole-number weights of {first!r} count repeated "
                "rows. Name that column once for all candidates, with frequency=."
            )
    return implied[first]
