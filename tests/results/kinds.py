"""One seeded table, and a model of each kind for it."""

import numpy as np
import pandas as pd
from scipy import special

from nbselect import aft, glm, lm, nls


def table(n=240, seed=0, groups=24):
    random = np.random.default_rng(seed)
    x, z = random.uniform(0.5, 3, n), random.normal(size=n)
    g, site = np.resize(list("abc"), n), np.arange(n) * groups // n
    eta = 0.2 + 0.5 * x - 0.3 * z + 0.4 * (g == "b")
    shared = random.normal(0, 0.5, groups)[site]
    life = np.exp(eta) * random.weibull(1.6, n)
    end = random.uniform(2, 20, n)
    trials = random.integers(5, 15, n)
    chance = special.expit(eta - 1.3)
    grade = np.digitize(2 * eta + random.logistic(size=n), [1.2, 2.5, 3.8])
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "g": g,
            "site": site,
            "w": random.uniform(0.5, 2, n),
            "y": eta + random.normal(0, 0.5, n),
            "positive": np.exp(eta + random.normal(0, 0.4, n)),
            "amount": random.gamma(4, np.exp(eta) / 4),
            "share": random.beta(12 * chance, 12 * (1 - chance)),
            "count": random.poisson(np.exp(eta)),
            "spread": random.negative_binomial(3, 3 / (3 + np.exp(eta + 1))),
            "zeros": random.poisson(np.exp(eta)) * (random.random(n) > special.expit(z - 1)),
            "claims": random.gamma(2 * random.poisson(np.exp(eta - 1)), 1.0),
            "yes": (random.random(n) < chance).astype(int),
            "trials": trials,
            "hits": random.binomial(trials, chance),
            "time": np.minimum(life, end),
            "dead": (life <= end).astype(int),
            "rate": 5 * x / (0.8 + x) + random.normal(0, 0.2, n),
            "nested": eta + shared + random.normal(0, 0.5, n),
            "visits": random.poisson(np.exp(eta + shared)),
            "wave": np.sin(2 * x) + 0.3 * z + random.normal(0, 0.3, n),
            "grade": grade,
            "label": pd.Categorical.from_codes(grade, ["poor", "fair", "good", "best"], True),
            "kind": np.array(list("pqrr"))[grade],
        }
    )


RIGHT = "~ x + z + g"
KINDS = {
    "linear": lm("y ~ x * g + z"),
    "weighted": lm(f"y {RIGHT}", "w"),
    "logged": lm(f"log(positive) {RIGHT}"),
    "dispersion": lm(f"y {RIGHT}", dispersion="~ z"),
    "student": glm(f"y {RIGHT}", "student_t"),
    "gamma": glm(f"amount {RIGHT}", "gamma", "log"),
    "inverse link": glm("amount ~ log(x) + z + g", "gamma"),
    "beta": glm(f"share {RIGHT}", "beta"),
    "poisson": glm(f"count {RIGHT}", "poisson"),
    "negative binomial": glm(f"spread {RIGHT}", "negative_binomial"),
    "inflated": glm(f"zeros {RIGHT}", "poisson", zero_inflation="~ z"),
    "hurdle": glm(f"zeros {RIGHT}", "poisson", hurdle="~ z"),
    "tweedie": glm(f"claims {RIGHT}", "tweedie"),
    "logistic": glm(f"yes {RIGHT}", "binomial"),
    "grouped": glm(f"cbind(hits, trials - hits) {RIGHT}", "binomial"),
    "weibull": aft(f"Surv(time, dead) {RIGHT}", "weibull"),
    "gengamma": aft(f"Surv(time, dead) {RIGHT}", "gengamma"),
    "curve": nls("rate ~ Vm * x / (K + x)", {"Vm": 4, "K": 1}),
    "mixed": lm(f"nested {RIGHT} + (1 | site)"),
    "mixed counts": glm(f"visits {RIGHT} + (1 | site)", "poisson"),
    "mixed gamma": glm(f"exp(nested) {RIGHT} + (1 | site)", "gamma", "log"),
    "smooth": lm("wave ~ s(x) + z"),
    "ordinal": glm(f"grade {RIGHT}", "ordinal"),
}
CLASSES = {
    "labels": glm(f"label {RIGHT}", "ordinal"),
    "mixed labels": glm(f"label {RIGHT} + (1 | site)", "ordinal"),
    "multinomial": glm(f"kind {RIGHT}", "multinomial"),
}
