"""Notes as a paper can print them."""

import re

_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z]|\w+\(\))")
_QUOTED = re.compile(r"(?<!\w)(?:'[^']*'|\"[^\"]*\")")
_ADVICE = ("Use ", "Try ", "Pass ", "Give ", "Set ", "Drop ", "Leave ", "Write ")
_CODE = re.compile(r"\w\(\)|\w=|\b(?:lm|glm|nls|aft|estimator)\(|\bcv_delta")


def without_code(note: str, *unwanted: str) -> str:
    """Less the sentences that advise, that name Python, or that start with one of `unwanted`."""
    kept = [
        sentence
        for sentence in _SENTENCE_END.split(note)
        if not sentence.startswith((*_ADVICE, *unwanted))
        if not _CODE.search(_QUOTED.sub("", sentence))
    ]
    lost = note.startswith("Failed") and not "".join(kept).startswith("Failed")
    return " ".join(["The fit failed.", *kept] if lost else kept)
