"""The nesting structure and its tests."""

import numpy as np
import pandas as pd

from nbselect.display.wire import Payload, records
from nbselect.evaluation import Evaluation

_MOST_TESTS = 100
_MOST_MODELS = 40


def test_rows(evaluation: Evaluation, *involving: str) -> list[Payload]:
    tests = evaluation.tests
    for name in involving:
        tests = tests[(tests["reduced"] == name) | (tests["full"] == name)]
    return _leading(evaluation, tests.sort_values("df", kind="stable").head(_MOST_TESTS))


def _leading(evaluation: Evaluation, tests: pd.DataFrame) -> list[Payload]:
    """Each test with the form to lead with: F, or scaled by c-hat, or the plain ratio."""
    overdispersion, rows = evaluation.study.overdispersion, records(tests)
    scaling = overdispersion and (overdispersion.notable or evaluation.ranking.criterion.is_quasi)
    for row in rows:
        if np.isfinite(row["F"]):
            row["lead"] = {"form": "F", "statistic": row["F"], "p": row["F_p_value"]}
        elif overdispersion and scaling and np.isfinite(row["p_value_scaled"]):
            row["lead"] = {
                "form": "scaled",
                "statistic": row["statistic"] / overdispersion.c_hat,
                "p": row["p_value_scaled"],
            }
        else:
            row["lead"] = {"form": "ratio", "statistic": row["statistic"], "p": row["p_value"]}
    return rows


def tests_panel(evaluation: Evaluation) -> Payload:
    ranking, tests = evaluation.ranking, evaluation.tests
    involved = {*tests["reduced"], *tests["full"]}
    best_first = sorted(
        ranking.names, key=lambda index: np.nan_to_num(ranking.values[index], nan=np.inf)
    )
    indices = [index for index in best_first if ranking.names[index] in involved][:_MOST_MODELS]
    indices.sort(key=lambda index: ranking.pool.k[index])
    position = {ranking.names[index]: at for at, index in enumerate(indices)}
    among = tests[tests["reduced"].isin(position) & tests["full"].isin(position)]
    ends = tuple(among[side].map(position).to_numpy(dtype=np.intp) for side in ("reduced", "full"))
    nested = np.zeros((len(position), len(position)), dtype=bool)
    nested[ends] = True
    direct = ~(nested @ nested)[ends]
    return {
        "models": [{"name": ranking.names[index], "k": ranking.pool.k[index]} for index in indices],
        "edges": _leading(evaluation, among[direct].head(3 * _MOST_TESTS)),
        "tests": _leading(evaluation, pd.concat([among[direct], among[~direct]]).head(_MOST_TESTS)),
        "count": len(tests),
    }
