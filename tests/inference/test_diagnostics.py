import numpy as np
import pytest
from scipy import stats

from nbselect.inference.diagnostics.kaplan_meier import kaplan_meier
from nbselect.inference.diagnostics.quantiles import normal_envelope, normal_scores
from nbselect.inference.diagnostics.smoothing import local_linear
from tests.examples import lung


def test_kaplan_meier_matches_scipy():
    times = lung()["time"].to_numpy(float)
    events = lung()["status"].to_numpy() == 2
    expected = stats.ecdf(stats.CensoredData.right_censored(times, ~events)).sf
    at = np.arange(1100.0)
    np.testing.assert_allclose(kaplan_meier(times, events)(at), expected.evaluate(at))


def test_the_smooth_reproduces_a_line():
    x = np.random.default_rng(0).exponential(size=500)
    grid, smooth = local_linear(x, 2 - 3 * x)
    np.testing.assert_allclose(smooth, 2 - 3 * grid, atol=1e-8)


def test_the_envelope_holds_95_percent():
    samples = np.sort(np.random.default_rng(0).normal(size=(4000, 30)))
    grid, *limits = normal_envelope(30)
    lower, upper = (np.interp(normal_scores(samples[0]), grid, limit) for limit in limits)
    assert np.mean((samples > lower) & (samples < upper)) == pytest.approx(0.95, abs=0.005)
