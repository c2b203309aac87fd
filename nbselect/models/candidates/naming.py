"""Turn what the user passes into candidates with names of their own."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from nbselect._utils.errors import NbselectError, blaming
from nbselect._utils.limits import MAX_CANDIDATES, check_limit
from nbselect.data.table import Table
from nbselect.models.adapters.statsmodels_results import ResultCandidate, is_statsmodels, table_of
from nbselect.models.candidates.candidate import Candidate
from nbselect.models.candidates.specifications import lm


def as_candidate(value: object) -> Candidate:
    if isinstance(value, Candidate):
        return value
    if isinstance(value, str):
        return lm(value)
    if is_statsmodels(value):
        return ResultCandidate(value)
    advice = (
        "Give a formula, lm(), glm(), nls(), aft(), estimator() or a fitted statsmodels result."
    )
    if hasattr(value, "get_params"):
        advice = "Wrap it with its formula: estimator(model, 'y ~ x')."
    elif hasattr(value, "generate"):
        advice = "Pass a generated set by itself, not inside a list or dict."
    raise NbselectError(f"A {type(value).__name__} is not a candidate. {advice}")


def named_candidates(candidates: Any) -> dict[str, Candidate]:
    if isinstance(candidates, str | Candidate) or is_statsmodels(candidates):
        candidates = [candidates]
    if not isinstance(candidates, Mapping | list | tuple) or not candidates:
        seen = (
            "empty"
            if isinstance(candidates, Mapping | list | tuple)
            else f"a {type(candidates).__name__}"
        )
        raise NbselectError(f"candidates must be a dict or list of models, but it is {seen}.")
    check_limit(len(candidates), MAX_CANDIDATES, "candidates", "For a search, use all_subsets().")
    by_name = isinstance(candidates, Mapping)
    entries = candidates.items() if isinstance(candidates, Mapping) else enumerate(candidates, 1)
    converted: list[Candidate] = []
    for key, value in entries:
        with blaming(value if isinstance(value, str) and not by_name else str(key)):
            converted.append(as_candidate(value))
    if by_name:
        names = [str(key) for key in candidates]
    else:
        variants = Counter(formula for formula, _ in {(c.formula, c.variant) for c in converted})
        names = [
            c.formula + (f" ({c.variant})" if variants[c.formula] > 1 else "") for c in converted
        ]
    named: dict[str, Candidate] = {}
    for name, candidate in zip(names, converted, strict=True):
        numbered = (f"{name} ({copy})" for copy in range(2, len(names) + 2))
        named[next(n for n in numbered if n not in named) if name in named else name] = candidate
    return named


def table_for(candidates: Mapping[str, Candidate], data: object) -> Table:
    results = {name: c for name, c in candidates.items() if isinstance(c, ResultCandidate)}
    if data is None and len(results) < len(candidates):
        raise NbselectError(
            "data is needed, unless every candidate is a fitted statsmodels result."
        )
    return table_of(results, data)
