"""What comes before a target, and how long before.

`find_precursors` searches a history. `matching.py` says what a rule means, for the search and for a stream
alike. `history.py` pools the sources, `chance.py` says how often a forecast would be right by luck,
`search.py` chooses rules on the earlier part, and `scoring.py` measures them on the later.
"""

from pfse.precursors.finding import PrecursorError, Precursors, find_precursors
from pfse.precursors.matching import OVERRULES, Track, completions, outcomes, track_of
from pfse.precursors.rules import ForecastRule, Precursor, ScoredRule

__all__ = [
    "OVERRULES",
    "ForecastRule",
    "Precursor",
    "PrecursorError",
    "Precursors",
    "ScoredRule",
    "Track",
    "completions",
    "find_precursors",
    "outcomes",
    "track_of",
]
