"""statsmodels results beyond GLMs become the native models that they are."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel

from nbselect import NbselectError, compare, glm
from tests.examples import simulated

pytestmark = pytest.mark.filterwarnings("ignore")
links = sm.families.links


@pytest.fixture
def data():
    frame = simulated(150)
    frame["grade"] = np.digitize(frame["y"], [1, 1.4, 1.8]) * 2 + 1
    labels = {1: "low", 3: "fair", 5: "good", 7: "best"}
    frame["label"] = pd.Categorical(frame["grade"].map(labels), list(labels.values()), True)
    frame["text"] = frame["label"].astype(str)
    return frame


def inflated(kind, data, **options):
    return kind.from_formula(
        "sparse ~ x + g", data, exog_infl=sm.add_constant(data[["z"]]), **options
    )


PAIRS = {
    "inflated Poisson": (
        lambda d: inflated(sm.ZeroInflatedPoisson, d),
        glm("sparse ~ x + g", "poisson", zero_inflation="~ z"),
    ),
    "inflated NB1": (
        lambda d: inflated(sm.ZeroInflatedNegativeBinomialP, d, p=1),
        glm("sparse ~ x + g", "negative_binomial_1", zero_inflation="~ z"),
    ),
    "inflated arrays": (
        lambda d: sm.ZeroInflatedNegativeBinomialP(
            d["sparse"], sm.add_constant(d[["x"]]), sm.add_constant(d["z"].to_numpy())
        ),
        glm("sparse ~ x", "negative_binomial", zero_inflation="~ z"),
    ),
    "NB1": (
        lambda d: smf.negativebinomial("clumped ~ x + g", d, loglike_method="nb1"),
        glm("clumped ~ x + g", "negative_binomial_1"),
    ),
    "NBP": (
        lambda d: sm.NegativeBinomialP.from_formula("clumped ~ x", d, p=1),
        glm("clumped ~ x", "negative_binomial_1"),
    ),
    "beta": (
        lambda d: BetaModel.from_formula("fraction ~ x", d, link=links.Probit()),
        glm("fraction ~ x", "beta", "probit"),
    ),
    "beta precision formula": (
        lambda d: BetaModel.from_formula("fraction ~ x", d, exog_precision_formula="~ g + z"),
        glm("fraction ~ x", "beta", dispersion="~ g + z"),
    ),
    "beta precision array": (
        lambda d: BetaModel(d["fraction"], sm.add_constant(d[["x"]]), sm.add_constant(d[["z"]])),
        glm("fraction ~ x", "beta", dispersion="~ z"),
    ),
    "ordered labels": (
        lambda d: OrderedModel.from_formula("label ~ x + g", d, distr="logit"),
        glm("label ~ x + g", "ordinal"),
    ),
    "ordered numbers": (
        lambda d: OrderedModel.from_formula("grade ~ x", d),
        glm("grade ~ x", "ordinal", "probit"),
    ),
    "ordered arrays": (
        lambda d: OrderedModel(d["label"], d[["x", "z"]], distr=stats.gumbel_l),
        glm("label ~ x + z", "ordinal", "cloglog"),
    ),
    "thresholds alone": (
        lambda d: OrderedModel(d["label"], None),
        glm("label ~ 1", "ordinal", "probit"),
    ),
    "multinomial numbers": (
        lambda d: smf.mnlogit("grade ~ z + x", d),
        glm("grade ~ z + x", "multinomial"),
    ),
    "multinomial text": (
        lambda d: sm.MNLogit(d["text"], sm.add_constant(d[["x"]])),
        glm("text ~ x", "multinomial"),
    ),
    "multinomial labels": (
        lambda d: sm.MNLogit(d["label"], sm.add_constant(d[["x"]])),
        glm("label ~ x", "multinomial"),
    ),
}


@pytest.mark.parametrize(("make", "native"), PAIRS.values(), ids=PAIRS)
def test_a_result_is_the_native_model(make, native, data):
    theirs = make(data).fit(method="bfgs", maxiter=1000, gtol=1e-7, disp=0)
    result = compare({"theirs": theirs, "native": native}, data, R=1)
    assert result["theirs"].loglik == pytest.approx(theirs.llf, abs=1e-4)
    rows = result.table[["k", "loglik", "cv"]]
    np.testing.assert_allclose(rows.loc["theirs"], rows.loc["native"], rtol=1e-7)
    one, other = (result[name] for name in rows.index)
    pd.testing.assert_frame_equal(one.coefficients, other.coefficients, rtol=1e-4, check_like=True)
    np.testing.assert_allclose(one.predict(data.head()), other.predict(data.head()), rtol=1e-6)
    assert result.bootstrap(B=4).failed == 0


def test_probit_inflation_is_another_model(data):
    probit = inflated(sm.ZeroInflatedPoisson, data, inflation="probit").fit(maxiter=999, disp=0)
    logits = {r: glm("sparse ~ x + g", "poisson", zero_inflation=r) for r in ("~ 1", "~ z + w")}
    result = compare({"probit": probit, **logits}, data, R=1)
    fit = result["probit"]
    assert fit.loglik == pytest.approx(probit.llf, abs=1e-5)
    assert fit.coefficients["estimate"].iloc[-2:].tolist() == pytest.approx(probit.params[:2], 1e-3)
    np.testing.assert_allclose(fit.fitted, probit.predict(), rtol=1e-3)
    assert result.tests["reduced"].tolist() == ["~ 1", "~ 1"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda d: OrderedModel(d["label"], d[["x"]], distr=stats.laplace), "distribution"),
        (
            lambda d: BetaModel.from_formula("fraction ~ x", d, "~ z", link_precision=links.Sqrt()),
            "link_precision",
        ),
        (lambda d: smf.glm("positive ~ x", d, family=sm.families.Tweedie(var_power=3)), "power"),
    ],
)
def test_what_has_no_native_model_is_refused(make, message, data):
    with pytest.raises(NbselectError, match=message):
        compare([make(data).fit(maxiter=2, disp=0)])
