"""Nesting, smooths, coverage and refusals."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from nbselect import NbselectError, compare, glm, lm, nls
from tests.examples import public
from tests.mixed.dense import clustered

DATA = clustered()


def test_covariance_structures_nest():
    terms = {"none": "1", "level": "(1 | g)", "apart": "(x || g)", "joint": "(x | g)"}
    terms["crossed"] = "(1 | h)"
    tests = compare({name: f"y ~ x + {own}" for name, own in terms.items()}, DATA, R=0).tests
    tests = tests.set_index(["reduced", "full"])
    degrees = {
        ("none", "level"): [0, 1],
        ("none", "crossed"): [0, 1],
        ("level", "apart"): [0, 1],
        ("level", "joint"): [1, 2],
        ("apart", "joint"): [1],
    }
    untested = {("none", "apart"), ("none", "joint")}
    assert set(tests.index) == degrees.keys() | untested
    for pair, dfs in degrees.items():
        tails = [stats.chi2.sf(tests.loc[pair, "statistic"], df) if df else 0 for df in dfs]
        assert tests.loc[pair, "p_value"] == pytest.approx(np.mean(tails))
    for pair in untested:
        assert np.isnan(tests.loc[pair, "p_value"])
        assert "simulated_test" in tests.loc[pair, "note"]


def test_a_smooth_agrees_with_mgcv():
    """From gam(method = "REML")."""
    result = compare({"m": "waiting ~ s(eruptions)"}, public("datasets", "faithful"), R=0)
    fit = result["m"].reml()
    assert fit.k == 4
    assert fit.edf.item() == pytest.approx(4.233852, abs=0.02)
    np.testing.assert_allclose(
        fit.predict({"eruptions": [2, 3, 4.5]}), [54.03126, 66.13302, 81.11114], atol=0.02
    )


def test_a_smooth_holds_its_line_and_goes_on_as_one():
    result = compare({"line": "y ~ z", "smooth": "y ~ s(z)"}, DATA, R=0)
    assert result.tests[["reduced", "df", "boundary"]].to_numpy().tolist() == [["line", 1, True]]
    beyond = result["smooth"].predict({"z": [4, 5, 6]})
    assert np.diff(beyond, 2).item() == pytest.approx(0, abs=1e-9)


def test_smooths_by_a_factor_follow_their_own_levels():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"z": rng.uniform(0, 3, 400), "f": np.resize(["bent", "straight"], 400)})
    truth = np.where(data["f"] == "bent", np.sin(3 * data["z"]), data["z"])
    data["y"] = rng.normal(truth, 0.2)
    fit = compare({"m": "y ~ f + s(z, by = f)"}, data, R=0)["m"]
    assert fit.k == 7
    assert fit.edf.iloc[0] > 6 > 3 > fit.edf.iloc[1]
    assert np.std(fit.fitted - truth) < 0.05


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_intervals_cover_the_mean_of_new_and_known_groups(family):
    rng, covered = np.random.default_rng(1), []
    g, new = np.arange(240) // 8, pd.DataFrame({"x": 0.5, "g": [*range(30), 99]})
    for _ in range(120):
        x, effects = rng.normal(size=240), rng.normal(0, 0.5, 30)
        eta, truth = 1 + 0.4 * x + effects[g], 1.2 + np.append(effects, 0)
        y = rng.normal(eta) if family == "gaussian" else rng.poisson(np.exp(eta))
        if family == "poisson":
            truth = np.exp(truth + 0.125 * (new["g"] == 99))
        result = compare([glm("y ~ x + (1 | g)", family)], {"y": y, "x": x, "g": g}, R=0)
        means = result.predict(new)
        covered.append((means["lower"] < truth) & (truth < means["upper"]))
    shares = np.mean(covered, axis=0)
    assert 0.925 < shares[:-1].mean() < 0.97
    assert 0.9 <= shares[-1] < 0.995


@pytest.mark.parametrize(
    ("candidate", "cause"),
    [
        ("y ~ x + (1 | one)", "one level"),
        ("y ~ x + (1 | row)", "as many levels as there are rows"),
        (glm("yes ~ x + (1 | row)", "binomial"), "as many levels as there are rows"),
        ("y ~ size + (size | g)", "size never varies within a level of g"),
        ("y ~ x + (1 | g) + (x | g)", "cannot tell apart"),
        ("y ~ x + (1 | pair) + (0 + side | pair)", "cannot tell apart"),
        ("y ~ x + (poly(x, 10) + poly(z, 10) + poly(w, 10) | g)", "random effects in one group"),
        ("y ~ x + (1 | absent)", "absent"),
        ("y ~ x:(1 | g)", r"\|"),
        ("y ~ s(x, z)", "one column"),
        ("y ~ s(yes)", "three different values"),
        ("y ~ s(x, k = 5000)", "columns in a smooth"),
        ("y ~ s(g, bs = 're')", r"\(1 \| g\)"),
        (glm("g ~ x + (1 | h)", "multinomial"), "classes in a multinomial model with random"),
        (glm("f ~ x + (1 | row)", "multinomial"), "as many levels as there are rows"),
        (glm("count ~ x", "poisson", hurdle="~ (1 | row)"), "as many levels as there are rows"),
        (glm("count ~ x", "poisson", zero_inflation="~ (1 | one)"), "only one level"),
        (lm("y ~ x", dispersion="~ (size | g)"), "never varies within"),
    ],
)
def test_refusals_name_the_cause(candidate, cause):
    rows = np.arange(len(DATA))
    data = DATA.assign(one="a", row=rows, size=DATA["g"] ** 2, pair=rows // 2, side=rows % 2 == 0)
    with pytest.raises(NbselectError, match=cause):
        compare({"m": candidate}, data, R=0)


def test_a_curve_refuses_random_effects_by_name():
    with pytest.raises(NbselectError, match=r"[Rr]andom effect"):
        compare({"m": nls("y ~ a * x + (1 | g)", ["a"])}, DATA, R=0)


def test_too_many_crossed_effects_are_refused():
    rng = np.random.default_rng(0)
    data = {"y": rng.normal(size=90_000)} | {g: rng.integers(0, 15_000, 90_000) for g in "ab"}
    with pytest.raises(NbselectError, match="crossed random effects"):
        compare(["y ~ (1 | a) + (1 | b)"], data, R=0)


def test_inflation_that_is_small_but_finite_is_no_separation():
    """Without its effects, this likelihood is not concave at the mixed estimates."""
    formula = "TICKS ~ factor(YEAR) + scale(HEIGHT) + (1 | BROOD)"
    candidate = glm(formula, "poisson", zero_inflation="~ 1")
    result = compare([candidate], public("lme4", "grouseticks"), R=5, groups=False)
    assert result.loss == "log"
    assert np.isfinite(result.table["cv"]).all()


def test_different_variances_at_zero_are_no_duplicates():
    rows = np.arange(60)
    data = {"y": np.tile([1, 4, 2, 7, 3], 12), "g": rows // 5, "h": rows // 10}
    result = compare([f"y ~ (1 | {name})" for name in ("g", "h")], data, R=0)
    assert not any("Duplicate" in note for note in result.notes)
    result = compare(["y ~ (1 | g)", "y ~ (1 | I(-g))"], data, R=0)
    assert any("Duplicate" in note for note in result.notes)


@pytest.mark.parametrize(("family", "size"), [("poisson", 3), ("poisson", 8), ("student_t", 8)])
def test_modes_that_flatten_leave_every_fold_a_fit(family, size):
    """An outlier, or a group of zeros under inflation, can give a group two modes."""
    rng, g = np.random.default_rng(0), np.arange(25 * size) // size
    zeros = "~ 1" if family == "poisson" else None
    candidate = glm(f"y ~ x + ({'x' if size > 3 else 1} | g)", family, zero_inflation=zeros)
    for _ in range(5):
        x = rng.normal(size=len(g))
        eta = 1 + 0.5 * x + rng.normal(size=25)[g] + 0.3 * x * rng.normal(size=25)[g]
        counts = rng.poisson(np.exp(eta)) * (rng.random(len(g)) > 0.3)
        y = counts if zeros else 2 * eta + rng.standard_t(2.5, len(g))
        result = compare([candidate], {"y": y, "x": x, "g": g}, R=2, groups=False)
        assert result.loss == "log"
        assert np.isfinite(result.table[["loglik", "cv"]]).all(axis=None)


def test_a_new_groups_outcome_under_a_log_link_holds_the_groups_variance():
    rng, g = np.random.default_rng(0), np.arange(3000) // 10
    data = {"y": rng.normal(np.exp(3 + rng.normal(0, 0.4, 300)[g])), "g": g}
    result = compare([glm("y ~ (1 | g)", "gaussian", "log")], data, R=0)
    limits = result.predict({"g": [-1]}, interval="prediction")[["lower", "upper"]].iloc[0]
    np.testing.assert_allclose(limits, np.quantile(data["y"], [0.025, 0.975]), rtol=0.15)
