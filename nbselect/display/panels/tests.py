"""The nesting structure and its tests, and why there is none where there is none."""

import numpy as np
import pandas as pd

from nbselect._utils.phrases import counted, quoted
from nbselect.comparison.evaluation import Evaluation
from nbselect.display.wire import Payload, records
from nbselect.inference.testing.obstacles import obstacle, why_untested

_MOST_TESTS = 100
_MOST_MODELS = 40


def tests_of_model(evaluation: Evaluation, name: str) -> Payload:
    """Against the models that the table tests, whether or not it is one of them."""
    candidate_set = evaluation.candidate_set
    tested = _tested(evaluation)
    index = candidate_set.index(name)
    if reason := obstacle(name, candidate_set.named(name)):
        return {"rows": [], "notes": [reason]}
    tests = (
        evaluation.tests if index in tested else evaluation.tests_among(np.array([*tested, index]))
    )
    tests = tests[(tests["reduced"] == name) | (tests["full"] == name)]
    notes = _scope(evaluation)
    if tests.empty:
        notes.insert(0, "No nesting was found between this model and the others that were checked.")
    elif len(tests) > _MOST_TESTS:
        notes.insert(0, f"{_MOST_TESTS} of {len(tests):,} tests are shown.")
    rows = _leading(evaluation, tests.sort_values("df", kind="stable").head(_MOST_TESTS))
    return {"rows": rows, "notes": notes}


def tests_of_pair(evaluation: Evaluation, *names: str) -> Payload:
    candidate_set = evaluation.candidate_set
    tests = evaluation.tests_among(np.array([candidate_set.index(name) for name in names]))
    notes = (
        [why_untested({name: candidate_set.named(name) for name in names})] if tests.empty else []
    )
    return {"rows": _leading(evaluation, tests), "notes": notes}


def _tested(evaluation: Evaluation) -> list[int]:
    return [index for index in evaluation.ranking.names if evaluation.ranking.active[index]]


def _scope(evaluation: Evaluation) -> list[str]:
    """Which models the table's tests leave out."""
    active = evaluation.ranking.active
    tested = _tested(evaluation)
    if len(tested) < active.sum():
        left_out = f"Only the {len(tested)} leading models of {active.sum():,} were checked"
    elif not active.all():
        left_out = f"{counted(int((~active).sum()), 'excluded model')} went unchecked"
    else:
        return []
    return [f"{left_out}; Two models tests any pair."]


def _leading(evaluation: Evaluation, tests: pd.DataFrame) -> list[Payload]:
    """Each test with the form to lead with: clustered, F, scaled by c-hat, or the plain ratio."""
    overdispersion = evaluation.overdispersion
    rows = records(tests)
    scaling = overdispersion and (overdispersion.notable or evaluation.ranking.criterion.is_quasi)
    for row in rows:
        if "p_value_clustered" in row and not _ratio_allows_for_groups(row):
            lead = "clustered", row["F_clustered"], row["p_value_clustered"]
        elif np.isfinite(row["F"]):
            lead = "F", row["F"], row["F_p_value"]
        elif overdispersion and scaling and np.isfinite(row["p_value_scaled"]):
            lead = "scaled", row["statistic"] / overdispersion.c_hat, row["p_value_scaled"]
        else:
            lead = "ratio", row["statistic"], row["p_value"]
        row["lead"] = dict(zip(("form", "statistic", "p"), lead, strict=True))
        if np.isnan(row["lead"]["p"]) and not row.get("note"):
            row["note"] = "It has no test that allows for the groups."
    return rows


def _ratio_allows_for_groups(test: Payload) -> bool:
    """As it does when the larger model has a random effect for them."""
    return bool(np.isnan(test["F_clustered"]) and np.isfinite(test["p_value_clustered"]))


def tests_panel(evaluation: Evaluation) -> Payload:
    ranking = evaluation.ranking
    tests = evaluation.tests
    involved = {*tests["reduced"], *tests["full"]}
    best_first = sorted(
        ranking.names, key=lambda index: np.nan_to_num(ranking.values[index], nan=np.inf)
    )
    indices = [index for index in best_first if ranking.names[index] in involved][:_MOST_MODELS]
    indices.sort(key=lambda index: ranking.candidate_set.k[index])
    position = {ranking.names[index]: at for at, index in enumerate(indices)}
    among = tests[tests["reduced"].isin(position) & tests["full"].isin(position)]
    ends = tuple(among[side].map(position).to_numpy(dtype=np.intp) for side in ("reduced", "full"))
    nested = np.zeros((len(position), len(position)), dtype=bool)
    nested[ends] = True
    direct = ~(nested @ nested)[ends]
    rows = _leading(evaluation, pd.concat([among[direct], among[~direct]]).head(_MOST_TESTS))
    notes = [] if len(tests) else ["No nesting was found among the models that were checked."]
    if len(position) < len(involved):
        notes.append(f"The {len(position)} leading of {len(involved):,} nested models are drawn.")
    if len(rows) < len(tests):
        notes.append(f"{len(rows)} of {len(tests):,} tests are shown; .result.tests has them all.")
    unchecked = [
        ranking.names[index]
        for index in _tested(evaluation)
        if obstacle(ranking.names[index], ranking.detailed[index])
    ]
    if unchecked:
        notes.append(f"No test is possible for {quoted(unchecked)}.")
    return {
        "models": [
            {"name": ranking.names[index], "k": ranking.candidate_set.k[index]} for index in indices
        ],
        "edges": _leading(evaluation, among[direct]),
        "tests": {"rows": rows, "notes": [*notes, *_scope(evaluation)]},
    }
