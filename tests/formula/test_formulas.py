"""Formulas mean what they mean in R. Expected names and figures are R 4.5's."""

import numpy as np
import pandas as pd
import pytest

from nbselect import NbselectError, compare, lm
from nbselect.formula.syntax import parse


def fit(formula, data):
    return compare({"m": formula}, data, R=0)["m"]


@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("g * x", "(Intercept) gb gc x gb:x gc:x"),
        ("x:g + g", "(Intercept) gb gc x:ga x:gb x:gc"),
        ("-1 + g + flag", "ga gb gc flagTRUE"),
        ("0 + x + x:g", "x x:ga x:gb x:gc"),
        ("0 + x:flag + g", "ga gb gc x:flagFALSE x:flagTRUE"),
        ("g/x", "(Intercept) gb gc ga:x gb:x gc:x"),
        ("x %in% g", "(Intercept) x:ga x:gb x:gc"),
        ("flag:x", "(Intercept) flagFALSE:x flagTRUE:x"),
        ("(x + z + w)^2 - x:w", "(Intercept) x z w x:z z:w"),
        (". - g - flag", "(Intercept) x z w"),
        ("relevel(g, 'c')", '(Intercept) relevel(g,"c")a relevel(g,"c")b'),
        ("I(100000*x) + I(z/1e3)", "(Intercept) I(1e+05*x) I(z/1000)"),
        ("poly(x,2) + offset(z)", "(Intercept) poly(x,2)1 poly(x,2)2"),
    ],
)
def test_columns_are_coded_and_named_as_in_r(right, names, data):
    data = data[["y", "x", "z", "w", "g"]].assign(flag=data["z"] > 0)
    assert [
        name.replace(" ", "") for name in fit(f"y ~ {right}", data).coefficients.index
    ] == names.split()


def test_names_are_spaced_as_r_prints_them():
    assert parse("I(a+b*c/d^2>=1)").text == "I(a + b * c/d^2 >= 1)"
    assert parse("poly(x,2,raw=TRUE)").text == "poly(x, 2, raw = TRUE)"


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(trials^2)", lambda d: d["trials"] ** 2),
        ("I(-x^2 + 2^-z * 3)", lambda d: -(d["x"] ** 2) + 2 ** -d["z"] * 3),
        ("I(2^x^0.5)", lambda d: 2 ** np.sqrt(d["x"])),
        ("I(x**2)", lambda d: d["x"] ** 2),
        ("I((trials + 2000)^6)", lambda d: (d["trials"] + 2000.0) ** 6),
        ("log(x, 2)", lambda d: np.log2(d["x"])),
        ("np.log(x)", lambda d: np.log(d["x"])),
        ("sin(2 * pi * x)", lambda d: np.sin(2 * np.pi * d["x"])),
        ("ifelse(z > 0 & !(g == 'a'), x, 0)", lambda d: d["x"] * ((d["z"] > 0) & (d["g"] != "a"))),
        ("as.numeric(g %in% c('a', 'b'))", lambda d: 1.0 * (d["g"] != "c")),
        ("I(trials %% 3 + trials %/% 3)", lambda d: d["trials"] % 3 + d["trials"] // 3),
        ("scale(x)", lambda d: (d["x"] - d["x"].mean()) / d["x"].std()),
        ("I(x - mean(x))", lambda d: d["x"] - d["x"].mean()),
    ],
)
def test_expressions(term, expected, data):
    found = fit(f"y ~ {term}", data)
    np.testing.assert_allclose(
        found.coefficients["estimate"],
        fit("y ~ v", data.assign(v=expected(data))).coefficients["estimate"],
    )
    np.testing.assert_allclose(found.predict(data.head(3)), found.fitted.head(3))


@pytest.mark.parametrize("left", ["y - z", "y^2", "y/x"])
def test_the_left_side_is_arithmetic(left, data):
    assert fit(f"{left} ~ w", data).loglik == pytest.approx(
        fit("v ~ w", data.assign(v=data.eval(left.replace("^", "**")))).loglik
    )


