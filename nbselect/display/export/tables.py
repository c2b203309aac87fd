"""The comparison as text: HTML, Markdown, LaTeX, CSV and plain. Users' words stay words."""

import html
import io
import math
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Ints
from nbselect._utils.errors import NbselectError, quiet
from nbselect._utils.phrases import counted, listing
from nbselect.comparison.evaluation import Evaluation, Score
from nbselect.display import wording
from nbselect.display.export import latex
from nbselect.display.layout import layout_of
from nbselect.display.verdict import Verdict


@dataclass(frozen=True)
class Sheet:
    """A formatted table, with the sentences above and below it."""

    header: list[str]
    rows: list[list[str]]
    above: list[str]
    below: list[str]
    bars: dict[str, list[float]] = field(default_factory=dict)
    """By heading, each row's share from 0 to 1, which HTML draws beside the number."""

    def html(self) -> str:
        def line(cells: list[str], first: str, rest: str) -> str:
            right = "".join(
                f'<{rest} style="text-align:right;white-space:nowrap">{cell}</{rest[:2]}>'
                for cell in cells[1:]
            )
            return f'<tr><{first} style="text-align:left">{cells[0]}</th>{right}</tr>'

        rows = [list(map(_html, row)) for row in self.rows]
        for heading, shares in self.bars.items():
            at = self.header.index(heading)
            for row, share in zip(rows, shares, strict=True):
                row[at] = _bar(share) + row[at]
        head = line(list(map(_html, self.header)), 'th scope="col"', 'th scope="col"')
        body = "\n".join(line(row, 'th scope="row"', "td") for row in rows)
        above, below = (
            "".join(f"<p>{_html(line)}</p>\n" for line in lines)
            for lines in (self.above, self.below)
        )
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">\n{above}'
            f'<table style="font-variant-numeric:tabular-nums">\n<thead>{head}</thead>\n'
            f"<tbody>\n{body}\n</tbody>\n</table>\n{below}</div>"
        )

    def markdown(self) -> str:
        rule = "|:--|" + "--:|" * (len(self.header) - 1)
        head, *body = (
            f"| {' | '.join(map(_markdown, row))} |" for row in (self.header, *self.rows)
        )
        table = "\n".join([head, rule, *body])
        return "\n\n".join([*map(_markdown, self.above), table, *map(_markdown, self.below)]) + "\n"

    def latex(self) -> str:
        return latex.table(self.header, self.rows, " ".join(self.above), self.below)

    def text(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
            for row in (self.header, *self.rows)
        ]
        return "\n".join([*self.above, "", *lines, "", *self.below]).rstrip()


@quiet
def render(evaluation: Evaluation, form: str, order: Ints | None = None) -> str:
    """`order` gives the models to show, by their index in the set."""
    if form != "csv":
        return str(getattr(sheet(evaluation, order), form)())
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


def sheet(evaluation: Evaluation, order: Ints | None = None) -> Sheet:
    """Without pandas, which would take longer than the statistics: each change makes one."""
    scores = evaluation.scores()
    order = evaluation.order(scores) if order is None else order
    order = order[: layout_of(evaluation.candidate_set).static_rows]
    names = list(evaluation.candidate_set.names(order))
    columns = {key: values.tolist() for key, values in evaluation.columns(order, scores).items()}
    columns["edf"] = evaluation.effective_df(order).tolist()
    formats = _formats(evaluation.settings.criterion, scores)
    if all(map(math.isnan, columns["edf"])):
        del formats["Smooth edf"]
    cells = [[number(value, places) for value in columns[key]] for key, places in formats.values()]
    below = [
        *filter(None, [_unfinished(evaluation)]),
        *_left_out(evaluation, len(order)),
        *evaluation.notes(),
        *_by_note(names, columns["note"]),
    ]
    shuffled = evaluation.folds and evaluation.folds.repeats > 1 and not evaluation.supplied
    seed = f", seed {evaluation.settings.seed}" if shuffled else ""
    headline = "".join(Verdict(evaluation, scores).sentences())
    above = [headline, f"{wording.context(evaluation)}{seed}."]
    rows = [list(row) for row in zip(names, *cells, strict=True)]
    return Sheet(["Model", *formats], rows, above, below, {"Weight": columns["weight"]})


def _formats(criterion: str, scores: dict[int, Score]) -> dict[str, tuple[str, int | None]]:
    """By heading, the table's column and its decimals."""
    formats: dict[str, tuple[str, int | None]] = {
        "k": ("k", 0),
        "Smooth edf": ("edf", 1),
        "logLik": ("loglik", 2),
        criterion: (criterion, 2),
        f"Δ{criterion}": ("delta", 2),
        "Weight": ("weight", 3),
        "Cum. weight": ("cum_weight", 3),
    }
    if scores:
        decimals = wording.cv_decimals(scores.values())
        formats["CV"] = ("cv", decimals)
        formats["ΔCV"] = ("cv_delta", decimals)
        formats["SE"] = ("cv_delta_se", decimals)
    return formats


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


def number(value: float, decimals: int | None) -> str:
    if math.isnan(value):
        return ""
    return (
        f"{value:.3e}"
        if decimals is None or 1e9 <= abs(value) < math.inf
        else f"{value:z.{decimals}f}"
    )


def _by_note(models: list[str], notes: list[str]) -> list[str]:
    names: dict[str, list[str]] = {}
    for name, note in zip(models, notes, strict=True):
        if note:
            names.setdefault(note, []).append(name)
    return [f"{'; '.join(models)}: {note}" for note, models in names.items()]


def _html(text: str) -> str:
    # A dollar in an element of its own cannot open a formula in Jupyter.
    return html.escape(text).replace("$", "<span>$</span>")


def _bar(share: float) -> str:
    """In styles that Jupyter's sanitiser keeps, and colours that suit light and dark pages."""
    if math.isnan(share):
        return ""
    track = "display:inline-block;width:60px;margin:0 8px;background-color:rgba(128,128,128,0.2)"
    fill = f"display:block;width:{60 * share:.1f}px;height:8px;background-color:#3a87c8"
    return f'<span style="{track}"><span style="{fill}"></span></span>'


def _markdown(text: str) -> str:
    if re.fullmatch(r"-?[\d.]+(e[-+]\d+)?", text):
        return text
    escaped = re.sub(r"([\\`*_\[\]|~$#])", r"\\\1", " ".join(text.split()))
    return re.sub(r"^(\d*)([-+.)])(?=\s)", r"\1\\\2", html.escape(escaped, quote=False))


def _csv(text: str) -> str:
    """A leading quote stops a spreadsheet from running the cell as a formula."""
    return (
        f"'{text}"
        if text.lstrip().startswith(("=", "+", "-", "@")) or text[:1] in ("\t", "\r")
        else text
    )
