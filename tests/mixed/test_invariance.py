"""What must change nothing, and the batched shortcuts against one fit at a time."""

import pickle
from itertools import product

import numpy as np
import pytest

from nbselect import aft, all_subsets, compare, glm, lm, stepwise
from nbselect.models.results.resamples import Resamples
from tests.mixed.dense import clustered

DATA = clustered()
KINDS = {
    "linear": lambda right: lm(f"y ~ {right}", "w"),
    "unequal variances": lambda right: lm(f"y ~ {right}", dispersion="~ f"),
    "poisson": lambda right: glm(f"count ~ offset(log(w)) + {right}", "poisson"),
    "negative binomial": lambda right: glm(f"count ~ {right}", "negative_binomial"),
    "linear negative binomial": lambda right: glm(f"count ~ {right}", "negative_binomial_1"),
    "inflated": lambda right: glm(f"sparse ~ {right}", "poisson", zero_inflation="~ 1"),
    "hurdle": lambda right: glm(f"sparse ~ {right}", "poisson", hurdle="~ w"),
    "binomial": lambda right: glm(f"cbind(successes, 8 - successes) ~ {right}", "binomial"),
    "beta-binomial": lambda right: glm(
        f"cbind(successes, 8 - successes) ~ {right}", "beta_binomial"
    ),
    "gamma": lambda right: glm(f"positive ~ {right}", "gamma", "log"),
    "inverse gaussian": lambda right: glm(f"wait ~ {right}", "inverse_gaussian", "log"),
    "beta": lambda right: glm(f"share ~ {right}", "beta"),
    "tweedie": lambda right: glm(f"amount ~ {right}", "tweedie"),
    "t": lambda right: glm(f"y ~ {right}", "student_t"),
    "ordinal": lambda right: glm(f"rating ~ {right}", "ordinal"),
    "hurdle with groups": lambda right: glm(f"sparse ~ {right}", "poisson", hurdle="~ (1 | g)"),
    "inflated with groups": lambda right: glm(
        f"patchy ~ {right}", "poisson", zero_inflation="~ x + (1 | g)"
    ),
    "variances with groups": lambda right: lm(f"uneven ~ {right}", dispersion="~ (1 | g)"),
    "multinomial": lambda right: glm(f"choice ~ {right}", "multinomial"),
    "weibull": lambda right: aft(f"Surv(positive, event) ~ {right}", "weibull"),
}
STRUCTURES = ["x + (x | g)", "x + (1 | g) + (1 | h)", "x + (1 | g/sub)", "x + s(z) + (1 | g)"]
every_kind = pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
SOME = ["linear", "negative binomial", "ordinal", "hurdle with groups", "variances with groups"]
some_kinds = pytest.mark.parametrize("make", [KINDS[name] for name in SOME], ids=SOME)


@every_kind
def test_shifting_relabelling_and_reordering_change_nothing(make):
    rng = np.random.default_rng(0)
    candidates = {right: make(right) for right in STRUCTURES}
    order, labels = rng.permutation(len(DATA)), np.arange(len(DATA)) % 2
    other = DATA.assign(
        x=2000 - 7 * DATA["x"],
        z=1e6 + 1e-2 * DATA["z"],
        g=[f"site {code}" for code in rng.permutation(12)[DATA["g"]]],
        h=-0.5 * DATA["h"],
    ).iloc[order]
    one = compare(candidates, DATA, folds=[labels], quadrature=1)
    two = compare(candidates, other, folds=[labels[order]], quadrature=1)
    for right in STRUCTURES:
        assert two[right].loglik == pytest.approx(one[right].loglik, abs=1e-5)
        assert two.table.loc[right, "cv"] == pytest.approx(one.table.loc[right, "cv"], rel=1e-3)
        np.testing.assert_allclose(two[right].fitted.sort_index(), one[right].fitted, atol=5e-3)


