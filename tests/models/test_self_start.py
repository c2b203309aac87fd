"""Curves that find their own starts. The figures are R's, from `nls` and `drc::drm`."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize

from nbselect import NbselectError, compare, nls
from tests.examples import fold_labels, public

NAMED = {
    "density ~ SSlogis(log(conc), Asym, xmid, scal)": (
        ("datasets", "DNase"),
        290.3948,
        [2.4853, 1.5181, 1.0983],
    ),
    "density ~ SSfpl(log(conc), A, B, xmid, scal)": (
        ("datasets", "DNase"),
        293.9607,
        [0.032436, 2.3553, 1.421, 1.0124],
    ),
    "density ~ SSgompertz(log(conc), Asym, b2, b3)": (
        ("datasets", "DNase"),
        267.3444,
        [5.2434, 2.3139, 0.73785],
    ),
    "density ~ SSmicmen(conc, Vm, K)": (("datasets", "DNase"), 281.768, [2.2803, 3.6824]),
    "height ~ SSasymp(age, Asym, R0, lrc)": (
        ("datasets", "Loblolly"),
        -162.817,
        [102.26, -8.5331, -3.2461],
    ),
    "height ~ SSasympOff(age, Asym, lrc, c0)": (
        ("datasets", "Loblolly"),
        -162.817,
        [102.26, -3.2461, 2.059],
    ),
    "height ~ SSweibull(age, Asym, Drop, lrc, pwr)": (
        ("datasets", "Loblolly"),
        -161.7327,
        [83.189, 88.145, -3.5501, 1.1944],
    ),
    "density ~ SSasympOrig(conc, Asym, lrc)": (("datasets", "DNase"), 240.694, [1.778, -1.2376]),
    "conc ~ SSbiexp(time, A1, lrc1, A2, lrc2)": (
        ("datasets", "Indometh"),
        23.64222,
        [2.7734, 0.88635, 0.60674, -1.0919],
    ),
    "conc ~ SSfol(Dose, Time, lKe, lKa, lCl)": (
        ("datasets", "Theoph"),
        -235.6095,
        [-2.5242, 0.39923, -3.2483],
    ),
    "rootl ~ LL4(conc, b, c, d, e)": (
        ("drc", "ryegrass"),
        -16.15514,
        [2.9822, 0.48141, 7.793, 3.058],
    ),
    "rootl ~ W14(conc, b, c, d, e)": (
        ("drc", "ryegrass"),
        -17.4672,
        [2.3933, 0.66045, 7.8059, 3.6001],
    ),
    "rootl ~ W24(conc, b, c, d, e)": (
        ("drc", "ryegrass"),
        -15.91352,
        [-1.9678, 0.32458, 7.7263, 2.4876],
    ),
    "DryMatter ~ LL4(Dose, b[Herbicide], c, d, e[Herbicide])": (
        ("drc", "S.alba"),
        -25.83237,
        [5.0584, 2.3854, 0.71645, 3.8544, 28.638, 66.933],
    ),
}
GRID = np.linspace(0.5, 12, 40)
# A formula in a, b, c and d, the same in NumPy, and the truth.
WRITTEN = {
    "a * exp(-b * x) + c * x^d": (
        lambda x, a, b, c, d: a * np.exp(-b * x) + c * x**d,
        [9, 1, 0.2, 1.5],
    ),
    "a + b * exp(-((x - c) / d)^2)": (
        lambda x, a, b, c, d: a + b * np.exp(-(((x - c) / d) ** 2)),
        [1, 4, 8, 0.6],
    ),
    "a * exp(-b * x) * cos(c * x + d)": (
        lambda x, a, b, c, d: a * np.exp(-b * x) * np.cos(c * x + d),
        [5, 0.2, 3, 1],
    ),
    "a * x / (b + x + x^2 / c) + d": (
        lambda x, a, b, c, d: a * x / (b + x + x**2 / c) + d,
        [20, 2, 3, 1],
    ),
    "a + b * x + c * pmax(x - d, 0)": (
        lambda x, a, b, c, d: a + b * x + c * np.maximum(x - d, 0),
        [1, 1, -2, 9],
    ),
}


def fitted(formula, data, start=None, **options):
    return compare({"m": nls(formula, start, **options)}, data, R=0)


@pytest.mark.parametrize("formula", NAMED)
def test_named_curves_agree_with_r(formula):
    source, loglik, estimates = NAMED[formula]
    result = fitted(formula, public(*source))
    assert result.table.loc["m", "loglik"] == pytest.approx(loglik, abs=1e-3)
    assert list(result["m"].coefficients["estimate"]) == pytest.approx(estimates, rel=5e-3)
    assert not result.notes


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1), (1e4, 1e-5), (1e-3, 1e6)])
@pytest.mark.parametrize("right", WRITTEN)
def test_names_do_as_well_as_a_start_at_the_truth_in_any_units(right, x_unit, y_unit):
    curve, truth = WRITTEN[right]
    y = curve(GRID, *truth) + np.random.default_rng(0).normal(0, 0.1, len(GRID))
    least = ((y - curve(GRID, *optimize.curve_fit(curve, GRID, y, truth)[0])) ** 2).sum()
    fit = fitted(f"y ~ {right}", {"x": GRID * x_unit, "y": y * y_unit}, list("abcd"))["m"]
    assert ((fit.residuals / y_unit) ** 2).sum() <= least * (1 + 1e-6)


def test_levels_keep_rs_index_and_show_their_names():
    result = fitted("DryMatter ~ LL4(Dose, b, c, d, e[Herbicide])", public("drc", "S.alba"))
    assert list(result["m"].coefficients.index) == ["b", "c", "d", "e1", "e2"]
    assert result["m"].labels[-2:] == ["e[Bentazone]", "e[Glyphosate]"]


def test_a_dose_of_zero_is_the_limit_of_the_curve():
    for name in ("LL4", "W14", "W24"):
        fit = fitted(f"rootl ~ {name}(conc, b, c, d, e)", public("drc", "ryegrass"))["m"]
        top = fit.coefficients.loc["d"]
        assert fit.predict({"conc": [0.0]}).to_numpy() == pytest.approx(top["estimate"])
        assert np.isfinite(top["se"])


def test_folds_equal_fits_to_each_training_set():
    data, formula = public("drc", "ryegrass"), "rootl ~ W24(conc, b, c, d, e)"
    folds = fold_labels(len(data), 4, 1)
    errors = [
        fitted(formula, data[~held])["m"].predict(data[held]).to_numpy() - data["rootl"][held]
        for held in folds == np.arange(4)[:, None]
    ]
    found = compare([nls(formula)], data, folds=folds, loss="mse").table["cv"].item()
    assert found == pytest.approx(np.mean(np.concatenate(errors) ** 2), rel=1e-5)


def test_a_fold_that_bends_the_wrong_way_is_the_line_that_the_curve_tends_to():
    data, folds = public("datasets", "cars"), fold_labels(50, 4, 1)
    models = [nls("dist ~ SSasymp(speed, a, b, c)"), "dist ~ 1 + speed"]
    convex = data.assign(dist=data["dist"] + 0.3 * data["speed"] ** 2)
    curve, line = compare(models, convex, folds=folds).table["cv"]
    assert curve == pytest.approx(line, rel=1e-4)


def test_folds_that_creep_towards_a_limit_still_get_a_fit():
    result = compare([nls("rootl ~ W24(dose, b, c, d, e)")], public("drc", "secalonic"))
    assert np.isfinite(result.table["cv"]).all()


def test_a_fixed_argument_and_bounds_are_kept():
    data = public("drc", "ryegrass")
    fixed = fitted("rootl ~ LL4(conc, b, 0, d, e)", data)
    bounded = fitted("rootl ~ LL4(conc, b, c, d, e)", data, bounds={"c": (None, 0)})
    assert fixed.table.loc["m", "k"] == 4
    assert fixed.table.loc["m", "loglik"] == pytest.approx(bounded.table.loc["m", "loglik"])


def nested(models, data):
    tests = compare(models, data, R=0).tests
    return set(zip(tests["reduced"], tests["full"], strict=True))


@pytest.mark.parametrize(
    ("source", "y", "x"),
    [(("datasets", "cars"), "dist", "speed"), (("MASS", "Boston"), "medv", "rm")],
)
def test_a_line_is_found_in_a_power_far_from_its_fit(source, y, x):
    models = {
        "flat": f"{y} ~ 1",  # There the power has no effect, and so there is no chi-square.
        "line": f"{y} ~ {x}",
        "power": nls(f"{y} ~ a + b * {x}^c", list("abc")),
        "limit": nls(f"{y} ~ SSasymp({x}, a, b, c)"),
    }
    assert nested(models, public(*source)) == {("flat", "line"), ("line", "power")}


def test_shared_parameters_are_nested_in_those_by_level():
    parameters = {"one": "b, c, d, e", "e": "b, c, d, e[g]", "all": "b[g], c[g], d[g], e[g]"}
    models = {name: nls(f"effect ~ W14(conc, {text})") for name, text in parameters.items()}
    data = public("drc", "vinclozolin").rename(columns={"exper": "g"})
    assert nested(models, data) == {("one", "e"), ("one", "all"), ("e", "all")}


@pytest.mark.parametrize("start", [["r"], {"r": 0.5}])
def test_the_base_of_a_power_may_be_negative(start):
    lag = np.arange(12)
    data = {"lag": lag, "y": (-0.7) ** lag + np.random.default_rng(0).normal(0, 0.01, 12)}
    fit = fitted("y ~ r^lag", data, start)["m"]
    assert fit.coefficients.loc["r", "estimate"] == pytest.approx(-0.7, abs=0.02)


@pytest.mark.filterwarnings("ignore")
def test_a_function_with_its_own_solver_starts_itself():
    def decay(t, first, rate):
        return integrate.odeint(lambda y, _: -rate * y * y, first, np.r_[0, t])[1:, 0]

    data = {"t": GRID, "y": 50 / (1 + GRID) + np.random.default_rng(0).normal(0, 0.3, len(GRID))}
    names = ["first", "rate"]
    models = [nls("y ~ decay(t, first, rate)", names), nls("y ~ 1 / (1 / first + rate * t)", names)]
    assert np.ptp(compare(models, data, R=0).table["loglik"]) < 1e-4


@pytest.mark.parametrize("seed", range(2, 6))
def test_flat_data_leave_no_curve_unflagged(seed):
    random = np.random.default_rng(seed)
    x = np.repeat([0, 0.5, 1, 2, 4, 8, 16], 3) if seed % 2 else np.sort(random.uniform(0.1, 10, 25))
    models = [
        nls("y ~ LL4(x, b, c, d, e)"),
        nls("y ~ SSmicmen(x, Vm, K)"),
        nls("y ~ c + a * exp(-((x - m) / s)^2)", list("cams")),
        nls("y ~ c + a * sin(w * x + p)", list("cawp")),
    ]
    table = compare(models, {"x": x, "y": 5 + random.normal(size=len(x))}, R=0).table
    assert table["note"].str.contains("may be chance").all()


def test_a_pole_between_rows_is_flagged():
    x = np.arange(1.0, 13)
    data = {"x": x, "y": 1 / (x - 6.4) + np.random.default_rng(0).normal(0, 0.05, 12)}
    assert "near x = 6." in fitted("y ~ a / (x + b)", data, ["a", "b"]).notes[0]


@pytest.mark.parametrize(
    ("formula", "start", "message"),
    [
        ("y ~ a * x^b", None, "Name the parameters"),
        ("y ~ a * x^b", "ab", "list of names"),
        ("y ~ a * x^b", ["a"], "add it to start"),
        ("y ~ LL4(x, b, c, d)", None, "too few arguments"),
        ("y ~ LL4(x - 2, b, c, d, e)", None, "x - 2 is negative"),
        ("y ~ SSmicmen(x, y, K)", None, "both a parameter and a column"),
    ],
)
def test_refusals(formula, start, message):
    with pytest.raises(NbselectError, match=message):
        fitted(formula, pd.DataFrame({"x": GRID, "y": np.sqrt(GRID)}), start)