@pytest.mark.parametrize(
    ("term", "estimates", "beyond"),
    [
        (
            "poly(Mass, 3)",
            [202.444118, 155.834687, -113.957713, -13.3508654],
            [47.9740513, 125.69996],
        ),
        (
            "bs(Mass, 4)",
            [89.8559627, 115.704917, 82.0685963, 200.773019, 102.795308],
            [-120.278966, -96.9288402],
        ),
        ("ns(Mass, 3)", [115.129044, 102.201995, 176.267247, 49.3886341], [68.286933, 174.053601]),
    ],
)
def test_bases_match_r_inside_and_beyond_the_data(term, estimates, beyond, crabs):
    found = fit(f"Oxygen ~ {term}", crabs.assign(Tied=np.maximum(crabs["Mass"] // 10, 5)))
    np.testing.assert_allclose(found.coefficients["estimate"], estimates, rtol=1e-7)
    np.testing.assert_allclose(
        found.predict({"Mass": [10, 100], "Tied": [4, 10]}), beyond, rtol=1e-7
    )


@pytest.mark.parametrize(
    "name", ["Sepal.Length", "lambda", "C", "I", "log", "T", "pi", "größe", "`a b`"]
)
def test_any_column_name_works(name, data):
    C = log = 3  # noqa: F841
    renamed = data.rename(columns={"x": name.strip("`")})
    assert fit(f"y ~ log({name}) + I({name}^2) + C(g)", renamed).loglik == pytest.approx(
        fit("y ~ log(x) + I(x^2) + g", data).loglik
    )


def test_the_callers_constants_and_functions(data):
    def hinge(x, at):
        return np.maximum(x - at, 0)

    knots = [1.5, 2.5]  # noqa: F841
    candidates = {}
    for degree in (1, 2):
        candidates[degree] = lm("y ~ poly(x, degree)")
    table = compare(
        candidates | {"own": "y ~ hinge(x, degree)", "spline": "y ~ bs(x, knots = knots)"},
        data,
        R=0,
    ).table
    assert table["k"].to_dict() == {"1": 3, "2": 4, "own": 3, "spline": 7}


def test_a_variable_of_the_callers_never_stands_in_for_a_column(data):
    height = np.arange(len(data))  # noqa: F841
    for formula in ("y ~ height", "y ~ I(x * height)"):
        with pytest.raises(NbselectError, match="height"):
            compare([formula], data)


def test_integer_products_do_not_overflow(data):
    wide = data.assign(a=(data["x"] * 1e5).astype("int32"), b=(data["w"] * 1e5).astype("int32"))
    assert fit("y ~ a:b", wide).loglik == pytest.approx(
        fit("y ~ a:b", wide.astype({"a": float, "b": float})).loglik
    )


def test_incomplete_rows_go_before_any_transform(data):
    data.loc[2, "x"] = np.nan
    for formula in ("y ~ scale(x)", "y ~ I(x > 2)"):
        pd.testing.assert_frame_equal(
            fit(formula, data).coefficients, fit(formula, data.dropna()).coefficients
        )


def test_prediction(data):
    found = fit("y ~ x + g", data)
    assert found.predict(
        pd.DataFrame({"x": [1, None], "g": ["c", "a"]}, ["p", "q"])
    ).isna().to_dict() == {"p": False, "q": True}
    with pytest.raises(NbselectError, match=r"'m'.*level 'new'"):
        found.predict({"x": [1], "g": ["new"]})
    with pytest.raises(NbselectError, match="no column 'g'"):
        found.predict({"x": [1]})
    with pytest.raises(NbselectError, match="must be numeric"):
        found.predict({"x": ["1"], "g": ["a"]})


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x^2", r"I\(x\^2\).*poly"),
        ("y ~ y + x", "both sides"),
        ("log(positive) ~ sqrt(positive)", "both sides"),
        ("cbind(successes, trials) ~ successes", "both sides"),
        ("y ~ log(count)", r"log\(count\) is infinite or undefined in row"),
        ("y ~ sqrt(z)", "undefined"),
        ("y ~ I(x > 0)", "only one level"),
        ("y ~ 2 * x", r"I\("),
        ("y ~ x - zz", "no column 'zz'"),
        ("y ~ sqr(x)", "Did you mean 'sqrt'"),
        ("y ~ log(g)", "must be numeric"),
        ("y ~ mean(x)", "one value for each row"),
        ("g ~ x", "must be numeric"),
        ("y ~ x +", "ends too soon"),
        ("y ~ my column", "backticks"),
        ("~ x", "response ~ predictors"),
        ("y ~ __import__('os')", "not a known function"),
        ("Surv(time) ~ x", "aft"),
    ],
)
def test_refusals_name_the_candidate_and_the_cause(formula, message, data):
    with pytest.raises(NbselectError, match=f"Candidate 'm'.*{message}"):
        fit(formula, data)
