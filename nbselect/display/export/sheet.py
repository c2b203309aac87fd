"""A formatted table as HTML, Markdown, LaTeX and plain text. Users' words stay words."""

import html
import math
import re
from dataclasses import dataclass, field

from nbselect.display.export import latex


@dataclass(frozen=True)
class Sheet:
    """A formatted table, with the sentences above and below it."""

    header: list[str]
    rows: list[list[str]]
    above: list[str]
    below: list[str]
    bars: dict[int, list[float]] = field(default_factory=dict)
    """By column, each row's share from 0 to 1, which HTML draws beside the number."""
    caption: str = ""

    @property
    def _opening(self) -> list[str]:
        return [*self.above, self.caption] if self.caption else self.above

    def html(self) -> str:
        def line(cells: list[str], first: str, rest: str) -> str:
            right = "".join(
                f'<{rest} style="text-align:right;white-space:nowrap">{cell}</{rest[:2]}>'
                for cell in cells[1:]
            )
            return f'<tr><{first} style="text-align:left">{cells[0]}</th>{right}</tr>'

        rows = [list(map(_html, row)) for row in self.rows]
        for at, shares in self.bars.items():
            for row, share in zip(rows, shares, strict=True):
                row[at] = _bar(share) + row[at]
        head = line(list(map(_html, self.header)), 'th scope="col"', 'th scope="col"')
        body = "\n".join(line(row, 'th scope="row"', "td") for row in rows)
        above, below = (
            "".join(f"<p>{_html(line)}</p>\n" for line in lines)
            for lines in (self.above, self.below)
        )
        caption = self.caption and (
            f'<caption style="caption-side:top;text-align:left">{_html(self.caption)}</caption>\n'
        )
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">\n{above}'
            f'<table style="font-variant-numeric:tabular-nums">\n{caption}'
            f"<thead>{head}</thead>\n<tbody>\n{body}\n</tbody>\n</table>\n{below}</div>"
        )

    def markdown(self) -> str:
        rule = "|:--|" + "--:|" * (len(self.header) - 1)
        head, *body = (
            f"| {' | '.join(map(_markdown, row))} |" for row in (self.header, *self.rows)
        )
        table = "\n".join([head, rule, *body])
        return (
            "\n\n".join([*map(_markdown, self._opening), table, *map(_markdown, self.below)]) + "\n"
        )

    def latex(self) -> str:
        return latex.table(self.header, self.rows, " ".join(self._opening), self.below)

    def text(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
            for row in (self.header, *self.rows)
        ]
        return "\n".join([*self.above, "", *lines, "", *self.below]).rstrip()


def number(value: float, decimals: int | None) -> str:
    if math.isnan(value):
        return ""
    return (
        f"{value:.3e}"
        if decimals is None or 1e9 <= abs(value) < math.inf
        else f"{value:z.{decimals}f}"
    )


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
    if re.fullmatch(r"-?[\d.]+(e[-+]\d+)?|\+", text):
        return text
    escaped = re.sub(r"([\\`*_\[\]|~$#])", r"\\\1", " ".join(text.split()))
    return re.sub(r"^(\d*)([-+.)])(?=\s)", r"\1\\\2", html.escape(escaped, quote=False))
