"""Changes to a comparison's candidates. Looking is selection too, so they are kept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nbselect._utils.errors import NbselectError, blaming
from nbselect._utils.limits import MAX_CANDIDATES, check_limit
from nbselect.models.candidates.candidate import Candidate, FormulaCandidate
from nbselect.models.candidates.naming import as_candidate


@dataclass(frozen=True, eq=False)
class Edit:
    """The model named `old` goes, and `new` takes its place. Either may be None."""

    old: str | None
    new: str | None
    candidate: Candidate | None = None
    """None if the model is only renamed or removed."""
    in_page: bool = False

    @classmethod
    def adding(cls, name: object, candidate: object, replacing: object = None) -> "Edit":
        new = _checked_name(name)
        with blaming(new):
            added = as_candidate(candidate)
        return cls(None if replacing is None else _checked_name(replacing), new, added)

    @classmethod
    def removing(cls, name: object) -> "Edit":
        return cls(_checked_name(name), None)

    @classmethod
    def renaming(cls, name: object, to: object) -> "Edit":
        return cls(_checked_name(name), _checked_name(to))

    def applied(self, candidates: Mapping[str, Candidate]) -> dict[str, Candidate]:
        if self.new in candidates and self.new != self.old:
            raise NbselectError(
                f"There is already a model named {self.new!r}. Choose another name."
            )
        entries = list(candidates.items())
        at = len(entries) if self.old is None else list(candidates).index(self.old)
        entries[at : at + 1] = [(self.new, self.candidate or entries[at][1])] if self.new else []
        if not entries:
            raise NbselectError("At least one candidate must stay in the comparison.")
        check_limit(len(entries), MAX_CANDIDATES, "candidates", "For a search, use all_subsets().")
        return dict(entries)

    def followed(self, names: Sequence[str]) -> tuple[str, ...]:
        """Those whose models are still there, as they are now called."""
        kept = None if self.candidate else self.new
        return tuple(filter(None, (kept if name == self.old else name for name in names)))

    @property
    def call(self) -> str:
        """The method call that makes it."""
        if self.candidate:
            replacing = "" if self.old is None else f", replacing={self.old!r}"
            return f"add({self.new!r}, {self.candidate!r}{replacing})"
        return f"rename({self.old!r}, {self.new!r})" if self.new else f"remove({self.old!r})"


@dataclass(frozen=True, eq=False)
class History:
    edits: tuple[Edit, ...] = ()
    added: int = 0
    """How many models were first tried after results had been seen."""
    discarded: tuple[object, ...] = ()
    """What identifies each model that was tried and is no longer there."""

    def after(self, edit: Edit, before: Mapping[str, Candidate]) -> "History":
        """A model that is removed and brought back was tried once."""
        discarded, added = list(self.discarded), self.added
        if edit.old is not None and (edit.candidate or not edit.new):
            discarded.append(_identity(before[edit.old]))
        if edit.candidate and _identity(edit.candidate) in discarded:
            discarded.remove(_identity(edit.candidate))
        elif edit.candidate:
            added += 1
        return History((*self.edits, edit), added, tuple(discarded))


def _identity(candidate: Candidate) -> object:
    if isinstance(candidate, FormulaCandidate):
        sides = candidate.left.text, candidate.right.text
        return *sides, candidate.variant, repr(candidate.environment)
    return candidate


def _checked_name(name: object) -> str:
    if not (isinstance(name, str) and name.strip()):
        raise NbselectError(f"A model's name must be text that is not blank, not {name!r:.80}.")
    return name
