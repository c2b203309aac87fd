import re

import pytest
import statsmodels.formula.api as smf

from nbselect import NbselectError, compare
from tests.examples import quine


def test_a_term_under_an_interaction_is_not_tested_at_one_level():
    children = quine()
    fit = compare({"m": "Days ~ Eth * Age"}, children, R=0)["m"]
    with pytest.raises(NbselectError, match="part of Eth:Age") as refusal:
        fit.test("Eth")
    whole, at_reference = re.findall(r"test\('([^']*)'\)", str(refusal.value))
    full, reduced = (smf.ols(f"Days ~ {right}", children).fit() for right in ("Eth * Age", "Age"))
    assert fit.test(whole)["p_value"] == pytest.approx(full.compare_f_test(reduced)[1])
    assert fit.test(at_reference)["p_value"] == pytest.approx(full.pvalues["Eth[T.N]"])


def test_a_bare_name_is_the_term_and_an_equation_the_coefficient(data):
    fit = compare({"m": "y ~ x * g + z"}, data, R=0)["m"]
    for hypothesis in ("x", "g = 0", "x, g", ["z", "g"]):
        with pytest.raises(NbselectError, match="part of x:g"):
            fit.test(hypothesis)
    for hypothesis, name in (("x = 0", "x"), ("z", "z"), ("gb", "gb")):
        assert fit.test(hypothesis)["p_value"] == pytest.approx(fit.coefficients["p_value"][name])


@pytest.mark.parametrize("hypothesis", ["`#99`", "`#0` = 1", "x = = 1", "x z", "\0", "", "1 = 2"])
def test_unreadable_hypotheses_are_refused(hypothesis, data):
    with pytest.raises(NbselectError):
        compare({"m": "y ~ x + z"}, data, R=0)["m"].test(hypothesis)
