"""The lab's controls: the designs that they make, and work in slices."""

import numpy as np
import pandas as pd
import pytest

from nbselect import BiasVariance, NbselectError, bias_variance, lm, nls
from nbselect.display.lab import widget as lab_widget
from nbselect.simulation.lab import Lab

X = np.linspace(0, 1, 40)
TRIAL = pd.DataFrame({"x": X, "t": np.arange(40) % 2})
TRIAL_MODELS = {"dose": "y ~ x", "both": "y ~ x + t"}


def treated(design):
    return design["x"] + 2 * design["t"]


def design_at(design, formula="y ~ .", truth=lambda d: 0, n=None, spread=1):
    return Lab(truth, [formula], design, 2).design_for(n or len(design), spread)


@pytest.mark.parametrize("n", [6, 20, 21, 41, 300])
@pytest.mark.parametrize("levels", [[0, 1], [False, True], ["a", "b"], [0, 0, 0, 1]])
def test_another_n_keeps_each_cells_share_and_range(n, levels):
    design = TRIAL.assign(t=np.resize(levels, 40))
    made = design_at(design, n=n)
    assert len(made) == n
    assert made["t"].dtype == design["t"].dtype
    for level, cell in design.groupby("t"):
        own = made.loc[made["t"] == level, "x"]
        assert abs(len(own) - n * len(cell) / 40) <= 0.5
        assert len(own) == 1 or (own.min(), own.max()) == (cell["x"].min(), cell["x"].max())


def test_a_smaller_trial_has_the_same_best_model():
    lab = BiasVariance(treated, TRIAL_MODELS, TRIAL, draws=200)
    lab.n = 20
    assert lab.table["bias2"].tolist() == pytest.approx([1, 0], abs=0.02)


@pytest.mark.parametrize("n", [8, 12, 18, 100])
def test_a_grid_stays_uncorrelated(n):
    grid = pd.MultiIndex.from_product([range(9), range(4)], names=["u", "v"]).to_frame(index=False)
    made = design_at(grid, n=n)
    assert abs(made.corr().iloc[0, 1]) < 0.15
    np.testing.assert_allclose(made.mean(), grid.mean(), rtol=0.15)


def test_replicated_doses_stay_doses_and_row_names_make_no_cells():
    design = pd.DataFrame({"x": np.tile([1, 2, 4, 8], 10)})
    assert design_at(design, n=12)["x"].value_counts().to_dict() == {1: 3, 2: 3, 4: 3, 8: 3}
    named = TRIAL.assign(name=[f"row {row}" for row in range(40)])
    assert design_at(named, "y ~ x + t", n=20)["t"].sum() == 10


@pytest.mark.parametrize("formula", ["y ~ x + t + factor(g)", "y ~ x + I(g == 2)", "y ~ x"])
def test_spread_stretches_only_continuous_predictors(formula):
    design = TRIAL.assign(g=np.arange(40) % 3)
    made = design_at(design, formula, spread=2)
    np.testing.assert_allclose(made["x"], 2 * X - 0.5)
    pd.testing.assert_frame_equal(made[["t", "g"]], design[["t", "g"]])


@pytest.mark.parametrize(
    ("truth", "formula", "expected"),
    [
        (lambda x: x / (0.7 + x), "y ~ x", (1, 19)),
        (lambda x: 1 / (12.3 - x) ** 2, "y ~ x", (-8, 10)),
        (np.log, "y ~ x", (1, 19)),
        (np.sin, "y ~ I(1/x)", (1, 19)),
        (np.sin, "y ~ sqrt(x)", (1, 19)),
        (np.tanh, nls("y ~ v * x / (k + x)", {"v": 1, "k": 1}), (1, 19)),
        (np.exp, "y ~ poly(x, 3)", (-3.5, 14.5)),
        (np.sign, "y ~ cut(x, 3)", (-3.5, 14.5)),
    ],
)
def test_spread_keeps_clear_of_poles(truth, formula, expected):
    with np.errstate(all="ignore"):
        made = design_at(np.linspace(1, 10, 20), formula, truth, spread=2)
    assert (made["x"].min(), made["x"].max()) == pytest.approx(expected)


def test_spread_between_two_poles_goes_as_far_as_it_can():
    lab = BiasVariance(lambda x: 1 / (x * (1 - x)), ["y ~ x"], np.linspace(0.2, 0.8, 9), draws=5)
    lab.spread = 1.5
    with pytest.raises(NbselectError, match="x would reach"):
        lab.spread = 2
    assert lab.result.along.x[[0, -1]] == pytest.approx([0.05, 0.95])


def test_curves_hold_the_other_predictors():
    design = TRIAL.assign(z=np.random.default_rng(0).normal(size=40))[["t", "x", "z"]]
    simulation = bias_variance(lambda d: treated(d) + d["z"], ["y ~ ."], design, sigma=0.01)
    along, middle = simulation.along, design["z"].median()
    assert (along.name, along.held) == ("x", f"t = 0 and z = {middle:.3g}")
    np.testing.assert_allclose(along.truth, along.x + middle)
    np.testing.assert_allclose(along.mean["y ~ ."], along.truth, atol=1e-3)
    np.testing.assert_allclose(along.sample[1], X + middle, atol=0.05)


def test_factors_alone_are_drawn_in_order_and_have_no_spread():
    design = pd.DataFrame({"g": np.resize(list("abc"), 30)})
    lab = BiasVariance(lambda d: d["g"].map({"a": 2, "b": 0, "c": 1}), ["y ~ g"], design, draws=9)
    assert lab.result.along.truth.tolist() == [0] * 10 + [1] * 10 + [2] * 10
    assert "spread" not in lab._ranges


def test_a_name_defined_after_its_candidate_outlasts_the_cell():
    def cell():
        candidate = lm("y ~ poly(x, degree)")
        degree = 2
        return BiasVariance(np.exp, [candidate], X, draws=5), degree

    lab, _ = cell()
    lab.n = 30
    assert lab.table["k"].tolist() == [4]


def test_slow_work_can_be_stopped_and_resumed(monkeypatch):
    lab = BiasVariance(treated, TRIAL_MODELS, TRIAL, draws=20)
    monkeypatch.setattr(lab_widget, "attended", lambda: True)
    with monkeypatch.context() as hurried:
        hurried.setattr(lab_widget, "_SLICE", 0)
        lab.set_state({"sigma": 2})
        assert lab._status["working"]
        lab._on_request({"type": "stop"})
    lab._on_request({"type": "step", "turn": lab._status["turn"]})
    assert lab._status["stopped"]
    assert lab._simulation["settings"]["sigma"] == 0.5
    lab._on_request({"type": "run"})
    while lab._status["working"]:
        lab._on_request({"type": "step", "turn": lab._status["turn"]})
    assert lab._simulation["settings"]["sigma"] == 2
    expected = bias_variance(treated, TRIAL_MODELS, TRIAL, sigma=2, draws=20).table
    pd.testing.assert_frame_equal(lab.table, expected)
