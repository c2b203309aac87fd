import json
import re

import numpy as np
import pandas as pd
import pytest

from nbselect import BiasVariance, NbselectError, bias_variance, compare, glm, nls
from nbselect._utils.randomness import stream
from nbselect.formula.curve import Curve

X, SIGMA, DRAWS = np.linspace(0, 2, 25), 0.4, 4000
POLYNOMIALS = {degree: f"y ~ poly(x, {degree})" for degree in (1, 2, 3, 5)}


def cubic(x):
    return 1 + x - 2 * x**2 + x**3


@pytest.fixture(scope="module")
def simulation():
    return bias_variance(cubic, POLYNOMIALS, X, sigma=SIGMA, draws=DRAWS)


@pytest.mark.parametrize("degree", POLYNOMIALS)
def test_linear_candidates_match_their_closed_forms(degree, simulation):
    row, p, n = simulation.table.loc[str(degree)], degree + 1, len(X)
    bias2 = np.mean((np.polyval(np.polyfit(X, cubic(X), degree), X) - cubic(X)) ** 2)
    variance = SIGMA**2 * p / n
    # Four Monte Carlo standard errors; the squared bias is also lifted by variance / draws.
    assert row["variance"] == pytest.approx(variance, rel=4 * np.sqrt(2 / (p * DRAWS)))
    assert row["bias2"] == pytest.approx(bias2, abs=5 * variance / DRAWS)
    assert row["training_error"] == pytest.approx(bias2 + SIGMA**2 - variance, rel=0.025)
    assert row["prediction_error"] == pytest.approx(
        row["bias2"] + row["variance"] + SIGMA**2, rel=1e-12
    )


def test_prediction_error_is_the_error_on_fresh_observations(simulation):
    old, new = cubic(X) + SIGMA * np.random.default_rng(5).standard_normal((2, DRAWS, len(X)))
    fitted = (np.vander(X, 3) @ np.polyfit(X, old.T, 2)).T
    assert simulation.table.loc["2", "prediction_error"] == pytest.approx(
        np.mean((new - fitted) ** 2), rel=0.02
    )


def test_aicc_is_unbiased_for_the_kl_loss_and_aic_is_not(simulation):
    row = simulation.table.loc["5"]
    assert row["AICc"] == pytest.approx(row["kl"], abs=0.8)
    assert row["AIC"] < row["kl"] - 5


def test_selection_spoils_coverage(simulation):
    assert simulation.table.loc["3", "coverage"] == pytest.approx(0.95, abs=0.01)
    assert (simulation.selection["coverage"] < 0.94).all()
    np.testing.assert_allclose(simulation.table.filter(like="picked").sum(), 1)
    assert simulation.table.loc["3", "cv_2_bias"] > simulation.table.loc["3", "cv_loo_bias"] > 0


def test_each_draw_equals_compare():
    candidates = {"line": "y ~ x", "curve": nls("y ~ a * exp(b * x)", {"a": 1, "b": 1})}
    table = bias_variance(np.exp, candidates, X, sigma=SIGMA, draws=6).table
    responses = np.exp(X) + SIGMA * stream("noise").standard_normal((6, len(X)))
    expected = (
        sum(compare(candidates, {"x": X, "y": y}, K="loo").table[["AICc", "cv"]] for y in responses)
        / 6
    )
    np.testing.assert_allclose(table[["AICc", "cv_loo"]], expected.loc[table.index], rtol=1e-6)


def test_a_nonlinear_line_ties_with_the_linear_one():
    table = bias_variance(
        cubic, ["y ~ x", nls("y ~ a + b * x", {"a": 0, "b": 0})], X, sigma=SIGMA, draws=50
    ).table
    np.testing.assert_allclose(
        *table.drop(columns=table.filter(like="picked").columns).to_numpy(), rtol=1e-7
    )


DECAY = {"decay": nls("y ~ a * exp(-b * x) + c", {"a": 1, "b": 1, "c": 0})}
TIMES = np.linspace(0, 5, 20)


def decay(x):
    return 3 * np.exp(-0.8 * x) + 1


def profiled_fits(responses):
    """For a given rate the curve is linear, so a fine grid of rates finds the best fit."""
    rates = np.sinh(np.linspace(-7, 7, 20_000))[:, None] / 5
    columns = np.exp(-rates * (TIMES - np.where(rates > 0, 0, 5)))
    columns -= columns.mean(axis=1, keepdims=True)
    columns /= np.linalg.norm(columns, axis=1, keepdims=True)
    slopes = responses @ columns.T
    best = np.abs(slopes).argmax(axis=1)
    level = responses.mean(axis=1, keepdims=True)
    return level + slopes[np.arange(len(best)), best, None] * columns[best]


