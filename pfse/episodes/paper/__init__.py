"""The three miners of Wan, Chen and Zhang (2013), as published.

They fix one set of occurrences, always the first match, so their probability is a lower bound on the defined
one, or an estimate of that bound. `expected_count` is the sum of those occurrences' probabilities.
"""

from pfse.episodes.paper.levels import measure, search

__all__ = ["measure", "search"]
