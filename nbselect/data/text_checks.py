"""Catch text columns that would silently become the wrong factor."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from nbselect._utils.errors import NbselectError
from nbselect._utils.limits import MAX_COLUMNS
from nbselect.data.values import Factor

_NUMBER = re.compile(
    r"""['(]?[-+−]?[$€£¥]?\s?[-+−]?
        (?:\d+(?:[.,'’\s]\d+)*[.,]?|[.,]\d+)(?:[eE][-+]?\d+)?[-)]?
        (?P<gap>\s*)(?P<unit>[%‰$€£¥]|°?[^\W\d]+(?:/[^\W\d]+)?[23.]?)?""",
    re.VERBOSE,
)
# Terminal colours, HTML tags and entities, and Markdown's bold.
_MARKUP = re.compile(r"\x1b\[[\d;]*m|</?(?:[biup]|em|strong|span|br) ?/?>|&nbsp;|^\*\*(.+)\*\*$")
_ORDINAL_ENDINGS = {"st", "nd", "rd", "th"}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"""(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){{1,2}}
          |\d\d?(?:st|nd|rd|th|\.)?[-\s]?{_MONTH}[-\s,]*\d{{2,4}}
          |{_MONTH}\s\d\d?(?:st|nd|rd|th)?,?\s\d{{4}})(?:[T\s]\d.*)?""",
    re.VERBOSE | re.IGNORECASE,
)


def check_text(name: str, text: Factor) -> None:
    """Refuse numbers or dates stored as text, and one level spelled two ways."""
    # The first levels are enough to tell numbers and dates from labels.
    values = [level.strip() for level in text.levels[:MAX_COLUMNS]]
    counts = np.bincount(text.codes, minlength=len(values))[:MAX_COLUMNS]
    as_labels = f"If they are labels, write factor({name})."

    def mostly(matches: list[bool]) -> bool:
        return 2 * sum(matches) > len(matches) or 2 * counts[matches].sum() > counts.sum()

    dates = [bool(_DATE.fullmatch(value)) for value in values]
    if mostly(dates):
        raise NbselectError(
            f"Column {name!r} holds dates as text, such as {values[dates.index(True)]!r}. "
            f"Convert it with pandas.to_datetime. {as_labels}"
        )
    numbers = _single_numbers(values)
    if mostly(numbers):
        example = values[numbers.index(True)]
        obstacle = next((value for value in values if not _is_plain_number(value)), example)
        beside = "" if obstacle == example else f" and {obstacle!r}"
        raise NbselectError(
            f"Column {name!r} holds numbers as text, such as {example!r}{beside}. Make it "
            f"numeric (read_csv has decimal=, thousands= and na_values=). {as_labels}"
        )
    check_spellings(name, text.levels)


def _single_numbers(values: list[str]) -> list[bool]:
    matches = [_NUMBER.fullmatch(value) for value in values]
    endings = {m["unit"].casefold() for m in matches if m and m["unit"] and not m["gap"]}
    # "12kg" beside "15kg" is a quantity; "1A" beside "1B", or "1st", is a label.
    are_labels = len(endings) > 1 or bool(endings & _ORDINAL_ENDINGS)
    return [m is not None and not (are_labels and m["unit"] and not m["gap"]) for m in matches]


def _is_plain_number(value: str) -> bool:
    return bool(re.fullmatch(r"[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?", value))


def _essence(level: str) -> str:
    """Without what a reader would not see, or would not take for a different label."""
    folded = unicodedata.normalize("NFKC", _MARKUP.sub(r"\1", level)).casefold()
    return "".join(c for c in folded if c.isprintable() and not c.isspace()).rstrip(".,;")


def check_spellings(name: str, levels: tuple[str, ...]) -> None:
    first_spelling: dict[str, str] = {}
    for level in levels:
        other = first_spelling.setdefault(_essence(level), level)
        if other != level:
            raise NbselectError(
                f"Column {name!r} has the levels {other!r} and {level!r}, which differ only in "
                f"case, spaces or marks. Spell them alike (.str.strip().str.lower()), or write "
                f"factor({name}) if they really differ."
            )


def check_near_misses(opening: str, given: Iterable[str], known: Iterable[str]) -> None:
    """For names that would otherwise pass for new ones."""
    spellings = {_essence(name): name for name in known}
    for name in given:
        if (meant := spellings.get(_essence(name), name)) != name:
            raise NbselectError(
                f"{opening} {name!r}, which differs from the fitted {meant!r} only in case, "
                "spaces or marks. Spell them alike."
            )