@some_kinds
@pytest.mark.parametrize("right", STRUCTURES[:3])
def test_folds_equal_refitting(make, right):
    candidate, labels, errors = make(right), np.arange(len(DATA)) % 3, []
    left = candidate.formula.split()[0]
    for k in range(3):
        held = DATA[labels == k]
        mean = compare({"m": candidate}, DATA[labels != k], R=0, quadrature=1)["m"].predict(held)
        errors += list(held[left] - (mean if mean.ndim == 1 else mean @ np.arange(4)))
    result = compare({"m": candidate}, DATA, folds=[labels], loss="mse", quadrature=1)
    assert result.table.loc["m", "cv"] == pytest.approx(np.mean(np.square(errors)), rel=1e-3)


@pytest.mark.parametrize(
    ("kind", "nodes"), [*product([*SOME, "multinomial"], [1]), *product(SOME[:3], [7])]
)
def test_a_group_drawn_twice_is_two_groups(kind, nodes):
    make = KINDS[kind]
    drawn = np.array([[2, 0, 1, 3, 0, 1, 1, 0, 2, 1, 0, 1]], dtype=float)
    right = "x + (1 | g)" if nodes > 1 else "x + (x | g)"
    model = compare({"m": make(right)}, DATA, R=0, quadrature=nodes)["m"].model
    refit = model.refit_to(Resamples((DATA["g"].to_numpy(),), (drawn,)))
    copies = DATA.loc[DATA.index.repeat(drawn[0, DATA["g"]].astype(int))]
    copies["g"] += 100 * copies.groupby(level=0).cumcount()
    plain = compare({"m": make(right)}, copies.reset_index(), R=0, quadrature=nodes)["m"]
    assert refit.loglik[0] == pytest.approx(plain.loglik, abs=1e-5)
    np.testing.assert_allclose(refit.coefficients[0], plain.coefficients["estimate"], atol=1e-3)


@some_kinds
def test_a_search_equals_its_models_fitted_alone(make):
    whole = make("x + f + s(z, k = 5) + (1 | g)")
    search = compare(all_subsets(whole), DATA, R=1, quadrature=1)
    names = list(search.table.index)
    assert len(names) == 8
    assert all("(1 | g)" in name for name in names)
    rights = {name: name.split("~")[1] for name in names}
    listed = compare({name: make(right) for name, right in rights.items()}, DATA, R=1, quadrature=1)
    for column in ("k", "loglik", "cv"):
        np.testing.assert_allclose(search.table[column], listed.table[column][names], atol=1e-4)
    np.testing.assert_allclose(search.predict(DATA.head()), listed.predict(DATA.head()), atol=1e-3)
    assert next(iter(compare(stepwise(whole), DATA, R=0, quadrature=1))) == names[0]
    for seed in range(3):
        found, plain = (own.replace(seed=seed).bootstrap(1).models for own in (search, listed))
        assert found.idxmax() == plain.idxmax()
    found, plain = (own.selection_error()["cv"] for own in (search, listed))
    np.testing.assert_allclose(found, plain, rtol=5e-3)


@every_kind
def test_a_kind_gets_tests_intervals_and_the_bootstrap(make):
    candidates = {"flat": make("x"), "groups": make("x + (1 | g)")}
    result = compare(candidates, DATA, R=1, K=3)
    test = result.tests.iloc[0]
    df = 3 if result["flat"].model.family.name == "multinomial" else 1
    assert (test["reduced"], test["df"], test["boundary"]) == ("flat", df, True)
    new = DATA.head(3).assign(g=[0, 1, 99])
    outcome = {"outcome": 1} if result["flat"].model.response.classes else {}
    for means in (result.predict(new, **outcome), result.bootstrap(20).predict(new, **outcome)):
        assert ((means["lower"] < means["mean"]) & (means["mean"] < means["upper"])).all()
    model = result["groups"].model
    assert pickle.loads(pickle.dumps(model)).loglik == model.loglik


def test_workers_give_the_same_folds():
    candidates = [KINDS["poisson"](right) for right in STRUCTURES]
    alone, shared = (compare(candidates, DATA, R=2, n_jobs=jobs).table["cv"] for jobs in (None, 2))
    np.testing.assert_allclose(shared, alone, rtol=1e-6)
