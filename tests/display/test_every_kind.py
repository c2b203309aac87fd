"""Every view, figure and export works for every kind of model."""

import json
import sys

import numpy as np
import pandas as pd
import pytest

from nbselect import aft, all_subsets, compare, glm, lm, nls
from tests.display.views import texts, view
from tests.examples import simulated

GRADES = ["low", "fair", "good", "top"]


def varied():
    data = simulated(120)
    rng = np.random.default_rng(1)
    codes = np.digitize(1.5 * data.x + rng.logistic(size=120), [2, 3.3, 4.6])
    return data.assign(
        zeros=data["count"] * (rng.random(120) > 0.3),
        amount=data.positive * (rng.random(120) > 0.3),
        grade=pd.Categorical.from_codes(codes, GRADES, ordered=True),
        stars=np.array([1, 2, 3, 5])[codes],
        lower=np.floor(data.positive),
        upper=np.floor(data.positive) + 1,
        entry=data.time * rng.uniform(0, 0.5, 120),
    )


TRIALS = "cbind(successes, trials - successes) ~ x"
# The candidates, and what Fits can show of them.
KINDS = {
    "zeros": (
        [
            glm("zeros ~ x", "poisson", zero_inflation="~ z"),
            glm("zeros ~ x + g", "negative_binomial", hurdle="~ 1"),
            glm("zeros ~ x", "negative_binomial_1", dispersion="~ g"),
        ],
        ["curves", "rootogram"],
    ),
    "spread": (
        [lm("y ~ x", dispersion="~ g"), glm("y ~ x", "student_t"), nls("y ~ a * x^b", ["a", "b"])],
        ["curves", "density"],
    ),
    "tweedie": ([glm("amount ~ x", "tweedie"), "amount ~ x"], ["curves", "density"]),
    "trials": (
        [glm(TRIALS, "beta_binomial"), glm(TRIALS, "binomial", hurdle="~ 1")],
        ["curves", "calibration", "rootogram"],
    ),
    "grades": (
        [glm("grade ~ x + g", "ordinal"), glm("grade ~ x", "multinomial")],
        ["curves", "calibration"],
    ),
    "bare grades": (
        [glm("grade ~ 1", "ordinal"), glm("grade ~ 1", "multinomial")],
        ["calibration"],
    ),
    "stars": (
        [glm("stars ~ x", "ordinal"), glm("stars ~ x", "multinomial"), "stars ~ x"],
        ["curves", "calibration"],
    ),
    "labels": ([glm(f"g ~ {x}", "multinomial") for x in ("y", "y + x")], ["curves", "calibration"]),
    "intervals": (
        [aft('Surv(lower, upper, type="interval2") ~ g', d) for d in ("weibull", "lognormal")],
        ["curves"],
    ),
    "mixed": (
        ["y ~ x + (x | site)", "y ~ s(x) + (1 | site) + (1 | g)", "y ~ x"],
        ["curves", "density"],
    ),
    "mixed counts": (
        [
            glm("zeros ~ x + (1 | site)", "poisson", zero_inflation="~ 1"),
            glm("zeros ~ g + s(x, by = g, k = 5) + offset(log(w))", "negative_binomial"),
        ],
        ["curves", "rootogram"],
    ),
    "mixed search": (
        all_subsets(glm("yes ~ x + z + (1 | site)", "binomial")),
        ["curves", "calibration"],
    ),
    "ruled search": (
        all_subsets("y ~ x + I(x^2) + z + g", exclude=[("z", "g")], requires={"I(x^2)": "x"}),
        ["curves", "density"],
    ),
    "late": ([aft(f"Surv(entry, time, event) ~ {x}") for x in ("1", "x")], ["curves"]),
}


@pytest.fixture(scope="module", params=KINDS)
def case(request):
    candidates, kinds = KINDS[request.param]
    data = varied()
    return compare(candidates, data, K=3, R=1), kinds, data


def test_every_view_is_drawn(case):
    result, kinds, _ = case
    panels = [view(result, tab) for tab in ("pair", "validation", "tests")]
    if result.table.weight.notna().any():
        panels.append(view(result, "across"))
        if result._evaluation.predictors:
            panels.append(own := view(result, "effects"))
            shown = [row["ranges"][0][0] for row in own["rows"]]
            assert shown == pytest.approx(result.effects()["estimate"].tolist())
    for name in result:
        panels.append(own := view(result, "summary", selected=name))
        assert own["tables"]
        panels.append(own := view(result, "model", selected=name))
        assert None not in own["diagnostics"]["fitted"] + own["diagnostics"]["residual"]
    assert [kind for kind, _ in view(result, "curves")["kinds"]] == kinds
    for kind in kinds:
        panels.append(own := view(result, "curves", kind=kind))
        if kind == "curves":
            assert len(own["models"]) >= 2
            assert all(None not in curve for facet in own["facets"] for curve in facet["curves"])
        else:
            layers = [layer for plot in own["gallery"]["plots"] for layer in plot["layers"]]
            assert all(None not in layer.get("y", layer.get("upper")) for layer in layers)
    json.dumps(panels, allow_nan=False)


def test_every_figure_is_drawn(case):
    result, kinds, _ = case
    for kind in ("residuals", "fit", *(kind for kind in kinds if kind != "curves")):
        assert texts(result.plot(kind))


def test_every_kind_has_a_table_and_methods_for_a_paper(case):
    result, _, _ = case
    own = result.best.coefficients["estimate"]
    row = result.selection_table(columns="coefficients").iloc[0].dropna()
    assert sorted(row) == pytest.approx(sorted(own), abs=1e-4)
    assert "120 observations" in result.methods()


def test_the_exported_python_makes_the_same_table(case, monkeypatch):
    result, _, data = case
    monkeypatch.setattr(sys.modules["__main__"], "varied_data", data, raising=False)
    namespace = {"varied_data": data}
    exec(view(result, "export", form="python")["text"], namespace)
    pd.testing.assert_frame_equal(namespace["result"].table, result.table)


def test_the_probability_of_a_class_is_drawn_over_its_rows():
    data = varied()
    result = compare({"m": glm("grade ~ x", "ordinal")}, data, R=0)
    assert view(result, "curves")["y"]["label"] == "P(top)"
    (facet,) = view(result, "curves", outcome="fair")["facets"]
    wanted = result["m"].predict({"x": facet["grid"]})["fair"]
    assert facet["curves"][0] == pytest.approx(wanted, abs=1e-4)
    assert facet["average"]["mean"] == pytest.approx(wanted, abs=1e-4)
    assert facet["points"]["y"] == list(data.grade == "fair")
    assert "P(fair)" in texts(result.plot("fit", outcome="fair"))


def test_ordered_classes_are_calibrated_at_each_threshold():
    data = varied()
    result = compare({"m": glm("grade ~ x", "ordinal")}, data, R=0)
    layers = view(result, "model")["galleries"][0]["plots"][0]["layers"]
    (dots,) = (layer for layer in layers if layer["label"] == "≥ good")
    fitted = result["m"].fitted[["good", "top"]].sum(axis=1)
    fifths = pd.qcut(fitted, 5, labels=False)
    assert dots["x"] == pytest.approx(fitted.groupby(fifths).mean(), abs=1e-4)
    assert dots["y"] == pytest.approx((data.grade >= "good").groupby(fifths).mean(), abs=1e-4)
