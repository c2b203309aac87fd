"""The exported Python is run, and must give the table that it was written from."""

import sys
from types import ModuleType

import numpy as np
import pandas as pd
import pytest

from nbselect import ModelComparison
from nbselect.display.panels.export import export_panel

PRELUDE = """
import numpy as np, pandas as pd, statsmodels.formula.api as smf
from sklearn.linear_model import *
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit
from nbselect import *
from tests.examples import simulated, fold_labels
frame = simulated(40)
"""


@pytest.fixture
def session(monkeypatch):
    main = ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", main)
    exec(PRELUDE, vars(main))
    return vars(main)


def exported(widget, sort=None, descending=False):
    return export_panel(widget._session.evaluation, "python", sort, descending)


def run(text, session, *given):
    """With only the named variables, none of which may change."""
    own = {name: session[name] for name in given}
    namespace = dict(own)
    *statements, last = text.splitlines()
    exec("\n".join(statements), namespace)
    assert all(namespace[name] is value for name, value in own.items())
    return eval(last, namespace)


CASES = {
    "families": (
        "ModelComparison([glm('positive ~ x', 'gamma', 'log'), lm('positive ~ x', weights='w')], "
        "frame, K=4, R=2, seed=3, criterion='BIC', loss='mae', groups='site')",
        ["frame"],
    ),
    "lifetimes": ("ModelComparison([aft('Surv(time, event) ~ x')], frame, strata='g')", ["frame"]),
    "overdispersion": (
        "ModelComparison([glm('clumped ~ x', 'poisson')], frame, c_hat=2, criterion='QAIC')",
        ["frame"],
    ),
    "numpy starts": (
        "a = 7\nModelComparison([nls('y ~ a[g] * x^b', {'a': np.ones(3), 'b': np.int64(1)}, "
        "{'b': (-np.inf, np.float32(4)), 'a': (0, pd.Series([9, 9, np.inf]))})], frame, R=2)",
        ["frame"],
    ),
    "a loop's variable": (
        "models = {}\nfor d in np.arange(1, 4): models[f'degree {d}'] = lm('y ~ poly(x, d)')\n"
        "ModelComparison(models, frame)",
        ["frame", "d"],
    ),
    "a variable set late": (
        "model = lm('y ~ poly(x, d)')\nd = 2\nModelComparison([model], frame)",
        ["frame"],
    ),
    "arrays and attributes": (
        "import types\nknots = np.array([1.5, 2])\nconfig = types.SimpleNamespace(degree=2)\n"
        "ModelComparison(['y ~ ns(x, knots=knots)', 'y ~ poly(np.log(x), config.degree)'], frame)",
        ["frame"],
    ),
    "functions": (
        "from scipy.special import expit\nfrom scipy import stats\ndef half(x): return x / 2\n"
        "def worst(y, mean): return abs(y - mean) ** 3\n"
        "models = [lm('y ~ f(x)') for f in (np.sqrt, half, expit)]\n"
        "ModelComparison([*models, 'y ~ half(z) + stats.norm.cdf(x)'], frame, loss=worst)",
        ["frame", "half", "worst", "stats"],
    ),
    "searches": (
        "d = 2\nModelComparison(all_subsets('y ~ poly(x, d) + z + g', keep='g'), frame, R=2)",
        ["frame"],
    ),
    "stepwise": (
        "ModelComparison(stepwise(glm('count ~ x + z', 'poisson'), by='p', alpha=0.2), frame)",
        ["frame"],
    ),
    "estimators": (
        "from sklearn.pipeline import make_pipeline\nfrom sklearn.preprocessing import *\n"
        "from sklearn.ensemble import RandomForestRegressor as Forest\n"
        "ridge = make_pipeline(FunctionTransformer(np.tanh), RidgeCV(np.logspace(-2, 2, 30)))\n"
        "ModelComparison([estimator(ridge, 'y ~ x + z'), estimator(Forest(3), 'y ~ x')], "
        "frame, R=1)",
        ["frame"],
    ),
    "statsmodels": (
        "line = smf.ols('y ~ x', frame).fit()\nfits = {'g': smf.ols('y ~ g', frame).fit()}\n"
        "ModelComparison({'x': line, **fits})",
        ["line", "fits"],
    ),
    "a splitter": (
        "ModelComparison(['y ~ x'], frame, folds=RepeatedKFold(n_splits=3, random_state=1))",
        ["frame"],
    ),
    "a time series": ("ModelComparison(['y ~ x'], frame, folds=TimeSeriesSplit(3))", ["frame"]),
    "an unseeded splitter": (
        "ModelComparison(['y ~ x'], frame, folds=KFold(3, shuffle=True))",
        ["frame"],
    ),
    "labels and missing rows": (
        "frame.loc[3, 'x'] = np.nan\nModelComparison(['y ~ x'], frame, folds=fold_labels(40))",
        ["frame"],
    ),
    "data in no variable": (
        "data = frame.assign(b=frame.z > 0, g=pd.Categorical(frame.g, list('cab')))\n"
        "data.loc[7, 'x'] = np.nan\n"
        "ModelComparison(['y ~ x + b', 'y ~ g'], data[5:], folds=fold_labels(35))",
        ["data"],
    ),
    "frequencies": ("ModelComparison(['y ~ x'], frame, frequency='trials', R=2)", ["frame"]),
    "frequencies in no variable": (
        "ModelComparison(['y ~ x'], frame[5:], frequency='count', folds=fold_labels(35))",
        [],
    ),
    "a list of splits": (
        "splits = list(TimeSeriesSplit(3).split(frame))\n"
        "ModelComparison([glm('yes ~ x', 'binomial')], frame, folds=splits, loss='brier')",
        ["frame", "splits"],
    ),
    "a dot": ("ModelComparison(all_subsets('y ~ . - w'), frame[['z', 'y', 'w', 'x']])", []),
    "a dict of arrays": ("ModelComparison(['y ~ x'], {'x': frame.x.values, 'y': frame.y})", []),
}


