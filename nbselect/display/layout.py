"""What a search changes in how its models are shown."""

from dataclasses import dataclass

from nbselect.inference.candidates.candidate_set import CandidateSet

# Past this the grid of terms leaves no room for formulas, and says the same.
_MOST_TERMS_NAMED = 6
_LONGEST_FORMULA = 40


@dataclass(frozen=True)
class Layout:
    term_grid: bool = False
    """Whether the table has a column for each term."""
    ranks_in_table: bool = False
    """Whether its rows go by rank instead of name."""
    ranks_in_headline: bool = False
    """Long formulas would bury the sentence."""


def layout_of(candidate_set: CandidateSet) -> Layout:
    if not candidate_set.is_search:
        return Layout()
    many_terms = len(candidate_set.terms) > _MOST_TERMS_NAMED
    wordy = len(" + ".join(candidate_set.terms)) > _LONGEST_FORMULA
    return Layout(
        term_grid=True,
        ranks_in_table=many_terms,
        ranks_in_headline=many_terms or wordy,
    )
