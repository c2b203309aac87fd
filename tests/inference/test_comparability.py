"""Two numbers share a column only if they can be compared."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import integrate, special, stats

from nbselect import NbselectError, aft, compare, glm
from tests.examples import quine


@pytest.mark.parametrize(
    ("left", "slope", "inverse"),
    [
        ("log(positive)", lambda y: 1 / y, np.exp),
        ("log10(positive + 1)", lambda y: 1 / ((y + 1) * np.log(10)), lambda z: 10**z - 1),
        ("np.log1p(positive)", lambda y: 1 / (y + 1), np.expm1),
        ("sqrt(positive)", lambda y: 0.5 / np.sqrt(y), np.square),
        ("(positive^0.3 - 1)/0.3", lambda y: y**-0.7, lambda z: max(0.3 * z + 1, 0) ** (1 / 0.3)),
        ("qlogis(positive/100)", lambda y: 100 / (y * (100 - y)), lambda z: 100 * special.expit(z)),
        ("3 - positive/1000", lambda y: 0 * y + 1e-3, lambda z: (3 - z) * 1000),
    ],
)
def test_transforms_get_the_jacobian_and_the_predictive_mean(left, slope, inverse, data):
    alone = compare({"m": f"{left} ~ x"}, data, R=0)["m"]
    result = compare({"m": f"{left} ~ x", "raw": "positive ~ x"}, data, R=0)
    assert result["m"].loglik == pytest.approx(
        alone.loglik + np.log(slope(data["positive"])).sum(), abs=1e-7
    )
    centre, sd = alone.fitted[0], alone.parameters["sigma"]
    mean = integrate.quad(lambda z: inverse(centre + sd * z) * stats.norm.pdf(z), -10, 10)[0]
    assert result["m"].fitted[0] == pytest.approx(mean, rel=1e-7)
    assert result["m"].predict(data[:1])[0] == pytest.approx(mean, rel=1e-7)
    assert "Jacobian" in result.notes[0]


def test_one_shared_left_side_stays_on_its_scale(data):
    result = compare(["log(positive) ~ x", "log(positive) ~ 1"], data)
    assert result.table["loglik"].iloc[0] == pytest.approx(
        smf.ols("np.log(positive) ~ x", data).fit().llf
    )
    assert not result.notes


def test_a_transform_without_a_mean_has_log_cv_only(data):
    result = compare({"inverse": "1/positive ~ x", "raw": "positive ~ x"}, data, loss="mse")
    assert result.table["cv"].isna().to_dict() == {"inverse": True, "raw": False}
    assert result.replace(loss="log").table["cv"].notna().all()
    with pytest.raises(NbselectError, match="no predictive mean"):
        compare({"inverse": "1/positive ~ x", "raw": "I(positive^2) ~ 0 + z"}, data).predict(data)


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        (["count ~ x", "log(count + 1e-6) ~ x"], "not positive.*poisson"),
        (["y ~ x", "positive ~ x"], "different responses"),
        (["positive ~ x", "positive/w ~ x"], "different responses"),
        (["positive ~ x", "(positive - 4)^2 ~ x"], "monotone"),
        (["positive ~ x", "round(positive) ~ x"], "monotone"),
        (["time ~ x", aft("Surv(time, event) ~ x", "weibull")], "censored"),
        (
            [aft("Surv(time, z > 0) ~ x", "weibull"), aft("Surv(time, event) ~ x", "weibull")],
            "same times and events",
        ),
        (
            [glm("count ~ x", "poisson"), glm("count ~ x", "poisson", weights="trials")],
            "different trials or weights",
        ),
    ],
)
def test_other_mixtures_are_refused(candidates, message, data):
    with pytest.raises(NbselectError, match=message):
        compare(candidates, data)


def test_probabilities_beside_densities_are_ranked_by_cv(data):
    result = compare(
        {"normal": "count ~ 1", "poisson": glm("count ~ x", "poisson"), "line": "count ~ x"}, data
    )
    assert result.table[["delta", "weight"]].isna().all(axis=None)
    assert result.table["cv"].is_monotonic_increasing
    assert result.replace(excluded=["poisson"]).table["weight"].sum() == pytest.approx(1)
    with pytest.raises(NbselectError, match="needs model weights"):
        result.predict(data)


def test_duplicates_and_idle_parameters_are_flagged(data):
    notes = compare(
        {
            "best": "y ~ x + g",
            "again": "y ~ g + scale(x)",
            "idle": "y ~ x + g + z",
            "poor": "y ~ z",
        },
        data,
    ).table["note"]
    assert "the same model as 'best'" in notes["again"]
    assert "1 uninformative parameter" in notes["idle"]
    assert notes["best"] == notes["poor"] == ""


def test_overdispersion():
    data, formulas = quine(), ["Days ~ Eth", "Days ~ Eth + Sex + Age + Lrn"]
    result = compare([glm(formula, "poisson") for formula in formulas], data, R=0)
    theirs = smf.glm(formulas[1], data, family=sm.families.Poisson()).fit(scale="X2", tol=1e-12)
    assert result.c_hat == pytest.approx(theirs.scale)
    assert "overdispersed" in result.notes[0]
    assert repr(result).startswith("The data are overdispersed")
    test = result.tests.iloc[0]
    assert test["p_value_scaled"] == pytest.approx(
        stats.chi2.sf(test["statistic"] / theirs.scale, test["df"])
    )
    quasi = result.replace(criterion="QAICc")
    assert quasi.table.loc[formulas[1], "QAICc"] == pytest.approx(190.607, abs=1e-3)  # MuMIn's
    np.testing.assert_allclose(quasi[formulas[1]].coefficients["se"], theirs.bse, rtol=1e-6)


def test_c_hat_is_at_least_one_or_as_given(data):
    even = [glm("trials ~ 1", "poisson")]
    assert compare(even, data, R=0).c_hat == 1
    row = compare(even, data, R=0, c_hat=2, criterion="QAIC").table.iloc[0]
    assert row["QAIC"] == pytest.approx(-row["loglik"] + 4)
    assert compare(["y ~ x"], data).c_hat is None
    for candidate in ("y ~ x", glm("yes ~ x", "binomial")):
        with pytest.raises(NbselectError, match="QAIC"):
            compare([candidate], data, criterion="QAIC")
