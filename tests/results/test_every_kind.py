"""What must hold between the calls, for every kind of model."""

from functools import cache

import numpy as np
import pytest

from nbselect import NbselectError, compare
from tests.results.kinds import CLASSES, KINDS, table

DATA = table()
NEW = DATA.head(3)
ANYONE = DATA.drop(columns="site")
every_kind = pytest.mark.parametrize("kind", KINDS)


@cache
def compared(kind):
    return compare({"m": (KINDS | CLASSES)[kind]}, DATA, R=0)


def means(fit, rows):
    if fit.model.response.classes and fit.model.traits.mean:
        return fit.predict(rows, interval="prediction")["mean"]
    return fit.predict(rows)


@every_kind
def test_effects_are_differences_of_predictions(kind):
    fit = compared(kind)["m"]
    effects = fit.effects()
    up, down = (means(fit, ANYONE.assign(x=DATA["x"] + h)).mean() for h in (1e-5, -1e-5))
    assert effects.loc["x", "estimate"] == pytest.approx((up - down) / 2e-5, rel=1e-4)
    wide = fit.contrast(*(ANYONE.assign(x=DATA["x"] + h) for h in (1e-3, -1e-3))) / 2e-3
    np.testing.assert_allclose(effects.loc["x", wide.index].astype(float), wide, rtol=2e-3)
    if "gb" in effects.index:
        own = fit.contrast(ANYONE.assign(g="b"), ANYONE.assign(g="a"))
        np.testing.assert_allclose(effects.loc["gb", own.index].astype(float), own, rtol=1e-6)
    assert compared(kind).effects().equals(effects)


@every_kind
def test_a_contrast_of_single_rows_agrees_with_their_predictions(kind):
    fit = compared(kind)["m"]
    one, other = (fit.predict(DATA.iloc[[at]], "prediction").iloc[0] for at in (0, 100))
    found = fit.contrast(DATA.iloc[[0]], DATA.iloc[[100]])
    assert found["estimate"] == pytest.approx(one["mean"] - other["mean"])
    assert abs(one["se"] - other["se"]) < found["se"] < one["se"] + other["se"]


@every_kind
def test_survival_undoes_quantiles(kind):
    fit = compared(kind)["m"]
    found = fit.quantile([0.3, 0.8], NEW)
    assert list(found.index) == [(row, p) for row in NEW.index for p in (0.3, 0.8)]
    assert (found["lower"] <= found["estimate"]).all()
    assert (found["estimate"] <= found["upper"]).all()
    for (row, p), value in found["estimate"].items():
        before, at = fit.survival([value - 1e-7, value], NEW.loc[[row]])["estimate"]
        assert at - 1e-6 <= 1 - p <= before + 1e-6
    curve = fit.survival([-1e9, value, 1e9], NEW)
    assert curve.notna().all(axis=None)
    assert ((curve["lower"] <= curve["estimate"]) & (curve["estimate"] <= curve["upper"])).all()
    np.testing.assert_allclose(
        curve["estimate"].to_numpy().reshape(3, 3)[:, ::2], [[1, 0]] * 3, atol=1e-9
    )


@every_kind
def test_a_prediction_interval_holds_the_fitted_one(kind):
    fit = compared(kind)["m"]
    found = fit.predict(NEW, interval="prediction", level=0.8)
    low, high = fit.quantile([0.1, 0.9], NEW)["estimate"].to_numpy().reshape(-1, 2).T
    assert (found["lower"] <= low + 1e-9).all()
    assert (found["upper"] >= high - 1e-9).all()
    assert (found["upper"] - found["lower"] <= 1.25 * (high - low) + 1).all()
    assert compared(kind).predict(NEW, 0.8, interval="prediction").equals(found)


@every_kind
def test_a_missing_predictor_leaves_the_other_rows_alone(kind):
    fit = compared(kind)["m"]
    gap = NEW.assign(x=[NEW["x"][0], np.nan, NEW["x"][2]])
    for call in (
        lambda rows: fit.predict(rows, "prediction"),
        lambda rows: fit.quantile(0.6, rows),
        lambda rows: fit.survival(0.5, rows),
    ):
        found = call(gap).to_numpy()
        assert np.isnan(found[1]).all()
        np.testing.assert_allclose(found[::2], call(NEW).to_numpy()[::2], rtol=1e-6)


