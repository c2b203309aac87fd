"""Leave-one-out on many rows: equal to refitting, with a pass over the rows for few of them."""

import numpy as np
import pytest

from nbselect import aft, compare, glm, lm
from nbselect.linalg.holdouts import Holdouts
from nbselect.models.regression import maximum_likelihood
from nbselect.models.results.refits import Wanted
from tests.examples import simulated

N = 12_000
DATA = simulated(N).assign(rare=np.arange(N) < 12)
DATA = DATA.assign(rating=np.digitize(DATA["y"], [1, 1.5, 2]), never=DATA["yes"] * ~DATA["rare"])
KINDS = {
    "gamma": glm("positive ~ x + g", "gamma", "log"),
    "weighted gamma": glm("positive ~ x + g", "gamma", weights="w"),
    "inverse gaussian": glm("positive ~ x + offset(z / 9)", "inverse_gaussian", "log"),
    "poisson identity": glm("count ~ x + g", "poisson", "identity"),
    "negative binomial": glm("clumped ~ x + g", "negative_binomial"),
    "at the Poisson limit": glm("successes ~ x + g", "negative_binomial"),
    "a rare level": glm("yes ~ x + rare", "binomial"),
    "separated": glm("never ~ x + rare", "binomial"),
    "beta": glm("fraction ~ x + g", "beta"),
    "t": glm("positive ~ x + g", "student_t"),
    "ordinal": glm("rating ~ x + g", "ordinal"),
    "multinomial": glm("g ~ x + y", "multinomial"),
    "inflated": glm("sparse ~ x", "poisson", zero_inflation="~ z"),
    "unequal variances": lm("y ~ x + g", dispersion="~ x"),
    "weibull": aft("Surv(time, event) ~ x + g", "weibull"),
}


@pytest.mark.parametrize("candidate", KINDS.values(), ids=KINDS)
def test_it_equals_refitting_and_few_rows_need_a_pass(candidate, monkeypatch):
    fit = compare({"m": candidate}, DATA, R=0)["m"]
    extreme = np.argsort(-np.abs(fit.diagnostics["standardized"].to_numpy()))[[0, 30]]
    rows = np.append(extreme, [0, 500, 501])
    everyone = Holdouts(N, np.arange(N)[:, None], np.ones((N, 1), dtype=bool))
    passes, downdate = [], maximum_likelihood.downdate
    monkeypatch.setattr(
        maximum_likelihood, "downdate", lambda *all: passes.append(len(all[-1])) or downdate(*all)
    )
    with np.errstate(all="ignore"):
        found = fit.model.held_out(everyone, Wanted(True, True))
        for row in rows:
            rest = compare({"m": candidate}, DATA.drop(row), R=0)["m"]
            assert found.loglik[row] == pytest.approx(rest.loglik, abs=1e-6)
            if not fit.model.response.classes:
                expected = rest.predict(DATA.loc[[row]]).item()
                assert found.mean[row, 0] == pytest.approx(expected, rel=1e-6, abs=1e-6)
    assert sum(passes) < N / 20
