import io
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from nbselect import NbselectError, all_subsets, compare
from nbselect.display.panels.export import export_panel
from tests.examples import CRAB_MODELS, LUNG_MODELS, lung, noise

FORMS = ("html", "markdown", "latex", "csv")
HOSTILE = {
    "<img src=x onerror=alert(1)>": "y ~ x",
    "=cmd|' /C calc'!A0": "y ~ z",
    r"a_b & 5% \x $y$": "y ~ g",
}


@pytest.fixture
def hostile(data):
    return compare(HOSTILE, data, R=2)


def test_names_stay_text_in_html(hostile):
    assert "<img" not in hostile.to_html()
    assert "&lt;img src=x onerror=alert(1)&gt;" in hostile.to_html()


def test_html_draws_each_weight_as_a_bar(crabs):
    result = compare(CRAB_MODELS, crabs, R=0)
    widths = np.array(re.findall(r"display:block;width:([\d.]+)px", result.to_html()), dtype=float)
    np.testing.assert_allclose(widths / 60, result.table["weight"], atol=1e-3)


def test_names_stay_text_in_markdown(hostile):
    rows = [line for line in hostile.to_markdown().splitlines() if line.startswith("|")]
    assert {line.replace(r"\|", "").count("|") for line in rows} == {11}
    assert "<img" not in hostile.to_markdown()


def test_names_stay_text_in_latex(hostile):
    assert r"a\_b \& 5\% \textbackslash{}x \$y\$" in hostile.to_latex()
    assert r"\textless{}img" in hostile.to_latex()


def test_csv_is_the_whole_table_and_runs_nothing(hostile):
    back = pd.read_csv(io.StringIO(hostile.to_csv()), index_col=0)
    assert "'=cmd|' /C calc'!A0" in back.index
    np.testing.assert_allclose(
        back.drop(columns="note"), hostile.table.drop(columns="note"), rtol=1e-12
    )


def test_tables_carry_settings_and_notes(crabs):
    crabs.loc[0, "Mass"] = np.nan
    result = compare(CRAB_MODELS, crabs, K=4, R=3)
    for text in (result.to_html(), result.to_markdown(), result.to_latex(), repr(result)):
        for part in (
            "n = 33",
            "4-fold, 3 repeats",
            "Dropped for all",
            f"{result.table['AICc'].iloc[0]:.2f}",
        ):
            assert part in text
        assert "significant" not in text


def test_a_large_search_prints_only_its_head():
    assert "first 50 of 1,024" in compare(all_subsets("y ~ ."), noise(50, 10), R=0).to_markdown()


@pytest.mark.parametrize("kind", ["weights", "cv", "residuals", "fit"])
def test_figures_draw_for_every_sort_of_table(kind, crabs, hostile):
    for result in (compare(CRAB_MODELS, crabs), compare(LUNG_MODELS, lung(), R=2), hostile):
        figure = result.plot(kind)
        assert isinstance(figure, Figure)
        assert figure._repr_png_().startswith(b"\x89PNG")
        assert all(axes.get_xlabel() for axes in figure.axes if axes.get_visible())


def test_figures_show_the_tables_numbers(crabs):
    result = compare(CRAB_MODELS, crabs)
    assert [bar.get_width() for bar in result.plot("weights").axes[0].patches] == result.table[
        "weight"
    ].tolist()
    np.testing.assert_allclose(
        result.plot("cv").axes[0].lines[0].get_xdata(), np.sort(result.table["cv"])
    )
    np.testing.assert_allclose(
        result.plot("residuals", model="linear").axes[0].collections[0].get_offsets()[:, 1],
        result["linear"].residuals,
        atol=1e-3,
    )
    mass, average = result.plot("fit").axes[1].lines[4].get_data()
    np.testing.assert_allclose(
        average, result.predict(pd.DataFrame({"Mass": mass, "Noise": "ship"}))["mean"], rtol=1e-3
    )


def test_unknown_plots_and_options(hostile):
    for arguments in (
        {"kind": "pie"},
        {"kind": "cv", "model": "a"},
        {"kind": "fit", "x": "nowhere"},
    ):
        with pytest.raises(NbselectError):
            hostile.plot(**arguments)


@pytest.mark.parametrize("form", FORMS)
def test_a_path_or_an_open_file_is_written(form, hostile, tmp_path):
    write = getattr(hostile, f"to_{form}")
    text, binary = io.StringIO(), io.BytesIO()
    for target in (tmp_path / "a", str(tmp_path / "b"), text, binary):
        assert write(target) is None
    assert text.getvalue() == write()
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() == binary.getvalue()
    assert binary.getvalue() == write().encode()
    with pytest.raises(NbselectError, match="path or an open file"):
        write(3)


@pytest.mark.parametrize("form", FORMS)
def test_exports_follow_the_sort_and_name_the_excluded(form, data):
    candidates = {"m9": "y ~ x * g", "m10": "y ~ x", "m11": "y ~ 1", "gone": "y ~ z"}
    evaluation = compare(candidates, data, R=2).replace(excluded=["gone"])._evaluation
    for sort, descending, expected in (("k", False, "m11 m10 m9"), ("name", False, "m9 m10 m11")):
        text = export_panel(evaluation, form, sort, descending)["text"]
        assert re.findall(r'(?:^|^\| |left">)(m\d+)(?: &| \||,|<)', text, re.M) == expected.split()
        assert "Excluded from the comparison: gone." in text


@pytest.mark.parametrize("form", FORMS)
def test_exports_mark_an_unfinished_run(form, data):
    evaluation = compare(["y ~ x", "y ~ z"], data, R=0)._evaluation.changed(R=5000)
    assert "unfinished: 0 of 5,000 repeats" in export_panel(evaluation, form, None, False)["text"]
    next(None for _ in evaluation.work() if evaluation.scores())
    done = evaluation.validation.scores.repeats
    assert f"unfinished: {done} of 5,000" in export_panel(evaluation, form, None, False)["text"]
