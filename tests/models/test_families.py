"""The overdispersed and heavy-tailed families, as users meet them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from nbselect import NbselectError, all_subsets, compare, glm, lm
from tests import reference
from tests.examples import public, quine, simulated

CASES = reference.load("families.json")
COUNTED = "cbind(steady, trials - steady) ~ x"
# Each family, the simpler one that it reaches, and a formula whose data put it there.
LIMITS = {
    "negative_binomial_1": (glm("steady ~ x", "poisson"), "steady ~ x", "phi", 0),
    "beta_binomial": (glm(COUNTED, "binomial"), COUNTED, "phi", np.inf),
    "student_t": (lm("flat ~ x"), "flat ~ x", "df", np.inf),
    "tweedie": (glm("skewed ~ x", "gamma", "log"), "skewed ~ x", "power", 2),
}


def tame():
    rng = np.random.default_rng(0)
    x = rng.random(150)
    spread = 0.1 + 0.7 * x
    columns = {
        "steady": np.round(3 + 4 * x + rng.uniform(-1, 1, 150)),
        "flat": x + rng.uniform(-1, 1, 150),
        "skewed": np.exp(2 * x + rng.normal(0, spread)),
    }
    return pd.DataFrame({"x": x, "trials": 12, **columns})


@pytest.mark.parametrize("family", LIMITS)
def test_a_shape_at_its_limit_gives_the_simpler_fit_in_folds_too(family):
    simpler, formula, shape, limit = LIMITS[family]
    result = compare({"simpler": simpler, "m": glm(formula, family)}, tame(), R=3, loss="log")
    table = result.table
    assert result["m"].parameters[shape] == limit
    assert table.loc["m", "k"] == table.loc["simpler", "k"] + 1
    alone = compare({"m": glm(formula, family)}, tame(), R=0)["m"]
    assert alone.loglik == pytest.approx(table.loc["simpler", "loglik"], abs=1e-9)
    np.testing.assert_allclose(result.cv_repeats["m"], result.cv_repeats["simpler"], rtol=1e-7)
    assert "k counts" in table.loc["m", "note"]
    assert np.isfinite(result["m"].coefficients["se"]).all()
    (test,) = result.tests.itertuples()
    assert test.boundary
    assert test.p_value == pytest.approx(1)


@pytest.mark.parametrize(
    ("spelling", "formula", "family"),
    [
        ("nbinom1", "clumped ~ x", "negative_binomial_1"),
        ("nbinom2", "clumped ~ x", "negative_binomial"),
        ("betabinomial", "cbind(clumped, trials) ~ x", "beta_binomial"),
        ("beta_family", "fraction ~ x", "beta"),
        ("t_family", "y ~ x", "student_t"),
    ],
)
def test_the_spellings_of_glmmtmb(spelling, formula, family):
    assert repr(glm(formula, spelling)) == repr(glm(formula, family))


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("I(count - 1) ~ x", "nbinom1", "negative in rows? "),
        ("positive ~ x", "nbinom1", "fractional in rows "),
        ("z ~ x", "tweedie", "negative in rows "),
        ("I(0 * z) ~ x", "tweedie", "is zero"),
        ("yes ~ x", "beta_binomial", "all successes or all failures"),
        ("fraction ~ x", "beta_binomial", "is a fraction in rows "),
        ("cbind(count, 3 - count) ~ x", "beta_binomial", "negative in rows "),
    ],
)
def test_a_response_outside_the_domain(formula, family, message, data):
    with pytest.raises(NbselectError, match=message):
        compare([glm(formula, family)], data)


@pytest.mark.parametrize("other", ["gaussian", "poisson"])
def test_a_tweedie_with_zeros_is_ranked_beside_others_by_squared_error(other):
    result = compare({name: glm("Days ~ Eth", name) for name in ("tweedie", other)}, quine(), R=1)
    assert result.table["weight"].isna().all()
    assert result.loss == "mse"
    assert "mass at zero" in " ".join(result.notes)
    with pytest.raises(NbselectError, match="mass at zero"):
        result.replace(loss="log")


def test_a_tweedie_without_zeros_is_all_densities(data):
    result = compare([glm("positive ~ x", "tweedie"), "positive ~ x"], data, R=1)
    assert result.table["weight"].sum() == pytest.approx(1)
    assert result.loss == "log"


def test_a_level_of_zeros_separates_a_tweedie(data):
    data["amount"] = data["clumped"] * data["w"] * (data["g"] != "c")
    result = compare({"m": glm("amount ~ x + g", "tweedie")}, data, R=1)
    rest = compare({"m": glm("amount ~ x + g", "tweedie")}, data[data["g"] != "c"], R=0)
    assert result["m"].loglik == pytest.approx(rest["m"].loglik, abs=1e-6)
    assert "gc has no finite estimate" in result.table.loc["m", "note"]
    assert np.isfinite(result.table.loc["m", "cv"])


def test_counts_that_pull_the_power_to_one_are_flagged():
    result = compare({"m": glm("count ~ x", "tweedie")}, simulated(300), R=1)
    assert result["m"].parameters["power"] == pytest.approx(1.01)
    assert "spikes" in result.table.loc["m", "note"]


def test_the_t_on_few_rows_has_a_fit_in_every_fold():
    """Lange, Little and Taylor (1989) find df = 1.1 on these data."""
    result = compare({"m": glm("stack.loss ~ .", "student_t")}, public("datasets", "stackloss"))
    assert result["m"].parameters["df"] == pytest.approx(1.1, abs=0.05)
    assert np.isfinite(result.table.loc["m", "cv"])


@pytest.mark.parametrize("family", ["student_t", "tweedie"])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_the_response_changes_nothing(family, unit, data):
    data["amount"] = data["clumped"] * data["w"]
    search = all_subsets(glm("amount ~ x + g + z", family))
    plain, scaled = (
        compare(search, data.assign(amount=data["amount"] * u), R=1) for u in (1, unit)
    )
    columns = ["delta", "cv_delta"]
    np.testing.assert_allclose(scaled.table[columns], plain.table[columns], atol=1e-5)
    found, expected = (each["amount ~ x + g"].coefficients["statistic"] for each in (scaled, plain))
    np.testing.assert_allclose(found[1:], expected[1:], rtol=1e-4)


@pytest.mark.parametrize("size", [1e4, 1e7, 1e10])
@pytest.mark.parametrize("family", ["nbinom1", "betabinomial"])
def test_huge_counts(family, size, data):
    data["many"] = np.round(data["fraction"] * size)
    left = "many" if family == "nbinom1" else f"cbind(many, {size:.0f} - many)"
    result = compare({"m": glm(f"{left} ~ x", family)}, data, R=1)
    assert np.isfinite(result.table[["AICc", "cv"]]).all(axis=None)
    assert result["m"].residuals.std() == pytest.approx(1, abs=0.1)
    if family == "betabinomial":
        beta = compare({"m": glm("fraction ~ x", "beta")}, data, R=0)["m"]
        assert result["m"].loglik + 80 * np.log(size) == pytest.approx(beta.loglik, abs=0.05)


@reference.needs_reference
@pytest.mark.parametrize("name", ["herds", "tails", "tweedie"])
def test_against_glmmtmb(name):
    case = CASES[name]
    expected = case["candidates"]
    candidates = {n: glm(c["spec"]["formula"], c["spec"]["family"]) for n, c in expected.items()}
    result = compare(candidates, reference.data(case["data"]), folds=case["folds"], loss="log")
    squares = result.replace(loss="mse")
    for model, known in expected.items():
        assert result[model].k == known["k"]
        assert result[model].loglik == pytest.approx(known["loglik"], abs=1e-5)
        if model != "t":  # See the next test.
            assert list(result.cv_repeats[model]) == pytest.approx(known["cv_log"], rel=1e-4)
            assert list(squares.cv_repeats[model]) == pytest.approx(known["cv_mse"], rel=1e-4)
        estimates = result[model].coefficients["estimate"].to_dict()
        assert estimates == pytest.approx(known["estimate"], rel=2e-3)
    (test,) = case["tests"]
    for column, value in test.items():
        close = pytest.approx(value, rel=1e-4) if isinstance(value, float) else value
        assert result.tests[column].item() == close


@reference.needs_reference
def test_the_t_in_each_fold_is_at_least_as_high_as_in_glmmtmb():
    """In the third, glmmTMB's best of three starts is a lower peak, which moves its CV by 0.3%."""
    sleep, folds = reference.data("sleepstudy.csv"), np.array(CASES["tails"]["folds"][0])
    model = {"t": glm("Reaction ~ Days + factor(Subject)", "student_t")}
    logliks, held_out = [], 0
    for fold in range(4):
        fit = compare(model, sleep[folds != fold], R=0)["t"]
        sigma, df = fit.parameters
        densities = stats.t.logpdf(sleep["Reaction"], df, fit.predict(sleep), sigma)
        logliks.append(densities[folds != fold].sum())
        held_out -= densities[folds == fold].sum()
    gains = np.subtract(logliks, [-639.9786, -631.3190, -632.2652, -644.2377])
    np.testing.assert_allclose(gains, [0, 0, 0.5817, 0], atol=1e-4)
    cv = compare(model, sleep, folds=folds[None]).table.loc["t", "cv"]
    assert cv == pytest.approx(held_out / 180, rel=1e-6)
