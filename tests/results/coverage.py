"""How often each kind of 95% interval holds the truth. `python -m tests.results.coverage` runs all.

Every truth has the predictor 0.5 + 0.6 x + 0.4 (g == "b"), and z has no effect.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special, stats

from nbselect import aft, compare, glm, lm, nls

NEW = pd.DataFrame({"x": [0.5], "z": 0.3, "g": "b", "m": 10, "y": 0})
GROUP_SD = 0.5


def predictor(rows):
    return (0.5 + 0.6 * rows["x"] + 0.4 * (rows["g"] == "b")).to_numpy()


@dataclass
class Case:
    candidates: list
    law: Callable
    """The response's distribution, from the predictor."""
    n: int = 100
    options: dict = field(default_factory=dict)
    """For `compare`."""
    scale: str | None = None
    censored: bool = False
    within: Callable | None = None
    """The same within a group, if the rows come in groups of five."""
    per: int = 1
    """What the model divides the response by."""


class PoissonLognormal:
    def __init__(self, eta):
        z, weights = np.polynomial.hermite_e.hermegauss(60)
        self._weights = weights / weights.sum()
        self._means = np.exp(np.add.outer(eta, GROUP_SD * z))

    def mean(self):
        return self._means @ self._weights

    def cdf(self, y):
        return stats.poisson.cdf(y, self._means) @ self._weights

    def ppf(self, p):
        return np.array([next(y for y in range(1000) if self.cdf(y)[0] >= p)])


class Inflated:
    """Poisson counts, of which three in ten are zeroed."""

    def __init__(self, eta):
        self._counts = poisson(eta)

    def mean(self):
        return 0.7 * self._counts.mean()

    def cdf(self, y):
        return (y >= 0) * (0.3 + 0.7 * self._counts.cdf(y))

    def ppf(self, p):
        return np.maximum(self._counts.ppf(max(p - 0.3, 0) / 0.7), 0)

    def rvs(self, random_state):
        counts = self._counts.rvs(random_state=random_state)
        return counts * (random_state.random(len(counts)) > 0.3)


def normal(eta):
    return stats.norm(eta, 0.7)


def poisson(eta):
    return stats.poisson(np.exp(eta))


def between_groups(eta):
    return stats.norm(eta, np.hypot(0.7, GROUP_SD))


def weibull(eta):
    return stats.weibull_min(1.5, scale=np.exp(eta))


LIFE = "Surv(y, seen) ~ x + g"
CASES = {
    "linear": Case(["y ~ x + g"], normal, 40),
    "averaged linear": Case(["y ~ x + g", "y ~ x + g + z", "y ~ x + g + I(z^2)", "y ~ x"], normal),
    "logged": Case(
        ["log(y) ~ x + g"], lambda eta: stats.lognorm(0.7, scale=np.exp(eta)), scale="response"
    ),
    "dispersion": Case([lm("y ~ x + g", dispersion="~ z")], normal, 150),
    "curve": Case(
        [nls("y ~ exp(a + x_ * x + c * (g == 'b'))", {"a": 0, "x_": 0.5, "c": 0})],
        lambda eta: normal(np.exp(eta)),
        40,
    ),
    "gamma": Case(
        [glm("y ~ x + g", "gamma", "log")], lambda eta: stats.gamma(3, scale=np.exp(eta) / 3)
    ),
    "beta": Case(
        [glm("y ~ x + g", "beta")],
        lambda eta: stats.beta(10 * special.expit(eta), 10 * special.expit(-eta)),
    ),
    "poisson": Case([glm("y ~ x + g", "poisson")], poisson),
    "negative binomial": Case(
        [glm("y ~ x + g", "negative_binomial")],
        lambda eta: stats.nbinom(3, 3 / (3 + np.exp(eta))),
        150,
    ),
    "zero-inflated": Case([glm("y ~ x + g", "poisson", zero_inflation="~ 1")], Inflated, 200),
    "binomial": Case(
        [glm("cbind(y, m - y) ~ x + g", "binomial")],
        lambda eta: stats.binom(10, special.expit(eta)),
        60,
        per=10,
    ),
    "weibull": Case([aft(LIFE, "weibull")], weibull, 150, censored=True),
    "averaged lifetimes": Case(
        [aft(LIFE, own) for own in ("weibull", "lognormal", "gamma")], weibull, 150, censored=True
    ),
    "clustered": Case(["y ~ x + g"], between_groups, 200, {"groups": "site"}, within=normal),
    "mixed": Case(["y ~ x + g + (1 | site)"], between_groups, 200, within=normal),
    "mixed poisson": Case(
        [glm("y ~ x + g + (1 | site)", "poisson")], PoissonLognormal, 250, within=poisson
    ),
}


def drawn(case, random):
    n = case.n
    rows = pd.DataFrame({"x": random.normal(size=n), "z": random.normal(size=n), "m": 10})
    rows = rows.assign(g=np.resize(["a", "b"], n), site=np.arange(n) // 5)
    if case.within:
        law = case.within(predictor(rows) + random.normal(0, GROUP_SD, n)[rows["site"]])
    else:
        law = case.law(predictor(rows))
    rows["y"] = law.rvs(random_state=random)
    end = random.exponential(8, n) if case.censored else np.inf
    return rows.assign(y=np.minimum(rows["y"], end), seen=rows["y"] <= end)


def held(case, random):
    """For one data set: whether each interval holds its truth, or for an outcome how likely."""
    rows = drawn(case, random)
    result = compare(case.candidates, rows, R=0, **case.options)
    law, scale = case.law(predictor(NEW)), {"scale": case.scale}

    def mean(rows):
        return case.law(predictor(rows)).mean().mean() / case.per

    def holds(found, truth):
        lower, upper = np.ravel(found[["lower", "upper"]]).astype(float)
        return lower <= np.ravel(truth)[0] <= upper

    slope = (mean(rows.assign(x=rows["x"] + 1e-4)) - mean(rows.assign(x=rows["x"] - 1e-4))) / 2e-4
    other, time = NEW.assign(x=-1, g="a"), law.ppf(0.7)[0]
    low, high = result.predict(NEW, interval="prediction", **scale).iloc[0, 2:] * case.per
    name = "x_" if "x_" in result.best.coefficients.index else "x"
    found = {
        "mean": holds(result.predict(NEW, **scale), mean(NEW)),
        "prediction": (law.cdf(high + 1e-9) - law.cdf(low - 1e-9))[0],
        "quantile": holds(result.quantile(0.1, NEW, **scale), law.ppf(0.1) / case.per),
        "survival": holds(result.survival(time / case.per, NEW, **scale), 1 - law.cdf(time)),
        "effect": holds(result.effects(**scale).loc["x"], slope),
        "contrast": holds(result.contrast(NEW, other, **scale), mean(NEW) - mean(other)),
        "derived": holds(result.derive(f"1 / {name}"), 1 / 0.6),
    }
    if len(case.candidates) == 1:
        found["confint"] = holds(result.best.confint().loc[name], 0.6)
    return found


def coverage(name, replicates):
    random = np.random.default_rng(0)
    return pd.DataFrame([held(CASES[name], random) for _ in range(replicates)]).mean().rename(name)


if __name__ == "__main__":
    for name in sys.argv[2:] or CASES:
        shares = coverage(name, int(sys.argv[1]) if sys.argv[1:] else 1000)
        print(f"| {name} | {' | '.join(f'{100 * share:.1f}' for share in shares)} |", flush=True)
