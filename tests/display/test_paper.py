"""Tables and the methods paragraph, as a paper prints them."""

import re

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from nbselect import NbselectError, all_subsets, compare, estimator, glm, stepwise
from tests.examples import CRAB_MODELS, cement, quine, simulated, sleepstudy

FORMS = ("html", "markdown", "latex")
PYTHON = re.compile(r"\w\(\)|\w=[^\"]|\b(glm|lm)\(|cv\\?_delta|cum\\?_weight|selection\\?_error")


def cells(markdown):
    lines = [line for line in markdown.splitlines() if line.startswith("| ")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def test_the_selection_table_is_that_of_dredge():
    """MuMIn: dredge(lm(y ~ ., cement), extra = "R^2")."""
    table = compare(all_subsets("y ~ ."), cement()).selection_table(top=2)
    assert list(table) == ["(Intercept)", "x1", "x2", "x4", "r2", *list(table)[-5:]]
    expected = [[52.57735, 1.468306, 0.6622505, np.nan, 0.9786784]]
    expected += [[71.64831, 1.451938, 0.4161098, -0.2365402, 0.9823355]]
    np.testing.assert_allclose(table.iloc[:, :5], expected, rtol=1e-6)


def test_every_kind_of_model_has_its_own_coefficients(crabs):
    result = compare(CRAB_MODELS | {"ridge": estimator(Ridge(), "Oxygen ~ Mass")}, crabs, R=1)
    table = result.selection_table(columns=["coefficients"])
    for name in CRAB_MODELS:
        own = result[name].coefficients["estimate"]
        assert sorted(table.loc[name].dropna()) == pytest.approx(sorted(own))
    assert "own model's scale" in result.to_markdown(columns="coefficients")


def test_columns_come_in_the_order_asked():
    data = simulated().rename(columns={"z": "weight"})
    result = compare(all_subsets("y ~ x + weight + g"), data, R=0)
    header, *rows = cells(result.to_markdown(top=3, columns=["g", "x", "adj_r2", "BIC", "weight"]))
    assert header == ["Model", "g", "x", "Adj. R²", "BIC", "Weight"]
    assert len(rows) == 3
    best = result.best
    assert rows[0][1] == "+" * ("g" in best.name)
    assert float(rows[0][2]) == pytest.approx(best.coefficients["estimate"]["x"], rel=5e-3)
    assert rows[0][3] == f"{best.statistics['adj_r2']:.3f}"
    assert {"weight", "weight (coefficient)"} <= set(result.selection_table())
    assert [row[0] for row in cells(result.to_markdown(top=2, columns=["terms"]))[1:]] == ["1", "2"]


@pytest.mark.parametrize("form", FORMS)
def test_a_table_holds_facts_but_no_verdict_or_python(form):
    data = quine().astype({"Days": float})
    data.loc[0, "Days"] = np.nan
    result = compare(all_subsets(glm("Days ~ Eth + Sex + Age + Lrn", "poisson")), data, R=2)
    write = getattr(result, f"to_{form}")
    words = re.sub(r"<[^>]*>|%.*", " ", write())
    assert not PYTHON.search(words)
    assert not re.search("support|agrees|Try|Use |Close only", words)
    assert all(part in words for part in ("n = 145", "Dropped for all", "overdispersion"))
    assert "Try glm(" in write(verdict=True)
    assert "Dropped" not in write(notes=False)


def test_a_caption_stays_text():
    result = compare(["y ~ x"], simulated(), R=0)
    caption = "<b>5% of $x_1$"
    assert "&lt;b&gt;5% of" in re.search("<caption.*</caption>", result.to_html(caption=caption))[0]
    assert r"{\textless{}b\textgreater{}5\% of \$x\_1\$}" in result.to_latex(caption=caption)
    assert result.to_markdown(caption=caption).startswith(r"&lt;b&gt;5% of \$x\_1\$")
    assert "caption" not in result.to_latex(caption="") + result.to_html(caption="")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 0}, "top must be"),
        ({"columns": ["AICC"]}, "no column 'AICC'.*'AICc'"),
        ({"columns": []}, "at least one"),
        ({"columns": 3}, "must list"),
        ({"caption": 3}, "must be text"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(NbselectError, match=message):
        compare(["y ~ x"], simulated(), R=0).to_latex(**options)


def test_methods_say_what_was_done_and_nothing_else():
    search = all_subsets("y ~ .", keep="x1", exclude=[("x2", "x4")])
    top = compare(search, cement(), K=4, R=3, seed=7).subset(delta=4)
    text = top.methods(averaging=True, bootstrap=top.bootstrap(30))
    for part in (
        "6 models of y",
        "13 observations",
        "every model held x1; none held more than one of x2 and x4",
        f"the {len(top)} models (of 6) with ΔAICc ≤ 4",
        "4-fold, 3 repeats, seed 7",
        "squared error",
        "30 bootstrap resamples",
    ):
        assert part in text
    assert not PYTHON.search(text)
    plain = compare(["y ~ x1", "y ~ x2"], cement(), R=0, criterion="BIC").methods()
    assert not re.search("AIC|Akaike|cross-valid|averaged|bootstrap|submodel", plain)
    for each in (text, plain):
        paragraph, _, references = each.partition("References")
        years = re.findall(r" (\d{4})[;)]", paragraph)
        assert set(years) == set(re.findall(r"\((\d{4})\)", references))


@pytest.mark.parametrize(
    ("candidates", "data", "options", "parts"),
    [
        (stepwise("y ~ .", "forward"), cement, {"K": "loo"}, ["(forward, by", "(leave-one-out)"]),
        (
            ["Reaction ~ Days + (1 | Subject)", "Reaction ~ Days"],
            sleepstudy,
            {"groups": "Subject"},
            ["not REML", "new groups (Subject)", "jackknife over the 18 groups"],
        ),
        (
            [glm("Days ~ Eth", "poisson"), glm("Days ~ Age", "poisson")],
            quine,
            {"criterion": "QAICc", "c_hat": 3, "strata": "Sex"},
            ["QAICc", "was set at 3.00.", "stratified by Sex"],
        ),
        (["Days ~ Eth", glm("Days ~ Age", "poisson")], quine, {}, ["no information criterion"]),
        (["y ~ x1", "log(y) ~ x1"], cement, {}, ["Jacobian"]),
    ],
)
def test_methods_follow_the_settings(candidates, data, options, parts):
    text = compare(candidates, data(), R=2, **options).methods()
    assert [part for part in parts if part not in text] == []
