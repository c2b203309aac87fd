"""The tutorial shows what its code gives. `make notebooks` brings it up to date."""

import re

import pytest

from tests.project.tutorial import PAGE, rerun


@pytest.fixture(scope="module")
def fresh():
    return rerun()


def test_the_output_is_todays(fresh):
    page, _ = fresh
    assert page.count("```text") == page.count("print(") > 0
    assert PAGE.read_text(encoding="utf-8") == page


def test_the_closing_sentence_quotes_the_results(fresh):
    page, names = fresh
    sentence = " ".join(re.findall(r"^> (.*)", page, re.MULTILINE)).replace("−", "-")
    result = names["result"]
    low, high = (names["gain"](result, dose).round(1) for dose in (0.5, 2))
    assert f"(n = {result.n}; largest weight {result.table.weight.max():.2f})" in sentence
    assert f"were {low.estimate} units longer" in sentence
    assert f"0.5 mg/day (95% CI {low.lower} to {low.upper})" in sentence
    assert f"2 mg/day the difference was {high.estimate} ({high.lower} to {high.upper})" in sentence
