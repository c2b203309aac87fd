"""The comparison as text: HTML, Markdown, LaTeX, CSV and plain. Users' words stay words."""

import html
import math
import re
from dataclasses import dataclass, field

import pandas as pd

from nbselect.display import wording
from nbselect.errors import quiet
from nbselect.evaluation import Evaluation

_GENERATED_ROWS = 50
_LATEX = {
    **{special: f"\\{special}" for special in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
    },
    **{"Δ": r"$\Delta$", "·": r"$\cdot$", "×": r"$\times$", "²": r"$^2$"},
}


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
            for row, share in zip(rows, shares, strict=True):
                row[self.header.index(heading)] += _bar(share)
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
        def number(text: str) -> str:
            return f"${text}$".replace("inf", r"\infty") if text else ""

        body = [
            " & ".join([_latex(name), *map(number, rest)]) + r" \\" for name, *rest in self.rows
        ]
        notes = [rf"\par\smallskip{{\footnotesize {_latex(line)}}}" for line in self.below]
        lines = [
            *(r"\begin{table}", r"\centering", rf"\caption{{{_latex(' '.join(self.above))}}}"),
            rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
            *(
                r"\toprule",
                " & ".join(map(_latex, self.header)) + r" \\",
                r"\midrule",
                *body,
                r"\bottomrule",
            ),
            *(r"\end{tabular}", *notes, r"\end{table}"),
        ]
        return "\n".join(lines) + "\n"

    def text(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
            for row in (self.header, *self.rows)
        ]
        return "\n".join([*self.above, "", *lines, "", *self.below]).rstrip()


@quiet
def render(evaluation: Evaluation, form: str, most_rows: int | None = None) -> str:
    if form != "csv":
        return str(getattr(sheet(evaluation, most_rows), form)())
    table = evaluation.table(most_rows)
    table.index = table.index.map(_csv)
    return table.assign(note=table["note"].map(_csv)).to_csv(lineterminator="\n")


def sheet(evaluation: Evaluation, most_rows: int | None = None) -> Sheet:
    table = evaluation.table(_GENERATED_ROWS if evaluation.study.pool.generated else most_rows)
    scores, criterion = evaluation.scores(), evaluation.settings.criterion
    columns = {
        "k": ("k", 0),
        "logLik": ("loglik", 2),
        criterion: (criterion, 2),
        f"Δ{criterion}": ("delta", 2),
        "Weight": ("weight", 3),
        "Cum. weight": ("cum_weight", 3),
    }
    places: dict[str, tuple[str, int | None]] = dict(columns)
    if scores:
        decimals = wording.cv_decimals(scores.values())
        places |= {
            "CV": ("cv", decimals),
            "ΔCV": ("cv_delta", decimals),
            "SE": ("cv_delta_se", decimals),
        }
    cells = [[number(value, decimals) for value in table[key]] for key, decimals in places.values()]
    below = [*evaluation.notes(), *_by_note(table["note"])]
    if len(table) < (count := int(evaluation.ranking.active.sum())):
        below.insert(0, f"The first {len(table):,} of {count:,} models are shown.")
    if evaluation.validation and not evaluation.finished:
        below.insert(
            0,
            f"Cross-validation had done only {evaluation.validation.scores.repeats} of its "
            "repeats.",
        )
    generated = evaluation.folds and evaluation.folds.repeats > 1 and not evaluation.study.supplied
    seed = f", seed {evaluation.settings.seed}" if generated else ""
    above = ["".join(wording.headline(evaluation, scores)), f"{wording.context(evaluation)}{seed}."]
    return Sheet(
        ["Model", *places],
        [list(row) for row in zip(table.index, *cells, strict=True)],
        above,
        below,
        {"Weight": table["weight"].tolist()},
    )


def number(value: float, decimals: int | None) -> str:
    if math.isnan(value):
        return ""
    return (
        f"{value:.3e}"
        if decimals is None or 1e9 <= abs(value) < math.inf
        else f"{value:z.{decimals}f}"
    )


def _by_note(notes: "pd.Series[str]") -> list[str]:
    names: dict[str, list[str]] = {}
    for name, note in notes[notes != ""].items():
        names.setdefault(note, []).append(str(name))
    return [f"{'; '.join(models)}: {note}" for note, models in names.items()]


def _html(text: str) -> str:
    # A dollar in an element of its own cannot open a formula in Jupyter.
    return html.escape(text).replace("$", "<span>$</span>")


def _bar(share: float) -> str:
    """In styles that Jupyter's sanitiser keeps, and colours that suit light and dark pages."""
    if math.isnan(share):
        return ""
    track = "display:inline-block;width:60px;margin-left:8px;background-color:rgba(128,128,128,0.2)"
    fill = f"display:block;width:{60 * share:.1f}px;height:8px;background-color:#3a87c8"
    return f'<span style="{track}"><span style="{fill}"></span></span>'


def _markdown(text: str) -> str:
    if re.fullmatch(r"-?[\d.]+(e[-+]\d+)?", text):
        return text
    escaped = re.sub(r"([\\`*_\[\]|~$#])", r"\\\1", " ".join(text.split()))
    return re.sub(r"^(\d*)([-+.)])(?=\s)", r"\1\\\2", html.escape(escaped, quote=False))


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))


def _csv(text: str) -> str:
    """A leading quote stops a spreadsheet from running the cell as a formula."""
    return (
        f"'{text}"
        if text.lstrip().startswith(("=", "+", "-", "@")) or text[:1] in ("\t", "\r")
        else text
    )
