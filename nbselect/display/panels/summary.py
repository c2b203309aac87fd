"""The selected model's summary."""

from dataclasses import replace

import pandas as pd

from nbselect._utils.phrases import listing
from nbselect._utils.progress import Task
from nbselect.comparison.evaluation import Evaluation
from nbselect.display.panels.model import selected_fit
from nbselect.display.wire import Payload
from nbselect.inference.testing.terms import term_tests
from nbselect.models.model import Model

_MOST_ROWS = 250
_HEADINGS = {"se": "SE", "sd": "SD", "p_value": "p"}
_CAPITALISED = ("estimate", "lower", "upper", "statistic", "variance")


def summary_panel(evaluation: Evaluation, name: object = None) -> Task[Payload]:
    fit = selected_fit(evaluation, name)
    panel = {"name": fit.name, "description": fit.description}
    if fit.failure:
        return panel | {"facts": [], "tables": [], "notes": [fit.failure]}
    summary = fit.summary()
    tables = summary.tables | (yield from _tests_of_terms(fit.model, evaluation.se_factor))
    cut = [
        f"{title}: the first {_MOST_ROWS} of {len(table):,} are shown."
        for title, table in tables.items()
        if len(table) > _MOST_ROWS
    ]
    chosen = "Intervals and p-values take this model as chosen in advance."
    several = len(evaluation.candidate_set) > 1 and fit.model.traits.likelihood
    return panel | {
        "facts": list(summary.facts.items()),
        "tables": [_table(*item) for item in tables.items() if len(item[1])],
        "notes": [*summary.notes, *cut, *([chosen] if several else [])],
    }


def _tests_of_terms(model: Model, se_factor: float) -> Task[dict[str, pd.DataFrame]]:
    """Only where a term has several coefficients, and so no test in their table."""
    owners = [term for design in model.designs.values() for term in design.terms]
    smooth = any(design.smooths for design in model.designs.values())
    if not (model.traits.likelihood and (smooth or len(owners) > len(set(owners)))):
        return {}
    own = model.coefficients()
    tests = yield from term_tests(model, replace(own, root=own.root * se_factor), se_factor)
    kinds = listing(tests["test"][tests["p_value"].notna()].unique())
    return {f"Tests of terms, of type II ({kinds})": tests[["df", "statistic", "p_value"]]}


def _table(title: str, table: pd.DataFrame) -> Payload:
    table = table.head(_MOST_ROWS)
    names = (" ".join(name) if isinstance(name, tuple) else str(name) for name in table.index)
    return {
        "title": title,
        "headings": [
            name.capitalize() if name in _CAPITALISED else _HEADINGS.get(name, name)
            for name in map(str, table)
        ],
        "rows": [
            {"name": name.strip(), "values": values}
            for name, values in zip(names, table.to_numpy(dtype=float), strict=True)
        ],
    }