@pytest.mark.parametrize("kind", KINDS | CLASSES)
def test_the_score_of_the_fitted_rows_is_the_training_loss(kind):
    fit = compared(kind)["m"]
    assert fit.score(DATA, loss="log") == pytest.approx(fit.model.training_log_loss(), rel=1e-7)
    assert compared(kind).score(DATA) == pytest.approx(fit.score(DATA))


@every_kind
def test_a_derived_coefficient_is_the_coefficient(kind):
    fit = compared(kind)["m"]
    name, row = list(fit.coefficients.iterrows())[-1]
    found = fit.derive(f"2 * {name} + 1")
    assert found[["estimate", "se"]].tolist() == pytest.approx(
        [2 * row["estimate"] + 1, 2 * row["se"]], rel=1e-6
    )


@pytest.mark.parametrize("kind", CLASSES)
def test_each_class_has_its_effects(kind):
    fit = compared(kind)["m"]
    effects = fit.effects()
    difference = fit.predict(ANYONE.assign(g="b")) - fit.predict(ANYONE.assign(g="a"))
    np.testing.assert_allclose(effects.loc["gb", "estimate"], difference.mean(), atol=1e-9)
    assert effects.loc["x", "estimate"].sum() == pytest.approx(0, abs=1e-6)
    last = difference.columns[-1]
    one = fit.contrast(ANYONE.assign(g="b"), ANYONE.assign(g="a"), outcome=last)
    assert one["se"] == pytest.approx(effects.loc[("gb", last), "se"])
    limits = fit.predict(NEW, interval="mean")
    np.testing.assert_allclose(limits["mean"], fit.predict(NEW).to_numpy().ravel())
    with pytest.raises(NbselectError, match="'m' has no quantiles"):
        fit.quantile(0.5, NEW)


def test_an_ordinal_response_exceeds_its_classes():
    fit = compared("labels")["m"]
    above = fit.predict(NEW)[["good", "best"]].sum(axis=1)
    np.testing.assert_allclose(fit.survival("fair", NEW)["estimate"], above)
    with pytest.raises(NbselectError, match=r"'m' has no survival probabilities.*no order"):
        compared("multinomial").survival("p", NEW)


@pytest.mark.parametrize("kind", KINDS | CLASSES)
def test_limits_are_near_walds_and_the_summary_shows_the_fit(kind):
    fit = compared(kind)["m"]
    own, limits = fit.coefficients, fit.confint(0.9)
    np.testing.assert_allclose(np.diagonal(fit.vcov), own["se"] ** 2)
    reach = limits.sub(own["estimate"], axis=0).div(own["se"], axis=0)
    np.testing.assert_allclose(reach, np.tile([-1.645, 1.645], (len(own), 1)), rtol=0.2)
    summary = fit.summary()
    for page in (repr(summary), summary._repr_html_()):
        assert f"{fit.loglik:,.2f}" in page
        assert f"{own['estimate'].iloc[-1]:.4g}" in page
        assert "nan" not in page.lower().split()


@pytest.mark.parametrize("kind", [kind for kind in KINDS | CLASSES if kind != "curve"])
def test_a_term_of_one_column_is_tested_as_its_coefficient_is(kind):
    fit = compared(kind)["m"]
    tests = fit.anova()
    assert list(tests.index) == fit.model.terms
    assert tests["p_value"].notna().all()
    if "z" in fit.coefficients.index:
        own = fit.coefficients.loc["z"]
        assert tests.loc["z", "statistic"] == pytest.approx(own["statistic"] ** 2, rel=0.35)
        assert tests.loc["z", "gvif"] == pytest.approx(own["vif"])


IN_STATSMODELS = [
    *("linear", "weighted", "logged", "beta", "poisson", "negative binomial", "inflated"),
    *("logistic", "grouped", "mixed", "ordinal", "labels", "multinomial", "gamma", "inverse link"),
]


@pytest.mark.parametrize("kind", KINDS | CLASSES)
def test_statsmodels_gets_the_same_model_or_a_refusal(kind):
    fit = compared(kind)["m"]
    if kind not in IN_STATSMODELS:
        with pytest.raises(NbselectError, match="'m': statsmodels has no such model"):
            fit.to_statsmodels()
        return
    result = fit.to_statsmodels()
    slope = np.ravel(result.params.loc["z"])[-1]
    assert slope == pytest.approx(
        fit.coefficients.filter(regex=r"(^|:)z$", axis=0).iloc[-1, 0], 1e-4
    )
    if fit.model.family.name != "gamma":  # Its llf uses Pearson's dispersion.
        assert result.llf == pytest.approx(fit.loglik, abs=1e-4)
