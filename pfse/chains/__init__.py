"""Finds chains from their links, at any time scale, without searching all episodes.

A *link* is a pair of types in which the second follows the first, or shares its timestamp, more often than
chance explains. A *chain* is the links that rest on the same events, put in order. The steps are:

1. `nominate` picks pairs that may be links, in one cheap sweep.
2. `confirm` puts a pair to the significance test.
3. `grow` joins a link and its neighbours into a chain.
4. `measure_chain` and `occurrences` give the chain's exact numbers and its events.

Times are whole nanoseconds.
"""

from pfse.chains.chain import Chain, Occurrence, as_episode, measure_chain, occurrences
from pfse.chains.clusters import binomial_evidence
from pfse.chains.growth import Growth, grow
from pfse.chains.links import Link, best_run, confirm
from pfse.chains.log import EventLog
from pfse.chains.nominees import Nominee, Pair, nominate, time_scales
from pfse.chains.timers import are_timers

__all__ = [
    "Chain",
    "EventLog",
    "Growth",
    "Link",
    "Nominee",
    "Occurrence",
    "Pair",
    "are_timers",
    "as_episode",
    "best_run",
    "binomial_evidence",
    "confirm",
    "grow",
    "measure_chain",
    "nominate",
    "occurrences",
    "time_scales",
]