@pytest.mark.parametrize(("truth", "sigma"), [(decay, 0.6), (lambda x: 1 + x, 0.2)])
def test_hard_nonlinear_draws_match_a_profile_search(truth, sigma):
    row = bias_variance(truth, DECAY, TIMES, sigma=sigma, draws=200).table.loc["decay"]
    responses = truth(TIMES) + sigma * stream("noise").standard_normal((200, 20))
    fitted = profiled_fits(responses)
    assert row["training_error"] == pytest.approx(np.mean((responses - fitted) ** 2), rel=1e-5)
    assert row["mse"] == pytest.approx(np.mean((truth(TIMES) - fitted) ** 2), rel=1e-3)


def test_runaway_draws_are_counted_and_cost_little(monkeypatch):
    linearised, calls = Curve.linearised, []
    monkeypatch.setattr(Curve, "linearised", lambda *a: calls.append(len(a[1])) or linearised(*a))
    simulation = bias_variance(decay, DECAY, TIMES, sigma=2)
    row, notes = simulation.table.loc["decay"], " ".join(simulation.notes)
    assert re.search(r"In \d+ draws a parameter of decay runs away", notes)
    assert re.search(r"held-out prediction of decay runs away.* \d+ for leave-one-out", notes)
    assert row["noise"] < row["cv_loo"] < 2 * row["prediction_error"]
    # 9,400 fits, each evaluated twice a step.
    assert sum(calls) < 80 * 9_400
    assert len(calls) < 5_000


def test_a_bound_holds_in_every_draw():
    bounded = nls("y ~ a + b * x", {"a": 0, "b": 1}, {"b": (0, None)})
    row = bias_variance(lambda x: 0 * x, [bounded], X, sigma=1, draws=100).table.iloc[0]
    responses, centred = stream("noise").standard_normal((100, len(X))), X - X.mean()
    slopes = np.maximum(responses @ centred / (centred @ centred), 0)
    fitted = responses.mean(axis=1, keepdims=True) + slopes[:, None] * centred
    assert row["mse"] == pytest.approx(np.mean(fitted**2), rel=1e-6)


def test_no_single_draw_refuses_the_simulation():
    for seed in range(12):
        table = bias_variance(decay, DECAY, TIMES, sigma=6, draws=4, seed=seed).table
        assert np.isfinite(table["mse"]).all()


def test_a_design_with_several_predictors():
    design = pd.DataFrame({"dose": X, "group": np.resize(["a", "b"], 25)})
    table = bias_variance(
        lambda d: d["dose"] + (d["group"] == "b"),
        ["z ~ dose", "z ~ dose + group"],
        design,
        sigma=SIGMA,
    ).table
    assert table["bias2"].tolist() == pytest.approx([0.25, 0], abs=1e-3)
    assert list(design) == ["dose", "group"]


@pytest.mark.parametrize("kind", ["decomposition", "curves", "estimates", "criteria"])
def test_figures(kind, simulation):
    assert simulation.plot(kind)._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sigma": 0}, "sigma"),
        ({"truth": np.log}, "undefined"),
        ({"truth": lambda x: x[:3]}, "one mean for each row"),
        ({"candidates": [glm("y ~ x", "gaussian", "log")]}, "lm and nls"),
        ({"candidates": ["y ~ x", "log(y) ~ x"]}, "same plain response"),
        ({"candidates": [nls("y ~ log(b - x)", {"b": 1})]}, "at the start"),
        ({"draws": 10**8}, "limit"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(NbselectError, match=message):
        bias_variance(
            **{"truth": cubic, "candidates": ["y ~ x"], "design": X, "sigma": 1} | changes
        )


@pytest.mark.parametrize(
    ("change", "best"),
    [
        ({}, "degree 3"),
        ({"n": 300}, "degree 5"),
        ({"sigma": 0.1}, "degree 5"),
        ({"spread": 0.1}, "degree 1"),
    ],
)
def test_the_labs_controls_move_the_best_model(change, best):
    lab = BiasVariance()
    lab.set_state(change)
    assert lab._simulation["best"] == lab.table["prediction_error"].idxmin() == best
    assert len(json.dumps(lab.get_state(), allow_nan=False)) < 200_000


def test_the_lab_keeps_its_result_when_refused():
    lab = BiasVariance(cubic, POLYNOMIALS, X, sigma=SIGMA, draws=50)
    with pytest.raises(NbselectError, match="degree"):
        lab.n = 4
    assert lab.n == 25
    pd.testing.assert_frame_equal(
        lab.table, bias_variance(cubic, POLYNOMIALS, X, sigma=SIGMA, draws=50).table
    )
