"""The coverage test for the families with further shapes, and the size of their boundary tests."""

import numpy as np
import pytest
from scipy import special

from nbselect import compare, glm
from tests import test_coverage
from tests.test_coverage import ETA, family, independent_rows


def of_ten(right, data):
    return glm(f"cbind(y, 10 - y) ~ {right}", "beta_binomial")


def chances(rng, eta):
    return rng.beta(5 * special.expit(eta - 1), 5 * special.expit(1 - eta))


KINDS = {
    "linear negative binomial": (
        family("nbinom1"),
        lambda rng, eta: rng.poisson(rng.gamma(np.exp(eta) / 2, 2)),
        np.exp(ETA),
    ),
    "beta": (family("beta"), chances, special.expit(ETA - 1)),
    "beta-binomial": (
        of_ten,
        lambda rng, eta: rng.binomial(10, chances(rng, eta)),
        special.expit(ETA - 1),
    ),
    # A power of 1.5, and a phi of 2.
    "tweedie": (
        family("tweedie"),
        lambda rng, eta: rng.gamma(rng.poisson(np.exp(eta / 2)), np.exp(eta / 2)),
        np.exp(ETA),
    ),
    "student t": (family("student_t"), lambda rng, eta: eta + rng.standard_t(3, len(eta)), ETA),
}
NULLS = {
    "poisson": ("y", "nbinom1", lambda rng, x: rng.poisson(np.exp(1 + x))),
    "binomial": (
        "cbind(y, 10 - y)",
        "beta_binomial",
        lambda rng, x: rng.binomial(10, special.expit(x)),
    ),
    "gaussian": ("y", "student_t", lambda rng, x: rng.normal(x)),
}


@pytest.mark.parametrize(("candidate", "draw", "truth"), KINDS.values(), ids=KINDS)
def test_intervals_cover_and_tests_hold_their_size(candidate, draw, truth):
    test_coverage.test_independent_rows(candidate, draw, truth)


@pytest.mark.parametrize("simpler", NULLS)
def test_a_test_on_the_boundary_holds_its_size(simpler):
    left, wider, draw = NULLS[simpler]
    rng, p_values = np.random.default_rng(7), []
    for _ in range(200):
        data = independent_rows(rng, 400)
        data["y"] = draw(rng, data["x"])
        models = [glm(f"{left} ~ x", name) for name in (simpler, wider)]
        p_values.append(compare(models, data, R=0).tests["p_value"].item())
    assert 0.04 < np.mean(np.less(p_values, 0.1)) < 0.14
