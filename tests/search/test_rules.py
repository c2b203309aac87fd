"""`exclude` and `requires`."""

from itertools import product

import numpy as np
import pytest

from nbselect import NbselectError, all_subsets, compare, glm
from tests.examples import cement, noise, public


def test_the_models_are_those_of_dredge():
    """MuMIn: dredge(m, subset = dc(wt, `I(wt^2)`) && !(hp && disp))."""
    search = all_subsets(
        "mpg ~ wt + I(wt^2) + hp + disp + qsec + am",
        exclude=[("hp", "disp")],
        requires={"I(wt ^ 2)": "wt"},
    )
    result = compare(search, public("datasets", "mtcars"), R=0)
    assert len(result) == 36
    assert result.table["AICc"].head(3).tolist() == pytest.approx([148.78304, 151.17523, 151.23996])


@pytest.mark.parametrize("seed", range(40))
def test_any_rules_give_the_submodels_that_obey_them(seed):
    """Requirements may point forwards or form a cycle, and may contradict an exclusion."""
    random = np.random.default_rng(seed)
    data = noise(30, 5, seed)
    a, b, *_ = columns = [name for name in data if name != "y"]
    terms = [*columns, f"{a}:{b}"]
    pairs = [tuple(map(str, random.choice(terms, 2, replace=False))) for _ in range(5)]
    exclude, requires = pairs[: seed % 3], dict(pairs[2 : 2 + seed % 4])
    keep = [terms[seed % 5]] if seed % 2 else []
    most = [None, 2, 3, 4, 5][seed // 8]
    needs = [*requires.items(), (terms[-1], a), (terms[-1], b)]
    allowed = [
        held
        for bits in product((False, True), repeat=len(terms))
        if len(held := [term for term, bit in zip(terms, bits, strict=True) if bit]) <= (most or 6)
        and all(term in held for term in keep)
        and not any(one in held and other in held for one, other in exclude)
        and all(needed in held for term, needed in needs if term in held)
    ]
    formula = f"y ~ {' + '.join(terms)}"
    model = glm(formula.replace("y", "I(y > 0)", 1), "binomial") if seed % 7 == 0 else formula
    search = all_subsets(model, keep, most, exclude=exclude, requires=requires)
    if not allowed:
        with pytest.raises(NbselectError, match="keep"):
            compare(search, data, R=0)
        return
    result = compare(search, data, R=0)
    found = {name.partition(" ~ ")[2]: name for name in result}
    assert sorted(found) == sorted(" + ".join(held) or "1" for held in allowed)
    assert result._pending.candidate_set._universe.lattice.count() == (len(allowed), True)
    for name in found.values():
        assert result.table.loc[name, "loglik"] == pytest.approx(result[name].loglik, abs=1e-6)


def test_exclusions_bring_a_search_within_the_limit():
    data = noise(60, 30)
    names = [name for name in data if name != "y"]
    with pytest.raises(NbselectError, match="submodels"):
        compare(all_subsets("y ~ .", exclude=[names[:2]]), data)
    search = all_subsets("y ~ .", exclude=[names[:10], names[10:20], names[20:]])
    assert len(compare(search, data, R=0)) == 11**3


def test_resamples_obey_the_rules():
    result = compare(all_subsets("y ~ .", exclude=("x1", "x2")), cement(), R=0)
    assert not any("x1 + x2" in name for name in result.bootstrap(50).models.index)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"exclude": "x1"}, "pairs of different terms"),
        ({"exclude": [("x1", "x1")]}, "pairs of different terms"),
        ({"exclude": [("x1", "x22")]}, "exclude names 'x22'"),
        ({"requires": ["x1"]}, "must map terms"),
        ({"requires": {"x1": "z"}}, "requires names 'z'"),
        ({"keep": ["x1", "x2"], "exclude": [("x1", "x2")]}, "'x1' and 'x2' in every model"),
    ],
)
def test_bad_rules_are_refused(rules, message):
    with pytest.raises(NbselectError, match=message):
        compare(all_subsets("y ~ .", **rules), cement())
