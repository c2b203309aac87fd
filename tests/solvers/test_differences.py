import numpy as np
from numpy.testing import assert_allclose

from nbselect._utils.differences import Stencil, derivative, jacobian


def test_each_element_has_its_own_step():
    x = np.array([1e-8, 1.0, 1e8])
    assert_allclose(derivative(np.log, x, 6e-6 * x), 1 / x, rtol=1e-9)


def test_a_step_that_rounds_is_taken_at_its_true_size():
    assert derivative(lambda x: x, 1e8, 1e-7) == 1


def test_a_record_is_evaluated_three_times_for_all_its_derivatives():
    calls = []

    def both(x):
        calls.append(x)
        return np.sin(x), np.exp(x)

    stencil = Stencil(both, 0.3, 1e-4)
    assert_allclose(stencil.slope(lambda pair: pair[0]), np.cos(0.3), rtol=1e-7)
    assert_allclose(stencil.second(lambda pair: pair[0]), -np.sin(0.3), rtol=1e-6)
    assert_allclose(stencil.second(lambda pair: pair[1]), np.exp(0.3), rtol=1e-6)
    assert len(calls) == 3


def test_the_slope_at_the_edge_of_a_domain_is_one_sided():
    x = np.array([0.0, 0.5, 1.0])
    stencil = Stencil(lambda x: np.where((x >= 0) & (x <= 1), x**2, np.nan), x, 1e-7)
    assert_allclose(stencil.slope_within_domain(x**2), 2 * x, atol=2e-7)


def test_jacobian_of_a_batch():
    at = np.array([[1.0, 2.0], [3.0, 5.0]])
    assert_allclose(jacobian(lambda p: p[:, 0] * p[:, 1], at, 1e-5), at[:, ::-1])
    assert jacobian(lambda p: np.ones(3), np.zeros(0), 1e-5).shape == (3, 0)
