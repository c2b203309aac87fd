"""Adding, changing and removing models gives what `compare` would have given from the start."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

from nbselect import (
    ModelComparison,
    NbselectError,
    aft,
    all_subsets,
    compare,
    estimator,
    glm,
    lm,
    nls,
)
from nbselect.data.table import Table
from nbselect.display.editor.typed import checked, typed_draft
from nbselect.resampling import held_out
from tests.display.test_widget import send, show, step
from tests.examples import CRAB_MODELS, biochemists, fold_labels, simulated

FIRST = {"line": "y ~ x", "flat": "y ~ 1"}


def assert_same(result, expected):
    pd.testing.assert_frame_equal(result.table, expected.table, rtol=1e-7, atol=1e-9)
    pd.testing.assert_frame_equal(result.tests, expected.tests, rtol=1e-6, atol=1e-9)
    assert result.notes == expected.notes


def typed(widget, formula, action="add", **boxes):
    """The refusal, if there is one."""
    before = widget._problem
    send(widget, type="edit", action=action, formula=formula, **boxes)
    step(widget)
    return None if widget._problem is before else widget._problem


@pytest.fixture
def data():
    data = simulated()
    data["gaps"] = data["z"].mask(data.index % 9 == 0)
    data["rare"] = np.array(["a", "b", "b", "c", "c", *["d"] * 75])
    return data


@pytest.fixture(params=["predictions", "scores"])
def memory(request, monkeypatch):
    """With many rows, only the scores are kept."""
    if request.param == "scores":
        monkeypatch.setattr(held_out, "_KEPT_CELLS", 1)


@pytest.fixture
def predicted(monkeypatch):
    """The sizes of the models that were refitted to folds."""
    sizes, predict = set(), held_out._predict

    def recording(entry, *others):
        sizes.add(entry[0].k)
        return predict(entry, *others)

    monkeypatch.setattr(held_out, "_predict", recording)
    return sizes


@pytest.mark.parametrize(
    ("first", "added", "settings"),
    [
        (FIRST, "y ~ x * g", {}),
        (FIRST, "y ~ x + gaps", {}),
        (FIRST, "y ~ x + gaps", {"folds": fold_labels(80)}),
        (FIRST, "y ~ x + gaps", {"folds": KFold(4, shuffle=True, random_state=1)}),
        (FIRST, "y ~ x + rare", {}),
        (FIRST, "y ~ x + rare", {"K": "loo"}),
        (FIRST, "y ~ x + (1 | site)", {}),
        (FIRST, "y ~ x + (1 | site)", {"groups": False}),
        (FIRST, "y ~ ns(x, 3)", {"groups": "site", "strata": "g", "excluded": ["flat"]}),
        (FIRST, estimator(Ridge(), "y ~ x + z"), {"loss": "mae"}),
        (FIRST, nls("y ~ a * x^b", ["a", "b"]), {"frequency": "trials"}),
        ({"log": "log(positive) ~ x"}, "positive ~ x", {}),
        ({"log": "log(positive) ~ x"}, "sqrt(positive) ~ x", {}),
        ({"plain": "positive ~ x"}, "log(positive) ~ x", {}),
        ({"p": glm("clumped ~ x", "poisson")}, glm("clumped ~ x", "nbinom2"), {}),
        (
            {"p": glm("clumped ~ x", "poisson")},
            glm("clumped ~ x + g", "poisson"),
            {"criterion": "QAIC"},
        ),
        ({"p": glm("count ~ x", "poisson")}, "count ~ x", {}),
        (
            {"m": glm("yes ~ (1 | site)", "binomial")},
            glm("yes ~ x + (1 | site)", "binomial"),
            {"quadrature": 5},
        ),
        ({"w": aft("Surv(time, event) ~ x")}, aft("Surv(time, event) ~ x", "gengamma"), {}),
    ],
)
@pytest.mark.usefixtures("memory")
def test_adding_and_removing_match_comparing_afresh(first, added, settings, data):
    settings = settings if "folds" in settings else settings | {"R": 3}
    before = compare(first, data, **settings)
    table = before.table
    after = before.add("new", added)
    assert_same(after, compare(first | {"new": added}, data, **settings))
    assert_same(after.remove("new"), before)
    pd.testing.assert_frame_equal(before.table, table)
    again = pickle.loads(pickle.dumps(after))
    assert_same(again.rename("new", "other").rename("other", "new"), after)


@pytest.mark.usefixtures("memory")
def test_the_others_are_not_refitted(data, predicted):
    before = compare(FIRST, data)
    predicted.clear()
    after = before.add("wide", "y ~ x + z + w").rename("line", "straight").remove("flat")
    assert predicted == {5}
    assert after["straight"].model is before["line"].model
    assert after.cv_repeats["straight"].equals(before.cv_repeats["line"])


def test_folds_of_an_unseeded_splitter_or_an_iterator_stay(data):
    for folds in (KFold(4, shuffle=True), KFold(4, shuffle=True).split(data)):
        before = compare(FIRST, data, folds=folds)
        assert before.add("z", "y ~ z").table["cv"]["line"] == before.table["cv"]["line"]
    assert before.add("gaps", "y ~ gaps").n == 71


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, dict])
def test_an_added_model_reads_the_data_as_it_was(kind, data):
    columns = {name: data[name].to_numpy(copy=True) for name in ("x", "y", "gaps")}
    mine = kind(columns)
    before = compare(FIRST, mine, R=2)
    for name in columns:
        if kind is pd.DataFrame:
            mine.loc[1, name] = 99.0
        elif kind is dict:
            mine[name][1] = 99.0
        else:
            mine[1, name] = 99.0
    assert_same(before.add("new", "y ~ gaps"), compare(FIRST | {"new": "y ~ gaps"}, data, R=2))


def test_each_model_keeps_the_variables_that_it_was_added_with(data):
    power = 2

    def bend(x):
        return x**power

    result = compare({"two": "y ~ bend(x)", "also": "y ~ I(z^power)"}, data, R=2)
    power = 3
    result = result.add("three", "y ~ bend(x)").add("gaps", "y ~ gaps")
    models = {"two": "y ~ I(x^2)", "also": "y ~ I(z^2)", "three": "y ~ I(x^3)", "gaps": "y ~ gaps"}
    pd.testing.assert_frame_equal(result.table, compare(models, data, R=2).table)


def test_fitted_results_take_and_join_other_models(data):
    line, wide = smf.ols("y ~ x", data).fit(), smf.ols("y ~ x + z", data).fit()
    expected = compare({"line": "y ~ x", "wide": "y ~ x + z"}, data, R=2).table
    for result in (
        compare({"line": line}, R=2).add("wide", "y ~ x + z"),
        compare({"line": line}, R=2).add("wide", wide),
        compare({"line": "y ~ x"}, data, R=2).add("wide", wide),
    ):
        pd.testing.assert_frame_equal(result.table, expected)
    widget = ModelComparison({"line": line}, R=2)
    assert "no column 'z'" in typed(widget, "y ~ z")["message"]
    assert typed(widget, "y ~ log(x)") is None
    arrays = sm.OLS(data["y"].to_numpy(), sm.add_constant(data["x"].to_numpy())).fit()
    with pytest.raises(NbselectError, match="fitted to arrays"):
        compare([arrays]).add("new", "y ~ x1")


def test_what_cannot_work_is_refused_and_changes_nothing(data):
    widget = ModelComparison(FIRST, data, R=2, excluded=["flat"])
    table = widget.table
    data["later"] = data["z"]
    for change, reason in [
        (lambda: widget.add("line", "y ~ z"), "already a model named 'line'"),
        (lambda: widget.add(" ", "y ~ z"), "not blank"),
        (lambda: widget.add("new", 3), "not a candidate"),
        (lambda: widget.add("new", "x ~ z"), "different responses"),
        (lambda: widget.add("new", "y ~ z", replacing="lime"), "Did you mean 'line'"),
        (lambda: widget.add("new", "y ~ later"), "made after the data was compared"),
        (lambda: widget.rename("flat", "line"), "already"),
        (lambda: widget.remove("line"), "At least one"),
        (lambda: widget.result.subset(delta=2).add("new", "y ~ z"), "subset"),
        (lambda: compare(all_subsets("y ~ x + z"), data).add("new", "y ~ w"), "A search"),
        (lambda: ModelComparison(FIRST, data, columns=["zz"]), "no column 'zz'"),
    ]:
        with pytest.raises(NbselectError, match=reason):
            change()
    pd.testing.assert_frame_equal(widget.table, table)
    assert not ModelComparison(all_subsets("y ~ x + z"), data)._options["editable"]


def test_exclusions_views_and_the_count_follow_the_edits(data):
    widget = ModelComparison(FIRST, data, R=2, excluded=["flat"])
    assert "tried" not in widget._overview["context"] + widget.result.methods()
    assert len(show(widget, tab="model", selected="line")["coefficients"]) == 2
    widget.add("line", "y ~ x + z", replacing="line")
    step(widget)
    assert len(widget._panel["content"]["coefficients"]) == 3
    widget.rename("flat", "null")
    assert widget.excluded == ["null"]
    widget.remove("null")
    widget.add("back", "y~1")
    assert widget.excluded == []
    assert "2 models of y · 3 tried" in widget._overview["context"]
    assert "added 1 model and discarded 1 model, so 3 were tried" in widget.result.methods()
    widget.remove("line")
    assert widget._view["selected"] is None


def test_the_export_holds_what_was_typed(crabs):
    widget = ModelComparison(CRAB_MODELS, crabs, R=2)
    assert typed(widget, "Oxygen~log(Mass)+Noise", family="gamma", link="log") is None
    assert typed(widget, "Oxygen ~ a * Mass^b", family="nls", parameters="a, b") is None
    assert typed(widget, "Oxygen ~ Mass", "replace", row="sqrt", dispersion="Noise") is None
    name = "Oxygen ~ log(Mass) + Noise (gamma, log)"
    models = CRAB_MODELS | {
        "sqrt": lm("Oxygen ~ Mass", dispersion="~ Noise"),
        name: glm("Oxygen ~ log(Mass) + Noise", "gamma", "log"),
        "Oxygen ~ a * Mass^b (nls)": nls("Oxygen ~ a * Mass^b", ["a", "b"]),
    }
    assert_same(widget.result, compare(models, crabs, R=2))
    code, space = show(widget, tab="export", form="python")["text"], {}
    assert "7 were tried" in code
    exec(code, space)
    assert_same(space["result"], widget.result)
    widget.excluded = [name]
    arguments, calls = widget._way_back({"excluded": [name]})
    space["mc"] = ModelComparison(CRAB_MODELS, crabs, R=2, **arguments)
    exec("\n".join(f"mc.{call}" for call in calls), space)
    assert_same(space["mc"].result, widget.result)


@pytest.mark.parametrize(
    "model",
    [
        lm("y ~ x * g - 1 + offset(z)", "w"),
        lm("log(positive) ~ (x + z)^2 + g/w + (x || site)"),
        lm("y ~ . - count - clumped - yes - successes - time - event - sparse - few - gaps - rare"),
        glm("cbind(successes, trials - successes) ~ x", "binomial", "probit"),
        glm("sparse ~ x", "nbinom2", hurdle="~ z", dispersion="~ ."),
        aft("Surv(time, event) ~ 1", "gamma"),
        nls("y ~ a[g] * x^b", {"a": 1, "b": 1}),
    ],
)
def test_a_row_is_drafted_as_the_same_model(model, data):
    widget = ModelComparison({"m": model}, data, R=0)
    widget.set_state({"_view": {"editing": "m"}})
    draft = widget._draft["draft"]
    assert "already in the table, as 'm'" in typed(widget, **draft)["message"]
    copy = compare({"m": checked(typed_draft(draft), data, Table(data))}, data, R=0)
    assert (copy["m"].k, copy["m"].loglik) == pytest.approx((widget["m"].k, widget["m"].loglik))


def test_numpys_functions_are_drafted_as_the_built_in_ones(data):
    widget = ModelComparison({"m": "np.log(positive) ~ np.sqrt(x)"}, data, R=0)
    widget.set_state({"_view": {"editing": "m"}})
    assert widget._draft["draft"]["formula"] == "log(positive) ~ sqrt(x)"


def test_advice_is_followed_in_one_step():
    def root(x):
        return np.sqrt(x)

    data = biochemists()
    widget = ModelComparison({"m": glm("art ~ root(ment)", "poisson")}, data, R=1)
    (advice,) = show(widget, tab="model", selected="m")["advice"]
    send(widget, type="edit", action="advice", row="m", argument=advice["argument"])
    step(widget)
    name = "m, zero inflation ~ 1"
    assert widget._panel["content"]["name"] == name
    inflated = glm("art ~ sqrt(ment)", "poisson", zero_inflation="~ 1")
    assert widget[name].loglik == pytest.approx(compare([inflated], data, R=0).best.loglik)
    assert show(widget, tab="model", selected="m")["advice"][0]["argument"] is None


@pytest.mark.parametrize(
    ("formula", "fault"),
    [
        ("y ~ x + + )", ")"),
        ("y ~ (x", ""),
        ("y ~ x $ z", "$"),
        ("  y ~ x + xx + z", "xx"),
        ('y ~ x + Q("leaf area")', '"leaf area"'),
        ("y ~ x + lgo(x)", "lgo"),
        ("y ~ z+log( z-1.0 )", "log( z-1.0 )"),
        ("y ~ z + x**2", "x**2"),
        ("y ~ x + .", "."),
    ],
)
def test_a_refusal_marks_its_place(formula, fault, data):
    before, at, after = typed(ModelComparison(FIRST, data, R=0, columns="z"), formula)["around"]
    assert (at, before + at + after) == (fault, formula)


HOSTILE = [
    *(
        {"formula": f"y ~ {right}"}
        for right in (
            *(
                "salary",
                "salry",
                "`salary`",
                'Q("salary")',
                "x + I(salary > 3)",
                ".",
                "x:.",
                "I(.)",
            ),
            *(
                "x + offset(salary)",
                "(1 | salary)",
                "s(x, by = salary)",
                "x - salary",
                "salary.mean()",
            ),
            *(
                "pi",
                "x - pi",
                "(1 | pi)",
                "I(x * T)",
                "site",
                "I(x * token)",
                "spy(x)",
                "np.log(x)",
            ),
            *("I(x * spy.attribute)", "np.save(x)", "__import__('os').getcwd()", "eval('1')"),
            *(
                "poly(x, 1e9)",
                "bs(x, 1e9)",
                "s(x, k = 1e9)",
                "(" * 1500 + "x" + ")" * 1500,
                "x + " * 2000,
            ),
        )
    ),
    {"formula": "pi ~ x"},
    {"formula": "a ~ a * x", "family": "nls", "parameters": "a"},
    {"formula": "y ~ a[salary] * x", "family": "nls", "parameters": "a"},
    {"formula": "y ~ salary * x", "family": "nls", "parameters": "salary"},
    {"formula": "y ~ a * spy(x)", "family": "nls", "parameters": "a"},
    {"formula": "y ~ log(x)", "weights": "salary"},
    {"formula": "y ~ log(x)", "weights": "pi"},
    {"formula": "y ~ log(x)", "dispersion": "~ salary"},
    {"formula": "y ~ log(x)", "dispersion": "~ I(.)"},
    {"formula": "y ~ log(x)", "dispersion": "~ spy(x)"},
    {"formula": "y ~ log(x)", "family": "spy"},
    {"formula": ["y ~ x"]},
]


def test_text_from_the_page_reaches_no_variable_and_no_other_column(data):
    touched = []

    class Spy:
        def __call__(self, x):
            touched.append("called")
            return x

        def __getattr__(self, name):
            touched.append(name)

    def log(x):
        touched.append("log")
        return x

    spy, token = Spy(), 3  # noqa: F841
    data = data[["x", "y", "site"]].assign(salary=data["w"], T=data["w"], diagnosis=data["g"])
    widget = ModelComparison(FIRST, data, R=1, groups="site")
    table = widget.table
    for boxes in HOSTILE:
        message = typed(widget, **boxes)["message"]
        assert "Error(" not in message
        for hidden in ("salary", "diagnosis"):
            assert hidden not in message or hidden in json.dumps(boxes), message
    pd.testing.assert_frame_equal(widget.table, table)
    for formula in ("y ~ {}", "y ~ {}.mean()"):
        there, absent = (typed(widget, formula.format(n))["message"] for n in ("salary", "nobody"))
        assert there.replace("salary", "nobody") == absent
    assert typed(widget, "y ~ log(x)") is None
    widget.set_state({"_view": {"editing": ""}})
    assert widget._draft["columns"] == ["y", "x"]
    widget.add("python", "y ~ salary")
    assert typed(widget, "y ~ x + salary") is None
    show(widget, tab="export", form="python")
    assert touched == []
    assert widget["y ~ log(x)"].loglik != widget["line"].loglik
