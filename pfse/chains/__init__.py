"""Finds chains by testing pairs of types, which is cheap at any time scale. It never searches all episodes.

A *link* is a pair of types in which the second follows the first, or shares its timestamp, more often than
chance explains. A *hit* is one time at which it does. Links whose hits use the same events form a chain.

1. `find_candidates` picks the pairs that may be links, in one quick pass over the events.
2. `confirm` puts one such pair to the significance test.
3. `LinkGraph.grow` joins a link and its neighbours into a chain.
4. `measure_chain` and `occurrences` give the chain's exact numbers and its events.

Times are whole nanoseconds. *Evidence* is minus the logarithm of a p-value, as in `pfse.stats`.
"""

from pfse.chains.candidates import LinkCandidate, find_candidates, new_at, time_scales
from pfse.chains.chain import (
    Chain,
    Occurrence,
    as_episode,
    as_occurrences,
    least_likely,
    measure_chain,
    measure_steps,
    occurrence_table,
    occurrences,
    typical_gaps,
)
from pfse.chains.growth import Growth, LinkGraph
from pfse.chains.links import Link, best_run, confirm, confirm_all, run_allowance
from pfse.chains.log import EventLog, first_from
from pfse.chains.timers import are_timers
from pfse.events import take

__all__ = [
    "Chain",
    "EventLog",
    "Growth",
    "Link",
    "LinkCandidate",
    "LinkGraph",
    "Occurrence",
    "are_timers",
    "as_episode",
    "as_occurrences",
    "best_run",
    "confirm",
    "confirm_all",
    "find_candidates",
    "first_from",
    "least_likely",
    "measure_chain",
    "measure_steps",
    "new_at",
    "occurrence_table",
    "occurrences",
    "run_allowance",
    "take",
    "time_scales",
    "typical_gaps",
]
