"""statsmodels' mixed models, against lme4 and against their dense covariance."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.regression.mixed_linear_model import MixedLMParams

from nbselect import NbselectError, compare
from tests.examples import sleepstudy

pytestmark = pytest.mark.filterwarnings("ignore")
# Intercept and slope deviations, then lmer's log-likelihood and slope error with centred years.
LMER = [
    (1, 0.2, -160.284283, 0.048174),
    (0, 0.1, -140.822606, 0.042251),
    (1, 0, -151.380808, 0.044572),
    (0.05, 0.02, -154.380609, 0.047623),
    (30, 5, -258.403235, 1.587201),
]


def panel(seed):
    rng, g, t = np.random.default_rng(seed), np.repeat(np.arange(15), 8), np.tile(np.arange(8), 15)
    intercepts, slopes = (rng.normal(0, sd, 15)[g] for sd in LMER[seed][:2])
    y = 50 + 0.3 * t + intercepts + slopes * t + rng.normal(size=120)
    return pd.DataFrame({"g": g, "year": 2000 + t, "y": y}).sample(frac=0.85, random_state=seed)


def slopes(formula, data, groups="g", varying="~year"):
    return smf.mixedlm(formula, data, groups=groups, re_formula=varying).fit(maxiter=2)


@pytest.mark.parametrize("seed", range(len(LMER)))
def test_a_slope_on_calendar_years_matches_lme4(seed):
    found = compare({"m": slopes("y ~ year", panel(seed))}, R=0)["m"]
    assert found.loglik == pytest.approx(LMER[seed][2], abs=1e-5)
    assert found.coefficients["se"].iloc[1] == pytest.approx(LMER[seed][3], rel=1e-4)


def test_two_fits_of_one_model_keep_their_own_options():
    model = smf.mixedlm("y ~ year", panel(0), groups="g", re_formula="~year")
    diagonal = MixedLMParams.from_components(np.ones(2), np.eye(2))
    full = model.fit(maxiter=2)
    constrained = model.fit(maxiter=2, free=diagonal, reml=False)
    row = compare({"m": full}, R=0).table.loc["m"]
    assert row["loglik"] == pytest.approx(LMER[0][2], abs=1e-5)
    assert "REML" in row["note"]
    model.fit(maxiter=2)
    with pytest.raises(NbselectError, match="constraints"):
        compare({"m": constrained}, R=0)


def test_folds_equal_refitting():
    data, errors = panel(0), []
    for _, held in data.groupby("g"):
        refit = compare({"m": slopes("y ~ year", data.drop(held.index))}, R=0)["m"]
        errors += list(held["y"] - refit.predict(held))
    found = compare({"m": slopes("y ~ year", data)}, K="loo", loss="mse").table.loc["m", "cv"]
    assert found == pytest.approx(np.mean(np.square(errors)), rel=1e-6)


def converged(formula, sleep):
    model = smf.mixedlm(formula, sleep, groups="Subject", re_formula="~Days")
    return model.fit(reml=False, gtol=1e-9)


def test_residuals_are_conditional_on_the_effects():
    theirs = converged("Reaction ~ Days", sleepstudy())
    found = compare({"m": theirs}, R=0)["m"].diagnostics
    np.testing.assert_allclose(found["residual"], theirs.resid, atol=1e-2)
    expected = theirs.resid / np.sqrt(theirs.scale * (1 - found["leverage"]))
    np.testing.assert_allclose(found["standardized"], expected, atol=1e-3)


def test_a_logged_response_is_brought_back_to_its_mean():
    theirs = slopes("np.log(Reaction) ~ Days", sleep := sleepstudy(), "Subject", "~Days")
    # From lmer: the line, the residual variance, and the covariance of the effects.
    line = np.polyval([0.0336680359, 5.53006481], sleep["Days"])
    variance = 0.00658730485 + np.polyval(
        [0.000304337222, 2 * -6.15143502e-05, 0.010125301], sleep["Days"]
    )
    expected = np.exp(line + variance / 2)
    result = compare({"m": theirs, "plain": "Reaction ~ Days"}, sleep, R=1)
    np.testing.assert_allclose(result["m"].predict(sleep[["Days"]]), expected, rtol=1e-6)
    assert np.isfinite(result.table["cv"]).all()
    averaged = result.predict(sleep[["Days"]].head(10))
    assert ((averaged["lower"] < expected[:10]) & (expected[:10] < averaged["upper"])).all()


def test_a_slope_that_is_only_random_enters_a_logged_mean():
    theirs = converged("np.log(Reaction) ~ 1", sleep := sleepstudy())
    effects = theirs.model.exog_re
    variance = theirs.scale + (effects @ theirs.cov_re.to_numpy() * effects).sum(axis=1)
    found = compare({"m": theirs, "plain": "Reaction ~ 1"}, sleep, R=0)["m"]
    expected = np.exp(theirs.fe_params.iloc[0] + variance / 2)
    np.testing.assert_allclose(found.predict(sleep[["Days"]]), expected, rtol=1e-4)
