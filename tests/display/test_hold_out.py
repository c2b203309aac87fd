"""What cross-validation holds out, from `compare` to the words and the control in the page."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold

from nbselect import (
    ModelComparison,
    NbselectError,
    all_subsets,
    compare,
    estimator,
    glm,
    stepwise,
)
from tests.display.views import view
from tests.examples import fold_labels, public, simulated, sleepstudy

LINES = ["y ~ x", "y ~ x + g"]
NEW = "The CV scores are for new groups"
KNOWN = "The CV scores are for new rows of known groups"


def headline(result):
    return repr(result).splitlines()[0]


def choices(widget):
    return [(choice["value"], choice["label"]) for choice in widget._options["hold_out"]]


@pytest.fixture(scope="module")
def mixed():
    return {"line": "Reaction ~ Days", "mixed": "Reaction ~ Days + (1 | Subject)"}, sleepstudy()


@pytest.mark.parametrize(
    "candidates",
    [
        LINES,
        [glm("count ~ x", "poisson"), glm("count ~ x + g", "poisson")],
        ["y ~ x", estimator(RidgeCV(np.geomspace(0.1, 100, 30)), "y ~ x + z + g")],
        all_subsets("y ~ x + z + g"),
        stepwise("y ~ x + z + g + w", by="p"),
    ],
)
def test_changing_groups_gives_what_a_fresh_comparison_does(candidates):
    data = simulated()
    fresh = {g: compare(candidates, data, R=2, groups=g, strata="site") for g in ("site", False)}
    data["site"] = data["y"] = 0
    for before, after in (("site", False), (False, "site")):
        changed, wanted = fresh[before].replace(groups=after), fresh[after]
        pd.testing.assert_frame_equal(changed.table, wanted.table)
        pd.testing.assert_frame_equal(changed.tests, wanted.tests)
        for name in wanted:
            pd.testing.assert_frame_equal(changed[name].coefficients, wanted[name].coefficients)
        assert repr(changed) == repr(wanted)
    assert not fresh["site"].cv_repeats.equals(fresh[False].cv_repeats)


def test_groups_are_held_out_unasked_while_there_are_enough(mixed):
    result = compare(*mixed, R=1)
    assert NEW in headline(result)
    assert "p_value_clustered" not in result.tests
    assert "leave-one-group-out" in repr(result.replace(K="loo"))
    assert KNOWN in headline(result.replace(K=19))
    rows = result.replace(groups=False)
    assert KNOWN in headline(rows)
    alone = compare(["Reaction ~ Days"], mixed[1], R=1, loss=rows.loss)
    assert rows.table.cv["line"] == pytest.approx(alone.table.cv.iloc[0])
    assert "CV scores" not in headline(result.replace(R=0)) + headline(alone)


def test_supplied_folds_say_which_question_they_answer(mixed):
    by_row = fold_labels(180, R=1)[0]
    by_group = pd.factorize(mixed[1].Subject)[0] % 4
    assert NEW in headline(compare(*mixed, folds=by_group))
    assert NEW in headline(compare(*mixed, folds=GroupKFold(3)))
    assert KNOWN in headline(compare(*mixed, folds=by_row))
    both = compare(*mixed, folds=[by_row, by_group])
    assert "50% of held-out rows are from known groups" in headline(both)
    with pytest.raises(NbselectError, match="split the groups"):
        compare(["y ~ x + site"], simulated(), folds=fold_labels(80)).replace(groups="site")


def test_nested_and_crossed_groupings_each_have_their_question():
    widget = ModelComparison(["strength ~ 1 + (1 | batch/cask)"], public("lme4", "Pastes"), R=1)
    assert choices(widget) == [
        (None, "Automatic (batch)"),
        (False, "Rows"),
        ("batch", "batch"),
        ("batch:cask", "batch:cask"),
    ]
    unasked = widget.result.cv_repeats
    widget.groups = "batch"
    pd.testing.assert_frame_equal(widget.result.cv_repeats, unasked)
    widget.groups = "batch:cask"
    assert headline(widget.result).endswith(f"{NEW} (batch:cask), given known ones (batch).")
    model = "diameter ~ 1 + (1 | plate) + (1 | sample)"
    crossed = compare([model], public("lme4", "Penicillin"), R=1)
    assert headline(crossed).endswith(f"{KNOWN} (sample and plate).")
    fresh = compare([model], public("lme4", "Penicillin"), R=1, groups="plate")
    assert repr(crossed.replace(groups="plate")) == repr(fresh)


def test_a_combination_of_columns_can_be_held_out():
    data = simulated().assign(half=lambda d: d.site % 2)
    data["cell"] = data.g + data.half.astype(str)
    combined, spelled = (
        compare(["y ~ x + g + half"], data, R=2, groups=name) for name in ("g:half", "cell")
    )
    pd.testing.assert_frame_equal(combined.table, spelled.table)


def test_a_change_that_would_need_other_rows_or_terms_is_refused():
    data = simulated()[["y", "x", "g", "site"]]
    gappy = data.assign(site=data.site.where(data.index > 2))
    for result, groups, reason in [
        (compare(LINES, data, R=1), "site", "did not read"),
        (compare(LINES, data, R=1), True, "or be False"),
        (compare(["y ~ ."], data, R=1, groups="site"), False, "'.' stands for"),
        (compare(LINES, gappy, R=1, groups="site"), False, "for want of site"),
        (compare(LINES, data, folds=GroupKFold(4), groups="site"), None, "splitter"),
    ]:
        with pytest.raises(NbselectError, match=reason):
            result.replace(groups=groups)


def test_the_control_appears_only_when_there_is_a_choice():
    data = simulated()
    assert choices(ModelComparison(LINES, data, R=1)) == []
    assert choices(ModelComparison(LINES, data, folds=data.site % 4, groups="site")) == []
    widget = ModelComparison(LINES, data, R=1, groups="site")
    widget.set_state({"groups": False, "K": 30})
    assert choices(widget) == [(False, "Rows"), ("site", "site")]
    assert "groups=False" in view(widget.result, "export", form="python")["text"]
    with pytest.raises(NbselectError, match="number of groups, 20"):
        widget.groups = "site"
    widget.set_state({"groups": "site", "K": 20})
    assert widget._options["most_folds"] == 20
    assert view(widget.result, "model")["clustered"]


@pytest.mark.parametrize("nodes", [0, 101, 2.5, True, "many"])
def test_quadrature_is_checked(nodes):
    with pytest.raises(NbselectError, match="quadrature must be a whole number from 1 to 100"):
        compare(LINES, simulated(), quadrature=nodes)


def test_quadrature_is_exported():
    result = compare(LINES, simulated(), R=1, quadrature=7)
    assert "quadrature=7" in view(result, "export", form="python")["text"]
