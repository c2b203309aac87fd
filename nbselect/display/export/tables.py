"""The comparison as a table: for the notebook, for a paper, or as CSV."""

import io
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Ints
from nbselect._utils.errors import NbselectError, quiet
from nbselect._utils.phrases import counted, listing
from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.selection_table import Column, SelectionTable, leading
from nbselect.display import wording
from nbselect.display.export.headings import formatted, key_to
from nbselect.display.export.prose import without_code
from nbselect.display.export.sheet import Sheet
from nbselect.display.verdict import Verdict
from nbselect.inference.averaging.layout import check_one_meaning


@quiet
def render(evaluation: Evaluation, form: str, order: Ints | None = None) -> str:
    """For a paper. `order` gives the models to show, by their index in the set."""
    if form != "csv":
        return str(getattr(paper_sheet(evaluation, order), form)())
    table = _table(evaluation, order)
    # A file of rows has no other place for what holds of the whole table.
    notes = table["note"].to_numpy(dtype=object, copy=True)
    if unfinished := _unfinished(evaluation):
        notes = np.array([f"{note} {unfinished}".strip() for note in notes], dtype=object)
    notes[0] = " ".join([notes[0], *_left_out(evaluation, len(table))]).strip()
    table.index = table.index.map(_csv)
    return table.assign(note=list(map(_csv, notes))).to_csv(lineterminator="\n")


def save(text: str, target: object) -> None:
    if isinstance(target, str | os.PathLike):
        Path(target).expanduser().write_text(text, encoding="utf-8", newline="")
    elif isinstance(target, io.RawIOBase | io.BufferedIOBase):
        target.write(text.encode())
    elif hasattr(target, "write"):
        target.write(text)
    else:
        raise NbselectError(f"Give a path or an open file to write to, not {target!r}.")


@quiet
def sheet(
    evaluation: Evaluation, order: Ints | None = None, top: object = None, asked: object = None
) -> Sheet:
    """With the verdict and the advice. Without pandas, as each change in a widget makes one."""
    table, columns = _chosen(evaluation, order, top, asked)
    below = [
        *filter(None, [_unfinished(evaluation)]),
        *_left_out(evaluation, len(table.names)),
        *evaluation.notes(),
        *_by_note(table.names, table.plain["note"].tolist()),
    ]
    shuffled = evaluation.folds and evaluation.folds.repeats > 1 and not evaluation.supplied
    seed = f", seed {evaluation.settings.seed}" if shuffled else ""
    headline = "".join(Verdict(evaluation, evaluation.scores()).sentences())
    above = [headline, f"{wording.context(evaluation)}{seed}."]
    return _laid_out(evaluation, table.names, columns, above, below)


@quiet
def paper_sheet(
    evaluation: Evaluation, order: Ints | None = None, top: object = None, asked: object = None
) -> Sheet:
    """With a caption, a key and the facts that a reader needs, but no verdict or advice."""
    table, columns = _chosen(evaluation, order, top, asked)
    names = table.names
    sources = {column.source for column in columns}
    if evaluation.candidate_set.is_search and {"coefficients", "terms"} & set(
        np.ravel(np.array(asked))
    ):
        # The columns say what each model holds.
        names = [str(rank) for rank in range(1, len(names) + 1)]
    has_cv = any(column.source == "table" and column.name.startswith("cv") for column in columns)
    remarks = [without_code(note, "Close only") for note in table.plain["note"].tolist()]
    subjects = [f"Model {name}" for name in names] if names is not table.names else names
    below = [
        key_to(evaluation, columns),
        _unfinished(evaluation),
        *_left_out(evaluation, len(names)),
        _scales_differ(evaluation) if "coefficient" in sources else None,
        *map(without_code, evaluation.facts(of_cv=has_cv)),
        *_by_note(subjects, remarks),
    ]
    laid_out = _laid_out(evaluation, names, columns, [], list(filter(None, below)))
    return replace(laid_out, caption=_caption(evaluation))


def _chosen(
    evaluation: Evaluation, order: Ints | None, top: object, asked: object
) -> tuple[SelectionTable, list[Column]]:
    scores = evaluation.scores()
    order = evaluation.order(scores) if order is None else order
    table = SelectionTable(evaluation, leading(evaluation, order, top))
    if asked is None:
        smooths = [] if np.isnan(table.plain["edf"]).all() else ["edf"]
        asked = ["k", *smooths, "loglik", evaluation.settings.criterion, "delta", "weight"]
        asked += ["cum_weight", *(["cv", "cv_delta", "cv_delta_se"] if scores else [])]
    # Notes go below the table.
    columns = [c for c in table.columns(asked) if (c.source, c.name) != ("table", "note")]
    return table, columns


def _laid_out(
    evaluation: Evaluation,
    names: list[str],
    columns: list[Column],
    above: list[str],
    below: list[str],
) -> Sheet:
    headed = formatted(evaluation, columns)
    rows = [list(row) for row in zip(names, *(cells for _, cells in headed), strict=True)]
    bars = {
        at: column.values.tolist()
        for at, column in enumerate(columns, 1)
        if (column.source, column.name) == ("table", "weight")
    }
    return Sheet(["Model", *(heading for heading, _ in headed)], rows, above, below, bars)


def _caption(evaluation: Evaluation) -> str:
    ranking, subset = evaluation.ranking, evaluation.subset
    order = ranking.criterion.name if ranking.best is not None else "cross-validation"
    ranked = f", ranked by {order}" if ranking.best is not None or evaluation.scores() else ""
    scope = f" Weights are among {subset.description}." if subset else ""
    return f"Models of {evaluation.response.text} (n = {evaluation.n:,}){ranked}.{scope}"


def _scales_differ(evaluation: Evaluation) -> str | None:
    candidate_set = evaluation.candidate_set
    shown = evaluation.ranking.active & np.isfinite(candidate_set.loglik)
    try:
        check_one_meaning(candidate_set, np.flatnonzero(shown))
    except NbselectError:
        return "Each coefficient is on its own model's scale, and these differ."
    return None


def _table(evaluation: Evaluation, order: Ints | None) -> pd.DataFrame:
    if order is None:
        return evaluation.table()
    names = pd.Index(evaluation.candidate_set.names(order), name="model")
    return pd.DataFrame(evaluation.columns(order, evaluation.scores()), names)


def _unfinished(evaluation: Evaluation) -> str | None:
    if evaluation.validation is None or evaluation.finished:
        return None
    repeats = counted(evaluation.validation.folds.repeats, "repeat")
    return (
        f"Cross-validation is unfinished: {evaluation.validation.scores.repeats} of {repeats} done."
    )


def _left_out(evaluation: Evaluation, shown: int) -> list[str]:
    sentences = []
    if shown < (count := int(evaluation.ranking.active.sum())):
        sentences.append(f"The first {shown:,} of {count:,} models are shown.")
    if excluded := evaluation.settings.excluded:
        sentences.append(f"Excluded from the comparison: {listing(excluded, most=20)}.")
    return sentences


def _by_note(models: list[str], notes: list[str]) -> list[str]:
    names: dict[str, list[str]] = {}
    for name, note in zip(models, notes, strict=True):
        if note:
            names.setdefault(note, []).append(name)
    return [f"{'; '.join(models)}: {note}" for note, models in names.items()]


def _csv(text: str) -> str:
    """A leading quote stops a spreadsheet from running the cell as a formula."""
    return (
        f"'{text}"
        if text.lstrip().startswith(("=", "+", "-", "@")) or text[:1] in ("\t", "\r")
        else text
    )
