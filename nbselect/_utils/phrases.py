"""Small pieces of English that notes and errors share."""

from collections.abc import Iterable
from difflib import get_close_matches


def listing(items: Iterable[object], *, last: str = "and", most: int = 5) -> str:
    """'a, b and c', or 'a, b and 7 more' past `most` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {last} {words[-1]}"


def quoted(names: Iterable[object]) -> str:
    return listing(repr(name) for name in names)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def named_rows(labels: Iterable[object]) -> str:
    rows = list(dict.fromkeys(labels))
    return f"{'row' if len(rows) == 1 else 'rows'} {listing(rows)}"


def suggestion(word: str, options: Iterable[str]) -> str:
    """A sentence offering the nearest option, with a leading space, or nothing."""
    by_folded = {option.casefold().strip(): option for option in options}
    folded = word.casefold().strip()
    # A typo leaves most letters in place, or else swaps or doubles some of a short word.
    nearest = get_close_matches(folded, by_folded, n=1, cutoff=0.75) or get_close_matches(
        folded, [option for option in by_folded if set(option) == set(folded)], n=1
    )
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
