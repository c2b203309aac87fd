"""The LaTeX is compiled, and must stay inside the page."""

import re
import shutil
import subprocess

import pytest

from nbselect import all_subsets, compare
from tests.examples import CRAB_MODELS, crabs, noise, simulated

HAS_LATEX = shutil.which("pdflatex") and subprocess.getoutput("kpsewhich booktabs.sty")
pytestmark = pytest.mark.skipif(not HAS_LATEX, reason="needs pdflatex and the booktabs package")

NAMES = [
    "β = 0",
    "μ ≤ Σx² ± √σ₁ − 1",
    r"a_b & 5% \x $y$ #{^~",
    '[1] *"`<|>--',
    "Größe «ąð» 20°",
    "модель 模型 🙂",
    "W" * 120,
    "y ~ " + ":".join(["long_name"] * 30),
]
TABLES = {
    "short": lambda: compare({"a": "y ~ x", "b": "y ~ z", "c": "y ~ g"}, simulated()),
    "crabs": lambda: compare(CRAB_MODELS, crabs()),
    "names": lambda: compare(dict.fromkeys(NAMES, "y ~ x"), simulated()).replace(excluded=NAMES[0]),
    "search": lambda: compare(
        all_subsets("y ~ ."),
        noise(60, 12).add_prefix("predictor_").rename(columns={"predictor_y": "y"}),
        R=2,
    ),
    "large numbers": lambda: compare(
        ["y ~ 1", "y ~ x0", "y ~ I(x0 + y0)"],
        noise(50_000, 1).assign(y0=lambda d: d.y * 0.999) * 1e6,
        R=1,
    ),
    "many": lambda: compare(
        {f"model number {i} of many": "y ~ x" for i in range(70)}, simulated(5), R=0
    ),
}


def compiled(source, folder, size):
    document = rf"\documentclass[{size}]{{article}}\usepackage{{booktabs}}\begin{{document}}"
    (folder / "table.tex").write_text(f"{document}\n{source}\\end{{document}}\n", "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "table.tex"]
    process = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert process.returncode == 0, process.stdout
    return (folder / "table.log").read_text(errors="replace")


@pytest.mark.parametrize(
    ("table", "wide"), [*((name, False) for name in TABLES), ("crabs", True), ("search", True)]
)
def test_it_compiles_and_fits(table, wide, tmp_path):
    columns = ["coefficients", "terms", "r2", "sigma", "delta"] if wide else None
    source = TABLES[table]().to_latex(columns=columns)
    for size in ("10pt", "11pt", "12pt"):
        log = compiled(source, tmp_path, size)
        assert re.findall("Overfull.*|Float too large.*|Missing character.*", log) == []
