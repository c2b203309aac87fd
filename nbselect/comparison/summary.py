"""One fit on one page, as text and as HTML."""

from dataclasses import dataclass
from html import escape
from textwrap import fill

import numpy as np
import pandas as pd

_WIDTH = 88
_MOST_ROWS = 60
_LEAST_P = 2e-16


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    title: str
    facts: dict[str, str]
    """By label, in the order in which they are shown."""
    tables: dict[str, pd.DataFrame]
    """By heading, and not rounded."""
    notes: list[str]

    def __repr__(self) -> str:
        width = max(map(len, self.facts)) + 2
        facts = [
            fill(text, _WIDTH, initial_indent=label.ljust(width), subsequent_indent=" " * width)
            for label, text in self.facts.items()
        ]
        tables = [
            f"{heading}\n{_formatted(table).to_string(max_rows=_MOST_ROWS)}"
            for heading, table in self.tables.items()
        ]
        notes = "\n".join(fill(note, _WIDTH, subsequent_indent="  ") for note in self.notes)
        return "\n\n".join(filter(None, [self.title, "\n".join(facts), *tables, notes]))

    def _repr_html_(self) -> str:
        # The classes keep MathJax from reading a name such as a$b as a formula.
        left = 'style="text-align: left"'
        facts = "".join(
            f"<tr><th {left}>{escape(label)}</th><td {left}>{escape(text)}</td></tr>"
            for label, text in self.facts.items()
        )
        tables = "".join(
            f"<p><strong>{escape(heading)}</strong></p>"
            + _formatted(table).to_html(border=0, max_rows=_MOST_ROWS)
            for heading, table in self.tables.items()
        )
        notes = "".join(f"<p><small>{escape(note)}</small></p>" for note in self.notes)
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><strong>{escape(self.title)}</strong></p>"
            f'<table style="margin-left: 0">{facts}</table>'
            + tables.replace("<table ", '<table style="margin-left: 0" ')
            + f"{notes}</div>"
        )


def number(value: float) -> str:
    if np.isnan(value):
        return ""
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def p_text(p: float) -> str:
    return "" if np.isnan(p) else f"< {_LEAST_P:g}" if p < _LEAST_P else f"{p:.2g}"


def _formatted(table: pd.DataFrame) -> pd.DataFrame:
    columns = {name: table[name].map(p_text if name == "p_value" else number) for name in table}
    return pd.DataFrame(columns).rename_axis([None] * table.index.nlevels)