def made(cell, session):
    *statements, last = cell.splitlines()
    exec("\n".join(statements), session)
    return eval(last, session)


@pytest.mark.parametrize("case", CASES)
def test_it_gives_the_table(case, session):
    cell, given = CASES[case]
    widget = made(cell, session)
    expected, panel = widget.table, exported(widget)
    assert panel["note"] is None
    pd.testing.assert_frame_equal(run(panel["text"], session, *given), expected)


@pytest.mark.parametrize("change", ["frame['y'] *= 2", "frame['x'] = 1", "frame = frame[:9]"])
def test_data_that_has_changed_is_written_as_it_was(change, session):
    widget = made("frame = frame[['y', 'z']].copy()\nModelComparison(['y ~ .'], frame)", session)
    expected = widget.table
    exec(change, session)
    pd.testing.assert_frame_equal(run(exported(widget)["text"], session), expected)


def test_it_follows_the_controls_and_the_sort(session):
    widget = made("ModelComparison(['y ~ x', 'y ~ g', 'y ~ x * g', 'y ~ 1'], frame)", session)
    widget.set_state({"K": "loo", "criterion": "BIC", "excluded": ["y ~ g"]})
    expected = widget.table.loc[["y ~ x * g", "y ~ x", "y ~ 1"]]
    text = exported(widget, "k", True)["text"]
    pd.testing.assert_frame_equal(run(text, session, "frame"), expected)


def test_an_unfinished_run_gives_the_repeats_that_were_done(data):
    widget = ModelComparison(["y ~ x", "y ~ z"], data, R=0)
    evaluation = widget._session.evaluation.changed(R=5000)
    next(None for _ in evaluation.work() if evaluation.scores())
    assert not evaluation.finished
    text = export_panel(evaluation, "python", None, False)["text"]
    pd.testing.assert_frame_equal(run(text, {}), evaluation.table())


@pytest.mark.parametrize(
    ("cell", "gap", "what"),
    [
        ("ModelComparison(['y ~ x'], simulated(3000), R=0)", "YOUR_DATA", "3,000 rows"),
        ("ModelComparison(['y ~ x'], frame, loss=lambda y, m: y - m)", "YOUR_LOSS", "loss"),
        ("ModelComparison({'a': smf.ols('y ~ x', frame).fit()})", "YOUR_A", "statsmodels"),
        ("ModelComparison(['y ~ x'], frame, folds=ShuffleSplit(3))", "YOUR_FOLDS", "random_state"),
        (
            "f = lambda x: x**2\nmodel = lm('y ~ f(x)')\nf = np.sqrt\n"
            "ModelComparison([model], frame)",
            "YOUR_F",
            "function f",
        ),
    ],
)
def test_what_cannot_be_written_is_named_and_stops_the_run(cell, gap, what, session):
    panel = exported(made(cell, session))
    assert what in panel["note"]
    assert f"# Define {gap} first" in panel["text"]
    with pytest.raises(NameError, match=gap):
        exec(panel["text"], session)


def test_a_function_whose_constant_has_changed_is_not_run(session):
    widget = made("p = 2\ndef f(x): return x**p\nModelComparison(['y ~ f(x)'], frame)", session)
    assert exported(widget)["note"] is None
    session["p"] = 3
    assert "function f" in exported(widget)["note"]


def test_dates_and_durations_are_written(session):
    cell = (
        "days = pd.to_timedelta(frame.x * 99, 'D').dt.round('D')\n"
        "ModelComparison(['y ~ day', 'y ~ age'], "
        "frame.assign(day=pd.Timestamp(0) + days, age=days))"
    )
    widget = made(cell, session)
    pd.testing.assert_frame_equal(run(exported(widget)["text"], session), widget.table)


def test_a_gap_can_be_filled(session):
    widget = made("ModelComparison(['y ~ x'], simulated(3000), R=1)", session)
    text, filled = exported(widget)["text"], {"YOUR_DATA": session["simulated"](3000)}
    np.testing.assert_array_equal(run(text, filled, "YOUR_DATA")["cv"], widget.table["cv"])
