"""The widget's Python side. `set_state` and `_on_message` stand in for the browser."""

import copy
import gc
import json
import tracemalloc

import ipywidgets
import numpy as np
import pandas as pd
import pytest

from nbselect import ModelComparison, NbselectError, all_subsets, compare, glm
from nbselect.display.widget.session import Session
from tests.examples import CRAB_MODELS, LUNG_MODELS, lung, noise, simulated

TABS = ("model", "curves", "pair", "validation", "tests", "across", "export")


@pytest.fixture
def widget(crabs):
    return ModelComparison(CRAB_MODELS, crabs)


@pytest.fixture
def slowly(monkeypatch):
    """One step of work for each slice, and one repeat for each chunk."""
    advance = Session.advance
    monkeypatch.setattr(Session, "advance", lambda self, seconds: advance(self, 0))
    monkeypatch.setattr("nbselect.resampling.held_out._CHUNK_CELLS", 1)


def send(widget, **message):
    widget._on_message(widget, message, [])


def step(widget, until=lambda: False):
    while widget._status["working"] and not until():
        send(widget, type="step", turn=widget._status["turn"])


def show(widget, **view):
    widget.set_state({"_view": view})
    step(widget)
    return widget._panel["content"]


def synced_bytes(widget):
    return len(json.dumps(widget.get_state(), allow_nan=False))


@pytest.mark.parametrize(
    "change",
    [
        {"K": 10},
        {"K": "loo"},
        {"R": 3},
        {"R": 0},
        {"criterion": "BIC"},
        {"loss": "log"},
        {"seed": 4},
    ],
)
def test_settings_work_from_both_sides(change, widget, crabs):
    other = ModelComparison(CRAB_MODELS, crabs)
    other.set_state(change)
    setattr(widget, *next(iter(change.items())))
    for each in (widget, other):
        pd.testing.assert_frame_equal(each.table, compare(CRAB_MODELS, crabs, **change).table)
        assert change.items() <= each._overview["settings"].items()
        assert [row["name"] for row in each._overview["rows"]] == list(each.table.index)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("K", 35),
        ("K", "ten"),
        ("R", -1),
        ("criterion", "QAIC"),
        ("loss", "os.system"),
        ("seed", 1.5),
        ("excluded", ["none"]),
    ],
)
def test_a_bad_value_changes_nothing(name, value, widget):
    before, result = widget.get_state(), widget.result
    with pytest.raises(NbselectError):
        setattr(widget, name, value)
    assert widget.get_state() == before
    widget.set_state({name: value})
    assert widget._problem["setting"] == name
    assert widget.get_state() | {"_problem": None} == before
    assert widget.result is result
    widget.set_state({"R": 2})
    assert widget._problem is None


def test_a_group_of_changes_is_all_or_nothing(widget):
    widget.set_state({"R": 3, "K": 99})
    assert (widget.K, widget.R, widget._problem["setting"], len(widget.result.cv_repeats)) == (
        5,
        25,
        "K",
        25,
    )


def test_the_browser_can_set_nothing_else(widget):
    script = widget._esm
    widget.set_state({"_esm": "alert(1)", "_overview": {}})
    assert widget._esm == script
    assert widget._overview["total"] == 4


def test_a_custom_loss(widget):
    def cubed(observed, predicted):
        return np.abs(observed - predicted) ** 3

    with pytest.raises(NbselectError, match="loss function"):
        widget.loss = lambda observed: observed
    assert widget.loss == "auto"
    widget.loss = cubed
    widget.set_state({"loss": "mse"})
    widget.set_state({"loss": "cubed"})
    assert (widget.loss, widget.get_state()["loss"], widget.result.loss) == (
        cubed,
        "cubed",
        "cubed",
    )


def test_long_work_shows_partial_results_and_can_stop_and_resume(slowly, widget, crabs):
    step(widget, until=lambda: widget._overview["cv"]["done"] == 3)
    assert widget._overview["rows"][0]["cv"] == pytest.approx(
        compare(CRAB_MODELS, crabs, R=3).table["cv"].iloc[0]
    )
    send(widget, type="step", turn=-1)
    send(widget, type="stop")
    assert (
        widget._status["stopped"],
        widget._status["working"],
        widget._overview["cv"]["done"],
    ) == (True, None, 3)
    send(widget, type="run")
    step(widget, until=lambda: widget._overview["cv"]["done"] == 5)
    widget.set_state({"K": 3})
    assert widget._overview["cv"]["done"] == 0
    pd.testing.assert_frame_equal(widget.table, compare(CRAB_MODELS, crabs, K=3).table)
    assert widget._overview["cv"]["done"] == 25


def failing_once(monkeypatch, error):
    from nbselect.resampling import held_out

    predict = held_out._predict

    def fail(*arguments):
        monkeypatch.setattr(held_out, "_predict", predict)
        raise error

    monkeypatch.setattr(held_out, "_predict", fail)


