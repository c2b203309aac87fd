"""More lines for the contract test's KINDS: a candidate, its plain refit, and k."""

import numpy as np
from scipy import optimize, special, stats

from nbselect import glm
from tests.plain import design


@np.errstate(all="ignore")
def maximised(loglik, start, bounds=None):
    """`bounds` are those of the last parameters."""
    limits = [(None, None)] * (len(start) - len(bounds or [])) + (bounds or [])
    options = {"ftol": 1e-16, "gtol": 1e-9, "maxfun": 10**5, "maxcor": 30}
    return optimize.minimize(
        lambda at: -loglik(at),
        start,
        method="L-BFGS-B",
        jac="3-point",
        bounds=limits,
        options=options,
    ).x


def refit(predict, shapes, bounds=None):
    """`predict(eta, *shapes, rows)` gives means and log densities."""

    def at(parameters, rows):
        return predict(design(rows) @ parameters[:4], *parameters[4:], rows)

    def fit(frame):
        best = maximised(lambda p: at(p, frame)[1].sum(), [0, 0, 0, 0, *shapes], bounds)
        return lambda new: at(best, new)

    return fit


def negative_binomial_1(eta, log_phi, rows):
    mean, phi = np.exp(eta), np.exp(log_phi)
    return mean, stats.nbinom.logpmf(rows["clumped"], mean / phi, 1 / (1 + phi))


def beta_binomial(eta, log_phi, rows):
    """Of the clumped counts, as successes beside as many failures as there are `trials`."""
    mean, phi = special.expit(eta), np.exp(log_phi)
    trials = rows["clumped"] + rows["trials"]
    return mean, stats.betabinom.logpmf(rows["clumped"], trials, mean * phi, (1 - mean) * phi)


def student_t(eta, log_sigma, log_df, rows):
    scale = np.exp(log_sigma) / np.sqrt(rows["w"])
    return eta, stats.t.logpdf(rows["y"] + rows["z"] ** 3 / 4, np.exp(log_df), eta, scale)


def tweedie_density(y, mean, phi, power, terms=150):
    """A Poisson mixture of gamma densities, term by term."""
    y, mean, phi = (np.asarray(part, float)[..., None] for part in (y, mean, phi))
    rate = mean ** (2 - power) / (phi * (2 - power))
    scale = phi * (power - 1) * mean ** (power - 1)
    j = np.arange(1, terms)
    shapes, x = j * (2 - power) / (power - 1), np.where(y > 0, y, 1) / scale
    logs = j * np.log(rate) - rate - special.gammaln(j + 1)
    logs = logs + (shapes - 1) * np.log(x) - x - special.gammaln(shapes) - np.log(scale)
    return np.where(y[..., 0] > 0, special.logsumexp(logs, axis=-1), -rate[..., 0])


def tweedie(eta, log_phi, power, rows):
    y = rows["clumped"] * rows["w"]
    return np.exp(eta), tweedie_density(y, np.exp(eta), np.exp(log_phi) / rows["w"], power, 80)


KINDS = {
    "negative binomial 1": (
        glm("clumped ~ x + g", "negative_binomial_1"),
        refit(negative_binomial_1, [0]),
        5,
    ),
    "beta-binomial": (
        glm("cbind(clumped, trials) ~ x + g", "beta_binomial"),
        refit(beta_binomial, [1]),
        5,
    ),
    "student t": (
        glm("I(y + z^3 / 4) ~ x + g", "student_t", weights="w"),
        refit(student_t, [0, 1]),
        6,
    ),
    "tweedie": (
        glm("I(clumped * w) ~ x + g", "tweedie", weights="w"),
        refit(tweedie, [0.5, 1.5], [(1.1, 1.9)]),
        6,
    ),
}
