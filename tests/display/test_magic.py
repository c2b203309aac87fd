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


def test_frequencies_and_exclusions(shell, crabs):
    shell.user_ns["counted"] = crabs.assign(times=2)
    cell = "a: Oxygen ~ 1\nb c: Oxygen ~ Mass\nd: Oxygen ~ Noise"
    widget = run(shell, 'counted --frequency times --excluded a --excluded "b c"', cell)
    assert (widget.result.n, list(widget.table.index)) == (68, ["d"])


def test_a_search(shell):
    assert len(run(shell, "crabs", "all_subsets('Oxygen ~ Mass * Noise')").table) == 5


@pytest.mark.parametrize(
    "name",
    ["Kleiber's", "log(mass)", "model #1", "C#", "a) first", 'the "best"', "ratio 1:2", "β = 0"],
)
def test_names_may_hold_any_punctuation(name, shell):
    cell = f"{name}: Oxygen ~ Noise:Mass  # it's: this\n{name} 2: lm('Oxygen ~ Noise:Mass + Noise')"
    assert set(run(shell, "crabs --R 0", cell).table.index) == {name, f"{name} 2"}


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ('"~: # odd": Oxygen ~ Mass', "~: # odd"),
        ("tight:Oxygen ~ Mass", "tight"),
        ("formulas[0:1][0]  # note: this", "Oxygen ~ Mass"),
        ("formulas[0] #note: this", "Oxygen ~ Mass"),
        ("I(Noise == 'ship') ~ Mass", "I(Noise == 'ship') ~ Mass"),
    ],
)
def test_which_colon_ends_a_name(line, name, shell):
    shell.user_ns["formulas"] = ["Oxygen ~ Mass"]
    assert list(run(shell, "crabs --R 0", line).table.index) == [name]


def test_a_quoted_formula_finds_the_notebooks_variables(shell):
    shell.user_ns["d"] = 2
    assert run(shell, "crabs --R 0", 'a: "Oxygen ~ poly(Mass, d)"').table["k"].tolist() == [4]


@pytest.mark.parametrize("option", ['--K "loo"', "--K 'loo'", '--K="loo"', "-K loo"])
def test_options_may_be_quoted(option, shell):
    line = f'crabs[crabs.Noise == "ship"] {option} --seed "3" --criterion "BIC"'
    widget = run(shell, line, "Oxygen ~ Mass")
    assert (widget.K, widget.seed, widget.criterion, widget.result.n) == ("loo", 3, "BIC", 17)


@pytest.mark.parametrize(
    ("line", "cell", "message"),
    [
        ("crab", "Oxygen ~ Mass", "Line 1: NameError: name 'crab'"),
        ("crabs[", "Oxygen ~ Mass", "Line 1: Cannot read"),
        ("crabs --R ten", "Oxygen ~ Mass", "Line 1: R must be a whole number"),
        ("crabs --groups Site", "Oxygen ~ Mass", "Line 1: The data has no column 'Site'"),
        ("crabs", "a: Oxygen ~ Mass\n\na: Oxygen ~ 1", "Lines 2 and 4 are both named 'a'"),
        ("crabs", "Oxygen ~ 1\na: Oxygen Mass", "Line 3, candidate 'a': Cannot read"),
        ("crabs", "a: lm('Oxygen ~ Mass", "Line 2, candidate 'a': .*unterminated string"),
        ("crabs", "\na: nls('Oxygen ~ b', strat={})", "Line 3, candidate 'a': .*'strat'"),
        ("crabs", "# a\na: Oxygen ~ 1\nb: Oxygen ~ mass", "Line 4, candidate 'b': .*'Mass'"),
        ("crabs", "a: Oxygen ~ Mass +", "Line 2, candidate 'a': .*ends too soon"),
        ("crabs", "a: 3", "Line 2, candidate 'a': .*not a candidate"),
        ("crabs", "a:", "Line 2, candidate 'a': A formula"),
        ("crabs", "a: Oxygen ~ 1\nb: Mass ~ 1", "Lines 2 and 3: "),
        ("crabs", "\nstepwise('Oxygen ~ mass')", "Line 3, candidate 'Oxygen ~ mass'"),
        ("crabs", "Oxygen ~ 1\nstepwise('Oxygen ~ Mass')", "Line 3, .*only candidate"),
        ("crabs", "# nothing", "Line 2: The cell is empty"),
    ],
)
def test_a_refusal_names_its_line(line, cell, message, shell):
    with pytest.raises(NbselectError, match=f"^{message}[^\n]*$"):
        run(shell, line, cell)


@pytest.mark.parametrize("line", ["crabs --folds 3", "crabs --K", "crabs --as 2x"])
def test_a_bad_option_takes_one_line(line, shell):
    with pytest.raises(UsageError, match=f"^Line 1: .*{line.split()[1]}[^\n]*$"):
        shell.run_cell_magic("compare", line, "Oxygen ~ Mass")


@pytest.mark.parametrize(
    ("cell", "rest"),
    [
        ("%%compare crabs\nOxygen ~ mass", []),
        ("import nbselect\nnbselect.lm('y')", ["  at line 2: nbselect.lm('y')"]),
        ("import nbselect\nlab = nbselect.BiasVariance()\nlab.n = 0", ["  at line 3: lab.n = 0"]),
    ],
)
def test_a_refusal_is_shown_without_the_librarys_frames(cell, rest, shell, capsys):
    error = shell.run_cell(cell).error_in_exec
    message, *others = capsys.readouterr().out.splitlines()
    assert message.endswith(str(error))
    assert others == rest
