import pandas as pd
import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from nbselect import NbselectError, compare
from tests.examples import CRAB_MODELS


@pytest.fixture
def shell(crabs):
    shell = InteractiveShell.instance(
        config=Config(HistoryManager={"enabled": False}), user_ns={"crabs": crabs}
    )
    shell.run_line_magic("load_ext", "nbselect")
    yield shell
    InteractiveShell.clear_instance()


def run(shell, line, cell):
    shell.run_cell_magic("compare", f"{line} --as mc", cell)
    return shell.user_ns["mc"]


def test_formulas_and_expressions(shell, crabs):
    cell = """
        # Four ideas
        power: nls("Oxygen ~ beta[Noise] * Mass^gamma", start={"beta": 3, "gamma": 0.5})
        sqrt: Oxygen ~ -1 + Noise:sqrt(Mass)  # surface area
        proportional: Oxygen ~ -1 + Noise:Mass
        linear: "Oxygen ~ Noise * Mass"
    """
    pd.testing.assert_frame_equal(
        run(shell, "crabs --K 10 --criterion BIC", cell).table,
        compare(CRAB_MODELS, crabs, K=10, criterion="BIC").table,
    )


def test_names_are_optional_and_own_functions_are_found(shell):
    shell.run_cell("def half(x): return x / 2")
    widget = run(
        shell,
        "crabs[:30] --K loo",
        "Oxygen ~ Noise:half(Mass)\nglm('Oxygen ~ Mass', 'gamma')\nplain (log): log(Oxygen) ~ Mass",
    )
    assert set(widget.table.index) == {"Oxygen ~ Noise:half(Mass)", "Oxygen ~ Mass", "plain (log)"}
    assert (widget.result.n, widget.K) == (30, "loo")


def test_a_search(shell):
    assert len(run(shell, "crabs", "all_subsets('Oxygen ~ Mass * Noise')").table) == 5


@pytest.mark.parametrize(
    ("line", "cell", "error", "message"),
    [
        ("crab", "Oxygen ~ Mass", NbselectError, "crab"),
        ("crabs", "a: Oxygen ~ Mass\na: Oxygen ~ 1", NbselectError, "Two lines"),
        ("crabs", "a: Oxygen Mass", NbselectError, "Cannot read"),
        ("crabs", "# nothing", NbselectError, "empty"),
        ("crabs --folds 3", "Oxygen ~ Mass", UsageError, "--folds"),
    ],
)
def test_refusals(line, cell, error, message, shell):
    with pytest.raises(error, match=message):
        run(shell, line, cell)
