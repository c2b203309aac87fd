"""A table as LaTeX that needs only booktabs, and stays inside the page of a standard class."""

import math
import re
import textwrap
import unicodedata
from dataclasses import dataclass
from itertools import groupby

# The least that article's 10, 11 and 12 pt options give at \footnotesize, in ems and lines.
_LINE_WIDTH = 38.5
_PAGE_LINES = 42
_COLUMN_GAP = 0.6
_LONGEST_WORD = 16
_LONGEST_PARAGRAPH = 1000  # Characters: a note may name hundreds of models.
# LaTeX can hold back 52 floats, some of which may be the document's own.
_MOST_WAITING_FLOATS = 20

_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi o pi rho "
    "varsigma sigma tau upsilon varphi chi psi omega"
)
_CAPITAL_GREEK = (
    "A B Gamma Delta E Z H Theta I K Lambda M N Xi O Pi P S Sigma T Upsilon Phi X Psi Omega"
)
_SIGNS = "sim cdot times pm le ge ne approx equiv propto infty surd sum partial in ell phi epsilon"
_MATH = {
    character: rf"\{name}" if len(name) > 1 else rf"\mathrm{{{name}}}"
    for characters, names in (
        (map(chr, range(0x3B1, 0x3CA)), _GREEK),
        (map(chr, range(0x391, 0x3AA)), _CAPITAL_GREEK),
        ("~·×±≤≥≠≈≡∝∞√∑∂∈ℓϕϵ", _SIGNS),
    )
    for character, name in zip(characters, names.split(), strict=True)
} | {"−": "-", "\N{INCREMENT}": r"\Delta", "\N{MICRO SIGN}": r"\mu", "\N{PRIME}": "'"}
_TEXT = {
    **{special: f"\\{special}" for special in "&%$#_{}"},
    # After a line break these would be read as its options.
    **{option: f"{{{option}}}" for option in "[]*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    # The default font encoding lacks these.
    **{c: rf"{{\fontencoding{{T1}}\selectfont {c}}}" for c in "«»ÐÞðþĄąĐđĘęĮįŊŋŲųǪǫ˛‚„‹›"},  # noqa: RUF001
}
_OTHER_SCRIPTS = (
    r"% A character that neither the engine nor the preamble knows is printed as its code point."
    "\n"
    r"\providecommand{\charorcode}[2]{\ifdefined\Umathchar#1\else"
    r"\ifcsname u8:\detokenize{#1}\endcsname#1\else[U+#2]\fi\fi}"
)


@dataclass(frozen=True)
class _Piece:
    """A row or a note, which a page break may not divide."""

    source: str
    lines: int
    headings: tuple[str, ...] = ()
    """Of the tabular that a row belongs in; a note has none."""


def table(header: list[str], rows: list[list[str]], caption: str, notes: list[str]) -> str:
    """One float, or as many as the rows need."""
    pieces = [piece for columns in _blocks(header, rows) for piece in _rows(header, rows, columns)]
    notes = [part for note in notes for part in textwrap.wrap(note, _LONGEST_PARAGRAPH)]
    pieces += [_Piece(rf"\par\smallskip {escaped(note)}", _lines(note) + 1) for note in notes]
    floats = []
    # The caption is in larger type.
    for index, page in enumerate(_pages(pieces, 2 * _lines(caption))):
        title = (
            r"Table~\thetable{} (continued)\par"
            if index
            else rf"\caption[Comparison of models]{{{escaped(caption)}}}"
        ) * bool(caption)
        flush = [r"\clearpage"] if index and index % _MOST_WAITING_FLOATS == 0 else []
        floats += [
            *flush,
            r"\begin{table}[htbp]",
            *filter(None, [title]),
            *_body(page),
            r"\end{table}",
        ]
    source = "\n".join(floats) + "\n"
    macros = f"{_OTHER_SCRIPTS}\n" if r"\charorcode" in source else ""
    return f"% Needs \\usepackage{{booktabs}}\n{macros}{source}"


def _blocks(header: list[str], rows: list[list[str]]) -> list[dict[int, float]]:
    """The columns of numbers with their widths, in as many tabulars as it takes."""
    widths = {
        column: _COLUMN_GAP
        + max(map(_width, [*header[column].split(), *(_shown(row[column]) for row in rows)]))
        for column in range(1, len(header))
    }
    if _width(header[0]) + sum(widths.values()) <= _LINE_WIDTH:
        return [widths]
    blocks: list[dict[int, float]] = [{}]
    for column, width in widths.items():
        if sum(blocks[-1].values()) + width > 0.8 * _LINE_WIDTH:
            blocks.append({})
        blocks[-1][column] = width
    return blocks


def _rows(header: list[str], rows: list[list[str]], columns: dict[int, float]) -> list[_Piece]:
    """Names that do not fit beside their numbers stand on a line above them."""
    headings = (header[0], *(header[column] for column in columns))
    beside = max(_width(row[0]) for row in rows) + sum(columns.values()) <= _LINE_WIDTH
    pieces = []
    for row in rows:
        name = escaped(row[0])
        lines = 1
        if not beside:
            box = rf"\parbox[t]{{\linewidth}}{{\raggedright {name}\strut}}"
            name = rf"\rlap{{{box}}} \\" + "\n"
            lines += _lines(row[0])
        cells = [name, *(_number(row[column]) for column in columns)]
        pieces.append(_Piece(" & ".join(cells) + r" \\", lines, headings))
    return pieces


def _pages(pieces: list[_Piece], used: int) -> list[list[_Piece]]:
    pages: list[list[_Piece]] = [[]]
    heading_lines = 4
    for piece in pieces:
        if not pages[-1] or piece.headings not in ((), pages[-1][-1].headings):
            used += heading_lines
        if pages[-1] and used + piece.lines > _PAGE_LINES:
            pages.append([])
            used = heading_lines + 1
        pages[-1].append(piece)
        used += piece.lines
    return pages


def _body(page: list[_Piece]) -> list[str]:
    lines = [rf"\footnotesize\raggedright\setlength{{\tabcolsep}}{{{_COLUMN_GAP / 2}em}}"]
    for headings, pieces in groupby(page, lambda piece: piece.headings):
        sources = [piece.source for piece in pieces]
        if not headings:
            lines += sources
            continue
        columns = rf"@{{\extracolsep{{\fill}}}}l{'r' * (len(headings) - 1)}@{{}}"
        lines += [
            rf"\smallskip\begin{{tabular*}}{{\linewidth}}{{{columns}}}",
            r"\toprule",
            " & ".join(map(_heading, headings)) + r" \\",
            r"\midrule",
            *sources,
            r"\bottomrule",
            r"\end{tabular*}\par",
        ]
    return lines


def _heading(text: str) -> str:
    stacked = r"\\".join(map(escaped, text.split()))
    return (
        rf"\begin{{tabular}}[b]{{@{{}}r@{{}}}}{stacked}\end{{tabular}}" if " " in text else stacked
    )


def _number(text: str) -> str:
    if text == "NA":
        return text
    digits, _, exponent = text.partition("e")
    power = rf"{{\times}}10^{{{int(exponent)}}}" if exponent else ""
    return f"${digits}{power}$".replace("inf", r"\infty") if text else ""


def _shown(number: str) -> str:
    """Characters as wide as those that `_number` sets."""
    return number.replace("-", "−").replace("e", "×")


def escaped(text: str) -> str:
    """Text that prints as it reads, with places to break its long words."""
    words = unicodedata.normalize("NFC", text).split()
    source = " ".join(r"\allowbreak{}".join(map(_spelled, _fragments(word))) for word in words)
    return re.sub(r"-(?=-)", "-{}", source)


def _fragments(word: str) -> list[str]:
    fragments = [""]
    for character in word:
        if _width(fragments[-1]) > _LONGEST_WORD:
            fragments.append("")
        fragments[-1] += character
    return fragments


def _spelled(word: str) -> str:
    return "".join(map(_character, word))


def _character(character: str) -> str:
    if character in _TEXT:
        return _TEXT[character]
    if character in _MATH:
        return f"${_MATH[character]}$"
    if not character.isprintable():
        return ""
    if ord(character) < 0x100:
        return character
    position = {"<super>": "^", "<sub>": "_"}.get(
        unicodedata.decomposition(character).split(" ")[0]
    )
    if position:
        return (
            rf"${position}{{\mbox{{\tiny {_spelled(unicodedata.normalize('NFKC', character))}}}}}$"
        )
    return rf"\charorcode{{{character}}}{{{ord(character):04X}}}"


def _width(text: str) -> float:
    """In ems, erring on the wide side for Computer Modern and Times."""

    def width(character: str) -> float:
        if character in " .,:;'!|ijl[]":
            return 0.34
        if character in "ftr()-":
            return 0.4
        if character in "mwMW":
            return 1.03
        if character.isascii() and (character.islower() or character.isdigit()):
            return 0.56 if character.islower() else 0.51
        if character.isascii():
            return 0.84
        return 4.8 if r"\charorcode" in _character(character) else 1.03

    return sum(map(width, text))


def _lines(text: str) -> int:
    """Ragged lines are seldom full."""
    return max(math.ceil(_width(text) / (0.9 * _LINE_WIDTH)), 1)