def test_an_interrupt_leaves_a_usable_widget(widget, crabs, monkeypatch):
    failing_once(monkeypatch, KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        widget.K = 4
    assert widget._status["stopped"]
    pd.testing.assert_frame_equal(widget.table, compare(CRAB_MODELS, crabs, K=4).table)


def test_a_failure_during_work_restores_the_last_good_result(widget, monkeypatch):
    before = widget.table
    failing_once(monkeypatch, MemoryError("no room"))
    widget.set_state({"K": 4})
    assert "no room" in widget._problem["message"]
    assert widget.K == widget._overview["settings"]["K"] == 5
    pd.testing.assert_frame_equal(widget.table, before)


@pytest.mark.parametrize(
    "make",
    [
        lambda: (LUNG_MODELS, lung()),
        lambda: (all_subsets(glm("yes ~ x * g + z", "binomial")), simulated()),
        lambda: (
            ["y ~ factor(trials)", "y ~ flag + day"],
            simulated().assign(flag=lambda d: d["z"] > 0, day=pd.date_range("2020", periods=80)),
        ),
        lambda: (["positive ~ g", "log(positive) ~ 1"], simulated()),
    ],
)
def test_every_panel_is_plain_json(make):
    widget = ModelComparison(*make(), R=2)
    for tab in TABS:
        assert "error" not in show(widget, tab=tab, selected=widget.table.index[0])
        assert synced_bytes(widget) < 200_000


def test_a_panel_that_cannot_be_made_says_why(widget):
    assert "no candidate" in show(widget, tab="model", selected="gone")["error"]
    widget.R = 0
    assert "Cross-validation is off" in show(widget, tab="validation")["error"]


def test_a_million_rows_are_thinned_and_keep_their_extremes():
    data = noise(1_000_000, 2)
    data.loc[123_456, "y"] = 50
    widget = ModelComparison(["y ~ x0", "y ~ x0 + x1"], data, R=1, K=2)
    for tab in ("pair", "curves", "model"):
        content = show(widget, tab=tab, selected="y ~ x0")
        assert synced_bytes(widget) < 500_000
        assert "of 1,000,000 rows" in json.dumps(content)
        assert '"123456"' in json.dumps(content)


def test_a_large_search_is_paged_and_sorted_in_the_kernel():
    widget = ModelComparison(all_subsets("y ~ ."), noise(100, 12), R=0)
    widget.set_state({"_view": {"sort": "loglik", "descending": True, "page": 2}})
    expected = widget.table.assign(rank=range(1, 4097)).sort_values("loglik", ascending=False)[
        40:60
    ]
    assert [(row["name"], row["rank"]) for row in widget._overview["rows"]] == list(
        expected["rank"].items()
    )
    assert synced_bytes(widget) < 100_000


def test_the_display_carries_static_tables(slowly, widget):
    data, _ = widget._repr_mimebundle_()
    assert "application/vnd.jupyter.widget-view+json" in data
    assert (data["text/html"], data["text/plain"]) == (
        widget.result.to_html(verdict=True),
        repr(widget.result),
    )


def test_the_exported_python_reproduces_the_table(widget, crabs):
    widget.set_state({"K": 3, "criterion": "BIC", "seed": 2, "excluded": ["linear"]})
    search = ModelComparison(
        all_subsets(glm("Oxygen ~ Mass * Noise", "gamma"), keep=["Mass"]), crabs, strata="Noise"
    )
    for each in (widget, search):
        namespace = {"data": crabs}
        exec(show(each, tab="export", form="python")["text"], namespace)
        pd.testing.assert_frame_equal(namespace["result"].table, each.table)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # pytest would keep each one.
def test_closed_widgets_leave_nothing_behind(crabs):
    def make_and_close(count):
        for _ in range(count):
            ModelComparison(["Oxygen ~ Mass"], crabs, R=1).close()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    registered = len(ipywidgets.widgets.widget._instances)
    tracemalloc.start()
    before = make_and_close(100)
    growth = make_and_close(1000) - before
    tracemalloc.stop()
    assert len(ipywidgets.widgets.widget._instances) == registered
    # One widget holds more than this.
    assert growth < 100_000


def test_changes_arrive_as_messages_and_each_is_answered(widget):
    send(widget, changes={"K": 3}, ticket="a")
    assert (widget.K, widget._answered) == (3, "a")
    send(widget, changes={"K": 99, "_esm": ""}, ticket="b")
    assert (widget.K, widget._answered, widget._problem["setting"]) == (3, "b", "K")


def test_excluded_works_as_a_list(crabs):
    widget = ModelComparison(CRAB_MODELS, crabs, excluded=["linear"])
    held = widget.excluded
    held.append("sqrt")
    widget.excluded += ["power"]
    assert list(widget.table.index) == ["proportional"]
    held.remove("linear")
    assert held == widget.excluded == list(widget.result.settings.excluded) == ["sqrt", "power"]
    with pytest.raises(NbselectError, match="nothing"):
        held.append("nothing")
    copy.copy(held).clear()
    assert held == widget.excluded == ["sqrt", "power"]
    held.clear()
    assert len(widget.table) == 4


def test_k_is_checked_while_cross_validation_is_off(crabs):
    widget = ModelComparison(CRAB_MODELS, crabs, R=0)
    with pytest.raises(NbselectError, match="not 99"):
        widget.K = 99


def test_only_new_cross_validation_ends_a_stop(slowly, widget):
    send(widget, type="stop")
    widget.set_state({"criterion": "BIC", "excluded": ["sqrt"]})
    assert widget._status["stopped"]
    widget.set_state({"K": 3})
    assert widget._status["working"]


def test_an_excluded_model_keeps_its_place_when_the_others_change_theirs():
    models = {"normal": "count ~ x", "poisson": glm("count ~ x", "poisson"), "flat": "count ~ 1"}
    widget = ModelComparison(models, simulated())
    place = list(widget.table.index).index("poisson")
    widget.excluded = ["poisson"]
    shown = [row["name"] for row in widget._overview["rows"]]
    assert shown.pop(place) == "poisson"
    assert shown == list(widget.table.index)
