"""The likelihood and its solvers, on predictors that no candidate builds yet."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats

from nbselect.families.counts import NegativeBinomial, Poisson
from nbselect.families.lifetimes import Weibull
from nbselect.families.wrappers import Censored
from nbselect.formula.response import Response
from nbselect.linalg.blocks import Dense, Intercept, Predictor
from nbselect.solvers.downdating import downdate
from nbselect.solvers.likelihood import Likelihood
from nbselect.solvers.newton import Evaluation, NewtonOptions, maximise
from nbselect.solvers.peaks import solve_globally
from nbselect.solvers.solution import Stop
from nbselect.solvers.strategy import solve

N = 600
rng = np.random.default_rng(0)
X = np.column_stack([np.ones(N), rng.normal(size=(N, 3))])
ETA = X @ [1.0, 0.4, -0.3, 0.2]
OFFSET = rng.uniform(-0.5, 0.5, N)
GROUP = np.arange(N) % 2
CELLS = np.eye(2)[GROUP]
# All rows, a training set and a resample.
WEIGHTS = np.array([np.ones(N), np.arange(N) % 5 > 0, rng.multinomial(N, np.full(N, 1 / N))])
THETA = np.where(GROUP, 1.0, 5.0)
COUNTS = rng.poisson(np.exp(ETA) * rng.gamma(THETA, 1 / THETA)).astype(float)
YES = (rng.logistic(size=N) < ETA).astype(float)
TIMES = np.exp(ETA) * rng.weibull(np.where(GROUP, 0.8, 2.5))
ENDS = rng.exponential(10, N)


@pytest.fixture(autouse=True)
def quietly():
    with np.errstate(all="ignore"):
        yield


class Levels:
    """A block that holds no matrix."""

    size = 2

    def __init__(self, codes):
        self._codes = codes

    def matvec(self, coefficients):
        return coefficients[:, self._codes]

    def rmatvec(self, values):
        return np.array([np.bincount(self._codes, row, self.size) for row in values])

    def gram(self, weights):
        return self.rmatvec(weights)[..., None] * np.eye(self.size)

    def take(self, rows):
        return Levels(self._codes[rows])


def fits(likelihood):
    solution = solve_globally(likelihood, WEIGHTS).highest
    assert solution.converged.all()
    return solution.parameters


def counted(family, blocks, offset=None, **shapes):
    y = Response("y", COUNTS, discrete=True)
    return Likelihood.over(family, y, Predictor(blocks, offset), shapes)


@pytest.mark.parametrize(
    ("blocks", "matrix"),
    [
        ((Dense(X),), X),
        ((Dense(X[:, :1]), Dense(X[:, 1:])), X),
        ((Intercept(), Dense(X[:, 1:3]), Dense(X[:, 3:])), X),
        ((Intercept(),), X[:, :1]),
        ((Dense(X[:, 1:]), Levels(GROUP)), np.hstack([X[:, 1:], CELLS])),
    ],
)
def test_a_predictor_is_the_same_however_it_is_split(blocks, matrix):
    found = fits(counted(Poisson("log"), blocks, OFFSET))
    for parameters, weights in zip(found, WEIGHTS, strict=True):
        model = sm.GLM(COUNTS, matrix, sm.families.Poisson(), OFFSET, freq_weights=weights)
        assert_allclose(parameters, model.fit().params, rtol=1e-7)


def plainly(log_densities, weights):
    """Four coefficients, then the log of a shape for each group."""

    def loss(at):
        return -weights @ log_densities(np.exp(X @ at[:4]), np.exp(at[4:])[GROUP])

    found = optimize.minimize(loss, [1, 0, 0, 0, 0, 0], jac="3-point", tol=1e-6)
    return found.x, -found.fun


@pytest.mark.parametrize("block", [Dense(CELLS), Levels(GROUP)])
def test_a_weibull_scale_by_group_equals_plain_maximisation(block):
    y = Response("t", np.minimum(TIMES, ENDS), events=TIMES <= ENDS)

    def log_densities(scale, sigma):
        weibull = stats.weibull_min(1 / sigma, scale=scale)
        return np.where(y.events, weibull.logpdf(y.values), weibull.logsf(y.values))

    shapes = {"sigma": Predictor((block,))}
    found = fits(Likelihood.over(Censored(Weibull()), y, Predictor((Dense(X),)), shapes))
    for parameters, weights in zip(found, WEIGHTS, strict=True):
        assert_allclose(parameters, plainly(log_densities, weights)[0], atol=1e-6)


def test_a_negative_binomial_theta_by_group_equals_plain_maximisation():
    def log_densities(mean, theta):
        return stats.nbinom.logpmf(COUNTS, theta, theta / (theta + mean))

    family = NegativeBinomial("log", COUNTS.max())
    likelihood = counted(family, (Dense(X),), theta=Predictor((Dense(CELLS),)))
    found = fits(likelihood)
    logliks = likelihood.loglik(found, likelihood.shapes(found), WEIGHTS)
    for parameters, loglik, weights in zip(found, logliks, WEIGHTS, strict=True):
        expected, best = plainly(log_densities, weights)
        thetas = [family.named([shape])["theta"] for shape in parameters[4:]]
        assert_allclose([*parameters[:4], *np.log(thetas)], expected, atol=1e-5)
        assert loglik == pytest.approx(best, abs=1e-7)


def test_downdating_holds_for_several_blocks_and_varying_shapes():
    location = Predictor((Intercept(), Dense(X[:, 1:])), OFFSET)
    shapes = {"sigma": Predictor((Dense(CELLS),))}
    whole = Likelihood.over(Weibull(), Response("t", TIMES), location, shapes)
    mle = solve(whole, WEIGHTS[:1]).parameters
    rows = np.arange(12).reshape(3, 4)
    found = downdate(whole, mle[0], whole.evaluate(mle, WEIGHTS[:1]), whole.take(rows), rows >= 0)
    training = np.array([~np.isin(np.arange(N), held) for held in rows])
    assert found.converged.all()
    assert_allclose(found.parameters, solve(whole, training).parameters, atol=1e-6)


def test_a_solution_says_why_it_stopped():
    def objective(theta, members):
        """log(x) - x, whose maximum is at 1; the last member is told a false slope."""
        score = np.where(members[:, None] == 3, 1, 1 / theta - 1)
        return Evaluation((np.log(theta) - theta)[:, 0], score, theta[..., None] ** -2)

    starts = np.array([[0.5], [-1.0], [1e-60], [2.0]])
    stops = maximise(objective, starts, NewtonOptions(evaluations=100)).stop
    assert list(stops) == [Stop.CONVERGED, Stop.UNDEFINED, Stop.EXHAUSTED, Stop.STALLED]
