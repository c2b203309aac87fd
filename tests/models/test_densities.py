"""Overdispersed and heavy-tailed densities, from their limits to the far ends of their range."""

import numpy as np
import pytest
from scipy import special, stats

from nbselect.families.beta_binomial import BetaBinomial
from nbselect.families.negative_binomial_1 import NegativeBinomial1
from nbselect.families.rising import log_product
from nbselect.families.student_t import StudentT
from nbselect.families.tweedie import Tweedie
from nbselect.formula.response import Response
from tests.models.more_kinds import tweedie_density

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
COUNTS = np.array([0.0, 1, 2, 7, 8, 9, 40, 3000])


@pytest.mark.parametrize("a", [0, 1e-12, 1e-6, 1e-3, 0.0099, 0.3, 7, 1e9])
def test_a_rising_product_equals_its_sum(a):
    found = np.array(log_product(COUNTS, np.array([[a]]), 3))[:, 0]
    for count, parts in zip(COUNTS, found.T, strict=True):
        j = np.arange(count)
        share = j / (1 + j * a)
        expected = [np.log1p(j * a).sum(), share.sum(), -(share**2).sum(), 2 * (share**3).sum()]
        assert parts[0] == pytest.approx(expected[0], rel=1e-12, abs=1e-10)
        np.testing.assert_allclose(parts[1:], expected[1:], rtol=1e-8)


@pytest.mark.parametrize("phi", [1e-3, 0.5, 300])
def test_the_linear_negative_binomial(phi):
    y, mean = Response("y", COUNTS, True), COUNTS[::-1] / 10 + 0.2
    arguments = y, np.log(mean)[None], np.log1p([[phi]])
    family, known = NegativeBinomial1("log", 3000), stats.nbinom(mean / phi, 1 / (1 + phi))
    np.testing.assert_allclose(family.logpdf(*arguments)[0], known.logpmf(COUNTS), rtol=1e-9)
    np.testing.assert_allclose(family.cdf(*arguments)[0], known.cdf(COUNTS), rtol=1e-9)


@pytest.mark.parametrize("trials", [5, 300, 700, 40_000])
@pytest.mark.parametrize("phi", [0.3, 8, 5000])
def test_the_beta_binomial(trials, phi):
    successes = np.round(np.array([0, 0.02, 0.25, 0.3, 0.31, 0.6, 0.99, 1]) * trials)
    y = Response("y", successes / trials, True, np.full(8, float(trials)))
    arguments = y, np.full((1, 8), special.logit(0.3)), np.log1p([[trials / phi]])
    family = BetaBinomial("logit", trials)
    logs = stats.betabinom.logpmf(np.arange(trials + 1), trials, 0.3 * phi, 0.7 * phi)
    at = successes.astype(int)
    np.testing.assert_allclose(family.logpdf(*arguments)[0], logs[at], 1e-9, 1e-9)
    np.testing.assert_allclose(family.cdf(*arguments)[0], np.exp(logs).cumsum()[at], atol=1e-7)
    np.testing.assert_allclose(
        np.exp(family.logsf(*arguments))[0], 1 - np.exp(logs).cumsum()[at], atol=1e-7
    )


@pytest.mark.parametrize("df", [0.3, 1, 19, 21, 1e5, np.inf])
def test_the_t(df):
    y = np.array([-1e3, -2, 0, 0.01, 5])
    found = StudentT("identity").logpdf(
        Response("y", y), np.ones((1, 5)), np.array([[0.4, 1 / df]])
    )
    np.testing.assert_allclose(found[0], stats.t.logpdf(y, df, 1, np.exp(0.4)), rtol=1e-10)


@pytest.mark.parametrize("power", [1.01, 1.1, 1.5, 1.9, 1.99, 1.999])
@pytest.mark.parametrize("phi", [0.02, 1, 30])
def test_the_tweedie(power, phi):
    y = np.append(0, np.geomspace(1e-3, 200, 14))
    mean = 0.8 * y + 0.1
    arguments = Response("y", y), np.log(mean)[None], np.array([[np.log(phi), 2 - power]])
    expected = tweedie_density(y, mean, phi, power, 60_000)
    np.testing.assert_allclose(Tweedie("log").logpdf(*arguments)[0], expected, 1e-10, 2e-9)


def cases():
    """A family, a response, a predictor, and shapes at a limit and away from it."""
    eta = np.linspace(-1, 1.5, 8)[None]
    counts = Response("y", np.array([0.0, 1, 2, 7, 8, 9, 14, 3]), True)
    shares = Response("y", counts.values / 14, True, np.full(8, 14.0))
    amounts = Response("y", counts.values / 3 + 0.2, weights=np.linspace(1, 2, 8))
    with_zero = Response("y", counts.values / 3)
    return {
        "nbinom1 limit": (NegativeBinomial1("log", 14), counts, eta + 1, [0]),
        "nbinom1": (NegativeBinomial1("log", 14), counts, eta, [1.2]),
        "betabinomial limit": (BetaBinomial("logit", 14), shares, eta, [0]),
        "betabinomial": (BetaBinomial("logit", 14), shares, eta, [1.2]),
        "t limit": (StudentT("identity"), amounts, eta, [0.8, 0]),
        "t": (StudentT("identity"), amounts, eta, [-0.4, 0.6]),
        "tweedie limit": (Tweedie("log"), amounts, eta, [-0.4, 0]),
        "tweedie near its limit": (Tweedie("log"), amounts, eta, [0.4, 0.01]),
        "tweedie of many terms": (Tweedie("log"), amounts, eta / 9, [-3.5, 0.5]),
        "tweedie": (Tweedie("log"), with_zero, eta, [0.4, 0.7]),
    }


@pytest.mark.parametrize(("family", "y", "eta", "shapes"), cases().values(), ids=cases())
def test_three_orders_of_derivatives_hold_at_the_limits_too(family, y, eta, shapes):
    """Against one-sided differences, each of the order below."""
    nuisance = np.array([shapes], dtype=float)
    found, third = family.laplace_derivatives(y, eta, nuisance)
    for index, move in enumerate(np.eye(1 + len(shapes))):

        def parts(step, move=move):
            arguments = y, eta + step * move[0], nuisance + step * move[1:]
            _, first, second = family.derivatives(*arguments)
            value = family.by_predictor(*arguments).value
            return np.array([family.logpdf(*arguments), value, second[0][0], *first])

        slopes = (4 * parts(1e-5) - 3 * parts(0) - parts(2e-5)) / 2e-5
        expected = [found.first[index]] * 2 + [third[index], *found.second[index]]
        np.testing.assert_allclose(slopes[: len(expected)], expected, rtol=1e-3, atol=2e-5)
