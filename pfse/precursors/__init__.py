"""What comes before a target, and how long before.

`find_precursors` searches a history. `matching.py` says what a rule means, for the search and for a stream
alike. `history.py` pools the sources, `chance.py` says how often a forecast would be right by luck,
`search.py` chooses rules on the earlier part, and `scoring.py` measures them on the later.
"""

from pfse.precursors.finding import LONGEST, PrecursorError, Precursors, find_precursors
from pfse.precursors.matching import Track, best_before, completions, outcomes, raising, track_of
from pfse.precursors.rules import ForecastRule, Precursor, ScoredRule

__all__ = [
    "LONGEST",
    "ForecastRule",
    "Precursor",
    "PrecursorError",
    "Precursors",
    "ScoredRule",
    "Track",
    "best_before",
    "completions",
    "find_precursors",
    "outcomes",
    "raising",
    "track_of",
]
